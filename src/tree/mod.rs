//! Immutable shared trees and their traversals. Knows no SQL.
//!
//! [`TreeNode`] gives every traversal and transform to a type that implements three methods. No
//! node changes after it is built, and a subtree that a transform leaves alone is shared, not
//! copied.

mod executor;
mod info;
mod multi;
mod node;
mod origin;
mod outline;
mod pattern;
mod transform;

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

pub use executor::{Batch, BatchReport, Execution, RuleCount, RuleExecutor, Strategy};
pub(crate) use info::Tags;
pub use info::{NodeInfo, RuleId, Tag};
pub use node::{Shape, TreeNode};
pub use origin::Origin;
pub use outline::Outline;
pub(crate) use outline::dot_string;
pub use pattern::{PatternBits, TreePattern};
pub(crate) use transform::{infallible, map_changed};

/// Runs `f`, on a fresh stack segment if little is left. Every recursion over input goes through it.
#[inline]
pub(crate) fn grow<R>(f: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(256 * 1024, 4 * 1024 * 1024, f)
}

/// A quick hash that is the same on every run.
pub(crate) fn hash_of(value: &impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}
