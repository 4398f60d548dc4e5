//! The engines' scalar functions that isoplan's own operators express exactly.

use sqlparser::ast::{DataType as Type, ExactNumberInfo};

use super::Binder;
use super::convert::typed;
use super::expr::{as_integer, string, test};
use crate::Result;
use crate::plan::{DataType, Func, Op, Rex};
use crate::sql::Dialect::{DuckDb, Generic, Postgres, Spark};
use crate::sql::types::is_padded;

impl Binder<'_> {
    /// The call, unless the function is unknown or means something else in this dialect.
    pub(super) fn builtin(&mut self, name: &str, given: &[Rex]) -> Result<Option<Rex>> {
        let (dialect, args) = (self.dialect, given.to_vec());
        let is_spark_like = matches!(dialect, Generic | Spark);
        let is_day = |day: &Rex| day.ty() == DataType::Date || day.ty().is_string();
        // On a foreign type, either variant passes through.
        let is_unicode = |text: &Rex| {
            dialect != Generic && (!matches!(text.ty(), DataType::Other(_)) || is_padded(text.ty()))
        };
        let swapped = || given.iter().rev().cloned().collect();
        Ok(Some(match (name, given) {
            ("coalesce", _) | ("ifnull" | "nvl", [_, _]) => self.call(Op::Coalesce, args)?,
            ("nullif", _) => self.null_if(args)?,
            ("greatest" | "least", [_, ..])
                if dialect == Postgres
                    && given.iter().any(|arg| arg.ty().is_string())
                    && given.iter().all(|arg| {
                        arg.ty().is_string() || arg.ty() == DataType::Null || arg.is_untyped()
                    }) =>
            {
                self.opaque(name, args, DataType::TEXT)
            }
            ("greatest", _) => self.call(Op::Func(Func::Greatest), args)?,
            ("least", _) => self.call(Op::Func(Func::Least), args)?,
            ("if" | "iff", [condition, yes, no]) => {
                let args = vec![self.truth(condition.clone())?, yes.clone(), no.clone()];
                self.call(Op::Case, args)?
            }
            ("nvl2", [value, yes, no]) => self.call(
                Op::Case,
                vec![test(Op::IsNotNull, value.clone()), yes.clone(), no.clone()],
            )?,
            ("isnull", [value]) => test(Op::IsNull, value.clone()),
            ("isnotnull", [value]) => test(Op::IsNotNull, value.clone()),
            ("equal_null", [_, _]) => self.call(Op::IsNotDistinctFrom, args)?,
            ("row", [_, ..]) => self.call(Op::Func(Func::Row), args)?,

            ("upper" | "ucase", [text]) if is_unicode(text) => {
                self.string_function(Func::UnicodeUpper, args)?
            }
            ("lower" | "lcase", [text]) if is_unicode(text) => {
                self.string_function(Func::UnicodeLower, args)?
            }
            ("upper" | "ucase", _) => self.string_function(Func::Upper, args)?,
            ("lower" | "lcase", _) => self.string_function(Func::Lower, args)?,
            ("length" | "len" | "char_length" | "character_length", [_]) => {
                self.string_function(Func::Length, args)?
            }
            ("substr" | "substring", _) => self.substring(args)?,
            ("ltrim", [_, _]) if dialect == Spark => self.trim(Func::LTrim, swapped())?,
            ("rtrim", [_, _]) if dialect == Spark => self.trim(Func::RTrim, swapped())?,
            ("btrim" | "trim", _) => self.trim(Func::Trim, args)?,
            ("ltrim", _) => self.trim(Func::LTrim, args)?,
            ("rtrim", _) => self.trim(Func::RTrim, args)?,
            ("replace", [_, _]) if dialect == Spark => {
                self.string_function(Func::Replace, [given, &[string("")]].concat())?
            }
            ("replace", _) => self.string_function(Func::Replace, args)?,
            ("strpos" | "instr", [_, _]) => self.string_function(Func::Position, args)?,
            ("locate" | "position", [_, _]) if is_spark_like => {
                self.string_function(Func::Position, swapped())?
            }
            ("starts_with" | "startswith", [text, _]) if !text.ty().is_opaque() => {
                self.string_function(Func::StartsWith, args)?
            }
            ("left" | "right", [_, count])
                if dialect != Spark || as_integer(count).is_some_and(|count| count >= 0) =>
            {
                self.string_function(if name == "left" { Func::Left } else { Func::Right }, args)?
            }
            ("repeat", [_, _]) => self.string_function(Func::Repeat, args)?,
            ("concat", [_, ..]) if given.iter().all(|arg| self.prints_alike(arg.ty())) => {
                self.concat_function(args)?
            }

            ("abs", _) => self.math(Func::Abs, args)?,
            ("sign" | "signum", _) => self.math(Func::Sign, args)?,
            ("floor", [_]) => self.math(Func::Floor, args)?,
            ("ceil" | "ceiling", [_]) => self.math(Func::Ceil, args)?,
            ("round", _) => self.math(Func::Round, args)?,
            ("trunc", [number, ..]) if dialect != Spark && number.ty().is_number() => {
                self.math(Func::Trunc, args)?
            }
            ("power" | "pow", _) => self.math(Func::Power, args)?,
            ("sqrt", _) => self.math(Func::Sqrt, args)?,
            ("exp", _) => self.math(Func::Exp, args)?,
            ("ln", _) => self.math(Func::Ln, args)?,
            ("mod", [_, _]) => self.arithmetic(Op::Modulo, args)?,
            ("positive" | "negative", [value]) if is_spark_like => {
                self.signed(name == "negative", value.clone())?
            }
            ("random" | "rand", []) => self.call(Op::Func(Func::Random), args)?,

            ("current_date" | "curdate" | "today", []) => {
                self.call(Op::Func(Func::CurrentDate), args)?
            }
            ("current_timestamp" | "now", []) => {
                let ty = if is_spark_like { DataType::Timestamp } else { DataType::timestamp_tz() };
                typed(self.call(Op::Func(Func::CurrentTimestamp), args)?, ty)
            }
            ("date", [value]) | ("to_date", [value]) if name == "date" || dialect == Spark => {
                self.cast(value.clone(), &Type::Date, false)?
            }
            ("timestamp", [value]) if is_spark_like && !value.ty().is_number() => {
                value.clone().cast_to(DataType::Timestamp)
            }
            (
                "boolean" | "tinyint" | "smallint" | "int" | "bigint" | "float" | "double"
                | "string",
                [value],
            ) if dialect == Spark => {
                let ty = match name {
                    "boolean" => Type::Boolean,
                    "tinyint" => Type::TinyInt(None),
                    "smallint" => Type::SmallInt(None),
                    "int" => Type::Int(None),
                    "bigint" => Type::BigInt(None),
                    "float" => Type::Float(ExactNumberInfo::None),
                    "double" => Type::Double(ExactNumberInfo::None),
                    _ => Type::String(None),
                };
                self.cast(value.clone(), &ty, false)?
            }
            ("date_part" | "datepart", [field, value]) => self.date_part(field, value)?,
            ("date_trunc" | "datetrunc", [unit, value]) => self.date_trunc(unit, value)?,
            ("year" | "quarter" | "month" | "day" | "hour" | "minute", [value])
                if dialect != Postgres =>
            {
                self.extract(name, value.clone())?
            }
            ("dayofmonth", [value]) if dialect != Postgres => self.extract("day", value.clone())?,
            ("dayofyear", [value]) if dialect != Postgres => self.extract("doy", value.clone())?,
            ("weekofyear", [value]) if dialect != Postgres => {
                self.extract("week", value.clone())?
            }
            ("date_add" | "date_sub", [day, count])
                if is_spark_like && is_day(day) && count.ty().is_integer() =>
            {
                let args = vec![day.clone().cast_to(DataType::Date), count.clone()];
                self.call(if name == "date_add" { Op::Add } else { Op::Subtract }, args)?
            }
            ("datediff", [end, start]) if is_spark_like && is_day(end) && is_day(start) => self
                .call(
                    Op::Subtract,
                    args.into_iter().map(|day| day.cast_to(DataType::Date)).collect(),
                )?,
            _ => return Ok(None),
        }))
    }

    /// Whether a value of this type becomes the same text in `concat` as in [`Op::Cast`].
    fn prints_alike(&self, ty: DataType) -> bool {
        use DataType::*;
        ty.is_integer()
            || matches!(ty, Null | Varchar(_) | Decimal(..) | Date)
            || (self.dialect.is_like_postgres() && ty == Numeric)
    }

    pub(super) fn string_function(&mut self, func: Func, args: Vec<Rex>) -> Result<Rex> {
        let args = args
            .into_iter()
            .map(|arg| if is_padded(arg.ty()) { arg.cast_to(DataType::TEXT) } else { arg });
        let call = self.call(Op::Func(func), args.collect())?;
        Ok(if self.dialect == DuckDb && call.ty() == DataType::Integer {
            typed(call, DataType::BigInt)
        } else {
            call
        })
    }

    pub(super) fn trim(&mut self, func: Func, mut args: Vec<Rex>) -> Result<Rex> {
        if args.len() == 1 {
            // DuckDB's default is every kind of Unicode space.
            if self.dialect == DuckDb {
                return Ok(self.opaque(func.name(), args, DataType::TEXT));
            }
            args.push(string(" "));
        }
        self.string_function(func, args)
    }

    /// Engines differ on a start before the text and on a negative length, and PostgreSQL also
    /// takes a pattern for the start.
    pub(super) fn substring(&mut self, args: Vec<Rex>) -> Result<Rex> {
        let at_least = |at: usize, least: i64| {
            args.get(at).is_none_or(|arg| as_integer(arg).is_some_and(|value| value >= least))
        };
        let is_pattern =
            args.get(1).is_some_and(|start| start.ty().is_string() || start.ty().is_opaque());
        if (self.dialect.is_like_postgres() && !is_pattern) || (at_least(1, 1) && at_least(2, 0)) {
            return self.string_function(Func::Substring, args);
        }
        Ok(self.opaque("substring", args, DataType::TEXT))
    }

    /// The operator `||`.
    pub(super) fn concat(&mut self, mut args: Vec<Rex>) -> Result<Rex> {
        let is_foreign =
            |arg: &Rex| arg.ty().is_opaque() && !is_padded(arg.ty()) && !arg.is_untyped();
        let prints_otherwise = |arg: &Rex| {
            !self.dialect.is_like_postgres() && !arg.is_untyped() && !self.prints_alike(arg.ty())
        };
        if args.iter().any(|arg| is_foreign(arg) || prints_otherwise(arg)) {
            return self.opaque_call(Op::Func(Func::Concat), args);
        }
        args.iter_mut().for_each(|arg| *arg = arg.clone().coerce_to(DataType::TEXT));
        self.call(Op::Func(Func::Concat), args)
    }

    /// The function `concat`, which skips NULLs in all engines but Spark.
    fn concat_function(&mut self, args: Vec<Rex>) -> Result<Rex> {
        let mut parts = Vec::with_capacity(args.len());
        for arg in args {
            let text = arg.coerce_to(DataType::TEXT);
            let is_kept =
                self.dialect == Spark || text.as_literal().is_some_and(|value| !value.is_null());
            parts.push(if is_kept {
                text
            } else {
                self.call(Op::Coalesce, vec![text, string("")])?
            });
        }
        if parts.len() == 1 {
            parts.push(string(""));
        }
        self.call(Op::Func(Func::Concat), parts)
    }
}
