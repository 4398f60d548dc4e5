#!/usr/bin/env python3
"""Prints the statistics of a DuckDB database as the JSON that `--stats` reads.

Counts are exact, so each column is read in full: once, or four times with --buckets. For
PostgreSQL there is `isoplan stats --connect URL`.
"""

import argparse
import json
import math
import sys
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from harness import environment

Run = Callable[[str], Sequence[tuple[Any, ...]]]

# The types whose values DuckDB can sort, and isoplan can read back.
ORDERED = (
    *("tinyint", "smallint", "integer", "bigint", "decimal", "float", "double"),
    *("varchar", "date"),
)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def plain(value: Any) -> Any:
    """A value as JSON can hold it, or None."""
    if isinstance(value, Decimal | float):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def distribution(run: Run, table: str, column: str, average: float, buckets: int) -> dict[str, Any]:
    """The values that are clearly more frequent than the average, and a histogram of the others."""
    common = (
        f"SELECT {column} AS v, count(*) AS n FROM {table} WHERE {column} IS NOT NULL GROUP BY 1"
        f" HAVING count(*) > {1.25 * average} ORDER BY 2 DESC, 1 LIMIT {buckets}"
    )
    tiles = run(
        f"SELECT min(v), max(v) FROM (SELECT {column} AS v, ntile({buckets})"
        f" OVER (ORDER BY {column}) AS tile FROM {table} WHERE {column} IS NOT NULL"
        f" AND {column} NOT IN (SELECT v FROM ({common}) m)) t GROUP BY tile ORDER BY tile"
    )
    bounds = [plain(low) for low, _ in tiles[:1]] + [plain(high) for _, high in tiles]
    return {
        "most_common": [[plain(v), n] for v, n in run(common) if plain(v) is not None],
        "histogram": [bound for bound in bounds if bound is not None],
    }


def collect(run: Run, schema: str | None, wanted: list[str], buckets: int) -> dict[str, Any]:
    """The statistics of the wanted tables, or all, of a schema, or the current one."""
    ((current, catalog),) = run("SELECT current_schema(), current_database()")
    tables: dict[str, Any] = {}
    for in_catalog, in_schema, name, column, kind in run(
        "SELECT table_catalog, table_schema, table_name, column_name, lower(data_type)"
        " FROM information_schema.columns JOIN information_schema.tables"
        " USING (table_catalog, table_schema, table_name)"
        " WHERE table_type = 'BASE TABLE' ORDER BY table_name, ordinal_position"
    ):
        if (in_catalog, in_schema) != (catalog, schema or current) or name not in (
            wanted or [name]
        ):
            continue
        table, field = f"{quoted(in_schema)}.{quoted(name)}", quoted(column)
        if name not in tables:
            tables[name] = {"rows": run(f"SELECT count(*) FROM {table}")[0][0], "columns": {}}
        ordered = (kind.startswith(ORDERED) or kind == "timestamp") and not kind.endswith("]")
        value = field if ordered else f"CAST({field} AS text)"
        ((known, distinct, low, high),) = run(
            f"SELECT count({value}), count(DISTINCT {value}), min({value}), max({value})"
            f" FROM {table}"
        )
        entry = {"distinct": distinct, "nulls": tables[name]["rows"] - known}
        if ordered:
            entry |= {"min": plain(low), "max": plain(high)}
            if buckets and distinct:
                entry |= distribution(run, table, field, known / distinct, buckets)
        tables[name]["columns"][column] = entry
    if missing := sorted(set(wanted) - set(tables)):
        sys.exit(f"no such table: {', '.join(missing)}")
    return {"version": 1, "tables": tables}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duckdb", metavar="FILE", required=True)
    parser.add_argument("--schema", help="by default the current one")
    parser.add_argument("--buckets", type=int, default=0, help="of histograms; by default none")
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="by default all")
    args = parser.parse_args()
    environment.enter("duckdb")
    import duckdb

    try:
        with duckdb.connect(args.duckdb, read_only=True) as connection:
            statistics = collect(
                lambda sql: connection.execute(sql).fetchall(),
                args.schema,
                args.tables,
                max(0, args.buckets),
            )
    except duckdb.Error as error:
        sys.exit(str(error))
    print(json.dumps(statistics, indent=1))


if __name__ == "__main__":
    main()
