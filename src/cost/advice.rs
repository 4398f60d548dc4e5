//! How a cost model and an estimator take part in planning a block's filters and joins.

use super::graph::{Care, Conjunct, InputSet, JoinGraph, Link, Operand, Predicate, single};
use super::model::Work;
use super::order::JoinOrder;
use super::scope::Scope;

/// How many dear conjuncts of a block are tried after its joins.
const MOST_DEFERRED: usize = 4;

/// An operator that a block may get.
#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    /// Conjuncts on the join of these inputs.
    Filter(InputSet, &'a [Conjunct]),
    /// The join of a probe side and a build side.
    Join(&'a JoinGraph, InputSet, InputSet),
}

/// The prices and rows of one block's steps.
pub(crate) trait Advice {
    fn price(&self, work: Work, step: Step) -> f64;

    /// Whether [`rows`](Self::rows) can differ from the estimate.
    fn corrects_rows(&self) -> bool {
        false
    }

    /// The rows that a step returns.
    fn rows(&self, _: Step, estimate: f64) -> f64 {
        estimate
    }
}

/// A block with its conjuncts placed and its joins ordered. The scope is narrowed to its result.
pub(crate) struct Arranged<'s> {
    pub scope: Scope<'s>,
    pub graph: JoinGraph,
    pub order: JoinOrder,
}

/// The search for the cheapest arrangement of a block. The fields are as in [`JoinGraph::new`] and
/// [`JoinGraph::order`].
pub(crate) struct Arranger<'a> {
    pub advice: &'a dyn Advice,
    pub infer: bool,
    pub budget: &'a mut usize,
    pub polish: bool,
}

impl Arranger<'_> {
    /// Each conjunct runs as early as it can, unless the model finds it dear and cheaper after the joins.
    pub fn cheapest<'s>(
        &mut self,
        scope: impl Fn() -> Scope<'s>,
        operands: Vec<Operand>,
        filter: Vec<Conjunct>,
    ) -> Option<Arranged<'s>> {
        let first = scope();
        let is_dear = |at: &usize| self.is_dear(&first, &operands, &filter[*at]);
        let dear: Vec<usize> = (0..filter.len()).filter(is_dear).take(MOST_DEFERRED).collect();
        if dear.is_empty() {
            return self.arranged(first, operands, filter);
        }
        let reads: Vec<InputSet> = filter.iter().map(|it| first.inputs_of(&it.rex)).collect();
        let mut best = self.arranged(first, operands.clone(), filter.clone())?;
        let mut deferred = Vec::new();
        for at in dear {
            deferred.push(at);
            // A deferred conjunct may guard one that can fail, which must then wait too.
            let waits = |at: usize| {
                let is_guarded = || deferred.iter().any(|guard| reads[*guard] & reads[at] != 0);
                deferred.contains(&at) || (filter[at].care == Care::Whole && is_guarded())
            };
            let part = |is_late: bool| -> Vec<Conjunct> {
                let picked = (0..filter.len()).filter(|at| waits(*at) == is_late);
                picked.map(|at| filter[at].clone()).collect()
            };
            let mut other = self.arranged(scope(), operands.clone(), part(false))?;
            other.filter_last(self.advice, part(true));
            if other.order.cost < best.order.cost {
                best = other;
            } else {
                deferred.pop();
            }
        }
        Some(best)
    }

    /// Whether a conjunct would filter one input before a join, at more than the price of any filter.
    fn is_dear(&self, scope: &Scope, operands: &[Operand], conjunct: &Conjunct) -> bool {
        if operands.len() < 2 || conjunct.care == Care::Last {
            return false;
        }
        let inputs = scope.inputs_of(&conjunct.rex);
        single(inputs).filter(|input| operands[*input].link == Link::Inner).is_some_and(|input| {
            let work = Work::Filter { rows: scope.rows[input] };
            let price = |conjuncts| self.advice.price(work, Step::Filter(inputs, conjuncts));
            price(std::slice::from_ref(conjunct)) > price(&[])
        })
    }

    fn arranged<'s>(
        &mut self,
        mut scope: Scope<'s>,
        operands: Vec<Operand>,
        filter: Vec<Conjunct>,
    ) -> Option<Arranged<'s>> {
        let graph = JoinGraph::advised(&mut scope, operands, filter, self.infer, Some(self.advice));
        let order = graph.order(self.advice, self.budget, self.polish)?;
        Some(Arranged { scope, graph, order })
    }
}

impl Arranged<'_> {
    /// Adds conjuncts above the last join, before those that run a subquery for each row.
    fn filter_last(&mut self, advice: &dyn Advice, mut conjuncts: Vec<Conjunct>) {
        conjuncts.sort_by_key(|conjunct| conjunct.care);
        let (inputs, mut rows) = (self.graph.all(), self.order.rows);
        let step = Step::Filter(inputs, &conjuncts);
        self.order.cost += advice.price(Work::Filter { rows }, step);
        let first = self.graph.predicates.partition_point(|it| it.conjunct.care < Care::Last);
        for (Conjunct { rex, .. }, at) in conjuncts.iter().zip(first..) {
            let share = self.scope.apply(rex);
            let conjunct = Conjunct { rex: rex.clone(), care: Care::Last };
            let predicate = Predicate { conjunct, inputs, sides: None, factor: share.ln() };
            self.graph.predicates.insert(at, predicate);
            rows *= share;
        }
        self.order.rows = advice.rows(step, rows.max(1.0));
    }
}
