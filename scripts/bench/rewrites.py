"""Application queries on PostgreSQL: our rewrites against the originals and against an expert's."""

import json
import math
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psycopg
from harness import binary, environment, postgres, results
from harness.scratch import Postgres

from .common import Options, machine, table

# A query is slower if it takes this many times as long, and this many seconds longer.
SLOWER, NOTICEABLE = 1.5, 0.001
# A query is run again and again for about this many seconds, and that counts as one run.
SAMPLE = 0.01
TUNED = "-c work_mem=16MB -c random_page_cost=1.1 -c jit=off -c max_parallel_workers_per_gather=0"
SETTINGS = {"tuned": TUNED, "default": "-c jit=on"}
MODES = ["Schema", "Schema and statistics", "Connected"]
EXPERT = ".expert"


@dataclass
class Suite:
    """Queries by name, each with the DDL that isoplan is given for it."""

    title: str
    queries: dict[str, tuple[str, str]]
    statistics: Path
    must_be_proved: bool = True


@dataclass
class Tally:
    speedups: dict[str, float] = field(default_factory=dict)
    slower: list[str] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)
    unproved: list[str] = field(default_factory=list)


class Session:
    """A connection under one kind of settings, which remembers what it has run."""

    def __init__(self, server: postgres.Connection, settings: str, runs: int) -> None:
        info, self.runs = server.info, runs
        self.url = f"host={info.host} user={info.user} dbname={info.dbname}"
        self.url += f" options='{SETTINGS[settings]} -c statement_timeout=20s'"
        self.engine = Postgres(psycopg.connect(self.url, autocommit=True, prepare_threshold=None))
        # Parallel workers are other processes, so with them only the clock tells.
        self.process = Path(f"/proc/{self.engine.connection.info.backend_pid}/schedstat")
        self.is_one_process = settings == "tuned" and self.process.exists()
        self.seen: dict[str, tuple[float, results.Result | None]] = {}

    def _now(self) -> float:
        if not self.is_one_process:
            return time.perf_counter()
        # The kernel adds up a process's time once it waits.
        time.sleep(0.002)
        return int(self.process.read_text().split()[0]) / 1e9

    def run(self, sql: str) -> tuple[float, results.Result | None]:
        """The best time, and the result unless the query ran out of time."""
        if sql not in self.seen:
            times: list[float] = []
            result = None
            while len(times) < self.runs and sum(times) < 2:
                # One run of a short query mostly measures how long a core takes to wake.
                repeats = math.ceil(SAMPLE / max(min(times), 1e-4)) if times else 1
                start = self._now()
                with _patience():
                    for _ in range(repeats):
                        result = self.engine.observe(sql, [1] * ("$1" in sql))
                times.append((self._now() - start) / repeats)
            self.seen[sql] = min(times), result
        return self.seen[sql]


@contextmanager
def _patience() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if "statement timeout" not in str(error):
            raise


def _text(sql: str) -> str:
    return sql.strip().removesuffix(";")


def _measure(suite: Suite, mode: str, session: Session, options: Options) -> Tally:
    tally, dialect = Tally(), ["--dialect", "postgres"]
    cases = [{"id": name, "ddl": ddl, "query": sql} for name, (ddl, sql) in suite.queries.items()]
    if mode == "Connected":
        bare = [{"id": case["id"], "query": case["query"]} for case in cases]
        answers = binary.batch("optimize", bare, "--connect", session.url)
    else:
        given = [] if mode == "Schema" else ["--stats", str(suite.statistics)]
        answers = binary.batch("optimize", cases, *dialect, *given)
    for case, answer in zip(cases, answers, strict=True):
        name, sql, ours = case["id"], case["query"], _text(answer["sql"])
        tally.speedups[name] = 1
        if ours == sql:
            continue
        (before, expected), (after, actual) = session.run(sql), session.run(ours)
        tally.speedups[name] = before / after
        if after > SLOWER * before and after > before + NOTICEABLE:
            tally.slower.append(f"{name} ({after / before:.1f})")
        if expected and actual and results.difference(expected, actual, results.is_ordered(sql)):
            tally.wrong.append(name)
        pair = {"ddl": case["ddl"], "left": sql, "right": ours}
        if binary.stream("same", *dialect).ask(pair).get("verdict") != "equivalent":
            tally.unproved.append(name)
        if options.verbose:
            print(f"{mode}: {name}: {1000 * before:.2f} ms to {1000 * after:.2f} ms", flush=True)
    return tally


