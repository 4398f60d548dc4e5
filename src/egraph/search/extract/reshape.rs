//! Small plan constructors that add an operator only where it says something.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::plan::{Attribute, Filter, Named, Project, Rel, RelKind, Rex, SetKind, SetOp, SortKey};
use crate::tree::TreeNode;

/// One flat AND.
pub(super) fn conjunction(mut conditions: Vec<Rex>) -> Rex {
    if conditions.len() == 1 {
        return conditions.swap_remove(0);
    }
    Rex::and(conditions.iter().flat_map(Rex::conjuncts).cloned())
}

pub(super) fn filtered(input: Rel, conditions: impl IntoIterator<Item = Rex>) -> Rel {
    let conditions: Vec<Rex> = conditions.into_iter().collect();
    let Some(origin) = conditions.first().map(Rex::origin) else { return input };
    Rel::new(RelKind::Filter(Filter { input, condition: conjunction(conditions) }))
        .with_origin(origin)
}

pub(super) fn project(input: Rel, columns: Vec<Named<Rex>>, alias: Option<Arc<str>>) -> Rel {
    Rel::new(RelKind::Project(Project { input, columns, alias }))
}

/// The positions of `columns` in the output of `rel`, if none repeats.
fn positions(rel: &Rel, columns: &[Attribute]) -> Option<Vec<usize>> {
    let mut taken = vec![false; rel.output().len()];
    let position = |(guess, column): (usize, &Attribute)| {
        let here = rel.output().get(guess).is_some_and(|it| it.id == column.id).then_some(guess);
        let at = here.or_else(|| rel.output().iter().position(|it| it.id == column.id))?;
        (!std::mem::replace(&mut taken[at], true)).then_some(at)
    };
    columns.iter().enumerate().map(position).collect()
}

/// A plan whose output is `columns` of `rel`, renamed to `output` if that is given.
pub(super) fn arranged(
    rel: Rel,
    columns: &[Attribute],
    output: Option<&[Attribute]>,
    alias: Option<Arc<str>>,
) -> Rel {
    let places = positions(&rel, columns);
    let whole = places.as_ref().filter(|places| places.len() == rel.output().len());
    let in_order = whole.is_some_and(|places| places.is_sorted());
    if in_order && alias.is_none() && output.is_none_or(|output| output == rel.output()) {
        return rel;
    }
    let mut seen = FxHashSet::default();
    let mut own = |it: &Attribute| if seen.insert(it.id) { it.clone() } else { it.new_instance() };
    let output: Vec<Attribute> =
        output.map_or_else(|| columns.iter().map(&mut own).collect(), Vec::from);
    match (rel.kind(), &places) {
        (RelKind::SetOp(set), Some(places)) if whole.is_some() && alias.is_none() => {
            rel.with_kind(RelKind::SetOp(permuted(set, places, output)))
        }
        (RelKind::Project(below), Some(places)) if !rel.is_volatile() => {
            let named = |(attribute, at): (Attribute, &usize)| Named {
                attribute,
                value: below.columns[*at].value.clone(),
            };
            let columns = output.into_iter().zip(places).map(named).collect();
            rel.with_kind(RelKind::Project(Project { input: below.input.clone(), columns, alias }))
        }
        _ => {
            let named = |(attribute, column)| Named { attribute, value: Rex::column(column) };
            project(rel, output.into_iter().zip(columns).map(named).collect(), alias)
        }
    }
}

fn permuted(set: &SetOp, places: &[usize], columns: Vec<Attribute>) -> SetOp {
    let branch = |input: &Rel| {
        let picked: Vec<Attribute> = places.iter().map(|at| input.output()[*at].clone()).collect();
        crate::tree::grow(|| arranged(input.clone(), &picked, None, None))
    };
    SetOp { inputs: set.inputs.iter().map(branch).collect(), columns, ..*set }
}

/// Grouping a UNION ALL by all its columns, as a UNION.
pub(super) fn distinct_union(input: &Rel, keys: &[Named<Rex>]) -> Option<Rel> {
    let RelKind::SetOp(set @ SetOp { kind: SetKind::Union, .. }) = input.kind() else {
        return None;
    };
    let columns =
        keys.iter().map(|key| key.value.as_column().cloned()).collect::<Option<Vec<_>>>()?;
    let places = positions(input, &columns).filter(|places| places.len() == set.columns.len())?;
    let columns = keys.iter().map(|key| key.attribute.clone()).collect();
    Some(Rel::new(RelKind::SetOp(SetOp { all: false, ..permuted(set, &places, columns) })))
}

/// Whether `rel` is a sort whose keys start with `keys`, below nothing but projections.
pub(super) fn is_sorted_by(
    mut rel: &Rel,
    mut keys: Vec<SortKey>,
    has_nulls: impl Fn(usize) -> bool,
) -> bool {
    while let RelKind::Project(project) = rel.kind() {
        for key in &mut keys {
            key.expr = key.expr.transform_up(|rex| {
                let id = rex.as_column()?.id;
                Some(project.columns.iter().find(|it| it.attribute.id == id)?.value.clone())
            });
        }
        rel = &project.input;
    }
    let RelKind::Sort(sort) = rel.kind() else { return false };
    let agree = |(at, (own, wanted)): (usize, (&SortKey, &SortKey))| {
        (&own.expr, own.descending) == (&wanted.expr, wanted.descending)
            && (own.nulls_first == wanted.nulls_first || !has_nulls(at))
    };
    keys.len() <= sort.keys.len()
        && sort.keys.iter().zip(&keys).enumerate().all(agree)
        && !rel.is_volatile()
}
