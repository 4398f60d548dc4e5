//! Which of a table's indexes some conditions can use, and which order each gives.

use super::live::Usage;
use super::operators::ascending;
use crate::cost::scope::Scope;
use crate::cost::selectivity::{ARRAY_LENGTH, IN_ARRAY, is_containment};
use crate::plan::{DataType, Func, Index, IndexMethod, Op, Rex, RexKind, Scan, SortKey, Value};
use crate::tree::{TreeNode, grow};

/// How a condition bounds an indexed value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Bound {
    /// To one value.
    Fixed,
    /// To so many.
    Listed(usize),
    Range,
    Contains,
}

/// How likely a range is to be narrow where statistics do not tell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Guess {
    /// There is no such range, or it is all before some time.
    #[default]
    None,
    Hoped,
    /// It starts near the present.
    Likely,
}

/// The entries of an index that some conditions lead to.
#[derive(Default)]
pub(super) struct Search<'r> {
    pub used: Vec<&'r Rex>,
    pub descents: f64,
    pub share: f64,
    pub guess: Guess,
    /// The share of the entries that come before the first that passes.
    pub skipped: f64,
}

/// One table's columns and indexes, in the terms of a scan.
pub(super) struct Access<'a> {
    pub scope: Scope<'a>,
    pub indexes: &'a [Index],
    pub seeks_rows: bool,
}

/// A table's indexes and those of its keys, over the columns of one scan. One that starts with a
/// column that the plan never reads is of no use, unless it is partial.
pub(super) fn indexes(scan: &Scan, usage: &Usage) -> Vec<Index> {
    let declared = scan.table.indexes.iter().filter_map(|index| {
        let translate = |rex: &Rex| index.over(&scan.columns, rex);
        let first = translate(&index.keys.first()?.expr);
        let is_idle = first.as_column().is_some_and(|column| !usage.reads(column));
        (!is_idle || index.condition.is_some()).then_some(())?;
        let keys = index.keys.iter().map(|key| SortKey { expr: translate(&key.expr), ..*key });
        Some(Index {
            condition: index.condition.as_ref().map(translate),
            included: index.included.clone(),
            ..Index::new(index.method, Vec::new(), keys.collect())
        })
    });
    let keys = scan.table.unique.iter();
    let keys = keys.filter(|key| key.first().is_some_and(|at| usage.reads(&scan.columns[*at])));
    let of_key = |key: &Vec<usize>| {
        let column = |at: &usize| ascending(&Rex::column(&scan.columns[*at]));
        Index::new(IndexMethod::Ordered, Vec::new(), key.iter().map(column).collect())
    };
    declared.chain(keys.map(of_key)).collect()
}

