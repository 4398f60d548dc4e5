//! The state of one run, and the evaluation of expressions.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::{FxHashSet, FxHasher};
use smallvec::SmallVec;

use super::budget::{Budget, surcharge, weight};
use super::choices::Choices;
use super::number::Precision;
use super::program::{Call, Expr, Subquery};
use super::scalar::{compute, connect, from_truth, test, truth};
use super::{
    Database, Doubts, Eval, EvalError, Row, UNSURE, Unknowns, alike, nth, typed, uncomputed,
};
use crate::plan::{CteId, DataType, Float, Func, Op, Shape, SubqueryKind, Value, Volatility};
use crate::tree::grow;

/// The current row of each input of an operator, within those of the enclosing operators.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub rows: &'a [&'a [Value]],
    pub outer: Option<&'a Scope<'a>>,
}

impl<'a> Scope<'a> {
    pub const ROOT: Self = Self { rows: &[], outer: None };

    pub fn enter(&'a self, rows: &'a [&'a [Value]]) -> Self {
        Self { rows, outer: Some(self) }
    }
}

pub(super) struct Machine<'a> {
    pub unknowns: Unknowns,
    pub precision: Precision,
    /// How ties are broken. Without it, each is a doubt.
    pub choices: Option<Choices>,
    pub database: &'a Database,
    pub doubts: Doubts,
    pub budget: Budget,
    /// Whether some number was rounded so far.
    pub rounded: bool,
    /// The addresses of the operators that gave a row.
    pub reached: FxHashSet<usize>,
    pub ctes: Vec<(CteId, Vec<Row>)>,
    pub caches: Vec<Option<Rc<Vec<Row>>>>,
}

impl<'a> Machine<'a> {
    pub fn new(unknowns: Unknowns, database: &'a Database, caches: usize, budget: Budget) -> Self {
        let (doubts, caches) = (Doubts::default(), vec![None; caches]);
        Self {
            unknowns,
            precision: Precision::Single,
            choices: None,
            database,
            doubts,
            budget,
            rounded: false,
            reached: FxHashSet::default(),
            ctes: Vec::new(),
            caches,
        }
    }

    pub fn spend(&mut self, work: usize) -> Eval<()> {
        self.budget.spend(work)
    }

    pub fn row(&mut self, exprs: &[Expr], scope: &Scope) -> Eval<Row> {
        self.spend(2 + exprs.len())?;
        let mut row = Vec::with_capacity(exprs.len());
        for expr in exprs {
            row.push(self.eval(expr, scope)?);
        }
        self.spend(row.iter().map(weight).sum())?;
        Ok(row)
    }

    /// Whether all the conditions are true.
    pub fn holds(&mut self, conditions: &[Expr], scope: &Scope) -> Eval<bool> {
        match self.connective(false, true, conditions, scope)? {
            Value::Uncomputed(_) => Err(UNSURE),
            value => Ok(value == Value::Boolean(true)),
        }
    }

    pub fn eval(&mut self, expr: &Expr, scope: &Scope) -> Eval<Value> {
        match expr {
            Expr::Literal(value) => Ok(value.clone()),
            Expr::Column { up, input, slot } => {
                let owner = (0..*up).fold(scope, |scope, _| scope.outer.unwrap_or(scope));
                Ok(owner.rows[*input][*slot].clone())
            }
            Expr::Param(name, ty) => Ok(self.stand_in(name, *ty)),
            Expr::Call(call) => grow(|| self.call(call, scope)),
            Expr::Subquery(subquery) => self.subquery(subquery, scope),
        }
    }

    /// An arbitrary value that depends on `identity` alone, for something that has no definition.
    pub fn stand_in(&mut self, identity: impl Hash, ty: DataType) -> Value {
        self.doubts.opaque = true;
        let mut hasher = FxHasher::default();
        identity.hash(&mut hasher);
        nth(ty, (hasher.finish() >> 7) as i64 % 3)
    }

