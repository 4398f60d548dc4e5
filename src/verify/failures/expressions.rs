//! The sites of expressions: what each computes from which columns, and under which guards.

use super::{Outline, Risk, Walk, unordered, word};
use crate::egraph::ir::mix;
use crate::interop::json::{Spelled, spell_value};
use crate::plan::effects::Effects;
use crate::plan::{
    Attribute, ExprId, Named, Op, Rel, Rex, RexKind, SubqueryKind, UserFunction, Volatility,
};
use crate::tree::grow;

impl Walk {
    pub(super) fn computed(&mut self, columns: &[Named<Rex>]) -> Vec<(ExprId, u64)> {
        columns.iter().map(|it| (it.attribute.id, self.operand(&it.value))).collect()
    }

    /// The source of an aggregate or window call, given how its function is stored and shown.
    pub(super) fn folded(
        &mut self,
        (stored, shown): (String, &str),
        args: &[Rex],
        filter: &Option<Rex>,
        result: &Attribute,
        effects: Effects,
    ) -> u64 {
        let operands: Vec<u64> = args.iter().chain(filter).map(|arg| self.operand(arg)).collect();
        let source = operands.iter().copied().fold(word(&stored), mix);
        let rex = || {
            Rex::call(
                Op::User(UserFunction::new(shown, Volatility::Immutable)),
                args.to_vec(),
                result.ty,
            )
        };
        if filter.is_some() && args.iter().any(|arg| self.holds_failure(arg)) {
            self.failure(source, &rex());
        }
        self.call(source, &operands, effects, rex);
        source
    }

    pub(super) fn operand(&mut self, rex: &Rex) -> u64 {
        self.expression(rex).unwrap_or_else(|| constant(rex))
    }

    /// Whether something in an expression that was walked can fail.
    fn holds_failure(&self, rex: &Rex) -> bool {
        rex.has_subquery() || self.calls.get(&rex.address()).is_some_and(|call| call.1)
    }

    /// A hash of what the expression computes from which columns, or `None` for a constant.
    fn expression(&mut self, rex: &Rex) -> Option<u64> {
        let (op, args) = match rex.kind() {
            RexKind::Column(column) => return Some(self.source(column)),
            RexKind::Call(op, args) => (*op, args),
            RexKind::Subquery(kind, args, plan) => {
                return Some(self.subquery(rex, *kind, args, plan));
            }
            RexKind::Param(name) => return Some(word(name)),
            RexKind::Literal(_) => return None,
        };
        if let Some(&(hash, _)) = self.calls.get(&rex.address()) {
            return hash;
        }
        let hashes: Vec<Option<u64>> =
            grow(|| args.iter().map(|arg| self.expression(arg)).collect());
        if hashes.iter().all(Option::is_none) && value_of(rex).is_some() {
            self.calls.insert(rex.address(), (None, false));
            return None;
        }
        let operands =
            hashes.iter().zip(args).map(|(hash, arg)| hash.unwrap_or_else(|| constant(arg)));
        let operands: Vec<u64> = operands.collect();
        let (name, place): (Op, fn(u64) -> u64) = match op {
            Op::Add | Op::Multiply | Op::Eq | Op::NotEq | Op::And | Op::Or => (op, |_| 0),
            Op::In => (op, |index| index.min(1)),
            Op::Gt => (Op::Lt, |index| 1 - index),
            Op::GtEq => (Op::LtEq, |index| 1 - index),
            _ => (op, |index| index),
        };
        let placed = operands.iter().zip(0..).map(|(&operand, index)| mix(place(index), operand));
        let hash = mix(mix(word(&name.spell()), word(&rex.ty().spell())), unordered(placed));
        // The same call under another guard fails on other rows.
        if matches!(op, Op::Case | Op::Coalesce)
            && args[1..].iter().any(|it| self.holds_failure(it))
        {
            self.failure(hash, rex);
        }
        if matches!(op, Op::Case | Op::Coalesce | Op::And | Op::Or | Op::In) {
            self.guard(operands.iter().copied().fold(hash, mix), operands.iter().copied());
        }
        let effects = rex.effects_within(&self.ranges);
        self.call(hash, &operands, effects, || rex.clone());
        let can_fail = effects.can_fail() || args.iter().any(|arg| self.holds_failure(arg));
        self.calls.insert(rex.address(), (Some(hash), can_fail));
        Some(hash)
    }

    fn subquery(&mut self, rex: &Rex, kind: SubqueryKind, args: &[Rex], plan: &Rel) -> u64 {
        let mut values: Vec<u64> = args.iter().map(|arg| self.operand(arg)).collect();
        let (start, outer) = (self.open.len(), std::mem::take(&mut self.outline));
        let conditions = self.plan(plan);
        self.close(start, 0);
        let outline = std::mem::replace(&mut self.outline, outer);
        values.extend(plan.output().iter().map(|column| self.source(column)));
        let hash = values.iter().copied().fold(mix(word(&kind.spell()), conditions), mix);
        let own = (kind == SubqueryKind::Scalar).then(|| (Risk::ManyRows, rex.clone()));
        let own = outline.worst.clone().filter(|it| it.0).map(|it| (Risk::Error, it.1)).or(own);
        self.outline.absorb(Outline { hash: 0, worst: outline.worst });
        self.inherit(hash, &values);
        let worst = self.risk(values).into_iter().chain(own).max_by_key(|risk| risk.0);
        self.risks.extend(worst.map(|risk| (hash, risk)));
        self.guard_errors(mix(mix(hash, outline.hash), self.conditions), [hash]);
        hash
    }
}

fn constant(rex: &Rex) -> u64 {
    value_of(rex).map_or(0, |value| word(&spell_value(&value)))
}

/// The value of a small expression of constants.
fn value_of(rex: &Rex) -> Option<crate::plan::Value> {
    fn within(rex: &Rex, depth: u32) -> Option<crate::plan::Value> {
        let RexKind::Call(op, args) = rex.kind() else { return rex.as_literal().cloned() };
        let values = args
            .iter()
            .map(|arg| within(arg, depth.checked_sub(1)?))
            .collect::<Option<Vec<_>>>()?;
        crate::eval::apply(*op, &values, &args.iter().map(Rex::ty).collect::<Vec<_>>(), rex.ty())
            .ok()
    }
    within(rex, 6)
}
