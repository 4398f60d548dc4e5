//! Answering queries from views and from cached results. `scripts/check_views.py` runs more on real engines.

use isoplan::cost::Engine;
use isoplan::optimize::{OptimizeOptions, Optimized, Views, optimize};
use isoplan::plan::{Rel, RelKind};
use isoplan::sql::{self, Dialect, Schema};
use isoplan::verify::{PlanCache, SameOptions, Verdict, same};
use rayon::prelude::*;

const TABLES: &str = "
    CREATE TABLE teams (team INT PRIMARY KEY, name VARCHAR(20));
    CREATE TABLE branches (team INT NOT NULL, name VARCHAR(20));
    CREATE TABLE staff (person INT NOT NULL, team INT NOT NULL REFERENCES teams, name VARCHAR(20),
        pay DECIMAL(10, 2) NOT NULL, bonus INT);
    CREATE TABLE kin (person INT NOT NULL, name VARCHAR(20));
    CREATE TABLE desks (person INT NOT NULL, name VARCHAR(20));
    CREATE TABLE visits (page INT NOT NULL, ts TIMESTAMP);";

/// Large tables, and tiny views whose names start with `v_`.
fn schema_in(dialect: Dialect, more: &str) -> Schema {
    let schema = Schema::from_ddl(&format!("{TABLES}{more}"), dialect).unwrap();
    let sizes = schema.tables().iter().map(|table| {
        let rows = if table.qualified_name().starts_with("v_") { 10 } else { 100_000_000 };
        (table.qualified_name(), serde_json::json!({"rows": rows}))
    });
    let sizes = serde_json::json!({"tables": serde_json::Map::from_iter(sizes)});
    schema.with_statistics(&sizes.to_string()).unwrap()
}

fn schema(more: &str) -> Schema {
    schema_in(Dialect::Generic, more)
}

fn bind(query: &str, schema: &Schema) -> Rel {
    sql::bind(query, schema, Dialect::Generic).unwrap_or_else(|error| panic!("{query}: {error}"))
}

fn with_views(plan: &Rel, schema: &Schema, engine: Option<Engine>) -> Optimized {
    let mut options = OptimizeOptions::default();
    (options.views, options.engine) = (Views::of(schema), engine);
    optimize(plan, &options).unwrap()
}

fn verdict(left: &str, right: &str, schema: &Schema) -> Verdict {
    let mut options = SameOptions::default();
    options.views = Views::of(schema);
    same(&bind(left, schema), &bind(right, schema), schema, &options).unwrap().verdict
}

/// What `--explain` says of the views, once the query's text is proved to stay equal.
fn report(more: &str, query: &str) -> Vec<String> {
    let schema = schema(more);
    let best = with_views(&bind(query, &schema), &schema, None);
    let text = sql::write(&best.plan, Dialect::Generic).unwrap();
    assert!(
        matches!(verdict(query, &text, &schema), Verdict::Equivalent(_)),
        "{more}\n{query}\n{text}"
    );
    best.views().iter().map(ToString::to_string).collect()
}

#[test]
fn each_view_serves_just_the_queries_that_it_can() {
    let (mut view, mut cases) = ("", Vec::new());
    for line in include_str!("views.txt").lines() {
        match line.split_at_checked(2) {
            Some(("V ", query)) => view = query,
            Some((sign @ ("+ " | "- "), query)) => cases.push((view, sign == "+ ", query)),
            _ => {}
        }
    }
    cases.into_par_iter().for_each(|(view, serves, query)| {
        let report = report(&format!("CREATE MATERIALIZED VIEW v_1 AS {view}"), query);
        assert_eq!(report == ["v_1 is used"], serves, "{view}\n{query}\n{report:?}");
    });
}

#[test]
fn one_query_reads_several_views_and_views_of_views() {
    let views = "
        CREATE MATERIALIZED VIEW v_pay AS SELECT team, person, sum(pay) AS pay FROM staff GROUP BY 1, 2;
        CREATE MATERIALIZED VIEW v_homes AS SELECT k.person, d.name FROM kin k JOIN desks d USING (person);
        CREATE MATERIALIZED VIEW pages AS SELECT page, ts, count(*) AS n FROM visits GROUP BY 1, 2;
        CREATE MATERIALIZED VIEW v_top AS SELECT * FROM pages WHERE page = 1";
    let both = "SELECT d.name, sum(pay) FROM staff JOIN kin k USING (person) JOIN desks d USING (person) GROUP BY 1";
    assert_eq!(report(views, both), ["v_homes is used", "v_pay is used"]);
    let nested = "SELECT ts, count(*) FROM visits WHERE page = 1 GROUP BY ts";
    assert_eq!(report(views, nested)[0], "v_top is used");
}

