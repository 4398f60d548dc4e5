//! What is trusted of a DDL script, and what its client, its code and its routines make of it.

use isoplan::interop::json::{from_json, to_json};
use isoplan::plan::{Catalog, DataType, Equality, FunctionKind, Shape, Volatility};
use isoplan::sql::{self, Dialect, Schema};

use crate::schema::{assert_leaves, tables_of};

#[test]
fn only_what_reaches_the_engine_counts() {
    let (free, kept, other) = ("t(a INTEGER)", "t(a INTEGER!)", "t(a INTEGER) unique[0]");
    let cases = [
        ("\\if false\nSET;\n\\endif", free),
        ("\\if t\nSET;\n\\else\nKEY;\n\\endif", kept),
        ("\\if 0\nSET;\n\\elif yes\nKEY;\n\\elif on\nSET;\n\\else\nSET;\n\\endif", other),
        ("\\if off\n\\if true\nSET;\n\\else\nSET;\n\\endif\n\\i none\n\\endif\nKEY;", other),
        ("\\set strict on\n\\if :strict\nSET;\n\\endif", kept),
        ("\\set strict on\nSELECT false AS strict \\gset\n\\if :strict\nSET;\n\\endif", free),
        ("\\if :{?given}\nSET; KEY;\n\\endif", free),
        ("\\if :skip\n\\quit\n\\endif\nSET;", free),
        ("\\if true\n\\q\n\\endif\nSET;", free),
        ("  \\echo it's \\\\ SET;", free),
        ("\\echo 'a \\\\ b' \\\\ SET \\g\nSELECT '\n\\q\n';", kept),
        ("COPY t FROM stdin;\nit's\t\\N\n\\q\n\\.\nSET;", kept),
        ("\\copy t from stdin\r\n';\r\n\\.\r\nSET;", kept),
        ("SELECT 'CREATE DATABASE d' WHERE false \\gexec\n\\c -\nSET;", kept),
        ("-- migrate:up\nKEY;\n-- migrate:down transaction:false\nDROP TABLE t;", other),
        ("-- +goose Down\nSET;\n-- +goose StatementEnd\n-- +goose Up\nKEY;", other),
        ("-- +migrate Up\nKEY;\n-- +migrate Down\nSET;", other),
        ("# --- !Ups\nKEY;\n# --- !Downs\nSET;", other),
        ("-- // a key\n-- //@UNDO\nSET;\n-- // the next\nKEY;", other),
        ("KEY;\n---- create above / drop below ----\nSET;", other),
        ("-- Up\nKEY;\n-- Down\nSET;", other),
        ("-- down\nSET;", kept),
        ("BEGIN; SET; ROLLBACK", free),
        ("BEGIN; KEY; SAVEPOINT s; SET; ROLLBACK TO s; SET; ROLLBACK TO s; COMMIT", other),
        ("BEGIN; SET; COMMIT AND CHAIN; KEY; ABORT", kept),
        ("DO $$ BEGIN IF now() IS NULL THEN KEY; END IF; END $$", free),
        (
            "CREATE PROCEDURE p() BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; SELECT 1 INTO u; END",
            free,
        ),
        ("CREATE FUNCTION f() RETURNS void AS 'ALTER TABLE t DROP a' LANGUAGE sql; SELECT 1", free),
    ];
    for (script, expected) in cases {
        let script = script.replace("SET", "ALTER TABLE t ALTER a SET NOT NULL");
        let script = script.replace("KEY", "ALTER TABLE t ADD UNIQUE (a)");
        assert_leaves("CREATE TABLE t (a int)", &[(&format!("\n{script}"), expected)]);
    }
}

