"""Our plans against DuckDB's own, both run by DuckDB: the rows that joins produce, and the time."""

import json
import statistics
import time
from dataclasses import dataclass
from typing import Any

import duckdb
from harness import duck, rows
from harness.workloads import Workload

from .common import TITLES, Options, machine, optimize, table

# A join's filter, pushed into a scan, would hide the rows of a bad order from the count.
THEIRS = "join_filter_pushdown"
OURS = f"{THEIRS},join_order,build_side_probe_side"


@dataclass(frozen=True)
class Run:
    rows: rows.Rows
    joined: int
    seconds: float


def _joined(operator: dict[str, Any]) -> int:
    kind = operator["type"]
    is_join = ("JOIN" in kind or kind == "CROSS_PRODUCT") and "DELIM" not in kind
    own: int = operator["intermediate_rows"] if is_join else 0
    return own + sum(map(_joined, operator.get("children", [])))


def _run(database: duckdb.DuckDBPyConnection, sql: str, disabled: str, runs: int) -> Run:
    """DuckDB runs on one thread in this process, so processor time is its run time when idle."""
    database.execute(f"SET disabled_optimizers = '{disabled}'")
    times = []
    for _ in range(runs):
        start = time.process_time()
        result = database.execute(sql).fetchall()
        times.append(time.process_time() - start)
    profile = json.loads(database.get_profiling_information())
    return Run(result, sum(map(_joined, profile.get("operator", []))), min(times))


def _measure(workload: Workload, options: Options) -> tuple[list[str], list[str]]:
    """A row of the table, and the queries whose result changed."""
    queries, pairs, wrong = options.queries(workload), [], []
    with duck.connect(workload, options.scale) as database:
        database.execute("PRAGMA enable_profiling = 'no_output'")
        for answer in optimize(workload, queries, "--dialect", "duckdb", "--engine", "none"):
            name, sql = f"{workload.name} {answer['id']}", queries[answer["id"]]
            try:
                if "error" in answer:
                    raise duckdb.Error(answer["error"])
                ours = _run(database, answer["sql"], OURS, options.runs)
            except duckdb.Error as error:
                print(f"{name}: {error}", flush=True)
                wrong.append(name)
                continue
            theirs = _run(database, sql, THEIRS, options.runs)
            if not rows.same_list(ours.rows, theirs.rows) and (
                problem := rows.difference(sql, ours.rows, lambda it: database.sql(it).fetchall())
            ):
                print(f"{name}: {problem}", flush=True)
                wrong.append(name)
            pairs.append((ours, theirs))
            if options.verbose:
                joined = f"{ours.joined:>10,} / {theirs.joined:>10,} rows"
                times = f"{ours.seconds * 1000:5.0f} / {theirs.seconds * 1000:5.0f} ms"
                print(f"{name}: {joined}, {times}", flush=True)
    our_rows, their_rows = (sum(pair[side].joined for pair in pairs) for side in (0, 1))
    mean = statistics.geometric_mean(
        [ours.seconds / theirs.seconds for ours, theirs in pairs] or [1]
    )
    return [
        TITLES[workload.name],
        f"{our_rows / 1e6:.2f} million",
        f"{their_rows / 1e6:.2f} million",
        f"**{our_rows / max(their_rows, 1):.2f}**",
        f"**{mean:.2f}**",
        f"{len(queries) - len(wrong)} of {len(queries)}",
    ], wrong


def report(options: Options) -> tuple[str, list[str]]:
    measured = [_measure(workload, options) for workload in options.with_data()]
    header = ["", "Rows joined, isoplan", "DuckDB", "Ratio", "Time ratio", "Results unchanged"]
    method = (
        f"DuckDB {duckdb.__version__}, scale factor {options.scale:g}, "
        f"the fastest of {options.runs} runs. Measured on {machine()}."
    )
    text = f"{table(header, (row for row, _ in measured))}\n\n{method}"
    return text, [name for _, wrong in measured for name in wrong]
