//! Tables while later statements may still change them. A constraint names columns by identity, so
//! it survives their renaming.

use std::sync::Arc;

use super::{Names, Path, Schema};
use crate::plan::{Attribute, Column, ExprId, ForeignKey, Rex, Table};
use crate::sql::Dialect;
use crate::sql::names::{invalid, unknown};
use crate::tree::Origin;
use crate::{Error, Result};

#[derive(Debug, Clone, Default)]
pub(super) struct Draft {
    pub(super) columns: Vec<Attribute>,
    /// Each with its name, if it was given one.
    pub(super) constraints: Vec<(Option<Arc<str>>, Constraint)>,
    /// A scan also reads the rows of tables that inherit from it, on which its constraints may fail.
    pub(super) has_children: bool,
    /// A scan may not see every row, so a foreign key to it promises no match.
    pub(super) has_row_security: bool,
}

#[derive(Debug, Clone)]
pub(super) enum Constraint {
    Unique {
        columns: Vec<ExprId>,
        primary: bool,
    },
    /// Without `referenced`, it references the primary key.
    Foreign {
        columns: Vec<ExprId>,
        table: Path,
        referenced: Vec<Arc<str>>,
        at: Origin,
    },
    Check(Rex),
}

impl Constraint {
    pub(super) fn reads(&self, id: ExprId) -> bool {
        match self {
            Self::Unique { columns, .. } | Self::Foreign { columns, .. } => columns.contains(&id),
            Self::Check(condition) => condition.references().contains(id),
        }
    }
}

impl Draft {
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

    fn positions(&self, ids: &[ExprId]) -> Vec<usize> {
        ids.iter()
            .filter_map(|id| self.columns.iter().position(|column| column.id == *id))
            .collect()
    }

    fn primary_key(&self) -> Option<Vec<usize>> {
        self.constraints.iter().find_map(|(_, constraint)| match constraint {
            Constraint::Unique { columns, primary: true } => Some(self.positions(columns)),
            _ => None,
        })
    }
}

/// Puts the drafts into the schema as tables, parents first.
pub(super) fn install(drafts: &Names<Draft>, schema: &mut Schema) {
    let mut tables = Vec::with_capacity(drafts.entries.len());
    let mut parents = vec![Vec::new(); drafts.entries.len()];
    for ((name, draft), parents) in drafts.entries.iter().zip(&mut parents) {
        let columns = draft
            .columns
            .iter()
            .map(|column| Column::new(column.name.clone(), column.ty, column.nullable));
        let mut table = Table::new(name.iter().cloned(), columns.collect());
        for (_, constraint) in draft.constraints.iter().filter(|_| !draft.has_children) {
            match constraint {
                Constraint::Unique { columns, .. } => {
                    let key = draft.positions(columns);
                    if !table.unique.contains(&key) {
                        table.unique.push(key);
                    }
                }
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
