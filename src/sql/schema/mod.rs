//! A catalog that is read from DDL.

mod alter;
mod block;
mod change;
mod column;
mod ddl;
mod domain;
mod draft;
mod drop;
mod family;
mod index;
mod label;
mod reader;
mod routine;
mod search;
mod statistics;
mod table;
mod view;

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::view::View;
use super::Dialect;
use super::names::is_default_schema;
use crate::plan::{Catalog, Cautions, Declaration, Rel, Table};
use crate::{Error, Result};

/// The parts of a qualified name.
type Path = Vec<Arc<str>>;

/// The tables, views and functions that a DDL script declares.
///
/// ```
/// use isoplan::sql::{Dialect, Schema};
///
/// let ddl = "CREATE TABLE pet (id int, name text); ALTER TABLE pet ADD PRIMARY KEY (id);";
/// let schema = Schema::from_ddl(ddl, Dialect::Postgres)?;
/// assert_eq!(schema.tables()[0].unique, [[0]]);
/// # Ok::<(), isoplan::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Schema {
    dialect: Dialect,
    tables: Vec<Arc<Table>>,
    /// The position of each table.
    positions: Names<usize>,
    views: Names<View>,
    functions: Names<Declaration>,
    warnings: Vec<Error>,
}

impl Schema {
    /// Reads a script such as `pg_dump --schema-only`, DuckDB's `EXPORT DATABASE` or Spark's
    /// `SHOW CREATE TABLE` writes. Statements that bear on no query's result are skipped.
    ///
    /// # Errors
    /// If a statement that defines or changes a table's columns cannot be read. A constraint that
    /// cannot be used is only one of the [`warnings`](Self::warnings).
    pub fn from_ddl(ddl: &str, dialect: Dialect) -> Result<Self> {
        ddl::read(ddl, dialect)
    }

    /// The tables, each after those that its foreign keys reference, as far as cycles allow.
    pub fn tables(&self) -> &[Arc<Table>] {
        &self.tables
    }

    /// The declarations that were not understood, and of which nothing is assumed.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// The same schema without keys, foreign keys and CHECKs. NOT NULL stays.
    #[must_use]
    pub fn without_constraints(&self) -> Self {
        let mut schema = self.clone();
        for table in schema.tables.iter_mut().map(Arc::make_mut) {
            table.unique.clear();
            table.foreign_keys.clear();
            table.checks.clear();
            table.cautions =
                Cautions { restricted: table.cautions.restricted.clone(), ..Cautions::default() };
        }
        schema
    }

    /// The same schema with the statistics that a JSON text gives.
    ///
    /// # Errors
    /// If the text is not in the format, or names a table or column that the schema lacks.
    pub fn with_statistics(&self, json: &str) -> Result<Self> {
        let mut schema = self.clone();
        statistics::read(json, &mut schema)?;
        Ok(schema)
    }
}

impl Catalog for Schema {
    fn table(&self, name: &[&str]) -> Option<Arc<Table>> {
        // A view in the default schema hides a table of its name in another.
        let (rank, at) = self.positions.find(name, self.dialect)?;
        let is_hidden = self.views.find(name, self.dialect).is_some_and(|(other, _)| other <= rank);
        (!is_hidden).then(|| self.tables[self.positions.entries[at].1].clone())
    }

    fn view(&self, name: &[&str]) -> Option<Result<Rel>> {
        view::plan(self, name)
    }

    fn function(&self, name: &[&str]) -> Option<Declaration> {
        self.functions.get(name, self.dialect).cloned()
    }

    fn names(&self) -> Vec<String> {
        let views = self.views.entries.iter().map(|(name, _)| name);
        self.tables
            .iter()
            .map(|table| &table.name)
            .chain(views)
            .map(|name| name.join("."))
            .collect()
    }
}

/// Things under qualified names, in the order of their definition.
#[derive(Debug, Clone)]
struct Names<T> {
    entries: Vec<(Path, T)>,
    /// The entries for each last part of a name, in lower case.
    index: FxHashMap<String, Vec<usize>>,
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), index: FxHashMap::default() }
    }
}

impl<T> Index<usize> for Names<T> {
    type Output = T;

    fn index(&self, at: usize) -> &T {
        &self.entries[at].1
    }
}

impl<T> IndexMut<usize> for Names<T> {
    fn index_mut(&mut self, at: usize) -> &mut T {
        &mut self.entries[at].1
    }
}

impl<T> Names<T> {
    /// Matches of this rank or lower are the same name, spelled with or without the default schema.
    const SAME: u8 = 1;

    fn push(&mut self, name: Path, value: T) {
        let key = name.last().map(|last| last.to_ascii_lowercase()).unwrap_or_default();
        self.index.entry(key).or_default().push(self.entries.len());
        self.entries.push((name, value));
    }

    fn remove(&mut self, at: usize) -> (Path, T) {
        for positions in self.index.values_mut() {
            positions.retain(|position| *position != at);
            positions.iter_mut().for_each(|position| *position -= usize::from(*position > at));
        }
        self.entries.remove(at)
    }

    /// Removes the entries whose names pass a test, and gives those names.
    fn remove_where(&mut self, test: impl Fn(&Path) -> bool) -> Vec<Path> {
        let mut removed = Vec::new();
        for (name, value) in std::mem::take(self).entries {
            if test(&name) { removed.push(name) } else { self.push(name, value) }
        }
        removed
    }

    /// How many entries, in any schema, have this name in any case.
    fn namesakes(&self, name: &str) -> usize {
        self.index.get(&name.to_ascii_lowercase()).map_or(0, Vec::len)
    }

    /// The one best match, and its rank: the full name, the name in the default schema, or the
    /// end of a name in some other schema.
    fn find(&self, name: &[impl AsRef<str>], dialect: Dialect) -> Option<(u8, usize)> {
        if self.entries.is_empty() {
            return None;
        }
        let rank = |own: &Path| {
            let shared = own.len().min(name.len());
            let ends_alike = own
                .iter()
                .rev()
                .zip(name.iter().rev())
                .all(|(a, b)| dialect.same_name(a, b.as_ref()));
            let own_rest = own.len().checked_sub(shared + 1).map(|at| &*own[at]);
            let given_rest = name.len().checked_sub(shared + 1).map(|at| name[at].as_ref());
            match (own_rest, given_rest) {
                _ if !ends_alike => None,
                (None, None) => Some(0),
                (Some(schema), _) | (_, Some(schema)) if is_default_schema(schema) => {
                    Some(Self::SAME)
                }
                (Some(_), _) => Some(2),
                // What precedes a schema's name is a database.
                (None, Some(_)) => (shared > 1).then_some(2),
            }
        };
        let candidates = self.index.get(&name.last()?.as_ref().to_ascii_lowercase())?;
        let ranked = candidates.iter().filter_map(|at| Some((rank(&self.entries[*at].0)?, *at)));
        let best = ranked.clone().min()?;
        (ranked.filter(|(rank, _)| *rank == best.0).count() == 1).then_some(best)
    }

    /// The entry that a new definition of this name would replace.
    fn same(&self, name: &Path, dialect: Dialect) -> Option<usize> {
        self.find(name, dialect).filter(|(rank, _)| *rank <= Self::SAME).map(|(_, at)| at)
    }

    fn get(&self, name: &[impl AsRef<str>], dialect: Dialect) -> Option<&T> {
        self.find(name, dialect).map(|(_, at)| &self.entries[at].1)
    }
}
