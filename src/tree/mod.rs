//! Immutable shared trees and their traversals. Knows no SQL.

mod origin;

pub use origin::Origin;

/// Runs `f`, on a fresh stack segment if little is left. Every recursion over input goes through it.
#[inline]
pub(crate) fn grow<R>(f: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(256 * 1024, 4 * 1024 * 1024, f)
}
