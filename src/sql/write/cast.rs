//! Type names and conversions. A plan's cast follows PostgreSQL's rules, which other engines need
//! help to meet.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Writer;
use super::expression::{Binding, Draft};
use crate::Result;
use crate::plan::{DataType, Func, Op, Rex, RexKind, Value};
use crate::sql::Dialect;
use crate::sql::types::{HUGEINT, duckdb_types};
use crate::tree::Origin;

impl Writer {
    pub(super) fn type_name(&self, ty: DataType, origin: Origin) -> Result<Cow<'static, str>> {
        use DataType::*;
        use Dialect::*;
        Ok(Cow::Borrowed(match (ty, self.dialect) {
            (TinyInt, Postgres) => "SMALLINT",
            (Double, Generic | Postgres) => "DOUBLE PRECISION",
            (HUGEINT, DuckDb) => "HUGEINT",
            (Real, Spark) => "FLOAT",
            (Varchar(_), Spark) => "STRING",
            (Varchar(_), DuckDb) => "VARCHAR",
            (Varchar(None), Postgres) => "TEXT",
            (Null | Unknown, _) | (Numeric, DuckDb | Spark) => {
                return Err(self.unsupported(format_args!("a cast to {ty}"), origin));
            }
            _ => return Ok(Cow::Owned(ty.to_string().replace('\0', "\0\0"))),
        }))
    }

    /// Makes the text from `start` the operand of a cast.
    pub(super) fn cast_from(
        &self,
        out: &mut Draft,
        start: usize,
        ty: DataType,
        origin: Origin,
    ) -> Result<Binding> {
        out.text.insert_str(start, "CAST(");
        out.text.extend([" AS ", &self.type_name(ty, origin)?, ")"]);
        Ok(Binding::Atom)
    }

    /// Gives the text from `start`, which has the type `natural`, the type `wanted` of equal values.
    pub(super) fn retype(
        &self,
        out: &mut Draft,
        (start, binding): (usize, Binding),
        natural: DataType,
        wanted: DataType,
    ) -> Result<Binding> {
        use DataType::*;
        let (differs, wanted) = match (natural, wanted) {
            // Engines disagree on the precision of every result, so only a scale is kept.
            (Decimal(_, natural), Decimal(_, scale)) => (natural != scale, wanted),
            (_, Numeric) if self.has_numeric() => (natural != Numeric, wanted),
            (_, Numeric) => (natural.is_integer(), Decimal(20, 0)),
            _ => (natural != wanted && !wanted.is_string() && !wanted.is_opaque(), wanted),
        };
        if differs && wanted != Null {
            self.cast_from(out, start, wanted, Origin::UNKNOWN)
        } else {
            Ok(binding)
        }
    }

    /// The types that the engine gives a call's operands, as they are written.
    pub(super) fn operand_types(&self, op: Op, args: &[Rex]) -> SmallVec<[DataType; 8]> {
        let is_narrow = |arg: &Rex| matches!(arg.ty(), DataType::TinyInt | DataType::SmallInt);
        if self.dialect != Dialect::DuckDb || op == Op::NullIf || !args.iter().any(is_narrow) {
            return args.iter().map(Rex::ty).collect();
        }
        duckdb_types(&args.iter().map(|arg| self.as_written(arg)).collect::<Vec<_>>()).into()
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
        let natural = match (op, &types[..], self.dialect) {
            (Op::IntDivide, _, Dialect::Spark)
            | (Op::Subtract, [DataType::Date, DataType::Date], Dialect::DuckDb) => DataType::BigInt,
            _ => op
                .result_type(&types)
                .filter(|ty| ty.is_exact() || *ty == DataType::Timestamp)
                .unwrap_or(rex.ty()),
        };
        self.retype(out, (start, binding), natural, rex.ty())
    }

    /// `rex` without a conversion that every engine makes anyway where it meets `other`.
    pub(super) fn without_implied_cast(&self, rex: &Rex, other: &Rex) -> Option<Rex> {
        let converts = |rex: &Rex| {
            matches!(rex.kind(), RexKind::Call(Op::Cast, _) | RexKind::Param(_))
                || (rex.ty().is_float() && rex.as_literal().is_some())
        };
        if other.ty() != rex.ty() || converts(other) {
            return None;
        }
        match (rex.ty(), rex.as_call(Op::Cast)) {
            (DataType::Timestamp, Some([date])) if date.ty() == DataType::Date => {
                Some(date.clone())
            }
            (DataType::Double, _) => exact_under_double(rex),
            _ => None,
        }
    }

    pub(super) fn push_cast(
        &mut self,
        out: &mut Draft,
        operand: &Rex,
        rex: &Rex,
    ) -> Result<Binding> {
        use DataType::*;
        let (from, to) = (operand.ty(), rex.ty());
        let spark = self.dialect == Dialect::Spark;
        let start = out.text.len();
        let args = std::slice::from_ref(operand);
        if spark
            && from.is_float()
            && to == BigInt
            && let RexKind::Call(Op::Func(func @ (Func::Floor | Func::Ceil)), inner) =
                operand.kind()
        {
            return self.push_named(
                out,
                if *func == Func::Floor { "FLOOR" } else { "CEIL" },
                inner,
            );
        }
        match (from, to) {
            (_, Unknown) => return self.push_rex(out, operand),
            _ if self.has_numeric() => self.push_untyped(out, operand, Binding::Or)?,
            (_, Numeric) if from.is_exact() => {
                let binding = self.push_rex(out, operand)?;
                return self.retype(out, (start, binding), from, to);
            }
            // Each engine prints these in its own way.
            (Real | Double | Numeric | Interval, Varchar(_)) => {
                return Err(
                    self.unsupported(format_args!("a cast of {from} to {to}"), rex.origin())
                );
            }
            (_, Varchar(Some(length))) if !from.widens_to(to) => {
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
            // Spark's cast to an integer drops the fraction.
            _ if spark && to.is_integer() && from.is_number() && !from.is_integer() => {
                match operand.as_call(Op::Func(Func::Trunc)) {
                    Some([inner]) => self.push_rex(out, inner)?,
                    _ if matches!(from, Decimal(_, 0)) => self.push_rex(out, operand)?,
                    _ => {
                        self.push_named(out, if from.is_float() { "RINT" } else { "ROUND" }, args)?
                    }
                };
            }
            (_, HUGEINT) if self.dialect == Dialect::DuckDb && !from.is_integer() => {
                self.push_untyped(out, operand, Binding::Or)?;
                return Ok(cast_to_decimal(out, start, to));
            }
            // DuckDB holds a quotient as a float, whose cast would round a half to even.
            (Numeric, _) if to.is_integer() => self.push_named(out, "ROUND", args).map(drop)?,
            _ => self.push_untyped(out, operand, Binding::Or)?,
        }
        self.cast_from(out, start, to, rex.origin())
    }
}

/// Makes the text from `start` a decimal, even of the type that otherwise stands for HUGEINT.
pub(super) fn cast_to_decimal(out: &mut Draft, start: usize, ty: DataType) -> Binding {
    out.text.insert_str(start, "CAST(");
    out.text.extend([" AS ", &ty.to_string(), ")"]);
    Binding::Atom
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
