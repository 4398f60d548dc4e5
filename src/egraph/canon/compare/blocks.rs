//! Two operators that read the same inputs but spell their conditions or outputs differently are
//! compared by cases.

use super::MOST_CLASSES;
use crate::egraph::canon::Canon;
use crate::egraph::graph::{Graph, MemberId};
use crate::egraph::ir::{Bits, Body, Head, Input, Operator, Role, Term, Terms};
use crate::egraph::job::Step;
use crate::egraph::solver::Solver;
use crate::plan::Op;

/// The most ways in which the inputs of two operators are paired.
const MOST_PAIRINGS: usize = 24;

/// Larger terms have too many cases.
const LARGEST_TERM: u32 = 1000;

pub(crate) fn compare_blocks(canon: &mut Canon, member: MemberId) {
    // It waits for an iteration in which the rules found nothing.
    if canon.clock != canon.frontier.began || canon.frontier.reachable.len() > MOST_CLASSES {
        return;
    }
    let operator = canon.member(member).operator.clone();
    // Under grouping sets, keys with equal values are still different keys.
    if (!operator.is_block() && operator.head != Head::FullJoin) || operator.head.has_sets() {
        return;
    }
    let class = canon.class_of(member);
    let others = canon.frontier.reachable.iter().filter(|&&other| {
        canon.find(other) != class && canon.class(other).params == canon.class(class).params
    });
    let candidates: Vec<MemberId> = others
        .flat_map(|&other| canon.live(other))
        .filter(|&other| {
            other < member && is_alike(canon, &operator, &canon.member(other).operator)
        })
        .take(8)
        .collect();
    for other in candidates {
        let theirs = canon.member(other).operator.clone();
        let mut found = Vec::new();
        pairings(canon, &operator.body, &theirs.body, &mut Vec::new(), &mut found);
        for pairing in found {
            let mut theirs = (*theirs).clone();
            reorder(canon.terms, &mut theirs, &pairing);
            if let Some(positions) =
                canon.afresh(|solver| same_rows(canon, solver, &operator, &theirs))
            {
                let params = canon.params(class);
                let mut relation = canon.read(canon.class_of(other), params);
                relation.columns =
                    positions.into_iter().map(|position| relation.columns[position]).collect();
                canon.begin(None);
                if operator.head == Head::Sort {
                    canon.equate(member, theirs, Step::CompareBlocks.into(), true);
                } else {
                    canon.equate(member, relation.into(), Step::CompareBlocks.into(), true);
                }
                return;
            }
        }
    }
}

fn is_alike(graph: &Graph, a: &Operator, b: &Operator) -> bool {
    let inputs = |operator: &Operator| {
        let mut inputs: Vec<_> = operator
            .body
            .inputs
            .iter()
            .map(|input| (input.role, graph.find(input.class)))
            .collect();
        inputs.sort_unstable();
        inputs
    };
    let sizes = |operator: &Operator| {
        (operator.outputs.len(), operator.order.len(), operator.body.inputs.len())
    };
    a.head == b.head
        && sizes(a) == sizes(b)
        && a.terms().all(|term| graph.terms.size(term) <= LARGEST_TERM)
        && inputs(a) == inputs(b)
}

/// Collects ways to give each input of `a` an input of `b` that reads the same class in the same role.
pub(super) fn pairings(
    graph: &Graph,
    a: &Body,
    b: &Body,
    chosen: &mut Vec<usize>,
    found: &mut Vec<Vec<usize>>,
) {
    let Some(input) = a.inputs.get(chosen.len()) else { return found.push(chosen.clone()) };
    for (index, other) in b.inputs.iter().enumerate() {
        if found.len() < MOST_PAIRINGS
            && !chosen.contains(&index)
            && (other.role, graph.find(other.class)) == (input.role, graph.find(input.class))
        {
            chosen.push(index);
            pairings(graph, a, b, chosen, found);
            chosen.pop();
        }
    }
}

