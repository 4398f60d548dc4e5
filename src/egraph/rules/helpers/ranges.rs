//! Helpers that find the range of a value that a test allows.

use std::ops::Bound;

use num_rational::Ratio;
use num_traits::{CheckedDiv, CheckedSub, Signed, Zero};

use super::passed::{operands_of, text_of};
use crate::egraph::ir::{Bits, Kind, Term, Terms, ValueSet, scale};
use crate::egraph::rules::value::{Val, constant};
use crate::egraph::solver::Order;
use crate::eval;
use crate::plan::{DataType, Decimal, Func, Interval, Op, Shape, Value};

const DAY: i64 = 86_400_000_000;
/// The parts of a date, the coarsest first, each with its length in months and days.
const FIELDS: [(&str, i32, i32); 4] =
    [("year", 12, 0), ("quarter", 3, 0), ("month", 1, 0), ("day", 0, 1)];
/// The most months or days that are tested one by one.
const MOST_STEPS: usize = 130;

super::helpers! {
    "kind-of" (Scalar) -> Scalar: "One of `date`, `timestamp`, `instant` (which has a time zone), `interval`, `uuid`, `bigint` and `int` (any narrower integer), if the term has such a type."
        OnTerms(|terms, args| kind_of(terms.ty(args[0].term()?)).map(|kind| constant(terms, &Value::String(kind.into())).into()));
    "cast-to" (Scalar Scalar) -> Scalar: "The term as a `date`, `timestamp`, `instant`, `interval` or `bigint`."
        OnTerms(cast_to);
    "ordinary" (Scalar) -> Scalar: "Whether a date or time is a constant or the present, perhaps converted, truncated or moved by some years."
        OnTerms(|terms, args| Some(terms.is_ordinary_moment(args[0].term()?).into()));
    "step-parts" (Scalar) -> List: "For a constant interval or number of days, of a century at most: its months and its days."
        OnTerms(|terms, args| step(terms, args[0].term()?).map(|it| [it.months, it.days].map(|n| terms.integer(n.into())).into_iter().collect()));
    "in-hours" (Scalar) -> Scalar: "The interval without days and months that compares equal to a constant one of a century at most."
        OnTerms(in_hours);
    "comparands" (Scalar) -> List: "The two sides of a comparison."
        OnTerms(|terms, args| args[0].term().filter(|&it| matches!(terms.kind(it), Kind::Call(op) if op.is_comparison())).map(|it| terms.args(it).iter().copied().collect()));
    "as-within" (Scalar) -> Scalar: "A comparison with constants as a `within`, even if it can fail."
        OnTerms(|terms, args| tested(terms, args[0].term()?).filter(|it| ValueSet::supports(terms.ty(it.0))).map(|(value, set)| terms.within(value, set).into()));
    "limits-of" (Scalar) -> List: "Each bound that a test puts on a term: the term, a value that reads no column, and -1 if the term is at least that or 1 if at most."
        OnTerms(limits_of);
    "set-before-line" (Scalar Scalar Scalar Scalar) -> Scalar: "The values of an exact number that multiplying by one constant and adding another takes into a set."
        OnTerms(set_before_line);
    "days-tested" (Scalar List) -> List: "For a test of the year, quarter, month or day of a term: the term, and the set of the dates that pass, among those that the other conditions allow."
        OnTerms(days_tested);
    "days-shown" (Scalar Scalar) -> Scalar: "The set of the dates of our era that `to_char` with a format shows as a text."
        OnTerms(days_shown);
}

fn kind_of(ty: DataType) -> Option<&'static str> {
    Some(match ty {
        DataType::Date => "date",
        DataType::Timestamp => "timestamp",
        DataType::Interval => "interval",
        DataType::TinyInt | DataType::SmallInt | DataType::Integer => "int",
        DataType::BigInt => "bigint",
        _ if ty == DataType::timestamp_tz() => "instant",
        _ if ty.shape() == Some(&Shape::Uuid) => "uuid",
        _ => return None,
    })
}

