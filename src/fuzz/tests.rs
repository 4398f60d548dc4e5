use rusqlite::Connection;
use rusqlite::types::Value as Sqlite;

use super::check::Judge;
use super::*;
use crate::eval::{self, Rows};
use crate::plan::Value;
use crate::refute;
use crate::sql::{self, Dialect};

/// The grammar of these files of `tests/grammars`.
pub(super) fn grammar(layers: &[&str]) -> Grammar {
    let read = |name| {
        let path = format!("{}/tests/grammars/{name}.toml", env!("CARGO_MANIFEST_DIR"));
        toml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
    };
    Grammar::from_layers(["core"].iter().chain(layers).map(read)).unwrap()
}

fn run_on_sqlite(connection: &Connection, query: &str) -> rusqlite::Result<Rows> {
    let mut statement = connection.prepare(query)?;
    let width = statement.column_count();
    let value = |value| match value {
        Sqlite::Integer(number) => Value::integer(number),
        Sqlite::Text(text) => Value::String(text.into()),
        Sqlite::Null => Value::Null,
        other => panic!("{query} gave {other:?}"),
    };
    let rows =
        statement.query_map([], |row| (0..width).map(|at| row.get(at).map(value)).collect())?;
    Ok(Rows {
        rows: rows.collect::<rusqlite::Result<_>>()?,
        ranks: None,
        doubts: Default::default(),
    })
}

#[test]
fn the_interpreter_agrees_with_sqlite() {
    let (mut compared, mut with_rows) = (0, 0);
    let grammar = grammar(&["plain"]);
    for seed in 0..20 {
        let mut round = Round::new(&grammar, seed);
        let judge = Judge::new(&round.schema.ddl, Dialect::Generic).unwrap();
        let (database, connection) = (judge.database(seed), Connection::open_in_memory().unwrap());
        let inserts = refute::inserts(&database, str::to_owned);
        let setup = format!(
            "PRAGMA foreign_keys = ON; PRAGMA case_sensitive_like = ON;\n{}{inserts}",
            round.schema.ddl
        );
        connection.execute_batch(&setup).unwrap();
        let results = |query: &str| {
            let ours = eval::run(&sql::bind(query, &judge.catalog, judge.dialect).ok()?, &database)
                .ok()?;
            Some((ours, run_on_sqlite(&connection, query).ok()?))
                .filter(|(ours, _)| ours.doubts.are_settled())
        };
        let differ = |(ours, theirs): &(Rows, Rows)| {
            ours.excludes(theirs, true) || ours.is_misordered_in(theirs)
        };
        for _ in 0..50 {
            let choices = round.draw();
            let Some(both) = results(&round.pair(&choices).right) else { continue };
            if differ(&both) {
                let query = round
                    .shrink(choices, |pair| results(&pair.right).is_some_and(|both| differ(&both)))
                    .right;
                panic!("{setup}\n{query}\n{:?}", results(&query));
            }
            compared += 1;
            with_rows += usize::from(!both.0.rows.is_empty());
        }
    }
    assert!(compared > 900 && with_rows > 400, "{compared} compared, {with_rows} with rows");
}

/// The reported lines of some cases, none of which may be a fault.
fn faultless(subject: Subject, dialect: Dialect, count: u64) -> Vec<serde_json::Value> {
    let mut out = Vec::new();
    report(subject, &grammar(&["standard", dialect.name()]), dialect, 1, count, &mut out).unwrap();
    let lines = serde_json::Deserializer::from_slice(&out).into_iter().map(Result::unwrap);
    let lines: Vec<serde_json::Value> = lines.collect();
    assert_eq!(lines.iter().find(|line| line.get("fault").is_some()), None);
    lines
}

#[test]
fn optimized_queries_give_the_same_rows() {
    for dialect in [Dialect::Postgres, Dialect::DuckDb, Dialect::Spark] {
        let lines = faultless(Subject::Queries, dialect, 100);
        let optimized = lines.iter().filter(|line| line.get("database").is_some()).count();
        assert!(optimized >= 90, "only {optimized} queries are supported in {dialect}");
    }
}

#[test]
fn reading_views_that_are_derived_from_a_query_gives_the_same_rows() {
    for dialect in [Dialect::Postgres, Dialect::DuckDb] {
        let lines = faultless(Subject::Views, dialect, 200);
        let served = lines.iter().filter(|line| line["views"].is_array()).count();
        assert!(served >= 80, "only {served} queries read a view in {dialect}");
    }
}

#[test]
fn proofs_hold_on_data_and_sound_edits_have_no_witness() {
    let lines = faultless(Subject::Pairs, Dialect::DuckDb, 100);
    let count = |verdict: &str| lines.iter().filter(|line| line["verdict"] == verdict).count();
    let (proved, refuted) = (count("equivalent"), count("different"));
    assert!(proved >= 40 && refuted >= 20, "{proved} proved, {refuted} refuted");
    assert!(lines.last().is_some_and(|line| line["slowest_ms"].is_u64() && line["seed"] == 1));
}

#[test]
fn limits_nest_and_grouping_sets_stand_over_them() {
    let grammar = grammar(&["standard", "postgres"]);
    let mut round = Round::new(&grammar, 0);
    let mut draw = |_| {
        let choices = round.draw();
        round.pair(&choices).left
    };
    let queries: Vec<String> = (0..500).map(&mut draw).collect();
    let has_sets =
        |text: &str| ["ROLLUP", "CUBE", "GROUPING SETS"].iter().any(|it| text.contains(it));
    let nested = queries.iter().filter(|query| query.matches(" OFFSET ").count() > 1);
    let grouped =
        nested.clone().filter(|query| query.rsplit(" OFFSET ").next().is_some_and(has_sets));
    let distinct = grouped.clone().filter(|query| query.contains("SELECT DISTINCT"));
    let counts = [nested.count(), grouped.count(), distinct.count()];
    assert!(counts[0] >= 25 && counts[1] >= 5 && counts[2] >= 2, "{counts:?}");
}

#[test]
fn shrinking_keeps_only_what_fails() {
    let grammar = grammar(&["standard", "postgres"]);
    let mut round = Round::new(&grammar, 1);
    let fails = |pair: &Pair| pair.right.contains("LEFT JOIN");
    let choices = loop {
        let choices = round.draw();
        let pair = round.pair(&choices);
        if fails(&pair) && pair.right.len() > 400 {
            break choices;
        }
    };
    let shrunk = round.shrink(choices, fails);
    assert!(fails(&shrunk) && shrunk.right.len() < 150, "{}", shrunk.right);
}
