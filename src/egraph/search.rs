//! What a search may use and how long it may go on.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Rules;
use super::profile::Profile;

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

/// Limits on the work of one search.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Budget {
    /// The most iterations of the rules.
    pub iterations: usize,
    /// The most relational e-nodes that rules may add to those of the input.
    pub nodes: usize,
    /// The most steps on row expressions, a guard against conditions that are very hard to simplify.
    pub work: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { iterations: 40, nodes: 1500, work: 2_000_000 }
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

/// Why a search ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// No rule had anything to add.
    Saturated,
    /// The queries that were compared turned out equal.
    Proved,
    /// [`Budget::iterations`] ran out.
    IterationLimit,
    /// [`Budget::nodes`] ran out.
    NodeLimit,
    /// [`Budget::work`] ran out.
    WorkLimit,
    /// [`Search::timeout`] ran out.
    Timeout,
    /// The rules saturated, but some join order or choice of plan was made by a heuristic.
    Heuristic,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Saturated => "saturated",
            Self::Proved => "proved",
            Self::IterationLimit => "iteration-limit",
            Self::NodeLimit => "node-limit",
            Self::WorkLimit => "work-limit",
            Self::Timeout => "timeout",
            Self::Heuristic => "heuristic",
        })
    }
}

/// Counts the steps on row expressions against a search's limits, from the first plan encoded.
#[derive(Debug)]
pub(crate) struct Meter {
    left: u64,
    deadline: Option<Instant>,
    /// The limit that was reached. From then on, terms are left as they are.
    pub stop: Option<Stop>,
}

impl Meter {
    pub fn new(search: &Search) -> Self {
        let deadline = search.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { left: search.budget.work, deadline, stop: None }
    }

    pub fn charge(&mut self) {
        self.left = self.left.saturating_sub(1);
        if self.left.is_multiple_of(1024) {
            self.stop = if self.left == 0 { Some(Stop::WorkLimit) } else { self.reached() };
        }
    }

    /// Like `stop`, but it reads the clock.
    pub fn reached(&self) -> Option<Stop> {
        self.stop.or_else(|| {
            self.deadline.filter(|&deadline| Instant::now() >= deadline).map(|_| Stop::Timeout)
        })
    }
}
