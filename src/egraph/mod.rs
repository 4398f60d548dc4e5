//! The e-graph, its rules and the search over them.
//!
//! Only the settings of a search are public: [`Rules`], [`Search`] and what they are made of.

// Each folder imports only from those above it, which a test checks.

/// Terms, blocks and pattern bits.
pub(crate) mod ir;

/// What the parts of one search share: its strategy, its ledger and its counts.
pub(crate) mod job;

/// Reasoning about one row.
pub(crate) mod solver;

/// The language and the analysis in egg.
pub(crate) mod graph;

/// Canonical forms, and the steps that lead to them.
pub(crate) mod canon;

/// Finding the definitions of views within a query.
pub(crate) mod reuse;

/// Rule files.
pub(crate) mod rules;

/// Encoding, saturation and extraction.
pub(crate) mod search;

pub use ir::{Budget, Stop};
pub use rules::{Operand, Rules};
pub use search::{Scheduler, Search};
