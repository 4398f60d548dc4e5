//! SQL in and out: schemas from DDL, queries to plans, and plans back to text.

mod dialect;

pub use dialect::Dialect;
