#!/usr/bin/env python3
"""Checks proofs and optimized SQL on SQLite, for queries that read one table many times.

SQLite is quick but gets some right joins wrong, so DuckDB has the last word on a difference.
"""

import argparse
import sqlite3
import sys
from collections import Counter
from random import Random

from harness import binary, dense, environment

DATABASES = 60


def connect(inserts: str) -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:")
    connection.executescript(f"{dense.DDL}; {inserts}")
    return connection


def differs_on_duckdb(queries: list[str], inserts: str) -> bool:
    import duckdb

    with duckdb.connect() as connection:
        connection.execute(f"PRAGMA disable_optimizer; {dense.DDL}; {inserts}")
        left, right = (Counter(connection.execute(sql).fetchall()) for sql in queries)
    return left != right


def compare(queries: list[str], databases: dict[str, sqlite3.Connection]) -> str:
    """The outcome for two queries that should agree. Prints a database on which they do not."""
    for inserts, connection in databases.items():
        try:
            left, right = (Counter(connection.execute(sql)) for sql in queries)
        except sqlite3.OperationalError:
            return "SQLite cannot run it"
        if left != right and differs_on_duckdb(queries, inserts):
            print(*queries, inserts, left, right, sep="\n", end="\n\n")
            return "FAILED"
    return "agrees"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000, help="how many pairs")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    environment.enter("duckdb")
    random = Random(args.seed)
    databases = {it: connect(it) for it in (dense.inserts(random) for _ in range(DATABASES))}
    pairs = [dense.pair(f"{args.seed}-{number}") for number in range(args.count)]
    cases = [{"id": n, "ddl": dense.DDL, "left": a, "right": b} for n, (a, b) in enumerate(pairs)]
    proofs = binary.batch("same", cases, "--dialect", "generic", "--no-counterexample")
    queries = [{"id": n, "ddl": dense.DDL, "query": left} for n, (left, _) in enumerate(pairs)]
    plans = [binary.rewrites(query, "--dialect", "generic") for query in queries]

    tally: Counter[str] = Counter()
    for (left, right), proof, plan in zip(pairs, proofs, plans, strict=True):
        if error := proof.get("error") or plan.get("error"):
            print(left, right, error, sep="\n", end="\n\n")
            tally["refused: FAILED"] += 1
            continue
        is_proved = proof["verdict"] == "equivalent"
        tally[f"proof: {compare([left, right], databases) if is_proved else 'none'}"] += 1
        tally.update(f"optimized: {compare([left, it], databases)}" for it in plan["sql"])
    for outcome, count in sorted(tally.items()):
        print(f"{count:8}  {outcome}")
    return int(any("FAILED" in outcome for outcome in tally))


if __name__ == "__main__":
    sys.exit(main())
