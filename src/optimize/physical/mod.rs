//! Chooses algorithms for a logical plan, and adds the sorts and exchanges that they need.
//!
//! Each operator keeps its cheapest plan for every order and partitioning that it can deliver, so
//! a dearer plan survives if its order saves a sort above. Every operator runs once per partition,
//! and work that is spread over them counts by its share of one. The result is in one partition.

mod aggregate;
mod join;

use rustc_hash::FxHashMap;

use super::hints;
use crate::cost::{Walker, Work, row_count};
use crate::plan::{
    Algorithm, Attribute, Collation, Convention, DataType, Distribution, Exchange, ExprId,
    FieldCollation, Hint, Named, Rel, RelKind, Rex, Scan, SetKind, SetOp, Sort, SortKey, TraitSet,
    Value, Window,
};
use crate::tree::{TreeNode, grow};

/// The most plans that one operator keeps.
const KEPT: usize = 8;

/// One way to run an operator.
#[derive(Debug, Clone)]
struct Way {
    rel: Rel,
    order: Collation,
    spread: Distribution,
    rows: f64,
    cost: f64,
}

struct Planner<'a> {
    walker: &'a mut Walker,
    partitions: usize,
    hints: Vec<Hint>,
    /// The input's scans that declare how their tables are stored.
    stored: Vec<&'a Rel>,
}

/// The physical plan for `logical`, which is the optimized form of `input`.
pub(super) fn implement(logical: &Rel, input: &Rel, walker: &mut Walker, partitions: usize) -> Rel {
    let declares =
        |node: &&Rel| matches!(node.kind(), RelKind::Scan(_)) && node.declared_traits().is_some();
    let stored = input.preorder_with_subqueries().filter(declares).collect();
    Planner { walker, partitions, hints: hints::collect(logical), stored }.whole(logical).rel
}

fn ascending(column: &Attribute) -> SortKey {
    SortKey { expr: Rex::column(column), descending: false, nulls_first: false }
}

/// The traits that are left when columns get new ids, or are dropped.
fn renamed(
    order: &Collation,
    spread: &Distribution,
    new_id: impl Fn(ExprId) -> Option<ExprId>,
) -> (Collation, Distribution) {
    let field =
        |field: &FieldCollation| Some(FieldCollation { column: new_id(field.column)?, ..*field });
    let spread = match spread {
        Distribution::Hash(keys) => {
            let keys: Option<_> = keys.iter().map(|key| new_id(*key)).collect();
            keys.map_or(Distribution::Any, Distribution::Hash)
        }
        other => other.clone(),
    };
    (Collation { fields: order.fields.iter().map_while(field).collect() }, spread)
}

/// The ids that plain columns among `columns` get, by the ids that they had.
fn new_ids(columns: &[Named<Rex>]) -> FxHashMap<ExprId, ExprId> {
    let pair = |it: &Named<Rex>| Some((it.value.as_column()?.id, it.attribute.id));
    columns.iter().rev().filter_map(pair).collect()
}

fn cheapest(ways: impl IntoIterator<Item = Way>) -> Way {
    ways.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost)).expect("every operator has a way")
}

