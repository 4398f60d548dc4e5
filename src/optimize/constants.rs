//! Keeps an engine from raising an error while it plans.
//!
//! Engines compute calls on constants ahead of time. If putting constants in for columns has made a
//! call that fails, the query would fail even where no row reaches it.

use crate::eval::{self, EvalError};
use crate::plan::{Attribute, Rel, RelKind, Rex, RexKind, SubqueryKind, Values};
use crate::tree::TreeNode;

/// Hides an operand of each failing call on constants in a subquery, unless `input` has that call too.
pub(super) fn defer_failures(plan: &Rel, input: &Rel) -> Rel {
    let expressions = input.preorder_with_subqueries().flat_map(Rel::expressions);
    let written: Vec<&Rex> = expressions.flat_map(Rex::preorder).filter(|it| fails(it)).collect();
    plan.transform_all_expressions_with_subqueries(|call| {
        if !fails(call) || written.contains(&call) {
            return None;
        }
        let mut operands = call.operands().to_vec();
        let first = operands.first_mut()?;
        let columns = vec![Attribute::new("value", first.ty())];
        let row = Rel::new(RelKind::Values(Values { columns, rows: vec![vec![first.clone()]] }));
        *first = Rex::new(RexKind::Subquery(SubqueryKind::Scalar, Vec::new(), row), first.ty());
        Some(call.with_new_children(operands))
    })
}

fn fails(call: &Rex) -> bool {
    let RexKind::Call(op, args) = call.kind() else { return false };
    let values: Option<Vec<_>> = args.iter().map(|arg| arg.as_literal().cloned()).collect();
    let types: Vec<_> = args.iter().map(Rex::ty).collect();
    let result = values.map(|values| eval::apply(*op, &values, &types, call.ty()));
    matches!(result, Some(Err(EvalError::Failed(_))))
}
