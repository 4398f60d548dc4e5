use rusqlite::Connection;
use rusqlite::types::Value as Sqlite;

use super::*;
use crate::eval::Rows;
use crate::plan::Value;
use crate::sql;

fn rounds(grammar: Grammar, dialect: Dialect, count: u64) -> impl Iterator<Item = Round> {
    (0..count).map(move |seed| Round::new(grammar, dialect, seed).unwrap())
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
    for mut round in rounds(Grammar::Sqlite, Dialect::Generic, 20) {
        let (database, connection) = (round.database(), Connection::open_in_memory().unwrap());
        let inserts = eval::inserts(&database, str::to_owned);
        let setup = format!(
            "PRAGMA foreign_keys = ON; PRAGMA case_sensitive_like = ON;\n{}{inserts}",
            round.schema.ddl
        );
        connection.execute_batch(&setup).unwrap();
        let results = |round: &Round, query: &str| {
            let ours = eval::run(&sql::bind(query, &round.catalog, round.dialect).ok()?, &database)
                .ok()?;
            Some((ours, run_on_sqlite(&connection, query).ok()?))
                .filter(|(ours, _)| ours.doubts.are_settled())
        };
        let differ = |(ours, theirs): &(Rows, Rows)| {
            ours.excludes(theirs, true) || ours.is_misordered_in(theirs)
        };
        for _ in 0..50 {
            let choices = round.draw();
            let Some(both) = results(&round, &round.pair(&choices).right) else { continue };
            if differ(&both) {
                let query = round
                    .shrink(choices, |pair| {
                        results(&round, &pair.right).is_some_and(|both| differ(&both))
                    })
                    .right;
                panic!("{setup}\n{query}\n{:?}", results(&round, &query));
            }
            compared += 1;
            with_rows += usize::from(!both.0.rows.is_empty());
        }
    }
    assert!(compared > 900 && with_rows > 400, "{compared} compared, {with_rows} with rows");
}

#[test]
fn shrinking_keeps_only_what_fails() {
    let mut round = Round::new(Grammar::Postgres, Dialect::Generic, 1).unwrap();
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
