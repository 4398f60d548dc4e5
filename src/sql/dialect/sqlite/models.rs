//! What SQLite's operators and common functions compute.

use std::cmp::Ordering;

use super::dates;
use crate::eval::{order, text};
use crate::plan::NullBehavior::{IfAny, Never, Unknown};
use crate::plan::{DataType, Float, Model, UserFunction, Value, Volatility};

pub(super) const TO_INTEGER: &str = "CAST({} AS INTEGER)";
pub(super) const TO_REAL: &str = "CAST({} AS REAL)";
pub(super) const TO_NUMERIC: &str = "CAST({} AS NUMERIC)";
pub(super) const TO_TEXT: &str = "CAST({} AS TEXT)";
/// What TEXT affinity does: unlike the cast, it leaves a blob alone.
pub(super) const AS_TEXT: &str = "{} as text";

pub(super) const ALL: &[Model] = &[
    // Infinity less infinity is NULL.
    Model::scalar("{} + {}", IfAny, |it, _| arithmetic(it, i64::checked_add, |a, b| a + b)),
    Model::scalar("{} - {}", IfAny, |it, _| arithmetic(it, i64::checked_sub, |a, b| a - b)),
    Model::scalar("{} * {}", IfAny, |it, _| arithmetic(it, i64::checked_mul, |a, b| a * b)),
    Model::scalar("{} / {}", IfAny, |it, _| match real(&it[1])? {
        0.0 => Some(Value::Null),
        _ => arithmetic(it, i64::checked_div, |a, b| a / b),
    }),
    Model::scalar("{} % {}", IfAny, remainder),
    Model::total("-{}", |it, _| {
        arithmetic(&[Value::integer(0), it[0].clone()], i64::checked_sub, |a, b| a - b)
    }),
    Model::total("+{}", |it, _| Some(it[0].clone())),
    Model::total("{} || {}", |it, _| string(text_of(&it[0])? + &text_of(&it[1])?)),
    Model::total("{} LIKE {}", |it, _| like(it, "")),
    Model::total("{} LIKE {} ESCAPE {}", |it, _| like(it, &text_of(&it[2])?)).failing(),
    Model::total(TO_INTEGER, |it, _| integer(&it[0]).map(Value::integer)),
    Model::total(TO_REAL, |it, _| float(real(&it[0])?)),
    Model::total(TO_NUMERIC, |it, _| match &it[0] {
        text @ Value::String(_) => Some(number(text)?.stored_as(DataType::BigInt))
            .filter(|it| real(it).is_some_and(|it| it.abs() < 1e15)),
        number => Some(number.clone()),
    }),
    Model::total(TO_TEXT, |it, _| string(text_of(&it[0])?)),
    Model::total(AS_TEXT, |it, _| string(text_of(&it[0])?)),
    Model::total("abs", |it, _| match it[0].as_integer() {
        Some(whole) => whole.checked_abs().map(Value::integer),
        None => float(real(&it[0])?.abs()),
    })
    .failing(),
    Model::total("round", round),
    Model::total("min", |it, _| extreme(it, Ordering::Less)),
    Model::total("max", |it, _| extreme(it, Ordering::Greater)),
    Model::scalar("typeof", Never, |it, _| {
        string(match it[0] {
            Value::Null => "null",
            Value::Exact(_) => "integer",
            Value::Float(_) => "real",
            _ => "text",
        })
    }),
    Model::total("lower", |it, _| string(text_of(&it[0])?.to_ascii_lowercase())),
    Model::total("upper", |it, _| string(text_of(&it[0])?.to_ascii_uppercase())),
    Model::total("length", |it, _| Some(Value::integer(text_of(&it[0])?.chars().count() as i64))),
    Model::total("instr", |it, _| {
        let text = text_of(&it[0])?;
        let at = text.find(&text_of(&it[1])?).map_or(0, |at| text[..at].chars().count() + 1);
        Some(Value::integer(at as i64))
    }),
    // A part of an empty blob is NULL.
    Model::scalar("substr", IfAny, substring),
    Model::total("trim", |it, _| trim(it, |text, set| text.trim_matches(set))),
    Model::total("ltrim", |it, _| trim(it, |text, set| text.trim_start_matches(set))),
    Model::total("rtrim", |it, _| trim(it, |text, set| text.trim_end_matches(set))),
    Model::scalar("replace", Unknown, |it, _| match it {
        [Value::Null, ..] | [_, Value::Null, _] => Some(Value::Null),
        [_, old, _] if text_of(old)?.is_empty() => None,
        [.., Value::Null] => Some(Value::Null),
        _ => string(text_of(&it[0])?.replace(&text_of(&it[1])?, &text_of(&it[2])?)),
    }),
    Model::scalar("date", IfAny, |it, _| dates::format("%Y-%m-%d", it)),
    Model::scalar("time", IfAny, |it, _| dates::format("%H:%M:%S", it)),
    Model::scalar("datetime", IfAny, |it, _| dates::format("%Y-%m-%d %H:%M:%S", it)),
    Model::scalar("strftime", IfAny, |it, _| dates::format(&text_of(&it[0])?, &it[1..])),
    Model::scalar("julianday", IfAny, |it, _| dates::julian_day(it)),
    Model::scalar("unixepoch", IfAny, |it, _| {
        Some(dates::format("%s", it)?.stored_as(DataType::BigInt))
    }),
    // A sum of integers may overflow.
    Model { is_tame: true, ..Model::aggregate("sum", |rows, _| sum(rows)).failing() },
    Model::aggregate("total", |rows, _| match sum(rows)? {
        Value::Null => float(0.0),
        sum => float(real(&sum)?),
    }),
    Model::aggregate("avg", |rows, _| match sum(rows)? {
        Value::Null => Some(Value::Null),
        sum => float(real(&sum)? / present(rows).count() as f64),
    }),
    Model::aggregate("group_concat", |rows, _| {
        let mut joined: Option<String> = None;
        for row in present(rows) {
            let separator = row.get(1).map_or(Some(",".into()), text_of)?;
            let text = text_of(&row[0]).filter(|it| !it.is_empty())?;
            joined = Some(joined.map_or_else(String::new, |before| before + &separator) + &text);
        }
        joined.map_or(Some(Value::Null), string)
    }),
];

