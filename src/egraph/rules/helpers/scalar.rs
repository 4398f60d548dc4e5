//! Helpers about row expressions and sets of values.

use std::ops::Bound;

use num_rational::Ratio;
use num_traits::{CheckedAdd, CheckedMul};

use crate::egraph::ir::{
    Args, Kind, Term, Terms, ValueSet, is_strict, is_unscaled, regroups, scale,
};
use crate::egraph::rules::value::Val;
use crate::egraph::solver::Reading;
use crate::eval;
use crate::plan::{DataType, Decimal, Op, Shape, Value};

const DAY: i64 = 86_400_000_000;

super::helpers! {
    "not-null" (Scalar) -> Scalar grows: "Whether the term is never NULL where it stands."
        OnKnown(|solver, args| Some((!solver.can_be_null(args[0].term()?)).into()));
    "constant" (Scalar) -> Scalar: "Whether the term is a literal."
        OnTerms(|terms, args| Some(terms.value(args[0].term()?).is_some().into()));
    "variable" (Scalar) -> Scalar: "Whether the term is a column."
        OnTerms(|terms, args| Some(terms.is_variable(args[0].term()?).into()));
    "small" (Scalar) -> Scalar: "Whether the term is small enough to copy."
        OnTerms(|terms, args| Some((terms.size(args[0].term()?) <= 60).into()));
    "boolean" (Scalar) -> Scalar: "Whether the term is a truth value."
        OnTerms(|terms, args| has_type(terms, args, |ty| ty == DataType::Boolean));
    "exact" (Scalar) -> Scalar: "Whether the term is an integer or a decimal that is never infinite."
        OnTerms(|terms, args| has_type(terms, args, regroups));
    "exact-or-infinite" (Scalar) -> Scalar: "Whether the term is an integer or any decimal, so that sums of it do not round."
        OnTerms(|terms, args| has_type(terms, args, DataType::is_exact));
    "finite" (Scalar) -> Scalar: "Whether the term is an integer or a decimal that is never NaN either."
        OnTerms(|terms, args| has_type(terms, args, |ty| ty.is_exact() && !ty.is_extended()));
    "ordered" (Scalar) -> Scalar: "Whether the comparisons and sorting of the term's type share one total order."
        OnTerms(|terms, args| has_type(terms, args, DataType::is_ordered));
    "has-extremes" (Scalar) -> Scalar: "Whether every engine has MIN and MAX for the term's type. PostgreSQL has none for UUID or BOOLEAN."
        OnTerms(|terms, args| has_type(terms, args, |ty| ty == DataType::timestamp_tz() || !(ty.is_opaque() || ty == DataType::Boolean)));
    "whole" (Scalar) -> Scalar: "Whether the term is a finite exact number without a fraction."
        OnTerms(|terms, args| has_type(terms, args, |ty| ty.is_exact() && !ty.is_extended() && scale(ty) == Some(0)));
    "integer" (Scalar) -> Scalar: "Whether the term has an integer type."
        OnTerms(|terms, args| has_type(terms, args, DataType::is_integer));
    "string" (Scalar) -> Scalar: "Whether the term is a string. Sorts, MIN and MAX may then follow a collation, while `<` compares bytes."
        OnTerms(|terms, args| has_type(terms, args, DataType::is_string));
    "float" (Scalar) -> Scalar: "Whether the term is a float, and so may be -0."
        OnTerms(|terms, args| has_type(terms, args, DataType::is_float));
    "backslash" () -> Scalar: "A string of one backslash."
        OnTerms(|terms, _| Some(text(terms, "\\".into())));
    "unrounded" (Scalar) -> Scalar: "Whether the term is an exact number of no fixed scale."
        OnTerms(|terms, args| has_type(terms, args, |ty| ty == DataType::Numeric));
    "shows-scale" (Scalar) -> Scalar: "Whether the term is a number whose trailing zeros must stay as they are."
        OnTerms(|terms, args| Some((!terms.semantics.by_value && is_unscaled(terms.ty(args[0].term()?))).into()));
    "extracts-infinities" (Scalar) -> Scalar: "Whether an `extract` of an infinite date is infinite, and not NULL."
        OnTerms(|terms, args| Some(terms.extracts_infinities(args[0].term()?).into()));
    "by-value" () -> Scalar: "Whether numbers count by their value alone, as in most proofs."
        OnTerms(|terms, _| Some(terms.semantics.by_value.into()));
    "identity" (Scalar) -> Scalar: "Whether equal values of the term's type are identical."
        OnTerms(|terms, args| Some(terms.is_identity(args[0].term()?).into()));
    "grouped" () -> Scalar: "Whether aggregate calls here see at least one row."
        OnKnown(|solver, _| Some(solver.known.grouped.into()));
    "certain" (Scalar) -> Scalar grows: "Whether a condition is true where it stands."
        OnKnown(|solver, args| Some((solver.simplify(args[0].term()?, Reading::Truth) == Term::TRUE).into()));
    "simplified" (Scalar) -> Scalar grows: "The term as the steps and rules on row expressions leave it."
        OnKnown(|solver, args| Some(solver.simplify(args[0].term()?, Reading::Value).into()));
    "movable" (Unknown) -> Scalar: "Whether the terms may be computed on rows that were discarded before."
        OnTerms(|terms, args| Some((!args[0].terms()?.iter().any(|&term| terms.is_pinned(term))).into()));
    "not-true" (Scalar) -> Scalar: "A condition that is true just when this one is not."
        OnKnown(|solver, args| Some(solver.not_true(args[0].term()?).into()));
    "strict-operands" (Scalar) -> List: "The operands of a call that is NULL exactly if one of them is."
        OnTerms(strict_operands);
    "with-operands" (Scalar List) -> Scalar: "The same kind of call on other operands."
        OnTerms(|terms, args| Some(terms.with_args(args[0].term()?, args[1].terms()?.into()).into()));
    "without-distinct" (Scalar) -> Scalar: "An aggregate call without its DISTINCT."
        OnTerms(|terms, args| with_distinct(terms, args[0].term()?, false).map(Val::Term));
    "cast-like" (Scalar Scalar) -> Scalar: "The first term cast to the type of the second."
        OnTerms(|terms, args| Some(terms.make(Kind::Call(Op::Cast), terms.ty(args[1].term()?), [args[0].term()?]).into()));
    "same-type" (Scalar Scalar) -> Scalar: "Whether two terms have the same type."
        OnTerms(|terms, args| Some((terms.ty(args[0].term()?) == terms.ty(args[1].term()?)).into()));
    "keeps-value" (Scalar) -> Scalar: "Whether a cast between exact numbers rounds nothing."
        OnTerms(|terms, args| cast_types(terms, args).map(|(from, to)| (from.is_exact() && to.is_exact() && scale(to).is_none_or(|most| scale(from).is_some_and(|digits| digits <= most))).into()));
    "invertible" (Scalar) -> Scalar: "Whether casting a cast's result back gives the operand."
        OnTerms(|terms, args| cast_types(terms, args).map(|(from, to)| is_invertible(from, to).into()));
    "upper-bound" (Scalar) -> Scalar: "The greatest member of a set of whole numbers."
        OnTerms(|terms, args| whole_bound(terms, args, |set| Some(set.ranges().last()?.1)));
    "lower-bound" (Scalar) -> Scalar: "The least member of a set of whole numbers."
        OnTerms(|terms, args| whole_bound(terms, args, |set| Some(set.ranges().next()?.0)));
    "set-before-year" (Scalar Scalar) -> Scalar: "The values of a date or timestamp whose year is in a set of years from 1 to 9999."
        OnTerms(set_before_year);
    "folded" (Scalar) -> Scalar: "The value of a call on constants."
        OnKnown(|solver, args| solver.fold(args[0].term()?).map(Val::Term));
    "open-above" (Scalar) -> Scalar: "Whether a set is all values from some bound up."
        OnTerms(|terms, args| Some(terms.set(args[0].term()?)?.is_ray(true).into()));
    "open-below" (Scalar) -> Scalar: "Whether a set is all values up to some bound."
        OnTerms(|terms, args| Some(terms.set(args[0].term()?)?.is_ray(false).into()));
    "bounded" (Scalar) -> Scalar: "Whether a set has a lower and an upper bound."
        OnTerms(|terms, args| Some(terms.set(args[0].term()?)?.ranges().all(|(low, high)| ![low, high].contains(&Bound::Unbounded)).into()));
    "only-from" (Scalar Scalar) -> Scalar: "Whether a set has no value below a constant."
        OnTerms(|terms, args| Some(terms.set(args[0].term()?)?.is_subset(&ValueSet::comparing(Op::GtEq, terms.value(args[1].term()?)?.clone())).into()));
    "set-before-cast" (Scalar Scalar) -> Scalar: "The operands that a cast takes into a set."
        OnTerms(set_before_cast);
    "set-before-division" (Scalar Scalar) -> Scalar: "The whole numbers that truncating division by a positive constant takes into a set."
        OnTerms(set_before_division);
    "set-before-adding" (Scalar Scalar Scalar) -> Scalar: "The values of a date or timestamp that adding a constant without months takes into a set."
        OnTerms(set_before_adding);
    "set-before-truncation" (Scalar Scalar) -> Scalar: "The timestamps that `date_trunc` to a unit takes into a set."
        OnTerms(set_before_truncation);
    "set-before-prefix" (Scalar Scalar) -> Scalar: "The strings whose first so many characters lie in a set, if its bounds have that many."
        OnTerms(set_before_prefix);
    "sorts-before" (Scalar Scalar) -> Scalar: "Whether the first term comes before the second among commutative operands, so that a rule can pick one of two spellings."
        OnTerms(|terms, args| Some((terms.rank(args[0].term()?) < terms.rank(args[1].term()?)).into()));
    "mirrored" (Scalar) -> Scalar: "The numbers whose absolute value lies in a set."
        OnTerms(mirrored);
    "pattern-ends" (Scalar Scalar) -> List: "For a LIKE pattern and escape whose only wildcard is a `%` between two texts: these, and whether they can overlap."
        OnTerms(pattern_ends);
    "pattern-lengths" (Scalar Scalar) -> Scalar: "The lengths of the strings that a LIKE pattern and escape match, if it has only wildcards."
        OnTerms(pattern_lengths);
    "pattern-set" (Scalar Scalar) -> Scalar: "The strings that a LIKE pattern and escape match, if it has no wildcard or only `%`."
        OnTerms(pattern_set);
    "pattern-text" (Scalar Scalar) -> List: "For a LIKE pattern and escape without wildcards but a `%` at its ends: whether one comes first, the text, and whether one comes last."
        OnTerms(pattern_text);
    "plain-pattern" (Scalar Scalar) -> Scalar: "A LIKE pattern and escape, spelled with the backslash as escape."
        OnTerms(|terms, args| pattern_of(terms, args).map(|parts| text(terms, spell(&parts))));
}

