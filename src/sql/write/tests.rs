//! What is written must read back with the same meaning. Real engines run the same queries in
//! `scripts/check_dialects.py`.

use std::sync::Arc;

use super::write;
use crate::plan::*;
use crate::refute::counterexample::{QUICK, search};
use crate::sql::{Dialect, Schema, bind, split, translate};

const TABLES: &str = include_str!("../../../tests/suite/write/tables.sql");
const QUERIES: &str = include_str!("../../../tests/suite/write/queries.sql");

fn schema() -> Schema {
    Schema::from_ddl(TABLES, Dialect::Generic).unwrap()
}

/// A plan that does not remember its text, so that all of it is written anew.
fn plan(sql: &str) -> Rel {
    let plan =
        bind(sql, &schema(), Dialect::Generic).unwrap_or_else(|error| panic!("{error}: {sql}"));
    Rel::new(plan.kind().clone())
}

/// The plan's SQL on one line, after checking that it reads back.
fn written(plan: &Rel, dialect: Dialect) -> String {
    let sql = write(plan, dialect).unwrap_or_else(|error| panic!("{error}: {plan}"));
    let back = bind(&sql, &schema(), dialect).unwrap_or_else(|error| panic!("{error}: {sql}"));
    if let Some(witness) = search([plan, &back], &schema(), Dialect::Generic, false, QUICK) {
        panic!("{plan}\nis not\n{sql}\n{witness}");
    }
    sql.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn join(kind: JoinKind, left: &Rel, right: &Rel) -> Rel {
    let keys = [left, right].map(|input| Rex::column(&input.output()[0]));
    let condition = Rex::checked_call(Op::Eq, keys.into()).unwrap();
    Rel::new(RelKind::Join(Join { left: left.clone(), right: right.clone(), kind, condition }))
}

#[test]
fn the_test_queries_keep_their_rows_names_and_types() {
    let mut snapshot = String::new();
    for (sql, _) in split(QUERIES, Dialect::Generic) {
        let plan = plan(sql);
        let back = self::plan(&written(&plan, Dialect::Generic));
        let header = |plan: &Rel| -> Vec<_> {
            plan.output().iter().map(|c| (c.name.clone(), c.ty)).collect()
        };
        assert_eq!(header(&back), header(&plan), "{sql}");
        snapshot += &format!("-- {sql}\n{}\n\n", write(&plan, Dialect::Generic).unwrap());
    }
    insta::assert_snapshot!(snapshot);
}

#[test]
fn semi_and_anti_joins_keep_their_place_in_the_join_tree() {
    let anti = join(JoinKind::Anti, &plan("SELECT a FROM u"), &plan("SELECT b FROM t WHERE a > 1"));
    let tree = join(JoinKind::Inner, &plan("SELECT b FROM t"), &anti);
    assert_eq!(
        written(&tree, Dialect::DuckDb),
        "SELECT t.b, u.a FROM t JOIN ( u ANTI JOIN t AS t_2 ON u.a = t_2.b AND t_2.a > 1 ) ON t.b = u.a"
    );
    assert!(written(&tree, Dialect::Spark).contains("u LEFT ANTI JOIN t AS t_2"));
    assert_eq!(
        written(&tree, Dialect::Postgres),
        "SELECT t.b, u.a FROM t JOIN ( SELECT u.a FROM u WHERE NOT EXISTS ( SELECT 1 FROM t \
         WHERE u.a = t.b AND t.a > 1 ) ) AS u ON t.b = u.a"
    );
}

#[test]
fn a_semi_join_draws_a_volatile_input_once() {
    let semi = join(
        JoinKind::Semi,
        &plan("SELECT a FROM t"),
        &plan("SELECT a FROM u WHERE random() < 0.5"),
    );
    assert!(written(&semi, Dialect::Postgres).starts_with("WITH u_2 AS MATERIALIZED ("));
}

#[test]
fn a_projection_that_cannot_merge_keeps_the_order() {
    let sorted = "SELECT b FROM t ORDER BY a DESC LIMIT 2";
    let input = plan(sorted);
    let value = Rex::checked_call(Op::Modulo, vec![Rex::column(&input.output()[0]); 2]).unwrap();
    let columns = vec![Named { attribute: Attribute::new("r", value.ty()), value }];
    let project = Rel::new(RelKind::Project(Project { input, columns, alias: None }));
    assert_eq!(
        written(&project, Dialect::Generic),
        "SELECT b % b AS r FROM ( SELECT b, a AS sort_key FROM t ORDER BY sort_key DESC LIMIT 2 ) \
         AS t ORDER BY sort_key DESC"
    );
}

#[test]
fn relations_without_rows_or_columns() {
    let values =
        |columns: Vec<Attribute>, rows| Rel::new(RelKind::Values(Values { columns, rows }));
    let empty = values(vec![Attribute::new("d", DataType::Date)], Vec::new());
    assert_eq!(written(&empty, Dialect::DuckDb), "SELECT CAST(NULL AS DATE) AS d WHERE FALSE");
    let twice = values(Vec::new(), vec![Vec::new(); 2]);
    assert_eq!(written(&twice, Dialect::Postgres), "SELECT FROM ( VALUES (1), (1) ) AS v (one)");
    assert!(write(&twice, Dialect::DuckDb).is_err());
}

#[test]
fn arithmetic_has_the_width_of_its_result() {
    let input = plan("SELECT a FROM t");
    let value = Rex::call(Op::Multiply, vec![Rex::column(&input.output()[0]); 2], DataType::BigInt);
    let columns = vec![Named { attribute: Attribute::new("", value.ty()), value }];
    let project = Rel::new(RelKind::Project(Project { input, columns, alias: None }));
    assert_eq!(written(&project, Dialect::Generic), "SELECT CAST(a AS BIGINT) * a FROM t");
}

#[test]
fn spark_gets_no_having_over_grouping_sets_and_no_outer_column_beside_an_aggregate() {
    let sets = plan("SELECT a FROM t GROUP BY GROUPING SETS (a, a) HAVING sum(b) > a");
    assert!(!written(&sets, Dialect::Spark).contains("HAVING"));
    assert!(written(&sets, Dialect::Postgres).contains("HAVING"));
    let outer = plan("SELECT x FROM t, LATERAL (SELECT t.b + max(u.a) AS x FROM u) AS s");
    let text = written(&outer, Dialect::Spark);
    assert!(text.contains("FROM ( SELECT MAX(a) AS"), "{text}");
}

#[test]
fn aggregates_that_engines_lack() {
    assert_eq!(
        written(&plan("SELECT count(a, b) FROM t"), Dialect::Postgres),
        "SELECT COUNT(*) FILTER (WHERE a IS NOT NULL AND b IS NOT NULL) FROM t"
    );
    assert!(written(&plan("SELECT single_value(a) FROM t"), Dialect::Generic).contains("MIN(a)"));
}

#[test]
fn a_string_keeps_its_type_where_any_type_would_do() {
    let query = "SELECT lag('a') OVER (), to_json('b'), foo('c') FROM t";
    let text = written(&plan(query), Dialect::Generic);
    for call in ["LAG(CAST('a' AS VARCHAR))", "to_json(CAST('b' AS VARCHAR))", "foo('c')"] {
        assert!(text.contains(call), "{text}");
    }
}

#[test]
fn parameters_keep_their_numbers() {
    assert_eq!(
        written(&plan("SELECT a FROM t WHERE a = ? AND b = ?"), Dialect::Spark),
        "SELECT a FROM t WHERE a = ? AND b = ?"
    );
    let repeated = plan("SELECT x, x FROM (SELECT a + ? AS x FROM t) AS i");
    assert_eq!(written(&repeated, Dialect::Generic), "SELECT a + ?1 AS x, a + ?1 AS x FROM t");
    assert_eq!(written(&repeated, Dialect::Postgres), "SELECT a + $1 AS x, a + $1 AS x FROM t");
    assert!(write(&repeated, Dialect::Spark).is_err());
}

#[test]
fn names_stay_text() {
    let hostile = "x\"`\0n; --";
    let table = Table::new([hostile], vec![Column::new("Select", DataType::Integer, true)]);
    let scan = Rel::new(RelKind::Scan(Scan::new(Arc::new(table), None)));
    assert_eq!(
        write(&scan, Dialect::Postgres).unwrap(),
        "SELECT \"Select\"\nFROM \"x\"\"`\0n; --\""
    );
    assert_eq!(write(&scan, Dialect::Spark).unwrap(), "SELECT `Select`\nFROM `x\"``\0n; --`");
}

#[test]
fn repeated_expressions_do_not_grow_without_bound() {
    let doubled = (0..60).fold("SELECT a FROM t".to_owned(), |inner, _| {
        format!("SELECT a + a AS a FROM ({inner}) AS i")
    });
    assert!(write(&plan(&doubled), Dialect::Generic).unwrap().len() < 20_000);
}

#[test]
fn what_the_target_lacks_is_refused() {
    for (sql, to) in [
        ("SELECT lag(a) IGNORE NULLS OVER (ORDER BY b) FROM t", Dialect::Postgres),
        ("SELECT sum(a) OVER (ORDER BY b GROUPS 1 PRECEDING) FROM t", Dialect::Spark),
        ("SELECT CAST(f AS text) FROM t", Dialect::DuckDb),
        ("SELECT regexp_replace(s, 'a', 'b') FROM t", Dialect::Spark),
    ] {
        let error = translate(&plan(sql), Dialect::Generic, to).unwrap_err();
        assert!(matches!(error, crate::Error::Unsupported(..)), "{sql}: {error}");
    }
    assert!(translate(&plan("SELECT my_own(a) FROM t"), Dialect::Generic, Dialect::Spark).is_ok());
}
