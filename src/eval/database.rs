//! Small databases. A row gets in only if it meets every constraint of its table, given the rows
//! before it, so a database can always be loaded in order into an engine that enforces them.

use std::sync::Arc;

use super::compile::Compiler;
use super::machine::{Machine, Scope};
use super::operators::order;
use super::program::Expr;
use super::{Budget, Doubts, Eval, Row};
use crate::plan::{Catalog, Cautions, Table, Value};

/// The work allowed for one CHECK of one row.
const CHECK_WORK: u64 = 100_000;

/// Some tables and all that they refer to, parents first.
#[derive(Default)]
pub(crate) struct Layout {
    pub tables: Vec<TableLayout>,
    /// Whether only the empty database is sure to satisfy the schema.
    is_barren: bool,
}

pub(crate) struct TableLayout {
    pub table: Arc<Table>,
    /// Whether a query reads each column.
    pub read: Vec<bool>,
    /// Each foreign key's table, unless it is unknown or comes later because of a cycle.
    pub parents: Vec<Option<usize>>,
    checks: Eval<Vec<Expr>>,
}

impl Layout {
    /// The layout for tables of which the given columns are read.
    pub fn new<'a>(
        scans: impl Iterator<Item = &'a (Arc<Table>, Vec<usize>)> + Clone,
        catalog: &dyn Catalog,
    ) -> Arc<Self> {
        let find = |tables: &[Arc<Table>], name: &[Arc<str>]| {
            tables.iter().position(|table| table.name == name)
        };
        let mut pending: Vec<Arc<Table>> = Vec::new();
        for (table, _) in scans.clone() {
            if find(&pending, &table.name).is_none() {
                pending.push(table.as_declared());
            }
        }
        let mut next = 0;
        while let Some(table) = pending.get(next).cloned() {
            next += 1;
            for key in &table.foreign_keys {
                if find(&pending, &key.table).is_none() {
                    let name: Vec<&str> = key.table.iter().map(|part| &**part).collect();
                    let parent = catalog.table(&name).filter(|parent| parent.name == key.table);
                    pending.extend(parent.as_ref().map(Table::as_declared));
                }
            }
        }
        let mut sorted = Vec::new();
        while !pending.is_empty() {
            // A cycle is best broken at a key that may be NULL.
            let waits = |table: &Table| {
                let open = table
                    .foreign_keys
                    .iter()
                    .filter(|key| key.table != table.name && find(&pending, &key.table).is_some());
                open.map(|key| key.columns.iter().all(|at| !table.columns[*at].nullable)).max()
            };
            let first = (0..pending.len()).min_by_key(|at| waits(&pending[*at])).unwrap_or(0);
            sorted.push(pending.remove(first));
        }
        let layout = |(at, table): (usize, &Arc<Table>)| {
            let mut read = vec![false; table.columns.len()];
            for (_, columns) in scans.clone().filter(|(scanned, _)| scanned.name == table.name) {
                columns.iter().for_each(|column| read[*column] = true);
            }
            let checks = table
                .checks
                .iter()
                .map(|(columns, check)| Compiler::new(None).over_row(columns, check));
            let parents = table.foreign_keys.iter().map(|key| find(&sorted[..=at], &key.table));
            TableLayout {
                table: table.clone(),
                read,
                parents: parents.collect(),
                checks: checks.collect(),
            }
        };
        let tables: Vec<TableLayout> = sorted.iter().enumerate().map(layout).collect();
        let is_barren = tables.iter().any(|TableLayout { table, read, .. }| {
            let Cautions { restricted, opaque, .. } = &table.cautions;
            *opaque || restricted.iter().any(|at| read.get(*at) == Some(&true))
        });
        Arc::new(Self { tables, is_barren })
    }

    pub fn position(&self, table: &Table) -> Option<usize> {
        self.tables
            .iter()
            .position(|known| std::ptr::eq(&*known.table, table) || known.table.name == table.name)
    }
}

