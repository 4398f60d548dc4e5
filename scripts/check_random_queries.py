#!/usr/bin/env python3
"""Runs random queries on a real engine: the original against the optimized text against the
interpreter. isoplan itself first checks each optimized plan on databases made for that query."""

import argparse
import re
import sys
from collections.abc import Callable
from datetime import datetime
from fractions import Fraction
from itertools import groupby
from typing import Any

from harness import environment, fuzz, rows
from harness.scratch import ENGINES, Engine, Failed

# Spark rounds a quotient of decimals to as few as six places.
TOLERANCE = {"spark": 1e-4}


def decode(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, text),) = value.items()
    readers: dict[str, Callable[[str], Any]] = {
        "exact": Fraction,
        "float": float,
        "time": datetime.fromisoformat,
    }
    return readers[kind](text)


def allows(case: fuzz.Case, actual: list[rows.Row], tolerance: float) -> bool:
    """Whether the interpreter's result allows these rows."""
    if len(actual) != case["count"] or "rows" not in case:
        return bool(len(actual) == case["count"])
    expected = [tuple(map(decode, row)) for row in case["rows"]]
    start = 0
    for _, run in groupby(case["ranks"] or [0] * len(expected)):
        end = start + len(list(run))
        if not rows.same_bag(actual[start:end], expected[start:end], tolerance):
            return False
        start = end
    return True


def check(engine: Engine, case: fuzz.Case, tolerance: float) -> tuple[str, str | None]:
    """How the case ended, and the details if that is a failure."""

    def agrees_plainly(side: str) -> bool:
        try:
            with engine.plainly():
                return allows(case, engine.run(case[side]), tolerance)
        except Failed:
            return False

    try:
        original = engine.run(case["query"])
    except Failed as error:
        return "the engine fails on the original: " + re.split(r'[("\d]', str(error))[0][:70], None
    try:
        optimized = engine.run(case["optimized"])
    except Failed as error:
        if "count" not in case or case["may_fail"] or "INTERNAL" in str(error):
            return "an error that the engine's order of evaluation decides", None
        if agrees_plainly("optimized"):
            return "the engine runs the optimized query only with its own optimizer off", None
        return "the optimized query fails", str(error)
    if "count" not in case:
        return f"both ran, not compared: {case['undecided']}", None
    for side, actual in (("query", original), ("optimized", optimized)):
        if allows(case, actual, tolerance):
            continue
        if agrees_plainly(side):
            return "the engine agrees only with its own optimizer off", None
        kind = "the interpreter differs" if side == "query" else "the optimized query differs"
        return kind, f"engine: {actual}\ninterpreter: {case.get('rows', case['count'])}"
    return "all three agree" + ("" if original else ", on no rows"), None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("--count", type=int, default=2000, help="how many queries")
    parser.add_argument("--seed", type=int, default=0, help="the first round's seed")
    parser.add_argument("--show", type=int, default=3, help="failures to print of each kind")
    args = parser.parse_args()
    start, package = ENGINES[args.engine]
    environment.enter(package)

    tally, loaded = fuzz.Tally(), None
    with start() as engine:
        for setting, case in fuzz.cases("queries", args.engine, args.seed, args.count):
            if tally.is_settled(setting, case):
                continue
            if setting is not loaded:
                engine.fill(setting["ddl"], setting["inserts"])
                loaded = setting
            outcome, details = check(engine, case, TOLERANCE.get(args.engine, rows.TOLERANCE))
            if details is None:
                tally.counts[outcome] += 1
                continue
            used = set(re.findall(r"\bt\d\b", case["query"]))
            setup = (setting["ddl"] + setting["inserts"]).split("\n")
            setup = [line for line in setup if line.split()[2:3] and line.split()[2] in used]
            tally.fail(
                outcome,
                f"-- seed {setting['seed']}",
                *setup,
                case["query"],
                case["optimized"],
                details,
            )
    return 0 if tally.report(args.engine, args.show) else 1


if __name__ == "__main__":
    sys.exit(main())
