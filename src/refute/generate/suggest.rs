//! Values of the sizes that a plan's constants call for. `left(s, 500)` and `s` part only on a long
//! string, and `round(x, 7)` and `x` only on a number with many digits.

use fastrand::Rng;

use crate::eval::unbounded;
use crate::plan::{DataType, Decimal, Op, Value};
use crate::refute::sample;

/// The most characters in a string that is made up.
pub(super) const LONGEST: i64 = 70_000;

/// Letters whose period is long, so that parts from different places mostly differ.
pub(super) fn filler(length: i64) -> String {
    (0..length).map(|at| char::from(b'a' + ((at + at / 26) % 26) as u8)).collect()
}

/// A value of type `ty` that is made from a few of the constants, if one comes of the choices made.
pub(crate) fn suggested(constants: &[Value], ty: DataType, rng: &mut Rng) -> Option<Value> {
    let mut number = any(constants, rng, |it| matches!(it, Value::Exact(_) | Value::Float(_)));
    while let (Some(first), true) = (&number, rng.u8(..3) == 0) {
        let second = any(constants, rng, |it| matches!(it, Value::Exact(_)))?;
        let op = if rng.bool() { Op::Add } else { Op::Multiply };
        number = Some(unbounded(op, first, &second).ok()?);
    }
    let size = number
        .as_ref()
        .and_then(Value::as_integer)
        .and_then(|it| it.checked_abs()?.checked_add([-1, 0, 1, 1, 1, 2, 5][rng.usize(..7)]));
    let value = if ty.is_string() {
        let length = size.filter(|size| (0..=LONGEST).contains(size));
        // One character too many is refused as surely as thousands, and sooner.
        let most = match ty.finite() {
            DataType::Varchar(Some(limit)) => i64::from(limit) + 1,
            _ => LONGEST,
        };
        let mut text = filler(length.unwrap_or_else(|| rng.i64(0..2)).min(most));
        for _ in 0..rng.u8(..3) {
            if let Some(Value::String(part)) =
                any(constants, rng, |it| matches!(it, Value::String(_)))
            {
                text.insert_str(if rng.u8(..3) == 0 { 0 } else { text.len() }, &part);
            }
        }
        Value::String(text.into())
    } else if !ty.is_number() {
        return None;
    } else {
        let digits = size.and_then(|size| u32::try_from(size).ok()).filter(|digits| *digits < 37);
        let (leading, sign) = ([1, 5, 7, 15][rng.usize(..4)], [1, 1, -1][rng.usize(..3)]);
        let plain = match (rng.u8(..4), digits) {
            (0, Some(digits)) => Value::Exact(Decimal::new(leading * 10i128.pow(digits), 0)?),
            (1, Some(digits)) if !ty.is_integer() => Value::Exact(Decimal::new(leading, digits)?),
            _ => unbounded(Op::Add, &number?, &Value::integer(rng.i64(-1..=1))).ok()?,
        };
        unbounded(Op::Multiply, &plain, &Value::integer(sign)).ok()?
    };
    sample::fit(&value, ty)
}

fn any(constants: &[Value], rng: &mut Rng, test: fn(&Value) -> bool) -> Option<Value> {
    (0..6).find_map(|_| rng.choice(constants).filter(|value| test(value))).cloned()
}
