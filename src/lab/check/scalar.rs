//! Random row expressions that have the shape of a pattern.

use super::generate::{ANY, Generator};
use super::sample::{self, AGGREGATES, COMPARISONS, any_type, is_like};
use crate::egraph::ir::Kind;
use crate::egraph::rules::ast::{Expr, Form};
use crate::plan::DataType::{
    self, BigInt, Boolean, Date, Decimal, Double, Integer, Interval, Timestamp,
};
use crate::plan::{AggCall, AggFunc, Attribute, Func, Named, Op, Rex, Value};
use crate::refute::sample::{Draw, constant};

pub(super) fn call(op: Op, operands: impl IntoIterator<Item = Rex>) -> Option<Rex> {
    Rex::checked_call(op, operands.into_iter().collect()).ok()
}

fn own_type(value: &Value) -> Option<DataType> {
    match value {
        Value::Boolean(_) => Some(Boolean),
        Value::String(_) => Some(DataType::TEXT),
        Value::Exact(exact) => Some(match (value.as_integer(), exact.digits()?) {
            (Some(whole), _) if i32::try_from(whole).is_ok() => Integer,
            (Some(_), _) => BigInt,
            (None, (digits, scale)) => {
                let scale = scale.max(2) as u8;
                Decimal((digits.unsigned_abs().ilog10() as u8 + 2).clamp(9, 38).max(scale), scale)
            }
        }),
        _ => None,
    }
}

/// Whether the pattern is that of an aggregate call.
pub(super) fn is_aggregate(pattern: &Expr) -> bool {
    match pattern {
        Expr::Form(Form::Both, args) => is_aggregate(&args[1]),
        _ => matches!(pattern, Expr::Form(Form::Scalar(Kind::Aggregate(..) | Kind::Filtered), _)),
    }
}

impl<'r> Generator<'r> {
    /// An expression over `columns` that matches `pattern`, of about the type `wanted`.
    pub fn scalar(
        &mut self,
        pattern: &'r Expr,
        wanted: Option<DataType>,
        columns: &[Attribute],
    ) -> Option<Rex> {
        match pattern {
            Expr::Bind(slot) | Expr::Var(slot) => {
                if let Some(bound) = self.bound.get(slot) {
                    return Some(bound.clone());
                }
                let value =
                    self.item(pattern, |this, shape| this.scalar(shape, wanted, columns))?;
                self.bound.insert(*slot, value.clone());
                Some(value)
            }
            Expr::Rest(_) => self.item(pattern, |this, shape| this.scalar(shape, wanted, columns)),
            Expr::Constant(value) => {
                Some(Rex::literal(value.clone(), own_type(value).or(wanted).unwrap_or(Integer)))
            }
            Expr::Form(Form::Holds, args) => self.scalar(&args[0], Some(Boolean), columns),
            Expr::Form(Form::Both | Form::As, args) => {
                let value = self.scalar(&args[1], wanted, columns)?;
                if let Expr::Bind(slot) = args[0] {
                    self.bound.insert(slot, value.clone());
                }
                Some(value)
            }
            Expr::Form(Form::Scalar(Kind::Within), args) => {
                let tested = self.scalar(&args[0], None, columns)?;
                self.membership(tested)
            }
            Expr::Form(Form::Scalar(Kind::Call(op)), args) => {
                let operands = self.spread(args);
                self.call_of(*op, &operands, wanted, columns)
            }
            _ => {
                let ty = wanted.unwrap_or_else(|| any_type(&mut self.rng));
                self.any_scalar(ty, columns)
            }
        }
    }

