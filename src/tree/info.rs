//! What a node carries beside its content: origin, tags, cached pattern bits and the marks of
//! ineffective rules. None of it takes part in equality.

use std::any::{Any, TypeId};
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::{Origin, PatternBits};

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
pub struct Tag<T>(&'static str, PhantomData<fn() -> T>);

impl<T: Any + Send + Sync> Tag<T> {
    /// The key with this name.
    pub const fn new(name: &'static str) -> Self {
        Self(name, PhantomData)
    }

    fn key(&self) -> TagKey {
        (self.0, TypeId::of::<T>())
    }
}

type TagKey = (&'static str, TypeId);
type TagEntry = (TagKey, Arc<dyn Any + Send + Sync>);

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
        let own = self.entries();
        let lacks = |entry: &&TagEntry| own.iter().all(|(key, _)| *key != entry.0);
        let mut missing = other.entries().iter().filter(lacks).peekable();
        missing.peek()?;
        Some(Self::with(self.origin, Some(Arc::new(own.iter().chain(missing).cloned().collect()))))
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
        let tags: Vec<_> = self.entries().iter().map(|((name, _), _)| name).collect();
        f.debug_struct("NodeInfo").field("origin", &self.origin).field("tags", &tags).finish()
    }
}
