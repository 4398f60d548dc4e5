//! Reading DDL and statistics.

use std::fmt::Write;

use isoplan::Error;
use isoplan::plan::{Catalog, DataType, Value};
use isoplan::sql::{self, Dialect, Schema};
use isoplan::verify::{self, Verdict};

fn describe(ddl: &str, dialect: Dialect) -> String {
    text_of(&Schema::from_ddl(ddl, dialect).unwrap())
}

/// The tables with their constraints, on one line.
pub fn tables_of(schema: &Schema) -> String {
    text_of(schema).lines().filter(|line| !line.contains(": ")).collect::<Vec<_>>().join("; ")
}

fn text_of(schema: &Schema) -> String {
    let mut text = String::new();
    for table in schema.tables() {
        let columns = table.columns.iter().map(|column| {
            format!("{} {}{}", column.name, column.ty, if column.nullable { "" } else { "!" })
        });
        write!(text, "{}({})", table.qualified_name(), columns.collect::<Vec<_>>().join(", "))
            .unwrap();
        table.unique.iter().for_each(|key| write!(text, " unique{key:?}").unwrap());
        for key in &table.foreign_keys {
            write!(text, " {:?}->{}{:?}", key.columns, key.table.join("."), key.referenced)
                .unwrap();
        }
        text += &" check".repeat(table.checks.len());
        text.push('\n');
    }
    schema
        .warnings()
        .iter()
        .for_each(|warning| writeln!(text, "{}: {warning}", warning.origin().line).unwrap());
    text
}

#[test]
fn as_pg_dump_exports_it() {
    let ddl = include_str!("../binder/pg_dump.sql");
    insta::assert_snapshot!(describe(ddl, Dialect::Postgres));
    let schema = Schema::from_ddl(ddl, Dialect::Postgres).unwrap();
    let query = r#"SELECT "Name", twice(r.a), o.ref FROM big, rows_of(1) r, orders o, snap"#;
    for dialect in [Dialect::Postgres, Dialect::Generic] {
        let plan = sql::bind(query, &schema, dialect).unwrap();
        assert_eq!(plan.validate(), Ok(()));
        assert_eq!(
            plan.row_type(),
            [DataType::Varchar(Some(40)), DataType::Integer, DataType::Integer]
        );
        assert_eq!(Schema::from_ddl(ddl, dialect).unwrap().warnings(), []);
    }
}

#[test]
fn as_duckdb_exports_it() {
    let ddl = include_str!("../binder/duckdb_export.sql");
    insta::assert_snapshot!(describe(ddl, Dialect::DuckDb));
    let schema = Schema::from_ddl(ddl, Dialect::DuckDb).unwrap();
    sql::bind("SELECT b FROM main.v", &schema, Dialect::DuckDb).unwrap();
}

#[test]
fn as_spark_shows_it() {
    let ddl = include_str!("../binder/spark_show.sql");
    insta::assert_snapshot!(describe(ddl, Dialect::Spark));
    let schema = Schema::from_ddl(ddl, Dialect::Spark).unwrap();
    sql::bind("SELECT total FROM totals, default.sale", &schema, Dialect::Spark).unwrap();
}

#[test]
fn later_statements_change_earlier_ones() {
    let ddl = include_str!("../binder/migration.sql");
    assert_eq!(
        describe(ddl, Dialect::Postgres),
        "parent(id INTEGER!, v BIGINT) unique[0]\nchild(p INTEGER, q INTEGER, s INTEGER) [0]->parent[0]\n"
    );
}

/// Requires the tables that each series of statements leaves, when it follows `start`.
pub fn assert_leaves(start: &str, cases: &[(&str, &str)]) {
    for (rest, expected) in cases {
        let schema = Schema::from_ddl(&format!("{start}; {rest}"), Dialect::Postgres);
        assert_eq!(schema.map(|it| tables_of(&it)).as_deref(), Ok(*expected), "{rest}");
    }
}