def _rows(
    suite: Suite, server: postgres.Connection, options: Options, faults: list[str]
) -> Iterator[list[str]]:
    slow = [name for name in suite.queries if name + EXPERT in suite.queries]
    for settings in ["tuned"] if options.check else SETTINGS:
        session = Session(server, settings, options.runs)
        times = [[session.run(suite.queries[it][1])[0] for it in (n, n + EXPERT)] for n in slow]
        row, slower = [suite.title, settings, _mean([a / b for a, b in times])], []
        unproved: list[str] = []
        for mode in MODES:
            tally = _measure(suite, mode, session, options)
            row.append(_mean([tally.speedups[name] for name in slow]))
            slower += [f"{mode.lower()}: {it}" for it in tally.slower]
            unproved += tally.unproved
            faults += [f"{it} of {suite.title} gives another result" for it in tally.wrong]
        if suite.must_be_proved:
            faults += [f"{it} of {suite.title} is not proved" for it in unproved]
        session.engine.connection.close()
        yield [*row, "; ".join(slower) or "none", str(len(set(unproved)))]


def _latency(suite: Suite) -> str:
    cases = [
        {"ddl": ddl, "query": sql}
        for name, (ddl, sql) in suite.queries.items()
        if EXPERT not in name
    ]
    arguments = ["--dialect", "postgres", "--stats", str(suite.statistics), "--jobs", "1"]
    answers = binary.batch("optimize", cases * 5, *arguments)
    times = [min(it["ms"] for it in answers[at :: len(cases)]) for at in range(len(cases))]
    median = f"{statistics.median(times):.2f} ms at the median"
    return f"A query of {suite.title} is optimized in {median}, and {max(times):.1f} ms at most."


def _mean(speedups: list[float]) -> str:
    return f"{statistics.geometric_mean(speedups):.1f}" if speedups else ""


def _load(server: postgres.Connection, folder: Path, scratch: Path, options: Options) -> Suite:
    """Fills the database. Without a file of statistics, the server's are taken."""
    ddl, figures = (folder / "schema.sql").read_text(), folder / "stats.json"
    server.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    postgres.psql(server, ddl + (folder / "data.sql").read_text()).check_returncode()
    if not figures.exists():
        url = f"host={server.info.host} user={server.info.user} dbname={server.info.dbname}"
        figures = scratch / "stats.json"
        figures.write_text(binary.run("stats", "--connect", url))
    files = sorted(folder.glob("[0-9]*.sql"))
    files = [it for it in files if not options.only or it.stem.startswith(tuple(options.only))]
    return Suite(
        f"`{folder.name}`", {it.stem: (ddl, _text(it.read_text())) for it in files}, figures
    )


def _regressions(server: postgres.Connection, app: Suite) -> Suite:
    """The corpus's queries that once got slower. The database gets what their schemas add."""
    lines = (environment.corpus() / "faults" / "slow.jsonl").read_text().splitlines()
    cases = [case for case in map(json.loads, lines) if "query" in case]
    ddl, _ = next(iter(app.queries.values()))
    for statement in dict.fromkeys(it for case in cases for it in case["ddl"].split(";")):
        with suppress(psycopg.errors.DuplicateTable, psycopg.errors.DuplicateObject):
            server.execute(statement)
            ddl += f"{statement};"
    server.execute("ANALYZE")
    queries = {case["id"]: (ddl, case["query"]) for case in cases}
    return Suite("`slow.jsonl`", queries, app.statistics)


def report(options: Options) -> tuple[str, list[str]]:
    """The table, and the rewrites that changed a result or were not proved."""
    rows: list[list[str]] = []
    faults: list[str] = []
    notes: list[str] = []
    folders = [environment.corpus() / "workloads" / "app", environment.ROOT / "benches" / "clinic"]
    with postgres.server() as server, tempfile.TemporaryDirectory() as scratch:
        for folder in (it for it in folders if it.name in options.workloads):
            suite = _load(server, folder, Path(scratch), options)
            suite.must_be_proved = folder.name == "app"
            rows += _rows(suite, server, options, faults)
            notes.append(_latency(suite))
            if folder.name == "app" and not options.only:
                rows += _rows(_regressions(server, suite), server, options, faults)
        version = server.info.parameter_status("server_version") or ""
    header = ["Workload", "Settings", "Expert", *MODES, "Slower", "Unproved"]
    checked = "; ".join(dict.fromkeys(faults)) or "Every result is unchanged"
    method = f"PostgreSQL {version.split()[0]}, the fastest of {options.runs} runs."
    lines = [table(header, rows), "", f"{checked}.", *notes, f"{method} Measured on {machine()}."]
    return "\n".join(lines), faults
