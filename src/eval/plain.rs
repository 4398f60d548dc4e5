//! The plain values of each type, which stand in for what has no definition and fill tables.

use super::temporal::DAY;
use super::{cast, json, typed};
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
        DataType::Other(Description { shape, name, .. }) => {
            let text = |text: String| Value::String(text.into());
            match shape {
                Shape::Instant | Shape::Caseless(_) => nth(typed::held_as(ty), n),
                Shape::Padded(_) | Shape::Collated => nth(DataType::TEXT, n.rem_euclid(26)),
                Shape::Dynamic(usual @ (DataType::Date | DataType::Timestamp)) => {
                    cast(&nth(*usual, n), *usual, DataType::TEXT).unwrap_or(Value::Null)
                }
                Shape::Dynamic(usual) => Value::integer(n).stored_as(*usual),
                Shape::Uuid => text(format!("00000000-0000-0000-0000-{:012}", n.abs())),
                Shape::Array(element)
                    if (n != 0 || size(ty).is_some()) && typed::is_element(*element) =>
                {
                    Value::List(vec![nth(*element, n); size(ty).unwrap_or(1)].into())
                }
                Shape::Array(_) => Value::List([].into()),
                Shape::Row(_) | Shape::Map(..) => text("{}".into()),
                Shape::Address => text(format!("10.0.0.{}", n.abs() % 256)),
                Shape::Enum(labels) if labels.is_empty() => Value::Null,
                Shape::Enum(labels) => {
                    text(labels[n.unsigned_abs() as usize % labels.len()].to_string())
                }
                // No constant is sure to be one of a union's members.
                _ if name.as_str().to_ascii_uppercase().starts_with("UNION(") => Value::Null,
                _ if json::is_json(ty) && n == 1 => Value::Json("{}".into()),
                _ if json::is_json(ty) => Value::Json(format!("{{\"n\":{n}}}").into()),
                _ if name.as_str().to_ascii_lowercase().starts_with("bit") => {
                    text(format!("{:0>width$}", n.abs() % 2, width = size(ty).unwrap_or(1)))
                }
                _ => text(spelled(&name.as_str().to_ascii_lowercase(), n.abs())),
            }
        }
        _ => Value::integer(n),
    }
}

/// The number that ends a type's name, as in `INT[3]` or `BIT(3)`.
pub(super) fn size(ty: DataType) -> Option<usize> {
    let DataType::Other(Description { name, shape, .. }) = ty else { return None };
    let (open, close) = if matches!(shape, Shape::Array(_)) { ('[', ']') } else { ('(', ')') };
    let (_, digits) = name.as_str().strip_suffix(close)?.rsplit_once(open)?;
    digits.parse::<u16>().ok().map(usize::from)
}

/// The `n`-th value of a type that is known only by its name. Most read a number.
fn spelled(name: &str, n: i64) -> String {
    match name.split(['(', ' ']).next().unwrap_or(name) {
        "time" | "timetz" => format!("00:00:{:02}+00", n % 60),
        "timestamp" | "datetime" | "timestamp_s" | "timestamp_ms" | "timestamp_ns" => {
            format!("{}-01-01 00:00:00", 2000 + n)
        }
        "macaddr" | "macaddr8" => format!("00:00:00:00:00:{:02}", n % 100),
        "pg_lsn" => format!("0/{n}"),
        "point" => format!("({n},0)"),
        "box" | "lseg" | "path" | "polygon" => format!("((0,0),({n},1))"),
        "circle" => format!("((0,0),{n})"),
        "geometry" | "geography" => format!("POINT({n} 0)"),
        "hstore" => format!("n=>{n}"),
        "varbit" => (n % 2).to_string(),
        name if name.ends_with("multirange") => "{}".into(),
        name if name.ends_with("range") => "empty".into(),
        _ => n.to_string(),
    }
}
