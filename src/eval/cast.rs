//! Conversions between types, by PostgreSQL's rules.

use num_rational::Ratio;
use num_traits::Zero;

use super::{Eval, EvalError, number, temporal, typed};
use crate::plan::{DataType, Value};

const UNCERTAIN: EvalError = EvalError::Unsupported("this cast");

pub(crate) fn cast(value: &Value, from: DataType, to: DataType) -> Eval<Value> {
    match (value, to) {
        (Value::Null, _) | (_, DataType::Unknown) => Ok(value.clone()),
        _ if from == to => Ok(value.clone()),
        _ if from.shape().is_some() || to.shape().is_some() => typed::convert(value, from, to),
        (_, DataType::Varchar(length)) => {
            let text = to_text(value, from)?;
            let length = length.map_or(usize::MAX, |length| length as usize);
            Ok(Value::String(text.chars().take(length).collect::<String>().into()))
        }
        (Value::String(text), DataType::Boolean) if text.trim_ascii() != &**text => Err(UNCERTAIN),
        (Value::String(text), _) => from_text(text.trim_ascii(), to),
        (Value::Exact(exact), DataType::Boolean) if from.is_integer() => {
            Ok(Value::Boolean(!exact.0.is_zero()))
        }
        (Value::Exact(exact), _) => round_to(exact.0, to),
        (Value::Float(float), _) if to.is_float() => number::float(float.0, to),
        (Value::Float(float), _) if to.is_integer() && !float.0.is_nan() => {
            number::exact(Ratio::from_integer(float.0.round_ties_even() as i128), to)
        }
        // A REAL converts by its first six digits.
        (Value::Float(float), _)
            if from == DataType::Real
                && (float.0.abs() >= 1e4 || (float.0 * 4.0).fract() != 0.0) =>
        {
            Err(UNCERTAIN)
        }
        (Value::Float(float), _) => match (number::float_to_exact(float.0), to.finite()) {
            (Err(error), DataType::Decimal(_, scale)) => {
                let scaled = number::round_scaled(float.0, scale.into()).ok_or(error)?;
                number::exact(Ratio::new(scaled as i128, 10i128.pow(scale.into())), to)
            }
            (exact, _) => round_to(exact?, to),
        },
        (Value::Boolean(truth), _) if to.is_integer() => Ok(Value::integer((*truth).into())),
        (Value::Date(_) | Value::Timestamp(_), _) => {
            temporal::at_type(temporal::instant(value)?, to)
        }
        (Value::Boolean(_), DataType::Boolean) => Ok(value.clone()),
        _ => Err(UNCERTAIN),
    }
}

fn round_to(value: number::Exact, to: DataType) -> Eval<Value> {
    let rounded = match to.finite() {
        DataType::Decimal(_, scale) => number::at_scale(value, scale.into(), Ratio::round)?,
        _ if to.is_integer() => number::at_scale(value, 0, Ratio::round)?,
        // Beyond 53 bits, the quotient of two floats would be rounded twice.
        _ if to.is_float()
            && !value.is_integer()
            && value.numer().abs().max(*value.denom()) >> 53 != 0 =>
        {
            return Err(UNCERTAIN);
        }
        _ => value,
    };
    number::exact(rounded, to)
}

/// The text that a cast to a string gives.
pub(super) fn to_text(value: &Value, from: DataType) -> Eval<String> {
    Ok(match (value, from.finite()) {
        (Value::String(text), _) => text.to_string(),
        (Value::Boolean(truth), _) => truth.to_string(),
        // DuckDB leaves out the zero before the point.
        (Value::Exact(_), DataType::Decimal(precision, scale)) if precision <= scale => {
            return Err(UNCERTAIN);
        }
        (Value::Exact(exact), DataType::Decimal(_, scale)) => {
            number::format(*exact, scale.into()).ok_or(UNCERTAIN)?
        }
        (Value::Exact(exact), _) if from.is_integer() => exact.0.to_string(),
        (Value::Date(_), _) => temporal::civil(temporal::instant(value)?)?.date().to_string(),
        (Value::Time(micros), _) => temporal::format_time(*micros),
        (Value::Timestamp(micros), _) => {
            let time = temporal::format_time(micros.rem_euclid(temporal::DAY));
            format!("{} {time}", temporal::civil(*micros)?.date())
        }
        _ => return Err(UNCERTAIN),
    })
}

fn from_text(text: &str, to: DataType) -> Eval<Value> {
    match Value::parse(text, to) {
        Some(Value::Float(float)) if float.0 == 0.0 && text.contains(['e', 'E']) => Err(UNCERTAIN),
        Some(Value::Float(float)) => number::float(float.0, to),
        Some(value) => Ok(value),
        None => match Value::parse_exact(text) {
            Some((Value::Exact(exact), _))
                if to.is_exact() && !(to.is_integer() && text.contains('.')) =>
            {
                round_to(exact.0, to)
            }
            // Engines accept many more spellings, such as `1e3`, `on`, `infinity` and `today`.
            _ => {
                let lower = text.to_ascii_lowercase();
                let numeric = text.contains(|c: char| c.is_ascii_digit())
                    || lower.contains("nan")
                    || lower.contains("inf");
                Err(if to.is_number() && !numeric {
                    EvalError::Failed("a failed cast")
                } else {
                    UNCERTAIN
                })
            }
        },
    }
}
