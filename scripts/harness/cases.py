"""Reads the cases of tests/cases, whose format docs/testing.md describes."""

import tempfile
import tomllib
from dataclasses import dataclass, field
from typing import Any

from . import binary, environment, results
from .scratch import ENGINES


@dataclass
class Case:
    file: str
    id: str
    note: str
    dialect: str | None = None
    to_dialect: str | None = None
    # The field `from`.
    language: str = "sql"
    planner: str | None = None
    through: str | None = None
    options: list[str] = field(default_factory=list)
    engine: str = "none"
    schema: str = ""
    setup: str = ""
    parameters: list[Any] = field(default_factory=list)
    query: str = ""
    left: str = ""
    right: str = ""
    ordered: bool = False
    rows: list[list[str]] | None = None
    verdict: str | None = None
    assumes: list[str] | None = None
    merged: bool | None = None
    keeps: list[str] = field(default_factory=list)
    lacks: list[str] = field(default_factory=list)
    error: str | None = None
    may_refuse: bool = False

    @property
    def texts(self) -> list[str]:
        return [self.query] if self.query else [self.left, self.right]

    def run(self, *command: str, stdin: str = "") -> str:
        """What isoplan prints for a command, given the case's schema and dialect."""
        with tempfile.NamedTemporaryFile("w", suffix=".sql", encoding="utf-8") as schema:
            schema.write(self.schema)
            schema.flush()
            dialect = ["--dialect", self.dialect] if self.dialect else []
            return binary.run(*command, "--schema", schema.name, *dialect, stdin=stdin)

    def ask(self, *command: str) -> str:
        """What isoplan prints for a command on the case's own queries, with its options."""
        texts, language = self.texts, self.language
        if self.through:
            written = "substrait-json" if self.through == "substrait" else self.through
            explain = ("explain", "--from", language, "--format", written, "-")
            texts, language = [self.run(*explain, stdin=text) for text in texts], self.through
        queries = (part for text in texts for part in ("-e", text))
        return self.run(*command, "--from", language, *self.options, *queries)


def read() -> list[Case]:
    """Every case, with its defaults filled in."""
    cases = []
    for path in sorted((environment.ROOT / "tests" / "cases").glob("*.toml")):
        tables = tomllib.loads(path.read_text(encoding="utf-8"))
        if (version := tables.pop("version")) != 1:
            raise ValueError(f"{path} has the unknown version {version}")
        for name, fields in tables.items():
            if "from" in fields:
                fields["language"] = fields.pop("from")
            elif fields.get("dialect") in ENGINES:
                fields.setdefault("engine", fields["dialect"])
            case = Case(path.stem, name, **fields)
            if "ordered" not in fields and "--ignore-order" not in case.options:
                case.ordered = all(map(results.is_ordered, case.texts))
            cases.append(case)
    return cases
