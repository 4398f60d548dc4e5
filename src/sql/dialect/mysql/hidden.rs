//! The hidden digits of a quotient, where it is up to MySQL's plan whether they count.
//!
//! A temporary table rounds them away. Such a value is marked as unsure, so that no witness rests on it and
//! no rewrite moves it. The mark holds a hash of what the plan follows from and of how the value is used,
//! so that it equals a mark in another statement only if both of these agree.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use rustc_hash::{FxHashMap, FxHashSet};

use super::models::{UNSURE, called};
use super::numbers::{as_quotient, integer, is_average, is_short, unrounded};
use super::types::FEWEST_SHOWN;
use crate::plan::DataType::Decimal;
use crate::plan::{AggFunc, Attribute, ExprId, Rel, RelKind, Rex, RexKind, SortKey, SubqueryKind};
use crate::sql::dialect::typing::Site;
use crate::tree::{TreeNode, grow};

type Columns = FxHashSet<ExprId>;

/// The statement with all its marks.
pub(super) fn mark(plan: Rel, site: &dyn Site) -> Rel {
    if !parts(&plan).any(|it| as_quotient(it).is_some()) {
        return plan;
    }
    let calls = Calls::of(&plan);
    let unsure = |held: &Rex, ty| site.opaque(UNSURE, vec![held.clone()], ty);
    let is_read = calls.reads_hidden_column(&plan);
    let plan = plan.transform_up_with_subqueries(|node| {
        let is_having = matches!(node.kind(), RelKind::Filter(it)
            if matches!(it.input.kind(), RelKind::Aggregate(_)));
        Some(node.transform_expressions_up(|it| match long(it) {
            Some(held) if is_read => Some(unsure(held, it.ty())),
            _ if called(it, UNSURE).is_some() || unrounded(it).is_some_and(is_mean) => None,
            _ => Some(it.map_children(|part| match calls.is_stored_first(part, it, is_having) {
                true => unsure(part, part.ty()),
                false => part.clone(),
            })),
        }))
    });
    let stamp = integer((circumstances(&plan) >> 1) as i64);
    plan.transform_all_expressions_with_subqueries(|it| {
        let held = called(it, UNSURE)?[0].clone();
        Some(site.opaque(UNSURE, vec![held, stamp.clone()], it.ty()))
    })
}

fn parts(plan: &Rel) -> impl Iterator<Item = &Rex> {
    plan.preorder_with_subqueries().flat_map(Rel::expressions).flat_map(Rex::preorder)
}

/// What is held of a value that may have more digits than it shows.
fn long(value: &Rex) -> Option<&Rex> {
    unrounded(value).filter(|held| !is_short(held))
}

fn is_mean(value: &Rex) -> bool {
    as_quotient(value).is_some_and(|(_, count, _)| is_average(count))
}

fn reads(value: &Rex, columns: &Columns) -> bool {
    !columns.is_empty() && value.references().iter().any(|it| columns.contains(&it.id))
}

/// The columns of the groups that this operator sorts or makes distinct, unless they come in that order.
fn sorted_groups(node: &Rel) -> Option<&[Attribute]> {
    let RelKind::Project(select) = node.children().next()?.kind() else { return None };
    let input = match select.input.kind() {
        RelKind::Filter(having) => &having.input,
        _ => &select.input,
    };
    let RelKind::Aggregate(groups) = input.kind() else { return None };
    let is_key = |(at, key): (usize, &SortKey)| {
        let item = select.columns.iter().find(|it| key.expr.as_column() == Some(&it.attribute));
        item.zip(groups.keys.get(at))
            .is_some_and(|(it, key)| it.value.as_column() == Some(&key.attribute))
    };
    let stores = match node.kind() {
        RelKind::Sort(it) => {
            groups.grouping_sets.is_some() || !it.keys.iter().enumerate().all(is_key)
        }
        kind => matches!(kind, RelKind::Aggregate(_)) && select.alias.is_none(),
    };
    (stores && !groups.keys.is_empty()).then(|| input.output())
}

