//! What the calls of Calcite's text mean. Calcite and Flink both print it, so a call is one of the
//! plan's operators only where both compute what that operator does. Any other is a [`Foreign`]
//! function. The reader builds its calls here, and the printer asks here how a spelling reads back.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::Result;
use crate::plan::{
    AggFunc, DataType, Foreign, Func, NullBehavior, Op, Rex, RexKind, UserFunction, Value,
    Volatility, WindowFunc,
};

/// Starts the name of an operator that the text has no exact spelling for. Its type follows the call.
pub(crate) const OWN: &str = "ISOPLAN.";

/// The operators that may mean one of the plan's, whose usual spelling comes first.
pub(super) const OPERATORS: &[(&str, Op)] = &[
    ("AND", Op::And),
    ("OR", Op::Or),
    ("NOT", Op::Not),
    ("=", Op::Eq),
    ("<>", Op::NotEq),
    ("!=", Op::NotEq),
    ("<", Op::Lt),
    ("<=", Op::LtEq),
    (">", Op::Gt),
    (">=", Op::GtEq),
    ("IS NOT DISTINCT FROM", Op::IsNotDistinctFrom),
    ("<=>", Op::IsNotDistinctFrom),
    ("IS NULL", Op::IsNull),
    ("IS UNKNOWN", Op::IsNull),
    ("IS NOT NULL", Op::IsNotNull),
    ("IS NOT UNKNOWN", Op::IsNotNull),
    ("IS TRUE", Op::IsTrue),
    ("IN", Op::In),
    ("CASE", Op::Case),
    ("COALESCE", Op::Coalesce),
    ("NULLIF", Op::NullIf),
    ("+", Op::Add),
    ("DATETIME_PLUS", Op::Add),
    ("-", Op::Subtract),
    ("-", Op::Negate),
    ("*", Op::Multiply),
    ("/", Op::Divide),
    ("/", Op::IntDivide),
    ("/", Op::Func(Func::FloatDivide)),
    ("/INT", Op::IntDivide),
    ("MOD", Op::Modulo),
    ("%", Op::Modulo),
    ("LIKE", Op::Like),
    ("ILIKE", Op::Func(Func::ILike)),
    ("||", Op::Func(Func::Concat)),
    ("UPPER", Op::Func(Func::Upper)),
    ("LOWER", Op::Func(Func::Lower)),
    ("CHAR_LENGTH", Op::Func(Func::Length)),
    ("CHARACTER_LENGTH", Op::Func(Func::Length)),
    ("SUBSTRING", Op::Func(Func::Substring)),
    ("POSITION", Op::Func(Func::Position)),
    ("TRIM", Op::Func(Func::Trim)),
    ("TRIM", Op::Func(Func::LTrim)),
    ("TRIM", Op::Func(Func::RTrim)),
    ("REPLACE", Op::Func(Func::Replace)),
    ("LEFT", Op::Func(Func::Left)),
    ("RIGHT", Op::Func(Func::Right)),
    ("REPEAT", Op::Func(Func::Repeat)),
    ("ABS", Op::Func(Func::Abs)),
    ("SIGN", Op::Func(Func::Sign)),
    ("FLOOR", Op::Func(Func::Floor)),
    ("CEIL", Op::Func(Func::Ceil)),
    ("CEILING", Op::Func(Func::Ceil)),
    ("ROUND", Op::Func(Func::Round)),
    ("TRUNCATE", Op::Func(Func::Trunc)),
    ("POWER", Op::Func(Func::Power)),
    ("SQRT", Op::Func(Func::Sqrt)),
    ("EXP", Op::Func(Func::Exp)),
    ("LN", Op::Func(Func::Ln)),
    ("EXTRACT", Op::Func(Func::Extract)),
    ("ROW", Op::Func(Func::Row)),
    ("CURRENT_DATE", Op::Func(Func::CurrentDate)),
    ("RAND", Op::Func(Func::Random)),
];

/// The sides of TRIM.
pub(super) const SIDES: [(&str, Func); 3] =
    [("FLAG(BOTH)", Func::Trim), ("FLAG(LEADING)", Func::LTrim), ("FLAG(TRAILING)", Func::RTrim)];

/// The operators whose text does not show their type, so that two which look alike may differ.
const HIDES_TYPE: [&str; 4] = ["TRY_CAST", "REINTERPRET", "JSON_VALUE", "JSON_QUERY"];