fn reorder(terms: &Terms, operator: &mut Operator, order: &[usize]) {
    operator.body.inputs = order.iter().map(|&index| operator.body.inputs[index].clone()).collect();
    operator.number_inputs(terms);
}

/// Whether two lists of conjuncts imply each other.
pub(super) fn same_condition(solver: &mut Solver, a: &[Term], b: &[Term]) -> bool {
    [(a, b), (b, a)].into_iter().all(|(given, wanted)| {
        wanted.iter().filter(|term| !given.contains(term)).all(|&term| {
            let untrue = solver.not_true(term);
            let counterexample = solver.terms.test(Op::And, given.iter().copied().chain([untrue]));
            !solver.is_possible(counterexample)
        })
    })
}

/// Learns that a row with a match has no NULL in a column that the ON needs.
fn see_matches(solver: &mut Solver, body: &Body) -> bool {
    let terms = solver.terms;
    body.inputs.iter().all(|input| {
        let mut needed = terms.strict_variables(&input.on);
        needed.retain(|&column| !terms.mentions(column, input.label));
        needed.into_iter().all(|column| {
            let flag = terms.flag(input.label);
            let cases =
                [(Op::Not, flag), (Op::IsNotNull, column)].map(|(op, term)| terms.test(op, [term]));
            let either = terms.test(Op::Or, cases);
            !solver.can_be_null(column) || solver.assume(either)
        })
    })
}

/// The position in `b` of each output of `a`, if the two have the same rows.
fn same_rows(graph: &Graph, solver: &mut Solver, a: &Operator, b: &Operator) -> Option<Vec<usize>> {
    let pairs = || a.body.inputs.iter().zip(&b.body.inputs);
    let same_on = |solver: &mut Solver, (x, y): (&Input, &Input)| {
        x.args == y.args
            && (x.on == y.on
                || solver.supposing(|solver| {
                    solver.enter_base(graph, &a.body)
                        && solver.see(graph, x)
                        && same_condition(solver, &x.on, &y.on)
                }))
    };
    // An ON may rely on the filter only if both filters say so, and the filters on no ON.
    let plain = Body {
        inputs: a
            .body
            .inputs
            .iter()
            .map(|input| Input { on: Vec::new(), ..input.clone() })
            .collect(),
        filter: Vec::new(),
    };
    let same_ons = pairs().all(|(x, y)| x.on == y.on);
    let same_filter = solver.supposing(|solver| {
        // Without their ONs, all inputs of one class would seem to match together.
        let seen = match same_ons {
            true => solver.see_inputs(graph, &a.body) && see_matches(solver, &a.body),
            false => solver.see_columns(graph, &plain),
        };
        seen && same_condition(solver, &a.body.filter, &b.body.filter)
    });
    if !same_filter
        || !pairs().all(|pair| {
            (pair.0.role == Role::Inner && pair.0.args == pair.1.args) || same_on(solver, pair)
        })
    {
        return None;
    }
    if a.head != Head::FullJoin && !solver.enter(graph, &a.body) {
        return None;
    }
    if !a.order.iter().zip(&b.order).all(|(&x, &y)| solver.always_equal(x, y)) {
        return None;
    }
    let is_fixed = a.head == Head::Sort;
    let mut positions: Vec<usize> = Vec::new();
    for (index, &output) in a.outputs.iter().enumerate() {
        let spans_rows =
            |term: Term| graph.terms.has(term, Bits::AGGREGATE_CALL) || graph.terms.is_window(term);
        let mut candidates = (index..b.outputs.len())
            .chain(0..index)
            .take(if is_fixed { 1 } else { 64 })
            .filter(|position| !positions.contains(position));
        let position = candidates.find(|&position| {
            spans_rows(output) == spans_rows(b.outputs[position])
                && solver.always_equal(output, b.outputs[position])
        })?;
        positions.push(position);
    }
    Some(positions)
}
