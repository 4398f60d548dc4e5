//! The built-in scalar functions. A strict function's operands are not NULL here.

use std::cmp::Ordering;

use num_rational::Ratio;
use num_traits::Signed;

use super::number::{self, Exact, to_float};
use super::scalar::compare;
use super::{Eval, EvalError, OPERANDS, UNSURE, temporal, text};
use crate::plan::{DataType, Func, Op, Value};

const DOMAIN: EvalError = EvalError::Failed("an argument outside the function's domain");

pub(super) fn call(func: Func, args: &[Value], ty: DataType) -> Eval<Value> {
    let arg = |at: usize| args.get(at).ok_or(OPERANDS);
    let string = |at: usize| match arg(at)? {
        Value::String(text) => Ok(&**text),
        _ => Err(OPERANDS),
    };
    let integer = |at: usize| arg(at)?.as_integer().ok_or(OPERANDS);
    let optional = |at: usize| (at < args.len()).then(|| integer(at)).transpose();
    let float = |at: usize| to_float(arg(at)?);
    let of_text = |text: &str| Value::String(text.into());
    let count = |text: &str| text.chars().count() as i64;
    Ok(match func {
        Func::Concat => {
            let text = (0..args.len()).map(string).collect::<Eval<String>>()?;
            bounded(text.len())?;
            of_text(&text)
        }
        Func::Upper | Func::UnicodeUpper => of_text(&text::ascii(string(0)?)?.to_ascii_uppercase()),
        Func::Lower | Func::UnicodeLower => of_text(&text::ascii(string(0)?)?.to_ascii_lowercase()),
        Func::Length => Value::integer(count(string(0)?)),
        Func::Substring => of_text(&text::substring(string(0)?, integer(1)?, optional(2)?)?),
        Func::Trim | Func::LTrim | Func::RTrim => {
            let (text, unwanted) = (string(0)?, if args.len() > 1 { string(1)? } else { " " });
            let unwanted = |c: char| unwanted.contains(c);
            of_text(match func {
                Func::LTrim => text.trim_start_matches(unwanted),
                Func::RTrim => text.trim_end_matches(unwanted),
                _ => text.trim_matches(unwanted),
            })
        }
        Func::Replace if string(1)?.is_empty() => of_text(string(0)?),
        Func::Replace => {
            bounded(string(0)?.matches(string(1)?).count().saturating_mul(string(2)?.len()))?;
            of_text(&string(0)?.replace(string(1)?, string(2)?))
        }
        Func::Position => {
            let text = string(0)?;
            Value::integer(text.find(string(1)?).map_or(0, |at| count(&text[..at]) + 1))
        }
        Func::Abs => unary(arg(0)?, 0, ty, None, f64::abs)?,
        Func::Sign if float(0)?.is_nan() => return Err(EvalError::Unsupported("the sign of NaN")),
        Func::Sign => match arg(0)? {
            Value::Exact(value) => number::exact(value.0.signum(), ty)?,
            _ => number::float(if float(0)? == 0.0 { 0.0 } else { float(0)?.signum() }, ty)?,
        },
        Func::Floor => unary(arg(0)?, 0, ty, Some(Ratio::floor), f64::floor)?,
        Func::Ceil => unary(arg(0)?, 0, ty, Some(Ratio::ceil), f64::ceil)?,
        Func::Round if matches!(arg(0)?, Value::Float(value) if value.0.fract().abs() == 0.5) => {
            return Err(EvalError::Unsupported("rounding a float half"));
        }
        Func::Round if args.len() > 1 && ty == DataType::Double && integer(1)? > 0 => {
            let scaled = number::round_scaled(float(0)?, integer(1)?).ok_or(UNSURE)?;
            number::float(scaled / 10f64.powi(integer(1)? as i32), ty)?
        }
        Func::Round => {
            unary(arg(0)?, optional(1)?.unwrap_or(0), ty, Some(Ratio::round), f64::round)?
        }
        Func::Trunc => {
            unary(arg(0)?, optional(1)?.unwrap_or(0), ty, Some(Ratio::trunc), f64::trunc)?
        }
        Func::Power => match (float(0)?, float(1)?) {
            (0.0, exponent) if exponent < 0.0 => return Err(DOMAIN),
            (base, exponent) if base < 0.0 && exponent.fract() != 0.0 => return Err(DOMAIN),
            (base, exponent) => nonzero_unless(base == 0.0, base.powf(exponent), ty)?,
        },
        Func::Sqrt if float(0)? < 0.0 => return Err(DOMAIN),
        Func::Sqrt => number::float(float(0)?.sqrt(), ty)?,
        Func::Exp => nonzero_unless(false, float(0)?.exp(), ty)?,
        Func::Ln if float(0)? <= 0.0 => return Err(DOMAIN),
        Func::Ln => number::float(float(0)?.ln(), ty)?,
        Func::Greatest => extreme(args.iter(), Ordering::Greater)?,
        Func::Least => extreme(args.iter(), Ordering::Less)?,
        Func::Extract => {
            let field = temporal::extract(string(0)?, arg(1)?)?;
            number::exact(if ty.is_integer() { field.trunc() } else { field }, ty)?
        }
        Func::DateTrunc => {
            temporal::at_type(temporal::truncate(string(0)?, temporal::instant(arg(1)?)?)?, ty)?
        }
        Func::ILike => {
            let lower = |at| Ok(text::ascii(string(at)?)?.to_ascii_lowercase());
            if string(2)?.contains(char::is_alphabetic) {
                return Err(EvalError::Unsupported("a letter as the escape of ILIKE"));
            }
            Value::Boolean(text::like(&lower(0)?, &lower(1)?, string(2)?)?)
        }
        Func::Row if !args.iter().any(|arg| matches!(arg, Value::Float(_))) => {
            Value::List(args.into())
        }
        Func::EngineOrder if !arg(0)?.is_null() => arg(0)?.clone(),
        Func::Precedes => Value::Boolean(text::precedes(string(0)?, string(1)?)?),
        Func::StartsWith => Value::Boolean(string(0)?.starts_with(string(1)?)),
        Func::Left | Func::Right => {
            let (length, n) = (count(string(0)?), integer(1)?);
            let kept = if n < 0 { (length + n).max(0) } else { n.min(length) };
            let start = if func == Func::Left { 1 } else { length - kept + 1 };
            of_text(&text::substring(string(0)?, start, Some(kept))?)
        }
        Func::Repeat => {
            let times = usize::try_from(integer(1)?).unwrap_or(0);
            bounded(string(0)?.len().max(1).saturating_mul(times))?;
            of_text(&string(0)?.repeat(times))
        }
        Func::FloatDivide if float(1)? == 0.0 => return Err(EvalError::Unsupported("an infinity")),
        Func::FloatDivide => number::arithmetic(Op::Divide, arg(0)?, arg(1)?, ty)?,
        _ => return Err(EvalError::Unsupported("this function")),
    })
}