fn cast_to(terms: &Terms, args: &[Val]) -> Option<Val> {
    use DataType::*;
    let (kind, term) = (text_of(terms, args[0].term()?)?, args[1].term()?);
    let ty = [Date, Timestamp, DataType::timestamp_tz(), Interval, BigInt]
        .into_iter()
        .find(|ty| kind_of(*ty) == Some(kind))?;
    let Some(text) = text_of(terms, term) else {
        let is_same = terms.ty(term) == ty;
        return Some(
            if is_same { term } else { terms.make(Kind::Call(Op::Cast), ty, [term]) }.into(),
        );
    };
    let quoted = |ty| terms.literal(Value::String(text.into()), ty);
    Some(Val::Term(match Value::parse(text, ty) {
        Some(value) => terms.literal(value, ty),
        // A proof reads the cast of a quoted string so. In SQL it needs the cast to keep its type.
        None if ty.is_opaque() && !terms.semantics.written => quoted(ty),
        None => terms.make(Kind::Call(Op::Cast), ty, [quoted(DataType::TEXT)]),
    }))
}

fn step(terms: &Terms, term: Term) -> Option<Interval> {
    match terms.value(term).filter(|_| terms.is_short_step(term))? {
        Value::Interval(interval) => Some(*interval),
        days => Some(Interval { months: 0, days: days.as_integer()?.try_into().ok()?, micros: 0 }),
    }
}

fn in_hours(terms: &Terms, args: &[Val]) -> Option<Val> {
    let Interval { months, days, micros } = step(terms, args[0].term()?)?;
    let micros = micros + i64::from(months * 30 + days) * DAY;
    Some(constant(terms, &Value::Interval(Interval { months: 0, days: 0, micros })).into())
}

/// The term that a condition compares with constants, and the values that pass. Floats must be whole.
pub(super) fn tested(terms: &Terms, test: Term) -> Option<(Term, ValueSet)> {
    if let Some((value, set)) = terms.as_within(test) {
        return Some((value, (**set).clone()));
    }
    let literal = |term: &Term| match terms.value(*term).filter(|it| !it.is_null())? {
        Value::Float(it) => {
            (it.0.fract() == 0.0 && it.0.abs() < 1e9).then(|| Value::integer(it.0 as i64))
        }
        value => Some(value.clone()),
    };
    let (value, set) = match (terms.kind(test), terms.args(test)) {
        (Kind::Call(Op::In), [value, list @ ..]) => {
            (*value, ValueSet::of(list.iter().map(literal).collect::<Option<_>>()?))
        }
        (Kind::Call(op), [a, b]) if op.is_comparison() => match literal(b) {
            Some(bound) => (*a, ValueSet::comparing(op, bound)),
            None => (*b, ValueSet::comparing(Order::of(op).flipped().op()?, literal(a)?)),
        },
        _ => return None,
    };
    let ty = terms.ty(value);
    (set.suits(ty) || (ty.is_float() && set.suits(DataType::Numeric))).then_some((value, set))
}

fn limits_of(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (test, mut limits) = (args[0].term()?, Vec::new());
    if let Some((value, set)) = tested(terms, test).filter(|it| terms.ty(it.0).is_instant()) {
        let set = set.tightened().unwrap_or(set);
        for (end, side) in [(set.ranges().next()?.0, -1), (set.ranges().last()?.1, 1)] {
            if let Bound::Included(end) | Bound::Excluded(end) = end {
                limits.push((value, constant(terms, end), side));
            }
        }
    } else if let (Kind::Call(op @ (Op::Eq | Op::Lt | Op::LtEq)), &[a, b]) =
        (terms.kind(test), terms.args(test))
    {
        limits.extend([(b, a, -1), (a, b, 1)]);
        limits.extend([(a, b, -1), (b, a, 1)].into_iter().filter(|_| op == Op::Eq));
    }
    limits.retain(|it| !terms.has(it.1, Bits::VARIABLE | Bits::SUBQUERY));
    limits.sort_by_key(|it| it.2);
    let item = |(value, limit, side)| Val::from_iter([value, limit, terms.integer(side)]);
    Some(limits.into_iter().map(item).collect())
}