fn has_type(terms: &Terms, args: &[Val], test: fn(DataType) -> bool) -> Option<Val> {
    Some(test(terms.ty(args[0].term()?)).into())
}

fn text(terms: &Terms, text: String) -> Val {
    terms.literal(Value::String(text.into()), DataType::TEXT).into()
}

fn strict_operands(terms: &Terms, args: &[Val]) -> Option<Val> {
    let term = args[0].term()?;
    let exact = match terms.kind(term) {
        Kind::Call(Op::Func(crate::plan::Func::Extract)) => terms.extracts_infinities(term),
        Kind::Call(op) => op.null_behavior() == crate::plan::NullBehavior::ExactlyIfAny,
        kind => is_strict(kind),
    };
    // A row value or the like may be "null" in ways of its own.
    let plain = terms.args(term).iter().chain([&term]).all(|&part| terms.ty(part).has_equality());
    (exact && plain)
        .then(|| terms.args(term).iter().copied().filter(|&arg| terms.set(arg).is_none()).collect())
}

pub(super) fn with_distinct(terms: &Terms, call: Term, distinct: bool) -> Option<Term> {
    let Kind::Aggregate(func, _) = terms.kind(call) else { return None };
    let args: Args = terms.operands(call);
    Some(terms.make(Kind::Aggregate(func, distinct), terms.ty(call), args))
}

