//! Row expressions.

use std::sync::Arc;

use super::{Attribute, DataType, Op, Rel, Value};
use crate::tree::Origin;

/// An immutable, typed row expression. Cloning shares it.
#[derive(Debug, Clone)]
pub struct Rex(Arc<Node>);

#[derive(Debug, Clone)]
struct Node {
    kind: RexKind,
    ty: DataType,
    origin: Origin,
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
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
        Self(Arc::new(Node { kind, ty, origin: Origin::UNKNOWN }))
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

    /// The text that it came from.
    pub fn origin(&self) -> Origin {
        self.0.origin
    }

    /// The same expression with another origin.
    pub fn with_origin(mut self, origin: Origin) -> Self {
        Arc::make_mut(&mut self.0).origin = origin;
        self
    }

    /// The node's address: a key for memo tables, valid while the node lives.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }
}

impl PartialEq for Rex {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.ty() == other.ty() && self.kind() == other.kind())
    }
}
