//! The types of columns and expressions. Nullability is no part of a type.

use std::fmt;
use std::sync::LazyLock;

use super::Symbol;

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
    /// An exact number with a precision (at most 38) and a scale.
    Decimal(u8, u8),
    /// An exact number of no fixed scale, such as an average. Equal values may print differently.
    Numeric,
    /// A 32-bit float.
    Real,
    /// A 64-bit float.
    Double,
    /// An unpadded string that compares by bytes, with its greatest length in characters.
    Varchar(Option<u32>),
    /// A calendar day.
    Date,
    /// A time of day.
    Time,
    /// A day and a time, without a zone.
    Timestamp,
    /// Months, days and microseconds.
    Interval,
    /// The result of an undeclared function: it meets every type, and nothing is assumed of it.
    Unknown,
    /// A type that passes through by name (JSON, an array, a string with a collation). Nothing is
    /// assumed of its values, not even that equal ones are identical.
    Other(Symbol),
}

impl DataType {
    /// A string of any length.
    pub const TEXT: Self = Self::Varchar(None);

    /// An instant whose calendar fields depend on the session's time zone. It passes through.
    pub fn timestamp_tz() -> Self {
        static NAME: LazyLock<Symbol> = LazyLock::new(|| Symbol::new("TIMESTAMPTZ"));
        Self::Other(*NAME)
    }

    /// Whether this is one of the integer types.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Integer | Self::BigInt)
    }

    /// Whether this is an integer or decimal type.
    pub fn is_exact(self) -> bool {
        self.is_integer() || matches!(self, Self::Decimal(..) | Self::Numeric)
    }

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Real | Self::Double)
    }

    /// Whether this is an exact or floating-point number type.
    pub fn is_number(self) -> bool {
        self.is_exact() || self.is_float()
    }

    /// Whether isoplan knows nothing of this type's values.
    pub fn is_opaque(self) -> bool {
        matches!(self, Self::Unknown | Self::Other(_))
    }

    /// Whether this is a string type.
    pub fn is_string(self) -> bool {
        matches!(self, Self::Varchar(_))
    }

    /// Whether no function can tell two equal values of this type apart.
    pub fn equality_is_identity(self) -> bool {
        !matches!(
            self,
            Self::Numeric
                | Self::Real
                | Self::Double
                | Self::Interval
                | Self::Unknown
                | Self::Other(_)
        )
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Decimal(precision, scale) => return write!(f, "DECIMAL({precision}, {scale})"),
            Self::Varchar(Some(length)) => return write!(f, "VARCHAR({length})"),
            Self::Null => "NULL",
            Self::Boolean => "BOOLEAN",
            Self::TinyInt => "TINYINT",
            Self::SmallInt => "SMALLINT",
            Self::Integer => "INTEGER",
            Self::BigInt => "BIGINT",
            Self::Numeric => "NUMERIC",
            Self::Real => "REAL",
            Self::Double => "DOUBLE",
            Self::Varchar(None) => "VARCHAR",
            Self::Date => "DATE",
            Self::Time => "TIME",
            Self::Timestamp => "TIMESTAMP",
            Self::Interval => "INTERVAL",
            Self::Unknown => "UNKNOWN",
            Self::Other(name) => name.as_str(),
        })
    }
}
