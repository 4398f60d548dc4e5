//! Random constants and operators, chosen to sit on the edges where rules go wrong.

use fastrand::Rng;

use crate::plan::DataType::{self, *};
use crate::plan::{AggFunc, Attribute, Op, Rex, Value};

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

pub(super) fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

pub(super) fn any_type(rng: &mut Rng) -> DataType {
    pick(rng, &TYPES)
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

pub(super) fn constant(rng: &mut Rng, ty: DataType) -> Rex {
    let spellings: &[&str] = match ty {
        _ if rng.u8(..16) == 0 => &[],
        _ if ty.is_integer() => &["0", "0", "1", "1", "1", "2", "2", "3", "-1", "-2"],
        Decimal(_, 0) => &["0", "1", "2"],
        _ if ty.is_number() => &["0", "1", "2", "0.5", "1.5", "-1.5"],
        Varchar(_) => &["", "a", "a", "ab", "b", "A", " a", "1", "01"],
        Boolean => &["true", "false"],
        Date => &["2020-01-01", "2020-01-31", "2020-02-29"],
        Timestamp => &["2020-01-01 00:00:00", "2020-01-31 12:00:00", "2020-03-01 00:00:00"],
        Interval => &["1 day", "0 days", "12 hours", "1 month"],
        _ => &[],
    };
    let value = rng.choice(spellings).and_then(|spelling| Value::parse(spelling, ty));
    Rex::literal(value.unwrap_or(Value::Null), ty)
}
