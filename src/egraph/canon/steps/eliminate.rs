//! Joins that keys and foreign keys make needless.

use crate::egraph::canon::Canon;
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Body, Head, Input, Kind, Operator, Relation, Role, Term, Terms};
use crate::egraph::solver::Solver;
use crate::plan::{Op, SetKind, Shape, Table};

pub(super) fn merge_self_joins(
    graph: &Graph,
    solver: &mut Solver,
    operator: &mut Operator,
) -> bool {
    let (count, mut links) = (operator.body.inputs.len(), None);
    for (index, kept) in
        (1..count).rev().flat_map(|index| (0..index).map(move |kept| (index, kept)))
    {
        let (input, kept) = (&operator.body.inputs[index], &operator.body.inputs[kept]);
        if !graph.read_alike(input, kept) || graph.terms.meter.is_spent() {
            continue;
        }
        let links = links.get_or_insert_with(|| links_among(&graph.terms, &operator.body.filter));
        let (input, kept) = (input.clone(), kept.clone());
        if let Some((columns, flag)) = same_row(graph, solver, operator, links, &input, &kept) {
            operator.body.inputs.remove(index);
            operator.replace_input_terms(&graph.terms, input.label, &columns, Some(flag));
            return true;
        }
    }
    false
}

/// The columns and flag of `input` in terms of `kept`, if it can only read the row that `kept` does.
fn same_row(
    graph: &Graph,
    solver: &mut Solver,
    operator: &Operator,
    links: &Links,
    input: &Input,
    kept: &Input,
) -> Option<(Vec<Term>, Term)> {
    let terms = &graph.terms;
    let (own, columns) = (graph.columns(input), graph.columns(kept));
    let on: Vec<Term> = terms.substitute_all(&input.on, input.label, &columns);
    if kept.role == Role::Left && input.role != Role::Inner && finds_by_key(graph, input, &columns)
    {
        let flag = terms.all_hold(on.iter().copied().chain([terms.flag(kept.label)]));
        return (!terms.is_pinned(flag) && !operator.depends_on(terms, kept, input))
            .then(|| (columns.iter().map(|&column| terms.guarded(flag, column)).collect(), flag));
    }
    if kept.role != Role::Inner {
        let same = on.len() == kept.on.len() && on.iter().all(|term| kept.on.contains(term));
        let mergeable =
            input.role == Role::Mark || (kept.role == Role::Left && graph.matches_once(input));
        return (same && mergeable && !operator.depends_on(terms, input, kept))
            .then(|| (columns, terms.flag(kept.label)));
    }
    let equalities = match input.role {
        Role::Inner => agreeing_columns(solver, &own, &columns, links),
        _ => graph.afresh(|solver| {
            let possible = solver.enter_base(graph, &operator.body) && solver.assume_all(&input.on);
            possible
                .then(|| agreeing_columns(solver, &own, &columns, &links_among(terms, &input.on)))
        })?,
    };
    if !graph.matches_once(&Input { on: equalities, ..input.clone() })
        || operator.depends_on(terms, kept, input)
    {
        return None;
    }
    if input.role == Role::Inner {
        return Some((columns, Term::TRUE));
    }
    if on.iter().any(|&term| terms.is_pinned(term)) {
        return None;
    }
    let flag = terms.all_hold(on);
    Some((columns.iter().map(|&column| terms.guarded(flag, column)).collect(), flag))
}

/// Whether an ON asks for the key of a row with these columns, and finds nothing if they are all NULL.
fn finds_by_key(graph: &Graph, input: &Input, columns: &[Term]) -> bool {
    let (terms, links) = (&graph.terms, links_among(&graph.terms, &input.on));
    let own = graph.columns(input).into_iter().zip(&graph.facts(input.class).not_null);
    let link = |((a, &not_null), &b): ((Term, &bool), &Term)| {
        links.get(&(a.min(b), a.max(b))).copied().filter(|&it| not_null || terms.is(it, Op::Eq))
    };
    let on = Vec::from_iter(own.zip(columns).filter_map(link));
    !on.is_empty() && graph.matches_once(&Input { on, ..input.clone() })
}

/// An equality for each position at which two rows are known to agree, or `conjuncts` say so.
fn agreeing_columns(
    solver: &mut Solver,
    first: &[Term],
    second: &[Term],
    links: &Links,
) -> Vec<Term> {
    let equality = |(&a, &b): (&Term, &Term)| match solver.are_equal(a, b) {
        true => Some(solver.terms.test(Op::Eq, [a, b])),
        false => links.get(&(a.min(b), a.max(b))).copied(),
    };
    first.iter().zip(second).filter_map(equality).collect()
}

/// The first conjunct that equates each pair of terms.
type Links = rustc_hash::FxHashMap<(Term, Term), Term>;

fn links_among(terms: &Terms, conjuncts: &[Term]) -> Links {
    let link = |&term: &Term| match (terms.kind(term), terms.args(term)) {
        (Kind::Call(Op::Eq | Op::IsNotDistinctFrom), &[a, b]) => Some(((a.min(b), a.max(b)), term)),
        _ => None,
    };
    conjuncts.iter().rev().filter_map(link).collect()
}