fn set_before_line(terms: &Terms, args: &[Val]) -> Option<Val> {
    let number = |value: &Value| if let Value::Exact(it) = value { Some(it.0) } else { None };
    let [factor, addend] = [1, 2].map(|at| number(terms.value(args[at].term()?)?));
    let (ty, factor, addend) = (terms.ty(args[0].term()?), factor?, addend?);
    // NaN is the greatest number, and stays so under a negative factor.
    (ty.is_exact() && !factor.is_zero() && (factor.is_positive() || !ty.is_extended()))
        .then_some(())?;
    let before = |value: &Value| -> Option<Ratio<i128>> {
        number(value)?.checked_sub(&addend)?.checked_div(&factor)
    };
    let set = terms.set(args[3].term()?)?;
    let set = set.map(factor.is_positive(), |it| Some(Value::Exact(Decimal(before(it)?))))?;
    let set = if scale(ty) == Some(0) && !ty.is_extended() { set.tightened()? } else { set };
    let is_written = |end| match end {
        Bound::Included(&Value::Exact(it)) | Bound::Excluded(&Value::Exact(it)) => {
            it.digits().is_some_and(|(digits, scale)| i64::try_from(digits).is_ok() && scale < 18)
        }
        _ => true,
    };
    let is_fine = set.ranges().all(|(low, high)| is_written(low) && is_written(high));
    is_fine.then(|| terms.set_term(set).into())
}

/// The position in [`FIELDS`] of the field that a condition tests, the term that has it, and the
/// values that pass.
fn field_tested(terms: &Terms, test: Term) -> Option<(usize, Term, ValueSet)> {
    let (mut call, set) = tested(terms, test)?;
    if terms.is(call, Op::Cast) && terms.ty(call) == DataType::Double {
        call = terms.args(call)[0];
    }
    let Kind::Call(op) = terms.kind(call) else { return None };
    let (name, from) = match (op, &operands_of(terms, call).unwrap_or(terms.operands(call))[..]) {
        (Op::User(_), &[from]) => {
            (op.name().strip_prefix("EXTRACT(")?.strip_suffix(" FROM {})")?, from)
        }
        (_, &[field, from]) if ["extract", "date_part"].contains(&op.name()) => {
            (text_of(terms, field)?, from)
        }
        _ => return None,
    };
    let field = FIELDS.iter().position(|field| field.0.eq_ignore_ascii_case(name))?;
    terms.ty(from).is_instant().then_some((field, from, set))
}

fn days_tested(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (field, from, set) = field_tested(terms, args[0].term()?)?;
    let (others, mut days) = (args[1].terms()?, ValueSet::EMPTY.complement());
    let mut tests: Vec<_> = others.iter().filter_map(|&it| field_tested(terms, it)).collect();
    tests.retain(|test| test.1 == from);
    tests.sort_by_key(|test| test.0);
    // An instant keeps its tests, and the finest alone gives its range.
    if terms.ty(from).is_opaque() && tests.last().is_some_and(|finest| finest.0 > field) {
        return None;
    }
    let ranges = others.iter().filter_map(|&it| terms.as_within(it)).filter(|it| it.0 == from);
    for (_, range) in ranges.filter(|_| field > 0) {
        days = days.intersect(&days_met(range)?);
    }
    for (coarser, _, set) in tests.iter().filter(|test| test.0 < field) {
        days = narrowed(&days, *coarser, set)?;
    }
    let days = narrowed(&days, field, &set)?;
    // The year of an infinite date may be NULL.
    let is_open = days.ranges().any(|(low, high)| [low, high].contains(&Bound::Unbounded));
    (!is_open || terms.semantics.finite_dates || terms.ty(from).is_opaque())
        .then(|| Val::from_iter([from, terms.set_term(days)]))
}