#[test]
fn an_index_is_followed_by_any_name_that_it_may_have() {
    let cases = [
        ("CREATE UNIQUE INDEX ON t (a); DROP INDEX t_a_idx", "t(a INTEGER, b INTEGER)"),
        (
            "CREATE UNIQUE INDEX ON t (a); ALTER TABLE t RENAME TO u; DROP INDEX t_a_idx",
            "u(a INTEGER, b INTEGER)",
        ),
        (
            "CREATE UNIQUE INDEX ON t (a); ALTER INDEX t_a_idx RENAME TO i; DROP INDEX i",
            "t(a INTEGER, b INTEGER)",
        ),
        (
            "CREATE UNIQUE INDEX i ON t (a); ALTER TABLE i RENAME TO j; DROP INDEX j",
            "t(a INTEGER, b INTEGER)",
        ),
        (
            "CREATE UNIQUE INDEX ON t (a); CREATE INDEX i ON t (b); DROP INDEX i",
            "t(a INTEGER, b INTEGER) unique[0]",
        ),
        (
            "CREATE INDEX i ON t (a); CREATE UNIQUE INDEX IF NOT EXISTS i ON t (a)",
            "t(a INTEGER, b INTEGER)",
        ),
        (
            "CREATE INDEX ON t (a); CREATE UNIQUE INDEX IF NOT EXISTS t_a_idx ON t (a)",
            "t(a INTEGER, b INTEGER)",
        ),
        (
            "CREATE INDEX i ON t (a); DROP INDEX i; CREATE UNIQUE INDEX IF NOT EXISTS i ON t (a)",
            "t(a INTEGER, b INTEGER) unique[0]",
        ),
        (
            "CREATE TABLE u (a int UNIQUE);
             CREATE UNIQUE INDEX IF NOT EXISTS u_a_key ON t (a); DROP TABLE u",
            "t(a INTEGER, b INTEGER)",
        ),
        (
            "CREATE UNIQUE INDEX i ON t (a);
             ALTER TABLE t ADD CONSTRAINT k UNIQUE USING INDEX i;
             ALTER TABLE t DROP CONSTRAINT k",
            "t(a INTEGER, b INTEGER)",
        ),
        (
            "CREATE UNIQUE INDEX i ON t (a); ALTER TABLE t ADD UNIQUE USING INDEX i",
            "t(a INTEGER, b INTEGER) unique[0]",
        ),
        (
            "CREATE UNIQUE INDEX i ON t (a); ALTER TABLE t ADD UNIQUE USING INDEX i DEFERRABLE",
            "t(a INTEGER, b INTEGER)",
        ),
        ("CREATE UNIQUE INDEX ON t (a) INCLUDE (b); ALTER TABLE t DROP b", "t(a INTEGER)"),
    ];
    assert_leaves("CREATE TABLE t (a int, b int)", &cases);
}

#[test]
fn a_constraint_is_followed_by_any_name_that_it_may_have() {
    let cases = [
        (
            "CREATE TABLE t (a int CONSTRAINT nn NOT NULL UNIQUE);
             ALTER TABLE t DROP CONSTRAINT t_a_key",
            "t(a INTEGER!)",
        ),
        (
            "CREATE TABLE t (a int CONSTRAINT d DEFAULT 1 CHECK (a > 0));
             ALTER TABLE t DROP CONSTRAINT t_a_check",
            "t(a INTEGER)",
        ),
        (
            "CREATE TABLE t (a int UNIQUE CHECK (a > 0));
             ALTER TABLE t DROP CONSTRAINT t_a_check",
            "t(a INTEGER) unique[0]",
        ),
        (
            "CREATE TABLE t (a int UNIQUE); ALTER TABLE t RENAME CONSTRAINT t_a_key TO k;
             ALTER TABLE t DROP CONSTRAINT k",
            "t(a INTEGER)",
        ),
        (
            "CREATE TABLE t (a int UNIQUE, CONSTRAINT k UNIQUE (a));
             ALTER TABLE t DROP CONSTRAINT k",
            "t(a INTEGER)",
        ),
        (
            "CREATE TABLE t (a int, b int, UNIQUE (a) INCLUDE (b)); ALTER TABLE t DROP b",
            "t(a INTEGER)",
        ),
        ("CREATE TABLE t (a int UNIQUE); ALTER TABLE t * DROP CONSTRAINT t_a_key", "t(a INTEGER)"),
        (
            "CREATE TABLE t (a int PRIMARY KEY DEFERRABLE, b int UNIQUE NOT DEFERRABLE)",
            "t(a INTEGER!, b INTEGER) unique[1]",
        ),
        (
            "CREATE TABLE t (a int GENERATED BY DEFAULT AS IDENTITY (START 2) UNIQUE)",
            "t(a INTEGER!) unique[0]",
        ),
    ];
    assert_leaves("", &cases);
}

