//! Whether optimizing changed anything that matters to the engine that plans the text again.

use std::mem::discriminant;

use crate::plan::{Func, Op, Rel, RelKind, Rex, RexKind, Shape};
use crate::tree::{grow, hash_of};

/// Whether two plans with the same result also have the same operators and calls. Projections, the order
/// of operands, and constants outside conditions make no difference.
pub(super) fn is_untouched(before: &Rel, after: &Rel) -> bool {
    summary(before) == summary(after)
}

/// Each operator that does work, and all that is computed outside conditions.
fn summary(plan: &Rel) -> (Vec<u64>, u64) {
    let (mut operators, mut computed) = (Vec::new(), 0u64);
    for node in plan.preorder_with_subqueries() {
        let own = match node.kind() {
            RelKind::Filter(filter) if filter.condition.is_true() => continue,
            RelKind::Filter(filter) => calls(&filter.condition, true).0,
            RelKind::Join(join) | RelKind::Correlate(join) => {
                hash_of(&(join.kind, calls(&join.condition, true).0))
            }
            kind => {
                computed = node
                    .expressions()
                    .fold(computed, |sum, it| sum.wrapping_add(calls(it, false).0));
                match kind {
                    RelKind::Project(_) => continue,
                    RelKind::Scan(scan) => hash_of(&scan.table.name),
                    RelKind::Aggregate(it) => {
                        let distinct = it.calls.iter().filter(|call| call.value.distinct).count();
                        hash_of(&(it.keys.len(), it.calls.len(), distinct))
                    }
                    RelKind::Sort(sort) => {
                        let nulls = Vec::from_iter(sort.keys.iter().map(|key| key.nulls_first));
                        hash_of(&(nulls, sort.fetch.is_some()))
                    }
                    RelKind::SetOp(set) => hash_of(&(set.kind, set.all, set.inputs.len())),
                    RelKind::Window(window) => hash_of(&window.calls.len()),
                    RelKind::Values(values) => hash_of(&values.rows.len()),
                    _ => 0,
                }
            }
        };
        operators.push(hash_of(&(discriminant(node.kind()), own)));
    }
    (operators, computed)
}

fn is_key_like(rex: &Rex) -> bool {
    rex.as_column().is_some() && (rex.ty().is_integer() || rex.ty().shape() == Some(&Shape::Uuid))
}

/// The sum of the hashes of an expression's parts, and whether it is constant.
fn calls(rex: &Rex, with_constants: bool) -> (u64, bool) {
    // A zero or an enum's first variant hashes to 0, which would vanish from the sum.
    let (own, is_constant) = match rex.kind() {
        RexKind::Literal(value) => (!hash_of(&value), true),
        // An index serves a comparison of rows, and no cast of a key.
        RexKind::Call(Op::Or, _) if rex.as_row_comparison().is_some() => (1, true),
        RexKind::Call(Op::Cast, args) if with_constants && args.iter().any(is_key_like) => {
            (2, true)
        }
        RexKind::Call(Op::And | Op::Or | Op::Cast | Op::Func(Func::EngineOrder), _) => (0, true),
        RexKind::Call(op, _) => (!hash_of(&super::spelling::unmirrored(*op)), true),
        RexKind::Subquery(kind, ..) => (!hash_of(&kind), false),
        _ => (0, false),
    };
    let (sum, is_constant) =
        rex.operands().iter().fold((own, is_constant), |(sum, all), operand| {
            let (more, is_constant) = grow(|| calls(operand, with_constants));
            (sum.wrapping_add(more), all && is_constant)
        });
    // A step that has moved from a column to a constant is another one.
    let moved = if is_constant && !rex.operands().is_empty() { own } else { 0 };
    (if is_constant && !with_constants { 0 } else { sum.wrapping_add(moved) }, is_constant)
}
