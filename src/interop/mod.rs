//! Plans in other formats than SQL.

mod build;
pub mod calcite;
