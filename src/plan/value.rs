//! Constants. The derived equality and order are structural; SQL's comparison is in `eval`.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use chrono::{DateTime, Datelike, NaiveDate};
use num_rational::Ratio;

/// A SQL value. Its type is held beside it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Value {
    /// NULL, of any type.
    Null,
    /// A truth value.
    Boolean(bool),
    /// A value of any integer or decimal type.
    Exact(Decimal),
    /// A value of either floating-point type.
    Float(Float),
    /// A string; also a value of a type that passes through.
    String(Arc<str>),
    /// Days since 1970-01-01.
    Date(i32),
    /// Microseconds since midnight.
    Time(i64),
    /// Microseconds since 1970-01-01 00:00:00.
    Timestamp(i64),
    /// A length of time.
    Interval(Interval),
    /// An array or a row. Only a witness holds one.
    List(Arc<[Value]>),
    /// A JSON document. Only a witness holds one.
    Json(Arc<str>),
    /// A value in a witness that was not computed, and may be NULL. Two with one number, other than 0,
    /// are the same.
    Uncomputed(u64),
}

impl Value {
    /// A value that was not computed, and is not known to equal any other.
    pub(crate) const UNCOMPUTED: Self = Self::Uncomputed(0);

    pub(crate) fn is_uncomputed(&self) -> bool {
        matches!(self, Self::Uncomputed(_))
    }

    /// Whether this is a date or timestamp outside the years 1 to 9999.
    pub(crate) fn is_distant_date(&self) -> bool {
        let year = match self {
            Self::Date(days) => NaiveDate::from_epoch_days(*days).map(|day| day.year()),
            Self::Timestamp(micros) => DateTime::from_timestamp_micros(*micros).map(|at| at.year()),
            _ => return false,
        };
        !year.is_some_and(|year| (1..=9999).contains(&year))
    }

    /// An integer value.
    pub fn integer(value: i64) -> Self {
        Self::Exact(Decimal(Ratio::from_integer(value.into())))
    }

    /// Whether this is NULL.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The value as an integer, if it is a whole number that fits.
    pub fn as_integer(&self) -> Option<i64> {
        match self {
            Self::Exact(Decimal(ratio)) if ratio.is_integer() => (*ratio.numer()).try_into().ok(),
            _ => None,
        }
    }
}

/// An exact number. It is a fraction, so that averages and quotients lose nothing; the scale at
/// which it prints belongs to its type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Decimal(pub(crate) Ratio<i128>);

impl Decimal {
    /// `mantissa / 10^scale`, or `None` if the scale exceeds 38.
    pub fn new(mantissa: i128, scale: u32) -> Option<Self> {
        Some(Self(Ratio::new(mantissa, 10i128.checked_pow(scale)?)))
    }

    /// The mantissa and the least scale that give this number, if it has a finite decimal form.
    pub fn digits(self) -> Option<(i128, u32)> {
        let (numerator, denominator) = (*self.0.numer(), *self.0.denom());
        let scale = (0..=38).find(|scale| 10i128.pow(*scale) % denominator == 0)?;
        Some((numerator.checked_mul(10i128.pow(scale) / denominator)?, scale))
    }
}

/// A float that compares by its bits, so `0.0` is not `-0.0`.
#[derive(Debug, Clone, Copy)]
pub struct Float(pub f64);

impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Float {}

impl Ord for Float {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Float {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Float {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

/// A length of time, in the three units that do not convert into each other.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Interval {
    /// Whole months.
    pub months: i32,
    /// Whole days.
    pub days: i32,
    /// Microseconds.
    pub micros: i64,
}
