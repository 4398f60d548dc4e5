"""Random SQLite databases for a pair of queries, with the constants that the queries look for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from random import Random

from .scratch import Failed, SQLite

Value = int | float | str | None

NUMBERS: list[Value] = [0, 1, 2, 3, -1, 10, 1.5]
TEXTS: list[Value] = ["a", "b", "A", "", "1", "2"]
DATES: list[Value] = ["1997-08-20", "1998-01-01", "2012-08-25 10:00:00", "2012-02-29"]
# A column converts some of these, and keeps the others in a class that its type does not suggest.
STRANGERS: list[Value] = ["x", "1", "01", "1.0", " 1", "1x", "", "a ", "é", 1, 1.0, 2.5, -3]
CONSTANT = r"""'((?:[^']|'')*)'|"([^"]*)"|(?<![\w.])(\d+(?:\.\d+)?)"""
# How far after a column's name a constant is taken to be meant for it.
NEAR = 45


@dataclass
class Table:
    name: str
    # Each with its declared type.
    columns: dict[str, str]
    # A parent, with pairs of a column and the one that it references.
    references: list[tuple[str, list[tuple[str, str]]]]


def _tables(engine: SQLite) -> list[Table]:
    """The tables, parents first. Names are in lower case."""
    found = {}
    for (name,) in engine.run("SELECT lower(name) FROM sqlite_schema WHERE type = 'table'"):
        columns = engine.run("SELECT lower(name), upper(type) FROM pragma_table_info(?)", [name])
        keys: dict[tuple[int, str], list[tuple[str, str]]] = {}
        for key, parent, own, other in engine.run(
            """SELECT id, lower("table"), lower("from"), lower(coalesce("to",
                 (SELECT name FROM pragma_table_info("table") WHERE pk = seq + 1)))
               FROM pragma_foreign_key_list(?)""",
            [name],
        ):
            keys.setdefault((key, parent), []).append((own, other))
        found[name] = Table(name, dict(columns), [(key[1], it) for key, it in keys.items()])
    graph = {it.name: {p for p, _ in it.references} - {it.name} for it in found.values()}
    try:
        return [found[name] for name in TopologicalSorter(graph).static_order() if name in found]
    except CycleError:
        return list(found.values())


def _constants(text: str) -> list[Value]:
    """The constants of some SQL, and values just beside them."""
    found: list[Value] = []
    for single, double, number in re.findall(CONSTANT, text):
        if number:
            value = float(number) if "." in number else int(number)
            found += [value, value, value + 1, value - 1]
        elif word := (single.replace("''", "'") or double).replace("%", ""):
            found += [word, word, word, word.swapcase(), word + "a"]
            found += [f"{word}-06-15"] * 3 if re.fullmatch(r"\d{4}", word) else []
    return found


def _usual(declared: str) -> list[Value]:
    if "DATE" in declared or "TIME" in declared:
        return DATES
    return TEXTS if re.search("CHAR|CLOB|TEXT", declared) else NUMBERS


def databases(engine: SQLite, sql: str, count: int) -> Iterator[None]:
    """Fills the engine's empty tables in `count` ways, each of which is then undone."""
    random, lowered, tables = Random(0), sql.lower(), _tables(engine)
    needed = {table.name for table in tables if table.name in lowered}
    for table in reversed(tables):
        needed |= {parent for parent, _ in table.references if table.name in needed}
    tables = [table for table in tables if table.name in needed]
    everywhere = _constants(sql)

    def near(column: str) -> list[Value]:
        ends = (
            it.end() for it in re.finditer(rf"""(?<!\w){re.escape(column)}(?!\w)["`]?""", lowered)
        )
        return [value for end in ends for value in _constants(sql[end : end + NEAR])]

    sought = {column: near(column) for table in tables for column in table.columns}

    def pool(column: str, declared: str, strange: float) -> list[Value]:
        usual = _usual(declared)
        null: list[Value] = [None]
        sources = [sought[column] or usual, usual, everywhere or usual, STRANGERS, null]
        return [random.choice(it) for it in random.choices(sources, [5, 3, 0.5, strange, 1], k=4)]

    for _ in range(count):
        engine.run("BEGIN")
        strange, stored = random.choice([0, 0, 1, 4]), dict[str, list[dict[str, Value]]]()
        for table in tables:
            pools = {name: pool(name, kind, strange) for name, kind in table.columns.items()}
            rows = stored[table.name] = []
            insert = f'INSERT INTO "{table.name}" VALUES ({", ".join("?" * len(pools))})'
            for _ in range(random.choice([0, 1, 2, 3, 4, 4, 6, 6])):
                row = {name: random.choice(values) for name, values in pools.items()}
                for parent, pairs in table.references:
                    if stored.get(parent) and random.random() < 0.9:
                        chosen = random.choice(stored[parent])
                        row |= {own: chosen.get(other) for own, other in pairs}
                _insert(engine, insert, row, table, rows, random)
        try:
            yield
        finally:
            engine.run("ROLLBACK")


def _insert(
    engine: SQLite,
    insert: str,
    row: dict[str, Value],
    table: Table,
    rows: list[dict[str, Value]],
    random: Random,
) -> None:
    """Adds a row, changing the columns that the engine objects to, or else gives up."""
    for _ in table.columns:
        try:
            engine.run(insert, list(row.values()))
        except Failed as error:
            named = [it for it in row if f"{table.name}.{it}" in str(error).lower()]
            if "mismatch" in str(error):
                named = [it for it, kind in table.columns.items() if kind == "INTEGER"]
                named = [it for it in named if not isinstance(row[it], int)][:1]
            if not named:
                return
            row[max(named, key=len)] = random.randrange(8)
        else:
            rows.append(row)
            return
