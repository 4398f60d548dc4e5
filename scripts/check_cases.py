#!/usr/bin/env python3
"""Runs the cases of tests/cases on real engines: each query against its optimized form, and each
pair against its label and its witness. check_substrait.py runs those whose engine is DataFusion."""

import argparse
import json
import sys
from collections.abc import Callable
from contextlib import ExitStack
from fnmatch import fnmatch
from functools import cache

from harness import binary, cases, environment, results, rows
from harness.cases import Case
from harness.scratch import ENGINES, Engine, Failed

Start = Callable[[str], Engine]


def observe(engine: Engine, case: Case, sql: str) -> results.Result:
    engine.load(case.schema, case.setup)
    result = engine.observe(sql, case.parameters)
    result.sequences = engine.sequences()
    return result


def values(engine: Engine, case: Case, sql: str) -> rows.Rows:
    engine.load(case.schema, case.setup)
    return engine.run(sql, case.parameters)


def same_values(case: Case, left: rows.Rows, right: rows.Rows) -> bool:
    if "--sets" in case.options:
        left, right = list(dict.fromkeys(left)), list(dict.fromkeys(right))
    # A translation may round otherwise. A pair runs on one engine.
    tolerance = rows.TOLERANCE if case.query else 0
    return (rows.same_list if case.ordered else rows.same_bag)(left, right, tolerance)


def check_query(case: Case, start: Start) -> str | None:
    written = case.to_dialect or (case.engine if case.language != "sql" else None)
    command = ["optimize", *(["--to-dialect", written] if written else [])]
    engines = [[]] if "--engine" in case.options else [["--engine", "none"], []]
    outputs = dict.fromkeys(case.ask(*command, *engine) for engine in engines)
    problems = (check_output(case, start, output, bool(written)) for output in outputs)
    return next(filter(None, problems), None)


def check_output(case: Case, start: Start, output: str, written: bool) -> str | None:
    source, target = start(case.engine), start(case.to_dialect or case.engine)
    found: object = None
    if case.rows is not None or written or case.through:
        # A translation keeps the values. Their text, names and types are the target's.
        stated = case.rows is not None
        expected = [*map(tuple, case.rows or [])] if stated else values(source, case, case.query)
        try:
            actual = observe(target, case, output).rows if stated else values(target, case, output)
            if not same_values(case, expected, actual):
                found = results.Difference("rows", expected, actual)
        except Failed as error:
            found = error
    else:
        original = observe(source, case, case.query)
        try:
            found = results.difference(original, observe(source, case, output), case.ordered)
        except Failed as error:
            found = error
    if isinstance(found, results.Difference):
        return f"the {found.kind} differ\n{output}{found}"
    return f"the output fails\n{output}{found}" if found else None


def check_pair(case: Case, engine: Engine) -> str | None:
    def outcome(sql: str, setup: str, named: dict[str, object] | None = None) -> rows.Rows | None:
        engine.load(case.schema, setup)
        try:
            return (
                engine.run(sql, case.parameters) if named is None else engine.run_with(sql, named)
            )
        except Failed:
            return None

    left, right = (outcome(sql, case.setup) for sql in case.texts)
    if left is None or right is None:
        # Only dedup minds which side fails.
        if case.merged is not False or left == right:
            return "the engine fails on a query"
    elif case.verdict in ("not-equivalent", "different"):
        if (case.setup or case.verdict == "not-equivalent") and same_values(case, left, right):
            return f"the engine does not bear the label out: both give {left}"
    elif (case.verdict == "equivalent" or case.merged) and not same_values(case, left, right):
        return f"the engine does not bear the label out: {left} and {right}"

    answer = json.loads(case.ask("same", "--json"))
    if answer["verdict"] == "equivalent" and case.verdict in ("not-equivalent", "different"):
        return f"a false proof, which assumes {answer.get('assumes', [])}"
    if "witness" in answer and "now" not in answer:
        named = answer.get("parameters", {})
        left, right = (outcome(sql, answer["witness"], named) for sql in case.texts)
        if left is None or right is None or same_values(case, left, right):
            return f"a false witness\n{answer['witness']}\ngives {left} and {right}"
    return None


def check_invalid(case: Case, engine: Engine) -> str | None:
    try:
        for sql in case.texts:
            values(engine, case, sql)
    except Failed:
        return None
    return "the engine accepts what is to be refused"


def check(case: Case, start: Start) -> str | None:
    """What is wrong with a case."""
    try:
        if case.error:
            return check_invalid(case, start(case.engine))
        return check_query(case, start) if case.query else check_pair(case, start(case.engine))
    except binary.Refused as refusal:
        return None if case.may_refuse else f"refused\n{refusal}"
    except (Failed, RuntimeError) as error:
        return f"the case does not run\n{error}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", default=["*"], help="ids, or patterns such as 'duck-*'")
    parser.add_argument("--file", nargs="+", metavar="NAME", help="such as types")
    parser.add_argument("--engine", nargs="+", choices=ENGINES, default=list(ENGINES))
    args = parser.parse_args()
    everything = cases.read()
    if unknown := {case.engine for case in everything} - {*ENGINES, "datafusion", "none"}:
        sys.exit(f"unknown engines: {unknown}")
    chosen = [
        case
        for case in everything
        if case.engine in args.engine
        and (not args.file or case.file in args.file)
        and any(fnmatch(case.id, pattern) for pattern in args.ids)
    ]
    if not chosen:
        sys.exit("no case matches")
    needed = {name for case in chosen for name in (case.engine, case.to_dialect) if name}
    environment.enter(*(ENGINES[name][1] for name in needed))

    failed = []
    with ExitStack() as stack:
        start = cache(lambda name: stack.enter_context(ENGINES[name][0]()))
        for case in chosen:
            if problem := check(case, start):
                failed.append(case.id)
                print(f"== {case.file}/{case.id}: {problem}\n", flush=True)
    print(f"{len(chosen) - len(failed)} of {len(chosen)} cases hold")
    if failed:
        print("failed:", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
