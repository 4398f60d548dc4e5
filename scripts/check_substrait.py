#!/usr/bin/env python3
"""Has DataFusion plan each TPC-H and TPC-DS query as Substrait, optimizes that, has DataFusion run
the result, and compares the rows. Then does the same for the cases whose engine is DataFusion.
Every function that is written under one of the standard's URNs must be in the standard."""

import argparse
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from harness import binary, cases, environment, rows
from harness.cases import Case
from harness.workloads import Workload

if TYPE_CHECKING:
    from datafusion import SessionContext

SHORT_NAMES = {
    "boolean": "bool",
    "decimal": "dec",
    "string": "str",
    "interval_day": "iday",
    "interval_year": "iyear",
    "precision_time": "pt",
    "precision_timestamp": "pts",
}


@cache
def standard_functions() -> set[tuple[str, str]]:
    """The URN and compound name of each function in the standard's extension files."""
    import yaml

    def short_name(argument: dict[str, Any]) -> str:
        name = re.split(r"[<?]|(?<=any)\d", argument.get("value", "req").lower())[0]
        return SHORT_NAMES.get(name, name)

    found = set()
    for path in (files("substrait_extensions") / "extensions").iterdir():
        if path.name.startswith("functions_"):
            extension = yaml.safe_load(path.read_text())
            for kind in ("scalar_functions", "aggregate_functions", "window_functions"):
                for function in extension.get(kind, []):
                    for variant in function["impls"]:
                        signature = "_".join(map(short_name, variant.get("args", [])))
                        found.add((extension["urn"], f"{function['name']}:{signature}"))
    return found


def planned(context: "SessionContext", sql: str, optimized: bool = True) -> str:
    from datafusion.substrait import Producer, Serde

    if not optimized:
        return str(Producer.to_substrait_plan(context.sql(sql).logical_plan(), context).to_json())
    return str(Serde.serialize_to_plan(sql, context).to_json())


def run_sql(context: "SessionContext", sql: str) -> rows.Rows:
    return run_plan(context, context.sql(sql).logical_plan())


def run_plan(context: "SessionContext", plan: object) -> rows.Rows:
    from datafusion import LogicalPlan

    assert isinstance(plan, LogicalPlan)
    batches = context.create_dataframe_from_logical_plan(plan).collect()
    columns = ([column.to_pylist() for column in batch.columns] for batch in batches)
    return [row for batch in columns for row in zip(*batch, strict=True)]


def run_substrait(context: "SessionContext", text: str) -> rows.Rows:
    from datafusion.substrait import Consumer, Plan

    plan = json.loads(text)
    urns = {urn["extensionUrnAnchor"]: urn["urn"] for urn in plan.get("extensionUrns", [])}
    for declaration in plan.get("extensions", []):
        function = declaration["extensionFunction"]
        urn = urns[function["extensionUrnReference"]]
        if "io.substrait" in urn and (urn, function["name"]) not in standard_functions():
            raise ValueError(f"{urn} has no {function['name']}")
    return run_plan(context, Consumer.from_substrait_plan(context, Plan.from_json(text)))


def new_context() -> "SessionContext":
    from datafusion import SessionConfig, SessionContext

    # On one partition, sums of floats come out the same on every run.
    return SessionContext(SessionConfig().with_target_partitions(1))


def check_workload(workload: Workload, args: argparse.Namespace) -> int:
    """Prints each failure and a summary, and returns the number of failures."""
    context = new_context()
    for file in sorted(workload.parquet(args.scale).glob("*.parquet")):
        context.register_parquet(file.stem, file)
    command = ["explain"] if args.unoptimized else ["optimize", f"--stats={workload.statistics}"]
    command += [f"--schema={workload.schema}", "--dialect=generic", "--from=substrait"]
    queries = {
        name: sql for name, sql in workload.queries().items() if not args.only or name in args.only
    }
    failures = empty = 0
    for name, sql in queries.items():
        try:
            plan = binary.run(*command, "--format=substrait-json", "-", stdin=planned(context, sql))
            actual = run_substrait(context, plan)
            problem = rows.difference(sql, actual, lambda sql: run_sql(context, sql))
            empty += not actual
        except Exception as error:  # DataFusion raises plain exceptions.
            culprit = "isoplan" if isinstance(error, binary.Refused) else "DataFusion"
            problem = f"{culprit}: {str(error)[:400]}"
        if problem:
            failures += 1
            print(f"{workload.name} {name}: {problem}", flush=True)
    print(
        f"{workload.name} at scale {args.scale:g}: "
        f"{len(queries) - failures} of {len(queries)} match ({empty} without rows)"
    )
    return failures


