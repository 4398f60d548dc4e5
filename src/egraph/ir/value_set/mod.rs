//! Sets of ordered values, as unions of ranges. Every comparison with constants is one of these,
//! so ranges and IN lists meet, merge and negate in one form.

mod keys;

use std::hash::Hash;
use std::ops::Bound;

use num_rational::Ratio;

use crate::plan::{DataType, Decimal, Op, Value};

/// The place just before (`false`) or just after (`true`) a value.
type Cut = (Value, bool);

/// A set of non-NULL values of one kind. Membership flips at each cut; the cuts ascend strictly.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct ValueSet {
    starts_inside: bool,
    cuts: Vec<Cut>,
}

impl ValueSet {
    pub const EMPTY: Self = Self { starts_inside: false, cuts: Vec::new() };

    /// Whether SQL orders this type's values as [`Value`] does.
    pub fn supports(ty: DataType) -> bool {
        ty.is_exact()
            || ty.is_string()
            || matches!(ty, DataType::Date | DataType::Time | DataType::Timestamp)
    }

    /// Whether a value of this type can be compared with the set's bounds.
    pub fn suits(&self, ty: DataType) -> bool {
        let mut bounds = self.ranges().flat_map(|(low, high)| [low, high]);
        let bound = bounds.find(|bound| *bound != Bound::Unbounded);
        let Some(Bound::Included(value) | Bound::Excluded(value)) = bound else {
            return ty != DataType::Boolean;
        };
        match value {
            _ if ty == DataType::Null => true,
            Value::Exact(_) => ty.is_exact(),
            Value::String(_) => ty.is_string(),
            Value::Date(_) => ty == DataType::Date,
            Value::Time(_) => ty == DataType::Time,
            Value::Timestamp(_) => ty == DataType::Timestamp,
            _ => false,
        }
    }

    /// The values `x` for which `x op value` holds.
    pub fn comparing(op: Op, value: Value) -> Self {
        let cuts = match op {
            Op::Lt | Op::GtEq => vec![(value, false)],
            Op::LtEq | Op::Gt => vec![(value, true)],
            _ => vec![(value.clone(), false), (value, true)],
        };
        Self { starts_inside: matches!(op, Op::Lt | Op::LtEq | Op::NotEq), cuts }
    }

    pub fn of(mut values: Vec<Value>) -> Self {
        values.sort_unstable();
        values.dedup();
        let cuts = values.into_iter().flat_map(|value| [(value.clone(), false), (value, true)]);
        Self { starts_inside: false, cuts: cuts.collect() }
    }

    /// The number of its bounds.
    pub fn size(&self) -> usize {
        self.cuts.len()
    }

    pub fn is_empty(&self) -> bool {
        !self.starts_inside && self.cuts.is_empty()
    }

    pub fn is_everything(&self) -> bool {
        self.starts_inside && self.cuts.is_empty()
    }

    /// Whether it is all values above one bound, or all below.
    pub fn is_ray(&self, upward: bool) -> bool {
        self.cuts.len() == 1 && self.starts_inside != upward
    }

    /// The only member, if there is exactly one.
    pub fn point(&self) -> Option<&Value> {
        match self.cuts.as_slice() {
            [(low, _), (high, _)] if !self.starts_inside && low == high => Some(low),
            _ => None,
        }
    }

    /// The members, if they are isolated values.
    pub fn points(&self) -> Option<Vec<&Value>> {
        if self.starts_inside {
            return None;
        }
        let point = |pair: &[Cut]| pair.len() == 2 && pair[0].0 == pair[1].0;
        self.cuts.chunks(2).map(|pair| point(pair).then(|| &pair[0].0)).collect()
    }

    /// The ranges in ascending order, each as its lower and upper bound.
    pub fn ranges(&self) -> impl Iterator<Item = (Bound<&Value>, Bound<&Value>)> {
        let bound = |index: Option<usize>, upper: bool| match index.and_then(|i| self.cuts.get(i)) {
            None => Bound::Unbounded,
            Some((value, after)) if *after == upper => Bound::Included(value),
            Some((value, _)) => Bound::Excluded(value),
        };
        (usize::from(!self.starts_inside)..=self.cuts.len())
            .step_by(2)
            .map(move |end| (bound(end.checked_sub(1), false), bound(Some(end), true)))
    }

