//! Helpers for probes: relations with one row for each value of some keys, to drive them from.

use std::sync::Arc;

use crate::egraph::canon::Canon;
use crate::egraph::graph::{Graph, Opaque, Stored};
use crate::egraph::ir::{Bits, Body, Head, Kind, Operator, Relation, Term, Terms, ValueSet};
use crate::egraph::rules::Library;
use crate::egraph::rules::value::Val;
use crate::plan::{Attribute, DataType, Index, IndexMethod, Op, Shape, Table, Value, skip_scan};

/// A hop costs as much as reading about so many entries of an index.
const ROWS_PER_HOP: f64 = 50.0;

super::helpers! {
    "parent-of" (List Relation) -> List grows: "For columns of a join that are a foreign key: the table that it references, and the list of its columns there. In a proof, a plan must read that table."
        OnGraph(parent_of);
    "skip-scan" (List List Relation) -> List grows: "For one column of a join, if it has few values and an index leads to it under the conditions: a recursive query that gives each value but NULL once, the list of its column, and the conditions that it heeds. In a proof, a plan must have that query."
        OnGraph(skip_scan);
    "index-finds" (List Relation) -> Scalar grows: "Whether an index may find the rows of a join by some of the terms. In a proof it is always TRUE. It may only save work."
        OnGraph(|canon, args| Some((!canon.terms.semantics.written || index_finds(canon, &args[0].terms()?, args[1].body()?)).into()));
    "offered-by" (Scalar Relation) -> Scalar: "Whether an input was first built by an offer of the set with this name."
        OnRules(offered_by);
}

/// The stored table that all the terms are columns of, and their positions.
fn stored_columns(graph: &Graph, list: &[Term], body: &Body) -> Option<(Arc<Table>, Vec<usize>)> {
    let input = body.input(graph.terms.label(*list.first()?)?)?;
    let position = |&term: &Term| match graph.terms.kind(term) {
        Kind::Column(label, at) if label == input.label => Some(at as usize),
        _ => None,
    };
    Some((graph.table_of(input.class)?.clone(), list.iter().map(position).collect::<Option<_>>()?))
}

fn parent_of(canon: &mut Canon, args: &[Val]) -> Option<Val> {
    let (child, positions) = stored_columns(canon, &args[0].terms()?, args[1].body()?)?;
    let (name, referenced) = child.foreign_keys.iter().find_map(|key| {
        let place = |at| key.referenced.get(key.columns.iter().position(|it| it == at)?).copied();
        let referenced: Vec<usize> = positions.iter().map(place).collect::<Option<_>>()?;
        (referenced.len() == key.columns.len()).then_some((&key.table, referenced))
    })?;
    let index = canon.tables.iter().position(|it| it.table.name == *name).or_else(|| {
        let is_wanted = |it: &&Arc<Table>| canon.terms.semantics.written && it.name == *name;
        let table = child.parents.iter().find(is_wanted)?.clone();
        canon.graph.tables.push(Stored { table, checks: Vec::new() });
        Some(canon.tables.len() - 1)
    })?;
    let is_key = |key: &Vec<usize>| key.iter().all(|at| referenced.contains(at));
    canon.tables[index].table.unique.iter().any(is_key).then_some(())?;
    let scan = canon.add(Operator::new(Head::Scan(index as u32), Body::default(), Vec::new()), &[]);
    let parent = canon.read(canon.class_of(scan), Vec::new());
    let columns = referenced.iter().map(|&at| parent.columns.get(at).copied());
    let columns = columns.collect::<Option<Val>>()?;
    Some([parent.body.into(), columns].into_iter().collect())
}

fn skip_scan(canon: &mut Canon, args: &[Val]) -> Option<Val> {
    let (terms, conditions, body) = (canon.terms, args[1].terms()?, args[2].body()?);
    let [key] = args[0].terms()?[..] else { return None };
    let (table, positions) = stored_columns(canon, &[key], body)?;
    let (column, input) = (positions[0], body.input(terms.label(key)?)?);
    let own = canon.columns(input);
    let fixed = |at: usize| {
        conditions.iter().find_map(|&it| Some((at, it, fixed_value(terms, it, own[at])?)))
    };
    let prefix: Vec<(usize, Term, Term)> = (table.indexes.iter())
        .find_map(|index| keys_before(index, column)?.into_iter().map(fixed).collect())?;
    let used: Vec<Term> = prefix.iter().map(|it| it.1).collect();
    let values = if terms.semantics.written {
        hops(canon, &table, &Vec::from_iter(prefix.iter().map(|it| (it.0, it.2))), column)?
    } else {
        (!canon.skip_scans.is_empty()).then_some(())?;
        let filter = [&used[..], &[terms.test(Op::IsNotNull, [key])]].concat();
        let body = Body { inputs: vec![input.as_inner()], filter };
        let values = canon.distinct(Relation { body, columns: vec![key] });
        let class = canon.find(values.body.only_input()?.class);
        canon.skip_scans.iter().any(|&it| canon.find(it) == class).then_some(values)?
    };
    let parts = [values.body.into(), Val::from_iter(values.columns), Val::from_iter(used)];
    Some(parts.into_iter().collect())
}

