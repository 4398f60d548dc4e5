//! Conjuncts on one input that a block's other conjuncts imply. They are added, never put in
//! another's place, and only where they are estimated to remove rows.

use super::graph::{Care, Conjunct, EqualityClass, Vertex, only};
use super::merge;
use super::scope::Scope;
use crate::plan::{DataType, Op, Rex, RexKind};
use crate::tree::grow;

/// An implied conjunct that passes more rows than this is not worth its place in the SQL.
const USEFUL: f64 = 0.9;

pub(super) fn equality(left: Rex, right: Rex) -> Rex {
    Rex::call(Op::Eq, vec![left, right], DataType::Boolean)
}

/// Adds what an OR over several inputs says of `input` to its filters. Returns the share that passes.
pub(super) fn from_disjunction(
    scope: &mut Scope,
    conjunct: &Conjunct,
    input: usize,
    filters: &mut Vec<Conjunct>,
) -> f64 {
    if conjunct.care != Care::Free || !matches!(conjunct.rex.kind(), RexKind::Call(Op::Or, _)) {
        return 1.0;
    }
    let Some(rex) = restricted(scope, &conjunct.rex, input) else { return 1.0 };
    let alone = scope.selectivity(&rex);
    if add_if_useful(scope, rex, filters) { alone } else { 1.0 }
}

/// A condition on `input` alone that is true whenever `condition` is.
fn restricted(scope: &Scope, condition: &Rex, input: usize) -> Option<Rex> {
    if scope.inputs_of(condition) == only(input) {
        return Some(condition.clone());
    }
    let RexKind::Call(op @ (Op::And | Op::Or), args) = condition.kind() else { return None };
    let mut parts: Vec<Rex> = Vec::new();
    for arg in args {
        match grow(|| restricted(scope, arg, input)) {
            Some(part) if parts.len() > 64 || !parts.contains(&part) => parts.push(part),
            None if *op == Op::Or => return None,
            _ => {}
        }
    }
    if *op == Op::Or {
        parts = merge::alternatives(parts);
    }
    if parts.len() > 1 { Some(Rex::call(*op, parts, DataType::Boolean)) } else { parts.pop() }
}

/// Copies each member's comparisons with constants to the other members of its class.
pub(super) fn across_class(scope: &mut Scope, class: &EqualityClass, vertices: &mut [Vertex]) {
    let mut tests: Vec<(&Rex, Rex)> = Vec::new();
    for member in &class.members {
        let free = vertices[member.input].filters.iter().filter(|f| f.care == Care::Free);
        let own =
            free.filter(|filter| with_operand(&filter.rex, &member.rex, &member.rex).is_some());
        tests.extend(own.map(|filter| (&member.rex, filter.rex.clone())));
    }
    for (operand, test) in &tests {
        let alike = |ty: DataType| {
            ty == operand.ty()
                || ty.is_exact() && operand.ty().is_exact()
                || ty.is_string() && operand.ty().is_string()
        };
        for member in class.members.iter().filter(|member| alike(member.rex.ty())) {
            let filters = &mut vertices[member.input].filters;
            if let Some(copy) = with_operand(test, operand, &member.rex)
                && !filters.iter().any(|filter| filter.rex == copy)
            {
                add_if_useful(scope, copy, filters);
            }
        }
    }
}

/// If `test` only compares `old` with constants, the same test of `new`.
fn with_operand(test: &Rex, old: &Rex, new: &Rex) -> Option<Rex> {
    let RexKind::Call(op, args) = test.kind() else { return None };
    let args = match op {
        Op::And | Op::Or | Op::Not => {
            args.iter().map(|arg| grow(|| with_operand(arg, old, new))).collect::<Option<_>>()?
        }
        _ if (op.is_comparison() || *op == Op::In) && args.first() == Some(old) => {
            let constants = args[1..].iter().map(|arg| arg.as_literal().map(|_| arg.clone()));
            std::iter::once(Some(new.clone())).chain(constants).collect::<Option<_>>()?
        }
        _ => return None,
    };
    Some(Rex::call(*op, args, test.ty()))
}

fn add_if_useful(scope: &mut Scope, rex: Rex, filters: &mut Vec<Conjunct>) -> bool {
    let mark = scope.narrowed.len();
    for filter in filters.iter() {
        scope.apply(&filter.rex);
    }
    let useful = scope.apply(&rex) < USEFUL && !filters.iter().any(|filter| filter.rex == rex);
    scope.narrowed.truncate(mark);
    if useful {
        filters.push(Conjunct { rex, care: Care::Free });
    }
    useful
}

/// The class of `column`, if any of its members can take the column's place in any expression.
pub(super) fn stand_ins<'a>(
    classes: &'a [EqualityClass],
    column: &Rex,
) -> Option<&'a EqualityClass> {
    let class = classes.iter().find(|class| class.members.iter().any(|m| m.rex == *column))?;
    let same_type = class.members.iter().all(|member| member.rex.ty() == column.ty());
    (same_type && column.ty().equality_is_identity()).then_some(class)
}
