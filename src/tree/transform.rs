//! The one recursion behind every transform. An unchanged subtree is returned as it is, and only
//! such a subtree is marked.

use std::convert::Infallible;

use super::{PatternBits, RuleId, TreeNode, grow};

/// Whether a node is rewritten before or after its children.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Down,
    Up,
}

pub(super) struct Transform<C, R> {
    pub order: Order,
    pub condition: Option<C>,
    pub id: RuleId,
    pub rule: R,
}

impl<C: Fn(PatternBits) -> bool, R> Transform<C, R> {
    pub fn run<T: TreeNode, E>(&mut self, node: &T) -> Result<T, E>
    where
        R: FnMut(&T) -> Result<Option<T>, E>,
    {
        if self.condition.as_ref().is_some_and(|condition| is_pruned(node, condition, self.id)) {
            return Ok(node.clone());
        }
        let result = grow(|| match self.order {
            Order::Down => {
                let replaced = self.apply(node)?;
                replaced.as_ref().unwrap_or(node).try_map_children(|child| self.run(child))
            }
            Order::Up => {
                let rebuilt = node.try_map_children(|child| self.run(child))?;
                Ok(self.apply(&rebuilt)?.unwrap_or(rebuilt))
            }
        })?;
        if result.ptr_eq(node) {
            node.mark_rule_as_ineffective(self.id);
        }
        Ok(result)
    }

    fn apply<T: TreeNode, E>(&mut self, node: &T) -> Result<Option<T>, E>
    where
        R: FnMut(&T) -> Result<Option<T>, E>,
    {
        let replacement = node.origin().scope(|| (self.rule)(node))?;
        Ok(replacement.map(|replacement| replacement.copy_tags_from(node)))
    }
}

/// Whether a pruning transform skips the subtree at `node`.
pub(super) fn is_pruned<T: TreeNode>(
    node: &T,
    condition: impl Fn(PatternBits) -> bool,
    id: RuleId,
) -> bool {
    !condition(node.tree_pattern_bits()) || node.is_rule_ineffective(id)
}

/// The value of a result that cannot be an error.
pub(crate) fn infallible<T>(result: Result<T, Infallible>) -> T {
    let Ok(value) = result;
    value
}

/// Maps `nodes`, or gives `None` without allocating if `f` returned each as it was.
pub(crate) fn map_changed<'a, T: TreeNode + 'a, E>(
    nodes: impl Iterator<Item = &'a T> + Clone,
    mut f: impl FnMut(&T) -> Result<T, E>,
) -> Result<Option<Vec<T>>, E> {
    let mut mapped: Option<Vec<T>> = None;
    for (position, node) in nodes.clone().enumerate() {
        let new = f(node)?;
        if mapped.is_some() || !new.ptr_eq(node) {
            mapped.get_or_insert_with(|| nodes.clone().take(position).cloned().collect()).push(new);
        }
    }
    Ok(mapped)
}
