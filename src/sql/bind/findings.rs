//! What binding finds out about a statement as a whole.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::sources::Sources;
use crate::Result;
use crate::plan::{Rel, Rex, Symbol};
use crate::sql::limits;
use crate::tree::{TreeNode, grow};

#[derive(Default)]
pub(super) struct Findings {
    /// How many nodes were copied so far.
    copies: Cell<usize>,
    pub(super) dispute: Cell<Option<&'static str>>,
    pub(super) passes_whole: Cell<bool>,
    /// Whether the expression that is being bound must not be written back in its own words.
    pub(super) is_respelled: Cell<bool>,
    /// Whether only its text stands for the query that is being bound, or for one around it.
    pub(super) passes_query: Cell<bool>,
    /// Whether some query of the statement has columns that are not known.
    pub(super) is_open: Cell<bool>,
    /// Whether a name was read that means what it does only while no outer query has such a column.
    pub(super) has_weak_name: Cell<bool>,
    /// Whether a row was read whose type has no name.
    pub(super) has_record: Cell<bool>,
    /// Whether the names, types or digits of the result depend on the text in a way that the plan does not show.
    pub(super) keeps_text: Cell<bool>,
    /// The last collation that was written.
    pub(super) collation: Cell<Option<Symbol>>,
    /// Whether a table was read that has a column whose type is finer than its plan's.
    pub(super) has_finer_types: Cell<bool>,
    pub(super) sources: RefCell<Sources>,
    /// The full names of the tables that were named without their schema.
    pub(super) unqualified: RefCell<Vec<Vec<Arc<str>>>>,
}

impl Findings {
    /// Notes a construct on which engines disagree.
    pub(super) fn dispute(&self, what: &'static str) {
        self.dispute.set(self.dispute.get().or(Some(what)));
    }

    /// Notes that no plan is sure to mean what the statement does, so that only its text stands for it.
    pub(super) fn pass_whole(&self) {
        self.passes_whole.set(true);
    }

    /// Notes that a query's columns are not known. Any name may then be one.
    pub(super) fn lose_columns(&self) {
        self.is_open.set(true);
        self.pass_query();
    }

    /// Notes a construct that the plan of its query leaves out, though that has the right columns.
    pub(super) fn pass_query(&self) {
        self.passes_query.set(true);
    }

    /// Whether to let pass what may rest on columns that are not known.
    pub(super) fn excuses(&self) -> bool {
        self.passes_query.set(self.passes_query.get() || self.is_open.get());
        self.is_open.get()
    }

    /// Whether what was bound means what its text does.
    pub(super) fn is_faithful(&self) -> bool {
        !self.passes_whole.get() && !self.passes_query.get()
    }

    /// A second use of an expression. Later passes see the plan as a tree, so uses of uses are
    /// counted: they could make it exponentially large.
    pub(super) fn reuse(&self, expr: &Rex) -> Result<Rex> {
        if expr.is_volatile() {
            self.pass_whole();
        }
        self.count_expr(expr)?;
        Ok(expr.clone())
    }

    fn count_expr(&self, expr: &Rex) -> Result<()> {
        for node in expr.preorder() {
            self.count(1)?;
            if let Some(plan) = node.subquery() {
                grow(|| self.count_plan(plan))?;
            }
        }
        Ok(())
    }

    pub(super) fn count_plan(&self, plan: &Rel) -> Result<()> {
        for node in plan.preorder() {
            self.count(1)?;
            node.expressions().try_for_each(|expr| self.count_expr(expr))?;
        }
        Ok(())
    }

    pub(super) fn count(&self, nodes: usize) -> Result<()> {
        self.copies.set(self.copies.get() + nodes);
        limits::COPIES.check(self.copies.get(), Default::default())
    }
}
