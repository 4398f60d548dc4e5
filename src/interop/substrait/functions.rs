//! The functions that mean the same in Substrait and in a plan, for both directions.

use crate::plan::{AggFunc, Func, Op};

/// Where a function is declared, which also decides how its signature is spelled.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Family {
    Boolean,
    /// Functions of any type.
    Comparison,
    /// Stands for the decimal and the date-time families too, as the operands require.
    Arithmetic,
    Logarithmic,
    Rounding,
    String,
    Aggregate,
    /// Not in the standard, or there in a form that DataFusion does not read.
    Engine,
}

pub(super) const SCALARS: &[(&str, Op, Family)] = &[
    ("and", Op::And, Family::Boolean),
    ("or", Op::Or, Family::Boolean),
    ("not", Op::Not, Family::Boolean),
    ("equal", Op::Eq, Family::Comparison),
    ("not_equal", Op::NotEq, Family::Comparison),
    ("lt", Op::Lt, Family::Comparison),
    ("lte", Op::LtEq, Family::Comparison),
    ("gt", Op::Gt, Family::Comparison),
    ("gte", Op::GtEq, Family::Comparison),
    ("is_not_distinct_from", Op::IsNotDistinctFrom, Family::Comparison),
    ("is_null", Op::IsNull, Family::Comparison),
    ("is_not_null", Op::IsNotNull, Family::Comparison),
    ("is_true", Op::IsTrue, Family::Comparison),
    ("coalesce", Op::Coalesce, Family::Comparison),
    ("nullif", Op::NullIf, Family::Comparison),
    ("add", Op::Add, Family::Arithmetic),
    ("subtract", Op::Subtract, Family::Arithmetic),
    ("multiply", Op::Multiply, Family::Arithmetic),
    ("divide", Op::Divide, Family::Arithmetic),
    ("divide", Op::IntDivide, Family::Arithmetic),
    ("divide", Op::Func(Func::FloatDivide), Family::Arithmetic),
    ("modulus", Op::Modulo, Family::Arithmetic),
    ("negate", Op::Negate, Family::Arithmetic),
    ("abs", Op::Func(Func::Abs), Family::Arithmetic),
    ("sign", Op::Func(Func::Sign), Family::Arithmetic),
    ("power", Op::Func(Func::Power), Family::Arithmetic),
    ("sqrt", Op::Func(Func::Sqrt), Family::Arithmetic),
    ("exp", Op::Func(Func::Exp), Family::Arithmetic),
    ("ln", Op::Func(Func::Ln), Family::Logarithmic),
    ("floor", Op::Func(Func::Floor), Family::Rounding),
    ("ceil", Op::Func(Func::Ceil), Family::Rounding),
    ("round", Op::Func(Func::Round), Family::Rounding),
    ("upper", Op::Func(Func::Upper), Family::String),
    ("lower", Op::Func(Func::Lower), Family::String),
    ("upper", Op::Func(Func::UnicodeUpper), Family::String),
    ("lower", Op::Func(Func::UnicodeLower), Family::String),
    ("char_length", Op::Func(Func::Length), Family::String),
    ("substring", Op::Func(Func::Substring), Family::String),
    ("trim", Op::Func(Func::Trim), Family::String),
    ("ltrim", Op::Func(Func::LTrim), Family::String),
    ("rtrim", Op::Func(Func::RTrim), Family::String),
    ("replace", Op::Func(Func::Replace), Family::String),
    ("strpos", Op::Func(Func::Position), Family::String),
    ("starts_with", Op::Func(Func::StartsWith), Family::String),
    ("left", Op::Func(Func::Left), Family::String),
    ("right", Op::Func(Func::Right), Family::String),
    ("repeat", Op::Func(Func::Repeat), Family::String),
    ("like", Op::Like, Family::String),
    ("ilike", Op::Func(Func::ILike), Family::Engine),
    ("trunc", Op::Func(Func::Trunc), Family::Engine),
    ("date_part", Op::Func(Func::Extract), Family::Engine),
    ("date_trunc", Op::Func(Func::DateTrunc), Family::Engine),
    ("current_date", Op::Func(Func::CurrentDate), Family::Engine),
    ("random", Op::Func(Func::Random), Family::Engine),
    // These are only read.
    ("mod", Op::Modulo, Family::Engine),
    ("negative", Op::Negate, Family::Engine),
    ("is_unknown", Op::IsNull, Family::Engine),
    ("is_not_unknown", Op::IsNotNull, Family::Engine),
    ("character_length", Op::Func(Func::Length), Family::Engine),
    ("substr", Op::Func(Func::Substring), Family::Engine),
    ("btrim", Op::Func(Func::Trim), Family::Engine),
    ("str_concat", Op::Func(Func::Concat), Family::Engine),
    ("extract", Op::Func(Func::Extract), Family::Engine),
];

pub(super) const AGGREGATES: &[(&str, AggFunc, Family)] = &[
    ("count", AggFunc::Count, Family::Aggregate),
    ("sum", AggFunc::Sum, Family::Arithmetic),
    ("min", AggFunc::Min, Family::Arithmetic),
    ("max", AggFunc::Max, Family::Arithmetic),
    ("avg", AggFunc::Avg, Family::Arithmetic),
    ("bool_and", AggFunc::BoolAnd, Family::Boolean),
    ("bool_or", AggFunc::BoolOr, Family::Boolean),
    ("var_pop", AggFunc::VarPop, Family::Engine),
    ("var_samp", AggFunc::VarSamp, Family::Engine),
    ("stddev_pop", AggFunc::StddevPop, Family::Engine),
    ("stddev_samp", AggFunc::StddevSamp, Family::Engine),
    // These are only read.
    ("var", AggFunc::VarSamp, Family::Engine),
    ("stddev", AggFunc::StddevSamp, Family::Engine),
];

/// The fields of a date or time that engines number alike.
pub(super) const DATE_FIELDS: [&str; 6] = ["year", "quarter", "month", "day", "hour", "minute"];
