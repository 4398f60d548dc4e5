#!/usr/bin/env python3
"""Checks `optimize --use-views` on a real engine, where each view is stored as a table: on
Calcite's cases of the corpus, which `same` must also prove, or on views that are derived from
random queries."""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from random import Random
from typing import Any

from check_random_queries import compare
from harness import binary, environment, fuzz, rows, trial
from harness.scratch import ENGINES, Engine, Failed

# How many views a random query is offered.
VIEWS = 3
DATABASES = 12
# How many of Calcite's cases must read their view, by whether Calcite's rules do.
FLOORS = {"rewrites": 57, "does not": 11}
# The values of the corpus's columns, near the constants of its queries.
DEPARTMENTS = ["1", "10", "11", "12", "19", "20", "30", "31", "40"]
PEOPLE = ["1", "2", "10", "11", "31", "149", "199", "301", "401", "500"]
NAMES = ["'a'", "'b'", "'c'", "'hello'", "'Bill'", "NULL"]
PAY = ["400.5", "500", "1000", "1111.9", "2000.25", "5001"]


@contextmanager
def statistics(sizes: dict[str, int]) -> Iterator[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump({"tables": {name: {"rows": size} for name, size in sizes.items()}}, file)
        file.flush()
        yield file.name


def inserts(random: Random) -> str:
    departments = random.sample(DEPARTMENTS, random.randint(1, len(DEPARTMENTS)))
    staff = departments[: random.randint(1, len(departments))]
    pools = {
        "emps": [PEOPLE, staff, NAMES, PAY, ["100", "1", "NULL"]],
        "dependents": [PEOPLE, NAMES],
        "locations": [PEOPLE, NAMES],
    }
    lines = [f"INSERT INTO depts VALUES ({key}, {random.choice(NAMES)});" for key in departments]
    for table, columns in pools.items():
        for _ in range(random.choice([0, 3, 12, 30])):
            lines.append(f"INSERT INTO {table} VALUES ({', '.join(map(random.choice, columns))});")
    return "\n".join(lines)


def differs(engine: Engine, cases: list[dict[str, Any]], seed: int) -> Iterator[str]:
    """The cases whose output gives other rows than their query on one database."""
    engine.load(cases[0]["ddl"].split("CREATE MATERIALIZED")[0], inserts(Random(seed)))
    for case in cases:
        view = case["ddl"].split("CREATE MATERIALIZED VIEW")[1]
        engine.run(f"DROP TABLE IF EXISTS mv0; CREATE TABLE {view}")
        if not rows.same_bag(engine.run(case["query"]), engine.run(case["sql"])):
            yield f"{case['id']}: the rows differ on database {seed}\n{case['sql']}"


def check_corpus() -> bool:
    lines = (environment.corpus() / "views" / "calcite.jsonl").read_text().splitlines()
    cases = [json.loads(line) for line in lines]
    options = ("--dialect", "generic", "--use-views")
    sizes = dict.fromkeys(("depts", "emps", "dependents", "locations"), 10**6) | {"mv0": 10}
    with statistics(sizes) as path:
        answers = binary.batch("optimize", cases, *options, "--engine", "none", "--stats", path)
    served = [case | it for case, it in zip(cases, answers, strict=True) if it["views"]]
    pairs = [case | {"left": case["query"], "right": case["sql"]} for case in served]
    verdicts = binary.batch("same", pairs, *options)
    problems = [f"{it['id']}: not proved" for it in verdicts if it["verdict"] != "equivalent"]
    with ENGINES["duckdb"][0]() as engine:
        problems += [it for seed in range(DATABASES) for it in differs(engine, served, seed)]
    for label, floor in FLOORS.items():
        count, total = (sum(it["calcite"] == label for it in some) for some in (served, cases))
        print(f"of the {total} cases that Calcite {label}, {count} read their view")
        problems += [f"fewer than {floor}"] if count < floor else []
    print(*problems, sep="\n")
    return not problems


def judge(dialect: str, sizes: str, database: trial.Database, case: fuzz.Case) -> trial.Outcome:
    views = list(enumerate((case["views"] * VIEWS)[:VIEWS]))
    ddl = "".join(f"CREATE MATERIALIZED VIEW v{at} AS {view};\n" for at, view in views)
    try:
        original = database.observe(case["query"], case)
        for at, view in views:
            database.engine.run(f"DROP TABLE IF EXISTS v{at}; CREATE TABLE v{at} AS {view}")
    except Failed as error:
        return f"the engine fails on the query or a view: {trial.reason(error)}", None
    options = ("--dialect", dialect, "--trust-constraints", "--use-views", "--stats", sizes)
    answer = binary.rewrites({"ddl": database.ddl + ddl, "query": case["query"]}, *options)
    if error_text := answer.get("error"):
        is_fair = "unsupported" in error_text or "unknown table `v" in error_text
        return f"refused: {trial.reason(error_text)}", None if is_fair else f"{ddl}{error_text}"
    kind = "no view serves"
    for sql in (it for it in answer["sql"] if re.search(r"\bv\d\b", it)):
        kind, details = compare(dialect, database, case, case["query"], original, sql)
        if details:
            return kind, ddl + details
        # Telling ties from faults may have loaded the rows again, without the views.
        if not kind.startswith("the same"):
            break
    return kind, None


def check_random(dialect: str, _wide: bool, seed: int, count: int) -> fuzz.Tally:
    with ENGINES[dialect][0]() as engine, statistics({f"v{n}": 1 for n in range(VIEWS)}) as sizes:
        cases = fuzz.cases("views", dialect, seed, count)
        return trial.run(engine, dialect, cases, partial(judge, dialect, sizes), 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["corpus", "random"])
    parser.add_argument("--engine", choices=["postgres", "duckdb"], help="for random views")
    fuzz.add_arguments(parser)
    args = parser.parse_args()
    # PostgreSQL 15 refuses the corpus's subqueries without a name.
    args.engine = "duckdb" if args.source == "corpus" else args.engine or "postgres"
    environment.enter(ENGINES[args.engine][1])
    if args.source == "corpus":
        return 0 if check_corpus() else 1
    args.only = "known"
    tally = fuzz.run(args, partial(check_random, args.engine))
    return 0 if tally.report(args.engine, args.show) else 1


if __name__ == "__main__":
    sys.exit(main())
