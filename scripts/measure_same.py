#!/usr/bin/env python3
"""Measures `same` on the corpus beside Spark's `sameResult`, and how `dedup` grows with its log."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from bench.common import optimize
from harness import binary, environment
from harness.workloads import Workload

SETS = ["calcite", "spark", "tpcc", "tpch", "job", "tpcds"]
GENERIC = ("--dialect", "generic")
LOG_SIZES = [12_500, 25_000, 50_000, 100_000]
Pair = dict[str, Any]


def pairs(name: str) -> list[Pair]:
    """A set's pairs, with the paths of their schemas made absolute."""
    file = environment.corpus() / "pairs" / f"{name}.jsonl"
    found: list[Pair] = [json.loads(line) for line in file.read_text().splitlines()]
    for pair in found:
        if "schema" in pair:
            pair["schema"] = (file.parent / pair["schema"]).resolve()
    return found


def ours(cases: list[Pair], *options: str) -> list[Pair]:
    """The answers on one thread, from a second pass in the same process."""
    return binary.batch("same", cases * 2, *GENERIC, "--jobs", "1", *options)[len(cases) :]


def sparks(session: Any, cases: list[Pair]) -> list[tuple[float, bool]]:
    """Milliseconds to parse, optimize and compare each pair that Spark reads, and its answer."""
    schema = Workload(cases[0]["schema"].stem)
    session.sql(f"CREATE DATABASE IF NOT EXISTS {schema.name}")
    session.sql(f"USE {schema.name}")
    for table in schema.tables():
        session.sql(f"CREATE TABLE IF NOT EXISTS {table.definition} USING parquet")
    jvm = session._jsparkSession
    results: list[tuple[float, bool]] = []
    # The first pass warms the JVM up.
    for _ in range(2):
        results.clear()
        for case in cases:
            start = time.perf_counter()
            try:
                left, right = (
                    jvm.sql(case[side]).queryExecution().optimizedPlan()
                    for side in ("left", "right")
                )
            except Exception:  # Spark has many ways to refuse another dialect's SQL.
                continue
            same = left.sameResult(right)
            results.append((1000 * (time.perf_counter() - start), same))
    return results


def measure_proofs() -> None:
    from harness import spark

    print("| Set | Proved | Median ms | Slowest ms | Spark recognises | Spark ms | Times faster |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    with spark.session() as session:
        for name in SETS:
            everything = pairs(name)
            answers = ours(everything, "--ignore-order")
            equivalent = [pair for pair in everything if pair["expect"] == "equivalent"]
            proofs = [answer["ms"] for answer in answers if answer["verdict"] == "equivalent"]
            theirs = sparks(session, equivalent)
            median, peer = statistics.median(proofs), statistics.median(ms for ms, _ in theirs)
            print(
                f"| {name} | {len(proofs)} of {len(equivalent)} | {median:.2f}"
                f" | {max(answer['ms'] for answer in answers):.0f}"
                f" | {sum(same for _, same in theirs)} of the {len(theirs)} that it reads"
                f" | {peer:.1f} | {peer / median:.0f} |",
                flush=True,
            )


def measure_witnesses() -> None:
    for name, options in [("traps", []), ("mutants", ["--ignore-order"])]:
        cases = pairs(name)
        answers = binary.batch("same", cases, *GENERIC, "--jobs", "1", *options)
        for label in ("equivalent", "different"):
            labelled = [
                a for a, case in zip(answers, cases, strict=True) if case["expect"] == label
            ]
            agreeing = sum(answer["verdict"] == label for answer in labelled)
            if labelled:
                slowest = max(answer["ms"] for answer in labelled)
                print(f"{name}: {agreeing} of {len(labelled)} {label}, slowest {slowest:.0f} ms")


def measure_round_trips() -> None:
    """Each workload query against its own optimized SQL."""
    for workload in map(Workload, ["tpch", "tpcds", "job"]):
        queries = workload.queries()
        cases = [
            {"id": name, "schema": workload.schema, "left": sql, "right": answer["sql"]}
            for (name, sql), answer in zip(
                queries.items(), optimize(workload, queries, *GENERIC), strict=True
            )
        ]
        answers = binary.batch("same", cases, *GENERIC, "--no-counterexample")
        missed = [answer["id"] for answer in answers if answer["verdict"] != "equivalent"]
        proved = f"{len(cases) - len(missed)} of {len(cases)} proved equal to their optimized SQL"
        print(f"{workload.name}: {proved}", *missed)


def measure_dedup() -> None:
    """Each query of the log has one equivalent, spelled differently."""
    schema = environment.ROOT / "rules" / "examples.sql"
    spellings = [
        "SELECT a, sum(y) FROM t JOIN u ON x = a WHERE b > {n} GROUP BY a;",
        "SELECT x, sum(y) FROM u, (SELECT * FROM t WHERE NOT b <= {n}) s WHERE a = x GROUP BY 1;",
    ]
    for size in LOG_SIZES:
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder) / "log.sql"
            log.write_text("\n".join(spellings[n % 2].format(n=n // 2) for n in range(size)))
            start = time.perf_counter()
            binary.run("dedup", *GENERIC, "--schema", schema, "--jobs", "1", log)
            seconds = time.perf_counter() - start
        print(f"dedup: {size} queries in {seconds:.1f} s, {1e6 * seconds / size:.0f} µs each")


def main() -> int:
    parts = {
        "proofs": measure_proofs,
        "witnesses": measure_witnesses,
        "round-trips": measure_round_trips,
        "dedup": measure_dedup,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    chosen = parser.parse_args().only
    if "proofs" in chosen:
        environment.enter("pyspark")
    for name in chosen:
        parts[name]()
    return 0


if __name__ == "__main__":
    sys.exit(main())
