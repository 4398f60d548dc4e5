//! MySQL's functions on strings. Most are isoplan's own, on the bytes of a string whose result gets its
//! collation back.

use super::dates;
use super::models::{self, apply, called, text_of};
use super::numbers::{Number, constant, integer};
use super::types::{is_caseless, is_moment, is_text, labels, string};
use crate::plan::DataType::{self, *};
use crate::plan::{Func, Op, Rex, Value};
use crate::sql::dialect::typing::Site;

pub(super) fn literal(text: &str) -> Rex {
    Rex::literal(Value::String(text.into()), string())
}

pub(super) fn constant_text(value: &Rex) -> Option<&str> {
    text_of(value.as_literal()?)
}

/// The text of a value, as a string that compares by bytes.
pub(super) fn bytes(value: &Rex, site: &dyn Site) -> Option<Rex> {
    let ty = value.ty();
    // A CASE prints each result with that result's own digits.
    let has_own_digits = |source: &Rex| {
        source.as_column().is_some()
            || source.as_literal().is_some_and(|it| !it.is_null())
            || source.as_call(Op::Func(Func::Round)).is_some_and(|it| {
                super::numbers::unrounded(source).is_none() || it[0].as_call(Op::Case).is_none()
            })
    };
    Some(match ty {
        _ if is_caseless(ty) => match called(value, models::CASELESS) {
            Some(operands) => operands[0].clone(),
            None => apply(models::BYTES, vec![value.clone()], DataType::TEXT, site),
        },
        Boolean => value.clone().cast_to(Integer).cast_to(DataType::TEXT),
        Decimal(precision, scale)
            if scale > 0
                && (precision == scale
                    || !matches!(&site.sources(value)[..], [only] if has_own_digits(only))) =>
        {
            return None;
        }
        _ if ty.is_exact() || is_moment(ty) || ty == Null || labels(ty).is_some() => {
            value.clone().cast_to(DataType::TEXT)
        }
        _ => return None,
    })
}

fn caseless(bytes: Rex, site: &dyn Site) -> Rex {
    match called(&bytes, models::BYTES) {
        Some(operands) => operands[0].clone(),
        None => apply(models::CASELESS, vec![bytes], string(), site),
    }
}

/// What a value is where a string is wanted.
pub(super) fn of(value: &Rex, site: &dyn Site) -> Option<Rex> {
    Some(match (value.ty(), constant(value)) {
        (ty, _) if is_caseless(ty) => value.clone(),
        (Null, _) => value.clone().cast_to(string()),
        (Date, _) => dates::format(value.clone(), "%Y-%m-%d", site),
        (ty, Some(number)) if ty.is_integer() => literal(&number.to_string()),
        _ => caseless(bytes(value, site)?, site),
    })
}

/// A constant in the one spelling that stands for all that equal it.
pub(super) fn folded(value: Rex) -> Rex {
    constant_text(&value).map_or(value.clone(), |text| {
        literal(&text.to_ascii_lowercase()).with_origin(value.origin())
    })
}

/// The operand of BINARY, as bytes.
pub(super) fn binary(value: &Rex, site: &dyn Site) -> Option<Rex> {
    bytes(called(value, models::BINARY)?.first().filter(|it| is_text(it.ty()))?, site)
}

pub(super) fn like(operands: &[Rex], site: &dyn Site) -> Option<Rex> {
    if let [value, pattern] = operands
        && let Some(test) = dates::like(value, constant_text(pattern).unwrap_or_default())
    {
        return Some(test);
    }
    let of_label = |label| like(&[&[literal(label)], &operands[1..]].concat(), site);
    if let Some(test) = super::compare::by_labels(&operands[0], of_label) {
        return Some(test);
    }
    let mut all: Vec<Rex> = operands.iter().map(|it| of(it, site)).collect::<Option<_>>()?;
    if all.len() == 3 {
        return constant_text(&all[2])
            .is_some()
            .then(|| apply(models::LIKE_ESCAPE, all, Boolean, site));
    }
    all[1] = folded(all[1].clone());
    Some(apply(models::LIKE, all, Boolean, site))
}

/// A test of a string's first character, as LIKE. For one character the two ways to compare agree.
pub(super) fn by_initial(op: Op, value: &Rex, other: &Rex, site: &dyn Site) -> Option<Rex> {
    let [text, from, count] =
        called(value, models::CASELESS)?[0].as_call(Op::Func(Func::Substring))?
    else {
        return None;
    };
    let initial = constant_text(other)
        .filter(|it| matches!(it.as_bytes(), [one] if one.is_ascii_alphanumeric()))?;
    (matches!(op, Op::Eq | Op::NotEq) && [from, count].map(constant) == [Some(1); 2])
        .then_some(())?;
    let starts = like(&[caseless(text.clone(), site), literal(&format!("{initial}%"))], site)?;
    Some(if op == Op::Eq { starts } else { models::test(Op::Not, [starts]) })
}