#[test]
fn postgres_18_can_undo_more() {
    let cases = [
        (
            "CREATE TABLE t (a int CONSTRAINT nn NOT NULL); ALTER TABLE t DROP CONSTRAINT nn",
            "t(a INTEGER)",
        ),
        (
            "CREATE TABLE t (a int NOT NULL); ALTER TABLE t DROP CONSTRAINT t_a_not_null",
            "t(a INTEGER)",
        ),
        (
            "CREATE TABLE t (a int UNIQUE REFERENCES t (a));
             ALTER TABLE t ALTER CONSTRAINT t_a_fkey NOT ENFORCED",
            "t(a INTEGER) unique[0]",
        ),
    ];
    assert_leaves("", &cases);
}

#[test]
fn a_foreign_key_goes_with_what_it_needs() {
    let cases = [
        (
            "ALTER TABLE p DROP CONSTRAINT p_pkey CASCADE; ALTER TABLE p ADD PRIMARY KEY (a)",
            "p(a INTEGER!) unique[0]; c(a INTEGER)",
        ),
        (
            "ALTER TABLE p DROP a CASCADE; ALTER TABLE p ADD b int PRIMARY KEY",
            "p(b INTEGER!) unique[0]; c(a INTEGER)",
        ),
        ("ALTER TABLE c DISABLE TRIGGER ALL", "p(a INTEGER!) unique[0]; c(a INTEGER)"),
        (
            "ALTER TABLE p ADD CONSTRAINT k CHECK (a > 0);
             ALTER TABLE p DROP CONSTRAINT k CASCADE",
            "p(a INTEGER!) unique[0]; c(a INTEGER) [0]->p[0]",
        ),
        (
            "ALTER TABLE p ADD b int; CREATE UNIQUE INDEX i ON p (b);
             ALTER TABLE c ADD FOREIGN KEY (a) REFERENCES p (b); DROP INDEX i CASCADE",
            "p(a INTEGER!, b INTEGER) unique[0]; c(a INTEGER)",
        ),
    ];
    assert_leaves(
        "CREATE TABLE p (a int PRIMARY KEY); CREATE TABLE c (a int REFERENCES p)",
        &cases,
    );
}

#[test]
fn a_change_reaches_heirs_and_shows_in_their_parent() {
    let cases = [
        ("ALTER TABLE p ALTER a DROP NOT NULL", "p(a INTEGER); t(a INTEGER)"),
        (
            "ALTER TABLE p ADD b int; ALTER TABLE ONLY p ALTER b SET NOT NULL",
            "p(a INTEGER!, b INTEGER); t(a INTEGER!, b INTEGER)",
        ),
        ("ALTER TABLE p ALTER a TYPE real; ALTER TABLE p RENAME a TO b", "p(b REAL!); t(b REAL!)"),
        ("ALTER TABLE p ADD b int; ALTER TABLE p DROP b", "p(a INTEGER)"),
        ("ALTER TABLE t ALTER a DROP NOT NULL", "p(a INTEGER); t(a INTEGER)"),
        (
            "ALTER TABLE t NO INHERIT p; ALTER TABLE p ADD b int UNIQUE",
            "p(a INTEGER!, b INTEGER) unique[1]; t(a INTEGER!)",
        ),
        ("DROP TABLE p CASCADE; CREATE TABLE IF NOT EXISTS t (b int)", "t(b INTEGER)"),
    ];
    assert_leaves("CREATE TABLE p (a int NOT NULL); CREATE TABLE t () INHERITS (p)", &cases);
}

