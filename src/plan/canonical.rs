//! Copies of a plan under other column ids: fresh ones, or ordinals that make plans comparable.
//!
//! Every copy means what the plan means. Columns and CTEs that it reads from outside keep their ids.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::{
    Attribute, CteId, CteRef, Distribution, ExprId, Op, Rel, RelKind, Rex, RexKind, pattern,
};
use crate::tree::{Origin, TreeNode, grow};

/// A key under which two plans are equal if they differ in nothing but names and column ids.
/// Unlike the [canonical form](Rel::canonicalized), it tells hints, traits and the order of
/// operands apart. It prints as a tree.
#[derive(Debug, Clone, PartialEq)]
pub struct Digest(Rel);

impl Eq for Digest {}

impl Hash for Digest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(Hashes::default().plan(&self.0));
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Rel {
    /// The same plan with fresh column ids, so that it can be joined to the original.
    pub fn new_instance(&self) -> Self {
        Copier::new(Mode::Fresh, self).plan(self)
    }

    /// The plan's [`Digest`].
    pub fn digest(&self) -> Digest {
        Digest(Copier::new(Mode::Anonymous, self).plan(self))
    }

    /// The plan without its cosmetics, for comparing with `==`. Ids become ordinals; names, hints,
    /// physical choices and projections that change nothing go; commutative operands are ordered.
    /// Computed once.
    ///
    /// Canonical plans all use the same ids: take a [`new_instance`](Self::new_instance) before
    /// combining one with another.
    pub fn canonicalized(&self) -> &Self {
        self.canonical_cache().get_or_init(|| {
            Origin::UNKNOWN.scope(|| {
                let ordered = Copier::new(Mode::Ordered, self).plan(&self.to_logical());
                Copier::new(Mode::Anonymous, self).plan(&ordered)
            })
        })
    }

    /// A hash that is equal for plans with equal [canonical forms](Self::canonicalized). It may
    /// change between releases.
    pub fn semantic_hash(&self) -> u64 {
        Hashes::default().plan(self.canonicalized())
    }

    /// The references to CTEs that the plan does not define: none for a complete query.
    pub(crate) fn free_ctes(&self) -> Vec<(&Self, &CteRef)> {
        let (mut defined, mut references) = (FxHashSet::default(), Vec::new());
        let has_any = self.tree_pattern_bits().contains(pattern::CTE);
        for node in self.preorder_with_subqueries().take_while(|_| has_any) {
            match node.kind() {
                RelKind::With(with) => _ = defined.insert(with.id),
                RelKind::Recursive(recursive) => _ = defined.insert(recursive.id),
                RelKind::CteRef(it) if !defined.contains(&it.id) => references.push((node, it)),
                _ => {}
            }
        }
        references
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Fresh ids; everything else is kept.
    Fresh,
    /// Ordinals for ids, and no names.
    Anonymous,
    /// Also normalizes. Sibling subqueries get the same ordinals here, so that the order of
    /// operands does not depend on which came first.
    Ordered,
}

struct Copier {
    mode: Mode,
    next: u64,
    columns: FxHashMap<ExprId, Attribute>,
    /// What `columns` held before each binding, to leave a scope with.
    shadowed: Vec<(ExprId, Option<Attribute>)>,
    ctes: Vec<(CteId, CteId)>,
    hashes: Hashes,
    no_name: Arc<str>,
}

impl Copier {
    fn new(mode: Mode, plan: &Rel) -> Self {
        // A part of a canonical plan may read ordinals from outside, which must not be captured.
        let ctes = plan.free_ctes().into_iter().map(|(_, reference)| reference.id.0);
        let free = plan.free_attributes().iter().map(|column| column.id).chain(ctes);
        let taken = free.filter_map(ExprId::as_ordinal);
        Self {
            mode,
            next: taken.max().map_or(0, |last| last + 1),
            columns: FxHashMap::default(),
            shadowed: Vec::new(),
            ctes: Vec::new(),
            hashes: Hashes::default(),
            no_name: "".into(),
        }
    }

    fn next_id(&mut self) -> ExprId {
        self.next += 1;
        if self.mode == Mode::Fresh { ExprId::fresh() } else { ExprId::ordinal(self.next - 1) }
    }

    fn bind(&mut self, old: &[Attribute], new: &[Attribute]) {
        for (old, new) in old.iter().zip(new) {
            self.shadowed.push((old.id, self.columns.insert(old.id, new.clone())));
        }
    }

    fn unbind_to(&mut self, depth: usize) {
        for (id, before) in self.shadowed.drain(depth..).rev() {
            match before {
                Some(attribute) => self.columns.insert(id, attribute),
                None => self.columns.remove(&id),
            };
        }
    }

    fn relabel(&self, attribute: &Attribute, id: ExprId) -> Attribute {
        match self.mode {
            Mode::Fresh => Attribute { id, ..attribute.clone() },
            _ => Attribute { id, name: self.no_name.clone(), ty: attribute.ty, nullable: true },
        }
    }

    fn plan(&mut self, node: &Rel) -> Rel {
        let (depth, ctes) = (self.shadowed.len(), self.ctes.len());
        let mut kind = node.kind().clone();
        self.rename_cte(&mut kind);
        let lateral = matches!(kind, RelKind::Correlate(_));
        for (input, old) in kind.inputs_mut().zip(node.children()) {
            *input = grow(|| self.plan(old));
            if lateral {
                self.bind(old.output(), input.output());
            }
        }
        for (input, old) in kind.inputs().zip(node.children()) {
            self.bind(old.output(), input.output());
        }
        if self.mode == Mode::Ordered && is_identity(node) {
            self.unbind_to(depth);
            return kind.inputs().next().unwrap_or(node).clone();
        }
        self.declare(node, &mut kind);
        if let (RelKind::Scan(old), RelKind::Scan(new)) = (node.kind(), &kind) {
            self.bind(&old.columns, &new.columns);
        }
        self.expressions(&mut kind);
        if let RelKind::Exchange(exchange) = &mut kind {
            self.distribution(&mut exchange.distribution);
        }
        let copy = match self.mode {
            Mode::Ordered => Rel::new(kind),
            _ => self.traits(node, node.with_kind(kind)),
        };
        self.unbind_to(depth);
        self.ctes.truncate(ctes);
        copy
    }

    fn rename_cte(&mut self, kind: &mut RelKind) {
        let id = match kind {
            RelKind::With(with) => &mut with.id,
            RelKind::Recursive(recursive) => &mut recursive.id,
            RelKind::CteRef(reference) => {
                let bound = self.ctes.iter().rfind(|(old, _)| *old == reference.id);
                reference.id = bound.map_or(reference.id, |(_, new)| *new);
                return;
            }
            _ => return,
        };
        let new = CteId(self.next_id());
        self.ctes.push((std::mem::replace(id, new), new));
    }

    fn declare(&mut self, node: &Rel, kind: &mut RelKind) {
        // Only its ids say which columns an engine's operator passes on.
        let keeps_ids = self.mode == Mode::Fresh || matches!(kind, RelKind::Extension(_));
        let inputs = keeps_ids.then(|| node.input_set());
        for attribute in kind.declared_mut() {
            let passes = inputs.as_ref().is_some_and(|inputs| inputs.contains(attribute.id));
            let id = if passes { self.id(attribute.id) } else { self.next_id() };
            *attribute = self.relabel(attribute, id);
        }
        match kind {
            _ if self.mode == Mode::Fresh => {}
            RelKind::Scan(scan) => scan.alias = None,
            RelKind::Project(project) => project.alias = None,
            RelKind::With(with) => with.name = self.no_name.clone(),
            RelKind::Recursive(recursive) => recursive.name = self.no_name.clone(),
            RelKind::CteRef(reference) => reference.alias = self.no_name.clone(),
            _ => {}
        }
    }

    fn expressions(&mut self, kind: &mut RelKind) {
        // GROUPING names a key by an equal expression, so equal subqueries must stay equal.
        let is_aggregate = matches!(kind, RelKind::Aggregate(_));
        let mut copied: Vec<(Rex, Rex)> = Vec::new();
        for slot in kind.expressions_mut() {
            let old = slot.clone();
            if let Some((_, new)) = copied.iter().find(|(earlier, _)| *earlier == old) {
                *slot = new.clone();
                continue;
            }
            *slot = self.expression(&old);
            if is_aggregate && old.has_subquery() {
                copied.push((old, slot.clone()));
            }
        }
    }

    fn id(&self, old: ExprId) -> ExprId {
        self.columns.get(&old).map_or(old, |column| column.id)
    }

    fn distribution(&self, distribution: &mut Distribution) {
        if let Distribution::Hash(keys) = distribution {
            keys.iter_mut().for_each(|key| *key = self.id(*key));
        }
    }

    fn traits(&mut self, old: &Rel, new: Rel) -> Rel {
        let Some(mut traits) = old.declared_traits().cloned() else { return new };
        self.bind(old.output(), new.output());
        traits.collation.fields.iter_mut().for_each(|field| field.column = self.id(field.column));
        self.distribution(&mut traits.distribution);
        new.with_traits(traits)
    }

    fn expression(&mut self, node: &Rex) -> Rex {
        let operands = |this: &mut Self, operands: &[Rex]| -> Vec<Rex> {
            grow(|| operands.iter().map(|operand| this.expression(operand)).collect())
        };
        let kind = match node.kind() {
            RexKind::Column(column) => RexKind::Column(self.relabel(column, self.id(column.id))),
            RexKind::Call(op, _) if self.mode == Mode::Ordered && !node.is_volatile() => {
                let copies = grow(|| flatten(node).map(|it| self.expression(it)).collect());
                self.order(*op, copies)
            }
            RexKind::Call(op, args) => RexKind::Call(*op, operands(self, args)),
            RexKind::Subquery(kind, args, plan) => {
                let (args, next) = (operands(self, args), self.next);
                let plan = grow(|| self.plan(plan));
                if self.mode == Mode::Ordered {
                    self.next = next;
                }
                RexKind::Subquery(*kind, args, plan)
            }
            leaf => leaf.clone(),
        };
        match self.mode {
            Mode::Fresh => node.origin().scope(|| Rex::new(kind, node.ty())).copy_tags_from(node),
            _ => Rex::new(kind, node.ty()),
        }
    }

    fn order(&mut self, op: Op, mut operands: Vec<Rex>) -> RexKind {
        // An operator on a type that passes through may be anything.
        if operands.iter().any(|operand| operand.ty().is_opaque()) {
            return RexKind::Call(op, operands);
        }
        let commuting = match (op, operands.as_mut_slice()) {
            (Op::Gt | Op::GtEq, pair) => {
                pair.reverse();
                return RexKind::Call(if op == Op::Gt { Op::Lt } else { Op::LtEq }, operands);
            }
            (Op::And | Op::Or | Op::Eq | Op::NotEq | Op::IsNotDistinctFrom, all) => all,
            (Op::Add | Op::Multiply, pair @ [_, _])
                if pair.iter().all(|it| it.ty().is_number()) =>
            {
                pair
            }
            (Op::In, [_, candidates @ ..]) => candidates,
            _ => &mut [],
        };
        commuting.sort_by_cached_key(|operand| self.hashes.expression(operand));
        RexKind::Call(op, operands)
    }
}

/// A call's operands; for AND and OR, with nested calls of the same operator opened.
fn flatten(call: &Rex) -> impl Iterator<Item = &Rex> {
    let associative = [Op::And, Op::Or].into_iter().find(|op| call.as_call(*op).is_some());
    let mut pending: Vec<&Rex> = call.operands().iter().rev().collect();
    std::iter::from_fn(move || {
        loop {
            let next = pending.pop()?;
            match associative.and_then(|op| next.as_call(op)) {
                Some(operands) => pending.extend(operands.iter().rev()),
                None => return Some(next),
            }
        }
    })
}

/// Whether this is a projection of all its input's columns, in order.
fn is_identity(node: &Rel) -> bool {
    let RelKind::Project(project) = node.kind() else { return false };
    let input = project.input.output();
    project.columns.len() == input.len()
        && project.columns.iter().zip(input).all(|(named, column)| {
            named.attribute.ty == column.ty
                && named.value.as_column().is_some_and(|read| read.id == column.id)
        })
}

/// Structural hashes. Those of calls are remembered, so that ordering every level is linear.
#[derive(Default)]
struct Hashes(FxHashMap<usize, (Rex, u64)>);

impl Hashes {
    fn expression(&mut self, node: &Rex) -> u64 {
        if let Some((_, hash)) = self.0.get(&node.address()) {
            return *hash;
        }
        let mut state = FxHasher::default();
        (discriminant(node.kind()), node.ty()).hash(&mut state);
        match node.kind() {
            RexKind::Call(op, _) => op.hash(&mut state),
            RexKind::Subquery(kind, _, plan) => (kind, grow(|| self.plan(plan))).hash(&mut state),
            _ => {
                node.hash(&mut state);
                return state.finish();
            }
        }
        grow(|| node.children().for_each(|operand| state.write_u64(self.expression(operand))));
        self.0.insert(node.address(), (node.clone(), state.finish()));
        state.finish()
    }

    fn plan(&mut self, node: &Rel) -> u64 {
        let mut hasher = FxHasher::default();
        let state = &mut hasher;
        (discriminant(node.kind()), node.output().len()).hash(state);
        match node.kind() {
            RelKind::Scan(scan) => scan.table.name.hash(state),
            RelKind::Join(join) | RelKind::Correlate(join) => join.kind.hash(state),
            RelKind::SetOp(set) => (set.kind, set.all).hash(state),
            RelKind::CteRef(reference) => reference.id.hash(state),
            RelKind::TableFunction(call) => call.function.hash(state),
            RelKind::Extension(it) => (it.operator.name(), it.operator.settings()).hash(state),
            RelKind::Sort(sort) => {
                sort.fetch.is_some().hash(state);
                sort.keys.iter().for_each(|key| (key.descending, key.nulls_first).hash(state));
            }
            RelKind::Aggregate(aggregate) => {
                aggregate.grouping_sets.hash(state);
                aggregate
                    .calls
                    .iter()
                    .for_each(|it| (it.value.func, it.value.distinct).hash(state));
            }
            RelKind::Window(window) => {
                window.calls.iter().for_each(|it| (it.value.func, &it.value.frame).hash(state));
            }
            _ => {}
        }
        node.expressions().for_each(|expression| state.write_u64(self.expression(expression)));
        grow(|| node.children().for_each(|input| state.write_u64(self.plan(input))));
        hasher.finish()
    }
}
