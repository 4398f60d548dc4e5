#!/usr/bin/env python3
"""Reports how many of the corpus's field pairs and once undecided pairs `same` decides. Replays
each witness on the real engine, with foreign keys enforced, and runs each SQLite proof on random
databases."""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import binary, environment, fuzz, planted, results, rows
from harness.scratch import ENGINES, Engine, Failed, SQLite

FIELD = ("--ignore-order", "--trust-constraints")


@dataclass
class Set:
    file: str | Path
    # Without one, each case names its own.
    dialect: str | None
    options: tuple[str, ...]
    # The least share to be decided, of the pairs that the engine itself reads.
    floor: float


SETS = {
    "spider": Set("field/spider.jsonl", "sqlite", FIELD, 0.98),
    "bird": Set("field/bird.jsonl", "sqlite", FIELD, 0.95),
    # A tenth of these differ only inside declared functions, or in which tied rows they allow.
    "cockroach": Set("field/cockroach.jsonl", "generic", FIELD, 0.9),
    "undecided": Set("faults/undecided.jsonl", None, (), 0.9),
}


def answered(chosen: Set, pattern: str, jobs: int) -> list[tuple[fuzz.Case, fuzz.Case]]:
    """Each case, with its dialect and DDL filled in, and its answer."""
    path = environment.corpus() / chosen.file
    cases = [json.loads(line) for line in path.read_text().splitlines()]
    by_dialect: dict[str, list[fuzz.Case]] = {}
    for case in (case for case in cases if re.search(pattern, str(case["id"]))):
        if "schema" in case:
            case["ddl"] = (path.parent / case.pop("schema")).read_text()
        case["dialect"] = chosen.dialect or case["dialect"]
        by_dialect.setdefault(case["dialect"], []).append(case)
    found: list[tuple[fuzz.Case, fuzz.Case]] = []
    for dialect, own in by_dialect.items():
        options = ["--dialect", dialect, "--jobs", str(jobs), *chosen.options]
        found += zip(own, binary.batch("same", own, *options), strict=True)
    return found


def spelled(case: fuzz.Case, sql: str) -> str:
    """PostgreSQL stands in for the generic dialect, but has no backquotes."""
    return sql.replace("`", '"') if case["dialect"] == "generic" else sql


def is_valid(engine: SQLite, case: fuzz.Case) -> bool:
    engine.load(case["ddl"], "")
    try:
        for side in ("left", "right"):
            engine.run(case[side])
    except Failed:
        return False
    return True


def replay(engine: Engine, case: fuzz.Case, answer: fuzz.Case, options: list[str]) -> str:
    """How a witness fares. A failure is in capitals."""
    sides = [spelled(case, case[side]) for side in ("left", "right")]
    if "now" in answer:
        return "witness not replayed: it needs the clock at one time"
    try:
        engine.fill(spelled(case, case["ddl"]), "")
    except Failed:
        return "witness not replayed: the engine refuses the schema"
    try:
        engine.fill(spelled(case, case["ddl"]), spelled(case, answer["witness"]))
    except Failed as error:
        return f"THE WITNESS DOES NOT LOAD\n{error}"
    try:
        left, right = (engine.run_with(sql, answer.get("parameters", {})) for sql in sides)
    except Failed as error:
        if case["dialect"] == "generic":
            return "witness not replayed: the engine fails on a query"
        return f"A QUERY FAILS ON THE WITNESS\n{error}"
    if "--sets" in options:
        left, right = list(dict.fromkeys(left)), list(dict.fromkeys(right))
    ordered = "--ignore-order" not in options and any(map(results.is_ordered, sides))
    if (rows.same_list if ordered else rows.same_bag)(left, right, 0):
        return f"A FALSE WITNESS\nboth give {left}"
    return "witness confirmed"


def rests_on_ties(engine: Engine, sql: str, result: rows.Rows) -> bool:
    """Whether a query may have another result on the same database."""
    with engine.replanned():
        if not rows.same_bag(result, engine.run(sql)):
            return True
    final = re.fullmatch(r"(?is)(.*)(\bLIMIT\b[^()]*)", sql)
    if re.search(r"(?i)\b(LIMIT|OVER)\b", final[1] if final else sql):
        return True
    if not final or not result:
        return False
    joint = ", " if results.is_ordered(sql) else " ORDER BY "
    keys = (", ".join(f"{at + 1} {way}" for at in range(len(result[0]))) for way in ("ASC", "DESC"))
    up, down = (engine.run(f"{final[1]}{joint}{it} {final[2]}") for it in keys)
    return not rows.same_bag(up, down)


