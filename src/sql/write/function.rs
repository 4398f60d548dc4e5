//! The built-in scalar functions in each dialect, and functions that pass through by name.

use super::Writer;
use super::cast::exact_under_double;
use super::expression::{Binding, Draft};
use super::operator::{string_of, wrong_arity};
use super::usage::{is_nonzero, natural_number};
use crate::Result;
use crate::plan::{DataType, Func, Op, Rex, UserFunction};
use crate::sql::Dialect;

impl Writer {
    /// Appends a plain call.
    pub(super) fn push_named(
        &mut self,
        out: &mut Draft,
        name: &str,
        args: &[Rex],
    ) -> Result<Binding> {
        out.text.extend([name, "("]);
        self.push_operands(out, args)?;
        out.push(")");
        Ok(Binding::Atom)
    }

    /// Appends `template`, which needs no parentheses, with operand `n` for each `$n`, and the same
    /// in parentheses unless it is atomic for each `#n`.
    pub(super) fn push_template(
        &mut self,
        out: &mut Draft,
        template: &str,
        args: &[Rex],
    ) -> Result<Binding> {
        let (mut rest, mut seen) = (template, 0u8);
        while let Some(at) = rest.find(['$', '#']) {
            let index = rest.as_bytes()[at + 1] - b'0';
            let arg = &args[usize::from(index)];
            if seen & (1 << index) != 0 && arg.is_volatile() {
                return Err(self.unsupported("this call on a volatile operand", arg.origin()));
            }
            seen |= 1 << index;
            out.push(&rest[..at]);
            let least = if rest[at..].starts_with('#') { Binding::Atom } else { Binding::Or };
            self.push_operand(out, arg, least)?;
            rest = &rest[at + 2..];
        }
        out.push(rest);
        Ok(Binding::Atom)
    }

    pub(super) fn push_user_function(
        &mut self,
        out: &mut Draft,
        function: UserFunction,
        args: &[Rex],
        rex: &Rex,
    ) -> Result<Binding> {
        let name = user_text(function);
        if function.syntax().is_none() {
            out.text.extend([&name, "("]);
            self.push_arguments(out, &name, args)?;
            out.push(")");
            return Ok(Binding::Atom);
        }
        if name.matches("{}").count() != args.len() {
            return Err(wrong_arity(rex, &name));
        }
        for (index, text) in name.split("{}").enumerate() {
            out.push(text);
            if let Some(arg) = args.get(index) {
                self.push_foreign(out, arg, Binding::Atom)?;
            }
        }
        Ok(if name.starts_with("CAST(") { Binding::Atom } else { Binding::Or })
    }

    pub(super) fn push_function(
        &mut self,
        out: &mut Draft,
        func: Func,
        args: &[Rex],
        rex: &Rex,
    ) -> Result<Binding> {
        if !func.signature().arity.contains(&args.len()) {
            return Err(wrong_arity(rex, func.name()));
        }
        let start = out.text.len();
        match func {
            Func::Concat => {
                for (index, arg) in args.iter().enumerate() {
                    out.push(if index == 0 { "" } else { " || " });
                    let chained = index == 0 && arg.as_call(Op::Func(func)).is_some();
                    self.push_operand(
                        out,
                        arg,
                        if chained { Binding::Concat } else { Binding::Atom },
                    )?;
                }
                Ok(Binding::Concat)
            }
            Func::FloatDivide => self.push_float_division(out, args),
            Func::Extract => self.push_extract(out, args, rex),
            Func::TryCast if self.dialect != Dialect::Postgres => {
                self.push_template(out, "TRY_CAST($0 AS ", args)?;
                out.text.extend([&self.type_name(rex.ty(), rex.origin())?, ")"]);
                Ok(Binding::Atom)
            }
            Func::Abs | Func::Greatest | Func::Least => {
                let name = func.name().to_ascii_uppercase();
                self.push_typed(out, Op::Func(func), args, rex, |w, out| {
                    w.push_named(out, &name, args)
                })
            }
            Func::Row => self.push_named(
                out,
                if self.dialect == Dialect::Spark { "STRUCT" } else { "ROW" },
                args,
            ),
            _ => {
                let Some(template) = self.spelling(func, args) else {
                    return Err(self
                        .unsupported(format_args!("this call of {}", func.name()), rex.origin()));
                };
                let binding = match template {
                    "" => self.push_named(out, &func.name().to_ascii_uppercase(), args)?,
                    _ => self.push_template(out, template, args)?,
                };
                let natural = self.natural_type(func, args).unwrap_or(rex.ty());
                self.retype(out, (start, binding), natural, rex.ty())
            }
        }
    }

