//! What a type's name means in each dialect. A type that no [`DataType`] describes exactly passes
//! through by name.

use sqlparser::ast::{self, CharacterLength, ExactNumberInfo, ObjectName, TimezoneInfo};

use super::Dialect;
use crate::plan::{DataType, Interval, Op, Rex, Value};

const COLLATE: &str = " COLLATE ";
/// PostgreSQL's CHAR(n) of any length. Its comparisons ignore trailing spaces, and LIKE does not.
const PADDED: &str = "BPCHAR";
/// What stands for DuckDB's widest integer, the type of its sums of integers.
pub(super) const HUGEINT: DataType = DataType::Decimal(38, 0);

impl Dialect {
    /// The type of a column that is declared so.
    pub(super) fn column_type(self, ty: &ast::DataType) -> DataType {
        use ast::DataType as T;
        match (self, ty) {
            (_, T::Collate(base, collation)) => self.collated(self.column_type(base), collation),
            (Self::Postgres, T::Char(_) | T::Character(_)) => other(PADDED),
            (Self::Spark, T::Char(_) | T::Character(_)) => other(&ty.to_string()),
            (Self::Spark, T::Varchar(_)) => Self::Generic.cast_type(ty),
            _ => self.cast_type(ty),
        }
    }

    /// The type of a cast to `ty`.
    pub(super) fn cast_type(self, ty: &ast::DataType) -> DataType {
        self.known_type(ty).unwrap_or_else(|| other(&ty.to_string()))
    }

