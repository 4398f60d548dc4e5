//! Arithmetic on exact numbers, as fractions, and on floats.

use num_rational::Ratio;
use num_traits::{CheckedAdd, CheckedDiv, CheckedMul, CheckedSub, Zero};

use super::{DIVISION_BY_ZERO, Eval, EvalError, OPERANDS, OVERFLOW};
use crate::plan::{DataType, Decimal, Float, Op, Value};

pub(super) type Exact = Ratio<i128>;

const TOO_LONG: EvalError = EvalError::Unsupported("a number of more than 38 digits");

/// `value` at type `ty`; an overflow if it is out of the type's range.
pub(super) fn exact(value: Exact, ty: DataType) -> Eval<Value> {
    let whole = if value.is_integer() { *value.numer() } else { value.to_integer() };
    let fits = match ty.finite() {
        DataType::TinyInt => i8::try_from(whole).is_ok(),
        DataType::SmallInt => i16::try_from(whole).is_ok(),
        DataType::Integer => i32::try_from(whole).is_ok(),
        DataType::BigInt => i64::try_from(whole).is_ok(),
        DataType::Decimal(precision, scale) => 10u128
            .checked_pow(precision.saturating_sub(scale).into())
            .is_none_or(|limit| whole.unsigned_abs() < limit),
        DataType::HugeInt | DataType::Numeric | DataType::Unknown => true,
        DataType::Real | DataType::Double => {
            return float(to_float(&Value::Exact(Decimal(value)))?, ty);
        }
        _ => return Err(OPERANDS),
    };
    if fits { Ok(Value::Exact(Decimal(value))) } else { Err(OVERFLOW) }
}

/// Whether a quotient ends within the 16 significant digits that PostgreSQL keeps at least.
pub(super) fn is_short(value: Exact) -> bool {
    Decimal(value).digits().is_some_and(|(digits, _)| digits.unsigned_abs() < 10u128.pow(15))
}

/// A quotient at type `ty`, unless an engine would round it to digits of its own choosing.
pub(super) fn quotient(value: Exact, ty: DataType) -> Eval<Value> {
    if ty == DataType::ExtendedNumeric && !is_short(value) {
        return Err(EvalError::Unsupported("the digits of a quotient"));
    }
    exact(value, ty)
}

/// `value` at type `ty`.
pub(super) fn float(value: f64, ty: DataType) -> Eval<Value> {
    let rounded = match ty {
        DataType::Real => f64::from(value as f32),
        DataType::Double | DataType::Unknown => value,
        // A root or a logarithm of an exact number has no exact value.
        _ if ty.is_exact() => match float_to_exact(value) {
            Err(_) if !ty.is_integer() => value,
            whole => return exact(whole?, ty),
        },
        _ => return Err(OPERANDS),
    };
    // PostgreSQL raises an error on overflow and underflow, where others go on.
    if rounded.is_normal() || value == 0.0 || value.is_nan() {
        Ok(Value::Float(Float(rounded)))
    } else {
        Err(EvalError::Unsupported("a float out of range"))
    }
}

pub(crate) fn to_float(value: &Value) -> Eval<f64> {
    match value {
        Value::Float(value) => Ok(value.0),
        Value::Exact(value) => Ok(*value.0.numer() as f64 / *value.0.denom() as f64),
        _ => Err(OPERANDS),
    }
}

/// The float as a fraction, if it has so few digits that no engine rounds it.
pub(super) fn float_to_exact(value: f64) -> Eval<Exact> {
    let scaled = value * 64.0;
    if scaled.fract() == 0.0 && value.abs() < 1e9 {
        Ok(Ratio::new(scaled as i128, 64))
    } else {
        Err(EvalError::Unsupported("a float as an exact number"))
    }
}

/// Whether this is a whole number that every numeric type of 64 bits holds exactly.
pub(super) fn is_small_whole(value: &Value) -> bool {
    to_float(value).is_ok_and(|value| value.fract() == 0.0 && value.abs() < 1e15)
}

/// The narrowest floats that a plan computes with.
#[derive(Debug, Clone, Copy)]
pub(super) enum Precision {
    Single,
    Double,
}

impl Precision {
    /// Whether this is a float with so many digits that it was probably rounded.
    pub fn is_rounded(self, value: &Value) -> bool {
        let limit = if matches!(self, Self::Single) { 65536.0 } else { 1e12 };
        matches!(value, Value::Float(it) if (it.0 * 64.0).fract().abs() > 0.0 || it.0.abs() >= limit)
    }

    /// By how much rounding could have changed a number of this size.
    pub fn slack(self, size: f64) -> f64 {
        match self {
            Self::Single => 1e-5 * size.abs().max(1e-3),
            Self::Double => (1e-11 * size.abs()).max(1e-8),
        }
    }

