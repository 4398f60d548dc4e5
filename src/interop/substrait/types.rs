//! Types and constants, in both directions.

use substrait_prost::Type;
use substrait_prost::expression::Literal;
use substrait_prost::expression::literal::{self, LiteralType};
use substrait_prost::r#type::{self as proto, Kind, Nullability};

use crate::Result;
use crate::interop::build::{invalid, unsupported};
use crate::plan::{DataType, Decimal, Float, Interval, Rex, Value};

/// The decimal type that stands for an exact number of no fixed scale.
pub(super) const NUMERIC: DataType = DataType::Decimal(38, 10);

/// The variation by which Arrow engines mark an integer as unsigned.
const UNSIGNED: u32 = 1;
const MICROS: i32 = 6;
pub(super) const DAY: i64 = 86_400_000_000;

/// The name of an enum's variant.
pub(super) fn variant_name(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_value(value).unwrap_or_default();
    json.as_object().and_then(|fields| fields.keys().next_back().cloned()).unwrap_or_default()
}

/// A signed type that holds the values of `signed` in this variation. Row numbers are the only
/// unsigned 64-bit values in practice, and they fit.
fn integer(signed: DataType, variation: u32) -> DataType {
    match (signed, variation) {
        (DataType::TinyInt, UNSIGNED) => DataType::SmallInt,
        (DataType::SmallInt, UNSIGNED) => DataType::Integer,
        (_, UNSIGNED) => DataType::BigInt,
        _ => signed,
    }
}

/// How many bits `ty` has, if it is an unsigned integer.
pub(super) fn unsigned_bits(ty: &Type) -> Option<u32> {
    let (variation, bits) = match ty.kind.as_ref()? {
        Kind::I8(int) => (int.type_variation_reference, 8),
        Kind::I16(int) => (int.type_variation_reference, 16),
        Kind::I32(int) => (int.type_variation_reference, 32),
        Kind::I64(int) => (int.type_variation_reference, 64),
        _ => return None,
    };
    (variation == UNSIGNED).then_some(bits)
}

/// How many digits of a second a time or timestamp of type `ty` has.
pub(super) fn second_digits(ty: &Type) -> Option<i32> {
    match ty.kind.as_ref()? {
        Kind::PrecisionTime(time) => Some(time.precision),
        Kind::PrecisionTimestamp(time) => Some(time.precision),
        _ => None,
    }
}

fn decimal(precision: i32, scale: i32) -> Result<DataType> {
    if !(1..=38).contains(&precision) || !(0..=precision).contains(&scale) {
        return Err(unsupported(format!("the type decimal<{precision}, {scale}>")));
    }
    Ok(DataType::Decimal(precision as u8, scale as u8))
}

pub(super) fn read_type(ty: &Type) -> Result<DataType> {
    Ok(match ty.kind.as_ref().ok_or_else(|| unsupported("a type of unknown kind"))? {
        Kind::Bool(_) => DataType::Boolean,
        Kind::I8(int) => integer(DataType::TinyInt, int.type_variation_reference),
        Kind::I16(int) => integer(DataType::SmallInt, int.type_variation_reference),
        Kind::I32(int) => integer(DataType::Integer, int.type_variation_reference),
        Kind::I64(_) => DataType::BigInt,
        Kind::Fp32(_) => DataType::Real,
        Kind::Fp64(_) => DataType::Double,
        Kind::Decimal(exact) => decimal(exact.precision, exact.scale)?,
        Kind::String(_) => DataType::TEXT,
        Kind::Varchar(text) => DataType::Varchar(text.length.try_into().ok()),
        Kind::FixedChar(text) => DataType::Varchar(text.length.try_into().ok()),
        Kind::Date(_) => DataType::Date,
        Kind::PrecisionTime(_) => DataType::Time,
        Kind::PrecisionTimestamp(_) => DataType::Timestamp,
        Kind::IntervalYear(_) | Kind::IntervalDay(_) | Kind::IntervalCompound(_) => {
            DataType::Interval
        }
        _ => return Err(unsupported(format!("the Substrait type `{}`", variant_name(ty)))),
    })
}

/// The type that stands for `ty`. Substrait's decimals hold no NaN, and its widest are 38 digits.
pub(super) fn nearest(ty: DataType) -> DataType {
    if ty == DataType::HugeInt { DataType::Decimal(38, 0) } else { ty.finite() }
}

