//! Whether the known bounds on sums of numbers can hold together, by eliminating one unknown after
//! another (Fourier and Motzkin). A product of unknowns counts as an unknown of its own.

use std::ops::Bound;

use num_traits::{CheckedMul, One, Signed, Zero};

use super::Solver;
use super::polynomial::{Number, Polynomial, sum};
use crate::egraph::ir::{Args, Term, ValueSet};
use crate::plan::{DataType, Decimal, Op, Value};

/// With more bounds than this, they are taken to be consistent.
const MOST_BOUNDS: usize = 100;
/// How many ways there may be to choose a range of each set. Beyond that, a set's gaps are ignored.
const MOST_CHOICES: usize = 16;

/// A sum that is at least zero, or above it if the flag is set.
type Inequality = (Polynomial, bool);

impl Solver<'_> {
    /// False only if the sets and orders that are known of numbers contradict each other.
    pub(super) fn sums_are_consistent(&self) -> bool {
        let mut terms = Vec::from_iter(self.known.domains.keys().copied());
        terms.retain(|&term| self.is_number(term));
        let is_sum = |&term: &Term| self.is_arithmetic(term) || self.as_difference(term).is_some();
        if !self.terms.semantics.by_value || !terms.iter().any(is_sum) {
            return true;
        }
        let mut pairs = Vec::from_iter(self.known.orders.keys().copied());
        pairs.retain(|&(a, b)| self.is_number(a) && self.is_number(b));
        terms.sort_unstable();
        pairs.sort_unstable();
        let sets = terms
            .into_iter()
            .filter_map(|term| Some((self.linear(term)?, (*self.domain(term).set?).clone())));
        let orders = pairs.into_iter().filter_map(|(a, b)| {
            let signs = ValueSet::comparing(self.order(a, b).op()?, Value::integer(0));
            let is_whole = self.is_discrete(a) && self.is_discrete(b);
            let difference = sum(self.linear(a)?, scaled(&self.linear(b)?, -Number::one())?)?;
            Some((difference, if is_whole { signs.tightened()? } else { signs }))
        });
        let mut systems = vec![Vec::new()];
        for (value, set) in sets.chain(orders) {
            let mut ranges = Vec::from_iter(set.ranges());
            if ranges.len() * systems.len() > MOST_CHOICES {
                ranges =
                    Vec::from_iter(ranges.into_iter().reduce(|(low, _), (_, high)| (low, high)));
            }
            let with = |system: &Vec<Inequality>, (low, high)| {
                let bounds =
                    [bounded(&value, low, Number::one()), bounded(&value, high, -Number::one())];
                Vec::from_iter(system.iter().cloned().chain(bounds.into_iter().flatten()))
            };
            systems =
                systems.iter().flat_map(|it| ranges.iter().map(|&range| with(it, range))).collect();
        }
        systems.into_iter().any(|system| self.is_solvable(system).unwrap_or(true))
    }

    /// Whether a term is always a finite number or date.
    fn is_number(&self, term: Term) -> bool {
        let ty = self.terms.ty(term);
        let is_day = ty == DataType::Date && self.terms.semantics.finite_dates;
        (is_day || (ty.is_exact() && !ty.is_extended())) && !self.can_be_null(term)
    }

    /// A number, or a date in days, as a sum over the representatives of its variables.
    fn linear(&self, term: Term) -> Option<Polynomial> {
        let terms = self.terms;
        (terms.size(term) <= 200).then_some(())?;
        self.expand(term)?.into_iter().try_fold(Vec::new(), |all, (factors, times)| {
            let part = match factors[..] {
                [days] if terms.is(days, Op::Subtract) && self.as_difference(days).is_some() => {
                    let day = |at: usize| Args::from_slice(&[self.rep(terms.args(days)[at])]);
                    vec![(day(0), times), (day(1), times.checked_mul(&-Number::one())?)]
                }
                _ => vec![(factors.iter().map(|&it| self.rep(it)).collect(), times)],
            };
            sum(all, part)
        })
    }

    /// `None` if the numbers or the system grow too large.
    fn is_solvable(&self, mut system: Vec<Inequality>) -> Option<bool> {
        loop {
            (system.len() <= MOST_BOUNDS && !self.is_spent()).then_some(())?;
            self.terms.meter.charge(4 * system.len());
            system.iter_mut().for_each(|(sum, _)| sum.retain(|(_, times)| !times.is_zero()));
            let mut products = system.iter().flat_map(|(sum, _)| sum);
            let Some((unknown, _)) = products.rfind(|(factors, _)| !factors.is_empty()).cloned()
            else {
                let holds = |(sum, strict): &Inequality| {
                    sum.first().map_or(!strict, |it| it.1.is_positive())
                };
                return Some(system.iter().all(holds));
            };
            let (mut below, mut above, mut rest) = (Vec::new(), Vec::new(), Vec::new());
            for (sum, strict) in system {
                match sum.iter().find(|(factors, _)| *factors == unknown).map(|it| it.1) {
                    Some(times) if times.is_positive() => {
                        below.push((scaled(&sum, times.recip())?, strict))
                    }
                    Some(times) => above
                        .push((scaled(&sum, times.checked_mul(&-Number::one())?.recip())?, strict)),
                    None => rest.push((sum, strict)),
                }
            }
            for (low, high) in
                below.iter().flat_map(|low| above.iter().map(move |high| (low, high)))
            {
                rest.push((sum(low.0.clone(), high.0.clone())?, low.1 || high.1));
            }
            system = rest;
        }
    }
}

fn scaled(sum: &Polynomial, by: Number) -> Option<Polynomial> {
    sum.iter().map(|(factors, times)| Some((factors.clone(), times.checked_mul(&by)?))).collect()
}

/// That a sum lies above a bound, or below it if `sign` is negative.
fn bounded(value: &Polynomial, bound: Bound<&Value>, sign: Number) -> Option<Inequality> {
    let limit = match bound {
        Bound::Included(Value::Exact(Decimal(it))) | Bound::Excluded(Value::Exact(Decimal(it))) => {
            *it
        }
        Bound::Included(&Value::Date(it)) | Bound::Excluded(&Value::Date(it)) => {
            Number::from_integer(it.into())
        }
        _ => return None,
    };
    let beyond = sum(value.clone(), vec![(Args::new(), limit.checked_mul(&-Number::one())?)])?;
    Some((scaled(&beyond, sign)?, matches!(bound, Bound::Excluded(_))))
}
