//! The views that a search may read in place of their definitions.

use std::cell::OnceCell;

use crate::egraph::ir::{Body, Class, Term};

/// A table that holds the rows of a plan.
pub(crate) struct StoredView {
    /// The class of its scan.
    pub scan: Class,
    pub forms: Vec<ViewForm>,
    /// The first reason why it did not serve.
    pub miss: OnceCell<String>,
}

/// An equation: the rows of `stored` are those of `source`, or its groups.
#[derive(Debug, Clone)]
pub(crate) struct ViewForm {
    /// The scan, with the conditions that pick one grouping set or one side of a full join.
    pub stored: Body,
    /// The FROM and WHERE of the definition. Its labels are in no other body.
    pub source: Body,
    /// Columns of `stored`, each with what it computes from `source`.
    pub columns: Vec<(Term, Term)>,
    pub rows: ViewRows,
}

/// What one row of a view stands for.
#[derive(Debug, Clone)]
pub(crate) enum ViewRows {
    /// One row of its source.
    Single,
    /// The rows that agree on these keys, of which there is at least one.
    Group(Vec<Term>),
    /// All rows, even if there are none.
    All,
}
