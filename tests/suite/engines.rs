//! What the optimizer makes of queries for an engine that plans them again.

use isoplan::cost::Engine;
use isoplan::optimize::{OptimizeOptions, Optimized, optimize};
use isoplan::sql::{self, Dialect, Schema};
use isoplan::verify::{Verdict, same};

use crate::corpus::Corpus;

const TABLES: &str = "
    CREATE TABLE shop (id INT PRIMARY KEY, city TEXT NOT NULL, opened DATE NOT NULL);
    CREATE TABLE sale (id INT PRIMARY KEY, shop INT NOT NULL REFERENCES shop, at TIMESTAMP NOT NULL,
                       amount INT NOT NULL, kind TEXT NOT NULL, tags JSONB NOT NULL);";
const STATISTICS: &str = r#"{"tables": {
    "shop": {"rows": 10000, "columns": {"city": {"distinct": 1000}}},
    "sale": {"rows": 1000000, "columns": {
        "shop": {"distinct": 10000}, "kind": {"distinct": 500},
        "at": {"distinct": 1000000, "min": "2020-01-01 00:00:00", "max": "2026-01-01 00:00:00"}}}}}"#;

fn schema(indexes: &str) -> Schema {
    let schema = Schema::from_ddl(&format!("{TABLES} {indexes}"), Dialect::Postgres).unwrap();
    schema.with_statistics(STATISTICS).unwrap()
}

fn options(engine: Engine) -> OptimizeOptions {
    let mut options = OptimizeOptions::default();
    options.engine = Some(engine);
    options
}

/// The result if the text changes, which `same` must then prove.
fn rewritten(query: &str, schema: &Schema, engine: Engine) -> Option<Optimized> {
    let bind = |text: &str| sql::bind(text, schema, Dialect::Postgres).unwrap();
    let optimized = optimize(&bind(query), &options(engine)).unwrap();
    let text = sql::write(&optimized.plan, Dialect::Postgres).unwrap();
    if text.trim().trim_end_matches(';') == query.trim().trim_end_matches(';') {
        return None;
    }
    let verdict = same(&bind(query), &bind(&text), schema, &Default::default()).unwrap().verdict;
    assert!(matches!(verdict, Verdict::Equivalent(_)), "{query}\n{text}\n{verdict:?}");
    assert!(optimized.cost_after < optimized.cost_before, "{query}");
    Some(optimized)
}

#[test]
fn a_rewrite_that_needs_an_index_is_made_only_with_it() {
    for (index, query) in [
        ("(at)", "SELECT id FROM sale WHERE at::date = '2024-03-01'"),
        ("(kind, at)", "SELECT id FROM sale WHERE kind = 'a' ORDER BY at DESC NULLS LAST LIMIT 5"),
        (
            "(at) WHERE kind = 'a'",
            "SELECT id FROM sale WHERE kind = 'a' AND at::date = '2024-03-01'",
        ),
        ("USING gin (tags)", "SELECT id FROM sale WHERE tags ->> 'code' = 'x'"),
        ("(shop, at)", "SELECT shop, max(at) FROM sale GROUP BY shop"),
    ] {
        let indexed = schema(&format!("CREATE INDEX ON sale {index}"));
        assert!(rewritten(query, &indexed, Engine::Postgres).is_some(), "{query}");
        assert!(rewritten(query, &schema(""), Engine::Postgres).is_none(), "{query}");
        assert!(rewritten(query, &indexed, Engine::DuckDb).is_none(), "{query}");
    }
}

#[test]
fn a_partial_index_serves_only_a_query_with_its_condition() {
    let schema = schema("CREATE INDEX ON sale (at) WHERE kind = 'a'");
    let query = "SELECT id FROM sale WHERE kind = 'b' AND at::date = '2024-03-01'";
    assert!(rewritten(query, &schema, Engine::Postgres).is_none());
}

#[test]
fn an_expression_that_has_an_index_stays() {
    let schema = schema("CREATE INDEX ON sale (at); CREATE INDEX ON sale ((at::date))");
    let query = "SELECT id FROM sale WHERE at::date = '2024-03-01'";
    assert!(rewritten(query, &schema, Engine::Postgres).is_none());
}

#[test]
fn a_subquery_is_correlated_for_few_rows_and_grouped_for_many() {
    let correlated = "SELECT id, (SELECT sum(amount) FROM sale WHERE shop = s.id) FROM shop s";
    let grouped = "SELECT id, n FROM shop s
        LEFT JOIN (SELECT shop, sum(amount) AS n FROM sale GROUP BY shop) g ON g.shop = s.id";
    let (indexed, bare) = (schema("CREATE INDEX ON sale (shop)"), schema(""));
    for (query, few, schema, changes) in [
        (correlated, "WHERE city = 'Oslo'", &indexed, false),
        (correlated, "ORDER BY id LIMIT 10", &indexed, false),
        (correlated, "", &indexed, true),
        (correlated, "WHERE city = 'Oslo'", &bare, true),
        (grouped, "WHERE city = 'Oslo'", &indexed, true),
        (grouped, "ORDER BY id LIMIT 10", &indexed, true),
        (grouped, "", &indexed, false),
    ] {
        let query = format!("{query} {few}");
        assert_eq!(rewritten(&query, schema, Engine::Postgres).is_some(), changes, "{query}");
    }
    for engine in [Engine::DuckDb, Engine::Spark] {
        assert!(rewritten(correlated, &bare, engine).is_none(), "{engine} decorrelates by itself");
    }
}

