//! Dates and times that lie far from the ends of their types, so that computing them cannot fail.

use super::{Kind, Term, Terms};
use crate::plan::{DataType, Func, Op, Value};

/// A century, in days. A term of the largest size moves a date by twenty at most.
const LONGEST_STEP: u64 = 36_600;
const LARGEST: u32 = 40;
const UNITS: &[&str] = &["minute", "hour", "day", "week", "month", "quarter", "year"];

impl Terms {
    /// Whether a term is a constant or the present, perhaps converted, truncated or moved a little.
    pub fn is_ordinary_moment(&self, term: Term) -> bool {
        match self.value(term) {
            Some(Value::String(text)) => Value::parse(text, DataType::Date).is_some(),
            Some(value @ (Value::Date(_) | Value::Timestamp(_))) => !value.is_distant_date(),
            _ => {
                self.size(term) <= LARGEST
                    && self.gives_ordinary_moment(self.kind(term), self.ty(term), self.args(term))
            }
        }
    }

    pub fn gives_ordinary_moment(&self, kind: Kind, ty: DataType, args: &[Term]) -> bool {
        let (Kind::Call(op), true) = (kind, ty.is_instant()) else { return false };
        match (op, args) {
            (Op::Func(Func::CurrentDate | Func::CurrentTimestamp), _) => true,
            (Op::Cast | Op::Func(Func::Least | Func::Greatest), _) => {
                args.iter().all(|&arg| self.is_ordinary_moment(arg))
            }
            (Op::Add | Op::Subtract, &[from, step]) => {
                self.is_short_step(step) && self.is_ordinary_moment(from)
            }
            (_, &[unit, from, ..]) if op.name() == Func::DateTrunc.name() => {
                matches!(self.value(unit), Some(Value::String(unit)) if UNITS.contains(&&**unit))
                    && args.len() == 2 + usize::from(self.has_signature(op))
                    && self.is_ordinary_moment(from)
            }
            _ => false,
        }
    }

    /// Whether a term is a constant interval or number of days, of a century at most.
    pub fn is_short_step(&self, term: Term) -> bool {
        let days = match self.value(term) {
            Some(Value::Interval(it)) => Some(
                u64::from(it.months.unsigned_abs()) * 30
                    + u64::from(it.days.unsigned_abs())
                    + it.micros.unsigned_abs() / 86_400_000_000,
            ),
            value => value.and_then(Value::as_integer).map(i64::unsigned_abs),
        };
        days.is_some_and(|days| days <= LONGEST_STEP)
    }

    /// Whether a call has one more operand, which lists the types of the others.
    pub fn has_signature(&self, op: Op) -> bool {
        matches!(op, Op::User(_)) && !self.semantics.written
    }
}
