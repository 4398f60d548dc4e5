//! Estimates of rows, the prices of work, and the search for a join order.
//!
//! Statistics only steer the choice between equivalent plans. Nothing here can change a result.

mod derive;
mod engine;
mod estimate;
mod estimator;
mod graph;
mod merge;
mod model;
mod order;
mod place;
mod scope;
mod selectivity;
#[cfg(test)]
mod tests;

pub use engine::Engine;
pub(crate) use engine::{Judge, REORDERED};
pub(crate) use estimate::{Estimate, MAX_ROWS, Spread};
pub use estimator::Estimator;
pub(crate) use estimator::{Walker, row_count};
pub(crate) use graph::{
    Care, Conjunct, InputSet, JoinGraph, Link, MAX_INPUTS, Operand, only, single,
};
pub use model::{CostModel, DefaultCostModel, Work};
pub(crate) use order::JoinOrder;
pub(crate) use scope::{Scope, Slot};
