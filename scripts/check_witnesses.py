#!/usr/bin/env python3
"""Replays witnesses on a real engine, with constraints enforced: those of the corpus, or those of
random pairs. isoplan itself runs the proof of a known pair on databases made for that pair, and the
engine runs that of a wide one."""

import argparse
import json
import sys
import tempfile
from contextlib import suppress
from functools import partial

from harness import binary, environment, fuzz, rows, trial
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


def check_known(engine: Engine, dialect: str, seed: int, count: int) -> fuzz.Tally:
    tally = fuzz.Tally()
    for setting, case in fuzz.cases("pairs", dialect, seed, count):
        if "slowest_ms" in case:
            tally.slowest = (case["slowest_ms"], case["seed"])
            continue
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
    return tally


def judge_wide(dialect: str, database: trial.Database, case: fuzz.Case) -> trial.Outcome:
    """Tries a proof on the round's database, and a witness on its own."""
    engine, sides = database.engine, (case["left"], case["right"])

    def differ(case: fuzz.Case) -> str | None:
        left, right = (database.observe(sql, case).rows for sql in sides)
        ordered = all(map(trial.is_ordered, sides))
        is_same = left == right or database.has_equal_values(*sides, case, ordered)
        return None if is_same else f"{left}\n{right}"

    pair = {"ddl": database.ddl, "left": sides[0], "right": sides[1]}
    stream = binary.stream("same", "--dialect", dialect, "--trust-constraints")
    answer = {"verdict": "error"} | stream.ask(pair)
    about = "\n".join([*sides, json.dumps(answer), ""])
    try:
        if answer["verdict"] == "equivalent":
            if not (found := differ(case)):
                return "proved, and run on the engine", None
            # The engine's sort for DISTINCT ON is not stable, whatever order its input has.
            is_unstable = "ties" in answer["assumes"] and all("DISTINCT ON" in it for it in sides)
            counts = {len(database.observe(sql, case).rows) for sql in sides}
            if (is_unstable and len(counts) == 1) or any(database.varies(it, case) for it in sides):
                return "proved, with rows that rest on ties or rounding", None
            with suppress(Failed), engine.plainly():
                if not differ(case):
                    return "proved, and the engine agrees only with its own optimizer off", None
            return "a false proof", about + found
        if "witness" not in answer or "now" in answer:
            return answer["verdict"], about if "internal error" in answer.get("error", "") else None
        differ(case)
    except Failed as error:
        return f"the engine fails on a query: {trial.reason(error)}", None
    try:
        database.fill(answer["witness"])
        values = {"parameters": answer.get("parameters", {})}
        is_confirmed = differ(values)
        if not is_confirmed:
            with engine.plainly():
                is_confirmed = differ(values)
        return ("witness confirmed", None) if is_confirmed else ("a false witness", about)
    except Failed as error:
        return "the engine fails on the witness", f"{about}{error}"
    finally:
        database.load(database.rows)


def check_random(dialect: str, shrunk: int, wide: bool, seed: int, count: int) -> fuzz.Tally:
    with ENGINES[dialect][0]() as engine:
        if not wide:
            return check_known(engine, dialect, seed, count)
        cases = fuzz.cases("texts", dialect, seed, count)
        return trial.run(engine, dialect, cases, partial(judge_wide, dialect), shrunk)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["corpus", "random"])
    parser.add_argument(
        "--engine", choices=["duckdb", "mysql", "postgres", "sqlite"], default="duckdb"
    )
    fuzz.add_arguments(parser)
    args = parser.parse_args()
    if args.source == "corpus" and args.engine in fuzz.LOOSE:
        parser.error("the corpus runs on duckdb or postgres; see check_field.py")
    start, package = ENGINES[args.engine]
    environment.enter(package)
    if args.source == "random":
        tally = fuzz.run(args, partial(check_random, args.engine, args.show))
    else:
        tally = fuzz.Tally()
        with duckdb_engine(GENERIC) if args.engine == "duckdb" else start() as engine:
            check_corpus(engine, tally, args.engine)
    return 0 if tally.report(f"{args.source} pairs on {args.engine}", args.show) else 1


if __name__ == "__main__":
    sys.exit(main())
