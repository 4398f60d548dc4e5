//! Exact arithmetic as a sum of products, for proofs. Floats are never regrouped.

use num_rational::Ratio;
use num_traits::{CheckedAdd, CheckedDiv, CheckedMul, One, Signed, Zero};

use super::Solver;
use crate::egraph::ir::{Args, Kind, Term, Terms, ValueSet, regroups};
use crate::plan::{DataType, Decimal, Op, Value};

pub(super) type Number = Ratio<i128>;

/// Products of terms in rank order, each with its coefficient. A product whose coefficient is zero
/// stays, since it makes the sum NULL or NaN if a factor is.
pub(super) type Polynomial = Vec<(Args, Number)>;

const MOST_PRODUCTS: usize = 32;

impl Solver<'_> {
    /// The normal form of a sum, a product, or a comparison of them, if the term is not in it.
    pub fn as_polynomial(&mut self, term: Term) -> Option<Term> {
        let terms = self.terms;
        let args = terms.operands(term);
        // NaN is above every number, and so is its difference from one.
        let exact = |arg: &Term| terms.ty(*arg).is_exact() && !terms.ty(*arg).is_extended();
        if !terms.semantics.by_value || terms.size(term) > 200 {
            return None;
        }
        let new = match terms.kind(term) {
            _ if self.is_arithmetic(term) => {
                let polynomial = self.expand(term)?;
                self.write_sum(polynomial)
            }
            Kind::Within if self.is_arithmetic(args[0]) => {
                let set = terms.set(args[1])?.clone();
                self.solve(self.expand(args[0])?, &set)?
            }
            // An equality with a plain variable on one side stays: it is what joins are made of.
            Kind::Call(op) if op.is_comparison() && args.iter().all(exact) => {
                let is_join = matches!(op, Op::Eq | Op::NotEq)
                    && !self.known.deciding
                    && [(0, 1), (1, 0)].iter().any(|&(a, b)| {
                        terms.is_variable(args[a]) && terms.all_variables(args[b], |v| v != args[a])
                    });
                if is_join || !args.iter().any(|&arg| self.is_arithmetic(arg)) {
                    return None;
                }
                let right =
                    self.product(&self.expand(args[1])?, &vec![(Args::new(), -Number::one())])?;
                let difference = sum(self.expand(args[0])?, right)?;
                self.solve(difference, &ValueSet::comparing(op, Value::integer(0)))?
            }
            _ => return None,
        };
        (new != term).then_some(new)
    }

    /// The two finite values that a term in normal form is the difference of.
    pub(super) fn as_difference(&self, term: Term) -> Option<(Term, Term)> {
        let terms = self.terms;
        let is_finite = terms.ty(term).is_exact() && !terms.ty(term).is_extended();
        let negation_of = |product: Term| match terms.args(product) {
            &[it, factor] if terms.is(product, Op::Multiply) => {
                (terms.value(factor)?.as_integer()? == -1).then_some(it)
            }
            _ => None,
        };
        match (terms.kind(term), terms.args(term)) {
            (Kind::Call(Op::Add), &[a, b]) if is_finite && terms.semantics.by_value => {
                negation_of(b).map(|b| (a, b)).or_else(|| Some((b, negation_of(a)?)))
            }
            (Kind::Call(Op::Subtract), &[a, b]) if is_finite && terms.semantics.finite_dates => {
                [a, b].iter().all(|&it| terms.ty(it) == DataType::Date).then_some((a, b))
            }
            _ => None,
        }
    }

    pub(super) fn is_arithmetic(&self, term: Term) -> bool {
        let terms = self.terms;
        matches!(terms.kind(term), Kind::Call(Op::Add | Op::Subtract | Op::Multiply | Op::Negate))
            && terms.ty(term).is_exact()
            && terms.args(term).iter().all(|&arg| regroups(terms.ty(arg)))
    }

    pub(super) fn expand(&self, term: Term) -> Option<Polynomial> {
        if let Some(Value::Exact(Decimal(number))) = self.terms.value(term) {
            return Some(vec![(Args::new(), *number)]);
        }
        if let (Kind::Call(Op::Divide), DataType::Numeric, &[a, b]) =
            (self.terms.kind(term), self.terms.ty(term), self.terms.args(term))
            && let [Some(Value::Exact(a)), Some(Value::Exact(b))] =
                [a, b].map(|it| self.terms.value(it))
            && let Some(quotient) = a.0.checked_div(&b.0)
        {
            return Some(vec![(Args::new(), quotient)]);
        }
        if !self.is_arithmetic(term) {
            return Some(vec![(Args::from_slice(&[term]), Number::one())]);
        }
        let parts = self
            .terms
            .args(term)
            .iter()
            .map(|&arg| self.expand(arg))
            .collect::<Option<Vec<_>>>()?;
        let negated = |part: &Polynomial| self.product(part, &vec![(Args::new(), -Number::one())]);
        match self.terms.kind(term) {
            Kind::Call(Op::Negate) => negated(&parts[0]),
            Kind::Call(Op::Subtract) => sum(parts[0].clone(), negated(&parts[1])?),
            Kind::Call(Op::Add) => parts.into_iter().try_fold(Vec::new(), sum),
            _ => parts[1..].iter().try_fold(parts[0].clone(), |all, part| self.product(&all, part)),
        }
    }

    fn product(&self, a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
        let mut result = Vec::new();
        for ((x, m), (y, n)) in a.iter().flat_map(|x| b.iter().map(move |y| (x, y))) {
            let mut factors: Args = x.iter().chain(y).copied().collect();
            factors.sort_by_key(|&factor| self.terms.rank(factor));
            result = sum(result, vec![(factors, m.checked_mul(n)?)])?;
        }
        Some(result)
    }

    /// Keeps of the cancelled products only the factors whose being NULL or NaN still matters.
    fn tidy(&self, polynomial: Polynomial) -> Polynomial {
        let (cancelled, mut kept): (Polynomial, Polynomial) =
            polynomial.into_iter().partition(|(_, n)| n.is_zero());
        for factor in cancelled.into_iter().flat_map(|(factors, _)| factors) {
            if (self.can_be_null(factor) || self.terms.ty(factor).is_extended())
                && !kept.iter().any(|(factors, _)| factors.contains(&factor))
            {
                kept.push((Args::from_slice(&[factor]), Number::zero()));
            }
        }
        kept.sort_by_cached_key(|(factors, n)| {
            (n.is_zero(), factors.iter().map(|&f| self.terms.rank(f)).collect::<Vec<_>>())
        });
        kept
    }

    fn write_sum(&mut self, polynomial: Polynomial) -> Term {
        let combine = |op: Op, parts: Args, unit: i64| match parts[..] {
            [] => self.terms.integer(unit),
            [only] => only,
            _ => self.terms.make(Kind::Call(op), DataType::Numeric, parts),
        };
        let products = self.tidy(polynomial).into_iter().map(|(mut factors, n)| {
            if !n.is_one() {
                factors.push(self.terms.literal(Value::Exact(Decimal(n)), DataType::Numeric));
            }
            combine(Op::Multiply, factors, 1)
        });
        let products = products.collect();
        combine(Op::Add, products, 0)
    }

    /// Says that a polynomial lies in a set, with no constant and a leading coefficient of one.
    fn solve(&mut self, polynomial: Polynomial, set: &ValueSet) -> Option<Term> {
        let mut polynomial = self.tidy(polynomial);
        let constant = polynomial.iter().position(|(factors, _)| factors.is_empty());
        let constant = constant.map_or(Number::zero(), |index| polynomial.remove(index).1);
        let leading =
            polynomial.first().map(|(_, n)| *n).filter(|n| !n.is_zero()).unwrap_or(Number::one());
        let mut factors = polynomial.iter().flat_map(|(factors, _)| factors);
        let has_nan = factors.any(|&factor| self.terms.ty(factor).is_extended());
        if has_nan && leading.is_negative() {
            return None;
        }
        let set = set.map(leading.is_positive(), |value| match value {
            Value::Exact(Decimal(n)) => Some(Value::Exact(Decimal(
                n.checked_add(&constant.checked_mul(&-Number::one())?)?.checked_div(&leading)?,
            ))),
            _ => None,
        })?;
        for (_, n) in &mut polynomial {
            *n = n.checked_div(&leading)?;
        }
        if let [(a, _), (b, n)] = &polynomial[..]
            && let ([a], [b]) = (&a[..], &b[..])
            && *n == -Number::one()
            && !has_nan
        {
            let whole = self.is_discrete(*a) && self.is_discrete(*b);
            let fit = |set: ValueSet| if whole { set.tightened() } else { Some(set) };
            let ops = [Op::Eq, Op::NotEq, Op::Lt, Op::LtEq, Op::Gt, Op::GtEq];
            let wanted = fit(set.clone())?;
            if let Some(op) = ops.into_iter().find(|&op| {
                fit(ValueSet::comparing(op, Value::integer(0))).as_ref() == Some(&wanted)
            }) {
                return Some(self.terms.test(op, [*a, *b]));
            }
        }
        let value = self.write_sum(polynomial);
        Some(self.terms.within(value, set))
    }
}

