//! Grouping and aggregate functions.

use std::cmp::Ordering;

use super::budget::weight;
use super::function::extreme;
use super::machine::{Machine, Scope};
use super::operators::pick;
use super::program::{Aggregate, Fold};
use super::scalar::arithmetic;
use super::{
    Eval, EvalError, OPERANDS, Row, SEVERAL_ROWS, UNSURE, Unknowns, number, typed, uncomputed,
};
use crate::plan::{AggFunc, Compute, DataType, Op, UserFunction, Value};

impl Machine<'_> {
    pub(super) fn aggregate(&mut self, aggregate: &Aggregate, scope: &Scope) -> Eval<Vec<Row>> {
        let rows = self.rows(&aggregate.input, scope)?;
        self.spend(4 * aggregate.sets.len().saturating_sub(1))?;
        let mut result = Vec::new();
        for set in &aggregate.sets {
            let all = (0..rows.len()).collect();
            let keys: Vec<_> = set.iter().map(|at| aggregate.keys[*at]).collect();
            let groups = if set.is_empty() { vec![all] } else { self.groups(&rows, all, &keys)? };
            for group in groups {
                let mut row = vec![Value::Null; aggregate.keys.len()];
                for key in set {
                    row[*key] = rows[group[0]][*key].clone();
                }
                let mut chosen: Option<(&Fold, Vec<usize>)> = None;
                for call in &aggregate.calls {
                    row.push(match call.func {
                        AggFunc::Grouping => {
                            let bits =
                                call.args.iter().map(|key| i64::from(!set.contains(&key.slot)));
                            Value::integer(bits.fold(0, |bits, bit| bits << 1 | bit))
                        }
                        AggFunc::AnyValue => {
                            let (_, one) = match chosen.take().filter(|it| share_row(it.0, call)) {
                                Some(same) => chosen.insert(same),
                                None => chosen.insert((
                                    call,
                                    self.any_row(call, &aggregate.calls, &rows, &group)?,
                                )),
                            };
                            self.fold(call, &rows, one)?
                        }
                        _ => self.fold(call, &rows, &group)?,
                    });
                }
                result.push(pick(&row, &aggregate.outputs));
            }
        }
        Ok(result)
    }

    /// The member, if there is one, from which this call and its like among `calls` take their values.
    fn any_row(
        &mut self,
        call: &Fold,
        calls: &[Fold],
        rows: &[Row],
        members: &[usize],
    ) -> Eval<Vec<usize>> {
        let counts =
            |at: &usize| call.filter.is_none_or(|slot| rows[*at][slot] == Value::Boolean(true));
        let members = members.iter().copied().filter(counts).collect();
        let Some(first) = self.ranked(rows, members, &call.order)?.into_iter().next() else {
            return Ok(Vec::new());
        };
        let args = calls.iter().filter(|other| share_row(call, other)).flat_map(|it| &it.args);
        let alike =
            |a: usize, b: usize| args.clone().all(|it| rows[a][it.slot] == rows[b][it.slot]);
        if let Some(choices) = &mut self.choices {
            return Ok(choices.subset(first, 1, alike));
        }
        self.doubts.ties |= !first.iter().all(|other| alike(first[0], *other));
        Ok(vec![first[0]])
    }

    /// The aggregate of the rows at `members`.
    pub(super) fn fold(&mut self, call: &Fold, rows: &[Row], members: &[usize]) -> Eval<Value> {
        self.spend(2 + members.len())?;
        let sees_nulls =
            matches!(call.func, AggFunc::SingleValue | AggFunc::AnyValue | AggFunc::User(_));
        let counts = |row: &Row| {
            call.filter
                .is_none_or(|slot| row[slot] == Value::Boolean(true) || row[slot].is_uncomputed())
                && (sees_nulls || call.args.iter().all(|arg| !row[arg.slot].is_null()))
        };
        let mut members: Vec<usize> =
            members.iter().copied().filter(|at| counts(&rows[*at])).collect();
        let slots = call.args.iter().map(|arg| arg.slot).chain(call.filter);
        if self.unknowns == Unknowns::Left
            && members.iter().any(|at| slots.clone().any(|slot| rows[*at][slot].is_uncomputed()))
        {
            return match call.func {
                AggFunc::SingleValue if members.len() > 1 => Err(UNSURE),
                AggFunc::User(function) if !uncomputed::is_tame(function) => Err(UNSURE),
                _ => Ok(Value::UNCOMPUTED),
            };
        }
        if call.distinct {
            members = self.groups(rows, members, &call.args)?.iter().map(|it| it[0]).collect();
        }
        let values: Vec<&Value> =
            members.iter().filter_map(|at| Some(&rows[*at][call.args.first()?.slot])).collect();
        self.spend(values.iter().copied().map(weight).sum())?;
        let count = Value::integer(members.len() as i64);
        let value = match call.func {
            AggFunc::Count => Ok(count),
            AggFunc::User(function) => self.users(function, call, rows, members),
            _ if values.is_empty() => Ok(Value::Null),
            AggFunc::SingleValue if values.len() > 1 => Err(SEVERAL_ROWS),
            AggFunc::SingleValue => Ok(values[0].clone()),
            AggFunc::AnyValue => {
                self.doubts.ties |= values.iter().any(|value| *value != values[0]);
                Ok(values[0].clone())
            }
            AggFunc::Min | AggFunc::Max if call.args[0].ty.is_opaque() => {
                self.ranked(rows, members, &call.args).map(|groups| {
                    let at = if call.func == AggFunc::Min { 0 } else { groups.len() - 1 };
                    rows[groups[at][0]][call.args[0].slot].clone()
                })
            }
            AggFunc::Min | AggFunc::BoolAnd => extreme(values.into_iter(), Ordering::Less),
            AggFunc::Max | AggFunc::BoolOr => extreme(values.into_iter(), Ordering::Greater),
            AggFunc::Sum => at_type(self.sum(&values)?, call.ty.finite()),
            // The type decides how the engine divides.
            _ if call.ty == DataType::Unknown && self.unknowns == Unknowns::Left => Err(UNSURE),
            AggFunc::Avg => at_type(unbounded(Op::Divide, &self.sum(&values)?, &count)?, call.ty),
            AggFunc::VarSamp | AggFunc::StddevSamp if values.len() == 1 => Ok(Value::Null),
            AggFunc::VarPop | AggFunc::VarSamp | AggFunc::StddevPop | AggFunc::StddevSamp => {
                at_type(self.spread(call.func, &values)?, call.ty)
            }
            _ => Err(OPERANDS),
        };
        let may_leave = self.unknowns == Unknowns::Left && !matches!(call.func, AggFunc::User(_));
        let value = match value {
            Err(EvalError::Unsupported(_)) if may_leave => Value::UNCOMPUTED,
            value => value?,
        };
        let is_copy =
            call.func.is_extreme() || matches!(call.func, AggFunc::AnyValue | AggFunc::SingleValue);
        self.rounded |= !is_copy && self.precision.is_rounded(&value);
        Ok(value)
    }

    /// An aggregate that passes through.
    fn users(
        &mut self,
        function: UserFunction,
        call: &Fold,
        rows: &[Row],
        members: Vec<usize>,
    ) -> Eval<Value> {
        let slots = Vec::from_iter(call.args.iter().map(|arg| arg.slot));
        let operands = |at: &usize| pick(&rows[*at], &slots);
        let mut seen = Vec::from_iter(members.iter().map(operands));
        if let Some(Compute::Aggregate(compute)) = function.model.0.map(|model| model.compute) {
            let groups = match self.ranked(rows, members, &call.order) {
                Err(UNSURE) => None,
                groups => Some(groups?),
            };
            let is_one =
                |group: &Vec<usize>| group.iter().all(|at| operands(at) == operands(&group[0]));
            let is_seen = |row: &Row| {
                row.iter().zip(&call.args).all(|(it, arg)| typed::is_transparent(it, arg.ty))
            };
            let is_sure = |groups: &Vec<Vec<usize>>| {
                seen.iter().all(is_seen) && (!function.ordered || groups.iter().all(is_one))
            };
            self.rounded |= seen.iter().flatten().any(|value| self.precision.is_rounded(value));
            let value = groups.filter(is_sure).and_then(|groups| {
                compute(&Vec::from_iter(groups.iter().flatten().map(operands)), call.ty)
            });
            match value {
                Some(Value::Uncomputed(_)) if self.unknowns == Unknowns::Guessed => {}
                Some(value) => return Ok(value),
                None => {}
            }
        }
        let is_ordinary = |value| uncomputed::is_ordinary(value, function);
        match self.unknowns {
            Unknowns::Guessed if !function.effects().fails && !function.ordered => Err(UNSURE),
            Unknowns::Guessed => {
                seen.sort();
                Ok(self.stand_in((function, seen), call.ty))
            }
            Unknowns::Left if function.strict && seen.is_empty() => Ok(Value::Null),
            Unknowns::Left if function.strict || uncomputed::is_tame(function) => {
                Ok(Value::UNCOMPUTED)
            }
            Unknowns::Left
                if uncomputed::is_lenient(function) && seen.iter().flatten().all(is_ordinary) =>
            {
                Ok(Value::UNCOMPUTED)
            }
            Unknowns::Left => Err(UNSURE),
        }
    }

    fn sum(&mut self, values: &[&Value]) -> Eval<Value> {
        self.rounded |= values.iter().any(|value| self.precision.is_rounded(value));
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

/// Whether two calls take their values from one row of a group.
fn share_row(call: &Fold, other: &Fold) -> bool {
    (call.func, &call.order, call.filter) == (other.func, &other.order, other.filter)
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
