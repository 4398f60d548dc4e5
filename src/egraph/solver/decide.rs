//! Decides implication and equality of terms by splitting cases, within a budget. "No" may only
//! mean that the budget ran out.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::rc::Rc;

use super::domain::{Domain, Order, Truths};
use super::{Reading, Solver};
use crate::egraph::ir::{Bits, Kind, Term, ValueSet};
use crate::plan::{DataType, Op};

/// The cases that one question may split into.
const CASES: u32 = 200;

impl Solver<'_> {
    /// Whether what is known makes the condition true.
    pub fn implies(&mut self, condition: Term) -> bool {
        let untrue = self.not_true(condition);
        !self.deciding(false, |solver, cases| solver.possible(untrue, 0, cases))
    }

    /// False only if the condition cannot be true, given what is known.
    pub fn is_possible(&mut self, condition: Term) -> bool {
        self.deciding(true, |solver, cases| solver.possible(condition, 0, cases))
    }

    /// Whether two terms have the same value, given what is known.
    pub fn always_equal(&mut self, a: Term, b: Term) -> bool {
        a == b || self.deciding(true, |solver, cases| solver.equal(a, b, cases))
    }

    fn deciding(&mut self, is_thorough: bool, f: impl FnOnce(&mut Self, &mut u32) -> bool) -> bool {
        let outer = (self.known.deciding, self.known.is_thorough);
        (self.known.deciding, self.known.is_thorough) = (true, is_thorough);
        let answer = self.supposing(|solver| f(solver, &mut { CASES }));
        (self.known.deciding, self.known.is_thorough) = outer;
        answer
    }

    /// The known conditions before `settled` are already split.
    fn possible(&mut self, condition: Term, settled: usize, cases: &mut u32) -> bool {
        if *cases == 0 || self.is_spent() {
            return true;
        }
        *cases -= 1;
        self.supposing(|solver| {
            let condition = solver.simplify(condition, Reading::Truth);
            if !solver.assume(condition) || !solver.restate_conditions() {
                return false;
            }
            // One pass finds a contradiction or the OR with the fewest operands left.
            let mut narrowest: Option<Vec<Term>> = None;
            for index in settled..solver.known.conditions.len() {
                let or = solver.known.conditions[index];
                if !solver.terms.is(or, Op::Or) {
                    continue;
                }
                let truths = |term: Term| solver.domain(term).truths();
                let open: Vec<Term> = solver
                    .terms
                    .args(or)
                    .iter()
                    .copied()
                    .filter(|&term| truths(term).can_be(true))
                    .collect();
                let is_met = |&term: &Term| {
                    solver
                        .terms
                        .split(Op::And, term)
                        .iter()
                        .all(|&part| truths(part) == Truths::TRUE)
                };
                if !open.iter().any(is_met)
                    && narrowest.as_ref().is_none_or(|other| open.len() <= other.len())
                {
                    narrowest = Some(open);
                }
            }
            match narrowest {
                Some(open) => open.into_iter().any(|term| {
                    solver.assume_then(term, |solver| solver.possible(Term::TRUE, settled, cases))
                }),
                None => {
                    solver.orders_are_consistent()
                        && (!solver.known.is_thorough
                            || (solver.sums_are_consistent()
                                && solver.some_choice_is_possible(cases)))
                }
            }
        })
    }

    /// Splits on a CASE or COALESCE that one compares.
    fn some_choice_is_possible(&mut self, cases: &mut u32) -> bool {
        let open = (0..self.known.conditions.len()).rev().find_map(|index| {
            let condition = self.known.conditions[index];
            let is_comparison = matches!(self.terms.kind(condition), Kind::Within)
                || matches!(self.terms.kind(condition), Kind::Call(op) if op.is_comparison());
            (is_comparison && !self.terms.has(condition, Bits::AGGREGATE_CALL)).then_some(())?;
            let atom = self.first_choice(condition)?;
            let truths = self.domain(atom).truths();
            (truths.can_be(true) && truths != Truths::TRUE).then_some((condition, atom))
        });
        let Some((condition, atom)) = open else { return true };
        [Truths::TRUE, Truths::NOT_TRUE].into_iter().any(|truths| {
            self.supposing(|solver| {
                solver.restrict(atom, truths) && solver.possible(condition, 0, cases)
            })
        })
    }

    fn assume_then(&mut self, condition: Term, f: impl FnOnce(&mut Self) -> bool) -> bool {
        self.supposing(|solver| {
            let simplified = solver.simplify(condition, Reading::Truth);
            solver.assume(condition) && solver.assume(simplified) && f(solver)
        })
    }

    /// Follows chains of `<` and `<=`: false if one leads back to its start or out of a range.
    fn orders_are_consistent(&mut self) -> bool {
        let mut edges: Vec<(Term, Term, bool)> = Vec::new();
        for (&(a, b), _) in self
            .known
            .orders
            .iter()
            .filter(|((a, b), _)| !self.can_be_null(*a) && !self.can_be_null(*b))
        {
            let (a, b, order) = (self.rep(a), self.rep(b), self.order(a, b));
            for (low, high, order) in [(a, b, order), (b, a, order.flipped())] {
                if order & Order::GREATER == Order::NONE {
                    edges.push((low, high, order & Order::EQUAL == Order::NONE));
                }
            }
        }
        // Literals that no range holds are ordered among themselves.
        let is_loose =
            |&it: &Term| self.terms.value(it).is_some() && !ValueSet::has_ranges(self.terms.ty(it));
        let literals = Vec::from_iter(
            edges.iter().flat_map(|it| [it.0, it.1]).filter(is_loose).collect::<BTreeSet<_>>(),
        );
        for (&a, &b) in literals.iter().flat_map(|a| literals.iter().map(move |b| (a, b))).take(400)
        {
            let order = self.order(a, b);
            if a != b && order & Order::GREATER == Order::NONE {
                edges.push((a, b, order == Order::LESS));
            }
        }
        edges.sort_unstable();
        let mut index = 0;
        while index < edges.len() && edges.len() < 200 {
            let (low, middle, strict) = edges[index];
            let onward = edges
                .iter()
                .filter(|edge| edge.0 == middle)
                .map(|&(_, high, more)| (low, high, strict || more));
            let new: Vec<_> = onward.filter(|edge| !edges.contains(edge)).collect();
            edges.extend(new);
            index += 1;
        }
        edges.iter().all(|&(low, high, strict)| {
            let are_equal = low != high && edges.contains(&(high, low, false));
            let may_be_equal = |solver: &mut Self| {
                solver.order(low, high) & Order::EQUAL != Order::NONE
                    && solver.share_sets(low, high)
            };
            (!are_equal || may_be_equal(self)) && self.follows(low, high, strict)
        })
    }

    /// Learns the bound that `low` puts on a value that is at least as great, or greater if `strict`.
    fn follows(&mut self, low: Term, high: Term, strict: bool) -> bool {
        let (op, value) = match self.domain(low).hull().0 {
            _ if low == high => return !strict,
            Bound::Included(value) if !strict => (Op::GtEq, value.clone()),
            Bound::Included(value) | Bound::Excluded(value) => (Op::Gt, value.clone()),
            Bound::Unbounded => return true,
        };
        let ty = self.terms.ty(high);
        !(ValueSet::has_ranges(ty) && ValueSet::are_alike(self.terms.ty(low), ty))
            || self.narrow(high, &Domain::within(Rc::new(ValueSet::comparing(op, value)), false))
    }

    fn equal(&mut self, a: Term, b: Term, cases: &mut u32) -> bool {
        let terms = self.terms;
        let (kind, args, others) = (terms.kind(a), terms.operands(a), terms.operands(b));
        let congruent = |solver: &mut Self, cases: &mut u32| {
            (kind, args.len(), terms.ty(a)) == (terms.kind(b), others.len(), terms.ty(b))
                && args.iter().zip(&others).all(|(&x, &y)| x == y || solver.equal(x, y, cases))
        };
        // A case split is about one row, so it must happen inside a call over many.
        let spans_rows = |kind| {
            matches!(
                kind,
                Kind::Aggregate(..)
                    | Kind::Filtered
                    | Kind::Window(_)
                    | Kind::SortKey(..)
                    | Kind::Set(_)
            )
        };
        if spans_rows(kind) || spans_rows(terms.kind(b)) {
            return congruent(self, cases);
        }
        let (a, b) = (self.simplify(a, Reading::Value), self.simplify(b, Reading::Value));
        if a == b {
            return true;
        }
        if *cases == 0 {
            return false;
        }
        *cases -= 1;
        if [a, b].iter().all(|&term| terms.ty(term) == DataType::Boolean || terms.is_null(term)) {
            let (not_a, not_b) = (terms.test(Op::Not, [a]), terms.test(Op::Not, [b]));
            return self.true_together(a, b, cases) && self.true_together(not_a, not_b, cases);
        }
        if let (&[p, x, y], &[q, u, v]) = (terms.args(a), terms.args(b))
            && [a, b].iter().all(|&it| terms.is(it, Op::Case))
            && ((x, y) == (u, v) || (x, y) == (v, u))
        {
            let q = if x == u { q } else { self.not_true(q) };
            if self.true_together(p, q, &mut { *cases }) {
                return true;
            }
        }
        let Some(atom) = self.first_choice(a).or_else(|| self.first_choice(b)) else {
            let semantics = terms.semantics;
            if semantics.interchangeable(terms.ty(a), terms.ty(b))
                || terms.is_null(a)
                || terms.is_null(b)
            {
                let same = terms.test(Op::IsNotDistinctFrom, [a, b]);
                let differ = terms.test(Op::Not, [same]);
                return !self.possible(differ, 0, cases);
            }
            return !self.possible(Term::TRUE, 0, cases);
        };
        let spellings = [atom, self.simplify(atom, Reading::Truth)];
        [Truths::TRUE, Truths::NOT_TRUE].into_iter().all(|truths| {
            self.supposing(|solver| {
                !spellings.iter().all(|&it| solver.restrict(it, truths))
                    || solver.equal(a, b, cases)
            })
        })
    }

    /// Whether each condition is true wherever the other is.
    fn true_together(&mut self, a: Term, b: Term, cases: &mut u32) -> bool {
        [(a, b), (b, a)].into_iter().all(|(given, wanted)| {
            let untrue = self.not_true(wanted);
            let both = self.terms.test(Op::And, [given, untrue]);
            !self.possible(both, 0, cases)
        })
    }

    /// A test that a CASE or COALESCE in the term depends on.
    fn first_choice(&mut self, term: Term) -> Option<Term> {
        let terms = self.terms;
        let is_choice = |it| matches!(terms.kind(it), Kind::Call(Op::Case | Op::Coalesce));
        let choice = *terms.parts([term], |it| !is_choice(it), is_choice).first()?;
        let mut atom = terms.args(choice)[0];
        if terms.is(choice, Op::Coalesce) {
            return Some(terms.test(Op::IsNull, [atom]));
        }
        while matches!(terms.kind(atom), Kind::Call(Op::And | Op::Or)) {
            atom = terms.args(atom)[0];
        }
        Some(atom)
    }
}
