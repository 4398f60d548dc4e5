//! How MySQL spells isoplan's operators, so that each means the same in any place.

use super::models::{self, called};
use super::numbers::{
    MOST_SHOWN, as_quotient, constant, integer, is_average, kept_digits, unrounded,
};
use super::types::{UNSIGNED, is_caseless, is_moment, scale, string};
use crate::plan::DataType::{self, *};
use crate::plan::{
    AggFunc, Float, Func, Op, RelKind, Rex, RexKind, Shape, SubqueryKind, UserFunction, Value,
    Volatility,
};
use crate::sql::dialect::spec::{Call, Computes, at_least, is_space};
use crate::sql::dialect::typing::Spelling;
use crate::tree::{TreeNode, grow};

pub(super) fn call(call: &Call) -> Computes {
    match call.op {
        Op::Case | Op::Coalesce | Op::NullIf | Op::Cast => Computes::Alike,
        _ if call.ty.is_integer() && call.ty != UNSIGNED => Computes::As(BigInt),
        _ => Computes::Alike,
    }
}

pub(super) fn aggregate(func: AggFunc, argument: DataType, _: DataType) -> Computes {
    use AggFunc::*;
    match func {
        Avg if !argument.is_float() => Computes::By(Op::Divide),
        Sum if argument.is_exact() && argument != Numeric => {
            Computes::As(Decimal(38, scale(argument)))
        }
        Sum | VarPop | VarSamp | StddevPop | StddevSamp if argument != Double => {
            Computes::Otherwise(Unknown)
        }
        Grouping => Computes::As(BigInt),
        _ => Computes::Alike,
    }
}

pub(super) fn type_name(ty: DataType) -> Option<&'static str> {
    Some(match ty.finite() {
        UNSIGNED => "DECIMAL(38, 0)",
        ty if ty.is_integer() || ty == Boolean => "SIGNED",
        Decimal(..) | Double | Date => return None,
        Real => "FLOAT",
        Timestamp => "DATETIME",
        ty if ty.is_string() || is_caseless(ty) => "CHAR",
        _ => "",
    })
}

pub(super) fn function(func: Func, operands: &[Rex]) -> Option<&'static str> {
    use Func::*;
    let is_exact = operands.first().is_some_and(|it| it.ty().is_exact());
    let is_one = |it: &Rex| matches!(it.as_literal(), Some(Value::String(text)) if text.len() == 1);
    Some(match (func, operands) {
        (Length, _) => "CHAR_LENGTH($0)",
        (Random, _) => "RAND()",
        (Position, _) => "INSTR(#0 COLLATE utf8mb4_0900_bin, $1)",
        (StartsWith, _) => "(INSTR(#0 COLLATE utf8mb4_0900_bin, $1) = 1)",
        (Trim, [_, only]) if is_space(only) => "TRIM($0)",
        (Trim, [_, only]) if is_one(only) => "TRIM(BOTH #1 FROM $0)",
        (LTrim, [_, only]) if is_one(only) => "TRIM(LEADING #1 FROM $0)",
        (RTrim, [_, only]) if is_one(only) => "TRIM(TRAILING #1 FROM $0)",
        (Substring, _) if at_least(operands, 1, 1) && at_least(operands, 2, 0) => "",
        (Left | Right, _) if at_least(operands, 1, 0) => "",
        (Round, _) if is_exact => "",
        (Trunc, [_]) => "TRUNCATE($0, 0)",
        (Trunc, _) if is_exact => "TRUNCATE($*)",
        (Replace | Repeat | Sign | Floor | Ceil | Power | Sqrt | Exp | Ln | Row, _) => "",
        _ => return None,
    })
}

pub(super) fn field(field: &str, wanted: DataType) -> Option<(&'static str, DataType)> {
    let template = match field {
        "year" if wanted == UNSIGNED => return Some(("YEAR($1)", UNSIGNED)),
        "week" => "WEEKOFYEAR($1)",
        "doy" => "DAYOFYEAR($1)",
        "dow" => "(DAYOFWEEK($1) - 1)",
        "isodow" => "(WEEKDAY($1) + 1)",
        "second" => return Some(("(SECOND($1) + MICROSECOND($1) * 0.000001)", Decimal(8, 6))),
        _ => return None,
    };
    Some((template, BigInt))
}

