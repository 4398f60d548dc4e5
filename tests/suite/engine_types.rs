//! Types that an engine infers from the text, which optimized SQL must keep. Each expectation is what
//! PostgreSQL 15, DuckDB 2.0 or Spark 4.3 needs to give the original's rows and types.

use isoplan::optimize::{OptimizeOptions, optimize};
use isoplan::plan::DataType;
use isoplan::sql::{self, Dialect, Schema};
use isoplan::verify::{self, SameOptions, Verdict};

const DDL: &str = "CREATE TABLE t (id INT PRIMARY KEY, a INT, tiny SMALLINT, s TEXT, v VARCHAR(9),
    c CHAR(3), m DECIMAL(9, 2), zoned TIMESTAMPTZ, at TIMESTAMP, tags TEXT[], doc JSON,
    day DATE, wide DECIMAL(38, 10))";

fn schema(dialect: Dialect) -> Schema {
    let ddl = if dialect == Dialect::Spark { &DDL.replace("TEXT[]", "ARRAY<STRING>") } else { DDL };
    // Few groups make it pay to split an aggregate.
    let statistics = r#"{"tables": {"t": {"rows": 1000000,
        "columns": {"a": {"distinct": 3}, "s": {"distinct": 3}}}}}"#;
    Schema::from_ddl(ddl, dialect).unwrap().with_statistics(statistics).unwrap()
}

fn assert_written(dialect: Dialect, cases: &[(&str, &str)]) {
    let schema = schema(dialect);
    for (query, part) in cases {
        let plan = sql::bind(query, &schema, dialect).unwrap();
        let plan = optimize(&plan, &OptimizeOptions::default()).unwrap().plan;
        assert_eq!(plan.validate(), Ok(()), "{query}");
        let text = crate::written_anew(&plan, dialect);
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text.contains(part), "{query}\n{text}");
    }
}

#[test]
fn no_conversion_to_an_unknown_type_is_dropped() {
    let halves = |other| format!("SELECT x / 2 FROM (SELECT {other}) u WHERE k = 1");
    let mixed = halves("a AS x, 1 AS k FROM t UNION ALL SELECT log(a), 2 FROM t");
    let alike = halves("log(id) AS x, 1 AS k FROM t UNION ALL SELECT log(a), 2 FROM t");
    assert_written(
        Dialect::Postgres,
        &[
            ("SELECT avg((doc ->> 1)::json -> 1) FROM t GROUP BY id", "AVG("),
            ("SELECT sum(ascii(s)) / 7 FROM t GROUP BY ROLLUP (a)", "SUM(ascii(s)) / 7"),
            ("SELECT CASE WHEN id IS NULL THEN zoned ELSE '2024-01-01' END FROM t", "THEN zoned"),
            ("SELECT doc -> 'a' FROM t WHERE 1 = 0", "doc -> 'a'"),
            ("SELECT x FROM (VALUES (1, 1), (sin(1), 2)) v (x, k) WHERE k = 1", "sin(1)"),
            (&mixed, "UNION ALL"),
            ("SELECT a / 2 FROM t JOIN (SELECT log(id) AS a FROM t) u USING (a)", "COALESCE("),
            ("SELECT 'ab'::text UNION ALL SELECT c FROM t", "CAST('ab' AS TEXT)"),
            (&alike, "SELECT log(id) / 2 FROM t"),
        ],
    );
}

#[test]
fn a_string_keeps_its_type_in_a_pass_through_call() {
    assert_written(
        Dialect::Postgres,
        &[
            ("SELECT tags || 'x'::text FROM t", "tags || CAST('x' AS TEXT)"),
            ("SELECT tags || '{x}' FROM t", "tags || '{x}'"),
            ("SELECT tags || k FROM (SELECT tags, 'x' AS k FROM t) u", "CAST('x' AS TEXT)"),
            ("SELECT ARRAY[v::text] && tags FROM t", "ARRAY[CAST(v AS TEXT)]"),
            ("SELECT array_agg(v::text ORDER BY id) FROM t", "array_agg(CAST(v AS TEXT)"),
        ],
    );
}

