//! The types, operators and columns that generated plans draw on.

use fastrand::Rng;

use crate::plan::DataType::{self, *};
use crate::plan::{AggFunc, Attribute, Op, Rex, Value};
use crate::refute::sample::Draw;

/// Integers come up most, since most tables and rules are about them.
const TYPES: [DataType; 16] = [
    Integer,
    Integer,
    Integer,
    Integer,
    Integer,
    Integer,
    Boolean,
    Boolean,
    DataType::TEXT,
    DataType::TEXT,
    BigInt,
    Decimal(9, 2),
    Decimal(24, 12),
    Double,
    Date,
    Timestamp,
];

pub(super) const COMPARISONS: [Op; 7] =
    [Op::Eq, Op::Eq, Op::NotEq, Op::Lt, Op::LtEq, Op::Gt, Op::GtEq];

pub(super) const AGGREGATES: [AggFunc; 7] = {
    use AggFunc::*;
    [Count, Count, Sum, Sum, Min, Max, Avg]
};

pub(super) fn any_type(rng: &mut Rng) -> DataType {
    rng.one_of(&TYPES)
}

/// Whether a value of type `ty` will do where one of type `wanted` is asked for.
pub(super) fn is_like(ty: DataType, wanted: DataType) -> bool {
    let is_fraction = |ty: DataType| ty.is_exact() && !ty.is_integer();
    ty == wanted
        || [DataType::is_integer, DataType::is_string, is_fraction]
            .iter()
            .any(|is| is(ty) && is(wanted))
}

pub(super) fn column(rng: &mut Rng, columns: &[Attribute], ty: DataType) -> Option<Rex> {
    let fitting: Vec<_> = columns.iter().filter(|column| is_like(column.ty, ty)).collect();
    rng.choice(fitting).map(Rex::column)
}

pub(super) fn text(text: &str) -> Rex {
    Rex::literal(Value::String(text.into()), DataType::TEXT)
}

pub(super) fn count(rows: i64) -> Rex {
    Rex::literal(Value::integer(rows), BigInt)
}
