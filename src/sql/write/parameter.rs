//! Parameters as text.

use super::Writer;
use super::fragment::{Binding, Draft, Traits};
use super::text::push_parameter;
use crate::plan::{DataType, Op, Rel, RelKind, Rex, RexKind, pattern};
use crate::sql::dialect::spec::Parameters::{DollarNames, Numbered, Positional};
use crate::tree::TreeNode;
use crate::{Error, Result};

impl Writer {
    pub(super) fn push_param(&mut self, out: &mut Draft, name: &str, rex: &Rex) -> Result<Binding> {
        out.traits = out.traits | Traits::PARAMETER;
        self.parameters.insert(name.into());
        let (sigil, key) = name.split_at_checked(1).unwrap_or_default();
        if key.is_empty() || !key.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Err(Error::Invalid(format!("`{name}` is no parameter name"), rex.origin()));
        }
        match (sigil, key.parse::<u16>().ok(), self.target.spec.writing.parameters) {
            ("?", Some(_), Numbered) | (":" | "$", None, DollarNames) => {
                out.text.extend(["$", key]);
            }
            ("?", Some(number), _) | ("$", Some(number), Positional) => {
                push_parameter(&mut out.text, number);
            }
            ("$", None, Positional) => out.text.extend([":", key]),
            ("$" | ":" | "@", ..) => out.push(name),
            _ => {
                return Err(self
                    .target
                    .unsupported(format_args!("the parameter {name}"), rex.origin()));
            }
        }
        Ok(Binding::Atom)
    }
}

/// The plan with a cast around each parameter whose type an engine would not find from a neighbour.
pub(super) fn with_types_stated(plan: &Rel) -> Rel {
    let typed = plan.parameters();
    if typed.is_empty() {
        return plan.clone();
    }
    let is_narrowed = |rex: &Rex| match rex.kind() {
        RexKind::Param(name) => rex.ty() != typed[name].ty() && rex.ty().is_integer(),
        _ => false,
    };
    let stated = |rex: &Rex, is_tested: bool| match rex.kind() {
        RexKind::Param(name) => {
            let is_shared = (is_tested && rex.is_untyped()) || is_narrowed(rex);
            let ty = if is_shared { typed[name].ty() } else { rex.ty() };
            let bare = Rex::new(rex.kind().clone(), DataType::Unknown);
            if ty == DataType::Unknown { bare } else { Rex::call(Op::Cast, vec![bare], ty) }
        }
        _ => rex.clone(),
    };
    let in_operands = |parent: &Rex| {
        let op = if let RexKind::Call(op, _) = parent.kind() { Some(*op) } else { None };
        let is_tested = matches!(op, Some(Op::IsNull | Op::IsNotNull));
        let operand = |operand: &Rex| {
            let is_clear = !matches!(operand.kind(), RexKind::Param(_))
                || (!is_narrowed(operand) && takes_neighbours_type(op, operand, parent.operands()));
            if is_clear { operand.clone() } else { stated(operand, is_tested) }
        };
        Some(parent.map_children(operand))
    };
    plan.transform_up_with_subqueries(|rel| {
        let is_count = matches!(rel.kind(), RelKind::Sort(_));
        Some(rel.map_expressions(|root| {
            let root = root.transform_up(in_operands);
            if is_count && root.ty() == DataType::BigInt { root } else { stated(&root, false) }
        }))
    })
}

/// The plan with a cast around each parameter that is a moment and is moved. Its value may come as a
/// string, which an engine converts for a comparison but not for arithmetic.
pub(super) fn with_moments_stated(plan: &Rel) -> Rel {
    if !plan.tree_pattern_bits().contains(pattern::PARAM) {
        return plan.clone();
    }
    plan.transform_all_expressions_with_subqueries(|rex| {
        let RexKind::Call(op @ (Op::Add | Op::Subtract), args) = rex.kind() else { return None };
        let [from, step] = &args[..] else { return None };
        let is_moved = from.ty().is_instant() && !step.ty().is_instant();
        (is_moved && matches!(from.kind(), RexKind::Param(_))).then(|| {
            let bare = Rex::new(from.kind().clone(), DataType::Unknown);
            Rex::call(*op, vec![Rex::call(Op::Cast, vec![bare], from.ty()), step.clone()], rex.ty())
        })
    })
}

fn takes_neighbours_type(op: Option<Op>, param: &Rex, operands: &[Rex]) -> bool {
    use Op::*;
    if op == Some(In) && Rex::lists_varchars(operands.iter()) {
        return param.ty() == DataType::VARCHAR;
    }
    let gives_type = |other: &Rex| {
        !matches!(other.kind(), RexKind::Param(_) | RexKind::Literal(_))
            && other.ty().of_parameter() == param.ty()
    };
    let meets = |op: Op| {
        op.is_comparison()
            || op == Func(crate::plan::Func::Precedes)
            || matches!(op, In | IsNotDistinctFrom | Like | Coalesce | Add | Subtract | Multiply)
    };
    op.is_some_and(meets) && operands.iter().any(gives_type)
}
