//! Types and constants as Calcite prints them.

use super::meaning::OWN;
use crate::plan::explain::value;
use crate::plan::{DataType, Decimal, Foreign, Value};

/// A type that Calcite lacks has the plan's own name; a described one has it in quotes.
pub(super) fn type_name(ty: DataType) -> String {
    match ty {
        DataType::Numeric => "DECIMAL".into(),
        DataType::ExtendedNumeric => "EXTENDED DECIMAL".into(),
        DataType::Unknown => "ANY".into(),
        DataType::Time | DataType::Timestamp => format!("{ty}(6)"),
        DataType::Other(_) => format!("\"{}\"", ty.to_string().replace('"', "\"\"")),
        _ => ty.to_string(),
    }
}

/// A constant without its type.
pub(super) fn bare_literal(value: &Value) -> String {
    match value {
        Value::Null | Value::Boolean(_) => value.to_string().to_lowercase(),
        Value::Float(number) if number.0.is_infinite() => {
            if number.0 < 0.0 { "-Infinity" } else { "Infinity" }.into()
        }
        Value::Float(number) => format!("{:E}", number.0),
        Value::Date(days) => value::date(*days),
        Value::Time(micros) => value::clock(*micros),
        Value::Timestamp(micros) => value::timestamp(*micros),
        _ => value.to_string(),
    }
}

/// A constant, with its type unless its text shows that.
pub(super) fn literal(value: &Value, ty: DataType) -> String {
    let (bare, name) = (bare_literal(value), type_name(ty));
    match (value, ty.finite()) {
        (Value::String(text), _) if ty == Foreign::symbol_type() => text.to_string(),
        (Value::Exact(number), _) if number.digits().is_none() => {
            format!("{OWN}/({}:{name}, {}:{name}):{name}", number.0.numer(), number.0.denom())
        }
        (Value::Exact(number), DataType::Decimal(_, scale)) => {
            let shown = number.digits().map_or(0, |(_, shown)| shown as usize);
            let zeros = "0".repeat(usize::from(scale).saturating_sub(shown));
            format!("{bare}{}{zeros}:{name}", if shown == 0 && scale > 0 { "." } else { "" })
        }
        (Value::Interval(interval), _) => {
            let part =
                |amount: i64, unit| (amount != 0).then(|| format!("{amount}:INTERVAL {unit}"));
            let millis = Decimal::new(interval.micros.into(), 3);
            let parts = [
                part(interval.months.into(), "MONTH"),
                part(i64::from(interval.days) * 86_400_000, "DAY"),
                millis.filter(|_| interval.micros != 0).map(|it| format!("{it}:INTERVAL SECOND")),
            ];
            let sum = parts.into_iter().flatten().reduce(|a, b| format!("+({a}, {b})"));
            sum.unwrap_or_else(|| "0:INTERVAL SECOND".into())
        }
        (Value::Null, DataType::Null) => bare,
        (Value::Null, _) => format!("null:{name}"),
        (_, DataType::Boolean | DataType::Integer | DataType::Double | DataType::TEXT) => bare,
        (_, DataType::Date | DataType::Time | DataType::Timestamp) => bare,
        _ => format!("{bare}:{name}"),
    }
}
