//! What becomes of values of different types that MySQL compares or merges.

use super::dates;
use super::models::{is_reusable, test};
use super::numbers::{self, Number};
use super::strings::{self, constant_text};
use super::types::{UNSIGNED, is_moment, is_text, labels};
use crate::plan::DataType::{self, *};
use crate::plan::{Op, Rex, RexKind, Shape, Value};
use crate::sql::dialect::typing::Site;

/// Whether this is NULL or a parameter, which take the type of what they meet.
fn is_open(value: &Rex) -> bool {
    value.ty() == Null || value.is_untyped()
}

/// Converts the values that have a type, and gives the others the type that results.
fn convert(values: &[Rex], typed: impl FnOnce(&[Rex]) -> Option<Vec<Rex>>) -> Option<Vec<Rex>> {
    let given: Vec<Rex> = values.iter().filter(|it| !is_open(it)).cloned().collect();
    if given.is_empty() {
        return values.iter().all(|it| it.ty() == Null).then(|| values.to_vec());
    }
    let converted = typed(&given)?;
    let (ty, mut rest) = (converted[0].ty(), converted.into_iter());
    values
        .iter()
        .map(|it| if is_open(it) { Some(it.clone().coerce_to(ty)) } else { rest.next() })
        .collect()
}

/// Strings under another collation than the default one, which constants take on.
fn collated(values: &[Rex]) -> Option<Vec<Rex>> {
    let ty = values.iter().map(Rex::ty).find(|ty| ty.shape() == Some(&Shape::Collated))?;
    let adapt = |value: &Rex| match constant_text(value) {
        Some(text) if text.is_ascii() => Some(Rex::literal(Value::String(text.into()), ty)),
        _ => Some(value.clone()).filter(|it| it.ty() == ty),
    };
    values.iter().map(adapt).collect()
}

/// Numbers at one type: floats if one of them is.
fn as_numbers(numbers: Vec<Number>, exact: impl Fn(Number) -> Rex, site: &dyn Site) -> Vec<Rex> {
    let has_float = numbers.iter().any(Number::is_float);
    numbers.into_iter().map(|it| if has_float { it.double(site) } else { exact(it) }).collect()
}

fn as_moments(values: &[Rex]) -> Option<Vec<Rex>> {
    let moment = |value: &Rex| {
        let at = numbers::as_date(value)
            .map(|day| Rex::literal(day, Date))
            .or_else(|| dates::moment(value))?;
        let is_midnight =
            matches!(at.as_literal(), Some(Value::Timestamp(it)) if it % 86_400_000_000 == 0);
        Some(if is_midnight { dates::day_of(at) } else { at })
    };
    let all: Vec<Rex> = values.iter().map(moment).collect::<Option<_>>()?;
    let ty = if all.iter().all(|it| it.ty() == Date) { Date } else { Timestamp };
    Some(all.into_iter().map(|it| it.cast_to(ty)).collect())
}

