//! What a search may take to be true, and so how much of a type it keeps.
//!
//! Optimizing keeps every type, so that results and overflows stay as they were. Proving compares
//! exact numbers by value: all that remains of their type is a bound on the scale. That is sound
//! only while nothing can see a number's type, so a query that prints a decimal keeps its types too.

use super::term::{Kind, Term, Terms};
use crate::plan::{AggFunc, DataType, Func, Op, Rex, Value};

/// What "equal" means in one e-graph. What is worth doing there is the `Strategy`'s business.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Semantics {
    /// Whether members need agree only where nothing fails. A call that fails then counts as some
    /// fixed value that is not NULL, and arithmetic as unbounded, so that chains of such equalities
    /// stay true. Otherwise what can fail keeps its shape and its guards.
    pub total: bool,
    /// Whether two reads of a limit or window pick the same of tied rows.
    pub same_ties: bool,
    /// Whether a member may become a plan again, so that what an engine sees besides rows counts:
    /// fences, volatile calls, names, the lengths of strings, and what SQL can spell.
    pub written: bool,
    /// Whether exact numbers are known by their value alone, and NULL has no type.
    pub by_value: bool,
    /// Whether no date or timestamp is infinite.
    pub finite_dates: bool,
}

/// The most digits after the point that a value of an exact type has, if they are bounded.
pub(crate) fn scale(ty: DataType) -> Option<u8> {
    match ty.finite() {
        DataType::Decimal(_, scale) => Some(scale),
        DataType::Null => Some(0),
        _ => ty.is_integer().then_some(0),
    }
}

/// Whether this is an exact type whose values each have a scale of their own.
pub(crate) fn is_unscaled(ty: DataType) -> bool {
    ty.finite() == DataType::Numeric
}

/// Whether sums and products of this type regroup. NaN absorbs them, which does no harm, but an
/// infinity does not distribute.
pub(crate) fn regroups(ty: DataType) -> bool {
    ty.is_exact() && ty != DataType::ExtendedNumeric
}

/// The digits after the point that an engine holds of every value of an expression, if they are known.
pub(crate) fn held_scale(mut rex: &Rex) -> Option<u8> {
    while let (true, Some([operand])) = (is_unscaled(rex.ty()), rex.as_call(Op::Cast)) {
        rex = operand;
    }
    scale(rex.ty())
}

fn with_scale(scale: Option<u8>, extended: bool) -> DataType {
    match scale {
        Some(0) if !extended => DataType::BigInt,
        Some(scale @ ..=38) => DataType::Decimal(38, scale).extended_if(extended),
        _ => DataType::Numeric.extended_if(extended),
    }
}

impl Semantics {
    /// Every member of a class can stand in for the user's plan.
    pub const EXACT: Self = Self {
        total: false,
        same_ties: false,
        written: true,
        by_value: false,
        finite_dates: false,
    };

    /// That of a proof about plans that may, or may not, see the types of their numbers.
    pub fn proof(sees_types: bool) -> Self {
        Self {
            total: true,
            same_ties: true,
            written: false,
            by_value: !sees_types,
            finite_dates: false,
        }
    }

    /// The type that a column or parameter of type `ty` is kept at.
    pub fn stored(self, ty: DataType) -> DataType {
        match ty {
            DataType::Varchar(_) if !self.written => DataType::TEXT,
            _ if !self.written && ty.with_case().is_some_and(|it| it != DataType::TEXT) => {
                DataType::caseless(None)
            }
            _ if self.by_value && ty.is_exact() => with_scale(scale(ty), ty.is_extended()),
            _ => ty,
        }
    }

    pub fn of_literal(self, value: &Value, ty: DataType) -> DataType {
        match value {
            Value::Null if self.by_value => DataType::Null,
            Value::Exact(number) if self.by_value && ty.shape().is_none() => {
                with_scale(number.digits().map(|(_, scale)| scale as u8), false)
            }
            Value::Boolean(_) => DataType::Boolean,
            _ => self.stored(ty),
        }
    }

    /// A type for values that come from either of two types.
    pub fn join(self, a: DataType, b: DataType) -> DataType {
        match (a, b) {
            _ if a == b => a,
            (DataType::Null, other) | (other, DataType::Null) => other,
            _ if self.by_value && a.is_exact() && b.is_exact() => with_scale(
                scale(a).zip(scale(b)).map(|(a, b)| a.max(b)),
                a.is_extended() || b.is_extended(),
            ),
            _ => self.stored(DataType::common(a, b).unwrap_or(a)),
        }
    }

    /// The type of values that have both types.
    pub fn meet(self, a: DataType, b: DataType) -> DataType {
        if self.by_value && self.join(a, b) == a { b } else { a }
    }

    /// Whether a value may replace an equal one of the other type.
    pub fn interchangeable(self, a: DataType, b: DataType) -> bool {
        (self.by_value && a.is_exact() && b.is_exact())
            || (self.stored(a) == self.stored(b) && a.equality_is_identity())
    }

    /// Whether equal values of this type are the same to every function in the graph.
    pub fn identity(self, ty: DataType) -> bool {
        self.interchangeable(ty, ty)
    }

    pub fn of_call(self, terms: &Terms, kind: Kind, declared: DataType, args: &[Term]) -> DataType {
        let types = || args.iter().map(|&arg| terms.ty(arg));
        let joined = |types: &mut dyn Iterator<Item = DataType>| {
            self.stored(types.fold(DataType::Null, |a, b| self.join(a, b)))
        };
        let exact = || types().all(|ty| ty.is_exact() || ty == DataType::Null);
        match kind {
            // These round or truncate to their own type.
            Kind::Call(Op::Cast | Op::Func(Func::TryCast)) | Kind::Aggregate(AggFunc::Avg, _) => {
                match declared.finite() {
                    DataType::Decimal(_, scale) if self.by_value => {
                        DataType::Decimal(38, scale).extended_if(declared.is_extended())
                    }
                    DataType::Varchar(_) => declared,
                    _ => self.stored(declared),
                }
            }
            _ if !self.by_value || declared == DataType::Unknown => self.stored(declared),
            Kind::Call(Op::Case) => {
                let last = args.len() - 1;
                let results = types().enumerate().filter(|(i, _)| i % 2 == 1 || *i == last);
                joined(&mut results.map(|(_, ty)| ty))
            }
            Kind::Call(Op::Coalesce | Op::Func(Func::Greatest | Func::Least))
            | Kind::Aggregate(AggFunc::Min | AggFunc::Max | AggFunc::SingleValue, _) => {
                joined(&mut types())
            }
            Kind::Call(Op::NullIf) | Kind::Filtered | Kind::SortKey(..) => terms.ty(args[0]),
            _ if declared.is_float() || !exact() => self.stored(declared),
            Kind::Call(Op::Add | Op::Subtract | Op::Negate | Op::Modulo | Op::Func(Func::Abs))
            | Kind::Aggregate(AggFunc::Sum, _) => joined(&mut types()),
            Kind::Call(Op::Multiply) => with_scale(
                types().try_fold(0u8, |sum, ty| sum.checked_add(scale(ty)?)),
                types().any(DataType::is_extended),
            ),
            Kind::Call(Op::Divide) => DataType::Numeric.extended_if(declared.is_extended()),
            _ => self.stored(declared),
        }
    }
}
