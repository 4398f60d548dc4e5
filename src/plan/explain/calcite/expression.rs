//! Row expressions as Calcite prints them. Where Calcite gives a call another meaning, such as
//! truncating the quotient of two integers, a cast or a rounding is printed to keep ours.

use super::Printer;
use crate::Result;
use crate::plan::explain::{
    expression::{direction, frame},
    value,
};
use crate::plan::{
    AggCall, AggFunc, DataType, Decimal, Frame, Func, Op, Rel, Rex, RexKind, SortKey, SubqueryKind,
    Value, WindowCall, WindowFunc,
};
use crate::tree::grow;

pub(super) fn type_name(ty: DataType) -> String {
    match ty {
        DataType::Numeric => "DECIMAL".into(),
        DataType::Unknown => "ANY".into(),
        DataType::Time | DataType::Timestamp => format!("{ty}(6)"),
        _ => ty.to_string(),
    }
}

/// A constant without its type.
pub(super) fn bare_literal(value: &Value) -> String {
    match value {
        Value::Null | Value::Boolean(_) => value.to_string().to_lowercase(),
        Value::Float(number) => format!("{:E}", number.0),
        Value::Date(days) => value::date(*days),
        Value::Time(micros) => value::clock(*micros),
        Value::Timestamp(micros) => value::timestamp(*micros),
        _ => value.to_string(),
    }
}

fn literal(value: &Value, ty: DataType) -> String {
    let bare = bare_literal(value);
    match (value, ty) {
        (Value::Exact(number), _) if number.digits().is_none() => {
            format!("/({}:DECIMAL, {}:DECIMAL)", number.0.numer(), number.0.denom())
        }
        (Value::Exact(number), DataType::Decimal(_, scale)) => {
            let shown = number.digits().map_or(0, |(_, shown)| shown as usize);
            let zeros = "0".repeat(usize::from(scale).saturating_sub(shown));
            format!("{bare}{}{zeros}:{ty}", if shown == 0 && scale > 0 { "." } else { "" })
        }
        (Value::Interval(interval), _) => {
            let part =
                |amount: i64, unit| (amount != 0).then(|| format!("{amount}:INTERVAL {unit}"));
            let millis = Decimal::new(interval.micros.into(), 3);
            let parts = [
                part(interval.months.into(), "MONTH"),
                part(i64::from(interval.days) * 86_400_000, "DAY"),
                millis.filter(|_| interval.micros != 0).map(|it| format!("{it}:INTERVAL SECOND")),
            ];
            let sum = parts.into_iter().flatten().reduce(|a, b| format!("+({a}, {b})"));
            sum.unwrap_or_else(|| "0:INTERVAL SECOND".into())
        }
        (Value::Null, DataType::Null) => bare,
        (Value::Null, _) => format!("null:{}", type_name(ty)),
        (_, DataType::Boolean | DataType::Integer | DataType::Double | DataType::TEXT) => bare,
        (_, DataType::Date | DataType::Time | DataType::Timestamp) => bare,
        _ => format!("{bare}:{}", type_name(ty)),
    }
}

/// Calcite's average or spread of integers is an integer, so ours takes them as decimals.
pub(super) fn keep_fractions(func: AggFunc, args: &mut [Rex], result: DataType) {
    use AggFunc::*;
    if let (Avg | VarPop | VarSamp | StddevPop | StddevSamp, [arg]) = (func, args)
        && arg.ty().is_integer()
        && !result.is_integer()
    {
        *arg = arg.clone().cast_to(DataType::Numeric);
    }
}

impl Printer {
    /// Prints `node`, an expression of the operator `owner`.
    pub(super) fn expression(&mut self, owner: &Rel, node: &Rex) -> Result<()> {
        match node.kind() {
            RexKind::Literal(value) => self.put(&literal(value, node.ty())),
            RexKind::Column(column) => match owner.input_ordinal(column.id) {
                Some(ordinal) => match super::fused_window(owner) {
                    Some(window) if ordinal >= window.input.output().len() => {
                        let call = &window.calls[ordinal - window.input.output().len()];
                        self.window_call(owner, &call.value, call.attribute.ty)
                    }
                    _ => self.put(&format!("${ordinal}")),
                },
                None => self.correlation(column),
            },
            RexKind::Param(name) => {
                let numbered = name.get(1..).and_then(|number| number.parse::<usize>().ok());
                let number = match numbered {
                    Some(number) => number.saturating_sub(1),
                    None => self.named_params.insert_full(name.clone()).0,
                };
                self.put(&format!("?{number}"))
            }
            RexKind::Call(op, operands) => grow(|| self.call(owner, *op, operands, node.ty())),
            RexKind::Subquery(kind, operands, plan) => {
                self.put(&match kind {
                    SubqueryKind::Scalar => "$SCALAR_QUERY(".into(),
                    SubqueryKind::Exists => "EXISTS(".into(),
                    SubqueryKind::Any(Op::Eq) => "IN(".into(),
                    SubqueryKind::Any(op) => format!("{} SOME(", op.name()),
                })?;
                grow(|| self.list(owner, operands))?;
                self.put(if operands.is_empty() { "{\n" } else { ", {\n" })?;
                self.operator(plan, 0)?;
                self.put("})")
            }
        }
    }

