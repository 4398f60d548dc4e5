//! Helpers for the rules that read a view in place of its definition.

use super::passed::text_of;
use crate::egraph::canon::{Canon, Seal};
use crate::egraph::graph::{Graph, ViewForm, ViewRows};
use crate::egraph::ir::{Bits, Body, Head, Input, Kind, Operator, Relation, Role, Term};
use crate::egraph::reuse::{Aligner, Alignment, computed, same_test, unmet};
use crate::egraph::rules::value::{Val, View};
use crate::egraph::rules::views::{known_about, relation_of};

super::helpers! {
    "views-of-rows" (Relation List) -> List grows: "Each way to find in a join, of which the terms are read, the join of a view that does not group. An item lists the view (its scan, its columns and its join), the given join restated over that one's inputs, and the other inputs."
        OnGraph(|canon, args| views_in(canon, args, false));
    "views-of-groups" (Relation List) -> List grows: "The same for the views that group. An item lists such an item, whether the view has a row even for no input, and its keys."
        OnGraph(|canon, args| views_in(canon, args, true));
    "unmet" (List Relation) -> List grows: "The conditions that some row of a join may not meet."
        OnGraph(|canon, args| Some(unmet(canon, &args[0].terms()?, &args[1].view()?.body).into_iter().collect()));
    "computed-from" (Scalar List Relation List) -> Scalar grows: "A term or a call that reads the names of the columns in place of a join, for the rows that also meet the conditions."
        OnGraph(|canon, args| computed(canon, args[0].term()?, &args[1].columns()?, &args[2].view()?.body, &args[3].terms()?).map(Val::Term));
    "same-test" (Scalar Scalar) -> Scalar: "For a test that a value lies in a set: a test of the second term, such as that value's month, that is true just as often."
        OnKnown(|solver, args| same_test(&mut solver.fresh(), args[0].term()?, args[1].term()?).map(Val::Term));
    "calls-in" (List) -> List: "Every call in the terms that reads a column."
        OnTerms(|terms, args| Some(terms.all_parts(args[0].terms()?, |it| terms.has(it, Bits::VARIABLE) && !terms.is_variable(it)).into_iter().collect()));
    "has-aggregate" (Scalar) -> Scalar: "Whether the term has an aggregate call."
        OnTerms(|terms, args| Some(terms.has(args[0].term()?, Bits::AGGREGATE_CALL).into()));
    "missed" (Relation Scalar Scalar Relation) -> Scalar: "No value. It gives `--explain` a reason why a view does not serve: the text, and then the term over the join."
        OnGraph(|canon, args| missed(canon, args));
    "parts-of" (Relation) -> List: "What an operator reads other than by an inner join, if that is a table; and its own result, unless it is a select. An item is a list of the columns that are read, and the relation with the conditions on it alone."
        OnGraph(|canon, args| Some(parts_of(canon, args[0].operator()?).into_iter().collect()));
    "with-part" (Relation Relation Relation) -> Relation: "The operator with the last relation in place of one of its `parts-of`."
        OnGraph(with_part);
}

fn views_in(graph: &Graph, args: &[Val], are_grouped: bool) -> Option<Val> {
    let (terms, mut found) = (&graph.terms, Vec::new());
    let mut query = Operator::new(Head::Select, args[0].body()?.clone(), args[1].terms()?);
    graph.refresh_references(&mut query);
    // Grouping sets read their join as one input.
    let mut opened = Vec::new();
    if let ([only], false, true) =
        (&query.body.inputs.clone()[..], query.body.discards(), are_grouped)
    {
        let Relation { body, columns } = graph.opened(only);
        query.replace_input_terms(terms, only.label, &columns, None);
        (query.body, opened) = (body, graph.columns(only).into_iter().zip(columns).collect());
    }
    let aligner = &mut Aligner::new(graph);
    for view in &graph.views {
        for form in
            view.forms.iter().filter(|it| matches!(it.rows, ViewRows::Single) != are_grouped)
        {
            // A condition that can fail must not meet the rows that belong to another form.
            if !form.stored.filter.is_empty() && graph.has_pinned(&query.body) {
                continue;
            }
            let all = aligner.align((&form.source, &form.columns), (&query.body, &query.outputs));
            if let (Some(class), true) = (aligner.obstacle.take(), all.is_empty())
                && let Some(table) = graph.table_of(class)
                && !graph.frontier.reachable.contains(&graph.find(class))
            {
                let name = table.qualified_name();
                view.miss.get_or_init(|| format!("its join with {name} may drop or repeat rows"));
            }
            found.extend(all.into_iter().map(|it| item(graph, form, it, &opened)));
        }
    }
    Some(found.into_iter().collect())
}

