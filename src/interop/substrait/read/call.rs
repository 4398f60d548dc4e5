//! Calls of scalar functions. One whose meaning is not certainly the plan's stays a function known
//! only by name.

use substrait_prost::expression::ScalarFunction;
use substrait_prost::function_argument::ArgType;
use substrait_prost::{FunctionArgument, Type};

use super::function::Function;
use super::{Reader, Scope};
use crate::Result;
use crate::interop::build::{call, integer, not, or, string, unsupported};
use crate::interop::substrait::functions::{
    ASCII_CASES, SCALARS, is_left_open, needed_option, suits, text_of,
};
use crate::interop::substrait::types::{DAY, NUMERIC, read_type, second_digits};
use crate::plan::{DataType, Foreign, Func, NullBehavior, Op, Rex, Value};

impl Reader<'_> {
    /// A call's operands, with an enumeration's value as a symbol.
    pub(super) fn arguments(
        &mut self,
        args: &[FunctionArgument],
        scope: &mut Scope,
    ) -> Result<Vec<Rex>> {
        let argument = |arg: &FunctionArgument| match &arg.arg_type {
            Some(ArgType::Value(value)) => self.expression(value, scope),
            Some(ArgType::Enum(choice)) => Ok(Foreign::symbol(choice)),
            _ => Err(unsupported("a type as a function's argument")),
        };
        args.iter().map(argument).collect()
    }

    pub(super) fn scalar(&mut self, message: &ScalarFunction, scope: &mut Scope) -> Result<Rex> {
        let function = self.function(message.function_reference, &message.options)?;
        let declared = message.output_type.as_ref().map(read_type).transpose()?;
        let before = self.budget.bytes;
        let args = self.arguments(&message.arguments, scope)?;
        let name = function.known_name();
        if name == "between" {
            // It holds each operand twice.
            self.budget.spend(self.budget.bytes - before)?;
            self.budget.copy(message)?;
        }
        let known = self.lowered(&function, name, &args, message.output_type.as_ref())?;
        if let Some(result) = known.and_then(|result| at_type(result, declared)) {
            return Ok(result);
        }
        let op = SCALARS.iter().find(|(own, _)| *own == name).map(|(_, op)| *op);
        let is_pure = op.is_some_and(|op| op != Op::Func(Func::Random))
            || ["bitwise_", "date_", "ilike"].iter().any(|start| name.starts_with(start));
        let mut user = function.by_name(is_pure, self.catalog);
        user.strict = op.is_some_and(|op| op.null_behavior() == NullBehavior::ExactlyIfAny)
            && !matches!(op, Some(Op::Like));
        Ok(Rex::call(Op::User(user), args, declared.unwrap_or(DataType::Unknown)))
    }

    /// The call in the plan's own operators, if they have its meaning.
    fn lowered(
        &self,
        function: &Function,
        name: &str,
        args: &[Rex],
        output: Option<&Type>,
    ) -> Result<Option<Rex>> {
        let negation_of = |name| Ok(self.lowered(function, name, args, output)?.map(not));
        let declared = output.map(read_type).transpose()?;
        let mut args = args.to_vec();
        let op = match (name, args.as_slice()) {
            ("is_not_true", _) => return negation_of("is_true"),
            ("is_not_false", _) => return negation_of("is_false"),
            ("is_distinct_from", _) => return negation_of("is_not_distinct_from"),
            ("is_false", _) => return call(Op::IsTrue, [call(Op::Not, args)?]).map(Some),
            ("between", [value, low, high])
                if suits(Op::Lt, &args) && !args.iter().any(Rex::is_volatile) =>
            {
                return between(value, low, high).map(Some);
            }
            ("concat", _) => return concat(function, args),
            ("translate", [text, from, to]) => {
                let is_it = |(_, letters): &&(Func, [&str; 2])| {
                    letters.map(Some) == [text_of(from), text_of(to)]
                };
                let case = ASCII_CASES.iter().find(is_it);
                return case.map(|(func, _)| call(Op::Func(*func), [text.clone()])).transpose();
            }
            ("divide", _) if args.iter().all(|arg| arg.ty().is_integer()) => Op::IntDivide,
            ("divide", _)
                if args.iter().any(|arg| arg.ty().is_float())
                    && function.option("on_division_by_zero").is_none() =>
            {
                Op::Func(Func::FloatDivide)
            }
            _ => match SCALARS.iter().find(|(own, _)| *own == name) {
                Some((_, op)) => *op,
                None => return Ok(None),
            },
        };
        match (op, args.as_slice()) {
            (Op::Like, [_, _, escape @ ..])
                if escape.iter().all(|escape| escape.as_literal() == Some(&Value::Null)) =>
            {
                args.truncate(2);
                args.push(string(if function.is_engines { "\\" } else { "" }));
            }
            (Op::Func(Func::Extract | Func::DateTrunc), [field, indexing @ .., moment]) => {
                let is_one =
                    |it: &Rex| text_of(it).is_some_and(|it| it.eq_ignore_ascii_case("one"));
                let Some(field) = text_of(field).filter(|_| indexing.iter().all(is_one)) else {
                    return Ok(None);
                };
                args = vec![string(&field.to_lowercase()), moment.clone()];
            }
            // SQL engines take counts as INTEGER.
            (
                Op::Func(
                    Func::Round
                    | Func::Trunc
                    | Func::Substring
                    | Func::Left
                    | Func::Right
                    | Func::Repeat,
                ),
                [_, ..],
            ) => {
                for count in &mut args[1..] {
                    if count.as_literal().is_some_and(|it| it.fits(DataType::Integer)) {
                        *count = count.clone().cast_to(DataType::Integer);
                    }
                }
                if matches!(op, Op::Func(Func::Round | Func::Trunc)) && args[1..] == [integer(0)] {
                    args.truncate(1);
                }
            }
            _ => {}
        }
        let engines_own = function.is_engines
            && matches!(op, Op::Func(Func::Round | Func::Substring | Func::Sqrt));
        let is_open = (is_left_open(op, &args) && !function.is_engines)
            || needed_option(op, &args)
                .is_some_and(|it| function.option(it).is_none() && !engines_own);
        if is_open
            || !suits(op, &args)
            || !function.has_usual_options(Some(op), "")
            || !is_exact(op, &args, output)
        {
            return Ok(None);
        }
        let result = call(op, args)?;
        Ok(match declared {
            _ if op != Op::Divide || result.ty().is_float() => Some(result),
            Some(NUMERIC) if self.isoplan => Some(result),
            Some(ty @ DataType::Decimal(..)) if self.datafusion => Some(truncated(result, ty)?),
            _ => None,
        })
    }
}