/// Whether each row of these terms holds NULLs, or the values of one row of some table in columns
/// that `accepts` takes.
fn comes_from(
    graph: &Graph,
    operator: &Operator,
    list: &[Term],
    depth: u32,
    accepts: &dyn Fn(&Table, &[usize]) -> bool,
) -> bool {
    let Some((input, columns)) = positions_in(&graph.terms, operator, list) else { return false };
    if let Some(table) = graph.table_of(input.class) {
        return accepts(table, &columns);
    }
    let Some(id) = graph.live(input.class).next().filter(|_| depth > 0) else { return false };
    let inner = &graph.member(id).operator;
    let is_drawn = |row: &[Term]| {
        let list = Vec::from_iter(columns.iter().map(|&index| row[index]));
        comes_from(graph, inner, &list, depth - 1, accepts)
    };
    match inner.head {
        Head::Set { kind: SetKind::Union, .. } => {
            graph.terms.meter.charge(inner.body.inputs.len());
            !graph.terms.meter.is_spent() && inner.rows().all(is_drawn)
        }
        _ => inner.is_block() && !inner.head.has_sets() && is_drawn(&inner.outputs),
    }
}

/// The input that all the terms are columns of, and their positions.
fn positions_in<'a>(
    terms: &Terms,
    operator: &'a Operator,
    list: &[Term],
) -> Option<(&'a Input, Vec<usize>)> {
    let input = operator.body.input(terms.label(*list.first()?)?)?;
    let position = |&term: &Term| match terms.kind(term) {
        Kind::Column(label, index) if label == input.label => Some(index as usize),
        _ => None,
    };
    Some((input, list.iter().map(position).collect::<Option<_>>()?))
}

/// Whether `values` are a foreign key to `columns` of `parent`.
fn references(
    graph: &Graph,
    operator: &Operator,
    values: &[Term],
    parent: &Table,
    columns: &[usize],
) -> bool {
    comes_from(graph, operator, values, 4, &|table, positions| {
        (table.name == parent.name && positions == columns)
            || table.foreign_keys.iter().any(|key| {
                let declared = |pair: (&usize, &usize)| {
                    key.columns.iter().zip(&key.referenced).any(|other| other == pair)
                };
                key.table == parent.name
                    && key.columns.len() == columns.len()
                    && positions.iter().zip(columns).all(declared)
            })
    })
}

pub(super) fn drop_parent_tables(
    canon: &mut Canon,
    solver: &mut Solver,
    operator: &mut Operator,
) -> bool {
    for index in (0..operator.body.inputs.len())
        .filter(|_| operator.body.inputs.len() > 1)
        .collect::<Vec<_>>()
    {
        let Some(table) = canon
            .table_of(operator.body.inputs[index].class)
            .filter(|table| !table.unique.is_empty())
            .cloned()
        else {
            continue;
        };
        let changed = match operator.body.inputs[index].role {
            Role::Inner => {
                drop_inner_parent(canon, solver, operator, index, &table)
                    || drop_referenced_parent(canon, operator, index, &table)
            }
            _ => drop_outer_parent(canon, operator, index, &table),
        };
        if changed {
            return true;
        }
    }
    false
}

fn drop_inner_parent(
    graph: &Graph,
    solver: &mut Solver,
    operator: &mut Operator,
    index: usize,
    table: &Table,
) -> bool {
    let terms = &graph.terms;
    let parent = operator.body.inputs[index].clone();
    let read = operator.columns_read(terms, &parent);
    if !table
        .unique
        .iter()
        .any(|key| key.len() == read.len() && key.iter().all(|column| read.contains(column)))
    {
        return false;
    }
    let is_free = |child: &Input| !operator.depends_on(terms, child, &parent);
    let Some(values) = foreign_key_to(graph, solver, operator, &parent, &read, is_free) else {
        return false;
    };
    let mut columns = graph.columns(&parent);
    read.iter().zip(values).for_each(|(&key, value)| columns[key] = value);
    operator.body.inputs.remove(index);
    operator.replace_input_terms(terms, parent.label, &columns, None);
    true
}

/// The columns of an inner input that `accepts` takes, if they are a foreign key to `key` of `parent` and
/// the block's rows have them equal to it.
pub(crate) fn foreign_key_to(
    graph: &Graph,
    solver: &Solver,
    operator: &Operator,
    parent: &Input,
    key: &[usize],
    accepts: impl Fn(&Input) -> bool,
) -> Option<Vec<Term>> {
    let (terms, table, columns) =
        (&graph.terms, graph.table_of(parent.class)?, graph.columns(parent));
    let variables = operator.body.variables_of(terms, operator.body.filter.iter().copied());
    let is_other = |child: &&Input| child.role == Role::Inner && child.label != parent.label;
    operator.body.inputs.iter().filter(is_other).find_map(|child| {
        let equal = |&at: &usize| {
            variables.iter().copied().find(|&term| {
                terms.label(term) == Some(child.label) && solver.are_equal(term, columns[at])
            })
        };
        let values = key.iter().map(equal).collect::<Option<Vec<Term>>>()?;
        (references(graph, operator, &values, table, key) && accepts(child)).then_some(values)
    })
}

