//! Helpers about row expressions and sets of values.

use std::ops::Bound;

use num_rational::Ratio;
use num_traits::{CheckedAdd, CheckedMul};

use super::super::value::Val;
use crate::egraph::graph::Graph;
use crate::egraph::known::is_strict;
use crate::egraph::term::{Args, Kind, Term};
use crate::egraph::typing::{is_unscaled, regroups, scale};
use crate::egraph::value_set::ValueSet;
use crate::eval;
use crate::plan::{DataType, Decimal, Op, Value};

const DAY: i64 = 86_400_000_000;

super::helpers! {
    "not-null" (Scalar) -> Scalar "Whether the term is never NULL where it stands."
        |graph, args| Some((!graph.can_be_null(args[0].term()?)).into());
    "constant" (Scalar) -> Scalar "Whether the term is a literal."
        |graph, args| Some(graph.terms.value(args[0].term()?).is_some().into());
    "variable" (Scalar) -> Scalar "Whether the term is a column."
        |graph, args| Some(graph.terms.is_variable(args[0].term()?).into());
    "small" (Scalar) -> Scalar "Whether the term is small enough to copy."
        |graph, args| Some((graph.terms.size(args[0].term()?) <= 60).into());
    "boolean" (Scalar) -> Scalar "Whether the term is a truth value."
        |graph, args| has_type(graph, args, |ty| ty == DataType::Boolean);
    "exact" (Scalar) -> Scalar "Whether the term is an integer or a decimal that is never infinite."
        |graph, args| has_type(graph, args, regroups);
    "finite" (Scalar) -> Scalar "Whether the term is an integer or a decimal that is never NaN either."
        |graph, args| has_type(graph, args, |ty| ty.is_exact() && !ty.is_extended());
    "ordered" (Scalar) -> Scalar "Whether the comparisons and sorting of the term's type share one total order."
        |graph, args| has_type(graph, args, DataType::is_ordered);
    "whole" (Scalar) -> Scalar "Whether the term is a finite exact number without a fraction."
        |graph, args| has_type(graph, args, |ty| ty.is_exact() && !ty.is_extended() && scale(ty) == Some(0));
    "integer" (Scalar) -> Scalar "Whether the term has an integer type."
        |graph, args| has_type(graph, args, DataType::is_integer);
    "string" (Scalar) -> Scalar "Whether the term is a string. Sorts, MIN and MAX may then follow a collation, while `<` compares bytes."
        |graph, args| has_type(graph, args, DataType::is_string);
        "float" (Scalar) -> Scalar "Whether the term is a float, and so may be -0."
        |graph, args| has_type(graph, args, DataType::is_float);
    "backslash" () -> Scalar "A string of one backslash."
        |graph, _| Some(text(graph, "\\".into()));
    "unrounded" (Scalar) -> Scalar "Whether the term is an exact number of no fixed scale."
        |graph, args| has_type(graph, args, |ty| ty == DataType::Numeric);
    "shows-scale" (Scalar) -> Scalar "Whether the term is a number whose trailing zeros must stay as they are."
        |graph, args| Some((!graph.terms.typing.by_value && is_unscaled(graph.terms.ty(args[0].term()?))).into());
    "extracts-infinities" (Scalar) -> Scalar "Whether an `extract` of an infinite date is infinite, and not NULL."
        |graph, args| Some(graph.extracts_infinities(args[0].term()?).into());
    "by-value" () -> Scalar "Whether numbers count by their value alone, as in most proofs."
        |graph, _| Some(graph.terms.typing.by_value.into());
    "identity" (Scalar) -> Scalar "Whether equal values of the term's type are identical."
        |graph, args| Some(graph.terms.typing.identity(graph.terms.ty(args[0].term()?)).into());
    "grouped" () -> Scalar "Whether aggregate calls here see at least one row."
        |graph, _| Some(graph.known.grouped.into());
    "certain" (Scalar) -> Scalar "Whether a condition is true where it stands."
        |graph, args| Some((graph.simplify(args[0].term()?, crate::egraph::simplify::Reading::Truth) == Term::TRUE).into());
    "movable" (Unknown) -> Scalar "Whether the terms may be computed on rows that were discarded before."
        |graph, args| Some((!args[0].terms()?.iter().any(|&term| graph.is_pinned(term))).into());
    "not-true" (Scalar) -> Scalar "A condition that is true just when this one is not."
        |graph, args| Some(graph.not_true(args[0].term()?).into());
    "strict-operands" (Scalar) -> List "The operands of a call that is NULL exactly if one of them is."
        strict_operands;
    "with-operands" (Scalar List) -> Scalar "The same kind of call on other operands."
        |graph, args| Some(graph.terms.with_args(args[0].term()?, args[1].terms()?.into()).into());
    "without-distinct" (Scalar) -> Scalar "An aggregate call without its DISTINCT."
        |graph, args| with_distinct(graph, args[0].term()?, false).map(Val::Term);
    "cast-like" (Scalar Scalar) -> Scalar "The first term cast to the type of the second."
        |graph, args| Some(graph.terms.make(Kind::Call(Op::Cast), graph.terms.ty(args[1].term()?), [args[0].term()?]).into());
    "same-type" (Scalar Scalar) -> Scalar "Whether two terms have the same type."
        |graph, args| Some((graph.terms.ty(args[0].term()?) == graph.terms.ty(args[1].term()?)).into());
    "keeps-value" (Scalar) -> Scalar "Whether a cast between exact numbers rounds nothing."
        |graph, args| cast_types(graph, args).map(|(from, to)| (from.is_exact() && to.is_exact() && scale(to).is_none_or(|most| scale(from).is_some_and(|digits| digits <= most))).into());
    "invertible" (Scalar) -> Scalar "Whether casting a cast's result back gives the operand."
        |graph, args| cast_types(graph, args).map(|(from, to)| is_invertible(from, to).into());
    "upper-bound" (Scalar) -> Scalar "The greatest member of a set of whole numbers."
        |graph, args| whole_bound(graph, args, |set| Some(set.ranges().last()?.1));
    "lower-bound" (Scalar) -> Scalar "The least member of a set of whole numbers."
        |graph, args| whole_bound(graph, args, |set| Some(set.ranges().next()?.0));
    "set-before-year" (Scalar Scalar) -> Scalar "The values of a date or timestamp whose year is in a set of years from 1 to 9999."
        set_before_year;
    "folded" (Scalar) -> Scalar "The value of a call on constants."
        |graph, args| graph.fold(args[0].term()?).map(Val::Term);
    "open-above" (Scalar) -> Scalar "Whether a set is all values from some bound up."
        |graph, args| Some(graph.terms.set(args[0].term()?)?.is_ray(true).into());
    "open-below" (Scalar) -> Scalar "Whether a set is all values up to some bound."
        |graph, args| Some(graph.terms.set(args[0].term()?)?.is_ray(false).into());
    "bounded" (Scalar) -> Scalar "Whether a set has a lower and an upper bound."
        |graph, args| Some(graph.terms.set(args[0].term()?)?.ranges().all(|(low, high)| ![low, high].contains(&Bound::Unbounded)).into());
    "only-from" (Scalar Scalar) -> Scalar "Whether a set has no value below a constant."
        |graph, args| Some(graph.terms.set(args[0].term()?)?.is_subset(&ValueSet::comparing(Op::GtEq, graph.terms.value(args[1].term()?)?.clone())).into());
    "set-before-cast" (Scalar Scalar) -> Scalar "The operands that a cast takes into a set."
        set_before_cast;
    "set-before-division" (Scalar Scalar) -> Scalar "The whole numbers that truncating division by a positive constant takes into a set."
        set_before_division;
    "set-before-adding" (Scalar Scalar Scalar) -> Scalar "The values of a date or timestamp that adding a constant without months takes into a set."
        set_before_adding;
    "set-before-truncation" (Scalar Scalar) -> Scalar "The timestamps that `date_trunc` to a unit takes into a set."
        set_before_truncation;
    "pattern-set" (Scalar Scalar) -> Scalar "The strings that a LIKE pattern and escape match, if it has no wildcard or only `%`."
        pattern_set;
    "pattern-text" (Scalar Scalar) -> List "For a LIKE pattern and escape without wildcards but a `%` at its ends: whether one comes first, the text, and whether one comes last."
        pattern_text;
    "plain-pattern" (Scalar Scalar) -> Scalar "A LIKE pattern and escape, spelled with the backslash as escape."
        |graph, args| pattern_of(graph, args).map(|parts| text(graph, spell(&parts)));
}

