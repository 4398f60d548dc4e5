//! What a node carries beside its content: origin, tags, cached pattern bits and the marks of
//! ineffective rules. None of it takes part in equality.

use std::any::{Any, TypeId};
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::node::copy_with;
use super::{Origin, PatternBits, TreeNode};

/// The name under which a rule is marked as ineffective on a subtree.
///
/// A mark outlives the transform that set it. So only a rule whose result depends on nothing but
/// the subtree may have an id: one that reads a catalog, statistics or options passes
/// [`RuleId::UNKNOWN`]. Use each id with one rule and one pruning condition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RuleId(Option<usize>);

impl RuleId {
    /// The id of any rule that must not be marked.
    pub const UNKNOWN: Self = Self(None);

    /// An id that no other rule has. Make one per rule, not per run: each takes a bit in the nodes
    /// that it marks, and so do all ids before it.
    pub fn fresh() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        Self(Some(NEXT.fetch_add(1, Relaxed)))
    }
}

/// The key of a value of type `T` on a node. Keys with the same name and type are the same key.
///
/// ```
/// use isoplan::plan::Rex;
/// use isoplan::tree::{Tag, TreeNode};
///
/// const REVIEWED: Tag<u32> = Tag::new("reviewed");
/// let tagged = Rex::boolean(true).with_tag(&REVIEWED, 7);
/// assert_eq!(tagged.tag(&REVIEWED), Some(&7));
/// assert_eq!(tagged, Rex::boolean(true));
/// ```
#[derive(Debug)]
pub struct Tag<T> {
    name: &'static str,
    is_private: bool,
    value: PhantomData<fn() -> T>,
}

impl<T: Any + Send + Sync> Tag<T> {
    /// The key with this name.
    pub const fn new(name: &'static str) -> Self {
        Self { name, is_private: false, value: PhantomData }
    }

    /// A key of this crate's. What it says is true of one node, so no rewritten plan takes it over.
    pub(crate) const fn private(name: &'static str) -> Self {
        Self { name, is_private: true, value: PhantomData }
    }

    fn key(&self) -> TagKey {
        TagKey { name: self.name, ty: TypeId::of::<T>(), is_private: self.is_private }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct TagKey {
    name: &'static str,
    ty: TypeId,
    is_private: bool,
}

type TagEntry = (TagKey, Arc<dyn Any + Send + Sync>);

/// A user's tags, on their way from a node to the one that the optimizer puts in its place.
#[derive(Debug, Clone, Default)]
pub(crate) struct Tags(Vec<TagEntry>);

impl Tags {
    pub fn of(node: &impl TreeNode) -> Self {
        Self(node.info().entries().iter().filter(|(key, _)| !key.is_private).cloned().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds those of `other` that have no value yet.
    pub fn extend(&mut self, other: Self) {
        self.0 = joined(&self.0, &other.0).unwrap_or_else(|| self.0.clone());
    }

    /// The node with those of these tags that it has no value for.
    pub fn put_on<T: TreeNode>(&self, node: T) -> T {
        match node.info().with_entries(&self.0) {
            Some(info) => copy_with(&node, info),
            None => node,
        }
    }
}

/// `own` and the entries of `others` that it lacks, or `None` if there are none.
fn joined(own: &[TagEntry], others: &[TagEntry]) -> Option<Vec<TagEntry>> {
    let lacks = |entry: &&TagEntry| own.iter().all(|(key, _)| *key != entry.0);
    let mut missing = others.iter().filter(lacks).peekable();
    missing.peek()?;
    Some(own.iter().chain(missing).cloned().collect())
}

/// A bit set that grows without a lock, a word at a time.
#[derive(Default)]
struct Marks {
    word: AtomicU64,
    rest: OnceLock<Box<Marks>>,
}

impl Drop for Marks {
    fn drop(&mut self) {
        let mut rest = self.rest.take();
        while let Some(mut marks) = rest {
            rest = marks.rest.take();
        }
    }
}

/// The bookkeeping that every [`TreeNode`](super::TreeNode) holds, inside its shared allocation.
///
/// A clone is for a different node: it has the origin and the tags, but no cached bits or marks.
pub struct NodeInfo {
    pub(crate) origin: Origin,
    tags: Option<Arc<Vec<TagEntry>>>,
    pub(super) bits: OnceLock<PatternBits>,
    marks: Marks,
}

impl NodeInfo {
    /// For a new node. Its origin is that of the enclosing [`Origin::scope`], if any.
    pub fn new() -> Self {
        Self::with(Origin::current(), None)
    }

    fn with(origin: Origin, tags: Option<Arc<Vec<TagEntry>>>) -> Self {
        Self { origin, tags, bits: OnceLock::new(), marks: Marks::default() }
    }

    pub(super) fn mark(&self, rule: RuleId) {
        let Some(index) = rule.0 else { return };
        let marks = (0..index / 64).fold(&self.marks, |at, _| at.rest.get_or_init(Box::default));
        marks.word.fetch_or(1 << (index % 64), Relaxed);
    }

    pub(super) fn is_marked(&self, rule: RuleId) -> bool {
        let Some(index) = rule.0 else { return false };
        (0..index / 64)
            .try_fold(&self.marks, |at, _| at.rest.get().map(Box::as_ref))
            .is_some_and(|marks| marks.word.load(Relaxed) & (1 << (index % 64)) != 0)
    }

    fn entries(&self) -> &[TagEntry] {
        self.tags.as_deref().map_or(&[], Vec::as_slice)
    }

    pub(super) fn tag<T: Any + Send + Sync>(&self, tag: &Tag<T>) -> Option<&T> {
        self.entries().iter().find(|(key, _)| *key == tag.key())?.1.downcast_ref()
    }

    /// A copy in which `tag` has this value, or none.
    pub(super) fn with_tag<T: Any + Send + Sync>(&self, tag: &Tag<T>, value: Option<T>) -> Self {
        let others = self.entries().iter().filter(|(key, _)| *key != tag.key()).cloned();
        let entry = value.map(|value| (tag.key(), Arc::new(value) as Arc<dyn Any + Send + Sync>));
        Self::with(self.origin, Some(Arc::new(others.chain(entry).collect())))
    }

    /// A copy with the tags of `other` that this lacks, or `None` if there are none.
    pub(super) fn with_tags_of(&self, other: &Self) -> Option<Self> {
        self.with_entries(other.entries())
    }

    fn with_entries(&self, others: &[TagEntry]) -> Option<Self> {
        Some(Self::with(self.origin, Some(Arc::new(joined(self.entries(), others)?))))
    }
}

impl Default for NodeInfo {
    fn default() -> Self {
        Self::new()
    }
}

impl Clone for NodeInfo {
    fn clone(&self) -> Self {
        Self::with(self.origin, self.tags.clone())
    }
}

/// Always equal, so that a node type can derive its equality.
impl PartialEq for NodeInfo {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for NodeInfo {}

impl fmt::Debug for NodeInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tags: Vec<_> = self.entries().iter().map(|(key, _)| key.name).collect();
        f.debug_struct("NodeInfo").field("origin", &self.origin).field("tags", &tags).finish()
    }
}