fn cast_types(terms: &Terms, args: &[Val]) -> Option<(DataType, DataType)> {
    let cast = args[0].term().filter(|&term| terms.is(term, Op::Cast))?;
    Some((terms.ty(terms.args(cast)[0]), terms.ty(cast)))
}

fn is_invertible(from: DataType, to: DataType) -> bool {
    matches!(
        (from, to),
        (DataType::Date, DataType::Timestamp) | (DataType::Date, DataType::Varchar(None))
    ) || (from.is_integer() && to == DataType::TEXT)
        || (from != DataType::BigInt && from.is_integer() && to == DataType::Double)
}

fn set_before_cast(terms: &Terms, args: &[Val]) -> Option<Val> {
    let ((from, to), set) = (cast_types(terms, args)?, terms.set(args[1].term()?)?);
    let before = match (from, to) {
        (DataType::Date, DataType::Timestamp) => set.preimage(|value, strict| match value {
            Value::Timestamp(time) => Some(Value::Date(
                i32::try_from(time.div_euclid(DAY) + i64::from(strict || time % DAY != 0)).ok()?,
            )),
            _ => None,
        })?,
        (DataType::Timestamp, DataType::Date) => set.preimage(|value, strict| match value {
            Value::Date(day) => {
                Some(Value::Timestamp((i64::from(*day) + i64::from(strict)).checked_mul(DAY)?))
            }
            _ => None,
        })?,
        _ if from.is_exact()
            && scale(from).is_some()
            && to.is_exact()
            && scale(to) >= scale(from).filter(|_| scale(to).is_some()) =>
        {
            (**set).clone()
        }
        _ if from.is_integer()
            && (to == DataType::Double || matches!(to.shape(), Some(Shape::Dynamic(_)))) =>
        {
            set.among_whole_numbers()?
        }
        _ if from.is_string() && to.is_string() && from.widens_to(to) => (**set).clone(),
        (_, DataType::Varchar(None)) if from.is_integer() => {
            let number = |value: &Value| match value {
                Value::String(text) => text
                    .parse::<i128>()
                    .ok()
                    .filter(|number| number.to_string() == **text)
                    .map(|number| Value::Exact(Decimal(number.into()))),
                _ => None,
            };
            let numbers =
                |points: Vec<&Value>| ValueSet::of(points.into_iter().filter_map(number).collect());
            set.points()
                .map(numbers)
                .or_else(|| Some(numbers(set.complement().points()?).complement()))?
        }
        _ => return None,
    };
    Some(terms.set_term(before).into())
}

