use super::*;
use crate::plan::{DataType, Func, Op};
use crate::sql::{self, Dialect, Schema};

/// Runs a query over `t (a, b)`, whose rows are (1, 10), (2, 20), (2, 30) and (NULL, 40).
fn result(query: &str) -> Eval<Rows> {
    let table = "WITH t (a, b) AS (VALUES (1, 10), (2, 20), (2, 30), (NULL, 40))";
    let plan = sql::bind(&format!("{table} {query}"), &Schema::default(), Dialect::Generic);
    run(&plan.unwrap(), &Database::default())
}

fn text(query: &str) -> String {
    result(query).unwrap().rows.iter().map(|row| text::tuple(row)).collect::<Vec<_>>().join(" ")
}

#[test]
fn expressions_mean_what_they_do_in_postgresql() {
    for (expression, expected) in [
        ("-7 / 2, -7 % 2, 7.0 / 2", "(-3, -1, 3.5)"),
        ("CAST(2.5 AS INT), CAST(-2.5 AS INT), CAST(CAST(2.5 AS FLOAT8) AS INT)", "(3, -3, 2)"),
        (
            "CAST(1.50 AS TEXT), CAST(TRUE AS TEXT), CAST('abc' AS VARCHAR(2))",
            "('1.50', 'true', 'ab')",
        ),
        ("round(1.255, 2), round(1250, -2), floor(-0.5), trunc(-1.9)", "(1.26, 1300, -1, -1)"),
        (
            "1 IN (2, NULL), 1 IN (1, NULL), NULL AND FALSE, NULL OR FALSE",
            "(NULL, TRUE, FALSE, NULL)",
        ),
        (
            "'aXbb' LIKE 'a%b', 'a%' LIKE 'a!%' ESCAPE '!', 'ab' LIKE '_', '' LIKE '%'",
            "(TRUE, TRUE, FALSE, TRUE)",
        ),
        (
            "substring('hello', 0, 3), left('hello', -1), right('hello', -1)",
            "('he', 'hell', 'ello')",
        ),
        ("CAST(DATE '2000-01-31' + INTERVAL '1' MONTH AS DATE)", "(DATE '2000-02-29')"),
        ("extract(week FROM DATE '2021-01-03'), DATE '2000-03-01' - DATE '2000-02-01'", "(53, 29)"),
        ("INTERVAL '1' MONTH = INTERVAL '30' DAY, greatest(1, NULL, 2)", "(TRUE, 2)"),
    ] {
        assert_eq!(text(&format!("SELECT {expression}")), expected, "{expression}");
    }
}

#[test]
fn folding_tells_errors_from_uncertainty() {
    use DataType::{Double, Integer, Numeric, TinyInt};
    let fold = |op, args: &[Value], from, to| apply(op, args, &vec![from; args.len()], to);
    let numbers = |a, b| [Value::integer(a), Value::integer(b)];
    let string = |text: &str| [Value::String(text.into())];
    assert_eq!(fold(Op::IntDivide, &numbers(1, 0), Integer, Integer), Err(DIVISION_BY_ZERO));
    assert_eq!(fold(Op::Add, &numbers(127, 1), TinyInt, TinyInt), Err(OVERFLOW));
    assert!(matches!(
        fold(Op::Cast, &string("x"), DataType::TEXT, Integer),
        Err(EvalError::Failed(_))
    ));
    for uncertain in [
        fold(Op::Divide, &numbers(1, 3), Integer, Numeric),
        fold(Op::Cast, &string("1.5"), DataType::TEXT, Integer),
        fold(Op::Cast, &[Value::integer(1)], Numeric, DataType::TEXT),
        fold(Op::Func(Func::Upper), &string("é"), DataType::TEXT, DataType::TEXT),
        fold(Op::Func(Func::Ln), &[Value::integer(2)], Double, Double),
        fold(Op::Func(Func::Random), &[], Double, Double),
    ] {
        assert!(matches!(uncertain, Err(EvalError::Unsupported(_))), "{uncertain:?}");
    }
}

#[test]
fn operators_that_sqlite_lacks() {
    for (query, expected) in [
        (
            "SELECT a, sum(b), grouping(a) FROM t WHERE b > 20 GROUP BY ROLLUP (a)",
            "(2, 30, 0) (NULL, 40, 0) (NULL, 70, 1)",
        ),
        ("SELECT a FROM t EXCEPT ALL SELECT 2", "(1) (2) (NULL)"),
        ("SELECT a FROM t INTERSECT ALL SELECT a FROM t WHERE b > 20", "(2) (NULL)"),
        ("SELECT b > ALL (SELECT a * 10 FROM t) FROM t WHERE b < 40", "(FALSE) (FALSE) (NULL)"),
        (
            "SELECT n FROM t, LATERAL (SELECT count(*) AS n FROM t AS u WHERE u.a = t.a) AS l",
            "(1) (2) (2) (0)",
        ),
        ("SELECT var_samp(b), avg(a) FROM t WHERE b < 40", "(100, 5/3)"),
    ] {
        assert_eq!(text(query), expected, "{query}");
    }
}

#[test]
fn a_result_says_what_it_rests_on() {
    let none = Doubts::default();
    for (query, expected) in [
        ("SELECT a FROM t ORDER BY a LIMIT 2", none),
        ("SELECT b FROM t ORDER BY a LIMIT 2", Doubts { choice: true, ..none }),
        ("SELECT sum(b) FROM (SELECT b FROM t LIMIT 2) AS s", Doubts { ties: true, ..none }),
        ("SELECT count(*) FROM (SELECT b FROM t LIMIT 2) AS s", none),
        ("SELECT b, rank() OVER (ORDER BY a) FROM t", none),
        ("SELECT b, row_number() OVER (ORDER BY a) FROM t", Doubts { ties: true, ..none }),
        ("SELECT random()", Doubts { volatile: true, opaque: true, ..none }),
        ("SELECT mystery(a) FROM t", Doubts { opaque: true, ..none }),
        ("SELECT sqrt(b) * sqrt(b) = b FROM t", Doubts { rounding: true, ..none }),
        (
            "SELECT b FROM t WHERE a <> 1 AND b / (a - 1) > 0",
            Doubts { skipped_error: true, ..none },
        ),
    ] {
        assert_eq!(result(query).unwrap().doubts, expected, "{query}");
    }
    assert_eq!(result("SELECT (SELECT a FROM t)"), Err(SEVERAL_ROWS));
    let endless = "SELECT * FROM (WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT * FROM r) AS s";
    assert_eq!(result(endless), Err(EvalError::Budget));
}
