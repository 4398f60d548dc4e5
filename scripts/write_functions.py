#!/usr/bin/env python3
"""Writes each engine's built-in functions, from its own catalog, to src/sql/dialect/ENGINE.tsv.

The first line gives the version of the format and of the engine. Each other line is an overload.
They are sorted bytewise, and their fields are separated by tabs:

    name        in lower case
    kind        scalar, aggregate, ordered (an aggregate that may depend on the order of its rows),
                window, rows (gives rows in a select list) or table (stands only in FROM)
    parameters  the engine's type names joined by `;`, with `?` after one that has a default and
                `...` after the element type of a variadic one; `*` if they are not known
    result      a type name, `*` if it is not known, or columns as `name type` joined by `;`
                (a lone named column is followed by `;`)
    strictness  `strict` if any NULL argument is known to give NULL, else `-`
    volatility  immutable, stable or volatile
"""

import argparse
import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from harness import environment

FOLDER = environment.ROOT / "src" / "sql" / "dialect"
UNKNOWN = "*"
# Each is ranked from the least to the most that a caller must allow for.
KINDS = ["scalar", "aggregate", "ordered", "window", "rows", "table"]
VOLATILITIES = ["immutable", "stable", "volatile"]

# No catalog says which aggregates ignore the order of their rows.
UNORDERED = re.compile(
    r"""avg | bit_(and|or|xor) | bitstring_agg | bool_(and|or) | corr | count(_?if|_star)?
    | covar_(pop|samp) | any | every | some | entropy | favg | fsum | kahan_sum | sumkahan
    | kurtosis(_pop)? | mad | max | mean | median | min | percentile(_cont|_disc)? | product
    | quantile(_cont|_disc)? | range(_intersect)?_agg | regr_\w+ | sem | skewness | std
    | stddev(_pop|_samp)? | (try_)?(avg|sum) | var_(pop|samp) | variance""",
    re.VERBOSE,
)


class Overload(NamedTuple):
    name: str
    kind: str
    parameters: str = UNKNOWN
    result: str = UNKNOWN
    strict: bool = False
    volatility: str = "immutable"

    def line(self) -> str:
        strict = "strict" if self.strict and self.kind == "scalar" else "-"
        return "\t".join([*self[:4], strict, self.volatility])


Catalog = tuple[str, list[Overload]]


def aggregate_kind(name: str) -> str:
    return "aggregate" if UNORDERED.fullmatch(name) else "ordered"


PG_PROC = """
SELECT proname, prokind, proretset, proisstrict, provolatile, pronargdefaults,
  ARRAY(SELECT format_type(t, NULL) FROM unnest(proargtypes::oid[]) t),
  format_type(nullif(provariadic, 0), NULL), format_type(prorettype, NULL),
  ARRAY(SELECT n || ' ' || format_type(t, NULL)
        FROM unnest(proargnames, proallargtypes, proargmodes) a(n, t, m)
        WHERE m IN ('o', 'b', 't') AND n <> '')
  || ARRAY(SELECT attname || ' ' || format_type(atttypid, NULL)
           FROM pg_attribute JOIN pg_type r ON r.typrelid = attrelid
           WHERE r.oid = prorettype AND attnum > 0 ORDER BY attnum)
FROM pg_proc
WHERE pronamespace = 'pg_catalog'::regnamespace AND prokind <> 'p'
  AND NOT proargtypes::regtype[] && '{internal, cstring, cstring[]}'
  AND prorettype::regtype::text !~ '^internal$|trigger$|_handler$'
"""
# They are marked stable, but assign a transaction id or advance a cursor.
POSTGRES_VOLATILE = {"txid_current", "pg_current_xact_id", "cursor_to_xml"}


def postgres() -> Catalog:
    from harness.postgres import server

    with server() as connection:
        rows: list[Any] = connection.execute(PG_PROC).fetchall()
        version = connection.info.server_version // 10000
    overloads = []
    for name, kind, is_set, strict, volatile, defaults, types, variadic, result, columns in rows:
        kinds = {"f": "rows" if is_set else "scalar", "a": aggregate_kind(name), "w": "window"}
        required = len(types) - defaults
        parameters = [*types[:required], *(f"{optional}?" for optional in types[required:])]
        if variadic:
            parameters[-1] = f"{variadic}..."
        if columns:
            result = ";".join(columns) + ";" * (len(columns) == 1)
        volatility = VOLATILITIES["isv".index("v" if name in POSTGRES_VOLATILE else volatile)]
        # A variadic function is strict in the array of its arguments, not in the elements.
        strict = strict and not variadic
        overloads.append(
            Overload(name, kinds[kind], ";".join(parameters), result, strict, volatility)
        )
    return f"PostgreSQL {version}", overloads


