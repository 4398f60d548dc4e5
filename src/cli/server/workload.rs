//! The queries that the server has spent most time on, from `pg_stat_statements`.

use postgres::types::Type;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::connection::{MARK, Server};
use crate::cli::failure::Failure;

const EXTENSION: &str = "SELECT extnamespace::regnamespace::text, EXISTS (
      SELECT FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_class c ON c.oid = attrelid
      WHERE relname = extname AND relnamespace = extnamespace AND attname = 'total_exec_time')
    FROM pg_catalog.pg_extension WHERE extname = 'pg_stat_statements'";

/// What a query starts with, after comments and parentheses.
const START: &str = r"^(\s|\(|--[^\n]*\n|/\*([^*]|\*+[^*/])*\*+/)*(select|with|table|values)\M";

/// What the view shows in place of the text of another role's query.
const HIDDEN: &str = "<insufficient privilege>";

const SETUP: &str = "add pg_stat_statements to shared_preload_libraries, restart the server, \
    and run CREATE EXTENSION pg_stat_statements in this database";

pub(in crate::cli) struct Entry {
    pub id: Option<String>,
    pub text: String,
    pub calls: i64,
    pub total_ms: f64,
}

impl Server {
    /// The dearest queries of this database, and the number of entries that the role may not read.
    pub fn workload(&self, count: usize) -> Result<(Vec<Entry>, i64), Failure> {
        let reply = self.ask(|client| {
            let Some(found) = client.query_typed_opt(&format!("{MARK} {EXTENSION}"), &[])? else {
                return Ok(None);
            };
            let time = if found.try_get(1)? { "total_exec_time" } else { "total_time" };
            let entries = format!(
                "{}.pg_stat_statements WHERE dbid =
                 (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())",
                found.try_get::<_, &str>(0)?
            );
            let dearest = format!(
                "{MARK} SELECT min(queryid)::text, query, sum(calls)::int8, sum({time})
                 FROM {entries} AND query ~* $1 AND strpos(query, $2) = 0 AND calls > 0
                 GROUP BY query ORDER BY 4 DESC, 2 LIMIT {count}"
            );
            let mut found = Vec::new();
            for row in client.query_typed(&dearest, &[(&START, Type::TEXT), (&MARK, Type::TEXT)])? {
                let (id, text) = (row.try_get(0)?, with_casts(row.try_get(1)?));
                found.push(Entry { id, text, calls: row.try_get(2)?, total_ms: row.try_get(3)? });
            }
            let hidden = format!("{MARK} SELECT count(*) FROM {entries} AND query = '{HIDDEN}'");
            Ok(Some((found, client.query_typed_one(&hidden, &[])?.try_get(0)?)))
        })?;
        match reply {
            Ok(Some(workload)) => Ok(workload),
            Ok(None) => {
                Err(Failure::new("--top needs the extension pg_stat_statements").with_help(SETUP))
            }
            Err(refusal) if refusal.message.contains("shared_preload_libraries") => {
                Err(Failure::from(refusal).with_help(SETUP))
            }
            Err(refusal) => Err(refusal.into()),
        }
    }
}

/// The extension turns `interval '1 day'` into `interval $1`, which is no SQL. This makes it a cast.
fn with_casts(text: &str) -> String {
    let types =
        ["date", "interval", "time", "timestamp", "timestamptz", "numeric", "uuid", "jsonb"];
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, text).tokenize().unwrap_or_default();
    let mut text = text.to_owned();
    for window in tokens.windows(4) {
        if let [before, Token::Word(word), Token::Whitespace(space), Token::Placeholder(name)] =
            window
            && types.iter().any(|it| word.value.eq_ignore_ascii_case(it))
        {
            let rest = format!("{word}{space}{name}");
            text = text.replacen(&format!("{before}{rest}"), &format!("{before}{name}::{word}"), 1);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_typed_constant_becomes_a_cast() {
        let text = super::with_casts("SELECT date $1 - INTERVAL $12, 'date $3', date FROM t");
        assert_eq!(text, "SELECT $1::date - $12::INTERVAL, 'date $3', date FROM t");
    }
}
