//! A table's indexes. They steer costs, and no proof or rewrite may rest on one.

use super::{Attribute, DataType, Op, Rex, RexKind, SortKey};
use crate::tree::TreeNode;
use crate::tree::grow;

/// An index of a table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Index {
    /// How it finds rows.
    pub method: IndexMethod,
    /// What stands for each column of the table in the expressions below.
    pub columns: Vec<Attribute>,
    /// The indexed columns and expressions. Only an ordered index heeds their directions.
    pub keys: Vec<SortKey>,
    /// The positions of further columns that it holds.
    pub included: Vec<usize>,
    /// The condition of a partial index.
    pub condition: Option<Rex>,
    /// Whether it is unique, but no key. A witness respects it in place of the stricter caution.
    pub(crate) is_unique: bool,
}

/// How an index finds rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum IndexMethod {
    /// By equalities on its first keys and a range on the next, in the order of the keys: a B-tree.
    Ordered,
    /// By an equality.
    Hash,
    /// By what a value contains or overlaps, as GIN and GiST do.
    Inverted,
}

impl Index {
    /// An index of all rows, whose `keys` read `columns`.
    pub fn new(method: IndexMethod, columns: Vec<Attribute>, keys: Vec<SortKey>) -> Self {
        Self { method, columns, keys, included: Vec::new(), condition: None, is_unique: false }
    }

    /// One of its expressions, over a scan's `columns` in place of its own.
    pub(crate) fn over(&self, columns: &[Attribute], rex: &Rex) -> Rex {
        rex.transform_up(|node| {
            let id = node.as_column()?.id;
            columns.get(self.columns.iter().position(|own| own.id == id)?).map(Rex::column)
        })
    }
}

impl Rex {
    /// The operand of a cast that an engine makes anyway, and spells out when it prints an index: that of
    /// a quoted string, or of a string to TEXT. Any other expression stays.
    pub(crate) fn without_plain_cast(&self) -> &Self {
        let Some([operand]) = self.as_call(Op::Cast) else { return self };
        let (is_quoted, to) = (operand.as_literal().is_some(), self.ty());
        let is_plain =
            to == DataType::TEXT || (is_quoted && (to.is_opaque() || to == DataType::VARCHAR));
        if is_plain && operand.ty().is_string() { operand } else { self }
    }

    /// Whether an engine that seeks an index takes two expressions for the same.
    pub(crate) fn is_indexed_as(&self, other: &Self) -> bool {
        match (self.without_plain_cast().kind(), other.without_plain_cast().kind()) {
            (RexKind::Column(a), RexKind::Column(b)) => a.id == b.id,
            (RexKind::Call(op, own), RexKind::Call(theirs, operands)) => {
                (op, own.len()) == (theirs, operands.len())
                    && (*op != Op::Cast || self.ty() == other.ty())
                    && own.iter().zip(operands).all(|(a, b)| grow(|| a.is_indexed_as(b)))
            }
            (a, b) => a == b,
        }
    }
}
