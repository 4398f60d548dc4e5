//! What all parts of one search share besides terms: what is worth doing, what has been assumed,
//! and how much each step and rule has done.

mod ledger;
mod profile;
mod step;
mod strategy;

use std::cell::{Cell, RefCell, RefMut};
use std::time::Instant;

use crate::egraph::ir::Term;

pub(crate) use ledger::{Entry, Ledger};
pub(crate) use profile::{Counts, Profile, lock};
pub(crate) use step::{RuleId, Step};
pub(crate) use strategy::{Goal, Strategy};

/// A step on a term: who made it, and the term before and after.
pub(crate) type TermStep = (RuleId, Term, Term);

pub(crate) struct Job {
    pub strategy: &'static Strategy,
    pub ledger: Ledger,
    pub profile: RefCell<Profile>,
    /// If a proof is to be shown: the steps on terms, until the block that they belong to is known.
    pub term_steps: RefCell<Option<Vec<TermStep>>>,
    active: Vec<Cell<bool>>,
}

impl Job {
    /// `active` says, by [`RuleId`], which steps and rules take part.
    pub fn new(
        strategy: &'static Strategy,
        active: impl Iterator<Item = bool>,
        profile: Profile,
    ) -> Self {
        let (ledger, term_steps) = Default::default();
        Self {
            strategy,
            ledger,
            profile: profile.into(),
            term_steps,
            active: active.map(Cell::new).collect(),
        }
    }

    pub fn is_active(&self, id: impl Into<RuleId>) -> bool {
        self.active[id.into().0].get()
    }

    /// Takes a rule out of the rest of the search.
    pub fn stop_rule(&self, id: RuleId) {
        self.active[id.0].set(false);
    }

    pub fn count(&self, id: impl Into<RuleId>) -> RefMut<'_, Counts> {
        RefMut::map(self.profile.borrow_mut(), |profile| &mut profile.counts[id.into().0])
    }

    /// Runs `f` as one try of a step or rule.
    pub fn attempt<R>(&self, id: impl Into<RuleId> + Copy, f: impl FnOnce() -> R) -> R {
        let start = self.profile.borrow().timed.then(Instant::now);
        let result = f();
        let mut counts = self.count(id);
        counts.searches += 1;
        counts.time += start.map(|start| start.elapsed()).unwrap_or_default();
        result
    }
}
