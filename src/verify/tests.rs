use super::*;
use crate::egraph::rules::EXAMPLE_SCHEMA;
use crate::refute::{Claim, disagreement};
use crate::sql::{Dialect, Schema, bind, bind_all};

fn schema() -> Schema {
    let more = "CREATE TABLE w (g INT, h INT, big DECIMAL(30, 0), n NUMERIC, iv INTERVAL);";
    Schema::from_ddl(&format!("{EXAMPLE_SCHEMA}{more}"), Dialect::Generic).unwrap()
}

fn compare(left: &str, right: &str, options: &SameOptions) -> Verdict {
    let schema = schema();
    let [left, right] = [left, right].map(|sql| bind(sql, &schema, Dialect::Generic).unwrap());
    same(&left, &right, &schema, options).unwrap().verdict
}

fn proof_only() -> SameOptions {
    SameOptions { refute: false, ..SameOptions::default() }
}

#[test]
fn common_rewrites_are_proved_and_hold_on_data() {
    let schema = schema();
    let plans = bind_all(include_str!("rewrites.sql"), &schema, Dialect::Generic).unwrap();
    assert!(plans.len() > 180);
    for pair in plans.chunks(2) {
        let verdict = same(&pair[0], &pair[1], &schema, &proof_only()).unwrap().verdict;
        assert!(matches!(verdict, Verdict::Equivalent(_)), "{}\n{verdict:?}", pair[0]);
        let found =
            disagreement(&pair[0], &pair[1], &schema, Claim::default(), Effort::databases(40));
        assert!(found.unwrap().is_none(), "{}", pair[0]);
    }
}

