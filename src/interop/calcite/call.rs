//! Calcite's scalar operators in terms of the plan's, with Calcite's typing.

use super::literal::Type;
use crate::Result;
use crate::interop::build::{self, call, integer, not, string, unsupported};
use crate::plan::{DataType, Func, Op, Rex, RexKind, Value};

/// The call of the operator that Calcite prints as `name`.
pub(super) fn scalar(name: &str, mut args: Vec<Rex>) -> Result<Rex> {
    let op = match (name, args.as_slice()) {
        ("+", [only]) => return Ok(only.clone()),
        ("-", [_]) => Op::Negate,
        ("/" | "/INT", [left, right]) if !is_fractional(left) && !is_fractional(right) => {
            Op::IntDivide
        }
        ("MOD", _) => Op::Modulo,
        ("!=", _) => Op::NotEq,
        ("DATETIME_PLUS", _) => Op::Add,
        ("IS NULL" | "IS UNKNOWN", _) => Op::IsNull,
        ("IS NOT NULL" | "IS NOT UNKNOWN", _) => Op::IsNotNull,
        ("IS TRUE", _) => Op::IsTrue,
        ("IS NOT DISTINCT FROM", _) => Op::IsNotDistinctFrom,
        ("IS FALSE", _) => return call(Op::IsTrue, [call(Op::Not, args)?]),
        ("IS NOT TRUE", _) => return Ok(not(scalar("IS TRUE", args)?)),
        ("IS NOT FALSE", _) => return Ok(not(scalar("IS FALSE", args)?)),
        ("IS DISTINCT FROM", _) => return Ok(not(call(Op::IsNotDistinctFrom, args)?)),
        ("NOT LIKE", _) => return Ok(not(scalar("LIKE", args)?)),
        ("LIKE" | "ILIKE", [_, _]) => {
            args.push(string(""));
            return scalar(name, args);
        }
        ("CHAR_LENGTH" | "CHARACTER_LENGTH", _) => Op::Func(Func::Length),
        ("CEILING", _) => Op::Func(Func::Ceil),
        ("TRUNCATE", _) => Op::Func(Func::Trunc),
        ("RAND", []) => Op::Func(Func::Random),
        ("POSITION", [_, _]) => {
            args.reverse();
            Op::Func(Func::Position)
        }
        ("TRIM", [side, characters, text]) => {
            let func = match flag(side) {
                Some("both") => Func::Trim,
                Some("leading") => Func::LTrim,
                Some("trailing") => Func::RTrim,
                _ => return Err(unsupported("TRIM without a side")),
            };
            return call(Op::Func(func), [text.clone(), characters.clone()]);
        }
        ("EXTRACT", [field, _])
            if matches!(
                flag(field),
                Some("year" | "quarter" | "month" | "day" | "hour" | "minute")
            ) =>
        {
            Op::Func(Func::Extract)
        }
        ("FLOOR", [moment, unit]) if flag(unit).is_some_and(|unit| unit != "week") => {
            let floor = call(Op::Func(Func::DateTrunc), [unit.clone(), moment.clone()])?;
            return Ok(floor.cast_to(moment.ty()));
        }
        // These share a name with a function of the plan, but not its meaning.
        ("EXTRACT" | "GREATEST" | "LEAST", _) | ("FLOOR" | "CEIL", [_, _]) => {
            return build::unknown_call(&format!("calcite_{name}"), args);
        }
        _ => match Op::from_name(&name.to_lowercase()) {
            Some(op) if !matches!(op, Op::Cast | Op::Func(Func::TryCast)) => op,
            _ => return build::unknown_call(name, args),
        },
    };
    let has_date = args.iter().any(|arg| arg.ty() == DataType::Date);
    let result = call(op, args)?;
    // A date plus an interval stays a date.
    if matches!(op, Op::Add | Op::Subtract) && has_date && result.ty() == DataType::Timestamp {
        return Ok(result.cast_to(DataType::Date));
    }
    Ok(result)
}

/// Whether `/` keeps a fraction for this operand.
fn is_fractional(operand: &Rex) -> bool {
    !operand.ty().is_integer() && operand.ty() != DataType::Null
}

/// The lower-case name in `FLAG(NAME)`, which is read as a string.
fn flag(operand: &Rex) -> Option<&str> {
    match operand.kind() {
        RexKind::Literal(Value::String(name)) => Some(name),
        _ => None,
    }
}

/// Calcite's CAST, which cuts off the digits that the plan's would round.
pub(super) fn cast(operand: Rex, to: Type) -> Result<Rex> {
    let (from, target) = (operand.ty(), to.data_type());
    let scale = |ty| match ty {
        DataType::Decimal(_, scale) => Some(scale),
        _ if ty.is_integer() => Some(0),
        _ => None,
    };
    let operand = match (to, scale(target)) {
        _ if from == DataType::Null => operand,
        (Type::Char(_), _) => return Err(unsupported("a cast to CHAR, which pads")),
        (Type::Seconds(DataType::Timestamp, digits), _) if digits < 6 && from.is_string() => {
            return Err(unsupported("a cast of a string to a timestamp that drops digits"));
        }
        (_, Some(kept))
            if (from.is_exact() || from.is_float()) && scale(from).is_none_or(|own| own > kept) =>
        {
            let digits = (kept > 0).then(|| integer(kept.into()));
            call(Op::Func(Func::Trunc), std::iter::once(operand).chain(digits))?
        }
        _ => operand,
    };
    Ok(operand.cast_to(target))
}