/// The columns that a statement's calls give.
#[derive(Default)]
struct Calls {
    aggregates: Columns,
    windows: Columns,
    /// What a window's block stores before it computes the window.
    before_windows: Columns,
    /// What a block may store before its DISTINCT or ORDER BY.
    before_sorts: Columns,
}

impl Calls {
    fn of(plan: &Rel) -> Self {
        let mut calls = Self::default();
        for node in plan.preorder_with_subqueries() {
            calls
                .before_sorts
                .extend(sorted_groups(node).unwrap_or_default().iter().map(|it| it.id));
            match node.kind() {
                RelKind::Aggregate(it) => {
                    let own = it.calls.iter().filter(|it| it.value.func != AggFunc::AnyValue);
                    calls.aggregates.extend(own.map(|it| it.attribute.id));
                }
                RelKind::Window(it) => {
                    calls.windows.extend(it.calls.iter().map(|it| it.attribute.id));
                    calls.before_windows.extend(it.input.output().iter().map(|it| it.id));
                }
                _ => {}
            }
        }
        calls
    }

    /// Whether an operand with hidden digits may be computed and stored before the call that takes it is.
    fn is_stored_first(&self, operand: &Rex, call: &Rex, is_having: bool) -> bool {
        let lacks = |columns| reads(call, columns) && !reads(operand, columns);
        matches!(operand.ty(), Decimal(_, 9..))
            && called(operand, UNSURE).is_none()
            && !is_short(operand)
            && !operand.references().is_empty()
            && (lacks(&self.aggregates)
                || lacks(&self.windows)
                || (is_having && !reads(operand, &self.aggregates))
                || (is_mean(operand) && reads(operand, &self.before_windows))
                || (is_mean(operand) && !is_having && reads(operand, &self.before_sorts)))
    }

    /// The columns that follow from a value with hidden digits, and for each whether it is surely stored.
    fn hidden_columns(&self, plan: &Rel) -> FxHashMap<ExprId, bool> {
        let (mut hidden, mut definitions) = (FxHashMap::default(), FxHashMap::default());
        let mut copies: Vec<(&Attribute, &Attribute, bool)> = Vec::new();
        for node in plan.preorder_with_subqueries() {
            let (mut named, mut sources) = (&[][..], Vec::new());
            match node.kind() {
                RelKind::Project(it) => named = &it.columns,
                RelKind::Aggregate(it) => named = &it.keys,
                RelKind::With(it) => _ = definitions.insert(it.id, &it.definition),
                RelKind::CteRef(it) => sources.extend(definitions.get(&it.id).copied()),
                RelKind::SetOp(_) => sources.extend(node.children()),
                _ => {}
            }
            let pairs = sources.into_iter().flat_map(|it| node.output().iter().zip(it.output()));
            copies.extend(pairs.map(|(to, from)| (to, from, true)));
            for it in named {
                if long(&it.value).is_some() {
                    let is_stored =
                        reads(&it.value, &self.aggregates) || reads(&it.value, &self.windows);
                    hidden.insert(it.attribute.id, is_stored);
                }
                let inner = it.value.subquery().and_then(|plan| plan.output().first());
                let read = it.value.preorder().filter_map(Rex::as_column);
                copies.extend(read.map(|from| (&it.attribute, from, true)));
                copies.extend(inner.map(|from| (&it.attribute, from, false)));
            }
        }
        loop {
            let before = hidden.clone();
            for (to, from, stays) in copies.iter().rev() {
                if let Some(&is_stored) = hidden.get(&from.id) {
                    *hidden.entry(to.id).or_insert(true) &= is_stored && *stays;
                }
            }
            if hidden == before {
                return hidden;
            }
        }
    }

