//! Plans in other formats than SQL.

mod build;
pub mod calcite;
#[cfg(feature = "substrait")]
pub mod substrait;