    pub(super) fn list(&mut self, owner: &Rel, items: &[Rex]) -> Result<()> {
        items.iter().enumerate().try_for_each(|(position, item)| {
            self.put(if position == 0 { "" } else { ", " })?;
            self.expression(owner, item)
        })
    }

    /// Prints `items` between two texts.
    pub(super) fn wrap(
        &mut self,
        owner: &Rel,
        open: &str,
        items: &[Rex],
        close: &str,
    ) -> Result<()> {
        self.put(open)?;
        self.list(owner, items)?;
        self.put(close)
    }

    fn call(&mut self, owner: &Rel, op: Op, operands: &[Rex], ty: DataType) -> Result<()> {
        let text = |operand: &Rex| match operand.as_literal() {
            Some(Value::String(text)) => Some(text.to_uppercase()),
            _ => None,
        };
        let name = match (op, operands) {
            (Op::Cast, [operand]) => {
                let close = format!("):{}", type_name(ty));
                let from = operand.ty();
                if let DataType::Decimal(_, scale) = ty
                    && from.is_number()
                    && from.digits().is_none_or(|(_, own)| own > scale)
                {
                    return self.wrap(
                        owner,
                        "CAST(ROUND(",
                        operands,
                        &format!(", {scale}){close}"),
                    );
                }
                if !ty.is_integer() || !from.is_number() || from.is_integer() {
                    return self.wrap(owner, "CAST(", operands, &close);
                }
                return match operand.as_call(Op::Func(Func::Trunc)) {
                    Some(truncated @ [_]) => self.wrap(owner, "CAST(", truncated, &close),
                    _ => self.wrap(owner, "CAST(ROUND(", operands, &format!("){close}")),
                };
            }
            (Op::Func(Func::TryCast), _) => {
                return self.wrap(owner, "SAFE_CAST(", operands, &format!("):{}", type_name(ty)));
            }
            (Op::Divide, [left, right]) if left.ty().is_integer() && right.ty().is_integer() => {
                let exact = [left.clone().cast_to(DataType::Numeric), right.clone()];
                return self.wrap(owner, "/(", &exact, ")");
            }
            (Op::Not, [operand]) if operand.as_call(Op::IsTrue).is_some() => {
                return self.wrap(owner, "IS NOT TRUE(", operand.operands(), ")");
            }
            (Op::Like | Op::Func(Func::ILike), [_, _, escape])
                if text(escape).as_deref() == Some("") =>
            {
                return self.wrap(
                    owner,
                    &format!("{}(", op.name().to_uppercase()),
                    &operands[..2],
                    ")",
                );
            }
            (Op::Func(Func::Extract), [field, _]) if text(field).is_some() => {
                let open = format!("EXTRACT(FLAG({}), ", text(field).unwrap_or_default());
                return self.wrap(owner, &open, &operands[1..], ")");
            }
            (Op::Func(Func::DateTrunc), [unit, _]) if text(unit).is_some() => {
                let close = format!(", FLAG({}))", text(unit).unwrap_or_default());
                return self.wrap(owner, "FLOOR(", &operands[1..], &close);
            }
            (Op::Func(side @ (Func::Trim | Func::LTrim | Func::RTrim)), [text, characters]) => {
                let open = match side {
                    Func::LTrim => "TRIM(FLAG(LEADING), ",
                    Func::RTrim => "TRIM(FLAG(TRAILING), ",
                    _ => "TRIM(FLAG(BOTH), ",
                };
                return self.wrap(owner, open, &[characters.clone(), text.clone()], ")");
            }
            (Op::Func(Func::Position), [text, sought]) => {
                return self.wrap(owner, "POSITION(", &[sought.clone(), text.clone()], ")");
            }
            (Op::Func(Func::CurrentDate | Func::CurrentTimestamp), []) => {
                return self.put(&op.name().to_uppercase());
            }
            (Op::And | Op::Or, _) => {
                let untyped = |it: &Rex| match it.as_literal() {
                    Some(Value::Null) => Rex::literal(Value::Null, DataType::Null),
                    _ => it.clone(),
                };
                let open = op.name().to_uppercase() + "(";
                return self.wrap(
                    owner,
                    &open,
                    &operands.iter().map(untyped).collect::<Vec<_>>(),
                    ")",
                );
            }
            // Calcite's are NULL if any operand is, so each gets the others to fall back on.
            (Op::Func(Func::Greatest | Func::Least), [_, _, ..]) => {
                let rotated = |at: usize| {
                    Rex::call(Op::Coalesce, [&operands[at..], &operands[..at]].concat(), ty)
                };
                let filled: Vec<Rex> = (0..operands.len()).map(rotated).collect();
                return self.wrap(owner, &(op.name().to_uppercase() + "("), &filled, ")");
            }
            (Op::IsNotDistinctFrom, _) => "IS NOT DISTINCT FROM".into(),
            (Op::IsNull | Op::IsNotNull | Op::IsTrue, _) => {
                op.name().replace('-', " ").to_uppercase()
            }
            (Op::Negate, _) => "-".into(),
            (Op::IntDivide | Op::Func(Func::FloatDivide), _) => "/".into(),
            (Op::Modulo, _) => "MOD".into(),
            (Op::Func(Func::Length), _) => "CHAR_LENGTH".into(),
            (Op::Func(Func::Trunc), _) => "TRUNCATE".into(),
            (Op::Func(Func::Random), _) => "RAND".into(),
            _ => op.name().to_uppercase(),
        };
        self.wrap(owner, &(name + "("), operands, ")")
    }

