//! Copies of the outer tables inside a mark, as decorrelation by magic sets leaves them.

use super::super::graph::Graph;
use super::super::language::{Body, Input, Label, Operator, Relation, Role};
use super::super::simplify::Reading;
use super::super::term::Term;
use super::Seal;

/// How many ways to pair a mark's inputs with the outer ones are tried.
const MOST_PAIRINGS: usize = 128;

/// Inputs of a mark, each with the columns of the outer input that would stand in for it.
type Pairing = Vec<(Label, Vec<Term>)>;

impl Graph {
    /// If any match stays a match with the outer row in the place of some of its own rows, only the
    /// outer row need be tried there.
    pub(super) fn drop_copied_inputs(&mut self, operator: &mut Operator, _: bool) -> bool {
        self.proving()
            && (0..operator.body.inputs.len()).any(|index| {
                operator.body.inputs[index].role == Role::Mark && self.drop_copies(operator, index)
            })
    }

    fn drop_copies(&mut self, operator: &mut Operator, index: usize) -> bool {
        let mark = operator.body.inputs[index].clone();
        let Some(member) = self.definition(mark.class) else { return false };
        let inner = &self.member(member).operator.body.inputs;
        let is_shared =
            |input: &Input| operator.body.inputs.iter().any(|outer| outer.class == input.class);
        if inner.len() < 2 || !inner.iter().any(is_shared) {
            return false;
        }
        let Relation { mut body, columns } = self.open(&mark, member);
        body.filter.extend(
            mark.on.iter().map(|&term| self.terms.substitute(term, mark.label, &columns, None)),
        );
        let pairings = self.stand_ins(&operator.body, &body);
        let found = self.afresh(|graph| {
            let possible = graph.enter_base(&operator.body)
                && graph.enter(&body)
                && graph.restate_conditions();
            pairings.into_iter().filter(|_| possible).find(|pairing| {
                body.filter.iter().all(|&term| {
                    let moved = graph.paired(term, pairing);
                    moved == term || graph.simplify(moved, Reading::Truth) == Term::TRUE
                })
            })
        });
        let Some(pairing) = found else { return false };
        body.inputs.retain(|input| pairing.iter().all(|(label, _)| *label != input.label));
        body.filter.iter_mut().for_each(|term| *term = self.paired(*term, &pairing));
        let (rest, _) = self.seal(Relation { body, columns: Vec::new() }, Seal::Set);
        operator.body.inputs[index].on.clear();
        self.swap_input(operator, index, rest, &[]);
        true
    }

    /// The ways to pair some inputs of `inner` with inputs of `outer` that read the same rows, the
    /// largest first.
    fn stand_ins(&mut self, outer: &Body, inner: &Body) -> Vec<Pairing> {
        let base = self.base_labels(outer);
        let mut pairings = vec![Pairing::new()];
        for input in inner.inputs.iter().filter(|input| input.role == Role::Inner) {
            let mut attaching =
                inner.inputs.iter().flat_map(|other| other.on.iter().chain(&other.args));
            if attaching.any(|&term| self.terms.mentions(term, input.label)) {
                continue;
            }
            let without = pairings.len();
            for other in outer.inputs.iter().filter(|other| base.contains(&other.label)) {
                if self.read_alike(input, other) && pairings.len() + without <= MOST_PAIRINGS {
                    let pair = (input.label, self.columns(other));
                    pairings.extend_from_within(..without);
                    pairings.iter_mut().rev().take(without).for_each(|it| it.push(pair.clone()));
                }
            }
        }
        pairings.remove(0);
        pairings.sort_by_key(|pairing| std::cmp::Reverse(pairing.len()));
        pairings
    }

    fn paired(&mut self, term: Term, pairing: &Pairing) -> Term {
        pairing
            .iter()
            .fold(term, |term, (label, columns)| self.terms.substitute(term, *label, columns, None))
    }
}
