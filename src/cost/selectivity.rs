//! The share of rows on which a condition is true.
//!
//! Conditions on different columns are taken to be independent. A condition on one column narrows
//! it in the [`Scope`], so the two ends of a range, or a test that is repeated, count once.

use super::estimate::{Spread, position};
use super::scope::{Scope, Slot, quoted_moment};
use crate::plan::{ColumnStatistics, Func, Op, Rex, RexKind, Value};
use crate::tree::grow;

/// For a condition of which nothing is known.
const UNKNOWN: f64 = 0.5;
/// For a comparison with a bound, where the range is unknown.
const INEQUALITY: f64 = 1.0 / 3.0;
/// Few numbers lie below this, and few dates: it is in the first century.
const ANCIENT: f64 = -700_000.0;
/// The days that a column of times without statistics is taken to span.
const HISTORY: f64 = 1000.0;
/// A test of equality takes a column without statistics to have at most this many values.
const GUESSED_VALUES: f64 = 200.0;
/// Statistics may be stale, so no condition is taken to be impossible.
const LEAST: f64 = 1e-9;

/// The operators that ask what a value contains or overlaps, and the share that they keep.
const CONTAINMENT: &[&str] = &["@>", "<@", "&&", "@@", "@?", "?", "?|", "?&"];
const CONTAINED: f64 = 0.005;
pub(super) const IN_ARRAY: &str = "{} = ANY({})";
/// The values that an array of unknown length is taken to hold.
pub(super) const ARRAY_LENGTH: usize = 10;

pub(super) fn is_containment(op: Op) -> bool {
    matches!(op, Op::User(_)) && op.name().split(' ').any(|word| CONTAINMENT.contains(&word))
}