fn set_before_division(terms: &Terms, args: &[Val]) -> Option<Val> {
    let divisor =
        Ratio::from_integer(terms.value(args[0].term()?)?.as_integer().filter(|&n| n > 0)?.into());
    let before = terms.set(args[1].term()?)?.preimage(|value, strict| {
        let quotient = i128::from(value.as_integer()?) + i128::from(strict);
        let least = match quotient > 0 {
            true => divisor.checked_mul(&Ratio::from_integer(quotient))?,
            false => divisor
                .checked_mul(&Ratio::from_integer(quotient - 1))?
                .checked_add(&Ratio::from_integer(1))?,
        };
        Some(Value::Exact(Decimal(least)))
    })?;
    Some(terms.set_term(before).into())
}

fn set_before_adding(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (from, set) = (terms.ty(args[0].term()?), terms.set(args[2].term()?)?);
    let micros = match terms.value(args[1].term()?)? {
        Value::Interval(interval) if interval.months == 0 => {
            i64::from(interval.days).checked_mul(DAY)?.checked_add(interval.micros)?
        }
        days if from == DataType::Date => days.as_integer()?.checked_mul(DAY)?,
        _ => return None,
    };
    let before = match from {
        DataType::Timestamp => set.map(true, |value| match value {
            Value::Timestamp(time) => Some(Value::Timestamp(time.checked_sub(micros)?)),
            _ => None,
        })?,
        DataType::Date => set.preimage(|value, strict| {
            let time = match value {
                Value::Timestamp(time) => time.checked_sub(micros)?,
                Value::Date(day) if micros % DAY == 0 => {
                    i64::from(*day).checked_mul(DAY)?.checked_sub(micros)?
                }
                _ => return None,
            };
            Some(Value::Date(
                i32::try_from(time.div_euclid(DAY) + i64::from(strict || time % DAY != 0)).ok()?,
            ))
        })?,
        _ => return None,
    };
    Some(terms.set_term(before).into())
}

