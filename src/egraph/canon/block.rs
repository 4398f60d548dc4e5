//! The loop that brings a block to its normal form.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::super::bits::Bits;
use super::super::graph::Graph;
use super::super::known::Known;
use super::super::language::{Body, Grouping, Head, Label, Operator, Role};
use super::super::simplify::Reading;
use super::super::step::Step;
use super::super::term::{Kind, Term};
use crate::plan::AggFunc;

/// A step that may change a block's inputs. It runs knowing all that holds of the block's rows, and
/// is told whether duplicates among them count for nothing.
type BlockStep = fn(&mut Graph, &mut Operator, bool) -> bool;

const STEPS: &[(Step, BlockStep)] = &[
    (Step::SubqueryToJoin, Graph::lift_subqueries),
    (Step::OuterToInner, Graph::strengthen_outer_joins),
    (Step::UnusedInputs, Graph::drop_unused_inputs),
    (Step::SelfJoins, Graph::merge_self_joins),
    (Step::CountedValues, Graph::test_values_not_counts),
    (Step::PruneColumns, Graph::prune_inputs),
    (Step::MergeBlocks, Graph::regroup_inputs),
    (Step::SemiJoins, Graph::convert_semi_joins),
    (Step::ForeignKeys, Graph::drop_parent_tables),
    (Step::RedundantInputs, Graph::drop_redundant_inputs),
    (Step::CopiedInputs, Graph::drop_copied_inputs),
    (Step::OwnGroups, Graph::use_own_groups),
    (Step::SplitMarks, Graph::split_marks),
    (Step::WindowKeys, Graph::reduce_window_keys),
    (Step::SortKeys, Graph::reduce_sort_keys),
];

/// Every step removes or simplifies something, so this only guards against two undoing each other.
const MOST_ROUNDS: usize = 300;

impl Graph {
    /// Normalizes a block whose only free variables are parameters. Its inputs end up sorted and
    /// numbered, and its outputs keep their positions.
    pub(super) fn normalize(&mut self, operator: &mut Operator, as_set: bool) {
        for round in 0..=MOST_ROUNDS {
            self.refresh_references(operator);
            self.block_step(Step::MergeBlocks, operator, false, Self::merge_inputs);
            self.sort_inputs(operator);
            if !self.simplify_block(operator)
                && self.block_step(Step::EmptyInputs, operator, false, Self::make_empty)
            {
                return self.sort_inputs(operator);
            }
            let as_set = self.proving() && (as_set || self.ignores_duplicates(operator));
            if round == MOST_ROUNDS || !self.take_step(operator, as_set) {
                return;
            }
        }
    }

    /// Runs the first step that changes the block. Steps build its inputs anew, so if a block with the
    /// same inputs is under way, a class contains itself and the descent must end here.
    fn take_step(&mut self, operator: &mut Operator, as_set: bool) -> bool {
        let mut hasher = FxHasher::default();
        self.children(operator).hash(&mut hasher);
        let inputs = hasher.finish();
        if self.normalizing.contains(&inputs) {
            return false;
        }
        self.normalizing.push(inputs);
        let changed = STEPS.iter().any(|&(step, run)| self.block_step(step, operator, as_set, run));
        self.normalizing.pop();
        changed
    }

    fn block_step(
        &mut self,
        step: Step,
        operator: &mut Operator,
        as_set: bool,
        run: BlockStep,
    ) -> bool {
        if !self.is_enabled(step) {
            return false;
        }
        let (before, start) =
            (self.trace.is_some().then(|| operator.clone()), self.profile.start());
        self.profile.count(step.into()).searches += 1;
        let changed = run(self, operator, as_set);
        self.profile.stop(step.into(), start);
        if changed {
            log::trace!("{}: {}", step.name(), self.show(operator));
            self.record_block(step.into(), before.as_ref(), operator);
        }
        changed
    }

    fn make_empty(&mut self, operator: &mut Operator, _: bool) -> bool {
        operator.body = self.empty_body();
        operator.order.clear();
        if operator.head == Head::Sort {
            operator.head = Head::Select;
        }
        let scalar = matches!(operator.head, Head::Aggregate { grouping: Grouping::Scalar, .. });
        for output in &mut operator.outputs {
            *output = match scalar {
                true => self
                    .terms
                    .map_variables(*output, &mut |terms, variable| terms.null(terms.ty(variable))),
                false => self.terms.null(self.terms.ty(*output)),
            };
        }
        true
    }

    /// Brings classes, and the types of their columns, up to date.
    pub(super) fn refresh_references(&mut self, operator: &mut Operator) {
        operator.body.inputs.iter_mut().for_each(|input| input.class = self.find(input.class));
        for term in operator.terms_mut() {
            *term = self.refresh_subqueries(*term);
        }
        if self.terms.typing.by_value {
            let types: rustc_hash::FxHashMap<Label, _> = operator
                .body
                .inputs
                .iter()
                .map(|input| (input.label, self.facts(input.class).clone()))
                .collect();
            self.rewrite_variables(operator, |terms, variable| match terms.kind(variable) {
                kind @ Kind::Column(label, index) => {
                    match types.get(&label).map(|facts| facts.types[index as usize]) {
                        Some(ty) if ty != terms.ty(variable) => terms.leaf(kind, ty),
                        _ => variable,
                    }
                }
                _ => variable,
            });
        }
    }

    fn refresh_subqueries(&mut self, term: Term) -> Term {
        if !self.terms.has(term, Bits::SUBQUERY) {
            return term;
        }
        let args = self
            .terms
            .operands(term)
            .iter()
            .map(|&arg| crate::tree::grow(|| self.refresh_subqueries(arg)))
            .collect();
        match self.terms.kind(term) {
            Kind::Subquery(kind, class, _) => {
                let new =
                    self.subquery(kind, class, Vec::from_iter::<super::super::term::Args>(args));
                self.terms.inherit(term, new)
            }
            _ => self.terms.with_args(term, args),
        }
    }

