//! Rows and cost of a plan exactly as it is written: a filter above a product pays for the product.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::derive::equality;
use super::estimate::{DEFAULT_ROWS, Estimate, MAX_ROWS, Spread, usable};
use super::graph::{Care, Conjunct, JoinGraph, Link, Operand};
use super::model::{CostModel, DefaultCostModel, RowEstimator, Work, corrected};
use super::node::{Node, Planned, Task};
use super::scope::{Scope, Slot};
use crate::plan::{
    Aggregate, Algorithm, Attribute, CteId, Distribution, ExprId, Extension, Join, JoinKind,
    Metadata, Op, Rel, RelKind, Rex, RexKind, Sort, SubqueryKind,
};
use crate::tree::{TreeNode, grow};

/// The rounds that a recursive query is taken to run.
pub(super) const ROUNDS: f64 = 10.0;
/// The rows that a limit is taken to keep or skip when a parameter gives its number.
const PARAMETER_ROWS: f64 = 100.0;

/// Estimates plans from their tables' statistics. It remembers every operator that it has seen.
///
/// ```
/// use isoplan::cost::Estimator;
/// use isoplan::plan::Metadata;
/// use isoplan::sql::{self, Dialect, Schema};
///
/// let schema = Schema::from_ddl("CREATE TABLE t (x INT NOT NULL)", Dialect::Generic)?
///     .with_statistics(r#"{"tables": {"t": {"rows": 500, "columns": {"x": {"distinct": 10}}}}}"#)?;
/// let plan = sql::bind("SELECT * FROM t WHERE x = 3", &schema, Dialect::Generic)?;
/// assert_eq!(Estimator::default().row_count(&plan).round(), 50.0);
/// # Ok::<(), isoplan::Error>(())
/// ```
#[derive(Debug)]
pub struct Estimator(Mutex<Walker>);

impl Estimator {
    /// An estimator that prices work by `model`.
    pub fn new(model: Arc<dyn CostModel>) -> Self {
        Self(Mutex::new(Walker::new(model, 1)))
    }

    /// The same, with its rows as `estimator` corrects them.
    pub fn with_estimator(self, estimator: Arc<dyn RowEstimator>) -> Self {
        let walker = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        Self::from_walker(walker.with_estimator(Some(estimator)))
    }

    /// The cost of the whole plan. To cost a part that reads a common table expression, first cost
    /// the plan that defines it.
    pub fn cost(&self, plan: &Rel) -> f64 {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).visit(plan).cost
    }

    pub(crate) fn from_walker(walker: Walker) -> Self {
        Self(Mutex::new(walker))
    }
}

impl Default for Estimator {
    fn default() -> Self {
        Self::new(Arc::new(DefaultCostModel))
    }
}

impl Metadata for Estimator {
    fn row_count(&self, plan: &Rel) -> f64 {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).visit(plan).estimate.rows
    }

    fn selectivity(&self, input: &Rel, condition: &Rex) -> f64 {
        let costed = self.0.lock().unwrap_or_else(PoisonError::into_inner).visit(input);
        with_scope(&[(input, &costed.estimate)], |scope| scope.apply(condition))
    }
}

/// A plan's estimate, and its cost with all below it.
#[derive(Debug, Clone)]
pub(crate) struct Costed {
    pub estimate: Arc<Estimate>,
    pub cost: f64,
}

/// An [`Estimator`] for one thread.
#[derive(Debug)]
pub(crate) struct Walker {
    model: Arc<dyn CostModel>,
    pub estimator: Option<Arc<dyn RowEstimator>>,
    partitions: f64,
    /// By address. Each entry holds its node, so that no other node can get the address.
    seen: FxHashMap<usize, (Rel, Costed)>,
    definitions: FxHashMap<CteId, Rel>,
}

