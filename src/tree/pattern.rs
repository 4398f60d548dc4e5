//! Pattern bits: a summary of what a subtree holds, so that a rule can skip those it cannot match.

use std::ops::{BitOr, BitOrAssign};

/// One feature that a node may have, such as being a join. Those of plans are in
/// [`plan::pattern`](crate::plan::pattern).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TreePattern(u8);

impl TreePattern {
    /// The pattern with this number. Each family of node types numbers its own.
    ///
    /// # Panics
    /// If `number` is 64 or more; in a constant, that is a compile error.
    pub const fn new(number: u8) -> Self {
        assert!(number < 64, "a tree pattern's number must be below 64");
        Self(number)
    }
}

/// A set of [`TreePattern`]s.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct PatternBits(u64);

impl PatternBits {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// Whether the set holds `pattern`.
    pub fn contains(self, pattern: TreePattern) -> bool {
        self.0 & (1 << pattern.0) != 0
    }

    /// Whether the set holds every one of `patterns`.
    pub fn contains_all(self, patterns: impl IntoIterator<Item = TreePattern>) -> bool {
        patterns.into_iter().all(|pattern| self.contains(pattern))
    }

    /// Whether the set holds at least one of `patterns`.
    pub fn contains_any(self, patterns: impl IntoIterator<Item = TreePattern>) -> bool {
        patterns.into_iter().any(|pattern| self.contains(pattern))
    }
}

impl From<TreePattern> for PatternBits {
    fn from(pattern: TreePattern) -> Self {
        Self(1 << pattern.0)
    }
}

impl<T: Into<PatternBits>> BitOr<T> for PatternBits {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<PatternBits>> BitOr<T> for TreePattern {
    type Output = PatternBits;

    fn bitor(self, other: T) -> PatternBits {
        PatternBits::from(self) | other
    }
}

impl<T: Into<PatternBits>> BitOrAssign<T> for PatternBits {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl<T: Into<PatternBits>> FromIterator<T> for PatternBits {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().fold(Self::NONE, |bits, item| bits | item)
    }
}
