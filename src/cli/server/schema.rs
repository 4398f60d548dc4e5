//! The server's schema, as the DDL that `pg_dump` would write.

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

const DEFINITIONS: &str = "SELECT format('CREATE VIEW %s AS %s', id::regclass, rtrim(query, ';'))
    FROM unnest($1) AS id, pg_get_viewdef(id) AS query WHERE query IS NOT NULL";

impl Server {
    pub fn ddl(&self) -> Result<String, Failure> {
        let marked = |query: &str| format!("{MARK} {query}");
        let (path, mut statements, views) = self.ask(|client| {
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