    /// Whether the head gives the same result however often a row of the body repeats.
    pub fn ignores_duplicates(&self, operator: &Operator) -> bool {
        let mut ignores = matches!(operator.head, Head::Aggregate { .. });
        for &output in &operator.outputs {
            self.terms.walk(output, &mut |term| {
                if let Kind::Aggregate(func, distinct) = self.terms.kind(term) {
                    ignores &= distinct
                        || matches!(
                            func,
                            AggFunc::Min | AggFunc::Max | AggFunc::BoolAnd | AggFunc::BoolOr
                        );
                }
                ignores && self.terms.has(term, Bits::AGGREGATE_CALL)
            });
        }
        ignores
    }

    /// Simplifies every term where it stands, and ends up knowing all that holds of the body's rows.
    /// False if there are none.
    pub(super) fn simplify_block(&mut self, operator: &mut Operator) -> bool {
        self.known.reset();
        if !self.is_enabled(Step::SimplifyConditions) {
            return self.enter(&operator.body);
        }
        let (before, start) = (operator.terms().collect::<Vec<_>>(), self.profile.start());
        let shown = self.trace.is_some().then(|| operator.clone());
        self.profile.count(Step::SimplifyConditions.into()).searches += 1;
        let possible = self.simplify_terms(operator);
        self.profile.stop(Step::SimplifyConditions.into(), start);
        if !possible {
            self.known.reset();
            operator.body.filter = vec![Term::FALSE];
        } else if !operator.terms().eq(before) {
            self.record_block(Step::SimplifyConditions.into(), shown.as_ref(), operator);
        }
        possible
    }

    fn simplify_terms(&mut self, operator: &mut Operator) -> bool {
        for input in &mut operator.body.inputs {
            input.args.iter_mut().for_each(|arg| *arg = self.simplify(*arg, Reading::Value));
        }
        if !self.see_inputs(&operator.body) {
            return false;
        }
        let Some(filter) = self.conjunction(&operator.body.filter) else { return false };
        operator.body.filter = filter;
        self.known.grouped =
            matches!(operator.head, Head::Aggregate { grouping: Grouping::Keyed, .. });
        let keeps_columns = !self.proving() && operator.head == Head::Select;
        for term in operator.outputs.iter_mut().chain(&mut operator.order) {
            let new = self.simplify(*term, Reading::Value);
            // An engine would push a reader's condition to the other column, and it may fail there.
            if keeps_columns && self.terms.is_variable(*term) && self.terms.is_variable(new) {
                continue;
            }
            // A call must not turn into something that reads a single row of its group.
            if !self.terms.has(*term, Bits::AGGREGATE_CALL) || self.reads_only_calls(new) {
                *term = new;
            }
        }
        self.known.grouped = false;
        if operator.body.inputs.iter().any(|input| input.role != Role::Inner) {
            self.afresh(|graph| graph.simplify_ons(&mut operator.body));
        }
        true
    }

    fn reads_only_calls(&self, term: Term) -> bool {
        let mut only = true;
        self.terms.walk(term, &mut |term| {
            only &= self.terms.label(term).is_none();
            only && !matches!(self.terms.kind(term), Kind::Aggregate(..) | Kind::Filtered)
        });
        only
    }

    /// The inner inputs that depend on no left or mark input.
    pub(super) fn base_labels(&self, body: &Body) -> Vec<Label> {
        let mut base: Vec<Label> = Vec::new();
        loop {
            let ready = body.inputs.iter().filter(|input| {
                input.role == Role::Inner
                    && !base.contains(&input.label)
                    && input.args.iter().all(|&arg| self.is_over(arg, &base))
            });
            let ready: Vec<Label> = ready.map(|input| input.label).collect();
            if ready.is_empty() {
                return base;
            }
            base.extend(ready);
        }
    }

    /// Whether a term reads only these inputs and parameters.
    pub(super) fn is_over(&self, term: Term, labels: &[Label]) -> bool {
        self.terms.all_variables(term, |variable| {
            self.terms.label(variable).is_none_or(|label| labels.contains(&label))
        })
    }

    /// Learns what every ON may assume: the facts and conjuncts of the base inputs.
    pub fn enter_base(&mut self, body: &Body) -> bool {
        let base = self.base_labels(body);
        let conjuncts: Vec<Term> =
            body.filter.iter().copied().filter(|&term| self.is_over(term, &base)).collect();
        body.inputs.iter().filter(|input| base.contains(&input.label)).all(|input| self.see(input))
            && self.assume_all(&conjuncts)
    }

    /// An ON that cannot be true becomes FALSE.
    fn simplify_ons(&mut self, body: &mut Body) {
        if !self.enter_base(body) {
            self.known = Known::default();
        }
        for index in (0..body.inputs.len())
            .filter(|&index| body.inputs[index].role != Role::Inner)
            .collect::<Vec<_>>()
        {
            let input = &body.inputs[index];
            let on = self.supposing(|graph| {
                for other in body
                    .inputs
                    .iter()
                    .filter(|other| other.role == Role::Left && other.label != input.label)
                {
                    if input.on.iter().any(|&term| graph.terms.mentions(term, other.label)) {
                        graph.see_padded(other);
                    }
                }
                graph.known.focus = Some(input.label);
                graph.see(input).then(|| graph.conjunction(&input.on)).flatten()
            });
            body.inputs[index].on = on.unwrap_or_else(|| vec![Term::FALSE]);
        }
    }
}
