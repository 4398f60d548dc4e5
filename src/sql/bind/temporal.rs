//! Intervals, and the fields of dates and times.

use sqlparser::ast::{self, CeilFloorKind, DateTimeField};

use super::Binder;
use super::convert::typed;
use super::expr::{as_string, string};
use super::opaque::Template;
use crate::Result;
use crate::plan::{DataType, Func, Op, Rex, Value};
use crate::sql::Dialect::{DuckDb, Generic, Postgres, Spark};
use crate::sql::names::unsupported;
use crate::sql::types::in_one_unit;

/// The name under which [`Func::Extract`] knows a field, if all engines mean the same by it.
fn shared_field(name: &str) -> Option<&'static str> {
    let singular = name.strip_suffix('s').unwrap_or(name);
    let fields = ["year", "quarter", "month", "week", "day", "hour", "minute", "second", "doy"];
    fields.into_iter().find(|field| field.eq_ignore_ascii_case(singular))
}

impl<'a> Binder<'a> {
    pub(super) fn interval(&mut self, interval: &'a ast::Interval) -> Result<Rex> {
        let ast::Interval {
            value,
            leading_field,
            leading_precision: _,
            last_field,
            fractional_seconds_precision,
        } = interval;
        let value = self.expr(value)?;
        let at = value.origin();
        self.refuse([(fractional_seconds_precision.is_some(), "a precision in an interval")])?;
        let Some(first) = leading_field else {
            self.refuse([(!value.ty().is_string(), "an interval without a unit")])?;
            let last_word = as_string(&value).and_then(|text| text.split_whitespace().last());
            let unit = last_word.unwrap_or_default().to_ascii_lowercase();
            let literal = value.cast_to(DataType::Interval);
            return self.with_unit(literal, unit.strip_suffix('s').unwrap_or(&unit), interval);
        };
        let unit = first.to_string().to_ascii_lowercase();
        let unit = unit.strip_suffix('s').unwrap_or(&unit);
        let spelled = |count: &str| match (unit, last_field) {
            ("quarter", None) => {
                Some(format!("{} months", count.trim().parse::<i64>().ok()?.checked_mul(3)?))
            }
            // PostgreSQL cuts off what is finer than the unit.
            (_, None) if count.contains('.') && unit != "second" => None,
            (_, None) => Some(format!("{count} {unit}")),
            ("year", Some(DateTimeField::Month)) => {
                let (sign, count) = count.strip_prefix('-').map_or(("", count), |rest| ("-", rest));
                let (years, months) = count.split_once('-')?;
                Some(format!("{sign}{years} years {sign}{months} months"))
            }
            ("day" | "hour", Some(last)) => {
                let colons = count.matches(':').count();
                let fits = matches!(
                    (last, colons),
                    (DateTimeField::Minute, 1) | (DateTimeField::Second, 2)
                );
                (fits && !count.contains('-')).then(|| count.trim().replacen(' ', " days ", 1))
            }
            _ => None,
        };
        let read = |count: &str| {
            Some(Rex::literal(
                Value::parse(&spelled(count)?, DataType::Interval)?,
                DataType::Interval,
            ))
        };
        let literal = match value.as_literal() {
            Some(Value::String(count)) => read(count),
            Some(Value::Exact(count)) => read(&count.to_string()),
            _ if value.ty().is_integer() || value.is_untyped() => {
                let one = read("1").filter(|_| last_field.is_none());
                let count = value.coerce_to(DataType::Integer);
                one.map(|one| self.call(Op::Multiply, vec![count, one])).transpose()?
            }
            _ => None,
        };
        let literal = literal.ok_or_else(|| unsupported("this spelling of an interval", at))?;
        let last = last_field.as_ref().map(|field| field.to_string().to_ascii_lowercase());
        self.with_unit(literal.with_origin(at), last.as_deref().unwrap_or(unit), interval)
    }

    /// In Spark an interval's last unit is part of its type, so one that would be written back in a
    /// larger unit passes through.
    fn with_unit(&self, literal: Rex, unit: &str, written: &ast::Interval) -> Result<Rex> {
        let Some(Value::Interval(value)) = literal.as_literal() else { return Ok(literal) };
        let unit = if unit == "week" { "day" } else { unit };
        match in_one_unit(*value) {
            Some((_, own)) if self.dialect == Spark && !own.eq_ignore_ascii_case(unit) => {
                Template::default().quoted(written, literal.origin())?.finish(self, literal.ty())
            }
            _ => Ok(literal),
        }
    }