/// The values as they are compared, if that is known. `exact` says which digits of a decimal count.
pub(super) fn compared(
    values: &[Rex],
    exact: impl Fn(Number) -> Rex,
    site: &dyn Site,
) -> Option<Vec<Rex>> {
    convert(values, |values| {
        let (first, has) = (values[0].ty(), |test: &dyn Fn(&Rex) -> bool| values.iter().any(test));
        if !has(&|it| it.ty() != first) && !first.is_exact() && !is_text(first) {
            return first.has_equality().then(|| values.to_vec());
        }
        if has(&|it| strings::binary(it, site).is_some()) {
            let bytes = |it: &Rex| {
                strings::binary(it, site)
                    .or_else(|| strings::bytes(it, site).filter(|_| is_text(it.ty())))
            };
            return values.iter().map(bytes).collect();
        }
        if !has(&|it| !is_text(it.ty())) {
            return values.iter().map(|it| strings::of(it, site).map(strings::folded)).collect();
        }
        // Beside a date, a string or a constant number is read as one if it can be.
        if has(&|it| is_moment(it.ty())) {
            let moments = as_moments(values);
            if moments.is_some()
                || has(&|it| {
                    !is_moment(it.ty()) && (!it.ty().is_number() || it.references().is_empty())
                })
            {
                return moments;
            }
        }
        let Some(mut numbers) = Number::all(values, site) else { return collated(values) };
        let is_wide = |it: &Number| {
            if it.is_float() { numbers::as_exact(&it.held).is_none() } else { it.shown > 0 }
        };
        if !numbers.iter().any(is_wide) {
            numbers
                .iter_mut()
                .for_each(|it| it.held = numbers::as_exact(&it.held).unwrap_or(it.held.clone()));
        }
        // A BIGINT that is a stored column reads a constant exactly, and any other is rounded to a float.
        let is_huge = |it: &Number| match it.held.as_literal() {
            Some(Value::Float(float)) => float.0.abs() >= 1e15,
            _ => it.is_float() && it.held.references().is_empty(),
        };
        if numbers.iter().any(is_huge) && has(&|it| it.ty() >= BigInt && it.ty().is_integer()) {
            site.pass_whole();
        }
        Some(as_numbers(numbers, exact, site))
    })
}

/// The values as one column or one result holds them, if that is known.
pub(super) fn merged(
    values: &[Rex],
    exact: impl Fn(Number) -> Rex,
    site: &dyn Site,
) -> Option<Vec<Rex>> {
    // The engine types a parameter by the values beside it, so none of them may be dropped.
    values.iter().all(|it| it.ty() != Unknown).then_some(())?;
    convert(values, |values| {
        let (first, all) = (values[0].ty(), |test: &dyn Fn(DataType) -> bool| {
            values.iter().all(|it| test(it.ty()))
        });
        if all(&|ty| ty == first) && !first.is_exact() && labels(first).is_none() {
            Some(values.to_vec())
        } else if all(&|ty| ty.is_number() || ty == Boolean) {
            // The result's type depends on which values are constants, and each may keep its own digits.
            let differ = |test: fn(DataType) -> u8| !all(&|ty| test(ty) == test(first));
            if differ(|ty| u8::from(ty == UNSIGNED))
                || differ(|ty| ty.digits().map_or(0, |it| it.1))
            {
                site.keep_text();
            }
            Some(as_numbers(Number::all(values, site)?, exact, site))
        } else if all(&is_moment) {
            Some(values.iter().map(|it| it.clone().cast_to(Timestamp)).collect())
        } else {
            values
                .iter()
                .map(|it| strings::of(it, site))
                .collect::<Option<_>>()
                .or_else(|| collated(values))
        }
    })
}

/// A call that gives one of the operands that `is_result` picks.
pub(super) fn choice(
    op: Op,
    operands: &[Rex],
    is_result: impl Fn(usize) -> bool,
    site: &dyn Site,
) -> Option<Rex> {
    let results: Vec<Rex> =
        (0..operands.len()).filter(|at| is_result(*at)).map(|at| operands[at].clone()).collect();
    // The result lacks what is special about such a column, such as its zeros at the front.
    results.iter().all(|it| !it.ty().is_opaque() || it.ty().has_equality()).then_some(())?;
    let mut converted = merged(&results, |it| it.held, site)?.into_iter();
    let operand = |at| if is_result(at) { converted.next() } else { Some(operands[at].clone()) };
    let operands: Vec<Rex> = (0..operands.len()).map(operand).collect::<Option<_>>()?;
    let ty = op.result_type(&Vec::from_iter(operands.iter().map(Rex::ty)))?;
    let held = Rex::call(op, operands, ty);
    let shown = results.iter().filter_map(|it| it.ty().digits()).map(|(_, scale)| scale).max();
    Some(match shown.filter(|_| ty.is_exact() && ty != UNSIGNED) {
        Some(shown) => Number { held, shown }.rounded(),
        None => held,
    })
}

