//! The engines' scalar functions and operators that isoplan's own express exactly.

use sqlparser::ast::{DataType as Type, ExactNumberInfo, TimezoneInfo};

use super::{Name, Typer, as_string, string, test};
use crate::Result;
use crate::plan::{DataType, Func, Op, Rex, Value};
use crate::sql::dialect::spec::{Call, Computes, Constants};
use crate::sql::names::invalid;
use crate::sql::types::is_padded;

impl Typer<'_> {
    /// The call, if isoplan has a meaning for the function at these operands.
    pub(super) fn modelled(self, name: &Name, given: &[Rex]) -> Result<Option<Rex>> {
        let Some(name) = name.shared() else { return Ok(None) };
        let args = given.to_vec();
        let is_day = |day: &Rex| day.ty() == DataType::Date || day.ty().is_string();
        let is_foreign = |arg: &Rex| arg.ty().shape().is_some() && !is_padded(arg.ty());
        let swapped = || given.iter().rev().cloned().collect();
        let cast = |ty: Type| self.cast(given[0].clone(), &ty, false);
        let call = match (name, given) {
            ("coalesce", _) | ("ifnull" | "nvl", [_, _]) => self.call(Op::Coalesce, args),
            ("nullif", _) => self.null_if(args),
            ("greatest", _) => self.call(Op::Func(Func::Greatest), args),
            ("least", _) => self.call(Op::Func(Func::Least), args),
            ("if" | "iff", [condition, yes, no]) => {
                self.call(Op::Case, vec![self.truth(condition.clone())?, yes.clone(), no.clone()])
            }
            ("nvl2", [value, yes, no]) => self
                .call(Op::Case, vec![test(Op::IsNotNull, value.clone()), yes.clone(), no.clone()]),
            ("isnull", [value]) => Ok(test(Op::IsNull, value.clone())),
            ("isnotnull", [value]) => Ok(test(Op::IsNotNull, value.clone())),
            ("equal_null", [_, _]) => self.call(Op::IsNotDistinctFrom, args),
            ("row", [_]) if self.spec().meaning.rows_by_fields != Some(true) => {
                Ok(self.opaque("ROW({})", args, DataType::Unknown))
            }
            ("row", [_, ..]) => self.call(Op::Func(Func::Row), args),
            ("date", [_]) => cast(Type::Date),
            // The catalog knows the overloads for other types.
            _ if given.iter().any(is_foreign) => return Ok(None),

            ("substr" | "substring", _) => return self.substring(name, args),
            ("ltrim" | "rtrim" | "trim", [_, _])
                if self.spec().functions.trims_characters_first =>
            {
                self.function(Func::spelled(name).unwrap_or(Func::Trim), swapped())
            }
            ("replace", [_, _]) => self.function(Func::Replace, [given, &[string("")]].concat()),
            ("locate" | "position", [_, _]) => self.function(Func::Position, swapped()),
            ("concat", [_, ..]) if given.iter().all(|arg| self.prints_alike(arg)) => {
                return self.concat_function(args);
            }
            ("mod", [_, _]) => self.call(Op::Modulo, args),
            ("positive" | "negative", [value]) => self.signed(name == "negative", value.clone()),

            ("timestamp", [value]) if !value.ty().is_number() => {
                cast(Type::Timestamp(None, TimezoneInfo::None))
            }
            ("boolean", [_]) => cast(Type::Boolean),
            ("tinyint", [_]) => cast(Type::TinyInt(None)),
            ("smallint", [_]) => cast(Type::SmallInt(None)),
            ("int", [_]) => cast(Type::Int(None)),
            ("bigint", [_]) => cast(Type::BigInt(None)),
            ("float", [_]) => cast(Type::Float(ExactNumberInfo::None)),
            ("double", [_]) => cast(Type::Double(ExactNumberInfo::None)),
            ("string", [_]) => cast(Type::String(None)),

            ("date_part" | "datepart", [field, value]) => return self.date_part(field, value),
            ("date_trunc" | "datetrunc", [unit, value]) => return self.date_trunc(unit, value),
            ("year" | "quarter" | "month" | "day" | "hour" | "minute", [value]) => {
                return self.field_of(name, value);
            }
            ("dayofmonth", [value]) => return self.field_of("day", value),
            ("dayofyear", [value]) => return self.field_of("doy", value),
            ("weekofyear", [value]) => return self.field_of("week", value),
            ("date_add" | "date_sub", [day, count]) if is_day(day) && count.ty().is_integer() => {
                let args = vec![day.clone().cast_to(DataType::Date), count.clone()];
                Rex::checked_call(if name == "date_add" { Op::Add } else { Op::Subtract }, args)
            }
            ("datediff", [end, start]) if is_day(end) && is_day(start) => Rex::checked_call(
                Op::Subtract,
                args.into_iter().map(|day| day.cast_to(DataType::Date)).collect(),
            ),
            _ => {
                let takes = |func: &Func| {
                    func.signature().arity.contains(&given.len())
                        && (*func != Func::Trunc || given[0].ty().is_number())
                };
                let Some(func) = Func::spelled(name).filter(takes) else { return Ok(None) };
                self.function(func, args)
            }
        };
        call.map(Some)
    }

    /// A call of a function on strings or numbers.
    pub(in crate::sql::bind) fn function(self, func: Func, mut args: Vec<Rex>) -> Result<Rex> {
        use Func::*;
        if let Some(own) = self.own_call(Op::Func(func), &args) {
            return Ok(own);
        }
        let unpadded =
            |arg: Rex| if is_padded(arg.ty()) { arg.cast_to(DataType::TEXT) } else { arg };
        if let (Abs | Sign | Floor | Ceil | Round | Trunc, [number, ..]) = (func, &mut args[..]) {
            *number = self.number_from(number.clone());
        }
        // An operand of unknown type may be of one for which the function gives no text.
        let has_unknown = args
            .first()
            .is_some_and(|first| first.ty() == DataType::Unknown && !first.is_untyped());
        if has_unknown
            && matches!(func, Substring | Upper | Lower | Length | Repeat | Trim | LTrim | RTrim)
        {
            return self.opaque_call(Op::Func(func), args, None);
        }
        let call = self.call(Op::Func(func), args.into_iter().map(unpadded).collect())?;
        Ok(match call.as_call(Op::Func(func)) {
            Some([text]) if matches!(func, Trim | LTrim | RTrim) => {
                Rex::call(Op::Func(func), vec![text.clone(), string(" ")], call.ty())
                    .with_origin(call.origin())
            }
            _ => call,
        })
    }

    /// `substr` or `substring`. Given a string for the start, the second takes it for a pattern.
    pub(in crate::sql::bind) fn substring(self, name: &str, args: Vec<Rex>) -> Result<Option<Rex>> {
        let is_open = |arg: &Rex| arg.ty().is_opaque() && !is_padded(arg.ty()) && !arg.is_untyped();
        let is_pattern = |start: &Rex| start.ty().is_string() || start.ty().is_opaque();
        if args.iter().any(is_open) || (name == "substring" && args.get(1).is_some_and(is_pattern))
        {
            return Ok(None);
        }
        let call = self.function(Func::Substring, args)?;
        Ok(call.as_call(Op::Func(Func::Substring)).is_some().then_some(call))
    }

    /// A unary minus, or else a plus.
    pub(in crate::sql::bind) fn signed(self, minus: bool, value: Rex) -> Result<Rex> {
        let operand = std::slice::from_ref(&value);
        let own = if minus {
            self.own_call(Op::Negate, operand)
        } else {
            self.own_function("+", operand)
        };
        if let Some(own) = own {
            return Ok(own);
        }
        // Such an engine takes the sign of a number for a part of it, even through parentheses.
        let number = value
            .as_literal()
            .and_then(Value::as_integer)
            .filter(|_| value.ty() == DataType::Integer);
        if let (Some(number), true, Constants::NarrowIntegers) =
            (number, minus, self.spec().conversions.constants)
        {
            return self.number(&(-number).to_string(), false);
        }
        let negated = self.call(Op::Negate, vec![self.number_from(value)])?;
        Ok(match negated.operands() {
            _ if minus => negated,
            [value] if negated.as_call(Op::Negate).is_none() => {
                self.opaque("+{}", vec![value.clone()], DataType::Unknown)
            }
            [value] if self.spec().conversions.constants == Constants::Digits => {
                self.with_fixed_type(value.clone())
            }
            operands => operands.first().unwrap_or(&negated).clone(),
        })
    }

    /// `//` or DIV.
    pub(in crate::sql::bind) fn divide_whole(self, args: Vec<Rex>) -> Result<Rex> {
        if let Some(own) = self.own_call(Op::IntDivide, &args) {
            return Ok(own);
        }
        if args.iter().all(|arg| arg.ty().is_integer() || arg.ty() == DataType::Null) {
            return self.call(Op::IntDivide, args);
        }
        let call = Call { op: Op::IntDivide, given: &args, operands: &args, ty: DataType::Unknown };
        let ty = if let Computes::Otherwise(ty) = (self.spec().meaning.call)(&call) {
            Some(ty)
        } else {
            None
        };
        self.opaque_call(Op::IntDivide, args, ty)
    }

    /// Whether a value becomes the same text beside a string as in a cast.
    fn prints_alike(self, value: &Rex) -> bool {
        use DataType::*;
        let operands = std::slice::from_ref(value);
        let cast = Call { op: Op::Cast, given: operands, operands, ty: DataType::TEXT };
        (value.ty().is_exact() || matches!(value.ty(), Null | Varchar(_) | Date))
            && (self.spec().meaning.call)(&cast) == Computes::Alike
    }

    /// The operator `||`.
    pub(in crate::sql::bind) fn concat(self, args: Vec<Rex>) -> Result<Rex> {
        if let Some(own) = self.own_call(Op::Func(Func::Concat), &args) {
            return Ok(own);
        }
        let is_cast = |arg: &Rex| {
            self.spec().conversions.constants == Constants::Strings
                && self.spec().engine.is_some()
                && (!arg.ty().is_opaque() || is_padded(arg.ty()))
        };
        let is_null = |arg: &Rex| arg.ty() == DataType::Null;
        let op = Op::Func(Func::Concat);
        if !args.iter().all(|arg| arg.is_untyped() || is_cast(arg) || self.prints_alike(arg)) {
            return self.opaque_call(op, args, None);
        }
        let text = |arg: Rex| if is_null(&arg) { arg } else { arg.coerce_to(DataType::TEXT) };
        self.call(op, args.into_iter().map(text).collect())
    }

    /// The function `concat`.
    fn concat_function(self, args: Vec<Rex>) -> Result<Option<Rex>> {
        let Some(skips_nulls) = self.spec().meaning.concat_skips_nulls else {
            self.dispute("concat");
            return Ok(None);
        };
        let mut parts = Vec::with_capacity(args.len());
        for arg in args {
            let text = arg.coerce_to(DataType::TEXT);
            let is_kept = !skips_nulls || text.as_literal().is_some_and(|value| !value.is_null());
            parts.push(if is_kept {
                text
            } else {
                self.call(Op::Coalesce, vec![text, string("")])?
            });
        }
        if parts.len() == 1 {
            parts.push(string(""));
        }
        self.call(Op::Func(Func::Concat), parts).map(Some)
    }

    /// LIKE or ILIKE, from text, pattern and perhaps an escape character.
    pub(in crate::sql::bind) fn like(self, op: Op, mut args: Vec<Rex>) -> Result<Rex> {
        if let Some(escape) =
            args.get(2).filter(|it| as_string(it).is_some_and(|text| text.chars().count() > 1))
        {
            return Err(invalid("an escape must be one character", escape.origin()));
        }
        if let Some(own) = self.own_call(op, &args) {
            return Ok(own);
        }
        // Any escape character will do for a pattern that does not hold it.
        let is_plain = as_string(&args[1]).is_some_and(|pattern| !pattern.contains('\\'))
            && !(self.spec().engine.is_none() && super::is_disputed(op, &args));
        let default = self.spec().meaning.like_escape.or(is_plain.then_some("\\"));
        if args.iter().any(|arg| arg.ty().shape().is_some())
            || (args.len() == 2 && default.is_none())
        {
            self.dispute("LIKE");
            return self.opaque_call(op, args, None);
        }
        args.extend(default.filter(|_| args.len() == 2).map(string));
        self.call(op, args)
    }
}
