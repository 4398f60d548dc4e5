//! Calcite's types and constants.

use super::Reader;
use super::cursor::{Cursor, ROUND};
use crate::plan::{DataType, Float, Interval, Rex, Value, calcite};
use crate::{Error, Result};

/// A type as Calcite names it.
pub(super) struct Type {
    pub ty: DataType,
    /// Its text, without what says nothing of its values.
    pub name: String,
}

impl Type {
    /// The type of a cast's result. The engines compare padded strings in different ways.
    pub fn of_cast(&self) -> DataType {
        if self.name.starts_with("CHAR(") { DataType::named(&self.name) } else { self.ty }
    }
}

impl Reader<'_> {
    /// The type after a colon, if one comes next.
    pub(super) fn suffix(&self, text: &mut Cursor) -> Result<Option<Type>> {
        text.eat(":").then(|| self.data_type(text)).transpose()
    }

    pub(super) fn data_type(&self, text: &mut Cursor) -> Result<Type> {
        text.skip_space();
        let start = *text;
        let mut ty = if text.eat("\"") {
            let name = text.until_quote('"')?;
            let mut described = self.types.iter().copied().chain([DataType::timestamp_tz()]);
            described.find(|ty| ty.to_string() == name).unwrap_or_else(|| DataType::named(&name))
        } else {
            let extended = text.eat("EXTENDED");
            builtin_type(text)?.extended_if(extended)
        };
        let mut name = text.since(start).rest().to_owned();
        loop {
            if text.eat("CHARACTER SET") {
                text.expect("\"")?;
                text.until_quote('"')?;
            }
            text.eat("NOT NULL");
            let Some(collection) = ["ARRAY", "MULTISET"].into_iter().find(|it| text.eat(it)) else {
                return Ok(Type { ty, name });
            };
            name = format!("{name} {collection}");
            ty = DataType::named(&name);
        }
    }

    /// The constant that comes next, if one does.
    pub(super) fn literal(&self, text: &mut Cursor) -> Result<Option<Rex>> {
        text.skip_space();
        let start = *text;
        let Some((value, own_type)) = untyped(text)? else { return Ok(None) };
        let ty = self.suffix(text)?;
        let span = text.since(start);
        let inexact = match (&value, &ty) {
            (None, _) => Some(span.rest().to_owned()),
            (Some(Value::Null | Value::String(_)), _) => None,
            (Some(value), Some(ty)) if ty.name == "FLOAT" => match float(value) {
                Some(number) if number.is_finite() => Some(format!("{number:E}:FLOAT")),
                _ => Some(span.rest().to_owned()),
            },
            (_, ty) => ty.as_ref().filter(|it| it.ty.is_opaque()).map(|_| span.rest().to_owned()),
        };
        if let Some(text) = inexact {
            return Ok(Some(calcite::constant(&text, ty.map_or(own_type, |it| it.ty))));
        }
        let literal = value.and_then(|value| match ty {
            Some(ty) => Some(Rex::literal(convert(value, own_type, &ty)?, ty.ty)),
            None => Some(Rex::literal(value, own_type)),
        });
        literal.map(Some).ok_or_else(|| {
            Error::Type(format!("`{}` is no value of its type", span.rest()), span.origin())
        })
    }
}

fn builtin_type(text: &mut Cursor) -> Result<DataType> {
    text.skip_space();
    let start = *text;
    if text.eat("CHARACTER VARYING") {
        return Ok(DataType::VARCHAR);
    }
    let name = text.word().to_ascii_uppercase();
    if name.starts_with("RECORDTYPE") || name.is_empty() {
        // A row, or the pair of a map.
        text.take_while(|c| c == ':' || c.is_ascii_lowercase() || c == '_');
        if !text.eat("(") {
            return Err(text.expected("a type"));
        }
        text.enclosed()?;
        text.eat("MAP");
        return Ok(DataType::named(text.since(start).rest()));
    }
    let sizes = sizes(text)?;
    let small = |size: usize| u8::try_from(size).ok().filter(|size| *size <= 38);
    // Flink's STRING is the longest VARCHAR.
    let length = |size: usize| u32::try_from(size).ok().filter(|size| *size < i32::MAX as u32);
    let ty = match (name.as_str(), sizes.as_slice()) {
        ("NULL", []) => Some(DataType::Null),
        ("BOOLEAN", []) => Some(DataType::Boolean),
        ("TINYINT", []) => Some(DataType::TinyInt),
        ("SMALLINT", []) => Some(DataType::SmallInt),
        ("INTEGER", []) => Some(DataType::Integer),
        ("BIGINT", []) => Some(DataType::BigInt),
        ("HUGEINT", []) => Some(DataType::HugeInt),
        ("DECIMAL" | "NUMERIC", []) => Some(DataType::Numeric),
        ("DECIMAL", [precision, scale @ ..]) if scale.len() < 2 => small(*precision)
            .zip(small(scale.first().copied().unwrap_or(0)))
            .filter(|(precision, scale)| *precision > 0 && scale <= precision)
            .map(|(precision, scale)| DataType::Decimal(precision, scale)),
        // FLOAT is neither: it has 32 bits in Flink and 64 in Calcite.
        ("REAL", []) => Some(DataType::Real),
        ("DOUBLE", []) => Some(DataType::Double),
        ("VARCHAR", []) => Some(DataType::TEXT),
        ("VARCHAR" | "CHAR", [size]) => Some(DataType::Varchar(length(*size))),
        ("DATE", []) => Some(DataType::Date),
        ("TIME", [] | [_]) => Some(DataType::Time),
        ("TIMESTAMP", [] | [_]) => Some(DataType::Timestamp),
        ("INTERVAL", []) => Some(interval_type(text)?),
        ("ANY" | "UNKNOWN", []) => Some(DataType::Unknown),
        _ => None,
    };
    Ok(ty.unwrap_or_else(|| DataType::named(text.since(start).rest())))
}