#[test]
fn a_view_that_does_not_serve_says_why() {
    for (view, query, why) in [
        ("SELECT person FROM staff", "SELECT name FROM staff", "it lacks staff.name"),
        (
            "SELECT team FROM staff WHERE team > 5",
            "SELECT team FROM staff",
            "it has only the rows where staff.team > 5",
        ),
        (
            "SELECT DISTINCT team FROM staff",
            "SELECT team FROM staff",
            "it groups, limits or combines rows",
        ),
        (
            "SELECT team, max(pay) FROM staff GROUP BY 1",
            "SELECT min(pay) FROM staff",
            "its groups do not give min(staff.pay)",
        ),
        ("SELECT abs(team) FROM staff", "SELECT team FROM staff", "it cannot give staff.team"),
        (
            "SELECT team FROM staff LEFT JOIN kin USING (person)",
            "SELECT team FROM staff",
            "its join with kin may drop or repeat rows",
        ),
        (
            "SELECT * FROM visits WHERE ts < now()",
            "SELECT page FROM visits",
            "`current_timestamp` is not immutable",
        ),
    ] {
        let report = report(&format!("CREATE MATERIALIZED VIEW v_1 AS {view}"), query);
        assert!(
            report[0].starts_with("v_1 is not used: ") && report[0].contains(why),
            "{report:?}"
        );
    }
    assert!(
        report("CREATE MATERIALIZED VIEW v_1 AS SELECT * FROM kin", "SELECT * FROM desks")
            .is_empty()
    );
}

#[test]
fn views_are_read_only_when_asked_for_and_also_for_an_engine() {
    let schema = schema(
        "CREATE MATERIALIZED VIEW v_1 AS SELECT team, max(pay) AS top FROM staff GROUP BY 1",
    );
    let plan = bind("SELECT max(pay) FROM staff", &schema);
    let reads_view = |best: Optimized| best.plan.to_string().contains("v_1");
    assert!(!reads_view(optimize(&plan, &OptimizeOptions::default()).unwrap()));
    assert!(Engine::ALL.iter().all(|engine| reads_view(with_views(&plan, &schema, Some(*engine)))));
}

#[test]
fn a_view_is_not_read_once_its_query_may_mean_something_else() {
    let view = "CREATE MATERIALIZED VIEW v_1 AS SELECT name, count(*) AS n FROM kin GROUP BY 1;";
    let is_read = |later: &str| {
        let schema = schema_in(Dialect::Postgres, &format!("{view}{later}"));
        let plan =
            sql::bind("SELECT name, count(*) FROM kin GROUP BY 1", &schema, Dialect::Postgres);
        with_views(&plan.unwrap(), &schema, None).plan.to_string().contains("v_1")
    };
    assert!(is_read(
        "ALTER TABLE kin ADD COLUMN born DATE; ALTER MATERIALIZED VIEW v_1 RENAME n TO m"
    ));
    assert!(!is_read(
        "ALTER TABLE kin RENAME TO old_kin; CREATE TABLE kin (person INT, name VARCHAR(20))"
    ));
    assert!(!is_read(
        "ALTER TABLE kin RENAME name TO called; ALTER TABLE kin ADD name VARCHAR(20)"
    ));
    assert!(!is_read("ALTER TABLE kin ENABLE ROW LEVEL SECURITY"));
}

#[test]
fn a_condition_that_can_fail_stays_behind_the_one_that_guarded_it() {
    let schema = schema(
        "CREATE MATERIALIZED VIEW v_1 AS SELECT team, sum(bonus) AS s FROM staff GROUP BY 1",
    );
    let reads_view = |filter: &str| {
        let query = format!(
            "SELECT * FROM (SELECT team, sum(bonus) AS s FROM staff {filter} GROUP BY 1) g WHERE 1 / s > 0"
        );
        with_views(&bind(&query, &schema), &schema, None).plan.to_string().contains("v_1")
    };
    assert!(reads_view("") && !reads_view("WHERE team > 0"));
}

/// The SQL that answers a query from a view, if any does.
fn answer(dialect: Dialect, view: &str, later: &str, query: &str) -> Option<String> {
    let more = format!(
        "CREATE FUNCTION f(bigint) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 1';
        CREATE MATERIALIZED VIEW v_1 AS {view}; {later}"
    );
    let schema = schema_in(dialect, &more);
    let best = with_views(&sql::bind(query, &schema, dialect).unwrap(), &schema, None);
    Some(sql::write(&best.plan, dialect).unwrap()).filter(|text| text.contains("v_1"))
}

#[test]
fn a_view_keeps_the_moment_and_the_overload_that_it_was_made_with() {
    let is_read = |query, later| answer(Dialect::Postgres, query, later, query).is_some();
    assert!(is_read("SELECT page FROM visits WHERE ts < '2020-01-01'", ""));
    assert!(is_read("SELECT person FROM kin WHERE name = 'now'", ""));
    assert!(!is_read("SELECT page FROM visits WHERE ts < 'now'", ""));
    assert!(!is_read("SELECT page FROM visits WHERE ts::date < DATE 'Today'", ""));
    assert!(!is_read("SELECT page FROM visits WHERE ts < 'yesterday 10:00'::timestamptz", ""));
    let call = "SELECT f(page) AS x FROM visits";
    assert!(is_read(call, ""));
    assert!(!is_read(
        call,
        "CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 2'"
    ));
}