/// Whether the engine loses no digit that `op` keeps, and fails where it does.
fn is_exact(op: Op, args: &[Rex], output: Option<&Type>) -> bool {
    match (op, args) {
        (Op::Add | Op::Subtract, [moment, span]) | (Op::Add, [span, moment])
            if span.ty() == DataType::Interval && moment.ty() != DataType::Interval =>
        {
            let unit = match output.and_then(second_digits) {
                Some(digits) => 10i64.pow(6 - digits.clamp(0, 6) as u32),
                None if moment.ty() == DataType::Date => DAY,
                None => 1,
            };
            unit == 1
                || matches!(span.as_literal(), Some(Value::Interval(it)) if it.micros % unit == 0)
        }
        (Op::Func(Func::Round | Func::Trunc), [number, digits]) => {
            number.ty().is_exact() && digits.as_literal().is_some()
        }
        (Op::Func(Func::Power), [base, exponent]) => {
            let is_count = matches!(exponent.as_literal(), Some(Value::Float(it)) if it.0 >= 0.0 && it.0.fract() == 0.0);
            base.ty() == DataType::Double && is_count
        }
        (Op::Func(Func::Sqrt | Func::Exp | Func::Ln), [number]) => number.ty() == DataType::Double,
        _ => true,
    }
}

/// `result` at the type that the plan declares, unless the engine must round it to get that.
fn at_type(result: Rex, declared: Option<DataType>) -> Option<Rex> {
    match (result.ty().finite(), declared) {
        (_, None | Some(DataType::Varchar(_))) | (DataType::Numeric, Some(NUMERIC)) => Some(result),
        // The digits before the point are the engine's to derive.
        (DataType::Decimal(_, own), Some(DataType::Decimal(_, scale))) if own >= scale => {
            (own == scale).then_some(result)
        }
        (DataType::Numeric, Some(DataType::Decimal(..))) => None,
        (_, Some(ty)) => Some(result.cast_to(ty)),
    }
}

/// A quotient as DataFusion gives it: cut off at the scale of `ty`.
pub(super) fn truncated(quotient: Rex, ty: DataType) -> Result<Rex> {
    let (_, scale) = ty.digits().unwrap_or_default();
    Ok(call(Op::Func(Func::Trunc), [quotient, integer(scale.into())])?.cast_to(ty))
}

/// Unlike SQL's BETWEEN, this is NULL whenever a bound is.
fn between(value: &Rex, low: &Rex, high: &Rex) -> Result<Rex> {
    let within = Rex::and([
        call(Op::GtEq, [value.clone(), low.clone()])?,
        call(Op::LtEq, [value.clone(), high.clone()])?,
    ]);
    let nullable = [low, high].into_iter().filter(|it| it.as_literal().is_none_or(Value::is_null));
    let tests: Vec<_> = nullable.map(|it| call(Op::IsNull, [it.clone()])).collect::<Result<_>>()?;
    if tests.is_empty() {
        return Ok(within);
    }
    call(Op::Case, [or(tests), Rex::literal(Value::Null, DataType::Boolean), within])
}

fn concat(function: &Function, mut args: Vec<Rex>) -> Result<Option<Rex>> {
    let default = function.is_engines.then(|| "IGNORE_NULLS".to_owned());
    let are_strings = args.iter().all(|arg| arg.ty().is_string() || arg.ty() == DataType::Null);
    match function.option("null_handling").or(default).as_deref() {
        _ if !are_strings || !function.has_usual_options(None, "null_handling") => return Ok(None),
        Some("ACCEPT_NULLS") => {}
        Some("IGNORE_NULLS") => {
            for arg in args.iter_mut().filter(|arg| text_of(arg).is_none()) {
                *arg = call(Op::Coalesce, [arg.clone(), string("")])?;
            }
        }
        _ => return Ok(None),
    }
    call(Op::Func(Func::Concat), args).map(Some)
}
