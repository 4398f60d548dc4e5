//! Counts of the work that each rule and step did.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::step::RuleId;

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
    /// The number of e-nodes and e-classes before each iteration, and at the end.
    pub growth: Vec<(usize, usize)>,
    /// Whether times are taken, which costs time.
    pub timed: bool,
    /// What it adds itself to when it is dropped.
    sink: Option<Arc<Mutex<Profile>>>,
}

impl Profile {
    /// One for so many steps and rules.
    pub fn new(rules: usize, timed: bool) -> Self {
        Self { counts: vec![Counts::default(); rules], growth: Vec::new(), timed, sink: None }
    }

    /// One that adds itself to `sink`, if there is one.
    pub fn feeding(rules: usize, sink: Option<Arc<Mutex<Self>>>) -> Self {
        let mut profile = Self::new(rules, sink.as_ref().is_some_and(|sink| lock(sink).timed));
        profile.sink = sink;
        profile
    }

    /// The steps and rules that have fired so far.
    pub fn fired(&self) -> impl Iterator<Item = RuleId> {
        (0..self.counts.len()).filter(|&at| self.counts[at].fired()).map(RuleId)
    }
}

pub(crate) fn lock(sink: &Mutex<Profile>) -> MutexGuard<'_, Profile> {
    sink.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Counts {
    pub fn fired(&self) -> bool {
        self.matches + self.unions > 0
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.searches += other.searches;
        self.skipped_by_bits += other.skipped_by_bits;
        self.skipped_as_ineffective += other.skipped_as_ineffective;
        self.matches += other.matches;
        self.unions += other.unions;
        self.time += other.time;
    }
}

/// Of a search's several e-graphs, the growth of the one that ends largest is kept.
impl Drop for Profile {
    fn drop(&mut self) {
        let Some(mut totals) = self.sink.as_deref().map(lock) else { return };
        totals.counts.iter_mut().zip(&self.counts).for_each(|(total, own)| *total += *own);
        if self.growth.last() > totals.growth.last() {
            totals.growth = std::mem::take(&mut self.growth);
        }
    }
}
