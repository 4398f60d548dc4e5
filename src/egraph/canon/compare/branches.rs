//! A select as a union of plain joins, without adding anything to the graph.

use super::member_for;
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Body, Head, Input, Operator, Role, Term, Terms};
use crate::plan::{Op, SetKind};

/// The most selects that are looked at, those on the way included.
const MOST_SELECTS: usize = 40;

/// The selects whose union a select is. `as_set` says that duplicates count for nothing.
pub(super) fn branches(graph: &Graph, select: Operator, as_set: bool) -> Option<Vec<Operator>> {
    let (mut open, mut done) = (vec![select], Vec::new());
    for _ in 0..MOST_SELECTS {
        let Some(select) = open.pop() else { return Some(done) };
        let parts = (0..select.body.inputs.len())
            .find_map(|index| open_input(graph, &select, index, as_set))
            .or_else(|| as_set.then(|| by_matches(&graph.terms, &select)).flatten());
        match parts {
            Some(parts) => open.extend(parts),
            None => done.push(select),
        }
    }
    None
}

/// The operator that an input reads, with its arguments and with labels of its own.
pub(super) fn read_by(graph: &Graph, input: &Input, as_written: bool) -> Option<Operator> {
    let member = graph.member(member_for(graph, input.class, as_written)?);
    let mut operator = member.operator.instantiate(&graph.terms, &input.args);
    graph.refresh_references(&mut operator);
    Some(operator)
}

fn open_input(
    graph: &Graph,
    select: &Operator,
    index: usize,
    as_set: bool,
) -> Option<Vec<Operator>> {
    let (terms, input) = (&graph.terms, &select.body.inputs[index]);
    (input.role == Role::Inner && graph.table_of(input.class).is_none()).then_some(())?;
    let inner = read_by(graph, input, false)?;
    let merged = |body: Body, columns: &[Term]| {
        let mut merged = select.clone();
        merged.body.inputs.remove(index);
        merged.replace_input_terms(terms, input.label, columns, None);
        merged.body.absorb(body);
        merged
    };
    let is_distinct = inner.head.is_keyed()
        && inner.outputs.iter().all(|&key| !terms.is_aggregate(key) && terms.is_identity(key));
    match inner.head {
        Head::Set { kind: SetKind::Union, .. } => {
            let rows = inner.body.inputs.iter().zip(inner.rows());
            Some(rows.map(|(branch, row)| merged(Body::of(branch.clone()), row)).collect())
        }
        _ if inner.head == Head::Select || (as_set && is_distinct) => {
            Some(vec![merged(inner.body, &inner.outputs)])
        }
        _ => None,
    }
}

/// Where duplicates do not count, a match that must exist is joined, and an OR that asks for one
/// is a branch for each operand.
fn by_matches(terms: &Terms, select: &Operator) -> Option<Vec<Operator>> {
    let mark_of = |term: Term| {
        let is_it = |it: &Input| it.role == Role::Mark && terms.flag(it.label) == term;
        select.body.inputs.iter().position(is_it)
    };
    if let Some(index) = select.body.filter.iter().find_map(|&term| mark_of(term)) {
        let mut joined = select.clone();
        joined.make_inner(terms, index);
        return Some(vec![joined]);
    }
    let asks = |&arm: &Term| terms.split(Op::And, arm).into_iter().any(|it| mark_of(it).is_some());
    let splits = |&term: &Term| terms.is(term, Op::Or) && terms.args(term).iter().any(asks);
    let at = select.body.filter.iter().position(splits)?;
    let branch = |&arm: &Term| {
        let mut branch = select.clone();
        branch.body.filter.splice(at..=at, terms.split(Op::And, arm));
        let mut inputs = std::mem::take(&mut branch.body.inputs);
        let read = Vec::from_iter(branch.terms().chain(inputs.iter().flat_map(Input::terms)));
        inputs.retain(|it| it.role != Role::Mark || terms.any_mentions(&read, it.label));
        branch.body.inputs = inputs;
        branch
    };
    Some(terms.args(select.body.filter[at]).iter().map(branch).collect())
}
