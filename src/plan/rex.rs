//! Row expressions.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Attribute, AttributeSet, DataType, Op, Rel, Value, pattern};
use crate::tree::{NodeInfo, Origin, PatternBits, TreeNode, grow};

/// An immutable, typed row expression. Cloning shares it.
///
/// Its traversals come from [`TreeNode`], whose children are its operands; they do not enter a
/// subquery's plan.
#[derive(Clone)]
pub struct Rex(Arc<Node>);

#[derive(Clone)]
struct Node {
    kind: RexKind,
    ty: DataType,
    info: NodeInfo,
}

/// What a row expression is.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum RexKind {
    /// A constant.
    Literal(Value),
    /// A column of the operator's input or, if it has none with this id, of an enclosing operator's.
    Column(Attribute),
    /// A query parameter: `$1` or `:name`. The n-th `?` is `?n`.
    Param(Arc<str>),
    /// An operator and its operands.
    Call(Op, Vec<Rex>),
    /// A subquery, with the operands that are compared to its rows.
    Subquery(SubqueryKind, Vec<Rex>, Rel),
}

/// How a subquery's rows become a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum SubqueryKind {
    /// The only column of the only row; NULL for no row and an error for several.
    Scalar,
    /// Whether there is a row.
    Exists,
    /// The OR, over its rows, of the comparison `operand op column`. IN is `Any(Op::Eq)`, which
    /// alone may have several operands; `op ALL` is the negation of the opposite comparison's `Any`.
    Any(Op),
}

impl Rex {
    /// An expression of the given type. Nothing is checked.
    pub fn new(kind: RexKind, ty: DataType) -> Self {
        Self(Arc::new(Node { kind, ty, info: NodeInfo::new() }))
    }

    /// A constant of the given type.
    pub fn literal(value: Value, ty: DataType) -> Self {
        Self::new(RexKind::Literal(value), ty)
    }

    /// TRUE or FALSE.
    pub fn boolean(value: bool) -> Self {
        Self::literal(Value::Boolean(value), DataType::Boolean)
    }

    /// A reference to a column.
    pub fn column(attribute: &Attribute) -> Self {
        Self::new(RexKind::Column(attribute.clone()), attribute.ty)
    }

    /// A call with the given result type. Nothing is checked.
    pub fn call(op: Op, args: Vec<Rex>, ty: DataType) -> Self {
        Self::new(RexKind::Call(op, args), ty)
    }

    /// The conjunction of any number of conditions.
    pub fn and(conditions: impl IntoIterator<Item = Rex>) -> Self {
        let mut conditions: Vec<Rex> = conditions.into_iter().collect();
        match conditions.len() {
            0 => Self::boolean(true),
            1 => conditions.swap_remove(0),
            _ => Self::call(Op::And, conditions, DataType::Boolean),
        }
    }

    /// What this expression is.
    pub fn kind(&self) -> &RexKind {
        &self.0.kind
    }

    /// The type of its value.
    pub fn ty(&self) -> DataType {
        self.0.ty
    }

    /// The operands of a call or of a subquery's comparison.
    pub fn operands(&self) -> &[Rex] {
        match self.kind() {
            RexKind::Call(_, operands) | RexKind::Subquery(_, operands, _) => operands,
            _ => &[],
        }
    }

    /// The constant that this is, if it is one.
    pub fn as_literal(&self) -> Option<&Value> {
        if let RexKind::Literal(value) = self.kind() { Some(value) } else { None }
    }

    /// The column that this is, if it is one.
    pub fn as_column(&self) -> Option<&Attribute> {
        if let RexKind::Column(column) = self.kind() { Some(column) } else { None }
    }

    /// The operands, if this is a call of `op`.
    pub fn as_call(&self, op: Op) -> Option<&[Rex]> {
        matches!(self.kind(), RexKind::Call(called, _) if *called == op).then(|| self.operands())
    }

    /// The plan, if this is a subquery.
    pub fn subquery(&self) -> Option<&Rel> {
        if let RexKind::Subquery(_, _, plan) = self.kind() { Some(plan) } else { None }
    }

