//! Grouping and aggregate functions.

use std::cmp::Ordering;

use super::budget::weight;
use super::function::extreme;
use super::machine::{Machine, Scope};
use super::operators::pick;
use super::program::{Aggregate, Fold, Key};
use super::scalar::arithmetic;
use super::{Eval, OPERANDS, Row, SEVERAL_ROWS, number};
use crate::plan::{AggFunc, DataType, Op, Value};

impl Machine<'_> {
    pub(super) fn aggregate(&mut self, aggregate: &Aggregate, scope: &Scope) -> Eval<Vec<Row>> {
        let rows = self.rows(&aggregate.input, scope)?;
        self.spend(4 * aggregate.sets.len().saturating_sub(1))?;
        let mut result = Vec::new();
        for set in &aggregate.sets {
            let all = (0..rows.len()).collect();
            let keys: Vec<_> = set.iter().copied().map(Key::ascending).collect();
            let groups = if set.is_empty() { vec![all] } else { self.groups(&rows, all, &keys)? };
            for group in groups {
                let mut row = vec![Value::Null; aggregate.keys];
                for key in set {
                    row[*key] = rows[group[0]][*key].clone();
                }
                for call in &aggregate.calls {
                    row.push(if call.func == AggFunc::Grouping {
                        let bit = |key| i64::from(!set.contains(key));
                        Value::integer(call.args.iter().fold(0, |bits, key| bits << 1 | bit(key)))
                    } else {
                        self.fold(call, &rows, &group)?
                    });
                }
                result.push(pick(&row, &aggregate.outputs));
            }
        }
        Ok(result)
    }

    /// The aggregate of the rows at `members`.
    pub(super) fn fold(&mut self, call: &Fold, rows: &[Row], members: &[usize]) -> Eval<Value> {
        self.spend(2 + members.len())?;
        let sees_nulls = matches!(call.func, AggFunc::SingleValue | AggFunc::User(_));
        let counts = |row: &Row| {
            call.filter.is_none_or(|slot| row[slot] == Value::Boolean(true))
                && (sees_nulls || call.args.iter().all(|slot| !row[*slot].is_null()))
        };
        let mut members: Vec<usize> =
            members.iter().copied().filter(|at| counts(&rows[*at])).collect();
        if call.distinct {
            let keys: Vec<_> = call.args.iter().copied().map(Key::ascending).collect();
            members = self.groups(rows, members, &keys)?.iter().map(|group| group[0]).collect();
        }
        let values: Vec<&Value> =
            members.iter().filter_map(|at| Some(&rows[*at][*call.args.first()?])).collect();
        self.spend(values.iter().copied().map(weight).sum())?;
        let count = Value::integer(members.len() as i64);
        let value = match call.func {
            AggFunc::Count => count,
            AggFunc::User(function) => {
                let mut seen: Vec<Row> =
                    members.iter().map(|at| pick(&rows[*at], &call.args)).collect();
                seen.sort();
                self.stand_in((function, seen), call.ty)
            }
            _ if values.is_empty() => Value::Null,
            AggFunc::SingleValue if values.len() > 1 => return Err(SEVERAL_ROWS),
            AggFunc::SingleValue => values[0].clone(),
            AggFunc::Min | AggFunc::BoolAnd => extreme(values.into_iter(), Ordering::Less)?,
            AggFunc::Max | AggFunc::BoolOr => extreme(values.into_iter(), Ordering::Greater)?,
            AggFunc::Sum => at_type(self.sum(&values)?, call.ty.finite())?,
            AggFunc::Avg => at_type(unbounded(Op::Divide, &self.sum(&values)?, &count)?, call.ty)?,
            AggFunc::VarSamp | AggFunc::StddevSamp if values.len() == 1 => Value::Null,
            AggFunc::VarPop | AggFunc::VarSamp | AggFunc::StddevPop | AggFunc::StddevSamp => {
                at_type(self.spread(call.func, &values)?, call.ty)?
            }
            _ => return Err(OPERANDS),
        };
        self.rounded |= number::is_rounded(&value);
        Ok(value)
    }

    fn sum(&mut self, values: &[&Value]) -> Eval<Value> {
        self.rounded |= values.iter().any(|value| number::is_rounded(value));
        values[1..].iter().try_fold(values[0].clone(), |sum, value| unbounded(Op::Add, &sum, value))
    }

    /// A variance or a standard deviation.
    fn spread(&mut self, func: AggFunc, values: &[&Value]) -> Eval<Value> {
        let count = values.len() as i64;
        let mean = unbounded(Op::Divide, &self.sum(values)?, &Value::integer(count))?;
        let squares = values.iter().try_fold(Value::integer(0), |sum, value| {
            let deviation = unbounded(Op::Subtract, value, &mean)?;
            unbounded(Op::Add, &sum, &unbounded(Op::Multiply, &deviation, &deviation)?)
        })?;
        let sample = matches!(func, AggFunc::VarSamp | AggFunc::StddevSamp);
        let variance = unbounded(Op::Divide, &squares, &Value::integer(count - i64::from(sample)))?;
        match func {
            AggFunc::VarPop | AggFunc::VarSamp => Ok(variance),
            _ => number::float(number::to_float(&variance)?.sqrt(), DataType::Double),
        }
    }
}

/// Arithmetic at the widest type of the operands' kind.
pub(crate) fn unbounded(op: Op, left: &Value, right: &Value) -> Eval<Value> {
    let ty = match (left, right) {
        (Value::Exact(_), Value::Exact(_)) => DataType::Numeric,
        (Value::Date(_), Value::Exact(_)) => DataType::Date,
        (Value::Date(_) | Value::Timestamp(_), _) => DataType::Timestamp,
        _ => DataType::Double,
    };
    arithmetic(op, left, right, ty)
}

fn at_type(value: Value, ty: DataType) -> Eval<Value> {
    match value {
        Value::Exact(exact) if ty.is_integer() => number::exact(exact.0.trunc(), ty),
        Value::Exact(exact) => number::quotient(exact.0, ty),
        Value::Float(float) if ty.is_integer() => number::float(float.0.trunc(), ty),
        Value::Float(float) => number::float(float.0, ty),
        other => Ok(other),
    }
}
