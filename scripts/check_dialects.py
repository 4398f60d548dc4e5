#!/usr/bin/env python3
"""Checks the SQL writer on real engines.

Each of the writer's test queries is read in one dialect and written in another. The original runs
on the first one's engine and the result on the second's, and their rows must agree. The engine of
`generic` is PostgreSQL.
"""

import argparse
import itertools
import re
import sys
import tempfile
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from harness import binary, engines, environment, rows, scratch

CASES = environment.ROOT / "tests" / "suite" / "write"
ENGINES = {"generic": "postgres"} | {name: name for name in scratch.ENGINES}
# What an engine needs in the tables, so that they hold the same values and compare them alike.
SPELLINGS = {
    "spark": ("float8", "double"),
    "mysql": ("varchar(9)", "varchar(9) COLLATE utf8mb4_0900_bin"),
    "sqlite": ("DATE '", "'"),
}
# Spark keeps six digits of a decimal quotient.
TOLERANCE = 1e-6


def statements(name: str) -> list[str]:
    return [text.strip() for text in (CASES / name).read_text().split(";\n") if text.strip()]


def tables(engine: str) -> list[str]:
    return [sql.replace(*SPELLINGS.get(engine, ("", ""))) for sql in statements("tables.sql")]


def dated(result: rows.Rows) -> rows.Rows:
    """SQLite holds a date as its text."""

    def value(given: object) -> object:
        is_date = isinstance(given, str) and re.fullmatch(r"\d{4}-\d\d-\d\d( [\d:]{8})?", given)
        return datetime.fromisoformat(str(given)) if is_date else given

    return [tuple(map(value, row)) for row in result]


def problem(sql: str, expected: rows.Rows, run: engines.Run) -> str | None:
    """How the rows of `sql` differ from those expected."""
    try:
        actual = run(sql)
    except Exception as error:  # Each engine has exceptions of its own.
        return str(error)[:300]
    is_ordered = "\nORDER BY" in sql
    same = rows.same_list if is_ordered else rows.same_bag
    is_same = same(dated(actual), dated(expected), TOLERANCE)
    return None if is_same else f"{actual}\nin place of\n{expected}"


def check(source: str, target: str, command: list[str], runs: dict[str, engines.Run]) -> int:
    """Prints each failure and a summary, and returns the number of failures."""
    options = ["--dialect", source, "--to-dialect", target]
    matched = failures = refused = 0
    for original in statements("queries.sql"):
        try:
            expected = runs[ENGINES[source]](original)
        except Exception:  # It is no query of this engine's.
            continue
        # SQLite calls `random()` anew wherever a derived table's column is read.
        if "random" in original and not rows.same_bag(expected, runs[ENGINES[source]](original)):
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
    environment.enter(*(scratch.ENGINES[name][1] for name in names))
    command = ["optimize", "--engine", "none"] if args.optimize else ["explain", "--format", "sql"]
    with ExitStack() as stack:
        runs = {name: stack.enter_context(engines.start(name)) for name in names}
        for name, run in runs.items():
            for sql in tables(name):
                run(sql)
        schema, failures = Path(stack.enter_context(tempfile.TemporaryDirectory()), "schema.sql"), 0
        for source, target in itertools.product(args.dialects, repeat=2):
            schema.write_text(";\n".join(tables(ENGINES[source])))
            failures += check(source, target, [*command, "--schema", str(schema)], runs)
        return min(1, failures)


if __name__ == "__main__":
    sys.exit(main())
