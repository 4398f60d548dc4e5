#!/usr/bin/env python3
"""Checks the SQL writer on real engines.

Each of the writer's test queries is read in one dialect and written in another. The original runs
on the first one's engine and the result on the second's, and their rows must agree. The engine of
`generic` is PostgreSQL.
"""

import argparse
import itertools
import sys
from contextlib import ExitStack

from harness import binary, engines, environment, rows

CASES = environment.ROOT / "tests" / "suite" / "write"
ENGINES = {"generic": "postgres", "postgres": "postgres", "duckdb": "duckdb", "spark": "spark"}
# Spark keeps six digits of a decimal quotient.
TOLERANCE = 1e-6


def statements(name: str) -> list[str]:
    return [text.strip() for text in (CASES / name).read_text().split(";\n") if text.strip()]


def problem(sql: str, expected: rows.Rows, run: engines.Run) -> str | None:
    """How the rows of `sql` differ from those expected."""
    try:
        actual = run(sql)
    except Exception as error:  # Each engine has exceptions of its own.
        return str(error)[:300]
    is_ordered = "\nORDER BY" in sql
    same = rows.same_list if is_ordered else rows.same_bag
    return None if same(actual, expected, TOLERANCE) else f"{actual}\nin place of\n{expected}"


def check(source: str, target: str, command: list[str], runs: dict[str, engines.Run]) -> int:
    """Prints each failure and a summary, and returns the number of failures."""
    options = ["--schema", str(CASES / "tables.sql"), "--dialect", source, "--to-dialect", target]
    matched = failures = refused = 0
    for original in statements("queries.sql"):
        try:
            expected = runs[ENGINES[source]](original)
        except Exception:  # It is no query of this engine's.
            continue
        try:
            sql = binary.run(*command, *options, "-e", original)
        except binary.Refused as refusal:
            print(f"{source} to {target}, refused: {str(refusal).splitlines()[0]}")
            refused += 1
            continue
        if found := problem(sql, expected, runs[ENGINES[target]]):
            print(f"{source} to {target}, wrong:\n{original}\n{sql}{found}\n")
        failures += bool(found)
        matched += not found
    print(f"{source} to {target}: {matched} match, {refused} refused, {failures} wrong", flush=True)
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialects", nargs="+", choices=list(ENGINES), default=list(ENGINES))
    parser.add_argument("--optimize", action="store_true", help="optimize each query as well")
    args = parser.parse_args()
    names = sorted({ENGINES[dialect] for dialect in args.dialects})
    environment.enter(*(engines.CLIENTS[name] for name in names))
    command = ["optimize", "--engine", "none"] if args.optimize else ["explain", "--format", "sql"]
    with ExitStack() as stack:
        runs = {name: stack.enter_context(engines.start(name)) for name in names}
        for (name, run), sql in itertools.product(runs.items(), statements("tables.sql")):
            run(sql.replace("float8", "double") if name == "spark" else sql)
        pairs = itertools.product(args.dialects, repeat=2)
        return min(1, sum(check(source, target, command, runs) for source, target in pairs))


if __name__ == "__main__":
    sys.exit(main())
