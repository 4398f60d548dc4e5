//! The ways to run an aggregate: hashed or streaming, whole or in parts on both sides of an exchange.

use super::{Planner, Way, ascending, new_ids, renamed};
use crate::cost::Work;
use crate::plan::{
    AggCall, AggFunc, Aggregate, Algorithm, Attribute, Collation, DataType, Distribution, ExprId,
    Named, Op, Project, Rel, RelKind, Rex,
};

/// An aggregate as a step in each partition, a step that combines those, and the final columns.
struct Split {
    partial: Aggregate,
    combined: Aggregate,
    columns: Vec<Named<Rex>>,
}

impl Split {
    fn of(aggregate: &Aggregate) -> Option<Self> {
        let empty = Aggregate { keys: Vec::new(), calls: Vec::new(), ..aggregate.clone() };
        let mut split = Self { partial: empty.clone(), combined: empty, columns: Vec::new() };
        for key in &aggregate.keys {
            let attribute = key.attribute.new_instance();
            split.combined.keys.push(Named { value: Rex::column(&attribute), ..key.clone() });
            split.partial.keys.push(Named { attribute, value: key.value.clone() });
            split.columns.push(Named::column(&key.attribute));
        }
        for Named { attribute, value: call } in &aggregate.calls {
            let value = match call.func {
                AggFunc::Min | AggFunc::Max | AggFunc::BoolAnd | AggFunc::BoolOr => {
                    split.add(call.clone(), call.func, attribute.clone())
                }
                _ if call.distinct => return None,
                AggFunc::Count | AggFunc::Sum => {
                    split.add(call.clone(), AggFunc::Sum, attribute.clone())
                }
                AggFunc::Avg if attribute.ty.finite() == DataType::Numeric => {
                    let sum = AggFunc::Sum.result_type(&[call.args.first()?.ty()])?;
                    let parts = [(AggFunc::Sum, sum), (AggFunc::Count, DataType::BigInt)].map(
                        |(func, ty)| {
                            let column = Attribute::new(func.name(), ty);
                            split.add(AggCall { func, ..call.clone() }, AggFunc::Sum, column)
                        },
                    );
                    // Where the count is zero the sum is NULL, and so is the quotient.
                    Rex::call(Op::Divide, parts.into(), attribute.ty)
                }
                _ => return None,
            };
            split.columns.push(Named { attribute: attribute.clone(), value });
        }
        aggregate.grouping_sets.is_none().then_some(split)
    }

    /// Adds a call whose parts `combine` folds into `result`.
    fn add(&mut self, call: AggCall, combine: AggFunc, result: Attribute) -> Rex {
        let (part, column) = (result.new_instance(), Rex::column(&result));
        let value = AggCall::new(combine, vec![Rex::column(&part)]);
        self.partial.calls.push(Named { attribute: part, value: call });
        self.combined.calls.push(Named { attribute: result, value });
        column
    }
}

/// The ids of the keys that are plain columns and are in every group.
fn key_ids(aggregate: &Aggregate) -> Vec<ExprId> {
    let keys = aggregate.keys.iter().filter(|_| aggregate.grouping_sets.is_none());
    keys.filter_map(|key| Some(key.value.as_column()?.id)).collect()
}

impl Planner<'_> {
    pub(super) fn aggregate(&mut self, plan: &Rel, aggregate: &Aggregate, groups: f64) -> Vec<Way> {
        let (inputs, keys) = (self.ways(&aggregate.input), key_ids(aggregate));
        let split = (self.partitions > 1).then(|| Split::of(aggregate)).flatten();
        let mut ways = Vec::new();
        for input in &inputs {
            let whole = self.clustered(input, &keys);
            ways.extend(self.folded(plan, aggregate, &whole, groups));
            let Some(split) = split.as_ref().filter(|_| whole.spread != input.spread) else {
                continue;
            };
            let rows = input.rows.min(groups * self.partitions as f64);
            let partial = super::cheapest(self.folded(plan, &split.partial, input, rows));
            let gathered = self.clustered(&partial, &key_ids(&split.combined));
            for way in self.folded(plan, &split.combined, &gathered, groups) {
                ways.push(if split.columns.iter().all(Named::passes_through) {
                    way
                } else {
                    let project =
                        Project { input: way.rel, columns: split.columns.clone(), alias: None };
                    let rel = Rel::new(RelKind::Project(project));
                    self.way(rel, (way.order, way.spread), groups, way.cost, None)
                });
            }
        }
        ways
    }

    /// The ways to fold each partition of `input` by itself.
    fn folded(&self, plan: &Rel, aggregate: &Aggregate, input: &Way, groups: f64) -> Vec<Way> {
        let (keys, mut ids) = (key_ids(aggregate), new_ids(&aggregate.keys));
        ids.retain(|_, _| aggregate.grouping_sets.is_none());
        let way = |input: &Way, streams: bool| {
            let (algorithm, order) = match streams {
                true => (Algorithm::StreamingAggregate, &input.order),
                false => (Algorithm::HashAggregate, &Collation::default()),
            };
            let kind =
                RelKind::Aggregate(Aggregate { input: input.rel.clone(), ..aggregate.clone() });
            let traits: (Collation, Distribution) =
                renamed(order, &input.spread, |id| ids.get(&id).copied());
            let hashed = if streams { 0 } else { aggregate.keys.len().max(1) };
            let work = Some(Work::aggregate(hashed, input.rows, groups));
            self.way(
                plan.with_kind(kind).with_algorithm(algorithm),
                traits,
                groups,
                input.cost,
                work,
            )
        };
        let columns: Vec<&Attribute> =
            aggregate.keys.iter().filter_map(|key| key.value.as_column()).collect();
        let plain = aggregate.grouping_sets.is_none() && keys.len() == aggregate.keys.len();
        if !plain || columns.iter().any(|column| !column.ty.is_ordered()) {
            return vec![way(input, false)];
        }
        // Equal keys are adjacent if the order starts with the keys, in any arrangement.
        let leading = input.order.fields.iter().take_while(|field| keys.contains(&field.column));
        if keys.iter().all(|key| leading.clone().any(|field| field.column == *key)) {
            return vec![way(input, true)];
        }
        let sorted = self.sorted(input, columns.into_iter().map(ascending).collect());
        vec![way(input, false), way(&sorted, true)]
    }
}