/// Whether a count is at least the number of characters of `value` from the position `start` on.
fn reaches_end(count: &Rex, value: &Rex, start: i64, site: &dyn Site) -> bool {
    let (length, less) = match count.as_call(Op::Subtract) {
        Some([length, less]) => (length, constant(less)),
        _ => (count, Some(0)),
    };
    let is_length = called(length, "LENGTH").is_some_and(|it| it[0] == *value)
        || length
            .as_call(Op::Func(Func::Length))
            .is_some_and(|it| Some(&it[0]) == bytes(value, site).as_ref());
    is_length && less.is_some_and(|less| less < start) && !value.is_volatile()
}

fn substring(value: &Rex, start: Rex, count: Option<Rex>, site: &dyn Site) -> Option<Rex> {
    let first = constant(&start).filter(|it| (1..1 << 30).contains(it));
    let count =
        count.filter(|count| !first.is_some_and(|first| reaches_end(count, value, first, site)));
    let length = count.as_ref().map(|count| constant(count).filter(|it| (0..1 << 30).contains(it)));
    if let Some(part) =
        first.zip(length.flatten()).and_then(|span| dates::part_of_text(value, span, site))
    {
        return Some(part);
    }
    let with = |text| [text, start].into_iter().chain(count).collect();
    Some(match first.is_some() && length != Some(None) {
        true => caseless(
            Rex::call(Op::Func(Func::Substring), with(bytes(value, site)?), DataType::TEXT),
            site,
        ),
        false => apply("SUBSTRING", with(of(value, site)?), string(), site),
    })
}

pub(super) fn function(name: &str, operands: &[Rex], site: &dyn Site) -> Option<Rex> {
    let all_bytes = || operands.iter().map(|it| bytes(it, site)).collect::<Option<Vec<_>>>();
    let own = |func, operands| caseless(Rex::call(Op::Func(func), operands, DataType::TEXT), site);
    let whole = |at: usize| Number::of(&operands[at], site)?.whole();
    // The operand at `count`, if any, is a number.
    let modelled = |name: &str, count: usize, ty| {
        let operand = |at| if at == count { whole(at) } else { of(&operands[at], site) };
        Some(apply(name, (0..operands.len()).map(operand).collect::<Option<_>>()?, ty, site))
    };
    Some(match (name, operands) {
        ("concat", [only]) => of(only, site)?,
        ("concat", [_, ..]) => own(Func::Concat, all_bytes()?),
        ("upper" | "ucase", [_]) => own(Func::UnicodeUpper, all_bytes()?),
        ("lower" | "lcase", [_]) => own(Func::UnicodeLower, all_bytes()?),
        ("replace", [_, _, _]) => own(Func::Replace, all_bytes()?),
        // A longer string is taken off whole, and not character by character.
        ("trim" | "ltrim" | "rtrim", [value, rest @ ..]) if rest.len() < 2 => {
            let unwanted =
                rest.first().map_or(Some(" "), constant_text).filter(|it| it.len() == 1)?;
            let unwanted = Rex::literal(Value::String(unwanted.into()), DataType::TEXT);
            own(Func::spelled(name)?, vec![bytes(value, site)?, unwanted])
        }
        ("char_length" | "character_length", [_]) => {
            Rex::call(Op::Func(Func::Length), all_bytes()?, BigInt)
        }
        ("length" | "octet_length", [_]) => modelled("LENGTH", 1, BigInt)?,
        ("substring" | "substr" | "mid", [value, _]) => substring(value, whole(1)?, None, site)?,
        ("substring" | "substr" | "mid", [value, _, _]) => {
            substring(value, whole(1)?, Some(whole(2)?), site)?
        }
        ("left", [value, _]) => substring(value, integer(1), Some(whole(1)?), site)?,
        ("right", [value, count]) => {
            let skipped = match count.as_call(Op::Subtract) {
                Some([length, less]) if length.as_call(Op::Func(Func::Length)).is_some() => {
                    constant(less)
                }
                _ => None,
            };
            match skipped
                .filter(|it| (0..1000).contains(it) && reaches_end(count, value, it + 1, site))
            {
                Some(skipped) => substring(value, integer(skipped + 1), None, site)?,
                None => modelled("RIGHT", 1, string())?,
            }
        }
        ("instr" | "strpos", [_, _]) => modelled("INSTR", 2, BigInt)?,
        ("locate", [part, value]) => function("instr", &[value.clone(), part.clone()], site)?,
        ("substring_index", [_, _, _]) => modelled("SUBSTRING_INDEX", 2, string())?,
        ("lpad" | "rpad", [_, _, _]) => modelled(&name.to_ascii_uppercase(), 1, string())?,
        ("reverse", [_]) | ("concat_ws", [_, _, ..]) => {
            modelled(&name.to_ascii_uppercase(), usize::MAX, string())?
        }
        ("regexp" | "regexp_like", [_, _]) => modelled(models::REGEXP, 2, Boolean)?,
        _ => return None,
    })
}
