//! Named columns.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::DataType;

/// The identity of a column. Its number depends on what else the process did, so nothing that is
/// printed may depend on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExprId(u64);

impl ExprId {
    /// An id that no other column has.
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// Fresh ids count up from zero and never get this far.
    const FIRST_ORDINAL: u64 = 1 << 63;

    /// The id of the n-th column of a canonical plan.
    pub(super) fn ordinal(number: u64) -> Self {
        Self(Self::FIRST_ORDINAL + number)
    }

    pub(super) fn as_ordinal(self) -> Option<u64> {
        self.0.checked_sub(Self::FIRST_ORDINAL)
    }
}

/// A column of an operator's output. Only `id` identifies it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Attribute {
    /// The column's identity.
    pub id: ExprId,
    /// The user's name for it; empty for a computed column that was given none.
    pub name: Arc<str>,
    /// Its type.
    pub ty: DataType,
    /// False if it is known never to be NULL. For display: the optimizer derives its own facts.
    pub nullable: bool,
}

impl Attribute {
    /// A nullable column with a fresh id.
    pub fn new(name: impl Into<Arc<str>>, ty: DataType) -> Self {
        Self { id: ExprId::fresh(), name: name.into(), ty, nullable: true }
    }

    /// The same column with the given nullability.
    pub fn with_nullable(self, nullable: bool) -> Self {
        Self { nullable, ..self }
    }

    /// A column like this one with a fresh id.
    pub fn new_instance(&self) -> Self {
        Self { id: ExprId::fresh(), ..self.clone() }
    }
}

/// A computation and the output column that holds its result.
#[derive(Debug, Clone, PartialEq)]
pub struct Named<T> {
    /// The output column. A column that merely passes through may keep its id.
    pub attribute: Attribute,
    /// What is computed.
    pub value: T,
}
