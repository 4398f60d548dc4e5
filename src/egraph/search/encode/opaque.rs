//! The parts of a plan that the e-graph keeps as they are: whatever must run exactly as often as it
//! is written, fences, what an inner order passes through, and operators that it has no rules for.

use super::Encoder;
use crate::Result;
use crate::egraph::graph::Opaque;
use crate::egraph::ir::{Body, Head, Operator, Relation, Term};
use crate::egraph::search::untyped;
use crate::plan::{
    AggFunc, Attribute, CteId, DataType, Filter, Rel, RelKind, Rex, RexKind, WindowFunc, With,
};
use crate::tree::TreeNode;

impl Encoder<'_, '_> {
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
        let written = self.terms.semantics.written;
        match rel.kind() {
            // Any change above a volatile call may change the rows that an engine makes it on.
            _ if rel.is_kept() || (written && (rel.is_fence() || rel.is_volatile())) => true,
            RelKind::Recursive(_) | RelKind::TableFunction(_) => true,
            RelKind::SetOp(_) if !written => {
                untyped::conversions(rel).iter().any(|(_, types)| types.is_none())
            }
            RelKind::SetOp(_) | RelKind::Values(_) if !untyped::conversions(rel).is_empty() => true,
            RelKind::CteRef(reference) => !self.ctes.iter().any(|cte| cte.with.id == reference.id),
            RelKind::With(with) if !self.terms.semantics.same_ties => {
                self.reads_of(with) > 1 && may_pick_ties(&with.definition)
            }
            _ => rel.makes_volatile_call(),
        }
    }

    /// A leaf for the plan, if it must stay as it is.
    pub(super) fn opaque(&mut self, rel: &Rel) -> Result<Option<Relation>> {
        if !self.must_stay(rel) {
            return Ok(None);
        }
        // A call may guard what can fail.
        let stays = |rex: &Rex| rex.is_volatile() || rex.exists(|part| part.effects().can_fail());
        let mut rel = split_filter(rel, stays).unwrap_or_else(|| rel.clone());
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

        let closed = closed(&rel);
        let is_same = |&index: &usize| {
            !self.leaves.contains(&index)
                && self.canon.opaques[index].closed.canonicalized() == closed.canonicalized()
        };
        let count = self.canon.opaques.len();
        let index = (0..count).find(is_same).unwrap_or(count);
        self.leaves.extend(rel.is_volatile().then_some(index));
        let types: Vec<DataType> = args.iter().map(|&arg| self.terms.ty(arg)).collect();
        if index == count {
            self.canon.graph.opaques.push(Opaque {
                picks_ties: may_pick_ties(&rel),
                rel,
                closed,
                params,
            });
        }
        let member = self
            .canon
            .add(Operator::new(Head::Opaque(index as u32), Body::default(), Vec::new()), &types);
        Ok(Some(self.canon.read(self.canon.class_of(member), args)))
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
fn may_pick_ties(rel: &Rel) -> bool {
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

/// A filter that makes a volatile call as two. The conjuncts that need not stay with the call go below
/// it, where rules still see them.
pub(super) fn split_filter(rel: &Rel, stays: impl Fn(&Rex) -> bool) -> Option<Rel> {
    let RelKind::Filter(filter) = rel.kind() else { return None };
    (filter.condition.is_volatile() && !rel.is_kept()).then_some(())?;
    let (above, below): (Vec<Rex>, Vec<Rex>) =
        filter.condition.conjuncts().into_iter().cloned().partition(stays);
    let filtered = |input: Rel, conjuncts| {
        rel.with_kind(RelKind::Filter(Filter { input, condition: Rex::and(conjuncts) }))
    };
    (!below.is_empty()).then(|| filtered(filtered(filter.input.clone(), below), above))
}
