//! Helpers that give a relation with one row for each value of some keys, to drive probes from.

use std::sync::Arc;

use crate::egraph::canon::Canon;
use crate::egraph::graph::{Graph, Stored};
use crate::egraph::ir::{Body, Head, Kind, Operator, Term};
use crate::egraph::rules::value::Val;
use crate::plan::Table;

super::helpers! {
    "parent-of" (List Relation) -> List grows: "For columns of a join that are a foreign key: the table that it references, and the list of its columns there. In a proof, a plan must read that table."
        OnGraph(parent_of);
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
    let scan = canon.add(Operator::new(Head::Scan(index as u32), Body::default(), Vec::new()), &[]);
    let parent = canon.read(canon.class_of(scan), Vec::new());
    let columns = referenced.iter().map(|&at| parent.columns.get(at).copied());
    let columns = columns.collect::<Option<Val>>()?;
    Some([parent.body.into(), columns].into_iter().collect())
}
