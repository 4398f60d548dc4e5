"""Our SQL against the original on engines that go on to optimize both in their own way."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness.workloads import Workload

from .common import TITLES, Options, machine, optimize, table

SLOWER = 1.5
# An original that takes this long is run once, and PostgreSQL gives up on any query after it.
PATIENCE_SECONDS = 10
Run = Callable[[str], object]
# DataFusion has neither a dialect nor a profile of its own here.
ARGUMENTS = {"datafusion": ["--dialect", "postgres", "--engine", "unnamed"]}


@contextmanager
def _engine(name: str, workload: Workload, scale: float) -> Iterator[Run]:
    if name == "duckdb":
        from harness import duck

        with duck.connect(workload, scale) as database:
            yield lambda sql: database.execute(sql).fetchall()
    elif name == "datafusion":
        import datafusion

        context = datafusion.SessionContext(datafusion.SessionConfig().with_target_partitions(1))
        for it in workload.tables():
            context.register_parquet(it.name, workload.parquet(scale) / f"{it.name}.parquet")
        yield lambda sql: context.sql(sql).collect()
    elif name == "postgres":
        from harness import postgres

        with postgres.server() as connection:
            postgres.load(connection, workload, scale)
            connection.execute(f"SET statement_timeout = '{PATIENCE_SECONDS}s'")
            connection.execute("SET max_parallel_workers_per_gather = 0")
            yield lambda sql: connection.execute(sql).fetchall()
    else:
        from harness import spark

        with spark.session() as session:
            spark.load(session, workload, scale)
            yield lambda sql: session.sql(sql).collect()


def _seconds(run: Run, sql: str) -> float | None:
    """The time of one run, which for a query that timed out is the limit. None if it is refused."""
    start = time.perf_counter()
    try:
        run(sql)
    except Exception:  # Each engine has exceptions of its own.
        return PATIENCE_SECONDS if time.perf_counter() - start >= PATIENCE_SECONDS else None
    return time.perf_counter() - start


def _ratio(run: Run, original: str, ours: str | None, runs: int) -> float | str | None:
    """Our time over the original's; None if the engine refuses the original."""
    if ours and ours.strip() == original.strip():
        return 1
    times: list[tuple[float, float]] = []
    while len(times) < runs and not (times and max(times[0]) >= PATIENCE_SECONDS):
        if (before := _seconds(run, original)) is None:
            return None
        if ours is None or (after := _seconds(run, ours)) is None:
            return "refused"
        times.append((before, after))
    return min(after for _, after in times) / min(before for before, _ in times)


def _measure(engine: str, workload: Workload, options: Options) -> list[str]:
    queries, ratios, notes = options.queries(workload), [], []
    arguments = ARGUMENTS.get(engine, ["--dialect", engine])
    indexes = workload.indexes() if engine == "postgres" else ""
    answers = optimize(workload, queries, *arguments, more_ddl=indexes)
    with _engine(engine, workload, options.scale) as run:
        for answer in answers:
            ratio = _ratio(run, queries[answer["id"]], answer.get("sql"), options.runs)
            if options.verbose:
                print(f"{engine} {workload.name} {answer['id']}: {ratio}", flush=True)
            if isinstance(ratio, str):
                notes.append(f"{answer['id']} ({ratio})")
            elif ratio is not None:
                ratios.append(ratio)
                notes += [f"{answer['id']} ({ratio:.1f})"] if ratio > SLOWER else []
    mean = f"{statistics.geometric_mean(ratios):.2f}" if ratios else ""
    gains = [1 / ratio for ratio in ratios if ratio <= 1 / SLOWER]
    faster = f"{len(gains)}, by {statistics.geometric_mean(gains):.1f}" if gains else "none"
    changed = f"{sum(ratio != 1 for ratio in ratios)} of {len(ratios)}"
    return [
        TITLES[engine],
        TITLES[workload.name],
        changed,
        mean,
        faster,
        ", ".join(notes) or "none",
    ]


def report(options: Options) -> str:
    rows = [
        _measure(engine, workload, options)
        for engine in options.engines
        for workload in options.with_data()
    ]
    header = ["Engine", "Workload", "Rewritten", "Time ratio", "Faster", "Slower"]
    method = f"Scale factor {options.scale:g}, the fastest of {options.runs} runs."
    return f"{table(header, rows)}\n\n{method} Measured on {machine()}."
