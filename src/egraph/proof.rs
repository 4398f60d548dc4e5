//! The record of what was done to reach each member, and the part of it that a proof needs.

use std::rc::Rc;

use egg::{Symbol, TreeTerm};
use rustc_hash::FxHashSet;

use super::graph::{Graph, MemberId};
use super::language::{Class, Node, Operator};
use super::profile::RuleId;
use super::term::{Kind, Term};

/// One step of a proof: its rule, and the piece of plan before and after.
pub(crate) type Shown = (RuleId, String, String);

#[derive(Debug)]
struct Firing {
    member: MemberId,
    steps: Vec<Shown>,
}

#[derive(Debug, Default)]
pub(crate) struct Trace {
    /// Steps on terms, until the block that they belong to is known.
    terms: Vec<(RuleId, Term, Term)>,
    /// The steps since the last firing began.
    pending: Vec<Shown>,
    firings: Vec<Firing>,
}

impl Trace {
    pub fn begin(&mut self) {
        self.terms.clear();
        self.pending.clear();
    }

    pub fn take(&mut self) -> Vec<Shown> {
        std::mem::take(&mut self.pending)
    }
}

impl Graph {
    /// Makes the graph, which must be empty, record its steps.
    pub fn start_trace(&mut self) {
        let egraph =
            std::mem::replace(&mut self.egraph, super::graph::Layer::egraph(self.terms.typing));
        self.egraph = egraph.with_explanations_enabled().without_explanation_length_optimization();
        self.trace = Some(Trace::default());
    }

    pub fn record_term(&mut self, rule: RuleId, before: Term, after: Term) {
        self.profile.count(rule).matches += 1;
        if let Some(trace) = self.trace.as_mut().filter(|_| !self.known.deciding) {
            trace.terms.push((rule, before, after));
        }
    }

    pub fn record_block(&mut self, rule: RuleId, before: Option<&Operator>, after: &Operator) {
        self.profile.count(rule).matches += 1;
        let (Some(before), Some(trace)) = (before, &mut self.trace) else { return };
        let terms = std::mem::take(&mut trace.terms);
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
        let terms = terms.into_iter().filter(|step| {
            rule == super::step::Step::SimplifyConditions.into() && is_own(step.1) && is_own(step.2)
        });
        let mut steps: Vec<Shown> = terms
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
            return self.rules.rule(rule).map_or_else(|| *super::step::REASON, |rule| rule.name);
        };
        let after = self.member_at(new.0).unwrap_or(self.class(new).members[0]);
        let own = (
            rule,
            self.show(&self.member(member).operator),
            self.show(&self.member(after).operator),
        );
        if self.rules.rule(rule).is_some() || steps.is_empty() {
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
        self.egraph.rebuild();
        let mut used = FxHashSet::default();
        reasons(
            &self.egraph.explain_id_equivalence(left.0, right.0).explanation_trees,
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