#[test]
fn a_change_reaches_partitions() {
    let cases = [
        ("ALTER TABLE p ALTER a DROP NOT NULL", "p(a INTEGER); t(a INTEGER)"),
        (
            "CREATE UNIQUE INDEX i ON t (a); CREATE UNIQUE INDEX j ON p (a); DROP INDEX j",
            "p(a INTEGER!); t(a INTEGER!)",
        ),
        ("CREATE UNIQUE INDEX ON ONLY p (a)", "p(a INTEGER!); t(a INTEGER!)"),
        (
            "ALTER TABLE p ADD PRIMARY KEY (a); CREATE TABLE c (a int REFERENCES p);
             DROP TABLE t CASCADE",
            "p(a INTEGER!) unique[0]; c(a INTEGER)",
        ),
        ("ALTER TABLE p DETACH PARTITION t; DROP TABLE p", "t(a INTEGER!)"),
    ];
    assert_leaves(
        "CREATE TABLE p (a int NOT NULL) PARTITION BY LIST (a);
         CREATE TABLE t PARTITION OF p DEFAULT",
        &cases,
    );
}

#[test]
fn a_name_means_what_the_search_path_says() {
    let cases = [
        (
            "SET search_path = x, public; CREATE TABLE t (a int NOT NULL);
             ALTER TABLE t ALTER a DROP NOT NULL",
            "t(a INTEGER!); x.t(a INTEGER)",
        ),
        (
            "CREATE TABLE x.t (b int); ALTER DATABASE d SET search_path TO x",
            "public.t(a INTEGER!); x.t(b INTEGER)",
        ),
        (
            "CREATE TEMP TABLE t (b int); ALTER TABLE t ADD c int",
            "public.t(a INTEGER!); pg_temp.t(b INTEGER, c INTEGER)",
        ),
        ("CREATE TEMP TABLE t (b int); DROP TABLE t", "t(a INTEGER!)"),
        ("SET search_path = x, public; ALTER TABLE t ALTER a DROP NOT NULL", "t(a INTEGER)"),
        (
            "SELECT set_config('search_path', 'x', false);
             CREATE TABLE t (a int UNIQUE REFERENCES t (a))",
            "t(a INTEGER!); x.t(a INTEGER) unique[0] [0]->x.t[0]",
        ),
        (
            "BEGIN; SET LOCAL search_path TO x; COMMIT; CREATE TABLE u (a int)",
            "t(a INTEGER!); u(a INTEGER)",
        ),
        (
            "DROP SCHEMA public CASCADE; CREATE SCHEMA public;
             CREATE TABLE IF NOT EXISTS t (a int)",
            "t(a INTEGER)",
        ),
    ];
    assert_leaves("CREATE SCHEMA x; CREATE TABLE t (a int NOT NULL)", &cases);
}

#[test]
fn what_depends_on_a_dropped_or_replaced_thing_is_forgotten() {
    let cases = [
        ("CREATE DOMAIN d AS int; CREATE TABLE t (a int, b d UNIQUE); DROP DOMAIN d CASCADE", ""),
        (
            "CREATE DOMAIN d AS int; DROP DOMAIN d; CREATE TYPE d AS ENUM ('x');
             CREATE TABLE t (a d)",
            "t(a d)",
        ),
        (
            "CREATE TYPE e AS ENUM ('x'); CREATE TABLE t (a e CHECK (a <> 'x'));
             ALTER TYPE e RENAME VALUE 'x' TO 'y'",
            "t(a e)",
        ),
        (
            "CREATE TABLE t (a int, b int GENERATED ALWAYS AS (a + 1) STORED UNIQUE);
             ALTER TABLE t DROP a CASCADE",
            "",
        ),
        (
            "CREATE FUNCTION f(int) RETURNS bool IMMUTABLE RETURN true;
             CREATE TABLE t (a int CHECK (f(a)));
             CREATE OR REPLACE FUNCTION f(int) RETURNS bool IMMUTABLE RETURN false",
            "t(a INTEGER)",
        ),
        (
            "CREATE FUNCTION f(int) RETURNS bool IMMUTABLE RETURN true;
             CREATE TABLE t (a int CHECK (f(a))); DROP FUNCTION f CASCADE",
            "t(a INTEGER)",
        ),
        (
            "CREATE TABLE t (a int); CREATE MATERIALIZED VIEW m AS TABLE t;
             CREATE UNIQUE INDEX ON m (a); DROP TABLE t CASCADE;
             CREATE MATERIALIZED VIEW IF NOT EXISTS m AS SELECT 1 AS a",
            "",
        ),
        ("SELECT 1 AS a INTO t; CREATE TABLE IF NOT EXISTS t (a int UNIQUE)", "t(a INTEGER)"),
        ("CREATE VIEW t AS SELECT 1 AS a; CREATE TABLE IF NOT EXISTS t (a int UNIQUE)", ""),
    ];
    assert_leaves("", &cases);
}

