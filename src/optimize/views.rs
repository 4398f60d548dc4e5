//! Which views a plan reads, and why it does not read others.

use std::fmt;
use std::sync::Arc;

use super::Optimized;
use crate::egraph::reuse::Miss;
use crate::egraph::search::Tried;
use crate::plan::{RelKind, Table};

/// What became of a view that reads some of a query's tables. It prints as a sentence.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ViewReport {
    /// The view's table.
    pub table: Arc<Table>,
    /// Why the plan does not read it; `None` if it does.
    pub unused: Option<String>,
}

impl fmt::Display for ViewReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.table.qualified_name();
        match &self.unused {
            None => write!(f, "{name} is used"),
            Some(why) => write!(f, "{name} is not used: {why}"),
        }
    }
}

impl Optimized {
    /// The views that the plan reads, and then the others over the query's tables, the nearest first.
    pub fn views(&self) -> Vec<ViewReport> {
        let is_read = |table: &Table| {
            let mut all = self.plan.preorder_with_subqueries();
            all.any(|node| matches!(node.kind(), RelKind::Scan(it) if it.table.name == table.name))
        };
        let report = |Tried { table, miss }: &Tried| {
            let (distance, unused) = match miss {
                None if is_read(table) => (0, None),
                None => (1, Some("it could serve, but another plan costs less or is safer".into())),
                Some(miss @ Miss::Other(_)) => (2, Some(miss.to_string())),
                Some(miss @ Miss::Rows(_)) => (3, Some(miss.to_string())),
                Some(miss) => (4, Some(miss.to_string())),
            };
            (distance, ViewReport { table: table.clone(), unused })
        };
        let mut all = Vec::from_iter(self.tried.iter().map(report));
        all.sort_by_key(|it| it.0);
        all.into_iter().map(|it| it.1).collect()
    }
}
