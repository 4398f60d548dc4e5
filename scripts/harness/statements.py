"""Splits a script into statements as psql does, and tells what kind each is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .results import outermost

TOKEN = re.compile(
    r"""(?P<blank>\s+|--[^\n]*|/\*.*?\*/)
    | (?P<command>\\[^\n]*)
    | [eE]'(?:\\.|''|[^'\\])*' | '[^']*' | "[^"]*" | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)
    | BEGIN\s+ATOMIC\b.*?\bEND(?=;) | \w[\w$]* | .""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
WRITES = r".*\b(INSERT\s+INTO|DELETE\s+FROM|MERGE\s+INTO|UPDATE(\s+\S+){1,3}\s+SET)\b"


@dataclass
class Statement:
    line: int
    # Without its semicolon. One of psql's own commands starts with a backslash.
    text: str
    # The lines after COPY FROM STDIN.
    data: str | None = None

    def matches(self, pattern: str) -> re.Match[str] | None:
        return re.match(pattern, self.text, re.DOTALL | re.IGNORECASE)

    def _selects_into(self) -> bool:
        return bool(self.matches("SELECT") and re.search(r"(?i)\bINTO\b", outermost(self.text)))

    def is_query(self) -> bool:
        reads = self.matches(r"[(\s]*(SELECT|WITH|VALUES|TABLE|FROM|PIVOT|UNPIVOT)\b")
        return bool(reads and not self.matches(WRITES) and not self._selects_into())

    def is_definition(self) -> bool:
        """Whether it changes what a name in a query means."""
        defines = r"(DO\b.*\b)?(CREATE|ALTER|DROP)\b|USE\b|(RE)?SET\s+(search_path|schema)\b"
        return bool(self.matches(defines)) or self._selects_into()


def tokens(sql: str) -> list[str]:
    """What two texts share if they differ only in how much white space stands where."""
    return [" " if token["blank"] else token[0] for token in TOKEN.finditer(sql)]


def split(script: str, line: int = 1) -> Iterator[Statement]:
    at, start, end, depth, counted = 0, None, 0, 0, 0
    script += "\n;"
    while token := TOKEN.match(script, at):
        at = token.end()
        if token["command"] or (token[0] == ";" and depth <= 0):
            if start is not None:
                line, counted = line + script.count("\n", counted, start), start
                statement = Statement(line, script[start:end])
                if statement.matches(r"COPY\b.*\bFROM\s+STDIN\b"):
                    data, _, _ = script[at:].partition("\n\\.")
                    statement.data, at = data.partition("\n")[2], at + len(data) + 3
                yield statement
            if token["command"]:
                yield Statement(line, token[0])
            start, depth = None, 0
        elif not token["blank"]:
            start, end = token.start() if start is None else start, at
            depth += (token[0] == "(") - (token[0] == ")")
