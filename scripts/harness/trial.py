"""Random cases on a real engine: a round's database, and the loop that judges and shrinks."""

import random
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from functools import partial

from . import fuzz, results
from .rows import same_bag, same_list
from .scratch import Engine, Failed, MySQL, SQLite

# How a case ended, and the details if that is a failure.
Outcome = tuple[str, str | None]
# In how many other orders the rows are tried.
SHUFFLES = 12
PARAMETER = r"\$1|\?"


def _caseless(value: object) -> object:
    return value.lower().replace("é", "e") if isinstance(value, str) else value


class Database:
    """A round's tables, on an engine."""

    def __init__(self, engine: Engine, setting: fuzz.Case) -> None:
        self.engine, self.setting, self.ddl = engine, setting, setting["ddl"]
        self.schema = self.ddl + "".join(f"{line};\n" for line in setting.get("setup", ()))
        inserts = re.findall(r"INSERT INTO (\w+) VALUES \((.*)\);", setting.get("inserts", ""))
        self.rows = {table: rows.split("), (") for table, rows in inserts}
        if "rows" in setting:
            # The engine decides which rows fit the types and the constraints.
            engine.fill(self.schema, "")
            for number, rows in enumerate(setting["rows"]):
                for row in rows:
                    with suppress(Failed):
                        engine.run(f"INSERT INTO t{number} VALUES ({row})")
                        self.rows.setdefault(f"t{number}", []).append(row)
        self.load(self.rows)

    def load(self, rows: dict[str, list[str]]) -> None:
        self.fill(_inserts(rows))

    def fill(self, inserts: str) -> None:
        deletes = "".join(f"DELETE FROM {table};\n" for table in ("t2", "t1", "t0"))
        self.engine.fill(self.schema, deletes + inserts)

    def bound(self, sql: str, case: fuzz.Case) -> tuple[str, list[object]]:
        """A query with the values of its parameters: a witness's own, or else all the same."""
        if "parameters" in case:
            return self.engine.numbered(sql, case["parameters"])
        # To PostgreSQL a `?` is an operator, or a part of `"?column?"`.
        uses = len(re.findall(r"\$1" if self.engine.MARK == "${}" else PARAMETER, sql))
        return sql, [case.get("value")] * (uses if self.engine.MARK == "?" else min(uses, 1))

    def observe(self, sql: str, case: fuzz.Case) -> results.Result:
        return self.engine.observe(*self.bound(sql, case))

    def has_equal_values(
        self, left: str, right: str, case: fuzz.Case, ordered: bool, in_any_case: bool = False
    ) -> bool:
        """Whether the engine finds two results equal. They may print differently even so."""
        if isinstance(self.engine, MySQL | SQLite):
            ours, theirs = (self.engine.run(*self.bound(sql, case)) for sql in (left, right))
            if in_any_case and isinstance(self.engine, MySQL):
                ours, theirs = ([tuple(map(_caseless, row)) for row in it] for it in (ours, theirs))
            return same_list(ours, theirs, 0) if ordered else same_bag(ours, theirs, 0)
        rank = "ROW_NUMBER() OVER (), " if ordered else ""
        a, b = (f"SELECT {rank}* FROM ({sql}) AS side" for sql in (left, right))
        return not self.observe(f"({a} EXCEPT ALL {b}) UNION ALL ({b} EXCEPT ALL {a})", case).rows

    def _variations(self) -> Generator[None, None, None]:
        with self.engine.replanned():
            yield
        shuffle = random.Random(0).sample
        try:
            for _ in range(SHUFFLES):
                try:
                    self.load({table: shuffle(it, len(it)) for table, it in self.rows.items()})
                except Failed:
                    # SQLite numbers a row without an id after those before it.
                    continue
                yield
                with self.engine.replanned():
                    yield
        finally:
            self.load(self.rows)

    def varies(self, sql: str, case: fuzz.Case) -> bool:
        """Whether a query's result depends on the engine's plan or on the order of stored rows."""
        first, ordered = self.observe(sql, case), is_ordered(sql)
        with closing(self._variations()) as variations:
            for _ in variations:
                with suppress(Failed):
                    if results.difference(first, self.observe(sql, case), ordered):
                        return True
        return False

    def shrink(self, fails: Callable[[], bool]) -> str:
        """The fewest rows found on which a case still fails."""
        everything = self.rows
        for table in reversed(everything):
            for row in everything[table]:
                before = self.rows
                self.rows = before | {table: [other for other in before[table] if other is not row]}
                with suppress(Failed):
                    self.load(self.rows)
                    if fails():
                        continue
                self.rows = before
        fewest, self.rows = self.rows, everything
        self.load(fewest)
        return _inserts(fewest)


def _inserts(rows: dict[str, list[str]]) -> str:
    filled = ((table, "), (".join(values)) for table, values in rows.items() if values)
    return "".join(f"INSERT INTO {table} VALUES ({values});\n" for table, values in filled)


def is_ordered(sql: str) -> bool:
    return "/* ordered */" in sql or results.is_ordered(sql)


def reason(message: object) -> str:
    """The start of an error message, before any name or number."""
    return re.split(r'[("`\d]', re.sub(r"^(ERROR: +|\w+:\d+:\d+: )", "", str(message)))[0][:70]


def run(
    engine: Engine,
    dialect: str,
    cases: Iterator[tuple[fuzz.Case, fuzz.Case]],
    judge: Callable[[Database, fuzz.Case], Outcome],
    shrunk: int,
) -> fuzz.Tally:
    """Judges each case. The first `shrunk` failures of each kind are shrunk."""
    tally, database = fuzz.Tally(), None

    def fails(database: Database, kind: str, case: fuzz.Case) -> bool:
        return judge(database, case)[0] == kind

    for setting, case in cases:
        if tally.is_settled(setting, case):
            continue
        if database is None or database.setting is not setting:
            try:
                database = Database(engine, setting)
            except Failed as error:
                about = (f"-- seed {setting['seed']}", setting["ddl"], setting.get("inserts"))
                tally.fail("the database does not load", *about, error)
                continue
        kind, details = judge(database, case)
        if details is None:
            tally.counts[kind] += 1
            continue
        inserts, is_wide = _inserts(database.rows), "rows" in setting
        if is_wide and len(tally.failures.get(kind, ())) < shrunk:
            case = fuzz.shrink(dialect, setting["seed"], case, partial(fails, database, kind))
            inserts = database.shrink(partial(fails, database, kind, case))
            details = judge(database, case)[1] or details
            database.load(database.rows)
        used = set(re.findall(r"\bt\d\b", details))
        lines = (database.ddl + inserts).splitlines()
        value = f"$1 = {case['value']!r}" if case.get("value") is not None else ""
        title = f"-- --only {'wide' if is_wide else 'known'} --seed {setting['seed']} {value}"
        tally.fail(kind, title, *(line for line in lines if used & set(line.split()[2:3])), details)
    return tally
