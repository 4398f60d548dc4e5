//! Dates, times and intervals, within the years 1 to 9999 on which engines agree.

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use num_rational::Ratio;

use super::number::Exact;
use super::{Eval, EvalError, OPERANDS};
use crate::plan::{DataType, Interval, Op, Value};

const SECOND: i64 = 1_000_000;
/// The microseconds of a day.
pub(crate) const DAY: i64 = 86_400 * SECOND;
const RANGE: EvalError = EvalError::Unsupported("a date or interval out of range");
const FIELD: EvalError = EvalError::Unsupported("this field of a date or time");

/// Microseconds since 1970. The least and the greatest number stand for the infinities.
pub(crate) fn instant(value: &Value) -> Eval<i64> {
    match value {
        Value::Date(i32::MAX) => Ok(i64::MAX),
        Value::Date(i32::MIN) => Ok(i64::MIN),
        Value::Date(days) => i64::from(*days).checked_mul(DAY).ok_or(RANGE),
        Value::Timestamp(micros) => Ok(*micros),
        _ => Err(OPERANDS),
    }
}

pub(crate) fn is_infinite(value: &Value) -> bool {
    matches!(value, Value::Date(i32::MIN | i32::MAX) | Value::Timestamp(i64::MIN | i64::MAX))
}

/// The length by which intervals compare: a month counts as 30 days.
pub(super) fn span(interval: Interval) -> i128 {
    (i128::from(interval.months) * 30 + i128::from(interval.days)) * i128::from(DAY)
        + i128::from(interval.micros)
}

pub(crate) fn civil(micros: i64) -> Eval<NaiveDateTime> {
    let time = DateTime::from_timestamp_micros(micros).ok_or(RANGE)?.naive_utc();
    if (1..=9999).contains(&time.year()) { Ok(time) } else { Err(RANGE) }
}

fn micros(time: NaiveDateTime) -> i64 {
    time.and_utc().timestamp_micros()
}

/// The instant as a date, a time of day or a timestamp.
pub(crate) fn at_type(micros: i64, ty: DataType) -> Eval<Value> {
    civil(micros)?;
    match ty {
        DataType::Date => Ok(Value::Date(micros.div_euclid(DAY) as i32)),
        DataType::Time => Ok(Value::Time(micros.rem_euclid(DAY))),
        DataType::Timestamp => Ok(Value::Timestamp(micros)),
        _ => Err(OPERANDS),
    }
}

pub(crate) fn shift(from: i64, by: Interval) -> Eval<i64> {
    let (time, months) = (civil(from)?, Months::new(by.months.unsigned_abs()));
    let time = if by.months < 0 {
        time.checked_sub_months(months)
    } else {
        time.checked_add_months(months)
    };
    let days = i64::from(by.days).checked_mul(DAY).ok_or(RANGE)?;
    micros(time.ok_or(RANGE)?).checked_add(days).and_then(|t| t.checked_add(by.micros)).ok_or(RANGE)
}

/// `base + factor * step`, unit by unit.
fn add_multiple(base: Interval, factor: i64, step: Interval) -> Eval<Interval> {
    let unit = |base: i64, step: i64| step.checked_mul(factor)?.checked_add(base);
    let narrow = |base: i32, step: i32| i32::try_from(unit(base.into(), step.into())?).ok();
    Ok(Interval {
        months: narrow(base.months, step.months).ok_or(RANGE)?,
        days: narrow(base.days, step.days).ok_or(RANGE)?,
        micros: unit(base.micros, step.micros).ok_or(RANGE)?,
    })
}

