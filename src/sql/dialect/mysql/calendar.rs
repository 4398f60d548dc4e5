//! What MySQL's functions on dates compute, within the years 1000 to 9999 that it supports.

use std::sync::LazyLock;

use chrono::{
    DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike,
};
use regex_lite::Regex;

use crate::plan::{DataType, Value};

/// The date or timestamp that a text spells in one of the usual ways.
pub(super) fn parse(text: &str) -> Option<Value> {
    static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let day = r"(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)(?:[ T](\d\d?):(\d\d?)(?::(\d\d?))?)?|(\d\d)(\d\d))";
        Regex::new(&format!("^ *{day} *$")).ok()
    });
    let found = FORM.as_ref()?.captures(text)?;
    let parts: Vec<u32> =
        found.iter().skip(1).flatten().filter_map(|it| it.as_str().parse().ok()).collect();
    let part = |at: usize| parts.get(at).copied().unwrap_or(0);
    let day = NaiveDate::from_ymd_opt(part(0) as i32, part(1), part(2))?;
    value(
        day.and_hms_opt(part(3), part(4), part(5))?,
        if parts.len() > 3 { DataType::Timestamp } else { DataType::Date },
    )
}

pub(super) fn civil(value: &Value) -> Option<NaiveDateTime> {
    let at = match value {
        Value::Date(days) => NaiveDate::from_epoch_days(*days)?.and_time(NaiveTime::MIN),
        Value::Timestamp(micros) => DateTime::from_timestamp_micros(*micros)?.naive_utc(),
        _ => return None,
    };
    Some(at).filter(|at| is_supported(*at) && at.nanosecond() == 0)
}

fn is_supported(at: NaiveDateTime) -> bool {
    (1000..=9999).contains(&at.year())
}

fn value(at: NaiveDateTime, ty: DataType) -> Option<Value> {
    is_supported(at).then(|| match ty {
        DataType::Date => Value::Date(at.date().to_epoch_days()),
        _ => Value::Timestamp(at.and_utc().timestamp_micros()),
    })
}

/// A moment that was moved. After the year 9999 it is NULL.
fn moved(at: NaiveDateTime, ty: DataType) -> Option<Value> {
    if at.year() > 9999 { Some(Value::Null) } else { value(at, ty) }
}

pub(super) fn add_seconds(operands: &[Value], size: i64, ty: DataType) -> Option<Value> {
    let step = TimeDelta::try_seconds(operands[1].as_integer()?.checked_mul(size)?)?;
    moved(civil(&operands[0])?.checked_add_signed(step)?, ty)
}

pub(super) fn add_months(operands: &[Value], ty: DataType) -> Option<Value> {
    let (at, count) = (civil(&operands[0])?, i32::try_from(operands[1].as_integer()?).ok()?);
    let months = Months::new(count.unsigned_abs());
    moved(
        if count < 0 { at.checked_sub_months(months) } else { at.checked_add_months(months) }?,
        ty,
    )
}

pub(super) fn seconds_between(operands: &[Value], _: DataType) -> Option<Value> {
    Some(Value::integer((civil(&operands[1])? - civil(&operands[0])?).num_seconds()))
}

/// The whole months from the first moment to the second.
pub(super) fn months_between(operands: &[Value], _: DataType) -> Option<Value> {
    let (from, to) = (civil(&operands[0])?, civil(&operands[1])?);
    let (first, last) = (from.min(to), from.max(to));
    let month = |at: NaiveDateTime| i64::from(at.year()) * 12 + i64::from(at.month());
    let is_short = (last.day(), last.time()) < (first.day(), first.time());
    let months = month(last) - month(first) - i64::from(is_short);
    Some(Value::integer(if to < from { -months } else { months }))
}

pub(super) fn last_day(operands: &[Value], _: DataType) -> Option<Value> {
    let at = civil(&operands[0])?;
    value(at.with_day(at.num_days_in_month().into())?, DataType::Date)
}

/// The text of a moment under a pattern of DATE_FORMAT.
pub(super) fn format(at: &Value, pattern: &str) -> Option<String> {
    let (at, mut chars, mut text) = (civil(at)?, pattern.chars(), String::new());
    while let Some(next) = chars.next() {
        if next != '%' {
            text.push(next);
            continue;
        }
        let field = match chars.next()? {
            'M' => "%B".into(),
            'W' => "%A".into(),
            'c' => "%-m".into(),
            'e' => "%-d".into(),
            'k' => "%-H".into(),
            'l' => "%-I".into(),
            'h' => "%I".into(),
            'i' => "%M".into(),
            's' => "%S".into(),
            'v' => "%V".into(),
            'x' => "%G".into(),
            same if "YymdHISTUabjpw%".contains(same) => format!("%{same}"),
            _ => return None,
        };
        text += &at.format(&field).to_string();
    }
    Some(text)
}

/// The number that a pattern of DATE_FORMAT spells.
pub(super) fn number(at: &Value, pattern: &str) -> Option<Value> {
    format(at, pattern)?.parse().ok().map(Value::integer)
}

/// The first and the last day whose text under this pattern is the one given.
pub(super) fn period(pattern: &str, text: &str) -> Option<[Value; 2]> {
    let (rest, months) = match pattern {
        "%Y" => ("-01-01", 12),
        "%Y-%m" | "%Y/%m" => ("-01", 1),
        "%Y%m" => ("01", 1),
        "%Y-%m-%d" | "%Y%m%d" => ("", 0),
        _ => return None,
    };
    let first = parse(&format!("{text}{rest}"))
        .filter(|it| format(it, pattern).is_some_and(|it| it == text))?;
    let next = civil(&first)?.checked_add_months(Months::new(months))?;
    Some([first, value(next - TimeDelta::days(i64::from(months > 0)), DataType::Date)?])
}
