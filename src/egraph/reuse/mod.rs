//! Finding a view's definition within a query, as Goldstein and Larson do.
//!
//! Nothing here changes a query. It restates one over a view's inputs, and `rules/views.rules` says how
//! to make up for what still differs.

mod align;
mod columns;
mod derive;
mod forms;
mod sketch;

pub(crate) use align::{Aligner, Alignment};
pub(crate) use columns::{computed, same_test, unmet};
pub(crate) use forms::forms;
pub(crate) use sketch::{Fit, Miss, Needs, Offers};
