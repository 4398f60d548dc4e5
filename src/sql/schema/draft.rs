//! Tables while later statements may still change them. A constraint names columns by identity, so
//! it survives their renaming.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Path;
use super::label::Label;
use super::view_text::View;
use crate::plan::{Attribute, Cautions, DataType, ExprId, Rex};
use crate::sql::Dialect;
use crate::sql::names::{invalid, unknown};
use crate::tree::Origin;
use crate::{Error, Result};

/// Identifies a table, whose name and position may change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct DraftId(pub(super) usize);

#[derive(Debug, Clone, Default)]
pub(super) struct Draft {
    pub(super) id: DraftId,
    pub(super) path: Path,
    pub(super) columns: Vec<Attribute>,
    /// What each column's type and formula depend on.
    pub(super) needs: FxHashMap<ExprId, Needs>,
    /// Its columns are the fields of a composite type.
    pub(super) is_typed: bool,
    pub(super) enforces: Enforces,
    /// That of its new string columns.
    pub(super) collation: Option<String>,
    /// Its rows are stored under a number, so that a primary key need not identify them.
    pub(super) has_rowid: bool,
    /// Each column holds only values of its type.
    pub(super) is_strict: bool,
    /// Where it got a column that `*` leaves out.
    pub(super) invisible: Option<Origin>,
    pub(super) constraints: Vec<(Label, Constraint)>,
    /// Its partitions, or the tables that inherit from it. Some may have been dropped.
    pub(super) children: Vec<DraftId>,
    pub(super) is_partitioned: bool,
    /// It has an index made with ONLY, which holds no more than its partitions' own do.
    pub(super) has_lone_index: bool,
    /// It is a materialized view.
    pub(super) is_view: bool,
    /// The query of one.
    pub(super) definition: Option<View>,
    /// CASCADE may have reached it, or it may never have been made.
    pub(super) may_be_dropped: bool,
    /// Why its columns are not known.
    pub(super) ignored: Option<Error>,
    /// A scan may not see every row, so a foreign key to it promises no match.
    pub(super) has_row_security: bool,
    /// The triggers that enforce foreign keys were off, and enabling them checks no row.
    pub(super) lacked_triggers: bool,
    /// A trigger or rule may keep a row whose parent is deleted.
    pub(super) may_skip_deletes: bool,
    /// They stay even if what they are about is dropped, which only costs witnesses.
    pub(super) cautions: Vec<Caution>,
}

/// What a type or a column's definition depends on.
#[derive(Debug, Clone, Default)]
pub(super) struct Needs {
    /// The words in it. CASCADE drops it with what they name.
    pub(super) words: Vec<String>,
    /// The positions in `Script::domains` of the domains whose constraints it has, its own last.
    pub(super) domains: Vec<usize>,
    /// Whether it is or holds a domain, or has a modifier that its [`DataType`] does not show.
    pub(super) is_finer: bool,
    /// The type as written, in upper case, where that says more than its [`DataType`].
    pub(super) type_name: String,
    /// A string type without its collation, where its table may give it another.
    pub(super) uncollated: Option<DataType>,
    /// The length of a CHAR.
    pub(super) padded: Option<u32>,
}

impl Needs {
    pub(super) fn has(&self, name: &str) -> bool {
        self.words.iter().any(|word| word.eq_ignore_ascii_case(name))
    }
}

/// Which constraints a kind of table enforces.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Enforces {
    Nothing,
    NotNull,
    /// All but foreign keys.
    Keys,
    #[default]
    All,
}

/// A declaration that no proof uses, but that a witness must not break. See [`Cautions`].
#[derive(Debug, Clone)]
pub(super) enum Caution {
    Apart(Vec<ExprId>),
    Restricted(ExprId),
    /// What a restricted column is generated as.
    Formula(ExprId, Rex),
    Identity,
    Opaque,
}

#[derive(Debug, Clone)]
pub(super) enum Constraint {
    Unique {
        columns: Vec<ExprId>,
        primary: bool,
        /// Further columns of its index, with any of which it is dropped.
        included: Vec<ExprId>,
    },
    /// Without `referenced`, it references the primary key.
    Foreign {
        columns: Vec<ExprId>,
        table: Path,
        referenced: Vec<Arc<str>>,
        /// ON DELETE CASCADE.
        cascades: bool,
        at: Origin,
    },
    Check(Rex),
    /// A NOT NULL that has a name, by which it can be dropped, or that is not enforced.
    NotNull(ExprId),
    /// It promises nothing, but holds its name.
    Unused,
}

impl Constraint {
    pub(super) fn is_key(&self, key: &[ExprId], rest: &[ExprId]) -> bool {
        matches!(self, Self::Unique { columns, included, .. } if columns == key && included == rest)
    }

