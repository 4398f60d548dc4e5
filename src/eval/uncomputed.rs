//! Calls that cannot be computed. A witness may hold one whose value decides nothing, if it cannot fail.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::number::to_float;
use super::program::{Call, Expr};
use super::{Eval, UNSURE};
use crate::plan::{DataType, Func, Model, Op, UserFunction, Value, Volatility};

/// Marks a function that the user declared. Unlike many of an engine's own, it is taken to accept a digit
/// as a string.
pub(crate) static DECLARED: Model =
    Model::scalar("", crate::plan::NullBehavior::Unknown, |_, _| None).failing();

/// What stands for the call's value. It is an error if the call may fail on these operands.
pub(super) fn of(call: &Call, args: &[Value]) -> Eval<Value> {
    if is_harmless(call, args) { Ok(value(call, args)) } else { Err(UNSURE) }
}

/// A value that equals another only if that comes from the same call of the same operands.
pub(super) fn value(call: &Call, args: &[Value]) -> Value {
    if call.op.volatility() > Volatility::Stable || args.contains(&Value::UNCOMPUTED) {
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
                (_, None) => true,
                (Value::String(_), Some(syntax)) => !syntax.contains("CAST("),
                _ => to_float(arg).ok().is_none_or(|number| number > 0.0),
            };
            is_unknown(function) && args.iter().zip(&call.args).all(is_ordinary)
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

/// Whether nothing says on which operands the function fails.
pub(crate) fn is_unknown(function: UserFunction) -> bool {
    function.model.0.is_none_or(|model| std::ptr::eq(model, &DECLARED))
        && function.volatility != Volatility::Undeclared
}

/// Whether a function of which nothing is known is taken to accept this value.
pub(crate) fn is_ordinary(value: &Value, function: UserFunction) -> bool {
    match value {
        Value::Null | Value::Boolean(_) | Value::Time(_) => true,
        Value::Date(_) | Value::Timestamp(_) => !value.is_distant_date(),
        Value::Interval(span) => span.days > 0,
        Value::String(text) => {
            function.model.0.is_some() && matches!(text.as_bytes(), [b'1'..=b'9'])
        }
        _ => to_float(value).is_ok_and(|it| it.fract() == 0.0 && (1.0..=9.0).contains(&it)),
    }
}
