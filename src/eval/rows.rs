//! A query's result, how far it can be trusted, and when two results differ.

use super::Row;
use super::number::Precision;
use super::operators::order;
use crate::plan::Value;

/// What a result depends on besides the query and the database.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Doubts {
    /// The order of tied rows under a LIMIT or in a window.
    pub ties: bool,
    /// The same at the plan's root, where it changes which rows there are but not how many.
    pub choice: bool,
    /// A volatile call.
    pub volatile: bool,
    /// A parameter, the clock, or a function or type that is known only by name. Each was given an
    /// arbitrary meaning, the same in every run.
    pub opaque: bool,
    /// The last digits of a float.
    pub rounding: bool,
    /// The order of an AND's or an OR's operands, one of which fails.
    pub skipped_error: bool,
}

impl Doubts {
    /// Whether every engine returns as many rows, given a meaning for what is opaque.
    pub fn are_settled(self) -> bool {
        !(self.ties || self.volatile || self.rounding)
    }
}

/// The result of a query.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Rows {
    pub rows: Vec<Row>,
    /// If the result is ordered, a rank for each row; rows of one rank may come in any order.
    pub ranks: Option<Vec<usize>>,
    pub doubts: Doubts,
}

impl Rows {
    /// Whether no result that this one allows is one that `other` allows. Both must be settled.
    pub fn excludes(&self, other: &Self, ignore_order: bool) -> bool {
        if self.rows.len() != other.rows.len() || self.doubts.choice || other.doubts.choice {
            let width = |result: &Self| result.rows.first().map(Vec::len);
            return self.rows.len() != other.rows.len() || width(self) != width(other);
        }
        !interleave(self.runs(ignore_order), other.runs(ignore_order))
    }

    /// Whether the rows of `other`, in the order in which they came, break this result's order.
    pub fn is_misordered_in(&self, other: &Self) -> bool {
        let exact = other.rows.iter().map(|row| vec![row]).collect();
        self.ranks.is_some()
            && !self.doubts.choice
            && !other.doubts.choice
            && !interleave(self.runs(false), exact)
    }

    /// The runs of rows within which any order is allowed.
    fn runs(&self, ignore_order: bool) -> Vec<Vec<&Row>> {
        let mut rows = self.rows.iter();
        match &self.ranks {
            Some(ranks) if !ignore_order => ranks
                .chunk_by(usize::eq)
                .map(|run| rows.by_ref().take(run.len()).collect())
                .collect(),
            _ => vec![rows.collect()],
        }
    }
}

/// Whether one sequence of rows can be split into the runs of both sides.
fn interleave<'a>(mut left: Vec<Vec<&'a Row>>, mut right: Vec<Vec<&'a Row>>) -> bool {
    left.retain(|run| !run.is_empty());
    right.retain(|run| !run.is_empty());
    // Sorted, a row's twin is found by bisection, and one that is only alike is near the end.
    left.iter_mut().chain(&mut right).for_each(|run| run.sort_unstable());
    loop {
        // The shorter of the two last runs must lie within the longer.
        if left.last().map(Vec::len) > right.last().map(Vec::len) {
            std::mem::swap(&mut left, &mut right);
        }
        let (Some(shorter), Some(longer)) = (left.pop(), right.last_mut()) else {
            return right.is_empty();
        };
        for row in shorter.into_iter().rev() {
            let near = || longer.iter().rposition(|other| alike(row, other));
            let Some(at) = longer.binary_search(&row).ok().or_else(near) else { return false };
            longer.remove(at);
        }
        right.pop_if(|run| run.is_empty());
    }
}

/// Whether two rows are equal at a common type, the last digits of floats aside.
pub(crate) fn alike(left: &[Value], right: &[Value]) -> bool {
    let same = |(a, b): (&Value, &Value)| {
        order(a, b).is_eq() || Precision::Single.close(a, b) || converts(a, b) || converts(b, a)
    };
    left.len() == right.len() && left.iter().zip(right).all(same)
}

/// Whether some engine would convert `from` to `to` in order to compare them.
fn converts(from: &Value, to: &Value) -> bool {
    use crate::plan::DataType;
    let ty = match (from, to) {
        (Value::Boolean(_), Value::Exact(_) | Value::Float(_)) => DataType::Integer,
        (Value::String(_), Value::Exact(_) | Value::Float(_)) => DataType::Numeric,
        (Value::String(_), Value::Boolean(_)) => DataType::Boolean,
        (Value::String(_), Value::Date(_) | Value::Timestamp(_)) => DataType::Timestamp,
        (Value::String(_), Value::Time(_)) => DataType::Time,
        _ => return false,
    };
    super::cast::cast(from, DataType::Unknown, ty).is_ok_and(|value| order(&value, to).is_eq())
}