fn set_before_truncation(terms: &Terms, args: &[Val]) -> Option<Val> {
    let unit = terms.value(args[0].term()?)?.clone();
    let Value::String(name) = &unit else { return None };
    let (months, days, seconds) = match &**name {
        "second" => (0, 0, 1),
        "minute" => (0, 0, 60),
        "hour" => (0, 0, 3600),
        "day" => (0, 1, 0),
        "week" => (0, 7, 0),
        "month" => (1, 0, 0),
        "quarter" => (3, 0, 0),
        "year" => (12, 0, 0),
        _ => return None,
    };
    let step = Value::Interval(crate::plan::Interval { months, days, micros: seconds * 1_000_000 });
    let time = DataType::Timestamp;
    let before = terms.set(args[1].term()?)?.preimage(|value, strict| {
        let truncate = Op::Func(crate::plan::Func::DateTrunc);
        let start = eval::apply(
            truncate,
            &[
                unit.clone(),
                Some(value).filter(|value| matches!(value, Value::Timestamp(_)))?.clone(),
            ],
            &[DataType::TEXT, time],
            time,
        )
        .ok()?;
        if start == *value && !strict {
            Some(start)
        } else {
            eval::apply(Op::Add, &[start, step.clone()], &[time, DataType::Interval], time).ok()
        }
    })?;
    Some(terms.set_term(before).into())
}

/// The characters of a LIKE pattern, each with whether it is a wildcard.
fn pattern_of(terms: &Terms, args: &[Val]) -> Option<Vec<(char, bool)>> {
    let (Value::String(pattern), Value::String(escape)) =
        (terms.value(args[0].term()?)?, terms.value(args[1].term()?)?)
    else {
        return None;
    };
    let (mut parts, mut chars) = (Vec::new(), pattern.chars());
    (escape.chars().count() <= 1).then_some(())?;
    while let Some(c) = chars.next() {
        let part =
            if escape.starts_with(c) { (chars.next()?, false) } else { (c, c == '%' || c == '_') };
        if part != ('%', true) || parts.last() != Some(&part) {
            parts.push(part);
        }
    }
    Some(parts)
}

fn spell(parts: &[(char, bool)]) -> String {
    parts
        .iter()
        .flat_map(|&(c, wild)| (!wild && "%_\\".contains(c)).then_some('\\').into_iter().chain([c]))
        .collect()
}

fn pattern_set(terms: &Terms, args: &[Val]) -> Option<Val> {
    let set = match &pattern_of(terms, args)?[..] {
        [('%', true)] => ValueSet::EMPTY.complement(),
        parts if parts.iter().all(|part| !part.1) => ValueSet::of(vec![Value::String(
            parts.iter().map(|part| part.0).collect::<String>().into(),
        )]),
        _ => return None,
    };
    Some(terms.set_term(set).into())
}