/// One of the aggregates that have a model.
pub(super) fn aggregate(name: &str) -> UserFunction {
    let name = if name == "string_agg" { "group_concat" } else { name };
    let function = UserFunction::new(name, Volatility::Immutable).modelled_by(ALL);
    UserFunction { strict: name != "total", ordered: name == "group_concat", ..function }
}

pub(super) fn string(text: impl Into<std::sync::Arc<str>>) -> Option<Value> {
    Some(Value::String(text.into()))
}

fn float(value: f64) -> Option<Value> {
    // Versions differ on the sign of a zero.
    (value.is_finite() && value.to_bits() != (-0.0f64).to_bits())
        .then_some(Value::Float(Float(value)))
}

/// The number that arithmetic takes a value for: of a string, that with which it starts.
fn number(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) => {
            Some(Value::leading_number(text).map_or(Value::integer(0), |it| it.0))
        }
        Value::Exact(_) | Value::Float(_) => Some(value.clone()),
        _ => None,
    }
}

fn real(value: &Value) -> Option<f64> {
    match number(value)? {
        Value::Float(Float(float)) => Some(float),
        whole => whole.as_integer().map(|whole| whole as f64),
    }
}

/// Of a string, only the digits before any point or exponent count.
fn integer(value: &Value) -> Option<i64> {
    match value {
        Value::String(text) => integer(&number(&string(text.split(['.', 'e', 'E']).next()?)?)?),
        Value::Float(Float(float)) => Some(*float as i64),
        _ => value.as_integer(),
    }
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.to_string()),
        // Versions differ on how they print more digits.
        Value::Float(Float(float)) => Some(format!("{float:?}"))
            .filter(|it| it.len() < 14 && !it.contains(['e', 'i']) && it != "-0.0"),
        _ => value.as_integer().map(|whole| whole.to_string()),
    }
}

