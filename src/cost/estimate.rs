//! The estimated size of a relation and the spread of its columns' values.
//!
//! Every number is finite, and a relation is taken to hold at least one row unless it is known to
//! hold none: an estimate of zero would make all plans above it look alike.

use std::sync::Arc;

use num_traits::ToPrimitive;
use smallvec::SmallVec;

use crate::plan::{AggFunc, ColumnStatistics, DataType, SetKind, Table, Value};

/// No estimate exceeds this, so that products of a few of them stay finite.
pub(crate) const MAX_ROWS: f64 = 1e60;
/// The rows of a table without statistics or foreign keys.
pub(crate) const DEFAULT_ROWS: f64 = 1000.0;
const MICROS_PER_DAY: f64 = 86_400e6;

/// A relation's estimated rows and columns.
#[derive(Debug, Clone)]
pub(crate) struct Estimate {
    pub rows: f64,
    pub columns: Vec<Spread>,
}

/// What is estimated of one column's values.
#[derive(Debug, Clone)]
pub(crate) struct Spread {
    /// The distinct values present, NULL left out.
    pub distinct: f64,
    /// The distinct values they were drawn from. Only a test of this very column shrinks it.
    pub domain: f64,
    /// Whether `distinct` and `domain` are mere upper bounds.
    pub guessed: bool,
    /// The share of NULLs.
    pub nulls: f64,
    /// The range on the line of [`position`]; infinite where unknown.
    pub low: f64,
    pub high: f64,
    pub source: Source,
    /// The size of the key of `source` that this column is part of, or 0.
    pub key_size: u32,
    /// The same in columns that a join found equal, or 0.
    pub equal: u32,
    /// The table column whose histogram or common values apply.
    pub detail: Option<(Arc<Table>, usize)>,
}

/// The table or aggregate that a column came from. Columns of one source vary together: they take
/// no more combinations of values than it has rows.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Source {
    /// Tells apart the sources of one relation.
    pub label: u32,
    /// Its rows that passed the filters so far.
    pub rows: f64,
    /// Its rows before any filter.
    pub domain: f64,
}

impl Spread {
    /// A column of which nothing is known, in a relation of `rows`.
    pub fn unknown(rows: f64) -> Self {
        let rows = rows.max(1.0);
        Self {
            distinct: rows,
            domain: rows,
            guessed: true,
            nulls: 0.0,
            low: f64::NEG_INFINITY,
            high: f64::INFINITY,
            source: Source { label: 0, rows, domain: rows },
            key_size: 0,
            equal: 0,
            detail: None,
        }
    }

    /// A column with one value, which may be unknown.
    pub fn constant(value: Option<&Value>) -> Self {
        let mut spread = Self { guessed: false, ..Self::unknown(1.0) };
        spread.source.label = u32::MAX;
        spread.nulls = f64::from(value.is_some_and(Value::is_null));
        if let Some(at) = value.and_then(position) {
            (spread.low, spread.high) = (at, at);
        }
        spread
    }

    pub fn has_range(&self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }

    pub fn statistics(&self) -> Option<&ColumnStatistics> {
        self.detail.as_ref().map(|(table, column)| &table.statistics.columns[*column])
    }

    /// The same column in a relation that was cut down to `rows`.
    pub fn within(mut self, rows: f64) -> Self {
        let rows = rows.max(1.0);
        self.distinct = self.distinct.min(rows);
        self.source.rows = self.source.rows.min(rows);
        self
    }

    /// Widens this column to hold the values of `other` too, which gets `weight` of the rows.
    pub fn absorb(&mut self, other: &Self, weight: f64) {
        // Branches of a union mostly draw on the same domain, unless they are constants that differ.
        let apart = self.high < other.low || other.high < self.low || other.domain <= 1.0;
        let domain = if apart { self.domain + other.domain } else { self.domain.max(other.domain) };
        self.distinct = (self.distinct + other.distinct).min(domain);
        self.domain = domain;
        self.guessed |= other.guessed;
        self.nulls += (other.nulls - self.nulls) * weight;
        self.low = self.low.min(other.low);
        self.high = self.high.max(other.high);
        self.source.rows = self.source.rows.max(other.source.rows).max(self.distinct);
        self.source.domain = self.source.domain.max(other.source.domain).max(domain);
        (self.key_size, self.equal) = (0, 0);
        self.detail = None;
    }

