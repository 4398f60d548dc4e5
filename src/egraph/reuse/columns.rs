//! What can be tested and computed from stored columns.

use std::ops::Bound;

use crate::egraph::graph::Graph;
use crate::egraph::ir::{Bits, Body, Input, Kind, Role, Term, Terms, ValueSet};
use crate::egraph::solver::{Reading, Solver};
use crate::plan::{Op, Value};

/// The conditions that some row of a body may not meet.
pub(crate) fn unmet(graph: &Graph, conditions: &[Term], body: &Body) -> Vec<Term> {
    let mut open =
        Vec::from_iter(conditions.iter().copied().filter(|it| !body.filter.contains(it)));
    if !open.is_empty() {
        graph.afresh(|solver| {
            if solver.enter(graph, body) {
                drop_implied(solver, &mut open, &body.filter);
            }
        });
    }
    open
}

/// Drops the conditions that follow from what the solver knows, or that are among `held`. It assumes
/// nothing that can fail, so such a condition is known only by its spelling.
pub(super) fn drop_implied(solver: &mut Solver, conditions: &mut Vec<Term>, held: &[Term]) {
    let terms = solver.terms;
    let pinned = held.iter().filter(|&&it| terms.is_pinned(it));
    let pinned = Vec::from_iter(pinned.map(|&it| spelled(solver, it, Reading::Truth)));
    conditions.retain(|&it| {
        !(held.contains(&it)
            || pinned.contains(&spelled(solver, it, Reading::Truth))
            || solver.implies(it))
    });
}

/// A term in its simplest form, in which `b + a` is `a + b`. Optimizing otherwise keeps the user's order.
fn spelled(solver: &mut Solver, term: Term, reading: Reading) -> Term {
    fn sorted(terms: &Terms, term: Term) -> Term {
        terms.replace(term, &mut |part| {
            let is_sum_or_product = terms.is(part, Op::Add) || terms.is(part, Op::Multiply);
            let &[a, b] = terms.args(part) else { return None };
            (is_sum_or_product && terms.size(part) < 64).then_some(())?;
            [a, b].iter().all(|&it| terms.ty(it).is_number()).then_some(())?;
            let mut operands = [a, b].map(|it| sorted(terms, it));
            operands.sort_by_key(|&it| (terms.value(it).is_some(), terms.hash(it)));
            Some(terms.with_args(part, operands.into_iter().collect()))
        })
    }
    sorted(solver.terms, solver.simplify(term, reading))
}

/// A term over `source` in terms of `columns`, each a name and what it computes, for the rows that also
/// meet `given`. Whatever the term reads of other inputs stays.
pub(crate) fn computed(
    graph: &Graph,
    term: Term,
    columns: &[(Term, Term)],
    source: &Body,
    given: &[Term],
) -> Option<Term> {
    let terms = &graph.terms;
    substituted(terms, term, columns, source).or_else(|| {
        graph.afresh(|solver| {
            (solver.enter(graph, source) && solver.assume_all(given)).then_some(())?;
            let mut simple = |old: Term| {
                let new = spelled(solver, old, Reading::Value);
                let leaves_group = terms.has(old, Bits::AGGREGATE_CALL)
                    && terms.ungrouped(old) != terms.ungrouped(new);
                if leaves_group { old } else { new }
            };
            let term = simple(term);
            let columns =
                Vec::from_iter(columns.iter().map(|&(name, value)| (name, simple(value))));
            substituted(terms, term, &columns, source)
        })
    })
}

fn substituted(terms: &Terms, term: Term, columns: &[(Term, Term)], source: &Body) -> Option<Term> {
    let spans_rows = Bits::AGGREGATE_CALL | Bits::WINDOW;
    let mut is_complete = true;
    let new = terms.replace(term, &mut |part| {
        if !terms.has(part, Bits::VARIABLE | spans_rows) {
            return Some(part);
        }
        terms.meter.charge(columns.len() / 8);
        let name = columns.iter().find(|it| it.1 == part).map(|it| it.0);
        let is_whole =
            terms.is_aggregate(part) || terms.is_window(part) || source.owns(terms, part);
        is_complete &= name.is_some() || !is_whole;
        name.or(is_whole.then_some(part))
    });
    is_complete.then_some(new)
}

/// A test of a stored column that is true just if an input has a row there, and is not padded.
pub(super) fn presence(graph: &Graph, input: &Input, columns: &[(Term, Term)]) -> Option<Term> {
    let terms = &graph.terms;
    let is_own =
        |value| matches!(terms.kind(value), Kind::Column(label, _) if label == input.label);
    let flag = columns.iter().find(|it| terms.kind(it.1) == Kind::Flag(input.label));
    flag.map(|it| it.0).or_else(|| {
        graph.afresh(|solver| {
            (input.role != Role::Mark && solver.see(graph, input) && solver.assume_all(&input.on))
                .then_some(())?;
            let (name, _) = columns.iter().find(|it| is_own(it.1) && !solver.can_be_null(it.1))?;
            Some(terms.test(Op::IsNotNull, [*name]))
        })
    })
}

/// A test of `coarse`, a rising function of a value, that is true just if the test of that value is.
/// The rules turn the former into the latter, so this guesses it and has them confirm the guess.
pub(crate) fn same_test(solver: &mut Solver, test: Term, coarse: Term) -> Option<Term> {
    let terms = solver.terms;
    let (value, set) = terms.as_within(test)?;
    (coarse != value && terms.occurs([coarse], |it| it == value)).then_some(())?;
    let mut side = |bound: Bound<&Value>, closed, open| {
        let (op, bound) = match bound {
            Bound::Included(bound) => (closed, bound),
            Bound::Excluded(bound) => (open, bound),
            Bound::Unbounded => return Some(ValueSet::EMPTY.complement()),
        };
        let at = terms.rename(coarse, &[value], &[terms.literal(bound.clone(), terms.ty(value))]);
        let image = terms.set_member(solver.simplify(at, Reading::Value))?;
        Some(ValueSet::comparing(op, image))
    };
    let mut image = ValueSet::EMPTY;
    for (low, high) in set.ranges() {
        image =
            image.union(&side(low, Op::GtEq, Op::Gt)?.intersect(&side(high, Op::LtEq, Op::Lt)?));
    }
    let guess = terms.within(coarse, image);
    (solver.simplify(guess, Reading::Truth) == test).then_some(guess)
}