#[test]
fn an_extreme_of_strings_keeps_its_length() {
    let view = "SELECT k.name, d.name AS desk FROM kin k JOIN desks d USING (person)";
    let query = "SELECT greatest(k.name, d.name) AS x FROM kin k JOIN desks d USING (person)";
    let text = answer(Dialect::Postgres, view, "", query).unwrap();
    assert!(text.contains("AS VARCHAR(20))"), "{text}");
}

#[test]
fn engines_that_store_other_values_read_no_view() {
    let query = "SELECT team, count(*) AS n FROM staff GROUP BY 1";
    for dialect in [Dialect::MySql, Dialect::Sqlite] {
        let schema = schema_in(dialect, &format!("CREATE MATERIALIZED VIEW v_1 AS {query}"));
        let best = with_views(&sql::bind(query, &schema, dialect).unwrap(), &schema, None);
        assert!(best.views()[0].to_string().contains("digits or collation"));
    }
}

#[test]
fn a_roll_up_keeps_digits_and_guards() {
    let view =
        "SELECT team, person, count(*) AS n, sum(pay) AS pay, sum(bonus) AS s, count(bonus) AS c
        FROM staff GROUP BY 1, 2";
    let of = |dialect, call| answer(dialect, view, "", &format!("SELECT {call} AS x FROM staff"));
    assert_eq!(of(Dialect::DuckDb, "avg(pay)"), None);
    for (dialect, call, part) in [
        (Dialect::Postgres, "sum(coalesce(bonus, 0))", "SUM(COALESCE(s, "),
        (Dialect::Spark, "avg(bonus)", "SELECT SUM(s) / COALESCE(SUM(c), 0)"),
        (Dialect::Postgres, "sum(CASE WHEN team = 9 THEN pay ELSE 0 END)", "ELSE 0 END"),
        (Dialect::Postgres, "sum(CASE WHEN team = 9 THEN bonus ELSE 0.0 END)", "ELSE 0.0 END"),
        (
            Dialect::Postgres,
            "count(10 / person) FILTER (WHERE team = 1)",
            "CASE WHEN team = 1 THEN",
        ),
    ] {
        let text = of(dialect, call).unwrap();
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn a_stored_table_has_no_order() {
    let schema = schema("CREATE MATERIALIZED VIEW v_1 AS SELECT person FROM kin ORDER BY person");
    let is_proved = |left, right| matches!(verdict(left, right, &schema), Verdict::Equivalent(_));
    assert!(is_proved("SELECT * FROM v_1", "SELECT person FROM kin"));
    assert!(!is_proved("SELECT * FROM v_1", "SELECT person FROM kin ORDER BY person"));
    assert!(!is_proved(
        "SELECT * FROM v_1 LIMIT 1",
        "SELECT person FROM kin ORDER BY person LIMIT 1"
    ));
}

#[test]
fn a_table_must_have_the_columns_of_its_plan() {
    let (schema, mut views) = (schema(""), Views::default());
    let table = views.add("v", &bind("SELECT person, person, 1 FROM kin", &schema)).unwrap();
    assert_eq!(
        Vec::from_iter(table.columns.iter().map(|it| &*it.name)),
        ["person", "person_2", "_3"]
    );
    assert!(views.add_table(table, &bind("SELECT name FROM kin", &schema)).is_err());
    assert!(views.add("w", &bind("SELECT name FROM kin WHERE person = $1", &schema)).is_err());
    assert_eq!(views.len(), 1);
}

#[test]
fn a_cache_serves_parts_of_plans_until_their_tables_change() {
    let (schema, mut cache) = (schema(""), PlanCache::default());
    for (query, file) in [
        ("SELECT team, max(pay) FROM staff GROUP BY 1", "pay"),
        ("SELECT * FROM kin WHERE person < 9", "kin"),
    ] {
        cache.insert_with_rows(&bind(query, &schema), file, 5).unwrap();
    }
    let query = "SELECT (SELECT max(pay) FROM staff s WHERE s.team = t.team) FROM teams t
        WHERE name IN (SELECT name FROM kin WHERE person = 1)";
    let rewritten = |cache: &PlanCache<_>| {
        cache.rewrite(&bind(query, &schema), &OptimizeOptions::default()).unwrap().plan
    };
    let files = |cache: &PlanCache<&'static str>, plan: &Rel| {
        let file = |node: &Rel| match node.kind() {
            RelKind::Scan(scan) => cache.value(&scan.table).copied(),
            _ => None,
        };
        std::collections::BTreeSet::from_iter(plan.preorder_with_subqueries().filter_map(file))
    };
    let first = rewritten(&cache);
    assert_eq!(files(&cache, &first), ["kin", "pay"].into());
    // A result that was computed from cached ones goes with their tables.
    cache.insert_with_rows(&first, "all", 1).unwrap();
    assert_eq!(files(&cache, &rewritten(&cache)), ["all"].into());
    cache.invalidate("staff");
    assert_eq!((cache.len(), files(&cache, &rewritten(&cache))), (1, ["kin"].into()));
}
