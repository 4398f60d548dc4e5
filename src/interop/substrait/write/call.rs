//! Calls of scalar operators.

use substrait_prost::expression::cast::FailureBehavior;
use substrait_prost::expression::if_then::IfClause;
use substrait_prost::expression::{IfThen, RexType, ScalarFunction, SingularOrList};
use substrait_prost::function_argument::ArgType;
use substrait_prost::{Expression, FunctionArgument, FunctionOption};

use super::expression::{cast, common, wrap};
use super::{Writer, boxed};
use crate::Result;
use crate::interop::build::{call, or, string, unsupported};
use crate::interop::substrait::functions::{DATE_FIELDS, Family, SCALARS};
use crate::interop::substrait::types::write_type;
use crate::plan::{DataType, Func, Interval, Op, Rex, Value};

/// What an integer becomes before an exact division or an average. Engines derive the result's
/// scale from the dividend's.
pub(super) const DIVIDEND: DataType = DataType::Decimal(29, 10);

/// An operand, and the type that it is converted to.
pub(super) type Operand = (Rex, DataType);

fn unchanged(args: &[Rex]) -> Vec<Operand> {
    args.iter().map(|arg| (arg.clone(), arg.ty())).collect()
}

fn all_as(args: &[Rex], ty: DataType) -> Vec<Operand> {
    args.iter().map(|arg| (arg.clone(), ty)).collect()
}

