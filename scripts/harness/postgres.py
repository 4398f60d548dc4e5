"""A PostgreSQL server of our own, by default reached only by a socket in a temporary folder."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from . import debian
from .rows import Row
from .workloads import Workload

Connection = psycopg.Connection[Row]


def _find_programs() -> Path | None:
    on_path = shutil.which("initdb")
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = Path(on_path).resolve() if on_path else next(reversed(packaged), None)
    return found.parent if found else None


def _programs() -> Path:
    """The folder of the server's programs. As root on Debian, installs them if need be."""
    if not _find_programs() and os.geteuid() == 0 and shutil.which("apt-get"):
        debian.install("postgresql")
    return _find_programs() or sys.exit("PostgreSQL is not installed: initdb is not on PATH")


def connect(
    folder: str, user: str = "isoplan", database: str = "postgres", port: int = 5432
) -> Connection:
    """An autocommit connection to the server whose socket is in this folder."""
    return psycopg.connect(
        host=folder, port=port, user=user, dbname=database, autocommit=True, prepare_threshold=None
    )


def psql(connection: Connection, script: str) -> subprocess.CompletedProcess[str]:
    """Has psql run a script in the connection's database, up to its first error."""
    info = connection.info
    command = [str(_programs() / "psql"), "-Xq", "-v", "ON_ERROR_STOP=1", "-h", info.host]
    command += ["-p", str(info.port), info.dbname, info.user]
    return subprocess.run(command, input=script, capture_output=True, text=True, check=False)


@contextmanager
def server(*options: str, port: int = 5432) -> Iterator[Connection]:
    """An autocommit connection to an empty database in the C locale, which is removed afterward.

    Each option is a setting of the server, as NAME=VALUE.
    """
    programs = _programs()
    # The server refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="isoplan-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *args: str) -> None:
            command = [str(programs / program), "-D", f"{folder}/data", *args]
            subprocess.run(command, check=True, cwd=folder, user=user, stdout=subprocess.DEVNULL)

        run("initdb", "--locale=C", "--encoding=UTF8", "--auth=trust", "--no-sync", "-U", "isoplan")
        settings = f"-k {folder} -p {port} -c listen_addresses= -c fsync=off -c jit=off"
        settings += "".join(f" -c {option}" for option in options)
        run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", f"{settings} -c timezone=UTC", "start")
        try:
            with connect(folder, port=port) as connection:
                yield connection
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


def load(connection: Connection, workload: Workload, scale: float) -> None:
    """Creates and fills the workload's tables, with an index on each column that is a key."""
    import duckdb

    folder = workload.parquet(scale)
    for table in workload.tables():
        columns = ", ".join(f"{name} {kind}" for name, kind in table.columns)
        connection.execute(f"CREATE TABLE {table.name} ({columns})")
        with tempfile.NamedTemporaryFile(suffix=".csv") as csv:
            rows = duckdb.connect().read_parquet(str(folder / f"{table.name}.parquet"))
            rows.write_csv(csv.name, header=False, use_tmp_file=False)
            with connection.cursor().copy(f"COPY {table.name} FROM STDIN (FORMAT csv)") as copy:
                while block := csv.read(1 << 20):
                    copy.write(block)
    connection.execute(workload.indexes())
    connection.execute("VACUUM ANALYZE")
