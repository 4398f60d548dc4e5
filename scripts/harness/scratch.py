"""Engines behind one interface, for small databases that are given as DDL and INSERT statements."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from .rows import Row


class Failed(Exception):
    """The engine refused a statement or failed to run it."""


@dataclass
class Engine:
    # Replaces the database, given its DDL and its INSERT statements.
    load: Callable[[str, str], None]
    run: Callable[[str], list[Row]]
    # Runs a query without the engine's own optimizer, to tell its bugs from ours.
    run_plainly: Callable[[str], list[Row]]


@contextmanager
def _failing(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind as error:
        raise Failed(str(error).strip().split("\n")[0]) from None


@contextmanager
def duckdb_engine(settings: str = "") -> Iterator[Engine]:
    """DuckDB with constraints enforced."""
    import duckdb

    def connect() -> duckdb.DuckDBPyConnection:
        fresh = duckdb.connect(config={"threads": 1})
        fresh.execute(settings + "SELECT 1")
        return fresh

    connection, loaded = connect(), ("", "")

    def load(ddl: str, inserts: str) -> None:
        nonlocal loaded
        tables = re.findall(r"CREATE\s+TABLE\s+(\S+?)\s*\(", ddl, re.IGNORECASE)
        with _failing(duckdb.Error):
            if ddl == loaded[0]:
                filled = [
                    table for table in tables if f"into {table.lower()} " in loaded[1].lower()
                ]
                setup = "".join(f"DELETE FROM {table};" for table in reversed(filled))
            else:
                setup = (
                    f"DROP SCHEMA IF EXISTS trial CASCADE; CREATE SCHEMA trial; USE trial; {ddl};"
                )
                setup = f"USE memory.main; {setup}"
            loaded = ("", "")
            connection.execute(setup + inserts + "SELECT 1")
            loaded = (ddl, inserts)

    def run(sql: str) -> list[Row]:
        nonlocal connection, loaded
        with _failing(duckdb.Error):
            try:
                return connection.execute(sql).fetchall()
            except (duckdb.InternalException, duckdb.FatalException):
                # These leave the database unusable.
                connection, state, loaded = connect(), loaded, ("", "")
                load(*state)
                raise

    def run_plainly(sql: str) -> list[Row]:
        connection.execute("PRAGMA disable_optimizer")
        try:
            return run(sql)
        finally:
            connection.execute("PRAGMA enable_optimizer")

    yield Engine(load, run, run_plainly)


@contextmanager
def postgres_engine() -> Iterator[Engine]:
    """PostgreSQL with constraints enforced."""
    import psycopg

    from . import postgres

    with postgres.server() as connection:

        def load(ddl: str, inserts: str) -> None:
            reset = "DROP SCHEMA public CASCADE; CREATE SCHEMA public;"
            with _failing(psycopg.Error):
                connection.execute(f"{reset} {ddl}; {inserts}".encode())

        def run(sql: str) -> list[Row]:
            with _failing(psycopg.Error):
                return connection.execute(sql.encode()).fetchall()

        yield Engine(load, run, run)


@contextmanager
def spark_engine() -> Iterator[Engine]:
    """Spark, with each table as a view of constants. It reads only the random schemas' DDL."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    from . import spark

    # Each refused query would be logged with its plan and a stack trace.
    logging.disable(logging.ERROR)
    with spark.session() as session:
        for slow in ("adaptive.enabled", "codegen.wholeStage"):
            session.conf.set(f"spark.sql.{slow}", "false")

        def load(ddl: str, inserts: str) -> None:
            contents = dict(re.findall(r"INSERT INTO (\w+) VALUES (.*);", inserts))
            for table, body in re.findall(r"CREATE TABLE (\w+) \((.*)\);", ddl):
                columns = re.findall(
                    r"(?:^|, )([a-z]+) ([A-Z]+(?:\(.*?\))?)", body.split(", CHECK")[0]
                )
                casts = ", ".join(
                    f"CAST(col{at} AS {'STRING' if 'CHAR' in kind else kind}) AS {name}"
                    for at, (name, kind) in enumerate(columns, 1)
                )
                nothing = f"({', '.join('NULL' for _ in columns)}) WHERE FALSE"
                rows = contents.get(table, nothing).replace("FLOAT8", "DOUBLE")
                session.sql(
                    f"CREATE OR REPLACE TEMP VIEW {table} AS SELECT {casts} FROM VALUES {rows}"
                )

        def run(sql: str) -> list[Row]:
            with _failing(PySparkException), _failing(Py4JError):
                return [tuple(row) for row in session.sql(sql).collect()]

        yield Engine(load, run, run)


# Each engine by its dialect, with the packages that it needs.
ENGINES: dict[str, tuple[Callable[[], AbstractContextManager[Engine]], str]] = {
    "duckdb": (duckdb_engine, "duckdb"),
    "postgres": (postgres_engine, "psycopg"),
    "spark": (spark_engine, "pyspark"),
}
