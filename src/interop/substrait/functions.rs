//! The functions that mean the same in Substrait and in a plan, for both directions. A function is
//! known by where it is declared and by its signature, never by its name alone.

use substrait_prost::FunctionOption;

use crate::plan::{AggFunc, DataType, Foreign, Func, Op, Rex, UserFunction, Value, Volatility};

/// Starts the URN of each of the standard's extension files.
pub(super) const STANDARD_URN: &str = "extension:io.substrait:functions_";

/// Declares DataFusion's function of each name, for what the standard lacks.
pub(super) const ENGINE_URN: &str = "extension:isoplan:functions_engine";

/// The standard's functions that plans have: a file, names, and the signatures of each. In one
/// signature, `I` stands for one integer type, `F` for one float type, and `N` for either.
const STANDARD: &[(&str, &str, &str)] = &[
    ("boolean", "and or not bool_and bool_or", "bool"),
    ("boolean", "xor", "bool_bool"),
    ("comparison", "equal not_equal lt lte gt gte nullif", "any_any"),
    ("comparison", "is_distinct_from is_not_distinct_from", "any_any"),
    ("comparison", "between", "any_any_any"),
    ("comparison", "is_null is_not_null coalesce", "any"),
    ("comparison", "is_true is_not_true is_false is_not_false", "bool"),
    ("arithmetic", "add subtract multiply divide", "N_N"),
    ("arithmetic", "modulus", "I_I"),
    ("arithmetic", "negate abs sign sum avg min max", "N"),
    ("arithmetic", "power", "fp64_fp64"),
    ("arithmetic", "sqrt exp", "fp64"),
    ("arithmetic", "std_dev variance", "F req_F"),
    ("arithmetic", "row_number rank dense_rank percent_rank cume_dist", ""),
    ("arithmetic", "ntile", "i32 i64"),
    ("arithmetic", "first_value last_value", "any"),
    ("arithmetic", "nth_value", "any_i32"),
    ("arithmetic", "lag lead", "any any_i32 any_i32_any"),
    ("arithmetic_decimal", "add subtract multiply divide modulus", "dec_dec"),
    ("arithmetic_decimal", "negate abs sum avg min max", "dec"),
    ("logarithmic", "ln", "fp64"),
    ("rounding", "floor ceil", "F"),
    ("rounding", "round", "N_i32"),
    ("rounding_decimal", "floor ceil", "dec"),
    ("rounding_decimal", "round", "dec_i32"),
    ("datetime", "add subtract", "pts_iyear pts_iday date_iyear date_iday"),
    ("datetime", "lt lte gt gte", "date_date pts_pts"),
    ("datetime", "min max", "date pt pts"),
    ("datetime", "extract", "req_date req_pt req_pts req_req_date req_req_pts"),
    ("string", "concat upper lower char_length", "str"),
    ("string", "like starts_with strpos trim ltrim rtrim", "str_str"),
    ("string", "substring", "str_i32 str_i32_i32"),
    ("string", "left right", "str_i32"),
    ("string", "repeat", "str_i64"),
    ("string", "replace", "str_str_str"),
    ("aggregate_generic", "count", "any "),
];

/// Each of the standard's files that has `name` for operands of these types, with the signature.
pub(super) fn standard(name: &str, types: &[&str]) -> impl Iterator<Item = (&'static str, String)> {
    let signature = move |pattern: &str| {
        let wanted: Vec<_> = pattern.split_terminator('_').collect();
        let mut variable = None;
        let spelled = wanted.iter().zip(types).map(|(wanted, given)| {
            let given = if matches!(*given, "vchar" | "fchar") { "str" } else { given };
            let fits = match (*wanted, given) {
                ("any", _) => return Some("any"),
                ("I" | "N", "i8" | "i16" | "i32" | "i64") | ("F" | "N", "fp32" | "fp64") => {
                    *variable.get_or_insert(given) == given
                }
                _ => *wanted == given,
            };
            fits.then_some(given)
        });
        let spelled: Vec<_> = spelled.collect::<Option<_>>()?;
        (wanted.len() == types.len()).then(|| spelled.join("_"))
    };
    files(name).filter_map(move |(file, all)| Some((file, all.split(' ').find_map(signature)?)))
}

/// Each of the standard's files that has `name`, with its signatures.
pub(super) fn files(name: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let rows = STANDARD.iter().filter(move |(_, names, _)| names.split(' ').any(|it| it == name));
    rows.map(|(file, _, signatures)| (*file, *signatures))
}

