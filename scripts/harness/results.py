"""All that a client sees of a query, and the one comparison of it that `optimize` must pass."""

import re
from collections import Counter
from dataclasses import dataclass, field

TextRow = tuple[str | None, ...]


@dataclass
class Result:
    names: list[str]
    # With their lengths, precisions and scales.
    types: list[str]
    # Each value as the engine prints it.
    rows: list[TextRow]
    parameter_types: list[str] = field(default_factory=list)
    # Where each sequence stands afterward, if that was asked for.
    sequences: list[TextRow] = field(default_factory=list)


@dataclass
class Difference:
    kind: str
    expected: object
    actual: object

    @property
    def is_in_rows(self) -> bool:
        return self.kind in ("rows", "row counts", "orders")

    def __str__(self) -> str:
        return f"expected {str(self.expected)[:600]}\n     got {str(self.actual)[:600]}"


def outermost(sql: str) -> str:
    """A query without its strings, comments and whatever stands in parentheses."""
    sql, nested = re.sub(r"""'[^']*'|"[^"]*"|--.*""", " ", sql), 1
    while nested:
        sql, nested = re.subn(r"\([^()]*\)", " ", sql)
    return sql


def is_ordered(sql: str) -> bool:
    """Whether a query ends in an ORDER BY."""
    return bool(re.search(r"\bORDER\s+BY\b", outermost(sql), re.IGNORECASE))


def difference(expected: Result, actual: Result, ordered: bool) -> Difference | None:
    """The first way in which two results differ. Rows come last, and their order after them."""
    for kind in ("types", "names", "parameter_types", "sequences"):
        if getattr(expected, kind) != getattr(actual, kind):
            sides = getattr(expected, kind), getattr(actual, kind)
            return Difference(kind.replace("_", " "), *sides)
    wanted, given = Counter(expected.rows), Counter(actual.rows)
    if wanted != given:
        kind = "rows" if len(expected.rows) == len(actual.rows) else "row counts"
        return Difference(kind, [*(wanted - given).elements()], [*(given - wanted).elements()])
    if ordered and expected.rows != actual.rows:
        return Difference("orders", expected.rows, actual.rows)
    return None