    fn function(&mut self, owner: &Rel, name: &str, distinct: bool, args: &[Rex]) -> Result<()> {
        let open = format!("{}({}", name.to_uppercase(), if distinct { "DISTINCT " } else { "" });
        self.wrap(owner, &open, args, ")")
    }

    pub(super) fn aggregate_call(&mut self, owner: &Rel, call: &AggCall) -> Result<()> {
        self.function(owner, call.func.name(), call.distinct, &call.args)?;
        if !call.order.is_empty() {
            self.put(" WITHIN GROUP (")?;
            self.sort_keys(owner, &call.order)?;
            self.put(")")?;
        }
        if call.filter.is_some() {
            self.wrap(owner, " FILTER ", call.filter.as_slice(), "")?;
        }
        Ok(())
    }

    pub(super) fn window_call(
        &mut self,
        owner: &Rel,
        call: &WindowCall,
        ty: DataType,
    ) -> Result<()> {
        let mut args = call.args.clone();
        if let Some(filter) = &call.filter {
            // Calcite's OVER has no FILTER, but the built-in aggregates skip NULLs.
            if args.is_empty() {
                args.push(Rex::boolean(true));
            }
            let (first, ty) = (args[0].clone(), args[0].ty());
            args[0] =
                Rex::call(Op::Case, vec![filter.clone(), first, Rex::literal(Value::Null, ty)], ty);
        }
        if let WindowFunc::Aggregate(func) = call.func {
            keep_fractions(func, &mut args, ty);
        }
        self.function(owner, call.func.name(), call.distinct, &args)?;
        self.put(if call.ignore_nulls { " IGNORE NULLS OVER (" } else { " OVER (" })?;
        let mut space = "";
        if !call.partition.is_empty() {
            self.wrap(owner, "PARTITION BY ", &call.partition, "")?;
            space = " ";
        }
        if !call.order.is_empty() {
            self.put(&format!("{space}ORDER BY "))?;
            self.sort_keys(owner, &call.order)?;
            space = " ";
        }
        if call.frame != Frame::DEFAULT {
            self.put(&format!("{space}{}", frame(&call.frame)))?;
        }
        self.put(")")
    }

    fn sort_keys(&mut self, owner: &Rel, keys: &[SortKey]) -> Result<()> {
        keys.iter().enumerate().try_for_each(|(position, key)| {
            let comma = if position == 0 { "" } else { ", " };
            let direction = direction(key);
            self.wrap(owner, comma, std::slice::from_ref(&key.expr), direction)
        })
    }
}