#[test]
fn a_duckdb_key_does_not_hold_under_a_collation() {
    let ddl = "CREATE TABLE t (a text COLLATE nocase PRIMARY KEY, b text UNIQUE)";
    assert_eq!(
        describe(ddl, Dialect::DuckDb),
        "t(a VARCHAR COLLATE nocase!, b VARCHAR) unique[1]\n"
    );
}

#[test]
fn a_long_name_is_cut() {
    let name = "k".repeat(63);
    let start = format!("CREATE TABLE t (a int CONSTRAINT {name}_more UNIQUE)");
    assert_leaves(&start, &[(&format!("ALTER TABLE t DROP CONSTRAINT {name}"), "t(a INTEGER)")]);
}

#[test]
fn a_view_is_not_read_anew_after_a_change_that_it_would_see() {
    let add = "ALTER TABLE t ADD b int PRIMARY KEY";
    let widen = "CREATE OR REPLACE VIEW w AS SELECT a, 1 AS b FROM t";
    for (query, change, is_kept) in [
        ("SELECT DISTINCT * FROM t", add, false),
        ("TABLE t", add, false),
        ("SELECT a FROM t NATURAL JOIN u", add, false),
        ("SELECT (SELECT b FROM t) FROM u", add, false),
        ("SELECT a, count(*) FROM t GROUP BY a", add, true),
        ("SELECT * FROM w", add, true),
        ("SELECT DISTINCT * FROM w", widen, false),
        ("SELECT a FROM w", widen, true),
        ("SELECT * FROM w", "CREATE OR REPLACE VIEW w AS SELECT 1 AS a", true),
        ("SELECT x FROM u AS y (x)", "ALTER TABLE u DROP a CASCADE", false),
        ("SELECT a FROM w", "DROP TABLE t CASCADE; CREATE TABLE t (a int)", false),
        ("SELECT a FROM t", "ALTER TABLE t RENAME TO x; CREATE TABLE t (a int)", false),
        ("SELECT a FROM t", "SET search_path = x; CREATE TABLE t (a int)", true),
    ] {
        let ddl = format!(
            "CREATE TABLE t (a int); CREATE TABLE u (a int, b int);
             CREATE VIEW w AS SELECT a FROM t; CREATE VIEW v AS {query}; {change}"
        );
        let schema = Schema::from_ddl(&ddl, Dialect::Postgres).unwrap();
        assert_eq!(sql::bind("TABLE v", &schema, Dialect::Postgres).is_ok(), is_kept, "{ddl}");
        let warns = schema.warnings().iter().any(|it| it.to_string().contains("`v` is ignored"));
        assert_eq!(warns, !is_kept, "{ddl}");
    }
}