fn sizes(text: &mut Cursor) -> Result<Vec<usize>> {
    if text.rest().starts_with('(') { text.list(ROUND, Cursor::number) } else { Ok(Vec::new()) }
}

fn interval_type(text: &mut Cursor) -> Result<DataType> {
    if ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"].iter().any(|unit| text.eat(unit)) {
        sizes(text)?;
        if text.eat("TO") {
            text.word();
            sizes(text)?;
        }
    }
    Ok(DataType::Interval)
}

/// The constant that comes next: its value, if a plan can hold that, and the type that it shows.
fn untyped(text: &mut Cursor) -> Result<Option<(Option<Value>, DataType)>> {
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
        return Ok(Some((Some(Value::Null), DataType::Null)));
    }
    for (word, value) in [("true", true), ("false", false)] {
        if text.eat(word) {
            return Ok(Some((Some(Value::Boolean(value)), DataType::Boolean)));
        }
    }
    let specials = [("NaN", f64::NAN), ("Infinity", f64::INFINITY), ("-Infinity", -f64::INFINITY)];
    for (word, value) in specials {
        if text.rest().starts_with(word) && text.eat(word) {
            return Ok(Some((Some(Value::Float(Float(value))), DataType::Double)));
        }
    }
    if text.eat("X'") {
        text.quoted()?;
        return Ok(Some((None, DataType::named("VARBINARY"))));
    }
    if ["'", "_UTF-16LE'", "_UTF-16'", "_UTF-8'", "_ISO-8859-1'"].iter().any(|open| text.eat(open))
    {
        return Ok(Some((Some(Value::String(text.quoted()?.into())), DataType::TEXT)));
    }
    if SHAPES.iter().any(|open| text.eat(open)) {
        text.enclosed()?;
        let shape = Value::String(text.since(start).rest().into());
        return Ok(Some((Some(shape), DataType::named("GEOMETRY"))));
    }
    let rest = text.rest();
    if !rest.strip_prefix('-').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
        return Ok(None);
    }
    let span = text.take(token_length(rest));
    let number = number(span.rest()).map(|(value, ty)| (Some(value), ty));
    let value = number.or_else(|| moment(span.rest())).ok_or_else(|| {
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

fn moment(text: &str) -> Option<(Option<Value>, DataType)> {
    let ty = match (text.contains('-'), text.contains(':')) {
        (true, true) => DataType::Timestamp,
        (true, false) => DataType::Date,
        (false, _) => DataType::Time,
    };
    // Flink has nanoseconds.
    Value::parse(text.split('.').next()?, ty)?;
    Some((Value::parse(text, ty), ty))
}

/// The float that is nearest to a number.
fn float(number: &Value) -> Option<f64> {
    number.to_string().parse().ok()
}

/// The value that a constant stands for when it is labelled with `ty`.
fn convert(value: Value, own_type: DataType, ty: &Type) -> Option<Value> {
    const DAY: i128 = 86_400_000_000;
    let target = ty.ty;
    match (&value, ty.name.split([' ', '(']).nth(1)) {
        (Value::Null, _) => Some(value),
        (_, Some("YEAR" | "MONTH")) => {
            let months = value.as_integer()?.try_into().ok()?;
            Some(Value::Interval(Interval { months, ..Interval::default() }))
        }
        (Value::Exact(millis), Some(unit @ ("DAY" | "HOUR" | "MINUTE" | "SECOND"))) => {
            let (mantissa, scale) = millis.digits()?;
            let micros = mantissa.checked_mul(10i128.pow(3u32.checked_sub(scale)?))?;
            let days = if unit == "DAY" { micros / DAY } else { 0 };
            let (days, micros) = (days.try_into().ok()?, (micros - days * DAY).try_into().ok()?);
            Some(Value::Interval(Interval { months: 0, days, micros }))
        }
        (Value::Float(Float(special)), _) if target.is_extended() && !special.is_finite() => {
            Some(value)
        }
        (Value::Exact(_), _) if target.is_float() => {
            convert(Value::Float(Float(float(&value)?)), DataType::Double, ty)
        }
        (Value::Float(Float(float)), _) if target == DataType::Real => {
            Some(Value::Float(Float(f64::from(*float as f32))))
        }
        (Value::Exact(_), _) => value.fits(target).then_some(value),
        (Value::String(text), _) => match target {
            DataType::Varchar(Some(length)) if text.chars().count() > length as usize => None,
            DataType::Varchar(_) | DataType::Other(_) | DataType::Unknown => Some(value),
            _ => None,
        },
        _ => (own_type == target).then_some(value),
    }
}