/// Every type is written as nullable: an engine refuses a plan that promises more than its tables.
pub(super) fn write_type(ty: DataType) -> Result<Type> {
    macro_rules! kind {
        ($variant:ident $message:ident $(, $field:ident: $value:expr)*) => {
            Kind::$variant(proto::$message {
                $($field: $value,)*
                type_variation_reference: 0,
                nullability: Nullability::Nullable.into(),
            })
        };
    }
    let kind = match nearest(ty) {
        DataType::Boolean => kind!(Bool Boolean),
        DataType::TinyInt => kind!(I8 I8),
        DataType::SmallInt => kind!(I16 I16),
        DataType::Integer | DataType::Null => kind!(I32 I32),
        DataType::BigInt => kind!(I64 I64),
        DataType::Real => kind!(Fp32 Fp32),
        DataType::Double => kind!(Fp64 Fp64),
        DataType::Decimal(precision, scale) => {
            kind!(Decimal Decimal, precision: precision.into(), scale: scale.into())
        }
        DataType::Numeric => return write_type(NUMERIC),
        DataType::Varchar(_) => kind!(String String),
        DataType::Date => kind!(Date Date),
        DataType::Time => kind!(PrecisionTime PrecisionTime, precision: MICROS),
        DataType::Timestamp => kind!(PrecisionTimestamp PrecisionTimestamp, precision: MICROS),
        DataType::Interval => kind!(IntervalCompound IntervalCompound, precision: MICROS),
        DataType::Unknown => return Err(unsupported("a value of unknown type in Substrait")),
        _ => return Err(unsupported(format!("the type {ty} in Substrait"))),
    };
    Ok(Type { kind: Some(kind) })
}

/// The type of a call, which is left out if the plan that was read did not give it.
pub(super) fn output_type(ty: DataType) -> Result<Option<Type>> {
    (ty != DataType::Unknown).then(|| write_type(ty)).transpose()
}

/// How a signature spells `ty`.
pub(super) fn short_name(ty: DataType) -> &'static str {
    match ty.finite() {
        DataType::Boolean => "bool",
        DataType::TinyInt => "i8",
        DataType::SmallInt => "i16",
        DataType::Integer | DataType::Null => "i32",
        DataType::BigInt => "i64",
        DataType::Real => "fp32",
        DataType::Double => "fp64",
        DataType::HugeInt | DataType::Decimal(..) | DataType::Numeric => "dec",
        DataType::Varchar(_) => "str",
        DataType::Date => "date",
        DataType::Time => "pt",
        DataType::Timestamp => "pts",
        DataType::Interval => "icompound",
        _ => "any",
    }
}

/// `value` units of 10^-`precision` seconds, in microseconds.
fn micros(value: i64, precision: i32) -> Result<i64> {
    let unit = (0..=12).contains(&precision).then(|| 10i128.pow(precision as u32));
    let scaled = i128::from(value) * 1_000_000;
    let exact =
        unit.filter(|unit| scaled % unit == 0).and_then(|unit| (scaled / unit).try_into().ok());
    exact.ok_or_else(|| unsupported("a time that is no whole number of microseconds"))
}

fn interval(
    long: Option<&literal::IntervalYearToMonth>,
    short: Option<&literal::IntervalDayToSecond>,
) -> Result<(Value, DataType)> {
    let (long, short) = (long.copied().unwrap_or_default(), short.copied().unwrap_or_default());
    let months = i64::from(long.years) * 12 + i64::from(long.months);
    let fraction = micros(short.subseconds, short.precision)?;
    let total = fraction.saturating_add(i64::from(short.seconds) * 1_000_000);
    // A day of a Substrait interval is always 24 hours, but a date may drop the time beside the days.
    let (whole, total) = if total % DAY == 0 { (total / DAY, 0) } else { (0, total) };
    let days = i64::from(short.days) + whole;
    match (months.try_into(), days.try_into()) {
        (Ok(months), Ok(days)) => {
            Ok((Value::Interval(Interval { months, days, micros: total }), DataType::Interval))
        }
        _ => Err(invalid("an interval is out of range")),
    }
}