pub(super) fn sum(mut a: Polynomial, b: Polynomial) -> Option<Polynomial> {
    for (factors, n) in b {
        match a.iter_mut().find(|(others, _)| *others == factors) {
            Some((_, m)) => *m = m.checked_add(&n)?,
            None => a.push((factors, n)),
        }
    }
    (a.len() <= MOST_PRODUCTS).then_some(a)
}

/// The dividend and the positive divisor, if a term in normal form is a remainder by a constant.
pub(super) fn as_remainder(terms: &Terms, term: Term) -> Option<(Term, i64)> {
    let whole = |it: Term| terms.value(it)?.as_integer();
    let operands =
        |it: Term, op| <[Term; 2]>::try_from(terms.args(it)).ok().filter(|_| terms.is(it, op));
    let [a, b] = operands(term, Op::Add).filter(|_| terms.semantics.by_value)?;
    [(a, b), (b, a)].into_iter().find_map(|(value, product)| {
        let [quotient, factor] = operands(product, Op::Multiply)?;
        let [dividend, divisor] = operands(quotient, Op::IntDivide)?;
        let divisor = whole(divisor).filter(|&it| it > 0 && whole(factor) == Some(-it))?;
        (dividend == value && terms.ty(value) == DataType::BigInt).then_some((value, divisor))
    })
}