#[test]
fn a_change_that_cannot_be_followed_is_refused() {
    let read = |rest: &str| {
        let start = "CREATE TABLE t (a int, b int); CREATE TABLE x.u (); CREATE TABLE y.u ();";
        Schema::from_ddl(&format!("{start}\n{rest}"), Dialect::Postgres)
    };
    for (rest, column) in [
        ("ALTER TABLE t ADD UNIQUE (a); ROLLBACK", 31),
        ("BEGIN; ALTER TABLE t ADD UNIQUE (a)", 1),
        ("DO $$ BEGIN IF now() IS NULL THEN ALTER TABLE t DROP b; END IF; END $$", 1),
        ("ALTER TABLE u DROP CONSTRAINT k", 13),
        ("ALTER TABLE x.t DROP CONSTRAINT k", 13),
        ("ALTER TABLE t DROP COLUMN a, b", 30),
        ("ALTER TABLE t DROP COLUMN a.field", 27),
        ("CREATE TEMP TABLE t () ON COMMIT DROP", 19),
        ("DROP EXTENSION citext CASCADE", 6),
        ("ALTER SCHEMA x RENAME TO z", 7),
        ("CREATE OPERATOR = (LEFTARG = varchar, RIGHTARG = varchar, FUNCTION = f)", 17),
        ("CREATE PROCEDURE p() AS 'ALTER TABLE t DROP b' LANGUAGE sql; CALL p()", 62),
        ("SELECT AddGeometryColumn('t', 'g', 4326, 'POINT', 2)", 1),
        (r"SELECT format('DROP TABLE %I', 'x') \gexec", 1),
        (r"SELECT 'DROP TABLE t'; \gexec", 1),
        (r"\i more.sql", 1),
        (r"\if :unset \\ ALTER TABLE t DROP b; \endif", 29),
        (r"CREATE TABLE z (a int \if :unset \\ NOT NULL \endif \\ )", 23),
        (r"\if true", 1),
        (r"\else", 1),
        (r"\c other \\ CREATE TABLE z ()", 13),
    ] {
        let at = read(rest).unwrap_err().origin();
        assert_eq!((at.line, at.column), (2, column), "{rest}");
    }
    read("DO $$ BEGIN ALTER TABLE t ADD CONSTRAINT k UNIQUE (a); END $$").unwrap();
}

#[test]
fn what_is_not_understood_is_reported() {
    let ddl = "CREATE TABLE t (a int CHECK (odd(a)),\n b int REFERENCES nowhere, c boolean DEFAULT 1 IS NOT NULL,\n d date CHECK (d > current_date), key shape(point), KEY by_a (a))";
    insta::assert_snapshot!(describe(ddl, Dialect::Generic));
    for (ddl, column) in [
        ("CREAT TABLE t (a int)", 1),
        ("CREATE TABEL t (a int)", 8),
        ("CREATE TABLE t (a int b int)", 23),
        ("CREATE TABLE t (a int NOT NULL b int)", 32),
        ("CREATE TABLE t (a int NOT NUL)", 23),
        ("CREATE TABLE t (a int, a int)", 24),
        ("CREATE TABLE t (a int, PRIMARY KEY (b))", 24),
        ("CREATE TABLE t (a int", 19),
        ("CREATE TABLE t (a int); CREATE TABLE T (b int)", 38),
    ] {
        assert_eq!(
            Schema::from_ddl(ddl, Dialect::Generic).unwrap_err().origin().column,
            column,
            "{ddl}"
        );
    }
}

#[test]
fn a_view_is_an_error_only_where_it_is_used() {
    let mut ddl = "CREATE VIEW bad AS SELECT * FROM worse; CREATE VIEW worse AS SELECT * FROM bad;
        CREATE VIEW v0 AS SELECT 1 AS a;"
        .to_owned();
    (1..30).for_each(|n| {
        write!(ddl, "CREATE VIEW v{n} AS TABLE v{0} UNION TABLE v{0};", n - 1).unwrap()
    });
    let schema = Schema::from_ddl(&ddl, Dialect::Generic).unwrap();
    let read = |view: &str| sql::bind(&format!("SELECT * FROM {view}"), &schema, Dialect::Generic);
    assert_eq!(read("v3 AS x, v3 AS y").unwrap().validate(), Ok(()));
    assert_eq!(read("bad").unwrap_err().origin().column, 15);
    assert!(matches!(read("v29"), Err(Error::Limit(..))));
}

#[test]
fn without_constraints_reaches_into_views() {
    let schema = Schema::from_ddl(include_str!("../binder/schema.sql"), Dialect::Postgres)
        .unwrap()
        .without_constraints();
    let plan = sql::bind("SELECT * FROM v", &schema, Dialect::Postgres).unwrap();
    let tables: Vec<_> = plan
        .preorder_with_subqueries()
        .filter_map(|node| match node.kind() {
            isoplan::plan::RelKind::Scan(scan) => Some(&scan.table),
            _ => None,
        })
        .collect();
    assert!(
        matches!(tables[..], [u] if u.unique.is_empty() && u.foreign_keys.is_empty() && !u.columns[0].nullable)
    );
}

