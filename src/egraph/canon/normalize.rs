//! The loop that brings a block to its normal form.

use super::order::sort_inputs;
use super::{Canon, steps};
use crate::egraph::ir::{Grouping, Head, Operator, Term};
use crate::egraph::job::Step;
use crate::egraph::solver::Solver;
use crate::tree::{grow, hash_of};

/// Every step removes or simplifies something, so this only guards against two undoing each other.
const MOST_ROUNDS: usize = 300;

impl Canon<'_> {
    /// Normalizes a block whose only free variables are parameters. Its inputs end up sorted and
    /// numbered, and its outputs keep their positions.
    pub fn normalize(&mut self, operator: &mut Operator, as_set: bool) {
        let solver = &mut self.solver();
        for round in 0..=MOST_ROUNDS {
            self.refresh_references(operator);
            self.step(Step::MergeBlocks, operator, |canon, block| {
                steps::merge_inputs(canon, block)
            });
            sort_inputs(self, operator);
            if !self.simplify_block(solver, operator)
                && self.step(Step::EmptyInputs, operator, Canon::make_empty)
            {
                return sort_inputs(self, operator);
            }
            let as_set = self.job.strategy.seeks_semi_joins
                && (as_set || operator.ignores_duplicates(self.terms));
            if round == MOST_ROUNDS || !grow(|| self.take_step(solver, operator, as_set)) {
                return;
            }
        }
    }

    /// Runs the first step that changes the block. Steps build its inputs anew, so if a block with the
    /// same inputs is under way, a class contains itself and the descent must end here.
    fn take_step(&mut self, solver: &mut Solver, operator: &mut Operator, as_set: bool) -> bool {
        let inputs = hash_of(&self.children(operator));
        if self.normalizing.contains(&inputs) {
            return false;
        }
        self.normalizing.push(inputs);
        let changed = self.job.strategy.block_steps.iter().any(|&step| {
            self.step(step, operator, |canon, block| steps::run(step, canon, solver, block, as_set))
        });
        self.normalizing.pop();
        changed
    }

    /// Runs a step, unless it is disabled or the budget is spent, and records what it did.
    fn step(
        &mut self,
        step: Step,
        operator: &mut Operator,
        run: impl FnOnce(&mut Self, &mut Operator) -> bool,
    ) -> bool {
        if !self.job.is_active(step) || self.terms.meter.is_spent() {
            return false;
        }
        self.terms.meter.charge(4 + 2 * operator.body.inputs.len() + operator.outputs.len() / 4);
        let before = self.trace.is_some().then(|| operator.clone());
        let changed = self.job.attempt(step, || run(self, operator));
        if changed {
            log::trace!("{}: {}", step.name(), self.show(operator));
            self.graph.record_block(step.into(), before.as_ref(), operator);
        }
        changed
    }

    /// Simplifies every term where it stands, and leaves the solver knowing all that holds of the
    /// body's rows. False if there are none.
    pub(super) fn simplify_block(&mut self, solver: &mut Solver, operator: &mut Operator) -> bool {
        solver.reset();
        let mut possible = None;
        self.step(Step::SimplifyConditions, operator, |canon, block| {
            let before: Vec<Term> = block.terms().collect();
            *possible.insert(steps::simplify_terms(canon, solver, block))
                && !block.terms().eq(before)
        });
        if possible == Some(false) {
            solver.reset();
            operator.body.filter = vec![Term::FALSE];
        }
        possible.unwrap_or_else(|| solver.enter(self.graph, &operator.body))
    }

    fn make_empty(&mut self, operator: &mut Operator) -> bool {
        let terms = self.terms;
        operator.body = self.empty_body();
        operator.order.clear();
        if operator.head == Head::Sort {
            operator.head = Head::Select;
        }
        let scalar = matches!(operator.head, Head::Aggregate { grouping: Grouping::Scalar, .. });
        for output in &mut operator.outputs {
            *output = match scalar {
                true => {
                    terms.map_variables(*output, &mut |variable| terms.null(terms.ty(variable)))
                }
                false => terms.null(terms.ty(*output)),
            };
        }
        true
    }
}
