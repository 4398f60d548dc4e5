//! Calls on bound operands, as a dialect means them: one of isoplan's operators with the engine's
//! conversions and result type, or else a construct that passes through. No name is resolved here.

mod aggregate;
mod cast;
mod catalog;
mod convert;
mod function;
mod literal;
mod opaque;
mod own;
mod temporal;

pub(super) use self::aggregate::Bound;
pub(super) use self::catalog::Name;
pub(super) use self::opaque::Template;
use super::findings::Findings;
use crate::Result;
use crate::plan::{Catalog, DataType, Description, Func, Op, Rex, RexKind, Shape, Value};
use crate::sql::Dialect;
use crate::sql::dialect::spec::{Call, Computes, Constants, Meeting, Spec};
use crate::sql::names::{amend, cover};
use crate::sql::types::digits_of_constant;
use crate::tree::Origin;

#[derive(Clone, Copy)]
pub(super) struct Typer<'a> {
    pub(super) dialect: Dialect,
    pub(super) catalog: &'a dyn Catalog,
    pub(super) findings: &'a Findings,
    /// Where an error points that has no better place.
    pub(super) here: Origin,
}

impl Typer<'_> {
    fn spec(self) -> &'static Spec {
        self.dialect.spec()
    }

    /// A typed call. If the engine means something else by it, it passes through.
    pub(super) fn call(self, op: Op, given: Vec<Rex>) -> Result<Rex> {
        if let Some(own) = self.own_call(op, &given) {
            return Ok(own);
        }
        if self.spec().engine.is_none() && is_disputed(op, &given) {
            self.dispute(if op == Op::Like { "LIKE" } else { op.name() });
            let ty = Rex::checked_call(op, given.clone()).ok().map(|it| it.ty());
            return self.opaque_call(op, given, ty);
        }
        let (at, mut operands) = (extent(&given), given.clone());
        if self.needs_overloads(op, &given) {
            return self.opaque_call(op, given, None);
        }
        if let Some(meeting) = meeting(op, given.len()) {
            let meets = |at: usize| op != Op::Case || at % 2 == 1 || at + 1 == given.len();
            let values = operands.iter_mut().enumerate().filter(|(at, _)| meets(*at));
            let mut values: Vec<_> = values.map(|(_, value)| value).collect();
            // The ELSE result is the first that an engine looks at.
            values.rotate_right(usize::from(op == Op::Case));
            self.align(values, meeting)?;
        }
        let ask =
            |operands, ty| (self.spec().meaning.call)(&Call { op, given: &given, operands, ty });
        let call = match Rex::checked_call(op, operands) {
            Ok(call) => call.with_origin(at),
            Err(_) if given.iter().any(|operand| operand.ty().shape().is_some()) => {
                return self.opaque_call(op, given, None);
            }
            Err(error) => {
                return match ask(&given, DataType::Unknown) {
                    Computes::Otherwise(ty) => self.opaque_call(op, given, Some(ty)),
                    _ => Err(amend(error, |_, origin| *origin = at)),
                };
            }
        };
        if !self.is_agreed(&given, call.operands()) {
            return self.opaque_call(op, given, None);
        }
        let call = self.retyped(op, &given, call);
        let operands = || call.operands().to_vec();
        let checked = |op, operands| Ok(Rex::checked_call(op, operands)?.with_origin(at));
        match ask(call.operands(), call.ty()) {
            Computes::Alike | Computes::Truncating => Ok(self.under_collation(call)),
            Computes::As(ty) => Ok(typed(call, ty)),
            Computes::By(other) => checked(other, operands()),
            Computes::On(ty) => {
                checked(op, operands().into_iter().map(|it| it.coerce_to(ty)).collect())
            }
            Computes::Rounded(ty) if call.ty().is_float() => Ok(call.cast_to(ty)),
            Computes::Rounded(ty) => {
                let exact =
                    operands().into_iter().map(|it| it.clone().cast_to(digits_of_constant(&it)));
                Ok(Rex::call(op, exact.collect(), DataType::Numeric).with_origin(at).cast_to(ty))
            }
            Computes::Otherwise(ty) => {
                self.dispute(op.name());
                self.opaque_call(op, given, Some(ty))
            }
        }
    }

    /// Whether the engine picks among overloads by operands whose types isoplan does not know.
    fn needs_overloads(self, op: Op, operands: &[Rex]) -> bool {
        use Func::*;
        let has = |test: fn(&Rex) -> bool| operands.iter().any(test);
        let is_open = |operand: &Rex| operand.is_untyped() || operand.ty().is_opaque();
        let computes = matches!(op, Op::Func(func) if !matches!(func, Greatest | Least | Row))
            || meeting(op, operands.len()) == Some(Meeting::Computed);
        match op {
            _ if computes
                && self.spec().conversions.constants != Constants::Strings
                && has(|it| it.ty() == DataType::Null) =>
            {
                true
            }
            Op::Func(Abs | Sign | Floor | Ceil | Round | Trunc) => {
                operands.first().is_some_and(is_open)
                    || has(|it| it.ty().is_opaque() && !it.is_untyped())
            }
            Op::Func(Power | Sqrt | Exp | Ln) => operands.iter().any(is_open),
            // Whether it truncates depends on a type that is not known.
            Op::Divide | Op::IntDivide => has(|it| it.ty().is_opaque() && !it.is_untyped()),
            Op::Add => has(|it| it.ty() == DataType::Date) && has(|it| it.ty() == DataType::Time),
            _ => false,
        }
    }

    /// A call that merges values or makes a row, at the type that the engine gives it.
    fn retyped(self, op: Op, given: &[Rex], call: Rex) -> Rex {
        let ty = match op {
            Op::Func(Func::Row) if self.spec().meaning.rows_by_fields != Some(false) => {
                let row = Description::new("RECORD", Shape::Row(Vec::new()));
                return Rex::new(call.kind().clone(), row.into()).with_origin(call.origin());
            }
            // The ELSE result is the first that an engine looks at.
            Op::Case => {
                let results = call.operands().iter().skip(1).step_by(2);
                let values: Vec<_> =
                    call.operands().last().into_iter().chain(results).cloned().collect();
                (self.spec().conversions.merged)(call.ty(), &values)
            }
            _ if meeting(op, given.len()) == Some(Meeting::Merged) => {
                (self.spec().conversions.merged)(call.ty(), call.operands())
            }
            _ => return call,
        };
        typed(call, ty)
    }

    /// A comparison of strings, under the database's default collation if that is not known.
    fn under_collation(self, call: Rex) -> Rex {
        let (RexKind::Call(op, _), [a, b]) = (call.kind(), call.operands()) else { return call };
        if self.spec().meaning.byte_order || !a.ty().is_string() || !b.ty().is_string() {
            return call;
        }
        let (a, b, negated) = match op {
            Op::Lt | Op::GtEq => (a, b, *op == Op::GtEq),
            Op::Gt | Op::LtEq => (b, a, *op == Op::LtEq),
            _ => return call,
        };
        self.dispute("the order of strings");
        let precedes =
            Rex::call(Op::Func(Func::Precedes), vec![a.clone(), b.clone()], DataType::Boolean);
        negate_if(negated, precedes.with_origin(call.origin()))
    }

    /// Notes two fields of rows that meet. As parts of structs, they are converted by other rules.
    pub(super) fn meet_as_fields(self, a: &Rex, b: &Rex) {
        let is_open = |it: &Rex| it.is_untyped() && !it.ty().is_string();
        let is_alike = a.ty() == b.ty() || (a.ty().is_exact() && b.ty().is_exact());
        if self.spec().meaning.rows_by_fields == Some(false)
            && !is_alike
            && !is_open(a)
            && !is_open(b)
        {
            self.findings.pass_whole();
        }
    }

    /// Notes a construct whose meaning is not known, if naming an engine would make it known.
    pub(super) fn dispute(self, what: &'static str) {
        if self.spec().engine.is_none() {
            self.findings.dispute(what);
        }
    }
}

