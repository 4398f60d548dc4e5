//! Tables while later statements may still change them. A constraint names columns by identity, so
//! it survives their renaming.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::label::Label;
use super::view::View;
use super::{Names, Path, Schema};
use crate::plan::{Attribute, Cautions, Column, ExprId, ForeignKey, Rex, Table};
use crate::sql::Dialect;
use crate::sql::names::{invalid, unknown};
use crate::sql::types::is_collated;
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
    /// The words in each column's type and formula. CASCADE drops it with what they name.
    pub(super) needs: FxHashMap<ExprId, Vec<String>>,
    pub(super) constraints: Vec<(Label, Constraint)>,
    /// Its partitions, or the tables that inherit from it. Some may have been dropped.
    pub(super) children: Vec<DraftId>,
    pub(super) is_partitioned: bool,
    /// It has an index made with ONLY, which holds no more than its partitions' own do.
    pub(super) has_lone_index: bool,
    /// It is a materialized view.
    pub(super) is_view: bool,
    /// CASCADE may have reached it.
    pub(super) may_be_dropped: bool,
    /// Why its columns are not known.
    pub(super) ignored: Option<Error>,
    /// A scan may not see every row, so a foreign key to it promises no match.
    pub(super) has_row_security: bool,
    /// They stay even if what they are about is dropped, which only costs witnesses.
    pub(super) cautions: Vec<Caution>,
}

/// A declaration that no proof uses, but that a witness must not break. See [`Cautions`].
#[derive(Debug, Clone)]
pub(super) enum Caution {
    Apart(Vec<ExprId>),
    Restricted(ExprId),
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
        at: Origin,
    },
    Check(Rex),
    /// A NOT NULL with a name, by which it can be dropped.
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
        let words = self.columns.iter().filter_map(|column| self.needs.get(&column.id));
        words.flatten().any(|word| word.eq_ignore_ascii_case(name))
    }

    pub(super) fn rename_need(&mut self, old: &str, new: &str) {
        for words in self.needs.values_mut() {
            if words.iter().any(|word| word.eq_ignore_ascii_case(old)) {
                words.push(new.to_owned());
            }
        }
    }

    /// The names of those of its columns that have these identities.
    pub(super) fn names(&self, ids: &[ExprId]) -> FxHashSet<&str> {
        self.columns.iter().filter(|it| ids.contains(&it.id)).map(|it| &*it.name).collect()
    }

    fn positions(&self, ids: &[ExprId]) -> Vec<usize> {
        ids.iter()
            .filter_map(|id| self.columns.iter().position(|column| column.id == *id))
            .collect()
    }

    fn cautions(&self) -> Cautions {
        let mut cautions = Cautions::default();
        for caution in &self.cautions {
            match caution {
                Caution::Apart(ids) => cautions.apart.push(self.positions(ids)),
                Caution::Restricted(id) => cautions.restricted.extend(self.positions(&[*id])),
                Caution::Opaque => cautions.opaque = true,
            }
        }
        cautions
    }

    pub(super) fn primary_key(&self) -> Option<Vec<usize>> {
        self.constraints.iter().find_map(|(_, constraint)| match constraint {
            Constraint::Unique { columns, primary: true, .. } => Some(self.positions(columns)),
            _ => None,
        })
    }
}