fn item(graph: &Graph, form: &ViewForm, it: Alignment, opened: &[(Term, Term)]) -> Val {
    let terms = &graph.terms;
    let names = opened.iter().map(|&(name, value)| (name, terms.resolve(value, &it.names)));
    let query = View { body: it.query(), names: names.chain(it.names.iter().copied()).collect() };
    let mut stored = form.stored.clone();
    stored.filter.extend(&it.tests);
    // The flag of an input that has become inner is TRUE.
    let settled = |&key: &Term| {
        terms.map_variables(key, &mut |variable| match terms.kind(variable) {
            Kind::Flag(label)
                if it.source.input(label).is_some_and(|it| it.role == Role::Inner) =>
            {
                Term::TRUE
            }
            _ => variable,
        })
    };
    let keys: Val = match &form.rows {
        ViewRows::Group(keys) => keys.iter().map(settled).collect(),
        _ => Val::List([].into()),
    };
    let columns: Val = it.columns.iter().map(|&(name, value)| Val::Named(name, value)).collect();
    let rest = Body { inputs: it.rest.inputs, filter: Vec::new() };
    let view = Val::from_iter([stored.into(), columns, it.source.into()]);
    let parts = Val::from_iter([view, query.into(), rest.into()]);
    match form.rows {
        ViewRows::Single => parts,
        _ => Val::from_iter([parts, matches!(form.rows, ViewRows::All).into(), keys]),
    }
}

fn missed(graph: &Graph, args: &[Val]) -> Option<Val> {
    let scan = graph.find(args[0].view()?.body.inputs.first()?.class);
    let view = graph.views.iter().find(|it| graph.find(it.scan) == scan)?;
    let (text, term) = (text_of(&graph.terms, args[1].term()?)?, args[2].term()?);
    let block = Operator::new(Head::Select, args[3].view()?.body.clone(), Vec::new());
    view.miss.get_or_init(|| format!("{text} {}", graph.show_term(&block, term)));
    None
}

/// Whether a conjunct of an input's ON can just as well filter that input.
fn is_local(graph: &Graph, input: &Input, conjunct: Term) -> bool {
    let terms = &graph.terms;
    terms.is_over(conjunct, &[input.label]) && !terms.has(conjunct, Bits::PARAM | Bits::FALLIBLE)
}

/// The operator without the conjuncts that go with an input, and what it still reads of that.
fn without_local(graph: &Graph, operator: &Operator, index: usize) -> (Operator, Vec<usize>) {
    let (mut rest, input) = (operator.clone(), &operator.body.inputs[index]);
    rest.body.inputs[index].on.retain(|&it| !is_local(graph, input, it));
    let read = rest.columns_read(&graph.terms, input);
    (rest, read)
}

fn parts_of(canon: &mut Canon, operator: &Operator) -> Vec<Val> {
    let part =
        |columns: Vec<Term>, body: Body| Val::from_iter([Val::from_iter(columns), body.into()]);
    let mut parts = Vec::new();
    for (index, input) in operator.body.inputs.iter().enumerate() {
        if (input.role != Role::Inner || !operator.is_block())
            && canon.table_of(input.class).is_some()
        {
            let (columns, (_, read)) =
                (canon.columns(input), without_local(canon, operator, index));
            let mut filter =
                Vec::from_iter(input.on.iter().copied().filter(|&it| is_local(canon, input, it)));
            if operator.is_block() {
                filter.extend(known_about(canon, &operator.body, input));
            }
            let body = Body { inputs: vec![input.as_inner()], filter };
            parts.push(part(read.iter().map(|&at| columns[at]).collect(), body));
        }
    }
    let is_closed = match operator.head {
        Head::Select | Head::Sort | Head::Values { .. } => false,
        Head::Opaque(at) => canon.opaques[at as usize].params.is_empty(),
        _ => operator.params_read(canon.terms).is_empty(),
    };
    if is_closed {
        let member = canon.add(operator.clone(), &[]);
        let Relation { body, columns } = canon.read(canon.class_of(member), Vec::new());
        parts.push(part(columns, body));
    }
    parts
}

fn with_part(canon: &mut Canon, args: &[Val]) -> Option<Val> {
    let (operator, old, new) =
        (args[0].operator()?, args[1].view()?.body.inputs.first()?, args[2].view()?);
    let (terms, mut columns) = (canon.terms, canon.columns(old));
    let Some(index) = operator.body.inputs.iter().position(|it| it.label == old.label) else {
        return Some(Operator::from(relation_of(terms, new, &columns)).into());
    };
    let (mut rest, read) = without_local(canon, operator, index);
    let relation = relation_of(terms, new, &Vec::from_iter(read.iter().map(|&at| columns[at])));
    let is_own = |it| relation.body.owns(terms, it);
    let mut all = relation.body.terms().chain(relation.columns.iter().copied());
    all.all(|it| terms.all_variables(it, is_own) && terms.is_rowwise(it)).then_some(())?;
    drop(all);
    let (input, sealed) = canon.seal(relation, Seal::Columns);
    read.iter().zip(sealed).for_each(|(&at, column)| columns[at] = column);
    // The new input is another table, which the old one's alias and hints do not suit.
    rest.body.inputs[index].source = None;
    rest.swap_input(terms, index, input, &columns);
    Some(rest.into())
}
