//! What a search may use and how long it may go on.

use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::egraph::ir::{Budget, Meter};
use crate::egraph::job::Profile;
use crate::egraph::rules::Rules;

/// The rules, budgets and scheduler of a search.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Search {
    /// The rules to apply.
    pub rules: Rules,
    /// The limits on work. They make no result depend on the machine's speed.
    pub budget: Budget,
    /// A limit on time, as an extra guard.
    pub timeout: Option<Duration>,
    /// Whether a rule is skipped at classes that lack something its left side needs.
    pub pattern_filter: bool,
    /// Whether a rule is skipped where it did nothing before and nothing has changed since.
    pub ineffective_filter: bool,
    /// Who decides which rules run in an iteration.
    pub scheduler: Scheduler,
    /// Where every e-graph of the search leaves its counts.
    pub(crate) sink: Option<Arc<Mutex<Profile>>>,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            rules: Rules::builtin(),
            budget: Budget::default(),
            timeout: None,
            pattern_filter: true,
            ineffective_filter: true,
            scheduler: Scheduler::default(),
            sink: None,
        }
    }
}

impl Search {
    /// A meter that starts now.
    pub(crate) fn meter(&self) -> Rc<Meter> {
        Meter::new(self.budget.work, self.timeout)
    }
}

/// A scheduler for egg's runner.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheduler {
    /// Ours, with the two pruning filters.
    #[default]
    Pruning,
    /// egg's, which runs every rule everywhere.
    Simple,
    /// egg's, which bans rules that match too often for a while.
    Backoff,
}