    /// Whether rounding could account for the difference of two numbers, at least one of them a float.
    pub fn close(self, left: &Value, right: &Value) -> bool {
        let has_float = matches!(left, Value::Float(_)) || matches!(right, Value::Float(_));
        let (true, Ok(a), Ok(b)) = (has_float, to_float(left), to_float(right)) else {
            return false;
        };
        (a - b).abs() <= self.slack(a.abs().max(b.abs()))
    }
}

/// The float times `10^digits`, rounded, unless it is so near a half that its last digits decide.
pub(crate) fn round_scaled(value: f64, digits: i64) -> Option<f64> {
    let scaled = value * 10f64.powi(i32::try_from(digits).ok().filter(|it| (0..=9).contains(it))?);
    (scaled.abs() < 1e11 && (scaled.fract().abs() - 0.5).abs() > 1e-3).then(|| scaled.round())
}

pub(super) fn arithmetic(op: Op, left: &Value, right: &Value, ty: DataType) -> Eval<Value> {
    if let (Value::Exact(left), Value::Exact(right), false) = (left, right, ty.is_float()) {
        let value = combine(op, left.0, right.0)?;
        return if op == Op::Divide { quotient(value, ty) } else { exact(value, ty) };
    }
    let (left, right) = (to_float(left)?, to_float(right)?);
    let value = match op {
        Op::Add => left + right,
        Op::Subtract => left - right,
        Op::Multiply => left * right,
        _ if right == 0.0 => return Err(DIVISION_BY_ZERO),
        Op::Divide => left / right,
        Op::Modulo => left % right,
        _ => return Err(OPERANDS),
    };
    if value == 0.0 && left != 0.0 && right != 0.0 && matches!(op, Op::Multiply | Op::Divide) {
        return Err(EvalError::Unsupported("a float out of range"));
    }
    float(value, ty)
}

/// Exact arithmetic, without regard to any type's range.
pub(crate) fn combine(op: Op, left: Exact, right: Exact) -> Eval<Exact> {
    let whole = left.is_integer() && right.is_integer();
    let (a, b) = (*left.numer(), *right.numer());
    match op {
        Op::Add if whole => a.checked_add(b).map(Ratio::from_integer),
        Op::Subtract if whole => a.checked_sub(b).map(Ratio::from_integer),
        Op::Multiply if whole => a.checked_mul(b).map(Ratio::from_integer),
        Op::Add => left.checked_add(&right),
        Op::Subtract => left.checked_sub(&right),
        Op::Multiply => left.checked_mul(&right),
        _ if right.is_zero() => return Err(DIVISION_BY_ZERO),
        Op::Divide => left.checked_div(&right),
        Op::IntDivide => left.checked_div(&right).map(|quotient| quotient.trunc()),
        Op::Modulo => combine(Op::IntDivide, left, right)?
            .checked_mul(&right)
            .and_then(|multiple| left.checked_sub(&multiple)),
        _ => return Err(OPERANDS),
    }
    // The least i128 has no negation, which fractions need.
    .filter(|value| *value.numer() != i128::MIN)
    .ok_or(TOO_LONG)
}

/// `value` with `digits` decimals, made whole by `round` at that scale.
pub(crate) fn at_scale(value: Exact, digits: i64, round: fn(&Exact) -> Exact) -> Eval<Exact> {
    if value.is_integer() && digits >= 0 {
        return Ok(value);
    }
    let power = u32::try_from(digits.unsigned_abs()).ok().and_then(|n| 10i128.checked_pow(n));
    let power = Ratio::from_integer(power.ok_or(TOO_LONG)?);
    let factor = if digits < 0 { power.recip() } else { power };
    let scaled = combine(Op::Multiply, value, factor)?;
    if scaled.numer().unsigned_abs() > i128::MAX.unsigned_abs() / 4
        || *scaled.denom() > i128::MAX / 4
    {
        return Err(TOO_LONG);
    }
    combine(Op::Divide, round(&scaled), factor)
}

/// The number with at least `scale` decimals, if it has a finite decimal form.
pub(crate) fn format(value: Decimal, scale: usize) -> Option<String> {
    let (mantissa, least) = value.digits()?;
    let least = least as usize;
    let digits = format!("{:0width$}", mantissa.unsigned_abs(), width = least + 1);
    let (whole, fraction) = digits.split_at(digits.len() - least);
    let sign = if mantissa < 0 { "-" } else { "" };
    let point = if scale.max(least) > 0 { "." } else { "" };
    Some(format!("{sign}{whole}{point}{fraction:0<scale$}"))
}