    /// OR if `decisive` is true, else AND. Engines take the operands in any order, so an error
    /// counts only if no operand decides; otherwise it is a doubt.
    fn connective(
        &mut self,
        decisive: bool,
        null_decides: bool,
        operands: &[Expr],
        scope: &Scope,
    ) -> Eval<Value> {
        let (mut decided, mut unknown, mut open, mut failure) = (false, false, false, None);
        for operand in operands {
            if decided && !operand.fallible() {
                continue;
            }
            match self.eval(operand, scope) {
                Ok(Value::Uncomputed(_)) => open = true,
                Ok(value) => match truth(&value)? {
                    Some(value) => decided |= value == decisive,
                    None if null_decides => decided = true,
                    None => unknown = true,
                },
                Err(error @ (EvalError::Failed(_) | EvalError::Unsupported(_))) => {
                    failure = Some(error)
                }
                Err(error) => return Err(error),
            }
        }
        self.doubts.skipped_error |= failure.is_some();
        match failure {
            _ if decided => Ok(Value::Boolean(decisive)),
            Some(error) => Err(error),
            None if open => Ok(Value::UNCOMPUTED),
            None => Ok(from_truth((!unknown).then_some(!decisive))),
        }
    }

    fn call(&mut self, call: &Call, scope: &Scope) -> Eval<Value> {
        self.spend(1 + call.args.len() / 2)?;
        match (call.op, &call.args[..]) {
            (Op::And | Op::Or, operands) => {
                return self.connective(call.op == Op::Or, false, operands, scope);
            }
            (Op::Case, [branches @ .., otherwise]) => {
                for (at, branch) in branches.chunks_exact(2).enumerate() {
                    match self.eval(&branch[0], scope)? {
                        Value::Boolean(true) => return self.eval(&branch[1], scope),
                        Value::Uncomputed(_) => {
                            return self.any_of(&call.args[2 * at + 1..], scope);
                        }
                        _ => {}
                    }
                }
                return self.eval(otherwise, scope);
            }
            (Op::Coalesce, operands) => {
                for (at, operand) in operands.iter().enumerate() {
                    match self.eval(operand, scope)? {
                        Value::Null => {}
                        Value::Uncomputed(_) => return self.any_of(&operands[at + 1..], scope),
                        value => return Ok(value),
                    }
                }
                return Ok(Value::Null);
            }
            _ => {}
        }
        let mut args = SmallVec::<[Value; 3]>::new();
        for arg in &call.args {
            args.push(self.eval(arg, scope)?);
        }
        self.spend(surcharge(call.op, &args))?;
        let computed = match call.op.volatility() {
            Volatility::Undeclared | Volatility::Volatile => Err(UNSURE),
            _ if args.iter().any(Value::is_uncomputed) => Err(UNSURE),
            _ => compute(call.op, &args, &call.types, call.ty),
        };
        let value = match (computed, self.unknowns) {
            (Ok(Value::Uncomputed(_)), Unknowns::Left) => uncomputed::value(call, &args),
            (Err(EvalError::Unsupported(_)), Unknowns::Left) => uncomputed::of(call, &args)?,
            (Ok(Value::Uncomputed(_)), _) => self.guess(call, &args, UNSURE)?,
            (Err(error @ EvalError::Unsupported(_)), _) => self.guess(call, &args, error)?,
            (result, _) => result?,
        };
        self.mind_rounding(call, &args, &value)?;
        Ok(value)
    }

    /// The value of some of these expressions, none of which may fail.
    fn any_of(&mut self, exprs: &[Expr], scope: &Scope) -> Eval<Value> {
        match self.row(exprs, scope) {
            Err(EvalError::Failed(_)) => Err(UNSURE),
            row => row.map(|_| Value::UNCOMPUTED),
        }
    }

    /// An arbitrary value for a call that has no definition. For any other it is the `error`.
    fn guess(&mut self, call: &Call, args: &[Value], error: EvalError) -> Eval<Value> {
        let ty = typed::meeting(&call.types);
        match call.op {
            op if op.volatility() == Volatility::Volatile => {
                self.doubts.volatile = true;
                Ok(self.stand_in(self.budget.left(), call.ty))
            }
            // A rule may know what a model means.
            Op::User(function) if function.evaluation().is_some() => Err(error),
            Op::User(function) if !function.effects().fails && function.model.0.is_some() => {
                Err(error)
            }
            op if op.volatility() != Volatility::Immutable || matches!(op, Op::User(_)) => {
                Ok(self.stand_in((op, args), call.ty))
            }
            _ if !self.may_guess(ty) => Err(error),
            Op::Cast => Ok(self.stand_in(args, call.ty)),
            op => compute(op, args, &[], call.ty),
        }
    }

