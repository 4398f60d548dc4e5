"""DuckDB, with a workload's data."""

from pathlib import Path

import duckdb

from . import environment
from .workloads import Workload


def database(workload: Workload, scale: float) -> Path:
    """A database file with the workload's tables and no constraints, made on first use."""
    folder = workload.parquet(scale)
    path = folder.with_name(f"{folder.name}.duckdb")
    with environment.locked(path):
        if not path.exists():
            partial = path.with_name(f"{path.name}.partial")
            partial.unlink(missing_ok=True)
            with duckdb.connect(partial) as connection:
                for table in workload.tables():
                    file = folder / f"{table.name}.parquet"
                    connection.read_parquet(str(file)).create(table.name)
            partial.rename(path)
    return path


def connect(workload: Workload, scale: float, threads: int = 1) -> duckdb.DuckDBPyConnection:
    """A read-only connection. On one thread, sums of floats come out the same on every run."""
    return duckdb.connect(database(workload, scale), read_only=True, config={"threads": threads})