/// Whether an engine that is not the standard's means something else by a call: to it `||` is OR, LIKE
/// ignores case, a remainder by zero is NULL, or GREATEST is NULL if any operand is.
fn is_disputed(op: Op, operands: &[Rex]) -> bool {
    let second = operands.get(1).and_then(Rex::as_literal);
    match op {
        Op::Like => as_string(&operands[1]).is_none_or(|it| it.contains(char::is_alphabetic)),
        Op::Modulo => second.is_none_or(|it| it.as_integer() == Some(0)),
        _ => matches!(op, Op::Func(Func::Concat | Func::Greatest | Func::Least)),
    }
}

/// How the operands of a call meet, if they do.
fn meeting(op: Op, count: usize) -> Option<Meeting> {
    Some(match op {
        Op::Case | Op::Coalesce | Op::Func(Func::Greatest | Func::Least) => Meeting::Merged,
        Op::In if count > 2 => Meeting::Listed,
        Op::Like | Op::Func(_) => return None,
        _ if op.is_comparison() || matches!(op, Op::In | Op::IsNotDistinctFrom | Op::NullIf) => {
            Meeting::Compared
        }
        _ => Meeting::Computed,
    })
}

/// The text that a list of operands spans.
pub(super) fn extent(operands: &[Rex]) -> Origin {
    operands.iter().fold(Origin::UNKNOWN, |at, operand| cover(at, operand.origin()))
}

/// The same call with the result type that the engine gives it.
pub(super) fn typed(call: Rex, ty: DataType) -> Rex {
    if call.ty() == ty || call.ty().is_opaque() {
        return call;
    }
    Rex::new(call.kind().clone(), ty).with_origin(call.origin())
}

pub(super) fn negate_if(negated: bool, condition: Rex) -> Rex {
    if negated { not(condition) } else { condition }
}

/// AND or OR of conditions, of which there is at least one.
pub(super) fn logic(op: Op, mut operands: Vec<Rex>) -> Rex {
    if operands.len() == 1 {
        return operands.swap_remove(0);
    }
    let origin = extent(&operands);
    Rex::call(op, operands, DataType::Boolean).with_origin(origin)
}

pub(super) fn not(condition: Rex) -> Rex {
    test(Op::Not, condition)
}

/// A test of one operand that already has the right type.
pub(super) fn test(op: Op, operand: Rex) -> Rex {
    let origin = operand.origin();
    Rex::call(op, vec![operand], DataType::Boolean).with_origin(origin)
}

pub(super) fn null() -> Rex {
    Rex::literal(Value::Null, DataType::Null)
}

pub(super) fn integer(value: i32) -> Rex {
    Rex::literal(Value::integer(value.into()), DataType::Integer)
}

pub(super) fn string(text: &str) -> Rex {
    Rex::literal(Value::String(text.into()), DataType::TEXT)
}

/// The value of an integer literal.
pub(super) fn as_integer(expr: &Rex) -> Option<i64> {
    expr.as_literal().filter(|_| expr.ty().is_integer())?.as_integer()
}

/// The value of a string literal.
pub(super) fn as_string(expr: &Rex) -> Option<&str> {
    match expr.as_literal()? {
        Value::String(text) => Some(text),
        _ => None,
    }
}