    pub fn contains(&self, value: &Value) -> bool {
        let passed = self.cuts.partition_point(|(cut, after)| (cut, *after) <= (value, false));
        self.starts_inside != (passed % 2 == 1)
    }

    pub fn complement(&self) -> Self {
        Self { starts_inside: !self.starts_inside, cuts: self.cuts.clone() }
    }

    pub fn intersect(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a && b)
    }

    pub fn union(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a || b)
    }

    /// The union of many sets, in time `n log n`.
    pub fn union_all(sets: &[&Self]) -> Self {
        match sets {
            [] => Self::EMPTY,
            [set] => (*set).clone(),
            _ => {
                let (left, right) = sets.split_at(sets.len() / 2);
                Self::union_all(left).union(&Self::union_all(right))
            }
        }
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        match self.point() {
            Some(value) => other.contains(value),
            None => self.combine(other, |a, b| a && !b).is_empty(),
        }
    }

    fn combine(&self, other: &Self, keep: impl Fn(bool, bool) -> bool) -> Self {
        let (mut a, mut b) = (self.starts_inside, other.starts_inside);
        let mut result = Self { starts_inside: keep(a, b), cuts: Vec::new() };
        let (mut left, mut right) = (self.cuts.iter().peekable(), other.cuts.iter().peekable());
        while let Some(cut) = left.peek().into_iter().chain(right.peek()).min().copied() {
            let before = keep(a, b);
            a ^= left.next_if_eq(&cut).is_some();
            b ^= right.next_if_eq(&cut).is_some();
            if keep(a, b) != before {
                result.cuts.push(cut.clone());
            }
        }
        result
    }

    /// The image under a strictly monotone function that is onto, rising or falling.
    pub fn map(&self, rising: bool, f: impl Fn(&Value) -> Option<Value>) -> Option<Self> {
        let moved = self.cuts.iter().map(|(value, after)| Some((f(value)?, *after == rising)));
        let mut cuts = moved.collect::<Option<Vec<Cut>>>()?;
        let mut starts_inside = self.starts_inside;
        if !rising {
            cuts.reverse();
            starts_inside ^= cuts.len() % 2 == 1;
        }
        Some(Self { starts_inside, cuts })
    }

    /// The values that a rising step function takes into this set. `least(value, strict)` is the
    /// least argument whose image is at least `value`, or above it if `strict`.
    pub fn preimage(&self, least: impl Fn(&Value, bool) -> Option<Value>) -> Option<Self> {
        let mut cuts: Vec<Cut> = Vec::new();
        for (value, after) in &self.cuts {
            let cut = (least(value, *after)?, false);
            if cuts.pop_if(|last| *last == cut).is_none() {
                cuts.push(cut);
            }
        }
        Some(Self { starts_inside: self.starts_inside, cuts })
    }

    /// The one spelling of this set among whole numbers or days: closed ranges that do not touch.
    pub fn tightened(&self) -> Option<Self> {
        let mut set = self.preimage(|value, strict| match value {
            Value::Exact(Decimal(n)) if n.is_integer() => step(value, i32::from(strict)),
            Value::Exact(Decimal(n)) => {
                let floor = Ratio::from_integer(n.numer().div_euclid(*n.denom()));
                step(&Value::Exact(Decimal(floor)), 1)
            }
            _ => step(value, i32::from(strict)),
        })?;
        for upper in set.cuts.iter_mut().skip(usize::from(!self.starts_inside)).step_by(2) {
            *upper = (step(&upper.0, -1)?, true);
        }
        Some(set)
    }
}

fn step(value: &Value, by: i32) -> Option<Value> {
    match value {
        Value::Exact(Decimal(n)) => {
            Some(Value::Exact(Decimal(Ratio::from_integer(n.numer().checked_add(by.into())?))))
        }
        Value::Date(days) => Some(Value::Date(days.checked_add(by)?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