    /// Whether values of this type may be compared as they are held, which is then a doubt.
    pub fn may_guess(&mut self, ty: DataType) -> bool {
        let may = self.unknowns == Unknowns::Guessed
            && ty.is_opaque()
            && !matches!(ty.shape(), Some(Shape::Caseless(_) | Shape::Dynamic(_)));
        self.doubts.opaque |= may;
        may
    }

    /// Notes a rounded result, and a call whose outcome an earlier rounding could have changed.
    fn mind_rounding(&mut self, call: &Call, args: &[Value], result: &Value) -> Eval<()> {
        use Func::{Ceil, Floor, Round, Sign, Trunc};
        if let Value::String(text) = result {
            self.spend(text.len() / 8)?;
        }
        let precision = self.precision;
        let stays = |direction: f64| {
            let moved = |arg: &Value| match arg {
                Value::Float(Float(it)) => {
                    Value::Float(Float(it + direction * precision.slack(*it)))
                }
                _ => arg.clone(),
            };
            let other =
                compute(call.op, &Vec::from_iter(args.iter().map(moved)), &call.types, call.ty);
            other.is_ok_and(|other| alike(&[other], std::slice::from_ref(result)))
        };
        if self.rounded && !result.is_uncomputed() {
            self.doubts.rounding |= match (call.op, args) {
                (Op::Cast, _) if call.ty.is_float() => false,
                (
                    Op::Cast
                    | Op::Modulo
                    | Op::User(_)
                    | Op::Func(Floor | Ceil | Round | Trunc | Sign),
                    _,
                ) => {
                    args.iter().any(|arg| matches!(arg, Value::Float(_)))
                        && !(stays(0.25) && stays(-0.25))
                }
                (op, [first, rest @ ..])
                    if op.is_comparison()
                        || matches!(op, Op::In | Op::NullIf | Op::IsNotDistinctFrom) =>
                {
                    rest.iter().any(|other| precision.close(first, other))
                }
                _ => false,
            };
        }
        self.rounded |= precision.is_rounded(result) && !args.contains(result);
        Ok(())
    }

    fn subquery(&mut self, subquery: &Subquery, scope: &Scope) -> Eval<Value> {
        let rows = match subquery.cache.and_then(|cache| self.caches.get(cache)?.clone()) {
            Some(rows) => rows,
            None => Rc::new(self.rows(&subquery.plan, scope)?),
        };
        if let Some(cache) = subquery.cache.and_then(|cache| self.caches.get_mut(cache)) {
            *cache = Some(rows.clone());
        }
        match (subquery.kind, &rows[..]) {
            (SubqueryKind::Exists, _) => Ok(Value::Boolean(!rows.is_empty())),
            (SubqueryKind::Scalar, []) => Ok(Value::Null),
            (SubqueryKind::Scalar, [row]) => row
                .first()
                .cloned()
                .ok_or(EvalError::Malformed("a scalar subquery without a column")),
            (SubqueryKind::Scalar, _) => Err(super::SEVERAL_ROWS),
            (SubqueryKind::Any(op), _) => {
                let operands = self.row(&subquery.operands, scope)?;
                self.spend(rows.len() * (1 + operands.iter().map(weight).sum::<usize>()))?;
                let pairs = || rows.iter().flat_map(|row| operands.iter().zip(row));
                let is_close = |(a, b)| self.precision.close(a, b);
                self.doubts.rounding |= self.rounded && pairs().any(is_close);
                let mut any = |row: &Row| {
                    let tests = operands.iter().zip(row).zip(&subquery.types);
                    let tests = tests.map(|((a, b), ty)| match test(op, a, b, *ty) {
                        Err(_) if self.may_guess(*ty) => test(op, a, b, DataType::Null),
                        result => result,
                    });
                    truth(&connect(false, tests)?)
                };
                match connect(true, rows.iter().map(&mut any)) {
                    Err(_) if self.unknowns == Unknowns::Left => Ok(Value::UNCOMPUTED),
                    result => result,
                }
            }
        }
    }
}