pub(super) fn arithmetic(op: Op, left: &Value, right: &Value, ty: DataType) -> Eval<Value> {
    use Value::{Date, Exact, Time, Timestamp};
    let sign = if op == Op::Subtract { -1 } else { 1 };
    let times = |factor, step| add_multiple(Interval::default(), factor, step);
    match (op, left, right) {
        _ if is_infinite(left) || is_infinite(right) => Err(RANGE),
        (Op::Multiply, Value::Interval(step), factor)
        | (Op::Multiply, factor, Value::Interval(step)) => {
            times(factor.as_integer().ok_or(OPERANDS)?, *step).map(Value::Interval)
        }
        (Op::Add | Op::Subtract, Value::Interval(base), Value::Interval(step)) => {
            add_multiple(*base, sign, *step).map(Value::Interval)
        }
        (Op::Add, Value::Interval(_) | Exact(_), Date(_) | Time(_) | Timestamp(_)) => {
            arithmetic(op, right, left, ty)
        }
        (Op::Add | Op::Subtract, Date(_) | Timestamp(_), Value::Interval(step)) => {
            let is_open = ty == DataType::Unknown && matches!(left, Timestamp(_));
            at_type(
                shift(instant(left)?, times(sign, *step)?)?,
                if is_open { DataType::Timestamp } else { ty },
            )
        }
        (Op::Add | Op::Subtract, Time(time), Value::Interval(step)) => {
            Ok(Time((time + sign * (step.micros % DAY)).rem_euclid(DAY)))
        }
        (Op::Add | Op::Subtract, Date(_), Exact(_)) => {
            let days = times(
                right.as_integer().ok_or(OPERANDS)?,
                Interval { months: 0, days: 1, micros: 0 },
            )?;
            at_type(shift(instant(left)?, times(sign, days)?)?, ty)
        }
        (Op::Subtract, Date(left), Date(right)) if ty.is_integer() => {
            Ok(Value::integer(i64::from(*left) - i64::from(*right)))
        }
        (Op::Subtract, Date(_) | Timestamp(_), Date(_) | Timestamp(_))
            if ty == DataType::Interval =>
        {
            let gap = instant(left)?.checked_sub(instant(right)?).ok_or(RANGE)?;
            Ok(Value::Interval(Interval { months: 0, days: (gap / DAY) as i32, micros: gap % DAY }))
        }
        (Op::Subtract, Time(left), Time(right)) => {
            Ok(Value::Interval(Interval { months: 0, days: 0, micros: left - right }))
        }
        _ => Err(OPERANDS),
    }
}

pub(crate) fn extract(field: &str, value: &Value) -> Eval<Exact> {
    let at = match (value, field) {
        (Value::Interval(interval), "year") => return Ok(i128::from(interval.months / 12).into()),
        (Value::Interval(interval), "month") => return Ok(i128::from(interval.months % 12).into()),
        (Value::Interval(interval), "day") => return Ok(i128::from(interval.days).into()),
        (Value::Time(time), "hour" | "minute" | "second" | "epoch") => *time,
        (Value::Date(_), "hour" | "minute" | "second") => return Err(FIELD),
        _ => instant(value)?,
    };
    let time = civil(at)?;
    let whole: i64 = match field {
        "millennium" => ((time.year() + 999) / 1000).into(),
        "century" => ((time.year() + 99) / 100).into(),
        "decade" => (time.year() / 10).into(),
        "year" => time.year().into(),
        "isoyear" => time.iso_week().year().into(),
        "quarter" => (time.month0() / 3 + 1).into(),
        "month" => time.month().into(),
        "week" => time.iso_week().week().into(),
        "day" => time.day().into(),
        "dow" => time.weekday().num_days_from_sunday().into(),
        "isodow" => time.weekday().number_from_monday().into(),
        "doy" => time.ordinal().into(),
        "hour" => time.hour().into(),
        "minute" => time.minute().into(),
        "second" => return Ok(Ratio::new(at.rem_euclid(60 * SECOND).into(), SECOND.into())),
        "epoch" => return Ok(Ratio::new(at.into(), SECOND.into())),
        _ => return Err(FIELD),
    };
    Ok(i128::from(whole).into())
}

pub(crate) fn truncate(unit: &str, at: i64) -> Eval<i64> {
    let time = civil(at)?;
    let first_of = |month| {
        let day = NaiveDate::from_ymd_opt(time.year(), month, 1).ok_or(RANGE)?;
        Ok(micros(day.and_time(NaiveTime::MIN)))
    };
    let floor = |step: i64| at - at.rem_euclid(step);
    match unit {
        "year" => first_of(1),
        "quarter" => first_of(time.month0() / 3 * 3 + 1),
        "month" => first_of(time.month()),
        "week" => Ok(floor(DAY) - DAY * i64::from(time.weekday().num_days_from_monday())),
        "day" => Ok(floor(DAY)),
        "hour" => Ok(floor(3600 * SECOND)),
        "minute" => Ok(floor(60 * SECOND)),
        "second" => Ok(floor(SECOND)),
        _ => Err(FIELD),
    }
}

/// `HH:MM:SS`, with the fraction's digits if there are any.
pub(super) fn format_time(micros: i64) -> String {
    let (seconds, fraction) = (micros / SECOND, micros % SECOND);
    let text =
        format!("{:02}:{:02}:{:02}.{fraction:06}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