#[test]
fn statistics() {
    let schema = Schema::from_ddl("CREATE TABLE t (a int, d date)", Dialect::Generic).unwrap();
    let json = r#"{"version": 1, "tables": {"T": {"rows": 1e3, "columns": {
        "d": {"distinct": 9, "min": "1970-01-02", "max": null, "most_common": [["1970-01-03", 5]]},
        "a": {"histogram": [1, 2.0]}}}}}"#;
    let table = schema.with_statistics(json).unwrap().table(&["t"]).unwrap();
    let [a, d] = &table.statistics.columns[..] else { panic!("two columns") };
    assert_eq!((table.statistics.rows, d.distinct), (Some(1000.0), Some(9.0)));
    assert_eq!((&d.min, &d.max), (&Some(Value::Date(1)), &None));
    assert_eq!(d.most_common, [(Value::Date(2), 5.0)]);
    assert_eq!(a.histogram, [Value::integer(1), Value::integer(2)]);
    for (from, to, line) in [
        ("\"version\": 1", "\"version\": 2", 1),
        ("\"T\"", "\"tt\"", 1),
        ("1e3", "-1", 1),
        ("1970-01-02", "01/02/1970", 2),
        ("distinct", "distnct", 2),
        ("\"a\"", "\"b\"", 3),
        ("2.0", "2,", 3),
    ] {
        assert_eq!(
            schema.with_statistics(&json.replace(from, to)).unwrap_err().origin().line,
            line,
            "{to}"
        );
    }
}

/// PostgreSQL refuses the database that would separate each pair.
#[test]
fn no_witness_breaks_a_declaration_that_proofs_ignore() {
    let distinct = ["SELECT DISTINCT a FROM t WHERE b > 0", "SELECT a FROM t WHERE b > 0"];
    let table = |items: &str| format!("CREATE TABLE t (b INT, {items});");
    let index = |on: &str| table("a INT NOT NULL") + "CREATE UNIQUE INDEX i ON t " + on;
    let differs = |ddl: &str, queries: [&str; 2]| {
        let schema = Schema::from_ddl(ddl, Dialect::Postgres).unwrap();
        let [left, right] = queries.map(|it| sql::bind(it, &schema, Dialect::Postgres).unwrap());
        let verdict = verify::same(&left, &right, &schema, &Default::default()).unwrap().verdict;
        matches!(verdict, Verdict::Different { .. })
    };
    for (ddl, queries) in [
        (table("a INT UNIQUE NULLS NOT DISTINCT"), distinct),
        (table("a INT NOT NULL UNIQUE DEFERRABLE"), distinct),
        (table("a INT NOT NULL, EXCLUDE (a WITH =)"), distinct),
        (table("a INT") + "CREATE UNIQUE INDEX ON t (a) NULLS NOT DISTINCT", distinct),
        (index("(a) WHERE b > 0"), distinct),
        (index("(abs(a))"), distinct),
        (table("a INT GENERATED ALWAYS AS (b) STORED"), ["SELECT a FROM t", "SELECT b FROM t"]),
        (
            "CREATE DOMAIN d AS INT NOT NULL CHECK (VALUE > 0);".to_owned() + &table("a d"),
            ["SELECT a FROM t", "SELECT a FROM t WHERE a > 0"],
        ),
        (
            table("a INT CHECK (a BETWEEN SYMMETRIC 5 AND 3)"),
            ["SELECT a FROM t WHERE a = 1", "SELECT a FROM t WHERE false"],
        ),
        (
            table("a INT, UNIQUE (a, b), FOREIGN KEY (a, b) REFERENCES t (a, b) MATCH FULL"),
            ["SELECT 1 FROM t WHERE a IS NULL", "SELECT 1 FROM t WHERE b IS NULL"],
        ),
        (
            "CREATE TABLE p (a INT) PARTITION BY LIST (a); CREATE TABLE t PARTITION OF p DEFAULT"
                .to_owned(),
            ["SELECT a FROM p", "SELECT a FROM t"],
        ),
    ] {
        assert!(!differs(&ddl, queries), "{ddl}");
    }
    assert!(differs(&index("(a) WHERE b > 0"), ["SELECT DISTINCT b FROM t", "SELECT b FROM t"]));
    let defaulted = table("a INT DEFAULT CAST(1 AS INT)");
    assert!(differs(&defaulted, ["SELECT a FROM t", "SELECT b FROM t"]));
    let unread = table("a INT GENERATED ALWAYS AS (b) STORED");
    assert!(differs(&unread, ["SELECT b FROM t", "SELECT b + 1 FROM t"]));
}