/// The keys of the parent rows that some child references are the children's distinct foreign keys.
fn drop_referenced_parent(
    canon: &mut Canon,
    operator: &mut Operator,
    index: usize,
    table: &Table,
) -> bool {
    let terms = canon.terms;
    let parent = operator.body.inputs[index].clone();
    let marks = operator
        .body
        .inputs
        .iter()
        .enumerate()
        .filter(|(_, input)| input.role == Role::Mark && canon.job.strategy.seeks_semi_joins);
    let Some((position, child)) =
        marks.map(|(position, input)| (position, input.clone())).find(|(_, child)| {
            terms
                .existing_flag(child.label)
                .is_some_and(|flag| operator.body.filter.contains(&flag))
                && terms.any_mentions(&child.on, parent.label)
        })
    else {
        return false;
    };
    let (links, local): (Vec<Term>, Vec<Term>) =
        child.on.iter().partition(|&&term| !terms.is_over(term, &[child.label]));
    let Some((keys, values)) = key_equalities(terms, &links, &parent) else { return false };
    let is_key = |key: &Vec<usize>| {
        key.len() == keys.len() && key.iter().all(|column| keys.contains(column))
    };
    if !table.unique.iter().any(is_key)
        || !operator.columns_read(terms, &parent).iter().all(|column| keys.contains(column))
        || !values.iter().all(|&value| terms.label(value) == Some(child.label))
        || !values.iter().all(|&value| terms.is_identity(value))
        || !child.args.is_empty()
        || !references(canon, operator, &values, table, &keys)
    {
        return false;
    }
    let filter = local
        .into_iter()
        .chain(values.iter().map(|&value| terms.test(Op::IsNotNull, [value])))
        .collect();
    let rows = Body { inputs: vec![child.as_inner()], filter };
    let distinct = canon.distinct(Relation { body: rows, columns: values });
    let mut columns = canon.columns(&parent);
    keys.iter().zip(distinct.columns).for_each(|(&key, value)| columns[key] = value);
    operator.body.inputs.remove(position);
    operator.body.inputs.retain(|input| input.label != parent.label);
    operator.replace_input_terms(terms, child.label, &[], Some(Term::TRUE));
    operator.replace_input_terms(terms, parent.label, &columns, None);
    operator.body.absorb(distinct.body);
    true
}

/// If each conjunct equates another column of `parent` with a column from elsewhere: the positions
/// of the former, and the latter.
fn key_equalities(
    terms: &Terms,
    conjuncts: &[Term],
    parent: &Input,
) -> Option<(Vec<usize>, Vec<Term>)> {
    let is_caseless = |term| {
        terms.is_variable(term) && matches!(terms.ty(term).shape(), Some(Shape::Caseless(_)))
    };
    let pair = |&term: &Term| {
        let (&[a, b], true) = (terms.args(term), terms.is(term, Op::Eq)) else {
            return None;
        };
        [(a, b), (b, a)].into_iter().find_map(|(key, value)| match terms.kind(key) {
            Kind::Column(label, position)
                if label == parent.label
                    && terms.label(value) != Some(label)
                    && (terms.can_equate(key, value)
                        || [key, value].into_iter().all(is_caseless)) =>
            {
                Some((position as usize, value))
            }
            _ => None,
        })
    };
    let (keys, values): (Vec<usize>, Vec<Term>) =
        conjuncts.iter().map(pair).collect::<Option<_>>()?;
    (0..keys.len()).all(|index| !keys[..index].contains(&keys[index])).then_some((keys, values))
}

/// An ON that is just a foreign key matches whenever the key is not NULL.
fn drop_outer_parent(graph: &Graph, operator: &mut Operator, index: usize, table: &Table) -> bool {
    let terms = &graph.terms;
    let parent = operator.body.inputs[index].clone();
    let Some((keys, values)) = key_equalities(terms, &parent.on, &parent) else { return false };
    if !references(graph, operator, &values, table, &keys) || !graph.matches_once(&parent) {
        return false;
    }
    let present: Vec<Term> =
        values.iter().map(|&value| terms.test(Op::IsNotNull, [value])).collect();
    let flag = terms.test(Op::And, present);
    let mut outside = operator.clone();
    outside.body.inputs.remove(index);
    let is_copied = |column: &usize| {
        keys.iter().zip(&values).any(|(key, &value)| key == column && terms.is_identity(value))
    };
    if outside.columns_read(terms, &parent).iter().all(is_copied) {
        let mut columns = graph.columns(&parent);
        for (&key, &value) in keys.iter().zip(&values) {
            columns[key] = if keys.len() == 1 { value } else { terms.guarded(flag, value) };
        }
        outside.replace_input_terms(terms, parent.label, &columns, Some(flag));
        *operator = outside;
        return true;
    }
    let certain = graph.afresh(|solver| {
        solver.enter_base(graph, &operator.body)
            && values.iter().all(|&value| !solver.can_be_null(value))
    });
    if certain {
        operator.make_inner(terms, index);
    }
    certain
}
