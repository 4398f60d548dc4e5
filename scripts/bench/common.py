"""What the parts of the benchmark share."""

import os
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import binary
from harness.workloads import Workload

TITLES = {
    "tpch": "TPC-H",
    "tpcds": "TPC-DS",
    "job": "JOB",
    "datafusion": "DataFusion",
    "duckdb": "DuckDB",
    "postgres": "PostgreSQL",
    "spark": "Spark",
}


@dataclass(frozen=True)
class Options:
    workloads: list[str]
    engines: list[str]
    only: list[str] | None
    scale: float
    runs: int
    verbose: bool
    # Only results and proofs count.
    check: bool

    def queries(self, workload: Workload) -> dict[str, str]:
        everything = workload.queries().items()
        return {name: sql for name, sql in everything if not self.only or name in self.only}

    def with_data(self) -> list[Workload]:
        """The chosen workloads that have a data generator."""
        return [Workload(name) for name in self.workloads if name.startswith("tpc")]


def optimize(
    workload: Workload,
    queries: Mapping[str, str],
    *options: str,
    rounds: int = 1,
    more_ddl: str = "",
) -> list[dict[str, Any]]:
    """isoplan's answer to each query, `rounds` times over, on one thread of one process."""
    ddl = workload.schema.read_text() + more_ddl
    cases = [{"id": name, "ddl": ddl, "query": sql} for name, sql in queries.items()]
    statistics = ["--stats", str(workload.statistics)]
    return binary.batch("optimize", cases * rounds, "--jobs", "1", *statistics, *options)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def machine() -> str:
    """The processor, and how busy it was just now."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    name = model[1] if model else platform.machine()
    return f"{name}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}"
