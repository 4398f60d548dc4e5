//! The interpreter, on our plan of a query, must give the rows that the real engine gave.
//! `scripts/record_meanings.py` records those.

use serde_json::{Value as Json, json};

use crate::Error;
use crate::eval::{self, EvalError};
use crate::plan::Value;
use crate::sql::{Dialect, Schema, bind};

fn as_json(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Boolean(truth) => json!(truth),
        Value::Exact(number) => json!(*number.0.numer() as f64 / *number.0.denom() as f64),
        Value::Float(number) if number.0.is_finite() => json!(number.0),
        Value::Float(number) => json!(number.0.to_string().to_lowercase()),
        Value::String(text) => json!(text),
        other => json!(other.to_string()),
    }
}

/// Rows as text, with numbers to twelve digits.
fn printed(rows: &[Vec<Json>], is_ordered: bool) -> Vec<String> {
    let cell =
        |cell: &Json| cell.as_f64().map_or(cell.to_string(), |n| format!("{:.11e}", n + 0.0));
    let mut rows: Vec<_> =
        rows.iter().map(|row| row.iter().map(cell).collect::<Vec<_>>().join(" ")).collect();
    if !is_ordered {
        rows.sort();
    }
    rows
}

fn check(dialect: Dialect, recorded: &str) {
    let prefix = include_str!("../../../tests/binder/meanings.sql").lines().next().unwrap();
    let schema = Schema::default();
    let database = eval::Database::default();
    let (mut compared, mut faults) = (0, Vec::new());
    for line in recorded.lines() {
        let (query, expected): (String, Vec<Vec<Json>>) = serde_json::from_str(line).unwrap();
        let plan = match bind(&format!("{prefix} {query}"), &schema, dialect) {
            Ok(plan) => plan,
            Err(error) => {
                println!("{query}\n  refused: {error}");
                if !matches!(error, Error::Unsupported(..)) {
                    faults.push(format!("{query}\n  {error}"));
                }
                continue;
            }
        };
        assert_eq!(plan.validate(), Ok(()), "{query}");
        match eval::run(&plan, &database) {
            Ok(result) if !result.doubts.opaque => {
                let rows: Vec<Vec<_>> =
                    result.rows.iter().map(|row| row.iter().map(as_json).collect()).collect();
                let [found, expected] =
                    [&rows, &expected].map(|rows| printed(rows, result.ranks.is_some()));
                compared += 1;
                if found != expected {
                    faults.push(format!("{query}\n  {found:?}\n  {expected:?} is right"));
                }
            }
            Ok(_) | Err(EvalError::Unsupported(_)) => println!("{query}\n  not run"),
            Err(error) => faults.push(format!("{query}\n  {error}")),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n").replace(".00000000000e0", ""));
    assert!(compared * 4 >= recorded.lines().count() * 3, "only {compared} were compared");
}

#[test]
fn postgres() {
    check(Dialect::Postgres, include_str!("../../../tests/binder/postgres.jsonl"));
}

#[test]
fn duckdb() {
    check(Dialect::DuckDb, include_str!("../../../tests/binder/duckdb.jsonl"));
}

#[test]
fn spark() {
    check(Dialect::Spark, include_str!("../../../tests/binder/spark.jsonl"));
}

#[test]
fn generic_means_what_postgres_does() {
    // It does not pad CHAR(n), gives numbers that it merges one scale, and names no CASE.
    let is_shared = |line: &&str| {
        !line.contains(" char(")
            && !line.contains("n AS varchar")
            && !line.contains("concat(d, n)")
            && !line.contains("n * 1.0 AS")
            && !line.contains("ELSE id END FROM t ORDER BY id")
            && !line.contains("int4 FROM")
    };
    let recorded = include_str!("../../../tests/binder/postgres.jsonl").lines().filter(is_shared);
    check(Dialect::Generic, &recorded.collect::<Vec<_>>().join("\n"));
}