const DAY: i64 = 86_400_000_000;

/// Whether this operator is printed without parentheses.
pub(crate) fn is_niladic(name: &str) -> bool {
    const WORDS: [&str; 5] = ["LOCALTIMESTAMP", "LOCALTIME", "USER", "SESSION_USER", "SYSTEM_USER"];
    WORDS.contains(&name) || name.starts_with("CURRENT_")
}

/// A constant that no value of a plan is known to equal.
pub(crate) fn constant(text: &str, ty: DataType) -> Rex {
    Rex::call(Op::User(Foreign::Calcite.function(text, Volatility::Immutable)), Vec::new(), ty)
}

/// The function with this name, of which no more is known: the engine's, or else the user's.
fn by_name(name: &str) -> UserFunction {
    static BUILT_IN: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
        include_str!("functions.tsv").lines().filter_map(|line| line.split_once('\t')).collect()
    });
    let is_plain = name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || "_$.".contains(c));
    let volatility = match BUILT_IN.get(name) {
        _ if HIDES_TYPE.contains(&name) => Volatility::Volatile,
        Some(&"stable") if !is_niladic(name) => Volatility::Stable,
        None if is_plain && !is_niladic(name) => {
            return UserFunction::new(&name.to_lowercase(), Volatility::Undeclared);
        }
        _ => Volatility::Undeclared,
    };
    Foreign::Calcite.function(name, volatility)
}

/// The call of the operator that is printed as `name`.
pub(crate) fn call(name: &str, args: Vec<Rex>) -> Result<Rex> {
    let not = |operand: Rex| Rex::checked_call(Op::Not, vec![operand]);
    match (name, args.as_slice()) {
        ("+", [only]) => return Ok(only.clone()),
        ("IS FALSE", _) => return call("IS TRUE", vec![call("NOT", args)?]),
        ("IS NOT TRUE", _) => return not(call("IS TRUE", args)?),
        ("IS NOT FALSE", _) => return not(call("IS FALSE", args)?),
        ("IS DISTINCT FROM", _) => return not(call("IS NOT DISTINCT FROM", args)?),
        ("NOT LIKE", _) => return not(call("LIKE", args)?),
        _ => {}
    }
    let Some((op, operands)) = namesake(name, &args) else {
        return Ok(Rex::call(Op::User(by_name(name)), args, DataType::Unknown));
    };
    let is_agreed = is_agreed(op, &operands);
    let has_date = args.iter().any(|arg| arg.ty() == DataType::Date);
    let typed = Rex::checked_call(op, operands).map(|it| match (op, it.ty()) {
        (Op::Add | Op::Subtract, DataType::Timestamp) if has_date => it.cast_to(DataType::Date),
        _ => it,
    });
    if is_agreed {
        return typed;
    }
    let ty = match typed.map(|it| it.ty()) {
        _ if op.is_comparison() || matches!(op, Op::IsNotDistinctFrom | Op::In | Op::Like) => {
            DataType::Boolean
        }
        Ok(ty) if ty.is_string() => DataType::TEXT,
        Ok(ty @ DataType::Date) => ty,
        Ok(ty) if matches!(op, Op::Func(Func::Length | Func::Position | Func::Extract)) => {
            if ty.is_integer() { ty } else { DataType::BigInt }
        }
        Ok(ty) if args.iter().all(|arg| arg.ty().is_exact()) && !ty.is_float() => DataType::Numeric,
        Ok(ty @ DataType::Double) if args.iter().all(|arg| arg.ty() != DataType::Real) => ty,
        _ => DataType::Unknown,
    };
    let mut function = by_name(name);
    function.strict = op.null_behavior() == NullBehavior::ExactlyIfAny;
    if function.volatility == Volatility::Stable && !args.iter().any(|arg| arg.ty().is_opaque()) {
        function.volatility = Volatility::Immutable;
    }
    Ok(Rex::call(Op::User(function), args, ty))
}

