//! Helpers that find the joins which only multiply rows, and the counts which are only compared.

use std::ops::Bound;

use indexmap::IndexSet;

use super::joins::{equal_columns, equalities, equated};
use super::parts::{labels_in, needed_by};
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Body, Kind, Label, Role, Term, Terms};
use crate::egraph::rules::value::Val;
use crate::plan::{Op, SubqueryKind};

super::helpers! {
    "core-and-fans" (Unknown Relation) -> List grows: "A join in pieces. First its core: the inputs that the terms read or determine, and those that these need or are connected by. Then each connected part of the rest, with the conditions that read it."
        OnGraph(|canon, args| core_and_fans(canon, args[1].body()?, &args[0].terms()?));
    "compared-up-to" (Scalar List) -> List: "If the terms only compare a count with constants: the least positive value from which they tell no others apart, then those comparisons."
        OnTerms(|terms, args| compared_up_to(terms, args[0].term()?, args[1].terms()?));
    "in-subquery" (Scalar) -> List: "For an IN with a subquery of one column: the value, the subquery as an input, and its column."
        OnGraph(|canon, args| in_subquery(canon, args[0].term()?));
}

/// Wider joins are not taken apart.
const MOST_INPUTS: usize = 16;

fn core_and_fans(graph: &Graph, body: &Body, given: &[Term]) -> Option<Val> {
    let terms = &graph.terms;
    (body.inputs.len() <= MOST_INPUTS).then_some(())?;
    let mut kept = labels_in(terms, body, given.iter().copied());
    kept.extend(graph.agreement(body, given).rows);
    let body = &starred(terms, body, &kept);
    let needs = Vec::from_iter(body.inputs.iter().map(|it| (it.label, needed_by(terms, body, it))));
    let mut ties = Vec::from_iter(body.filter.iter().map(|&it| labels_in(terms, body, [it])));
    ties.extend(needs.iter().map(|(label, needed)| [&needed[..], &[*label]].concat()));
    let count = |inputs: &[Label]| {
        components(inputs, ties.iter().filter(|tie| tie.iter().all(|it| inputs.contains(it)))).len()
    };
    let (mut core, mut others) = (Vec::from_iter(needs.iter().map(|it| it.0)), Vec::new());
    while let Some(at) = (0..core.len()).find(|&at| {
        let (label, rest) = (core[at], [&core[..at], &core[at + 1..]].concat());
        !kept.contains(&label)
            && !needs.iter().any(|(other, needed)| rest.contains(other) && needed.contains(&label))
            && count(&rest) <= count(&core)
    }) {
        others.push(core.remove(at));
    }
    let mut fans = components(&others, ties.iter());
    // Marks alone repeat no row.
    fans.retain(|fan| {
        body.inputs.iter().any(|it| it.role != Role::Mark && fan.contains(&it.label))
    });
    let mut core = body.clone();
    let mut pieces = Vec::from_iter(fans.iter().map(|fan| {
        let reads = |term: &mut Term| fan.iter().any(|&label| terms.mentions(*term, label));
        let inputs = core.inputs.extract_if(.., |it| fan.contains(&it.label)).collect();
        Body { inputs, filter: core.filter.extract_if(.., reads).collect() }
    }));
    pieces.insert(0, core);
    Some(pieces.into_iter().collect())
}

/// The join, where each column that equals one of these inputs is compared with just that one, and
/// an ON reads that one in its place.
fn starred(terms: &Terms, body: &Body, inputs: &[Label]) -> Body {
    let all = equalities(terms, &body.filter);
    let star = |column: Term| {
        let mut equal = equal_columns(column, &all);
        equal.sort_by_key(|&it| (!terms.is_over(it, inputs), terms.rank(it)));
        terms.is_over(equal[0], inputs).then_some(equal)
    };
    let spokes = |&conjunct: &Term| match equated(terms, conjunct).and_then(|it| star(it[0])) {
        Some(star) if star.len() > 2 => {
            star[1..].iter().map(|&it| terms.test(Op::Eq, [star[0], it])).collect()
        }
        _ => vec![conjunct],
    };
    let filter: IndexSet<Term> = body.filter.iter().flat_map(spokes).collect();
    let mut starred = Body { inputs: body.inputs.clone(), filter: filter.into_iter().collect() };
    let is_inner = |it: Term| {
        let input = terms.label(it).and_then(|it| body.input(it));
        input.is_some_and(|it| it.role == Role::Inner && it.args.is_empty())
    };
    let mut centre = |column: Term| {
        let centre = star(column).map_or(column, |star| star[0]);
        let is_same = terms.is_identity(column) && terms.ty(centre) == terms.ty(column);
        if is_same && is_inner(centre) && is_inner(column) { centre } else { column }
    };
    for term in starred.inputs.iter_mut().flat_map(|input| &mut input.on) {
        *term = terms.map_variables(*term, &mut centre);
    }
    starred
}

/// The inputs in groups, such that no tie has inputs of two.
fn components<'a>(inputs: &[Label], ties: impl Iterator<Item = &'a Vec<Label>>) -> Vec<Vec<Label>> {
    let mut groups = Vec::from_iter(inputs.iter().map(|&it| vec![it]));
    for tie in ties {
        let meets = |group: &mut Vec<Label>| group.iter().any(|it| tie.contains(it));
        let joined: Vec<Label> = groups.extract_if(.., meets).flatten().collect();
        groups.extend((!joined.is_empty()).then_some(joined));
    }
    groups
}

fn compared_up_to(terms: &Terms, count: Term, list: Vec<Term>) -> Option<Val> {
    let is_count = |term: Term| match terms.args(term) {
        &[first, second] if terms.is(term, Op::Coalesce) => {
            first == count && terms.value(second).is_some()
        }
        _ => term == count,
    };
    let set_of = |term: Term| terms.as_within(term).filter(|it| is_count(it.0)).map(|it| it.1);
    let uses =
        terms.parts(list, |it| set_of(it).is_none(), |it| it == count || set_of(it).is_some());
    let mut most = None;
    for &term in &uses {
        let from = match set_of(term)?.tightened()?.ranges().last()? {
            (_, Bound::Included(high)) => high.as_integer()?.checked_add(1)?,
            (Bound::Included(low), Bound::Unbounded) => low.as_integer()?,
            _ => return None,
        };
        most = most.max(Some(from.max(1)));
    }
    Some([terms.integer(most?)].into_iter().chain(uses).collect())
}

fn in_subquery(graph: &Graph, term: Term) -> Option<Val> {
    let terms = &graph.terms;
    let Kind::Subquery(SubqueryKind::Any(Op::Eq), class, 1) = terms.kind(term) else { return None };
    let (&value, args) = terms.args(term).split_first()?;
    let input = graph.input(class, args.to_vec());
    let column = *graph.columns(&input).first()?;
    Some(Val::from_iter([Val::from(value), Body::of(input).into(), column.into()]))
}