impl Scope<'_> {
    /// The share of rows that pass `condition`, whose columns are narrowed to those rows.
    pub fn apply(&mut self, condition: &Rex) -> f64 {
        let share = match condition.kind() {
            RexKind::Literal(value) => f64::from(*value == Value::Boolean(true)),
            RexKind::Call(op, args) => grow(|| self.call(*op, args)),
            _ => UNKNOWN,
        };
        if share.is_nan() { UNKNOWN } else { share.clamp(LEAST, 1.0) }
    }

    /// The share of rows that pass `condition`, leaving the columns as they are.
    pub(super) fn selectivity(&mut self, condition: &Rex) -> f64 {
        let mark = self.narrowed.len();
        let share = self.apply(condition);
        self.narrowed.truncate(mark);
        share
    }

    fn call(&mut self, op: Op, args: &[Rex]) -> f64 {
        match (op, args) {
            (Op::And, _) => args.iter().map(|arg| self.apply(arg)).product(),
            (Op::Or, _) => self.any(args),
            (Op::Not, [arg]) => (1.0 - self.selectivity(arg)).max(0.01),
            (Op::IsTrue, [arg]) => self.apply(arg),
            (Op::IsNull, [arg]) => self.spread(arg).nulls.max(0.001),
            (Op::IsNotNull, [arg]) => self.narrow(arg, |_| 1.0),
            (Op::In, [arg, list @ ..]) => self.among(arg, list),
            (Op::Like | Op::Func(Func::ILike), [text, pattern, ..]) => {
                let bias = self.bias;
                self.narrow(text, |text| like(text, pattern, bias))
            }
            (Op::IsNotDistinctFrom, [left, right]) => self.compare(Op::Eq, left, right),
            (Op::NotEq, [left, right]) => {
                let mark = self.narrowed.len();
                let equal = self.compare(Op::Eq, left, right);
                self.narrowed.truncate(mark);
                let known = (1.0 - self.spread(left).nulls) * (1.0 - self.spread(right).nulls);
                (known - equal).max(0.01)
            }
            (_, [left, right]) if op.is_comparison() => self.compare(op, left, right),
            (_, [value, _]) if op.name() == IN_ARRAY && self.inputs_of(value) != 0 => {
                (ARRAY_LENGTH as f64 / self.spread(value).domain).min(UNKNOWN).powf(self.bias)
            }
            _ if is_containment(op) || op.name() == IN_ARRAY => CONTAINED.powf(self.bias.sqrt()),
            _ => UNKNOWN.powf(self.bias),
        }
    }

    /// Applies a test that NULL fails. `test` gives the share of the other values that pass.
    fn narrow(&mut self, operand: &Rex, test: impl FnOnce(&mut Spread) -> f64) -> f64 {
        let mut spread = self.spread(operand);
        let share = test(&mut spread) * (1.0 - spread.nulls);
        if let Some(slot) = self.slot(operand) {
            spread.nulls = 0.0;
            self.narrowed.push((slot, spread));
        }
        share
    }

    fn any(&mut self, branches: &[Rex]) -> f64 {
        let mark = self.narrowed.len();
        let (mut none, mut sum) = (1.0, 0.0);
        // The columns that every branch narrows, with the hull of what they leave.
        let mut common: Vec<(Slot, Spread)> = Vec::new();
        for (index, branch) in branches.iter().enumerate() {
            let share = self.apply(branch);
            (none, sum) = (none * (1.0 - share), sum + share);
            let added = &self.narrowed[mark..];
            if index == 0 {
                for (slot, spread) in added.iter().rev() {
                    if !common.iter().any(|(seen, _)| seen == slot) {
                        common.push((*slot, spread.clone()));
                    }
                }
            } else {
                common.retain_mut(|(slot, hull)| {
                    let found = added.iter().rev().find(|(at, _)| at == slot);
                    found.inspect(|(_, spread)| hull.absorb(spread, 0.0)).is_some()
                });
            }
            self.narrowed.truncate(mark);
        }
        // Branches that pin the same column mostly exclude each other.
        let share = if common.is_empty() { 1.0 - none } else { sum };
        for (slot, hull) in common {
            let before = self.column(slot);
            let spread = Spread {
                distinct: hull.distinct.min(before.distinct),
                domain: hull.domain.min(before.domain),
                key_size: before.key_size,
                ..hull
            };
            self.narrowed.push((slot, spread));
        }
        share
    }

    fn among(&mut self, operand: &Rex, list: &[Rex]) -> f64 {
        let is_string = operand.ty().is_string();
        self.narrow(operand, |spread| {
            let value = |item: &Rex| quoted_moment(item).or_else(|| item.as_literal().cloned());
            let share: f64 =
                list.iter().map(|item| equal(spread, value(item).as_ref(), is_string)).sum();
            let positions = list.iter().map(|item| value(item).as_ref().and_then(position));
            let hull = positions.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), at| {
                (low.min(at.unwrap_or(spread.low)), high.max(at.unwrap_or(spread.high)))
            });
            (spread.low, spread.high) = hull;
            spread.domain = spread.domain.min(list.len().max(1) as f64);
            spread.distinct = spread.distinct.min(spread.domain);
            (spread.guessed, spread.detail) = (false, None);
            share.min(1.0)
        })
    }

    fn compare(&mut self, op: Op, left: &Rex, right: &Rex) -> f64 {
        let (a, b) = (self.spread(left), self.spread(right));
        let fixed = |spread: &Spread| spread.source.label == u32::MAX && spread.domain <= 1.0;
        let (operand, bound, at, below) = match (fixed(&a), fixed(&b)) {
            (_, true) => (left, right, b.low, matches!(op, Op::Lt | Op::LtEq)),
            (true, false) => (right, left, a.low, matches!(op, Op::Gt | Op::GtEq)),
            (false, false) => {
                let known = (1.0 - a.nulls) * (1.0 - b.nulls);
                if op != Op::Eq {
                    return known * UNKNOWN;
                }
                if a.equal != 0 && a.equal == b.equal {
                    return known;
                }
                let common = common_domain([&a, &b].into_iter());
                return known / join_values(&a, common).max(join_values(&b, common));
            }
        };
        if op == Op::Eq {
            return self.among(operand, std::slice::from_ref(bound));
        }
        let is_time = operand.ty().is_instant();
        let (strict, bias) = (matches!(op, Op::Lt | Op::Gt), self.bias);
        let is_guess = !(at.is_finite() && self.spread(operand).has_range());
        self.has_guessed |= is_guess;
        self.narrow(operand, |spread| {
            let mut share = bounded(spread, at, below, strict);
            if is_guess && is_time && at.is_finite() && spread.has_range() {
                share = ((spread.high - spread.low).max(1.0) / HISTORY / INEQUALITY).min(1.0);
            }
            // A short range of whole numbers keeps no more rows than a list of them would.
            if is_guess && operand.ty().is_integer() && at.is_finite() && spread.has_range() {
                share =
                    share.min((spread.high - spread.low).max(1.0) / GUESSED_VALUES / INEQUALITY);
            }
            let share = if is_guess { share.powf(bias) } else { share };
            spread.domain = (spread.domain * share).max(1.0);
            spread.distinct = (spread.distinct * share).max(1.0);
            share
        })
    }
}

/// The number of values that columns which are equated draw on together.
pub(super) fn common_domain<'a>(members: impl Iterator<Item = &'a Spread> + Clone) -> f64 {
    let (low, high) = members.clone().fold((f64::NEG_INFINITY, f64::INFINITY), |range, member| {
        (member.low.max(range.0), member.high.min(range.1))
    });
    // A calendar covers centuries and its facts a few years. Only the overlap counts, since filters
    // on such a table are written to hit the facts.
    let overlapping = |member: &Spread| {
        let width = member.high - member.low;
        let overlaps = member.has_range() && width > 0.0 && high > low;
        member.domain * if overlaps { (high - low) / width } else { 1.0 }
    };
    let known = members.clone().filter(|member| !member.guessed).map(overlapping).reduce(f64::max);
    // Without statistics, the smallest relation is taken to hold the key.
    known.or_else(|| members.map(|member| member.domain).reduce(f64::min)).unwrap_or(1.0).max(1.0)
}