#[test]
fn a_numeric_that_is_printed_keeps_its_zeros() {
    assert_written(
        Dialect::Postgres,
        &[
            ("SELECT avg(a)::text FROM t GROUP BY id", "CAST(a AS NUMERIC) / 1"),
            ("SELECT (10 / 4.0)::text", "10 / 4.0"),
            ("SELECT format('%s', avg(a)) FROM t GROUP BY id", "CAST(a AS NUMERIC) / 1"),
            ("SELECT to_json(1.50::numeric)", "1.50"),
            ("SELECT coalesce(m, 0)::text FROM t WHERE m = 10", "CAST(10.00 AS NUMERIC)"),
        ],
    );
}

#[test]
fn a_recursive_column_starts_at_its_final_type() {
    let recursive = |first, next| {
        format!("WITH RECURSIVE r (p) AS (SELECT {first} UNION SELECT {next} FROM r) TABLE r")
    };
    assert_written(
        Dialect::Postgres,
        &[
            (&recursive("'a'::varchar(9)", "(p || 'b')::varchar(9)"), "CAST('a' AS TEXT)"),
            (&recursive("100.", "p * 1.1"), "AS NUMERIC) AS p"),
        ],
    );
}

#[test]
fn duckdb_integers_keep_their_width() {
    assert_written(
        Dialect::DuckDb,
        &[
            ("SELECT sum(a) FROM t GROUP BY id UNION ALL SELECT m FROM t", "CAST(a AS HUGEINT)"),
            ("SELECT CAST(a AS DECIMAL(38, 0)) FROM t", "DECIMAL(38, 0)"),
            ("SELECT CAST(m AS DECIMAL(38, 0)) FROM t", "DECIMAL(38, 0)"),
            (
                "SELECT tiny * k FROM (SELECT tiny, 30000 AS k FROM t) u",
                "CAST(tiny AS INTEGER) * 30000",
            ),
            ("SELECT tiny * 30000::int FROM t", "CAST(tiny AS INTEGER) * 30000"),
            ("SELECT tiny << k FROM (SELECT tiny, 20 AS k FROM t) u", "CAST(20 AS INTEGER)"),
            ("SELECT tiny * 2 FROM t", "SELECT tiny * 2"),
            ("SELECT nullif(a, 1.5::double) FROM t", "ELSE a END"),
        ],
    );
}

#[test]
fn spark_decimals_and_intervals_keep_their_digits_and_units() {
    assert_written(
        Dialect::Spark,
        &[
            ("SELECT m / 3 FROM t", "m / 3 AS"),
            ("SELECT m / (1 + 2) FROM t", "m / CAST(3 AS INTEGER)"),
            ("SELECT 1 - m FROM t", "SELECT 1 - m"),
            ("SELECT try_divide(m, 1 + 2) FROM t", "CAST(3 AS INTEGER)"),
            ("SELECT sum(m) FROM t GROUP BY a, ROLLUP (s)", "AS DECIMAL(19, 2))"),
            ("SELECT avg(m) FROM t GROUP BY a, ROLLUP (s)", "SUM(m)"),
            ("SELECT avg(wide) FROM t GROUP BY a, ROLLUP (s)", "AVG(wide)"),
            ("SELECT day - 7 * INTERVAL 1 DAY FROM t", "7 *"),
            ("SELECT CAST(INTERVAL 120 SECOND AS BIGINT)", "120 SECOND"),
            ("SELECT nullif(s, 3) FROM t", "ELSE s END"),
        ],
    );
}

