//! The limits of a search, and the one meter that all its work draws on.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// Limits on the work of one search.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Budget {
    /// The most iterations of the rules.
    pub iterations: usize,
    /// The most relational e-nodes that rules may add to those of the input.
    pub nodes: usize,
    /// The most work of all kinds: canonicalizing, simplifying, matching and deciding. A unit takes
    /// about a tenth of a microsecond. Each node of the input adds a fifteen-thousandth of this.
    pub work: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { iterations: 40, nodes: 1500, work: 2_000_000 }
    }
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
    /// [`Search::timeout`](crate::egraph::Search::timeout) ran out.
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

/// Work is charged in ticks, of which a look at one term is one, and a unit of the budget so many.
const TICKS: u64 = 4;
/// An input of so many nodes doubles the budget.
const INPUT_NODES: u64 = 15_000;
/// The clock is read after so many ticks.
const CLOCK_PERIOD: u64 = 1024;

/// Counts work against [`Budget::work`], and watches the deadline.
#[derive(Debug)]
pub(crate) struct Meter {
    spent: Cell<u64>,
    /// The amount at which to look at the limits next.
    due: Cell<u64>,
    most: u64,
    /// The nodes of the plans that were encoded.
    nodes: Cell<u64>,
    deadline: Option<Instant>,
    stop: Cell<Option<Stop>>,
}

impl Meter {
    pub fn new(most: u64, timeout: Option<Duration>) -> Rc<Self> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Rc::new(Self {
            nodes: 0.into(),
            spent: 0.into(),
            due: 0.into(),
            most: most.saturating_mul(TICKS),
            deadline,
            stop: None.into(),
        })
    }

    /// Allows for one more node of the input.
    pub fn allow_node(&self) {
        self.nodes.update(|nodes| nodes + 1);
    }

    /// The units of work so far.
    pub fn work(&self) -> u64 {
        self.spent.get() / TICKS
    }

    pub fn charge(&self, ticks: usize) {
        let spent = self.spent.get() + ticks as u64;
        self.spent.set(spent);
        if spent >= self.due.get() {
            self.due.set(spent + CLOCK_PERIOD);
            self.check();
        }
    }

    /// Looks at the limits now, and returns the one that is reached.
    #[cold]
    pub fn check(&self) -> Option<Stop> {
        if self.spent.get().saturating_sub(self.nodes.get().saturating_mul(self.most / INPUT_NODES))
            >= self.most
        {
            self.stop.set(self.stop.get().or(Some(Stop::WorkLimit)));
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.stop.set(Some(Stop::Timeout));
        }
        self.stop()
    }

    pub fn stop(&self) -> Option<Stop> {
        self.stop.get()
    }

    /// Once it is, everything is left as it stands, which is always sound.
    pub fn is_spent(&self) -> bool {
        self.stop().is_some()
    }
}