#[test]
fn near_misses_are_not_proved() {
    for (left, right) in [
        (
            "SELECT z FROM u GROUP BY z HAVING min(x) > 1",
            "SELECT z FROM u EXCEPT SELECT z FROM u WHERE x <= 1",
        ),
        (
            "SELECT c, b FROM t WHERE (c, b) IN (SELECT c, max(b) FROM t GROUP BY c)",
            "SELECT c, max(b) FROM t GROUP BY c HAVING max(b) IS NOT NULL",
        ),
        (
            "SELECT DISTINCT a, b FROM t WHERE (a, b) IN (SELECT a, max(b) FROM t GROUP BY a)",
            "SELECT a, max(b) FROM t GROUP BY a HAVING max(b) IS NOT NULL",
        ),
        (
            "SELECT id FROM t WHERE EXISTS (SELECT 1 FROM t o WHERE o.c = t.c AND o.a <> t.a)",
            "SELECT id FROM t WHERE c IN (SELECT c FROM t GROUP BY c HAVING count(*) > 1)",
        ),
        (
            "SELECT a FROM t WHERE f UNION ALL SELECT a FROM t JOIN u ON x = t.id",
            "SELECT a FROM t WHERE f OR id IN (SELECT x FROM u)",
        ),
        (
            "SELECT id, rank() OVER (ORDER BY b) FROM t",
            "SELECT id, 1 + (SELECT count(*) FROM t o WHERE o.b < t.b) FROM t",
        ),
        ("SELECT first_value(b) OVER (ORDER BY b DESC) FROM t", "SELECT max(b) OVER () FROM t"),
        // The full join equals one of its own inputs, so its class contains itself.
        (
            "SELECT r.k FROM (SELECT 1 AS o FROM u WHERE id = -1 AND x = -1 AND EXISTS (SELECT 1 FROM v)) l FULL JOIN (SELECT DATE '2020-02-29' AS k WHERE EXISTS (SELECT 1 FROM v)) r ON true",
            "SELECT d FROM t",
        ),
        (
            "SELECT id FROM t AS l WHERE EXISTS (SELECT 1 FROM t AS r, u WHERE r.a = l.a AND x > r.b)",
            "SELECT id FROM t AS l WHERE EXISTS (SELECT 1 FROM u WHERE l.a = l.a AND x > l.b)",
        ),
        (
            "SELECT id FROM t AS l WHERE NOT EXISTS (SELECT 1 FROM t AS r, u WHERE r.a = l.a AND x > r.a AND r.c > 0)",
            "SELECT id FROM t AS l WHERE NOT EXISTS (SELECT 1 FROM u WHERE x > l.a AND l.c > 0)",
        ),
        (
            "SELECT g FROM w WHERE CAST(big AS TEXT) = '99999999999999999999'",
            "SELECT g FROM w WHERE false",
        ),
        (
            "SELECT t.id, q FROM t LEFT JOIN (u JOIN w ON g = y LEFT JOIN v ON p = x) ON x = 1 AND a = h",
            "SELECT t.id, q FROM t LEFT JOIN (u JOIN w ON g = y) ON x = 1 AND a = h LEFT JOIN v ON p = 1",
        ),
        (
            "SELECT DATE '2001-02-01' + iv FROM (SELECT iv FROM w WHERE g = 1 INTERSECT ALL SELECT iv FROM w WHERE g = 2) s",
            "SELECT DATE '2001-02-01' + iv FROM (SELECT iv FROM w WHERE g = 2 INTERSECT ALL SELECT iv FROM w WHERE g = 1) s",
        ),
        (
            "SELECT CAST(coalesce(n, 1.0) AS TEXT) FROM w",
            "SELECT CAST(coalesce(n, 1.00) AS TEXT) FROM w",
        ),
        ("SELECT 100.0 * ascii(s) / 3 FROM t", "SELECT 100 * ascii(s) / 3 FROM t"),
        ("SELECT avg(ascii(s)) / 2 FROM t GROUP BY id", "SELECT ascii(s) / 2 FROM t"),
        ("SELECT CAST(coalesce(2.5, sin(a)) AS INT) FROM t", "SELECT CAST(2.5 AS INT) FROM t"),
        (
            "SELECT sum(id + sin(a)) FROM t",
            "SELECT sum(sin(a)) + sum(CASE WHEN sin(a) IS NOT NULL THEN id END) FROM t",
        ),
        (
            "SELECT x / 2 FROM (SELECT a AS x FROM t UNION ALL SELECT sin(a) FROM t WHERE false) s",
            "SELECT x / 2 FROM (SELECT a AS x FROM t UNION ALL SELECT ascii(s) FROM t WHERE false) s",
        ),
        ("SELECT CAST(ROW(a, 1.0) AS TEXT) FROM t", "SELECT CAST(ROW(a, 1) AS TEXT) FROM t"),
        ("SELECT a / nullif(b, 0.0) FROM t", "SELECT a / nullif(b, 0) FROM t"),
        (
            "SELECT CAST(avg(a) AS TEXT) FROM t GROUP BY id",
            "SELECT CAST(CAST(a AS NUMERIC) AS TEXT) FROM t",
        ),
        (
            "SELECT CAST(greatest(m, a) AS TEXT) FROM t",
            "SELECT CAST(greatest(a, m) AS TEXT) FROM t",
        ),
        (
            "SELECT CAST(CAST(m AS NUMERIC) AS TEXT) FROM t WHERE m = 1 AND a = 1",
            "SELECT CAST(CAST(a AS NUMERIC) AS TEXT) FROM t WHERE m = 1 AND a = 1",
        ),
        ("SELECT TRY_CAST(a AS VARCHAR(1)) FROM t", "SELECT TRY_CAST(a AS VARCHAR(2)) FROM t"),
        (
            "SELECT foo(a, s) FROM t WHERE a IS NULL AND s IS NULL",
            "SELECT foo(s, a) FROM t WHERE a IS NULL AND s IS NULL",
        ),
        ("SELECT foo(a) FROM t", "SELECT foo(CAST(a AS BIGINT)) FROM t"),
        ("SELECT CAST(m AS TEXT) FROM t", "SELECT CAST(CAST(m AS DECIMAL(12, 3)) AS TEXT) FROM t"),
        ("SELECT a FROM t ORDER BY a LIMIT 5", "SELECT a FROM t LIMIT 5"),
        (
            "SELECT grouping(a), count(*) FROM t WHERE a = b GROUP BY CUBE (a, b, c, s, m, d), ROLLUP (a)",
            "SELECT grouping(b), count(*) FROM t WHERE a = b GROUP BY CUBE (a, b, c, s, m, d), ROLLUP (a)",
        ),
        ("SELECT random() FROM t", "SELECT random() FROM t"),
        ("SELECT sum(0.5 * iv) FROM w", "SELECT 0.5 * sum(iv) FROM w"),
        (
            "SELECT sum(CASE WHEN g > 0 THEN 0.5 * iv END) FROM w",
            "SELECT 0.5 * sum(CASE WHEN g > 0 THEN iv END) FROM w",
        ),
        (
            "SELECT (SELECT sum(n) FROM (SELECT coalesce(CASE WHEN f THEN coalesce(sum(1), 1) ELSE sum(y) END, 0) n FROM u UNION ALL SELECT q FROM v) s) FROM t",
            "SELECT (SELECT coalesce(sum(n), 0) FROM (SELECT CASE WHEN f THEN 1 ELSE y END n FROM u UNION ALL SELECT q FROM v) s) FROM t",
        ),
        // A joined input of one branch is only a mark in another.
        (
            "SELECT q.id FROM t q FULL JOIN (SELECT DISTINCT x, y FROM u) s ON q.a IS NOT DISTINCT FROM x AND NOT (x = 0 AND q.a = 2) CROSS JOIN t r",
            "SELECT q.id FROM (SELECT DISTINCT x, y FROM u) s FULL JOIN t q ON q.b IS NOT DISTINCT FROM x AND NOT (x = 0 AND q.a = 2) CROSS JOIN t r",
        ),
        // On a padded row, a derived table's EXISTS is neither true nor false.
        (
            "SELECT n, x FROM (SELECT CASE WHEN EXISTS (SELECT 1 FROM v WHERE p = c) AND a IS NULL THEN b WHEN NOT EXISTS (SELECT 1 FROM v WHERE p = c) AND a IS NULL THEN c ELSE 5 END AS n, b FROM t) s FULL JOIN u ON b = y",
            "SELECT CASE WHEN e AND a IS NULL THEN b WHEN NOT e AND a IS NULL THEN c ELSE 5 END, x FROM (SELECT *, EXISTS (SELECT 1 FROM v WHERE p = c) AS e FROM t) s FULL JOIN u ON b = y",
        ),
        (
            "SELECT x, g FROM u LEFT JOIN ((SELECT *, EXISTS (SELECT 1 FROM v WHERE p = c) AS e FROM t) s LEFT JOIN w ON g = CASE WHEN e AND a IS NULL THEN b WHEN NOT e AND a IS NULL THEN c ELSE 5 END) ON b = y",
            "SELECT x, g FROM u LEFT JOIN (SELECT *, EXISTS (SELECT 1 FROM v WHERE p = c) AS e FROM t) s ON b = y LEFT JOIN w ON g = CASE WHEN e AND a IS NULL THEN b WHEN NOT e AND a IS NULL THEN c ELSE 5 END",
        ),
        // The marks' conditions are the same but for their order, and none implies another.
        (
            "SELECT id FROM t q WHERE EXISTS (SELECT 1 FROM t WHERE s IS NOT NULL AND c = q.c) OR EXISTS (SELECT 1 FROM t WHERE s IS NOT NULL AND a = c) OR (EXISTS (SELECT 1 FROM t WHERE b = 1) AND c = 2)",
            "SELECT id FROM t q WHERE EXISTS (SELECT 1 FROM t WHERE s IS NOT NULL AND c = q.c) OR EXISTS (SELECT 1 FROM t WHERE s IS NOT NULL AND a = c) OR (EXISTS (SELECT 1 FROM t WHERE b = 1) AND b = 2)",
        ),
        (
            "SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u WHERE y > 1) AND f = EXISTS (SELECT 1 FROM u)",
            "SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u WHERE y > 1)",
        ),
    ] {
        let verdict = compare(left, right, &proof_only());
        assert!(matches!(verdict, Verdict::Unknown { .. }), "{left}\n{verdict:?}");
    }
}

