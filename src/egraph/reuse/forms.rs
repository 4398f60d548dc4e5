//! The equations that a view's definition gives: one for each way in which a query may read it.

use super::columns::presence;
use crate::egraph::canon::Canon;
use crate::egraph::graph::{Graph, ViewForm, ViewRows};
use crate::egraph::ir::{Body, Class, Grouping, Head, Input, Kind, Operator, Relation, Role, Term};
use crate::plan::{AggFunc, Op, Value};

/// How many members of a class with one kind of head are looked at.
const MOST_MEMBERS: usize = 3;
/// A view with more grouping sets serves only a query with the same ones.
const MOST_SETS: usize = 32;

/// Copies of the oldest live members of a class that has no parameters.
pub(super) fn members(graph: &Graph, class: Class, test: impl Fn(&Head) -> bool) -> Vec<Operator> {
    let all = graph.live(class).map(|id| &graph.member(id).operator);
    let is_closed = graph.class(class).params.is_empty();
    let copy = |operator: &std::rc::Rc<Operator>| {
        let mut copy = operator.instantiate(&graph.terms, &[]);
        graph.refresh_references(&mut copy);
        copy
    };
    all.filter(|it| is_closed && test(&it.head)).take(MOST_MEMBERS).map(copy).collect()
}

/// A class as each select that it is, and as a read of itself if it is anything else.
pub(super) fn selects(graph: &Graph, class: Class) -> Vec<Relation> {
    let all = members(graph, class, |head| *head == Head::Select).into_iter();
    let all = all.map(|it| Relation { body: it.body, columns: it.outputs });
    let itself =
        graph.definition(class).is_none().then(|| graph.read(graph.find(class), Vec::new()));
    itself.into_iter().chain(all).collect()
}

/// The forms of the view with this scan and definition.
pub(crate) fn forms(canon: &mut Canon, scan: Class, definition: Class) -> Vec<ViewForm> {
    let Relation { body: stored, columns: names } = canon.read(scan, Vec::new());
    let of_rows = |graph: &Graph, class, stored: &Body| {
        Vec::from_iter(selects(graph, class).into_iter().map(|it| ViewForm {
            stored: stored.clone(),
            source: it.body,
            columns: names.iter().copied().zip(it.columns).collect(),
            rows: ViewRows::Single,
        }))
    };
    let mut forms = of_rows(canon, definition, &stored);
    for whole in forms.clone() {
        for (kept, test) in sides_kept(canon, &whole) {
            let stored = Body { filter: vec![test], ..stored.clone() };
            forms.extend(of_rows(canon, kept, &stored));
        }
        if let ([input], false) = (&whole.source.inputs[..], whole.source.discards()) {
            for aggregate in members(canon, input.class, |head| head.grouping().is_some()) {
                forms.extend(of_groups(canon, &whole, input, aggregate));
            }
        }
    }
    forms
}

/// The view with a left join for a full one, and the test of its rows that leaves just those.
fn sides_kept(canon: &mut Canon, form: &ViewForm) -> Vec<(Class, Term)> {
    let (terms, mut found) = (canon.terms, Vec::new());
    for (index, input) in
        form.source.inputs.iter().enumerate().filter(|it| it.1.role == Role::Inner)
    {
        let Some(full) = members(canon, input.class, |head| *head == Head::FullJoin).pop() else {
            continue;
        };
        let values = form.columns.iter().map(|it| it.1).collect();
        let mut select = Operator::new(Head::Select, form.source.clone(), values);
        select.body.inputs.remove(index);
        select.replace_input_terms(terms, input.label, &full.outputs, None);
        let columns =
            Vec::from_iter(form.columns.iter().map(|it| it.0).zip(select.outputs.clone()));
        for [kept, padded] in [[0, 1], [1, 0]].map(|pair| pair.map(|at| &full.body.inputs[at])) {
            let Some(test) = presence(canon, kept, &columns) else { continue };
            let mut left = select.clone();
            let padded = Input { role: Role::Left, on: full.body.filter.clone(), ..padded.clone() };
            left.body.inputs.extend([kept.clone(), padded]);
            found.push((canon.pin(left).0, test));
        }
    }
    found
}