#[test]
fn what_is_not_enforced_is_trusted_only_on_request() {
    use Dialect::*;
    let (plain, key) = ("t(a INTEGER)", "t(a INTEGER!) unique[0]");
    let (parent, child) =
        ("p(a INTEGER) unique[0]; t(a INTEGER)", "p(a INTEGER) unique[0]; t(a INTEGER) [0]->p[0]");
    let refers = |how: &str| {
        format!(
            "CREATE TABLE p (a int UNIQUE); CREATE TABLE t (a int CONSTRAINT k REFERENCES p (a) {how}"
        )
    };
    let table = |rest: &str| format!("CREATE TABLE t (a int{rest}");
    let check = "); ALTER TABLE t ADD CONSTRAINT k CHECK (a > 0) NOT VALID";
    for (dialect, ddl, enforced, claimed) in [
        (Postgres, table(" PRIMARY KEY DEFERRABLE)"), "t(a INTEGER!)", key),
        (Portable, table(", PRIMARY KEY (a) NOT ENFORCED RELY)"), plain, key),
        (Portable, table(" NOT NULL) USING parquet"), plain, "t(a INTEGER!)"),
        (Spark, table(" NOT NULL)"), plain, "t(a INTEGER!)"),
        (Spark, table(" NOT NULL, PRIMARY KEY (a)) USING delta"), "t(a INTEGER!)", key),
        (Postgres, table(check), plain, "t(a INTEGER) check"),
        (
            Postgres,
            table(check) + ", VALIDATE CONSTRAINT k",
            "t(a INTEGER) check",
            "t(a INTEGER) check",
        ),
        (
            Postgres,
            table("); DO 'BEGIN LOOP ALTER TABLE t ADD PRIMARY KEY (a); EXIT; END LOOP; END'"),
            plain,
            key,
        ),
        (
            Postgres,
            table(
                " NOT NULL) PARTITION BY LIST (a); CREATE FOREIGN TABLE f PARTITION OF t DEFAULT SERVER s",
            ),
            "t(a INTEGER); f(a INTEGER)",
            "t(a INTEGER!); f(a INTEGER!)",
        ),
        (Portable, refers("INITIALLY DEFERRED)"), parent, child),
        (Postgres, refers("); ALTER TABLE t ALTER CONSTRAINT k DEFERRABLE"), parent, child),
        (Postgres, refers("); ALTER TABLE p DISABLE TRIGGER ALL"), parent, child),
        (Postgres, refers("); ALTER TABLE p ENABLE ROW LEVEL SECURITY"), parent, parent),
        (
            Postgres,
            refers(
                "ON DELETE CASCADE); CREATE TRIGGER g BEFORE DELETE ON t FOR EACH ROW EXECUTE FUNCTION f()",
            ),
            parent,
            child,
        ),
    ] {
        let schema = Schema::from_ddl(&ddl, dialect).unwrap();
        assert_eq!(tables_of(&schema), enforced, "{ddl}");
        assert_eq!(tables_of(&Schema::from_trusted_ddl(&ddl, dialect).unwrap()), claimed, "{ddl}");
        let plan = sql::bind("SELECT a FROM t", &schema, dialect).unwrap();
        assert_eq!(from_json(&to_json(&plan)).unwrap().digest(), plan.digest(), "{ddl}");
    }
}

