//! Calls that pass through, as terms. Such a function may see the types of its operands, so when
//! optimizing an operand has a keeper around it, and in a proof a last operand lists the types.

use rustc_hash::FxHashMap;

use super::{Args, Kind, Term, Terms};
use crate::plan::{
    DataType, Model, Op, Rel, Rex, RexKind, Symbol, UserFunction, Value, Volatility,
};
use crate::tree::TreeNode;

pub(crate) const SEPARATOR: &str = ";";

/// A function that no query can call.
pub(crate) fn hidden(name: &str) -> UserFunction {
    UserFunction { internal: true, ..UserFunction::new(name, Volatility::Immutable) }
}

/// The types of a pass-through call's operands, which a proof would forget. An engine may read a
/// constant at the type of a pass-through value, decimal or narrow integer beside it.
pub(crate) fn signature(operands: &[Rex]) -> String {
    let is_foreign = operands.iter().any(|operand| operand.ty().is_opaque());
    let has_other_width = operands
        .iter()
        .map(Rex::ty)
        .any(|ty| ty.is_exact() && !matches!(ty, DataType::Integer | DataType::BigInt));
    let name = |operand: &Rex| match operand.ty() {
        DataType::Integer if operand.as_literal().is_some() && (is_foreign || has_other_width) => {
            "integer constant".to_owned()
        }
        DataType::Unknown if operand.as_literal().is_some() => "untyped".to_owned(),
        _ if is_foreign && operand.is_untyped() => "untyped".to_owned(),
        ty => ty.to_string(),
    };
    operands.iter().map(name).collect::<Vec<_>>().join(SEPARATOR)
}

/// Whether an engine would give a constant in the place of this operand another type.
fn needs_keeper(operand: &Rex) -> bool {
    let changes = match operand.ty() {
        DataType::Integer => operand.as_literal().is_none(),
        ty => ty.is_string(),
    };
    changes && !operand.is_untyped()
}

/// Puts a keeper around the operands of `function` that need one. A keeper counts as a call that can
/// fail, and so holds `function` in its place, unless that is described in full.
pub(crate) fn keep_types(
    terms: &Terms,
    function: UserFunction,
    operands: &[Rex],
    args: &mut [Term],
) {
    const MOVABLE: Model = Model::total("typed operand, movable", |_, _| None);
    for (operand, arg) in operands.iter().zip(args) {
        if terms.semantics.written && needs_keeper(operand) {
            let keeper = match function.is_described() {
                true => hidden(MOVABLE.name).with_model(&MOVABLE),
                false => hidden(UserFunction::KEEPS_TYPE),
            };
            *arg = terms.make(Kind::Call(Op::User(keeper)), operand.ty(), [*arg]);
        }
    }
}

/// Makes the terms of a call's `operands` into the operands of its term.
pub(crate) fn mark_types(terms: &Terms, function: UserFunction, operands: &[Rex], args: &mut Args) {
    keep_types(terms, function, operands, args);
    if !terms.semantics.written {
        args.push(terms.literal(Value::String(signature(operands).into()), DataType::TEXT));
    }
}

pub(crate) fn is_keeper(kind: Kind) -> bool {
    matches!(kind, Kind::Call(Op::User(function)) if function.is_keeper())
}

/// The operand without its keeper.
pub(crate) fn unkept(terms: &Terms, arg: Term) -> Term {
    if is_keeper(terms.kind(arg)) { terms.args(arg)[0] } else { arg }
}

/// The name by which a rule can match or make a call of this operator.
pub(crate) fn callable(op: Op) -> Option<Symbol> {
    let Op::User(function) = op else { return None };
    (!function.internal && function.volatility <= Volatility::Stable).then_some(function.name)
}

/// Calls as the binder made them, each with its signature.
#[derive(Default)]
pub(crate) struct Bound(FxHashMap<Symbol, Vec<(String, Rex)>>);

impl Bound {
    /// Beyond so many calls of one function, only those with a new signature are kept.
    const MOST: usize = 64;

    /// Adds the calls in a plan of the functions that are `wanted`.
    pub fn add_plan(&mut self, plan: &Rel, wanted: impl Fn(Symbol) -> bool) {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut pending =
            Vec::from_iter(plan.preorder_with_subqueries().flat_map(Rel::expressions));
        while let Some(rex) = pending.pop() {
            if seen.insert(rex.address()) {
                pending.extend(rex.children());
                if let RexKind::Call(op, _) = rex.kind()
                    && let Some(name) = callable(*op).filter(|name| wanted(*name))
                {
                    self.add(name, rex);
                }
            }
        }
    }

    pub fn add(&mut self, name: Symbol, call: &Rex) {
        let (all, types) = (self.0.entry(name).or_default(), signature(call.operands()));
        let is_known = |(known, other): &(String, Rex)| {
            *known == types && (all.len() >= Self::MOST || constants(other).eq(constants(call)))
        };
        if !all.iter().any(is_known) {
            all.push((types, call.clone()));
        }
    }

    pub fn named(&self, name: Symbol) -> &[(String, Rex)] {
        self.0.get(&name).map_or(&[], Vec::as_slice)
    }
}

/// For each operand of a call, its value if it is a constant.
pub(crate) fn constants(call: &Rex) -> impl Iterator<Item = Option<&Value>> {
    call.operands().iter().map(Rex::as_literal)
}