fn has_type(graph: &Graph, args: &[Val], test: fn(DataType) -> bool) -> Option<Val> {
    Some(test(graph.terms.ty(args[0].term()?)).into())
}

fn text(graph: &mut Graph, text: String) -> Val {
    graph.terms.literal(Value::String(text.into()), DataType::TEXT).into()
}

fn strict_operands(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let (term, terms) = (args[0].term()?, &graph.terms);
    let exact = match terms.kind(term) {
        Kind::Call(Op::Func(crate::plan::Func::Extract)) => graph.extracts_infinities(term),
        Kind::Call(op) => op.null_behavior() == crate::plan::NullBehavior::ExactlyIfAny,
        kind => is_strict(kind),
    };
    // A row value or the like may be "null" in ways of its own.
    let plain = terms.args(term).iter().chain([&term]).all(|&part| terms.ty(part).has_equality());
    (exact && plain)
        .then(|| terms.args(term).iter().copied().filter(|&arg| terms.set(arg).is_none()).collect())
}

pub(super) fn with_distinct(graph: &mut Graph, call: Term, distinct: bool) -> Option<Term> {
    let Kind::Aggregate(func, _) = graph.terms.kind(call) else { return None };
    let args: Args = graph.terms.operands(call);
    Some(graph.terms.make(Kind::Aggregate(func, distinct), graph.terms.ty(call), args))
}

fn cast_types(graph: &Graph, args: &[Val]) -> Option<(DataType, DataType)> {
    let cast = args[0].term().filter(|&term| graph.terms.is(term, Op::Cast))?;
    Some((graph.terms.ty(graph.terms.args(cast)[0]), graph.terms.ty(cast)))
}