#[test]
fn a_function_is_what_its_engine_makes_of_the_declaration() {
    use Dialect::*;
    use Volatility::*;
    let f = |parameter: &str, rest: &str| {
        format!("CREATE FUNCTION f({parameter}) RETURNS int {rest} RETURN 1;")
    };
    let (steady, replace) =
        (f("a int", "IMMUTABLE"), |it: String| it.replace("CREATE", "CREATE OR REPLACE"));
    let m = |body: &str| format!("CREATE MACRO g(x) AS x; CREATE MACRO f(x) AS {body};");
    for (dialect, ddl, kind, volatility) in [
        (Postgres, f("int", ""), "scalar", Volatile),
        (Postgres, steady.clone() + &f("text", "STABLE"), "scalar", Stable),
        (Postgres, f("int4", "") + &replace(steady.clone()), "scalar", Immutable),
        (Postgres, f("bigint", "") + &replace(steady.clone()), "scalar", Volatile),
        (Postgres, steady.clone() + &f("text", "") + "DROP FUNCTION f(text)", "scalar", Immutable),
        (Postgres, steady.clone() + "ALTER FUNCTION f(integer) VOLATILE", "scalar", Volatile),
        (
            Postgres,
            steady.replace(" f(", " g(") + "ALTER FUNCTION g RENAME TO f",
            "scalar",
            Immutable,
        ),
        (Postgres, steady.clone() + &f("int", "").replace(" f(", " x.f("), "scalar", Volatile),
        (
            Postgres,
            "CREATE AGGREGATE f(int) (sfunc = int4pl, stype = int)".into(),
            "aggregate",
            Immutable,
        ),
        (
            Postgres,
            steady.clone() + "CREATE AGGREGATE f(text) (sfunc = textcat)",
            "rows",
            Undeclared,
        ),
        (DuckDb, m("g(x) + abs(coalesce(x, 1))"), "scalar", Immutable),
        (DuckDb, m("current_date + x"), "scalar", Stable),
        (DuckDb, m("g(x)") + "CREATE OR REPLACE MACRO g(x) AS x * random()", "scalar", Volatile),
        (DuckDb, m("x, (x, y) AS sum(x * y)"), "rows", Undeclared),
        (DuckDb, m("geomean(x) + 1"), "aggregate", Immutable),
        (DuckDb, m("unnest(x)"), "rows", Undeclared),
        (DuckDb, m("sum(x) OVER ()"), "rows", Undeclared),
        (DuckDb, m("mystery(x)"), "rows", Undeclared),
        (Spark, f("a int", ""), "scalar", Immutable),
        (Spark, f("a int", "DETERMINISTIC").replace("1;", "rand()"), "scalar", Volatile),
        (Spark, "CREATE FUNCTION f AS 'org.example.F'".into(), "rows", Undeclared),
    ] {
        let found = Schema::from_ddl(&ddl, dialect).unwrap().function(&["f"]).unwrap();
        let own = match found.kind {
            FunctionKind::Scalar(_) => "scalar",
            FunctionKind::Aggregate(_) => "aggregate",
            _ => "rows",
        };
        assert_eq!((own, found.volatility), (kind, volatility), "{ddl}");
    }
}

#[test]
fn a_type_is_described_as_the_script_leaves_it() {
    let types = |rest: &str| {
        let ddl = format!(
            "CREATE TYPE e AS ENUM ('a', 'c'); CREATE TYPE r AS (k int, v e); CREATE DOMAIN d AS text;
             CREATE TABLE t (a e CHECK (a <> 'a'), b e[], c r, d d); {rest}"
        );
        let schema = Schema::from_ddl(&ddl, Dialect::Postgres).unwrap();
        let plan = sql::bind("TABLE t", &schema, Dialect::Postgres).unwrap();
        assert_eq!(plan.validate(), Ok(()));
        <[DataType; 4]>::try_from(plan.row_type()).unwrap()
    };
    let [e, array, row, domain] =
        types("ALTER TYPE e ADD VALUE 'b' BEFORE 'c'; ALTER TYPE e RENAME TO \"E\"");
    assert_eq!(format!("{e} {:?}", e.shape().unwrap()), r#""E" Enum(["a", "b", "c"])"#);
    assert_eq!((array.shape(), domain), (Some(&Shape::Array(e)), DataType::TEXT));
    assert!(matches!(row.shape(), Some(Shape::Row(fields)) if fields[1].1 == e));
    assert_eq!(types("ALTER TYPE r DROP ATTRIBUTE k")[2].shape(), Some(&Shape::Unknown));
    for (at, name) in [(0, "e"), (3, "d")] {
        let own = format!("CREATE OPERATOR = (FUNCTION = f, LEFTARG = {name}, RIGHTARG = {name})");
        assert_eq!(types(&own)[at].equality(), Equality::Unknown);
    }
    let doubling = (1..200).map(|n| format!("CREATE TYPE r{n} AS (a r{0}, b r{0}[]);", n - 1));
    assert_eq!(types(&doubling.collect::<String>())[3], DataType::TEXT);
}
