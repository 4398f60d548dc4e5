use super::read;
use crate::Error;
use crate::interop::testing::{ROUND_TRIPS, assert_means, bind, schema};
use crate::plan::Format;
use crate::sql::write;

const SCAN: &str = "LogicalTableScan(table=[[CATALOG, SALES, T]])";

/// Checks the plan `text`, in which `T` and `U` at a line's end stand for scans.
fn check(text: &str, query: &str) {
    let text = format!("{text}\n")
        .replace(" T\n", &format!(" {SCAN}\n"))
        .replace(" U\n", " LogicalTableScan(table=[[U]])\n");
    assert_means(&read(&text, &schema()).unwrap_or_else(|error| panic!("{text}{error}")), query);
}

#[test]
fn expressions_have_calcites_meaning() {
    for (expression, sql) in [
        ("/($0, $1)", "a / b"),
        ("CAST($3):INTEGER NOT NULL", "trunc(p)"),
        ("ISOPLAN./($3, 4):DECIMAL", "p / 4"),
        ("IS NOT FALSE(>($0, -1))", "a > -1 IS NOT FALSE"),
        ("LIKE($2, _UTF-16LE'a%')", "s LIKE 'a%'"),
        ("TRIM(FLAG(LEADING), 'a', $2)", "ltrim(s, 'a')"),
        ("POSITION('a', 'ba')", "2"),
        ("||($2, 'a'']), ':VARCHAR(9) CHARACTER SET \"UTF-16LE\")", "s || 'a'']), '"),
        ("+($4, 172800000:INTERVAL DAY)", "d + 2"),
        ("SEARCH($0, Sarg[1, (2..4], [7..+∞)])", "a IN (1, 3, 4) OR a >= 7"),
        ("SEARCH($0, Sarg[(-∞..1), (1..3), (3..5)])", "a < 5 AND a NOT IN (1, 3)"),
        ("SEARCH($0, Sarg[1; NULL AS TRUE])", "coalesce(a = 1, true)"),
        ("SEARCH($0, Sarg[1; NULL AS FALSE])", "coalesce(a = 1, false)"),
        ("SEARCH($0, Sarg[IS NOT NULL])", "a IS NOT NULL"),
        ("SEARCH($4, Sarg[[2000-01-02..2000-01-04)])", "d IN ('2000-01-02', '2000-01-03')"),
        ("<= ALL($0, {\nLogicalProject(C=[$1])\n  U\n})", "a <= ALL (SELECT c FROM u)"),
        ("$SUM0($0) OVER (PARTITION BY $1)", "coalesce(sum(a) OVER (PARTITION BY b), 0)"),
        ("RANK() OVER (ORDER BY $0 DESC)", "rank() OVER (ORDER BY a DESC NULLS FIRST)"),
    ] {
        check(&format!("LogicalProject(X=[{expression}])\n  T"), &format!("SELECT {sql} FROM t"));
    }
}

#[test]
fn aggregates_have_calcites_meaning() {
    for (call, sql) in [
        ("AVG($0)", "trunc(avg(a))"),
        ("$SUM0(DISTINCT $0)", "coalesce(sum(DISTINCT a), 0)"),
        (
            "SUM($0) WITHIN DISTINCT ($2)",
            "(SELECT sum(a) FROM (SELECT DISTINCT a, b, s FROM t) x WHERE x.b IS NOT DISTINCT FROM t.b)",
        ),
        ("LITERAL_AGG(true)", "count(*) > 0"),
    ] {
        let text = format!("LogicalAggregate(group=[{{1}}], X=[{call}])\n  T");
        check(&text, &format!("SELECT b, {sql} FROM t GROUP BY b"));
    }
}

#[test]
fn operators_of_other_printers_are_read() {
    check(
        "EnumerableCalc(expr#0..1=[{inputs}], expr#2=[1], expr#3=[>($t1, $t2)], proj#0..1=[{exprs}], \
         K=[$t2], $condition=[$t3]): rowcount = 50.0, cumulative cost = {1 rows}, id = 7\n  U",
        "SELECT a, c, 1 FROM u WHERE c > 1",
    );
    check(
        "LogicalUnion(all=[true])\n:- LogicalProject(inputs=[0..1])\n:  +- T\n+- U",
        "SELECT a, b FROM t UNION ALL SELECT * FROM u",
    );
    check(
        "LogicalWindow(window#0=[window(partition {0} order by [1 DESC-nulls-last] aggs [COUNT($1), RANK()])])\n  U",
        "SELECT *, count(c) OVER w, rank() OVER w FROM u WINDOW w AS (PARTITION BY a ORDER BY c DESC NULLS LAST)",
    );
}

#[test]
fn a_correlation_uses_the_names_that_a_join_gives() {
    check(
        "LogicalCorrelate(correlation=[$cor0], joinType=[anti], requiredColumns=[{2}])
  LogicalJoin(condition=[true], joinType=[inner])\n    U\n    U
  LogicalFilter(condition=[=($1, $cor0.A0)])\n    T",
        "SELECT * FROM u, u v WHERE NOT EXISTS (SELECT 1 FROM t WHERE b = v.a)",
    );
}

#[test]
fn an_empty_values_has_the_columns_that_are_read() {
    check(
        "LogicalProject(A=[$0], X=[$4])\n  LogicalJoin(condition=[=($0, $3)], joinType=[left])\n    U
    LogicalValues(tuples=[[]])",
        "SELECT a, NULL FROM u",
    );
    check("LogicalUnion(all=[true])\n  LogicalValues(tuples=[[]])\n  U", "SELECT * FROM u");
}

