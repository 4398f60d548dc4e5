"""A MySQL server of our own, reached only by a socket in a temporary folder."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import CLIENT, FIELD_TYPE

from . import environment

VERSION = "8.4"
# MySQL's own defaults. conda-forge's build has utf8mb3 in their place.
DEFAULTS = ["--character-set-server=utf8mb4", "--collation-server=utf8mb4_0900_ai_ci"]
# These only save time and memory. None changes what a query means.
LIGHT = [
    "--skip-log-bin",
    "--performance-schema=OFF",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-flush-method=nosync",
    "--innodb-doublewrite=OFF",
    "--innodb-file-per-table=OFF",
    "--innodb-redo-log-capacity=16M",
]


def _program() -> Path:
    """The server, installed from conda-forge on first use."""
    prefix = environment.DATA / f"mysql-server-{VERSION}"
    with environment.locked(prefix):
        if not (prefix / "bin" / "mysqld").exists():
            if not shutil.which("micromamba"):
                sys.exit(f"installing MySQL {VERSION} in {prefix} needs micromamba on PATH")
            create = ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge"]
            subprocess.run([*create, f"mysql-server={VERSION}"], check=True, stdout=sys.stderr)
    return prefix / "bin" / "mysqld"


def _command(folder: Path) -> list[str]:
    # The server runs as root only if it is told to.
    user = ["--user=root"] if os.geteuid() == 0 else []
    files = [f"--datadir={folder}/data", f"--log-error={folder}/log", f"--tmpdir={folder}"]
    return [str(_program()), "--no-defaults", *user, *files, *DEFAULTS, *LIGHT]


def _empty_data() -> Path:
    """A data folder to copy, since making one takes seconds."""
    path = environment.DATA / f"mysql-data-{VERSION}"
    with environment.locked(path):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=environment.DATA) as folder:
                subprocess.run([*_command(Path(folder)), "--initialize-insecure"], check=True)
                Path(folder, "data").rename(path)
    return path


def connect(socket: str) -> "pymysql.Connection[pymysql.cursors.Cursor]":
    """An autocommit connection that takes several statements at once."""
    return pymysql.connect(
        unix_socket=socket,
        user="root",
        autocommit=True,
        ssl_disabled=True,
        client_flag=CLIENT.MULTI_STATEMENTS,
    )


def _listens(socket: str) -> bool:
    """The socket's file is there some time before this holds."""
    try:
        connect(socket).close()
    except pymysql.OperationalError:
        return False
    return True


@contextmanager
def server() -> Iterator[str]:
    """The socket of a server in UTC that holds no database, and is removed afterward."""
    with tempfile.TemporaryDirectory(prefix="isoplan-") as name:
        folder, socket = Path(name), f"{name}/socket"
        shutil.copytree(_empty_data(), folder / "data")
        private = [f"--socket={socket}", "--skip-networking", "--mysqlx=OFF", "--tls-version="]
        process = subprocess.Popen([*_command(folder), *private], env={**os.environ, "TZ": "UTC"})
        try:
            while not _listens(socket):
                if process.poll() is not None:
                    sys.exit(f"MySQL did not start:\n{(folder / 'log').read_text()}")
                time.sleep(0.05)
            yield socket
        finally:
            process.kill()
            process.wait()


@contextmanager
def as_text(connection: Any) -> Iterator[None]:
    """Has a connection give each value as the server printed it."""
    decoders, connection.decoders = connection.decoders, {}
    try:
        yield
    finally:
        connection.decoders = decoders


# Widths and the kinds of string vary with the plan: a temporary table changes them.
FAMILIES = {
    "integer": "TINY SHORT INT24 LONG LONGLONG YEAR",
    "decimal": "DECIMAL NEWDECIMAL",
    "float": "FLOAT",
    "double": "DOUBLE",
    "date": "DATE NEWDATE",
    "time": "TIME",
    "datetime": "DATETIME TIMESTAMP",
    "bit": "BIT",
    "json": "JSON",
    "null": "NULL",
}
TYPES = {
    getattr(FIELD_TYPE, code): name for name, codes in FAMILIES.items() for code in codes.split()
}


def type_name(column: tuple[Any, ...]) -> str:
    """The family of a result column's type, with a decimal's scale."""
    name = TYPES.get(column[1], "string")
    return f"decimal({column[5]})" if name == "decimal" else name