    /// The result of an aggregate or window function over `argument`, in a relation of `rows`.
    pub fn aggregated(func: AggFunc, argument: Option<Self>, rows: f64) -> Self {
        match (func, argument) {
            (AggFunc::Min | AggFunc::Max | AggFunc::SingleValue, Some(argument)) => {
                Self { key_size: 0, equal: 0, detail: None, ..argument.within(rows) }
            }
            _ => Self::unknown(rows),
        }
    }
}

/// A number from outside, if it can be a count or a price.
pub(super) fn usable(number: Option<f64>) -> Option<f64> {
    number.filter(|it| *it >= 0.0).map(|it| it.min(MAX_ROWS))
}

/// A value's place on a line that keeps the order of its type. Times count in days.
pub(super) fn position(value: &Value) -> Option<f64> {
    let at = match value {
        Value::Null => return None,
        Value::Boolean(value) => f64::from(*value),
        Value::Exact(decimal) => match value.as_integer() {
            Some(whole) => whole as f64,
            None => decimal.0.numer().to_f64()? / decimal.0.denom().to_f64()?,
        },
        Value::Float(float) => float.0,
        Value::String(text) => {
            let byte = |index| f64::from(text.as_bytes().get(index).copied().unwrap_or(0));
            (0..6).fold(0.0, |at, index| at * 256.0 + byte(index))
        }
        Value::Date(days) => f64::from(*days),
        Value::Time(micros) | Value::Timestamp(micros) => *micros as f64 / MICROS_PER_DAY,
        Value::Interval(interval) => {
            f64::from(interval.months) * 30.4375
                + f64::from(interval.days)
                + interval.micros as f64 / MICROS_PER_DAY
        }
        _ => return None,
    };
    at.is_finite().then_some(at)
}

/// How many combinations of values `columns` can take, given each one's count and each source's.
pub(super) fn combinations<'a>(
    columns: impl IntoIterator<Item = &'a Spread>,
    count: impl Fn(&Spread) -> (f64, f64),
) -> f64 {
    let mut sources = SmallVec::<[(u32, f64, f64); 8]>::new();
    for column in columns {
        let (values, cap) = count(column);
        match sources.iter_mut().find(|source| source.0 == column.source.label) {
            Some(source) => {
                *source = (source.0, (source.1 * values).min(MAX_ROWS), source.2.min(cap));
            }
            None => sources.push((column.source.label, values, cap)),
        }
    }
    sources.iter().fold(1.0, |all, (_, values, cap)| (all * values.min(*cap)).clamp(1.0, MAX_ROWS))
}

/// The number of groups that `rows` form by `keys`.
pub(crate) fn groups<'a>(keys: impl IntoIterator<Item = &'a Spread> + Clone, rows: f64) -> f64 {
    let possible = combinations(keys.clone(), |key| {
        (key.distinct + f64::from(key.nulls > 0.0), key.source.rows)
    });
    // Rows fall into groups at random, but each value that is present has a row.
    let present = keys.into_iter().fold(1.0, |most, key| key.distinct.max(most));
    (-possible * (-rows / possible).exp_m1()).max(present).min(rows).max(1.0)
}

/// A table's size against one without foreign keys. Those that refer to many others tend to be large.
pub(super) fn likely_size(table: &Table) -> f64 {
    f64::from(1 << (2 * table.foreign_keys.len().min(4)))
}

fn stored_rows(table: &Table, default: f64) -> f64 {
    usable(table.statistics.rows).unwrap_or(default).max(1.0)
}

impl Estimate {
    /// A relation of which only the size is known.
    pub fn opaque(rows: f64, width: usize) -> Self {
        Self { rows, columns: vec![Spread::unknown(rows); width] }
    }

    /// The rows of a table, as `correct` changes the built-in estimate of them.
    pub fn scan(table: &Arc<Table>, correct: impl FnOnce(f64) -> f64) -> Self {
        Self::table(table, correct(stored_rows(table, DEFAULT_ROWS * likely_size(table))))
    }

    /// `default` is the rows of a table without statistics.
    pub fn scan_or(table: &Arc<Table>, default: f64) -> Self {
        Self::table(table, stored_rows(table, default))
    }

    /// The same relation with another number of rows.
    pub fn resized(self, rows: f64) -> Self {
        if rows < self.rows { self.limited(0.0, Some(rows)) } else { Self { rows, ..self } }
    }