fn pattern_ends(terms: &Terms, args: &[Val]) -> Option<Val> {
    let parts = pattern_of(terms, args)?;
    let [first, last] = parts.split(|part| *part == ('%', true)).collect::<Vec<_>>()[..] else {
        return None;
    };
    let plain = |end: &[(char, bool)]| {
        (!end.is_empty() && end.iter().all(|part| !part.1)).then_some(())?;
        text(terms, end.iter().map(|part| part.0).collect()).term()
    };
    let mut shared = 1..=first.len().min(last.len());
    let overlaps = shared.any(|count| first.ends_with(&last[..count]));
    Some([plain(first)?, plain(last)?, Term::boolean(overlaps)].into_iter().collect())
}

fn pattern_lengths(terms: &Terms, args: &[Val]) -> Option<Val> {
    let parts = pattern_of(terms, args).filter(|parts| parts.iter().all(|part| part.1))?;
    let least = parts.iter().filter(|part| part.0 == '_').count();
    let op = if least == parts.len() { Op::Eq } else { Op::GtEq };
    Some(terms.set_term(ValueSet::comparing(op, Value::integer(least.try_into().ok()?))).into())
}

fn set_before_prefix(terms: &Terms, args: &[Val]) -> Option<Val> {
    let length = usize::try_from(terms.value(args[0].term()?)?.as_integer()?).ok()?;
    let before = terms.set(args[1].term()?)?.preimage(|value, strict| {
        let Value::String(text) = value else { return None };
        let mut chars = Vec::from_iter(text.chars());
        (chars.len() == length).then_some(())?;
        let last = chars.last_mut()?;
        *last = char::from_u32(u32::from(*last) + u32::from(strict))?;
        Some(Value::String(String::from_iter(chars).into()))
    })?;
    Some(terms.set_term(before).into())
}

fn mirrored(terms: &Terms, args: &[Val]) -> Option<Val> {
    let upper = ValueSet::comparing(Op::GtEq, Value::integer(0));
    let upper = upper.intersect(terms.set(args[0].term()?)?);
    let lower = upper.map(false, |value| match value {
        Value::Exact(Decimal(number)) => {
            Some(Value::Exact(Decimal(number.checked_mul(&Ratio::from_integer(-1))?)))
        }
        _ => None,
    })?;
    Some(terms.set_term(upper.union(&lower)).into())
}

fn pattern_text(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (parts, any) = (pattern_of(terms, args)?, [('%', true)]);
    let rest = parts.strip_prefix(&any).unwrap_or(&parts);
    let plain = rest.strip_suffix(&any).unwrap_or(rest);
    if plain.is_empty() || plain.iter().any(|part| part.1) {
        return None;
    }
    let [before, after] = [rest.len() < parts.len(), plain.len() < rest.len()].map(Term::boolean);
    let middle = text(terms, plain.iter().map(|part| part.0).collect()).term()?;
    Some([before, middle, after].into_iter().collect())
}

fn whole_bound(
    terms: &Terms,
    args: &[Val],
    end: fn(&ValueSet) -> Option<Bound<&Value>>,
) -> Option<Val> {
    let Bound::Included(value) = end(terms.set(args[0].term()?)?)? else { return None };
    Some(terms.integer(value.as_integer()?).into())
}

fn set_before_year(terms: &Terms, args: &[Val]) -> Option<Val> {
    let ty = Some(terms.ty(args[0].term()?))
        .filter(|ty| matches!(ty, DataType::Date | DataType::Timestamp))?;
    let before = terms.set(args[1].term()?)?.preimage(|value, strict| {
        let year = Some(value.as_integer()?.checked_add(strict.into())?)
            .filter(|year| (1..=9999).contains(year))?;
        Value::parse(&format!("{year:04}-01-01"), ty)
    })?;
    Some(terms.set_term(before).into())
}