    fn call_of(
        &mut self,
        op: Op,
        patterns: &[&'r Expr],
        wanted: Option<DataType>,
        columns: &[Attribute],
    ) -> Option<Rex> {
        if let (Op::Cast | Op::Func(Func::TryCast), [operand]) = (op, patterns) {
            let operand = self.scalar(operand, None, columns)?;
            let others: &[DataType] = match operand.ty() {
                Date | Timestamp => &[Date, Timestamp, DataType::TEXT],
                Boolean => &[Integer, DataType::TEXT],
                _ => &[
                    Integer,
                    BigInt,
                    Decimal(12, 2),
                    Decimal(9, 1),
                    Double,
                    DataType::TEXT,
                    DataType::Varchar(Some(1)),
                ],
            };
            let fitting: Vec<_> =
                others.iter().filter(|ty| wanted.is_none_or(|it| is_like(**ty, it))).collect();
            return Some(Rex::call(op, vec![operand], *self.rng.choice(fitting)?));
        }
        let types = (0..40).find_map(|_| self.operand_types(op, patterns, wanted))?;
        let mut operands = Vec::new();
        for (at, (pattern, ty)) in patterns.iter().zip(types).enumerate() {
            let spellings: &[&str] = match (op, at) {
                (Op::Like | Op::Func(Func::ILike), 1) => {
                    &["a", "a%", "%", "%%", "%a", "a_", "a\\%", "a!%", "a%%b"]
                }
                (Op::Like | Op::Func(Func::ILike), 2) => &["\\", "\\", "", "!"],
                (Op::Func(Func::Extract | Func::DateTrunc), 0) => &["year", "month", "day"],
                _ => &[],
            };
            match (self.rng.choice(spellings), pattern) {
                (Some(text), Expr::Bind(slot)) => {
                    drop(self.bound.insert(*slot, sample::text(text)))
                }
                (Some(text), Expr::Any) => {
                    operands.push(sample::text(text));
                    continue;
                }
                _ => {}
            }
            operands.push(self.scalar(pattern, Some(ty), columns)?);
        }
        call(op, operands)
    }

    /// A guess at types on which `op` gives the wanted one, if the guess is right.
    fn operand_types(
        &mut self,
        op: Op,
        patterns: &[&Expr],
        wanted: Option<DataType>,
    ) -> Option<Vec<DataType>> {
        let usual = wanted
            .filter(|ty| *ty != Boolean && self.rng.bool())
            .unwrap_or_else(|| any_type(&mut self.rng));
        let guess = |(at, pattern): (usize, &&Expr)| match pattern {
            _ if matches!(op, Op::And | Op::Or) => Boolean,
            _ if op == Op::Case && at % 2 == 0 && at + 1 < patterns.len() => Boolean,
            Expr::Var(slot) if self.bound.contains_key(slot) => self.bound[slot].ty(),
            Expr::Constant(value) => own_type(value).unwrap_or(usual),
            _ if matches!(op, Op::Add | Op::Subtract)
                && at == 1
                && matches!(usual, Date | Timestamp) =>
            {
                self.rng.one_of(&[Interval, Interval, Integer])
            }
            _ if self.rng.u8(..if matches!(op, Op::Func(_)) { 2 } else { 6 }) == 0 => {
                any_type(&mut self.rng)
            }
            _ => usual,
        };
        let types: Vec<DataType> = patterns.iter().enumerate().map(guess).collect();
        op.result_type(&types).filter(|ty| wanted.is_none_or(|it| is_like(*ty, it))).map(|_| types)
    }

    /// A comparison of `tested` with constants.
    pub fn membership(&mut self, tested: Rex) -> Option<Rex> {
        let [a, b] = [(); 2].map(|()| self.constant(tested.ty()));
        match self.rng.u8(..8) {
            0 => call(Op::In, [tested, a, b]),
            1 => {
                call(Op::And, [call(Op::GtEq, [tested.clone(), a])?, call(Op::LtEq, [tested, b])?])
            }
            _ => call(self.rng.one_of(&COMPARISONS), [tested, a]),
        }
    }

    /// Any expression of about this type; the deeper it stands, the likelier a leaf.
    pub fn any_scalar(&mut self, ty: DataType, columns: &[Attribute]) -> Option<Rex> {
        let column = sample::column(&mut self.rng, columns, ty);
        if ty == Boolean
            && self.depth < 4
            && self.chance(if column.is_some() { 0.55 } else { 0.85 })
        {
            return self.nested(|this| this.condition(columns));
        }
        if self.chance(0.22 / (1.0 + self.depth as f32)) {
            use Op::*;
            let (op, arity) = match ty.is_number() && self.rng.bool() {
                true => self.rng.one_of(&[
                    (Add, 2),
                    (Subtract, 2),
                    (Multiply, 2),
                    (Negate, 1),
                    (IntDivide, 2),
                    (Modulo, 2),
                ]),
                false => self.rng.one_of(&[
                    (Coalesce, 2),
                    (Coalesce, 2),
                    (Case, 3),
                    (NullIf, 2),
                    (Cast, 1),
                ]),
            };
            return self
                .nested(|this| this.call_of(op, &vec![&ANY; arity], Some(ty), columns))
                .or(column);
        }
        column.filter(|_| self.rng.u8(..10) < 7).or_else(|| Some(self.constant(ty)))
    }

    pub fn constant(&mut self, ty: DataType) -> Rex {
        Rex::literal(constant(ty, &self.constants, &mut self.rng), ty)
    }

    /// Any condition on `columns`.
    pub fn condition(&mut self, columns: &[Attribute]) -> Option<Rex> {
        let tested =
            sample::column(&mut self.rng, columns, Integer).filter(|_| self.rng.u8(..5) > 0);
        let tested = tested.or_else(|| self.rng.choice(columns).map(Rex::column))?;
        let ty = tested.ty();
        match self.rng.u8(..20) {
            0..=6 => self.membership(tested),
            7..=10 => {
                let other = self.any_scalar(ty, columns)?;
                call(self.rng.one_of(&COMPARISONS), [tested, other])
            }
            11 | 12 => call(Op::IsNull, [tested]),
            13 => call(Op::IsNotNull, [tested]),
            14 => call(Op::IsNotDistinctFrom, [tested, self.any_scalar(ty, columns)?]),
            15 => {
                let computed = self.call_of(Op::Coalesce, &[&ANY, &ANY], Some(ty), columns)?;
                self.membership(computed)
            }
            // This fails on some rows, unless a filter or a join has kept them away.
            16 if ty.is_integer() => {
                self.membership(call(Op::IntDivide, [sample::count(6), tested])?)
            }
            _ => {
                let (op, arity) = self.rng.one_of(&[
                    (Op::Or, 2),
                    (Op::Or, 2),
                    (Op::And, 2),
                    (Op::Not, 1),
                    (Op::IsTrue, 1),
                ]);
                self.call_of(op, &vec![&ANY; arity], Some(Boolean), columns)
            }
        }
    }

    /// An aggregate call over `columns` that matches `pattern`, and a column for it.
    pub fn aggregate_call(
        &mut self,
        pattern: &'r Expr,
        columns: &[Attribute],
    ) -> Option<Named<AggCall>> {
        let (func, distinct, operands) = match pattern {
            Expr::Bind(_) | Expr::Var(_) | Expr::Rest(_) => {
                return self.item(pattern, |this, shape| this.aggregate_call(shape, columns));
            }
            Expr::Form(Form::Both | Form::As, args) => {
                return self.aggregate_call(&args[1], columns);
            }
            Expr::Form(Form::Scalar(Kind::Filtered), args) => {
                let mut named = self.aggregate_call(&args[0], columns)?;
                named.value.filter = Some(self.scalar(&args[1], Some(Boolean), columns)?);
                return Some(named);
            }
            Expr::Form(Form::Scalar(Kind::Aggregate(func, distinct)), args) => {
                (*func, *distinct, self.spread(args))
            }
            _ => {
                let func = self.rng.one_of(&AGGREGATES);
                let counts_rows = func == AggFunc::Count && self.rng.bool();
                (func, !counts_rows && self.chance(0.15), vec![&ANY; usize::from(!counts_rows)])
            }
        };
        let ty = match func {
            AggFunc::BoolAnd | AggFunc::BoolOr => Boolean,
            _ => self.rng.one_of(&[
                Integer,
                Integer,
                Integer,
                Integer,
                Integer,
                Decimal(9, 2),
                Double,
            ]),
        };
        let mut operand = |operand: &&'r Expr| match operand {
            Expr::Form(..)
                if !matches!(func, AggFunc::BoolAnd | AggFunc::BoolOr) && self.chance(0.3) =>
            {
                self.scalar(operand, None, columns)
            }
            _ => self.scalar(operand, Some(ty), columns),
        };
        let args: Vec<Rex> = operands.iter().map(&mut operand).collect::<Option<_>>()?;
        let ty = func.result_type(&args.iter().map(Rex::ty).collect::<Vec<_>>())?;
        let filter =
            (!is_aggregate(pattern) && self.chance(0.1)).then(|| self.condition(columns)).flatten();
        let value = AggCall { distinct, filter, ..AggCall::new(func, args) };
        Some(Named { attribute: Attribute::new(func.name(), ty), value })
    }
}
