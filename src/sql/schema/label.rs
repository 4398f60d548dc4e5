//! What is known of the name of a constraint or an index. The engine names those that the script
//! does not, so a statement that gives a name may mean any of several.

use std::sync::Arc;

use super::layout::Layout;
use crate::sql::Dialect;

/// PostgreSQL cuts a name to so many bytes, or a few less at a character's boundary.
const NAME_BYTES: usize = 63;

/// How much must be taken on trust to rely on a constraint.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trust {
    /// The engine enforces it at every statement.
    #[default]
    Enforced,
    /// It does, but has not looked at the older rows.
    NotValid,
    /// It is only declared.
    Claimed,
    /// It serves no proof, and only witnesses respect it.
    Never,
}

#[derive(Debug, Clone)]
pub(super) struct Label {
    /// The true name fits one of these.
    names: Vec<Name>,
    /// Whether CREATE INDEX made it.
    pub(super) is_index: bool,
    pub(super) trust: Trust,
    /// What its index holds.
    pub(super) layout: Option<Arc<Layout>>,
}

#[derive(Debug, Clone)]
enum Name {
    Given(Arc<str>),
    /// As in `pet_owner_key1`: the table's name at the time, columns, a suffix and a number.
    Generated {
        table: Arc<str>,
        suffix: &'static str,
    },
}

impl Label {
    pub(super) const INDEX: &str = "_idx";

    pub(super) fn new(given: Option<Arc<str>>, table: &Arc<str>, suffix: &'static str) -> Self {
        let name =
            given.map_or_else(|| Name::Generated { table: table.clone(), suffix }, Name::Given);
        Self {
            names: vec![name],
            is_index: suffix == Self::INDEX,
            trust: Trust::Enforced,
            layout: None,
        }
    }

    /// Whether it surely has this name.
    pub(super) fn is(&self, name: &str, dialect: Dialect) -> bool {
        matches!(&self.names[..], [Name::Given(own)] if dialect.same_name(own, name))
    }

    pub(super) fn may_be(&self, name: &str, dialect: Dialect) -> bool {
        self.names.iter().any(|own| match own {
            Name::Given(own) => dialect.same_name(cut(own), cut(name)),
            Name::Generated { table, suffix } => {
                // To make a name fit, the engine shortens the table's part of it.
                let may_be_shortened = name.len() > NAME_BYTES - 2 * size_of::<char>();
                let start = name.get(..table.len());
                has_suffix(name, suffix)
                    && (may_be_shortened || start.is_some_and(|it| dialect.same_name(it, table)))
            }
        })
    }

    pub(super) fn is_generated(&self) -> bool {
        self.names.iter().any(|name| matches!(name, Name::Generated { .. }))
    }

    /// Records that it may have the other's name instead.
    pub(super) fn merge(&mut self, other: Self) {
        self.names.extend(other.names);
    }

    /// Gives it a new name or, unless that is sure, one more that it may have.
    pub(super) fn rename(&mut self, new: &Arc<str>, is_sure: bool) {
        if is_sure {
            self.names.clear();
        }
        self.names.push(Name::Given(new.clone()));
    }
}

/// Whether a name ends as the generated ones of some kind do.
pub(super) fn has_suffix(name: &str, suffix: &str) -> bool {
    name.trim_end_matches(|c: char| c.is_ascii_digit()).to_ascii_lowercase().ends_with(suffix)
}

/// The part of a name that PostgreSQL keeps.
pub(super) fn cut(name: &str) -> &str {
    (0..=NAME_BYTES).rev().find_map(|end| name.get(..end)).unwrap_or(name)
}
