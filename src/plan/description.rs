//! What is known of a type whose values isoplan does not compute with. The binder fills it in, and
//! later layers read these properties, never the name.

use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashSet;

use super::{DataType, Symbol};

/// See [`DataType::Other`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Description {
    /// The type as SQL spells it.
    pub name: Symbol,
    /// What `=` says of two values.
    pub equality: Equality,
    /// Whether the comparisons and sorting share one total order, in which only equal values tie.
    pub ordered: bool,
    /// What a value is made of.
    pub shape: Shape,
}

/// What `=` says of two values of a type. Each variant promises more than those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Equality {
    /// The type has no `=`, as PostgreSQL's JSON.
    Absent,
    /// Nothing is known, not even that a value equals itself.
    Unknown,
    /// It is the equivalence by which rows are grouped, but equal values may differ.
    Equivalence,
    /// No function can tell equal values apart.
    Identity,
}

/// What a value is made of.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Shape {
    /// Anything: it may be a row.
    Unknown,
    /// One value without parts.
    Scalar,
    /// A 128-bit identifier.
    Uuid,
    /// A network address.
    Address,
    /// A point in time, whose calendar fields depend on the session's time zone.
    Instant,
    /// A string that is padded with blanks, to this length if it has one.
    Padded(Option<u32>),
    /// A string under a collation, which carries over to the results of functions.
    Collated,
    /// A string under a collation that ignores case, with its greatest length in characters.
    Caseless(Option<u32>),
    /// An integer, a float or a string, whichever the row has, but mostly one like a value of this type.
    /// Numbers sort before strings. A cast to it reads a string that spells a number, unless that type is unknown.
    Dynamic(DataType),
    /// One of these labels, which are in order.
    Enum(Vec<Symbol>),
    /// Any number of elements.
    Array(DataType),
    /// Keys and their values.
    Map(DataType, DataType),
    /// Named fields; none are listed if they are not known.
    Row(Vec<(Symbol, DataType)>),
}

impl Description {
    /// The usual properties of a type of this shape.
    pub fn new(name: &str, shape: Shape) -> Self {
        let (equality, ordered) = match &shape {
            Shape::Uuid | Shape::Address | Shape::Instant | Shape::Enum(_) => {
                (Equality::Identity, true)
            }
            Shape::Padded(_) | Shape::Collated | Shape::Caseless(_) | Shape::Dynamic(_) => {
                (Equality::Equivalence, true)
            }
            // An array compares its NULL elements as values.
            Shape::Array(element) => (element.equality(), element.is_ordered()),
            _ => (Equality::Unknown, false),
        };
        Self { name: Symbol::new(name), equality, ordered, shape }
    }

    /// The same type, with this equality and a total order that agrees with it.
    #[must_use]
    pub fn ordered_with(self, equality: Equality) -> Self {
        Self { equality, ordered: true, ..self }
    }
}

/// Keeps the description for the life of the process.
impl From<Description> for DataType {
    fn from(description: Description) -> Self {
        static ALL: LazyLock<Mutex<FxHashSet<&Description>>> = LazyLock::new(Mutex::default);
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = all.get(&description).copied().unwrap_or_else(|| Box::leak(description.into()));
        all.insert(kept);
        Self::Other(kept)
    }
}
