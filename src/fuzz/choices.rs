//! The random choices behind a generated query, kept as a tree so that it can be edited and shrunk.
//!
//! Any tree yields a valid query: a missing choice counts as 0, and 0 is always the simplest.

use fastrand::Rng;

/// A kind of change to one side of a pair.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Edit {
    /// It keeps the meaning.
    Keep,
    /// It changes the meaning, or keeps it only under some condition.
    Risk,
}

/// The choices of one piece of syntax.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Choices {
    picks: Vec<u32>,
    /// For each kind of edit, the alternative taken at each place; 0 for none.
    edits: [Vec<u32>; 2],
    parts: Vec<Choices>,
}

impl Choices {
    fn places<'a>(&'a mut self, edit: Edit, found: &mut Vec<&'a mut u32>) {
        found.extend(&mut self.edits[edit as usize]);
        self.parts.iter_mut().for_each(|part| part.places(edit, found));
    }

    /// The same choices with one more edit.
    pub fn edited(&self, edit: Edit, rng: &mut Rng) -> Self {
        let (mut edited, mut places) = (self.clone(), Vec::new());
        edited.places(edit, &mut places);
        if let Some(place) = rng.choice(places) {
            *place = rng.u32(1..);
        }
        edited
    }

    /// Offers `accept` simpler trees, largest step first, until it takes one.
    pub fn simplify(&self, accept: &mut dyn FnMut(Self) -> bool) -> bool {
        if *self == Self::default() {
            return false;
        }
        let mut changed = |change: &dyn Fn(&mut Self)| {
            let mut simpler = self.clone();
            change(&mut simpler);
            simpler != *self && accept(simpler)
        };
        let inner = self.parts.iter().flat_map(|part| part.parts.iter().chain([part]));
        changed(&|all| *all = Self::default())
            || inner.into_iter().any(|part| changed(&|all| *all = part.clone()))
            || (0..2).any(|kind| {
                (0..self.edits[kind].len()).any(|at| changed(&|all| all.edits[kind][at] = 0))
            })
            || (0..self.picks.len()).any(|at| changed(&|all| all.picks[at] = 0))
            || self.parts.iter().enumerate().any(|(at, part)| {
                part.simplify(&mut |simpler| changed(&|all| all.parts[at] = simpler.clone()))
            })
    }
}

/// Reads choices, and draws those that are missing if it has a source of chance.
pub(super) struct Reader {
    /// What is being read, each list reversed so that its next item is last.
    unread: Choices,
    read: Choices,
    rng: Option<Rng>,
    /// Whether edits take effect.
    edited: bool,
    /// Whether an edit that may change the meaning has taken effect.
    pub risked: bool,
}

/// The place to return to after a part.
pub(super) struct Outer(Choices, Choices);

impl Reader {
    pub fn new(choices: Choices, rng: Option<Rng>, edited: bool) -> Self {
        Self { unread: reversed(choices), read: Choices::default(), rng, edited, risked: false }
    }

    /// A number below `bound`.
    pub fn pick(&mut self, bound: usize) -> usize {
        let raw = self.unread.picks.pop().or_else(|| Some(self.rng.as_mut()?.u32(..))).unwrap_or(0);
        self.read.picks.push(raw);
        raw as usize % bound
    }

    /// Which of so many alternatives to write, from 1; 0 for the original. What is picked later must
    /// not depend on it, so that both sides of a pair read the same choices.
    pub fn edit(&mut self, edit: Edit, alternatives: usize) -> usize {
        let raw = self.unread.edits[edit as usize].pop().unwrap_or(0);
        self.read.edits[edit as usize].push(raw);
        let applies = self.edited && raw > 0;
        self.risked |= applies && edit == Edit::Risk;
        if applies { 1 + raw as usize % alternatives } else { 0 }
    }

    pub fn enter(&mut self) -> Outer {
        let part = reversed(self.unread.parts.pop().unwrap_or_default());
        Outer(std::mem::replace(&mut self.unread, part), std::mem::take(&mut self.read))
    }

    pub fn leave(&mut self, Outer(unread, read): Outer) {
        self.unread = unread;
        let part = std::mem::replace(&mut self.read, read);
        self.read.parts.push(part);
    }

    /// The choices that were used.
    pub fn finish(self) -> Choices {
        self.read
    }
}

fn reversed(mut choices: Choices) -> Choices {
    choices.picks.reverse();
    choices.parts.reverse();
    choices.edits.iter_mut().for_each(|edits| edits.reverse());
    choices
}
