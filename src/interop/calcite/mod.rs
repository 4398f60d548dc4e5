//! Reads the plans that Apache Calcite and Flink print for `EXPLAIN`.
//!
//! The result means what Calcite means: integer division and the average of integers truncate, and
//! so does a cast to fewer digits. Whatever the text leaves open is refused, never guessed.

mod aggregate;
mod call;
mod cursor;
mod literal;
mod outline;
mod project;
mod relation;
mod rex;
mod sarg;
#[cfg(test)]
mod tests;
mod window;

use std::sync::Arc;

use crate::plan::{Attribute, Catalog, Rel, Rex, RexKind};
use crate::{Error, Result};

/// Reads a plan from Calcite's explain text, looking its tables up in `catalog`.
///
/// Calcite prints no columns for a `Values` without rows. If that leaves the whole plan's columns
/// unknown, and the plan is empty, the result has only those that the text mentions.
///
/// ```
/// use isoplan::interop::calcite;
/// use isoplan::sql::{Dialect, Schema};
///
/// let schema = Schema::from_ddl("CREATE TABLE emp (id INT, sal INT)", Dialect::Generic)?;
/// let text = "LogicalFilter(condition=[SEARCH($1, Sarg[[10..20)])])
///               LogicalTableScan(table=[[hr, EMP]])";
/// assert_eq!(calcite::read(text, &schema)?.output().len(), 2);
/// # Ok::<(), isoplan::Error>(())
/// ```
pub fn read(text: &str, catalog: &dyn Catalog) -> Result<Rel> {
    let source = cursor::Source::new(text);
    let root = outline::parse(source.cursor())?;
    let plan = Reader { catalog, outer: Vec::new(), depth: 0 }.relation(&root, 0)?;
    match plan.row.width {
        Width::Unknown => Err(unknown_width(&root)),
        _ => Ok(plan.rel),
    }
}

struct Reader<'c> {
    catalog: &'c dyn Catalog,
    outer: Vec<Variable>,
    depth: usize,
}

/// The row of an enclosing operator, as a correlated plan reads it.
struct Variable {
    /// `$cor0`, unless the operator does not declare it.
    name: Option<String>,
    row: Row,
    /// The one column that is read, if the operator says so. A `Values` prints no names to find it by.
    required: Option<usize>,
}

/// A plan that was read.
struct Input {
    rel: Rel,
    row: Row,
}

/// A plan's columns, as Calcite sees them.
#[derive(Clone)]
struct Row {
    columns: Vec<Attribute>,
    /// What correlation variables call them: a join renames a repeated `NAME` to `NAME0`.
    names: Vec<Arc<str>>,
    width: Width,
}

/// Whether the text says how many columns a plan has. If not, the last ones stem from an empty
/// `Values`, hold only NULL, and are made up as far as they are read.
#[derive(Clone, Copy, PartialEq)]
enum Width {
    Known,
    Unknown,
    UnknownAndEmpty,
}

impl Input {
    fn new(rel: Rel) -> Self {
        let columns = rel.output().to_vec();
        let names = columns.iter().map(|column| column.name.clone()).collect();
        Self { rel, row: Row { columns, names, width: Width::Known } }
    }

    /// Calcite's name for the column that `reference` reads.
    fn name_of(&self, reference: &Rex) -> &str {
        let RexKind::Column(column) = reference.kind() else { return "" };
        let position = self.row.columns.iter().position(|own| own.id == column.id);
        position.map_or("", |position| &self.row.names[position])
    }
}

fn unknown_width(operator: &outline::Operator) -> Error {
    let message = "the text does not say how many columns an empty Values below this has; \
                   give it `type=[RecordType(…)]`";
    Error::Unsupported(message.into(), operator.origin)
}
