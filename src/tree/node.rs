//! The [`TreeNode`] trait.

use std::any::Any;

use super::multi::Alternatives;
use super::transform::{Order, Transform};
use super::{NodeInfo, Origin, Outline, PatternBits, RuleId, Tag, grow, infallible, map_changed};

/// A node by its number of children.
#[derive(Debug)]
pub enum Shape<'a, T> {
    /// No child.
    Leaf,
    /// One child.
    Unary(&'a T),
    /// The left and the right child.
    Binary(&'a T, &'a T),
    /// Three or more.
    Nary(Vec<&'a T>),
}

/// A handle on an immutable node whose children have its own type.
///
/// A *rule* is a closure that returns a node's replacement, or `None` to leave it. The nodes that
/// it builds get the origin of the node that it was given, and the replacement gets that node's
/// tags. A subtree in which nothing was replaced comes back as the same allocation. No method
/// overflows the stack, however deep the tree.
///
/// To implement the trait, put a [`NodeInfo`] in the node and the node in an `Arc`:
///
/// ```
/// use std::sync::Arc;
/// use isoplan::tree::{NodeInfo, TreeNode};
///
/// #[derive(Clone, PartialEq)]
/// struct Sum(Arc<(i64, Vec<Sum>, NodeInfo)>);
///
/// impl TreeNode for Sum {
///     fn children(&self) -> impl DoubleEndedIterator<Item = &Self> + Clone {
///         self.0.1.iter()
///     }
///     fn info(&self) -> &NodeInfo {
///         &self.0.2
///     }
///     fn rebuild(&self, children: Vec<Self>, info: NodeInfo) -> Self {
///         Sum(Arc::new((self.0.0, children, info)))
///     }
/// }
///
/// let sum = |own, terms| Sum(Arc::new((own, terms, NodeInfo::new())));
/// let tree = sum(1, vec![sum(2, vec![]), sum(3, vec![sum(4, vec![])])]);
/// let total = tree.transform_up(|node| {
///     Some(sum(node.0.0 + node.children().map(|term| term.0.0).sum::<i64>(), vec![]))
/// });
/// assert_eq!(total.0.0, 10);
/// ```
pub trait TreeNode: Clone + PartialEq {
    /// The children, left to right.
    fn children(&self) -> impl DoubleEndedIterator<Item = &Self> + Clone;

    /// The node's bookkeeping. Clones of one handle must return the same address.
    fn info(&self) -> &NodeInfo;

    /// A new node like this one, with as many other children and with `info`. This is for
    /// implementers; callers want [`with_new_children`](Self::with_new_children).
    fn rebuild(&self, children: Vec<Self>, info: NodeInfo) -> Self;

    /// The patterns of this node alone.
    fn node_patterns(&self) -> PatternBits {
        PatternBits::NONE
    }

    /// The patterns of trees that this node holds other than its children: an operator's
    /// expressions, or a subquery's plan.
    fn inner_patterns(&self) -> PatternBits {
        PatternBits::NONE
    }

    /// This node on one line.
    fn simple_string(&self) -> String {
        let path = std::any::type_name::<Self>().split('<').next().unwrap_or_default();
        path.rsplit("::").next().unwrap_or_default().to_owned()
    }

    /// The labels to draw: by default, each node's [`simple_string`](Self::simple_string).
    fn outline(&self) -> Outline {
        let mut outline = Outline::default();
        let mut pending = vec![(0, self)];
        while let Some((depth, node)) = pending.pop() {
            outline.push(depth, node.simple_string());
            pending.extend(node.children().rev().map(|child| (depth + 1, child)));
        }
        outline
    }

    /// The children, by how many there are.
    fn shape(&self) -> Shape<'_, Self> {
        let mut children = self.children();
        match (children.next(), children.next(), children.next()) {
            (None, ..) => Shape::Leaf,
            (Some(child), None, _) => Shape::Unary(child),
            (Some(left), Some(right), None) => Shape::Binary(left, right),
            _ => Shape::Nary(self.children().collect()),
        }
    }

    /// Whether both are the same allocation.
    fn ptr_eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.info(), other.info())
    }

    /// Whether both are the same allocation or, failing that, equal.
    fn fast_equals(&self, other: &Self) -> bool {
        self.ptr_eq(other) || self == other
    }

    /// An equal node in a new allocation, with the same children, origin and tags.
    fn make_copy(&self) -> Self {
        copy_with(self, self.info().clone())
    }

    /// This node over other children; the node itself if they are the ones that it has.
    ///
    /// # Panics
    /// If their number differs from the node's.
    fn with_new_children(&self, children: Vec<Self>) -> Self {
        assert_eq!(children.len(), self.children().count(), "wrong number of children");
        if self.children().zip(&children).all(|(old, new)| old.ptr_eq(new)) {
            return self.clone();
        }
        self.rebuild(children, self.info().clone())
    }

    /// This node over what `f` makes of each child.
    fn map_children(&self, mut f: impl FnMut(&Self) -> Self) -> Self {
        infallible(self.try_map_children(|child| Ok(f(child))))
    }

    /// [`map_children`](Self::map_children), stopping at the first error.
    fn try_map_children<E>(&self, f: impl FnMut(&Self) -> Result<Self, E>) -> Result<Self, E> {
        Ok(match map_changed(self.children(), f)? {
            Some(children) => self.rebuild(children, self.info().clone()),
            None => self.clone(),
        })
    }

    /// Every node, parents before children.
    fn preorder(&self) -> impl Iterator<Item = &Self> {
        let mut pending = smallvec::SmallVec::<[&Self; 16]>::from_elem(self, 1);
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.children().rev());
            Some(node)
        })
    }

    /// Every node, children before parents.
    fn postorder(&self) -> impl Iterator<Item = &Self> {
        let mut path = vec![(self, self.children())];
        std::iter::from_fn(move || {
            while let Some(child) = path.last_mut()?.1.next() {
                path.push((child, child.children()));
            }
            path.pop().map(|(node, _)| node)
        })
    }

    /// Calls `f` on every node, parents first.
    fn foreach<'a>(&'a self, f: impl FnMut(&'a Self)) {
        self.preorder().for_each(f);
    }

    /// Calls `f` on every node, children first.
    fn foreach_up<'a>(&'a self, f: impl FnMut(&'a Self)) {
        self.postorder().for_each(f);
    }

    /// What `f` returns for each node, parents first.
    fn map<'a, T>(&'a self, f: impl FnMut(&'a Self) -> T) -> Vec<T> {
        self.preorder().map(f).collect()
    }

    /// All the items that `f` returns for the nodes, parents first.
    fn flat_map<'a, I: IntoIterator>(&'a self, f: impl FnMut(&'a Self) -> I) -> Vec<I::Item> {
        self.preorder().flat_map(f).collect()
    }

    /// What `f` returns for the nodes to which it applies, parents first.
    fn collect<'a, T>(&'a self, f: impl FnMut(&'a Self) -> Option<T>) -> Vec<T> {
        self.flat_map(f)
    }

    /// The first thing that [`collect`](Self::collect) would return.
    fn collect_first<'a, T>(&'a self, f: impl FnMut(&'a Self) -> Option<T>) -> Option<T> {
        self.preorder().find_map(f)
    }

    /// The nodes without children, left to right.
    fn collect_leaves(&self) -> Vec<&Self> {
        self.preorder().filter(|node| node.children().next().is_none()).collect()
    }

    /// The first node that passes `test`, parents first.
    fn find(&self, mut test: impl FnMut(&Self) -> bool) -> Option<&Self> {
        self.preorder().find(|node| test(node))
    }

    /// Whether some node passes `test`.
    fn exists(&self, test: impl FnMut(&Self) -> bool) -> bool {
        self.find(test).is_some()
    }

    /// Applies `rule` to this node, then to the children of the result, and so on down.
    fn transform_down(&self, mut rule: impl FnMut(&Self) -> Option<Self>) -> Self {
        infallible(self.try_transform_down(|node| Ok(rule(node))))
    }

    /// Applies `rule` to every node, after its children.
    fn transform_up(&self, mut rule: impl FnMut(&Self) -> Option<Self>) -> Self {
        infallible(self.try_transform_up(|node| Ok(rule(node))))
    }

    /// [`transform_down`](Self::transform_down), skipping each subtree whose pattern bits fail
    /// `condition` or on which the rule `id` has already done nothing.
    fn transform_down_with_pruning(
        &self,
        condition: impl Fn(PatternBits) -> bool,
        id: RuleId,
        mut rule: impl FnMut(&Self) -> Option<Self>,
    ) -> Self {
        infallible(self.try_transform_down_with_pruning(condition, id, |node| Ok(rule(node))))
    }

    /// [`transform_up`](Self::transform_up), skipping subtrees as
    /// [`transform_down_with_pruning`](Self::transform_down_with_pruning) does.
    fn transform_up_with_pruning(
        &self,
        condition: impl Fn(PatternBits) -> bool,
        id: RuleId,
        mut rule: impl FnMut(&Self) -> Option<Self>,
    ) -> Self {
        infallible(self.try_transform_up_with_pruning(condition, id, |node| Ok(rule(node))))
    }

    /// [`transform_down`](Self::transform_down), stopping at the first error.
    fn try_transform_down<E>(
        &self,
        rule: impl FnMut(&Self) -> Result<Option<Self>, E>,
    ) -> Result<Self, E> {
        Transform { order: Order::Down, condition: UNPRUNED, id: RuleId::UNKNOWN, rule }.run(self)
    }

    /// [`transform_up`](Self::transform_up), stopping at the first error.
    fn try_transform_up<E>(
        &self,
        rule: impl FnMut(&Self) -> Result<Option<Self>, E>,
    ) -> Result<Self, E> {
        Transform { order: Order::Up, condition: UNPRUNED, id: RuleId::UNKNOWN, rule }.run(self)
    }

    /// [`transform_down_with_pruning`](Self::transform_down_with_pruning), stopping at the first
    /// error.
    fn try_transform_down_with_pruning<E>(
        &self,
        condition: impl Fn(PatternBits) -> bool,
        id: RuleId,
        rule: impl FnMut(&Self) -> Result<Option<Self>, E>,
    ) -> Result<Self, E> {
        Transform { order: Order::Down, condition: Some(condition), id, rule }.run(self)
    }

    /// [`transform_up_with_pruning`](Self::transform_up_with_pruning), stopping at the first error.
    fn try_transform_up_with_pruning<E>(
        &self,
        condition: impl Fn(PatternBits) -> bool,
        id: RuleId,
        rule: impl FnMut(&Self) -> Result<Option<Self>, E>,
    ) -> Result<Self, E> {
        Transform { order: Order::Up, condition: Some(condition), id, rule }.run(self)
    }

    /// Lazily yields a tree for every combination of the alternatives that `rule` offers, top down,
    /// the last node's varying fastest. `None` leaves a node as it is; no alternative at all drops
    /// every combination that holds the node.
    ///
    /// ```
    /// use isoplan::plan::Rex;
    /// use isoplan::tree::TreeNode;
    ///
    /// let yes = Rex::boolean(true);
    /// let both = Rex::and([yes.clone(), yes.clone()]);
    /// let trees: Vec<String> = both
    ///     .multi_transform_down(|node| (*node == yes).then(|| [true, false].map(Rex::boolean)))
    ///     .map(|tree| tree.to_string())
    ///     .collect();
    /// assert_eq!(trees, ["TRUE AND TRUE", "TRUE AND FALSE", "FALSE AND TRUE", "FALSE AND FALSE"]);
    /// ```
    fn multi_transform_down<A: IntoIterator<Item = Self>>(
        &self,
        rule: impl FnMut(&Self) -> Option<A>,
    ) -> impl Iterator<Item = Self> {
        self.multi_transform_down_with_pruning(|_| true, RuleId::UNKNOWN, rule)
    }

    /// [`multi_transform_down`](Self::multi_transform_down), skipping subtrees as
    /// [`transform_down_with_pruning`](Self::transform_down_with_pruning) does.
    fn multi_transform_down_with_pruning<A: IntoIterator<Item = Self>>(
        &self,
        condition: impl Fn(PatternBits) -> bool,
        id: RuleId,
        rule: impl FnMut(&Self) -> Option<A>,
    ) -> impl Iterator<Item = Self> {
        Alternatives::new(self.clone(), condition, id, rule)
    }

    /// The patterns of the whole subtree, expressions and subqueries included. Computed once.
    fn tree_pattern_bits(&self) -> PatternBits {
        *self.info().bits.get_or_init(|| {
            grow(|| {
                let below: PatternBits = self.children().map(Self::tree_pattern_bits).collect();
                below | self.node_patterns() | self.inner_patterns()
            })
        })
    }

    /// Records that the rule changes nothing in this whole subtree. The pruning transforms do so
    /// themselves. [`RuleId::UNKNOWN`] is never recorded.
    fn mark_rule_as_ineffective(&self, id: RuleId) {
        self.info().mark(id);
    }

    /// Whether the rule is known to change nothing in this subtree.
    fn is_rule_ineffective(&self, id: RuleId) -> bool {
        self.info().is_marked(id)
    }

    /// The text that this node came from.
    fn origin(&self) -> Origin {
        self.info().origin
    }

    /// The same node with another origin.
    fn with_origin(self, origin: Origin) -> Self {
        let mut info = self.info().clone();
        info.origin = origin;
        copy_with(&self, info)
    }

    /// The value of a tag on this node.
    fn tag<T: Any + Send + Sync>(&self, tag: &Tag<T>) -> Option<&T> {
        self.info().tag(tag)
    }

    /// The same node with a tag set.
    fn with_tag<T: Any + Send + Sync>(self, tag: &Tag<T>, value: T) -> Self {
        copy_with(&self, self.info().with_tag(tag, Some(value)))
    }

    /// The same node without a tag.
    fn without_tag<T: Any + Send + Sync>(self, tag: &Tag<T>) -> Self {
        copy_with(&self, self.info().with_tag(tag, None))
    }

    /// The same node with those tags of `other` that it has no value for.
    fn copy_tags_from(self, other: &Self) -> Self {
        match self.info().with_tags_of(other.info()) {
            Some(info) => copy_with(&self, info),
            None => self,
        }
    }

    /// The tree, drawn with one node to a line.
    fn tree_string(&self) -> String {
        self.outline().text(false)
    }

    /// [`tree_string`](Self::tree_string) with the lines numbered from 0.
    fn numbered_tree_string(&self) -> String {
        self.outline().text(true)
    }

    /// The tree as a Graphviz digraph.
    fn to_dot(&self) -> String {
        self.outline().dot()
    }
}

/// No condition, so no pattern bits are computed.
const UNPRUNED: Option<fn(PatternBits) -> bool> = None;

pub(super) fn copy_with<T: TreeNode>(node: &T, info: NodeInfo) -> T {
    node.rebuild(node.children().cloned().collect(), info)
}
