#!/usr/bin/env python3
"""Builds the wheel, runs its tests, and checks its stubs against the extension module."""

import argparse
import os
import subprocess
import sys

from harness import environment, package


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spark", action="store_true", help="also run the example on Spark")
    args = parser.parse_args()
    environment.enter("duckdb", "maturin", "mypy", "pytest", *["pyspark"] * args.spark)
    variables = {**os.environ, "PYTHONPATH": str(package.install())}

    def python(*arguments: str) -> str:
        command = [sys.executable, *arguments]
        done = subprocess.run(
            command, cwd=environment.ROOT, env=variables, stdout=subprocess.PIPE, text=True
        )
        print(done.stdout, end="", flush=True)
        if done.returncode:
            sys.exit(f"failed: python {' '.join(arguments)}")
        return done.stdout

    python("-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/python")
    python("-m", "mypy", "--strict", "src/python/isoplan")
    python("-m", "mypy.stubtest", "isoplan._core")
    if args.spark and "600 queries, 200 distinct" not in python("examples/spark_dedup.py"):
        sys.exit("the Spark example found the wrong groups")
    return 0


if __name__ == "__main__":
    sys.exit(main())
