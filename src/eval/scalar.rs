//! Scalar operators on values, under three-valued logic.

use std::cmp::Ordering;

use super::{Eval, EvalError, OPERANDS, UNSURE, cast, function, number, temporal, text, typed};
use crate::plan::{Compute, DataType, Func, Op, Shape, Value, Volatility};

/// The value of a call, if it is certain and a literal of type `result` can hold it.
pub(crate) fn apply(
    op: Op,
    args: &[Value],
    arg_types: &[DataType],
    result: DataType,
) -> Result<Value, EvalError> {
    let opaque = |ty: DataType| matches!(ty, DataType::Unknown | DataType::Other(_));
    let reads_opaque = args.iter().zip(arg_types).any(|(arg, ty)| opaque(*ty) && !arg.is_null());
    // A declared evaluation gives no value where the function fails.
    let may_fail = matches!(op, Op::User(it) if it.effects().fails && it.evaluation().is_none());
    if reads_opaque || may_fail || op.volatility() != Volatility::Immutable {
        return Err(EvalError::Unsupported("a call that its operands do not determine"));
    }
    let value = compute(op, args, arg_types, result)?;
    let certain = match &value {
        Value::Null => true,
        Value::List(_) | Value::Json(_) | Value::Uncomputed(_) => false,
        _ if opaque(result) => false,
        Value::Float(_) if matches!(op, Op::User(_)) => number::is_small_whole(&value),
        Value::Float(_) if op == Op::Func(Func::Round) && args.len() > 1 => {
            args[1].as_integer() == Some(0)
        }
        // Engines round these in their last digits, each in its own way.
        _ if matches!(op, Op::Func(Func::Exp | Func::Ln)) => false,
        Value::Float(float) if !result.is_float() || float.0.is_nan() => false,
        _ if matches!(op, Op::Func(Func::Power | Func::Sqrt)) => {
            number::is_small_whole(&value) && args.iter().all(number::is_small_whole)
        }
        Value::Exact(exact) => exact.digits().is_some_and(|(_, scale)| match result.finite() {
            DataType::Decimal(_, limit) => scale <= limit.into(),
            DataType::Numeric => op != Op::Divide || number::is_short(exact.0),
            _ => scale == 0,
        }),
        _ => true,
    };
    if certain { Ok(value) } else { Err(EvalError::Unsupported("an inexact result")) }
}