    /// The template of a call: empty for the function's own name, and `None` if there is none.
    fn spelling(&self, func: Func, args: &[Rex]) -> Option<&'static str> {
        use Dialect::*;
        use Func::*;
        let first = args.first().map_or(DataType::Null, Rex::ty);
        let at_least = |index: usize, least| {
            args.get(index).is_none_or(|arg| natural_number(arg).is_some_and(|n| n >= least))
        };
        Some(match (func, args.len(), self.dialect) {
            (UnicodeUpper, ..) => "UPPER($0)",
            (UnicodeLower, ..) => "LOWER($0)",
            (CurrentDate, ..) => "CURRENT_DATE",
            (CurrentTimestamp, ..) => "CURRENT_TIMESTAMP",
            (Random, _, Spark) => "RAND()",
            (Position, _, Spark) => "INSTR($0, $1)",
            (StartsWith, _, Spark) => "STARTSWITH($0, $1)",
            (Trim | LTrim | RTrim, 2, Generic | Postgres | Spark)
                if string_of(&args[1]) == Some(" ") =>
            {
                match func {
                    Trim => "TRIM($0)",
                    LTrim => "LTRIM($0)",
                    _ => "RTRIM($0)",
                }
            }
            (Trim, 1, DuckDb) => "TRIM($0, ' ')",
            (LTrim, 1, DuckDb) => "LTRIM($0, ' ')",
            (RTrim, 1, DuckDb) => "RTRIM($0, ' ')",
            (Trim, 2, _) => "TRIM(BOTH #1 FROM $0)",
            (LTrim, 2, Spark) => "TRIM(LEADING #1 FROM $0)",
            (RTrim, 2, Spark) => "TRIM(TRAILING #1 FROM $0)",
            (Left, _, Spark) if !at_least(1, 0) => {
                "LEFT($0, CASE WHEN #1 < 0 THEN LENGTH($0) + #1 ELSE $1 END)"
            }
            (Right, _, Spark) if !at_least(1, 0) => {
                "RIGHT($0, CASE WHEN #1 < 0 THEN LENGTH($0) + #1 ELSE $1 END)"
            }
            // These engines count a start below 1 from the end.
            (Substring, 2, DuckDb | Spark) if !at_least(1, 1) => {
                "SUBSTRING($0, CASE WHEN #1 < 1 THEN 1 ELSE $1 END)"
            }
            (Substring, 3, DuckDb | Spark) if !at_least(1, 1) => {
                "SUBSTRING($0, CASE WHEN #1 < 1 THEN 1 ELSE $1 END, CASE WHEN #1 + #2 < 1 THEN 0 \
                 WHEN #1 < 1 THEN #1 + #2 - 1 ELSE $2 END)"
            }
            (Floor | Ceil | Round | Trunc, 1, _) if first.is_integer() => "#0",
            // PostgreSQL rounds a float's half to even, and has no rounding of floats to digits.
            (Round, 1, Postgres) if first.is_float() => "(TRUNC($0) + TRUNC(2 * (#0 - TRUNC($0))))",
            (Round | Trunc, 2, Postgres) if first.is_float() => return None,
            (Floor, _, Spark) if first.is_float() => "(RINT($0) - IF(RINT($0) > #0, 1, 0))",
            (Ceil, _, Spark) if first.is_float() => "(-(RINT(-#0) - IF(RINT(-#0) > -#0, 1, 0)))",
            (Trunc, 1, Spark) if first.is_float() => "(#0 - #0 % 1)",
            (Trunc, 1, Spark) => "IF(#0 < 0, CEIL($0), FLOOR($0))",
            (Trunc, 2, Spark) if first.is_exact() && args[1].as_literal().is_some() => {
                "IF(#0 < 0, CEIL($0, $1), FLOOR($0, $1))"
            }
            (Round, 2, Spark) | (Round | Trunc, 2, DuckDb)
                if args[1].as_literal().is_none()
                    && (self.dialect == Spark || !first.is_float()) =>
            {
                return None;
            }
            (Trunc, 2, Spark) | (TryCast, ..) => return None,
            _ => "",
        })
    }

    /// The type that the engine gives a function's spelling, where that may not be the plan's.
    fn natural_type(&self, func: Func, args: &[Rex]) -> Option<DataType> {
        use Dialect::*;
        use Func::*;
        let first = args.first()?.ty();
        Some(match (func, self.dialect) {
            (Length | Position, DuckDb) => DataType::BigInt,
            (Length | Position, _) => DataType::Integer,
            (Floor | Ceil | Round | Trunc, _) if first.is_integer() && args.len() == 1 => first,
            (Round | Trunc, Postgres) if first.is_integer() => DataType::Decimal(38, 0),
            (Sign, DuckDb) => DataType::TinyInt,
            (Sign, Spark) => DataType::Double,
            (Sign, Postgres) if first.is_integer() => DataType::Double,
            _ => return None,
        })
    }

    fn push_float_division(&mut self, out: &mut Draft, args: &[Rex]) -> Result<Binding> {
        if self.dialect == Dialect::DuckDb {
            // Its `/` converts exact operands to DOUBLE by itself.
            let plain = |arg: &Rex| exact_under_double(arg).unwrap_or_else(|| arg.clone());
            self.push_operand(out, &plain(&args[0]), Binding::Product)?;
            out.push(" / ");
            return self
                .push_operand(out, &plain(&args[1]), Binding::Sign)
                .map(|()| Binding::Product);
        }
        if is_nonzero(&args[1]) {
            return self.push_infix(out, Op::Divide, args);
        }
        let infinity = crate::plan::Value::Float(crate::plan::Float(f64::INFINITY));
        let args = [args[0].clone(), args[1].clone(), Rex::literal(infinity, args[0].ty())];
        let template = match exact_under_double(&args[1]) {
            Some(_) => "CASE WHEN #1 = 0 THEN #0 * $2 ELSE #0 / #1 END",
            // The angle has the sign of the zero.
            None => "CASE WHEN #1 = 0 THEN #0 * $2 * ATAN2($1, -1) ELSE #0 / #1 END",
        };
        self.push_template(out, template, &args)
    }

    fn push_extract(&mut self, out: &mut Draft, args: &[Rex], rex: &Rex) -> Result<Binding> {
        use Dialect::*;
        let is_word = |field: &&str| field.bytes().all(|byte| byte.is_ascii_lowercase());
        let field = string_of(&args[0]).filter(is_word).unwrap_or_default();
        let whole = rex.ty().is_integer();
        let portable = matches!(
            field,
            "year" | "quarter" | "month" | "week" | "day" | "doy" | "hour" | "minute" | "second"
        );
        let integer = match self.dialect {
            Postgres if field == "second" || field == "epoch" => DataType::Numeric,
            Generic | Postgres => DataType::Decimal(19, 0),
            Spark => DataType::Integer,
            DuckDb => DataType::BigInt,
        };
        let plain = format!("EXTRACT({} FROM $1)", field.to_ascii_uppercase());
        let (template, natural) = match (field, self.dialect) {
            ("second", DuckDb) if !whole => {
                ("(EXTRACT(MICROSECONDS FROM $1) * 0.000001)", DataType::Decimal(25, 6))
            }
            ("second", Generic | Postgres | Spark) if whole => {
                ("FLOOR(EXTRACT(SECOND FROM $1))", DataType::Numeric)
            }
            ("epoch", DuckDb) if rex.ty().is_exact() => {
                ("(EPOCH_US($1) * 0.000001)", DataType::Decimal(25, 6))
            }
            ("epoch", DuckDb) => (&*plain, DataType::Double),
            ("epoch", Generic) => (&*plain, DataType::Numeric),
            ("second", Generic | Spark) => (&*plain, DataType::Decimal(8, 6)),
            ("dow", Spark) => ("(DAYOFWEEK($1) - 1)", integer),
            ("isodow", Spark) => ("EXTRACT(DOW_ISO FROM $1)", integer),
            ("isoyear", Spark) => ("EXTRACT(YEAROFWEEK FROM $1)", integer),
            _ if field.is_empty() || (self.dialect == Spark && !portable) => {
                return Err(self.unsupported(format_args!("EXTRACT of {}", args[0]), rex.origin()));
            }
            _ => (&*plain, integer),
        };
        let start = out.text.len();
        let binding = self.push_template(out, template, args)?;
        match (self.dialect, rex.ty()) {
            (Postgres, DataType::Numeric | DataType::Decimal(..)) => Ok(binding),
            (_, ty) => self.retype(out, (start, binding), natural, ty),
        }
    }
}

/// A function's name or syntax as the user wrote it.
pub(super) fn user_text(function: UserFunction) -> String {
    function.syntax().unwrap_or(function.name.as_str()).replace('\0', "\0\0")
}
