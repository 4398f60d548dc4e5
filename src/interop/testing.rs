//! What the tests of the readers share.

use crate::plan::Rel;
use crate::refute::{Claim, Effort, disagreement};
use crate::sql::{self, Dialect, Schema};

fn dialect() -> Dialect {
    "generic".parse().unwrap()
}

pub(super) fn schema() -> Schema {
    let ddl = "CREATE TABLE t (a INT, b INT, s VARCHAR, p DECIMAL(5, 2), d DATE);
               CREATE TABLE u (a INT, c BIGINT)";
    Schema::from_ddl(ddl, dialect()).unwrap()
}

pub(super) fn bind(query: &str) -> Rel {
    sql::bind(query, &schema(), dialect()).unwrap_or_else(|error| panic!("{query}: {error}"))
}

/// Runs `plan` and `query` on random databases, and fails if their results ever differ.
pub(super) fn assert_means(plan: &Rel, query: &str) {
    plan.validate().unwrap_or_else(|error| panic!("{query}: {error}"));
    let effort = Effort { databases: 150, work: 500_000, seed: 1, deadline: None };
    let finding = disagreement(plan, &bind(query), &schema(), Claim::default(), effort);
    assert!(matches!(finding, Ok(None)), "{query} is not\n{plan}\n{:?}", finding.err());
}

/// Queries that every format must carry there and back.
pub(super) const ROUND_TRIPS: &[&str] = &[
    "SELECT a / b, a % b, p / 4, -a, CAST(p AS INT), CAST(a AS DECIMAL(12, 2)) FROM t",
    "SELECT s || 'it''s', upper(s), ltrim(s), substring(s, 2, 1), CAST(s AS VARCHAR(2)), length(s) FROM t",
    r"SELECT s LIKE 'a%', s LIKE 'a\%', s LIKE '\_' ESCAPE '', s LIKE 'a!_' ESCAPE '!' FROM t",
    "SELECT CASE WHEN a IN (1, 2) THEN p WHEN a IS NULL THEN 1 END, coalesce(a, p) FROM t",
    "SELECT d + INTERVAL '1' MONTH, extract(year FROM d) FROM t WHERE d > DATE '2000-01-02'",
    "SELECT a, avg(b), sum(p), count(DISTINCT s), min(d) FILTER (WHERE b > 0) FROM t GROUP BY a",
    "SELECT a, b, grouping(b, a), count(*) FROM t GROUP BY ROLLUP (a, b)",
    "SELECT a, rank() OVER (PARTITION BY b ORDER BY a DESC NULLS LAST),
            sum(b) OVER (ORDER BY a, b ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM t",
    "SELECT a FROM t WHERE a NOT IN (SELECT c FROM u)",
    "SELECT a > ALL (SELECT c FROM u), (SELECT max(c) FROM u WHERE u.a = t.a) FROM t",
    "SELECT c FROM t JOIN u ON t.a = c WHERE EXISTS (SELECT 1 FROM t x WHERE x.b = u.a
         AND NOT EXISTS (SELECT 1 FROM u y WHERE y.a = x.a AND y.c = t.a))",
    "SELECT t.a, u.a, t.a FROM t FULL JOIN u ON t.a = u.c",
    "SELECT a FROM t EXCEPT ALL SELECT c FROM u UNION SELECT p FROM t",
    "WITH w AS (SELECT a FROM t WHERE b > 0) SELECT x.a, y.a FROM w x, w y WHERE x.a < y.a",
    "SELECT a FROM t ORDER BY a DESC NULLS LAST LIMIT 2 OFFSET 1",
    "SELECT * FROM (VALUES (1, 'x'), (2.5, NULL)) v",
    "SELECT sum(c) / 2, avg(a) / 2, var_samp(a) FROM u",
    "SELECT sign(a), round(p), round(p, 1), trunc(p), floor(p), left(s, a), replace(s, s, 'x') FROM t",
    "SELECT d + INTERVAL '25 hours', d - d, CAST(p AS DECIMAL(5, 1)) FROM t",
    "SELECT 1",
];