impl Access<'_> {
    /// The share of rows that pass all the conditions.
    pub fn share(&mut self, filters: &[&Rex]) -> f64 {
        let share = filters.iter().map(|filter| self.scope.apply(filter)).product();
        self.scope.narrowed.clear();
        share
    }

    /// Whether some condition leaves `key` one value.
    pub fn is_fixed(&self, key: &Rex, filters: &[&Rex]) -> bool {
        filters.iter().any(|it| self.bound(it, key) == Some(Bound::Fixed))
    }

    /// What a condition says of `key`, if it compares just that with values from outside the table.
    fn bound(&self, filter: &Rex, key: &Rex) -> Option<Bound> {
        if filter == key || filter.as_call(Op::Not).is_some_and(|it| it[0] == *key) {
            return Some(Bound::Fixed);
        }
        // A scan starts at the first fields of a row, and the others only help.
        if let Some(rows) = filter.as_row_comparison() {
            let [low, high] = &rows.pairs[0];
            let is_at = |own, other| is_key(own, key) && self.scope.inputs_of(other) == 0;
            return (self.seeks_rows && (is_at(low, high) || is_at(high, low)))
                .then_some(Bound::Range);
        }
        let RexKind::Call(op, args) = filter.kind() else { return None };
        if *op == Op::Not && args[0].as_call(Op::Func(Func::Precedes)).is_some() {
            return self.bound(&args[0], key);
        }
        let at = args.iter().position(|arg| is_key(arg, key))?;
        // An integer that meets a decimal is converted, and so hidden from its index.
        let converts = |other: &Rex| {
            key.ty().is_integer() && other.ty().is_number() && !other.ty().is_integer()
        };
        let is_given = |(other, arg): (usize, &Rex)| {
            other == at || (self.scope.inputs_of(arg) == 0 && !arg.is_volatile() && !converts(arg))
        };
        args.iter().enumerate().all(is_given).then_some(())?;
        match op {
            Op::Eq | Op::IsNull => Some(Bound::Fixed),
            Op::In if at == 0 => Some(Bound::Listed(args.len() - 1)),
            Op::Lt | Op::LtEq | Op::Gt | Op::GtEq | Op::IsNotNull => Some(Bound::Range),
            Op::Func(Func::Precedes) => Some(Bound::Range),
            Op::User(_) if at == 0 && op.name() == IN_ARRAY => Some(Bound::Listed(ARRAY_LENGTH)),
            Op::User(_) if at == 0 && op.name() == "{} BETWEEN {} AND {}" => Some(Bound::Range),
            Op::Like if at == 0 && has_prefix(&args[1]) => Some(Bound::Range),
            Op::Like | Op::Func(Func::ILike) => Some(Bound::Contains),
            _ => is_containment(*op).then_some(Bound::Contains),
        }
    }

    /// `None` if the index may lack rows that pass.
    pub fn search<'r>(&mut self, index: &Index, filters: &[&'r Rex]) -> Option<Search<'r>> {
        let (mut used, mut descents, mut guess, mut skipped) = (Vec::new(), 1.0, Guess::None, 0.0);
        for part in index.condition.iter().flat_map(Rex::conjuncts) {
            let implies = |filter: &&&Rex| {
                let tested =
                    part.as_call(Op::IsNotNull).filter(|_| filter.as_call(Op::IsNull).is_none());
                is_same_test(filter, part)
                    || tested.is_some_and(|it| self.bound(filter, &it[0]).is_some())
            };
            used.push(*filters.iter().find(implies)?);
        }
        for key in &index.keys {
            let (mut goes_on, before) = (index.method == IndexMethod::Inverted, used.len());
            for filter in filters {
                match (index.method, self.bound(filter, &key.expr)) {
                    (IndexMethod::Inverted, Some(Bound::Contains)) => descents += 5.0,
                    (IndexMethod::Inverted, _) => continue,
                    (_, Some(Bound::Fixed)) => goes_on = true,
                    (_, Some(Bound::Listed(count))) => {
                        (goes_on, descents) = (true, descents * count as f64)
                    }
                    (IndexMethod::Ordered, Some(Bound::Range)) => {
                        guess = guess.max(self.guess(filter, &key.expr))
                    }
                    _ => continue,
                }
                used.push(filter);
            }
            // An OR of ranges cannot start the scan, and the rows that pass it lie together.
            if !goes_on && used.len() == before {
                let bounds = |arm: &Rex| {
                    arm.conjuncts().iter().any(|it| self.bound(it, &key.expr).is_some())
                };
                let ranges = filters
                    .iter()
                    .find(|it| it.as_call(Op::Or).is_some_and(|arms| arms.iter().all(bounds)));
                skipped = ranges.map_or(0.0, |ranges| 1.0 - self.share(&[ranges]));
            }
            if !goes_on {
                break;
            }
        }
        Some(Search { share: self.share(&used), used, descents, guess, skipped })
    }

    fn guess(&self, filter: &Rex, key: &Rex) -> Guess {
        let (low, high) = match (filter.kind(), filter.operands()) {
            (RexKind::Call(Op::Lt | Op::LtEq, _), [low, high]) => (low, high),
            (RexKind::Call(Op::Gt | Op::GtEq, _), [high, low]) => (low, high),
            _ => return Guess::None,
        };
        let is_known = [low, high].iter().all(|it| self.scope.spread(it).has_range());
        let is_present = |rex: &Rex| {
            matches!(
                rex.kind(),
                RexKind::Call(Op::Func(Func::CurrentDate | Func::CurrentTimestamp), _)
            )
        };
        if is_known || (key.ty().is_instant() && is_key(low, key)) {
            Guess::None
        } else if low.exists(is_present) {
            Guess::Likely
        } else {
            Guess::Hoped
        }
    }

    /// The entries of the best index for each arm of an OR, if each has one.
    pub fn search_arms<'r>(&mut self, filter: &'r Rex, all: &[&'r Rex]) -> Option<Search<'r>> {
        let mut sum = Search::default();
        for arm in filter.as_call(Op::Or)? {
            let own = arm.conjuncts();
            let known = [&own[..], all].concat();
            let mut searches: Vec<Search> =
                self.indexes.iter().filter_map(|it| self.search(it, &known)).collect();
            searches.retain(|search| search.used.iter().any(|it| own.contains(it)));
            searches.extend(own.iter().filter_map(|it| grow(|| self.search_arms(it, all))));
            let best = searches.into_iter().min_by(|a, b| a.share.total_cmp(&b.share))?;
            (sum.descents, sum.share) = (sum.descents + best.descents, sum.share + best.share);
            sum.guess = sum.guess.max(best.guess);
        }
        Some(sum)
    }

    /// How many of the sort keys an index follows, read forward or backward.
    pub fn sorted_keys(&self, index: &Index, filters: &[&Rex], order: &[&SortKey]) -> usize {
        let is_free = |key: &&SortKey| !self.is_fixed(&key.expr, filters);
        let keys =
            index.keys.iter().filter(|_| index.method == IndexMethod::Ordered).filter(is_free);
        let mut backward = None;
        let follows = |(own, wanted): &(&SortKey, &&SortKey)| {
            let turned = own.descending != wanted.descending;
            let (expr, is_default) = match wanted.expr.as_call(Op::Func(Func::EngineOrder)) {
                Some(operands) => (&operands[0], true),
                None => (&wanted.expr, false),
            };
            own.expr.is_indexed_as(expr)
                && *backward.get_or_insert(turned) == turned
                && (is_default || (own.nulls_first != wanted.nulls_first) == turned)
        };
        keys.zip(order).take_while(follows).count()
    }
}

/// Whether an operand of a comparison is `key`, or `key` at a wider type that the same index compares.
fn is_key(operand: &Rex, key: &Rex) -> bool {
    let (from, to) = (key.ty(), operand.ty());
    let is_wider = to.is_instant() && DataType::common(from, to) == Some(to);
    operand.is_indexed_as(key)
        || (is_wider && operand.as_call(Op::Cast).is_some_and(|it| it[0].is_indexed_as(key)))
}

fn is_same_test(a: &Rex, b: &Rex) -> bool {
    let is_swapped =
        |(a, b): (&[Rex], &[Rex])| a.iter().rev().zip(b).all(|(a, b)| a.is_indexed_as(b));
    a.is_indexed_as(b) || a.as_call(Op::Eq).zip(b.as_call(Op::Eq)).is_some_and(is_swapped)
}

fn has_prefix(pattern: &Rex) -> bool {
    matches!(pattern.as_literal(), Some(Value::String(text)) if !text.starts_with(['%', '_']))
}
