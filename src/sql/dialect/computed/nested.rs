//! Functions on JSON documents and on arrays, and those that give rows.

use serde_json::Value as Json;

use super::text;
use crate::eval::{json, order, typed, unbounded};
use crate::plan::{DataType, Description, Op, Shape, Value};

/// The most rows that a series may have.
const MAX_SERIES: usize = 500;

fn document(value: &Value) -> Option<Json> {
    match value {
        Value::Json(text) | Value::String(text) => json::parse(text),
        _ => None,
    }
}

/// What a key or a position finds in a document, if anything.
pub(super) fn part(args: &[Value]) -> Option<Option<Json>> {
    let [whole, key] = args else { return None };
    match (document(whole)?, key) {
        (whole, Value::String(key)) => Some(whole.get(&**key).cloned()),
        (Json::Array(items), _) => Some(items.into_iter().nth(key.as_integer()?.try_into().ok()?)),
        (Json::Object(fields), _) => (!fields.contains_key(&key.to_string())).then_some(None),
        _ => None,
    }
}

/// The same, where a string may also be a path such as `$.a.b`.
pub(super) fn part_or_path(args: &[Value]) -> Option<Option<Json>> {
    let [whole, Value::String(key)] = args else { return part(args) };
    match key.strip_prefix("$.") {
        Some(path) => follow(document(whole)?, path.split('.')),
        None => follow(document(whole)?, std::iter::once(&**key)),
    }
}

/// The same for a path such as `{a,b}`.
pub(super) fn at_path(args: &[Value]) -> Option<Option<Json>> {
    let path = text::of(args.get(1)?)?.strip_prefix('{')?.strip_suffix('}')?;
    follow(document(&args[0])?, path.split(',').map(str::trim_ascii))
}

fn follow<'k>(whole: Json, mut keys: impl Iterator<Item = &'k str>) -> Option<Option<Json>> {
    keys.try_fold(Some(whole), |found, key| {
        let is_word = key.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
            && key.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
        (is_word && !key.eq_ignore_ascii_case("null"))
            .then(|| found.and_then(|it| it.get(key).cloned()))
    })
}

pub(super) fn as_json(part: Option<Json>) -> Option<Value> {
    Some(match part {
        None => Value::Null,
        Some(Json::Null) => Value::UNCOMPUTED,
        Some(found) => json::value(found),
    })
}

/// Engines print an object or an array each in their own way.
pub(super) fn as_text(part: Option<Json>) -> Option<Value> {
    Some(match part {
        None | Some(Json::Null) => Value::Null,
        Some(Json::String(text)) => Value::String(text.into()),
        Some(Json::Array(_) | Json::Object(_)) => Value::UNCOMPUTED,
        Some(plain) => Value::String(plain.to_string().into()),
    })
}

pub(super) fn has_key(args: &[Value]) -> Option<Value> {
    let [whole @ Value::Json(_), key] = args else { return None };
    Some(Value::Boolean(document(whole)?.as_object()?.contains_key(text::of(key)?)))
}

/// It fails on a key that is NULL.
pub(super) fn object(args: &[Value]) -> Option<Value> {
    args.iter().step_by(2).all(|key| text::of(key).is_some()).then_some(Value::UNCOMPUTED)
}

/// An array of values that need no conversion to meet.
pub(super) fn list(items: &[Value]) -> Option<Value> {
    let mut kinds = items.iter().filter(|it| !it.is_null()).map(std::mem::discriminant);
    let first = kinds.next();
    let list = Value::List(items.into());
    (kinds.all(|kind| Some(kind) == first) && typed::is_plain(&list, DataType::Unknown))
        .then_some(list)
}

pub(super) fn collected(rows: &[Vec<Value>]) -> Option<Value> {
    if rows.is_empty() { Some(Value::Null) } else { list(&rows.concat()) }
}

/// The elements of an array, or of a constant such as `'{1,2}'` that meets a value `like` this.
fn items(array: &Value, like: Option<&Value>) -> Option<Vec<Value>> {
    let element = match (array, like) {
        (Value::List(items), _) => {
            let kind = like.filter(|it| !it.is_null()).map(std::mem::discriminant);
            let is_alike = |it: &Value| {
                it.is_null() || kind.is_none_or(|kind| kind == std::mem::discriminant(it))
            };
            return items.iter().all(is_alike).then(|| items.to_vec());
        }
        (_, Some(Value::Exact(_))) => DataType::Numeric,
        // A UUID could be spelled in another case.
        (Value::String(text), Some(Value::String(_))) if !text.contains('-') => DataType::TEXT,
        _ => return None,
    };
    let ty = Description::new("ARRAY", Shape::Array(element)).into();
    items(&typed::read(text::of(array)?, ty)?, None)
}