/// The number that an OFFSET or LIMIT is taken to have.
pub(crate) fn row_count(limit: &Rex) -> f64 {
    match limit.as_literal() {
        Some(value) => value.as_integer().map_or(MAX_ROWS, |rows| rows.max(0) as f64),
        None => PARAMETER_ROWS,
    }
}

pub(super) fn with_scope<R>(inputs: &[(&Rel, &Estimate)], run: impl FnOnce(&mut Scope) -> R) -> R {
    let slots = || {
        inputs.iter().enumerate().flat_map(|(input, (rel, _))| {
            let columns = rel.output().iter().enumerate();
            columns.map(move |(column, attribute)| (attribute.id, Slot { input, column }))
        })
    };
    let wide = inputs.iter().map(|(rel, _)| rel.output().len()).sum::<usize>() > 400;
    let index: Option<FxHashMap<ExprId, Slot>> = wide.then(|| slots().collect());
    let locate = |id: ExprId| match &index {
        Some(index) => index.get(&id).copied(),
        None => inputs.iter().enumerate().find_map(|(input, (rel, _))| {
            let column = rel.output().iter().position(|attribute| attribute.id == id)?;
            Some(Slot { input, column })
        }),
    };
    run(&mut Scope::new(inputs.iter().map(|(_, estimate)| *estimate), &locate))
}

/// The first `inputs` of `scope` side by side, in a result of `rows`.
pub(super) fn result(scope: &Scope, inputs: usize, rows: f64) -> Estimate {
    let mut columns = Vec::with_capacity(scope.inputs.iter().map(|it| it.columns.len()).sum());
    (0..inputs).for_each(|input| scope.append_columns(input, rows, &mut columns));
    Estimate { rows, columns }
}

fn conjuncts(condition: &Rex) -> Vec<Conjunct> {
    let conjunct = |rex: &Rex| Conjunct { rex: rex.clone(), care: Care::Free };
    condition.conjuncts().into_iter().map(conjunct).collect()
}

/// The estimate of a join, and whether it has an equality to hash on.
fn joined(sides: [(&Rel, &Estimate); 2], link: Link, on: Vec<Conjunct>) -> (Estimate, bool) {
    with_scope(&sides, |scope| {
        let (on, filter) = if link == Link::Inner { (Vec::new(), on) } else { (on, Vec::new()) };
        let operands = vec![Operand::default(), Operand { link, on, ..Operand::default() }];
        let graph = JoinGraph::new(scope, operands, filter, false);
        let shown = if matches!(link, Link::Semi | Link::Anti) { 1 } else { 2 };
        (result(scope, shown, graph.rows(graph.all())), graph.is_hashed(1, 2))
    })
}

/// The estimate of an aggregate over `input`.
pub(super) fn grouped(aggregate: &Aggregate, input: &Estimate) -> Estimate {
    let sets = aggregate.grouping_sets.as_deref();
    with_scope(&[(&aggregate.input, input)], |scope| {
        let keys = aggregate.keys.iter().map(|key| scope.spread(&key.value)).collect();
        let mut estimate = Estimate::grouped(keys, sets, input.rows);
        for call in &aggregate.calls {
            let argument = call.value.args.first().map(|arg| scope.spread(arg));
            estimate.columns.push(Spread::aggregated(call.value.func, argument, estimate.rows));
        }
        estimate
    })
}

impl Walker {
    pub fn new(model: Arc<dyn CostModel>, partitions: usize) -> Self {
        let (seen, definitions) = Default::default();
        Self { model, estimator: None, partitions: partitions as f64, seen, definitions }
    }

    pub fn with_estimator(self, estimator: Option<Arc<dyn RowEstimator>>) -> Self {
        Self { estimator, seen: FxHashMap::default(), ..self }
    }

    /// The price of some work of the operator `plan`.
    pub fn price(&self, plan: &Rel, work: Work) -> f64 {
        self.price_for(work, plan, Task::Itself)
    }

