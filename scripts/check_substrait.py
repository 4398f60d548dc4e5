#!/usr/bin/env python3
"""Has DataFusion plan each TPC-H and TPC-DS query as Substrait, optimizes that, has DataFusion run
the result, and compares the rows. Then does the same from SQL for what those queries lack."""

import argparse
import sys
from typing import TYPE_CHECKING

from harness import environment, package, rows
from harness.workloads import Workload

if TYPE_CHECKING:
    from datafusion import SessionContext

DDL = "CREATE TABLE l (a INT, b BIGINT, s VARCHAR, d DATE); CREATE TABLE r (x INT, y DECIMAL(5, 2))"
DATA = r"""
INSERT INTO l VALUES
    (1, 7, 'a\b', '2020-01-31'), (2, -7, '5%', '2021-03-01'), (2, NULL, NULL, NULL),
    (NULL, 2, '', '1999-12-31');
INSERT INTO r VALUES (1, 2.5), (NULL, -2.5), (3, NULL)
"""
# DuckDB, which gives the expected rows, reads these as isoplan does.
QUERIES = [
    "SELECT a FROM l WHERE a NOT IN (SELECT x FROM r)",
    "SELECT a FROM l WHERE a NOT IN (SELECT x FROM r WHERE x > 0)",
    "SELECT a FROM l WHERE a NOT IN (SELECT x FROM r WHERE x > 9)",
    "SELECT a FROM l WHERE b > 0 OR EXISTS (SELECT 1 FROM r WHERE x > a + 1)",
    "SELECT a, (SELECT count(*) FROM r WHERE x = a) FROM l",
    "SELECT s || 'x', concat(s, 'x'), length(s) FROM l",
    r"SELECT s LIKE '_\b', s LIKE '5\%' ESCAPE '\' FROM l",
    "SELECT CAST(y AS INT), x + y, x / 2 FROM r",
    "SELECT d + 1, d + INTERVAL 1 MONTH, extract(year FROM d) FROM l",
    "SELECT a, b, grouping(a, b), count(*) FROM l GROUP BY ROLLUP (a, b)",
    "SELECT avg(a), sum(b) FILTER (WHERE b > 0), count(DISTINCT a) FROM l",
    "SELECT a, rank() OVER (ORDER BY a), lag(b, 1, 0) OVER (ORDER BY a, b) FROM l",
    "SELECT a, x FROM l FULL JOIN r ON a = x",
    "SELECT a FROM l INTERSECT SELECT x FROM r UNION ALL SELECT b FROM l",
    "WITH w AS (SELECT a FROM l) SELECT p.a, q.a AS other FROM w p, w q WHERE p.a < q.a",
    "SELECT b FROM l ORDER BY b DESC NULLS LAST LIMIT 2 OFFSET 1",
]


def run_sql(context: "SessionContext", sql: str) -> rows.Rows:
    return run_plan(context, context.sql(sql).logical_plan())


def run_plan(context: "SessionContext", plan: object) -> rows.Rows:
    from datafusion import LogicalPlan

    assert isinstance(plan, LogicalPlan)
    batches = context.create_dataframe_from_logical_plan(plan).collect()
    columns = ([column.to_pylist() for column in batch.columns] for batch in batches)
    return [row for batch in columns for row in zip(*batch, strict=True)]


def run_substrait(context: "SessionContext", plan: bytes) -> rows.Rows:
    from datafusion.substrait import Consumer, Serde

    return run_plan(context, Consumer.from_substrait_plan(context, Serde.deserialize_bytes(plan)))


def new_context() -> "SessionContext":
    from datafusion import SessionConfig, SessionContext

    # On one partition, sums of floats come out the same on every run.
    return SessionContext(SessionConfig().with_target_partitions(1))


def check_workload(workload: Workload, args: argparse.Namespace) -> int:
    """Prints each failure and a summary, and returns the number of failures."""
    import isoplan
    from datafusion.substrait import Serde

    context = new_context()
    for file in sorted(workload.parquet(args.scale).glob("*.parquet")):
        context.register_parquet(file.stem, file)
    schema = isoplan.Schema(workload.schema.read_text(), statistics=workload.statistics.read_text())
    queries = {
        name: sql for name, sql in workload.queries().items() if not args.only or name in args.only
    }
    failures = empty = 0
    for name, sql in queries.items():
        try:
            plan = isoplan.read_plan(Serde.serialize_bytes(sql, context), schema, "substrait")
            if not args.unoptimized:
                plan = isoplan.optimize(plan, schema).plan
            actual = run_substrait(context, plan.substrait())
            problem = rows.difference(sql, actual, lambda sql: run_sql(context, sql))
            empty += not actual
        except Exception as error:  # DataFusion raises plain exceptions.
            culprit = "isoplan" if isinstance(error, isoplan.Error) else "DataFusion"
            problem = f"{culprit}: {str(error)[:400]}"
        if problem:
            failures += 1
            print(f"{workload.name} {name}: {problem}", flush=True)
    print(
        f"{workload.name} at scale {args.scale:g}: "
        f"{len(queries) - failures} of {len(queries)} match ({empty} without rows)"
    )
    return failures


def check_edges() -> int:
    """Writes `QUERIES` as Substrait, both as bound and optimized, and counts the wrong results."""
    import duckdb
    import isoplan

    context, database = new_context(), duckdb.connect()
    database.execute(f"{DDL}; {DATA}")
    for table in ("l", "r"):
        context.from_arrow(database.table(table).to_arrow_table(), table)
    schema = isoplan.Schema(DDL, dialect="duckdb")
    failures = 0
    for sql in QUERIES:
        for plan in (isoplan.bind(sql, schema), isoplan.optimize(sql, schema).plan):
            try:
                actual = run_substrait(context, plan.substrait())
                expected = database.execute(sql).fetchall()
                problem = None if rows.same_bag(actual, expected) else f"{actual} for {expected}"
            except Exception as error:
                problem = str(error)[:400]
            if problem:
                failures += 1
                print(f"{plan.sql('duckdb')}: {problem}")
    print(f"edge cases: {2 * len(QUERIES) - failures} of {2 * len(QUERIES)} match")
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=["tpch", "tpcds"], action="append")
    parser.add_argument("--scale", type=float, default=0.01)
    parser.add_argument("--only", nargs="+", metavar="QUERY", help="such as q01")
    parser.add_argument("--unoptimized", action="store_true", help="only read and write")
    args = parser.parse_args()
    environment.enter("datafusion", "duckdb", "maturin", "pyarrow")
    sys.path.insert(0, str(package.install()))
    workloads = map(Workload, args.workload or ["tpch", "tpcds"])
    return min(1, sum(check_workload(workload, args) for workload in workloads) + check_edges())


if __name__ == "__main__":
    sys.exit(main())
