"""Reading, optimizing and comparing queries. A query is SQL text or a `Plan`."""

import json
from collections.abc import Iterable
from typing import Literal

from isoplan import _core
from isoplan._core import Plan
from isoplan._results import Comparison, Optimized
from isoplan._schema import Dialect, Schema

Engine = Literal["postgres", "duckdb", "spark", "mysql", "sqlite", "unnamed", "none"]


def bind(query: str | Plan, schema: Schema, *, dialect: Dialect | None = None) -> Plan:
    """The plan of a query, unchanged. `dialect` defaults to the schema's."""
    if isinstance(query, Plan):
        return query
    return schema._catalog.bind(query, dialect or schema.dialect)


def read_plan(
    source: str | bytes, schema: Schema, format: Literal["calcite", "substrait", "json"]
) -> Plan:
    """A plan from Calcite's explain text, from Substrait (binary or JSON) or from `Plan.json()`."""
    return schema._catalog.read(source.encode() if isinstance(source, str) else source, format)


def optimize(
    query: str | Plan,
    schema: Schema,
    *,
    dialect: Dialect | None = None,
    to_dialect: Dialect | None = None,
    engine: Engine | None = None,
    expand_views: bool = False,
    timeout_ms: int | None = None,
) -> Optimized:
    """The cheapest query found that gives the same rows, order, names and types.

    `engine` is who will plan the SQL again; the query stays as written unless a rewrite wins
    clearly there. It follows the output's dialect. `"none"`, which is the default for a `Plan`,
    gives the cheapest plan of the full search, to be run as it is.

    A view keeps its name unless `expand_views`.
    """
    bound = bind(query, schema, dialect=dialect)
    written = to_dialect or dialect or schema.dialect
    if engine is None and isinstance(query, Plan):
        engine = "none"
    plan, before, after, stop = _core.optimize(bound, written, engine, expand_views, timeout_ms)
    return Optimized(plan, before, after, stop, written)


def same(
    left: str | Plan,
    right: str | Plan,
    schema: Schema,
    *,
    dialect: Dialect | None = None,
    ignore_order: bool = False,
    by_name: bool = False,
    sets: bool = False,
    strict: bool = False,
    timeout_ms: int | None = None,
) -> Comparison:
    """Proves that two queries give the same result, or finds a database on which they differ.

    A final ORDER BY counts unless `ignore_order`. Output names and types count only if `strict`.
    `by_name` pairs the columns by name, not by position, and `sets` ignores duplicates.
    """
    plans = bind(left, schema, dialect=dialect), bind(right, schema, dialect=dialect)
    verdict, assumes, witness, reason, notes, may_fail = schema._catalog.same(
        *plans, (ignore_order, by_name, sets, strict), timeout_ms
    )
    inserts, given, now = witness or (None, None, None)
    values = json.loads(given or "{}")
    return Comparison(
        verdict, tuple(assumes), inserts, reason, tuple(notes), tuple(may_fail), values, now
    )


def fingerprint(query: str | Plan, schema: Schema, *, dialect: Dialect | None = None) -> str:
    """A digest that only queries with the same result share, in any process and on any machine.

    Equivalent queries often share it, but need not. Queries that share it may differ in the
    databases on which they fail and in the tied rows that a LIMIT picks.
    """
    return _core.fingerprint(bind(query, schema, dialect=dialect))


def dedup(
    queries: Iterable[str | Plan], schema: Schema, *, dialect: Dialect | None = None
) -> list[list[int]]:
    """The positions of `queries`, grouped by `fingerprint`, in order of first appearance."""
    if isinstance(queries, str):
        raise TypeError("dedup takes several queries, not one string")
    groups: dict[str, list[int]] = {}
    for position, query in enumerate(queries):
        groups.setdefault(fingerprint(query, schema, dialect=dialect), []).append(position)
    return list(groups.values())
