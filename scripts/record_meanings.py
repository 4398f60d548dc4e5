#!/usr/bin/env python3
"""Records what real engines return for the binder's test queries.

The first line of tests/binder/meanings.sql is put before each of the others. `cargo test` then
requires the interpreter to give the recorded rows for each query that it can run.
"""

import argparse
import json
from datetime import date, datetime
from decimal import Decimal

from harness import engines, environment

CASES = environment.ROOT / "tests" / "binder"


def plain(value: object) -> object:
    """A value as JSON, with dates as the plan prints them."""
    if isinstance(value, datetime):
        return f"TIMESTAMP '{value.replace(tzinfo=None)}'"
    if isinstance(value, date):
        return f"DATE '{value}'"
    if isinstance(value, Decimal | float):
        return float(value) if Decimal(value).is_finite() else str(float(value))
    return value if value is None or isinstance(value, int | str) else str(value)


def record(name: str) -> None:
    prefix, *queries = (CASES / "meanings.sql").read_text().splitlines()
    with engines.start(name) as run, (CASES / f"{name}.jsonl").open("w") as file:
        for query in queries:
            try:
                rows = run(f"{prefix} {query}")
            except Exception:  # It is no query of this engine's, or it fails there.
                continue
            print(json.dumps([query, [[plain(value) for value in row] for row in rows]]), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = list(engines.CLIENTS)
    parser.add_argument("--engines", nargs="+", choices=names, default=names)
    chosen = parser.parse_args().engines
    environment.enter(*(engines.CLIENTS[name] for name in chosen))
    for name in chosen:
        record(name)


if __name__ == "__main__":
    main()