impl Writer {
    pub(super) fn call(&mut self, op: Op, args: &[Rex], ty: DataType) -> Result<Expression> {
        let operands = match (op, args) {
            (Op::Cast, [operand]) => {
                return self.cast(operand, ty, FailureBehavior::ThrowException);
            }
            (Op::Func(Func::TryCast), [operand]) => {
                return self.cast(operand, ty, FailureBehavior::ReturnNull);
            }
            (Op::Case | Op::Coalesce | Op::Func(Func::Concat), [only]) => {
                return self.converted(only, ty);
            }
            (Op::And | Op::Or, [] | [_]) => {
                return self.expression(args.first().unwrap_or(&Rex::boolean(op == Op::And)));
            }
            (Op::Case, [branches @ .., otherwise]) => {
                let clause = |branch: &[Rex]| {
                    let r#if = Some(self.converted(&branch[0], DataType::Boolean)?);
                    Ok(IfClause { r#if, then: Some(self.converted(&branch[1], ty)?) })
                };
                let ifs = branches.chunks_exact(2).map(clause).collect::<Result<_>>()?;
                let r#else = boxed(self.converted(otherwise, ty)?);
                return Ok(wrap(RexType::IfThen(Box::new(IfThen { ifs, r#else }))));
            }
            (Op::In, [value, options @ ..]) => {
                let ty = common(args);
                let options = options
                    .iter()
                    .map(|option| self.converted(option, ty))
                    .collect::<Result<_>>()?;
                let list = SingularOrList { value: boxed(self.converted(value, ty)?), options };
                return Ok(wrap(RexType::SingularOrList(Box::new(list))));
            }
            (Op::Func(Func::Concat), _) => return self.concat(args),
            (Op::User(function), _) if function.syntax().is_none() => {
                return self.scalar(function.name.as_str(), Family::Engine, &unchanged(args), ty);
            }
            (Op::Add | Op::Multiply, [first @ .., _, last]) if !first.is_empty() => {
                let head = call(op, args[..args.len() - 1].iter().cloned())?;
                return self.call(op, &[head, last.clone()], ty);
            }
            (Op::Add | Op::Subtract, [date, days]) | (Op::Add, [days, date])
                if date.ty() == DataType::Date && days.ty().is_integer() =>
            {
                let days = days.as_literal().and_then(|days| days.as_integer()?.try_into().ok());
                let days = days
                    .ok_or_else(|| unsupported("adding a computed number of days in Substrait"))?;
                let days = Rex::literal(
                    Value::Interval(Interval { days, ..Interval::default() }),
                    DataType::Interval,
                );
                return self.expression(&call(op, [date.clone(), days])?.cast_to(ty));
            }
            (Op::Like | Op::Func(Func::ILike), [text, pattern, escape]) => {
                unchanged(&like(text, pattern, escape)?)
            }
            (Op::Func(Func::Extract | Func::DateTrunc), [field, _]) if !matches!(field.as_literal(), Some(Value::String(name)) if DATE_FIELDS.contains(&&**name)) =>
            {
                return Err(unsupported(format!("`{}` of {field} in Substrait", op.name())));
            }
            (Op::Divide, [dividend, divisor]) if ty.is_exact() => {
                let wide = if dividend.ty().is_integer() { DIVIDEND } else { DataType::Numeric };
                vec![(dividend.clone(), wide), (divisor.clone(), DataType::Numeric)]
            }
            (
                Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::IntDivide | Op::Modulo,
                _,
            ) => {
                let target = |arg: &Rex| match (arg.ty(), ty) {
                    (DataType::Date, DataType::Timestamp) => ty,
                    (own, DataType::Decimal(..) | DataType::Numeric) if own.is_exact() => {
                        DataType::Numeric
                    }
                    (own, _) if own.is_number() && ty.is_number() => ty,
                    (own, _) => own,
                };
                args.iter().map(|arg| (arg.clone(), target(arg))).collect()
            }
            (Op::Coalesce, _) => all_as(args, ty),
            (Op::IsNotDistinctFrom | Op::NullIf, _) => all_as(args, common(args)),
            _ if op.is_comparison() => all_as(args, common(args)),
            _ => unchanged(args),
        };
        let known = SCALARS.iter().find(|(_, own, _)| *own == op);
        let (name, _, family) =
            known.ok_or_else(|| unsupported(format!("`{}` in Substrait", op.name())))?;
        let mut result = self.scalar(name, *family, &operands, ty)?;
        if let (Op::Divide, true, Some(RexType::ScalarFunction(function))) =
            (op, ty.is_float(), &mut result.rex_type)
        {
            function.options = vec![FunctionOption {
                name: "on_division_by_zero".into(),
                preference: vec!["ERROR".into()],
            }];
        }
        // Engines give these a type of their own choice.
        if ty.is_integer()
            && matches!(op, Op::Func(Func::Extract | Func::Length | Func::Position | Func::Sign))
        {
            return cast(result, ty, FailureBehavior::ThrowException);
        }
        Ok(result)
    }

    fn scalar(
        &mut self,
        name: &str,
        family: Family,
        operands: &[Operand],
        ty: DataType,
    ) -> Result<Expression> {
        let (function_reference, arguments) = self.application(name, family, operands)?;
        let output_type = Some(write_type(ty)?);
        Ok(wrap(RexType::ScalarFunction(ScalarFunction {
            function_reference,
            arguments,
            options: Vec::new(),
            output_type,
        })))
    }

    /// The anchor of a function, and its arguments.
    pub(super) fn application(
        &mut self,
        name: &str,
        family: Family,
        operands: &[Operand],
    ) -> Result<(u32, Vec<FunctionArgument>)> {
        let argument = |(rex, ty): &Operand| {
            Ok(FunctionArgument { arg_type: Some(ArgType::Value(self.converted(rex, *ty)?)) })
        };
        let arguments = operands.iter().map(argument).collect::<Result<_>>()?;
        let types: Vec<_> = operands.iter().map(|(_, ty)| *ty).collect();
        Ok((self.anchor(name, family, &types), arguments))
    }

    /// Engines let `concat` skip NULLs whatever its options say, so those are tested for first.
    fn concat(&mut self, args: &[Rex]) -> Result<Expression> {
        let is_text = |rex: &Rex| matches!(rex.as_literal(), Some(Value::String(_)));
        let never_null = |arg: &Rex| {
            is_text(arg) || arg.as_call(Op::Coalesce).is_some_and(|args| args.iter().any(is_text))
        };
        let nullable = args.iter().filter(|arg| !never_null(arg));
        let any_null =
            or(nullable.map(|arg| call(Op::IsNull, [arg.clone()])).collect::<Result<Vec<_>>>()?);
        if any_null.is_volatile() {
            return Err(unsupported(
                "`||` of a volatile or unknown function's result in Substrait",
            ));
        }
        let joined =
            self.scalar("concat", Family::String, &all_as(args, DataType::TEXT), DataType::TEXT)?;
        if any_null.as_literal().is_some() {
            return Ok(joined);
        }
        let then = Some(self.expression(&Rex::literal(Value::Null, DataType::TEXT))?);
        let ifs = vec![IfClause { r#if: Some(self.expression(&any_null)?), then }];
        Ok(wrap(RexType::IfThen(Box::new(IfThen { ifs, r#else: boxed(joined) }))))
    }
}

/// The operands of `like`. The standard has no escape character and DataFusion assumes a
/// backslash, so two operands do only where neither matters.
fn like(text: &Rex, pattern: &Rex, escape: &Rex) -> Result<Vec<Rex>> {
    let Some(Value::String(character)) = escape.as_literal() else {
        return Err(unsupported("LIKE with a computed escape character in Substrait"));
    };
    let escapes = |pattern: &str| pattern.chars().any(|c| c == '\\' || character.contains(c));
    Ok(match pattern.as_literal() {
        Some(Value::String(literal)) if !escapes(literal) => vec![text.clone(), pattern.clone()],
        _ if character.is_empty() => {
            let doubled =
                call(Op::Func(Func::Replace), [pattern.clone(), string("\\"), string("\\\\")])?;
            vec![text.clone(), doubled, string("\\")]
        }
        _ => vec![text.clone(), pattern.clone(), escape.clone()],
    })
}
