"""Engines behind one interface, for small databases that are given as SQL statements."""

import logging
import re
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from .results import Result, TextRow
from .rows import Row

if TYPE_CHECKING:
    from psycopg.pq.abc import PGresult
    from pyspark.sql import SparkSession

    from .postgres import Connection

# The seconds that a statement may take.
TIMEOUT = 5


class Failed(Exception):
    """The engine refused a statement or failed to run it."""


@contextmanager
def _failing(*kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        raise Failed(str(error).strip().split("\n")[0]) from None


class Engine(ABC):
    # How it writes the parameter with a number. If the number is left out, each stands alone.
    MARK = "${}"

    @abstractmethod
    def load(self, schema: str, setup: str) -> None:
        """Replaces the database and the session with what these statements make."""

    def fill(self, tables: str, inserts: str) -> None:
        """As `load`, and perhaps quicker, for nothing but tables and their rows."""
        self.load(tables, inserts)

    @abstractmethod
    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """The rows as Python's values, which can be compared with another engine's."""

    def run_with(self, sql: str, named: Mapping[str, Any]) -> list[Row]:
        """As `run`, with parameters by name, as a witness gives them."""
        return self.run(*self.numbered(sql, named))

    def numbered(self, sql: str, named: Mapping[str, Any]) -> tuple[str, list[Any]]:
        """A query with the engine's own marks for these parameters, and their values."""
        names: list[str] = []
        marks = count(1)

        def mark(found: re.Match[str]) -> str:
            name = f"?{next(marks)}" if found[0] == "?" else found[0]
            if name not in named:
                return found[0]
            if name not in names or self.MARK == "?":
                names.append(name)
            return self.MARK.format(names.index(name) + 1)

        sql = re.sub(r"""'[^']*'|"[^"]*"|::|[$:@]\w+|\?\d*""", mark, sql)
        return sql, [named[name] for name in names]

    @abstractmethod
    def observe(self, sql: str, parameters: Sequence[Any] = ()) -> Result:
        """The result in the engine's own words."""

    def sequences(self) -> list[TextRow]:
        """Where each sequence stands."""
        return []

    @contextmanager
    def attempt(self, keep: bool) -> Iterator[None]:
        """Runs queries whose failure ends no transaction. What they write is kept or undone."""
        yield

    @contextmanager
    def plainly(self) -> Iterator[None]:
        """Turns the engine's own optimizer off, if it can be, to tell its bugs from ours."""
        yield

    def replanned(self) -> AbstractContextManager[None]:
        """Has the engine choose other plans."""
        return self.plainly()


class DuckDB(Engine):
    def __init__(self, settings: str = "") -> None:
        self.settings = settings
        self.load("", "")

    def load(self, schema: str, setup: str) -> None:
        import duckdb

        # Nothing is downloaded, and no file is read or written.
        config: dict[str, Any] = {"threads": 1, "autoinstall_known_extensions": False}
        self.connection = duckdb.connect(config=config | {"enable_external_access": False})
        self.loaded = ("", "")
        with _failing(duckdb.Error):
            settings = f"SET max_execution_time = {1000 * TIMEOUT}; {self.settings}"
            self.connection.execute(f"{settings} {schema}\n; {setup}\n; SELECT 1").fetchall()
        self.loaded = (schema, setup)

    def fill(self, tables: str, inserts: str) -> None:
        if tables != self.loaded[0]:
            return self.load(tables, inserts)
        filled = dict.fromkeys(re.findall(r"INSERT INTO (\S+)", self.loaded[1]))
        deletes = "".join(f"DELETE FROM {table};" for table in reversed(filled))
        self.loaded = ("", "")
        self.run(f"{deletes} {inserts} SELECT 1")
        self.loaded = (tables, inserts)

    @contextmanager
    def _recovering(self) -> Iterator[None]:
        import duckdb

        # Some values have no form in Python.
        with _failing(duckdb.Error, ValueError, OverflowError):
            try:
                yield
            except (duckdb.InternalException, duckdb.FatalException):
                # These leave the database unusable.
                self.load(*self.loaded)
                raise

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._recovering():
            return self.connection.execute(sql, parameters).fetchall()

    def observe(self, sql: str, parameters: Sequence[Any] = ()) -> Result:
        with self._recovering():
            relation = self.connection.sql(sql, params=parameters or None)
            texts = f"SELECT COLUMNS(*)::VARCHAR FROM ({sql}\n)"
            rows = self.connection.execute(texts, parameters).fetchall()
            return Result(relation.columns, list(map(str, relation.types)), rows)

    def sequences(self) -> list[TextRow]:
        return self.run("SELECT sequence_name, last_value::TEXT FROM duckdb_sequences() ORDER BY 1")

    @contextmanager
    def plainly(self) -> Iterator[None]:
        self.run("PRAGMA disable_optimizer")
        try:
            yield
        finally:
            self.run("PRAGMA enable_optimizer")


class Postgres(Engine):
    def __init__(self, connection: "Connection") -> None:
        self.connection = connection
        self.type_names: dict[tuple[int, int], str] = {}

    def _reset(self) -> None:
        self.run("ROLLBACK")
        self.run("DISCARD ALL")
        self.run("DROP OWNED BY CURRENT_USER CASCADE")
        for (role,) in self.run("SELECT oid::regrole FROM pg_roles WHERE oid > to_regrole(user)"):
            self.run(f"DROP OWNED BY {role} CASCADE; DROP ROLE {role}")

    def load(self, schema: str, setup: str) -> None:
        from . import postgres

        self._reset()
        done = postgres.psql(self.connection, schema)
        if done.returncode:
            raise Failed(done.stderr.strip())
        self.run(setup)

    def fill(self, tables: str, inserts: str) -> None:
        self._reset()
        self.run(f"{tables}; {inserts}")

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        import psycopg

        with _failing(psycopg.Error):
            texts = [None if value is None else str(value) for value in parameters]
            cursor = psycopg.RawCursor(self.connection).execute(sql.encode(), texts or None)
            return cursor.fetchall() if cursor.description is not None else []

    @contextmanager
    def attempt(self, keep: bool) -> Iterator[None]:
        import psycopg

        if self.connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
            raise Failed("the transaction has failed")
        with _failing(psycopg.Error), self.connection.transaction(force_rollback=not keep):
            yield

    @contextmanager
    def replanned(self) -> Iterator[None]:
        self.run("SET enable_hashagg = off; SET enable_hashjoin = off; SET enable_indexscan = off")
        try:
            yield
        finally:
            self.run("RESET enable_hashagg; RESET enable_hashjoin; RESET enable_indexscan")

    def _type_name(self, oid: int, modifier: int) -> str:
        if (oid, modifier) not in self.type_names:
            ((name,),) = self.run(f"SELECT pg_catalog.format_type({oid}, {modifier})")
            self.type_names[oid, modifier] = name
        return self.type_names[oid, modifier]

    def observe(self, sql: str, parameters: Sequence[Any] = ()) -> Result:
        def checked(result: "PGresult") -> "PGresult":
            if result.error_message:
                raise Failed(result.error_message.decode(errors="replace").split("\n")[0])
            return result

        def text(value: bytes | None) -> str | None:
            return None if value is None else value.decode(errors="backslashreplace")

        client = self.connection.pgconn
        checked(client.prepare(b"", sql.encode()))
        shape = checked(client.describe_prepared(b""))
        values: Any = [None if value is None else str(value).encode() for value in parameters]
        result = checked(client.exec_prepared(b"", values))
        columns = range(result.nfields)
        return Result(
            [text(result.fname(at)) or "" for at in columns],
            [self._type_name(result.ftype(at), result.fmod(at)) for at in columns],
            [
                tuple(text(result.get_value(row, at)) for at in columns)
                for row in range(result.ntuples)
            ],
            [self._type_name(shape.param_type(at), -1) for at in range(shape.nparams)],
        )

    def sequences(self) -> list[TextRow]:
        return self.run("SELECT sequencename, last_value::text FROM pg_sequences ORDER BY 1")


class Spark(Engine):
    MARK = "?"

    def __init__(self, session: "SparkSession") -> None:
        from py4j.protocol import Py4JError
        from pyspark.errors import PySparkException

        self.session, self.errors = session, (PySparkException, Py4JError)

    def load(self, schema: str, setup: str) -> None:
        self.session = self.session.newSession()
        reset = "DROP DATABASE IF EXISTS trial CASCADE;\nCREATE DATABASE trial;\nUSE trial;\n"
        for statement in re.split(r";\s*\n", f"{reset}{schema}\n{setup}\n"):
            if statement.strip():
                self.run(statement)

    def fill(self, tables: str, inserts: str) -> None:
        """Makes each table a view of constants. It reads only the random schemas' DDL."""
        contents = dict(re.findall(r"INSERT INTO (\w+) VALUES (.*);", inserts))
        for table, body in re.findall(r"CREATE TABLE (\w+) \((.*)\);", tables):
            columns = re.findall(r"(?:^|, )([a-z]+) ([A-Z]+(?:\(.*?\))?)", body.split(", CHECK")[0])
            casts = ", ".join(
                f"CAST(col{at} AS {'STRING' if 'CHAR' in kind else kind}) AS {name}"
                for at, (name, kind) in enumerate(columns, 1)
            )
            nothing = f"({', '.join('NULL' for _ in columns)}) WHERE FALSE"
            rows = contents.get(table, nothing).replace("FLOAT8", "DOUBLE")
            self.run(f"CREATE OR REPLACE TEMP VIEW {table} AS SELECT {casts} FROM VALUES {rows}")

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with _failing(*self.errors):
            return [tuple(row) for row in self.session.sql(sql, list(parameters)).collect()]

    def observe(self, sql: str, parameters: Sequence[Any] = ()) -> Result:
        with _failing(*self.errors):
            frame = self.session.sql(sql, list(parameters))
            names = [f"c{at}" for at in range(len(frame.columns))]
            texts = frame.toDF(*names).selectExpr(*(f"CAST({name} AS STRING)" for name in names))
            types = [kind for _, kind in frame.dtypes]
            return Result(frame.columns, types, [tuple(row) for row in texts.collect()])


class SQLite(Engine):
    """The SQLite that Python has, with foreign keys enforced."""

    MARK = "?{}"

    def __init__(self) -> None:
        self.load("", "")

    def load(self, schema: str, setup: str) -> None:
        self.connection = sqlite3.connect(":memory:", isolation_level=None)
        self.newest: Any = None
        self.connection.text_factory = lambda text: text.decode(errors="backslashreplace")
        self.connection.set_progress_handler(lambda: time.monotonic() > self.deadline, 100_000)
        # The shell prints its own tables with a schema, and cannot read them back.
        schema = re.sub(r"CREATE TABLE (IF NOT EXISTS )?\W?sqlite_[^;]*;", "", schema)
        with self._limited():
            self.connection.executescript(f"{schema}\n; PRAGMA foreign_keys = ON; {setup}")

    @contextmanager
    def _limited(self) -> Iterator[None]:
        self.deadline = time.monotonic() + TIMEOUT
        with _failing(sqlite3.Error, OverflowError):
            yield

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return self._execute(sql, parameters)[1]

    def _execute(self, sql: str, parameters: Sequence[Any]) -> tuple[list[str], list[Row]]:
        """The names and the rows."""
        if self.newest:
            import apsw.ext

            with _failing(apsw.Error, UnicodeDecodeError):
                columns = apsw.ext.query_info(self.newest, sql).description
                return [name for name, _ in columns], self.newest.execute(
                    sql, parameters
                ).fetchall()
        with self._limited():
            cursor = self.connection.execute(sql, parameters)
            return [column[0] for column in cursor.description or ()], cursor.fetchall()

    def observe(self, sql: str, parameters: Sequence[Any] = ()) -> Result:
        """A column has no type, but each value's text shows its storage class."""
        names, rows = self._execute(sql, parameters)
        texts = [tuple(None if value is None else repr(value) for value in row) for row in rows]
        return Result(names, [], texts)

    @contextmanager
    def plainly(self) -> Iterator[None]:
        """Asks a new release instead. Older ones get some right and full joins wrong."""
        import apsw

        self.newest = apsw.Connection(":memory:")
        self.newest.deserialize("main", self.connection.serialize())
        try:
            yield
        finally:
            self.newest = None

    @contextmanager
    def replanned(self) -> Iterator[None]:
        self.run("PRAGMA reverse_unordered_selects = ON")
        self.run("PRAGMA automatic_index = OFF")
        try:
            yield
        finally:
            self.run("PRAGMA reverse_unordered_selects = OFF")
            self.run("PRAGMA automatic_index = ON")


class MySQL(Engine):
    MARK = "?"
    # The rewrites of its optimizer that can be turned off.
    REWRITES = (
        "semijoin",
        "materialization",
        "derived_merge",
        "derived_condition_pushdown",
        "index_condition_pushdown",
        "index_merge",
        "skip_scan",
    )

    def __init__(self, socket: str) -> None:
        from . import mysql

        self.connect = partial(mysql.connect, socket)
        self.connection = self.connect()
        self.load("", "")

    def load(self, schema: str, setup: str) -> None:
        self.connection.close()
        self.connection, self.tables = self.connect(), ""
        own = "'mysql', 'sys', 'information_schema', 'performance_schema'"
        for (name,) in self.run(f"SHOW DATABASES WHERE `Database` NOT IN ({own})"):
            self.run(f"SET foreign_key_checks = 0; DROP DATABASE `{name}`")
        self.run("CREATE DATABASE trial; USE trial; SET foreign_key_checks = 1")
        self.run(f"SET max_execution_time = {1000 * TIMEOUT}")
        for script in (schema, setup):
            # DELIMITER is the client's. The server finds the end of a routine by itself.
            parts = re.split(r"(?im)^DELIMITER +(\S+) *$", script)
            for delimiter, part in zip([";", *parts[1::2]], parts[::2], strict=True):
                if part.strip():
                    self.run(part.replace(delimiter, ";").strip())

    def fill(self, tables: str, inserts: str) -> None:
        if tables != self.tables:
            self.load(tables, "")
            self.tables = tables
        names = self.run("SHOW FULL TABLES WHERE Table_type = 'BASE TABLE'")
        deletes = "".join(f"DELETE FROM `{name}`;" for name, _ in names)
        self.run(f"SET foreign_key_checks = 0; {deletes} SET foreign_key_checks = 1")
        self.run(f"{inserts} DO 0")

    def _execute(self, sql: str, parameters: Sequence[Any]) -> Any:
        """A cursor at the result of the last statement."""
        import pymysql

        cursor = self.connection.cursor()
        try:
            if parameters:
                names = [f"@p{at}" for at in range(len(parameters))]
                values = ", ".join(f"{name} = %s" for name in names)
                cursor.execute(f"SET {values}; PREPARE query FROM %s", [*parameters, sql])
                sql = f"EXECUTE query USING {', '.join(names)}"
            cursor.execute(sql)
            while cursor.description is None and cursor.nextset():
                pass
        except pymysql.Error as error:
            raise Failed(str(error.args[-1]).split("\n")[0]) from None
        return cursor

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return list(self._execute(sql, parameters).fetchall())

    def observe(self, sql: str, parameters: Sequence[Any] = ()) -> Result:
        from . import mysql

        with mysql.as_text(self.connection):
            cursor = self._execute(sql, parameters)
        rows = [
            tuple(repr(value) if isinstance(value, bytes) else value for value in row)
            for row in cursor.fetchall()
        ]
        names = [column[0] for column in cursor.description]
        return Result(names, list(map(mysql.type_name, cursor.description)), rows)

    @contextmanager
    def plainly(self) -> Iterator[None]:
        self.run(f"SET optimizer_switch = '{','.join(f'{name}=off' for name in self.REWRITES)}'")
        try:
            yield
        finally:
            self.run("SET optimizer_switch = DEFAULT")


@contextmanager
def sqlite_engine() -> Iterator[Engine]:
    yield SQLite()


@contextmanager
def mysql_engine() -> Iterator[Engine]:
    from . import mysql

    with mysql.server() as socket:
        yield MySQL(socket)


@contextmanager
def duckdb_engine(settings: str = "") -> Iterator[Engine]:
    yield DuckDB(settings)


@contextmanager
def postgres_engine() -> Iterator[Engine]:
    from . import postgres

    with postgres.server() as first:
        # All that a role owns can be dropped, unless it is the server's first.
        first.execute("CREATE ROLE trial SUPERUSER LOGIN")
        first.execute(f"ALTER ROLE trial SET statement_timeout = '{TIMEOUT}s'")
        with postgres.connect(first.info.host, user="trial") as connection:
            yield Postgres(connection)


@contextmanager
def spark_engine() -> Iterator[Engine]:
    from . import spark

    # Each refused query would be logged with its plan and a stack trace.
    logging.disable(logging.ERROR)
    with spark.session() as session:
        for slow in ("adaptive.enabled", "codegen.wholeStage"):
            session.conf.set(f"spark.sql.{slow}", "false")
        yield Spark(session)


# Each engine by its dialect, with the package that it needs.
ENGINES: dict[str, tuple[Callable[[], AbstractContextManager[Engine]], str]] = {
    "duckdb": (duckdb_engine, "duckdb"),
    "mysql": (mysql_engine, "pymysql"),
    "postgres": (postgres_engine, "psycopg"),
    "spark": (spark_engine, "pyspark"),
    "sqlite": (sqlite_engine, "apsw"),
}
