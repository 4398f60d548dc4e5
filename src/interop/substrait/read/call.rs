//! Calls of scalar functions.

use substrait_prost::FunctionArgument;
use substrait_prost::expression::ScalarFunction;
use substrait_prost::function_argument::ArgType;

use super::{Reader, Scope, option, usual_options};
use crate::Result;
use crate::interop::build::{self, call, not, string, unsupported};
use crate::interop::substrait::functions::{DATE_FIELDS, SCALARS};
use crate::interop::substrait::types::read_type;
use crate::plan::{DataType, Func, Op, Rex, Value, Volatility};

impl Reader<'_> {
    /// A call's operands, with an enumeration's value as a string.
    pub(super) fn arguments(
        &mut self,
        args: &[FunctionArgument],
        scope: &mut Scope,
    ) -> Result<Vec<Rex>> {
        let argument = |arg: &FunctionArgument| match &arg.arg_type {
            Some(ArgType::Value(value)) => self.expression(value, scope),
            Some(ArgType::Enum(choice)) => Ok(string(choice)),
            _ => Err(unsupported("a type as a function's argument")),
        };
        args.iter().map(argument).collect()
    }

    pub(super) fn scalar(&mut self, function: &ScalarFunction, scope: &mut Scope) -> Result<Rex> {
        let name = self.function(function.function_reference)?;
        usual_options(
            name,
            &function.options,
            if name == "concat" { "null_handling" } else { "" },
        )?;
        let declared = function.output_type.as_ref().map(read_type).transpose()?;
        let mut args = self.arguments(&function.arguments, scope)?;
        if name == "between" && args.len() == 3 {
            let Some(ArgType::Value(value)) = &function.arguments[0].arg_type else {
                return Err(unsupported("`between` of an enumeration"));
            };
            let upper = call(Op::LtEq, [self.repeated(Some(value), scope)?, args.remove(2)])?;
            return Ok(Rex::and([call(Op::GtEq, args)?, upper]));
        }
        let fails = |name| option(&function.options, name).is_some();
        let result = match name {
            "concat" if option(&function.options, "null_handling") == Some("ACCEPT_NULLS") => {
                call(Op::Func(Func::Concat), args)?
            }
            "divide"
                if args.iter().any(|arg| arg.ty().is_float()) && !fails("on_division_by_zero") =>
            {
                call(Op::Func(Func::FloatDivide), args)?
            }
            _ => build::declared(self.lowered(name, args, declared)?, self.catalog),
        };
        // A decimal's digits are the engine's to derive; the plan's own type holds the exact value.
        Ok(match declared {
            Some(ty)
                if ty.is_string()
                    || (result.ty().is_exact() && matches!(ty, DataType::Decimal(..))) =>
            {
                result
            }
            Some(ty) => result.cast_to(ty),
            None => result,
        })
    }

    fn lowered(&self, name: &str, mut args: Vec<Rex>, declared: Option<DataType>) -> Result<Rex> {
        let negation_of = |name, args| Ok(not(self.lowered(name, args, declared)?));
        let op = match name {
            "is_false" => return call(Op::IsTrue, [call(Op::Not, args)?]),
            "is_not_true" => return negation_of("is_true", args),
            "is_not_false" => return negation_of("is_false", args),
            "is_distinct_from" => return negation_of("is_not_distinct_from", args),
            "xor" => Some(Op::NotEq),
            "divide" if args.iter().all(|arg| arg.ty().is_integer()) => Some(Op::IntDivide),
            "concat" => {
                let or_empty = |arg: Rex| match arg.as_literal() {
                    Some(Value::String(_)) => Ok(arg),
                    _ => call(Op::Coalesce, [arg.coerce_to(DataType::TEXT), string("")]),
                };
                args = args.into_iter().map(or_empty).collect::<Result<_>>()?;
                Some(Op::Func(Func::Concat))
            }
            _ => SCALARS.iter().find(|(own, ..)| *own == name).map(|(_, op, _)| *op),
        };
        let op = match (op, args.as_slice()) {
            (Some(Op::Like | Op::Func(Func::ILike)), [_, _, escape @ ..]) => {
                if escape.iter().all(|escape| escape.as_literal() == Some(&Value::Null)) {
                    args.truncate(2);
                    args.push(string(if self.datafusion { "\\" } else { "" }));
                }
                op
            }
            (Some(Op::Func(Func::Extract | Func::DateTrunc)), [field, rest @ ..]) => {
                let given = |known: &&&str| matches!(field.as_literal(), Some(Value::String(name)) if name.eq_ignore_ascii_case(known));
                let field = DATE_FIELDS.iter().find(given).filter(|_| rest.len() == 1);
                if field.is_none() && name == "extract" {
                    return Err(unsupported(
                        "`extract` of this field, or with a time zone or an indexing",
                    ));
                }
                field.and_then(|field| {
                    args[0] = string(field);
                    op
                })
            }
            _ => op,
        };
        if let Some(op) = op {
            return call(op, args);
        }
        let pure = name.starts_with("bitwise_") || name.starts_with("date_");
        let function = build::user_function(
            name,
            if pure { Volatility::Immutable } else { Volatility::Undeclared },
        )?;
        Ok(Rex::call(Op::User(function), args, declared.unwrap_or(DataType::Unknown)))
    }
}
