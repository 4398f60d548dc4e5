//! Canonical forms: every operator passes through here on its way into the e-graph.
//!
//! A draft may read columns of enclosing drafts. They become its parameters, and what is built comes
//! back as a [`Relation`] that passes them as arguments and undoes the sorting of the columns.

mod build;
mod compare;
mod heads;
mod normalize;
mod order;
mod rewrite;
mod sets;
mod steps;

use std::ops::Deref;

use crate::egraph::graph::{Graph, MemberId};
use crate::egraph::ir::{Operator, Terms};
use crate::egraph::job::{Job, RuleId};
use crate::egraph::solver::{ScalarRules, Solver};
use crate::plan::DataType;

pub(crate) use build::{Seal, Sealed};
pub(crate) use compare::{compare_blocks, compare_classes};
pub(crate) use rewrite::settle;
pub(crate) use steps::{essential_keys, foreign_key_to, is_null_when_padded, merge_alternatives};

/// The right to add to a graph, for the length of one batch. It reads as the graph does.
pub(crate) struct Canon<'g> {
    pub graph: &'g mut Graph,
    pub terms: &'g Terms,
    pub job: &'g Job,
    rules: &'g dyn ScalarRules,
    /// The rule on whose behalf it builds.
    rule: Option<RuleId>,
    /// The members that it has built or found for that rule's latest result.
    touched: Vec<MemberId>,
    /// The inputs of each block whose steps are running, outermost first, as a hash.
    normalizing: Vec<u64>,
}

impl Deref for Canon<'_> {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        self.graph
    }
}

impl<'g> Canon<'g> {
    /// Runs `f` as one batch.
    pub fn with<R>(graph: &mut Graph, f: impl FnOnce(&mut Canon) -> R) -> R {
        let (terms, job, rules) = (graph.terms.clone(), graph.job.clone(), graph.rules.clone());
        let (terms, job, rules, touched, normalizing) =
            (&*terms, &*job, &*rules, Vec::new(), Vec::new());
        graph.batch(|graph| {
            f(&mut Canon { graph, terms, job, rules, rule: None, touched, normalizing })
        })
    }

    /// A solver that knows nothing yet, and does not borrow the graph.
    pub fn solver(&self) -> Solver<'g> {
        Solver::new(self.terms, self.job, self.rules)
    }

    /// Starts on a result of a rule, or of none.
    pub fn begin(&mut self, rule: Option<RuleId>) {
        self.rule = rule;
        self.touched.clear();
        self.graph.restart_trace();
    }

    /// Adds a finished operator as it is, unless the graph has it.
    pub fn add(&mut self, operator: Operator, params: &[DataType]) -> MemberId {
        let id = self.graph.add(operator, params, self.rule);
        self.touched.push(id);
        id
    }
}