/// The plan's operator that is most like the one called `name`, and its operands.
fn namesake(name: &str, args: &[Rex]) -> Option<(Op, Vec<Rex>)> {
    let string = |text: &str| Rex::literal(Value::String(text.into()), DataType::TEXT);
    let is_whole = |arg: &Rex| arg.ty().is_integer() || arg.ty() == DataType::Null;
    let (_, op) = *OPERATORS.iter().find(|(own, _)| *own == name)?;
    let op = match (op, args) {
        (Op::Subtract, [_]) => Op::Negate,
        (Op::Divide, _) if args.iter().all(is_whole) => Op::IntDivide,
        (Op::Divide, [_, divisor])
            if args.iter().any(|arg| arg.ty().is_float()) && !is_nonzero(divisor) =>
        {
            Op::Func(Func::FloatDivide)
        }
        (Op::Like | Op::Func(Func::ILike), [_, _]) => {
            return Some((op, [args, &[string("")]].concat()));
        }
        (Op::Func(Func::Position), [sought, text]) => {
            return Some((op, vec![text.clone(), sought.clone()]));
        }
        (Op::Func(Func::Trim), [side, characters, text]) => {
            let (_, func) = SIDES.iter().find(|(flag, _)| text_of(side) == Some(flag))?;
            return Some((Op::Func(*func), vec![text.clone(), characters.clone()]));
        }
        (Op::Func(Func::Extract), [flag, moment]) => {
            let field = text_of(flag)?.strip_prefix("FLAG(")?.strip_suffix(')')?;
            return Some((op, vec![string(&field.to_lowercase()), moment.clone()]));
        }
        (Op::Func(Func::Random | Func::CurrentDate), [_, ..]) => return None,
        _ => op,
    };
    Some((op, args.to_vec()))
}

/// Whether Calcite and Flink both compute what `op` does for these operands.
fn is_agreed(op: Op, args: &[Rex]) -> bool {
    use Func::*;
    let all = |test: fn(DataType) -> bool| typed(args).all(test);
    let count = |arg: &Rex, least| arg.as_literal().and_then(Value::as_integer) >= Some(least);
    match (op, args) {
        (Op::And | Op::Or | Op::Not | Op::IsTrue | Op::IsNull | Op::IsNotNull, _) => true,
        (Op::Func(Row | Random | CurrentDate), _) => true,
        (Op::Coalesce, _) => are_alike(args),
        (Op::Case, [branches @ .., otherwise]) => {
            are_alike(branches.iter().skip(1).step_by(2).chain([otherwise]))
        }
        // No comparison holds of NaN but `<>`, whereas the plan's NaN is the greatest value.
        (Op::Eq | Op::NotEq | Op::Lt | Op::LtEq, [_, constant])
        | (Op::Eq | Op::NotEq | Op::Gt | Op::GtEq, [constant, _])
            if constant.as_literal().is_some_and(is_number) =>
        {
            are_alike(args)
        }
        _ if op.is_comparison() || matches!(op, Op::IsNotDistinctFrom | Op::NullIf | Op::In) => {
            // Calcite pads two constants to one length.
            let pads = args.iter().all(|arg| arg.as_literal().is_some())
                && args.iter().filter_map(text_of).any(|text| text.ends_with(' '));
            are_alike(args) && all(|ty| !ty.is_float()) && !pads
        }
        (Op::Add | Op::Subtract, [moment, span]) | (Op::Add, [span, moment])
            if span.ty() == DataType::Interval =>
        {
            match (moment.ty(), span.as_literal()) {
                (DataType::Date, Some(Value::Interval(span))) => span.micros % DAY == 0,
                (ty, _) => matches!(ty, DataType::Timestamp | DataType::Interval),
            }
        }
        (Op::Add | Op::Subtract | Op::Multiply, _) => {
            // Each cuts the scale of a result that has more digits than its own limit.
            let result = op.result_type(&args.iter().map(Rex::ty).collect::<Vec<_>>());
            let is_whole = match result.map(DataType::finite) {
                Some(DataType::Decimal(precision, scale)) => scale <= 6 || precision <= 19,
                ty => ty != Some(DataType::Numeric),
            };
            are_alike(args) && all(DataType::is_number) && is_whole
        }
        (Op::IntDivide | Op::Modulo, _) => {
            args.iter().all(|arg| arg.ty().is_integer() || arg.ty() == DataType::Null)
        }
        (Op::Divide | Op::Func(FloatDivide), _) => {
            are_alike(args) && typed(args).any(DataType::is_float)
        }
        (Op::Negate | Op::Func(Abs | Floor | Ceil), [_]) => all(DataType::is_number),
        (Op::Func(Sign), _) => all(DataType::is_integer),
        (Op::Func(Round | Trunc), [number, digits @ ..]) => {
            number.ty().is_exact() && digits.iter().all(|digits| digits.as_literal().is_some())
        }
        (Op::Func(Concat), _) => all(DataType::is_string),
        (Op::Like, [_, pattern, escape]) => {
            let escapes = |(pattern, escape): (&str, &str)| {
                pattern.contains(|c| c == '\\' || escape.contains(c))
            };
            all(DataType::is_string) && !text_of(pattern).zip(text_of(escape)).is_none_or(escapes)
        }
        (Op::Func(Trim | LTrim | RTrim), [_, characters]) => {
            all(DataType::is_string) && ascii(characters).is_some_and(|text| text.len() == 1)
        }
        (Op::Func(Replace), [_, sought, _]) => {
            all(DataType::is_string) && text_of(sought).is_some_and(|text| !text.is_empty())
        }
        (Op::Func(Repeat), [text, times]) => text.ty().is_string() && count(times, 0),
        // Calcite counts UTF-16 units and Flink characters, and each has its own rules of case.
        (Op::Func(Upper | Lower | Length | Position), _) => {
            args.iter().all(|arg| ascii(arg).is_some())
        }
        (Op::Func(Substring | Left | Right), [text, counts @ ..]) => {
            ascii(text).is_some() && counts.iter().all(|arg| count(arg, 1))
        }
        // Flink rounds a timestamp before 1970 up to the next day.
        (Op::Func(Extract), [field, date]) => {
            matches!(text_of(field), Some("year" | "quarter" | "month" | "day"))
                && date.ty() == DataType::Date
        }
        _ => false,
    }
}

