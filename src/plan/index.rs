//! A table's indexes. They steer costs, and no proof or rewrite may rest on one.

use super::{Attribute, DataType, Op, Rex, SortKey, Value};
use crate::tree::TreeNode;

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
        Self { method, columns, keys, included: Vec::new(), condition: None }
    }
}

impl Rex {
    /// The expression as it is compared with an index's: without the casts that an engine makes anyway,
    /// and that it spells out when it prints an index.
    pub(crate) fn without_plain_casts(&self) -> Self {
        self.transform_up(|rex| {
            let ([operand], to) = (rex.as_call(Op::Cast)?, rex.ty()) else { return None };
            match operand.as_literal() {
                Some(text @ Value::String(_)) if to.is_opaque() || to == DataType::VARCHAR => Some(
                    Self::literal(text.clone(), if to.is_string() { DataType::TEXT } else { to }),
                ),
                _ => (operand.ty().is_string() && to == DataType::TEXT).then(|| operand.clone()),
            }
        })
    }
}