#[test]
fn a_parameter_stays_and_keeps_its_type() {
    let dropped = "SELECT t.id FROM t LEFT JOIN t u ON u.id = t.a AND u.a = $1 WHERE t.a = $2";
    assert_written(
        Dialect::Postgres,
        &[
            (dropped, "unused_parameters AS ( SELECT CAST($1 AS INTEGER)"),
            ("WITH w AS (SELECT $1) SELECT id FROM t WHERE a = $2", "( SELECT $1"),
            ("SELECT id FROM (SELECT id, 1.0 AS k FROM t) u WHERE k < $1", "CAST($1 AS NUMERIC)"),
            ("SELECT a FROM t WHERE false UNION ALL SELECT $1", "CAST($1 AS INTEGER)"),
            ("SELECT id FROM t WHERE a = $1 OR $1 IS NULL", "CAST($1 AS INTEGER) IS NULL"),
            ("SELECT id FROM t WHERE a = $1 OR tiny = $1", "tiny = CAST($1 AS INTEGER)"),
            ("SELECT id FROM t WHERE v IN ($1, $2) LIMIT $3", "v IN ($1, $2) LIMIT $3"),
        ],
    );
    let schema = schema(Dialect::DuckDb);
    let pruned = "SELECT id FROM (SELECT id, a + $1 AS k FROM t) u WHERE id = $2";
    let plan = sql::bind(pruned, &schema, Dialect::DuckDb).unwrap();
    assert!(sql::write(&plan, Dialect::DuckDb).unwrap().contains("$1"));
}

#[test]
fn between_and_in_convert_as_the_engine_does() {
    assert_written(
        Dialect::DuckDb,
        &[
            ("SELECT day BETWEEN '2020-01-31 12:00' AND now() FROM t", "'2020-01-31 12:00' AND"),
            ("SELECT day BETWEEN '2020-01-31 12:00' AND t.at FROM t", ">= DATE '2020-02-01'"),
        ],
    );
    assert_written(
        Dialect::Postgres,
        &[("SELECT day IN ('2020-01-31 12:00', t.at) FROM t", "day = DATE '2020-01-31'")],
    );
}

#[test]
fn the_last_day_needs_no_later_bound() {
    assert_written(
        Dialect::Postgres,
        &[
            ("SELECT id FROM t WHERE t.at::date <= '9999-12-31'", "9999-12-31"),
            ("SELECT id FROM t WHERE day < TIMESTAMP '9999-12-31 23:59:59'", "9999-12-31"),
            ("SELECT k + 1 FROM (SELECT DATE '9999-12-31' AS k) u", "9999-12-31"),
        ],
    );
}

#[test]
fn a_volatile_subquery_goes_on_reading_the_outer_row() {
    let pick = "(SELECT u.id FROM t u WHERE u.a = t.a ORDER BY random() LIMIT 1)";
    let constant = "(SELECT u.id + random() FROM t u ORDER BY k, u.a LIMIT 1)";
    assert_written(
        Dialect::Postgres,
        &[
            (&format!("SELECT {pick} FROM t WHERE a = 1"), "u.a = t.a"),
            ("SELECT k FROM t, LATERAL (SELECT random() AS k, t.id AS own) u", "t.id AS own"),
            (&format!("SELECT {constant} FROM (SELECT 1 AS k FROM t) o"), "o.k AS k"),
            ("SELECT (SELECT k FROM (SELECT random() AS k, t.id AS own) u) FROM t", "t.id AS own"),
        ],
    );
}

#[test]
fn what_depends_on_the_engines_order_of_work_stays_whole() {
    for query in [
        "SELECT id FROM t WHERE t.at >= $1 AND day < $1",
        "SELECT DISTINCT ON (a) a, generate_series(1, 2) FROM t ORDER BY a",
        "SELECT day IN ('2020-01-31 12:00', max(t.at)) FROM t GROUP BY day",
    ] {
        assert_written(Dialect::Postgres, &[(query, &format!("/* whole */ {query}"))]);
    }
}

