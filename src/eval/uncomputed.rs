//! Calls that cannot be computed. A witness may hold one whose value decides nothing, if it cannot fail.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::lenient::{self, Constants};
use super::number::to_float;
use super::program::{Call, Expr};
use super::{Eval, UNSURE};
use crate::plan::{
    Compute, DataType, Func, Model, NullBehavior, Op, UserFunction, Value, Volatility,
};

/// Marks a function that the user declared. Unlike many of an engine's own, it is taken to accept a digit
/// as a string.
pub(crate) static DECLARED: Model = Model {
    compute: Compute::Declared(None),
    ..Model::scalar("", NullBehavior::Unknown, |_, _| None).failing()
};

/// What stands for the call's value. It is an error if the call may fail on these operands.
pub(super) fn of(call: &Call, args: &[Value]) -> Eval<Value> {
    if is_harmless(call, args) { Ok(value(call, args)) } else { Err(UNSURE) }
}

/// A value that equals another only if that comes from the same call of the same operands.
pub(super) fn value(call: &Call, args: &[Value]) -> Value {
    // The engine tells 1.0 from 1.00 where the type has no scale.
    let is_vague = |(arg, ty): (&Value, &DataType)| match arg {
        Value::Exact(_) => matches!(ty.finite(), DataType::Numeric | DataType::Unknown),
        _ => *arg == Value::UNCOMPUTED,
    };
    if call.op.volatility() > Volatility::Stable || args.iter().zip(&call.types).any(is_vague) {
        return Value::UNCOMPUTED;
    }
    let mut hasher = DefaultHasher::new();
    (call.op.name(), args).hash(&mut hasher);
    call.types.iter().chain([&call.ty]).for_each(|ty| ty.to_string().hash(&mut hasher));
    Value::Uncomputed(hasher.finish())
}

fn is_harmless(call: &Call, args: &[Value]) -> bool {
    let is_open = args.iter().any(Value::is_uncomputed);
    let is_modest =
        |value: &Value| to_float(value).is_ok_and(|it| (1e-6..1e12).contains(&it.abs()));
    match (call.op, args) {
        (Op::User(function), _) if is_tame(function) => true,
        (Op::User(function), _) => {
            let is_ordinary = |(arg, expr): (&Value, &Expr)| match (arg, function.syntax()) {
                _ if !matches!(expr, Expr::Literal(_)) => is_ordinary(arg, function),
                (Value::Exact(_) | Value::Float(_), None) if wants_small(function) => {
                    is_whole_up_to(arg, 100.0)
                }
                (_, None) => true,
                (Value::String(_), Some(syntax)) => !syntax.contains("CAST("),
                _ => to_float(arg).ok().is_none_or(|number| number > 0.0),
            };
            is_lenient(function) && args.iter().zip(&call.args).all(is_ordinary)
        }
        (Op::Divide, [dividend, divisor]) => is_modest(divisor) && (is_open || is_modest(dividend)),
        (Op::Cast, [Value::String(text)]) if call.ty.is_instant() => {
            Value::about_instant(text).is_some() && has_plain_zone(text)
        }
        (Op::Cast, [number]) if call.ty.finite() == DataType::Numeric => is_modest(number),
        (Op::Multiply, _) => is_open && (call.ty.is_float() || !call.overflows),
        (Op::Func(Func::Exp | Func::Repeat), _) => false,
        _ => !call.fails && (is_open || !call.overflows),
    }
}

/// Whether nothing but a fraction of a second and an offset follow a date and a time.
fn has_plain_zone(text: &str) -> bool {
    text.bytes().skip(16).all(|it| it.is_ascii_digit() || b".:+-Z".contains(&it))
}

/// Whether the function fails on no operand that a witness holds.
pub(crate) fn is_tame(function: UserFunction) -> bool {
    function.model.0.is_some_and(|model| !model.fails || model.is_tame)
}

/// Whether the function has no model, and is taken to accept ordinary values.
pub(crate) fn is_lenient(function: UserFunction) -> bool {
    let is_listed = match function.model.0 {
        Some(model) => matches!(model.compute, Compute::Declared(None)),
        None => function.syntax().is_some() || lenient::constants(function.name.as_str()).is_some(),
    };
    is_listed && function.volatility != Volatility::Undeclared
}

fn wants_small(function: UserFunction) -> bool {
    lenient::constants(function.name.as_str()) == Some(Constants::Small)
}

/// Whether a lenient function is taken to accept this value.
pub(crate) fn is_ordinary(value: &Value, function: UserFunction) -> bool {
    match value {
        Value::Null | Value::Boolean(_) | Value::Time(_) => true,
        Value::Date(_) | Value::Timestamp(_) => !value.is_distant_date(),
        // Many built-ins refuse an interval, though they are declared for one.
        Value::Interval(span) => {
            span.days > 0 && (function.model.0.is_some() || function.syntax().is_some())
        }
        Value::String(text) => {
            function.model.0.is_some() && matches!(text.as_bytes(), [b'1'..=b'9'])
        }
        _ => is_whole_up_to(value, 9.0),
    }
}

fn is_whole_up_to(value: &Value, most: f64) -> bool {
    to_float(value).is_ok_and(|it| it.fract() == 0.0 && (1.0..=most).contains(&it))
}
