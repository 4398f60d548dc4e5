//! isoplan optimizes SQL queries by equality saturation, and decides whether two queries give the
//! same result.

mod error;
mod eval;
pub mod interop;
pub mod plan;
pub mod sql;
pub mod tree;

pub use error::{Error, Result};
