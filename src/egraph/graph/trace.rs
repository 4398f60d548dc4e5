//! The record of what was done to reach each member, and the part of it that a proof needs.

use std::rc::Rc;
use std::sync::LazyLock;

use egg::{Symbol, TreeTerm};
use rustc_hash::FxHashSet;

use super::Graph;
use super::analysis::MemberId;
use super::language::Node;
use crate::egraph::ir::{Class, Kind, Operator, Term};
use crate::egraph::job::{RuleId, Step};

/// One step of a proof: its rule, and the piece of plan before and after.
pub(crate) type Shown = (RuleId, String, String);

/// The reason that egg is given for a union when no proof is to be shown.
pub(super) static UNTRACED: LazyLock<Symbol> = LazyLock::new(|| "untraced".into());

#[derive(Debug)]
struct Firing {
    member: MemberId,
    steps: Vec<Shown>,
}

#[derive(Debug, Default)]
pub(crate) struct Trace {
    /// The steps since the last firing began.
    pending: Vec<Shown>,
    firings: Vec<Firing>,
}

impl Trace {
    pub fn take(&mut self) -> Vec<Shown> {
        std::mem::take(&mut self.pending)
    }
}

impl Graph {
    /// Forgets the steps that led to nothing.
    pub fn restart_trace(&mut self) {
        self.job.term_steps.borrow_mut().iter_mut().for_each(Vec::clear);
        self.trace.iter_mut().for_each(|trace| trace.pending.clear());
    }

    pub fn record_block(&mut self, rule: RuleId, before: Option<&Operator>, after: &Operator) {
        self.job.count(rule).matches += 1;
        let Some(before) = before else { return };
        let on_terms =
            self.job.term_steps.borrow_mut().as_mut().map(std::mem::take).unwrap_or_default();
        // Terms from scopes that were only explored have columns that this block cannot name.
        let is_own = |term: Term| {
            self.terms.all_variables(term, |variable| {
                let Some(label) = self.terms.label(variable) else { return true };
                // Other blocks have inputs with the same labels.
                before.body.input(label).is_some_and(|input| match self.terms.kind(variable) {
                    Kind::Column(_, at) => (at as usize) < self.facts(input.class).types.len(),
                    _ => true,
                })
            })
        };
        let on_terms = on_terms.into_iter().filter(|step| {
            rule == Step::SimplifyConditions.into() && is_own(step.1) && is_own(step.2)
        });
        let mut steps: Vec<Shown> = on_terms
            .map(|(rule, old, new)| {
                (rule, self.show_term(before, old), self.show_term(before, new))
            })
            .collect();
        steps.push((rule, self.show(before), self.show(after)));
        if let Some(trace) = &mut self.trace {
            for step in steps.into_iter().filter(|step| step.1 != step.2) {
                if !trace.pending.contains(&step) {
                    trace.pending.push(step);
                }
            }
        }
    }

    /// Notes a union that is about to be made. Returns the reason to give egg, which leads back here.
    pub fn record_firing(&mut self, rule: RuleId, member: MemberId, new: Class) -> Symbol {
        let Some(mut steps) = self.trace.as_mut().map(Trace::take) else {
            return *UNTRACED;
        };
        let after = self.member_at(new).unwrap_or(self.class(new).members[0]);
        let own = (
            rule,
            self.show(&self.member(member).operator),
            self.show(&self.member(after).operator),
        );
        if rule.0 >= Step::ALL.len() || steps.is_empty() {
            steps.insert(0, own);
        }
        let firings = &mut self.trace.get_or_insert_default().firings;
        firings.push(Firing { member, steps });
        format!("{}", firings.len() - 1).into()
    }

    /// The steps behind the unions that made two e-nodes equal, in the order in which they were taken.
    pub fn explain(&mut self, left: Class, right: Class) -> Vec<Shown> {
        fn reasons(
            proof: &[Rc<TreeTerm<Node>>],
            seen: &mut FxHashSet<*const TreeTerm<Node>>,
            found: &mut FxHashSet<usize>,
        ) {
            for term in proof {
                if seen.insert(Rc::as_ptr(term)) {
                    found.extend(
                        term.forward_rule
                            .iter()
                            .chain(&term.backward_rule)
                            .filter_map(|reason| reason.as_str().parse::<usize>().ok()),
                    );
                    term.child_proofs
                        .iter()
                        .for_each(|child| crate::tree::grow(|| reasons(child, seen, found)));
                }
            }
        }
        self.0.rebuild();
        let mut used = FxHashSet::default();
        reasons(
            &self.0.explain_id_equivalence(left.into(), right.into()).explanation_trees,
            &mut FxHashSet::default(),
            &mut used,
        );
        // A firing also relies on earlier ones below it, whose results it merged or whose facts it read.
        let (mut relied_on, mut firings) = (FxHashSet::default(), Vec::new());
        for (index, firing) in
            self.trace.iter().flat_map(|trace| trace.firings.iter().enumerate().rev())
        {
            if used.contains(&index) || relied_on.contains(&self.class_of(firing.member)) {
                let mut pending = self.children(&self.member(firing.member).operator).to_vec();
                while let Some(class) = pending.pop() {
                    if relied_on.insert(class) {
                        pending.extend(
                            self.class(class)
                                .members
                                .iter()
                                .flat_map(|&id| self.children(&self.member(id).operator)),
                        );
                    }
                }
                firings.push(firing);
            }
        }
        firings
            .into_iter()
            .rev()
            .flat_map(|firing| firing.steps.iter().cloned())
            .filter(|step| step.1 != step.2)
            .collect()
    }
}
