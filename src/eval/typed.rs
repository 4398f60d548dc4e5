//! Values of the types that pass through: how they are read, compared and converted, where that is sure.
//!
//! An instant is held as the session's local time, so that most of what it does needs no time zone.

use std::cmp::Ordering;

use super::operators::order;
use super::scalar::compare;
use super::{Eval, UNSURE, cast, json, nth, temporal, text};
use crate::plan::{DataType, Shape, Value};

/// The value of type `ty` that a text spells, if every engine reads it so.
pub(crate) fn read(text: &str, ty: DataType) -> Option<Value> {
    let fits = |length: &Option<u32>| length.is_none_or(|it| text.chars().count() <= it as usize);
    let is_valid = match ty.shape()? {
        Shape::Instant => return Value::parse(text, DataType::Timestamp),
        Shape::Dynamic(usual) => return Some(Value::String(text.into()).stored_as(*usual)),
        Shape::Uuid => {
            let is_hex = |part: &str| part.bytes().all(|it| it.is_ascii_hexdigit());
            let is_valid = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
            return (is_valid && text.split('-').all(is_hex))
                .then(|| Value::String(text.to_ascii_lowercase().into()));
        }
        Shape::Array(element) => return read_array(text, *element),
        // Of any other JSON type, a value is the text as it was written.
        _ if json::is_json(ty) => {
            let value = json::read(text)?;
            return (ty.is_jsonb() || value == Value::Json(text.into())).then_some(value);
        }
        Shape::Caseless(length) | Shape::Padded(length) => fits(length),
        _ => is_plain(&Value::String(text.into()), ty),
    };
    is_valid.then(|| Value::String(text.into()))
}

/// Reads `{a,b}`, if its elements need no quotes.
fn read_array(text: &str, element: DataType) -> Option<Value> {
    let inner = text.strip_prefix('{')?.strip_suffix('}')?;
    let item = |item: &str| {
        let is_word = item.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-.".contains(&it));
        (is_word && !item.is_empty() && !item.eq_ignore_ascii_case("null")).then_some(())?;
        Value::parse(item, element).or_else(|| read(item, element).filter(|_| is_element(element)))
    };
    let items = inner.split(',').filter(|_| !inner.is_empty()).map(|it| item(it.trim_ascii()));
    items.collect::<Option<_>>().map(Value::List)
}

/// Whether arrays of this type are made up with elements.
pub(crate) fn is_element(ty: DataType) -> bool {
    !ty.is_opaque() || matches!(ty.shape(), Some(Shape::Uuid | Shape::Enum(_)))
}

/// A literal as the interpreter holds it.
pub(crate) fn literal(value: &Value, ty: DataType) -> Value {
    match (value, ty.shape()) {
        (Value::String(text), Some(shape)) if !matches!(shape, Shape::Dynamic(_)) => {
            read(text, ty).unwrap_or_else(|| value.clone())
        }
        _ => value.clone(),
    }
}

/// The type by whose rules operands of these types compare.
pub(crate) fn meeting(types: &[DataType]) -> DataType {
    let weight = |ty: &&DataType| match ty.shape() {
        Some(Shape::Dynamic(_)) => 2,
        Some(_) => 3,
        None => u8::from(ty.is_opaque()),
    };
    types.iter().max_by_key(weight).copied().unwrap_or(DataType::Null)
}

/// A total order, with NULL last, that is the type's own wherever [`is_sure`] says so.
pub(crate) fn order_as(left: &Value, right: &Value, ty: DataType) -> Ordering {
    let (Some(shape), Value::String(a), Value::String(b)) = (ty.shape(), left, right) else {
        return order(left, right);
    };
    match shape {
        Shape::Caseless(_) => {
            let lower = |byte: u8| byte.to_ascii_lowercase();
            a.bytes().map(lower).cmp(b.bytes().map(lower))
        }
        Shape::Padded(_) => a.trim_end_matches(' ').cmp(b.trim_end_matches(' ')),
        Shape::Enum(labels) => {
            let place = |text: &str| labels.iter().position(|label| label.as_str() == text);
            place(a).cmp(&place(b)).then_with(|| a.cmp(b))
        }
        _ => a.cmp(b),
    }
}

/// Whether [`order_as`] says rightly which other plain values of its type this one equals.
pub(crate) fn is_plain(value: &Value, ty: DataType) -> bool {
    match (value, ty.shape()) {
        (Value::Uncomputed(_), _) => false,
        (Value::List(items), _) => items.iter().all(|item| {
            use Value::{Boolean, Date, Exact, Null, String, Time, Timestamp};
            matches!(
                item,
                Null | Boolean(_) | Exact(_) | String(_) | Date(_) | Time(_) | Timestamp(_)
            )
        }),
        (Value::String(text), Some(shape)) => match shape {
            Shape::Dynamic(_) | Shape::Padded(_) => true,
            Shape::Uuid => read(text, ty).as_ref() == Some(value),
            Shape::Caseless(_) => Value::equal_caseless(text, "").is_some(),
            Shape::Enum(labels) => labels.iter().any(|label| label.as_str() == &**text),
            Shape::Collated if text.bytes().all(|it| it.is_ascii_lowercase()) => true,
            Shape::Collated | Shape::Scalar | Shape::Address => {
                ty.has_equality() && !json::is_json(ty) && (0..10).any(|n| nth(ty, n) == *value)
            }
            _ => false,
        },
        _ => true,
    }
}

