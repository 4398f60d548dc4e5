//! Bounds on the size of SQL input. They lie far above real use and keep time and memory in check.

use crate::Error;
use crate::tree::Origin;

/// A bound, and what it counts.
#[derive(Debug, Clone, Copy)]
pub(super) struct Limit {
    pub(super) most: usize,
    what: &'static str,
}

pub(super) const QUERY_BYTES: Limit = Limit { most: 4 << 20, what: "bytes of SQL" };
pub(super) const SCHEMA_BYTES: Limit = Limit { most: 32 << 20, what: "bytes of DDL" };
pub(super) const TOKENS: Limit = Limit { most: 1_000_000, what: "tokens in one statement" };
pub(super) const BRACKETS: Limit = Limit { most: 1000, what: "nested parentheses" };
pub(super) const DEPTH: Limit = Limit { most: 4000, what: "nested operators and queries" };
pub(super) const TABLES: Limit = Limit { most: 1000, what: "tables in one FROM" };
pub(super) const COLUMNS: Limit = Limit { most: 20_000, what: "columns in one FROM or SELECT" };
pub(super) const GROUPING_SETS: Limit = Limit { most: 4096, what: "grouping sets" };
pub(super) const VIEW_DEPTH: Limit =
    Limit { most: 100, what: "nested views, or a view that uses itself" };
pub(super) const VIEWS: Limit = Limit { most: 2000, what: "uses of views within one view" };
pub(super) const COPIES: Limit =
    Limit { most: 1_000_000, what: "nodes copied to expand views, aliases, BETWEEN and the like" };

impl Limit {
    pub(super) fn check(self, count: usize, origin: Origin) -> crate::Result<()> {
        if count <= self.most { Ok(()) } else { Err(self.exceeded(origin)) }
    }

    pub(super) fn exceeded(self, origin: Origin) -> Error {
        Error::Limit(format!("more than {} {}", self.most, self.what), origin)
    }
}