    fn price_for(&self, work: Work, plan: &Rel, task: Task) -> f64 {
        self.model.cost_of(work, &Node(&Planned { plan, task, definitions: &self.definitions }))
    }

    fn corrected_rows(&self, plan: &Rel, rows: f64) -> f64 {
        let node = Planned { plan, task: Task::Itself, definitions: &self.definitions };
        corrected(self.estimator.as_deref(), &node, rows)
    }

    fn corrected(&self, plan: &Rel, estimate: Estimate) -> Estimate {
        let rows = self.corrected_rows(plan, estimate.rows);
        estimate.resized(rows)
    }

    pub fn visit(&mut self, plan: &Rel) -> Costed {
        if let Some((_, costed)) = self.seen.get(&plan.address()) {
            return costed.clone();
        }
        let costed = grow(|| self.operator(plan));
        self.seen.insert(plan.address(), (plan.clone(), costed.clone()));
        costed
    }

    fn operator(&mut self, plan: &Rel) -> Costed {
        let defined = match plan.kind() {
            RelKind::With(with) => Some((with.id, &with.definition)),
            RelKind::Recursive(recursive) => Some((recursive.id, &recursive.anchor)),
            _ => None,
        };
        if let Some((id, definition)) = defined {
            self.definitions.insert(id, definition.clone());
        }
        let inputs: smallvec::SmallVec<[Costed; 2]> =
            plan.children().map(|input| self.visit(input)).collect();
        let (estimate, own) = self.own(plan, &inputs);
        // A subquery in an expression runs for each row that the expression sees.
        let seen = inputs.first().map_or(1.0, |input| input.estimate.rows);
        let mut cost = own + inputs.iter().map(|input| input.cost).sum::<f64>();
        for subquery in plan.subqueries() {
            let Costed { estimate, cost: once } = self.visit(subquery);
            cost += match subquery.free_attributes().is_empty() {
                true => {
                    once + self.price_for(
                        Work::join(true, seen, estimate.rows, seen),
                        plan,
                        Task::Lookup(subquery),
                    )
                }
                false => (once + estimate.rows) * seen.max(1.0),
            };
        }
        Costed { estimate, cost: cost.min(MAX_ROWS) }
    }

