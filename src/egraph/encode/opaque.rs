//! The parts of a plan that the e-graph keeps as they are: whatever must run exactly as often as it
//! is written, fences, what an inner order passes through, and operators that it has no rules for.

use super::super::graph::Opaque;
use super::super::language::{Body, Head, Operator, Relation};
use super::super::term::Term;
use super::super::untyped;
use super::Encoder;
use crate::Result;
use crate::plan::{
    AggFunc, Attribute, CteId, DataType, Filter, Rel, RelKind, Rex, RexKind, WindowFunc, With,
};

impl Encoder<'_> {
    /// How often the body of a `With` reads it.
    pub(super) fn reads_of(&mut self, with: &With) -> usize {
        if !self.reads.contains_key(&with.id) {
            // One pass counts the reads of all the CTEs inside too.
            let mut reads = rustc_hash::FxHashMap::from_iter([(with.id, 0)]);
            cte_reads(&with.body).for_each(|id| *reads.entry(id).or_default() += 1);
            reads.extend(self.reads.drain());
            self.reads = reads;
        }
        self.reads[&with.id]
    }

    fn must_stay(&mut self, rel: &Rel) -> bool {
        let optimizing = !self.graph.proving();
        match rel.kind() {
            _ if rel.is_kept() || (optimizing && rel.is_fence()) => true,
            RelKind::Recursive(_) | RelKind::TableFunction(_) => true,
            RelKind::SetOp(_) if !optimizing => {
                untyped::conversions(rel).iter().any(|(_, types)| types.is_none())
            }
            RelKind::SetOp(_) | RelKind::Values(_) if !untyped::conversions(rel).is_empty() => true,
            RelKind::CteRef(reference) => !self.ctes.iter().any(|cte| cte.with.id == reference.id),
            RelKind::With(with) if optimizing => {
                rel.is_volatile() || (self.reads_of(with) > 1 && may_pick_ties(&with.definition))
            }

            _ => rel.makes_volatile_call(),
        }
    }

    /// A leaf for the plan, if it must stay as it is.
    pub(super) fn opaque(&mut self, rel: &Rel) -> Result<Option<Relation>> {
        if !self.must_stay(rel) {
            return Ok(None);
        }
        let mut rel = split_filter(rel).unwrap_or_else(|| rel.clone());
        for cte in self.ctes.iter().rev() {
            if cte_reads(&rel).any(|id| id == cte.with.id) {
                rel = Rel::new(RelKind::With(With { body: rel, ..cte.with.clone() }));
            }
        }
        let params: Vec<Attribute> = rel.free_attributes().to_vec();
        let args = params
            .iter()
            .map(|column| self.term(&Rex::column(column)))
            .collect::<Result<Vec<Term>>>()?;
        let volatile = !self.graph.proving() && rel.is_volatile();
        let closed = closed(&rel);
        let is_same = |&index: &usize| {
            !volatile
                && !self.leaves.contains(&index)
                && self.graph.opaques[index].closed.canonicalized() == closed.canonicalized()
        };
        let count = self.graph.opaques.len();
        let index = (0..count).find(is_same).unwrap_or(count);
        self.leaves.extend(rel.is_volatile().then_some(index));
        let types: Vec<DataType> = args.iter().map(|&arg| self.graph.terms.ty(arg)).collect();
        if index == count {
            self.graph.opaques.push(Opaque { rel, closed, params, volatile });
        }
        let member = self
            .graph
            .add(Operator::new(Head::Opaque(index as u32), Body::default(), Vec::new()), &types);
        Ok(Some(self.graph.read(self.graph.class_of(member), args)))
    }
}

/// A plan with a query parameter for each column that it reads from outside.
fn closed(rel: &Rel) -> Rel {
    let outer = rel.free_attributes();
    if outer.is_empty() {
        return rel.clone();
    }
    rel.transform_all_expressions_with_subqueries(|rex| {
        let id = rex.as_column()?.id;
        let at = outer.iter().position(|column| column.id == id)?;
        Some(Rex::new(RexKind::Param(format!("@{at}").into()), rex.ty()))
    })
}

fn cte_reads(rel: &Rel) -> impl Iterator<Item = CteId> {
    rel.preorder_with_subqueries().filter_map(|rel| match rel.kind() {
        RelKind::CteRef(reference) => Some(reference.id),
        _ => None,
    })
}

/// Whether a plan has a limit, window or aggregate that could depend on the order of tied rows.
pub(crate) fn may_pick_ties(rel: &Rel) -> bool {
    rel.preorder_with_subqueries().any(|rel| match rel.kind() {
        RelKind::Sort(sort) => sort.fetch.is_some() || sort.offset.is_some(),
        RelKind::Aggregate(it) => {
            it.calls.iter().any(|call| matches!(call.value.func, AggFunc::User(_)))
        }
        RelKind::Window(window) => window.calls.iter().any(|call| match call.value.func {
            WindowFunc::Rank | WindowFunc::DenseRank => false,
            WindowFunc::Aggregate(AggFunc::User(_)) => true,
            WindowFunc::Aggregate(_) => call.value.frame.units == crate::plan::FrameUnits::Rows,
            _ => true,
        }),
        _ => false,
    })
}

/// A filter with its volatile conjuncts above the others, which can then still be optimized.
pub(super) fn split_filter(rel: &Rel) -> Option<Rel> {
    let RelKind::Filter(filter) = rel.kind() else { return None };
    let (volatile, others): (Vec<Rex>, Vec<Rex>) =
        filter.condition.conjuncts().into_iter().cloned().partition(Rex::is_volatile);
    let filtered = |input: Rel, conjuncts| {
        rel.with_kind(RelKind::Filter(Filter { input, condition: Rex::and(conjuncts) }))
    };
    (!others.is_empty() && !volatile.is_empty() && !rel.is_kept())
        .then(|| filtered(filtered(filter.input.clone(), others), volatile))
}
