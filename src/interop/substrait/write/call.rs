//! Calls of scalar operators.

use substrait_prost::expression::cast::FailureBehavior;
use substrait_prost::expression::if_then::IfClause;
use substrait_prost::expression::{Cast, IfThen, RexType, ScalarFunction, SingularOrList};
use substrait_prost::{Expression, FunctionOption};

use super::expression::{cast, common, wrap};
use super::function::{Callee, Operand, unchanged};
use super::{Writer, boxed};
use crate::Result;
use crate::interop::build::{call, integer, or, string, unsupported};
use crate::interop::substrait::functions::{
    ASCII_CASES, SCALARS, is_left_open, needed_option, suits, usual_choice,
};
use crate::interop::substrait::types::{nearest, output_type};
use crate::plan::{DataType, Foreign, Func, Interval, Op, Rex, Value};

/// What a number of type `ty` becomes before an exact division or an average. Engines derive the
/// result's scale from the dividend's.
pub(super) fn dividend_type(ty: DataType) -> DataType {
    match ty.digits() {
        Some((whole, ..10)) => DataType::decimal(whole, 10),
        _ => DataType::Numeric,
    }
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
            (Op::User(function), _) => {
                let spelling = Foreign::Substrait.spelling(function);
                let rest =
                    spelling.and_then(|it| serde_json::from_str(it.strip_prefix("cast:")?).ok());
                if let (Some(rest), [operand]) = (rest, args) {
                    let cast = Cast { input: boxed(self.expression(operand)?), ..rest };
                    return Ok(wrap(RexType::Cast(Box::new(cast))));
                }
                return self.scalar(Callee::User(function), &unchanged(args), None, ty);
            }
            (Op::Func(func @ (Func::Upper | Func::Lower)), [text]) => {
                let letters = ASCII_CASES.iter().filter(|(own, _)| *own == func);
                let letters = letters.flat_map(|(_, letters)| letters.map(string));
                let args: Vec<_> = std::iter::once(text.clone()).chain(letters).collect();
                return self.scalar(Callee::Engine("translate"), &unchanged(&args), None, ty);
            }
            // An engine may take these through a float.
            (Op::Func(Func::Floor | Func::Ceil | Func::Trunc), [whole])
                if whole.ty().is_integer() =>
            {
                return self.converted(whole, ty);
            }
            (Op::Func(Func::Trunc), [whole, _]) if whole.ty().is_integer() => {
                vec![(whole.clone(), DataType::Numeric), (args[1].clone(), args[1].ty())]
            }
            (Op::Func(Func::Round), [number]) => unchanged(&[number.clone(), integer(0)]),
            (Op::Func(Func::Trim | Func::LTrim | Func::RTrim), [text]) => {
                unchanged(&[text.clone(), string(" ")])
            }
            (Op::Func(Func::Repeat), [text, times]) => {
                vec![(text.clone(), text.ty()), (times.clone(), DataType::BigInt)]
            }
            (Op::Func(Func::EngineOrder), _) => {
                return Err(unsupported(
                    "a sort that leaves the place of NULL to the engine in Substrait; name a dialect",
                ));
            }
            (Op::IntDivide, _) if ty == DataType::HugeInt => {
                return Err(unsupported("a quotient of 128-bit integers in Substrait"));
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
            _ if !suits(op, args) => {
                let types: Vec<_> = args.iter().map(|arg| arg.ty().to_string()).collect();
                let what = format!("this `{}` of ({}) in Substrait", op.name(), types.join(", "));
                return Err(unsupported(what));
            }
            (Op::Like, [text, pattern, escape]) => unchanged(&like(text, pattern, escape)?),
            (Op::Divide, [dividend, divisor]) if ty.is_exact() => {
                let wide = dividend_type(dividend.ty());
                vec![(dividend.clone(), wide), (divisor.clone(), DataType::Numeric)]
            }
            (
                Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::IntDivide | Op::Modulo,
                _,
            ) => {
                let target = |arg: &Rex| match (arg.ty(), nearest(ty)) {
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
        let known = SCALARS.iter().find(|(_, own)| *own == op);
        let (name, _) =
            known.ok_or_else(|| unsupported(format!("`{}` in Substrait", op.name())))?;
        let callee =
            if is_left_open(op, args) { Callee::Engine(name) } else { Callee::Standard(name) };
        let option = needed_option(op, args).and_then(|it| Some((it, usual_choice(Some(op), it)?)));
        let result = self.scalar(callee, &operands, option, ty)?;
        // Engines give these a type of their own choice.
        let is_free =
            matches!(op, Op::Func(_)) || args.iter().any(|arg| arg.ty() == DataType::Date);
        if is_free && nearest(ty).digits().is_some() {
            return cast(result, ty, FailureBehavior::ThrowException);
        }
        Ok(result)
    }

    fn scalar(
        &mut self,
        callee: Callee,
        operands: &[Operand],
        option: Option<(&str, &str)>,
        ty: DataType,
    ) -> Result<Expression> {
        let mut call = self.application(callee, operands)?;
        call.options.extend(option.map(|(name, choice)| FunctionOption {
            name: name.into(),
            preference: vec![choice.into()],
        }));
        Ok(wrap(RexType::ScalarFunction(ScalarFunction {
            function_reference: call.anchor,
            arguments: call.arguments,
            options: call.options,
            output_type: output_type(ty)?,
        })))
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
        let (operands, option) = (all_as(args, DataType::TEXT), ("null_handling", "IGNORE_NULLS"));
        let joined =
            self.scalar(Callee::Standard("concat"), &operands, Some(option), DataType::TEXT)?;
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
