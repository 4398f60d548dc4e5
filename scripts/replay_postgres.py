#!/usr/bin/env python3
"""Replays PostgreSQL's regression tests of queries and types through `optimize`, and compares rows,
the text of values, names and types. The tests come from Debian's source package."""

import argparse
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from harness import debian, environment, replay, statements
from harness.scratch import Postgres

SHAPES = "point lseg line box path polygon circle"
TIMES = "date time timetz timestamp timestamptz interval"
FILES = f"""
    boolean char name varchar text int2 int4 int8 oid float4 float8 bit numeric uuid enum money
    rangetypes multirangetypes pg_lsn strings numerology {SHAPES} geometry {TIMES} horology inet
    macaddr macaddr8 tstypes regex unicode arrays domain rowtypes json jsonb jsonb_jsonpath xml
    collate expressions select select_into select_distinct select_distinct_on select_implicit
    select_having select_views create_view subselect union case join aggregates groupingsets window
    limit with functional_deps equivclass rangefuncs tsrf polymorphism inherit generated tablesample
    partition_join partition_aggregate
"""
# The files that make what another one reads.
NEEDS = {
    "aggregates": "create_aggregate",
    "geometry": SHAPES,
    "horology": TIMES,
    "multirangetypes": "rangetypes",
    "select_views": "create_view",
}
# These say who asks, where and about what. Other settings keep their defaults.
SESSION = r"(RE)?SET\s+(LOCAL\s+)?(search_path|ROLE|SESSION\s+AUTHORIZATION|TIME\s*ZONE)\b"


def play(run: replay.Replay, engine: Postgres, source: Path, name: str, settings: bool) -> None:
    """Runs one file, and takes out of the schema what a rollback undoes."""
    import psycopg
    from psycopg.pq import TransactionStatus

    # How long the schema was at each savepoint, and at the start of the transaction.
    marks: dict[str, int] = {}
    data = ""
    for statement in statements.split((source / "sql" / f"{name}.sql").read_text()):
        status = engine.connection.info.transaction_status
        if status == TransactionStatus.IDLE:
            marks = {"": len(run.schema)}
        if file := statement.matches(r"\\set filename :abs_srcdir '/(.*)'"):
            data = (source / file[1]).read_text()
        elif statement.data is not None or statement.matches(r"COPY\b.*FROM :'filename'"):
            sql = statement.text.replace(":'filename'", "STDIN")
            with suppress(psycopg.Error), engine.connection.cursor().copy(sql) as copy:
                copy.write(data if statement.data is None else statement.data)
        elif statement.matches(r"\\|COPY\b"):
            continue
        elif settings or not statement.matches(r"(RE)?SET\b") or statement.matches(SESSION):
            run.run(statement)
        if savepoint := statement.matches(r"SAVEPOINT\s+(\w+)"):
            marks[savepoint[1]] = len(run.schema)
        elif undone := statement.matches(r"(?:ROLLBACK|ABORT)(?:\s+TO\b.*\b(\w+))?"):
            del run.schema[marks.get(undone[1] or "", len(run.schema)) :]
        elif status == TransactionStatus.INERROR and statement.matches("COMMIT|END"):
            del run.schema[marks[""] :]


def replay_file(
    host: str,
    source: Path,
    schema: list[str],
    args: argparse.Namespace,
    name: str,
    lines: Collection[int] | None,
) -> list[replay.Outcome]:
    from harness import postgres

    with postgres.connect(host, database="template1") as admin:
        admin.execute(f'CREATE DATABASE "{name}" TEMPLATE setup')
        with postgres.connect(host, database=name) as connection:
            engine = Postgres(connection)
            run = replay.Replay("postgres", engine, name, (), args.wrap, list(schema))
            for earlier in NEEDS.get(name, "").split():
                play(run, engine, source, earlier, args.settings)
            run.lines = lines
            play(run, engine, source, name, args.settings)
        admin.execute(f'DROP DATABASE "{name}" (FORCE)')
    return run.outcomes


def main() -> int:
    parser = replay.arguments(__doc__, "postgres")
    parser.add_argument("--settings", action="store_true", help="obey every SET of the tests")
    args = parser.parse_args()
    environment.enter("psycopg")
    from harness import postgres

    with postgres.server() as admin:
        source = debian.source(
            f"postgresql-{admin.info.server_version // 10000}", "src/test/regress"
        )
        admin.execute("CREATE DATABASE setup")
        # The zone is that of PostgreSQL's own runs, and has summer time.
        for setting in ("statement_timeout = '10s'", "timezone = 'America/Los_Angeles'"):
            admin.execute(f"ALTER ROLE CURRENT_USER SET {setting}")
        with postgres.connect(admin.info.host, database="setup") as connection:
            engine = Postgres(connection)
            setup = replay.Replay("postgres", engine, "test_setup", (), False)
            play(setup, engine, source, setup.file, False)
        one = partial(replay_file, admin.info.host, source, setup.schema, args)
        return replay.main(args, FILES.split(), one)


if __name__ == "__main__":
    sys.exit(main())
