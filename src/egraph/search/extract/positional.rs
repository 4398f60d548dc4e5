//! Terms as row expressions over stand-in columns, which is the form that `cost` reads.
//!
//! A term has one such expression in all blocks, so equal terms have equal addresses. A subquery
//! holds an empty stand-in plan, and its class's arguments follow its operands.

use std::ops::Bound;

use rustc_hash::FxHashMap;

use crate::cost::Slot;
use crate::egraph::ir::{Bits, Kind, Term, Terms, ValueSet};
use crate::plan::{Attribute, DataType, ExprId, Op, Rel, RelKind, Rex, RexKind, Value, Values};
use crate::tree::grow;

pub(super) struct Positional<'a> {
    terms: &'a Terms,
    expressions: FxHashMap<Term, Rex>,
    variables: FxHashMap<ExprId, Kind>,
    /// By the address of the stand-in plan.
    subqueries: FxHashMap<usize, Kind>,
    nameless: Attribute,
}

/// A relation without columns, of no rows or one.
pub(super) fn no_columns(rows: usize) -> Rel {
    Rel::new(RelKind::Values(Values { columns: Vec::new(), rows: vec![Vec::new(); rows] }))
}

pub(super) fn test(op: Op, args: impl Into<Vec<Rex>>) -> Rex {
    Rex::call(op, args.into(), DataType::Boolean)
}

impl<'a> Positional<'a> {
    pub fn new(terms: &'a Terms) -> Self {
        let (expressions, variables, subqueries) = Default::default();
        let nameless = Attribute::new("", DataType::Null);
        Self { terms, expressions, variables, subqueries, nameless }
    }

    /// The column, flag or parameter that a stand-in column is.
    pub fn variable(&self, id: ExprId) -> Option<Kind> {
        self.variables.get(&id).copied()
    }

    pub fn subquery(&self, plan: &Rel) -> Option<Kind> {
        self.subqueries.get(&plan.address()).copied()
    }

    pub fn slot(&self, id: ExprId) -> Option<Slot> {
        match self.variable(id)? {
            Kind::Column(label, at) => Some(Slot { input: label.index(), column: at as usize }),
            Kind::Flag(label) => Some(Slot { input: label.index(), column: usize::MAX }),
            _ => None,
        }
    }

    /// The expression of a scalar term. Aggregate calls, window calls and sort keys have none.
    pub fn rex(&mut self, term: Term) -> Rex {
        if let Some(rex) = self.expressions.get(&term) {
            return rex.clone();
        }
        let note = self.terms.note(term);
        let rex = note.tags.put_on(note.origin.scope(|| grow(|| self.decode(term))));
        self.expressions.insert(term, rex.clone());
        rex
    }

    pub fn all(&mut self, terms: &[Term]) -> Vec<Rex> {
        terms.iter().map(|term| self.rex(*term)).collect()
    }

    fn decode(&mut self, term: Term) -> Rex {
        let terms = self.terms;
        let (kind, ty) = (terms.kind(term), terms.ty(term));
        if let Some((value, set)) = terms.as_within(term) {
            let values =
                ValueSet::has_keys(terms.ty(value)).then(|| set.with_values(terms.ty(value)));
            return within(self.rex(value), values.flatten().as_ref().unwrap_or(set));
        }
        match kind {
            Kind::Column(..) | Kind::Flag(_) | Kind::Param(_) => {
                let attribute = Attribute { ty, ..self.nameless.new_instance() };
                self.variables.insert(attribute.id, kind);
                Rex::new(RexKind::Column(attribute), ty)
            }
            Kind::Placeholder(at) => {
                Rex::new(RexKind::Param(terms.placeholder_name(at).clone()), ty)
            }
            Kind::Call(op) => match (op, self.all(terms.args(term))) {
                (Op::Lt | Op::LtEq, mut args)
                    if args[0].as_literal().is_some() || is_bounded_below(terms, term) =>
                {
                    args.reverse();
                    test(if op == Op::Lt { Op::Gt } else { Op::GtEq }, args)
                }
                (_, args) => Rex::call(op, args, ty),
            },
            Kind::Subquery(subquery, ..) => {
                let plan = no_columns(0);
                self.subqueries.insert(plan.address(), kind);
                Rex::new(RexKind::Subquery(subquery, self.all(terms.args(term)), plan), ty)
            }
            _ => Rex::literal(terms.value(term).cloned().unwrap_or(Value::Null), ty),
        }
    }
}

