"""Reads the definitions and the statistics of a live DuckDB database."""

import math
from decimal import Decimal
from typing import Any, Protocol

from isoplan import _core
from isoplan._errors import Error, UnsupportedError

_OWN = "database_name = current_database() AND NOT internal"
_ORDERED = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "DECIMAL", "FLOAT", "DOUBLE", "DATE")


class Connection(Protocol):
    """What is needed of a `duckdb.DuckDBPyConnection`."""

    def execute(self, query: str, /) -> Any: ...


def ddl(connection: Connection) -> str:
    """The CREATE statements of all tables, and of the views that isoplan can read."""
    [(collation,)] = connection.execute("SELECT current_setting('default_collation')").fetchall()
    if collation:
        raise UnsupportedError(f"unsupported: the default collation {collation}")

    def statements(kind: str) -> list[str]:
        query = f"SELECT sql FROM duckdb_{kind}s() WHERE {_OWN} ORDER BY {kind}_oid"
        return [sql for (sql,) in connection.execute(query).fetchall()]

    text = "\n".join(statements("table"))
    for view in statements("view"):
        try:
            _core.Catalog(f"{text}\n{view}", "duckdb", None, True, False)
        except Error:
            # One view over a file must not make every table unusable.
            continue
        text += f"\n{view}"
    return text


def statistics(connection: Connection) -> dict[str, Any]:
    """Each table's rows, and each column's NULLs, range and approximate distinct values."""
    tables = connection.execute(
        "SELECT schema_name, table_name,"
        " list(column_name ORDER BY column_index), list(data_type ORDER BY column_index)"
        f" FROM duckdb_columns() WHERE {_OWN}"
        " AND table_oid IN (SELECT table_oid FROM duckdb_tables()) GROUP BY ALL ORDER BY ALL"
    ).fetchall()
    return {
        "tables": {
            name if schema == "main" else f"{schema}.{name}": _measure(
                connection, f"{_quote(schema)}.{_quote(name)}", columns, types
            )
            for schema, name, columns, types in tables
        }
    }


def _measure(
    connection: Connection, table: str, columns: list[str], types: list[str]
) -> dict[str, Any]:
    measures = ["count(*)"]
    for column, type_name in zip(map(_quote, columns), types, strict=True):
        ordered = type_name.split("(")[0] in _ORDERED and not type_name.endswith("]")
        measures += [f"count({column})", f"approx_count_distinct({column})"]
        measures += [f"min({column})", f"max({column})"] if ordered else ["NULL", "NULL"]
    [(rows, *values)] = connection.execute(f"SELECT {', '.join(measures)} FROM {table}").fetchall()
    measured = {}
    for position, column in enumerate(columns):
        count, distinct, least, greatest = values[4 * position : 4 * position + 4]
        measured[column] = {
            "distinct": min(distinct, count),
            "nulls": rows - count,
            "min": _json_value(least),
            "max": _json_value(greatest),
        }
    return {"rows": rows, "columns": measured}


def _json_value(value: object) -> object:
    if isinstance(value, Decimal | float):
        return float(value) if math.isfinite(value) else None
    return value


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
