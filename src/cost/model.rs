//! What a unit of an engine's work costs. Costs of a plan's operators add up.

use std::fmt::Debug;

use super::estimate::{Estimate, usable};
use super::node::{Describe, Node};
use crate::plan::SetKind;

/// Prices the work of one operator. The optimizer picks the plan whose prices have the least sum.
///
/// A price must be finite and not negative, and must not fall when a row count rises.
///
/// ```
/// use isoplan::cost::{CostModel, DefaultCostModel, Work};
///
/// /// An engine with little memory, where hash tables are dear.
/// #[derive(Debug)]
/// struct SmallMemory;
///
/// impl CostModel for SmallMemory {
///     fn cost(&self, work: Work) -> f64 {
///         match work {
///             Work::HashJoin { build, .. } => DefaultCostModel.cost(work) + 50.0 * build,
///             _ => DefaultCostModel.cost(work),
///         }
///     }
/// }
///
/// let join = Work::HashJoin { probe: 1000.0, build: 10.0, output: 1000.0 };
/// assert!(SmallMemory.cost(join) > DefaultCostModel.cost(join));
/// ```
pub trait CostModel: Debug + Send + Sync {
    /// The price of `work`, without that of its inputs.
    fn cost(&self, work: Work) -> f64;

    /// The price of `work` when `node` does it. This is what the optimizer asks, once for each piece
    /// of a node's work. By default it is [`cost`](Self::cost), and a projection is free.
    ///
    /// ```
    /// use isoplan::cost::{CostModel, DefaultCostModel, Node, Work};
    ///
    /// /// An engine whose hash tables hold whole rows.
    /// #[derive(Debug)]
    /// struct ByWidth;
    ///
    /// impl CostModel for ByWidth {
    ///     fn cost(&self, work: Work) -> f64 {
    ///         DefaultCostModel.cost(work)
    ///     }
    ///
    ///     fn cost_of(&self, work: Work, node: &Node) -> f64 {
    ///         match work {
    ///             Work::HashJoin { build, .. } => {
    ///                 self.cost(work) + build * node.input_columns(1).len() as f64
    ///             }
    ///             _ => self.cost(work),
    ///         }
    ///     }
    /// }
    /// ```
    #[allow(unused_variables, reason = "the name is for those who implement it")]
    fn cost_of(&self, work: Work, node: &Node) -> f64 {
        if matches!(work, Work::Project { .. }) { 0.0 } else { self.cost(work) }
    }
}

/// Corrects the built-in estimates of rows, for scans, filters, joins and aggregates.
///
/// ```
/// use std::sync::Arc;
///
/// use isoplan::cost::{Estimator, Node, NodeKind, RowEstimator};
/// use isoplan::plan::Metadata;
/// use isoplan::sql::{self, Dialect, Schema};
///
/// #[derive(Debug)]
/// struct Counted;
///
/// impl RowEstimator for Counted {
///     fn rows(&self, node: &Node, estimate: f64) -> f64 {
///         if node.kind() == NodeKind::Scan { 42.0 } else { estimate }
///     }
/// }
///
/// let schema = Schema::from_ddl("CREATE TABLE t (x INT)", Dialect::Generic)?;
/// let plan = sql::bind("SELECT x FROM t", &schema, Dialect::Generic)?;
/// assert_eq!(Estimator::default().with_estimator(Arc::new(Counted)).row_count(&plan), 42.0);
/// # Ok::<(), isoplan::Error>(())
/// ```
pub trait RowEstimator: Debug + Send + Sync {
    /// The rows that `node` returns. `estimate` is the built-in one, made from the corrected rows of
    /// its inputs. An answer below one counts as one; a negative one or NaN is ignored.
    fn rows(&self, node: &Node, estimate: f64) -> f64;
}

/// What the `estimator`, if there is one, makes of an `estimate` of the rows of `node`.
pub(crate) fn corrected(
    estimator: Option<&dyn RowEstimator>,
    node: &dyn Describe,
    estimate: f64,
) -> f64 {
    let rows = usable(estimator.map(|estimator| estimator.rows(&Node(node), estimate)));
    rows.map_or(estimate, |rows| rows.max(estimate.min(1.0)))
}