    fn known_type(self, ty: &ast::DataType) -> Option<DataType> {
        use ast::DataType as T;
        let like_postgres = self.is_like_postgres();
        Some(match ty {
            T::Bool | T::Boolean => DataType::Boolean,
            T::TinyInt(_) => DataType::TinyInt,
            T::SmallInt(_) | T::Int2(_) | T::Int16 => DataType::SmallInt,
            T::Int(_) | T::Integer(_) | T::Int4(_) | T::Int32 | T::MediumInt(_) => {
                DataType::Integer
            }
            T::Signed | T::SignedInteger if self == Self::DuckDb => DataType::Integer,
            T::BigInt(_) | T::Int8(_) | T::Int64 | T::Signed | T::SignedInteger => DataType::BigInt,
            T::Numeric(digits) | T::Decimal(digits) | T::Dec(digits) => match *digits {
                ExactNumberInfo::None if like_postgres => DataType::Numeric,
                ExactNumberInfo::None if self == Self::Spark => DataType::Decimal(10, 0),
                ExactNumberInfo::None => DataType::Decimal(18, 3),
                ExactNumberInfo::Precision(precision) => decimal(precision, 0)?,
                ExactNumberInfo::PrecisionAndScale(precision, scale) => decimal(precision, scale)?,
            },
            T::Real | T::Float4 | T::Float32 | T::Float(ExactNumberInfo::Precision(..=24)) => {
                DataType::Real
            }
            T::Float(ExactNumberInfo::None) if !like_postgres => DataType::Real,
            T::Float(_) | T::Float8 | T::Float64 | T::Double(_) | T::DoublePrecision => {
                DataType::Double
            }
            T::Char(_) | T::Character(_) if self == Self::Postgres => return None,
            T::Char(length)
            | T::Character(length)
            | T::CharVarying(length)
            | T::CharacterVarying(length)
            | T::Varchar(length)
            | T::Nvarchar(length) => match length {
                Some(CharacterLength::IntegerLength { length, .. }) if like_postgres => {
                    DataType::Varchar(Some(u32::try_from(*length).ok().filter(|n| *n > 0)?))
                }
                _ => DataType::TEXT,
            },
            T::Text | T::TinyText | T::MediumText | T::LongText | T::String(_) | T::Clob(_) => {
                DataType::TEXT
            }
            T::Date => DataType::Date,
            T::Time(_, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => DataType::Time,
            T::Timestamp(_, TimezoneInfo::WithTimeZone | TimezoneInfo::Tz) => {
                DataType::timestamp_tz()
            }
            T::Timestamp(Some(7..), _) if self == Self::DuckDb => return None,
            T::Timestamp(_, TimezoneInfo::WithoutTimeZone) | T::TimestampNtz(_)
                if self == Self::Spark =>
            {
                other("TIMESTAMP_NTZ")
            }
            T::Timestamp(..) | T::Datetime(_) | T::TimestampNtz(_) => DataType::Timestamp,
            T::Interval { .. } => DataType::Interval,
            T::Collate(base, collation) => self.collated(self.cast_type(base), collation),
            T::Custom(name, modifiers) if modifiers.is_empty() => {
                let name = name.to_string().to_ascii_lowercase();
                match name.strip_prefix("pg_catalog.").unwrap_or(&name) {
                    "byte" | "int1" => DataType::TinyInt,
                    "short" | "smallserial" | "serial2" => DataType::SmallInt,
                    "serial" | "serial4" => DataType::Integer,
                    "long" | "bigserial" | "serial8" => DataType::BigInt,
                    "timestamp_ltz" => DataType::Timestamp,
                    "text" => DataType::TEXT,
                    "bpchar" if self == Self::Postgres => other(PADDED),
                    "bpchar" => DataType::TEXT,
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    /// A string type under a collation. PostgreSQL's default need not order by bytes.
    pub(super) fn collated(self, ty: DataType, collation: &ObjectName) -> DataType {
        let defaults: &[&str] = match self {
            Self::Postgres => &["default"],
            _ => &["c", "posix", "default", "ucs_basic", "binary", "utf8_binary"],
        };
        let last = collation.0.last().and_then(|part| part.as_ident());
        let is_default =
            last.is_some_and(|last| defaults.iter().any(|it| last.value.eq_ignore_ascii_case(it)));
        if is_default { ty } else { other(&format!("{ty}{COLLATE}{collation}")) }
    }

    /// Whether a value of this type may be a row, which a test for NULL looks into.
    pub(super) fn may_be_row(self, ty: DataType) -> bool {
        let DataType::Other(crate::plan::Description { name, .. }) = ty else {
            return self == Self::Postgres && ty == DataType::Unknown;
        };
        let is_scalar = ["TIMESTAMPTZ", "UUID", "JSON", "JSONB", "BYTEA", PADDED]
            .contains(&name.as_str())
            || name.as_str().ends_with(']')
            || is_collated(ty);
        self.is_like_postgres() && !is_scalar
    }

    /// Whether this dialect means what PostgreSQL means.
    pub(super) fn is_like_postgres(self) -> bool {
        matches!(self, Self::Generic | Self::Postgres)
    }
}

fn decimal(precision: u64, scale: i64) -> Option<DataType> {
    let precision = u8::try_from(precision).ok().filter(|digits| (1..=38).contains(digits))?;
    Some(DataType::Decimal(precision, u8::try_from(scale).ok().filter(|s| *s <= precision)?))
}

/// The types of operands that meet in DuckDB, where an INTEGER constant takes a narrower integer's
/// type if it fits.
pub(super) fn duckdb_types(operands: &[Rex]) -> Vec<DataType> {
    let constant = |rex: &Rex| rex.as_literal().filter(|_| rex.ty() == DataType::Integer).cloned();
    let others = operands.iter().filter(|rex| constant(rex).is_none()).map(Rex::ty);
    let narrow = others.max().filter(|ty| matches!(ty, DataType::TinyInt | DataType::SmallInt));
    let ty = |rex: &Rex| match constant(rex).zip(narrow) {
        Some((value, narrow)) if !value.is_null() && value.fits(narrow) => narrow,
        _ => rex.ty(),
    };
    operands.iter().map(ty).collect()
}

/// The type of an operand of Spark's decimal arithmetic, where an integer constant has only the digits
/// that it needs.
pub(super) fn spark_type(operand: &Rex) -> DataType {
    match operand.as_literal().and_then(Value::as_integer).filter(|_| operand.ty().is_integer()) {
        Some(value) => DataType::decimal(
            value.unsigned_abs().checked_ilog10().map_or(1, |log| log as u8 + 1),
            0,
        ),
        None => operand.ty(),
    }
}

/// The type of Spark's decimal arithmetic, and whether the exact result is rounded to it.
pub(super) fn spark_result(op: Op, operands: [DataType; 2]) -> Option<(DataType, bool)> {
    let [left, right] = operands.map(|ty| match ty {
        DataType::BigInt => Some((20, 0)),
        _ => ty.digits().map(|(whole, scale)| (u32::from(whole), u32::from(scale))),
    });
    let ((w1, s1), (w2, s2)) = left.zip(right)?;
    let (whole, scale) = match op {
        Op::Multiply => (w1 + w2 + 1, s1 + s2),
        Op::Divide => (w1 + s2, 6.max(s1 + w2 + s2 + 1)),
        Op::Modulo => (w1.min(w2), s1.max(s2)),
        _ => (w1.max(w2) + 1, s1.max(s2)),
    };
    let kept = scale.min(38u32.saturating_sub(whole).max(6));
    Some((DataType::decimal(whole.min(38) as u8, kept as u8), op == Op::Divide || kept < scale))
}

/// The count and the unit in which an interval is written, if one unit can say it.
pub(super) fn in_one_unit(
    Interval { months, days, micros }: Interval,
) -> Option<(i64, &'static str)> {
    match (i64::from(months), i64::from(days), micros) {
        (0, days, 0) => Some((days, "DAY")),
        (months, 0, 0) if months % 12 == 0 => Some((months / 12, "YEAR")),
        (months, 0, 0) => Some((months, "MONTH")),
        (0, 0, _) => [(3_600_000_000, "HOUR"), (60_000_000, "MINUTE"), (1_000_000, "SECOND")]
            .into_iter()
            .find(|(size, _)| micros % size == 0)
            .map(|(size, unit)| (micros / size, unit)),
        _ => None,
    }
}

pub(super) fn other(name: &str) -> DataType {
    DataType::named(name)
}

/// Whether this is a string type whose collation carries over to the results of functions.
pub(super) fn is_collated(ty: DataType) -> bool {
    let DataType::Other(crate::plan::Description { name, .. }) = ty else { return false };
    // The elements of an array or a struct may have a collation too.
    name.as_str()
        .split_once(COLLATE)
        .is_some_and(|(base, _)| !base.contains('<') && !base.contains(' '))
}

/// Whether this is a blank-padded string type, which string functions take as plain text.
pub(super) fn is_padded(ty: DataType) -> bool {
    let DataType::Other(crate::plan::Description { name, .. }) = ty else { return false };
    let name = name.as_str();
    !is_collated(ty) && !name.ends_with(']') && (name == PADDED || name.starts_with("CHAR"))
}

/// Whether PostgreSQL keeps values of this type as their text, and cannot group by them.
pub(super) fn is_text_without_equality(ty: DataType) -> bool {
    matches!(ty, DataType::Other(crate::plan::Description { name, .. }) if ["json", "xml"].iter().any(|text| text.eq_ignore_ascii_case(name.as_str())))
}
