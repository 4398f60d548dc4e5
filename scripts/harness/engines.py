"""Any of the real engines, as a function that runs a statement."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from . import scratch
from .rows import Rows
from .workloads import Workload

Run = Callable[[str], Rows]

# The engines that load workloads, each with the package that it needs.
CLIENTS = {"duckdb": "duckdb", "postgres": "psycopg", "spark": "pyspark"}


@contextmanager
def start(name: str, workload: Workload | None = None, scale: float = 0.01) -> Iterator[Run]:
    """Starts an engine, empty or with a workload's data, which MySQL and SQLite do not take."""
    if name == "duckdb":
        import duckdb

        from . import duck

        with duck.connect(workload, scale) if workload else duckdb.connect() as database:
            yield lambda sql: database.execute(sql).fetchall()
    elif name == "postgres":
        from . import postgres

        with postgres.server() as connection:
            if workload:
                postgres.load(connection, workload, scale)

            def run(sql: str) -> Rows:
                cursor = connection.execute(sql)
                return cursor.fetchall() if cursor.description is not None else []

            yield run
    elif name in ("mysql", "sqlite"):
        with scratch.ENGINES[name][0]() as engine:
            yield engine.run
    else:
        from . import spark

        with spark.session() as session:
            if workload:
                spark.load(session, workload, scale)
            yield lambda sql: [tuple(row) for row in session.sql(sql).collect()]
