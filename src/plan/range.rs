//! Bounds on numbers that follow from types and constants alone, and so hold in any rewrite of a plan.

use num_rational::Ratio;
use num_traits::{CheckedAdd, CheckedDiv, CheckedMul, Signed, Zero};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    AggFunc, Attribute, CteId, DataType, ExprId, Func, Op, Rel, RelKind, Rex, RexKind,
    SubqueryKind, Value, WindowFunc,
};
use crate::tree::{TreeNode, grow};

type Number = Ratio<i128>;

/// More rows than any engine can go through.
const MOST_ROWS: i128 = 1 << 48;
/// How far below an expression its range is worked out from.
const DEPTH: u32 = 5;

/// The least and the greatest of some numbers, NaN aside.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Range(Number, Number);

impl Range {
    fn whole(least: impl Into<i128>, greatest: impl Into<i128>) -> Self {
        Self(least.into().into(), greatest.into().into())
    }

    pub fn of_type(ty: DataType) -> Option<Self> {
        Some(match ty.finite() {
            DataType::TinyInt => Self::whole(i8::MIN, i8::MAX),
            DataType::SmallInt => Self::whole(i16::MIN, i16::MAX),
            DataType::Integer => Self::whole(i32::MIN, i32::MAX),
            DataType::BigInt => Self::whole(i64::MIN, i64::MAX),
            DataType::Decimal(precision, scale) => {
                let power = |digits: u8| 10i128.checked_pow(digits.into());
                let most = Ratio::new_raw(power(precision)? - 1, power(scale)?);
                Self(-most, most)
            }
            _ => return None,
        })
    }

    pub fn of_value(value: &Value) -> Option<Self> {
        match value {
            Value::Null => Some(Self::whole(0, 0)),
            Value::Exact(number) => Some(Self(number.0, number.0)),
            // A smaller factor could make a product underflow.
            Value::Float(float) if float.0 == 0.0 || (1e-9..1e18).contains(&float.0.abs()) => {
                Some(Self::whole(float.0.floor() as i128, float.0.ceil() as i128))
            }
            _ => None,
        }
    }

    /// The range of a call before it is made to fit its type. `operand` gives each operand's.
    pub fn of_call(
        op: Op,
        ty: DataType,
        operand: impl Fn(usize) -> Option<Option<Self>>,
    ) -> Option<Self> {
        let of = |at| operand(at).flatten();
        let all = || (0..).map_while(&operand);
        let fold = |f: fn(Self, Self) -> Option<Self>| all().reduce(|a, b| f(a?, b?)).flatten();
        match op {
            _ if !ty.is_number() => None,
            Op::Add => fold(Self::plus),
            Op::Subtract => of(0)?.plus(of(1)?.negated()),
            Op::Multiply => fold(|a, b| a.corners(b, Number::checked_mul)),
            Op::Negate => Some(of(0)?.negated()),
            Op::Func(Func::Abs) => Some(Self(Number::zero(), of(0)?.mirrored().1)),
            Op::Divide | Op::IntDivide | Op::Func(Func::FloatDivide) => {
                let divisor = of(1).filter(|it| it.0.is_positive() || it.1.is_negative())?;
                Some(of(0)?.corners(divisor, Number::checked_div)?.with(Self::whole(0, 0)))
            }
            Op::Modulo => Some(of(1)?.mirrored()),
            Op::Func(Func::Floor | Func::Ceil | Func::Round | Func::Trunc) | Op::Cast => {
                // Rounding to tens, or further, may double a number.
                let coarse = operand(1).is_some_and(|it| it.is_none_or(|it| it.0.is_negative()));
                let Self(least, greatest) = of(0).filter(|_| !coarse)?;
                let down = |it: Number| it.numer().div_euclid(*it.denom());
                Some(Self::whole(down(least), -down(-greatest)))
            }
            Op::Func(Func::Sign) => Some(Self::whole(-1, 1)),
            Op::Func(Func::Length | Func::Position) => Some(Self::whole(0, i32::MAX)),
            Op::NullIf => of(0),
            Op::Coalesce | Op::Func(Func::Greatest | Func::Least) => fold(|a, b| Some(a.with(b))),
            Op::Case => {
                let ranges: Vec<_> = all().collect();
                let mut results = ranges.chunks(2).map(|arm| arm[arm.len() - 1]);
                results.try_fold(Self::whole(0, 0), |all, range| Some(all.with(range?)))
            }
            _ => None,
        }
    }

    /// Whether a type holds all of it.
    pub fn fits(self, ty: DataType) -> bool {
        Self::of_type(ty).map_or(ty.is_exact() || ty == DataType::Double, |limits| {
            limits.0 <= self.0 && self.1 <= limits.1
        })
    }