    fn table(table: &Arc<Table>, rows: f64) -> Self {
        let composite = table.unique.iter().find(|key| key.len() > 1);
        let spread = |(index, column): (usize, &crate::plan::Column)| {
            let mut spread = Spread::unknown(rows);
            let statistics = table.statistics.columns.get(index);
            let nulls = statistics.and_then(|known| usable(known.nulls));
            let default = if column.nullable { 0.05 } else { 0.0 };
            spread.nulls = nulls.map_or(default, |nulls| (nulls / rows).min(1.0));
            let mut distinct = statistics.and_then(|known| usable(known.distinct));
            if table.unique.iter().any(|key| key[..] == [index]) {
                spread.key_size = 1;
                distinct = Some(rows * (1.0 - spread.nulls));
            } else if let Some(key) = composite.filter(|key| key.contains(&index)) {
                spread.key_size = key.len() as u32;
            }
            if let Some(distinct) = distinct.or((column.ty == DataType::Boolean).then_some(2.0)) {
                spread.distinct = distinct.clamp(1.0, rows);
                (spread.domain, spread.guessed) = (spread.distinct, false);
            }
            let Some(known) = statistics else { return spread };
            let end = |value: &Option<Value>| value.as_ref().and_then(position);
            if let Some(range) = end(&known.min).zip(end(&known.max)).filter(|(a, b)| a <= b) {
                (spread.low, spread.high) = range;
            }
            if !known.most_common.is_empty() || known.histogram.len() > 1 {
                spread.detail = Some((table.clone(), index));
            }
            spread
        };
        Self { rows, columns: table.columns.iter().enumerate().map(spread).collect() }
    }

    /// Constant rows. `value` gives the literal at a row and column, if it is one.
    pub fn values<'a>(
        rows: usize,
        width: usize,
        value: impl Fn(usize, usize) -> Option<&'a Value>,
    ) -> Self {
        let column = |column| {
            let mut spread = Spread::constant(if rows > 0 { value(0, column) } else { None });
            for row in 1..rows {
                spread.absorb(&Spread::constant(value(row, column)), 1.0 / (row + 1) as f64);
            }
            spread
        };
        Self { rows: rows as f64, columns: (0..width).map(column).collect() }
    }

    /// The keys of an aggregate over `rows`; the caller appends the calls.
    pub fn grouped(mut keys: Vec<Spread>, sets: Option<&[Vec<usize>]>, rows: f64) -> Self {
        if let Some(sets) = sets {
            let of_set = |set: &Vec<usize>| groups(set.iter().filter_map(|k| keys.get(*k)), rows);
            let total = sets.iter().map(of_set).sum::<f64>().clamp(1.0, MAX_ROWS);
            for key in &mut keys {
                (key.key_size, key.nulls) = (0, key.nulls.max(0.1));
            }
            return Self { rows: total, columns: keys };
        }
        let rows = groups(&keys, rows);
        let domain = combinations(&keys, |key| (key.domain, key.source.domain)).max(rows);
        let key_size = keys.len() as u32;
        for key in &mut keys {
            key.distinct = key.distinct.min(rows);
            key.source = Source { label: 0, rows, domain };
            (key.key_size, key.detail) = (key_size, None);
        }
        Self { rows, columns: keys }
    }

    /// What is left after skipping `offset` rows and keeping `fetch`.
    pub fn limited(self, offset: f64, fetch: Option<f64>) -> Self {
        let rows = (self.rows - offset).max(1.0).min(self.rows).min(fetch.unwrap_or(MAX_ROWS));
        Self { rows, columns: self.columns.into_iter().map(|column| column.within(rows)).collect() }
    }

    /// The result of a set operation on one or more inputs.
    pub fn set(kind: SetKind, all: bool, inputs: &[&Self]) -> Self {
        let Some((first, others)) = inputs.split_first() else { return Self::opaque(0.0, 0) };
        let mut result = (*first).clone();
        for other in others {
            match kind {
                SetKind::Union => {
                    result.rows = (result.rows + other.rows).min(MAX_ROWS);
                    let weight = other.rows / result.rows.max(1.0);
                    for (column, added) in result.columns.iter_mut().zip(&other.columns) {
                        column.absorb(added, weight);
                    }
                }
                SetKind::Intersect => result.rows = result.rows.min(other.rows),
                SetKind::Except => {}
            }
        }
        let rows = result.rows;
        if all {
            result.limited(0.0, Some(rows))
        } else {
            Self::grouped(result.columns, None, rows)
        }
    }
}
