"""The time from SQL text to an optimized plan: warm, on one thread, each query's median."""

import math
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from harness import binary
from harness.workloads import Workload

from .common import TITLES, Options, machine, optimize, table

WARM_UP, ROUNDS = 2, 7
Plan = Callable[[str], object]
# By planner and then by workload, the milliseconds of each query that the planner accepts.
Timings = dict[str, dict[str, list[float]]]


@contextmanager
def _planner(name: str, workload: Workload, scale: float) -> Iterator[Plan]:
    """A peer's way from text to its optimized plan. Only DuckDB looks at data while it plans."""
    if name == "datafusion":
        import datafusion

        context = datafusion.SessionContext(datafusion.SessionConfig().with_target_partitions(1))
        for each in workload.tables():
            context.sql(f"CREATE TABLE {each.definition}").collect()
        yield lambda sql: context.sql(sql).optimized_logical_plan()
    elif name == "duckdb":
        import duckdb
        from harness import duck

        empty = workload.name == "job"
        with (
            duckdb.connect(config={"threads": 1}) if empty else duck.connect(workload, scale) as it
        ):
            for each in workload.tables() if empty else ():
                it.execute(f"CREATE TABLE {each.definition}")
            yield lambda sql: it.execute(f"EXPLAIN {sql}").fetchall()
    else:
        from harness import spark

        with spark.session() as session:
            for each in workload.tables():
                session.sql(f"CREATE TABLE {each.definition} USING parquet")
            java = session._jsparkSession
            yield lambda sql: java.sql(sql).queryExecution().optimizedPlan()


def _peer(plan: Plan, queries: Mapping[str, str]) -> list[float]:
    times: dict[str, list[float]] = {name: [] for name in queries}
    for _ in range(WARM_UP + ROUNDS):
        for name in list(times):
            start = time.perf_counter()
            try:
                plan(queries[name])
            except Exception:  # Each engine has exceptions of its own.
                del times[name]
            else:
                times[name].append((time.perf_counter() - start) * 1000)
    return [statistics.median(each[WARM_UP:]) for each in times.values()]


def _ours(workload: Workload, queries: Mapping[str, str], verbose: bool) -> list[float]:
    times: dict[str, list[float]] = {}
    arguments = ["--dialect", "generic", "--engine", "none"]
    for answer in optimize(workload, queries, *arguments, rounds=WARM_UP + ROUNDS):
        if "error" not in answer:
            times.setdefault(answer["id"], []).append(answer["ms"])
    medians = {name: statistics.median(each[WARM_UP:]) for name, each in times.items()}
    for name, median in medians.items() if verbose else ():
        print(f"{workload.name} {name}: {median:.2f} ms")
    return list(medians.values())


def _p95(times: list[float]) -> float:
    return sorted(times)[math.ceil(0.95 * len(times)) - 1]


def _whole_command() -> str:
    """The slowest and the largest run of the command on one TPC-H query."""
    workload = Workload("tpch")
    files = ["--dialect", "generic", "--schema", workload.schema, "--stats", workload.statistics]
    # A child of this process would report this process's peak as its own, so a small one forks.
    meter = shutil.which("time")
    slowest = largest = 0.0
    for query in workload.statistics.parent.glob("*.sql"):
        command = [str(part) for part in (binary.path(), "optimize", *files, query)]
        times = []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            times.append((time.perf_counter() - start) * 1000)
        slowest = max(slowest, statistics.median(times))
        if meter:
            done = subprocess.run([meter, "-f", "%M", *command], check=True, capture_output=True)
            largest = max(largest, int(done.stderr.split()[-1]) / 1024)
    memory = f" and {largest:.0f} MB" if meter else ""
    return f"The whole command takes at most {slowest:.1f} ms{memory} on one TPC-H query."


def _chart(timings: Timings, workloads: list[str], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.hashsalt": "isoplan", "svg.fonttype": "none"})
    figure = Figure(figsize=(9, 2.4), layout="constrained")
    panels = figure.subplots(1, len(workloads), sharex=True, sharey=True, squeeze=False)[0]
    for axes, workload in zip(panels, workloads, strict=True):
        for row, by_workload in enumerate(timings.values()):
            times, colour = by_workload[workload], "#777777" if row else "#0b62a4"
            median = statistics.median(times)
            axes.plot([median, _p95(times)], [row, row], color=colour, marker="o", markevery=[0])
            axes.annotate(f"{median:.2g}", (median, row - 0.2), ha="center", color=colour)
        axes.set_yticks(range(len(timings)), list(timings))
        axes.set(title=TITLES[workload], xscale="log", ylim=(len(timings) - 0.5, -0.7))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("milliseconds from SQL text to plan: median, and a line to the p95", size=10)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def report(options: Options, chart: Path | None) -> str:
    timings: Timings = {"isoplan": {}}
    totals = {}
    for workload in (Workload(name) for name in options.workloads if name in TITLES):
        queries = options.queries(workload)
        totals[workload.name] = len(queries)
        timings["isoplan"][workload.name] = _ours(workload, queries, options.verbose)
        for peer in (name for name in options.engines if name != "postgres"):
            title = f"{TITLES[peer]} {version('pyspark' if peer == 'spark' else peer)}"
            with _planner(peer, workload, options.scale) as plan:
                timings.setdefault(title, {})[workload.name] = _peer(plan, queries)

    def cell(times: list[float], total: int) -> str:
        accepted = "" if len(times) == total else f", {len(times)} of {total} queries"
        return f"{statistics.median(times):.2f} ({_p95(times):.2f}){accepted}" if times else "none"

    def ratio(workload: str) -> str:
        ours, *peers = (by_workload[workload] for by_workload in timings.values())
        measures: list[Callable[[list[float]], float]] = [statistics.median, _p95]
        median, p95 = (of(ours) / min(of(peer) for peer in peers if peer) for of in measures)
        return f"**{median:.2f} ({p95:.2f})**"

    rows = [
        [title, *(cell(by_workload[name], total) for name, total in totals.items())]
        for title, by_workload in timings.items()
    ]
    if len(timings) > 1:
        rows.append(["isoplan / fastest peer", *map(ratio, totals)])
    if chart:
        _chart(timings, list(totals), chart)
    header = ["Median (p95) in ms", *(TITLES[name] for name in totals)]
    return f"{table(header, rows)}\n\n{_whole_command()}\nMeasured on {machine()}."
