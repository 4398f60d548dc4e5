//! Writes a plan as SQL.
//!
//! Each operator is folded into the [`Select`](select::Select) of its input where that keeps the
//! meaning, and otherwise reads that SELECT as a derived table. Expressions become text at once;
//! table names and indentation stay [marks](text) until the whole statement is known.

mod aggregate;
mod call;
mod cast;
mod expression;
mod function;
mod identifier;
mod join;
mod literal;
mod operator;
mod parameter;
mod relation;
mod select;
mod source;
mod spark;
#[cfg(test)]
mod tests;
mod text;
mod translate;
mod usage;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::select::{Columns, Item};
use self::text::{Names, SourceId};
pub use self::translate::translate;
use self::usage::Usage;
use super::Dialect;
use crate::plan::{CteId, Rel};
use crate::tree::Origin;
use crate::{Error, Result};

/// The SQL of a plan, without a final semicolon.
///
/// The statement gives the plan's rows, order and column names. Its joins are nested as the plan's
/// are. A column without a name gets no alias, so the engine names it.
///
/// # Errors
///
/// [`Error::Unsupported`] if the dialect cannot express a part of the plan exactly.
pub fn write(plan: &Rel, dialect: Dialect) -> Result<String> {
    plan.require_no_foreign_function()?;
    let plan = plan.to_logical();
    let (text, written) = statement(&plan, dialect)?;
    let mut unused = plan.parameters();
    unused.retain(|name, _| !written.contains(name));
    if unused.is_empty() {
        return Ok(text);
    }
    Ok(statement(&plan.with_unused_parameters(unused.into_values()), dialect)?.0)
}

/// The text, and the names of the parameters in it.
fn statement(plan: &Rel, dialect: Dialect) -> Result<(String, FxHashSet<Arc<str>>)> {
    let plan = &match dialect {
        Dialect::Postgres => parameter::with_types_stated(plan),
        _ => plan.clone(),
    };
    let mut writer = Writer {
        dialect,
        names: Names::default(),
        usage: Usage::default(),
        scopes: Vec::new(),
        ctes: FxHashMap::default(),
        tested: FxHashSet::default(),
        has_wide_column: false,
        parameters: FxHashSet::default(),
    };
    if plan.output().is_empty() && matches!(dialect, Dialect::DuckDb | Dialect::Spark) {
        return Err(writer.unsupported("a result without columns", plan.origin()));
    }
    let (select, values) = writer.query(plan)?;
    let names = plan.output().iter().map(|column| column.name.clone());
    let items: Vec<Item> = names.zip(values).collect();
    let mut text = String::new();
    writer.finish(&mut text, select, &items);
    Ok((writer.names.render(&text, dialect)?, writer.parameters))
}

struct Writer {
    dialect: Dialect,
    names: Names,
    usage: Usage,
    /// The columns that an expression can read: its own operator's last, enclosing ones before.
    scopes: Vec<Columns>,
    /// The name and the column names of each common table expression.
    ctes: FxHashMap<CteId, (SourceId, Vec<Arc<str>>)>,
    /// The addresses of the subqueries about to be written of which only their being TRUE matters.
    tested: FxHashSet<usize>,
    /// Whether a DECIMAL(38, 0) column is read, so that a constant of this type is taken for no HUGEINT.
    has_wide_column: bool,
    /// The names of the parameters that were written.
    parameters: FxHashSet<Arc<str>>,
}

impl Writer {
    /// Whether the dialect has an exact type of no fixed scale.
    fn has_numeric(&self) -> bool {
        matches!(self.dialect, Dialect::Generic | Dialect::Postgres)
    }

    fn unsupported(&self, what: impl std::fmt::Display, origin: Origin) -> Error {
        unsupported(self.dialect, what, origin)
    }
}

fn unsupported(dialect: Dialect, what: impl std::fmt::Display, origin: Origin) -> Error {
    Error::Unsupported(format!("the {dialect} dialect cannot express {what}"), origin)
}

/// A name as `dialect` needs it written.
pub(crate) fn identifier(name: &str, dialect: Dialect) -> String {
    let mut text = String::new();
    identifier::push_identifier(&mut text, name, dialect);
    text
}