def try_proof(engine: SQLite, case: fuzz.Case, answer: fuzz.Case, count: int, sets: bool) -> str:
    """How a proof fares on random databases. A failure is in capitals."""
    sides, gave_rows = (case["left"], case["right"]), False
    engine.load(case["ddl"], "")
    for _ in planted.databases(engine, "\n".join(sides), count):
        try:
            found = [engine.run(sql) for sql in sides]
        except Failed:
            continue
        left, right = (list(dict.fromkeys(it)) if sets else it for it in found)
        gave_rows |= any(any(row) for row in left)
        if rows.same_bag(left, right):
            continue
        pairs = zip(sides, found, strict=True)
        if "ties" not in answer["assumes"] or not any(rests_on_ties(engine, *it) for it in pairs):
            inserts = (it for it in engine.connection.iterdump() if it.startswith("INSERT"))
            return "\n".join(["A FALSE PROOF", *inserts, str(left), str(right)])
    return "proof holds on data" + ("" if gave_rows else ", which gave no values")


def check(name: str, chosen: Set, args: argparse.Namespace, start: Callable[[str], Engine]) -> bool:
    tally, verdicts, decided, valid = fuzz.Tally(), Counter[str](), 0, 0
    cases = answered(chosen, args.id, args.jobs)
    for case, answer in cases:
        verdict, expected, outcome = answer["verdict"], case.get("expect"), None
        is_decided = verdict == expected if expected else verdict in ("equivalent", "different")
        verdicts[verdict] += 1
        engine_name = "postgres" if case["dialect"] == "generic" else case["dialect"]
        engine = start(engine_name) if "witness" in answer or engine_name == "sqlite" else None
        about = (case["id"], case["left"], case["right"], json.dumps(answer))
        if isinstance(engine, SQLite) and not is_valid(engine, case):
            tally.counts[f"{verdict}, but SQLite refuses a query"] += 1
            continue
        decided, valid = decided + is_decided, valid + 1
        if engine and "witness" in answer:
            outcome = replay(engine, case, answer, list(chosen.options))
        elif isinstance(engine, SQLite) and verdict == "equivalent":
            outcome = try_proof(engine, case, answer, args.databases, "--sets" in chosen.options)
        if not is_decided and verdict in ("equivalent", "different"):
            tally.fail("the opposite of the label", *about, outcome)
        elif "internal error" in answer.get("error", ""):
            tally.fail("an internal error", *about)
        elif outcome and outcome.partition("\n")[0].isupper():
            kind, _, details = outcome.partition("\n")
            tally.fail(kind.lower(), *about, details)
        else:
            tally.counts[outcome or verdict] += 1
        if args.undecided and not is_decided:
            print(*about, sep="\n", end="\n\n")
    passed = tally.report(name, args.show)
    if cases:
        overall = (verdicts["equivalent"] + verdicts["different"]) / len(cases)
        share, times = decided / max(valid, 1), sorted(it["ms"] for _, it in cases if "ms" in it)
        print(f"{dict(verdicts)}; the median takes {times[len(times) // 2]:.1f} ms")
        print(
            f"decided: {overall:.1%} of all, {share:.1%} of the valid; floor {chosen.floor:.0%}\n"
        )
        passed &= share >= chosen.floor or bool(args.id)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS), help=f"{', '.join(SETS)}, or a file")
    parser.add_argument("--dialect", default="sqlite", help="that of a file of your own")
    parser.add_argument("--sets", action="store_true", dest="as_sets", help="ignore duplicates")
    parser.add_argument("--id", default="", metavar="PATTERN", help="only the cases that match")
    parser.add_argument("--databases", type=int, default=100, help="how many for each proof")
    parser.add_argument("--undecided", action="store_true", help="print the pairs not decided")
    parser.add_argument("--show", type=int, default=5, help="failures to print of a kind")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    environment.enter(*(ENGINES[name][1] for name in ENGINES if name != "spark"))
    passed = True
    with ExitStack() as stack:
        start = cache(lambda name: stack.enter_context(ENGINES[name][0]()))
        for name in args.sets:
            chosen = SETS.get(name) or Set(Path(name).resolve(), args.dialect, FIELD, 0)
            chosen.options += ("--sets",) * args.as_sets
            passed &= check(name, chosen, args, start)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