/// The types that `args` are known to have.
fn typed<'r>(args: impl IntoIterator<Item = &'r Rex>) -> impl Iterator<Item = DataType> {
    args.into_iter().map(Rex::ty).filter(|ty| !matches!(ty, DataType::Null | DataType::Unknown))
}

/// Whether `args` meet without a conversion that is the engine's to choose.
fn are_alike<'r>(args: impl IntoIterator<Item = &'r Rex>) -> bool {
    let types: Vec<_> = typed(args).collect();
    let all = |test: fn(DataType) -> bool| types.iter().copied().all(test);
    types.is_sorted_by(|a, b| a == b)
        || all(DataType::is_exact)
        || all(DataType::is_string)
        || (all(DataType::is_number) && types.contains(&DataType::Double))
}

fn text_of(operand: &Rex) -> Option<&str> {
    if let Some(Value::String(text)) = operand.as_literal() { Some(text) } else { None }
}

fn ascii(operand: &Rex) -> Option<&str> {
    text_of(operand).filter(|text| text.is_ascii() && operand.ty().is_string())
}

fn is_number(value: &Value) -> bool {
    matches!(value, Value::Exact(_)) || matches!(value, Value::Float(it) if !it.0.is_nan())
}

fn is_nonzero(operand: &Rex) -> bool {
    match operand.as_literal() {
        Some(Value::Float(number)) => number.0 != 0.0,
        value => value.is_some_and(|value| is_number(value) && value.as_integer() != Some(0)),
    }
}