    /// Whether something may read the hidden digits of a derived table's column, or of a subquery's.
    fn reads_hidden_column(&self, plan: &Rel) -> bool {
        let hidden = self.hidden_columns(plan);
        let gives = |plan: &Rel| plan.output().iter().any(|it| hidden.contains_key(&it.id));
        let is_loose = |value: &Rex| match value.kind() {
            RexKind::Column(it) => hidden.get(&it.id) == Some(&false),
            RexKind::Subquery(SubqueryKind::Scalar, _, plan) => gives(plan),
            _ => false,
        };
        // A test of one derived table alone may be made before its rows are stored.
        let is_pushed = |test: &Rex| {
            let read = test.references();
            let is_table = |it: &Rel| matches!(it.kind(), RelKind::Project(_) | RelKind::CteRef(_));
            read.iter().any(|it| hidden.contains_key(&it.id))
                && !test.has_subquery()
                && (plan.preorder_with_subqueries())
                    .any(|it| is_table(it) && read.is_subset(&it.output_set()))
        };
        let by_operator = |node: &Rel| match node.kind() {
            RelKind::Filter(_) | RelKind::Join(_) | RelKind::Correlate(_) => {
                node.expressions().flat_map(Rex::conjuncts).any(is_pushed)
            }
            RelKind::Aggregate(it) => it.calls.iter().flat_map(|it| &it.value.args).any(is_loose),
            RelKind::Window(it) => it.calls.iter().flat_map(|it| &it.value.args).any(is_loose),
            _ => false,
        };
        let by_call = |call: &Rex| {
            call.operands().iter().any(is_loose)
                || matches!(call.kind(), RexKind::Subquery(SubqueryKind::Any(_), _, it) if gives(it))
        };
        plan.preorder_with_subqueries().any(by_operator) || parts(plan).any(by_call)
    }
}

/// A hash of the operators, conditions, keys and stored columns by which the engine picks its plan, and of
/// what is computed from any number that may have hidden digits.
fn circumstances(plan: &Rel) -> u64 {
    let scans = plan.preorder_with_subqueries().filter(|it| matches!(it.kind(), RelKind::Scan(_)));
    let stored: FxHashMap<ExprId, _> = (scans.enumerate())
        .flat_map(|(at, scan)| scan.output().iter().map(move |it| (it.id, (at, &*it.name))))
        .collect();
    let hash = |value: &Rex, is_whole| shape(value, is_whole, &stored);
    let state = &mut DefaultHasher::new();
    BTreeSet::from_iter(parts(plan).filter_map(|it| stored.get(&it.as_column()?.id))).hash(state);
    for node in plan.preorder_with_subqueries() {
        let uses = BTreeSet::from_iter(node.expressions().filter_map(|it| hash(it, false)));
        (discriminant(node.kind()), uses).hash(state);
        match node.kind() {
            RelKind::Scan(it) => it.table.name.hash(state),
            RelKind::Join(it) | RelKind::Correlate(it) => it.kind.hash(state),
            RelKind::SetOp(it) => (it.kind, it.all).hash(state),
            RelKind::Sort(it) => it.keys.iter().for_each(|key| key.descending.hash(state)),
            RelKind::Aggregate(it) => {
                // These make the engine sort its rows, where it would gather the groups in a table.
                let sorts = (it.calls.iter())
                    .any(|it| it.value.distinct || matches!(it.value.func, AggFunc::User(_)));
                (sorts, &it.grouping_sets).hash(state);
                it.keys.iter().for_each(|key| hash(&key.value, true).hash(state));
            }
            _ => {}
        }
        if !matches!(node.kind(), RelKind::Project(_) | RelKind::Aggregate(_)) {
            node.expressions().for_each(|it| hash(it, true).hash(state));
        }
    }
    state.finish()
}

/// A hash of a whole expression, or else only of the calls that lead to a number which may have hidden digits.
fn shape(value: &Rex, is_whole: bool, stored: &FxHashMap<ExprId, (usize, &str)>) -> Option<u64> {
    let source = value.as_column().and_then(|it| stored.get(&it.id));
    let may_hide = matches!(value.ty(), Decimal(_, FEWEST_SHOWN..))
        && source.is_none()
        && (value.as_column().is_some() || value.subquery().is_some());
    let state = &mut DefaultHasher::new();
    let mut counts = is_whole || may_hide || called(value, UNSURE).is_some();
    match value.kind() {
        RexKind::Call(op, _) => op.name().hash(state),
        kind => (discriminant(kind), source).hash(state),
    }
    for operand in value.operands() {
        let inner = grow(|| shape(operand, is_whole, stored));
        counts |= inner.is_some();
        (inner, operand.as_literal()).hash(state);
    }
    counts.then(|| state.finish())
}