#[test]
fn proofs_list_what_they_assume() {
    for (left, right, expected) in [
        ("SELECT a + 1 FROM t WHERE b > 1", "SELECT 1 + a FROM t WHERE b >= 2", ""),
        ("SELECT a FROM t ORDER BY id LIMIT 2", "SELECT a FROM t ORDER BY id, b LIMIT 2", ""),
        ("SELECT b FROM t ORDER BY a LIMIT 2", "SELECT b FROM t ORDER BY a, a LIMIT 2", "ties"),
        ("SELECT id FROM t WHERE a + 1 > 1", "SELECT id FROM t WHERE a > 0", "errors"),
        ("SELECT a / b IS NULL FROM t", "SELECT a IS NULL OR b IS NULL FROM t", "errors"),
        ("SELECT a / -1 IS NULL FROM t", "SELECT a IS NULL FROM t", "errors"),
        (
            "SELECT t.id + 1 FROM t, u WHERE u.id + 1 > 5",
            "SELECT t.id + 1 FROM t, u WHERE u.id > 4",
            "errors",
        ),
        (
            "SELECT b + 1 FROM (SELECT a, b FROM t UNION ALL SELECT x, y FROM u) s WHERE a + 1 > 5",
            "SELECT b + 1 FROM (SELECT a, b FROM t UNION ALL SELECT x, y FROM u) s WHERE a > 4",
            "errors",
        ),
        ("SELECT id FROM (SELECT id, extract(hour FROM d) FROM t) s", "SELECT id FROM t", "errors"),
        (
            "SELECT n FROM (SELECT a + 1 AS n, b FROM t) s WHERE b > 1",
            "SELECT a + 1 FROM t WHERE b > 1",
            "errors",
        ),
        ("SELECT CAST(n AS DOUBLE PRECISION) IS NULL FROM w", "SELECT n IS NULL FROM w", "errors"),
        ("SELECT id FROM (SELECT id, (SELECT x FROM u) FROM t) s", "SELECT id FROM t", "errors"),
        (
            "SELECT id FROM (SELECT id, ntile(a) OVER (ORDER BY id) FROM t) s",
            "SELECT id FROM t",
            "errors",
        ),
        (
            "SELECT CASE WHEN a < 9 THEN a * a IS NULL ELSE a IS NULL END FROM t",
            "SELECT a * a IS NULL FROM t",
            "errors",
        ),
        ("SELECT a / b FROM t WHERE c > 1", "SELECT x.a / x.b FROM t x WHERE c >= 2", ""),
        (
            "SELECT (SELECT x FROM u) FROM t WHERE c > 1",
            "SELECT (SELECT x FROM u) FROM t WHERE NOT c <= 1",
            "errors",
        ),
        (
            "SELECT (SELECT x FROM u) FROM t WHERE c > 1",
            "SELECT (SELECT v.x FROM u v) FROM t WHERE 1 < c",
            "",
        ),
        ("SELECT b = 0 OR a / b > 1 FROM t", "SELECT a / b > 1 OR b = 0 FROM t", "errors"),
        (
            "SELECT id FROM t WHERE a / b > 1 AND b IS NOT NULL",
            "SELECT id FROM t WHERE a / b > 1",
            "errors",
        ),
        (
            "SELECT id FROM (SELECT id, 7 / id FROM t) s",
            "SELECT coalesce(id, 7 / id) FROM t",
            "errors",
        ),
        (
            "SELECT DISTINCT k FROM (SELECT 1 / t.b AS k FROM t FULL JOIN u ON a = x AND c = 1) s WHERE false",
            "SELECT DISTINCT k FROM (SELECT 1 / t.b AS k FROM t FULL JOIN u ON a = x WHERE c = 1) s WHERE false",
            "errors",
        ),
        ("SELECT foo(a) FROM t", "SELECT foo(x.a) FROM t AS x", "function:foo"),
    ] {
        let Verdict::Equivalent(proof) = compare(left, right, &proof_only()) else {
            panic!("{left}")
        };
        let assumes: Vec<String> = proof.assumes.iter().map(ToString::to_string).collect();
        assert_eq!(assumes.join(" "), expected, "{left}");
    }
}