#[test]
fn nothing_is_staked_on_a_guess() {
    let schema = schema("CREATE INDEX ON sale (shop)");
    for query in [
        // The shops may be few, and then a pass over all sales is far slower.
        "SELECT (SELECT sum(amount) FROM sale WHERE shop = s.id) FROM shop s WHERE length(city) > 3 OR opened > $1",
        "SELECT (SELECT sum(amount) FROM sale WHERE shop = n) FROM generate_series(1, $1::int) n",
    ] {
        assert!(rewritten(query, &schema, Engine::Postgres).is_none(), "{query}");
    }
}

#[test]
fn a_scan_that_may_not_stop_early_is_no_gain() {
    let schema = schema("CREATE INDEX ON sale (at)");
    let count = |condition| format!("SELECT count(*) > 0 FROM sale WHERE {condition}");
    assert!(rewritten(&count("amount IS NOT NULL"), &schema, Engine::Postgres).is_some());
    let late = count("at > '2025-11-01' AND kind <> 'a'");
    assert!(rewritten(&late, &schema, Engine::Postgres).is_none());
}

#[test]
fn what_the_engine_does_itself_stays_with_its_comments() {
    let query = "-- Who sold?\nselect city   from sale, (select * from shop) s /* any order */
        where s.id = shop and 1 = 1 and kind in (select kind from sale where id = 3)";
    for engine in Engine::ALL {
        assert!(rewritten(query, &schema(""), *engine).is_none(), "{engine}");
    }
}

#[test]
fn a_rewrite_keeps_the_comments_before_it() {
    let schema = schema("CREATE INDEX ON sale (at)");
    let query = "SELECT id FROM sale WHERE at::date = '2024-03-01'";
    for (before, kept) in [("-- One day; no more\n", true), ("/* Nothing */;\n", false)] {
        let optimized = rewritten(&format!("{before}{query}"), &schema, Engine::Postgres).unwrap();
        let text = sql::write(&optimized.plan, Dialect::Postgres).unwrap();
        assert!(text.starts_with(if kept { before } else { "SELECT" }), "{text}");
    }
}

#[test]
fn an_unnamed_engine_gets_what_loses_on_none() {
    let schema = schema("CREATE INDEX ON sale (shop); CREATE INDEX ON sale (kind)");
    let needless = "SELECT count(*) FROM sale JOIN shop ON shop.id = shop";
    assert!(rewritten(needless, &schema, Engine::Unnamed).is_some());
    // Without indexes, the two branches of a union read all sales twice.
    let split =
        "SELECT id FROM sale WHERE kind = 'a' OR shop IN (SELECT id FROM shop WHERE city = 'x')";
    assert!(rewritten(split, &schema, Engine::Postgres).is_some());
    assert!(rewritten(split, &schema, Engine::Unnamed).is_none());
}

#[test]
fn alternatives_differ_and_start_with_the_winner() {
    let schema = schema("CREATE INDEX ON sale (shop)");
    let query = "SELECT s.id, count(x.id) FROM shop s LEFT JOIN sale x ON x.shop = s.id
        GROUP BY s.id ORDER BY city, s.id LIMIT 5";
    let mut options = options(Engine::Postgres);
    options.alternatives = 3;
    let optimized =
        optimize(&sql::bind(query, &schema, Dialect::Postgres).unwrap(), &options).unwrap();
    let text = |plan| sql::write(plan, Dialect::Postgres).unwrap();
    let texts: Vec<String> = optimized.alternatives.iter().map(|it| text(&it.plan)).collect();
    assert_eq!(texts.len(), 3);
    assert_eq!(texts[0], text(&optimized.plan));
    assert!(texts[0] != texts[1] && texts[1] != texts[2] && texts[0] != texts[2], "{texts:#?}");
}

#[test]
fn of_the_application_workload_just_the_slow_queries_change() {
    let Some(corpus) = Corpus::find() else { return };
    let schema = Schema::from_ddl(&corpus.read("workloads/app/schema.sql"), Dialect::Postgres);
    let schema = schema.unwrap().with_statistics(&corpus.read("workloads/app/stats.json")).unwrap();
    let mut queries = corpus.queries("app");
    queries.retain(|(name, _)| name.starts_with(char::is_numeric));
    assert_eq!(queries.len(), 59);
    for (name, query) in queries {
        let is_slow = !name.contains("expert") && !name.contains("fast");
        assert_eq!(rewritten(&query, &schema, Engine::Postgres).is_some(), is_slow, "{name}");
    }
}

#[test]
fn each_engine_gets_only_what_it_cannot_do_by_itself() {
    let unindexed = schema("");
    let exists = "SELECT id FROM shop s WHERE EXISTS (SELECT 1 FROM sale WHERE amount = s.id)";
    assert!(rewritten(exists, &unindexed, Engine::MySql).is_none());

    let indexed = schema("CREATE INDEX ON sale (at, id)");
    let page = "SELECT id FROM sale WHERE at > '2025-12-01' OR (at = '2025-12-01' AND id > 7)
        ORDER BY at, id LIMIT 5";
    let compares_rows = |engine| {
        let text = |it: Optimized| sql::write(&it.plan, Dialect::Postgres).unwrap();
        rewritten(page, &indexed, engine).is_some_and(|it| text(it).contains(", id) >"))
    };
    assert!(compares_rows(Engine::Sqlite) && !compares_rows(Engine::MySql));
}