/// `operator(operand):name`, where `name` spells the type `to`. The operator is CAST or one like it.
pub(crate) fn cast(operator: &str, operand: Rex, to: DataType, name: &str) -> Result<Rex> {
    use DataType::*;
    let from = operand.ty();
    let is_agreed = match (from.finite(), to) {
        (Null, _) => true,
        _ if operand.as_literal() == Some(&Value::Null) => true,
        (Unknown, _) => matches!(operand.kind(), RexKind::Param(_)) && !to.is_opaque(),
        (_, Numeric) => from.is_integer(),
        // A plan does not know how many digits a second has.
        (Timestamp | Time | Interval, _) => from == to && name.ends_with("(9)"),
        (Other(_), _) => from == to,
        (from, _) if from.widens_to(to) => true,
        _ if operator != "CAST" => false,
        (Varchar(_), Varchar(_)) => ascii(&operand).is_some(),
        (Varchar(_), Date) => ascii(&operand).is_some_and(|text| text.len() == 10),
        (Varchar(_), _) => {
            to.is_integer() && ascii(&operand).is_some_and(|text| text.parse::<i64>().is_ok())
        }
        (_, Varchar(_)) => from.is_integer() || from == Date,
        (_, Double) => from.is_exact(),
        (Decimal(_, 1..), _) if to.is_integer() => {
            return cast(
                operator,
                Rex::checked_call(Op::Func(Func::Trunc), vec![operand])?,
                to,
                name,
            );
        }
        _ if operand.as_literal().is_some_and(|value| value.fits(to)) => true,
        // Flink wraps what does not fit, and Calcite fails. Of a computed value that is an overflow.
        _ => {
            from.digits().is_some_and(|(_, scale)| scale == 0)
                && to.is_integer()
                && matches!(
                    operand.kind(),
                    RexKind::Call(Op::Add | Op::Subtract | Op::Multiply | Op::IntDivide, _)
                )
        }
    };
    if is_agreed {
        return Ok(operand.cast_to(to));
    }
    let zoned = from.is_opaque() || to.is_opaque();
    let volatility = if zoned { Volatility::Stable } else { Volatility::Immutable };
    let mut function = Foreign::Calcite.function(&format!("{operator}:{name}"), volatility);
    function.strict = true;
    Ok(Rex::call(Op::User(function), vec![operand], to))
}

/// The aggregate that is printed as `name`, and its type.
pub(crate) fn aggregate(name: &str, args: &[Rex]) -> (AggFunc, Option<DataType>) {
    let types: Vec<_> = args.iter().map(Rex::ty).collect();
    let foreign =
        |ty| (AggFunc::User(Foreign::Calcite.function(name, Volatility::Immutable)), Some(ty));
    let func = match (name, types.as_slice()) {
        ("SUM", [ty]) if ty.is_integer() => return (AggFunc::Sum, Some(*ty)),
        ("AVG", [ty]) if ty.is_integer() || *ty == DataType::Double => {
            return (AggFunc::Avg, Some(*ty));
        }
        // Each rounds these in its own way.
        (
            "AVG" | "VAR_POP" | "VAR_SAMP" | "VARIANCE" | "STDDEV_POP" | "STDDEV_SAMP" | "STDDEV",
            [ty],
        ) => {
            return foreign(if ty.is_exact() && !ty.is_integer() {
                DataType::Numeric
            } else {
                *ty
            });
        }
        ("BIT_AND" | "BIT_OR" | "BIT_XOR", [ty]) => return foreign(*ty),
        ("COUNT", _) => AggFunc::Count,
        ("SUM", _) => AggFunc::Sum,
        ("MIN", _) => AggFunc::Min,
        ("MAX", _) => AggFunc::Max,
        ("BOOL_AND" | "EVERY" | "LOGICAL_AND", _) => AggFunc::BoolAnd,
        ("BOOL_OR" | "SOME" | "LOGICAL_OR", _) => AggFunc::BoolOr,
        ("SINGLE_VALUE", _) => AggFunc::SingleValue,
        ("GROUPING" | "GROUPING_ID", _) => AggFunc::Grouping,
        _ => {
            let volatility = Volatility::Undeclared;
            AggFunc::User(UserFunction { volatility, ordered: true, ..by_name(name) })
        }
    };
    (func, func.result_type(&types))
}

/// The window function that is printed as `name`, unless it is read as an [`aggregate`].
pub(crate) fn window(name: &str, args: &[Rex], ignore_nulls: bool) -> Option<WindowFunc> {
    match WindowFunc::from_name(&name.to_lowercase())? {
        WindowFunc::Aggregate(_) => None,
        // Flink always skips NULLs here.
        WindowFunc::FirstValue | WindowFunc::LastValue
            if !ignore_nulls
                && args.iter().any(|it| it.as_column().is_none_or(|it| it.nullable)) =>
        {
            None
        }
        func => Some(func),
    }
}

/// The type of a window function that is no aggregate.
pub(super) fn window_type(func: WindowFunc, args: &[Rex]) -> DataType {
    use WindowFunc::*;
    match (func, args) {
        (PercentRank | CumeDist, _) => DataType::Double,
        (FirstValue | LastValue | NthValue | Lag | Lead, [value, ..]) => value.ty(),
        _ => DataType::BigInt,
    }
}