/// As [`apply`], but a quotient may be any fraction and a float may be off in its last digits.
pub(crate) fn compute(op: Op, args: &[Value], types: &[DataType], result: DataType) -> Eval<Value> {
    if op.null_behavior().is_strict() && args.iter().any(Value::is_null) {
        return Ok(Value::Null);
    }
    if let Op::User(function) = op {
        let is_seen = args.iter().zip(types).all(|(arg, ty)| typed::is_transparent(arg, *ty));
        return match function.model.0.map(|model| model.compute) {
            Some(Compute::Scalar(compute)) if is_seen && args.iter().all(is_short) => {
                compute(args, result).filter(is_short).ok_or(UNSURE)
            }
            Some(Compute::Declared(Some(evaluate))) if is_seen && args.iter().all(is_short) => {
                evaluate(args).filter(|it| is_short(it) && has_type(it, result)).ok_or(UNSURE)
            }
            _ => Err(UNSURE),
        };
    }
    let ty = typed::meeting(types);
    let test = |op, left: &Value, right: &Value| test(op, left, right, ty);
    if op != Op::Cast && ty.is_opaque() && !sees_through(op, args, types) {
        return Err(UNSURE);
    }
    let is_cast = matches!(op, Op::Cast | Op::Func(Func::TryCast));
    let result = if is_cast { result } else { typed::held_as(result) };
    Ok(match (op, args) {
        (Op::And, _) => connect(false, args.iter().map(truth))?,
        (Op::Or, _) => connect(true, args.iter().map(truth))?,
        (Op::Not, [Value::Boolean(value)]) => Value::Boolean(!value),
        (_, [left, right]) if op.is_comparison() => from_truth(test(op, left, right)?),
        (Op::IsNotDistinctFrom, [left, right]) => {
            Value::Boolean(test(Op::Eq, left, right)?.unwrap_or(left.is_null() && right.is_null()))
        }
        (Op::IsNull, [value]) => Value::Boolean(value.is_null()),
        (Op::IsNotNull, [value]) => Value::Boolean(!value.is_null()),
        (Op::IsTrue, [value]) => Value::Boolean(truth(value)? == Some(true)),
        (Op::In, [value, list @ ..]) => {
            connect(true, list.iter().map(|item| test(Op::Eq, value, item)))?
        }
        (Op::Case, [branches @ .., otherwise]) => branches
            .chunks_exact(2)
            .find(|branch| branch[0] == Value::Boolean(true))
            .map_or(otherwise, |branch| &branch[1])
            .clone(),
        (Op::Coalesce, _) => args.iter().find(|arg| !arg.is_null()).cloned().unwrap_or(Value::Null),
        (Op::NullIf, [left, right]) => match test(Op::Eq, left, right)? {
            Some(true) => Value::Null,
            _ => left.clone(),
        },
        (
            Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::IntDivide | Op::Modulo,
            [first, rest @ ..],
        ) => rest
            .iter()
            .try_fold(first.clone(), |left, right| arithmetic(op, &left, right, result))?,
        (Op::Negate, [Value::Float(value)]) => number::float(-value.0, result)?,
        (Op::Negate, [value]) => arithmetic(Op::Multiply, value, &Value::integer(-1), result)?,
        (Op::Cast, [value]) => cast::cast(value, *types.first().ok_or(OPERANDS)?, result)?,
        (Op::Like, [Value::String(value), Value::String(pattern), Value::String(escape)]) => {
            Value::Boolean(text::like(value, pattern, escape)?)
        }
        (Op::Func(Func::TryCast), [_]) => match compute(Op::Cast, args, types, result) {
            Err(EvalError::Failed(_)) => Value::Null,
            other => other?,
        },
        (Op::Func(func @ (Func::Greatest | Func::Least)), _) if ty.is_opaque() => {
            let wanted = if func == Func::Least { Op::Lt } else { Op::Gt };
            let mut best = &Value::Null;
            for arg in args.iter().filter(|arg| !arg.is_null()) {
                if arg != best && test(Op::Eq, arg, best)? == Some(true) {
                    return Err(UNSURE);
                }
                best = if test(wanted, arg, best)? == Some(false) { best } else { arg };
            }
            best.clone()
        }
        (Op::Func(func), _) => function::call(func, args, result)?,
        _ => return Err(OPERANDS),
    })
}

/// Whether a value is so short that no model can exhaust memory on it.
fn has_type(value: &Value, ty: DataType) -> bool {
    match value {
        Value::Null => true,
        Value::Boolean(_) => ty == DataType::Boolean,
        Value::Exact(_) => value.fits(ty),
        Value::Float(_) => ty.is_float(),
        Value::String(text) => match ty {
            DataType::Varchar(Some(most)) => text.chars().count() <= most as usize,
            _ => ty.is_string(),
        },
        Value::Date(_) => ty == DataType::Date,
        Value::Time(_) => ty == DataType::Time,
        Value::Timestamp(_) => ty == DataType::Timestamp,
        Value::Interval(_) => ty == DataType::Interval,
        _ => false,
    }
}

fn is_short(value: &Value) -> bool {
    !matches!(value, Value::String(text) if text.len() > 2000)
}

