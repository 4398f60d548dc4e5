//! Reading and rewriting the expressions of operators, and the subqueries within them.

use super::{Rel, Rex, RexKind, pattern};
use crate::tree::{PatternBits, RuleId, TreeNode, grow, infallible, map_changed};

impl Rel {
    /// This operator's own expressions: conditions, columns, keys, limits and the operands of its
    /// aggregate and window calls.
    pub fn expressions(&self) -> impl Iterator<Item = &Rex> + Clone {
        self.kind().expressions().into_iter()
    }

    /// This operator with `f` applied to each of its [expressions](Self::expressions), which must
    /// keep their types; the operator itself if `f` returned each as it was.
    pub fn map_expressions(&self, mut f: impl FnMut(&Rex) -> Rex) -> Self {
        infallible(self.try_map_expressions(|expression| Ok(f(expression))))
    }

    /// [`map_expressions`](Self::map_expressions), stopping at the first error.
    pub fn try_map_expressions<E>(&self, f: impl FnMut(&Rex) -> Result<Rex, E>) -> Result<Self, E> {
        let Some(mapped) = map_changed(self.expressions(), f)? else { return Ok(self.clone()) };
        let mut kind = self.kind().clone();
        for (slot, expression) in kind.expressions_mut().into_iter().zip(mapped) {
            *slot = expression;
        }
        Ok(self.with_kind(kind))
    }

    /// Transforms this operator's expressions, top down.
    pub fn transform_expressions_down(&self, mut rule: impl FnMut(&Rex) -> Option<Rex>) -> Self {
        self.map_expressions(|expression| expression.transform_down(&mut rule))
    }

    /// Transforms this operator's expressions, bottom up.
    pub fn transform_expressions_up(&self, mut rule: impl FnMut(&Rex) -> Option<Rex>) -> Self {
        self.map_expressions(|expression| expression.transform_up(&mut rule))
    }

    /// Transforms the expressions of every operator, bottom up, but not those inside subqueries.
    pub fn transform_all_expressions(&self, mut rule: impl FnMut(&Rex) -> Option<Rex>) -> Self {
        self.transform_up(|node| Some(node.transform_expressions_up(&mut rule)))
    }

    /// [`transform_all_expressions`](Self::transform_all_expressions), skipping plans and
    /// expressions as [`TreeNode::transform_down_with_pruning`] does.
    pub fn transform_all_expressions_with_pruning(
        &self,
        condition: impl Fn(PatternBits) -> bool,
        id: RuleId,
        mut rule: impl FnMut(&Rex) -> Option<Rex>,
    ) -> Self {
        self.transform_up_with_pruning(&condition, id, |node| {
            Some(node.map_expressions(|it| it.transform_up_with_pruning(&condition, id, &mut rule)))
        })
    }

    /// Transforms every expression of the plan and of its subqueries, bottom up.
    pub fn transform_all_expressions_with_subqueries(
        &self,
        mut rule: impl FnMut(&Rex) -> Option<Rex>,
    ) -> Self {
        self.transform_up_with_subqueries(|node| Some(node.transform_expressions_up(&mut rule)))
    }

    /// The plans of the subqueries in this operator's own expressions.
    pub fn subqueries(&self) -> Vec<&Rel> {
        let holders = self.expressions().filter(|expression| expression.has_subquery());
        holders.flat_map(Rex::preorder).filter_map(Rex::subquery).collect()
    }

    /// The plans that are drawn under this operator without being its inputs: its
    /// [subqueries](Self::subqueries).
    pub fn inner_children(&self) -> impl Iterator<Item = &Rel> {
        self.subqueries().into_iter()
    }

    /// Every operator of the plan and of its subqueries: each before its subqueries, and those
    /// before its inputs.
    pub fn preorder_with_subqueries(&self) -> impl Iterator<Item = &Rel> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.children().rev());
            pending.extend(node.subqueries().into_iter().rev());
            Some(node)
        })
    }

    /// This operator with `f` applied to the plan of each of its [subqueries](Self::subqueries).
    pub fn map_subqueries(&self, mut f: impl FnMut(&Rel) -> Rel) -> Self {
        let has_subquery = |bits: PatternBits| bits.contains(pattern::SUBQUERY);
        self.map_expressions(|expression| {
            expression.transform_up_with_pruning(has_subquery, RuleId::UNKNOWN, |node| {
                let RexKind::Subquery(kind, operands, plan) = node.kind() else { return None };
                let new = grow(|| f(plan));
                let changed = !new.ptr_eq(plan);
                changed
                    .then(|| Rex::new(RexKind::Subquery(*kind, operands.clone(), new), node.ty()))
            })
        })
    }

    /// [`TreeNode::transform_down`] that also enters subqueries, after the operator that holds them.
    pub fn transform_down_with_subqueries(
        &self,
        mut rule: impl FnMut(&Rel) -> Option<Rel>,
    ) -> Self {
        fn run(plan: &Rel, rule: &mut dyn FnMut(&Rel) -> Option<Rel>) -> Rel {
            plan.transform_down(|node| {
                let replaced = rule(node);
                Some(replaced.as_ref().unwrap_or(node).map_subqueries(|inner| run(inner, rule)))
            })
        }
        run(self, &mut rule)
    }

    /// [`TreeNode::transform_up`] that also enters subqueries, before the operator that holds them.
    pub fn transform_up_with_subqueries(&self, rule: impl FnMut(&Rel) -> Option<Rel>) -> Self {
        self.transform_up_with_subqueries_and_pruning(|_| true, RuleId::UNKNOWN, rule)
    }

    /// [`transform_up_with_subqueries`](Self::transform_up_with_subqueries), skipping plans as
    /// [`TreeNode::transform_down_with_pruning`] does.
    pub fn transform_up_with_subqueries_and_pruning(
        &self,
        condition: impl Fn(PatternBits) -> bool,
        id: RuleId,
        mut rule: impl FnMut(&Rel) -> Option<Rel>,
    ) -> Self {
        fn run(
            plan: &Rel,
            condition: &dyn Fn(PatternBits) -> bool,
            id: RuleId,
            rule: &mut dyn FnMut(&Rel) -> Option<Rel>,
        ) -> Rel {
            plan.transform_up_with_pruning(condition, id, |node| {
                let node = node.map_subqueries(|inner| run(inner, condition, id, rule));
                rule(&node).or(Some(node))
            })
        }
        run(self, &condition, id, &mut rule)
    }
}