/// As the queries are written, some database makes just one side of each pair fail.
#[test]
fn errors_is_assumed_where_one_side_alone_computes_what_can_fail() {
    let pairs = [
        (
            "SELECT k FROM @ WHERE b > 0",
            "WITH m AS MATERIALIZED (TABLE) SELECT k FROM m WHERE b > 0",
        ),
        (
            "SELECT k FROM @ WHERE b = 1 UNION ALL SELECT k FROM @ WHERE b = 2",
            "WITH m AS (TABLE) SELECT k FROM m WHERE b = 1 UNION ALL SELECT k FROM m WHERE b = 2",
        ),
        ("SELECT id FROM @ ORDER BY id, k", "SELECT id FROM @ ORDER BY id"),
        (
            "SELECT id, rank() OVER (PARTITION BY id ORDER BY k) FROM @",
            "SELECT id, rank() OVER (PARTITION BY id) FROM @",
        ),
        ("SELECT id FROM (TABLE UNION TABLE) s", "SELECT id FROM @"),
        ("SELECT count(k) FROM @", "SELECT count(*) FROM @"),
        (
            "SELECT k FROM u LEFT JOIN @ ON x = b WHERE b > 0",
            "SELECT k FROM u JOIN @ ON x = b WHERE b > 0",
        ),
        (
            "SELECT 1 / n IS NULL FROM (SELECT 0 AS n FROM t) s",
            "SELECT 1 / n IS NULL FROM (SELECT 2 AS n FROM t) s",
        ),
        ("SELECT 1 / count(*) IS NULL FROM t WHERE a = 1", "SELECT 1 / count(*) IS NULL FROM t"),
        (
            "SELECT 1 FROM (SELECT min(a) OVER () AS m FROM t) s WHERE 1 / m < NULL",
            "SELECT 1 FROM (SELECT min(a) OVER (PARTITION BY b) AS m FROM t) s WHERE 1 / m < NULL",
        ),
        (
            "SELECT x FROM (SELECT * FROM u WHERE y = 1) u, LATERAL (SELECT 1 FROM @ WHERE k = x) s",
            "SELECT x FROM u, LATERAL (SELECT 1 FROM @ WHERE k = x) s WHERE y = 1",
        ),
        ("SELECT b < 5 AND b + 1 > 0 FROM t", "SELECT b + 1 > 0 AND b < 5 FROM t"),
        (
            "SELECT 1 / p.id IS NULL FROM t p, t q WHERE p.id = 0 AND q.id = 2",
            "SELECT 1 / q.id IS NULL FROM t p, t q WHERE p.id = 0 AND q.id = 2",
        ),
    ];
    for value in ["coalesce(1 / a, 0)", "coalesce(a + 1, 0)"] {
        let table = format!("SELECT id, b, {value} AS k FROM t");
        let sql = |text: &str| text.replace('@', "(TABLE) AS q").replace("TABLE", &table);
        for (left, right) in pairs {
            let Verdict::Equivalent(proof) = compare(&sql(left), &sql(right), &proof_only()) else {
                panic!("{left}")
            };
            assert_eq!(proof.assumes, [Assumption::Errors], "{left} with {value}");
        }
    }
}