    /// An operator's estimate, and its cost without that of its inputs.
    fn own(&mut self, plan: &Rel, inputs: &[Costed]) -> (Arc<Estimate>, f64) {
        let price = |work| self.price(plan, work);
        let leaf = |estimate: Estimate| {
            let cost = price(Work::Scan { rows: estimate.rows });
            (estimate, cost)
        };
        let (estimate, cost) = match plan.kind() {
            RelKind::Scan(scan) if !scan.pushed.is_empty() => {
                let costed = self.visit(&plan.to_logical());
                return (costed.estimate, costed.cost);
            }
            RelKind::Scan(scan) => {
                leaf(Estimate::scan(&scan.table, |rows| self.corrected_rows(plan, rows)))
            }
            RelKind::Values(values) => {
                let literal = |row: usize, at: usize| values.rows[row].get(at)?.as_literal();
                leaf(Estimate::values(values.rows.len(), values.columns.len(), literal))
            }
            RelKind::TableFunction(_) => leaf(Estimate::opaque(DEFAULT_ROWS, plan.output().len())),
            RelKind::CteRef(cte) => {
                let unknown = || Arc::new(Estimate::opaque(DEFAULT_ROWS, cte.columns.len()));
                let definition = self.definitions.get(&cte.id);
                let seen = definition.and_then(|it| self.seen.get(&it.address()));
                let estimate = seen.map_or_else(unknown, |(_, costed)| costed.estimate.clone());
                let cost = self.price_for(Work::Load { rows: estimate.rows }, plan, Task::Store);
                return (estimate, cost);
            }
            RelKind::With(with) => {
                let work = Work::Store { rows: inputs[0].estimate.rows };
                let cost = self.price_for(work, &with.definition, Task::Store);
                return (inputs[1].estimate.clone(), cost);
            }
            RelKind::Recursive(recursive) => {
                let rows = inputs[0].estimate.rows + ROUNDS * inputs[1].estimate.rows;
                let estimate = Estimate::opaque(rows.min(MAX_ROWS), recursive.columns.len());
                (estimate, (ROUNDS - 1.0) * inputs[1].cost + price(Work::Store { rows }))
            }
            RelKind::Exchange(exchange) => {
                let broadcast = exchange.distribution == Distribution::Broadcast;
                let rows = inputs[0].estimate.rows * if broadcast { self.partitions } else { 1.0 };
                return (inputs[0].estimate.clone(), price(Work::Exchange { rows }));
            }
            RelKind::Filter(filter) => {
                let cost = price(Work::Filter { rows: inputs[0].estimate.rows });
                let estimate = self.filter(&filter.input, &inputs[0].estimate, &filter.condition);
                (self.corrected(plan, estimate), cost)
            }
            RelKind::Project(project) => {
                let rows = inputs[0].estimate.rows;
                let columns = with_scope(&[(&project.input, &inputs[0].estimate)], |scope| {
                    project.columns.iter().map(|column| scope.spread(&column.value)).collect()
                });
                let computes = project.columns.iter().any(|it| it.value.as_column().is_none());
                (
                    Estimate { rows, columns },
                    if computes { price(Work::Project { rows }) } else { 0.0 },
                )
            }
            RelKind::Join(join) | RelKind::Correlate(join) => self.join(plan, join, inputs),
            RelKind::Aggregate(aggregate) => self.aggregate(plan, aggregate, &inputs[0].estimate),
            RelKind::Extension(extension) => self.extension(plan, extension, inputs),
            RelKind::Window(_) => {
                let mut estimate = (*inputs[0].estimate).clone();
                let rows = estimate.rows;
                estimate.columns.resize(plan.output().len(), Spread::unknown(rows));
                (estimate, price(Work::Window { rows }) + price(Work::Sort { rows }))
            }
            RelKind::Sort(sort) => self.sort(plan, sort, &inputs[0].estimate),
            RelKind::SetOp(set) => {
                let estimates: Vec<&Estimate> = inputs.iter().map(|it| &*it.estimate).collect();
                let estimate = Estimate::set(set.kind, set.all, &estimates);
                let work = Work::set(set.kind, set.all, &estimates, estimate.rows);
                (estimate, work.map_or(0.0, price))
            }
        };
        (Arc::new(estimate), cost)
    }

    fn filter(&mut self, input: &Rel, estimate: &Estimate, condition: &Rex) -> Estimate {
        let mut lookups = Vec::new();
        let mut filtered = with_scope(&[(input, estimate)], |scope| {
            let mut rows = estimate.rows;
            for conjunct in condition.conjuncts() {
                match conjunct.kind() {
                    RexKind::Subquery(SubqueryKind::Any(Op::Eq), operands, plan) => {
                        lookups.push((operands, plan));
                    }
                    _ => rows *= scope.apply(conjunct),
                }
            }
            result(scope, 1, rows.max(estimate.rows.min(1.0)))
        });
        // IN gets the estimate of the semi join that it is.
        for (operands, plan) in lookups {
            let equal = |(operand, column): (&Rex, _)| Conjunct {
                rex: equality(operand.clone(), Rex::column(column)),
                care: Care::Free,
            };
            let on = operands.iter().zip(plan.output()).map(equal).collect();
            let listed = self.visit(plan).estimate;
            filtered = joined([(input, &filtered), (plan, &listed)], Link::Semi, on).0;
        }
        filtered
    }

