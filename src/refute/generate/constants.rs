//! The constants of plans, which say what values are worth trying.

use indexmap::IndexSet;

use crate::eval::typed;
use crate::plan::{DataType, Func, Op, Rel, Rex, RexKind, Value};
use crate::tree::TreeNode;

/// With more constants than this, chance seldom hits on the one that matters.
const MANY: usize = 64;
/// How many expressions on either side of a difference may hold the condition under which it shows.
const NEARBY: usize = 6;

/// A limit on the nodes visited keeps shared subtrees from making this exponential.
fn expressions(plan: &Rel) -> impl Iterator<Item = &Rex> {
    let operators = plan.preorder_with_subqueries().take(10_000);
    operators.flat_map(Rel::expressions).flat_map(Rex::preorder).take(50_000)
}

/// The constant that an expression is, or the length or digits to which it cuts its operand.
fn constant_of(rex: &Rex) -> Option<Value> {
    match (rex.kind(), rex.ty().finite()) {
        (RexKind::Literal(value), _) => (!value.is_null()).then(|| typed::literal(value, rex.ty())),
        // The one letter whose upper case is another's.
        (RexKind::Call(op @ Op::User(_), _), _) if op.name() == Func::UnicodeUpper.name() => {
            Some(Value::String("ı".into()))
        }
        // It may count bytes.
        (RexKind::Call(op @ Op::User(_), _), _)
            if op.name().to_ascii_lowercase().ends_with("length") =>
        {
            Some(Value::String("é".into()))
        }
        // 1 and 11 join to the same digits in either order.
        (RexKind::Call(Op::Func(Func::Concat), parts), _)
            if parts.iter().all(|it| it.as_call(Op::Cast).is_some()) =>
        {
            Some(Value::integer(11))
        }
        (RexKind::Call(Op::Cast | Op::Func(Func::TryCast), _), ty) => match ty {
            DataType::Varchar(length) => Some(Value::integer(length?.into())),
            DataType::Decimal(_, scale) => Some(Value::integer(scale.into())),
            _ => None,
        },
        _ => None,
    }
}

/// Each constant of the plans, once.
pub(super) fn all(plans: &[&Rel]) -> IndexSet<Value> {
    plans.iter().copied().flat_map(expressions).filter_map(constant_of).collect()
}

/// If the plans have many constants, those likeliest to part them: the ones that only one plan has,
/// and the ones around the first place where they differ.
pub(super) fn suspects(plans: [&Rel; 2]) -> Vec<Value> {
    let [left, right] = plans.map(|plan| all(&[plan]));
    if left.len().max(right.len()) <= MANY {
        return Vec::new();
    }
    let alike = |(a, b): &(&Rex, &Rex)| match (a.kind(), b.kind()) {
        (RexKind::Call(a, _), RexKind::Call(b, _)) => a == b,
        (RexKind::Column(a), RexKind::Column(b)) => a.name == b.name,
        _ => a.as_literal() == b.as_literal(),
    };
    let shared = expressions(plans[0]).zip(expressions(plans[1])).take_while(alike).count();
    let around = |plan| expressions(plan).take(shared + NEARBY).skip(shared.saturating_sub(NEARBY));
    let near = plans.into_iter().flat_map(around).filter_map(constant_of);
    // The first kind is repeated, to be drawn at least as often as the second.
    left.symmetric_difference(&right).cycle().take(4 * NEARBY).cloned().chain(near).collect()
}
