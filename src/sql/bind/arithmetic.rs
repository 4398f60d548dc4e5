//! Arithmetic and the functions on numbers, with each engine's result types and division.

use super::Binder;
use super::convert::{extent, typed};
use super::expr::as_integer;
use crate::Result;
use crate::plan::{DataType, Func, Op, Rex, Value};
use crate::sql::Dialect::{DuckDb, Generic, Postgres, Spark};
use crate::sql::names::unsupported;
use crate::sql::types::{HUGEINT, spark_result, spark_type};

fn has(args: &[Rex], test: impl Fn(DataType) -> bool) -> bool {
    args.iter().any(|arg| test(arg.ty()))
}

fn all_as(args: Vec<Rex>, ty: DataType) -> Vec<Rex> {
    args.into_iter().map(|arg| arg.coerce_to(ty)).collect()
}

impl Binder<'_> {
    /// `+`, `-`, `*` or `%`.
    pub(super) fn arithmetic(&mut self, op: Op, args: Vec<Rex>) -> Result<Rex> {
        if op == Op::Add
            && has(&args, |ty| ty == DataType::Date)
            && has(&args, |ty| ty == DataType::Time)
        {
            return Ok(self.opaque("{} + {}", args, DataType::Timestamp));
        }
        if self.dialect == Spark
            && matches!(op, Op::Add | Op::Subtract)
            && has(&args, |ty| ty == DataType::Interval)
            && args[0].ty().is_string()
        {
            return Ok(self.opaque(&format!("{{}} {} {{}}", op.name()), args, DataType::TEXT));
        }
        let call = self.call(op, args)?;
        let [left, right] = call.as_call(op).unwrap_or_default() else { return Ok(call) };
        let pass =
            |ty| self.opaque(&format!("{{}} {} {{}}", op.name()), call.operands().to_vec(), ty);
        let has_date = has(call.operands(), |ty| ty == DataType::Date);
        Ok(match (self.dialect, call.ty()) {
            // A zero divisor gives NaN.
            (DuckDb, ty) if op == Op::Modulo && ty.is_float() => pass(ty),
            (DuckDb, DataType::Integer) if has_date => typed(call, DataType::BigInt),
            // Its unit, which is part of its type, is not that of an equal constant.
            (Spark, DataType::Interval) => pass(DataType::Interval),
            (Spark, DataType::Integer) if has_date => pass(DataType::Interval),
            (Spark, DataType::Timestamp) if has_date => {
                match left
                    .as_literal()
                    .into_iter()
                    .chain(right.as_literal())
                    .find(|value| matches!(value, Value::Interval(_)))
                {
                    Some(Value::Interval(step)) if step.micros == 0 => typed(call, DataType::Date),
                    Some(_) => call,
                    None => pass(DataType::Unknown),
                }
            }
            (Spark, DataType::Decimal(..) | DataType::Numeric) => spark_decimal(op, call),
            _ => call,
        })
    }

    /// The operator `/`.
    pub(super) fn divide(&mut self, args: Vec<Rex>) -> Result<Rex> {
        let call = self.call(Op::Divide, args)?;
        let Some(args) = call.as_call(Op::Divide).map(<[Rex]>::to_vec) else { return Ok(call) };
        let whole = !has(&args, |ty| !ty.is_integer());
        match self.dialect {
            // Whether it truncates depends on a type that is not known.
            _ if call.ty() == DataType::Unknown => {
                Ok(self.opaque("{} / {}", args, DataType::Unknown))
            }
            Spark if call.ty() == DataType::Interval => Ok(self.opaque("{} / {}", args, call.ty())),
            _ if !call.ty().is_number() => Ok(call),
            Generic | Postgres if whole => self.call(Op::IntDivide, args),
            Generic | Postgres => Ok(call),
            DuckDb => self.call(Op::Func(Func::FloatDivide), args),
            Spark if whole || call.ty().is_float() => {
                self.call(Op::Divide, all_as(args, DataType::Double))
            }
            Spark => Ok(spark_decimal(Op::Divide, call)),
        }
    }

    /// DuckDB's `//` and Spark's DIV.
    pub(super) fn divide_whole(&mut self, args: Vec<Rex>) -> Result<Rex> {
        let whole = args.iter().all(|arg| arg.ty().is_integer() || arg.ty() == DataType::Null);
        match self.dialect {
            Spark if whole => Ok(typed(self.call(Op::IntDivide, args)?, DataType::BigInt)),
            Spark => Ok(self.opaque("{} DIV {}", args, DataType::BigInt)),
            DuckDb
                if (self.has_wide_decimals || self.has_wide_columns)
                    && has(&args, |ty| ty == HUGEINT) =>
            {
                let what = "`//` on what may be a HUGEINT or a whole decimal of 38 digits";
                Err(unsupported(what, extent(&args)))
            }
            DuckDb if !whole => Ok(self.opaque("{} // {}", args, DataType::Unknown)),
            _ => self.call(Op::IntDivide, args),
        }
    }

    /// A unary minus, or else a plus.
    pub(super) fn signed(&mut self, minus: bool, value: Rex) -> Result<Rex> {
        let value = self.spark_number(value);
        let negated = self.call(Op::Negate, vec![value])?;
        Ok(match negated.operands().first().filter(|_| !minus) {
            Some(value) if self.dialect == Spark => self.with_fixed_type(value.clone()),
            value => value.unwrap_or(&negated).clone(),
        })
    }

    /// Spark reads a string as a DOUBLE where it wants any number.
    pub(super) fn spark_number(&self, value: Rex) -> Rex {
        if self.dialect == Spark && value.ty().is_string() {
            value.cast_to(DataType::Double)
        } else {
            value
        }
    }

    pub(super) fn math(&mut self, func: Func, mut args: Vec<Rex>) -> Result<Rex> {
        use Func::*;
        args.iter_mut().take(1).for_each(|first| *first = self.spark_number(first.clone()));
        let call = self.call(Op::Func(func), args.clone())?;
        let Some([number, digits @ ..]) = call.as_call(Op::Func(func)) else { return Ok(call) };
        let (ty, at) = (number.ty(), extent(&args));
        let decimal = |ty| matches!(ty, DataType::Decimal(..) | DataType::Numeric);
        Ok(match (func, self.dialect) {
            _ if has(&args, DataType::is_opaque) && self.dialect != Generic => {
                self.opaque(func.name(), args, DataType::Unknown)
            }
            (Power | Sqrt | Exp | Ln, Postgres)
                if has(&args, decimal) && !has(&args, DataType::is_float) =>
            {
                self.opaque(func.name(), args, DataType::Numeric)
            }
            // Outside their domain, these give NaN, an infinity or NULL.
            (Power | Sqrt | Ln, DuckDb | Spark) => self.opaque(func.name(), args, DataType::Double),
            (Power | Sqrt | Exp | Ln | Abs, _) => call,
            (Sign, DuckDb) => typed(call, DataType::TinyInt),
            (Sign, Spark) => self.call(Op::Func(func), all_as(args, DataType::Double))?,
            // Halves go to the even neighbour.
            (Round, Postgres) if ty.is_float() => self.opaque(func.name(), args, DataType::Double),
            (_, Postgres) | (Floor | Ceil, DuckDb) if ty.is_integer() && digits.is_empty() => {
                self.call(Op::Func(func), all_as(args, DataType::Double))?
            }
            // The result is no integer, so `/` does not truncate it.
            (_, Generic | Postgres) if ty.is_integer() => {
                let scale = digits
                    .first()
                    .map_or(Some(0), as_integer)
                    .and_then(|scale| u8::try_from(scale.max(0)).ok());
                typed(
                    call.clone(),
                    scale.map_or(DataType::Numeric, |scale| DataType::decimal(20, scale)),
                )
            }
            (Floor | Ceil, Spark) if ty.is_integer() => typed(call, DataType::BigInt),
            (Floor | Ceil, Spark) if ty.is_float() => {
                call.cast_to(DataType::BigInt).with_origin(at)
            }
            (Floor | Ceil | Round | Trunc, DuckDb) | (Round | Trunc, Spark) if decimal(ty) => {
                let wanted = digits.first().map_or(Some(0), as_integer);
                match ty.digits().zip(wanted) {
                    Some(((whole, before), wanted)) => {
                        let scale =
                            u8::try_from(wanted.max(0)).map_or(before, |wanted| wanted.min(before));
                        if self.dialect == Spark {
                            return Ok(typed(call, DataType::decimal(whole + 1, scale)));
                        }
                        // DuckDB keeps the precision.
                        let rounded = DataType::decimal(whole + before - scale, scale);
                        self.has_wide_decimals |=
                            rounded == DataType::Decimal(38, 0) && rounded != ty;
                        typed(call, rounded)
                    }
                    None => call,
                }
            }
            _ => call,
        })
    }
}

/// Gives arithmetic on decimals Spark's result type, and rounds to it where Spark does.
fn spark_decimal(op: Op, call: Rex) -> Rex {
    let [left, right] = call.operands() else { return call };
    let Some((ty, rounds)) = spark_result(op, [left, right].map(spark_type)) else { return call };
    if !rounds {
        return typed(call, ty);
    }
    let exact = |operand: &Rex| match as_integer(operand) {
        Some(_) => operand.clone().cast_to(spark_type(operand)),
        None => operand.clone(),
    };
    let call = Rex::call(op, vec![exact(left), exact(right)], DataType::Numeric)
        .with_origin(call.origin());
    call.cast_to(ty)
}