/// The work of one operator. Every `f64` is an estimated number of rows.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text names its fields")]
pub enum Work {
    /// Reads the `rows` of a table or of a list of constants.
    Scan { rows: f64 },
    /// Tests a condition on `rows`.
    Filter { rows: f64 },
    /// Puts `build` rows in a hash table, looks up `probe` rows and returns `output` rows.
    HashJoin { probe: f64, build: f64, output: f64 },
    /// Merges `left` and `right` rows, both sorted, into `output` rows.
    MergeJoin { left: f64, right: f64, output: f64 },
    /// Tests each of `left` rows against each of `right` rows and returns `output` rows.
    NestedLoopJoin { left: f64, right: f64, output: f64 },
    /// Folds `rows` into a hash table of `groups`, which differ in so many `keys`.
    HashAggregate { rows: f64, groups: f64, keys: usize },
    /// Folds `rows` that arrive one group after another into `groups`.
    StreamAggregate { rows: f64, groups: f64 },
    /// Computes window functions over `rows` that are already partitioned and sorted.
    Window { rows: f64 },
    /// Sorts `rows`.
    Sort { rows: f64 },
    /// Keeps the first `keep` of `rows` in some order.
    TopN { rows: f64, keep: f64 },
    /// Stores the `rows` of a common table expression.
    Store { rows: f64 },
    /// Reads stored `rows` once.
    Load { rows: f64 },
    /// Sends `rows` to another partition. A broadcast counts every copy.
    Exchange { rows: f64 },
    /// Computes columns on `rows`. The optimizer gives it only to [`CostModel::cost_of`].
    Project { rows: f64 },
}

/// The prices of a vectorized engine that runs in memory. The unit is one probe of a hash table.
#[derive(Debug, Clone, Copy, Default)]
pub struct DefaultCostModel;

impl CostModel for DefaultCostModel {
    fn cost(&self, work: Work) -> f64 {
        match work {
            Work::Scan { rows } | Work::Load { rows } => 0.5 * rows,
            Work::Filter { rows } => 0.1 * rows,
            Work::HashJoin { probe, build, output } => probe + 6.0 * build + 3.0 * output,
            Work::MergeJoin { left, right, output } => 0.7 * (left + right) + 3.0 * output,
            Work::NestedLoopJoin { left, right, output } => {
                left * right + 6.0 * right + 3.0 * output
            }
            Work::HashAggregate { rows, groups, keys } => {
                let keys = keys as f64;
                (2.0 + 1.2 * keys) * rows + (5.0 + keys) * groups
            }
            Work::StreamAggregate { rows, groups } => 0.3 * rows + groups,
            Work::Window { rows } => 2.0 * rows,
            Work::Sort { rows } => 0.5 * rows * (rows + 2.0).log2(),
            Work::TopN { rows, keep } => 0.5 * rows + 0.5 * keep * (keep + 2.0).log2(),
            Work::Store { rows } => 2.0 * rows,
            Work::Exchange { rows } => 5.0 * rows,
            Work::Project { .. } => 0.0,
        }
    }
}

impl Work {
    /// The work of a join whose right input is the build side.
    pub(crate) fn join(hashed: bool, left: f64, right: f64, output: f64) -> Self {
        if hashed {
            Self::HashJoin { probe: left, build: right, output }
        } else {
            Self::NestedLoopJoin { left, right, output }
        }
    }

    /// The work of grouping rows by hashing so many `keys`; with none, they stream.
    pub(crate) fn aggregate(keys: usize, rows: f64, groups: f64) -> Self {
        if keys > 0 {
            Self::HashAggregate { rows, groups, keys }
        } else {
            Self::StreamAggregate { rows, groups }
        }
    }

    /// The work of removing repeated arguments for one DISTINCT aggregate call.
    pub(crate) fn distinct(rows: f64) -> Self {
        Self::HashAggregate { rows, groups: rows / 10.0, keys: 1 }
    }

    /// The work of a set operation that returns `output` rows. UNION ALL has none.
    pub(crate) fn set(kind: SetKind, all: bool, inputs: &[&Estimate], output: f64) -> Option<Self> {
        let rows = inputs.iter().map(|input| input.rows).sum();
        let keys = inputs.first()?.columns.len();
        (kind != SetKind::Union || !all).then_some(Self::HashAggregate {
            rows,
            groups: output,
            keys,
        })
    }

    /// The work of sorting `rows` to return the first `keep`.
    pub(crate) fn sort(rows: f64, keep: f64) -> Self {
        if keep < rows { Self::TopN { rows, keep } } else { Self::Sort { rows } }
    }
}
