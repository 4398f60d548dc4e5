//! The server's schema, as the DDL that `pg_dump` would write.

use isoplan::optimize::Views;
use isoplan::plan::{Catalog, Table};
use isoplan::sql::Schema;
use postgres::Row;
use postgres::types::Type;

use super::connection::{MARK, Server};
use crate::cli::failure::Failure;

/// Printing a view locks what it reads until the transaction ends, and locks are few.
const VIEWS_AT_ONCE: usize = 200;

/// Every name is then printed in full, and every constant in a standard form.
pub(super) const PLAIN_SETTINGS: &str = "SET LOCAL search_path = ''; SET LOCAL jit = off;
    SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3;
    SET LOCAL TimeZone = UTC; SET LOCAL quote_all_identifiers = off";

const PATH: &str = "SELECT 'ALTER DATABASE this SET search_path TO '
    || coalesce(pg_catalog.string_agg(pg_catalog.quote_ident(name), ', '), 'pg_catalog')
    FROM pg_catalog.unnest(pg_catalog.current_schemas(false)) AS name";

const VIEWS: &str = "SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind = 'v' AND nspname !~ '^(pg_|information_schema$)' ORDER BY 1";

const MATERIALIZED: &str = "SELECT c.oid, nspname::text, relname::text, reltuples
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE relkind = 'm' AND relispopulated AND pg_catalog.has_table_privilege(c.oid, 'SELECT')
      AND pg_catalog.has_schema_privilege(n.oid, 'USAGE') ORDER BY 1";

/// A materialized view is a table, so its query is a plain view in a schema that no database can have.
const DEFINITIONS: &str = "SELECT format('CREATE VIEW %s AS %s',
      CASE relkind WHEN 'm' THEN format('pg_materialized.%I', 'view ' || id) ELSE id::regclass::text END, rtrim(query, ';'))
    FROM unnest($1) AS id JOIN pg_class ON oid = id, pg_get_viewdef(id) AS query WHERE query IS NOT NULL ORDER BY id";

/// A materialized view that the user can read.
pub(in crate::cli) struct Materialized {
    id: u32,
    name: [String; 2],
    /// Negative if it was never analyzed.
    rows: f32,
}

impl Materialized {
    /// `schema` must be read from DDL that has its query.
    pub fn add_to(&self, views: &mut Views, schema: &Schema) {
        let plan = schema.view(&["pg_materialized", &format!("view {}", self.id)]);
        let Some((table, plan)) = schema.table(&[&self.name[0], &self.name[1]]).zip(plan) else {
            return;
        };
        let mut table = Table::clone(&table);
        table.statistics.rows =
            table.statistics.rows.or((self.rows >= 0.0).then_some(self.rows.into()));
        if let Err(error) = plan.and_then(|plan| views.add_table(table.into(), &plan)) {
            log::info!("the view {} is not used: {error}", self.name.join("."));
        }
    }
}

impl Server {
    pub fn materialized_views(&self) -> Result<Vec<Materialized>, Failure> {
        let view = |row: &Row| {
            Ok(Materialized {
                id: row.try_get(0)?,
                name: [row.try_get(1)?, row.try_get(2)?],
                rows: row.try_get(3)?,
            })
        };
        Ok(self.ask(|client| {
            client.query_typed(&format!("{MARK} {MATERIALIZED}"), &[])?.iter().map(view).collect()
        })??)
    }

    /// It also has the queries of `stored`.
    pub fn ddl(&self, stored: &[Materialized]) -> Result<String, Failure> {
        let marked = |query: &str| format!("{MARK} {query}");
        let (path, mut statements, mut views) = self.ask(|client| {
            let path = client.query_typed(&marked(PATH), &[])?;
            client.batch_execute(PLAIN_SETTINGS)?;
            let statements = client.query_typed(&marked(include_str!("schema.sql")), &[])?;
            let views = client.query_typed(&marked(VIEWS), &[])?;
            Ok((
                path,
                statements,
                views.iter().map(|row| row.try_get(0)).collect::<Result<Vec<u32>, _>>()?,
            ))
        })??;
        views.extend(stored.iter().map(|it| it.id));
        for some in views.chunks(VIEWS_AT_ONCE) {
            statements.extend(self.ask(|client| {
                client.batch_execute(PLAIN_SETTINGS)?;
                client.query_typed(&marked(DEFINITIONS), &[(&some, Type::OID_ARRAY)])
            })??);
        }
        // What was dropped meanwhile has no text.
        let line = |row: &Row| Some(format!("{};\n", row.try_get::<_, &str>(0).ok()?));
        Ok(statements.iter().chain(&path).filter_map(line).collect())
    }
}
