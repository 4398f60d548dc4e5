//! What MySQL's own operators and functions compute. Their names differ in case or form from those under
//! which a call passes through unmodelled, since a model holds only for some types of operands.

use regex_lite::RegexBuilder;

use super::calendar;
use super::types::FEWEST_SHOWN;
use crate::eval::{number, text};
use crate::plan::NullBehavior::{IfAny, OnlyIfAny};
use crate::plan::{DataType, Decimal, Float, Model, Op, Rex, RexKind, Value};
use crate::sql::dialect::typing::Site;
use crate::tree::TreeNode;

/// A string under the default collation as one that compares by bytes, and the other way round.
pub(super) const BYTES: &str = "{} COLLATE utf8mb4_0900_bin";
pub(super) const CASELESS: &str = "{} COLLATE utf8mb4_0900_ai_ci";
pub(super) const BINARY: &str = "CAST({} AS BINARY)";
pub(super) const TEXT_AS_DOUBLE: &str = "{} + 0e0";
pub(super) const MOMENT_AS_NUMBER: &str = "{} + 0";
/// An unsigned result, which is an error below zero.
pub(super) const NOT_NEGATIVE: &str = "+{}";
/// A number with hidden digits, which the engine's plan may or may not have rounded away.
pub(super) const UNSURE: &str = "hidden_digits({}, plan {})";
pub(super) const LIKE: &str = "{} LIKE {}";
pub(super) const LIKE_ESCAPE: &str = "{} LIKE {} ESCAPE {}";
pub(super) const REGEXP: &str = "REGEXP_LIKE({}, {})";
pub(super) const ADD_SECONDS: &str = "{} + INTERVAL {} SECOND";
pub(super) const ADD_DAYS: &str = "{} + INTERVAL {} DAY";
pub(super) const ADD_MONTHS: &str = "{} + INTERVAL {} MONTH";
/// A moved date where `0000-00-00` counts as NULL.
pub(super) const NOT_ZERO: &str = "{} unless zero";
pub(super) const SECONDS_BETWEEN: &str = "TIMESTAMPDIFF(SECOND, {}, {})";
pub(super) const MONTHS_BETWEEN: &str = "TIMESTAMPDIFF(MONTH, {}, {})";
pub(super) const FORMAT: &str = "DATE_FORMAT";
pub(super) const YEAR_MONTH: &str = "EXTRACT(year_month FROM {})";
pub(super) const DAY_NAME: &str = "DAYNAME";
pub(super) const GROUP_CONCAT: &str = "GROUP_CONCAT";