#[test]
fn written_plans_are_read_back() {
    for query in ROUND_TRIPS {
        check(&bind(query).explain(Format::Calcite).unwrap(), query);
    }
}

#[test]
fn what_the_engines_dispute_is_printed_back_and_is_no_sql() {
    let calls = [
        "/($3, 4)",
        "CAST($3):DECIMAL(5, 1)",
        "CAST($0):TINYINT",
        "CAST($2):CHAR(3)",
        "CAST($2):TIMESTAMP(0)",
        "TRY_CAST($2)",
        "UPPER($2)",
        "CHAR_LENGTH($2)",
        "LPAD($2, -1, 'x')",
        "SUBSTRING($2, 0, 2)",
        r"LIKE($2, '\%')",
        "+($4, 3600000:INTERVAL SECOND)",
        ">(POWER($0, $1), 1)",
        "SEARCH(LN($0), Sarg[(1..2]])",
        "FLOOR($4, FLAG(WEEK))",
        "LAST_VALUE($0) OVER (ORDER BY $1)",
        "VAR_SAMP($0) OVER ()",
        "AVG($3) OVER ()",
        "1.1E0:FLOAT",
        "X'ab':BINARY(1)",
        "2020-01-01 00:00:00.123456789:TIMESTAMP(9)",
        "LOCALTIMESTAMP",
    ];
    for call in calls {
        let text = format!("LogicalProject(X=[{call}])\n  LogicalTableScan(table=[[t]])\n");
        let plan = read(&text, &schema()).unwrap_or_else(|error| panic!("{call}: {error}"));
        let printed = plan.explain(Format::Calcite).unwrap();
        assert!(printed.contains(call), "{printed}");
        assert!(matches!(write(&plan, Default::default()), Err(Error::Unsupported(..))), "{call}");
    }
}

#[test]
fn copies_are_bounded_by_their_bytes() {
    let long = format!("'{}'", "x".repeat(100_000));
    let doubled: String =
        (3..15).map(|at| format!(", expr#{at}=[||($t{0}, $t{0})]", at - 1)).collect();
    let calc = format!("Calc(expr#0..1=[{{inputs}}], expr#2=[{long}]{doubled}, X=[$t14])");
    let nested = "SEARCH(".repeat(40) + "true" + &", Sarg[false, true])".repeat(40);
    for operator in [calc, format!("Filter(condition=[{nested}])")] {
        let text = format!("{operator}\n  LogicalTableScan(table=[[U]])");
        assert!(matches!(read(&text, &schema()), Err(Error::Limit(..))));
    }
}

#[test]
fn errors_point_at_their_cause() {
    let over_scan = |operator: &str| format!("{operator}\n  {SCAN}");
    let padded = over_scan("LogicalJoin(condition=[true], joinType=[left])")
        + "\n  LogicalValues(tuples=[[]])";
    for (text, message, place) in [
        (String::new(), "expected an operator", (1, 1)),
        (over_scan("LogicalFilter(condition=[>($9, 1)])"), "no column 9", (1, 29)),
        (over_scan("LogicalFilter(condition=[+($0, 1)])"), "must be BOOLEAN", (1, 26)),
        (over_scan("LogicalFilter(condition=[>($0 1)])"), "expected `)`, found `1`", (1, 31)),
        (over_scan("LogicalFilter(condition=[>($cor0.Z, 1)])"), "sets $cor0", (1, 28)),
        (over_scan("LogicalProject(X=[300:TINYINT])"), "no value of its type", (1, 19)),
        (over_scan("LogicalSample(rate=[1])"), "the operator Sample", (1, 1)),
        (over_scan("LogicalSort(fetch=[1], ties=[true])"), "attribute `ties`", (1, 30)),
        (over_scan("LogicalUnion(all=[true])"), "two inputs", (1, 1)),
        ("\nLogicalTableScan(table=[[V]])".into(), "unknown table `V`", (2, 25)),
        (format!("{SCAN}\n{SCAN}"), "a second plan", (2, 1)),
        (padded, "how many columns", (1, 1)),
    ] {
        let error = read(&text, &schema()).unwrap_err();
        assert!(error.to_string().contains(message), "{text}: {error}");
        assert_eq!((error.origin().line, error.origin().column), place, "{error}");
    }
}

#[test]
fn damaged_text_never_panics() {
    let (schema, mut random) = (schema(), fastrand::Rng::with_seed(1));
    let pieces =
        ["(", ")", "[", "]", "{", "}", "'", "$", "9", ":", ",", "∞", "\n", " ", "", "null"];
    for query in ROUND_TRIPS {
        let text = bind(query).explain(Format::Calcite).unwrap();
        for _ in 0..150 {
            let (mut damaged, at) = (text.clone(), random.usize(..text.len() - 2));
            damaged.replace_range(at..at + random.usize(..3), pieces[random.usize(..pieces.len())]);
            if let Err(error) = read(&damaged, &schema) {
                assert!(error.origin().is_known(), "{damaged}: {error}");
            }
        }
    }
    let deep = format!(
        "LogicalFilter(condition=[{}true{}])\n  {SCAN}",
        "NOT(".repeat(5000),
        ")".repeat(5000)
    );
    assert!(matches!(read(&deep, &schema), Err(Error::Limit(..))));
}
