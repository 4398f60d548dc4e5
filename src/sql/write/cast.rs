//! Conversions. A plan's cast follows PostgreSQL's rules, which other engines need
//! help to meet.

use smallvec::SmallVec;

use super::Writer;
use super::fragment::{Binding, Draft};
use crate::Result;
use crate::plan::{DataType, Func, Op, Rex, RexKind, Value};
use crate::sql::dialect::spec::{Computes, Constants};
use crate::sql::types::narrowed;

impl Writer {
    /// The types that the engine gives a call's operands, as they are written.
    pub(super) fn operand_types(&self, op: Op, args: &[Rex]) -> SmallVec<[DataType; 8]> {
        let is_narrow = |arg: &Rex| matches!(arg.ty(), DataType::TinyInt | DataType::SmallInt);
        if self.target.spec.conversions.constants != Constants::NarrowIntegers
            || op == Op::NullIf
            || !args.iter().any(is_narrow)
        {
            return args.iter().map(Rex::ty).collect();
        }
        narrowed(&args.iter().map(|arg| self.as_written(arg)).collect::<Vec<_>>()).into()
    }

    /// The operand, or the integer that is written for it if it is such a constant column.
    pub(super) fn as_written(&self, operand: &Rex) -> Rex {
        let column = operand.as_column().and_then(|column| self.scopes.last()?.get(&column.id));
        match column.and_then(|column| column.text.parse().ok()) {
            Some(number) => Rex::literal(Value::integer(number), operand.ty()),
            None => operand.clone(),
        }
    }

    /// Appends what `body` writes for a call, with a cast if its operands give it another type.
    pub(super) fn push_typed(
        &mut self,
        out: &mut Draft,
        op: Op,
        args: &[Rex],
        rex: &Rex,
        body: impl FnOnce(&mut Self, &mut Draft) -> Result<Binding>,
    ) -> Result<Binding> {
        let start = out.text.len();
        let binding = body(self, out)?;
        let types = self.operand_types(op, args);
        let natural = match op
            .result_type(&types)
            .filter(|ty| ty.is_exact() || *ty == DataType::Timestamp)
        {
            Some(ty) if ty.is_integer() && op != Op::Divide => self.target.type_of(op, args, ty),
            ty => ty.unwrap_or(rex.ty()),
        };
        self.target.retype(out, (start, binding), natural, rex.ty())
    }

    pub(super) fn push_cast(
        &mut self,
        out: &mut Draft,
        operand: &Rex,
        rex: &Rex,
    ) -> Result<Binding> {
        use DataType::*;
        let (from, to) = (operand.ty().finite(), rex.ty().finite());
        let start = out.text.len();
        let args = std::slice::from_ref(operand);
        let computes = self.target.computes(Op::Cast, args, to);
        if let RexKind::Call(op @ Op::Func(func @ (Func::Floor | Func::Ceil)), inner) =
            operand.kind()
            && self.target.computes(*op, inner, from) == Computes::Rounded(to)
        {
            return self.push_named(
                out,
                if *func == Func::Floor { "FLOOR" } else { "CEIL" },
                inner,
            );
        }
        let written = operand.as_column().and_then(|column| self.scopes.last()?.get(&column.id));
        let ending = self.target.type_name(to, rex.origin()).map(|name| format!(" AS {name})"));
        if let (Some(written), Ok(ending)) = (written, ending)
            && written.binding == Binding::Atom
            && written.text.starts_with("CAST(")
            && written.text.ends_with(&ending)
        {
            return self.push_rex(out, operand);
        }
        match (from, to) {
            (_, Unknown) => return self.push_rex(out, operand),
            // It may see the type of a constant.
            (_, Other(_)) => self.push_rex(out, operand).map(drop)?,
            _ if matches!(computes, Computes::Otherwise(_)) => {
                return Err(self
                    .target
                    .unsupported(format_args!("a cast of {from} to {to}"), rex.origin()));
            }
            // A bare string in the place of a column would be converted before any row is read.
            _ if from.is_string()
                && !to.is_string()
                && operand.as_column().is_some()
                && self.target.has_numeric() =>
            {
                self.push_foreign(out, operand, Binding::Or)?
            }
            _ if self.target.has_numeric() => self.push_untyped(out, operand, Binding::Or)?,
            (_, Numeric) if from.is_exact() => {
                let binding = self.push_rex(out, operand)?;
                return self.target.retype(out, (start, binding), from, to);
            }
            (_, Varchar(Some(length))) if !from.widens_to(to) && to != DataType::VARCHAR => {
                out.push("LEFT(");
                self.push_rex(
                    out,
                    &if from.is_string() {
                        operand.clone()
                    } else {
                        operand.clone().cast_to(DataType::TEXT)
                    },
                )?;
                out.text.extend([", ", &length.to_string(), ")"]);
                return Ok(Binding::Atom);
            }
            _ if computes == Computes::Truncating => {
                match operand.as_call(Op::Func(Func::Trunc)) {
                    Some([inner]) => self.push_rex(out, inner)?,
                    _ if matches!(from, Decimal(_, 0)) => self.push_rex(out, operand)?,
                    _ => {
                        self.push_named(out, if from.is_float() { "RINT" } else { "ROUND" }, args)?
                    }
                };
            }
            // Such an engine holds a quotient as a float, whose cast would round a half to even.
            (Numeric, _) if to.is_integer() => self.push_named(out, "ROUND", args).map(drop)?,
            _ => self.push_untyped(out, operand, Binding::Or)?,
        }
        self.target.cast_from(out, start, to, rex.origin())
    }
}

/// The exact number of which this is the conversion to DOUBLE.
pub(super) fn exact_under_double(rex: &Rex) -> Option<Rex> {
    match (rex.kind(), rex.ty()) {
        (RexKind::Call(Op::Cast, args), DataType::Double) => {
            args.first().filter(|operand| operand.ty().is_exact()).cloned()
        }
        (RexKind::Literal(Value::Float(float)), DataType::Double) => {
            // So few digits convert back to the same float in every engine.
            let digits = float.0.to_string();
            let (value, ty) =
                Value::parse_exact(&digits).filter(|_| digits.len() < 16 && digits != "-0")?;
            Some(Rex::literal(value, ty))
        }
        _ => None,
    }
}

/// `rex` without a conversion that every engine makes anyway where it meets `other`.
pub(super) fn without_implied_cast(rex: &Rex, other: &Rex) -> Option<Rex> {
    let converts = |rex: &Rex| {
        matches!(rex.kind(), RexKind::Call(Op::Cast, _) | RexKind::Param(_))
            || (rex.ty().is_float() && rex.as_literal().is_some())
    };
    if other.ty() != rex.ty() || converts(other) {
        return None;
    }
    match rex.as_call(Op::Cast) {
        // The comparison also holds of a date that the cast would refuse.
        Some([earlier]) if matches!(earlier.ty(), DataType::Date | DataType::Timestamp) => {
            Some(earlier.clone())
                .filter(|_| DataType::common(earlier.ty(), rex.ty()) == Some(rex.ty()))
        }
        _ => exact_under_double(rex),
    }
}
