//! The parts of a plan that the e-graph keeps as they are: whatever must run exactly as often as it
//! is written, fences, what an inner order passes through, and operators that it has no rules for.

use super::Encoder;
use crate::Result;
use crate::egraph::graph::{Opaque, may_pick_ties};
use crate::egraph::ir::{Body, Head, Operator, Relation, Term};
use crate::egraph::search::untyped;
use crate::plan::{AggFunc, CteId, DataType, Filter, Rel, RelKind, Rex, With};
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
            RelKind::Recursive(_) | RelKind::TableFunction(_) | RelKind::Extension(_) => true,
            // The calls that read some row of a group must all read the same.
            RelKind::Aggregate(it)
                if written && it.calls.iter().any(|call| call.value.func == AggFunc::AnyValue) =>
            {
                true
            }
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
        if let RelKind::Recursive(query) = rel.kind()
            && !self.terms.semantics.written
            && !rel.is_volatile()
            && let Some(values) = self.skip_scan(query)
        {
            return Ok(Some(values));
        }
        // A call may guard what can fail.
        let stays = |rex: &Rex| rex.is_volatile() || rex.exists(|part| part.effects().can_fail());
        let mut rel = split_filter(rel, stays).unwrap_or_else(|| rel.clone());
        for cte in self.ctes.iter().rev() {
            if cte_reads(&rel).any(|id| id == cte.with.id) {
                rel = Rel::new(RelKind::With(With { body: rel, ..cte.with.clone() }));
            }
        }
        let opaque = Opaque::new(rel);
        let args = (opaque.params.iter())
            .map(|column| self.term(&Rex::column(column)))
            .collect::<Result<Vec<Term>>>()?;

        let is_same = |&index: &usize| {
            !self.leaves.contains(&index) && self.canon.opaques[index].is_like(&opaque)
        };
        let count = self.canon.opaques.len();
        let index = (0..count).find(is_same).unwrap_or(count);
        self.leaves.extend(opaque.rel.is_volatile().then_some(index));
        let types: Vec<DataType> = args.iter().map(|&arg| self.terms.ty(arg)).collect();
        if index == count {
            self.canon.graph.opaques.push(opaque);
        }
        let member = self
            .canon
            .add(Operator::new(Head::Opaque(index as u32), Body::default(), Vec::new()), &types);
        Ok(Some(self.canon.read(self.canon.class_of(member), args)))
    }
}

fn cte_reads(rel: &Rel) -> impl Iterator<Item = CteId> {
    rel.preorder_with_subqueries().filter_map(|rel| match rel.kind() {
        RelKind::CteRef(reference) => Some(reference.id),
        _ => None,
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