DUCKDB_STABILITY = dict(
    zip(["CONSISTENT", "CONSISTENT_WITHIN_QUERY", "VOLATILE"], VOLATILITIES, strict=True)
)
# The binder expands these itself, so the catalog does not have them as it does other calls.
DUCKDB_EXPANDED = ["columns", "unlist", "unnest", "unpack"]
# The catalog gives table functions no stability. Those that match neither may have effects.
DUCKDB_PURE_TABLES = re.compile(r"generate_series|json_each|json_tree|range|repeat(_row)?|unnest")
DUCKDB_READING_TABLES = re.compile(r"(duckdb|parquet|pragma|read)_\w+|glob|pg_timezone_names")
# The value of a constant argument, such as a format or a path, chooses the type of the result.
DUCKDB_TYPED_BY_VALUE = re.compile(
    r"date_?(part|trunc)|(try_)?strptime|regexp_extract(_all)?"
    r"|json_(array_length|exists|extract\w*|keys|type|value)"
)
# Marked consistent, though one reads how the call is written and the other reads the clock.
DUCKDB_VOLATILITY = {("alias", 1): "volatile", ("age", 1): "stable"}


def duckdb_probe(connection: Any, overload: Overload, types: list[str]) -> Overload:
    """Asks the binder, which may replace the catalog's result type and folds strict calls."""
    import duckdb

    generic = re.search(r"\b(ANY|T)\b", overload.parameters)
    types = [kind.replace("DECIMAL", "DECIMAL(9, 2)") for kind in types]
    columns = ", ".join(f"NULL::{kind} AS c{i}" for i, kind in enumerate(types)) or "1"

    def call(null: int | None) -> str:
        arguments = (f"NULL::{kind}" if i == null else f"c{i}" for i, kind in enumerate(types))
        return f'SELECT "{overload.name}"({", ".join(arguments)}) FROM (SELECT {columns})'

    def folds(null: int) -> bool:
        plan = connection.execute("SELECT json_serialize_plan(?::VARCHAR)", [call(null)])
        plans = json.loads(plan.fetchone()[0]).get("plans")
        value = plans[0]["expressions"][0] if plans else {}
        return value.get("type") == "VALUE_CONSTANT" and bool(value["value"]["is_null"])

    try:
        bound = connection.execute(f"DESCRIBE {call(None)}").fetchone()[1]
    except duckdb.Error:  # A type is generic, or an argument must be a constant.
        return (
            overload if generic or overload.kind == "scalar" else overload._replace(result=UNKNOWN)
        )
    strict = bool(types) and "..." not in overload.parameters and all(map(folds, range(len(types))))
    result = UNKNOWN if overload.result == UNKNOWN else re.sub(r"\(\d+,\d+\)", "", bound)
    return overload._replace(result=overload.result if generic else result, strict=strict)


def duckdb_calls(tree: Any, in_subquery: bool = False) -> Iterator[tuple[str, bool]]:
    """The names that a serialized expression may call, each with whether a subquery holds it."""
    if isinstance(tree, dict):
        if "function_name" in tree:
            yield tree["function_name"].lower(), in_subquery
        if tree.get("column_names") == ["current_timestamp"]:
            yield "now", in_subquery
        in_subquery |= tree.get("class") == "SUBQUERY"
        tree = list(tree.values())
    if isinstance(tree, list):
        for part in tree:
            yield from duckdb_calls(part, in_subquery)


