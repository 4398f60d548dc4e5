//! Physical properties of an operator's output, and the algorithms that implement operators.
//!
//! Traits name columns by id, so they stay true when a projection reorders its input.

use super::trait_def::OwnTraits;
use super::{Direction, ExprId, NullDirection, RexKind, SortKey, Symbol, TraitDef};

/// How an operator is executed. It never changes the rows that the operator means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// A join that builds a hash table of its right input on the equality keys.
    HashJoin,
    /// A join of inputs that are both sorted on the equality keys.
    MergeJoin,
    /// A join that tests every pair.
    NestedLoopJoin,
    /// An aggregate that keeps its groups in a hash table.
    HashAggregate,
    /// An aggregate whose input arrives with equal keys adjacent.
    StreamingAggregate,
    /// A sort that keeps only the rows within its limit.
    TopN,
    /// A sort whose input is in order already, so that it only skips and limits.
    Presorted,
}

/// Who can execute an operator.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Convention {
    /// Nobody has been chosen.
    #[default]
    Logical,
    /// Any engine that has isoplan's [`Algorithm`]s.
    Physical,
    /// The engine with this name.
    Engine(Symbol),
}

impl Convention {
    /// Whether an operator of this convention can stand where `required` is asked for.
    pub fn satisfies(self, required: Self) -> bool {
        required == Self::Logical || self == required
    }
}

/// The order of rows on one column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FieldCollation {
    /// The column.
    pub column: ExprId,
    /// The order of its values, among rows that agree on the fields before it.
    pub direction: Direction,
    /// Where its NULLs are.
    pub nulls: NullDirection,
}

impl FieldCollation {
    /// Whether rows in this order are also in the order `required`.
    pub fn satisfies(self, required: Self) -> bool {
        use Direction::*;
        let direction = self.direction == required.direction
            || matches!(
                (self.direction, required.direction),
                (StrictlyAscending, Ascending) | (StrictlyDescending, Descending) | (_, Clustered)
            );
        let nulls = required.nulls == NullDirection::Unspecified || self.nulls == required.nulls;
        self.column == required.column && direction && nulls
    }
}

/// The order of the rows in each partition; none if there are no fields.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Collation {
    /// The fields, most significant first.
    pub fields: Vec<FieldCollation>,
}

impl Collation {
    /// The order that sorting by `keys` gives, up to the first key that is no plain column.
    pub fn of_keys(keys: &[SortKey]) -> Self {
        let field = |key: &SortKey| {
            let RexKind::Column(column) = key.expr.kind() else { return None };
            let direction =
                if key.descending { Direction::Descending } else { Direction::Ascending };
            let nulls = if key.nulls_first { NullDirection::First } else { NullDirection::Last };
            Some(FieldCollation { column: column.id, direction, nulls })
        };
        Self { fields: keys.iter().map_while(field).collect() }
    }

    /// Whether rows in this order are also in the order `required`.
    pub fn satisfies(&self, required: &Self) -> bool {
        required.fields.len() <= self.fields.len()
            && self.fields.iter().zip(&required.fields).all(|(has, wants)| has.satisfies(*wants))
    }
}

/// How rows are spread over partitions.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Distribution {
    /// Nothing is known, or nothing is required.
    #[default]
    Any,
    /// All rows are in one partition.
    Single,
    /// A hash of these columns picks each row's partition.
    Hash(Vec<ExprId>),
    /// Every partition has all rows.
    Broadcast,
}

impl Distribution {
    /// Whether this meets `required`. To require a hash is to require that rows which agree on its
    /// columns share a partition: one partition does that, and so does a hash of some of them. The
    /// two sides of a join must in addition be hashed on matching columns.
    pub fn satisfies(&self, required: &Self) -> bool {
        match (self, required) {
            (_, Self::Any) | (Self::Single, Self::Hash(_)) => true,
            (Self::Hash(has), Self::Hash(wants)) => has.iter().all(|key| wants.contains(key)),
            _ => self == required,
        }
    }
}

/// The physical properties of an operator's output. The default promises and requires nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TraitSet {
    /// Who executes it.
    pub convention: Convention,
    /// The order of its rows.
    pub collation: Collation,
    /// Where its rows are.
    pub distribution: Distribution,
    pub(super) own: OwnTraits,
}

impl TraitSet {
    /// The set of these three traits.
    pub fn new(convention: Convention, collation: Collation, distribution: Distribution) -> Self {
        Self { convention, collation, distribution, own: OwnTraits::default() }
    }

    /// The same set with this value for a kind of trait that the user defines.
    #[must_use]
    pub fn with<T: TraitDef>(mut self, value: T) -> Self {
        self.own.set(value);
        self
    }

    /// Its value for a kind of trait that the user defines, which is the default if none was set.
    pub fn get<T: TraitDef>(&self) -> T {
        self.own.get()
    }

    /// Whether each trait satisfies its counterpart in `required`.
    pub fn satisfies(&self, required: &Self) -> bool {
        self.convention.satisfies(required.convention)
            && self.collation.satisfies(&required.collation)
            && self.distribution.satisfies(&required.distribution)
            && self.own.satisfy(&required.own)
    }
}
