//! Intervals, and the fields of dates and times.

use sqlparser::ast::{self, CeilFloorKind, DateTimeField};

use super::{Template, Typer, as_string, string};
use crate::Result;
use crate::plan::{DataType, Func, Op, Rex, RexKind, Value};
use crate::sql::dialect::spec::FIELDS;
use crate::sql::names::unsupported;
use crate::sql::types::in_one_unit;

/// A field or unit in lower case, and in the singular if it is one that all engines have.
fn singular(name: &str) -> String {
    let lower = name.to_ascii_lowercase();
    lower
        .strip_suffix('s')
        .filter(|field| FIELDS.contains(field))
        .map_or(lower.clone(), str::to_owned)
}

impl Typer<'_> {
    /// An interval literal, whose count or text is `value`.
    pub(in crate::sql::bind) fn interval(
        self,
        interval: &ast::Interval,
        value: Rex,
    ) -> Result<Rex> {
        let ast::Interval {
            value: _,
            leading_field,
            leading_precision,
            last_field,
            fractional_seconds_precision,
        } = interval;
        let at = value.origin();
        if leading_precision.is_some() || fractional_seconds_precision.is_some() {
            return self.interval_as_written(interval, value);
        }
        let Some(first) = leading_field else {
            let Some(last_word) = as_string(&value).and_then(|text| text.split_whitespace().last())
            else {
                return self.interval_as_written(interval, value);
            };
            let literal = value.clone().cast_to(DataType::Interval);
            return self.with_unit(literal, &singular(last_word), interval, value);
        };
        let unit = first.to_string().to_ascii_lowercase();
        let unit = unit.strip_suffix('s').unwrap_or(&unit);
        if last_field.is_none()
            && let Some(own) =
                self.own_function(&format!("interval {unit}"), std::slice::from_ref(&value))
        {
            return Ok(own);
        }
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
            _ if (value.ty().is_integer() && value.ty().widens_to(DataType::Integer))
                || value.is_untyped() =>
            {
                let one = read("1").filter(|_| last_field.is_none());
                let count = value.clone().coerce_to(DataType::Integer);
                one.and_then(|one| Rex::checked_call(Op::Multiply, vec![count, one]).ok())
            }
            _ => None,
        };
        let Some(literal) = literal else { return self.interval_as_written(interval, value) };
        let last = last_field.as_ref().map(|field| field.to_string().to_ascii_lowercase());
        self.with_unit(literal.with_origin(at), last.as_deref().unwrap_or(unit), interval, value)
    }

    /// Where an interval's last unit is part of its type, one that would be written back in another passes
    /// through.
    fn with_unit(
        self,
        literal: Rex,
        unit: &str,
        written: &ast::Interval,
        count: Rex,
    ) -> Result<Rex> {
        let unit = if unit == "week" { "day" } else { unit };
        let is_kept = match literal.as_literal() {
            Some(Value::Interval(value)) => {
                in_one_unit(*value).is_none_or(|(_, own)| own.eq_ignore_ascii_case(unit))
            }
            _ => false,
        };
        if is_kept || !self.spec().meaning.intervals_have_units {
            Ok(literal)
        } else {
            self.interval_as_written(written, count)
        }
    }

    /// A date that an interval moves is a DATE or a TIMESTAMP, by the engine. To a comparison they are the same.
    pub(in crate::sql::bind) fn as_compared(self, value: Rex) -> Rex {
        let RexKind::Call(Op::User(function), operands) = value.kind() else { return value };
        let op = match (function.syntax(), &operands[..]) {
            (_, [date, step])
                if self.spec().conversions.implicit.is_some()
                    || (date.ty(), step.ty()) != (DataType::Date, DataType::Interval) =>
            {
                return value;
            }
            (Some("{} + {}"), _) => Op::Add,
            (Some("{} - {}"), _) => Op::Subtract,
            _ => return value,
        };
        let is_step =
            matches!(operands[1].as_literal(), Some(Value::Interval(step)) if step.micros == 0);
        let moved = Rex::checked_call(op, operands.clone())
            .ok()
            .filter(|_| is_step && operands[0].ty() == DataType::Date);
        moved.map_or(value.clone(), |moved| moved.with_origin(value.origin()))
    }

    fn interval_as_written(self, written: &ast::Interval, count: Rex) -> Result<Rex> {
        if matches!(&*written.value, ast::Expr::Value(_)) && count.as_literal().is_some() {
            return Ok(Template::default()
                .quoted(written, count.origin())?
                .finish(self, DataType::Interval));
        }
        let (Some(unit), None) = (&written.leading_field, &written.last_field) else {
            return Err(unsupported("this spelling of an interval", count.origin()));
        };
        Ok(self.opaque(&format!("INTERVAL ({{}}) {unit}"), vec![count], DataType::Interval))
    }

    /// A field of a date or time, if [`Func::Extract`] gives what the engine does.
    pub(super) fn field_of(self, field: &str, value: &Rex) -> Result<Option<Rex>> {
        let (field, mut value) = (singular(field), value.clone());
        if value.ty().is_string()
            && self.spec().conversions.implicit == Some(true)
            && self.spec().syntax.hive_forms
        {
            value = value.cast_to((self.spec().types.timestamp)());
        }
        if value.ty().is_opaque() || !(self.spec().meaning.has_field)(&field, value.ty()) {
            return Ok(None);
        }
        self.call(Op::Func(Func::Extract), vec![string(&field), value]).map(Some)
    }

    pub(in crate::sql::bind) fn extract(self, field: &str, value: Rex) -> Result<Rex> {
        if !field.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') || field.is_empty()
        {
            return Err(unsupported(format!("the field `{field}`"), value.origin()));
        }
        let name = format!("extract {}", field.to_ascii_lowercase());
        if let Some(own) = self.own_function(&name, std::slice::from_ref(&value)) {
            return Ok(own);
        }
        Ok(self.field_of(field, &value)?.unwrap_or_else(|| {
            let is_numeric = self.spec().conversions.implicit == Some(false);
            let ty = if is_numeric { DataType::ExtendedNumeric } else { DataType::Unknown };
            self.opaque(
                &format!("EXTRACT({} FROM {{}})", field.to_ascii_uppercase()),
                vec![value],
                ty,
            )
        }))
    }

    pub(super) fn date_part(self, field: &Rex, value: &Rex) -> Result<Option<Rex>> {
        let field = field.without_plain_cast();
        let Some(field) = as_string(field).map(singular).filter(|field| FIELDS.contains(&&**field))
        else {
            return Ok(None);
        };
        let Some(ty) = self.spec().functions.date_part else { return self.field_of(&field, value) };
        // It rounds seconds in its own way, and gives a date the time of day that EXTRACT refuses it.
        if field == "second"
            || (value.ty() == DataType::Date && ["hour", "minute"].contains(&&*field))
        {
            return Ok(None);
        }
        Ok(self.field_of(&field, value)?.map(|part| part.cast_to(ty)))
    }

    pub(super) fn date_trunc(self, unit: &Rex, value: &Rex) -> Result<Option<Rex>> {
        let ty = match value.ty() {
            DataType::Date => (self.spec().types.timestamp)(),
            DataType::Varchar(_) | DataType::Null if self.spec().syntax.hive_forms => {
                (self.spec().types.timestamp)()
            }

            ty => ty,
        };
        // Not every engine takes a plural.
        let unit = as_string(unit.without_plain_cast())
            .map(str::to_ascii_lowercase)
            .filter(|unit| FIELDS.contains(&&**unit) && unit != "doy");
        let Some(unit) = unit.filter(|_| ty == DataType::Timestamp) else { return Ok(None) };
        self.call(Op::Func(Func::DateTrunc), vec![string(&unit), value.clone().cast_to(ty)])
            .map(Some)
    }

    /// FLOOR or CEIL, perhaps to a unit of time or a number of digits.
    pub(in crate::sql::bind) fn rounded_to(
        self,
        func: Func,
        value: Rex,
        precision: &CeilFloorKind,
    ) -> Result<Rex> {
        match precision {
            CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) => {
                self.function(func, vec![value])
            }
            CeilFloorKind::DateTimeField(unit) if func == Func::Floor => {
                self.builtin("date_trunc", vec![string(&singular(&unit.to_string())), value])
            }
            CeilFloorKind::DateTimeField(_) => {
                Err(unsupported("CEIL to a unit of time", self.here))
            }
            CeilFloorKind::Scale(digits) => Ok(self.opaque(
                func.name(),
                vec![value, self.literal(&digits.value)?],
                DataType::Unknown,
            )),
        }
    }
}
