//! Reading DDL and statistics.

use std::fmt::Write;

use isoplan::Error;
use isoplan::plan::{Catalog, DataType, Value};
use isoplan::sql::{self, Dialect, Schema};

fn describe(ddl: &str, dialect: Dialect) -> String {
    let schema = Schema::from_ddl(ddl, dialect).unwrap();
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
