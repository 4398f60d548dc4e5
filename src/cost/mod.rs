//! Estimates of rows, the prices of work, and the search for a join order.
//!
//! Statistics only steer the choice between equivalent plans. Nothing here can change a result.

mod advice;
mod derive;
mod engine;
mod estimate;
mod estimator;
mod graph;
mod merge;
mod model;
mod node;
mod order;
mod place;
mod scope;
mod selectivity;
#[cfg(test)]
mod tests;

pub(crate) use advice::{Advice, Arranged, Arranger, Step};
pub use engine::Engine;
pub(crate) use engine::{Judge, REORDERED};
pub(crate) use estimate::{Estimate, MAX_ROWS, Spread};
pub use estimator::Estimator;
pub(crate) use estimator::{Walker, row_count};
pub(crate) use graph::{
    Care, Conjunct, InputSet, JoinGraph, Link, MAX_INPUTS, Operand, only, single,
};
pub(crate) use model::corrected;
pub use model::{CostModel, DefaultCostModel, RowEstimator, Work};
pub(crate) use node::{Describe, tables_below};
pub use node::{Node, NodeKind};
pub(crate) use order::JoinOrder;
pub(crate) use scope::{Scope, Slot};
