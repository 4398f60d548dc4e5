//! Sets of the values that SQL does not compare as [`Value`] does. Such a set holds keys: one for
//! all the values that are equal.
//!
//! | Type | Key | In the type's order |
//! |---|---|---|
//! | A float | Its exact value; NaN is above all keys | Yes |
//! | Dynamic | A number's exact value, or the string | Yes |
//! | An enum | The label's position | Yes |
//! | Caseless | The string in lower case, if every such collation agrees on what equals it | No |

use num_rational::Ratio;
use num_traits::float::FloatCore;

use super::ValueSet;
use crate::plan::{DataType, Decimal, Float, Shape, Value};

impl ValueSet {
    /// Whether a set of this type's values holds keys.
    pub fn has_keys(ty: DataType) -> bool {
        ty.is_float()
            || matches!(ty.shape(), Some(Shape::Dynamic(_) | Shape::Enum(_) | Shape::Caseless(_)))
    }

    /// Whether a set of this type's values says how they are ordered, and not only which are equal.
    pub fn has_ranges(ty: DataType) -> bool {
        Self::supports(ty)
            || (Self::has_keys(ty) && !matches!(ty.shape(), Some(Shape::Caseless(_))))
    }

    /// Whether the sets of two types' values can be compared.
    pub fn are_alike(a: DataType, b: DataType) -> bool {
        a == b || !(Self::has_keys(a) || Self::has_keys(b))
    }

    /// The key of a value, if it has one.
    pub fn key(value: &Value, ty: DataType) -> Option<Value> {
        match (value, ty.shape()) {
            (Value::Float(float), None | Some(Shape::Dynamic(_))) => exactly(float.0),
            (Value::Exact(_), Some(Shape::Dynamic(_))) => value.as_integer().map(Value::integer),
            (Value::String(_), Some(Shape::Dynamic(_))) => Some(value.clone()),
            (Value::String(text), Some(Shape::Enum(labels))) => {
                let position = labels.iter().position(|label| label.as_str() == &**text)?;
                Some(Value::integer(position.try_into().ok()?))
            }
            (Value::String(text), Some(Shape::Caseless(_))) => {
                // Only such a string is surely equal or unequal to any other of them.
                Value::equal_caseless(text, if text.is_empty() { "a" } else { "" })?;
                Some(Value::String(text.to_ascii_lowercase().into()))
            }
            _ => None,
        }
    }

    /// A value that has this key, if there is one. A type without keys has the value itself.
    pub fn value(key: &Value, ty: DataType) -> Option<Value> {
        let value = match (key, ty.shape()) {
            _ if !Self::has_keys(ty) => return Some(key.clone()),
            (_, Some(Shape::Enum(labels))) => {
                Value::String(labels.get(usize::try_from(key.as_integer()?).ok()?)?.as_str().into())
            }
            (_, Some(Shape::Dynamic(usual))) if key.as_integer().is_some() => key.stored_as(*usual),
            (Value::Exact(Decimal(number)), _) => {
                Value::Float(Float(*number.numer() as f64 / *number.denom() as f64))
            }
            _ => key.clone(),
        };
        (Self::key(&value, ty).as_ref() == Some(key)).then_some(value)
    }

    /// The set with a value for each key, to be shown or compared as SQL would.
    pub fn with_values(&self, ty: DataType) -> Option<Self> {
        let cuts = self.cuts.iter().map(|(key, after)| Some((Self::value(key, ty)?, *after)));
        match ty.shape() {
            Some(Shape::Enum(labels)) => {
                let keys = (0..labels.len() as i64).map(Value::integer);
                let members = keys.filter(|key| self.contains(key));
                Some(Self::of(members.filter_map(|key| Self::value(&key, ty)).collect()))
            }
            _ => {
                Some(Self { starts_inside: self.starts_inside, cuts: cuts.collect::<Option<_>>()? })
            }
        }
    }

    /// The same set of numbers, if its bounds are so small that no conversion to a float rounds a
    /// whole number onto or across one.
    pub fn among_whole_numbers(&self) -> Option<Self> {
        let numbers = self.cuts.iter().filter(|cut| !matches!(cut.0, Value::String(_)));
        let limit = Ratio::from_integer(1 << 53);
        let small = |cut: &super::Cut| {
            matches!(cut.0, Value::Exact(Decimal(it)) if -limit < it && it < limit)
                .then(|| cut.clone())
        };
        Self { starts_inside: self.starts_inside, cuts: numbers.map(small).collect::<Option<_>>()? }
            .tightened()
    }
}

/// The exact value of a float that is neither huge nor tiny.
fn exactly(float: f64) -> Option<Value> {
    if float == 0.0 {
        return Some(Value::integer(0));
    }
    let (mantissa, exponent, sign) = FloatCore::integer_decode(float);
    (-120..=60).contains(&exponent).then_some(())?;
    let (whole, power) = (i128::from(mantissa) * i128::from(sign), 1 << exponent.unsigned_abs());
    let number =
        if exponent < 0 { Ratio::new(whole, power) } else { Ratio::from_integer(whole * power) };
    Some(Value::Exact(Decimal(number)))
}
