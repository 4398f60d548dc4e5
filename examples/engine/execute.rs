//! Runs a plan, one whole operator at a time. A row holds the values of its plan's `output()`.

use std::collections::HashMap;

use isoplan::plan::{Attribute, Join, JoinKind, Op, Rel, RelKind, Rex, RexKind, Value};
use isoplan::{Error, Result};

use crate::engine::{Engine, Row};
use crate::fold;
use crate::words::Words;

/// The rows of a plan, or an error that names what the engine lacks.
pub fn execute(plan: &Rel, engine: &Engine) -> Result<Vec<Row>> {
    let mut rows: Vec<Row> = Vec::new();
    match plan.kind() {
        RelKind::Scan(scan) if scan.pushed.is_empty() => rows = engine.read(&scan.table)?.to_vec(),
        RelKind::Filter(filter) => {
            for row in execute(&filter.input, engine)? {
                rows.extend(holds(&filter.condition, plan.output(), &row)?.then_some(row));
            }
        }
        RelKind::Project(project) => {
            for row in execute(&project.input, engine)? {
                let values = project.columns.iter().map(|column| &column.value);
                rows.push(evaluate_all(values, project.input.output(), &row)?);
            }
        }
        RelKind::Join(join) if join.kind == JoinKind::Inner => {
            rows = hash_join(join, plan.output(), engine)?;
        }
        RelKind::Extension(node) if node.downcast_ref::<Words>().is_some() => {
            let columns = node.inputs[0].output();
            for row in execute(&node.inputs[0], engine)? {
                for word in Words::split(&evaluate(&node.args[0], columns, &row)?) {
                    // Columns may have been pruned, so they are found by id. The rest is the word.
                    let value = |it| position(it, columns).map_or(&word, |at| &row[at]).clone();
                    rows.push(node.columns.iter().map(value).collect());
                }
            }
        }
        _ => {
            let operator = plan.to_string().lines().next().unwrap_or_default().to_owned();
            return Err(Error::Unsupported(format!("the operator `{operator}`"), plan.origin()));
        }
    }
    Ok(rows)
}

/// Stores the right input by its keys. Without keys all its rows share a bucket: a nested loop.
fn hash_join(join: &Join, columns: &[Attribute], engine: &Engine) -> Result<Vec<Row>> {
    let info = join.join_info();
    let key =
        |row: &Row, keys: &[usize]| -> Row { keys.iter().map(|&at| row[at].clone()).collect() };
    let mut buckets: HashMap<Row, Vec<Row>> = HashMap::new();
    for row in execute(&join.right, engine)? {
        buckets.entry(key(&row, &info.right_keys)).or_default().push(row);
    }
    let mut rows: Vec<Row> = Vec::new();
    for left in execute(&join.left, engine)? {
        for right in buckets.get(&key(&left, &info.left_keys)).into_iter().flatten() {
            let row: Row = [&left[..], right].concat();
            // NULL keys share a bucket too, so the whole condition decides.
            rows.extend(holds(&join.condition, columns, &row)?.then_some(row));
        }
    }
    Ok(rows)
}

fn position(column: &Attribute, columns: &[Attribute]) -> Option<usize> {
    columns.iter().position(|it| it.id == column.id)
}

fn holds(condition: &Rex, columns: &[Attribute], row: &Row) -> Result<bool> {
    let values = evaluate_all(condition.conjuncts(), columns, row)?;
    Ok(values.iter().all(|value| *value == Value::Boolean(true)))
}

fn evaluate_all<'a>(
    expressions: impl IntoIterator<Item = &'a Rex>,
    columns: &[Attribute],
    row: &Row,
) -> Result<Row> {
    expressions.into_iter().map(|rex| evaluate(rex, columns, row)).collect()
}

fn evaluate(rex: &Rex, columns: &[Attribute], row: &Row) -> Result<Value> {
    let value: Option<Value> = match rex.kind() {
        RexKind::Literal(value) => Some(value.clone()),
        RexKind::Column(column) => position(column, columns).map(|at| row[at].clone()),
        RexKind::Call(op, operands) => apply(*op, &evaluate_all(operands, columns, row)?),
        _ => None,
    };
    value.ok_or_else(|| Error::Unsupported(format!("the expression `{rex}`"), rex.origin()))
}

fn apply(op: Op, operands: &[Value]) -> Option<Value> {
    let truth: bool = match (op, operands) {
        (Op::User(function), _) if function.name.as_str() == "fold" => {
            return fold::evaluate(operands);
        }
        (Op::IsNotNull, [a]) => !a.is_null(),
        (Op::Eq, [a, b]) => a == b,
        (Op::Lt, [a, b]) | (Op::Gt, [b, a]) => a < b,
        (Op::LtEq, [a, b]) | (Op::GtEq, [b, a]) => a <= b,
        _ => return None,
    };
    let is_unknown = op != Op::IsNotNull && operands.iter().any(Value::is_null);
    Some(if is_unknown { Value::Null } else { Value::Boolean(truth) })
}
