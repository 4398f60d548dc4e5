//! What every later folder works on: terms, the operators that hold them, and the budget that
//! work on either draws on. Nothing here knows of egg, or of what else is in a class.

mod bits;
mod block;
mod budget;
mod edit;
mod facts;
pub(crate) mod passed;
mod semantics;
mod term;
mod value_set;

pub(crate) use bits::{Bits, can_fail, harmless_calls};
pub(crate) use block::{Body, Class, Grouping, Head, Input, Label, Operator, Relation, Role};
pub(crate) use budget::Meter;
pub use budget::{Budget, Stop};
pub(crate) use edit::lower_params;
pub(crate) use facts::{Facts, MOST_PREDICATES, least};
pub(crate) use semantics::{Semantics, held_scale, is_unscaled, regroups, scale};
pub(crate) use term::{Args, Kind, Term, Terms, WindowSpec, arity_suits, is_alike, is_strict, mix};
pub(crate) use value_set::ValueSet;