/// This syntax, with `{}` for each operand.
fn syntax(template: &str, operands: Vec<Rex>, ty: DataType) -> Rex {
    Rex::call(Op::User(UserFunction::new(template, Volatility::Immutable)), operands, ty)
}

fn literal(value: &Value, ty: DataType) -> Option<Spelling> {
    Some(Spelling::Text(match value {
        // Alone, a string would not have the collation or the order of such a type.
        _ if ty.is_opaque() && ty != Unknown && !is_caseless(ty) => return Some(Spelling::Lacking),
        Value::String(text) => {
            format!("'{}'", text.replace('\\', r"\\").replace('\'', "''").replace('\0', r"\0"))
        }
        Value::Null if ty == UNSIGNED => "CAST(NULL AS UNSIGNED)".into(),
        Value::Exact(number) if ty == UNSIGNED && number.0 >= 0.into() => {
            format!("CAST({number} AS UNSIGNED)")
        }
        Value::Exact(number) if ty.is_integer() => number.to_string(),
        Value::Exact(number) if ty.finite() == Numeric => crate::eval::number::format(*number, 0)
            .unwrap_or_else(|| {
                format!("(CAST({} AS DECIMAL(65, 26)) / {})", number.0.numer(), number.0.denom())
            }),
        Value::Exact(number) if scale(ty) > 0 => {
            crate::eval::number::format(*number, scale(ty).into())?
        }
        Value::Float(Float(float)) if !float.is_finite() => return Some(Spelling::Lacking),
        Value::Timestamp(_) if !value.is_distant_date() => value.to_string(),
        Value::Interval(step) if step.months != 0 || step.micros != 0 => {
            return Some(Spelling::Lacking);
        }
        _ => return None,
    }))
}

/// A function of strings on their own collation, if all that it reads has the default one.
fn uncollated(bytes: &Rex) -> Option<Rex> {
    match bytes.kind() {
        _ if !bytes.ty().is_string() => Some(bytes.clone()),
        RexKind::Literal(_) => Some(bytes.clone()),
        RexKind::Call(op @ (Op::Func(_) | Op::Cast), operands) => {
            let operands = operands.iter().map(|it| grow(|| uncollated(it)));
            Some(Rex::call(*op, operands.collect::<Option<_>>()?, bytes.ty()))
        }
        _ => called(bytes, models::BYTES).map(|operands| operands[0].clone()),
    }
}

/// The plain `/` for a quotient that is cut off where MySQL does so, and the digits that it shows.
fn plain_quotient(value: &Rex) -> Option<(Rex, u8)> {
    let (dividend, divisor, digits) = as_quotient(value)?;
    let divisor = match divisor.as_call(Op::NullIf) {
        Some([divisor, zero]) if constant(zero) == Some(0) => divisor,
        _ => divisor,
    };
    (digits == kept_digits(dividend.ty(), divisor.ty()) && digits <= MOST_SHOWN).then(|| {
        (
            syntax("{} / {}", vec![dividend.clone(), divisor.clone()], value.ty()),
            scale(dividend.ty()) + 4,
        )
    })
}

fn round(value: &Rex, digits: u8, ty: DataType) -> Spelling {
    let value = plain_quotient(value)
        .filter(|(_, shown)| digits <= *shown)
        .map_or(value.clone(), |it| it.0);
    Spelling::As(syntax("ROUND", vec![value, integer(digits.into())], ty))
}

/// A comparison. Strings that are not under a collation compare by bytes, and a constant takes the
/// collation of what it is compared with.
fn comparison(op: Op, operands: &[Rex]) -> Option<Rex> {
    let is_own = |it: &Rex| {
        it.as_literal().is_some()
            && matches!(it.ty().shape(), Some(Shape::Enum(_) | Shape::Collated))
    };
    let is_small =
        |it: &Rex| it.as_literal().is_some() && it.ty() == UNSIGNED && constant(it).is_some();
    let mut plain = operands.to_vec();
    if operands.iter().any(|it| it.as_literal().is_none()) {
        for operand in &mut plain {
            let is_ordered_enum = !matches!(op, Op::Eq | Op::NotEq | Op::In)
                && super::types::labels(operand.ty()).is_some();
            if is_own(operand) && !is_ordered_enum {
                *operand = Rex::new(operand.kind().clone(), string());
            } else if is_small(operand) {
                *operand = Rex::new(operand.kind().clone(), BigInt);
            }
        }
    }
    if operands.iter().all(|it| it.ty().is_string())
        && !operands.iter().any(|it| called(it, models::BYTES).is_some())
    {
        let at = usize::from(op != Op::In && operands[1].as_literal().is_some());
        plain[at] = syntax(models::BYTES, vec![plain[at].clone()], DataType::TEXT);
    }
    (plain != operands).then(|| Rex::call(op, plain, Boolean))
}

