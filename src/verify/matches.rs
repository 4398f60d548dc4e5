//! Scalar subqueries as tests for a match, which they are wherever they do not fail.
//!
//! This is no rule: the e-graph would learn of the match too that it has one row at most, though it
//! may stand where the subquery is never run.

use crate::plan::{DataType, Rel, RelKind, Rex, RexKind, SubqueryKind};

/// The plan with `x op ANY (…)` for each `x op (…)` that a filter or join needs to be true.
pub(super) fn with_matches(plan: &Rel) -> Rel {
    plan.transform_up_with_subqueries(|rel| {
        let is_test = matches!(rel.kind(), RelKind::Filter(_) | RelKind::Join(_));
        is_test.then(|| rel.map_expressions(condition))
    })
}

fn condition(all: &Rex) -> Rex {
    let conjuncts = all.conjuncts();
    if conjuncts.iter().all(|test| as_match(test).is_none()) {
        return all.clone();
    }
    Rex::and(conjuncts.into_iter().map(|test| as_match(test).unwrap_or_else(|| test.clone())))
}

fn as_match(test: &Rex) -> Option<Rex> {
    let (&RexKind::Call(op, _), [a, b]) = (test.kind(), test.operands()) else { return None };
    let both = |is: fn(DataType) -> bool| is(a.ty()) && is(b.ty());
    let is_plain = a.ty() == b.ty() || both(DataType::is_exact) || both(DataType::is_string);
    (op.is_comparison() && is_plain).then_some(())?;
    [(a, op, b), (b, op.mirrored(), a)].into_iter().find_map(|(operand, op, other)| {
        let RexKind::Subquery(SubqueryKind::Scalar, _, rows) = other.kind() else { return None };
        let kind = RexKind::Subquery(SubqueryKind::Any(op), vec![operand.clone()], rows.clone());
        Some(Rex::new(kind, test.ty()))
    })
}