/// The forms of a view that selects from an aggregate and drops no group.
fn of_groups(
    graph: &Graph,
    whole: &ViewForm,
    input: &Input,
    mut aggregate: Operator,
) -> Vec<ViewForm> {
    let terms = &graph.terms;
    let Head::Aggregate { keys, grouping } = aggregate.head.clone() else { return Vec::new() };
    let sets = match &grouping {
        Grouping::Sets(sets) if sets.len() > MOST_SETS => return Vec::new(),
        Grouping::Sets(sets) => sets.to_vec(),
        _ => vec![(0..keys).collect()],
    };
    // The positions are taken before the input is opened, since keys may then be equal.
    let rows: Vec<Vec<Term>> =
        sets.iter().map(|set| row_of(graph, &aggregate, keys, set)).collect();
    let marks = marks_of_sets(graph, whole, input, &aggregate, &rows);
    aggregate.outputs = rows.concat();
    if let (Grouping::Sets(_), [only]) = (&grouping, &aggregate.body.inputs.clone()[..]) {
        let Relation { body, columns } = graph.opened(only);
        aggregate.replace_input_terms(terms, only.label, &columns, None);
        aggregate.body = body;
    }
    let form = |(at, set): (usize, &Vec<usize>)| {
        (marks.iter().filter(|other| **other == marks[at]).count() == 1).then_some(())?;
        let row = &aggregate.outputs[at * rows[at].len()..][..rows[at].len()];
        let column =
            |&(name, value): &(Term, Term)| (name, terms.substitute(value, input.label, row, None));
        Some(ViewForm {
            stored: Body { filter: marks[at].clone(), ..whole.stored.clone() },
            source: aggregate.body.clone(),
            columns: whole.columns.iter().map(column).collect(),
            rows: match set.is_empty() && grouping != Grouping::Keyed {
                true => ViewRows::All,
                false => ViewRows::Group(set.iter().map(|&key| row[key]).collect()),
            },
        })
    };
    sets.iter().enumerate().filter_map(form).collect()
}

/// The outputs of an aggregate in the rows of one grouping set.
fn row_of(graph: &Graph, aggregate: &Operator, keys: usize, set: &[usize]) -> Vec<Term> {
    let terms = &graph.terms;
    let is_absent = |key: &Term| set.iter().all(|&at| aggregate.outputs[at] != *key);
    let output = |(at, &term): (usize, &Term)| match terms.kind(term) {
        _ if at < keys && !set.contains(&at) => terms.null(terms.ty(term)),
        Kind::Aggregate(AggFunc::Grouping, _) => {
            let bits =
                terms.args(term).iter().fold(0, |bits, key| bits << 1 | i64::from(is_absent(key)));
            terms.literal(Value::integer(bits), terms.ty(term))
        }
        _ => term,
    };
    aggregate.outputs.iter().enumerate().map(output).collect()
}

/// For each grouping set, the tests of stored columns that its rows pass: of GROUPING, and of keys that are
/// NULL only where they are left out. Rows pass no other set's tests, unless those are the same.
fn marks_of_sets(
    graph: &Graph,
    whole: &ViewForm,
    input: &Input,
    aggregate: &Operator,
    rows: &[Vec<Term>],
) -> Vec<Vec<Term>> {
    let (terms, mut marks) = (&graph.terms, vec![Vec::new(); rows.len()]);
    let solver = &mut graph.solver();
    let is_possible = solver.enter(graph, &aggregate.body);
    for &(name, value) in whole.columns.iter().filter(|_| is_possible) {
        let at = match terms.kind(value) {
            Kind::Column(label, at) if label == input.label => at as usize,
            _ => continue,
        };
        let is_key = !terms.is_aggregate(aggregate.outputs[at]);
        if rows.iter().all(|row| row[at] == rows[0][at])
            || (is_key && solver.can_be_null(aggregate.outputs[at]))
        {
            continue;
        }
        for (mark, row) in marks.iter_mut().zip(rows) {
            mark.push(match is_key {
                true if terms.is_null(row[at]) => terms.test(Op::IsNull, [name]),
                true => terms.test(Op::IsNotNull, [name]),
                false => terms.test(Op::Eq, [name, row[at]]),
            });
        }
    }
    marks
}