/// The days from the first to the last on which a set of dates or timestamps has a value.
fn days_met(set: &ValueSet) -> Option<ValueSet> {
    let from = |end: Bound<&Value>, op| {
        let (Bound::Included(value) | Bound::Excluded(value)) = end else {
            return Some(ValueSet::EMPTY.complement());
        };
        let earlier = i64::from(op == Op::LtEq && matches!(end, Bound::Excluded(_)));
        let day = match *value {
            Value::Timestamp(time) => time.checked_sub(earlier)?.div_euclid(DAY),
            Value::Date(day) => i64::from(day) - earlier,
            _ => return None,
        };
        Some(ValueSet::comparing(op, Value::Date(day.try_into().ok()?)))
    };
    Some(
        from(set.ranges().next()?.0, Op::GtEq)?.intersect(&from(set.ranges().last()?.1, Op::LtEq)?),
    )
}

/// The dates of whole years, quarters, months or days that meet `days` and whose field is in `set`.
fn narrowed(days: &ValueSet, field: usize, set: &ValueSet) -> Option<ValueSet> {
    if field == 0 {
        let years = set.preimage(|value, strict| {
            let year = value.as_integer()?.checked_add(strict.into())?;
            Value::parse(&format!("{year:04}-01-01"), DataType::Date)
        });
        return Some(days.intersect(&years?));
    }
    let (mut kept, mut steps) = (ValueSet::EMPTY, 0..MOST_STEPS);
    for range in days.tightened()?.ranges() {
        let (Bound::Included(first), Bound::Included(last)) = range else { return None };
        let mut day = first.clone();
        while day <= *last {
            steps.next()?;
            let (number, period, next) = period(field, &day)?;
            kept = if set.contains(&number) { kept.union(&period) } else { kept };
            day = next;
        }
    }
    Some(kept.intersect(days))
}

/// A date's field, the dates around it that share the field, and the first date after those.
fn period(field: usize, day: &Value) -> Option<(Value, ValueSet, Value)> {
    use DataType::{BigInt, Date, Timestamp};
    let (name, months, days) = FIELDS[field];
    let cast = |value: Value, from, to| eval::apply(Op::Cast, &[value], &[from], to).ok();
    let args = [Value::String(name.into()), cast(day.clone(), Date, Timestamp)?];
    let call = |func, ty| eval::apply(Op::Func(func), &args, &[DataType::TEXT, Timestamp], ty).ok();
    let start = call(Func::DateTrunc, Timestamp)?;
    let sum = [start.clone(), Value::Interval(Interval { months, days, micros: 0 })];
    let end = eval::apply(Op::Add, &sum, &[Timestamp, DataType::Interval], Timestamp).ok()?;
    let (start, end) = (cast(start, Timestamp, Date)?, cast(end, Timestamp, Date)?);
    let dates =
        ValueSet::comparing(Op::GtEq, start).intersect(&ValueSet::comparing(Op::Lt, end.clone()));
    Some((call(Func::Extract, BigInt)?, dates, end))
}

fn days_shown(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (format, text) = (text_of(terms, args[0].term()?)?, terms.set(args[1].term()?)?.point()?);
    let Value::String(text) = text else { return None };
    // In Spark `mm` is the minute, and `DD` beside `yyyy` the day of the year.
    let is_it = |[year, day]: [&str; 2], between: &str| {
        (1..=3).find(|&count| [year, "MM", day][..count].join(between) == format)
    };
    let mut spellings = [["YYYY", "DD"], ["yyyy", "dd"]].into_iter();
    let count = spellings.find_map(|it| ["-", "/", ""].iter().find_map(|by| is_it(it, by)))?;
    let field = if count == 1 { 0 } else { count };
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    (digits.len() == 2 + 2 * count).then_some(())?;
    let part = |at: usize| digits.get(at..at + 2).unwrap_or("01");
    let first = format!("{}-{}-{}", digits.get(..4)?, part(4), part(6));
    Some(terms.set_term(period(field, &Value::parse(&first, DataType::Date)?)?.1).into())
}