    fn plus(self, other: Self) -> Option<Self> {
        Self::checked(self.0.checked_add(&other.0)?, self.1.checked_add(&other.1)?)
    }

    fn corners(self, other: Self, f: fn(&Number, &Number) -> Option<Number>) -> Option<Self> {
        let ends = |of: Number| Some([f(&of, &other.0)?, f(&of, &other.1)?]);
        let corners = [ends(self.0)?, ends(self.1)?];
        let corners = corners.as_flattened();
        Self::checked(*corners.iter().min()?, *corners.iter().max()?)
    }

    /// The least `i128` has no negation.
    fn checked(least: Number, greatest: Number) -> Option<Self> {
        [least, greatest].iter().all(|it| *it.numer() != i128::MIN).then_some(Self(least, greatest))
    }

    fn negated(self) -> Self {
        Self(-self.1, -self.0)
    }

    fn with(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    fn mirrored(self) -> Self {
        self.with(self.negated())
    }
}

/// The ranges of a plan's computed columns.
#[derive(Default)]
pub(crate) struct Ranges {
    columns: FxHashMap<ExprId, Range>,
    definitions: FxHashMap<CteId, Rel>,
    seen: FxHashSet<usize>,
}

impl Ranges {
    pub fn within(plan: &Rel) -> Self {
        let mut ranges = Self::default();
        ranges.visit(plan);
        ranges
    }

    pub fn of(&self, rex: &Rex) -> Option<Range> {
        self.down_to(rex, DEPTH)
    }

    fn down_to(&self, rex: &Rex, depth: u32) -> Option<Range> {
        let ty = Some(rex.ty()).filter(|ty| ty.is_number() || *ty == DataType::Null)?;
        let range = match rex.kind() {
            RexKind::Literal(value) => return Range::of_value(value),
            RexKind::Column(column) => self.column(column),
            RexKind::Subquery(SubqueryKind::Scalar, _, plan) => self.column(plan.output().first()?),
            RexKind::Call(op, args) if depth > 0 => {
                Range::of_call(*op, ty, |at| Some(self.down_to(args.get(at)?, depth - 1)))
            }
            _ => None,
        };
        range.filter(|range| range.fits(ty)).or_else(|| Range::of_type(ty))
    }

    fn column(&self, column: &Attribute) -> Option<Range> {
        self.columns.get(&column.id).copied().or_else(|| Range::of_type(column.ty))
    }

    fn folded(&self, func: AggFunc, args: &[Rex]) -> Option<Range> {
        let rows = Range::whole(0, MOST_ROWS);
        match func {
            AggFunc::Count | AggFunc::Grouping => Some(rows),
            AggFunc::Sum => self.of(args.first()?)?.corners(rows, Number::checked_mul),
            AggFunc::Min | AggFunc::Max | AggFunc::Avg => self.of(args.first()?),
            _ => None,
        }
    }

    fn visit(&mut self, rel: &Rel) {
        if !self.seen.insert(rel.address()) {
            return;
        }
        if let RelKind::With(with) = rel.kind() {
            self.definitions.insert(with.id, with.definition.clone());
        }
        grow(|| rel.children().chain(rel.inner_children()).for_each(|it| self.visit(it)));
        let hull = |inputs: &[Rel], at: usize| {
            let ranges = inputs.iter().map(|input| self.column(input.output().get(at)?));
            ranges.reduce(|a, b| Some(a?.with(b?))).flatten()
        };
        let positions = 0..rel.output().len();
        let ranges: Vec<Option<Range>> = match rel.kind() {
            RelKind::Project(it) => it.columns.iter().map(|it| self.of(&it.value)).collect(),
            RelKind::Aggregate(it) => (it.keys.iter().map(|key| self.of(&key.value)))
                .chain(it.calls.iter().map(|it| self.folded(it.value.func, &it.value.args)))
                .collect(),
            RelKind::Window(it) => Vec::from_iter(it.calls.iter().map(|it| match it.value.func {
                WindowFunc::Aggregate(func) => self.folded(func, &it.value.args),
                WindowFunc::RowNumber | WindowFunc::Rank | WindowFunc::DenseRank => {
                    Some(Range::whole(1, MOST_ROWS))
                }
                _ => None,
            })),
            RelKind::SetOp(set) => positions.map(|at| hull(&set.inputs, at)).collect(),
            RelKind::CteRef(it) => {
                let definition = self.definitions.get(&it.id).map_or(&[][..], std::slice::from_ref);
                positions.map(|at| hull(definition, at)).collect()
            }
            _ => Vec::new(),
        };
        for (column, range) in rel.output().iter().rev().zip(ranges.into_iter().rev()) {
            if let Some(range) = range.filter(|range| range.fits(column.ty)) {
                self.columns.insert(column.id, range);
            }
        }
    }
}
