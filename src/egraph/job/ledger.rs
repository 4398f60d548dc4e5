//! The one record of what a search has taken for granted or left undone.

use std::cell::RefCell;
use std::hash::Hash;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::step::RuleId;

/// Something that a result has to own up to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Entry {
    /// A rule that holds only where nothing fails has fired.
    Errors(RuleId),
    /// A scalar subquery that may have several rows was taken to have at most one.
    OneRow,
    /// A limit or window of the plans may pick among tied rows.
    Ties,
    /// A call on constants was left standing, since it fails.
    FailingConstant,
    /// Some alternative was not offered, since there were too many.
    Declined,
}

#[derive(Debug, Default)]
pub(crate) struct Ledger(RefCell<IndexSet<Entry, FxBuildHasher>>);

impl Ledger {
    pub fn enter(&self, entry: Entry) {
        self.0.borrow_mut().insert(entry);
    }

    pub fn has(&self, entry: Entry) -> bool {
        self.0.borrow().contains(&entry)
    }

    /// In the order in which they were made.
    pub fn entries(&self) -> Vec<Entry> {
        self.0.borrow().iter().copied().collect()
    }
}
