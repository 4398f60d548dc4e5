//! Relational plan nodes. Building one computes its output and nothing else; the rest is lazy.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::{
    Algorithm, Attribute, Collation, Convention, DataType, Hint, JoinKind, Named, RelKind, Rex,
    TraitSet, Values, explain, pattern,
};
use crate::tree::{NodeInfo, Origin, Outline, PatternBits, TreeNode, grow};

/// An immutable, typed relational plan. Cloning shares it.
///
/// Its traversals come from [`TreeNode`], whose children are the operator's inputs. Two plans are
/// `==` if they agree in everything but origins and tags, column ids included.
#[derive(Clone)]
pub struct Rel(Arc<Node>);

#[derive(Clone)]
struct Node {
    kind: RelKind,
    output: Arc<[Attribute]>,
    info: NodeInfo,
    annotations: Option<Arc<Annotations>>,
    cache: Cache,
}

/// What few nodes have.
#[derive(Debug, Clone, Default, PartialEq)]
struct Annotations {
    hints: Vec<Hint>,
    traits: Option<TraitSet>,
    algorithm: Option<Algorithm>,
}

#[derive(Default)]
struct Cache {
    id: OnceLock<RelId>,
    free: OnceLock<Box<[Attribute]>>,
    canonical: OnceLock<Rel>,
}

/// A copy is made in order to be changed, so it starts afresh.
impl Clone for Cache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// The identity of one plan node in this process.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RelId(u64);

impl Rel {
    /// A plan node. Nothing is checked.
    pub fn new(kind: RelKind) -> Self {
        Self::assemble(kind, NodeInfo::new(), None)
    }

    fn assemble(kind: RelKind, info: NodeInfo, annotations: Option<Arc<Annotations>>) -> Self {
        let output = output_of(&kind);
        Self(Arc::new(Node { kind, output, info, annotations, cache: Cache::default() }))
    }

    /// Another operator with this node's origin, tags, hints, traits and algorithm. Nothing is
    /// checked.
    pub fn with_kind(&self, kind: RelKind) -> Self {
        Self::assemble(kind, self.0.info.clone(), self.0.annotations.clone())
    }

    /// What this operator is.
    pub fn kind(&self) -> &RelKind {
        &self.0.kind
    }

    /// Its output columns.
    pub fn output(&self) -> &[Attribute] {
        &self.0.output
    }

    /// The types of its output columns.
    pub fn row_type(&self) -> Vec<DataType> {
        self.output().iter().map(|column| column.ty).collect()
    }

