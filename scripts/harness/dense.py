"""Random queries that read the same small table many times, through outer joins and subqueries.

The prover reasons about inputs that are alike, and src/fuzz, which covers the whole grammar, seldom
gives a block more than two of those.
"""

from collections.abc import Collection, Sequence
from random import Random
from typing import TypeVar

DDL = """
CREATE TABLE t (k INT NOT NULL PRIMARY KEY, a INT NOT NULL, b INT, c INT);
CREATE TABLE u (k INT NOT NULL, a INT NOT NULL, b INT, c INT)
"""
CALLS = ["count(*)", "count(b)", "max(b)", "min(a)", "sum(b)", "count(DISTINCT b)"]
T = TypeVar("T")


class Writer:
    """Writes one query. Each choice has a path, so that it can change while all others stay."""

    def __init__(self, seed: str, spelling: Random, changed: Collection[str] = ()) -> None:
        self.seed, self.spelling, self.changed = seed, spelling, changed
        self.details: list[str] = []

    def shape(self, path: str, options: Sequence[T]) -> T:
        return Random(f"{self.seed}/{path}").choice(options)

    def detail(self, path: str, options: Sequence[T]) -> T:
        """A choice that the other query of a pair may make differently."""
        self.details.append(path)
        first, *others = Random(f"{self.seed}/{path}").sample(options, min(2, len(options)))
        return others[0] if others and path in self.changed else first

    def column(self, path: str, aliases: list[str]) -> str:
        return f"{self.detail(path + 't', aliases)}.{self.detail(path + 'c', 'aabbck')}"

    def comparison(self, path: str, own: list[str], visible: list[str]) -> str:
        kind, left = self.shape(path + "k", range(7)), self.column(path + "x", own)
        operator = self.detail(path + "o", ["=", "=", "=", "<", "<>", ">="])
        if kind < 2:
            return f"{left} {operator} {self.detail(path + 'v', '012')}"
        if kind == 2:
            return f"{left} IS {self.detail(path + 'n', ['NOT ', 'NOT ', ''])}NULL"
        offset = " + 1" if self.spelling.random() < 0.2 else ""
        return f"{left}{offset} {operator} {self.column(path + 'y', visible)}{offset}"

    def connect(self, path: str, operands: list[str], operators: list[str]) -> str:
        operator = self.detail(path + "J", operators)
        self.spelling.shuffle(operands)
        if self.spelling.random() < 0.15:
            dual = " OR " if operator == "AND" else " AND "
            return f"NOT ({dual.join(f'NOT ({operand})' for operand in operands)})"
        return f"({f' {operator} '.join(operands)})"

    def link(self, path: str, alias: str, outer: list[str]) -> str:
        count = self.shape(path + "N", [1, 2, 2, 3])
        tests = [self.comparison(f"{path}{n}", [alias], [*outer, alias]) for n in range(count)]
        return self.connect(path, tests, ["AND", "AND", "AND", "OR"])

    def source(self, path: str) -> str:
        """Mostly the query's one table; sometimes the other, or something derived from it."""
        table, kind = self.shape("table", "tu"), self.shape(path + "S", range(14))
        if kind > 4:
            return table
        if kind == 0:
            return self.detail(path + "T", "tu")
        if kind == 1:
            call = self.detail(path + "g", CALLS)
            return f"(SELECT a, b, {call} AS c, min(k) AS k FROM {table} GROUP BY a, b)"
        rows = f"FROM {table} s WHERE {self.link(path + 's', 's', [])}"
        if kind == 2:
            return f"(SELECT * {rows} {self.operation(path)} SELECT * FROM {table})"
        value = self.detail(path + "v", ["c", "b", "1", "coalesce(c, 0)"])
        return f"(SELECT {self.distinct(path)}a AS k, a, b, {value} AS c {rows})"

    def operation(self, path: str) -> str:
        return self.detail(path + "U", ["UNION", "UNION ALL", "EXCEPT", "INTERSECT"])

    def distinct(self, path: str) -> str:
        return self.detail(path + "D", ["", "DISTINCT "])

    def condition(self, path: str, aliases: list[str], depth: int) -> str:
        if depth and self.shape(path + "K", range(10)) < 6:
            count = self.shape(path + "N", [2, 2, 3])
            operands = [self.condition(f"{path}.{n}", aliases, depth - 1) for n in range(count)]
            return self.connect(path, operands, ["AND", "OR", "OR"])
        kind = self.shape(path + "L", range(10))
        if kind > 6:
            return self.comparison(path + "a", aliases, aliases)
        negation = self.detail(path + "!", ["", "", "NOT "])
        if kind < 3 and aliases[1:]:
            return f"{self.detail(path + 'l', aliases[1:])}.a IS {negation}NULL"
        rows = f"FROM {self.source(path)} z WHERE {self.link(path + 'e', 'z', aliases)}"
        if kind < 5:
            return f"{negation}EXISTS (SELECT 1 {rows})"
        if kind == 5:
            inner = self.column(path + "s", ["z"])
            return f"{self.column(path + 'i', aliases)} {negation}IN (SELECT {inner} {rows})"
        test = self.detail(path + "o", ["> 0", "= 0", "= 1", ">= 1"])
        return f"(SELECT {self.detail(path + 'g', CALLS)} {rows}) {test}"

    def query(self) -> str:
        aliases, tables = ["q"], f"{self.source('q')} q"
        for alias in ["j0", "j1", "j2"][: self.shape("joins", [0, 0, 1, 2, 2, 3])]:
            kind = self.detail(alias + "kind", ["LEFT"] * 4 + ["INNER", "FULL", "RIGHT"])
            on = self.link(alias, alias, aliases)
            tables += f" {kind} JOIN {self.source(alias)} {alias} ON {on}"
            aliases.append(alias)
        where, value = self.condition("w", aliases, 2), self.column("o", aliases)
        match self.shape("head", range(6)):
            case 0:
                return f"SELECT {value}, CASE WHEN {where} THEN 1 ELSE 0 END FROM {tables}"
            case 1:
                call = self.detail("call", CALLS).replace("b)", "q.b)").replace("(a)", "(q.a)")
                return f"SELECT {value}, {call} FROM {tables} WHERE {where} GROUP BY 1"
            case 2:
                other = f"SELECT {value} FROM {tables} WHERE {self.condition('v', aliases, 1)}"
                return f"SELECT {value} FROM {tables} WHERE {where} {self.operation('')} {other}"
        return f"SELECT {self.distinct('')}{value} FROM {tables} WHERE {where}"


def pair(seed: str) -> tuple[str, str]:
    """A query, and another spelling of it with a detail or two changed."""
    random = Random(seed)
    writer = Writer(seed, random)
    left = writer.query()
    changed = random.choices(writer.details, k=random.choice([1, 1, 2]))
    return left, Writer(seed, random, changed).query()


def inserts(random: Random) -> str:
    """A database of a few rows, over so few values that most conditions hold for some."""
    statements = []
    for table in "tu":
        count = random.choice([0, 1, 1, 2, 2, 3, 4])
        keys = random.sample("0123", count) if table == "t" else random.choices("012", k=count)
        for key in keys:
            nullable = random.choices(["0", "1", "1", "2", "2", "NULL", "NULL"], k=2)
            values = ", ".join([key, random.choice("01122"), *nullable])
            statements.append(f"INSERT INTO {table} VALUES ({values});")
    return " ".join(statements)
