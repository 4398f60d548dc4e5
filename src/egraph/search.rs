//! What a search may use and how long it may go on.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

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
}

impl Default for Budget {
    fn default() -> Self {
        Self { iterations: 40, nodes: 1500 }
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
            Self::Timeout => "timeout",
            Self::Heuristic => "heuristic",
        })
    }
}
