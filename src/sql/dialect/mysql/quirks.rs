//! The statements on which MySQL may give something else than their plans do.

use super::types::{self, is_text};
use super::{dates, models};
use crate::plan::{AggFunc, DataType, Op, Rel, RelKind, Rex, RexKind, SetKind, SubqueryKind};
use crate::sql::dialect::typing::Site;
use crate::tree::TreeNode;

pub(super) fn has_any(plan: &Rel, site: &dyn Site) -> bool {
    let has = |test: fn(&Rel) -> bool| plan.preorder_with_subqueries().any(test);
    plan.preorder_with_subqueries().any(|node| has_quirk(node, site))
        // Whether a call sees the order of a derived table depends on the engine's plan.
        || plan.has_observer_of_order(is_unsettled)
        // The least or greatest label of an enum is its position in a sort, and where a number is wanted.
        || (has(picks_label) && (has(reads_text_as_number) || has(sorts_text)))
}

fn picks_label(node: &Rel) -> bool {
    let RelKind::Aggregate(groups) = node.kind() else { return false };
    groups.calls.iter().map(|call| &call.value).any(|call| {
        call.func.is_extreme() && call.args[0].exists(|it| types::labels(it.ty()).is_some())
    })
}

fn reads_text_as_number(node: &Rel) -> bool {
    let converts = |it: &Rex| models::called(it, models::TEXT_AS_DOUBLE).is_some();
    node.expressions().any(|it| it.exists(converts))
}

fn sorts_text(node: &Rel) -> bool {
    let keys = match node.kind() {
        RelKind::Sort(it) => Vec::from_iter(&it.keys),
        RelKind::Window(it) => it.calls.iter().flat_map(|it| &it.value.order).collect(),
        RelKind::Aggregate(it) => it.calls.iter().flat_map(|it| &it.value.order).collect(),
        _ => Vec::new(),
    };
    keys.iter().any(|key| is_text(key.expr.ty()))
}

/// Whether a grouping without calls has a HAVING on a column that is not selected. DISTINCT may then
/// come before that test.
fn has_late_having(select: &Rel) -> bool {
    let RelKind::Project(list) = select.kind() else { return false };
    let RelKind::Filter(having) = list.input.kind() else { return false };
    matches!(having.input.kind(), RelKind::Aggregate(it) if it.calls.is_empty())
        && !having.condition.references().iter().all(|read| {
            list.columns.iter().any(|it| it.value.as_column().is_some_and(|it| it.id == read.id))
        })
}

/// Whether an operator has GROUP_CONCAT or the like, or a window whose own keys leave ties.
fn is_unsettled(node: &Rel) -> bool {
    match node.kind() {
        RelKind::Aggregate(it) => {
            it.calls.iter().any(|it| matches!(it.value.func, AggFunc::User(_)))
        }
        RelKind::Window(it) => it.calls.iter().any(|call| {
            let keys =
                call.value.partition.iter().chain(call.value.order.iter().map(|it| &it.expr));
            let keys = keys.filter_map(Rex::as_column).collect();
            !it.input.unique_keys().iter().any(|key| key.is_subset(&keys))
        }),
        _ => false,
    }
}

/// Whether the engine may give something else than this operator does.
fn has_quirk(node: &Rel, site: &dyn Site) -> bool {
    let is_enum = |ty| types::labels(ty).is_some();
    let in_subquery = |it: &Rex| match it.kind() {
        // An enum comes out as a string.
        RexKind::Subquery(SubqueryKind::Scalar, ..) => is_enum(it.ty()),
        // A correlated NOT IN of a row loses rows.
        RexKind::Call(Op::Not, test) => {
            test[0].operands().len() > 1
                && test[0].subquery().is_some_and(|plan| !plan.free_attributes().is_empty())
        }
        _ => false,
    };
    // Over no row, a merged derived table's expression is computed from NULLs.
    let is_computed = |source: &Rex| {
        source.as_column().is_none()
            && source.as_literal().is_none_or(|it| !it.is_null())
            && source.references().iter().all(|it| !it.name.is_empty())
    };
    // Later functions would take a moved date that comes out of it for one of the calendar.
    let may_be_zero = |ty: DataType, operands: &[Rex]| {
        types::is_moment(ty) && operands.iter().any(|it| dates::is_moved(it, site))
    };
    let own = match node.kind() {
        // Version 8.4 gives wrong rows for many of these.
        RelKind::SetOp(set) => set.kind != SetKind::Union,
        // It may be computed once for all outer rows.
        RelKind::With(it) => !it.definition.free_attributes().is_empty(),
        RelKind::Aggregate(it) if it.calls.is_empty() && has_late_having(&it.input) => true,
        RelKind::Window(it) => it.calls.iter().any(|call| {
            is_enum(call.attribute.ty) || may_be_zero(call.attribute.ty, &call.value.args)
        }),
        RelKind::Aggregate(it)
            if it.calls.iter().any(|call| may_be_zero(call.attribute.ty, &call.value.args)) =>
        {
            true
        }
        RelKind::Aggregate(it) if it.keys.is_empty() => (it.calls.iter())
            .filter(|call| call.value.func == AggFunc::AnyValue)
            .any(|call| site.sources(&call.value.args[0]).iter().any(is_computed)),
        _ => false,
    };
    own || node.expressions().any(|it| it.has_subquery() && it.exists(in_subquery))
}
