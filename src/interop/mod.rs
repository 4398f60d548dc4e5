//! Plans in other formats than SQL.

mod build;
pub mod calcite;
pub mod json;
#[cfg(feature = "substrait")]
pub mod substrait;
#[cfg(test)]
mod testing;
