//! The e-graph, its rules and the search over them.
//!
//! Only the settings of a search are public: [`Rules`], [`Search`] and what they are made of.

mod alternatives;
mod bits;
pub(crate) mod canon;
mod compare;
mod decide;
mod domain;
mod encode;
pub(crate) mod extract;
mod facts;
pub(crate) mod graph;
mod keys;
mod known;
pub(crate) mod language;
mod logic;
mod polynomial;
pub(crate) mod profile;
pub(crate) mod proof;
mod rewrite;
pub(crate) mod rules;
mod schedule;
mod search;
mod show;
mod simplify;
pub(crate) mod step;
pub(crate) mod term;
mod typing;
mod untyped;
mod value_set;

pub(crate) use bits::Bits;
pub(crate) use encode::Root;
pub(crate) use graph::Graph;
pub use rules::{Operand, Rules};
pub use search::{Budget, Scheduler, Search, Stop};
pub(crate) use typing::{Goal, Typing, held_scale};