#[test]
fn a_proof_names_its_steps_and_rules() {
    let verdict = compare(
        "SELECT a, sum(n) FROM (SELECT a, b, count(*) AS n FROM t GROUP BY a, b) g WHERE a > 1 GROUP BY a",
        "SELECT a, count(*) FROM t GROUP BY a HAVING a > 1",
        &SameOptions { explain: true, ..proof_only() },
    );
    let Verdict::Equivalent(proof) = verdict else { panic!("{verdict:?}") };
    for rule in ["count-as-sum", "merge-aggregates", "filter-through-aggregate"] {
        assert!(proof.steps.iter().any(|step| step.rule == rule), "{rule}: {:#?}", proof.steps);
    }
    assert!(proof.steps.iter().all(|step| step.before != step.after));
}

#[test]
fn unknown_says_what_differs_or_what_ran_out() {
    let grouped = |filter: &str| {
        format!("SELECT x, n FROM u, (SELECT a, sum(c) AS n FROM t WHERE {filter} GROUP BY a) g")
    };
    let reason =
        |options: &SameOptions| match compare(&grouped("b > 1"), &grouped("b > 2"), options) {
            Verdict::Unknown { reason } => reason,
            verdict => panic!("{verdict:?}"),
        };
    let parts = reason(&proof_only());
    assert!(
        parts.contains(": b > 1") && parts.contains(": b > 2") && parts.lines().count() == 3,
        "{parts}"
    );
    let mut options = proof_only();
    options.search.budget.work = 1;
    assert!(reason(&options).contains("budget of work"));
}

