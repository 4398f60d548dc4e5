//! The plain values of each type, which stand in for what has no definition and fill tables.

use super::temporal::DAY;
use crate::plan::{DataType, Decimal, Description, Float, Interval, Shape, Value};

/// 2000-01-01.
const FIRST_DAY: i64 = 10_957;

/// The `n`-th plain value of a type. Small `n` give distinct values, as far as the type has them.
pub(crate) fn nth(ty: DataType, n: i64) -> Value {
    match ty.finite() {
        DataType::Null => Value::Null,
        DataType::Boolean => Value::Boolean(n % 2 != 0),
        DataType::Decimal(precision, scale) if precision <= scale => {
            Decimal::new(n.into(), scale.into()).map_or(Value::Null, Value::Exact)
        }
        DataType::Real | DataType::Double => Value::Float(Float(n as f64)),
        DataType::Varchar(_) => {
            let (round, letter) = (n.abs() / 26, char::from(b'a' + (n - 1).rem_euclid(26) as u8));
            Value::String(
                if round == 0 { letter.to_string() } else { format!("{letter}{round}") }.into(),
            )
        }
        DataType::Date => Value::Date((FIRST_DAY + n) as i32),
        DataType::Time => Value::Time((n * (DAY / 24 + 1_000_000)).rem_euclid(DAY)),
        DataType::Timestamp => Value::Timestamp((FIRST_DAY + n) * DAY),
        DataType::Interval => Value::Interval(Interval { months: 0, days: n as i32, micros: 0 }),
        DataType::Other(Description { shape, .. }) => {
            let n = n.abs();
            Value::String(match shape {
                Shape::Uuid => format!("00000000-0000-0000-0000-{n:012}").into(),
                Shape::Instant => format!("{}-01-01 00:00:00", 2000 + n).into(),
                Shape::Array(_) | Shape::Row(_) => "{}".into(),
                Shape::Address => format!("10.0.0.{}", n % 256).into(),
                Shape::Enum(labels) if !labels.is_empty() => {
                    labels[n as usize % labels.len()].as_str().into()
                }
                _ => n.to_string().into(),
            })
        }
        _ => Value::integer(n),
    }
}
