//! Aggregate calls, window calls and sort keys.

use super::{Rex, UserFunction};

/// An aggregate function. Its result has the type of the column that holds it: an average of an
/// integer type truncates, one of an exact type is exact.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum AggFunc {
    /// The rows in which no argument is NULL; with no argument, all rows.
    Count,
    /// The sum, or NULL over no value.
    Sum,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The mean.
    Avg,
    /// The population variance.
    VarPop,
    /// The sample variance.
    VarSamp,
    /// The population standard deviation.
    StddevPop,
    /// The sample standard deviation.
    StddevSamp,
    /// Whether every value is true.
    BoolAnd,
    /// Whether some value is true.
    BoolOr,
    /// The only row's value, NULL over no row, and an error over several.
    SingleValue,
    /// The value in one row of the group, which is the same row for all such calls of one aggregate, and one
    /// of the first in the call's order. NULL over no row.
    AnyValue,
    /// A bit per argument, the last lowest, set if that key is not in the row's grouping set. Each
    /// argument equals one of the aggregate's key expressions.
    Grouping,
    /// An aggregate known only by name.
    User(UserFunction),
}

impl AggFunc {
    /// Whether it gives the least or greatest of its values, so that repeating one changes nothing.
    pub(crate) fn is_extreme(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::BoolAnd | Self::BoolOr)
    }

    /// The function's name in rule files and plans.
    pub fn name(self) -> &'static str {
        match self {
            Self::Count => "count",
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::Avg => "avg",
            Self::VarPop => "var_pop",
            Self::VarSamp => "var_samp",
            Self::StddevPop => "stddev_pop",
            Self::StddevSamp => "stddev_samp",
            Self::BoolAnd => "bool_and",
            Self::BoolOr => "bool_or",
            Self::SingleValue => "single_value",
            Self::AnyValue => "any_row",
            Self::Grouping => "grouping",
            Self::User(function) => function.name.as_str(),
        }
    }

    /// The built-in aggregate with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        use AggFunc::*;
        let plain = [Count, Sum, Min, Max, Avg, BoolAnd, BoolOr, SingleValue, AnyValue, Grouping];
        let spreads = [VarPop, VarSamp, StddevPop, StddevSamp];
        plain.into_iter().chain(spreads).find(|func| func.name() == name)
    }
}

/// A call of an aggregate function.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct AggCall {
    /// The function.
    pub func: AggFunc,
    /// Its arguments.
    pub args: Vec<Rex>,
    /// Whether equal arguments count once.
    pub distinct: bool,
    /// Only rows on which this is true count.
    pub filter: Option<Rex>,
    /// The order in which a [`AggFunc::User`] or [`AggFunc::AnyValue`] aggregate sees its rows.
    pub order: Vec<SortKey>,
}

impl AggCall {
    /// A call over all rows.
    pub fn new(func: AggFunc, args: Vec<Rex>) -> Self {
        Self { func, args, distinct: false, filter: None, order: Vec::new() }
    }
}

/// A window function.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum WindowFunc {
    /// An aggregate over the frame.
    Aggregate(AggFunc),
    /// The row's position in its partition.
    RowNumber,
    /// One more than the number of rows that sort before it.
    Rank,
    /// The rank without gaps.
    DenseRank,
    /// The rank as a share.
    PercentRank,
    /// The share of rows up to its last peer.
    CumeDist,
    /// The row's bucket out of a number of them.
    Ntile,
    /// A value, how many rows back, and a default: always three arguments.
    Lag,
    /// A value, how many rows ahead, and a default: always three arguments.
    Lead,
    /// The value in the frame's first row.
    FirstValue,
    /// The value in the frame's last row.
    LastValue,
    /// A value and a position in the frame, from 1.
    NthValue,
}

impl WindowFunc {
    /// The function's name in rule files and plans.
    pub fn name(self) -> &'static str {
        match self {
            Self::Aggregate(func) => func.name(),
            Self::RowNumber => "row_number",
            Self::Rank => "rank",
            Self::DenseRank => "dense_rank",
            Self::PercentRank => "percent_rank",
            Self::CumeDist => "cume_dist",
            Self::Ntile => "ntile",
            Self::Lag => "lag",
            Self::Lead => "lead",
            Self::FirstValue => "first_value",
            Self::LastValue => "last_value",
            Self::NthValue => "nth_value",
        }
    }

    /// The built-in window or aggregate function with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        use WindowFunc::*;
        let ranks = [RowNumber, Rank, DenseRank, PercentRank, CumeDist, Ntile];
        let mut own = ranks.into_iter().chain([Lag, Lead, FirstValue, LastValue, NthValue]);
        own.find(|func| func.name() == name).or_else(|| AggFunc::from_name(name).map(Aggregate))
    }
}

/// A call of a window function.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct WindowCall {
    /// The function.
    pub func: WindowFunc,
    /// Its arguments.
    pub args: Vec<Rex>,
    /// Whether an aggregate counts equal arguments once.
    pub distinct: bool,
    /// Whether a value function skips NULLs.
    pub ignore_nulls: bool,
    /// An aggregate counts only rows on which this is true.
    pub filter: Option<Rex>,
    /// PARTITION BY.
    pub partition: Vec<Rex>,
    /// ORDER BY.
    pub order: Vec<SortKey>,
    /// The frame.
    pub frame: Frame,
}

impl WindowCall {
    /// A call with an empty OVER clause.
    pub fn new(func: WindowFunc, args: Vec<Rex>) -> Self {
        Self {
            func,
            args,
            distinct: false,
            ignore_nulls: false,
            filter: None,
            partition: Vec::new(),
            order: Vec::new(),
            frame: Frame::DEFAULT,
        }
    }
}

/// The rows of a partition that a window function sees.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Frame {
    /// What the bounds count.
    pub units: FrameUnits,
    /// The first row.
    pub start: FrameBound,
    /// The last row.
    pub end: FrameBound,
}

impl Frame {
    /// SQL's default: from the partition's start to the row's last peer.
    pub const DEFAULT: Self =
        Self::new(FrameUnits::Range, FrameBound::Unbounded, FrameBound::CurrentRow);

    /// The frame between two bounds.
    pub const fn new(units: FrameUnits, start: FrameBound, end: FrameBound) -> Self {
        Self { units, start, end }
    }
}

/// What a frame's bounds count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FrameUnits {
    /// Rows.
    Rows,
    /// The distance between values of the sort key.
    Range,
    /// Groups of peers.
    Groups,
}

/// One end of a frame.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FrameBound {
    /// The partition's first row as a start, its last as an end.
    Unbounded,
    /// So far before the row.
    Preceding(super::Value),
    /// The row, or its peers.
    CurrentRow,
    /// So far after the row.
    Following(super::Value),
}

/// The direction of a sort key or of a collation's field.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Direction {
    /// Least first.
    Ascending,
    /// Least first, with no two equal.
    StrictlyAscending,
    /// Greatest first.
    Descending,
    /// Greatest first, with no two equal.
    StrictlyDescending,
    /// Equal values are adjacent, in no particular order.
    Clustered,
}

/// Where NULLs sort.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NullDirection {
    /// Before all values.
    First,
    /// After all values.
    Last,
    /// Anywhere.
    Unspecified,
}

/// One key of an ORDER BY.
#[derive(Debug, Clone, PartialEq)]
pub struct SortKey {
    /// What is compared.
    pub expr: Rex,
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether NULLs come before all values, whatever the direction.
    pub nulls_first: bool,
}