#[test]
fn strict_minds_names_and_types() {
    let (left, right) = ("SELECT a AS p FROM t", "SELECT CAST(a AS BIGINT) AS q FROM t");
    assert!(matches!(compare(left, right, &proof_only()), Verdict::Equivalent(_)));
    let verdict = compare(left, right, &SameOptions { strict: true, ..proof_only() });
    let Verdict::Different { witness: None, reason } = verdict else { panic!("{verdict:?}") };
    assert!(reason.contains("`p`") && reason.contains("BIGINT"), "{reason}");
}

#[test]
fn a_proof_names_what_may_fail_on_one_side_alone() {
    for (left, right, expected) in [
        ("SELECT a / b FROM t WHERE c + 1 > 1", "SELECT a / b FROM t WHERE c > 0", "c + 1"),
        ("SELECT id FROM (SELECT id, a / b FROM t) s", "SELECT id FROM t", "a / b"),
        (
            "SELECT id FROM t",
            "SELECT id FROM (SELECT id, (SELECT x FROM u) FROM t) s",
            "a subquery at line 1, column 29",
        ),
    ] {
        let Verdict::Equivalent(proof) = compare(left, right, &proof_only()) else {
            panic!("{left}")
        };
        assert_eq!(proof.may_fail, [expected]);
    }
}

/// If one of these changes, so do users' stored fingerprints: raise `NORMAL_FORM`.
#[test]
fn fingerprints_are_pinned() {
    let search = Search { rules: crate::egraph::Rules::empty(), ..Search::default() };
    let prints = [
        "SELECT a FROM t",
        "SELECT a / b, s || 'x' FROM t WHERE c IN (1, 2.5) AND d > DATE '2020-01-01' AND a = $1",
        "SELECT x, count(DISTINCT a) FILTER (WHERE f) FROM t LEFT JOIN u ON x = a GROUP BY ROLLUP (x)",
        "SELECT sum(a) OVER (PARTITION BY b ORDER BY id ROWS 2 PRECEDING) FROM t ORDER BY 1 DESC LIMIT 3",
        "SELECT a FROM t FULL JOIN v ON p = a WHERE b IN (SELECT x FROM u) EXCEPT ALL VALUES (1), (2)",
        "WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT n FROM r) SELECT n FROM r",
    ].map(|sql| fingerprint(&bind(sql, &schema(), Dialect::Generic).unwrap(), &search).unwrap().to_string());
    insta::assert_snapshot!(prints.join("\n"));
}

#[test]
fn fingerprints_follow_the_normal_form() {
    let schema = schema();
    let of =
        |sql: &str| fingerprint(&bind(sql, &schema, Dialect::Generic).unwrap(), &Search::default());
    let first = of("SELECT a, count(*) FROM t JOIN u ON x = a GROUP BY a HAVING a > 1").unwrap();
    assert_eq!(first, of("SELECT x, sum(1) FROM u, t WHERE a = x AND x >= 2 GROUP BY 1").unwrap());
    assert_ne!(first, of("SELECT x, sum(1) FROM u, t WHERE a = x AND x >= 3 GROUP BY 1").unwrap());
    assert_ne!(of("SELECT a FROM t").unwrap(), of("SELECT a FROM t ORDER BY a").unwrap());
    assert!(of("SELECT foo(a) FROM t").is_err() && of("SELECT random()").is_err());
}

#[test]
fn optimizing_keeps_equal_grouping_keys_apart() {
    let schema = schema();
    for from in ["t JOIN v ON a = p", "(SELECT a, a AS p FROM t) AS s"] {
        let sql = format!(
            "SELECT a, p, grouping(a), grouping(p), count(*) FROM {from} GROUP BY CUBE (a, p)"
        );
        let plan = bind(&sql, &schema, Dialect::Generic).unwrap();
        let best = crate::optimize::optimize(&plan, &Default::default()).unwrap().plan;
        let written =
            bind(&crate::sql::write(&best, Dialect::Generic).unwrap(), &schema, Dialect::Generic)
                .unwrap();
        let found = disagreement(&plan, &written, &schema, Claim::default(), Effort::databases(40));
        assert!(found.unwrap().is_none(), "{best}");
    }
}
