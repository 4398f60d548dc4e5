#!/usr/bin/env python3
"""Replays witnesses on a real engine, with constraints enforced: those of the corpus, or those of
random pairs. For random pairs, isoplan itself runs each proof on databases made for that pair."""

import argparse
import json
import sys
import tempfile
from functools import partial

from harness import binary, environment, fuzz, rows
from harness.scratch import ENGINES, Engine, Failed, duckdb_engine

# What makes DuckDB mean what the generic dialect means.
GENERIC = "SET integer_division = true; SET default_null_order = 'nulls_last_on_asc_first_on_desc';"


def separates(left: list[rows.Row], right: list[rows.Row], ordered: bool) -> bool:
    return not (rows.same_list if ordered else rows.same_bag)(left, right)


def replay(engine: Engine, tally: fuzz.Tally, ddl: str, case: fuzz.Case, ordered: bool) -> None:
    """Counts one witness. Raises `Failed` if the engine cannot run a query."""
    about = (case.get("id", ddl), case["left"], case["right"], case["witness"])
    try:
        engine.fill(ddl, case["witness"])
    except Failed as error:
        tally.fail("the witness does not load", *about, error)
        return
    results = [engine.run(case[side]) for side in ("left", "right")]
    if separates(results[0], results[1], ordered):
        tally.counts["witness confirmed"] += 1
        return
    with engine.plainly():
        plain = [engine.run(case[side]) for side in ("left", "right")]
    if separates(plain[0], plain[1], ordered):
        tally.counts["witness confirmed with the engine's optimizer off"] += 1
    else:
        tally.fail("the results are the same", *about, results[0])


def translate(ddl: str, sql: str, dialect: str) -> str:
    """The query as isoplan binds it, unoptimized, in the engine's dialect."""
    with tempfile.NamedTemporaryFile("w", suffix=".sql") as schema:
        schema.write(ddl)
        schema.flush()
        options = ["--schema", schema.name, "--format", "sql", "--to-dialect", dialect]
        return binary.run("explain", "--dialect", "generic", *options, "-", stdin=sql)


def check_corpus(engine: Engine, tally: fuzz.Tally, dialect: str) -> None:
    for path in sorted((environment.corpus() / "pairs").glob("*.jsonl")):
        cases = [json.loads(line) for line in path.read_text().splitlines()]
        cases = [case for case in cases if case["expect"] != "equivalent"]
        for case in cases:
            case["ddl"] = case.get("ddl") or (path.parent / case.pop("schema")).read_text()
        ordered = path.stem == "traps"
        options = ["--dialect", "generic", *([] if ordered else ["--ignore-order"])]
        answers = binary.batch("same", cases, *options)
        for case, answer in zip(cases, answers, strict=True):
            if "witness" not in answer:
                tally.counts[f"no witness for a pair labelled {case['expect']}"] += 1
                continue
            case["witness"] = answer["witness"]
            try:
                replay(engine, tally, case["ddl"], case, ordered)
            except Failed:
                # The corpus has spellings that only Calcite or Spark reads.
                try:
                    for side in ("left", "right"):
                        case[side] = translate(case["ddl"], case[side], dialect)
                    translated = fuzz.Tally(failures=tally.failures)
                    replay(engine, translated, case["ddl"], case, ordered)
                    tally.counts.update(
                        f"{outcome}, on translated queries" for outcome in translated.counts
                    )
                except (Failed, binary.Refused) as error:
                    tally.fail("the queries do not run", case["id"], case["witness"], error)


def check_random(engine: Engine, tally: fuzz.Tally, dialect: str, seed: int, count: int) -> None:
    for setting, case in fuzz.cases("pairs", dialect, seed, count):
        if tally.is_settled(setting, case):
            continue
        if case["witness"] is None:
            edits = "sound" if case["kept"] else "risky"
            verdict = (
                "proved, and run on data" if case["verdict"] == "equivalent" else case["verdict"]
            )
            tally.counts[f"{verdict} ({edits} edits)"] += 1
            continue
        try:
            replay(engine, tally, setting["ddl"], case, case["order_only"])
        except Failed as error:
            tally.counts[f"the engine fails on a query: {str(error)[:40]}"] += 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["corpus", "random"])
    parser.add_argument("--engine", choices=["duckdb", "postgres"], default="duckdb")
    parser.add_argument("--count", type=int, default=2000, help="how many random pairs")
    parser.add_argument("--seed", type=int, default=0, help="the first round's seed")
    parser.add_argument("--show", type=int, default=3, help="failures to print of each kind")
    args = parser.parse_args()
    start, package = ENGINES[args.engine]
    environment.enter(package)
    if (args.source, args.engine) == ("corpus", "duckdb"):
        start = partial(duckdb_engine, GENERIC)

    tally = fuzz.Tally()
    with start() as engine:
        if args.source == "corpus":
            check_corpus(engine, tally, args.engine)
        else:
            check_random(engine, tally, args.engine, args.seed, args.count)
    return 0 if tally.report(f"{args.source} pairs on {args.engine}", args.show) else 1


if __name__ == "__main__":
    sys.exit(main())