    /// An id that this node shares with its clones and with no other.
    pub fn id(&self) -> RelId {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        *self.0.cache.id.get_or_init(|| RelId(NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    /// The text that it came from.
    pub fn origin(&self) -> Origin {
        self.0.info.origin
    }

    /// The same plan with another origin.
    pub fn with_origin(mut self, origin: Origin) -> Self {
        self.edit().info.origin = origin;
        self
    }

    /// The hints on this operator.
    pub fn hints(&self) -> &[Hint] {
        self.0.annotations.as_ref().map_or(&[], |annotations| &annotations.hints)
    }

    /// The same operator with these hints in place of its own.
    pub fn with_hints(self, hints: Vec<Hint>) -> Self {
        self.annotate(|annotations| annotations.hints = hints)
    }

    /// How this operator is executed, if that was chosen.
    pub fn algorithm(&self) -> Option<Algorithm> {
        self.0.annotations.as_ref()?.algorithm
    }

    /// The same operator, executed by `algorithm`. Nothing is checked.
    pub fn with_algorithm(self, algorithm: Algorithm) -> Self {
        self.annotate(|annotations| annotations.algorithm = Some(algorithm))
    }

    /// The traits that were declared with [`with_traits`](Self::with_traits) or, if none were,
    /// those that the operator gives by itself: a sort's order, an exchange's distribution.
    pub fn trait_set(&self) -> TraitSet {
        if let Some(traits) = self.declared_traits() {
            return traits.clone();
        }
        let mut traits = TraitSet::default();
        match self.kind() {
            RelKind::Sort(sort) => traits.collation = Collation::of_keys(&sort.keys),
            RelKind::Exchange(exchange) => traits.distribution = exchange.distribution.clone(),
            _ => {}
        }
        if self.algorithm().is_some() || matches!(self.kind(), RelKind::Exchange(_)) {
            traits.convention = Convention::Physical;
        }
        traits
    }

    pub(crate) fn declared_traits(&self) -> Option<&TraitSet> {
        self.0.annotations.as_ref()?.traits.as_ref()
    }

    /// The same operator, declared to have `traits`. Copies keep the claim; nothing checks it.
    pub fn with_traits(self, traits: TraitSet) -> Self {
        self.annotate(|annotations| annotations.traits = Some(traits))
    }

    /// The same operator without an algorithm or declared traits.
    pub(super) fn without_physical(self) -> Self {
        self.annotate(|annotations| (annotations.traits, annotations.algorithm) = (None, None))
    }

    fn annotate(mut self, change: impl FnOnce(&mut Annotations)) -> Self {
        let mut annotations = self.0.annotations.as_deref().cloned().unwrap_or_default();
        change(&mut annotations);
        let annotations = (annotations != Annotations::default()).then(|| Arc::new(annotations));
        if annotations != self.0.annotations {
            self.edit().annotations = annotations;
        }
        self
    }

    /// The node, unshared and with nothing cached.
    fn edit(&mut self) -> &mut Node {
        let node = Arc::make_mut(&mut self.0);
        (node.info, node.cache) = (node.info.clone(), Cache::default());
        node
    }

    /// Whether the plan calls a volatile or an undeclared function anywhere, or has an engine's
    /// operator that is not deterministic.
    pub fn is_volatile(&self) -> bool {
        self.tree_pattern_bits().contains_any([pattern::VOLATILE, pattern::UNDECLARED])
    }

    pub(super) fn free_cache(&self) -> &OnceLock<Box<[Attribute]>> {
        &self.0.cache.free
    }

    pub(super) fn canonical_cache(&self) -> &OnceLock<Rel> {
        &self.0.cache.canonical
    }

    /// The node's address: a key for memo tables, valid while the node lives.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }
}

impl TreeNode for Rel {
    fn children(&self) -> impl DoubleEndedIterator<Item = &Self> + Clone {
        self.kind().inputs()
    }

    fn info(&self) -> &NodeInfo {
        &self.0.info
    }

    fn rebuild(&self, children: Vec<Self>, info: NodeInfo) -> Self {
        let mut kind = self.kind().clone();
        kind.inputs_mut().zip(children).for_each(|(slot, child)| *slot = child);
        Self::assemble(kind, info, self.0.annotations.clone())
    }

    fn node_patterns(&self) -> PatternBits {
        let physical = self.algorithm().is_some() || self.declared_traits().is_some();
        pattern::of_operator(self.kind())
            | pattern::when(physical, pattern::PHYSICAL)
            | pattern::when(!self.hints().is_empty(), pattern::HINT)
    }

    fn inner_patterns(&self) -> PatternBits {
        self.expressions().map(Rex::tree_pattern_bits).collect()
    }

    fn simple_string(&self) -> String {
        explain::label(self)
    }

    fn outline(&self) -> Outline {
        explain::outline(self, &|_| None)
    }
}

impl PartialEq for Rel {
    fn eq(&self, other: &Self) -> bool {
        self.ptr_eq(other)
            || self.0.annotations == other.0.annotations && grow(|| self.kind() == other.kind())
    }
}

impl fmt::Debug for Rel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        grow(|| self.kind().fmt(f))?;
        self.0.annotations.as_ref().map_or(Ok(()), |annotations| write!(f, " {annotations:?}"))
    }
}

/// The [`tree_string`](TreeNode::tree_string).
impl fmt::Display for Rel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tree_string())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let empty = RelKind::Values(Values { columns: Vec::new(), rows: Vec::new() });
        let kind = std::mem::replace(&mut self.kind, empty);
        grow(|| drop(kind));
    }
}

fn output_of(kind: &RelKind) -> Arc<[Attribute]> {
    fn attributes<T>(named: &[Named<T>]) -> impl Iterator<Item = Attribute> {
        named.iter().map(|named| named.attribute.clone())
    }
    fn padded(input: &Rel, pad: bool) -> impl Iterator<Item = Attribute> {
        input
            .output()
            .iter()
            .map(move |column| column.clone().with_nullable(column.nullable || pad))
    }
    match kind {
        RelKind::Scan(scan) => match &scan.pushed.projection {
            Some(kept) => kept.iter().filter_map(|at| scan.columns.get(*at)).cloned().collect(),
            None => scan.columns.as_slice().into(),
        },
        RelKind::Exchange(exchange) => exchange.input.0.output.clone(),
        RelKind::Values(values) => values.columns.as_slice().into(),
        RelKind::SetOp(set) => set.columns.as_slice().into(),
        RelKind::CteRef(cte) => cte.columns.as_slice().into(),
        RelKind::Recursive(recursive) => recursive.columns.as_slice().into(),
        RelKind::TableFunction(function) => function.columns.as_slice().into(),
        RelKind::Extension(extension) => extension.columns.as_slice().into(),
        RelKind::Filter(filter) => filter.input.0.output.clone(),
        RelKind::Sort(sort) => sort.input.0.output.clone(),
        RelKind::With(with) => with.body.0.output.clone(),
        RelKind::Project(project) => attributes(&project.columns).collect(),
        RelKind::Aggregate(aggregate) => {
            attributes(&aggregate.keys).chain(attributes(&aggregate.calls)).collect()
        }
        RelKind::Window(window) => {
            padded(&window.input, false).chain(attributes(&window.calls)).collect()
        }
        RelKind::Join(join) | RelKind::Correlate(join) => match join.kind {
            JoinKind::Semi | JoinKind::Anti => join.left.0.output.clone(),
            kind => padded(&join.left, matches!(kind, JoinKind::Right | JoinKind::Full))
                .chain(padded(&join.right, matches!(kind, JoinKind::Left | JoinKind::Full)))
                .collect(),
        },
    }
}
