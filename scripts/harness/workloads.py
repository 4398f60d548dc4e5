"""The corpus's workloads, and generated data for TPC-H and TPC-DS."""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from . import environment

# The TPC-DS generator is a DuckDB extension. The one on PyPI fits only this older DuckDB, so the
# two get an environment of their own.
TPCDS_GENERATOR = ["duckdb==1.5.5", "duckdb-extension-tpcds==1.5.5"]
GENERATE_TPCDS = """
import pathlib, sys, duckdb, duckdb_extension_tpcds
scale, folder = float(sys.argv[1]), pathlib.Path(sys.argv[2])
package = pathlib.Path(duckdb_extension_tpcds.__path__[0])
database = duckdb.connect()
database.load_extension(str(next(package.rglob("*.duckdb_extension"))))
database.execute(f"CALL dsdgen(sf = {scale})")
for (table,) in database.execute("SHOW TABLES").fetchall():
    database.table(table).write_parquet(str(folder / f"{table}.parquet"))
"""


@dataclass(frozen=True)
class Table:
    """A table's name, and the name and type of each column."""

    name: str
    columns: list[tuple[str, str]]

    @property
    def definition(self) -> str:
        """What follows CREATE TABLE, with types that DataFusion, DuckDB and Spark all read."""
        types = {"text": "string", "character": "string"}
        columns = ", ".join(f"{name} {types.get(kind, kind)}" for name, kind in self.columns)
        return f"{self.name} ({columns})"


@dataclass(frozen=True)
class Workload:
    """`tpch`, `tpcds` or `job`."""

    name: str

    @property
    def schema(self) -> Path:
        return environment.corpus() / "schemas" / f"{self.name}.sql"

    @property
    def statistics(self) -> Path:
        return environment.corpus() / "workloads" / self.name / "stats.json"

    def queries(self) -> dict[str, str]:
        """The text of each query, by its file's stem."""
        files = sorted(self.statistics.parent.glob("*.sql"))
        return {file.stem: file.read_text().strip().removesuffix(";") for file in files}

    def tables(self) -> list[Table]:
        """The tables, parents first. CHAR(n) is given as VARCHAR(n), as the corpus means it."""
        column = re.compile(r"^\s*(\w+)\s+(\w+(?:\s*\([\d, ]+\))?)", re.MULTILINE)
        definitions = re.findall(r"CREATE TABLE (\w+)\s*\((.*?)\);", self.schema.read_text(), re.S)
        return [
            Table(
                name,
                [
                    (field, re.sub(r"^char\b", "varchar", kind, flags=re.IGNORECASE))
                    for field, kind in column.findall(body)
                    if field.upper() not in ("PRIMARY", "FOREIGN", "REFERENCES", "CONSTRAINT")
                ],
            )
            for name, body in definitions
        ]

    def indexes(self) -> str:
        """Statements that index each column that is a key, or a part of one, or refers to one."""
        columns = [(table.name, name) for table in self.tables() for name, _ in table.columns]
        keys = [(table, name) for table, name in columns if name.endswith(("key", "_sk"))]
        return "".join(f"CREATE INDEX ON {table} ({name});\n" for table, name in keys)

    def parquet(self, scale: float) -> Path:
        """A folder with a TABLE.parquet for each table, with the schema's names and types."""
        folder = environment.DATA / f"{self.name}-{scale:g}"
        with environment.locked(folder):
            if not folder.exists():
                print(f"generating {self.name} at scale {scale:g}", file=sys.stderr)
                partial = folder.with_name(f"{folder.name}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                (partial / "raw").mkdir(parents=True)
                self._generate(scale, partial / "raw")
                self._conform(partial / "raw", partial)
                shutil.rmtree(partial / "raw")
                partial.rename(folder)
        return folder

    def _generate(self, scale: float, folder: Path) -> None:
        if self.name == "tpch":
            generator = environment.require("tpchgen-cli").with_name("tpchgen-cli")
            command = [str(generator), "parquet", "-s", str(scale), f"--output-dir={folder}"]
        elif self.name == "tpcds":
            python = environment.install(environment.DATA / "tpcds-generator", TPCDS_GENERATOR)
            command = [str(python), "-c", GENERATE_TPCDS, str(scale), str(folder)]
        else:
            raise ValueError(f"there is no generator for {self.name}")
        subprocess.run(command, check=True, stdout=sys.stderr)

    def _conform(self, source: Path, folder: Path) -> None:
        """Matches columns by position, since a generator may spell or type one differently."""
        import duckdb

        for table in self.tables():
            raw = duckdb.connect().read_parquet(str(source / f"{table.name}.parquet"))
            pairs = zip(raw.columns, table.columns, strict=True)
            casts = ", ".join(f"CAST({old} AS {kind}) AS {new}" for old, (new, kind) in pairs)
            raw.project(casts).write_parquet(str(folder / f"{table.name}.parquet"))