def duckdb() -> Catalog:
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    rows = connection.execute(
        """SELECT DISTINCT lower(function_name), function_type, parameter_types, varargs,
             return_type, stability, macro_definition
           FROM duckdb_functions() WHERE function_type <> 'pragma'"""
    ).fetchall()
    functions = defaultdict(list, {name: [Overload(name, "rows")] for name in DUCKDB_EXPANDED})
    macros: defaultdict[str, list[tuple[str, bool]]] = defaultdict(list)
    for name, kind, types, variadic, result, stability, body in rows:
        if kind == "macro":
            tree = connection.execute("SELECT json_serialize_sql(?::VARCHAR)", [f"SELECT {body}"])
            macros[name] += duckdb_calls(json.loads(tree.fetchall()[0][0])["statements"])
        elif kind in ("table", "table_macro"):
            volatility = "stable" if DUCKDB_READING_TABLES.fullmatch(name) else "volatile"
            volatility = "immutable" if DUCKDB_PURE_TABLES.fullmatch(name) else volatility
            functions[name].append(Overload(name, "table", volatility=volatility))
        elif kind == "window":  # The catalog does not say which parameters have defaults.
            functions[name].append(Overload(name, kind, result=UNKNOWN if types else result))
        else:
            overload = Overload(
                name,
                aggregate_kind(name) if kind == "aggregate" else kind,
                ";".join([*types, f"{variadic}..."] if variadic else types),
                UNKNOWN if DUCKDB_TYPED_BY_VALUE.fullmatch(name) else result or UNKNOWN,
                volatility=DUCKDB_VOLATILITY.get((name, len(types)), DUCKDB_STABILITY[stability]),
            )
            functions[name].append(duckdb_probe(connection, overload, types))

    def macro(name: str, callers: frozenset[str]) -> Overload:
        kinds, volatilities = ["scalar"], ["immutable"]
        for callee, in_subquery in macros[name]:
            called = functions.get(callee, [])
            if callee in macros and callee not in callers:
                called = [*called, macro(callee, callers | {callee})]
            kinds += [each.kind for each in called if each.kind != "table" and not in_subquery]
            volatilities += [each.volatility for each in called if each.kind != "table"]
            volatilities += ["stable"] * in_subquery
        kind, volatility = max(kinds, key=KINDS.index), max(volatilities, key=VOLATILITIES.index)
        return Overload(name, kind, volatility=volatility)

    overloads = [macro(name, frozenset([name])) for name in macros if name not in functions]
    overloads += [overload for each in functions.values() for overload in each]
    # It quotes these when it names a column after an expression.
    keywords = connection.execute("SELECT keyword_name FROM duckdb_keywords()").fetchall()
    overloads += [Overload(word, "keyword") for (word,) in keywords]
    return f"DuckDB {duckdb.__version__}", overloads


# Marked deterministic, though they raise an error on purpose or draw a random vector.
SPARK_VOLATILE = {"aes_encrypt", "assert_true", "raise_error"}
# The analyzer turns these into operators that multiply rows.
SPARK_ROWS = {"session_window", "window"}
SPARK_GROUPS = {"agg_funcs": "ordered", "window_funcs": "window", "generator_funcs": "rows"}
SPARK_MOST_ARGUMENTS = 8


def spark() -> Catalog:
    from harness.spark import session

    with session() as running:
        jvm: Any = running._jvm
        state: Any = running._jsparkSession.sessionState()
        registry, tables = state.functionRegistry(), state.tableFunctionRegistry()

        def listed(sequence: Any) -> list[Any]:
            return list(jvm.scala.jdk.javaapi.CollectionConverters.asJava(sequence))

        probe = SparkProbe(jvm, registry, listed)
        overloads = [probe.function(identifier) for identifier in listed(registry.listFunction())]
        names = {overload.name for overload in overloads}
        for identifier in listed(tables.listFunction()):
            if (name := identifier.funcName()) not in names:
                volatility = "immutable" if name == "range" else "volatile"
                overloads.append(Overload(name, "table", volatility=volatility))
        return f"Spark {running.version}", overloads