fn arithmetic(
    operands: &[Value],
    exact: fn(i64, i64) -> Option<i64>,
    inexact: fn(f64, f64) -> f64,
) -> Option<Value> {
    let (left, right) = (number(&operands[0])?, number(&operands[1])?);
    let whole = left.as_integer().zip(right.as_integer()).and_then(|(a, b)| exact(a, b));
    whole.map(Value::integer).or_else(|| float(inexact(real(&left)?, real(&right)?)))
}

fn remainder(operands: &[Value], _: DataType) -> Option<Value> {
    let (left, right) = (integer(&operands[0])?, integer(&operands[1])?);
    let is_whole = operands.iter().all(|it| matches!(number(it), Some(Value::Exact(_))));
    match left.checked_rem(right) {
        None => (right == 0).then_some(Value::Null),
        Some(rest) if is_whole => Some(Value::integer(rest)),
        Some(rest) => float(rest as f64),
    }
}

fn round(operands: &[Value], _: DataType) -> Option<Value> {
    let scale = 10f64.powi(integer(&operands[1])?.clamp(0, 30) as i32);
    let scaled = real(&operands[0])? * scale;
    // Versions differ near a half, unless it is exactly one.
    let is_sure =
        (scaled.abs().fract() - 0.5).abs() > 1e-3 || (real(&operands[0])? * 64.0).fract() == 0.0;
    (is_sure && scaled.abs() < 1e12).then(|| float(scaled.round() / scale))?
}

/// `None` if values of different classes tie.
fn extreme(values: &[Value], side: Ordering) -> Option<Value> {
    let best =
        values.iter().reduce(|best, next| if order(next, best) == side { next } else { best })?;
    values.iter().all(|it| it == best || order(it, best).is_ne()).then(|| best.clone())
}

fn like(operands: &[Value], escape: &str) -> Option<Value> {
    let lower = |at: usize| text_of(&operands[at]).map(|it| it.to_ascii_lowercase());
    let is_plain = operands.len() == 2
        || (escape.len() == 1 && !escape.contains(|c: char| c.is_alphabetic() || "%_".contains(c)));
    is_plain.then_some(text::like(&lower(0)?, &lower(1)?, escape).ok()?).map(Value::Boolean)
}

fn substring(operands: &[Value], _: DataType) -> Option<Value> {
    let chars: Vec<char> = text_of(&operands[0])?.chars().collect();
    let small = |value: &Value| i32::try_from(integer(value)?).ok().map(i64::from);
    let (start, size) = (small(&operands[1])?, chars.len() as i64);
    let first = if start < 0 { size + start } else { start - 1 };
    let end =
        operands.get(2).map_or(Some(size.max(first)), |length| Some(first + small(length)?))?;
    let within = |at: i64| at.clamp(0, size) as usize;
    string(String::from_iter(&chars[within(first.min(end))..within(first.max(end))]))
}

fn trim(operands: &[Value], strip: for<'t> fn(&'t str, &[char]) -> &'t str) -> Option<Value> {
    let set: Vec<char> = operands.get(1).map_or(Some(" ".into()), text_of)?.chars().collect();
    string(strip(&text_of(&operands[0])?, &set))
}

fn present(rows: &[Vec<Value>]) -> impl Iterator<Item = &Vec<Value>> {
    rows.iter().filter(|row| !row[0].is_null())
}

/// `None` if the order of the rows, or the way in which a version adds floats, could change it.
fn sum(rows: &[Vec<Value>]) -> Option<Value> {
    let values: Vec<&Value> = present(rows).map(|row| &row[0]).collect();
    // A string counts as an integer only if all of it spells one.
    let whole = |value: &&Value| match value {
        Value::String(text) => text.trim_matches(Value::is_blank).parse().ok(),
        _ => value.as_integer(),
    };
    let floats: Vec<f64> = values.iter().map(|it| real(it)).collect::<Option<_>>()?;
    let is_exact = floats.iter().all(|it| it.abs() < 1e11 && (it * 256.0).fract() == 0.0);
    match values.iter().map(whole).collect::<Option<Vec<i64>>>() {
        _ if values.is_empty() => Some(Value::Null),
        _ if !is_exact && values.len() > 2 => None,
        Some(all) => all.into_iter().try_fold(0, i64::checked_add).map(Value::integer),
        None => float(floats.iter().fold(0.0, |sum, next| sum + next)),
    }
}