    fn join(&self, plan: &Rel, join: &Join, inputs: &[Costed]) -> (Estimate, f64) {
        let mut sides = [(&join.left, &*inputs[0].estimate), (&join.right, &*inputs[1].estimate)];
        let (left, right) = (sides[0].1.rows, sides[1].1.rows);
        let link = match join.kind {
            JoinKind::Inner => Link::Inner,
            JoinKind::Semi => Link::Semi,
            JoinKind::Anti => Link::Anti,
            JoinKind::Left | JoinKind::Right | JoinKind::Full => Link::Left,
        };
        if join.kind == JoinKind::Right {
            sides.reverse();
        }
        let (mut estimate, hashed) = joined(sides, link, conjuncts(&join.condition));
        match join.kind {
            JoinKind::Right => estimate.columns.rotate_left(sides[0].1.columns.len()),
            JoinKind::Full => estimate.rows = estimate.rows.max(right),
            _ => {}
        }
        let estimate = self.corrected(plan, estimate);
        let output = estimate.rows;
        let mut cost = self.price(
            plan,
            match plan.algorithm() {
                Some(Algorithm::MergeJoin) => Work::MergeJoin { left, right, output },
                Some(Algorithm::NestedLoopJoin) => Work::join(false, left, right, output),
                _ => Work::join(hashed, left, right, output),
            },
        );
        if matches!(plan.kind(), RelKind::Correlate(_)) {
            cost += (left - 1.0).max(0.0) * inputs[1].cost;
        }
        (estimate, cost)
    }

    fn aggregate(&self, plan: &Rel, aggregate: &Aggregate, input: &Estimate) -> (Estimate, f64) {
        let sets = aggregate.grouping_sets.as_deref();
        let estimate = self.corrected(plan, grouped(aggregate, input));
        let streams = plan.algorithm() == Some(Algorithm::StreamingAggregate);
        let hashed = if streams { 0 } else { aggregate.keys.len() };
        let rows = input.rows * sets.map_or(1, <[_]>::len) as f64;
        let mut cost = self.price(plan, Work::aggregate(hashed, rows, estimate.rows));
        let distinct = aggregate.calls.iter().filter(|call| call.value.distinct).count();
        cost += distinct as f64 * self.price(plan, Work::distinct(rows));
        (estimate, cost)
    }

    fn extension(&self, plan: &Rel, node: &Extension, inputs: &[Costed]) -> (Estimate, f64) {
        let read: Vec<f64> = inputs.iter().map(|input| input.estimate.rows).collect();
        let largest = read.iter().copied().reduce(f64::max).unwrap_or(DEFAULT_ROWS);
        let most = node.operator.max_rows(node).map_or(MAX_ROWS, |rows| rows as f64);
        let rows = usable(node.operator.rows(node, &read)).unwrap_or(largest).max(1.0).min(most);
        let spreads = inputs.iter().flat_map(|input| &input.estimate.columns);
        let passed: FxHashMap<_, _> = plan.all_attributes().map(|it| it.id).zip(spreads).collect();
        let spread = |column: &Attribute| match passed.get(&column.id) {
            Some(spread) => Spread::clone(spread).within(rows),
            None => Spread::unknown(rows),
        };
        let cost = usable(node.operator.cost(node, &read, rows));
        let scanned = || self.price(plan, Work::Scan { rows: rows + read.iter().sum::<f64>() });
        (
            Estimate { rows, columns: node.columns.iter().map(spread).collect() },
            cost.unwrap_or_else(scanned),
        )
    }

    fn sort(&self, plan: &Rel, sort: &Sort, input: &Estimate) -> (Estimate, f64) {
        let offset = sort.offset.as_ref().map_or(0.0, row_count);
        let estimate = input.clone().limited(offset, sort.fetch.as_ref().map(row_count));
        let work = Work::sort(input.rows, offset + estimate.rows);
        let free = sort.keys.is_empty() || plan.algorithm() == Some(Algorithm::Presorted);
        (estimate, if free { 0.0 } else { self.price(plan, work) })
    }
}