    pub(super) fn reads(&self, id: ExprId) -> bool {
        match self {
            Self::Unique { columns, included, .. } => {
                columns.contains(&id) || included.contains(&id)
            }
            Self::Foreign { columns, .. } => columns.contains(&id),
            Self::NotNull(column) => *column == id,
            Self::Unused => false,
            Self::Check(condition) => condition.references().contains(id),
        }
    }
}

impl Draft {
    /// Its query, if it is a materialized view.
    pub(super) fn stored_query(&self) -> Option<View> {
        let view = self.definition.clone().filter(|_| self.ignored.is_none())?;
        let doubt = || View::ignored(invalid("it may have been dropped", Origin::UNKNOWN));
        Some(if self.may_be_dropped { doubt() } else { view })
    }

    pub(super) fn name(&self) -> &Arc<str> {
        &self.path[self.path.len() - 1]
    }

    pub(super) fn position(&self, name: &str, dialect: Dialect, at: Origin) -> Result<usize> {
        let exact = self.columns.iter().position(|column| *column.name == *name);
        exact
            .or_else(|| {
                self.columns.iter().position(|column| dialect.same_name(&column.name, name))
            })
            .ok_or_else(|| {
                unknown("column", name, self.columns.iter().map(|column| &*column.name), at)
            })
    }

    pub(super) fn set_nullable(&mut self, name: &str, nullable: bool, dialect: Dialect) {
        if let Ok(position) = self.position(name, dialect, Origin::UNKNOWN) {
            self.columns[position].nullable = nullable;
        }
    }

    /// The names of the columns that are NOT NULL.
    pub(super) fn required_columns(&self) -> FxHashSet<Arc<str>> {
        self.columns.iter().filter(|it| !it.nullable).map(|column| column.name.clone()).collect()
    }

    /// Stops trusting some constraints, and counts them.
    pub(super) fn forget(&mut self, test: impl Fn(&Label, &Constraint) -> bool) -> usize {
        let mut count = 0;
        for (_, constraint) in self.constraints.iter_mut().filter(|(label, it)| test(label, it)) {
            match std::mem::replace(constraint, Constraint::Unused) {
                Constraint::Unused => continue,
                Constraint::NotNull(id) => {
                    self.columns.iter_mut().for_each(|column| column.nullable |= column.id == id)
                }
                _ => {}
            }
            count += 1;
        }
        count
    }

    /// Whether a column may depend on something of this name.
    pub(super) fn needs(&self, name: &str) -> bool {
        self.columns.iter().filter_map(|column| self.needs.get(&column.id)).any(|it| it.has(name))
    }

    pub(super) fn rename_need(&mut self, old: &str, new: &str) {
        self.needs.values_mut().filter(|it| it.has(old)).for_each(|it| it.words.push(new.into()));
    }

    /// The names of those of its columns that have these identities.
    pub(super) fn names(&self, ids: &[ExprId]) -> FxHashSet<&str> {
        self.columns.iter().filter(|it| ids.contains(&it.id)).map(|it| &*it.name).collect()
    }

    pub(super) fn positions(&self, ids: &[ExprId]) -> Vec<usize> {
        ids.iter()
            .filter_map(|id| self.columns.iter().position(|column| column.id == *id))
            .collect()
    }

    pub(super) fn cautions(&self) -> Cautions {
        let mut cautions = Cautions::default();
        for caution in &self.cautions {
            match caution {
                Caution::Apart(ids) => cautions.apart.push(self.positions(ids)),
                Caution::Restricted(id) => cautions.restricted.extend(self.positions(&[*id])),
                Caution::Formula(..) => {}
                Caution::Identity => cautions.has_identity = true,
                Caution::Opaque => cautions.opaque = true,
            }
        }
        cautions
    }

    /// Whether the columns of its primary key may hold NULL.
    pub(super) fn has_lax_key(&self) -> bool {
        self.has_rowid && !self.is_strict
    }

    pub(super) fn formula(&self, column: ExprId) -> Option<(Vec<Attribute>, Rex)> {
        self.cautions.iter().find_map(|caution| match caution {
            Caution::Formula(id, it) if *id == column => Some((self.columns.clone(), it.clone())),
            _ => None,
        })
    }

    pub(super) fn primary_key(&self) -> Option<Vec<usize>> {
        self.constraints.iter().find_map(|(_, constraint)| match constraint {
            Constraint::Unique { columns, primary: true, .. } => Some(self.positions(columns)),
            _ => None,
        })
    }
}

/// The warning that a declaration is not used, from the error that reading it gave.
pub(super) fn ignored(what: &str, cause: Error) -> Error {
    invalid(format!("this {what} is ignored: {cause}"), cause.origin())
}