/// Refuses to build a string so long that nested calls could exhaust memory.
fn bounded(bytes: usize) -> Eval<()> {
    if bytes <= 1 << 16 { Ok(()) } else { Err(EvalError::Unsupported("a very long string")) }
}

/// A float result that is zero only by underflow, unless `may_be_zero`.
fn nonzero_unless(may_be_zero: bool, value: f64, ty: DataType) -> Eval<Value> {
    number::float(if value == 0.0 && !may_be_zero { f64::INFINITY } else { value }, ty)
}

/// Rounds to `digits` decimals, or takes the absolute value if there is no way of rounding.
fn unary(
    value: &Value,
    digits: i64,
    ty: DataType,
    round: Option<fn(&Exact) -> Exact>,
    on_float: fn(f64) -> f64,
) -> Eval<Value> {
    match (value, round) {
        (Value::Exact(value), Some(round)) => {
            number::exact(number::at_scale(value.0, digits, round)?, ty)
        }
        (Value::Exact(value), None) => number::exact(value.0.abs(), ty),
        (Value::Float(value), _) if digits == 0 => number::float(on_float(value.0), ty),
        _ => Err(EvalError::Unsupported("rounding a float to decimals")),
    }
}

/// The value furthest in the given direction, NULLs aside.
pub(super) fn extreme<'v>(
    values: impl Iterator<Item = &'v Value>,
    wanted: Ordering,
) -> Eval<Value> {
    let mut best = &Value::Null;
    for value in values.filter(|value| !value.is_null()) {
        if best.is_null() || compare(value, best).ok_or(OPERANDS)? == wanted {
            best = value;
        }
    }
    Ok(best.clone())
}