/// The operator of each name. The first name of an operator is the one that is written.
pub(super) const SCALARS: &[(&str, Op)] = &[
    ("and", Op::And),
    ("or", Op::Or),
    ("not", Op::Not),
    ("equal", Op::Eq),
    ("not_equal", Op::NotEq),
    ("xor", Op::NotEq),
    ("lt", Op::Lt),
    ("lte", Op::LtEq),
    ("gt", Op::Gt),
    ("gte", Op::GtEq),
    ("is_not_distinct_from", Op::IsNotDistinctFrom),
    ("is_null", Op::IsNull),
    ("is_unknown", Op::IsNull),
    ("is_not_null", Op::IsNotNull),
    ("is_not_unknown", Op::IsNotNull),
    ("is_true", Op::IsTrue),
    ("coalesce", Op::Coalesce),
    ("nullif", Op::NullIf),
    ("add", Op::Add),
    ("subtract", Op::Subtract),
    ("multiply", Op::Multiply),
    ("divide", Op::Divide),
    ("divide", Op::IntDivide),
    ("divide", Op::Func(Func::FloatDivide)),
    ("modulus", Op::Modulo),
    ("mod", Op::Modulo),
    ("negate", Op::Negate),
    ("negative", Op::Negate),
    ("abs", Op::Func(Func::Abs)),
    ("signum", Op::Func(Func::Sign)),
    ("sign", Op::Func(Func::Sign)),
    ("power", Op::Func(Func::Power)),
    ("sqrt", Op::Func(Func::Sqrt)),
    ("exp", Op::Func(Func::Exp)),
    ("ln", Op::Func(Func::Ln)),
    ("floor", Op::Func(Func::Floor)),
    ("ceil", Op::Func(Func::Ceil)),
    ("round", Op::Func(Func::Round)),
    ("trunc", Op::Func(Func::Trunc)),
    ("upper", Op::Func(Func::Upper)),
    ("lower", Op::Func(Func::Lower)),
    ("char_length", Op::Func(Func::Length)),
    ("character_length", Op::Func(Func::Length)),
    ("substring", Op::Func(Func::Substring)),
    ("substr", Op::Func(Func::Substring)),
    ("trim", Op::Func(Func::Trim)),
    ("btrim", Op::Func(Func::Trim)),
    ("ltrim", Op::Func(Func::LTrim)),
    ("rtrim", Op::Func(Func::RTrim)),
    ("replace", Op::Func(Func::Replace)),
    ("strpos", Op::Func(Func::Position)),
    ("starts_with", Op::Func(Func::StartsWith)),
    ("left", Op::Func(Func::Left)),
    ("right", Op::Func(Func::Right)),
    ("repeat", Op::Func(Func::Repeat)),
    ("str_concat", Op::Func(Func::Concat)),
    ("like", Op::Like),
    ("date_part", Op::Func(Func::Extract)),
    ("extract", Op::Func(Func::Extract)),
    ("date_trunc", Op::Func(Func::DateTrunc)),
    ("current_date", Op::Func(Func::CurrentDate)),
    ("random", Op::Func(Func::Random)),
];

pub(super) const AGGREGATES: &[(&str, AggFunc)] = &[
    ("count", AggFunc::Count),
    ("sum", AggFunc::Sum),
    ("min", AggFunc::Min),
    ("max", AggFunc::Max),
    ("avg", AggFunc::Avg),
    ("bool_and", AggFunc::BoolAnd),
    ("bool_or", AggFunc::BoolOr),
    ("var_pop", AggFunc::VarPop),
    ("var_samp", AggFunc::VarSamp),
    ("var", AggFunc::VarSamp),
    ("stddev_pop", AggFunc::StddevPop),
    ("stddev_samp", AggFunc::StddevSamp),
    ("stddev", AggFunc::StddevSamp),
];

/// What `translate` takes to change the case of ASCII letters alone, which `upper` does not do.
pub(super) const ASCII_CASES: [(Func, [&str; 2]); 2] = {
    let (lower, upper) = ("abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    [(Func::Upper, [lower, upper]), (Func::Lower, [upper, lower])]
};

/// The choice for an option of `op` that gives the plan's meaning.
pub(super) fn usual_choice(op: Option<Op>, option: &str) -> Option<&'static str> {
    Some(match (op, option.to_ascii_lowercase().as_str()) {
        (_, "overflow" | "on_domain_error" | "on_division_by_zero" | "on_log_zero") => "ERROR",
        (Some(Op::Func(Func::Round)), "rounding") => "TIE_AWAY_FROM_ZERO",
        (_, "rounding") => "TIE_TO_EVEN",
        (_, "division_type") => "TRUNCATE",
        (_, "case_sensitivity") => "CASE_SENSITIVE",
        (_, "char_set") => "ASCII_ONLY",
        (_, "negative_start") => "LEFT_OF_BEGINNING",
        _ => return None,
    })
}