    pub(super) fn extract(&mut self, field: &str, value: Rex) -> Result<Rex> {
        let lower = field.to_ascii_lowercase();
        if !lower.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') || lower.is_empty()
        {
            return Err(unsupported(format!("the field `{field}`"), value.origin()));
        }
        let value = match value.ty() {
            DataType::Varchar(_) if self.dialect == Spark || self.dialect == Generic => {
                value.cast_to(DataType::Timestamp)
            }
            _ => value,
        };
        let like_postgres = self.dialect.is_like_postgres();
        let is_date = matches!(value.ty(), DataType::Date | DataType::Timestamp);
        let name = shared_field(&lower).filter(|_| like_postgres || is_date).or(match &*lower {
            "dow" | "isodow" | "isoyear"
                if like_postgres || (self.dialect == DuckDb && is_date) =>
            {
                Some(&*lower)
            }
            "epoch" | "decade" | "century" | "millennium" if like_postgres => Some(&*lower),
            _ => None,
        });
        let Some(name) = name.filter(|_| !value.ty().is_opaque()) else {
            let ty = if self.dialect == Postgres { DataType::Numeric } else { DataType::Unknown };
            return Ok(self.opaque(
                &format!("EXTRACT({} FROM {{}})", lower.to_ascii_uppercase()),
                vec![value],
                ty,
            ));
        };
        let call = self.call(Op::Func(Func::Extract), vec![string(name), value])?;
        Ok(match (self.dialect, call.ty()) {
            (DuckDb, _) => typed(call, DataType::BigInt),
            (Generic | Postgres, DataType::BigInt) => typed(call, DataType::Decimal(19, 0)),
            (Spark, DataType::BigInt) => typed(call, DataType::Integer),
            _ => call,
        })
    }

    /// `date_part`, which in PostgreSQL gives a float.
    pub(super) fn date_part(&mut self, field: &Rex, value: &Rex) -> Result<Rex> {
        let known = as_string(field)
            .filter(|field| shared_field(field).is_some() && !value.ty().is_opaque());
        let (like_postgres, args) =
            (self.dialect.is_like_postgres(), vec![field.clone(), value.clone()]);
        match known {
            Some(field) if like_postgres => {
                Ok(self.extract(field, value.clone())?.cast_to(DataType::Double))
            }
            Some(field) => self.extract(field, value.clone()),
            None => Ok(self.opaque(
                "date_part",
                args,
                if like_postgres { DataType::Double } else { DataType::Unknown },
            )),
        }
    }

    pub(super) fn date_trunc(&mut self, unit: &Rex, value: &Rex) -> Result<Rex> {
        let zoned = DataType::timestamp_tz();
        let ty = match value.ty() {
            DataType::Date if self.dialect == Postgres => zoned,
            DataType::Date | DataType::Timestamp => DataType::Timestamp,
            DataType::Varchar(_) | DataType::Null if matches!(self.dialect, Generic | Spark) => {
                DataType::Timestamp
            }
            ty if ty == zoned => zoned,
            _ => DataType::Unknown,
        };
        let is_spelled_out = |unit: &&str| self.dialect != Spark || !unit.ends_with(['s', 'S']);
        match as_string(unit).filter(is_spelled_out).and_then(shared_field) {
            Some(unit) if ty == DataType::Timestamp && unit != "doy" => {
                self.call(Op::Func(Func::DateTrunc), vec![string(unit), value.clone().cast_to(ty)])
            }
            _ => Ok(self.opaque("date_trunc", vec![unit.clone(), value.clone()], ty)),
        }
    }

    /// FLOOR or CEIL, perhaps to a unit of time or a number of digits.
    pub(super) fn rounded_to(
        &mut self,
        name: &str,
        value: Rex,
        precision: &CeilFloorKind,
    ) -> Result<Rex> {
        match precision {
            CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) => {
                self.math(if name == "ceil" { Func::Ceil } else { Func::Floor }, vec![value])
            }
            CeilFloorKind::DateTimeField(unit) if name == "floor" => {
                self.date_trunc(&string(&unit.to_string()), &value)
            }
            CeilFloorKind::DateTimeField(_) => {
                Err(unsupported("CEIL to a unit of time", self.here))
            }
            CeilFloorKind::Scale(digits) => {
                let args = vec![value, self.literal(digits)?];
                Ok(self.opaque(name, args, DataType::Unknown))
            }
        }
    }
}
