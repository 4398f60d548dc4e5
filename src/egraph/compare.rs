//! The last resort of a proof: two operators that read the same inputs but spell their conditions or
//! outputs differently are compared by cases.

use super::bits::Bits;
use super::graph::{Graph, MemberId};
use super::language::{Body, Head, Input, Operator, Role};
use super::step::Step;
use super::term::{Kind, Term};
use crate::plan::Op;

/// The most ways in which the inputs of two operators are paired.
const MOST_PAIRINGS: usize = 24;

/// Larger graphs have too many pairs.
const MOST_CLASSES: usize = 400;

/// Larger terms have too many cases.
const LARGEST_TERM: u32 = 1000;

impl Graph {
    pub fn compare_blocks(&mut self, member: MemberId) {
        // It waits for an iteration in which the rules found nothing.
        if !self.proving()
            || self.clock() != self.progress.began
            || self.progress.reachable.len() > MOST_CLASSES
        {
            return;
        }
        let operator = self.member(member).operator.clone();
        // Under grouping sets, keys with equal values are still different keys.
        if (!operator.is_block() && operator.head != Head::FullJoin)
            || self.member(member).bits.meets(Bits::GROUPING_SETS)
        {
            return;
        }
        let class = self.class_of(member);
        let others = self.progress.reachable.iter().filter(|&&other| {
            self.find(other) != class && self.class(other).params == self.class(class).params
        });
        let candidates: Vec<MemberId> = others
            .flat_map(|&other| self.live(other))
            .filter(|&other| {
                other < member && self.is_alike(&operator, &self.member(other).operator)
            })
            .take(8)
            .collect();
        for other in candidates {
            let theirs = self.member(other).operator.clone();
            let mut pairings = Vec::new();
            self.pairings(&operator.body, &theirs.body, &mut Vec::new(), &mut pairings);
            for pairing in pairings {
                let mut theirs = (*theirs).clone();
                self.reorder(&mut theirs, &pairing);
                if let Some(positions) = self.afresh(|graph| graph.same_rows(&operator, &theirs)) {
                    let params = self.params(class);
                    let mut relation = self.read(self.class_of(other), params);
                    relation.columns =
                        positions.into_iter().map(|position| relation.columns[position]).collect();
                    self.begin_firing();
                    if operator.head == Head::Sort {
                        self.equate(member, theirs, Step::CompareBlocks.into(), true);
                    } else {
                        self.equate(member, relation.into(), Step::CompareBlocks.into(), true);
                    }
                    return;
                }
            }
        }
    }

    fn is_alike(&self, a: &Operator, b: &Operator) -> bool {
        let inputs = |operator: &Operator| {
            let mut inputs: Vec<_> = operator
                .body
                .inputs
                .iter()
                .map(|input| (input.role, self.find(input.class)))
                .collect();
            inputs.sort_unstable();
            inputs
        };
        let sizes = |operator: &Operator| {
            (operator.outputs.len(), operator.order.len(), operator.body.inputs.len())
        };
        a.head == b.head
            && sizes(a) == sizes(b)
            && a.terms().all(|term| self.terms.size(term) <= LARGEST_TERM)
            && inputs(a) == inputs(b)
    }

    /// Collects ways to give each input of `a` an input of `b` that reads the same class in the same role.
    fn pairings(&self, a: &Body, b: &Body, chosen: &mut Vec<usize>, found: &mut Vec<Vec<usize>>) {
        let Some(input) = a.inputs.get(chosen.len()) else { return found.push(chosen.clone()) };
        for (index, other) in b.inputs.iter().enumerate() {
            if found.len() < MOST_PAIRINGS
                && !chosen.contains(&index)
                && (other.role, self.find(other.class)) == (input.role, self.find(input.class))
            {
                chosen.push(index);
                self.pairings(a, b, chosen, found);
                chosen.pop();
            }
        }
    }

    fn reorder(&mut self, operator: &mut Operator, order: &[usize]) {
        operator.body.inputs =
            order.iter().map(|&index| operator.body.inputs[index].clone()).collect();
        self.number_inputs(operator);
    }

    /// Whether two lists of conjuncts imply each other.
    fn same_condition(&mut self, a: &[Term], b: &[Term]) -> bool {
        [(a, b), (b, a)].into_iter().all(|(given, wanted)| {
            wanted.iter().filter(|term| !given.contains(term)).all(|&term| {
                let untrue = self.not_true(term);
                let counterexample =
                    self.terms.test(Op::And, given.iter().copied().chain([untrue]));
                !self.is_possible(counterexample)
            })
        })
    }

    /// Learns that a row with a match has no NULL in a column that the ON needs.
    fn see_matches(&mut self, body: &Body) -> bool {
        body.inputs.iter().all(|input| {
            let mut needed = Vec::new();
            input.on.iter().for_each(|&term| self.strict_variables(term, &mut needed));
            needed.retain(|&column| !self.terms.mentions(column, input.label));
            needed.into_iter().all(|column| {
                let flag = self.terms.flag(input.label);
                let cases = [(Op::Not, flag), (Op::IsNotNull, column)]
                    .map(|(op, term)| self.terms.test(op, [term]));
                let either = self.terms.test(Op::Or, cases);
                !self.can_be_null(column) || self.assume(either)
            })
        })
    }

    /// The position in `b` of each output of `a`, if the two have the same rows.
    fn same_rows(&mut self, a: &Operator, b: &Operator) -> Option<Vec<usize>> {
        let pairs = || a.body.inputs.iter().zip(&b.body.inputs);
        let same_on = |graph: &mut Self, (x, y): (&Input, &Input)| {
            x.args == y.args
                && (x.on == y.on
                    || graph.supposing(|graph| {
                        graph.enter_base(&a.body)
                            && graph.see(x)
                            && graph.same_condition(&x.on, &y.on)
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
        let same_filter = self.supposing(|graph| {
            // Without their ONs, all inputs of one class would seem to match together.
            let seen = match same_ons {
                true => graph.see_inputs(&a.body) && graph.see_matches(&a.body),
                false => graph.see_columns(&plain),
            };
            seen && graph.same_condition(&a.body.filter, &b.body.filter)
        });
        if !same_filter
            || !pairs().all(|pair| {
                (pair.0.role == Role::Inner && pair.0.args == pair.1.args) || same_on(self, pair)
            })
        {
            return None;
        }
        if a.head != Head::FullJoin && !self.enter(&a.body) {
            return None;
        }
        if !a.order.iter().zip(&b.order).all(|(&x, &y)| self.always_equal(x, y)) {
            return None;
        }
        let is_fixed = a.head == Head::Sort;
        let mut positions: Vec<usize> = Vec::new();
        for (index, &output) in a.outputs.iter().enumerate() {
            let spans_rows = |graph: &Self, term: Term| {
                graph.terms.has(term, Bits::AGGREGATE_CALL)
                    || matches!(graph.terms.kind(term), Kind::Window(_))
            };
            let mut candidates = (index..b.outputs.len())
                .chain(0..index)
                .take(if is_fixed { 1 } else { 64 })
                .filter(|position| !positions.contains(position));
            let position = candidates.find(|&position| {
                spans_rows(self, output) == spans_rows(self, b.outputs[position])
                    && self.always_equal(output, b.outputs[position])
            })?;
            positions.push(position);
        }
        Some(positions)
    }
}
