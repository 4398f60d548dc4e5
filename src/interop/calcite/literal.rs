//! Calcite's types and constants.

use super::cursor::{Cursor, ROUND};
use crate::plan::{DataType, Float, Interval, Rex, Value};
use crate::{Error, Result};

/// A type as Calcite names it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Type {
    Plain(DataType),
    /// `CHAR(n)`, to which a cast pads.
    Char(u32),
    /// A time or timestamp with so many digits after the second.
    Seconds(DataType, usize),
    /// An interval whose constants count months.
    Months,
    /// An interval whose constants count milliseconds.
    Millis,
}

impl Type {
    pub fn data_type(self) -> DataType {
        match self {
            Self::Plain(ty) | Self::Seconds(ty, _) => ty,
            Self::Char(length) => DataType::Varchar(Some(length)),
            Self::Months | Self::Millis => DataType::Interval,
        }
    }
}

pub(super) fn read_type(text: &mut Cursor) -> Result<Type> {
    text.skip_space();
    let start = *text;
    let name = text.word().to_ascii_uppercase();
    if name.is_empty() {
        return Err(text.expected("a type"));
    }
    let sizes = sizes(text)?;
    let small = |size: usize| u8::try_from(size).ok().filter(|size| *size <= 38);
    // Flink's STRING is the longest VARCHAR.
    let length = |size: usize| u32::try_from(size).ok().filter(|size| *size < i32::MAX as u32);
    let ty = match (name.as_str(), sizes.as_slice()) {
        ("NULL", []) => Some(Type::Plain(DataType::Null)),
        ("BOOLEAN", []) => Some(Type::Plain(DataType::Boolean)),
        ("TINYINT", []) => Some(Type::Plain(DataType::TinyInt)),
        ("SMALLINT", []) => Some(Type::Plain(DataType::SmallInt)),
        ("INTEGER", []) => Some(Type::Plain(DataType::Integer)),
        ("BIGINT", []) => Some(Type::Plain(DataType::BigInt)),
        ("DECIMAL" | "NUMERIC", []) => Some(Type::Plain(DataType::Numeric)),
        ("DECIMAL", [precision, scale @ ..]) if scale.len() < 2 => small(*precision)
            .zip(small(scale.first().copied().unwrap_or(0)))
            .filter(|(precision, scale)| *precision > 0 && scale <= precision)
            .map(|(precision, scale)| Type::Plain(DataType::Decimal(precision, scale))),
        ("REAL", []) => Some(Type::Plain(DataType::Real)),
        ("FLOAT" | "DOUBLE", []) => Some(Type::Plain(DataType::Double)),
        ("VARCHAR", []) => Some(Type::Plain(DataType::TEXT)),
        ("VARCHAR", [size]) => Some(Type::Plain(DataType::Varchar(length(*size)))),
        ("CHAR", [size]) => length(*size).map(Type::Char),
        ("DATE", []) => Some(Type::Plain(DataType::Date)),
        ("TIME", []) => Some(Type::Plain(DataType::Time)),
        ("TIME", [digits]) => Some(Type::Seconds(DataType::Time, *digits)),
        ("TIMESTAMP", []) => Some(Type::Plain(DataType::Timestamp)),
        ("TIMESTAMP", [digits]) => Some(Type::Seconds(DataType::Timestamp, *digits)),
        ("INTERVAL", []) => Some(interval_type(text)?),
        ("ANY" | "UNKNOWN", []) => Some(Type::Plain(DataType::Unknown)),
        _ => Some(Type::Plain(DataType::named(text.since(start).rest()))),
    };
    if text.eat("CHARACTER SET") {
        text.expect("\"")?;
        text.take_while(|c| c != '"');
        text.expect("\"")?;
    }
    text.eat("NOT NULL");
    let span = text.since(start);
    ty.ok_or_else(|| Error::Unsupported(format!("the type {}", span.rest()), span.origin()))
}

fn sizes(text: &mut Cursor) -> Result<Vec<usize>> {
    if text.rest().starts_with('(') { text.list(ROUND, Cursor::number) } else { Ok(Vec::new()) }
}

fn interval_type(text: &mut Cursor) -> Result<Type> {
    let ty = if text.eat("YEAR") || text.eat("MONTH") {
        Type::Months
    } else if ["DAY", "HOUR", "MINUTE", "SECOND"].iter().any(|unit| text.eat(unit)) {
        Type::Millis
    } else {
        return Ok(Type::Plain(DataType::Interval));
    };
    sizes(text)?;
    if text.eat("TO") {
        text.word();
        sizes(text)?;
    }
    Ok(ty)
}

