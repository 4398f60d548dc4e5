//! Interned names of functions and types.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use symbol_table::GlobalSymbol;

/// An interned string. It sorts and hashes by its text, so no output depends on interning order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Symbol(GlobalSymbol);

impl Symbol {
    /// Interns `text` for the life of the process.
    pub fn new(text: &str) -> Self {
        Self(GlobalSymbol::from(text))
    }

    /// The text.
    pub fn as_str(self) -> &'static str {
        self.0.as_str()
    }
}

impl Ord for Symbol {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for Symbol {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Symbol {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