pub(super) const ALL: &[Model] = &[
    Model::total(BYTES, |it, _| Some(it[0].clone())),
    Model::total(CASELESS, |it, _| Some(it[0].clone())),
    Model::total(TEXT_AS_DOUBLE, |it, _| {
        let text = plain(&it[0])?;
        float(Value::leading_number(text).map_or(Some(0.0), |it| number::to_float(&it.0).ok())?)
    }),
    Model::total(MOMENT_AS_NUMBER, |it, _| {
        calendar::number(&it[0], if let Value::Date(_) = it[0] { "%Y%m%d" } else { "%Y%m%d%H%i%s" })
    }),
    Model::check(NOT_NEGATIVE, |it, _| (it[0].as_integer()? >= 0).then(|| it[0].clone())),
    Model::total(UNSURE, |it, _| within(&it[0], FEWEST_SHOWN)),
    Model::total("{} & {}", |it, _| bits(it, |a, b| a & b)),
    Model::total("{} | {}", |it, _| bits(it, |a, b| a | b)),
    Model::total("{} ^ {}", |it, _| bits(it, |a, b| a ^ b)),
    Model::total("ROUND", |it, _| at_scale(it, f64::round_ties_even)),
    Model::total("TRUNCATE", |it, _| at_scale(it, f64::trunc)),
    Model::total(LIKE, |it, _| like(it, "\\")),
    Model::total(LIKE_ESCAPE, |it, _| like(it, plain(&it[2])?)),
    Model::total(REGEXP, regexp).failing(),
    Model::total("LENGTH", |it, _| Some(Value::integer(text_of(&it[0])?.len() as i64))),
    Model::total("SUBSTRING", substring),
    Model::total("RIGHT", |it, _| {
        let chars = text_of(&it[0])?.chars();
        string(String::from_iter(chars.clone().skip(chars.count().saturating_sub(count(&it[1])?))))
    }),
    Model::total("INSTR", |it, _| {
        let found = lower(&it[0])?.find(&lower(&it[1])?);
        Some(Value::integer(found.map_or(0, |at| at as i64 + 1)))
    }),
    Model::total("SUBSTRING_INDEX", substring_index),
    Model::total("REVERSE", |it, _| string(String::from_iter(text_of(&it[0])?.chars().rev()))),
    Model::scalar("LPAD", IfAny, |it, _| pad(it, |text, padding| format!("{padding}{text}"))),
    Model::scalar("RPAD", IfAny, |it, _| pad(it, |text, padding| format!("{text}{padding}"))),
    Model::scalar("CONCAT_WS", OnlyIfAny, |it, _| match it {
        [Value::Null, ..] => Some(Value::Null),
        _ => string(Vec::from_iter(it[1..].iter().filter_map(text_of)).join(text_of(&it[0])?)),
    }),
    Model::scalar(ADD_SECONDS, IfAny, |it, ty| calendar::add_seconds(it, 1, ty)),
    Model::scalar(ADD_DAYS, IfAny, |it, ty| calendar::add_seconds(it, 86_400, ty)),
    Model::scalar(ADD_MONTHS, IfAny, calendar::add_months),
    Model::scalar(NOT_ZERO, IfAny, |it, _| Some(it[0].clone())),
    Model::total(SECONDS_BETWEEN, calendar::seconds_between),
    Model::total(MONTHS_BETWEEN, calendar::months_between),
    Model::total("LAST_DAY", calendar::last_day),
    Model::total(YEAR_MONTH, |it, _| calendar::number(&it[0], "%Y%m")),
    Model::total("WEEK", |it, _| calendar::number(&it[0], "%U")),
    Model::total(DAY_NAME, |it, _| string(calendar::format(&it[0], "%W")?)),
    Model::total(FORMAT, |it, _| string(calendar::format(&it[0], text_of(&it[1])?)?)),
    Model::aggregate(GROUP_CONCAT, group_concat),
];

/// A modelled call, or its value if the operands are constants.
pub(super) fn apply(name: &str, operands: Vec<Rex>, ty: DataType, site: &dyn Site) -> Rex {
    match Model::fold(ALL, name, &operands, ty) {
        Some(value) => Rex::literal(value, ty),
        None => site.opaque(name, operands, ty),
    }
}

/// The operands, if this is a call that passes through under this name.
pub(super) fn called<'r>(value: &'r Rex, name: &str) -> Option<&'r [Rex]> {
    matches!(value.kind(), RexKind::Call(op @ Op::User(_), _) if op.name() == name)
        .then(|| value.operands())
}

pub(super) fn test(op: Op, operands: impl IntoIterator<Item = Rex>) -> Rex {
    Rex::call(op, operands.into_iter().collect(), DataType::Boolean)
}

/// The value where the condition holds, and else NULL.
pub(super) fn guarded(condition: Rex, value: Rex) -> Rex {
    let ty = value.ty();
    Rex::call(Op::Case, vec![condition, value, Rex::literal(Value::Null, ty)], ty)
}

/// Whether an expression may be written twice.
pub(super) fn is_reusable(value: &Rex) -> bool {
    !value.is_volatile() && value.preorder().nth(200).is_none()
}

pub(super) fn text_of(value: &Value) -> Option<&str> {
    if let Value::String(text) = value { Some(text) } else { None }
}

/// A string of printable ASCII characters.
fn plain(value: &Value) -> Option<&str> {
    text_of(value).filter(|text| text.bytes().all(|byte| (b' '..=b'~').contains(&byte)))
}

fn lower(value: &Value) -> Option<String> {
    plain(value).map(str::to_ascii_lowercase)
}

/// A number of characters, which is none if it is negative.
fn count(value: &Value) -> Option<usize> {
    i32::try_from(value.as_integer()?).ok().map(|count| count.max(0) as usize)
}

fn string(text: impl Into<std::sync::Arc<str>>) -> Option<Value> {
    Some(Value::String(text.into()))
}

fn float(value: f64) -> Option<Value> {
    (value.is_normal() || value.to_bits() == 0).then_some(Value::Float(Float(value)))
}

