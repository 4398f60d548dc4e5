//! Which columns the operators above the current one read, and how.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::fragment::Traits;
use super::text::MAX_INDEXES;
use crate::plan::{
    AggFunc, Attribute, ExprId, Named, Op, Rel, RelKind, Rex, RexKind, SubqueryKind, Value,
};
use crate::tree::{Origin, TreeNode, grow};
use crate::{Error, Result};

/// A plan that shares its nodes can stand for a text of any size, so the work is bounded.
const MAX_EXPRESSIONS: usize = 20_000_000;
/// An operator takes fewer than eight indexes for its marks.
const MAX_OPERATORS: usize = MAX_INDEXES / 8;

/// Where an operator reads a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// As a whole entry of a select list.
    Column,
    /// As a whole sort key.
    SortKey,
    /// Inside an expression.
    Operand,
    /// Inside a subquery.
    Subquery,
}

/// What one operator reads, from [`Usage::enter`] until [`Usage::leave`].
pub(super) struct Reads {
    references: Range<usize>,
    /// Whether its own expressions can fail, are volatile or hold a subquery.
    pub traits: Traits,
}

#[derive(Default)]
pub(super) struct Usage {
    /// The references of the current operator and of those above it, outermost first.
    stack: Vec<(ExprId, Place)>,
    counts: FxHashMap<ExprId, u32>,
    /// By address. The plan is held so that no other can take its address.
    plans: FxHashMap<usize, (Rel, Traits)>,
    expressions: usize,
    operators: usize,
    /// Whether columns count as needed even if nothing reads them.
    pub keeps_all: bool,
    /// The columns that hold volatile calls, which count as needed in any case.
    pub volatile: FxHashSet<ExprId>,
}

impl Usage {
    /// Whether an operator above reads this column.
    pub(super) fn is_needed(&self, id: ExprId) -> bool {
        self.keeps_all
            || self.volatile.contains(&id)
            || self.counts.get(&id).is_some_and(|&count| count > 0)
    }