/// The option without which engines give a call different meanings.
pub(super) fn needed_option(op: Op, args: &[Rex]) -> Option<&'static str> {
    match (op, args) {
        (Op::Func(Func::Upper | Func::Lower), _) => Some("char_set"),
        (Op::Func(Func::Ln | Func::Sqrt), _) => Some("on_domain_error"),
        (Op::Func(Func::Round), _) => Some("rounding"),
        (Op::Func(Func::Substring), [_, start, ..]) if !at_least(start, 1) => {
            Some("negative_start")
        }
        (Op::Divide, [dividend, _]) if dividend.ty().is_float() => Some("on_division_by_zero"),
        _ => None,
    }
}

/// Whether the standard leaves the result for these operands open, where DataFusion's is the plan's.
pub(super) fn is_left_open(op: Op, args: &[Rex]) -> bool {
    match (op, args) {
        (Op::Func(Func::Left | Func::Right | Func::Repeat), [_, count]) => !at_least(count, 0),
        (Op::Func(Func::Replace), [_, sought, _]) => text_of(sought).is_none_or(str::is_empty),
        _ => false,
    }
}

/// Whether engines treat operands of these types as `op` does.
pub(super) fn suits(op: Op, args: &[Rex]) -> bool {
    use DataType::*;
    const FIELDS: [&str; 6] = ["year", "quarter", "month", "day", "hour", "minute"];
    let has_interval = args.iter().any(|arg| arg.ty() == Interval);
    match (op, args) {
        (Op::Func(Func::Extract | Func::DateTrunc), [field, _]) => {
            !has_interval && text_of(field).is_some_and(|field| FIELDS.contains(&field))
        }
        (Op::Add | Op::Subtract, [left, right]) => match (left.ty(), right.ty()) {
            (Timestamp, Timestamp) | (Time, _) | (_, Time) => false,
            (left, right) => left.is_number() == right.is_number() || left == Null || right == Null,
        },
        (Op::IsNull | Op::IsNotNull | Op::Coalesce, _) => true,
        // An engine compares and scales an interval's fields one by one.
        _ => !has_interval,
    }
}

/// Whether an engine's cast gives the plan's value, once a fraction is cut off for an integer.
/// `is_try` asks that both fail on the same values too.
pub(super) fn casts_alike(from: DataType, to: DataType, is_try: bool) -> bool {
    use DataType::*;
    match (from.finite(), to.finite()) {
        (from, to) if from.widens_to(to) => true,
        (Varchar(_), to) => !is_try && (to.is_number() || to == Date),
        (from, Varchar(_)) => from.digits().is_some() || matches!(from, Date | Boolean),
        (Real | Double, to) => to.is_integer() || to == Real,
        (Boolean, other) | (other, Boolean) => other.is_integer(),
        (from, to) => (from.is_number() && to.is_number()) || (from, to) == (Timestamp, Date),
    }
}

pub(super) fn text_of(operand: &Rex) -> Option<&str> {
    if let Some(Value::String(text)) = operand.as_literal() { Some(text) } else { None }
}

fn at_least(operand: &Rex, least: i64) -> bool {
    operand.as_literal().and_then(Value::as_integer) >= Some(least)
}

/// All that tells a function from others, so that one which plans lack can be written back.
#[derive(Clone, PartialEq)]
pub(super) struct Identity {
    /// Its name, and after a colon its signature.
    pub name: String,
    /// Empty if the plan gives none.
    pub urn: String,
    pub options: Vec<FunctionOption>,
}

impl Identity {
    pub fn simple_name(&self) -> &str {
        self.name.split(':').next().unwrap_or_default()
    }

    pub fn to_function(&self, volatility: Volatility) -> UserFunction {
        let Self { name, urn, options } = self;
        if urn == ENGINE_URN && options.is_empty() {
            return Foreign::Substrait.function(self.simple_name(), volatility);
        }
        let details = serde_json::json!([name, urn, options]);
        Foreign::Substrait.function(&format!("{}:{details}", self.simple_name()), volatility)
    }

    pub fn of(function: UserFunction) -> Option<Self> {
        let spelling = Foreign::Substrait.spelling(function)?;
        let (name, urn, options) = match spelling.split_once(':') {
            Some((_, details)) => serde_json::from_str(details).ok()?,
            None => (spelling.to_owned(), ENGINE_URN.to_owned(), Vec::new()),
        };
        Some(Self { name, urn, options })
    }
}