/// The elements of two arrays, if none is NULL.
fn both(left: &Value, right: &Value) -> Option<[Vec<Value>; 2]> {
    let first =
        |array: &Value| if let Value::List(it) = array { it.first().cloned() } else { None };
    let both = [items(left, first(right).as_ref())?, items(right, first(left).as_ref())?];
    both.iter().flatten().all(|it| !it.is_null()).then_some(both)
}

/// Whether a value's being in an array is as `wanted`.
pub(super) fn is_member(args: &[Value], wanted: bool) -> Option<Value> {
    let [value, array] = args else { return None };
    let items = items(array, Some(value)).filter(|it| !it.contains(&Value::Null))?;
    if value.is_null() {
        return (!items.is_empty()).then_some(Value::Null);
    }
    Some(Value::Boolean(items.iter().any(|it| order(it, value).is_eq()) == wanted))
}

pub(super) fn contains(whole: &Value, part: &Value) -> Option<Value> {
    fn holds(whole: &Json, part: &Json) -> bool {
        match (whole, part) {
            (Json::Object(whole), Json::Object(part)) => {
                part.iter().all(|(key, part)| whole.get(key).is_some_and(|it| holds(it, part)))
            }
            (Json::Array(whole), Json::Array(part)) => {
                part.iter().all(|part| whole.iter().any(|it| holds(it, part)))
            }
            _ => whole == part,
        }
    }
    if matches!(whole, Value::Json(_)) || matches!(part, Value::Json(_)) {
        // At the top, an array also holds its plain elements.
        let part = document(part).filter(|it| it.is_object() || it.is_array())?;
        return Some(Value::Boolean(holds(&document(whole)?, &part)));
    }
    let [whole, part] = both(whole, part)?;
    Some(Value::Boolean(part.iter().all(|it| whole.contains(it))))
}

pub(super) fn overlaps(left: &Value, right: &Value) -> Option<Value> {
    let [left, right] = both(left, right)?;
    Some(Value::Boolean(left.iter().any(|it| right.contains(it))))
}

pub(super) fn element(args: &[Value]) -> Option<Value> {
    let [Value::List(items), at] = args else { return None };
    let at = usize::try_from(at.as_integer()?.checked_sub(1)?).ok()?;
    Some(items.get(at).cloned().unwrap_or(Value::Null))
}

pub(super) fn length(args: &[Value]) -> Option<Value> {
    match args {
        [Value::List(items), rest @ ..] if rest.iter().all(|it| *it == Value::integer(1)) => {
            Some(Value::integer(items.len() as i64))
        }
        _ => None,
    }
}

pub(super) fn elements(args: &[Value]) -> Option<Vec<Value>> {
    match args {
        [Value::Null] => Some(Vec::new()),
        [array] => items(array, None),
        _ => None,
    }
}

/// The integers or times from the first operand up to the second.
pub(super) fn series(args: &[Value], includes_end: bool) -> Option<Vec<Value>> {
    let is_time =
        |it: &Value| matches!(it, Value::Date(_) | Value::Timestamp(_)) && !it.is_distant_date();
    let (start, end, step) = match args {
        [end] if !includes_end => return series(&[Value::integer(0), end.clone()], false),
        [_, _] | [_, _, _] if args.contains(&Value::Null) => return Some(Vec::new()),
        [start, end, Value::Interval(step)] if is_time(start) && is_time(end) => {
            let is_rising = step.months.min(step.days) >= 0 && step.micros >= 0;
            let start = unbounded(Op::Add, start, &Value::Interval(Default::default())).ok()?;
            is_rising.then(|| (start, end, args[2].clone()))?
        }
        [start, end, step @ ..] if args.iter().all(|it| it.as_integer().is_some()) => {
            let step = step.first().map_or(Some(1), Value::as_integer).filter(|it| *it > 0)?;
            (start.clone(), end, Value::integer(step))
        }
        _ => return None,
    };
    let all = std::iter::successors(Some(start), |last| unbounded(Op::Add, last, &step).ok());
    let is_within = |it: &Value| order(it, end).is_lt() || (includes_end && order(it, end).is_eq());
    Some(Vec::from_iter(all.take_while(is_within).take(MAX_SERIES)))
        .filter(|it| it.len() < MAX_SERIES)
}
