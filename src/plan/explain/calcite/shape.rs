//! Rewrites a plan into the shapes that Calcite's operators have: aggregates and sorts over plain
//! columns, VALUES of constants, lateral joins without a condition, and no WITH.

use rustc_hash::FxHashMap;

use crate::plan::{
    Aggregate, Attribute, CteId, DataType, Filter, Join, Named, Project, Rel, RelKind, Rex,
    SetKind, SetOp, Sort, Value, Values,
};
use crate::tree::{TreeNode, grow};
use crate::{Error, Result};

pub(super) fn reshape(plan: &Rel) -> Result<Rel> {
    for node in plan.preorder_with_subqueries() {
        if let RelKind::With(with) = node.kind()
            && with.definition.is_volatile()
            && uses(&with.body, with.id) > 1
        {
            let problem = "Calcite's text cannot share a volatile common table expression";
            return Err(Error::Unsupported(problem.into(), node.origin()));
        }
    }
    Ok(shaped(plan, &mut FxHashMap::default()))
}

fn uses(plan: &Rel, id: CteId) -> usize {
    let reads = |node: &&Rel| matches!(node.kind(), RelKind::CteRef(it) if it.id == id);
    plan.preorder_with_subqueries().filter(reads).count()
}

/// Each use of a definition shares it, so the result is no larger than the plan.
fn shaped(node: &Rel, definitions: &mut FxHashMap<CteId, Rel>) -> Rel {
    grow(|| {
        if let RelKind::With(with) = node.kind() {
            let definition = shaped(&with.definition, definitions);
            definitions.insert(with.id, definition);
            return shaped(&with.body, definitions);
        }
        let node = node.map_children(|input| shaped(input, definitions));
        let node = node.map_subqueries(|plan| shaped(plan, definitions));
        match node.kind() {
            RelKind::CteRef(reference) => match definitions.get(&reference.id) {
                Some(definition) => {
                    let values = definition.output().iter().map(Rex::column);
                    project(definition.clone(), named(&reference.columns, values))
                }
                _ => node,
            },
            RelKind::Aggregate(aggregate) => node.with_kind(over_columns(aggregate)),
            RelKind::Sort(sort) if sort.keys.iter().any(|key| key.expr.as_column().is_none()) => {
                sort_by_columns(&node, sort)
            }
            RelKind::Correlate(join) if !join.condition.is_true() => {
                let filter =
                    Filter { input: join.right.clone(), condition: join.condition.clone() };
                let (right, condition) = (Rel::new(RelKind::Filter(filter)), Rex::boolean(true));
                node.with_kind(RelKind::Correlate(Join { right, condition, ..join.clone() }))
            }
            RelKind::Values(values) if node.expressions().any(|it| it.as_literal().is_none()) => {
                computed_rows(values)
            }
            _ => node,
        }
    })
}

fn project(input: Rel, columns: Vec<Named<Rex>>) -> Rel {
    Rel::new(RelKind::Project(Project { input, columns, alias: None }))
}

fn named(attributes: &[Attribute], values: impl Iterator<Item = Rex>) -> Vec<Named<Rex>> {
    attributes
        .iter()
        .cloned()
        .zip(values)
        .map(|(attribute, value)| Named { attribute, value })
        .collect()
}

/// A column of `columns` that holds `value`, appended if there is none.
fn column_for(columns: &mut Vec<Named<Rex>>, value: &Rex) -> Rex {
    let found = columns.iter().position(|named| named.value == *value && !value.is_volatile());
    let position = found.unwrap_or_else(|| {
        let unnamed = || format!("$f{}", columns.len()).into();
        let name = value.as_column().map_or_else(unnamed, |column| column.name.clone());
        columns.push(Named { attribute: Attribute::new(name, value.ty()), value: value.clone() });
        columns.len() - 1
    });
    Rex::column(&columns[position].attribute)
}

/// Calcite's keys are a set of positions, and its output has them in ascending order under the
/// names that they have in the input.
fn over_columns(aggregate: &Aggregate) -> RelKind {
    let mut aggregate = aggregate.clone();
    for call in &mut aggregate.calls {
        super::expression::widen(call.value.func, &mut call.value.args, call.attribute.ty);
    }
    let input = aggregate.input.clone();
    let position = |value: &Rex| {
        let id = value.as_column()?.id;
        input.output().iter().position(|column| column.id == id)
    };
    let keys = aggregate.keys.iter().map(|key| {
        // A join numbers a name that it has twice.
        let stem = |name: &str| name.trim_end_matches(|it: char| it.is_ascii_digit()).to_owned();
        position(&key.value)
            .filter(|at| stem(&input.output()[*at].name) == stem(&key.attribute.name))
    });
    let keys_fit = keys.collect::<Option<Vec<_>>>().is_some_and(|it| it.is_sorted_by(|a, b| a < b));
    let key_count = aggregate.keys.len();
    let mut columns: Vec<Named<Rex>> = (aggregate.keys.iter())
        .map(|key| Named { attribute: key.attribute.new_instance(), value: key.value.clone() })
        .collect();
    let mut kind = RelKind::Aggregate(aggregate);
    if keys_fit && kind.expressions().into_iter().all(|value| position(value).is_some()) {
        return kind;
    }
    for (at, slot) in kind.expressions_mut().into_iter().enumerate() {
        *slot = match at < key_count {
            true => Rex::column(&columns[at].attribute),
            false => column_for(&mut columns, slot),
        };
    }
    let input = project(input, columns);
    kind.inputs_mut().for_each(|slot| *slot = input.clone());
    kind
}

fn sort_by_columns(node: &Rel, sort: &Sort) -> Rel {
    let visible: Vec<Named<Rex>> = node.output().iter().map(Named::column).collect();
    let (mut sort, mut columns) = (sort.clone(), visible.clone());
    sort.keys.iter_mut().for_each(|key| key.expr = column_for(&mut columns, &key.expr));
    sort.input = project(sort.input, columns);
    project(node.with_kind(RelKind::Sort(sort)), visible)
}

fn computed_rows(values: &Values) -> Rel {
    let zero = Rex::literal(Value::integer(0), DataType::Integer);
    let unit = Values { columns: vec![Attribute::new("ZERO", zero.ty())], rows: vec![vec![zero]] };
    let unit = Rel::new(RelKind::Values(unit));
    let row = |row: &Vec<Rex>| project(unit.clone(), named(&values.columns, row.iter().cloned()));
    let mut inputs: Vec<Rel> = values.rows.iter().map(row).collect();
    if inputs.len() == 1 {
        return inputs.swap_remove(0);
    }
    let columns = values.columns.clone();
    Rel::new(RelKind::SetOp(SetOp { kind: SetKind::Union, all: true, inputs, columns }))
}
