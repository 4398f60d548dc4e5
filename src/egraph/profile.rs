//! Counts of the work that each rule and step did.

use std::time::{Duration, Instant};

use super::search::Search;

/// A step or rule, by its position in [`Rules::entries`](super::Rules): the steps come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RuleId(pub usize);

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Counts {
    /// Classes, operators or terms at which it was tried.
    pub searches: u64,
    pub skipped_by_bits: u64,
    pub skipped_as_ineffective: u64,
    /// Times that it fired.
    pub matches: u64,
    /// Firings that merged two classes.
    pub unions: u64,
    /// Including the steps that it set off; zero unless the profile is timed.
    pub time: Duration,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Profile {
    /// By [`RuleId`].
    pub counts: Vec<Counts>,
    /// The number of e-nodes and e-classes before each iteration.
    pub growth: Vec<(usize, usize)>,
    /// Whether times are taken, which costs time.
    pub timed: bool,
}

impl Profile {
    pub fn new(search: &Search) -> Self {
        Self { counts: vec![Counts::default(); search.rules.len()], ..Self::default() }
    }

    pub fn count(&mut self, id: RuleId) -> &mut Counts {
        &mut self.counts[id.0]
    }

    pub fn start(&self) -> Option<Instant> {
        self.timed.then(Instant::now)
    }

    pub fn stop(&mut self, id: RuleId, start: Option<Instant>) {
        if let Some(start) = start {
            self.count(id).time += start.elapsed();
        }
    }
}