def check_case(case: Case) -> str | None:
    """What is wrong with a case. DuckDB runs the SQL that DataFusion does not plan itself."""
    import duckdb

    context, database = new_context(), duckdb.connect()
    for statement in re.split(r";\s*$", f"{case.schema}\n{case.setup}", flags=re.MULTILINE):
        if statement.strip():
            context.sql(statement).collect()
            if case.to_dialect or not case.planner:
                database.execute(statement)
    same = rows.same_list if case.ordered else rows.same_bag
    if case.planner:
        expected = [run_sql(context, sql) for sql in case.texts]
        query, left, right = (
            sql and planned(context, sql, case.planner == "datafusion")
            for sql in (case.query, case.left, case.right)
        )
        case = replace(case, query=query, left=left, right=right)
    else:
        expected = [database.execute(sql).fetchall() for sql in case.texts]

    if not case.query:
        verdict = json.loads(case.ask("same", "--json"))["verdict"]
        differs = case.verdict in ("not-equivalent", "different")
        if same(expected[0], expected[1], 0) == differs:
            return f"the engine does not bear the label out: {expected}"
        allowed = ["different", "unknown"] if case.verdict == "not-equivalent" else [case.verdict]
        return None if verdict in allowed else f"the verdict is {verdict}"
    actual: rows.Rows
    for command in ("explain", "optimize"):
        if case.to_dialect:
            output = case.ask(command, "--format=sql", "--to-dialect", case.to_dialect)
            actual = database.execute(output).fetchall()
        else:
            actual = run_substrait(context, case.ask(command, "--format=substrait-json"))
        if not same(actual, expected[0]):
            return f"after {command}, {actual} for {expected[0]}"
    return None


def check_cases() -> int:
    """Prints each failure and a summary, and returns the number of failures."""
    chosen = [case for case in cases.read() if case.engine == "datafusion"]
    failures = 0
    for case in chosen:
        try:
            problem = check_case(case)
        except binary.Refused as refusal:
            problem = None if case.may_refuse else f"refused: {str(refusal)[:400]}"
        except Exception as error:
            problem = str(error)[:400]
        if problem:
            failures += 1
            print(f"{case.id}: {problem}", flush=True)
    print(f"{len(chosen) - failures} of {len(chosen)} cases hold")
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=["tpch", "tpcds"], action="append")
    parser.add_argument("--scale", type=float, default=0.01)
    parser.add_argument("--only", nargs="+", metavar="QUERY", help="such as q01")
    parser.add_argument("--unoptimized", action="store_true", help="only read and write")
    parser.add_argument("--cases", action="store_true", help="run only the cases")
    args = parser.parse_args()
    environment.enter("datafusion", "duckdb", "pyarrow", "pyyaml", "substrait-extensions")
    if "ISOPLAN_BIN" not in os.environ:
        build = ["cargo", "build", "--quiet", "--locked", "--features=substrait", "--bin=isoplan"]
        subprocess.run(build, cwd=environment.ROOT, check=True)
        os.environ["ISOPLAN_BIN"] = str(environment.TARGET / "debug" / "isoplan")
    workloads = [] if args.cases else map(Workload, args.workload or ["tpch", "tpcds"])
    return min(1, check_cases() + sum(check_workload(workload, args) for workload in workloads))


if __name__ == "__main__":
    sys.exit(main())
