//! Implicit conversions. Where a dialect converts otherwise than [`Rex::checked_call`], its casts
//! are put in first.

use super::Binder;
use super::expr::{integer, not};
use crate::plan::{DataType, Func, Op, Rex, RexKind, Value, meet, unify};
use crate::sql::Dialect;
use crate::sql::names::{amend, cover, unsupported};
use crate::sql::types::{HUGEINT, duckdb_types, other};
use crate::tree::Origin;
use crate::{Error, Result};

/// What becomes of operands that meet.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meeting {
    /// They become one value or column.
    Merged,
    /// They are a value and its IN list.
    Listed,
    /// They are a value and the column of a subquery that it is compared with.
    Subquery,
    Compared,
    Computed,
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

impl Binder<'_> {
    /// A typed call. If it does not apply because an operand's type is foreign, it passes through.
    pub(super) fn call(&mut self, op: Op, mut args: Vec<Rex>) -> Result<Rex> {
        let at = extent(&args);
        let count = args.len();
        match op {
            Op::Case => {
                let results =
                    args.iter_mut().enumerate().filter(|(at, _)| at % 2 == 1 || at + 1 == count);
                self.align(results.map(|(_, result)| result).collect(), Meeting::Merged)?;
            }
            Op::Coalesce | Op::Func(Func::Greatest | Func::Least) => {
                self.align(args.iter_mut().collect(), Meeting::Merged)?
            }
            Op::In if count > 2 => self.align(args.iter_mut().collect(), Meeting::Listed)?,
            Op::Like | Op::Func(_) => {}
            _ if op.is_comparison() || matches!(op, Op::In | Op::IsNotDistinctFrom) => {
                self.align(args.iter_mut().collect(), Meeting::Compared)?
            }
            _ => self.align(args.iter_mut().collect(), Meeting::Computed)?,
        }
        let foreign =
            args.iter().any(|arg| matches!(arg.ty(), DataType::Other(_))).then(|| args.clone());
        match (Rex::checked_call(op, args), foreign) {
            (Ok(call), _)
                if matches!(
                    op,
                    Op::Case | Op::Coalesce | Op::Func(Func::Greatest | Func::Least)
                ) =>
            {
                let ty = self.merged_type(call.ty(), call.operands());
                Ok(typed(call.with_origin(at), ty))
            }
            (Ok(call), _) if op == Op::Func(Func::Row) && self.dialect.is_like_postgres() => {
                Ok(Rex::new(call.kind().clone(), other("RECORD")).with_origin(at))
            }
            (Ok(call), _) if self.dialect == Dialect::Postgres => {
                Ok(at.scope(|| collated_order(call.with_origin(at))))
            }
            (Ok(call), _) => Ok(call.with_origin(at)),
            (Err(_), Some(args)) => self.opaque_call(op, args),
            (Err(error), None) => Err(amend(error, |_, origin| *origin = at)),
        }
    }

    /// NULLIF. PostgreSQL gives a first number as it was compared; the others give it unconverted.
    pub(super) fn null_if(&mut self, mut args: Vec<Rex>) -> Result<Rex> {
        let [first, second] = &mut args[..] else { return self.call(Op::NullIf, args) };
        if self.dialect.is_like_postgres() && first.ty() != DataType::Date {
            match second.ty() {
                DataType::Decimal(..) | DataType::Numeric if first.ty().is_integer() => {
                    *first = first.clone().cast_to(DataType::decimal(19, 0));
                }
                DataType::Unknown if first.ty().is_number() && !second.is_untyped() => {
                    return self.opaque_call(Op::NullIf, args);
                }
                _ => {}
            }
            return self.call(Op::NullIf, args);
        }
        let (value, mut compared) = (first.clone(), args.clone());
        self.round_to_fit(compared.iter_mut().collect(), Meeting::Compared)?;
        let call = self.call(Op::NullIf, args.clone())?;
        if compared == args
            && (call.ty() == value.ty()
                || value.is_untyped()
                || call.ty().is_opaque() && value.ty() != DataType::Date)
        {
            return Ok(call);
        }
        let (equal, value) = (self.call(Op::Eq, compared)?, self.reuse(&value)?);
        self.call(Op::Case, vec![equal, Rex::literal(Value::Null, value.ty()), value])
    }

    /// Converts the values of one column, and gives its type.
    pub(super) fn merge(&mut self, values: &mut [Rex], place: &str) -> Result<DataType> {
        self.align(values.iter_mut().collect(), Meeting::Merged)?;
        let foreign = values.iter().any(|value| value.ty().is_opaque());
        let ty = unify(values.iter_mut()).or(foreign.then_some(DataType::Unknown));
        Ok(self.merged_type(ty.ok_or_else(|| mismatch(values.iter(), place))?, values))
    }

    /// In PostgreSQL, numbers that are merged keep their own scales. In Spark, a BIGINT has 20 digits.
    fn merged_type(&self, common: DataType, values: &[Rex]) -> DataType {
        let scale = |ty: DataType| ty.digits().map(|(_, scale)| scale);
        let differs = |value: &Rex| value.ty().is_exact() && scale(value.ty()) != scale(common);
        if self.dialect == Dialect::Postgres && common.is_exact() && values.iter().any(differs) {
            return DataType::Numeric;
        }
        match common {
            DataType::Decimal(precision, scale)
                if self.dialect == Dialect::Spark
                    && values.iter().any(|value| value.ty() == DataType::BigInt) =>
            {
                DataType::decimal((precision - scale).max(20), scale)
            }
            _ => common,
        }
    }

    /// Applies the dialect's own rules to operands that meet.
    pub(super) fn align(&self, mut values: Vec<&mut Rex>, meeting: Meeting) -> Result<()> {
        let first = values.first().map(|value| value.ty());
        if values.iter().all(|value| Some(value.ty()) == first) {
            return Ok(());
        }
        if self.dialect == Dialect::DuckDb && matches!(meeting, Meeting::Merged | Meeting::Computed)
        {
            let types =
                duckdb_types(&values.iter().map(|value| (**value).clone()).collect::<Vec<_>>());
            for (value, ty) in values.iter_mut().zip(types) {
                **value = value.clone().cast_to(ty);
            }
        }
        let others = values.iter().filter(|value| !value.ty().is_string() && !value.is_untyped());
        let Some(target) = others.map(|value| value.ty()).try_fold(DataType::Null, meet) else {
            return Ok(());
        };
        let has = |test: fn(&Rex) -> bool| values.iter().any(|value| test(value));
        let converts_text =
            has(|value| value.ty().is_string() && !value.is_untyped()) && target != DataType::Null;
        let converts_truth =
            has(|value| value.ty() == DataType::Boolean) && target != DataType::Boolean;
        if self.dialect == Dialect::Postgres
            && !target.is_opaque()
            && (converts_text || converts_truth)
        {
            return Err(mismatch(values.iter().map(|value| &**value), "one operation"));
        }
        let merged = matches!(meeting, Meeting::Merged | Meeting::Listed);
        let stays_real = has(|value| value.ty() == DataType::Real)
            && !has(|value| value.ty() == DataType::Double)
            && (self.dialect == Dialect::DuckDb || (merged && self.dialect.is_like_postgres()));
        let target = if stays_real { DataType::Real } else { target };
        for value in &mut values {
            let ty = match self.dialect {
                _ if stays_real && value.ty().is_exact() => target,
                _ if !value.ty().is_string() || !target.is_number() => continue,
                Dialect::DuckDb
                    if meeting == Meeting::Computed && !target.is_integer() && !stays_real =>
                {
                    DataType::Double
                }
                Dialect::DuckDb => target,
                Dialect::Spark if target.is_integer() => DataType::BigInt,
                Dialect::Spark => DataType::Double,
                _ => continue,
            };
            **value = value.clone().cast_to(ty);
        }
        self.round_to_fit(values, meeting)
    }

    /// Where no decimal type holds all the values, DuckDB and Spark give up digits after the point.
    fn round_to_fit(&self, values: Vec<&mut Rex>, meeting: Meeting) -> Result<()> {
        let rounds = match self.dialect {
            Dialect::DuckDb => matches!(meeting, Meeting::Merged | Meeting::Subquery),
            Dialect::Spark => meeting != Meeting::Computed,
            _ => false,
        };
        let whole = |value: &Rex| match (self.dialect, value.ty()) {
            // An integer takes the other's scale, and may overflow.
            (Dialect::DuckDb, HUGEINT) => None,
            (Dialect::DuckDb, ty) if ty.is_integer() => None,
            (_, DataType::BigInt) => Some(20),
            (_, ty) => ty.digits().map(|(whole, _)| whole),
        };
        if !rounds || values.iter().any(|value| value.ty().is_float()) {
            return Ok(());
        }
        let has_fraction = |value: &&mut Rex| matches!(value.ty(), DataType::Decimal(_, 1..));
        if let Some(wide) = values.iter().find(|value| value.ty() == HUGEINT)
            && self.has_wide_decimals
            && values.iter().any(has_fraction)
        {
            let what = "merging a fraction with a whole decimal of 38 digits, which DuckDB rounds";
            return Err(unsupported(what, wide.origin()));
        }
        let Some(whole) = values.iter().filter_map(|value| whole(value)).max() else {
            return Ok(());
        };
        for value in values {
            if value.ty().digits().is_some_and(|(_, scale)| whole + scale > 38) {
                *value = value.clone().cast_to(DataType::decimal(whole, 38 - whole));
            }
        }
        Ok(())
    }

    /// A value where a condition is wanted.
    pub(super) fn truth(&mut self, value: Rex) -> Result<Rex> {
        match (value.ty(), self.dialect) {
            (DataType::Boolean, _) => Ok(value),
            _ if value.is_untyped() => Ok(value.coerce_to(DataType::Boolean)),
            (DataType::Unknown, _) => Ok(value),
            (DataType::Null, _) | (DataType::Varchar(_), Dialect::DuckDb) => {
                Ok(value.cast_to(DataType::Boolean))
            }
            // Engines without a type for truth values keep them in the smallest integer.
            (DataType::TinyInt, Dialect::Generic) => self.call(Op::NotEq, vec![value, integer(0)]),
            (ty, Dialect::DuckDb) if ty.is_number() => {
                self.call(Op::NotEq, vec![value, integer(0)])
            }
            (ty, _) => {
                Err(Error::Type(format!("a condition must be BOOLEAN, not {ty}"), value.origin()))
            }
        }
    }
}

/// A PostgreSQL database orders strings by its default collation, which no schema states.
fn collated_order(call: Rex) -> Rex {
    let RexKind::Call(op, args) = call.kind() else { return call };
    let [a, b] = &args[..] else { return call };
    let precedes = |a: &Rex, b: &Rex| {
        Rex::call(Op::Func(Func::Precedes), vec![a.clone(), b.clone()], DataType::Boolean)
    };
    match op {
        _ if !a.ty().is_string() || !b.ty().is_string() => call,
        Op::Lt => precedes(a, b),
        Op::Gt => precedes(b, a),
        Op::GtEq => not(precedes(a, b)),
        Op::LtEq => not(precedes(b, a)),
        _ => call,
    }
}

fn mismatch<'r>(values: impl Iterator<Item = &'r Rex>, place: &str) -> Error {
    let mut values = values.filter(|value| !value.is_untyped());
    let first = values.next().map_or(DataType::Null, Rex::ty);
    let odd = values.find(|value| DataType::common(first, value.ty()).is_none());
    let (second, at) =
        odd.map_or((DataType::TEXT, Origin::UNKNOWN), |value| (value.ty(), value.origin()));
    Error::Type(format!("{first} and {second} cannot meet in {place}"), at)
}
