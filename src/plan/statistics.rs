//! What is known of a table's data. Estimates use it; no proof or rewrite may.

use super::Value;

/// Statistics of a table.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct TableStatistics {
    /// The number of rows.
    pub rows: Option<f64>,
    /// By column position; it may be shorter than the table.
    pub columns: Vec<ColumnStatistics>,
}

/// Statistics of a column.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ColumnStatistics {
    /// The number of distinct values, NULL left out.
    pub distinct: Option<f64>,
    /// The number of NULLs.
    pub nulls: Option<f64>,
    /// The least value.
    pub min: Option<Value>,
    /// The greatest value.
    pub max: Option<Value>,
    /// Frequent values, each with its number of rows.
    pub most_common: Vec<(Value, f64)>,
    /// Ascending bounds that split the values that are neither NULL nor in `most_common` into
    /// buckets of equal size. Empty if unknown.
    pub histogram: Vec<Value>,
}
