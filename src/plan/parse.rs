//! Reads values from text, in the spellings on which all engines agree.

use chrono::{NaiveDate, NaiveTime, Timelike};

use super::{DataType, Decimal, Float, Interval, Value};

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;

impl Value {
    /// The value of type `ty` that `text` spells, if it spells one and nothing need be rounded.
    pub(crate) fn parse(text: &str, ty: DataType) -> Option<Self> {
        if let DataType::Varchar(length) = ty {
            let fits = length.is_none_or(|length| text.chars().count() <= length as usize);
            return fits.then(|| Self::String(text.into()));
        }
        let text = text.trim_ascii();
        let float = |value: f64| value.is_finite().then_some(Self::Float(Float(value)));
        match ty {
            DataType::Boolean => match text.to_ascii_lowercase().as_str() {
                "t" | "true" | "y" | "yes" | "1" => Some(Self::Boolean(true)),
                "f" | "false" | "n" | "no" | "0" => Some(Self::Boolean(false)),
                _ => None,
            },
            _ if ty.is_integer() && text.contains('.') => None,
            _ if ty.is_exact() => {
                Self::parse_exact(text).map(|(value, _)| value).filter(|v| v.fits(ty))
            }
            DataType::Double => float(text.parse().ok()?),
            DataType::Real => float(text.parse::<f32>().ok()?.into()),
            DataType::Date => Some(Self::Date(instant(text)?.div_euclid(DAY).try_into().ok()?)),
            // Engines differ on what an offset does to a timestamp.
            DataType::Timestamp if text.contains('+') || text.matches('-').count() > 2 => None,
            DataType::Timestamp => instant(text).map(Self::Timestamp),
            DataType::Time => time(text).map(Self::Time),
            DataType::Interval => interval(text).map(Self::Interval),
            _ => None,
        }
    }

    /// The time that a text with a time zone spells, within a day. It serves estimates.
    pub(crate) fn about_instant(text: &str) -> Option<Self> {
        instant(text).or_else(|| instant(text.get(..19).or(text.get(..16))?)).map(Self::Timestamp)
    }

    /// A number without an exponent, and the type of a literal that is spelled so.
    pub(crate) fn parse_exact(text: &str) -> Option<(Self, DataType)> {
        if let Ok(value) = text.parse::<i64>() {
            let small = i32::try_from(value).is_ok();
            return Some((
                Self::integer(value),
                if small { DataType::Integer } else { DataType::BigInt },
            ));
        }
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let precision = whole.trim_start_matches('0').len() + fraction.len();
        if precision > 38 || whole.len() + fraction.len() == 0 {
            return None;
        }
        let mut mantissa = 0;
        for digit in whole.chars().chain(fraction.chars()) {
            mantissa = mantissa * 10 + i128::from(digit.to_digit(10)?);
        }
        let mantissa = if text.starts_with('-') { -mantissa } else { mantissa };
        let ty = DataType::Decimal(precision.max(1) as u8, fraction.len() as u8);
        Some((Self::Exact(Decimal::new(mantissa, fraction.len() as u32)?), ty))
    }

    /// Whether this is an exact number that `ty` holds without rounding.
    pub(crate) fn fits(&self, ty: DataType) -> bool {
        let within = |bits: u32| {
            self.as_integer().is_some_and(|value| matches!(value >> (bits - 1), 0 | -1))
        };
        match (self, ty.finite()) {
            (_, DataType::TinyInt) => within(8),
            (_, DataType::SmallInt) => within(16),
            (_, DataType::Integer) => within(32),
            (_, DataType::BigInt) => within(64),
            (Self::Exact(exact), DataType::HugeInt) => exact.0.is_integer(),
            (Self::Exact(_), DataType::Numeric) => true,
            (Self::Exact(exact), _) => {
                exact.digits().zip(ty.digits()).is_some_and(|((mantissa, used), (whole, scale))| {
                    let length = mantissa.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1);
                    used <= scale.into() && length <= u32::from(whole) + used
                })
            }
            _ => false,
        }
    }
}

