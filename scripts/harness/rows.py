"""Compares query results, allowing for rounding and for rows that an ORDER BY leaves tied."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any

from .results import is_ordered

Row = tuple[Any, ...]
Rows = Sequence[Row]

# Floats that are summed in another order differ by about this share.
TOLERANCE = 1e-9
NUMBERS = (int, float, Decimal, Fraction)


def _plain(value: Any) -> Any:
    """A value without the differences that are only between clients."""
    if isinstance(value, date) and not isinstance(value, datetime):
        return datetime(value.year, value.month, value.day)
    if isinstance(value, float | Decimal) and math.isnan(value):
        return "NaN"
    return repr(value) if isinstance(value, list | dict | bytearray) else value


def _is_rounded(value: Any) -> bool:
    """Whether a number may be a rounded result. Integers and short decimals are exact."""
    if isinstance(value, Decimal) and value.is_finite():
        return int(value.as_tuple().exponent) < -8
    return isinstance(value, float | Fraction)


def same_value(left: Any, right: Any, tolerance: float = TOLERANCE) -> bool:
    """Whether two values are equal, or close if either may have been rounded."""
    left, right = _plain(left), _plain(right)
    if left == right:
        return True
    return (
        tolerance > 0
        and isinstance(left, NUMBERS)
        and isinstance(right, NUMBERS)
        and (_is_rounded(left) or _is_rounded(right))
        and math.isclose(left, right, rel_tol=tolerance, abs_tol=tolerance)
    )


def same_row(left: Row, right: Row, tolerance: float = TOLERANCE) -> bool:
    return len(left) == len(right) and all(
        same_value(a, b, tolerance) for a, b in zip(left, right, strict=True)
    )


def same_list(left: Rows, right: Rows, tolerance: float = TOLERANCE) -> bool:
    """Whether two results have the same rows in the same order."""
    return len(left) == len(right) and all(
        same_row(a, b, tolerance) for a, b in zip(left, right, strict=True)
    )


def unmatched(rows: Rows, pool: Rows, tolerance: float = TOLERANCE) -> list[Row]:
    """The rows that are left when each takes an equal one out of `pool`."""
    wanted, offered = (Counter(tuple(map(_plain, row)) for row in bag) for bag in (rows, pool))

    def outline(row: Row) -> Row:
        return tuple(0 if isinstance(value, NUMBERS) else value for value in row)

    candidates: dict[Row, list[Row]] = {}
    for row in (offered - wanted).elements():
        candidates.setdefault(outline(row), []).append(row)
    left = []
    for row in (wanted - offered).elements():
        similar = candidates.get(outline(row), [])
        match = next((other for other in similar if same_row(row, other, tolerance)), None)
        if match is None:
            left.append(row)
        else:
            similar.remove(match)
    return left


def same_bag(left: Rows, right: Rows, tolerance: float = TOLERANCE) -> bool:
    """Whether two results have the same rows in any order."""
    return len(left) == len(right) and not unmatched(left, right, tolerance)


def _tie_groups(ascending: Rows, descending: Rows) -> list[list[Row]]:
    """Splits a result, sorted with its ties broken both ways, where the two orders agree."""
    groups: list[list[Row]] = [[]]
    balance: Counter[Row] = Counter()
    for up, down in zip(ascending, descending, strict=True):
        groups[-1].append(up)
        for row, step in ((up, 1), (down, -1)):
            key = tuple(f"{value:.7g}" if _is_rounded(value) else _plain(value) for value in row)
            balance[key] += step
            if not balance[key]:
                del balance[key]
        if not balance:
            groups.append([])
    return groups


def difference(sql: str, actual: Rows, run: Callable[[str], Rows]) -> str | None:
    """Why `actual` is no result that the query `sql` may give, or None if it is one.

    `run` runs a query. `sql` has no OFFSET, and no comment after its final ORDER BY.
    """
    expected = run(sql)
    if len(actual) != len(expected):
        return f"{len(actual)} rows in place of {len(expected)}"
    if same_list(actual, expected):
        return None
    unlimited = re.sub(r"\s+LIMIT\s+\d+\s*$", "", sql, flags=re.IGNORECASE)
    if is_ordered(unlimited):
        positions = range(1, len(expected[0]) + 1)
        ascending, descending = (
            run(unlimited + "".join(f", {position} {way}" for position in positions))
            for way in ("ASC NULLS LAST", "DESC NULLS FIRST")
        )
        groups = _tie_groups(ascending, descending)
    else:
        groups = [list(expected if unlimited == sql else run(unlimited))]
    start = 0
    for group in groups:
        if extra := unmatched(actual[start : start + len(group)], group):
            return f"from row {start + 1} on: {extra[0]} is not expected, unlike {group[0]}"
        start += len(group)
    return None