/// A row equals a given row of a member with fewer values once in this many times.
pub(super) fn join_values(member: &Spread, common: f64) -> f64 {
    if member.guessed { common } else { member.distinct.max(common) }
}

/// The share of the values of `spread` that equal a constant.
fn equal(spread: &Spread, value: Option<&Value>, is_string: bool) -> f64 {
    let values = if spread.guessed { spread.domain.min(GUESSED_VALUES) } else { spread.domain };
    let Some(value) = value else { return 1.0 / values };
    // Strings' positions are too coarse to rule a value out.
    let outside = |at| !is_string && (at < spread.low || at > spread.high);
    if value.is_null() || position(value).is_some_and(outside) {
        return 0.01 / values;
    }
    let Some(known) = spread.statistics().filter(|known| !known.most_common.is_empty()) else {
        return 1.0 / values;
    };
    let rows = known_rows(spread, known);
    if let Some((_, count)) = known.most_common.iter().find(|(common, _)| common == value) {
        return count / rows;
    }
    let rest = 1.0 - known.most_common.iter().map(|(_, count)| count / rows).sum::<f64>();
    rest.max(0.0) / (values - known.most_common.len() as f64).max(1.0)
}

/// The rows of the column's table in which it is not NULL.
fn known_rows(spread: &Spread, known: &ColumnStatistics) -> f64 {
    (spread.source.domain - known.nulls.unwrap_or(0.0)).max(1.0)
}

/// The share of the values of `spread` that lie below, or above, `at`. Moves that end of its range.
fn bounded(spread: &mut Spread, at: f64, below: bool, strict: bool) -> f64 {
    if !at.is_finite() {
        return INEQUALITY;
    }
    let (low, high) = (spread.low, spread.high);
    if !spread.has_range() {
        let end = if below { &mut spread.high } else { &mut spread.low };
        let repeated = end.is_finite();
        *end = if below { end.min(at) } else { end.max(at) };
        let share = if below && at < ANCIENT { 0.001 } else { INEQUALITY };
        return if repeated { 1.0 } else { share };
    }
    // The values are taken to be evenly spaced, each with a cell of one step around it.
    let step = if high > low { (high - low) / (spread.domain - 1.0).max(1.0) } else { 1e-6 };
    let inward = if strict { step } else { 0.0 };
    let kept = if below { (low, high.min(at - inward)) } else { (low.max(at + inward), high) };
    let weight = |(from, to): (f64, f64)| {
        let (from, to) = (from - step / 2.0, to + step / 2.0);
        spread.statistics().map_or(to - from, |known| weight_between(spread, known, from, to))
    };
    let share = weight(kept) / weight((low, high));
    if kept.0 <= kept.1 {
        (spread.low, spread.high) = kept;
    }
    share.clamp(0.1 / spread.domain, 1.0)
}

/// The share of a table column's values between two positions, by its histogram and common values.
fn weight_between(spread: &Spread, known: &ColumnStatistics, from: f64, to: f64) -> f64 {
    let rows = known_rows(spread, known);
    let (mut inside, mut rest) = (0.0, 1.0);
    for (value, count) in &known.most_common {
        rest -= count / rows;
        if position(value).is_some_and(|at| from <= at && at <= to) {
            inside += count / rows;
        }
    }
    let bounds: Vec<f64> = match &known.histogram[..] {
        [] | [_] => known.min.iter().chain(&known.max).filter_map(position).collect(),
        bounds => bounds.iter().filter_map(position).collect(),
    };
    let covered = |bucket: &[f64]| match bucket[1] - bucket[0] {
        width if width > 0.0 => ((to.min(bucket[1]) - from.max(bucket[0])) / width).max(0.0),
        _ => f64::from(from <= bucket[0] && bucket[0] <= to),
    };
    let buckets = bounds.len().saturating_sub(1).max(1) as f64;
    inside + f64::max(rest, 0.0) * bounds.windows(2).map(covered).sum::<f64>() / buckets
}

/// The share of the values of `text` that match a LIKE pattern.
fn like(text: &mut Spread, pattern: &Rex, bias: f64) -> f64 {
    let Some(value @ Value::String(pattern)) = pattern.as_literal() else {
        return 0.1f64.powf(bias);
    };
    if !pattern.contains(['%', '_']) {
        return equal(text, Some(value), true);
    }
    // The first few characters of each fixed part do most of the filtering.
    let parts = pattern.split('%').filter(|part| !part.is_empty());
    let share: f64 = parts.map(|part| 0.55f64.powi(part.len().min(5) as i32)).product();
    share.max(0.001).powf(bias).max(1.0 / text.domain)
}