/// The indexes of the one table that a script leaves.
fn indexes_of(schema: &Schema) -> Vec<String> {
    let describe = |index: &isoplan::plan::Index| {
        let mut text = format!("{:?}", index.method);
        for key in &index.keys {
            let (way, nulls) = (["", " desc"], ["", " nulls-first"]);
            let (way, nulls) =
                (way[usize::from(key.descending)], nulls[usize::from(key.nulls_first)]);
            write!(text, " [{}{way}{nulls}]", key.expr).unwrap();
        }
        index.included.iter().for_each(|at| write!(text, " +{at}").unwrap());
        index.condition.iter().for_each(|it| write!(text, " where {it}").unwrap());
        let mut parts = text.split('#');
        let first = parts.next().unwrap();
        parts.fold(first.into(), |all: String, it| all + it.trim_start_matches(char::is_numeric))
    };
    schema.tables()[0].indexes.iter().map(describe).collect()
}

#[test]
fn indexes_are_read_and_followed() {
    let ddl = r#"
        CREATE TABLE t (a int, b text, c varchar(9), date date, j jsonb, gone int, ts timestamptz,
          PRIMARY KEY (b, a), UNIQUE (c) DEFERRABLE);
        CREATE INDEX i1 ON public.t USING btree (a, date DESC, b DESC NULLS LAST) INCLUDE (c);
        CREATE UNIQUE INDEX i2 ON t (lower((c)::text)) WITH (fillfactor='70') WHERE (date IS NULL);
        CREATE INDEX i3 ON t USING gin (j jsonb_path_ops);
        CREATE INDEX i4 ON t USING gist (b public.gist_trgm_ops (siglen='32'));
        CREATE INDEX ON t USING hash (((j ->> 'k'::text)));
        CREATE INDEX i5 ON t (b text_pattern_ops);
        CREATE INDEX i6 ON t ((a + 1) NULLS FIRST) WHERE c = ANY ((ARRAY['x'::character varying, 'y'::character varying])::text[]);
        CREATE INDEX i7 ON t (((ts AT TIME ZONE 'UTC'::text)::date));
        CREATE INDEX i8 ON t (date_trunc('day', date::timestamp), EXTRACT(year FROM date));
        CREATE INDEX unknown1 ON t USING brin (a);
        CREATE INDEX unknown2 ON t (missing);
        CREATE INDEX dropped1 ON t (a) WHERE gone > 0;
        CREATE INDEX dropped2 ON t (a) INCLUDE (gone);
        CREATE INDEX dropped3 ON t (date);
        ALTER INDEX dropped3 RENAME TO dropped4;
        DROP INDEX dropped4;
        ALTER TABLE t DROP COLUMN gone;
        ALTER TABLE t ADD COLUMN gone int;
        ALTER TABLE t RENAME COLUMN a TO z;
        ALTER TABLE t RENAME TO u;"#;
    let schema = Schema::from_ddl(ddl, Dialect::Postgres).unwrap();
    assert_eq!(schema.warnings(), []);
    assert_eq!(schema.tables()[0].unique, [[1, 0]]);
    let expected = [
        "Ordered [c]",
        "Ordered [a] [date desc nulls-first] [b desc] +2",
        "Ordered [unicode_lower(CAST(c AS VARCHAR))] where date IS NULL",
        "Inverted [j]",
        "Inverted [b]",
        "Hash [{} ->> {}(j, CAST('k' AS VARCHAR))]",
        "Hash [b]",
        "Ordered [a + 1 nulls-first] where c IN ('x', 'y')",
        "Ordered [CAST({} AT TIME ZONE {}(ts, CAST('UTC' AS VARCHAR)) AS DATE)]",
        "Ordered [date_trunc('day', CAST(date AS TIMESTAMP))] [extract('year', date)]",
    ];
    assert_eq!(indexes_of(&schema), expected);
    assert_eq!(indexes_of(&schema.without_constraints()).last().unwrap(), "Ordered [b] [z]");
}
