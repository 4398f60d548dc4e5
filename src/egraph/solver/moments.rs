//! Dates and timestamps that are moved by constant steps without months, for proofs.
//!
//! A step keeps the order of finite values and leaves the infinities where they are, so steps add
//! up and cross a comparison. A difference of two dates says as much only where none is infinite.

use super::Solver;
use crate::egraph::ir::{Bits, Kind, Term, Terms, ValueSet};
use crate::plan::{DataType, Interval, Op, Value};

const DAY: i64 = 86_400_000_000;
/// No step is longer than this many days, so an infinite date that an engine subtracts as a very
/// distant one stays beyond every bound.
const MOST_DAYS: i64 = 3_000_000;

/// A date or timestamp, and the microseconds that are added to it.
type Moved = (Term, i64);

impl Solver<'_> {
    /// The normal form of a moved date or timestamp, or of a test of such, if the term is not in it.
    pub fn as_moved(&mut self, term: Term) -> Option<Term> {
        let terms = self.terms;
        match (terms.kind(term), terms.args(term)) {
            (Kind::Call(Op::Add | Op::Subtract), _) if is_moment(terms, term) => {
                let (base, step) = moved(terms, term);
                (terms.ty(base) == terms.ty(term)).then(|| write(terms, (base, step)))
            }
            (Kind::Call(op), &[a, b])
                if op.is_comparison() && terms.ty(a) == terms.ty(b) && is_moment(terms, a) =>
            {
                let ((a, first), (b, second)) = (moved(terms, a), moved(terms, b));
                self.compare(op, a, b, second.checked_sub(first)?)
            }
            (Kind::Within, &[days, set])
                if terms.is(days, Op::Subtract) && terms.ty(days).is_exact() =>
            {
                let &[a, b] = terms.args(days) else { return None };
                [a, b].iter().all(|&it| terms.ty(it) == DataType::Date).then_some(())?;
                let ((a, first), (b, second)) = (moved(terms, a), moved(terms, b));
                let is_finite = terms.semantics.finite_dates;
                (is_finite || (first, second) == (0, 0)).then_some(())?;
                let set = terms.set(set)?.tightened()?;
                self.difference(a, b, &moved_set(&set, 1, (second - first) / DAY)?)
            }
            _ => None,
        }
    }

    /// `a op b + step`, with the step on a side that reads no column, or else forward.
    fn compare(&mut self, op: Op, a: Term, b: Term, step: i64) -> Option<Term> {
        let terms = self.terms;
        let are_days = step % DAY == 0 && [a, b].iter().all(|&it| terms.ty(it) == DataType::Date);
        if [a, b].iter().any(|&it| terms.value(it).is_some()) {
            return None;
        }
        if are_days && terms.semantics.finite_dates {
            let days = ValueSet::comparing(op, Value::integer(step / DAY));
            return self.difference(a, b, &days.tightened()?);
        }
        let [a, b] = [a, b].map(|it| match are_days || terms.ty(it) == DataType::Timestamp {
            true => it,
            false => terms.make(Kind::Call(Op::Cast), DataType::Timestamp, [it]),
        });
        Some(with_step(terms, op, a, b, step))
    }

    /// That the days from `b` to `a` lie in a set.
    fn difference(&mut self, a: Term, b: Term, days: &ValueSet) -> Option<Term> {
        let terms = self.terms;
        let on_dates = |date: Term, sign: i64, from: i32| {
            let set = moved_set(days, sign, from.into())?;
            let set = set.map(true, |day| Some(Value::Date(day.as_integer()?.try_into().ok()?)))?;
            Some(terms.within(date, set))
        };
        match [a, b].map(|it| terms.value(it).filter(|day| !day.is_distant_date())) {
            [_, Some(&Value::Date(day))] => return on_dates(a, 1, day),
            [Some(&Value::Date(day)), _] => return on_dates(b, -1, day),
            _ => terms.semantics.finite_dates.then_some(())?,
        }
        let against = |op, days: i64| ValueSet::comparing(op, Value::integer(days)).tightened();
        for op in [Op::Lt, Op::LtEq, Op::Gt, Op::GtEq, Op::Eq, Op::NotEq] {
            if against(op, 0).as_ref() == Some(days) {
                return Some(terms.test(op, [a, b]));
            }
        }
        // An equality is what joins are made of.
        if let Some(step) =
            days.point().and_then(Value::as_integer).filter(|_| !self.known.deciding)
        {
            return Some(with_step(terms, Op::Eq, a, b, step.checked_mul(DAY)?));
        }
        let (a, b, sign) = if terms.rank(a) <= terms.rank(b) { (a, b, 1) } else { (b, a, -1) };
        let difference = terms.make(Kind::Call(Op::Subtract), DataType::Integer, [a, b]);
        Some(terms.within(difference, moved_set(days, sign, 0)?))
    }
}

/// `sign * n + by` for each `n` of a set of days.
fn moved_set(days: &ValueSet, sign: i64, by: i64) -> Option<ValueSet> {
    days.map(sign > 0, |bound| {
        let bound =
            bound.as_integer().filter(|it| it.unsigned_abs() <= MOST_DAYS.unsigned_abs())?;
        Some(Value::integer(sign * bound + by))
    })
}

fn is_moment(terms: &Terms, term: Term) -> bool {
    matches!(terms.ty(term), DataType::Date | DataType::Timestamp)
}

fn moved(terms: &Terms, term: Term) -> Moved {
    let length = |step: Term| match terms.value(step).filter(|_| terms.is_short_step(step))? {
        Value::Interval(Interval { months: 0, days, micros }) => {
            Some(i64::from(*days) * DAY + micros)
        }
        days => Some(days.as_integer().filter(|_| terms.ty(term) == DataType::Date)? * DAY),
    };
    let parts = match (terms.kind(term), terms.args(term)) {
        _ if terms.size(term) > 60 => None,
        (Kind::Call(Op::Cast), &[day]) if terms.ty(term) == DataType::Timestamp => Some((day, 0)),
        (Kind::Call(Op::Add), &[a, b]) => {
            length(b).map(|it| (a, it)).or_else(|| Some((b, length(a)?)))
        }
        (Kind::Call(Op::Subtract), &[a, b]) => length(b).map(|it| (a, -it)),
        _ => None,
    };
    let is_exact = |&(from, step): &Moved| {
        let is_day = terms.ty(term) == DataType::Date;
        terms.ty(from) == DataType::Date && (!is_day || step % DAY == 0)
            || terms.ty(from) == DataType::Timestamp && !is_day && !terms.is(term, Op::Cast)
    };
    let Some((from, step)) = parts.filter(is_exact) else { return (term, 0) };
    let (base, earlier) = moved(terms, from);
    (base, earlier + step)
}

/// A step from a date must be of whole days.
fn write(terms: &Terms, (base, step): Moved) -> Term {
    let ty = terms.ty(base);
    let step = match ty {
        _ if step == 0 => return base,
        DataType::Date => terms.integer(step / DAY),
        _ => terms.literal(
            Value::Interval(Interval { micros: step, ..Interval::default() }),
            DataType::Interval,
        ),
    };
    terms.make(Kind::Call(Op::Add), ty, [base, step])
}

fn with_step(terms: &Terms, op: Op, a: Term, b: Term, step: i64) -> Term {
    let [a_varies, b_varies] = [a, b].map(|it| terms.has(it, Bits::VARIABLE));
    let stays = if a_varies == b_varies { step > 0 } else { a_varies };
    let sides = if stays { [a, write(terms, (b, step))] } else { [write(terms, (a, -step)), b] };
    terms.test(op, sides)
}
