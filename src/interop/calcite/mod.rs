//! Reads the plans that Apache Calcite and Flink print for `EXPLAIN`.
//!
//! A call has a meaning only where both engines give it the same, which `plan::calcite` says.
//! Whatever else the text leaves open is refused, never guessed.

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

use crate::plan::{Attribute, Catalog, CteRef, DataType, Rel, Rex, RexKind};
use crate::tree::Origin;
use crate::{Error, Result};

/// Each use of a shared expression copies it, so a short text can stand for a huge plan.
const MAX_COPIED: usize = 8 << 20;

/// Reads a plan from Calcite's explain text, looking its tables up in `catalog`.
///
/// Calcite prints no columns for a `Values` without rows. If that leaves the whole plan's columns
/// unknown, and the plan is empty, the result has only those that the text mentions.
///
/// ```
/// use isoplan::interop::calcite;
/// use isoplan::sql::Schema;
///
/// let schema = Schema::from_ddl("CREATE TABLE emp (id INT, sal INT)", Default::default())?;
/// let text = "LogicalFilter(condition=[SEARCH($1, Sarg[[10..20)])])
///               LogicalTableScan(table=[[hr, EMP]])";
/// assert_eq!(calcite::read(text, &schema)?.output().len(), 2);
/// # Ok::<(), isoplan::Error>(())
/// ```
pub fn read(text: &str, catalog: &dyn Catalog) -> Result<Rel> {
    let source = cursor::Source::new(text);
    let root = outline::parse(source.cursor())?;
    let plan = Reader {
        catalog,
        outer: Vec::new(),
        recursions: Vec::new(),
        types: Vec::new(),
        depth: 0,
        copied: 0,
    }
    .relation(&root, 0)?;
    match plan.row.width {
        Width::Unknown => Err(unknown_width(&root)),
        _ => Ok(plan.rel),
    }
}

struct Reader<'c> {
    catalog: &'c dyn Catalog,
    outer: Vec<Variable>,
    /// What the steps of the enclosing recursive queries scan, innermost last.
    recursions: Vec<CteRef>,
    /// The described types of the tables read so far, which the text knows only by name.
    types: Vec<DataType>,
    depth: usize,
    /// The bytes of text that the plan holds more than once.
    copied: usize,
}

impl Reader<'_> {
    /// Counts a copy of an expression whose text, with its own copies, has so many bytes.
    fn copy(&mut self, bytes: usize) -> Result<()> {
        self.copied = self.copied.saturating_add(bytes);
        if self.copied > MAX_COPIED {
            let message = "the plan's shared expressions unfold too far";
            return Err(Error::Limit(message.into(), Origin::UNKNOWN));
        }
        Ok(())
    }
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
