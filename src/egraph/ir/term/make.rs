//! Terms with operands, each in one spelling: AND, OR and CASE are flat, `>` becomes `<`, and
//! commutative operands are sorted.

use super::{Args, Kind, Term, Terms};
use crate::egraph::ir::bits::Bits;
use crate::plan::{AggFunc, DataType, Func, Op};

impl Terms {
    /// A call that yields a truth value.
    pub fn test(&self, op: Op, args: impl IntoIterator<Item = Term>) -> Term {
        self.make(Kind::Call(op), DataType::Boolean, args)
    }

    /// Whether all the conjuncts are true: never NULL.
    pub fn all_hold(&self, conjuncts: impl IntoIterator<Item = Term>) -> Term {
        self.test(Op::IsTrue, [self.test(Op::And, conjuncts)])
    }

    /// `CASE WHEN condition THEN value END`.
    pub fn guarded(&self, condition: Term, value: Term) -> Term {
        let ty = self.ty(value);
        let null = self.null(ty);
        self.make(Kind::Call(Op::Case), ty, [condition, value, null])
    }

    /// A term with operands. It is put in order, but not simplified.
    pub fn make(&self, kind: Kind, ty: DataType, args: impl IntoIterator<Item = Term>) -> Term {
        let mut args: Args = args.into_iter().collect();
        let kind = match kind {
            Kind::Call(op @ (Op::And | Op::Or)) => return self.connect(op, &args),
            Kind::Call(op @ (Op::Gt | Op::GtEq)) => {
                args.reverse();
                Kind::Call(if op == Op::Gt { Op::Lt } else { Op::LtEq })
            }
            Kind::Call(Op::Case) => {
                if let Some(rest) = args.last().filter(|&&rest| self.is(rest, Op::Case)).copied() {
                    args.pop();
                    args.extend_from_slice(self.args(rest));
                }
                kind
            }
            kind => kind,
        };
        let unordered = self.unordered(kind, &args);
        args[unordered].sort_by_key(|&arg| self.rank(arg));
        let ty = self.semantics.of_call(self, kind, ty, &args);
        self.intern(kind, ty, args)
    }

    /// The positions of the operands whose order means nothing.
    pub fn unordered(&self, kind: Kind, args: &[Term]) -> std::ops::Range<usize> {
        let loose = self.semantics.total;
        let all = |test: fn(DataType) -> bool| args.iter().all(|&arg| test(self.ty(arg)));
        match kind {
            Kind::Call(Op::And | Op::Or | Op::Eq | Op::NotEq | Op::IsNotDistinctFrom) => {
                0..args.len()
            }
            Kind::Call(Op::Add | Op::Multiply)
                if loose && all(|ty| ty.is_exact() || ty.is_float()) =>
            {
                0..args.len()
            }
            Kind::Call(Op::Func(Func::Greatest | Func::Least))
                if loose
                    && all(DataType::equality_is_identity)
                    && (self.semantics.by_value
                        || args.iter().all(|&arg| self.ty(arg) == self.ty(args[0]))) =>
            {
                0..args.len()
            }
            Kind::Call(Op::In) if loose => 1..args.len(),
            Kind::Aggregate(AggFunc::Count, _) => 0..args.len(),
            Kind::Window(index) => {
                let spec = self.window(index);
                spec.arguments + 1..spec.arguments + 1 + spec.partition
            }
            _ => 0..0,
        }
    }

    /// The order of commutative operands: variables by position, then calls, then constants. Where
    /// guards matter, what can fail comes last and keeps its order.
    pub fn rank(&self, term: Term) -> (u8, u64) {
        match self.kind(term) {
            _ if !self.semantics.total && self.has(term, Bits::FALLIBLE) => (4, 0),
            Kind::Column(label, index) => (0, u64::from(label.0) << 32 | u64::from(index)),
            Kind::Param(index) => (1, index.into()),
            Kind::Literal(_) => (3, self.hash(term)),
            _ => (2, self.hash(term)),
        }
    }

    fn connect(&self, op: Op, operands: &[Term]) -> Term {
        let unit = Term::boolean(op == Op::And);
        let mut args = Args::new();
        for &operand in operands {
            if self.is(operand, op) {
                args.extend_from_slice(self.args(operand));
            } else if operand == Term::boolean(op == Op::Or) {
                return operand;
            } else if operand != unit {
                args.push(operand);
            }
        }
        args.sort_by_key(|&arg| self.rank(arg));
        args.dedup();
        match args[..] {
            [] => unit,
            [only] => only,
            _ => self.intern(Kind::Call(op), DataType::Boolean, args),
        }
    }

    /// The operands of an AND or OR; any other term is its own only operand.
    pub fn split(&self, op: Op, term: Term) -> Args {
        if self.is(term, op) {
            self.operands(term)
        } else if term == Term::boolean(op == Op::And) {
            Args::new()
        } else {
            Args::from_slice(&[term])
        }
    }

    /// The same kind of term over other operands.
    pub fn with_args(&self, term: Term, args: Args) -> Term {
        if *args == *self.args(term) {
            return term;
        }
        let new = self.make(self.kind(term), self.ty(term), args);
        self.inherit(term, new)
    }
}