/// A date or a timestamp with days or an interval added or subtracted.
fn moved(op: Op, at: &Rex, step: &Rex, ty: DataType) -> Option<Rex> {
    let steps = match step.as_literal() {
        Some(Value::Interval(it)) => {
            vec![(it.months.into(), "MONTH"), (it.days.into(), "DAY"), (it.micros, "MICROSECOND")]
        }
        _ if step.ty().is_integer() => {
            return Some(syntax(
                &format!("{{}} {} INTERVAL {{}} DAY", op.name()),
                vec![at.clone(), step.clone()],
                ty,
            ));
        }
        _ => return None,
    };
    Some(steps.into_iter().filter(|(count, _)| *count != 0).fold(
        at.clone().cast_to(ty),
        |at, (count, unit)| {
            let (count, unit) = if unit == "MICROSECOND" && count % 1_000_000 == 0 {
                (count / 1_000_000, "SECOND")
            } else {
                (count, unit)
            };
            syntax(&format!("{{}} {} INTERVAL {count} {unit}", op.name()), vec![at], ty)
        },
    ))
}

fn cast(value: &Rex, rex: &Rex) -> Option<Spelling> {
    let template = |text: &str| Some(Spelling::Template(text.to_owned()));
    match (value.ty().finite(), rex.ty().finite()) {
        (from, Numeric) if from.is_exact() => Some(Spelling::As(value.clone())),
        (from, to)
            if (from == Boolean && to.is_integer()) || (is_caseless(from) && is_caseless(to)) =>
        {
            Some(Spelling::As(value.clone()))
        }
        (from, UNSIGNED) if from.is_integer() && from != UNSIGNED => Some(Spelling::Lacking),
        (from, Boolean) if from.is_integer() => template("(#0 <> 0)"),
        (Boolean, DataType::TEXT) => {
            template("CASE WHEN $0 THEN 'true' WHEN NOT #0 THEN 'false' END")
        }
        (Boolean | Real | Double | Numeric | Time | Interval, Varchar(_)) | (_, Boolean) => {
            Some(Spelling::Lacking)
        }
        (_, DataType::TEXT | DataType::VARCHAR) => template("CAST($0 AS CHAR)"),
        (_, Varchar(Some(length))) => template(&format!("LEFT($0, {length})")),
        _ => None,
    }
}

