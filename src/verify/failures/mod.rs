//! Where a plan can fail. Two plans that are equal wherever neither fails, and that have the same
//! sites, also fail on the same databases.
//!
//! A site is a hash of what a call computes from which columns, under which guards and on which
//! rows. Fingerprints hold these hashes, so they are made of the words of the stored plan format.

mod expressions;
mod operators;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::egraph::ir::mix;
use crate::plan::effects::Effects;
use crate::plan::range::Ranges;
use crate::plan::{Builder, CteId, ExprId, Rel, RelKind, Rex};

/// What can go wrong in an expression, the lesser first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Risk {
    /// A scalar subquery, which fails only if it may have several rows.
    ManyRows,
    Error,
}

/// The sites of one plan, each with the expression that it is about.
#[derive(Default)]
pub(crate) struct Failures(BTreeMap<(Risk, u64), Rex>);

impl Failures {
    pub fn of(rel: &Rel) -> Self {
        let mut walk = Walk { ranges: Ranges::within(rel), ..Walk::default() };
        walk.plan(rel);
        // Equal results may come from different rows of a table that is read twice.
        if walk.rereads {
            walk.close(0, 0);
        }
        for (call, _) in std::mem::take(&mut walk.open) {
            walk.site(call, call);
        }
        // An engine does not compute a column that nothing reads.
        for (column, at) in rel.output().iter().zip(0..) {
            walk.guard(mix(word("output"), at), [walk.source(column)]);
        }
        walk.found
    }

    /// `many_rows` says that a scalar subquery may have several rows.
    pub fn sites(&self, many_rows: bool) -> impl Iterator<Item = (u64, &Rex)> {
        self.0
            .iter()
            .filter(move |(key, _)| many_rows || key.0 == Risk::Error)
            .map(|(key, rex)| (key.1, rex))
    }

    /// The expressions at the sites that `other` lacks.
    pub fn beyond<'a>(&'a self, other: &'a Self, many_rows: bool) -> impl Iterator<Item = &'a Rex> {
        let shared: BTreeSet<u64> = other.sites(many_rows).map(|site| site.0).collect();
        self.sites(many_rows).filter(move |site| !shared.contains(&site.0)).map(|site| site.1)
    }
}

fn word(text: &str) -> u64 {
    text.bytes().map(u64::from).fold(text.len() as u64, mix)
}

fn unordered(hashes: impl IntoIterator<Item = u64>) -> u64 {
    hashes.into_iter().fold(0, u64::wrapping_add)
}

/// A hash of a plan's tables, groups and limits, and what is worst in it.
#[derive(Clone, Default)]
struct Outline {
    hash: u64,
    /// Something that can fail, and whether by more than an overflow.
    worst: Option<(bool, Rex)>,
}

impl Outline {
    fn absorb(&mut self, other: Self) {
        *self = Self {
            hash: self.hash.wrapping_add(other.hash),
            worst: self.worst.take().into_iter().chain(other.worst).max_by_key(|it| it.0),
        };
    }
}

/// The hashes of a failure and of the conditions before it.
type Open = (u64, u64);

#[derive(Default)]
struct Walk {
    found: Failures,
    /// The expression that each failure's hash stands for.
    names: FxHashMap<u64, Rex>,
    /// For a value that is computed from something worse than an overflow, the risk and its cause.
    risks: FxHashMap<u64, (Risk, Rex)>,
    /// For a value that is computed from calls that can overflow, their hash and one of them.
    overflows: FxHashMap<u64, (u64, Rex)>,
    /// The failures after which no row has been discarded yet. Those that stay open run on just
    /// the rows of the result, however these were found.
    open: Vec<Open>,
    /// A hash of the conditions below the operator at hand.
    conditions: u64,
    /// Of the operator at hand, as far as it has been walked.
    outline: Outline,
    ranges: Ranges,
    /// What each column is computed from.
    sources: FxHashMap<ExprId, u64>,
    /// Each CTE's definition, and how often it has been read.
    definitions: FxHashMap<CteId, (Rel, u64)>,
    /// How often each table has been read.
    scans: FxHashMap<u64, u64>,
    /// Whether some table or CTE has been read twice.
    rereads: bool,
    /// For each call, its hash and whether something in it can fail.
    calls: FxHashMap<usize, (Option<u64>, bool)>,
    /// For each plan, its conditions, its outline, and the failures that are open at its top.
    seen: FxHashMap<usize, (u64, Outline, Vec<Open>)>,
}

