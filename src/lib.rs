//! isoplan optimizes SQL queries by equality saturation, and decides whether two queries give the
//! same result.

pub mod cost;
pub mod egraph;
mod error;
mod eval;
#[doc(hidden)]
pub mod fuzz;
pub mod interop;
pub mod lab;
pub mod optimize;
pub mod plan;
#[cfg(feature = "python")]
mod python;
pub mod sql;
pub mod tree;
pub mod verify;

pub use error::{Error, Result};
