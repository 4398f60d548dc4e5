//! Helpers that compare two joins, or split one by what its keys determine.

use crate::egraph::graph::Graph;
use crate::egraph::ir::{Body, Head, Input, Label, Operator, Term, Terms};
use crate::egraph::rules::value::Val;

super::helpers! {
    "precedes" (Unknown Unknown) -> Scalar: "Whether the first columns are of an earlier input than the second, so that a rule tries a pair in one order only."
        OnTerms(|terms, args| Some((first_label(terms, &args[0]) < first_label(terms, &args[1])).into()));
    "carried-over" (List Relation Relation) -> List grows: "Terms or columns over one relation, as over another that has the same inputs and conditions."
        OnGraph(|canon, args| carried_over(canon, args));
    "determined-part" (List Relation) -> List grows: "A join in two: the inputs whose row the keys determine and that need no others, then the others with the filter."
        OnGraph(|canon, args| determined_part(canon, args));
    "independent-parts" (List List Relation) -> List grows: "A join in pieces: the inputs and conditions that the keys determine, then each part that nothing else connects with another. A key or call reads one part at most, unless the keys determine all that the key reads."
        OnGraph(|canon, args| independent_parts(canon, args));
}

fn first_label(terms: &Terms, columns: &Val) -> Option<Label> {
    terms.label(columns.items().first()?.named()?.0)
}

pub(super) fn labels_in(
    terms: &Terms,
    body: &Body,
    list: impl IntoIterator<Item = Term>,
) -> Vec<Label> {
    body.variables_of(terms, list).into_iter().filter_map(|it| terms.label(it)).collect()
}

/// The inputs that an input's ON and arguments read.
pub(super) fn needed_by(terms: &Terms, body: &Body, input: &Input) -> Vec<Label> {
    labels_in(terms, body, input.terms())
}

fn carried_over(graph: &Graph, args: &[Val]) -> Option<Val> {
    let (from, to) = (args[1].body()?, args[2].body()?);
    let outline = |it: &Input| (graph.find(it.class), it.role, it.on.len(), it.args.len());
    from.inputs.iter().map(outline).eq(to.inputs.iter().map(outline)).then_some(())?;
    let mut copy = Operator::new(Head::Select, from.clone(), args[0].terms()?);
    copy.relabel(&graph.terms, &Vec::from_iter(to.inputs.iter().map(|input| input.label)));
    let items = args[0].items().iter().zip(copy.outputs).map(|(item, term)| match *item {
        Val::Named(name, _) => Val::Named(name, term),
        _ => term.into(),
    });
    copy.body.terms().eq(to.terms()).then(|| items.collect())
}

fn determined_part(graph: &Graph, args: &[Val]) -> Option<Val> {
    let body = args[1].body().filter(|body| body.inputs.len() > 1)?;
    let rows = graph.agreement(body, &args[0].terms()?).rows;
    let (mut fixed, mut others): (Vec<Input>, Vec<Input>) =
        body.inputs.iter().cloned().partition(|input| rows.contains(&input.label));
    while let Some(index) = fixed.iter().position(|input| {
        let needed = needed_by(&graph.terms, body, input);
        others.iter().any(|other| needed.contains(&other.label))
    }) {
        others.push(fixed.remove(index));
    }
    (!fixed.is_empty() && !others.is_empty()).then_some(())?;
    let halves = [(fixed, Vec::new()), (others, body.filter.clone())];
    Some(halves.into_iter().map(|(inputs, filter)| Body { inputs, filter }).collect())
}

fn independent_parts(graph: &Graph, args: &[Val]) -> Option<Val> {
    let (terms, keys, calls) = (&graph.terms, args[0].terms()?, args[1].terms()?);
    let body = args[2].body().filter(|body| body.inputs.len() > 1)?;
    let agreement = graph.agreement(body, &keys);
    let is_fixed = |term: Term| terms.all_variables(term, |it| agreement.covers_exactly(it));
    // Each tie lists inputs that must be in one part. One that the keys determine may be in none.
    let loose = body.filter.iter().chain(&keys).copied().filter(|&term| !is_fixed(term));
    let mut ties = Vec::from_iter(loose.chain(calls).map(|term| labels_in(terms, body, [term])));
    let labels = body.inputs.iter().map(|input| input.label);
    ties.extend(labels.filter(|label| !agreement.rows.contains(label)).map(|label| vec![label]));
    let mut parts: Vec<Vec<Label>> = Vec::new();
    while let Some(tie) = ties.pop() {
        let meets = |part: &mut Vec<Label>| part.iter().any(|label| tie.contains(label));
        let mut part: Vec<Label> = parts.extract_if(.., meets).flatten().collect();
        for label in tie {
            if !part.contains(&label) {
                part.push(label);
                ties.push([vec![label], needed_by(terms, body, body.input(label)?)].concat());
            }
        }
        parts.extend((!part.is_empty()).then_some(part));
    }
    (parts.first()?.len() < body.inputs.len()).then_some(())?;
    parts.sort_by_key(|part| part.iter().copied().min());
    let piece = |label| parts.iter().position(|it| it.contains(&label)).map_or(0, |it| it + 1);
    let mut pieces = vec![Body::default(); parts.len() + 1];
    body.inputs.iter().for_each(|input| pieces[piece(input.label)].inputs.push(input.clone()));
    for &term in &body.filter {
        let index =
            if is_fixed(term) { 0 } else { piece(*labels_in(terms, body, [term]).first()?) };
        pieces[index].filter.push(term);
    }
    Some(pieces.into_iter().collect())
}
