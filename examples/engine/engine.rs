//! The engine's state. Every write goes through `insert`, so no cached result is ever stale.

use std::collections::HashMap;
use std::sync::Arc;

use isoplan::optimize::{OptimizeOptions, Optimized};
use isoplan::plan::{Rel, Table, Value};
use isoplan::sql::{Dialect, Schema, bind};
use isoplan::verify::PlanCache;
use isoplan::{Error, Result};

use crate::cost::WholeRows;
use crate::execute::execute;
use crate::fold;

/// One value for each column.
pub type Row = Vec<Value>;

/// Tables and cached results in memory, and how to plan queries over them.
pub struct Engine {
    pub options: OptimizeOptions,
    schema: Schema,
    tables: HashMap<String, Vec<Row>>,
    cache: PlanCache<Vec<Row>>,
}

impl Engine {
    /// An engine with the tables of `ddl`, and no rows yet.
    pub fn new(ddl: &str) -> Result<Self> {
        let schema = Schema::from_ddl(ddl, Dialect::Generic)?;
        let schema = schema.with_function("fold", fold::declaration());
        let mut options = OptimizeOptions::default();
        options.cost_model = Arc::new(WholeRows);
        options.search.rules.add_function("fold", fold::declaration())?;
        options.search.rules.add_text("fold.rules", fold::RULES)?;
        let cache = PlanCache::new(options.search.clone());
        Ok(Self { options, schema, tables: HashMap::new(), cache })
    }

    /// Appends rows, which must suit the table's types and constraints.
    pub fn insert(&mut self, table: &str, rows: impl IntoIterator<Item = Row>) -> Result<()> {
        let stored = self.tables.entry(table.to_owned()).or_default();
        stored.extend(rows);
        self.cache.invalidate(table);
        let statistics = format!(r#"{{"tables": {{"{table}": {{"rows": {}}}}}}}"#, stored.len());
        self.schema = self.schema.with_statistics(&statistics)?;
        Ok(())
    }

    /// The plan of a query, as it is written.
    pub fn bind(&self, query: &str) -> Result<Rel> {
        bind(query, &self.schema, Dialect::Generic)
    }

    /// The cheapest plan, which may read cached results.
    pub fn optimize(&self, plan: &Rel) -> Result<Optimized> {
        self.cache.rewrite(plan, &self.options)
    }

    /// Runs a plan and keeps its result.
    pub fn remember(&mut self, plan: &Rel) -> Result<()> {
        let rows = execute(&self.optimize(plan)?.plan, self)?;
        let count = rows.len();
        self.cache.insert_with_rows(plan, rows, count).map(drop)
    }

    /// The rows of a cached result or of a table.
    pub fn read(&self, table: &Table) -> Result<&[Row]> {
        let name = table.qualified_name();
        let rows = self.cache.value(table).or_else(|| self.tables.get(&name));
        let missing = || Error::Invalid(format!("`{name}` is not loaded"), Default::default());
        rows.map(Vec::as_slice).ok_or_else(missing)
    }
}
