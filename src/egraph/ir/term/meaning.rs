//! What terms mean, as far as that shows without knowing anything of the row at hand.

use super::{Kind, Term, Terms};
use crate::egraph::ir::{Bits, ValueSet, passed};
use crate::plan::{AggFunc, DataType, Op, Value};

impl Terms {
    /// Whether `op` compares the operands under a total order. For `=` and `<>`, any will do.
    pub fn is_ordered(&self, op: Op, args: &[Term]) -> bool {
        let (true, &[a, b]) = (op.is_comparison(), args) else { return false };
        match (self.ty(a), self.ty(b)) {
            (a, b) if !a.is_opaque() && !b.is_opaque() => true,
            (a, b) if matches!(op, Op::Eq | Op::NotEq) => a == b && a.has_equality(),
            (a, b) => a == b && a.is_ordered(),
        }
    }

    /// Whether an EXTRACT gives a value for an infinite date. Only a field that rises with the date
    /// does, and only at a type that holds infinities.
    pub fn extracts_infinities(&self, call: Term) -> bool {
        let &[field, from] = self.args(call) else { return false };
        let rises = |field: &str| {
            matches!(field, "year" | "isoyear" | "decade" | "century" | "millennium" | "epoch")
        };
        self.semantics.finite_dates
            || matches!(self.ty(from), DataType::Time | DataType::Interval)
            || (self.ty(call).is_extended()
                && matches!(self.value(field), Some(Value::String(field)) if rises(field)))
    }

    /// What stands for a literal in a set of values. Only a proof has sets of keys.
    pub fn set_member(&self, literal: Term) -> Option<Value> {
        let (value, ty) = (self.value(literal).filter(|it| !it.is_null())?, self.ty(literal));
        if ValueSet::supports(ty) {
            return Some(value.clone());
        }
        (!self.semantics.written).then(|| ValueSet::key(value, ty))?
    }

    /// The terms that sort keys compare; other terms stay.
    pub fn sorted_terms(&self, keys: &[Term]) -> Vec<Term> {
        let inner = |&key: &Term| match self.kind(key) {
            Kind::SortKey(..) => self.args(key)[0],
            _ => key,
        };
        keys.iter().map(inner).collect()
    }

    /// Variables that are not NULL if the conditions are true. Unless it is an `IS NOT NULL`, a
    /// condition is NULL when one of its own is.
    pub fn strict_variables(&self, conditions: &[Term]) -> Vec<Term> {
        let tested = |&it: &Term| if self.is(it, Op::IsNotNull) { self.args(it)[0] } else { it };
        self.parts(
            conditions.iter().map(tested),
            |it| is_strict(self.kind(it)) || passed::is_keeper(self.kind(it)),
            |it| self.is_variable(it),
        )
    }

    /// Whether equal values of the term's type are the same to every function in the graph.
    pub fn is_identity(&self, term: Term) -> bool {
        self.semantics.identity(self.ty(term))
    }

    /// Whether this is an aggregate call, with or without a FILTER.
    pub fn is_aggregate(&self, term: Term) -> bool {
        matches!(self.kind(term), Kind::Aggregate(..) | Kind::Filtered)
    }

    pub fn is_window(&self, term: Term) -> bool {
        matches!(self.kind(term), Kind::Window(_))
    }

    /// Those of a window's outputs that every call among them partitions by.
    pub fn common_partition(&self, outputs: &[Term]) -> Vec<Term> {
        let partition = |&call: &Term| match self.kind(call) {
            Kind::Window(spec) => Some(
                &self.args(call)[self.window(spec).arguments + 1..][..self.window(spec).partition],
            ),
            _ => None,
        };
        let partitions = Vec::from_iter(outputs.iter().filter_map(partition));
        outputs
            .iter()
            .copied()
            .filter(|it| partitions.iter().all(|keys| keys.contains(it)))
            .collect()
    }

    /// The columns and flags that a term reads outside all aggregate calls.
    pub fn ungrouped(&self, term: Term) -> Vec<Term> {
        self.parts([term], |it| !self.is_aggregate(it), |it| self.label(it).is_some())
    }

    pub fn can_equate(&self, a: Term, b: Term) -> bool {
        self.is_variable(a)
            && self.is_variable(b)
            && self.semantics.interchangeable(self.ty(a), self.ty(b))
    }

    /// Whether the term must stay behind the filters and CASEs that guard it.
    pub fn is_pinned(&self, term: Term) -> bool {
        !self.semantics.total && self.has(term, Bits::FALLIBLE)
    }

    /// Appends the aggregate calls in a term that `calls` lacks.
    pub fn collect_calls(&self, term: Term, calls: &mut Vec<Term>) {
        self.walk(term, &mut |term| {
            let is_call = self.is_aggregate(term);
            if is_call && !calls.contains(&term) {
                calls.push(term);
            }
            !is_call && self.has(term, Bits::AGGREGATE_CALL)
        });
    }

    /// The value of an aggregate call over no rows.
    pub fn over_no_rows(&self, call: Term) -> Option<Term> {
        let ty = self.ty(call);
        match self.kind(call) {
            Kind::Filtered => self.over_no_rows(self.args(call)[0]),
            Kind::Aggregate(AggFunc::Count, _) => Some(self.literal(Value::integer(0), ty)),
            Kind::Aggregate(AggFunc::User(function), _) if !function.strict => None,
            Kind::Aggregate(AggFunc::Grouping, _) => None,
            _ => Some(self.null(ty)),
        }
    }
}

/// Whether a NULL operand makes the result NULL.
pub(crate) fn is_strict(kind: Kind) -> bool {
    match kind {
        Kind::Within => true,
        Kind::Call(op) => op.null_behavior().is_strict(),
        _ => false,
    }
}
