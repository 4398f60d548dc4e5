#!/usr/bin/env python3
"""Checks on a real engine that each TPC-H and TPC-DS query, optimized, gives its original rows."""

import argparse
import sys

from harness import binary, engines, environment, rows
from harness.workloads import Workload


def check(workload: Workload, args: argparse.Namespace) -> int:
    """Prints each failure and a summary, and returns the number of failures."""
    queries = {
        name: sql for name, sql in workload.queries().items() if not args.only or name in args.only
    }
    optimizing = [["optimize", "--engine", "none"], ["optimize"]]
    commands = [["explain", "--format", "sql"]] if args.unoptimized else optimizing
    command = ["--dialect", args.dialect or args.engine]
    command += ["--schema", str(workload.schema), "--stats", str(workload.statistics), "-"]
    failures = empty = 0
    with engines.start(args.engine, workload, args.scale) as run:
        for name, sql in queries.items():
            try:
                outputs = {binary.run(*first, *command, stdin=sql) for first in commands}
                results = [run(output) for output in outputs]
                problem = next(
                    filter(None, (rows.difference(sql, it, run) for it in results)), None
                )
                empty += not results[0]
            except Exception as error:  # Each engine has exceptions of its own.
                problem = f"{type(error).__name__}: {str(error)[:400]}"
            if problem:
                failures += 1
                print(f"{workload.name} {name}: {problem}", flush=True)
    print(
        f"{workload.name} on {args.engine} at scale {args.scale:g}: "
        f"{len(queries) - failures} of {len(queries)} match ({empty} without rows)"
    )
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=list(engines.CLIENTS), default="duckdb")
    parser.add_argument("--workload", choices=["tpch", "tpcds"], action="append")
    parser.add_argument("--scale", type=float, default=0.01)
    parser.add_argument("--dialect", help="to read and write; by default the engine's")
    parser.add_argument("--only", nargs="+", metavar="QUERY", help="such as q01")
    parser.add_argument("--unoptimized", action="store_true", help="only bind and write")
    args = parser.parse_args()
    environment.enter("duckdb", engines.CLIENTS[args.engine])
    # Several TPC-DS queries are spelled in a way that only DuckDB accepts.
    names = args.workload or (["tpch", "tpcds"] if args.engine == "duckdb" else ["tpch"])
    return min(1, sum(check(Workload(name), args) for name in names))


if __name__ == "__main__":
    sys.exit(main())