class SparkProbe:
    """Spark's registry holds no signatures, so this builds calls and asks the expressions."""

    def __init__(self, jvm: Any, registry: Any, listed: Callable[[Any], list[Any]]) -> None:
        self.jvm, self.registry, self.listed = jvm, registry, listed
        catalyst = jvm.org.apache.spark.sql.catalyst
        self.parse = catalyst.parser.CatalystSqlParser().parseExpression
        self.literal = catalyst.expressions.Literal
        self.current = catalyst.trees.TreePattern.CURRENT_LIKE()
        self.sequence = jvm.org.apache.spark.api.python.PythonUtils.toSeq
        self.load = jvm.java.lang.Class.forName
        # Some builders look at the types or values of their arguments.
        self.constants = [self.parse(text) for text in ("1", "'a'", "NULL", "TRUE")]

    def is_a(self, value: Any, name: str) -> bool:
        return bool(self.load(f"org.apache.spark.sql.{name}").isInstance(value))

    def build(self, identifier: Any, arguments: list[Any]) -> Any:
        with suppress(Exception):  # The function takes no such arguments.
            return self.registry.lookupFunction(identifier, self.sequence(arguments))

    def result(self, identifier: Any, call: Any, count: int) -> str:
        """The type of a call on unresolved columns, if it is the same whatever they are."""
        with suppress(Exception):  # It asks for the type of an argument.
            return str(call.dataType().catalogString())
        with suppress(Exception):  # It declares no input types.
            types = self.listed(call.inputTypes())[:count]
            fixed = ("types.DataType", "internal.types.AbstractStringType")
            if all(any(self.is_a(kind, name) for name in fixed) for kind in types):
                values = [self.literal.default(kind.defaultConcreteType()) for kind in types]
                result = str(self.build(identifier, values).dataType().catalogString())
                return result if result in ("string", "boolean") else UNKNOWN
        return UNKNOWN

    def function(self, identifier: Any) -> Overload:
        name = identifier.funcName().lower()
        info = self.registry.lookupFunction(identifier).get()
        calls, results = [], set()
        column = self.parse("c")
        for count in range(SPARK_MOST_ARGUMENTS + 1):
            if call := self.build(identifier, [column] * count):
                results.add(self.result(identifier, call, count))
            else:
                built = (self.build(identifier, [value] * count) for value in self.constants)
                if not (call := next(filter(None, built), None)):
                    continue
                results.add(UNKNOWN)
            calls.append((count, call))

        def any_is(trait: str) -> bool:
            return any(self.is_a(call, f"catalyst.expressions.{trait}") for _, call in calls)

        kind = SPARK_GROUPS.get(info.getGroup(), "scalar")
        if name in SPARK_ROWS or any_is("Generator"):
            kind = "rows"
        elif any_is("WindowFunction"):
            kind = "window"
        elif kind == "ordered" or any_is("aggregate.AggregateFunction"):
            kind = aggregate_kind(name)

        if name in SPARK_VOLATILE or not all(call.deterministic() for _, call in calls):
            volatility = "volatile"
        elif (
            not calls
            or any_is("TimeZoneAwareExpression")
            or any(call.containsPattern(self.current) for _, call in calls)
            or (kind == "scalar" and info.getGroup() in ("datetime_funcs", "misc_funcs"))
        ):
            volatility = "stable"
        else:
            volatility = "immutable"

        # Only the arguments that become children are known to pass a NULL on.
        strict = bool(calls) and all(
            0 < count <= call.children().size() and call.nullIntolerant() for count, call in calls
        )
        result = results.pop() if len(results) == 1 and kind != "rows" else UNKNOWN
        # The fields of a structure may be named or typed by the arguments.
        result = UNKNOWN if "<" in result or result == "void" else result
        return Overload(name, kind, UNKNOWN, result, strict, volatility)


ENGINES = {
    "postgres": (postgres, "psycopg"),
    "duckdb": (duckdb, "duckdb"),
    "spark": (spark, "pyspark"),
}


def text(engine: str, overloads: list[Overload]) -> str:
    lines = {each.line() for each in overloads if re.fullmatch(r"[a-z_][a-z0-9_]*", each.name)}
    return "\n".join([f"# version 1: {engine}", *sorted(lines, key=str.encode), ""])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--engines", nargs="+", choices=list(ENGINES), default=list(ENGINES))
    parser.add_argument("--check", action="store_true", help="fail if a file is not current")
    options = parser.parse_args()
    environment.enter(*(ENGINES[name][1] for name in options.engines))
    stale = []
    for name in options.engines:
        path, current = FOLDER / f"{name}.tsv", text(*ENGINES[name][0]())
        if not options.check:
            path.write_text(current)
        elif path.read_text() != current:
            stale.append(path.name)
    if stale:
        sys.exit(f"not current: {', '.join(stale)}; run scripts/write_functions.py")


if __name__ == "__main__":
    main()
