//! Copies of the outer tables inside a mark, as decorrelation by magic sets leaves them.

use crate::egraph::canon::{Canon, Seal};
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Body, Input, Label, Operator, Relation, Role, Term, Terms};
use crate::egraph::solver::Reading;

/// How many ways to pair a mark's inputs with the outer ones are tried.
const MOST_PAIRINGS: usize = 128;

/// Inputs of a mark, each with the columns of the outer input that would stand in for it.
type Pairing = Vec<(Label, Vec<Term>)>;

/// If any match stays a match with the outer row in the place of some of its own rows, only the
/// outer row need be tried there.
pub(super) fn drop_copied_inputs(canon: &mut Canon, operator: &mut Operator) -> bool {
    (0..operator.body.inputs.len()).any(|index| {
        operator.body.inputs[index].role == Role::Mark && drop_copies(canon, operator, index)
    })
}

fn drop_copies(canon: &mut Canon, operator: &mut Operator, index: usize) -> bool {
    let terms = canon.terms;
    let mark = operator.body.inputs[index].clone();
    let Some(member) = canon.definition(mark.class) else { return false };
    let inner = &canon.member(member).operator.body.inputs;
    let is_shared =
        |input: &Input| operator.body.inputs.iter().any(|outer| outer.class == input.class);
    if inner.len() < 2 || !inner.iter().any(is_shared) {
        return false;
    }
    let Some(mut body) = canon.matches_of(&mark) else { return false };
    let pairings = stand_ins(canon, &operator.body, &body);
    let found = canon.afresh(|solver| {
        let possible = solver.enter_base(canon.graph, &operator.body)
            && solver.enter(canon.graph, &body)
            && solver.restate_conditions();
        pairings.into_iter().filter(|_| possible).find(|pairing| {
            body.filter.iter().all(|&term| {
                let moved = paired(terms, term, pairing);
                moved == term || solver.simplify(moved, Reading::Truth) == Term::TRUE
            })
        })
    });
    let Some(pairing) = found else { return false };
    body.inputs.retain(|input| pairing.iter().all(|(label, _)| *label != input.label));
    body.filter.iter_mut().for_each(|term| *term = paired(terms, *term, &pairing));
    let (rest, _) = canon.seal(Relation { body, columns: Vec::new() }, Seal::Set);
    operator.body.inputs[index].on.clear();
    operator.swap_input(terms, index, rest, &[]);
    true
}

/// The ways to pair some inputs of `inner` with inputs of `outer` that read the same rows, the
/// largest first.
fn stand_ins(graph: &Graph, outer: &Body, inner: &Body) -> Vec<Pairing> {
    let base = outer.base_labels(&graph.terms);
    let mut pairings = vec![Pairing::new()];
    for input in inner.inputs.iter().filter(|input| input.role == Role::Inner) {
        let mut attaching =
            inner.inputs.iter().flat_map(|other| other.on.iter().chain(&other.args));
        if attaching.any(|&term| graph.terms.mentions(term, input.label)) {
            continue;
        }
        let without = pairings.len();
        for other in outer.inputs.iter().filter(|other| base.contains(&other.label)) {
            if graph.read_alike(input, other) && pairings.len() + without <= MOST_PAIRINGS {
                let pair = (input.label, graph.columns(other));
                pairings.extend_from_within(..without);
                pairings.iter_mut().rev().take(without).for_each(|it| it.push(pair.clone()));
            }
        }
    }
    pairings.remove(0);
    pairings.sort_by_key(|pairing| std::cmp::Reverse(pairing.len()));
    pairings
}

fn paired(terms: &Terms, term: Term, pairing: &Pairing) -> Term {
    pairing
        .iter()
        .fold(term, |term, (label, columns)| terms.substitute(term, *label, columns, None))
}
