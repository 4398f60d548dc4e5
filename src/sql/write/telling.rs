//! Engines bind some calls by the form of an operand, so a constant in the place of a column may choose
//! another overload, type or padding.

use rustc_hash::FxHashSet;

use crate::plan::{DataType, ExprId, Func, Op, Rel, RelKind, Rex, RexKind};
use crate::sql::Dialect;
use crate::sql::dialect::spec::Constants;
use crate::tree::{TreeNode, hash_of};

/// Whether a rewrite has added no kind of such an operand.
pub(super) fn keeps_forms(before: &Rel, after: &Rel, dialect: Dialect) -> bool {
    let found = telling_operands(after, dialect, &constant_columns(after));
    found.is_empty() || found.is_subset(&telling_operands(before, dialect, &FxHashSet::default()))
}

/// The columns for which the writer may write a constant.
fn constant_columns(plan: &Rel) -> FxHashSet<ExprId> {
    let (mut found, nodes) =
        (FxHashSet::default(), plan.preorder_with_subqueries().collect::<Vec<_>>());
    for node in nodes.into_iter().rev() {
        match node.kind() {
            RelKind::Project(project) => {
                for column in &project.columns {
                    if is_constant(&column.value, &found) {
                        found.insert(column.attribute.id);
                    }
                }
            }
            RelKind::Values(values) if values.rows.len() == 1 => {
                found.extend(values.columns.iter().map(|it| it.id))
            }
            _ => {}
        }
    }
    found
}

fn is_constant(value: &Rex, columns: &FxHashSet<ExprId>) -> bool {
    !value.exists(|part| {
        part.subquery().is_some() || part.as_column().is_some_and(|it| !columns.contains(&it.id))
    })
}

/// A hash for each kind of such an operand in the plan.
fn telling_operands(plan: &Rel, dialect: Dialect, constants: &FxHashSet<ExprId>) -> FxHashSet<u64> {
    let rules = &dialect.spec().conversions;
    let (is_unknown, sees_forms) = (
        rules.implicit.is_none(),
        rules.implicit.is_none() || rules.constants != Constants::Strings,
    );
    let is_padded = |value: &Rex| crate::sql::types::is_padded(value.ty());
    let mut found = FxHashSet::default();
    let calls =
        plan.preorder_with_subqueries().flat_map(Rel::expressions).flat_map(TreeNode::preorder);
    for call in calls {
        let RexKind::Call(op, operands) = call.kind() else { continue };
        let is_foreign = matches!(op, Op::User(_));
        let compares = call.ty() == DataType::Boolean && operands.len() > 1 && !is_foreign;
        let pads = compares && sees_forms && operands.iter().any(is_padded);
        let is_open = compares && operands.iter().any(|it| it.ty() == DataType::Unknown);
        let yields = matches!(op, Op::Case | Op::Coalesce | Op::Func(Func::Greatest | Func::Least))
            && rules.infers_parameters
            && call.ty() == DataType::TEXT
            && operands.iter().any(|it| it.ty().is_string() && it.ty() != DataType::TEXT);
        let computes = is_unknown
            && (is_foreign || matches!(op, Op::Add | Op::Subtract | Op::Multiply | Op::Modulo));
        for (at, value) in operands.iter().enumerate() {
            let is_text = value.ty().is_string() || is_padded(value);
            let kind = if is_text && (pads || is_open) {
                hash_of(&pads)
            } else if is_text && yields {
                hash_of(&op)
            } else if is_text && is_foreign && sees_forms {
                hash_of(&(op, at))
            } else if computes && value.ty().is_number() {
                hash_of(&(
                    op,
                    operands.iter().map(|it| hash_of(&it.ty())).fold(0, u64::wrapping_add),
                ))
            } else {
                continue;
            };
            if is_constant(value, constants) {
                found.insert(kind);
            } else if pads && value.as_column().is_some() {
                found.insert(hash_of(&(kind, value.ty())));
            }
        }
    }
    found
}
