//! The canonical order of a block's inputs and parameters.
//!
//! Inputs sort by role and class. Reads of one class, and parameters, are told apart by colour
//! refinement: each is coloured by where it occurs, until the colours stop splitting.

use rustc_hash::FxHashMap;

use super::Canon;
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Bits, Head, Input, Kind, Operator, Term, Terms, mix};
use crate::plan::Op;
use crate::tree::hash_of;

/// Whether the positions of the outputs mean something.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outputs {
    Fixed,
    Free,
}

/// Colours of the inputs, then the parameters, then the groups of equal variables.
struct Colouring<'a> {
    terms: &'a Terms,
    colours: Vec<u64>,
    inputs: usize,
    params: &'a [Term],
    /// The colour's position for each variable in a group.
    groups: FxHashMap<Term, usize>,
}

impl Colouring<'_> {
    /// Whose colour a variable has, and which part of that it is.
    fn own(&self, variable: Term) -> Option<(usize, u64)> {
        match self.terms.kind(variable) {
            Kind::Column(label, index) => Some((label.index(), u64::from(index) + 1)),
            Kind::Flag(label) => Some((label.index(), 0)),
            _ => Some((self.inputs + self.params.iter().position(|&param| param == variable)?, 0)),
        }
    }

    fn owner(&self, variable: Term) -> Option<(usize, u64)> {
        self.groups.get(&variable).map(|&group| (group, 0)).or_else(|| self.own(variable))
    }

    fn position(&self, term: Term, index: usize) -> u64 {
        let unordered = self.terms.unordered(self.terms.kind(term), self.terms.args(term));
        (if unordered.contains(&index) { unordered.start } else { index }) as u64
    }

    /// Terms too large or deep to be worth a look count as alike.
    fn hash(&self, term: Term, depth: u32) -> u64 {
        self.terms.meter.charge(1);
        if !self.terms.has(term, Bits::VARIABLE) {
            return self.terms.hash(term);
        }
        if self.terms.is_variable(term) {
            return self
                .owner(term)
                .map_or(self.terms.hash(term), |(owner, part)| mix(self.colours[owner], part));
        }
        let args = self
            .terms
            .args(term)
            .iter()
            .enumerate()
            .filter(|_| depth < 12 && self.terms.size(term) < 2000);
        let operands =
            args.map(|(index, &arg)| mix(self.position(term, index), self.hash(arg, depth + 1)));
        mix(self.terms.kind_hash(self.terms.kind(term)), operands.fold(0, u64::wrapping_add))
    }

    /// Tells each variable in a term where it stands.
    fn credit(&self, term: Term, context: u64, depth: u32, next: &mut [u64]) {
        if self.terms.is_variable(term) {
            if let Some((owner, part)) = self.owner(term) {
                next[owner] = next[owner].wrapping_add(mix(context, part));
            }
        } else if self.terms.has(term, Bits::VARIABLE) && depth < 12 && self.terms.size(term) < 2000
        {
            let context = mix(context, self.hash(term, depth));
            for (index, &arg) in self.terms.args(term).iter().enumerate() {
                self.credit(arg, mix(context, self.position(term, index)), depth + 1, next);
            }
        }
    }

    /// `clauses` holds each term with the input that owns it, if any, and a mark of its place.
    fn refine(&mut self, clauses: &[(Term, Option<usize>, u64)]) {
        let distinct = |colours: &[u64]| colours.iter().collect::<rustc_hash::FxHashSet<_>>().len();
        loop {
            let mut next: Vec<u64> = self.colours.iter().map(|&colour| mix(colour, 1)).collect();
            for &(term, owner, place) in clauses {
                let context = mix(place, owner.map_or(0, |owner| self.colours[owner]));
                self.credit(term, context, 0, &mut next);
                if let Some(owner) = owner {
                    next[owner] = next[owner].wrapping_add(mix(place, self.hash(term, 0)));
                }
            }
            for (&variable, &group) in &self.groups {
                if let Some((owner, part)) = self.own(variable) {
                    next[owner] = next[owner].wrapping_add(mix(self.colours[group], part));
                    next[group] = next[group].wrapping_add(mix(self.colours[owner], part));
                }
            }
            let (before, after) = (distinct(&self.colours), distinct(&next));
            self.colours = next;
            if self.terms.meter.is_spent() || after <= before || after == self.colours.len() {
                return;
            }
        }
    }
}

