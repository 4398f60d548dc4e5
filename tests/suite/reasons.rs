//! What `same` makes of names and duplicates, and what it says of a pair that stays unknown.

use isoplan::sql::{Dialect, Schema, bind};
use isoplan::verify::{SameOptions, Verdict, same};

const DDL: &str = "CREATE TABLE p (id INT PRIMARY KEY);
    CREATE TABLE t (a INT, b INT, j JSON, p INT NOT NULL REFERENCES p DEFERRABLE);
    CREATE FUNCTION f(INT) RETURNS INT IMMUTABLE LANGUAGE c AS 'f';";

fn verdict(left: &str, right: &str, set: fn(&mut SameOptions)) -> Verdict {
    let schema = Schema::from_ddl(DDL, Dialect::Postgres).unwrap();
    let [left, right] = [left, right].map(|it| bind(it, &schema, Dialect::Postgres).unwrap());
    let mut options = SameOptions::default();
    set(&mut options);
    same(&left, &right, &schema, &options).unwrap().verdict
}

fn check(set: fn(&mut SameOptions), pairs: &[(&str, &str, bool)]) {
    for &(left, right, is_same) in pairs {
        match verdict(left, right, set) {
            Verdict::Equivalent(_) if is_same => {}
            Verdict::Different { .. } if !is_same => {}
            other => panic!("{left} against {right}: {other:?}"),
        }
    }
}

#[test]
fn columns_pair_by_name() {
    check(
        |it| it.by_name = true,
        &[
            ("SELECT a, b FROM t ORDER BY a", r#"SELECT b, a AS "A" FROM t ORDER BY 2"#, true),
            ("SELECT a, b FROM t", "SELECT a AS b, b AS a FROM t", false),
            ("SELECT a AS x, p, b AS x FROM t", "SELECT p, a AS x, b AS x FROM t", true),
            ("SELECT a AS x, b AS x FROM t", "SELECT b AS x, a AS x FROM t", false),
            ("SELECT a, b FROM t", "SELECT a, b AS c FROM t", false),
            ("SELECT a FROM t", "SELECT b, a FROM t", false),
        ],
    );
}

#[test]
fn sets_have_no_duplicates_and_keep_their_order() {
    check(
        |it| it.sets = true,
        &[
            ("SELECT a FROM t ORDER BY a", "SELECT DISTINCT a FROM t ORDER BY a", true),
            ("SELECT a FROM t ORDER BY a", "SELECT DISTINCT a FROM t ORDER BY a DESC", false),
            ("SELECT a FROM t ORDER BY b", "SELECT a FROM t u ORDER BY u.b", true),
            ("SELECT a FROM t ORDER BY b", "SELECT a FROM t ORDER BY b DESC", false),
            (
                "SELECT a FROM t ORDER BY a LIMIT 2",
                "SELECT DISTINCT a FROM t ORDER BY a LIMIT 2",
                false,
            ),
            ("SELECT j FROM t", "SELECT j FROM t UNION ALL SELECT j FROM t", true),
            ("SELECT FROM t", "SELECT FROM t, t u", true),
        ],
    );
    let ordered = verdict("SELECT a FROM t ORDER BY b", "SELECT a FROM t ORDER BY b DESC", |it| {
        it.sets = true
    });
    let Verdict::Different { witness: Some(witness), .. } = ordered else { panic!("{ordered:?}") };
    assert!(witness.left().iter().all(|row| row.len() == 1));
}

#[test]
fn an_unknown_shows_the_parts_that_differ_and_what_would_help() {
    let reasons = [
        (
            "SELECT a FROM t WHERE b > 1 AND f(a) = 1",
            "SELECT x.a FROM t x\nWHERE f(x.a + 1) = 1 AND x.b >= 2",
        ),
        ("SELECT a FROM t WHERE g(a)", "SELECT a FROM t WHERE g(b)"),
        ("SELECT a FROM t ORDER BY a", "SELECT a FROM t"),
        ("SELECT a FROM t ORDER BY a LIMIT 1", "SELECT a FROM t LIMIT 1"),
        ("SELECT a FROM t", "SELECT a FROM t JOIN p ON p.id = t.p"),
    ];
    let reasons = reasons.map(|(left, right)| match verdict(left, right, |_| ()) {
        Verdict::Unknown { reason, .. } => reason,
        other => panic!("{left}: {other:?}"),
    });
    let expected = [
        "only left at 1:33: f(a)\nonly right at 2:7: f(x.a + 1)\nisoplan cannot compute `f`",
        "not declared: `g`; add a CREATE FUNCTION",
        "pass --ignore-order",
        "a LIMIT may pick",
        "pass --trust-constraints",
    ];
    for (reason, expected) in reasons.iter().zip(expected) {
        assert!(reason.contains(expected), "{reason}");
    }
}