impl Walk {
    fn site(&mut self, hash: u64, call: u64) {
        self.found.0.entry((Risk::Error, hash)).or_insert_with(|| self.names[&call].clone());
    }

    /// Notes something that can fail on the rows of the operator at hand.
    fn failure(&mut self, call: u64, rex: &Rex) {
        self.names.insert(call, rex.clone());
        self.open.push((call, self.conditions));
    }

    /// Notes what a call, which computes `value` from `operands`, can do.
    fn call(&mut self, value: u64, operands: &[u64], effects: Effects, rex: impl Fn() -> Rex) {
        if effects.can_fail() {
            self.failure(value, &rex());
            self.outline.absorb(Outline { hash: 0, worst: Some((effects.fails, rex())) });
        }
        self.inherit(value, operands);
        if effects.fails {
            self.risks.insert(value, (Risk::Error, rex()));
        } else if effects.overflows {
            self.overflows.insert(value, (value, rex()));
        }
    }

    /// Notes that computing `value` means computing `operands`.
    fn inherit(&mut self, value: u64, operands: &[u64]) -> u64 {
        self.risks.extend(self.risk(operands.iter().copied()).map(|risk| (value, risk)));
        let causes = operands.iter().filter_map(|it| self.overflows.get(it).cloned());
        let cause = causes.reduce(|(a, rex), (b, _)| (a.wrapping_add(b), rex));
        self.overflows.extend(cause.map(|cause| (value, cause)));
        value
    }

    fn risk(&self, values: impl IntoIterator<Item = u64>) -> Option<(Risk, Rex)> {
        values
            .into_iter()
            .filter_map(|value| self.risks.get(&value))
            .max_by_key(|risk| risk.0)
            .cloned()
    }

    /// Notes something that decides whether these values are computed at all.
    fn guard(&mut self, hash: u64, values: impl IntoIterator<Item = u64> + Clone) {
        self.guard_errors(hash, values.clone());
        self.guard_overflows(hash, values);
    }

    fn guard_errors(&mut self, hash: u64, values: impl IntoIterator<Item = u64>) {
        if let Some((risk, cause)) = self.risk(values) {
            self.found.0.insert((risk, hash), cause);
        }
    }

    fn guard_overflows(&mut self, hash: u64, values: impl IntoIterator<Item = u64>) {
        for (cause, rex) in values.into_iter().filter_map(|it| self.overflows.get(&it)) {
            self.found.0.insert((Risk::Error, mix(hash, *cause)), rex.clone());
        }
    }

    /// Notes that an operator needs these values, whether or not anything above it does.
    fn needs(&mut self, how: u64, values: Vec<u64>) {
        values.iter().for_each(|&value| self.guard_errors(mix(how, value), [value]));
        self.guard_overflows(how, values);
    }

    fn outputs<'a>(&self, plans: impl IntoIterator<Item = &'a Rel>) -> Vec<u64> {
        plans.into_iter().flat_map(Rel::output).map(|column| self.source(column)).collect()
    }

    /// Tells a plan's columns from the same columns of other rows.
    fn set_apart(&mut self, rel: &Rel, mark: u64) {
        for (column, source) in rel.output().iter().zip(self.outputs([rel])) {
            let marked = self.inherit(mix(source, mark), &[source]);
            self.sources.insert(column.id, marked);
        }
    }
}

/// The conjuncts of one WHERE or ON may be reordered, so one that can fail may run on one input of
/// its join before the other has turned out to be empty.
pub(crate) fn has_fallible_join_condition(plan: &Rel) -> bool {
    let is_product = |node: &Rel| match node.kind() {
        RelKind::Join(join) | RelKind::Correlate(join) => join.condition.is_true(),
        _ => false,
    };
    plan.preorder_with_subqueries().any(|node| match node.kind() {
        RelKind::Filter(filter) => is_product(&filter.input) && has_fallible_condition(node),
        _ => has_fallible_condition(node),
    })
}

/// Whether an operator is a filter or join whose condition can fail.
pub(crate) fn has_fallible_condition(node: &Rel) -> bool {
    let alone = |condition: &Rex| {
        Builder::values(&["condition"], [vec![condition.clone().into()]]).partial()
    };
    matches!(node.kind(), RelKind::Filter(_) | RelKind::Join(_) | RelKind::Correlate(_))
        && node
            .expressions()
            .flat_map(alone)
            .any(|it| Failures::of(&it).sites(false).next().is_some())
}
