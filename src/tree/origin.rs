//! Where a node or an error came from in the user's text.

use std::cell::Cell;

thread_local! {
    static CURRENT: Cell<Origin> = const { Cell::new(Origin::UNKNOWN) };
}

/// A span of source text. Lines and columns count characters from 1; line 0 means unknown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Origin {
    /// The line of the first character.
    pub line: u32,
    /// The column of the first character.
    pub column: u32,
    /// The line on which the span ends.
    pub end_line: u32,
    /// The column just past the last character.
    pub end_column: u32,
}

impl Origin {
    /// The origin of something that was not read from text.
    pub const UNKNOWN: Self = Self::new((0, 0), (0, 0));

    /// The span between two `(line, column)` positions.
    pub const fn new(start: (u32, u32), end: (u32, u32)) -> Self {
        Self { line: start.0, column: start.1, end_line: end.0, end_column: end.1 }
    }

    /// Whether this points at any text.
    pub fn is_known(self) -> bool {
        self.line != 0
    }

    /// Runs `build`, and gives this origin to every node that it makes on this thread. Transforms
    /// run their rules this way.
    pub fn scope<R>(self, build: impl FnOnce() -> R) -> R {
        struct Restore(Origin);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(self));
        build()
    }

    /// The origin of the innermost [`scope`](Self::scope).
    pub(super) fn current() -> Self {
        CURRENT.get()
    }
}