fn is_invertible(from: DataType, to: DataType) -> bool {
    matches!(
        (from, to),
        (DataType::Date, DataType::Timestamp) | (DataType::Date, DataType::Varchar(None))
    ) || (from.is_integer() && to == DataType::TEXT)
        || (from != DataType::BigInt && from.is_integer() && to == DataType::Double)
}

fn set_before_cast(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let ((from, to), set) = (cast_types(graph, args)?, graph.terms.set(args[1].term()?)?);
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
    writable(graph, before)
}

/// A set as a term, unless it is to be written as SQL and has a bound that cannot be.
fn writable(graph: &mut Graph, set: ValueSet) -> Option<Val> {
    let is_distant = |bound| match bound {
        Bound::Included(value) | Bound::Excluded(value) => Value::is_distant_date(value),
        Bound::Unbounded => false,
    };
    let fits = graph.proving() || !set.ranges().any(|(a, b)| is_distant(a) || is_distant(b));
    fits.then(|| graph.terms.set_term(set).into())
}

fn set_before_division(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let divisor = Ratio::from_integer(
        graph.terms.value(args[0].term()?)?.as_integer().filter(|&n| n > 0)?.into(),
    );
    let before = graph.terms.set(args[1].term()?)?.preimage(|value, strict| {
        let quotient = i128::from(value.as_integer()?) + i128::from(strict);
        let least = match quotient > 0 {
            true => divisor.checked_mul(&Ratio::from_integer(quotient))?,
            false => divisor
                .checked_mul(&Ratio::from_integer(quotient - 1))?
                .checked_add(&Ratio::from_integer(1))?,
        };
        Some(Value::Exact(Decimal(least)))
    })?;
    Some(graph.terms.set_term(before).into())
}

fn set_before_adding(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let (from, set) = (graph.terms.ty(args[0].term()?), graph.terms.set(args[2].term()?)?);
    let micros = match graph.terms.value(args[1].term()?)? {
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
    Some(graph.terms.set_term(before).into())
}

fn set_before_truncation(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let unit = graph.terms.value(args[0].term()?)?.clone();
    let Value::String(name) = &unit else { return None };
    let (months, days) = [
        ("day", (0, 1)),
        ("week", (0, 7)),
        ("month", (1, 0)),
        ("quarter", (3, 0)),
        ("year", (12, 0)),
    ]
    .into_iter()
    .find(|unit| unit.0 == &**name)?
    .1;
    let (time, step) =
        (DataType::Timestamp, Value::Interval(crate::plan::Interval { months, days, micros: 0 }));
    let before = graph.terms.set(args[1].term()?)?.preimage(|value, strict| {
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
    writable(graph, before)
}

/// The characters of a LIKE pattern, each with whether it is a wildcard.
fn pattern_of(graph: &Graph, args: &[Val]) -> Option<Vec<(char, bool)>> {
    let (Value::String(pattern), Value::String(escape)) =
        (graph.terms.value(args[0].term()?)?, graph.terms.value(args[1].term()?)?)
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

fn pattern_set(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let set = match &pattern_of(graph, args)?[..] {
        [('%', true)] => ValueSet::EMPTY.complement(),
        parts if parts.iter().all(|part| !part.1) => ValueSet::of(vec![Value::String(
            parts.iter().map(|part| part.0).collect::<String>().into(),
        )]),
        _ => return None,
    };
    Some(graph.terms.set_term(set).into())
}

fn pattern_text(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let (parts, any) = (pattern_of(graph, args)?, [('%', true)]);
    let rest = parts.strip_prefix(&any).unwrap_or(&parts);
    let plain = rest.strip_suffix(&any).unwrap_or(rest);
    if plain.is_empty() || plain.iter().any(|part| part.1) {
        return None;
    }
    let [before, after] = [rest.len() < parts.len(), plain.len() < rest.len()].map(Term::boolean);
    let middle = text(graph, plain.iter().map(|part| part.0).collect()).term()?;
    Some([before, middle, after].into_iter().collect())
}

fn whole_bound(
    graph: &mut Graph,
    args: &[Val],
    end: fn(&ValueSet) -> Option<Bound<&Value>>,
) -> Option<Val> {
    let Bound::Included(value) = end(graph.terms.set(args[0].term()?)?)? else { return None };
    Some(graph.terms.integer(value.as_integer()?).into())
}

fn set_before_year(graph: &mut Graph, args: &[Val]) -> Option<Val> {
    let ty = Some(graph.terms.ty(args[0].term()?))
        .filter(|ty| matches!(ty, DataType::Date | DataType::Timestamp))?;
    let before = graph.terms.set(args[1].term()?)?.preimage(|value, strict| {
        let year = Some(value.as_integer()?.checked_add(strict.into())?)
            .filter(|year| (1..=9999).contains(year))?;
        Value::parse(&format!("{year:04}-01-01"), ty)
    })?;
    Some(graph.terms.set_term(before).into())
}