/// Whether an operator means for these operands what it does for those of a type that does not pass through.
fn sees_through(op: Op, args: &[Value], types: &[DataType]) -> bool {
    use Func::*;
    let are_seen = args.iter().zip(types).all(|(arg, ty)| typed::is_transparent(arg, *ty));
    match op {
        Op::Like | Op::Func(ILike | Position | StartsWith | Precedes | Replace | Row) => {
            are_seen && types.iter().all(|ty| ty.shape().is_none())
        }
        // Some engines compare labels as strings there.
        Op::Func(Greatest | Least) => {
            !types.iter().any(|ty| matches!(ty.shape(), Some(Shape::Enum(_))))
        }
        Op::Func(TryCast | EngineOrder) => true,
        Op::Func(_) => are_seen,
        _ => true,
    }
}

pub(super) fn arithmetic(op: Op, left: &Value, right: &Value, result: DataType) -> Eval<Value> {
    match (left, right) {
        (Value::Exact(_) | Value::Float(_), Value::Exact(_) | Value::Float(_)) => {
            number::arithmetic(op, left, right, result)
        }
        _ => temporal::arithmetic(op, left, right, result),
    }
}

/// SQL's comparison; `None` if a value is NULL or the two do not compare.
pub(crate) fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    Some(match (left, right) {
        (Value::Exact(left), Value::Exact(right)) if left.0.denom() == right.0.denom() => {
            left.0.numer().cmp(right.0.numer())
        }
        (Value::Exact(left), Value::Exact(right)) => left.cmp(right),
        (Value::String(left), Value::String(right)) => left.cmp(right),
        (Value::Boolean(left), Value::Boolean(right)) => left.cmp(right),
        (Value::Time(left), Value::Time(right)) => left.cmp(right),
        (Value::Exact(_) | Value::Float(_), _) => {
            let (a, b) = (number::to_float(left).ok()?, number::to_float(right).ok()?);
            // Several large integers become one float, and yet are in order.
            let whole = |value: &Value| value.as_integer().map_or(a as i128, i128::from);
            // NaN equals itself and exceeds every number.
            let order = a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()));
            order.then_with(|| whole(left).cmp(&whole(right)))
        }
        (Value::Interval(left), Value::Interval(right)) => {
            temporal::span(*left).cmp(&temporal::span(*right))
        }
        _ => temporal::instant(left).ok()?.cmp(&temporal::instant(right).ok()?),
    })
}

/// The truth of `left op right`, for one of the six comparisons at the type `ty`.
pub(super) fn test(op: Op, left: &Value, right: &Value, ty: DataType) -> Eval<Option<bool>> {
    if left.is_null() || right.is_null() {
        return Ok(None);
    }
    let order = match ty.is_opaque() {
        true => typed::compare_as(left, right, ty, !matches!(op, Op::Eq | Op::NotEq))?,
        false => compare(left, right).ok_or(OPERANDS)?,
    };
    Ok(Some(match op {
        Op::Eq => order.is_eq(),
        Op::NotEq => order.is_ne(),
        Op::Lt => order.is_lt(),
        Op::LtEq => order.is_le(),
        Op::Gt => order.is_gt(),
        Op::GtEq => order.is_ge(),
        _ => return Err(OPERANDS),
    }))
}

pub(super) fn truth(value: &Value) -> Eval<Option<bool>> {
    match value {
        Value::Boolean(value) => Ok(Some(*value)),
        Value::Null => Ok(None),
        _ => Err(OPERANDS),
    }
}

pub(crate) fn from_truth(truth: Option<bool>) -> Value {
    truth.map_or(Value::Null, Value::Boolean)
}

/// OR if `decisive` is true, else AND. It stops at the first operand that decides.
pub(super) fn connect(
    decisive: bool,
    operands: impl Iterator<Item = Eval<Option<bool>>>,
) -> Eval<Value> {
    let mut result = Some(!decisive);
    for operand in operands {
        match operand? {
            Some(value) if value == decisive => return Ok(Value::Boolean(decisive)),
            Some(_) => {}
            None => result = None,
        }
    }
    Ok(from_truth(result))
}