pub(super) fn read_literal(literal: &Literal) -> Result<Rex> {
    let whole = |signed: DataType, value: i64, bits: u32| {
        let unsigned = literal.type_variation_reference == UNSIGNED;
        let value = match value {
            ..0 if unsigned && bits == 64 => return Err(unsupported("an integer beyond BIGINT")),
            ..0 if unsigned => value + (1 << bits),
            _ => value,
        };
        Ok((Value::integer(value), integer(signed, literal.type_variation_reference)))
    };
    let kind =
        literal.literal_type.as_ref().ok_or_else(|| unsupported("a literal of unknown kind"))?;
    let (value, ty) = match kind {
        LiteralType::Null(ty) => (Value::Null, read_type(ty)?),
        LiteralType::Boolean(value) => (Value::Boolean(*value), DataType::Boolean),
        LiteralType::I8(value) => whole(DataType::TinyInt, (*value).into(), 8)?,
        LiteralType::I16(value) => whole(DataType::SmallInt, (*value).into(), 16)?,
        LiteralType::I32(value) => whole(DataType::Integer, (*value).into(), 32)?,
        LiteralType::I64(value) => whole(DataType::BigInt, *value, 64)?,
        LiteralType::Fp32(value) => (Value::Float(Float((*value).into())), DataType::Real),
        LiteralType::Fp64(value) => (Value::Float(Float(*value)), DataType::Double),
        LiteralType::Decimal(exact) => {
            let ty = decimal(exact.precision, exact.scale)?;
            let mantissa = exact.value.as_slice().try_into().ok().map(i128::from_le_bytes);
            let mantissa = mantissa.filter(|mantissa| mantissa.unsigned_abs() < 10u128.pow(38));
            let value = mantissa.and_then(|mantissa| Decimal::new(mantissa, exact.scale as u32));
            (
                Value::Exact(
                    value
                        .ok_or_else(|| invalid("a decimal needs 16 bytes and 38 digits at most"))?,
                ),
                ty,
            )
        }
        LiteralType::String(text)
        | LiteralType::FixedChar(text)
        | LiteralType::VarChar(literal::VarChar { value: text, .. }) => {
            (Value::String(text.as_str().into()), DataType::TEXT)
        }
        LiteralType::Date(days) => (Value::Date(*days), DataType::Date),
        LiteralType::PrecisionTime(time) => {
            (Value::Time(micros(time.value, time.precision)?.rem_euclid(DAY)), DataType::Time)
        }
        LiteralType::PrecisionTimestamp(time) => {
            (Value::Timestamp(micros(time.value, time.precision)?), DataType::Timestamp)
        }
        LiteralType::IntervalYearToMonth(long) => interval(Some(long), None)?,
        LiteralType::IntervalDayToSecond(short) => interval(None, Some(short))?,
        LiteralType::IntervalCompound(both) => {
            interval(both.interval_year_to_month.as_ref(), both.interval_day_to_second.as_ref())?
        }
        _ => return Err(unsupported(format!("the Substrait literal `{}`", variant_name(literal)))),
    };
    if matches!(value, Value::Exact(_)) && !value.fits(ty) {
        return Err(invalid(format!("{value} is no {ty}")));
    }
    Ok(Rex::literal(value, ty))
}

pub(super) fn write_literal(value: &Value, ty: DataType) -> Result<Literal> {
    let inexact = || unsupported(format!("the constant {value} of type {ty} in Substrait"));
    let whole = || value.as_integer().ok_or_else(inexact);
    let small = || i32::try_from(whole()?).map_err(|_| inexact());
    let kind = match (value, ty) {
        (Value::Null, _) => LiteralType::Null(write_type(ty)?),
        (Value::Boolean(value), _) => LiteralType::Boolean(*value),
        (Value::Exact(_), DataType::TinyInt) => LiteralType::I8(small()?),
        (Value::Exact(_), DataType::SmallInt) => LiteralType::I16(small()?),
        (Value::Exact(_), DataType::Integer) => LiteralType::I32(small()?),
        (Value::Exact(_), DataType::BigInt) => LiteralType::I64(whole()?),
        (Value::Exact(exact), _) => {
            let (mantissa, least) = exact.digits().ok_or_else(inexact)?;
            let (precision, scale) = match nearest(ty) {
                DataType::Decimal(precision, scale) => (precision.into(), scale.into()),
                _ => {
                    ((mantissa.unsigned_abs().checked_ilog10().unwrap_or(0) + 1).max(least), least)
                }
            };
            let shifted =
                scale.checked_sub(least).and_then(|zeros| mantissa.checked_mul(10i128.pow(zeros)));
            let value =
                shifted.filter(|_| precision <= 38).ok_or_else(inexact)?.to_le_bytes().to_vec();
            LiteralType::Decimal(literal::Decimal {
                value,
                precision: precision as i32,
                scale: scale as i32,
            })
        }
        (Value::Float(value), DataType::Real) => LiteralType::Fp32(value.0 as f32),
        (Value::Float(value), DataType::Double) => LiteralType::Fp64(value.0),
        (Value::String(text), DataType::Varchar(_)) => LiteralType::String(text.to_string()),
        (Value::String(_) | Value::Float(_), _) => return Err(inexact()),
        _ if value.is_distant_date() => return Err(inexact()),
        (Value::Date(days), _) => LiteralType::Date(*days),
        (Value::Time(value), _) => {
            LiteralType::PrecisionTime(literal::PrecisionTime { precision: MICROS, value: *value })
        }
        (Value::Timestamp(value), _) => {
            LiteralType::PrecisionTimestamp(literal::PrecisionTimestamp {
                precision: MICROS,
                value: *value,
            })
        }
        (Value::Interval(Interval { months, days, micros }), _) => {
            let long = literal::IntervalYearToMonth { years: months / 12, months: months % 12 };
            let short = literal::IntervalDayToSecond {
                days: *days,
                seconds: (micros / 1_000_000).try_into().map_err(|_| inexact())?,
                precision: MICROS,
                subseconds: micros % 1_000_000,
            };
            LiteralType::IntervalCompound(literal::IntervalCompound {
                interval_year_to_month: Some(long),
                interval_day_to_second: Some(short),
            })
        }
        _ => return Err(inexact()),
    };
    Ok(Literal { nullable: value.is_null(), type_variation_reference: 0, literal_type: Some(kind) })
}
