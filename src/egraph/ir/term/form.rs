//! Whether a term is well formed. Only a faulty rule builds one that is not.

use super::{Kind, Term, Terms};
use crate::egraph::ir::{Bits, ValueSet};
use crate::plan::{AggFunc, DataType, Op};

/// Whether an operator can have so many operands.
pub(crate) fn arity_suits(op: Op, count: usize) -> bool {
    match op {
        Op::Not | Op::IsNull | Op::IsNotNull | Op::IsTrue | Op::Negate | Op::Cast => count == 1,
        Op::Case => count >= 3 && count % 2 == 1,
        Op::Like => count == 3,
        Op::And | Op::Or | Op::Func(_) | Op::User(_) => true,
        Op::In | Op::Add | Op::Multiply => count >= 2,
        Op::Coalesce => count >= 1,
        _ => count == 2,
    }
}

impl Terms {
    /// Whether a term stands for a value, unlike a set or a sort key.
    pub fn is_value(&self, term: Term) -> bool {
        !matches!(self.kind(term), Kind::Set(_) | Kind::SortKey(..))
    }

    pub fn is_condition(&self, term: Term) -> bool {
        self.is_value(term) && is_alike(self.ty(term), DataType::Boolean)
    }

    /// Whether a node has the number and kinds of operands that its readers count on.
    pub(crate) fn has_form(&self, kind: Kind, args: &[Term]) -> bool {
        let are_values = |args: &[Term]| args.iter().all(|&arg| self.is_value(arg));
        match (kind, args) {
            (Kind::Call(op), _) => arity_suits(op, args.len()) && are_values(args),
            (Kind::Within, &[value, set]) => {
                let ty = self.ty(value);
                let has_keys = ValueSet::has_keys(ty) && !self.semantics.written;
                self.is_value(value) && self.set(set).is_some_and(|set| has_keys || set.suits(ty))
            }
            (Kind::Filtered, &[call, condition]) => {
                matches!(self.kind(call), Kind::Aggregate(..))
                    && self.is_condition(condition)
                    && !self.has(condition, Bits::AGGREGATE_CALL)
            }
            (Kind::Aggregate(AggFunc::User(_), _) | Kind::Subquery(..), _) => true,
            (Kind::Aggregate(func, _), _) => {
                (func == AggFunc::Count || args.first().is_some_and(|&arg| self.is_value(arg)))
                    && args
                        .iter()
                        .all(|&arg| self.set(arg).is_none() && !self.has(arg, Bits::AGGREGATE_CALL))
            }
            (Kind::Window(spec), _) => {
                args.len() > self.window(spec).arguments + self.window(spec).partition
            }
            (Kind::SortKey(..), &[key]) => self.is_value(key),
            (Kind::Within | Kind::Filtered | Kind::SortKey(..), _) => false,
            _ => args.is_empty(),
        }
    }
}

pub(crate) fn is_alike(a: DataType, b: DataType) -> bool {
    a == b || [a, b].contains(&DataType::Unknown) || DataType::common(a, b).is_some()
}