/// A leaf that hops through a column's values, in the rows whose `prefix` columns have these.
fn hops(
    canon: &mut Canon,
    table: &Arc<Table>,
    prefix: &[(usize, Term)],
    column: usize,
) -> Option<Relation> {
    let terms = canon.terms;
    has_few_values(table, prefix.iter().map(|it| it.0), column).then_some(())?;
    let params = Vec::from_iter(prefix.iter().map(|it| (it.0, Attribute::new("", terms.ty(it.1)))));
    let opaque = Opaque::new(skip_scan::plan(table, &params, column)?);
    let value = |it: &Attribute| Some(prefix[params.iter().position(|own| own.1.id == it.id)?].1);
    let args: Vec<Term> = opaque.params.iter().map(value).collect::<Option<_>>()?;
    let types: Vec<DataType> = args.iter().map(|&arg| terms.ty(arg)).collect();
    let index = canon.opaques.iter().position(|it| it.is_like(&opaque)).unwrap_or_else(|| {
        canon.graph.opaques.push(opaque);
        canon.opaques.len() - 1
    });
    let leaf = Operator::new(Head::Opaque(index as u32), Body::default(), Vec::new());
    let leaf = canon.add(leaf, &types);
    Some(canon.read(canon.class_of(leaf), args))
}

/// The constant or query parameter that a condition equates a column with.
fn fixed_value(terms: &Terms, condition: Term, column: Term) -> Option<Term> {
    if let Some((value, set)) = terms.as_within(condition) {
        let (point, ty) = (set.point().filter(|_| value == column)?, terms.ty(column));
        return Some(terms.literal(ValueSet::value(point, ty)?, ty));
    }
    let sides = terms.is(condition, Op::Eq).then(|| terms.args(condition))?;
    let is_fixed = |&&it: &&Term| !terms.has(it, Bits::VARIABLE | Bits::SUBQUERY | Bits::FALLIBLE);
    sides.iter().find(is_fixed).filter(|_| sides.contains(&column)).copied()
}

/// The columns that come before this one in an ordered index of all rows.
fn keys_before(index: &Index, column: usize) -> Option<Vec<usize>> {
    (index.method == IndexMethod::Ordered && index.condition.is_none()).then_some(())?;
    let mut keys = plain_keys(index);
    let at = keys.iter().position(|&at| at == column)?;
    keys.truncate(at);
    (index.keys[at].descending == index.keys[at].nulls_first).then_some(keys)
}

/// The columns that an index starts with, up to its first expression.
fn plain_keys(index: &Index) -> Vec<usize> {
    let position = |id| index.columns.iter().position(|it| it.id == id);
    index.keys.iter().map_while(|key| position(key.expr.as_column()?.id)).collect()
}

/// No engine estimates how often a recursive query repeats, so it is only offered where that is rarely.
fn has_few_values(table: &Table, prefix: impl Iterator<Item = usize>, column: usize) -> bool {
    let distinct = |at: usize| table.statistics.columns.get(at)?.distinct;
    let groups: Option<f64> = prefix.chain([column]).map(distinct).product();
    match (groups.zip(table.statistics.rows), table.columns[column].ty) {
        (Some((groups, rows)), _) => groups * ROWS_PER_HOP <= rows,
        (None, DataType::Other(description)) => matches!(description.shape, Shape::Enum(_)),
        (None, ty) => ty == DataType::Boolean,
    }
}

fn index_finds(graph: &Graph, keys: &[Term], body: &Body) -> bool {
    let terms = &graph.terms;
    let is_key = |column: Term| {
        let is_tied = |&it: &Term| {
            terms.is(it, Op::Eq)
                && terms.args(it).contains(&column)
                && terms.args(it).iter().any(|side| keys.contains(side))
        };
        keys.contains(&column) || body.filter.iter().any(is_tied)
    };
    let read = body.variables_of(terms, keys.iter().copied());
    body.inputs.iter().any(|input| {
        let own = graph.columns(input);
        let Some(table) = graph.table_of(input.class) else {
            let is_union = |it: &Operator| matches!(it.head, Head::Set { .. });
            return own.into_iter().any(is_key)
                && graph.operator_where(input.class, is_union).is_some();
        };
        let is_fixed =
            |column| body.filter.iter().any(|&it| fixed_value(terms, it, column).is_some());
        let leads = |columns: &[usize]| {
            let mut columns = columns.iter().map(|&at| own[at]);
            columns.find(|&it| is_key(it) || !is_fixed(it)).is_some_and(is_key)
        };
        let computes_key = keys.iter().any(|&key| !terms.is_variable(key))
            && own.iter().any(|column| read.contains(column));
        let serves = |index: &Index| {
            let columns = plain_keys(index);
            leads(&columns) || (computes_key && columns.len() < index.keys.len())
        };
        table.unique.iter().any(|key| leads(key)) || table.indexes.iter().any(serves)
    })
}

fn offered_by(canon: &Canon, library: &Library, args: &[Val]) -> Option<Val> {
    let Value::String(set) = canon.terms.value(args[0].term()?)? else { return None };
    let first = *canon.class(args[1].body()?.only_input()?.class).members.first()?;
    let rule = canon.member(first).rule.and_then(|id| library.rule(id));
    Some(rule.is_some_and(|rule| rule.offer.is_some() && *rule.set == **set).into())
}