/// A test of an enum's text, as the list of the labels of which it is surely true.
pub(super) fn by_labels(
    value: &Rex,
    of_label: impl Fn(&'static str) -> Option<Rex>,
) -> Option<Rex> {
    let mut list = vec![value.clone()];
    for label in labels(value.ty())? {
        let Value::Boolean(passes) = *of_label(label)?.as_literal()? else { return None };
        list.extend(passes.then(|| Rex::literal(Value::String(label.into()), value.ty())));
    }
    match list.len() {
        1 => is_reusable(value).then(|| test(Op::NotEq, [value.clone(), value.clone()])),
        2 => Some(test(Op::Eq, list)),
        _ => Some(test(Op::In, list)),
    }
}

/// A test of an enum for equality with another of its type, or with a string.
fn of_enum(op: Op, value: &Rex, other: &Rex) -> Option<Rex> {
    labels(value.ty()).filter(|_| matches!(op, Op::Eq | Op::NotEq)).map(drop)?;
    if other.ty() == value.ty() {
        return Some(test(op, [value.clone(), other.clone()]));
    }
    let equal = by_labels(value, |label| {
        Value::equal_caseless(label, constant_text(other)?).map(Rex::boolean)
    })?;
    Some(if op == Op::Eq { equal } else { test(Op::Not, [equal]) })
}

pub(super) fn comparison(op: Op, left: &Rex, right: &Rex, site: &dyn Site) -> Option<Rex> {
    let either = |left: &Rex, right: &Rex, way: &dyn Fn(Op, &Rex, &Rex) -> Option<Rex>| {
        way(op, left, right).or_else(|| way(op.mirrored(), right, left))
    };
    either(left, right, &of_enum)
        .or_else(|| either(left, right, &|op, a, b| strings::by_initial(op, a, b, site)))
        .or_else(|| either(left, right, &dates::compare_formatted))
        .or_else(|| {
            let both = compared(&[left.clone(), right.clone()], |it| it.held, site)?;
            let special = [dates::compare_seconds, dates::compare_day_numbers];
            special
                .into_iter()
                .find_map(|way| either(&both[0], &both[1], &way))
                .or_else(|| Some(test(op, both)))
        })
}

/// IN, which compares its value with each item as `=` would.
pub(super) fn among(value: &Rex, items: &[Rex], site: &dyn Site) -> Option<Rex> {
    let tests: Vec<Rex> =
        items.iter().map(|item| comparison(Op::Eq, value, item, site)).collect::<Option<_>>()?;
    let first = tests.first()?.operands().first().cloned();
    let item = |test: &Rex| match test.kind() {
        RexKind::Call(Op::Eq, both) if Some(&both[0]) == first.as_ref() => Some(both[1].clone()),
        _ => None,
    };
    match tests.iter().map(item).collect::<Option<Vec<_>>>() {
        Some(items) => Some(test(Op::In, first.into_iter().chain(items))),
        None => is_reusable(value).then(|| test(Op::Or, tests)),
    }
}

/// NULLIF, which gives its first operand as it was before the comparison.
pub(super) fn null_if(value: &Rex, other: &Rex, site: &dyn Site) -> Option<Rex> {
    let is_equal = comparison(Op::Eq, value, other, site)?;
    // The result of a year or a date is a string.
    if value.ty() == UNSIGNED || is_moment(value.ty()) {
        site.keep_text();
    }
    match is_equal.as_call(Op::Eq) {
        Some(both) if both[0] == *value && !is_text(value.ty()) && !is_moment(value.ty()) => {
            Some(Rex::call(Op::NullIf, both.to_vec(), value.ty()))
        }
        _ => {
            let value = Some(value).filter(|it| is_reusable(it))?;
            let value =
                if is_moment(value.ty()) { strings::of(value, site)? } else { value.clone() };
            choice(Op::Case, &[is_equal, Rex::literal(Value::Null, Null), value], |at| at > 0, site)
        }
    }
}