pub(super) fn spelling(rex: &Rex) -> Option<Spelling> {
    let template = |text: &str| Some(Spelling::Template(text.to_owned()));
    let or_lacking = |other: Option<Rex>| Some(other.map_or(Spelling::Lacking, Spelling::As));
    // Only IN on one value may read a block with a window wherever it stands.
    if let RexKind::Subquery(SubqueryKind::Any(op), operands, plan) =
        rex.as_call(Op::Not).map_or(rex, |it| &it[0]).kind()
        && (*op != Op::Eq || operands.len() > 1)
        && plan.exists(|it| matches!(it.kind(), RelKind::Window(_)))
    {
        return Some(Spelling::Lacking);
    }
    let (op, operands, ty) = match rex.kind() {
        RexKind::Literal(value) => return literal(value, rex.ty()),
        RexKind::Call(op, operands) => (*op, &operands[..], rex.ty()),
        _ => return None,
    };
    let has = |test: fn(DataType) -> bool| operands.iter().any(|it| test(it.ty()));
    match (op, operands) {
        // A length needs no collation.
        (Op::Func(Func::Length), [text]) if called(text, models::BYTES).is_some() => {
            Some(Spelling::As(syntax("CHAR_LENGTH({})", text.operands().to_vec(), ty)))
        }
        (Op::User(_), _) if op.name() == models::UNSURE => Some(Spelling::Lacking),
        (Op::User(_), [only]) => match op.name() {
            models::NOT_NEGATIVE | models::NOT_ZERO => Some(Spelling::As(only.clone())),
            models::CASELESS => uncollated(only).map(Spelling::As),
            _ => None,
        },
        (Op::Cast, [value]) => cast(value, rex),
        (Op::Not, [inner]) => match inner.kind() {
            RexKind::Call(Op::IsNotDistinctFrom | Op::IsNull | Op::In | Op::Like, _)
                if spelling(inner).is_some() =>
            {
                template("(NOT #0)")
            }
            RexKind::Call(Op::Func(Func::Precedes | Func::ILike), _) => Some(Spelling::Lacking),
            _ => None,
        },
        (Op::IsNull, [_]) if has(DataType::is_opaque) && !has(is_caseless) => {
            template("(#0 IS NULL)")
        }
        (Op::IsNotNull, [_]) if has(DataType::is_opaque) && !has(is_caseless) => {
            template("(#0 IS NOT NULL)")
        }
        (Op::IsNotDistinctFrom, _) => {
            comparison(op, operands).map(Spelling::As).or_else(|| template("(#0 <=> #1)"))
        }
        _ if op.is_comparison() || matches!(op, Op::In | Op::Like) => {
            comparison(op, operands).map(Spelling::As)
        }
        (Op::Subtract, [a, b]) if a.ty() == Date && b.ty() == Date => template("DATEDIFF($0, $1)"),
        (Op::Add | Op::Subtract, [at, step]) | (Op::Add, [step, at]) if is_moment(at.ty()) => {
            or_lacking(moved(op, at, step, ty))
        }
        _ if ty == Interval || has(|ty| ty == Interval) => Some(Spelling::Lacking),
        (Op::Add, _) if has(is_moment) => Some(Spelling::Lacking),
        // So many digits stand for an exact quotient, even once it is stored.
        (Op::Divide, _) if ty.is_exact() => template("(CAST($0 AS DECIMAL(65, 26)) / #1)"),
        (Op::Add | Op::Subtract | Op::Multiply | Op::Modulo, [_, _])
            if ty == BigInt && !has(|ty| ty >= BigInt) =>
        {
            template(&format!("(#0 {} #1)", op.name()))
        }
        (Op::Func(Func::Trunc), _) if plain_quotient(rex).is_some() => {
            let (plain, _) = plain_quotient(rex)?;
            Some(Spelling::As(syntax(
                &format!("CAST({{}} AS DECIMAL(65, {}))", scale(ty)),
                vec![plain],
                ty,
            )))
        }
        // A CASE prints each result with that result's own digits.
        _ if unrounded(rex).is_some_and(|held| held.as_call(Op::Case).is_some()) => {
            Some(Spelling::Lacking)
        }
        (Op::Func(Func::Round), [value, digits])
            if value.ty().is_exact() && constant(digits) == Some(scale(ty).into()) =>
        {
            Some(round(value, scale(ty), ty))
        }
        // Of AVG these are integers, and of a sum over a count decimals.
        (Op::Func(Func::Floor | Func::Ceil), [value]) if value.exists(is_average) => {
            Some(Spelling::Lacking)
        }
        (Op::Func(Func::Concat), _) => template("CONCAT($*)"),
        (Op::Func(func @ (Func::Greatest | Func::Least)), _)
            if (2..8).contains(&operands.len()) && !has(DataType::is_string) =>
        {
            let count = operands.len();
            let from = |first| {
                Vec::from_iter((first..first + count).map(|at| format!("${}", at % count)))
                    .join(", ")
            };
            let known = (0..count).map(|first| format!("COALESCE({})", from(first)));
            template(&format!(
                "{}({})",
                func.name().to_ascii_uppercase(),
                Vec::from_iter(known).join(", ")
            ))
        }
        (Op::Func(Func::DateTrunc), [unit, _]) => match unit.as_literal().and_then(models::text_of)
        {
            Some("day") => template("TIMESTAMP(DATE($1))"),
            Some("month") => template("CAST(DATE_FORMAT($1, '%Y-%m-01') AS DATETIME)"),
            Some("year") => template("CAST(DATE_FORMAT($1, '%Y-01-01') AS DATETIME)"),
            _ => Some(Spelling::Lacking),
        },
        (
            Op::Func(
                Func::Greatest | Func::Least | Func::ILike | Func::Precedes | Func::FloatDivide,
            ),
            _,
        ) => Some(Spelling::Lacking),
        _ => None,
    }
}
