//! Sets of columns, compared by id and listed in the order in which they were added.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Attribute, ExprId};

/// A set of attributes. Names, types and order play no part in membership or equality.
#[derive(Debug, Clone, Default)]
pub struct AttributeSet(IndexMap<ExprId, Attribute, FxBuildHasher>);

impl AttributeSet {
    /// Whether the set holds the column with this id.
    pub fn contains(&self, id: ExprId) -> bool {
        self.0.contains_key(&id)
    }

    /// Adds a column, and says whether it is new.
    pub fn insert(&mut self, attribute: &Attribute) -> bool {
        let before = self.len();
        self.0.entry(attribute.id).or_insert_with(|| attribute.clone());
        self.len() > before
    }

    /// The number of columns.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no column.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The columns, in the order in which they were added.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Attribute> + Clone {
        self.0.values()
    }

    /// Whether `other` holds every column of this set.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.keys().all(|id| other.contains(*id))
    }

    /// The columns that `other` lacks.
    pub fn difference(&self, other: &Self) -> Self {
        self.iter().filter(|column| !other.contains(column.id)).collect()
    }

    /// The columns that `other` holds too.
    pub fn intersection(&self, other: &Self) -> Self {
        self.iter().filter(|column| other.contains(column.id)).collect()
    }

    /// The columns of either set.
    pub fn union(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }
}

impl PartialEq for AttributeSet {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.is_subset(other)
    }
}

impl Eq for AttributeSet {}

impl<'a> Extend<&'a Attribute> for AttributeSet {
    fn extend<I: IntoIterator<Item = &'a Attribute>>(&mut self, attributes: I) {
        for attribute in attributes {
            self.insert(attribute);
        }
    }
}

impl<'a> FromIterator<&'a Attribute> for AttributeSet {
    fn from_iter<I: IntoIterator<Item = &'a Attribute>>(attributes: I) -> Self {
        let mut set = Self::default();
        set.extend(attributes);
        set
    }
}
