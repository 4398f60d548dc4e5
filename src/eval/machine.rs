//! The state of one run, and the evaluation of expressions.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::{FxHashSet, FxHasher};
use smallvec::SmallVec;

use super::budget::{Budget, surcharge, weight};
use super::program::{Call, Expr, Subquery};
use super::scalar::{compute, connect, test, truth};
use super::{Database, Doubts, Eval, EvalError, Row, nth, number};
use crate::plan::{CteId, DataType, Func, Op, SubqueryKind, Value, Volatility};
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
    pub fn new(database: &'a Database, caches: usize, budget: Budget) -> Self {
        let (doubts, caches) = (Doubts::default(), vec![None; caches]);
        Self {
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
        Ok(self.connective(false, true, conditions, scope)? == Some(true))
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
    ) -> Eval<Option<bool>> {
        let (mut decided, mut unknown, mut failure) = (false, false, None);
        for operand in operands {
            if decided && !operand.fallible() {
                continue;
            }
            match self.eval(operand, scope) {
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
            _ if decided => Ok(Some(decisive)),
            Some(error) => Err(error),
            None => Ok((!unknown).then_some(!decisive)),
        }
    }

    fn call(&mut self, call: &Call, scope: &Scope) -> Eval<Value> {
        self.spend(1 + call.args.len() / 2)?;
        match (call.op, &call.args[..]) {
            (Op::And | Op::Or, operands) => {
                let truth = self.connective(call.op == Op::Or, false, operands, scope)?;
                return Ok(truth.map_or(Value::Null, Value::Boolean));
            }
            (Op::Case, [branches @ .., otherwise]) => {
                for branch in branches.chunks_exact(2) {
                    if self.eval(&branch[0], scope)? == Value::Boolean(true) {
                        return self.eval(&branch[1], scope);
                    }
                }
                return self.eval(otherwise, scope);
            }
            (Op::Coalesce, operands) => {
                let mut values = operands.iter().map(|operand| self.eval(operand, scope));
                return values.find(|value| *value != Ok(Value::Null)).unwrap_or(Ok(Value::Null));
            }
            _ => {}
        }
        let mut args = SmallVec::<[Value; 3]>::new();
        for arg in &call.args {
            args.push(self.eval(arg, scope)?);
        }
        self.spend(surcharge(call.op, &args))?;
        let opaque = |(arg, ty): (&Value, &DataType)| {
            matches!(ty, DataType::Unknown | DataType::Other(_)) && !arg.is_null()
        };
        let undefined = match call.op.volatility() {
            Volatility::Volatile => {
                self.doubts.volatile = true;
                return Ok(self.stand_in(self.budget.left(), call.ty));
            }
            Volatility::Immutable => matches!(call.op, Op::User(_)),
            _ => true,
        };
        if undefined {
            return Ok(self.stand_in((call.op, &args), call.ty));
        }
        if args.iter().zip(&call.types).any(opaque)
            && !matches!(call.op, Op::IsNull | Op::IsNotNull)
        {
            self.doubts.opaque = true;
            if call.op == Op::Cast {
                return Ok(self.stand_in(&args, call.ty));
            }
        }
        let value = compute(call.op, &args, &call.types, call.ty)?;
        self.mind_rounding(call, &args, &value)?;
        Ok(value)
    }

    /// Notes a rounded result, and a call whose outcome an earlier rounding could have changed.
    fn mind_rounding(&mut self, call: &Call, args: &[Value], result: &Value) -> Eval<()> {
        if let Value::String(text) = result {
            self.spend(text.len() / 8)?;
        }
        if self.rounded {
            self.doubts.rounding |= match (call.op, args) {
                (Op::Cast, _) if call.ty.is_float() => false,
                (
                    Op::Cast
                    | Op::Modulo
                    | Op::Func(Func::Floor | Func::Ceil | Func::Round | Func::Trunc | Func::Sign),
                    _,
                ) => args.iter().any(|arg| matches!(arg, Value::Float(_))),
                (op, [first, rest @ ..])
                    if op.is_comparison()
                        || matches!(op, Op::In | Op::NullIf | Op::IsNotDistinctFrom) =>
                {
                    rest.iter().any(|other| number::close(first, other))
                }
                _ => false,
            };
        }
        self.rounded |= number::is_rounded(result);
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
                self.doubts.rounding |= self.rounded && pairs().any(|(a, b)| number::close(a, b));
                let matches = |row: &Row| {
                    truth(&connect(false, operands.iter().zip(row).map(|(a, b)| test(op, a, b)))?)
                };
                connect(true, rows.iter().map(matches))
            }
        }
    }
}