#[test]
fn what_another_engine_computes_otherwise_is_not_translated() {
    for query in [
        "WITH RECURSIVE r (p) AS (SELECT 1.5 UNION ALL SELECT p * 1.5 FROM r WHERE p < 4) TABLE r",
        "SELECT lag(a, 1, 2.5) OVER (ORDER BY id) FROM t",
        "SELECT CAST(s AS CHAR(2)) FROM t",
        "SELECT extract(epoch FROM t.at - t.at + INTERVAL '1 year') FROM t",
        "SELECT CAST(CAST(a AS REAL) AS DECIMAL(12, 0)) FROM t",
    ] {
        let plan = sql::bind(query, &schema(Dialect::Postgres), Dialect::Postgres).unwrap();
        assert!(sql::translate(&plan, Dialect::Postgres, Dialect::Postgres).is_ok(), "{query}");
        let error = sql::translate(&plan, Dialect::Postgres, Dialect::DuckDb).unwrap_err();
        assert!(error.to_string().contains("something else in duckdb"), "{query}\n{error}");
    }
}

#[test]
fn queries_that_an_engine_types_apart_are_not_proved() {
    let cut = "coalesce(CAST(c AS CHAR(2)), 'abc')";
    for (dialect, left, right) in [
        (Dialect::Postgres, &*format!("CAST({cut} AS CHAR(2))"), cut),
        (Dialect::Postgres, r#"s COLLATE "C" < 'B'"#, "s < 'B'"),
        (
            Dialect::Postgres,
            "(SELECT min(k) FROM (SELECT s, rank() OVER (ORDER BY s) AS k
                FROM (VALUES ('a'), ('B')) v (s)) w WHERE s = 'a')",
            "2",
        ),
        (Dialect::Postgres, "tags || '{z}'", "tags || '{z}'::text"),
        (Dialect::Postgres, "nullif(day, t.at)::text", "nullif(day::timestamp, t.at)::text"),
        (Dialect::Postgres, "lag(ascii(s), 1, 0.0) OVER () / 2", "lag(ascii(s), 1, 0) OVER () / 2"),
        (
            Dialect::Postgres,
            "coalesce((SELECT sin(a) WHERE false), 1) / 2",
            "coalesce((SELECT ascii(s) WHERE false), 1) / 2",
        ),
        (Dialect::Spark, "m / 3", "m / CAST(3 AS INT)"),
        (Dialect::Spark, "m / 3", "m / (+3)"),
        (Dialect::Spark, "try_divide(m, 3)", "try_divide(m, CAST(3 AS INT))"),
        (Dialect::Spark, "'2024-01-01' + INTERVAL 1 DAY = '2024-01-02'", "true"),
        (Dialect::DuckDb, "a BETWEEN '1.4' AND 2.5", "a >= '1.4' AND a <= 2.5"),
        (
            Dialect::DuckDb,
            "(day, a) IN (('2020-01-31 12:00', 1), (t.at, 2))",
            "(day, a) IN (('2020-01-31', 1), (t.at, 2))",
        ),
        (Dialect::DuckDb, "m + '1.555'", "m + 1.56"),
        (Dialect::DuckDb, "CAST(t.at AS DATETIME(0))", "t.at"),
    ] {
        let schema = schema(dialect);
        let [left, right] = [left, right]
            .map(|value| sql::bind(&format!("SELECT {value} FROM t"), &schema, dialect).unwrap());
        let verdict =
            verify::same(&left, &right, &schema, &SameOptions::default()).unwrap().verdict;
        assert!(!matches!(verdict, Verdict::Equivalent(_)), "{left}");
    }
}

#[test]
fn spark_gives_grouping_and_grouping_id_their_own_types() {
    let schema = Schema::from_ddl("CREATE TABLE t (k INT)", Dialect::Spark).unwrap();
    let query = "SELECT grouping(k), grouping_id(k) FROM t GROUP BY ROLLUP (k)";
    let plan = sql::bind(query, &schema, Dialect::Spark).unwrap();
    let best = optimize(&plan, &OptimizeOptions::default()).unwrap().plan;
    assert_eq!(best.row_type(), [DataType::TinyInt, DataType::BigInt]);
}
