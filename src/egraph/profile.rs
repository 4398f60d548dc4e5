//! Counts of the work that each rule and step did.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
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
    /// The number of e-nodes and e-classes before each iteration, and at the end.
    pub growth: Vec<(usize, usize)>,
    /// Whether times are taken, which costs time.
    pub timed: bool,
    /// What it adds itself to when it is dropped.
    sink: Option<Arc<Mutex<Profile>>>,
}

impl Profile {
    pub fn new(search: &Search) -> Self {
        let timed = search.sink.as_ref().is_some_and(|sink| lock(sink).timed);
        let mut profile = Self::totals(search, timed);
        profile.sink.clone_from(&search.sink);
        profile
    }

    /// One to be a [`Search::sink`].
    pub fn totals(search: &Search, timed: bool) -> Self {
        let counts = vec![Counts::default(); search.rules.len()];
        Self { counts, growth: Vec::new(), timed, sink: None }
    }

    pub fn count(&mut self, id: RuleId) -> &mut Counts {
        &mut self.counts[id.0]
    }

    /// The steps and rules that have fired so far.
    pub fn fired(&self) -> impl Iterator<Item = RuleId> {
        (0..self.counts.len()).filter(|&at| self.counts[at].fired()).map(RuleId)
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
