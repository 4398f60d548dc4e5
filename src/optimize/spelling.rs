//! Plans that are right, but that no SQL text would keep so.

use crate::plan::{DataType, Op, Rel, Rex, pattern};
use crate::tree::TreeNode;

fn any_expression(plan: &Rel, test: impl Fn(&Rex) -> bool) -> bool {
    let mut expressions = plan.preorder_with_subqueries().flat_map(Rel::expressions);
    expressions.any(|root| root.exists(&test))
}

/// Whether a plan casts a NUMERIC to text, which shows its trailing zeros.
pub(super) fn prints_numeric(plan: &Rel) -> bool {
    let prints = |rex: &Rex| {
        matches!(rex.as_call(Op::Cast), Some([from]) if from.ty() == DataType::Numeric)
            && rex.ty().is_string()
    };
    plan.tree_pattern_bits().contains(pattern::CAST) && any_expression(plan, prints)
}

/// Whether a plan has a NUMERIC that may stand for an equal one with other trailing zeros.
pub(super) fn makes_numeric(plan: &Rel) -> bool {
    any_expression(plan, |rex| {
        rex.ty() == DataType::Numeric
            && (rex.as_literal().is_some_and(|value| !value.is_null())
                || rex.as_call(Op::Cast).is_some())
    })
}
