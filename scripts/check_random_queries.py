#!/usr/bin/env python3
"""Runs random queries on a real engine, and compares each with its optimized form: rows, the text
of values, names and types. Known queries are compared with the interpreter too, and isoplan first
checks their optimized plans on databases made for them."""

import argparse
import ast
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import groupby
from typing import Any

from harness import binary, environment, fuzz, results, rows, statements, trial
from harness.scratch import ENGINES, Failed

# Spark rounds a quotient of decimals to as few as six places.
TOLERANCE = {"spark": 1e-4}
# The errors that depend on the rows.
RUN_TIME = r"(?i)by.zero|out of range|overflow|(one|1) row|conver|cast|infinit|violates"
RUN_TIME += "|invalid input|incorrect date"
# How to read the text of a value, by the name of its type.
READERS: dict[str, Callable[[str], Any]] = {
    "bool": lambda text: text.startswith("t"),
    "double|real|float": float,
    "int(?!erval)|numeric|decimal": Decimal,
    "date|timestamp": datetime.fromisoformat,
    "": str,
}


def own_class(text: str) -> Any:
    """A value of a column without a type, which prints as Python does."""
    return float(text) if text.endswith("inf") else ast.literal_eval(text)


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


def allows(case: fuzz.Case, result: results.Result, tolerance: float) -> bool:
    """Whether the interpreter's result allows the engine's."""
    readers = [
        next(read for pattern, read in READERS.items() if re.search(pattern, name.lower()))
        for name in result.types
    ] or [own_class] * len(result.names)
    actual = [
        tuple(text if text is None else read(text) for read, text in zip(readers, row, strict=True))
        for row in result.rows
    ]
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


def judge(dialect: str, database: trial.Database, case: fuzz.Case) -> trial.Outcome:
    engine, tolerance = database.engine, TOLERANCE.get(dialect, rows.TOLERANCE)
    sql = case.get("query") or case["right"]
    observe = partial(database.observe, case=case)
    try:
        original = observe(sql)
    except Failed as error:
        return f"the engine fails on the original: {trial.reason(error)}", None
    if "count" in case and not allows(case, original, tolerance):
        with suppress(Failed), engine.plainly():
            if allows(case, observe(sql), tolerance):
                return "the engine agrees only with its own optimizer off", None
        expected = case.get("rows", case["count"])
        return "the interpreter differs", f"{sql}\nengine: {original.rows}\nours: {expected}"

    options = ("--dialect", dialect, "--trust-constraints")
    answer = binary.rewrites({"ddl": database.ddl, "query": sql}, *options)
    if error_text := answer.get("error"):
        # The query is valid, so only "unsupported" is a fair refusal.
        is_fair = "unsupported" in error_text
        return f"refused: {trial.reason(error_text)}", None if is_fair else f"{sql}\n{error_text}"
    outcomes = [compare(dialect, database, case, sql, original, it) for it in answer["sql"]]
    return next((outcome for outcome in outcomes if outcome[1]), outcomes[0])


def compare(
    dialect: str,
    database: trial.Database,
    case: fuzz.Case,
    sql: str,
    original: results.Result,
    output: str,
) -> trial.Outcome:
    """How one output fares against the original's result, with a report if that is a failure."""
    engine, tolerance = database.engine, TOLERANCE.get(dialect, rows.TOLERANCE)
    is_known, ordered = "query" in case, trial.is_ordered(sql)
    observe = partial(database.observe, case=case)
    if statements.tokens(output.strip()) == statements.tokens(sql):
        return "the same text", None
    both = f"{sql}\n-- became\n{output.strip()}\n"
    try:
        actual = observe(output)
    except Failed as error:
        may_fail = case.get("may_fail", True) if is_known else "/* may fail */" in sql
        is_internal = re.search("INTERNAL|image is malformed", str(error))
        if is_internal or (may_fail and re.search(RUN_TIME, str(error))):
            return "an error that the engine's order of evaluation decides", None
        with suppress(Failed), engine.plainly():
            if "count" in case and allows(case, observe(output), tolerance):
                return "the engine runs the output only with its own optimizer off", None
        return "the output fails", f"{both}{error}"

    if not (found := results.difference(original, actual, ordered)):
        return "the same result" + ("" if original.rows else ", of no rows"), None
    if found.is_in_rows:
        if is_known and "count" not in case:
            return f"not compared: {case['undecided']}", None
        is_allowed = not is_known or allows(case, actual, tolerance)
        has_ties = is_known and ("rows" not in case or found.kind == "orders")
        if is_allowed and (has_ties or database.varies(sql, case)):
            return "the original's own rows rest on ties or rounding", None
        with suppress(Failed):
            if database.has_equal_values(sql, output, case, ordered, in_any_case=True) and (
                found.kind == "orders" or database.varies(output, case)
            ):
                return "another choice among equal values, such as 0 and -0", None
        with suppress(Failed), engine.plainly():
            if not results.difference(observe(sql), observe(output), ordered):
                return "the engine agrees only with its own optimizer off", None
    return f"the {found.kind} differ", f"{both}{found}"


def check(dialect: str, shrunk: int, wide: bool, seed: int, count: int) -> fuzz.Tally:
    cases = fuzz.cases("texts" if wide else "queries", dialect, seed, count)
    with ENGINES[dialect][0]() as engine:
        return trial.run(engine, dialect, cases, partial(judge, dialect), shrunk)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    fuzz.add_arguments(parser)
    args = parser.parse_args()
    environment.enter(ENGINES[args.engine][1])
    if args.engine == "spark":
        args.only, args.jobs = "known", 1
    tally = fuzz.run(args, partial(check, args.engine, args.show))
    return 0 if tally.report(args.engine, args.show) else 1


if __name__ == "__main__":
    sys.exit(main())