/// Whether [`order_as`] says rightly if two values are equal and, if `ordered`, which comes first.
pub(crate) fn is_sure(left: &Value, right: &Value, ty: DataType, ordered: bool) -> bool {
    use Value::{Json, List, Null, String, Uncomputed};
    match (left, right, ty.shape()) {
        (Uncomputed(_), ..) | (_, Uncomputed(_), _) => left == right && *left != Value::UNCOMPUTED,
        (Null, ..) | (_, Null, _) => true,
        (String(a), String(b), Some(Shape::Caseless(_))) if ordered => {
            Value::compare_caseless(a, b).is_some()
        }
        (String(_), String(_), _) if left == right => ty.has_equality() || ty.shape().is_none(),
        _ if !is_plain(left, ty) || !is_plain(right, ty) => false,
        (Json(_), Json(_), _) | (List(_), List(_), _) => !ordered || left == right,
        (String(a), String(b), Some(Shape::Padded(_) | Shape::Collated)) if ordered => {
            text::precedes(a.trim_end_matches(' '), b.trim_end_matches(' ')).is_ok()
        }
        (String(_), String(_), _) => !ordered || ty.is_ordered(),
        (.., Some(Shape::Dynamic(_) | Shape::Caseless(_))) => true,
        _ => compare(left, right).is_some(),
    }
}

/// SQL's comparison of two values that are not NULL.
pub(super) fn compare_as(
    left: &Value,
    right: &Value,
    ty: DataType,
    ordered: bool,
) -> Eval<Ordering> {
    let is_open = |value: &Value| match value {
        Value::List(items) => items.contains(&Value::Null),
        _ => value.is_uncomputed(),
    };
    match (left, right) {
        _ if is_open(left) || is_open(right) => Err(UNSURE),
        // A quoted constant takes the type that the other operand turns out to have.
        (Value::Timestamp(_), Value::String(text)) if ty == DataType::Unknown => {
            Ok(order(left, &Value::parse(text, DataType::Timestamp).ok_or(UNSURE)?))
        }
        _ if is_sure(left, right, ty, ordered) => Ok(order_as(left, right, ty)),
        _ => Err(UNSURE),
    }
}

/// The type with whose values those of `ty` are computed.
pub(crate) fn held_as(ty: DataType) -> DataType {
    match ty.shape() {
        Some(Shape::Instant) => DataType::Timestamp,
        Some(Shape::Caseless(length)) => DataType::Varchar(*length),
        Some(Shape::Dynamic(_)) => DataType::Unknown,
        _ => ty,
    }
}

/// Whether a function sees of this value just what it holds.
pub(super) fn is_transparent(value: &Value, ty: DataType) -> bool {
    match (value, ty.shape()) {
        (Value::Uncomputed(_), _) => false,
        (Value::String(_), Some(Shape::Uuid | Shape::Enum(_))) => is_plain(value, ty),
        (Value::String(_), Some(shape)) => matches!(shape, Shape::Caseless(_) | Shape::Dynamic(_)),
        _ => true,
    }
}

/// A cast from or to a type that passes through.
pub(super) fn convert(value: &Value, from: DataType, to: DataType) -> Eval<Value> {
    match (value, from.shape(), to.shape()) {
        (Value::Uncomputed(_) | Value::Json(_), ..) => Err(UNSURE),
        (Value::List(items), _, Some(Shape::Array(element))) => {
            let is_kept = |item: &Value| {
                cast::cast(item, DataType::Unknown, *element).is_ok_and(|it| it == *item)
            };
            let is_kept = !element.is_opaque() && items.iter().all(is_kept);
            (is_kept || items.is_empty()).then(|| value.clone()).ok_or(UNSURE)
        }
        (_, _, Some(Shape::Dynamic(usual))) => Ok(value.stored_as(*usual)),
        // Where the length is part of the type, some engines keep the padding.
        (Value::String(text), Some(Shape::Padded(length)), _) => {
            let text = text.trim_end_matches(' ');
            let is_sure = length.is_none_or(|length| text.chars().count() == length as usize);
            let value = is_sure.then(|| Value::String(text.into())).ok_or(UNSURE)?;
            cast::cast(&value, DataType::TEXT, to)
        }
        (Value::String(_), Some(shape), _) => {
            let is_text = is_transparent(value, from) || *shape == Shape::Collated;
            is_text.then_some(()).ok_or(UNSURE)?;
            cast::cast(value, DataType::TEXT, to)
        }
        (Value::String(text), None, _) => read(text, to).ok_or(UNSURE),
        (Value::Date(_) | Value::Timestamp(_), Some(Shape::Instant), _)
        | (Value::Date(_) | Value::Timestamp(_), _, Some(Shape::Instant)) => {
            temporal::at_type(temporal::instant(value)?, held_as(to)).map_err(|_| UNSURE)
        }
        (Value::Exact(_), Some(Shape::Dynamic(_)), _) => cast::cast(value, DataType::BigInt, to),
        (Value::Float(_), Some(Shape::Dynamic(_)), _) => cast::cast(value, DataType::Double, to),
        (_, None, Some(Shape::Caseless(_))) => cast::cast(value, from, held_as(to)),
        _ => Err(UNSURE),
    }
}
