//! Functions on dates and times. An instant is its local time in the session.

use chrono::{Datelike, NaiveDate};

use super::text;
use crate::eval::cast;
use crate::eval::temporal::{self, DAY};
use crate::plan::{DataType, Decimal, Interval, Value};

/// How a format spells the year, month, day, hour, minute and second.
type Fields = [&'static str; 6];

pub(super) const STRFTIME: Fields = ["%Y", "%m", "%d", "%H", "%M", "%S"];
pub(super) const TO_CHAR: Fields = ["YYYY", "MM", "DD", "HH24", "MI", "SS"];
pub(super) const JAVA: Fields = ["yyyy", "MM", "dd", "HH", "mm", "ss"];

/// The microseconds since 1970 of a time in the years on whose calendar engines agree.
fn micros(value: &Value) -> Option<i64> {
    let at = temporal::instant(value).ok()?;
    (temporal::civil(at).ok()?.year() >= 1600).then_some(at)
}

pub(super) fn truncate(args: &[Value]) -> Option<Value> {
    let [unit, time] = args else { return None };
    temporal::truncate(&text::of(unit)?.to_ascii_lowercase(), micros(time)?)
        .ok()
        .map(Value::Timestamp)
}

pub(super) fn field(name: &str, time: &Value, ty: DataType) -> Option<Value> {
    let name = name.to_ascii_lowercase();
    if ["epoch", "second"].contains(&&*name) && !matches!(time, Value::String(_)) {
        return Some(Value::UNCOMPUTED);
    }
    ["year", "quarter", "month", "week", "day", "dow", "hour", "minute"]
        .contains(&&*name)
        .then_some(())?;
    let time = Value::Timestamp(micros(time)?);
    cast(&Value::Exact(Decimal(temporal::extract(&name, &time).ok()?)), DataType::BigInt, ty).ok()
}

/// How many starts of a unit lie between two times.
pub(super) fn boundaries(args: &[Value]) -> Option<Value> {
    let [unit, from, to] = args else { return None };
    let unit = text::of(unit)?.to_ascii_lowercase();
    let count = |time: &Value| {
        let quoted = || Value::parse(text::of(time).filter(|it| it.len() == 10)?, DataType::Date);
        let at = micros(time).or_else(|| micros(&quoted()?))?;
        let day = temporal::civil(at).ok()?;
        let months = i64::from(day.year()) * 12 + i64::from(day.month0());
        Some(match unit.strip_suffix('s').unwrap_or(&unit) {
            "year" => months / 12,
            "quarter" => months / 3,
            "month" => months,
            "day" => at.div_euclid(DAY),
            "hour" => at.div_euclid(DAY / 24),
            "minute" => at.div_euclid(60_000_000),
            "second" => at.div_euclid(1_000_000),
            _ => return None,
        })
    };
    let is_other = || ["week", "weeks"].contains(&&*unit) && micros(from).and(micros(to)).is_some();
    match count(from).zip(count(to)) {
        Some((from, to)) => Some(Value::integer(to - from)),
        None => is_other().then_some(Value::UNCOMPUTED),
    }
}

pub(super) fn format(time: &Value, pattern: &Value, fields: Fields) -> Option<Value> {
    let (time, mut rest) = (temporal::civil(micros(time)?).ok()?, text::of(pattern)?);
    let mut written = String::new();
    while let Some(next) = rest.chars().next() {
        let mut found = fields.iter().zip(STRFTIME);
        // A letter more would make it another field, such as the month's name.
        let is_whole = |field: &str, after: &str| !after.starts_with(&field[field.len() - 1..]);
        match found.find_map(|(own, field)| {
            Some((rest.strip_prefix(own).filter(|it| is_whole(own, it))?, field))
        }) {
            Some((after, field)) => {
                (rest, written) = (after, written + &time.format(field).to_string())
            }
            None if "-/: ".contains(next) => {
                (rest, written) = (&rest[1..], format!("{written}{next}"))
            }
            None => return Some(Value::UNCOMPUTED),
        }
    }
    (!written.is_empty()).then(|| Value::String(written.into()))
}

pub(super) fn make_date(args: &[Value]) -> Option<Value> {
    let part = |at: usize| u16::try_from(args.get(at)?.as_integer()?).ok();
    let year = part(0).filter(|year| (1600..=9999).contains(year))?;
    let day = NaiveDate::from_ymd_opt(year.into(), part(1)?.into(), part(2)?.into())?;
    Some(Value::Date(day.to_epoch_days()))
}

fn months_later(at: i64, months: i64, days: i32) -> Option<Value> {
    let step = Interval { months: months.try_into().ok()?, days, micros: 0 };
    temporal::at_type(temporal::shift(at, step).ok()?, DataType::Date).ok()
}

pub(super) fn add_months(args: &[Value]) -> Option<Value> {
    months_later(micros(args.first()?)?, args.get(1)?.as_integer()?, 0)
}

pub(super) fn last_day(args: &[Value]) -> Option<Value> {
    months_later(temporal::truncate("month", micros(args.first()?)?).ok()?, 1, -1)
}

/// It rests on the session's zone, but cannot fail for a zone that surely exists.
pub(super) fn in_zone(args: &[Value]) -> Option<Value> {
    let zone = text::of(args.get(1)?)?;
    (zone.eq_ignore_ascii_case("UTC") || zone.contains('/')).then_some(Value::UNCOMPUTED)
}
