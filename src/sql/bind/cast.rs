//! Explicit casts. [`Op::Cast`] converts as PostgreSQL does, so another engine's cast is either
//! composed from it or passes through.

use sqlparser::ast;

use super::Binder;
use super::expr::as_string;
use super::opaque::Template;
use crate::plan::{DataType, Func, Op, Rex, RexKind, Value};
use crate::sql::Dialect;
use crate::sql::types::{HUGEINT, is_collated};
use crate::{Error, Result};

impl Binder<'_> {
    /// CAST or, if `lenient`, TRY_CAST.
    pub(super) fn cast(
        &mut self,
        value: Rex,
        written: &ast::DataType,
        lenient: bool,
    ) -> Result<Rex> {
        use ast::DataType as T;
        let (from, to, at) = (value.ty(), self.dialect.cast_type(written), value.origin());
        let duckdb = self.dialect == Dialect::DuckDb;
        let is_null = value.as_literal().is_some_and(Value::is_null);
        if duckdb && *written == T::HugeInt && (from.is_integer() || is_null) {
            return Ok(value.cast_to(HUGEINT));
        }
        // The plan's own cast from an integer to this type is one to HUGEINT.
        self.has_wide_decimals |= duckdb && to == HUGEINT;
        let is_wide = duckdb
            && to == HUGEINT
            && (from.is_integer() || from == to || value.as_literal().is_some());
        // A constant that was merged with such a value has not yet been cut to its length.
        let cuts =
            from == to && matches!(to, DataType::Other(it) if it.name.as_str().contains('('));
        let rounds = matches!(
            written,
            T::Timestamp(Some(..6), _)
                | T::Datetime(Some(..6))
                | T::Time(Some(..6), _)
                | T::Interval { fields: Some(_), .. }
                | T::Interval { precision: Some(_), .. }
        );
        let is_whole =
            as_string(&value).is_some_and(|text| !text.contains('.')) && to != DataType::Interval;
        let differs = !self.dialect.is_like_postgres()
            && match to {
                DataType::Varchar(_) => {
                    from.is_float() || matches!(from, DataType::Numeric | DataType::Interval)
                }
                DataType::Decimal(..) => from == DataType::Real,
                _ => {
                    !converts(from, to)
                        && (self.dialect == Dialect::Spark || from.is_number() || to.is_number())
                }
            };
        if is_wide || (!is_null && ((rounds && !is_whole) || differs || cuts || is_collated(from)))
        {
            let ty = if is_collated(from) && to.is_string() { from } else { to };
            let open = if lenient { "TRY_CAST(" } else { "CAST(" };
            return Template::default()
                .text(open)
                .operand(value)
                .text(" AS ")
                .quoted(written, at)?
                .text(")")
                .finish(self, ty);
        }
        if !converts(from, to) {
            return Err(Error::Type(format!("{from} cannot be cast to {to}"), at));
        }
        // As a constant, it would lose its trailing zeros.
        let has_zeros = self.dialect == Dialect::Postgres
            && to == DataType::Numeric
            && matches!(from, DataType::Decimal(_, 1..));
        if has_zeros || (matches!(value.kind(), RexKind::Param(_)) && value.is_untyped()) {
            return Ok(Rex::call(Op::Cast, vec![value], to).with_origin(at));
        }
        let value = self.truncated(value, to)?;
        let cast = value.clone().cast_to(to);
        if lenient && from != to && cast.as_literal().is_none() {
            return Ok(Rex::call(Op::Func(Func::TryCast), vec![value], to).with_origin(at));
        }
        // Beside a CHAR(n), PostgreSQL treats a VARCHAR as it does a string without a type.
        let is_varchar = to == DataType::TEXT && *written != T::Text;
        Ok(if is_varchar { cast } else { self.with_fixed_type(cast) })
    }

    /// The result of a written cast, which as a constant no longer takes its type from what it meets.
    pub(super) fn with_fixed_type(&self, cast: Rex) -> Rex {
        let at = cast.origin();
        let kept = || Rex::call(Op::Cast, vec![cast.clone()], cast.ty()).with_origin(at);
        match (self.dialect, cast.as_literal()) {
            (Dialect::Postgres, Some(value @ Value::String(text))) if cast.is_untyped() => {
                let length = u32::try_from(text.chars().count().max(1)).ok();
                Rex::literal(value.clone(), DataType::Varchar(length)).with_origin(at)
            }
            (Dialect::DuckDb, Some(Value::Exact(_))) if cast.ty() == DataType::Integer => kept(),
            (Dialect::Spark, Some(Value::Exact(_))) if cast.ty().is_integer() => kept(),
            _ => cast,
        }
    }

    /// A value that is about to be cast. On its way to an integer, Spark cuts off its fraction.
    pub(super) fn truncated(&mut self, value: Rex, to: DataType) -> Result<Rex> {
        let has_fraction = value.ty().is_number() && !value.ty().is_integer();
        if self.dialect == Dialect::Spark && to.is_integer() && has_fraction {
            return self.call(Op::Func(Func::Trunc), vec![value]);
        }
        Ok(value)
    }
}

/// Whether [`Op::Cast`] has a meaning between these types.
fn converts(from: DataType, to: DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Null | Unknown | Other(_) | Varchar(_), _) | (_, Other(_) | Varchar(_)) => true,
        (Date | Timestamp, Date | Timestamp) | (Timestamp | Interval, Time) | (Time, Interval) => {
            true
        }
        (Boolean, number) | (number, Boolean) if number.is_integer() => true,
        _ => from == to || (from.is_number() && to.is_number()),
    }
}
