//! SQL in and out: schemas from DDL, queries to plans, and plans back to text.

mod dialect;
mod split;
mod write;

pub use dialect::Dialect;
pub use split::split;
pub use write::{translate, write};
