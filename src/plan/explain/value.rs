//! Constants as SQL would spell them.

use std::fmt;

use chrono::{DateTime, NaiveDate};

use crate::plan::{Decimal, Interval, Value};

const MICROS_PER_SECOND: u64 = 1_000_000;

/// Plain digits, or `numerator/denominator` if there is no finite decimal form.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((mantissa, scale)) = self.digits() else { return self.0.fmt(f) };
        if scale == 0 {
            return mantissa.fmt(f);
        }
        let (sign, unit) = (if mantissa < 0 { "-" } else { "" }, 10u128.pow(scale));
        let (whole, part) = (mantissa.unsigned_abs() / unit, mantissa.unsigned_abs() % unit);
        write!(f, "{sign}{whole}.{part:0width$}", width = scale as usize)
    }
}

/// Its parts that are not zero, as in `3 months 1 days 02:00:00`.
impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if self.months != 0 {
            parts.push(format!("{} months", self.months));
        }
        if self.days != 0 {
            parts.push(format!("{} days", self.days));
        }
        if self.micros != 0 || parts.is_empty() {
            parts.push(clock(self.micros));
        }
        f.write_str(&parts.join(" "))
    }
}

/// A literal, such as `1.5`, `'it''s'` or `DATE '1998-12-01'`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => f.write_str(if *value { "TRUE" } else { "FALSE" }),
            Self::Exact(number) => number.fmt(f),
            Self::Float(number) => write!(f, "{:e}", number.0),
            Self::String(text) => write!(f, "'{}'", text.replace('\'', "''")),
            Self::Date(days) => write!(f, "DATE '{}'", date(*days)),
            Self::Time(micros) => write!(f, "TIME '{}'", clock(*micros)),
            Self::Timestamp(micros) => write!(f, "TIMESTAMP '{}'", timestamp(*micros)),
            Self::Interval(interval) => write!(f, "INTERVAL '{interval}'"),
            Self::List(items) => {
                write!(f, "[{}]", Vec::from_iter(items.iter().map(Self::to_string)).join(", "))
            }
            Self::Json(text) => Self::String(text.clone()).fmt(f),
            Self::Uncomputed(_) => f.write_str("?"),
        }
    }
}

pub(super) fn date(days: i32) -> String {
    NaiveDate::from_epoch_days(days).map_or_else(|| format!("day {days}"), |date| date.to_string())
}

pub(super) fn timestamp(micros: i64) -> String {
    match DateTime::from_timestamp_micros(micros) {
        Some(moment) => moment.naive_utc().to_string(),
        None => format!("microsecond {micros}"),
    }
}

pub(super) fn clock(micros: i64) -> String {
    let sign = if micros < 0 { "-" } else { "" };
    let seconds = micros.unsigned_abs() / MICROS_PER_SECOND;
    let whole = format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    match micros.unsigned_abs() % MICROS_PER_SECOND {
        0 => whole,
        fraction => format!("{whole}.{fraction:06}").trim_end_matches('0').to_owned(),
    }
}
