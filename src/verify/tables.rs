//! When two scans read the same table.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::plan::{Lifetime, Rel, RelKind, Table, TableSource};
use crate::{Error, Result};

/// Each scan of a plan, with its table.
pub(super) fn scans(plan: &Rel) -> impl Iterator<Item = (&Rel, &Arc<Table>)> {
    plan.preorder_with_subqueries().filter_map(|node| match node.kind() {
        RelKind::Scan(scan) => Some((node, &scan.table)),
        _ => None,
    })
}

/// The address of each temporary or anonymous table, in the order of their names. No catalog gives
/// such a name a meaning, so only the very same object is the same table.
pub(super) fn unlisted(plans: &[&Rel]) -> Result<Vec<usize>> {
    let mut found = BTreeMap::new();
    for (node, table) in plans.iter().flat_map(|plan| scans(plan)) {
        let address = Arc::as_ptr(table).addr();
        if table.source.lifetime != Lifetime::Permanent
            && *found.entry(&table.name).or_insert(address) != address
        {
            let message = format!("two tables are named `{}`", table.qualified_name());
            return Err(Error::Invalid(message, node.origin()));
        }
    }
    Ok(found.into_values().collect())
}

/// Requires that one database can serve both plans, each of which may hold its own tables.
pub(super) fn require_agreement(left: &Rel, right: &Rel) -> Result<()> {
    let disagree = |table: &Table, what: &str| {
        let message =
            format!("the plans disagree about the {what} of `{}`", table.qualified_name());
        Err(Error::Invalid(message, crate::tree::Origin::UNKNOWN))
    };
    let mut tables = BTreeMap::new();
    for (_, table) in scans(left).chain(scans(right)) {
        let first = *tables.entry(&table.name).or_insert(table);
        if let Some(what) = difference(first, table) {
            return disagree(table, what);
        }
    }
    for key in tables.values().flat_map(|table| table.as_declared().foreign_keys.clone()) {
        if let Some(parent) = tables.get(&key.table)
            && key.referenced.iter().any(|at| *at >= parent.columns.len())
        {
            return disagree(parent, "columns");
        }
    }
    Ok(())
}

/// What differs between two definitions, apart from what only bears on cost.
fn difference(a: &Arc<Table>, b: &Arc<Table>) -> Option<&'static str> {
    let kind = |source: TableSource| (source.lifetime, source.streaming);
    let like_a = || Table { statistics: a.statistics.clone(), source: a.source, ..Table::clone(b) };
    if Arc::ptr_eq(a, b) {
        None
    } else if a.columns != b.columns {
        Some("columns")
    } else if kind(a.source) != kind(b.source) {
        Some("kind")
    } else {
        (**a != like_a()).then_some("constraints")
    }
}
