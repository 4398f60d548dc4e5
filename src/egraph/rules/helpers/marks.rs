//! Two marks on one relation are one mark with an OR, if all that matters is whether either matches.

use crate::egraph::graph::Graph;
use crate::egraph::ir::{Input, Operator, Role, Term};
use crate::egraph::rules::value::Val;
use crate::egraph::solver::Reading;
use crate::plan::Op;

super::helpers! {
    "with-merged-marks" (Relation) -> Relation grows: "The block with one mark for two on the same relation, of which it only asks whether either has a match."
        OnGraph(|canon, args| with_merged_marks(canon, args[0].operator()?).map(Val::from));
}

/// Only this many marks of a block are searched for pairs.
const MOST_MARKS: usize = 8;

fn with_merged_marks(graph: &Graph, operator: &Operator) -> Option<Operator> {
    let marks = operator.body.inputs.iter().filter(|input| input.role == Role::Mark);
    let marks: Vec<&Input> = marks.filter(|_| operator.is_block()).take(MOST_MARKS).collect();
    let mut pairs =
        (0..marks.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    pairs.find_map(|(first, second)| merge_marks(graph, operator, marks[first], marks[second]))
}

fn merge_marks(graph: &Graph, operator: &Operator, a: &Input, b: &Input) -> Option<Operator> {
    let terms = &graph.terms;
    let attaching = || operator.body.inputs.iter().flat_map(|it| it.on.iter().chain(&it.args));
    let flags = [a, b].map(|mark| terms.flag(mark.label));
    if (graph.find(a.class), &a.args) != (graph.find(b.class), &b.args)
        || terms.occurs(attaching().copied(), |term| flags.contains(&term))
    {
        return None;
    }
    let filter = terms.test(Op::And, operator.body.filter.clone());
    let asks_for_either = operator.head_terms().chain([filter]).all(|term| {
        let [x, y, z] = [[true, false], [false, true], [true, true]].map(|matched| {
            let term = terms.rename(term, &flags, &matched.map(Term::boolean));
            graph.solver().simplify(term, Reading::Value)
        });
        x == y && y == z
    });
    asks_for_either.then_some(())?;
    let columns = graph.columns(a);
    let theirs: Vec<Term> =
        b.on.iter().map(|&term| terms.substitute(term, b.label, &columns, None)).collect();
    let ons = [a.on.clone(), theirs].map(|on| terms.test(Op::And, on));
    let mut merged = operator.clone();
    merged.body.inputs.retain(|input| input.label != b.label);
    merged.terms_mut().for_each(|term| *term = terms.rename(*term, &flags[1..], &[Term::FALSE]));
    let kept = merged.body.inputs.iter_mut().find(|input| input.label == a.label)?;
    kept.on = vec![terms.test(Op::Or, ons)];
    Some(merged)
}
