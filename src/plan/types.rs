//! The types of columns and expressions. Nullability is no part of a type.

use std::fmt;
use std::sync::LazyLock;

use super::{Description, Equality, Shape};

/// A SQL type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DataType {
    /// The type of a bare `NULL` that nothing gave a type.
    Null,
    /// TRUE or FALSE.
    Boolean,
    /// An 8-bit integer.
    TinyInt,
    /// A 16-bit integer.
    SmallInt,
    /// A 32-bit integer.
    Integer,
    /// A 64-bit integer.
    BigInt,
    /// A 128-bit integer.
    HugeInt,
    /// An exact number with a precision (at most 38) and a scale.
    Decimal(u8, u8),
    /// An exact number of no fixed scale, such as an average. Equal values may print differently.
    Numeric,
    /// A [`Decimal`](Self::Decimal) or NaN. NaN equals itself and sorts above all.
    ExtendedDecimal(u8, u8),
    /// A [`Numeric`](Self::Numeric), NaN or an infinity. A quotient, average or variance of this type
    /// is rounded to digits that the engine chooses from those of its operands.
    ExtendedNumeric,
    /// A 32-bit float.
    Real,
    /// A 64-bit float.
    Double,
    /// An unpadded string that compares by bytes, with its greatest length in characters.
    Varchar(Option<u32>),
    /// A calendar day, or an infinity.
    Date,
    /// A time of day.
    Time,
    /// A day and a time without a zone, or an infinity.
    Timestamp,
    /// Months, days and microseconds.
    Interval,
    /// The result of an undeclared function: it meets every type, and nothing is assumed of it.
    Unknown,
    /// A type whose values isoplan does not compute with, such as UUID, JSON, an array or a padded
    /// string. Nothing is assumed of it but what its description says.
    Other(&'static Description),
}

impl DataType {
    /// A string of any length.
    pub const TEXT: Self = Self::Varchar(None);

    /// VARCHAR without a length, where an engine tells it from [`TEXT`](Self::TEXT).
    pub const VARCHAR: Self = Self::Varchar(Some(u32::MAX));

    /// A type of which nothing is known but its name.
    pub fn named(name: &str) -> Self {
        Description::new(name, Shape::Unknown).into()
    }

    /// An instant whose calendar fields depend on the session's time zone.
    pub fn timestamp_tz() -> Self {
        static TYPE: LazyLock<DataType> =
            LazyLock::new(|| Description::new("TIMESTAMPTZ", Shape::Instant).into());
        *TYPE
    }

    /// What a value of a type that passes through is made of.
    pub fn shape(self) -> Option<&'static Shape> {
        if let Self::Other(description) = self { Some(&description.shape) } else { None }
    }

    /// Whether this is a decimal type that also holds NaN.
    pub fn is_extended(self) -> bool {
        matches!(self, Self::ExtendedDecimal(..) | Self::ExtendedNumeric)
    }

    /// The type of this one's values that are numbers.
    #[must_use]
    pub fn finite(self) -> Self {
        match self {
            Self::ExtendedDecimal(precision, scale) => Self::Decimal(precision, scale),
            Self::ExtendedNumeric => Self::Numeric,
            _ => self,
        }
    }

    /// This type, with NaN and the infinities if it is a decimal one and `extended` holds.
    #[must_use]
    pub fn extended_if(self, extended: bool) -> Self {
        match self {
            Self::Decimal(precision, scale) if extended => Self::ExtendedDecimal(precision, scale),
            Self::Numeric if extended => Self::ExtendedNumeric,
            _ => self,
        }
    }

    /// Whether this is one of the integer types.
    pub fn is_integer(self) -> bool {
        matches!(
            self,
            Self::TinyInt | Self::SmallInt | Self::Integer | Self::BigInt | Self::HugeInt
        )
    }

    /// Whether this is an integer or decimal type.
    pub fn is_exact(self) -> bool {
        self.is_integer() || matches!(self.finite(), Self::Decimal(..) | Self::Numeric)
    }

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Real | Self::Double)
    }

    /// Whether this is an exact or floating-point number type.
    pub fn is_number(self) -> bool {
        self.is_exact() || self.is_float()
    }

    /// Whether isoplan cannot compute with this type's values.
    pub fn is_opaque(self) -> bool {
        matches!(self, Self::Unknown | Self::Other(_))
    }

    /// Whether this is a string type.
    pub fn is_string(self) -> bool {
        matches!(self, Self::Varchar(_))
    }

    /// What `=` says of two values of this type.
    pub fn equality(self) -> Equality {
        match self.finite() {
            Self::Numeric | Self::Real | Self::Double | Self::Interval => Equality::Equivalence,
            Self::Unknown => Equality::Unknown,
            Self::Other(description) => description.equality,
            _ => Equality::Identity,
        }
    }

    /// Whether `=` is the equivalence by which rows are grouped.
    pub fn has_equality(self) -> bool {
        self.equality() >= Equality::Equivalence
    }

    /// Whether no function can tell two equal values of this type apart.
    pub fn equality_is_identity(self) -> bool {
        self.equality() == Equality::Identity
    }

    /// Whether the comparisons and sorting share one total order, in which only equal values tie.
    pub fn is_ordered(self) -> bool {
        if let Self::Other(description) = self {
            description.ordered
        } else {
            self != Self::Unknown
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Decimal(precision, scale) => return write!(f, "DECIMAL({precision}, {scale})"),
            Self::ExtendedDecimal(..) | Self::ExtendedNumeric => {
                return write!(f, "EXTENDED {}", self.finite());
            }
            &Self::VARCHAR => "CHARACTER VARYING",
            Self::Varchar(Some(length)) => return write!(f, "VARCHAR({length})"),
            Self::Null => "NULL",
            Self::Boolean => "BOOLEAN",
            Self::TinyInt => "TINYINT",
            Self::SmallInt => "SMALLINT",
            Self::Integer => "INTEGER",
            Self::BigInt => "BIGINT",
            Self::HugeInt => "HUGEINT",
            Self::Numeric => "NUMERIC",
            Self::Real => "REAL",
            Self::Double => "DOUBLE",
            Self::Varchar(None) => "VARCHAR",
            Self::Date => "DATE",
            Self::Time => "TIME",
            Self::Timestamp => "TIMESTAMP",
            Self::Interval => "INTERVAL",
            Self::Unknown => "UNKNOWN",
            Self::Other(description) => description.name.as_str(),
        })
    }
}