/// Reads `HH:MM[:SS[.ffffff]]` as microseconds since midnight.
fn time(text: &str) -> Option<i64> {
    let forms = ["%H:%M:%S%.f", "%H:%M"];
    let time = forms.iter().find_map(|form| NaiveTime::parse_from_str(text, form).ok())?;
    let nanos = i64::from(time.nanosecond());
    (nanos % 1000 == 0 && nanos < 1000 * SECOND)
        .then(|| i64::from(time.num_seconds_from_midnight()) * SECOND + nanos / 1000)
}

/// Reads an ISO date with an optional time. An offset in hours is ignored, as in PostgreSQL.
fn instant(text: &str) -> Option<i64> {
    let (date, rest) = text.split_once([' ', 'T']).unwrap_or((text, ""));
    let mut fields = date.splitn(3, '-');
    // A shorter year would be read by the session's date style.
    let year = fields.next().filter(|year| year.len() == 4)?.parse().ok().filter(|y| *y > 0)?;
    let day =
        NaiveDate::from_ymd_opt(year, fields.next()?.parse().ok()?, fields.next()?.parse().ok()?)?;
    let (clock, offset) = rest.split_once(['+', '-']).unwrap_or((rest, "0"));
    offset.parse::<u8>().ok().filter(|hours| *hours < 16)?;
    let clock = if clock.trim().is_empty() { 0 } else { time(clock.trim())? };
    Some(day.and_time(NaiveTime::MIN).and_utc().timestamp_micros() + clock)
}

/// Reads numbers of units and an optional clock time, as in `1 year 2 days 03:00`.
fn interval(text: &str) -> Option<Interval> {
    let mut words = text.split_ascii_whitespace().peekable();
    words.peek()?;
    let (mut months, mut days, mut micros) = (0i128, 0i128, 0i128);
    while let Some(word) = words.next() {
        if word.contains(':') {
            micros += i128::from(match word.strip_prefix('-') {
                Some(clock) => -time(clock)?,
                None => time(word)?,
            });
            continue;
        }
        let (count, unit) = match word.find(|c: char| c.is_ascii_alphabetic()) {
            Some(at) => word.split_at(at),
            None => (word, words.next()?),
        };
        let unit = unit.to_ascii_lowercase();
        let (total, size) = match unit.strip_suffix('s').unwrap_or(&unit) {
            "year" => (&mut months, 12),
            "month" | "mon" => (&mut months, 1),
            "week" => (&mut days, 7),
            "day" => (&mut days, 1),
            "hour" => (&mut micros, 3600 * SECOND),
            "minute" | "min" => (&mut micros, 60 * SECOND),
            "second" | "sec" => (&mut micros, SECOND),
            "millisecond" => (&mut micros, 1000),
            "microsecond" => (&mut micros, 1),
            _ => return None,
        };
        let (Value::Exact(count), _) = Value::parse_exact(count)? else { return None };
        // Engines spread a fraction of a day or more over the smaller units, each in its own way.
        if !count.0.is_integer() && size < 1000 {
            return None;
        }
        let scaled = i128::from(i64::try_from(*count.0.numer()).ok()?) * i128::from(size);
        if scaled % count.0.denom() != 0 {
            return None;
        }
        *total += scaled / count.0.denom();
    }
    Some(Interval {
        months: months.try_into().ok()?,
        days: days.try_into().ok()?,
        micros: micros.try_into().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_rounded() {
        assert_eq!(Value::parse(" 127", DataType::TinyInt), Some(Value::integer(127)));
        assert_eq!(Value::parse("128", DataType::TinyInt), None);
        assert_eq!(Value::parse("1.25", DataType::Decimal(3, 1)), None);
        assert_eq!(Value::parse("10.0", DataType::Decimal(2, 1)), None);
        assert_eq!(Value::parse("abc", DataType::Varchar(Some(2))), None);
    }

    #[test]
    fn dates_and_intervals() {
        assert_eq!(Value::parse("1970-1-02 +08", DataType::Date), Some(Value::Date(1)));
        assert_eq!(Value::parse("01-02-03", DataType::Date), None);
        let expected = Interval { months: 12, days: -2, micros: 5400 * SECOND };
        let read = Value::parse("1 year -2 days 1.5 hours", DataType::Interval);
        assert_eq!(read, Some(Value::Interval(expected)));
        assert_eq!(Value::parse("1.5 days", DataType::Interval), None);
    }
}