impl Canon<'_> {
    /// Orders what [`sort_inputs`](Self::sort_inputs) left tied in a normalized block. If `params_move`,
    /// it also renumbers the parameters, and returns the old ones that the new ones stand for.
    pub(super) fn break_ties(
        &mut self,
        operator: &mut Operator,
        outputs: Outputs,
        params_move: bool,
    ) -> Vec<Term> {
        let solver = &mut self.solver();
        let mut params = if params_move { operator.params_read(self.terms) } else { Vec::new() };
        let inputs = &operator.body.inputs;
        let tied = inputs
            .windows(2)
            .any(|pair| (pair[0].role, pair[0].class) == (pair[1].role, pair[1].class));
        let mut moved = false;
        if (tied || params.len() > 1) && !self.terms.meter.is_spent() {
            let colours = colour(self, operator, outputs, &params);
            let (of_inputs, of_params) = colours.split_at(inputs.len());
            let key = |input: &Input| {
                (
                    input.role,
                    self.class(input.class).key,
                    input.class,
                    of_inputs[input.label.index()],
                )
            };
            moved = !inputs.is_sorted_by_key(key);
            operator.body.inputs.sort_by_cached_key(key);
            operator.number_inputs(self.terms);
            let mut coloured: Vec<(u64, Term)> = of_params.iter().copied().zip(params).collect();
            coloured.sort_by_key(|pair| pair.0);
            params = coloured.into_iter().map(|pair| pair.1).collect();
        }
        moved |= operator.number_params(self.terms, &params);
        if moved {
            // Representatives and the order of conjuncts depend on the numbers.
            self.simplify_block(solver, operator);
        }
        params
    }
}

/// Sorts the inputs by role and class, and numbers them.
pub(crate) fn sort_inputs(graph: &Graph, operator: &mut Operator) {
    operator
        .body
        .inputs
        .sort_by_cached_key(|input| (input.role, graph.class(input.class).key, input.class));
    operator.number_inputs(&graph.terms);
}

fn colour(graph: &Graph, operator: &Operator, outputs: Outputs, params: &[Term]) -> Vec<u64> {
    let terms = &graph.terms;
    let inputs = &operator.body.inputs;
    let colours = inputs.iter().map(|input| mix(input.role as u64, graph.class(input.class).key));
    let colours = colours.chain(params.iter().map(|&param| hash_of(&terms.ty(param)))).collect();
    let mut colouring =
        Colouring { terms, colours, inputs: inputs.len(), params, groups: FxHashMap::default() };
    let mut clauses = Vec::new();
    for &conjunct in &operator.body.filter {
        match *terms.args(conjunct) {
            [a, b] if terms.is(conjunct, Op::Eq) && terms.can_equate(a, b) => {
                let group = [a, b].iter().find_map(|side| colouring.groups.get(side)).copied();
                let group = group.unwrap_or_else(|| {
                    colouring.colours.push(7);
                    colouring.colours.len() - 1
                });
                colouring.groups.extend([(a, group), (b, group)]);
            }
            _ => clauses.push((conjunct, None, 1)),
        }
    }
    for (index, input) in inputs.iter().enumerate() {
        clauses.extend(input.on.iter().map(|&term| (term, Some(index), 2)));
        clauses.extend(input.args.iter().zip(3..).map(|(&term, place)| (term, Some(index), place)));
    }
    let mut seen = rustc_hash::FxHashSet::default();
    for (index, &term) in operator.outputs.iter().enumerate() {
        let is_key = matches!(operator.head, Head::Aggregate { keys, .. } if index < keys);
        match outputs {
            Outputs::Fixed => clauses.push((term, None, mix(4, index as u64))),
            Outputs::Free if seen.insert(term) => clauses.push((term, None, mix(5, is_key.into()))),
            Outputs::Free => {}
        }
    }
    clauses
        .extend(operator.order.iter().zip(0..).map(|(&term, index)| (term, None, mix(6, index))));
    let entities = inputs.len() + params.len();
    for _ in 0..entities.min(32) {
        colouring.refine(&clauses);
        // What is still tied is symmetric in all likelihood, so any one may be singled out.
        let colours = &colouring.colours[..entities];
        let is_tied =
            |&index: &usize| colours.iter().filter(|&&other| other == colours[index]).count() > 1;
        let Some(first) = (0..entities).filter(is_tied).min_by_key(|&index| colours[index]) else {
            break;
        };
        colouring.colours[first] = mix(colours[first], 8);
    }
    colouring.colours.truncate(entities);
    colouring.colours
}
