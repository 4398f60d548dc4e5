//! Plans that are right, but that no SQL text would keep so.

use crate::plan::{DataType, Op, Rel, Rex, RexKind, Value};
use crate::tree::TreeNode;

fn any_expression(plan: &Rel, test: impl Fn(&Rex) -> bool) -> bool {
    let mut expressions = plan.preorder_with_subqueries().flat_map(Rel::expressions);
    expressions.any(|root| root.exists(&test))
}

/// Whether a plan may turn a NUMERIC into text, which shows its trailing zeros.
pub(super) fn prints_numeric(plan: &Rel) -> bool {
    any_expression(plan, |rex| {
        matches!(rex.kind(), RexKind::Call(Op::Cast | Op::User(_), _))
            && (rex.ty().is_string() || rex.ty().is_opaque())
            && rex.operands().iter().any(|operand| operand.ty() == DataType::Numeric)
    })
}

/// Whether a plan has a NUMERIC that may stand for an equal one with other trailing zeros.
pub(super) fn makes_numeric(plan: &Rel) -> bool {
    any_expression(plan, |rex| {
        rex.ty() == DataType::Numeric
            && (rex.as_literal().is_some_and(|value| !value.is_null())
                || rex.as_call(Op::Cast).is_some())
    })
}

/// Whether a plan has a constant outside the years that all engines can read.
pub(super) fn has_distant_date(plan: &Rel) -> bool {
    any_expression(plan, |rex| rex.as_literal().is_some_and(Value::is_distant_date))
}