/// Whether only the greater side of a comparison reads a column.
fn is_bounded_below(terms: &Terms, comparison: Term) -> bool {
    terms.args(comparison).iter().map(|side| terms.has(*side, Bits::VARIABLE)).eq([false, true])
}

/// A constant to compare with a value of type `ty`, which need not be able to hold it.
fn constant(value: &Value, ty: DataType) -> Rex {
    let ty = match value {
        _ if ValueSet::has_keys(ty) => ty,
        Value::String(_) => DataType::TEXT,
        Value::Date(_) => DataType::Date,
        Value::Timestamp(_) => DataType::Timestamp,
        Value::Exact(number) if !ty.is_integer() || !value.fits(ty) => {
            match (value.as_integer(), number.digits()) {
                (Some(_), _) if value.fits(DataType::Integer) => DataType::Integer,
                (Some(_), _) => DataType::BigInt,
                (_, Some((mantissa, scale))) => {
                    let digits = mantissa.unsigned_abs().checked_ilog10().map_or(1, |log| log + 1);
                    DataType::Decimal(digits.max(scale).min(38) as u8, scale as u8)
                }
                _ => DataType::Numeric,
            }
        }
        _ => ty,
    };
    Rex::literal(value.clone(), ty)
}

/// The shortest comparisons that say that `operand` lies in `set`.
fn within(operand: Rex, set: &ValueSet) -> Rex {
    let ty = operand.ty();
    let compare = |op, value: &Value| test(op, [operand.clone(), constant(value, ty)]);
    let listed = |values: &[&Value]| match values {
        [value] => test(Op::Eq, [operand.clone(), constant(value, ty)]),
        _ => {
            let list = values.iter().map(|value| constant(value, ty));
            test(Op::In, Vec::from_iter(std::iter::once(operand.clone()).chain(list)))
        }
    };
    let unbounded = matches!(set.ranges().next(), Some((Bound::Unbounded, _)));
    let others = unbounded.then(|| {
        let (others, discrete) = (set.complement(), ty.is_integer() || ty == DataType::Date);
        others.tightened().filter(|_| discrete).unwrap_or(others)
    });
    match others.as_ref().and_then(ValueSet::points).as_deref() {
        Some([]) => return test(Op::Eq, [operand.clone(), operand]),
        Some([value]) => return compare(Op::NotEq, value),
        Some(values) => return test(Op::Not, [listed(values)]),
        None if set.is_empty() => return test(Op::NotEq, [operand.clone(), operand]),
        None => {}
    }
    let (mut points, mut branches) = (Vec::new(), Vec::new());
    for range in set.ranges() {
        let bound = |bound, closed, open| match bound {
            Bound::Included(value) => Some(compare(closed, value)),
            Bound::Excluded(value) => Some(compare(open, value)),
            Bound::Unbounded => None,
        };
        match range {
            (Bound::Included(low), Bound::Included(high)) if low == high => points.push(low),
            (low, high) => {
                let bounds = [bound(low, Op::GtEq, Op::Gt), bound(high, Op::LtEq, Op::Lt)];
                branches.push(Rex::and(bounds.into_iter().flatten()));
            }
        }
    }
    if !points.is_empty() {
        branches.insert(0, listed(&points));
    }
    if branches.len() == 1 { branches.swap_remove(0) } else { test(Op::Or, branches) }
}