/// Rows for the tables of a layout. Any other table is empty.
#[derive(Clone, Default)]
pub(crate) struct Database {
    pub layout: Arc<Layout>,
    pub rows: Vec<Vec<Row>>,
}

impl Database {
    /// The database of those `rows`, listed by table, that the constraints allow. Once `budget` is
    /// exhausted, no more get in.
    pub fn new(layout: &Arc<Layout>, rows: Vec<Vec<Row>>, budget: &mut Budget) -> Self {
        let mut database =
            Self { layout: layout.clone(), rows: vec![Vec::new(); layout.tables.len()] };
        for (table, mut pending) in rows.into_iter().enumerate() {
            // A row may refer to a later one of its own table.
            loop {
                let before = pending.len();
                pending.retain_mut(|row| {
                    let allowed = !budget.is_exhausted() && database.allows(table, row, budget);
                    database.rows[table].extend(allowed.then(|| std::mem::take(row)));
                    !allowed
                });
                if pending.len() == before || !layout.tables[table].parents.contains(&Some(table)) {
                    break;
                }
            }
        }
        database
    }

    /// Each table with its rows, parents first, and whether a query reads each column.
    pub fn tables(&self) -> impl Iterator<Item = (&Arc<Table>, &[Row], &[bool])> {
        let tables = self.layout.tables.iter().zip(&self.rows);
        tables.map(|(layout, rows)| (&layout.table, &rows[..], &layout.read[..]))
    }

    pub fn row_count(&self) -> usize {
        self.rows.iter().map(Vec::len).sum()
    }

    pub fn cell_count(&self) -> usize {
        self.rows.iter().flatten().map(Vec::len).sum()
    }

    pub(super) fn rows_of(&self, table: &Table) -> &[Row] {
        self.layout.position(table).map_or(&[], |at| &self.rows[at])
    }

    fn allows(&self, index: usize, row: &Row, budget: &mut Budget) -> bool {
        let TableLayout { table, parents, checks, .. } = &self.layout.tables[index];
        let has_null = |columns: &[usize]| columns.iter().any(|at| row[*at].is_null());
        let matches = |columns: &[usize], other: &Row, theirs: &[usize]| {
            columns
                .iter()
                .zip(theirs)
                .all(|(mine, theirs)| order(&row[*mine], &other[*theirs]).is_eq())
        };
        let passes = |check: &Expr| {
            let mut machine = Machine::new(self, 0, budget.renewed(CHECK_WORK));
            let value = machine.eval(check, &Scope::ROOT.enter(&[row]));
            budget.charge(machine.budget.spent());
            value.is_ok_and(|value| value != Value::Boolean(false))
                && machine.doubts == Doubts::default()
        };
        let repeats =
            |key: &Vec<usize>| self.rows[index].iter().any(|other| matches(key, other, key));
        !self.layout.is_barren
            && !table.cautions.apart.iter().any(repeats)
            && table.columns.iter().zip(row).all(|(column, value)| match value {
                Value::Null => column.nullable,
                // A declared precision or list of fields could round it.
                Value::Time(micros) | Value::Timestamp(micros) if column.has_finer_type => {
                    micros % 1_000_000 == 0
                }
                Value::Interval(span) if column.has_finer_type => {
                    (span.months % 12, span.days, span.micros) == (0, 0, 0)
                }
                _ => true,
            })
            && table.unique.iter().all(|key| has_null(key) || !repeats(key))
            && table.foreign_keys.iter().zip(parents).all(|(key, parent)| {
                // DuckDB lets no row refer to itself, so only one that has no choice does.
                let required = key.columns.iter().all(|at| !table.columns[*at].nullable);
                let itself = (required && *parent == Some(index)).then_some(row);
                let mut candidates =
                    parent.iter().flat_map(|parent| &self.rows[*parent]).chain(itself);
                has_null(&key.columns)
                    || candidates.any(|other| matches(&key.columns, other, &key.referenced))
            })
            && checks.as_ref().is_ok_and(|checks| checks.iter().all(passes))
    }
}
