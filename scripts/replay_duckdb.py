#!/usr/bin/env python3
"""Replays the examples in DuckDB's catalog of functions through `optimize`, and its own tests of
queries and types if it is given a copy. Compares rows, the text of values, names and types."""

import argparse
import re
import sys
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from harness import environment, replay, statements
from harness.scratch import DuckDB

FOLDERS = """
    aggregate binder cast collate conjunction cte filter function generated_columns join json limit
    optimizer order parser pivot projection select setops subquery table_function topn types window
"""
# How many rounds of a loop are run.
ROUNDS = 2
# Settings keep their defaults, and all runs in one session outside any transaction.
SKIPPED = r"(SET|RESET|PRAGMA|CALL|BEGIN|START|COMMIT|ROLLBACK|ABORT|INSTALL|LOAD|ATTACH)\b"


def records(lines: list[tuple[int, str]]) -> Iterator[statements.Statement]:
    """The statements of a sqllogictest that are meant to succeed."""
    rest = iter(lines)
    for number, line in rest:
        kind, *words = line.split() or [""]
        if kind in ("loop", "foreach"):
            body, depth = [], 1
            for inner in rest:
                depth += inner[1].startswith(("loop ", "foreach ")) - (inner[1] == "endloop")
                if not depth:
                    break
                body.append(inner)
            values = words[1:] if kind == "foreach" else words[1:2]
            # A word such as <numeric> stands for a list of types.
            values = [v for w in values for v in (["INTEGER", "HUGEINT"] if w[0] == "<" else [w])]
            for value in values[:ROUNDS]:
                name = re.compile(rf"\$?\{{{re.escape(words[0])}\}}")
                yield from records([(at, value.join(name.split(text))) for at, text in body])
        elif kind in ("statement", "query"):
            sql = []
            for _, text in rest:
                if text in ("", "----"):
                    break
                sql.append(text)
            if kind == "query" or words[0] == "ok":
                yield from statements.split("\n".join(sql), number + 1)


def examples(engine: DuckDB) -> Iterator[statements.Statement]:
    """A query for each example in the catalog, over a table with the columns that they name."""
    yield from statements.split(
        "CREATE TABLE t (A INT, B INT, x DOUBLE, y DOUBLE);"
        "INSERT INTO t VALUES (1, 4, 0.5, 2), (2, 3, -1, 0), (NULL, 3, 4, NULL)"
    )
    found = engine.run("SELECT DISTINCT unnest(examples) FROM duckdb_functions() ORDER BY 1")
    for number, (example,) in enumerate(found, 1):
        yield statements.Statement(number, f"SELECT {example.rstrip(';')} FROM t")


def replay_file(
    args: argparse.Namespace, name: str, lines: Collection[int] | None
) -> list[replay.Outcome]:
    engine = DuckDB("SET memory_limit = '1GB';")
    run = replay.Replay("duckdb", engine, name, lines, args.wrap)
    if name == "examples":
        script = examples(engine)
    else:
        text = (args.tests / f"{name}.test").read_text(errors="replace")
        script = records([*enumerate(map(str.rstrip, text.split("\n")), 1)])
    for statement in script:
        if statement.is_definition() or not statement.matches(SKIPPED):
            run.run(statement)
    return run.outcomes


def main() -> int:
    parser = replay.arguments(__doc__, "duckdb")
    parser.add_argument("--tests", type=Path, help="the folder test/sql of DuckDB's source")
    args = parser.parse_args()
    environment.enter("duckdb")
    folders = FOLDERS.split() if args.tests else []
    paths = (path for folder in folders for path in (args.tests / folder).rglob("*.test"))
    files = sorted(str(path.relative_to(args.tests).with_suffix("")) for path in paths)
    return replay.main(args, ["examples", *files], partial(replay_file, args))


if __name__ == "__main__":
    sys.exit(main())