impl Planner<'_> {
    /// The cheapest plan that ends in one partition.
    fn whole(&mut self, plan: &Rel) -> Way {
        let ways = self.ways(plan);
        cheapest(ways.iter().map(|way| self.moved(way, Distribution::Single)))
    }

    /// `rel` with its traits declared, at the cost of its `inputs` and its `work`.
    fn way(
        &self,
        rel: Rel,
        (order, spread): (Collation, Distribution),
        rows: f64,
        inputs: f64,
        work: Option<Work>,
    ) -> Way {
        let workers = if spread == Distribution::Single { 1.0 } else { self.partitions as f64 };
        let cost = inputs + work.map_or(0.0, |work| self.walker.price(&rel, work)) / workers;
        let rel =
            rel.with_traits(TraitSet::new(Convention::Physical, order.clone(), spread.clone()));
        Way { rel, order, spread, rows, cost }
    }

    /// `way`, below an exchange unless its rows are spread just so already.
    fn moved(&self, way: &Way, distribution: Distribution) -> Way {
        if way.spread == distribution || self.partitions == 1 {
            return way.clone();
        }
        let copies = if distribution == Distribution::Broadcast { self.partitions } else { 1 };
        let work = Work::Exchange { rows: way.rows * copies as f64 };
        let exchange = Exchange { input: way.rel.clone(), distribution: distribution.clone() };
        let traits = (Collation::default(), distribution);
        self.way(Rel::new(RelKind::Exchange(exchange)), traits, way.rows, way.cost, Some(work))
    }

    /// `way`, such that rows which agree on `keys` share a partition.
    fn clustered(&self, way: &Way, keys: &[ExprId]) -> Way {
        match Distribution::Hash(keys.to_vec()) {
            _ if keys.is_empty() => self.moved(way, Distribution::Single),
            wanted if way.spread.satisfies(&wanted) => way.clone(),
            wanted => self.moved(way, wanted),
        }
    }

    /// `way`, below a sort unless each partition is in that order already.
    fn sorted(&self, way: &Way, keys: Vec<SortKey>) -> Way {
        let order = Collation::of_keys(&keys);
        if way.order.satisfies(&order) {
            return way.clone();
        }
        let sort = Sort { input: way.rel.clone(), keys, offset: None, fetch: None };
        let work = Some(Work::Sort { rows: way.rows });
        self.way(
            Rel::new(RelKind::Sort(sort)),
            (order, way.spread.clone()),
            way.rows,
            way.cost,
            work,
        )
    }

    /// The plans for an operator that no other beats in both cost and traits, cheapest first.
    fn ways(&mut self, plan: &Rel) -> Vec<Way> {
        let rows = self.walker.visit(plan).estimate.rows;
        let mut all = grow(|| self.operator(plan, rows));
        all.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let mut kept: Vec<Way> = Vec::new();
        for way in all {
            let beats =
                |other: &Way| other.spread == way.spread && other.order.satisfies(&way.order);
            if kept.len() < KEPT && !kept.iter().any(beats) {
                kept.push(way);
            }
        }
        kept
    }

    fn operator(&mut self, logical: &Rel, rows: f64) -> Vec<Way> {
        let single = || (Collation::default(), Distribution::Single);
        if let RelKind::Recursive(_) = logical.kind() {
            return vec![self.way(logical.clone(), single(), rows, 0.0, None)];
        }
        let plan = &logical.map_subqueries(|subquery| self.whole(subquery).rel);
        let above = |input: &Way| plan.with_new_children(vec![input.rel.clone()]);
        match plan.kind() {
            RelKind::Scan(scan) => {
                vec![self.way(
                    plan.clone(),
                    self.storage(scan),
                    rows,
                    0.0,
                    Some(Work::Scan { rows }),
                )]
            }
            RelKind::Filter(filter) => {
                let inputs = self.ways(&filter.input);
                let way = |input: &Way| {
                    let traits = (input.order.clone(), input.spread.clone());
                    let work = Some(Work::Filter { rows: input.rows });
                    self.way(above(input), traits, rows, input.cost, work)
                };
                inputs.iter().map(way).collect()
            }
            RelKind::Project(project) => {
                let (inputs, ids) = (self.ways(&project.input), new_ids(&project.columns));
                let way = |input: &Way| {
                    let traits = renamed(&input.order, &input.spread, |id| ids.get(&id).copied());
                    self.way(above(input), traits, rows, input.cost, None)
                };
                inputs.iter().map(way).collect()
            }
            RelKind::Join(join) => self.join(plan, join, rows),
            RelKind::Correlate(join) => {
                let (lefts, right) = (self.ways(&join.left), self.whole(&join.right));
                let way = |left: &Way| {
                    let rel = plan.with_new_children(vec![left.rel.clone(), right.rel.clone()]);
                    let traits = (Collation::default(), left.spread.clone());
                    let work = Some(Work::join(false, left.rows, right.rows, rows));
                    self.way(
                        rel.with_algorithm(Algorithm::NestedLoopJoin),
                        traits,
                        rows,
                        left.cost,
                        work,
                    )
                };
                lefts.iter().map(way).collect()
            }
            RelKind::Aggregate(aggregate) => self.aggregate(plan, aggregate, rows),
            RelKind::Window(window) => self.window(plan, window, rows),
            RelKind::Sort(sort) => self.sort(plan, sort, rows),
            RelKind::SetOp(set) => self.set(plan, set, rows),
            RelKind::With(with) => {
                let (definition, bodies) = (self.whole(&with.definition), self.ways(&with.body));
                let way = |body: Way| {
                    let rel = plan.with_new_children(vec![definition.rel.clone(), body.rel]);
                    self.way(
                        rel,
                        (body.order, body.spread),
                        rows,
                        definition.cost + body.cost,
                        None,
                    )
                };
                bodies.into_iter().map(way).collect()
            }
            RelKind::Extension(extension) => {
                let inputs: Vec<Way> = extension.inputs.iter().map(|it| self.whole(it)).collect();
                let cost = inputs.iter().map(|input| input.cost).sum();
                let rel = plan.with_new_children(inputs.into_iter().map(|it| it.rel).collect());
                vec![self.way(rel, single(), rows, cost, None)]
            }
            _ => vec![self.way(plan.clone(), single(), rows, 0.0, None)],
        }
    }

    /// The order and partitioning in which a table is stored.
    fn storage(&self, scan: &Scan) -> (Collation, Distribution) {
        let declared = self.stored.iter().find_map(|node| match node.kind() {
            RelKind::Scan(other) if other.table.name == scan.table.name => {
                let position = |id| other.columns.iter().position(|column| column.id == id);
                let traits = node.declared_traits()?;
                let new_id = |id| Some(scan.columns.get(position(id)?)?.id);
                Some(renamed(&traits.collation, &traits.distribution, new_id))
            }
            _ => None,
        });
        match declared.unwrap_or_default() {
            (order, _) if self.partitions == 1 => (order, Distribution::Single),
            // Reading one copy of a replicated table is reading it in one partition.
            (order, Distribution::Broadcast) => (order, Distribution::Single),
            traits => traits,
        }
    }

    fn window(&mut self, plan: &Rel, window: &Window, rows: f64) -> Vec<Way> {
        let in_all =
            |key: &&Rex| window.calls.iter().all(|call| call.value.partition.contains(key));
        let first = window.calls.iter().take(1).flat_map(|call| &call.value.partition);
        let keys: Vec<ExprId> =
            first.filter(in_all).filter_map(|key| Some(key.as_column()?.id)).collect();
        let inputs = self.ways(&window.input);
        let way = |input: &Way| {
            let input = self.clustered(input, &keys);
            let traits = (Collation::default(), input.spread);
            let rel = plan.with_new_children(vec![input.rel]);
            self.way(rel, traits, rows, input.cost, Some(Work::Window { rows }))
        };
        inputs.iter().map(way).collect()
    }

    fn sort(&mut self, plan: &Rel, sort: &Sort, rows: f64) -> Vec<Way> {
        let inputs = self.ways(&sort.input);
        let order = Collation::of_keys(&sort.keys);
        let keep = sort.offset.as_ref().map_or(0.0, row_count) + rows;
        let step = |input: &Way, sort: Sort, rows: f64| {
            let presorted = order.fields.len() == sort.keys.len() && input.order.satisfies(&order);
            let limited = sort.fetch.is_some();
            let rel = plan.with_kind(RelKind::Sort(Sort { input: input.rel.clone(), ..sort }));
            let (rel, order, work) = match (presorted, limited) {
                (true, _) => (rel.with_algorithm(Algorithm::Presorted), input.order.clone(), None),
                (_, true) => {
                    let work = Work::TopN { rows: input.rows, keep };
                    (rel.with_algorithm(Algorithm::TopN), order.clone(), Some(work))
                }
                _ => (rel, order.clone(), Some(Work::Sort { rows: input.rows })),
            };
            self.way(rel, (order, input.spread.clone()), rows, input.cost, work)
        };
        // Each partition can drop all but its own first rows before they are gathered.
        let count = |limit: &Rex| limit.as_literal()?.as_integer().filter(|rows| *rows >= 0);
        let offset = sort.offset.as_ref().map_or(Some(0), count);
        let local = sort.fetch.as_ref().and_then(|fetch| count(fetch)?.checked_add(offset?));
        let local = local.filter(|_| !sort.keys.iter().any(|key| key.expr.is_volatile()));
        let mut ways = Vec::new();
        for input in inputs {
            let mut gathered = vec![self.moved(&input, Distribution::Single)];
            if let Some(local) = local.filter(|_| input.spread != Distribution::Single) {
                let fetch = Some(Rex::literal(Value::integer(local), DataType::BigInt));
                let left = input.rows.min(keep * self.partitions as f64);
                let first = step(&input, Sort { offset: None, fetch, ..sort.clone() }, left);
                gathered.push(self.moved(&first, Distribution::Single));
            }
            ways.extend(gathered.iter().map(|input| step(input, sort.clone(), rows)));
        }
        ways
    }

    fn set(&mut self, plan: &Rel, set: &SetOp, rows: f64) -> Vec<Way> {
        let branches: Vec<Vec<Way>> = set.inputs.iter().map(|input| self.ways(input)).collect();
        let concatenates = set.kind == SetKind::Union && set.all;
        let by_all =
            |columns: &[Attribute]| Distribution::Hash(columns.iter().map(|it| it.id).collect());
        let way = |spread: Distribution| {
            let fitted = |way: &Way| match spread {
                Distribution::Single => self.moved(way, Distribution::Single),
                Distribution::Any if way.spread != Distribution::Single => way.clone(),
                _ => self.moved(way, by_all(way.rel.output())),
            };
            let inputs: Vec<Way> =
                branches.iter().map(|ways| cheapest(ways.iter().map(fitted))).collect();
            let read = inputs.iter().map(|input| input.rows).sum();
            let work = (!concatenates).then_some(Work::HashAggregate {
                rows: read,
                groups: rows,
                keys: set.columns.len(),
            });
            let cost = inputs.iter().map(|input| input.cost).sum();
            let rel = plan.with_new_children(inputs.into_iter().map(|input| input.rel).collect());
            self.way(rel, (Collation::default(), spread), rows, cost, work)
        };
        let mut ways = vec![way(Distribution::Single)];
        if self.partitions > 1 && !set.columns.is_empty() {
            ways.push(way(if concatenates { Distribution::Any } else { by_all(&set.columns) }));
        }
        ways
    }
}
