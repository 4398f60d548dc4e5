//! Two marks on one relation are one mark with an OR, if all that matters is whether either matches.

use super::super::value::Val;
use crate::egraph::graph::Graph;
use crate::egraph::language::{Input, Operator, Role};
use crate::egraph::simplify::Reading;
use crate::egraph::term::Term;
use crate::plan::Op;

super::helpers! {
    "with-merged-marks" (Relation) -> Relation "The block with one mark for two on the same relation, of which it only asks whether either has a match."
        |graph, args| graph.with_merged_marks(args[0].operator()?).map(Val::from);
}

/// Only this many marks of a block are searched for pairs.
const MOST_MARKS: usize = 8;

impl Graph {
    fn with_merged_marks(&mut self, operator: &Operator) -> Option<Operator> {
        let marks = operator.body.inputs.iter().filter(|input| input.role == Role::Mark);
        let marks: Vec<&Input> = marks.filter(|_| operator.is_block()).take(MOST_MARKS).collect();
        let mut pairs =
            (0..marks.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        pairs.find_map(|(first, second)| self.merge_marks(operator, marks[first], marks[second]))
    }

    fn merge_marks(&mut self, operator: &Operator, a: &Input, b: &Input) -> Option<Operator> {
        let attaching = || operator.body.inputs.iter().flat_map(|it| it.on.iter().chain(&it.args));
        let flags = [a, b].map(|mark| self.terms.flag(mark.label));
        if (self.find(a.class), &a.args) != (self.find(b.class), &b.args)
            || self.terms.occurs(attaching().copied(), |term| flags.contains(&term))
        {
            return None;
        }
        let filter = self.terms.test(Op::And, operator.body.filter.clone());
        let asks_for_either = operator.head_terms().chain([filter]).all(|term| {
            let [x, y, z] = [[true, false], [false, true], [true, true]].map(|matched| {
                let term = self.rename(term, &flags, &matched.map(Term::boolean));
                self.afresh(|graph| graph.simplify(term, Reading::Value))
            });
            x == y && y == z
        });
        asks_for_either.then_some(())?;
        let columns = self.columns(a);
        let theirs: Vec<Term> =
            b.on.iter().map(|&term| self.terms.substitute(term, b.label, &columns, None)).collect();
        let ons = [a.on.clone(), theirs].map(|on| self.terms.test(Op::And, on));
        let mut merged = operator.clone();
        merged.body.inputs.retain(|input| input.label != b.label);
        merged.terms_mut().for_each(|term| *term = self.rename(*term, &flags[1..], &[Term::FALSE]));
        let kept = merged.body.inputs.iter_mut().find(|input| input.label == a.label)?;
        kept.on = vec![self.terms.test(Op::Or, ons)];
        Some(merged)
    }
}