/// Puts the drafts into the schema as tables, parents first.
pub(super) fn install(drafts: &Names<Draft>, schema: &mut Schema) {
    let mut tables = Vec::with_capacity(drafts.entries.len());
    let mut parents = vec![Vec::new(); drafts.entries.len()];
    let children: FxHashSet<DraftId> =
        drafts.entries.iter().flat_map(|(_, draft)| draft.children.iter().copied()).collect();
    for (position, ((name, draft), parents)) in drafts.entries.iter().zip(&mut parents).enumerate()
    {
        if let Some(warning) = &draft.ignored {
            schema.views.push(name.clone(), View::ignored(warning.clone()));
            tables.push(None);
            continue;
        }
        let heirs = drafts.heirs(position);
        let columns = draft.columns.iter().map(|column| {
            let is_required = |heir: &&Draft| {
                heir.columns.iter().any(|own| own.name == column.name && !own.nullable)
            };
            let nullable = column.nullable || !heirs.iter().all(is_required);
            Column::new(column.name.clone(), column.ty, nullable)
        });
        let mut table = Table::new(name.iter().cloned(), columns.collect());
        table.cautions = draft.cautions();
        // Its rows are also another table's, or another's are also its own.
        table.cautions.opaque |= !heirs.is_empty() || children.contains(&draft.id);
        for (_, constraint) in draft.constraints.iter().filter(|_| heirs.is_empty()) {
            match constraint {
                Constraint::Unique { columns, .. } => {
                    let key = draft.positions(columns);
                    // DuckDB's keys compare bytes, so they admit strings that a collation equates.
                    let ignores_collation = !schema.dialect.spec().ddl.keys_follow_collation
                        && key.iter().any(|at| is_collated(draft.columns[*at].ty));
                    if ignores_collation || !drafts.partitions_uphold(position, columns) {
                        table.cautions.apart.push(key);
                    } else if !table.unique.contains(&key) {
                        table.unique.push(key);
                    }
                }
                Constraint::NotNull(_) | Constraint::Unused => {}
                Constraint::Check(condition) => {
                    table.checks.push((draft.columns.clone(), condition.clone()))
                }
                Constraint::Foreign { columns, table: parent, referenced, at } => {
                    match reference(drafts, parent, referenced, columns.len(), schema.dialect, *at)
                    {
                        Ok((parent, _)) if drafts.entries[parent].1.has_row_security => {}
                        Ok((parent, referenced)) => {
                            parents.push(parent);
                            let name = drafts.entries[parent].0.clone();
                            table.foreign_keys.push(ForeignKey {
                                columns: draft.positions(columns),
                                table: name,
                                referenced,
                            });
                        }
                        Err(error) => schema.warnings.push(ignored("foreign key", error)),
                    }
                }
            }
        }
        tables.push(Some(Arc::new(table)));
    }
    (schema.tables, schema.positions) = Default::default();
    // A depth-first walk; a table is taken when it is entered, and listed when it is left.
    let mut path: Vec<(usize, Arc<Table>)> = Vec::new();
    for root in 0..tables.len() {
        path.extend(tables[root].take().map(|table| (root, table)));
        while let Some((at, table)) = path.pop() {
            match parents[at].iter().find_map(|parent| Some((*parent, tables[*parent].take()?))) {
                Some(parent) => path.extend([(at, table), parent]),
                None => {
                    schema.positions.push(table.name.clone(), schema.tables.len());
                    schema.tables.push(table);
                }
            }
        }
    }
}

/// The table and the columns that a foreign key references.
fn reference(
    drafts: &Names<Draft>,
    table: &Path,
    columns: &[Arc<str>],
    width: usize,
    dialect: Dialect,
    at: Origin,
) -> Result<(usize, Vec<usize>)> {
    let known = drafts.entries.iter().filter_map(|(name, _)| name.last()).map(|name| &**name);
    let (_, position) =
        drafts.find(table, dialect).ok_or_else(|| unknown("table", &table.join("."), known, at))?;
    let parent = &drafts.entries[position].1;
    let referenced = match columns {
        [] => parent.primary_key().unwrap_or_default(),
        _ => {
            columns.iter().map(|name| parent.position(name, dialect, at)).collect::<Result<_>>()?
        }
    };
    if referenced.len() != width {
        return Err(invalid(format!("it does not match a key of `{}`", table.join(".")), at));
    }
    Ok((position, referenced))
}

/// The warning that a declaration is not used, from the error that reading it gave.
pub(super) fn ignored(what: &str, cause: Error) -> Error {
    invalid(format!("this {what} is ignored: {cause}"), cause.origin())
}