    /// Whether this is the constant TRUE.
    pub fn is_true(&self) -> bool {
        self.as_literal() == Some(&Value::Boolean(true))
    }

    /// The conditions that this is the conjunction of, nested ANDs flattened; none for TRUE.
    pub fn conjuncts(&self) -> Vec<&Rex> {
        let (mut conjuncts, mut pending) = (Vec::new(), vec![self]);
        while let Some(next) = pending.pop() {
            match next.as_call(Op::And) {
                Some(operands) => pending.extend(operands.iter().rev()),
                None if next.is_true() => {}
                None => conjuncts.push(next),
            }
        }
        conjuncts
    }

    /// Whether it calls a volatile or an undeclared function anywhere, subqueries included.
    pub fn is_volatile(&self) -> bool {
        self.tree_pattern_bits().contains_any([pattern::VOLATILE, pattern::UNDECLARED])
    }

    /// Whether it holds a subquery.
    pub fn has_subquery(&self) -> bool {
        self.tree_pattern_bits().contains(pattern::SUBQUERY)
    }

    /// The columns that it reads, with those that its subqueries read from outside themselves.
    pub fn references(&self) -> AttributeSet {
        let mut references = AttributeSet::default();
        self.add_references(&mut references);
        references
    }

    pub(super) fn add_references(&self, references: &mut AttributeSet) {
        for node in self.preorder() {
            references.extend(node.as_column());
            references.extend(node.subquery().map_or(&[][..], |it| grow(|| it.free_attributes())));
        }
    }

    /// The text that it came from.
    pub fn origin(&self) -> Origin {
        self.0.info.origin
    }

    /// The same expression with another origin.
    pub fn with_origin(mut self, origin: Origin) -> Self {
        let node = Arc::make_mut(&mut self.0);
        // A clone has no marks, which a rule that reads origins could have set.
        node.info = node.info.clone();
        node.info.origin = origin;
        self
    }

    /// The node's address: a key for memo tables, valid while the node lives.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }
}

impl TreeNode for Rex {
    fn children(&self) -> impl DoubleEndedIterator<Item = &Self> + Clone {
        self.operands().iter()
    }

    fn info(&self) -> &NodeInfo {
        &self.0.info
    }

    fn rebuild(&self, children: Vec<Self>, info: NodeInfo) -> Self {
        let kind = match self.kind() {
            RexKind::Call(op, _) => RexKind::Call(*op, children),
            RexKind::Subquery(kind, _, plan) => RexKind::Subquery(*kind, children, plan.clone()),
            leaf => leaf.clone(),
        };
        Self(Arc::new(Node { kind, ty: self.ty(), info }))
    }

    fn node_patterns(&self) -> PatternBits {
        pattern::of_expression(self.kind())
    }

    fn inner_patterns(&self) -> PatternBits {
        self.subquery().map_or(PatternBits::NONE, Rel::tree_pattern_bits)
    }

    fn simple_string(&self) -> String {
        match self.kind() {
            RexKind::Call(op, _) => format!("{}: {}", op.name(), self.ty()),
            _ => format!("{self}: {}", self.ty()),
        }
    }
}

impl PartialEq for Rex {
    fn eq(&self, other: &Self) -> bool {
        self.ptr_eq(other) || (self.ty() == other.ty() && grow(|| self.kind() == other.kind()))
    }
}

impl Eq for Rex {}

/// A subquery's plan is left out of the hash.
impl Hash for Rex {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.kind() {
            RexKind::Literal(value) => value.hash(state),
            RexKind::Column(column) => column.id.hash(state),
            RexKind::Param(name) => name.hash(state),
            RexKind::Call(op, operands) => grow(|| (op, operands).hash(state)),
            RexKind::Subquery(kind, operands, _) => grow(|| (kind, operands).hash(state)),
        }
    }
}

impl fmt::Debug for Rex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        grow(|| self.kind().fmt(f))?;
        write!(f, ": {}", self.ty())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if matches!(self.kind, RexKind::Call(..) | RexKind::Subquery(..)) {
            let kind = std::mem::replace(&mut self.kind, RexKind::Literal(Value::Null));
            grow(|| drop(kind));
        }
    }
}