/// The constant that comes next, if one does.
pub(super) fn read_literal(text: &mut Cursor) -> Result<Option<Rex>> {
    text.skip_space();
    let start = *text;
    let Some((value, own_type)) = untyped(text)? else { return Ok(None) };
    if !text.eat(":") {
        return Ok(Some(Rex::literal(value, own_type)));
    }
    let ty = read_type(text)?;
    let span = text.since(start);
    let value = convert(value, own_type, ty).ok_or_else(|| {
        Error::Type(format!("`{}` is no value of its type", span.rest()), span.origin())
    })?;
    Ok(Some(Rex::literal(value, ty.data_type())))
}

fn untyped(text: &mut Cursor) -> Result<Option<(Value, DataType)>> {
    const SHAPES: [&str; 6] = [
        "POINT (",
        "LINESTRING (",
        "POLYGON (",
        "MULTIPOINT (",
        "MULTILINESTRING (",
        "MULTIPOLYGON (",
    ];
    let start = *text;
    if text.eat("null") {
        return Ok(Some((Value::Null, DataType::Null)));
    }
    for (word, value) in [("true", true), ("false", false)] {
        if text.eat(word) {
            return Ok(Some((Value::Boolean(value), DataType::Boolean)));
        }
    }
    if ["'", "_UTF-16LE'", "_UTF-16'", "_UTF-8'", "_ISO-8859-1'"].iter().any(|open| text.eat(open))
    {
        return Ok(Some((Value::String(text.quoted()?.into()), DataType::TEXT)));
    }
    if SHAPES.iter().any(|open| text.eat(open)) {
        text.enclosed()?;
        let shape = Value::String(text.since(start).rest().into());
        return Ok(Some((shape, DataType::named("GEOMETRY"))));
    }
    let rest = text.rest();
    if !rest.strip_prefix('-').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
        return Ok(None);
    }
    let span = text.take(token_length(rest));
    let value = number(span.rest()).or_else(|| moment(span.rest())).ok_or_else(|| {
        Error::Invalid(format!("`{}` is no number, date or time", span.rest()), span.origin())
    })?;
    Ok(Some(value))
}

/// A number, date or time ends before `..`, `:TYPE` and any other separator that no digit follows.
fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let continues = |at: usize| match bytes[at] {
        b'.' | b':' | b'-' | b'+' => digit(at + 1),
        b' ' => at == "2000-01-01".len() && digit(at + 1),
        b'E' | b'e' => true,
        _ => digit(at),
    };
    (0..bytes.len()).find(|at| !continues(*at)).unwrap_or(bytes.len())
}

fn number(text: &str) -> Option<(Value, DataType)> {
    if text.contains(['E', 'e']) {
        let value = text.parse().ok().filter(|value: &f64| value.is_finite())?;
        return Some((Value::Float(Float(value)), DataType::Double));
    }
    Value::parse_exact(text)
}

fn moment(text: &str) -> Option<(Value, DataType)> {
    let ty = match (text.contains('-'), text.contains(':')) {
        (true, true) => DataType::Timestamp,
        (true, false) => DataType::Date,
        (false, _) => DataType::Time,
    };
    Some((Value::parse(text, ty)?, ty))
}

/// The value that a constant stands for when it is labelled with `ty`.
fn convert(value: Value, own_type: DataType, ty: Type) -> Option<Value> {
    const DAY: i64 = 86_400_000;
    let target = ty.data_type();
    match (&value, ty) {
        (Value::Null, _) => Some(value),
        (_, Type::Months) => {
            let months = value.as_integer()?.try_into().ok()?;
            Some(Value::Interval(Interval { months, ..Interval::default() }))
        }
        (_, Type::Millis) => {
            let millis = value.as_integer()?;
            let days = (millis / DAY).try_into().ok()?;
            Some(Value::Interval(Interval { months: 0, days, micros: millis % DAY * 1000 }))
        }
        (Value::Exact(exact), _) if target.is_float() => {
            let (mantissa, scale) = exact.digits()?;
            let float = format!("{mantissa}e-{scale}").parse().ok()?;
            convert(Value::Float(Float(float)), DataType::Double, ty)
        }
        (Value::Float(Float(float)), _) if target == DataType::Real => {
            Some(Value::Float(Float(f64::from(*float as f32))))
        }
        (Value::Exact(_), _) => value.fits(target).then_some(value),
        (Value::String(text), _) => match target {
            DataType::Varchar(Some(length)) if text.chars().count() > length as usize => None,
            DataType::Varchar(_) | DataType::Other(_) => Some(value),
            _ => None,
        },
        _ => (own_type == target).then_some(value),
    }
}
