#!/usr/bin/env python3
"""Optimizes queries of shapes that defeat optimizers, and reports the time and memory of each."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import binary

MAX_SECONDS = 1.0
MAX_MEGABYTES = 500
# A case that is far over either is stopped.
GRACE = 20

SCHEMA = "".join(
    f"CREATE TABLE t{n} (id integer PRIMARY KEY, a integer, b integer);\n" for n in range(100)
)


def nested(innermost: str, levels: int, outer: str) -> str:
    """`outer` around itself, with the level for {n} and the query inside for {inner}."""
    for n in range(levels):
        innermost = outer.format(n=n, inner=innermost)
    return innermost


def joins(count: int, join: str) -> str:
    tail = " ".join(join.format(n=n, before=n - 1) for n in range(1, count))
    return f"SELECT {', '.join(f't{n}.b' for n in range(count))} FROM t0 {tail}"


def cases() -> dict[str, str]:
    table = "SELECT a, b FROM t0"
    pairs = " OR ".join(f"(a = {n} AND b = {n * 7})" for n in range(1000))
    return {
        "or-1000": f"{table} WHERE {pairs}",
        "in-10000": f"{table} WHERE a IN ({', '.join(str(n * 3) for n in range(10_000))})",
        "chain-100": joins(100, "JOIN t{n} ON t{n}.id = t{before}.a"),
        "star-100": joins(100, "JOIN t{n} ON t{n}.a = t0.id"),
        "left-joins-50": joins(51, "LEFT JOIN t{n} ON t{n}.a = t{before}.b"),
        "derived-200": nested(table, 200, "SELECT a + 1 AS a, b FROM ({inner}) x WHERE b <> {n}"),
        "in-subqueries-200": nested(
            "SELECT a FROM t0", 200, "SELECT a FROM t1 WHERE b IN ({inner})"
        ),
        "union-1000": " UNION ALL ".join(
            f"SELECT a, {n} FROM t0 WHERE b = {n}" for n in range(1000)
        ),
        "doubling-40": nested("SELECT a FROM t0", 40, "SELECT a + a AS a FROM ({inner}) x"),
        "parentheses-1000000": f"SELECT {'(' * 10**6}1{')' * 10**6}",
    }


@dataclass(frozen=True)
class Usage:
    status: int
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command: list[str | Path]) -> Usage:
    """Runs a command with its output discarded."""

    def limit() -> None:
        seconds, size = int(MAX_SECONDS * GRACE), MAX_MEGABYTES * GRACE << 20
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_DATA, (size, size))

    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, stdout=quiet, stderr=quiet, preexec_fn=limit)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - start
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Usage(process.returncode, seconds, usage.ru_utime + usage.ru_stime, kilobytes / 1024)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="CASE")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the queries here")
    parser.add_argument("--unoptimized", action="store_true", help="only bind and write")
    args = parser.parse_args()
    command = ["explain", "--format", "sql"] if args.unoptimized else ["optimize"]
    program, failures = binary.path(), 0
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        schema = folder / "schema.sql"
        schema.write_text(SCHEMA)
        print(f"{'case':22}{'wall s':>8}{'CPU s':>8}{'MB':>6}")
        for name, sql in cases().items():
            if args.only and name not in args.only:
                continue
            query = folder / f"{name}.sql"
            query.write_text(sql)
            used = measure([program, *command, "--dialect", "generic", "--schema", schema, query])
            if used.status != (2 if name.startswith("parentheses") else 0):
                verdict = f"exit status {used.status}"
            elif used.cpu_seconds > MAX_SECONDS or used.megabytes > MAX_MEGABYTES:
                verdict = "over the limit"
            else:
                verdict = ""
            failures += bool(verdict)
            figures = f"{used.seconds:8.3f}{used.cpu_seconds:8.3f}{used.megabytes:6.0f}"
            print(f"{name:22}{figures}  {verdict}".rstrip(), flush=True)
    return min(1, failures)


if __name__ == "__main__":
    sys.exit(main())
