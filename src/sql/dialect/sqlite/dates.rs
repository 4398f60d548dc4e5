//! What SQLite's date functions compute, for the spellings and modifiers on which its versions agree.

use std::sync::LazyLock;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use regex_lite::Regex;

use super::models::string;
use crate::plan::{Float, Value};

/// The text of a time with its modifiers.
pub(super) fn format(pattern: &str, operands: &[Value]) -> Option<Value> {
    let is_shared =
        |field: &str| field.starts_with(['Y', 'm', 'd', 'H', 'M', 'S', 'j', 'w', 'W', 's']);
    pattern.split('%').skip(1).all(is_shared).then_some(())?;
    moment(operands)?
        .map_or(Some(Value::Null), |at| string(at.and_utc().format(pattern).to_string()))
}

pub(super) fn julian_day(operands: &[Value]) -> Option<Value> {
    /// The milliseconds from the start of the Julian period to 1970.
    const EPOCH: i64 = 210_866_760_000_000;
    let days = |at: NaiveDateTime| (at.and_utc().timestamp_millis() + EPOCH) as f64 / 86_400_000.0;
    Some(moment(operands)?.map_or(Value::Null, |at| Value::Float(Float(days(at)))))
}

/// `Some(None)` if the value is surely no time.
fn moment(operands: &[Value]) -> Option<Option<NaiveDateTime>> {
    static ISO: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?$").ok());
    let start = match &operands[0] {
        Value::Timestamp(micros) => {
            DateTime::from_timestamp(micros.div_euclid(1_000_000), 0)?.naive_utc()
        }
        Value::String(text) if ISO.as_ref()?.is_match(text) => {
            let time = format!("{}:00", text.get(11..).unwrap_or("00:00"));
            text[..10]
                .parse::<NaiveDate>()
                .ok()?
                .and_time(time[..8].parse().ok().filter(|_| !time[6..].starts_with('6'))?)
        }
        Value::String(text) => {
            let may_be_time = Value::leading_number(text).is_some_and(|(_, rest)| {
                rest.chars().all(Value::is_blank)
                    || rest.starts_with(':')
                    || rest.matches('-').count() > 1
            });
            let is_word =
                ["now", "subsec", "subsecond"].iter().any(|it| text.eq_ignore_ascii_case(it));
            return (!may_be_time && !is_word).then_some(None);
        }
        _ => return None,
    };
    let end = operands[1..].iter().try_fold(start, modified)?;
    (1600..=9999).contains(&end.year()).then_some(Some(end))
}

fn modified(at: NaiveDateTime, modifier: &Value) -> Option<NaiveDateTime> {
    let Value::String(modifier) = modifier else { return None };
    let modifier = modifier.to_ascii_lowercase();
    let first = |day: Option<NaiveDate>| Some(day?.and_time(NaiveTime::MIN));
    let (count, unit) = match &*modifier {
        "start of day" => return first(Some(at.date())),
        "start of month" => return first(at.date().with_day(1)),
        "start of year" => return first(at.date().with_ordinal(1)),
        other => other.split_once(' ')?,
    };
    let count: i32 = count.parse::<i16>().ok()?.into();
    // A day that the month lacks carries over into the next.
    let months = |count: i32| {
        let month = at.year() * 12 + at.month0() as i32 + count;
        let day =
            NaiveDate::from_ymd_opt(month.div_euclid(12), month.rem_euclid(12) as u32 + 1, 1)?;
        day.and_time(at.time()).checked_add_signed(TimeDelta::days(at.day0().into()))
    };
    let seconds = match unit.strip_suffix('s').unwrap_or(unit) {
        "year" => return months(12 * count),
        "month" => return months(count),
        "day" => 86_400,
        "hour" => 3_600,
        "minute" => 60,
        "second" => 1,
        _ => return None,
    };
    at.checked_add_signed(TimeDelta::seconds(i64::from(count) * seconds))
}
