//! What MySQL's types and collations are to isoplan.

use sqlparser::ast::{self, ExactNumberInfo};

use crate::plan::DataType::{self, *};
use crate::plan::{Description, Shape};
use crate::sql::types::{exact_scalar, length_of};

/// The type that stands for every unsigned integer.
pub(super) const UNSIGNED: DataType = HugeInt;

/// The fewest digits after the point that a decimal with hidden ones shows.
pub(super) const FEWEST_SHOWN: u8 = 4;

/// A string of any length under the default collation.
pub(super) fn string() -> DataType {
    DataType::caseless(None)
}

pub(super) fn is_caseless(ty: DataType) -> bool {
    matches!(ty.shape(), Some(Shape::Caseless(_)))
}

pub(super) fn labels(ty: DataType) -> Option<impl Iterator<Item = &'static str>> {
    let Shape::Enum(labels) = ty.shape()? else { return None };
    Some(labels.iter().map(|label| label.as_str()))
}

/// Whether this is a string or an enum under the default collation.
pub(super) fn is_text(ty: DataType) -> bool {
    is_caseless(ty) || labels(ty).is_some()
}

pub(super) fn is_moment(ty: DataType) -> bool {
    matches!(ty, Date | Timestamp)
}

/// The digits after the point of an exact type.
pub(super) fn scale(ty: DataType) -> u8 {
    ty.digits().map_or(38, |(_, scale)| scale)
}

/// The precision and scale that DECIMAL has with these modifiers, if isoplan computes with so many digits.
pub(super) fn digits(modifiers: ExactNumberInfo) -> Option<(u8, u8)> {
    let (precision, scale) = match modifiers {
        ExactNumberInfo::None => (10, 0),
        ExactNumberInfo::Precision(precision) => (precision, 0),
        ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
    };
    let precision = u8::try_from(precision).ok().filter(|it| (1..=38).contains(it))?;
    Some((precision, u8::try_from(scale).ok().filter(|it| *it <= precision)?))
}

pub(super) fn declared(ty: &ast::DataType, _: bool) -> Option<DataType> {
    use ast::DataType as T;
    let name = ty.to_string().to_ascii_uppercase();
    let foreign = || DataType::from(Description::new(&name, Shape::Scalar));
    Some(match ty {
        T::Bool | T::Boolean => TinyInt,
        T::Decimal(it)
        | T::Numeric(it)
        | T::Dec(it)
        | T::DecimalUnsigned(it)
        | T::DecUnsigned(it) => digits(*it)
            .map_or_else(|| exact_scalar(&name), |(precision, scale)| Decimal(precision, scale)),
        T::Real => Double,
        T::Float(ExactNumberInfo::None) => Real,
        // These round what they store, and compare within a tolerance.
        T::Float(ExactNumberInfo::PrecisionAndScale(..))
        | T::Double(ExactNumberInfo::PrecisionAndScale(..))
        | T::Zerofill(_)
        | T::Set(_) => foreign(),
        _ if name == "SERIAL" || (name.contains("UNSIGNED") && name.contains("INT")) => UNSIGNED,
        T::Char(length) | T::Character(length) => DataType::caseless(length_of(length).or(Some(1))),
        T::Varchar(length) | T::CharVarying(length) | T::CharacterVarying(length) => {
            DataType::caseless(length_of(length))
        }
        T::TinyText => DataType::caseless(Some(255)),
        T::Text | T::MediumText | T::LongText => string(),
        T::Nvarchar(_) => collated(string(), "utf8mb3_general_ci"),
        // Their text shows so many digits of a second.
        T::Datetime(Some(1..)) | T::Timestamp(Some(1..), _) => exact_scalar(&name),
        T::Varbinary(_) | T::Binary(_) | T::Bit(_) => exact_scalar(&name),
        T::Custom(..) if name == "YEAR" => exact_scalar(&name),
        T::Custom(..) => foreign(),
        _ => return None,
    })
}

pub(super) fn collated(ty: DataType, collation: &str) -> DataType {
    match ty.shape() {
        _ if collation == "utf8mb4_0900_ai_ci" && is_text(ty) => ty,
        Some(Shape::Caseless(_) | Shape::Collated) => {
            Description::new(&format!("VARCHAR COLLATE {collation}"), Shape::Collated).into()
        }
        _ => Description::new(&format!("{ty} COLLATE {collation}"), Shape::Scalar).into(),
    }
}
