#!/usr/bin/env python3
"""Compares the corpus's pairs of Calcite plans. They have no labels, so DuckDB checks each verdict:
it runs every proved pair on random databases, and replays every witness."""

import argparse
import json
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness import binary, environment, rows

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

Case = dict[str, Any]


def as_sql(case: Case, folder: Path) -> list[str]:
    """Both plans as DuckDB queries."""
    schema = folder / "schema.sql"
    schema.write_text(case["ddl"])
    options = ["--dialect=generic", "--from=calcite", "--format=sql", "--to-dialect=duckdb", "-"]

    def query(plan: str) -> str:
        # This plan has no columns, which SQL cannot say.
        if plan.strip() == "LogicalValues(tuples=[[]])":
            return "SELECT 1 WHERE false"
        return binary.run("explain", "--schema", schema, *options, stdin=plan)

    return [query(case["left"]), query(case["right"])]


def connect(case: Case) -> "Connection":
    import duckdb

    database = duckdb.connect(config={"threads": 1})
    database.execute(case["ddl"])
    return database


def fill(database: "Connection", text: str, chance: random.Random) -> None:
    """Gives each table a few new rows, of values near the constants in `text`."""
    numbers = [int(n) + step for n in re.findall(r"[ (\[](\d+)\b", text) for step in (-1, 0, 0, 1)]
    numbers = [0, 1, 2, *chance.sample(numbers, min(len(numbers), 4))]
    dates = ["'2014-04-01'", "'2014-12-31'", "'2015-01-01'"]
    pools = {
        "VARCHAR": ["'a'", "'b'", *re.findall(r"'\w*'", text)],
        "BOOLEAN": ["true", "false"],
        "DATE": dates,
        "TIMESTAMP": dates,
        "TINYINT": [str(number) for number in numbers if number < 128],
    }
    query = "SELECT table_name, list((data_type, is_nullable) ORDER BY column_index)"
    tables = database.execute(f"{query} FROM duckdb_columns GROUP BY ALL ORDER BY 1").fetchall()

    def value(kind: str, nullable: bool) -> str:
        if nullable and chance.random() < 0.25:
            return "NULL"
        return str(chance.choice(pools.get(kind) or [str(n) for n in numbers if n < 32768]))

    for table, columns in tables:
        database.execute(f'DELETE FROM "{table}"')
        for _ in range(chance.randrange(7)):
            row = ", ".join(value(*column) for column in columns)
            try:
                database.execute(f'INSERT INTO "{table}" VALUES ({row})')
            except Exception as error:
                if "violates" not in str(error):
                    raise


def check_proof(case: Case, queries: list[str], databases: int) -> str:
    import duckdb

    text = case["left"] + case["right"]
    # Under a limit, the two sides may pick different tied rows.
    limited = re.search(r"(fetch|offset)=", text)
    chance, outcome = random.Random(case["id"]), "not run"
    with connect(case) as database:
        for _ in range(databases):
            fill(database, text, chance)
            try:
                left, right = (database.execute(query).fetchall() for query in queries)
            except duckdb.Error:
                continue
            if not rows.same_bag(left, right) and not (limited and len(left) == len(right)):
                return f"WRONG: {left} and {right}"
            outcome = "agree" if left or outcome == "agree" else "agree, never with a row"
    return outcome


def check_witness(case: Case, queries: list[str], witness: str) -> str:
    with connect(case) as database:
        database.execute(witness)
        left, right = (database.execute(query).fetchall() for query in queries)
    return f"WRONG: both give {left}" if rows.same_bag(left, right) else "confirmed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", type=int, default=20, help="for each proved pair")
    args = parser.parse_args()
    environment.enter("duckdb")
    lines = (environment.corpus() / "plans" / "calcite.jsonl").read_text().splitlines()
    cases = [json.loads(line) for line in lines]
    answers = binary.batch("same", cases, "--dialect=generic", "--from=calcite", "--ignore-order")
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case, answer in zip(cases, answers, strict=True):
            outcome = verdict = answer["verdict"]
            try:
                if verdict == "equivalent":
                    queries = as_sql(case, Path(folder))
                    outcome += f" ({check_proof(case, queries, args.databases)})"
                elif verdict == "different":
                    queries = as_sql(case, Path(folder))
                    outcome += f" ({check_witness(case, queries, answer['witness'])})"
            except binary.Refused:
                outcome += " (no SQL for it)"
            counts[outcome] += 1
            if not outcome.startswith("equivalent (agree"):
                detail = answer.get("witness", answer.get("error", ""))
                print(f"{case['id']}: {outcome} {' '.join(detail.split())}", flush=True)
    print(*(f"{count:4} {outcome}" for outcome, count in sorted(counts.items())), sep="\n")
    return int(any("WRONG" in outcome for outcome in counts))


if __name__ == "__main__":
    sys.exit(main())