/// The number, if it has at most so many digits after the point.
fn within(value: &Value, scale: u8) -> Option<Value> {
    let Value::Exact(number) = value else { return None };
    (number.digits()?.1 <= scale.into()).then(|| value.clone())
}

fn bits(operands: &[Value], combine: fn(u64, u64) -> u64) -> Option<Value> {
    let both = combine(operands[0].as_integer()? as u64, operands[1].as_integer()? as u64);
    Decimal::new(both.into(), 0).map(Value::Exact)
}

/// Rounds a float. Near a step, the last digits of what was computed before would decide.
fn at_scale(operands: &[Value], round: fn(f64) -> f64) -> Option<Value> {
    let factor = 10f64.powi(operands[1].as_integer().filter(|it| (0..10).contains(it))? as i32);
    let value = number::to_float(&operands[0]).ok()?;
    let scaled = value * factor;
    let is_sure = (value * 64.0).fract() == 0.0 || round(scaled - 1e-3) == round(scaled + 1e-3);
    float(round(scaled) / factor).filter(|_| is_sure && scaled.abs() < 1e12)
}

fn like(operands: &[Value], escape: &str) -> Option<Value> {
    (escape.len() == 1 && !escape.contains(|c: char| c.is_alphabetic() || "%_".contains(c)))
        .then_some(())?;
    text::like(&lower(&operands[0])?, &lower(&operands[1])?, escape).ok().map(Value::Boolean)
}

/// Only for patterns that ICU, which MySQL uses, reads as `regex_lite` does.
fn regexp(operands: &[Value], _: DataType) -> Option<Value> {
    let pattern = plain(&operands[1])?;
    let differs =
        ["(?", "&&", "--", "~~", "[]", "[^]", "[[", "[:", "*+", "++", "?+", "}+", "**", "{,"];
    let is_shared = |escaped: &str| {
        !escaped.starts_with(|c: char| {
            (c.is_alphanumeric() && !"dwsbDWS".contains(c)) || "<>".contains(c)
        })
    };
    let is_sure = !pattern.is_empty()
        && !differs.iter().any(|part| pattern.contains(part))
        && pattern.split('\\').skip(1).all(is_shared);
    let regex = RegexBuilder::new(is_sure.then_some(pattern)?)
        .case_insensitive(true)
        .size_limit(1 << 16)
        .build();
    Some(Value::Boolean(regex.ok()?.is_match(plain(&operands[0])?)))
}

fn substring(operands: &[Value], _: DataType) -> Option<Value> {
    let (chars, start) =
        (text_of(&operands[0])?.chars(), i32::try_from(operands[1].as_integer()?).ok()?);
    let first = i64::from(start) + if start < 0 { chars.clone().count() as i64 } else { -1 };
    let rest = chars.skip(usize::try_from(first).unwrap_or(usize::MAX));
    string(String::from_iter(rest.take(operands.get(2).map_or(Some(usize::MAX), count)?)))
}

fn substring_index(operands: &[Value], _: DataType) -> Option<Value> {
    let separator = plain(&operands[1]).filter(|it| it.len() == 1)?;
    let parts: Vec<_> = text_of(&operands[0])?.split(separator).collect();
    let wanted = i32::try_from(operands[2].as_integer()?).ok()?;
    let kept = (wanted.unsigned_abs() as usize).min(parts.len());
    string(if wanted < 0 { &parts[parts.len() - kept..] } else { &parts[..kept] }.join(separator))
}

fn pad(operands: &[Value], join: fn(&str, &str) -> String) -> Option<Value> {
    let (text, filler) = (plain(&operands[0])?, plain(&operands[2]).filter(|it| !it.is_empty())?);
    let length = usize::try_from(operands[1].as_integer()?).ok().filter(|it| *it < 1000)?;
    let padding: String = filler.chars().cycle().take(length.saturating_sub(text.len())).collect();
    string(join(&text[..length.min(text.len())], &padding))
}

/// Each row has a value, and a separator unless that is a comma. A longer result than 1,024 bytes is cut.
fn group_concat(rows: &[Vec<Value>], _: DataType) -> Option<Value> {
    let parts: Vec<_> = rows.iter().filter_map(|row| text_of(&row[0])).collect();
    if parts.is_empty() {
        return Some(Value::Null);
    }
    let joined = parts.join(rows[0].get(1).map_or(Some(","), text_of)?);
    (joined.len() <= 1024).then(|| string(joined))?
}