    /// Those of an operator's computations that an operator above reads.
    pub(super) fn needed<'a, T>(&self, columns: &'a [Named<T>]) -> Vec<&'a Named<T>> {
        columns.iter().filter(|column| self.is_needed(column.attribute.id)).collect()
    }

    /// Whether an operator reads a column once, and those above do not if it `passes` it on.
    pub(super) fn is_read_once(&self, reads: &Reads, id: ExprId, passes: bool) -> bool {
        self.counts.get(&id) == Some(&1)
            || (!passes && self.references(reads).filter(|(other, _)| *other == id).count() == 1)
    }

    pub(super) fn references(&self, reads: &Reads) -> impl Iterator<Item = (ExprId, Place)> {
        self.stack[reads.references.clone()].iter().copied()
    }

    /// Begins an operator with these expressions, each of which stands in the given place.
    pub(super) fn enter<'a>(
        &mut self,
        expressions: impl IntoIterator<Item = &'a Rex>,
        place: Place,
    ) -> Result<Reads> {
        let start = self.stack.len();
        let mut traits = Traits::NONE;
        for expression in expressions {
            traits = traits | self.visit(expression, Some(place))?;
        }
        Ok(Reads { references: start..self.stack.len(), traits })
    }

    /// Begins something that reads all these columns.
    pub(super) fn enter_columns(&mut self, columns: &[Attribute]) -> Reads {
        let start = self.stack.len();
        columns.iter().for_each(|column| self.push(column.id, Place::Column));
        Reads { references: start..self.stack.len(), traits: Traits::NONE }
    }

    /// Adds what a lateral input reads to the operator that was entered last.
    pub(super) fn add_subquery(&mut self, reads: &mut Reads, plan: &Rel) -> Result<()> {
        plan.free_attributes().iter().for_each(|column| self.push(column.id, Place::Subquery));
        reads.references.end = self.stack.len();
        reads.traits = reads.traits | self.traits_of(plan)?;
        Ok(())
    }

    /// Ends the operator that was entered last.
    pub(super) fn leave(&mut self, reads: Reads) {
        for (id, _) in self.stack.drain(reads.references.start..) {
            self.counts.entry(id).and_modify(|count| *count -= 1);
        }
    }

    fn push(&mut self, id: ExprId, place: Place) {
        self.stack.push((id, place));
        *self.counts.entry(id).or_default() += 1;
    }

    /// An expression's traits. Its references are recorded if it has a place.
    fn visit(&mut self, rex: &Rex, place: Option<Place>) -> Result<Traits> {
        self.expressions += 1;
        if self.expressions > MAX_EXPRESSIONS {
            return Err(too_large(rex.origin()));
        }
        let mut traits = match rex.kind() {
            RexKind::Literal(_) | RexKind::Param(_) => return Ok(Traits::NONE),
            RexKind::Column(column) => {
                place.inspect(|&place| self.push(column.id, place));
                return Ok(Traits::NONE);
            }
            RexKind::Call(..) => own_traits(rex),
            RexKind::Subquery(_, _, plan) => {
                for column in plan.free_attributes().iter().filter(|_| place.is_some()) {
                    self.push(column.id, Place::Subquery);
                }
                own_traits(rex) | self.traits_of(plan)?
            }
        };
        let has_scope = matches!(rex.kind(), RexKind::Call(Op::User(it), _) if it.has_scope());
        let inner = place.map(|place| match has_scope || place == Place::Subquery {
            true => Place::Subquery,
            false => Place::Operand,
        });
        for operand in rex.operands() {
            traits = traits | grow(|| self.visit(operand, inner))?;
        }
        Ok(traits)
    }

    /// Whether anything in a plan can fail or is volatile.
    pub(super) fn traits_of(&mut self, plan: &Rel) -> Result<Traits> {
        if let Some((_, traits)) = self.plans.get(&plan.address()) {
            return Ok(*traits);
        }
        let mut traits = Traits::VOLATILE.when(plan.is_volatile());
        if let RelKind::Aggregate(aggregate) = plan.kind() {
            let single = aggregate.calls.iter().any(|call| call.value.func == AggFunc::SingleValue);
            traits = traits | Traits::FAILS.when(single);
        }
        for expression in plan.expressions() {
            traits = traits | grow(|| self.visit(expression, None))?;
        }
        for child in plan.children() {
            traits = traits | grow(|| self.traits_of(child))?;
        }
        self.plans.insert(plan.address(), (plan.clone(), traits));
        Ok(traits)
    }

    pub(super) fn count_operator(&mut self, rel: &Rel) -> Result<()> {
        self.operators += 1;
        if self.operators > MAX_OPERATORS { Err(too_large(rel.origin())) } else { Ok(()) }
    }
}

pub(super) fn too_large(origin: Origin) -> Error {
    Error::Limit("the plan's SQL would be too long to write".into(), origin)
}

/// The traits of a call or subquery, apart from those of what it holds.
pub(super) fn own_traits(rex: &Rex) -> Traits {
    match rex.kind() {
        RexKind::Call(..) => {
            let effects = rex.effects();
            Traits::FAILS.when(effects.can_fail()) | Traits::VOLATILE.when(effects.volatile)
        }
        RexKind::Subquery(kind, _, plan) => {
            let fails = *kind == SubqueryKind::Scalar && !has_one_row_at_most(plan);
            Traits::SUBQUERY | Traits::FAILS.when(fails)
        }
        _ => Traits::NONE,
    }
}

/// Whether this is a literal other than zero.
pub(super) fn is_nonzero(rex: &Rex) -> bool {
    match rex.as_literal() {
        Some(Value::Float(float)) => float.0 != 0.0,
        Some(value) => value.as_integer() != Some(0),
        None => false,
    }
}

/// The value of a literal integer that is not negative.
pub(super) fn natural_number(rex: &Rex) -> Option<i64> {
    rex.as_literal()?.as_integer().filter(|value| *value >= 0)
}

fn has_one_row_at_most(mut plan: &Rel) -> bool {
    loop {
        plan = match plan.kind() {
            RelKind::Project(project) => &project.input,
            RelKind::Filter(filter) => &filter.input,
            RelKind::Aggregate(group) => {
                return group.keys.is_empty() && group.grouping_sets.is_none();
            }
            RelKind::Sort(sort) => return sort.fetch.as_ref().and_then(natural_number) == Some(1),
            _ => return false,
        }
    }
}
