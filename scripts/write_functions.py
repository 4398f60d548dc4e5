#!/usr/bin/env python3
"""Writes each engine's built-in functions, from its own catalog, to src/sql/dialect/ENGINE.tsv.

The first line gives the version of the format and of the engine. Each other line is an overload.
They are sorted bytewise, and their fields are separated by tabs:

    name        in lower case
    kind        scalar, aggregate, ordered (an aggregate that may depend on the order of its rows),
                window, rows (gives rows in a select list) or table (stands only in FROM);
                or keyword, for a word that is no function (of MySQL only the reserved ones)
    parameters  the engine's type names joined by `;`, with `?` after one that has a default and
                `...` after the element type of a variadic one; `*` if they are not known
    result      a type name, `*` if it is not known, or columns as `name type` joined by `;`
                (a lone named column is followed by `;`)
    strictness  `strict` if any NULL argument is known to give NULL, else `-`
    volatility  immutable, stable or volatile

A system table is listed as a table function named `schema.table`, or `.table` if it has no schema.
"""

import argparse
import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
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
    | stddev(_pop|_samp)? | (try_)?(avg|sum) | var_(pop|samp) | total | variance""",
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


def system_tables(columns: Iterable[Any]) -> list[Overload]:
    """From each column's table, name and type, in order."""
    tables = defaultdict(list)
    for table, name, kind in columns:
        tables[table.lower()].append(f"{name} {kind}")
    return [
        Overload(name, "table", result=";".join(own) + ";" * (len(own) == 1), volatility="stable")
        for name, own in tables.items()
    ]


PG_TABLES = """
SELECT relnamespace::regnamespace || '.' || relname, attname,
  CASE WHEN typtype = 'd' OR atttypmod <> -1 THEN '*' ELSE format_type(atttypid, NULL) END
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
WHERE relnamespace::regnamespace::text IN ('pg_catalog', 'information_schema')
  AND relkind IN ('r', 'v') AND attnum > 0
ORDER BY attnum
"""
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
        overloads = system_tables(connection.execute(PG_TABLES))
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
DUCKDB_TABLES = """
SELECT if(schema_name = 'main', '', schema_name) || '.' || table_name, column_name,
  if(data_type SIMILAR TO '[A-Z]+' AND data_type <> 'NULL', data_type, '*')
FROM duckdb_columns() WHERE database_name = 'system' ORDER BY column_index
"""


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
            result = UNKNOWN
            if name in ("json_each", "json_tree"):
                columns = connection.execute(f"DESCRIBE FROM {name}('1')").fetchall()
                result = ";".join(f"{column[0]} {column[1]}" for column in columns)
            functions[name].append(Overload(name, "table", result=result, volatility=volatility))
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
    overloads += system_tables(connection.execute(DUCKDB_TABLES).fetchall())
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


# Operands that between them take a function down its branches. MySQL reads the same text.
SAMPLES = ["0", "1", "-2.5e0", "''", "'a'", "'2020-03-04'", "'[1]'", "'$'", "x'41'"]
# Calls with more operands are not tried on values.
MOST_SAMPLED = 3
# The value of a call, or an exception that stands for the engine's error.
Evaluate = Callable[[Sequence[str]], object]


def outcomes(evaluate: Evaluate, count: int, null: int | None = None) -> Iterator[object]:
    """What the calls on samples give that do not fail. One operand may be held at NULL."""
    for operands in product(*(["NULL"] if at == null else SAMPLES for at in range(count))):
        if not isinstance(value := evaluate(operands), Exception):
            yield value


def is_strict(evaluate: Evaluate, count: int) -> bool:
    """Whether a function gives a value on some samples, but never if one of them is NULL."""

    def gives_value(null: int | None) -> bool:
        return any(value is not None for value in outcomes(evaluate, count, null))

    sampled = 0 < count <= MOST_SAMPLED
    return sampled and gives_value(None) and not any(map(gives_value, range(count)))


def untyped(count: int, variadic: bool = False) -> str:
    return ";".join(["any"] * count + ["any..."] * variadic)


# They read the clock for 'now' and the time zone for 'localtime', or else the build.
SQLITE_STABLE = re.compile(
    r"current_\w+|date|datetime|julianday|strftime|time|timediff|unixepoch"
    r"|sqlite_(compileoption_\w+|source_id|version)"
)
# It sees how its operand was computed.
SQLITE_VOLATILE = {"subtype"}
# An operand's value chooses the storage class of the result.
SQLITE_TYPED_BY_VALUE = re.compile(r"jsonb?_extract|unixepoch")
SQLITE_CLASSES = {int: "integer", float: "real", str: "text", bytes: "blob"}


def sqlite() -> Catalog:
    import apsw

    connection = apsw.Connection(":memory:")

    def value(sql: str) -> object:
        try:
            return connection.execute(sql).fetchall()[0][0]
        except (apsw.Error, UnicodeDecodeError) as error:
            return error

    def overload(name: str, kind: str, count: int, flags: int) -> Overload:
        def evaluate(operands: Sequence[str]) -> object:
            over = " OVER ()" if kind == "window" else ""
            return value(f'SELECT "{name}"({", ".join(operands)}){over}')

        if kind == "s":
            kind = "scalar"
        else:
            needs_over = "misuse of window" in str(evaluate(["1"] * count))
            kind = "window" if needs_over else aggregate_kind(name)
        is_pure = kind != "scalar" or flags & apsw.SQLITE_DETERMINISTIC
        volatility = "immutable" if is_pure and name not in SQLITE_VOLATILE else "volatile"
        volatility = "stable" if SQLITE_STABLE.fullmatch(name) else volatility
        # -1 stands for any number of operands, -3 for at least one, -4 for at least two.
        least = count if count >= 0 else max(-count - 2, 0)
        found = Overload(name, kind, untyped(least, count < 0), volatility=volatility)
        if volatility == "volatile" or least > MOST_SAMPLED:
            return found
        counts = range(least, MOST_SAMPLED + 1) if count < 0 else [count]
        classes = {type(each) for n in counts for each in outcomes(evaluate, n) if each is not None}
        if len(classes) == 1 and not SQLITE_TYPED_BY_VALUE.fullmatch(name):
            found = found._replace(result=SQLITE_CLASSES[classes.pop()])
        return found._replace(strict=is_strict(evaluate, count))

    listed = "SELECT DISTINCT name, type, narg, flags FROM pragma_function_list WHERE builtin"
    rows: list[Any] = connection.execute(listed).fetchall()
    overloads = [overload(*row) for row in rows]
    for name in ("json_each", "json_tree", "jsonb_each", "jsonb_tree"):
        columns = connection.execute("SELECT name FROM pragma_table_info(?)", [name])
        result = ";".join(f"{column} blob" for (column,) in columns)
        overloads.append(Overload(name, "table", "any;any?", result))
    columns = connection.execute("SELECT name, lower(type) FROM pragma_table_info('sqlite_schema')")
    listing = product([".sqlite_master", ".sqlite_schema"], columns)
    overloads += system_tables((table, *column) for table, column in listing)
    overloads += [Overload(word.lower(), "keyword") for word in apsw.keywords]
    return f"SQLite {apsw.sqlite_lib_version()}", overloads


MYSQL_TOPICS = """
SELECT lower(t.name), c.name FROM mysql.help_topic t JOIN mysql.help_category c
  USING (help_category_id)
WHERE c.name REGEXP 'Function|Comparison|GTID|XML' AND c.name NOT REGEXP 'Internal|Loadable|Enterp'
"""
# The help tables mention these only within another's topic.
MYSQL_SYNONYMS = [
    "sha",
    "point",
    "linestring",
    "polygon",
    "st_geometryfromtext",
    "st_aswkt",
    "st_aswkb",
]
# Their operands are set apart by words, or include a unit or a type.
MYSQL_SYNTAX = {"date_add", "date_sub", "extract", "get_format", "json_value", "position"}
MYSQL_SYNTAX |= {"timestampadd", "timestampdiff"}
# These are operators, or name a column and do not take its value.
MYSQL_GRAMMAR = {"binary", "case", "default", "in", "values"}
# No catalog gives a function's volatility.
MYSQL_VOLATILE = re.compile(
    r"""benchmark | found_rows | \w+_locks? | last_insert_id | load_file | rand | random_bytes
    | row_count | sleep | sysdate | uuid(_short)? | \w+_pos_wait | wait_for_\w+ | ps_\w+
    | charset | coercibility | collation | name_const | json_storage_\w+""",
    re.VERBOSE,
)
# They read the clock, the time zone, the session or a setting such as the names of months.
MYSQL_STABLE = re.compile(
    r"""aes_\w+ | connection_id | convert_tz | cur(date|time) | current_\w+ | database | schema
    | from_unixtime | unix_timestamp | localtime(stamp)? | now | utc_\w+ | (\w+_)?user
    | (icu_)?version | roles_graphml | statement_digest\w* | validate_password_strength""",
    re.VERBOSE,
)
# The value of a constant argument, such as a format, chooses the type of the result.
MYSQL_TYPED_BY_VALUE = {"from_unixtime", "str_to_date"}
MYSQL_COLUMNS = ["INT", "BIGINT UNSIGNED", "DECIMAL(9, 2)", "DOUBLE", "DATE", "DATETIME(3)", "TIME"]
MYSQL_COLUMNS += ["VARCHAR(9)", "VARCHAR(9) COLLATE utf8mb4_bin", "VARBINARY(9)", "JSON", "POINT"]
# A function that takes so many operands takes any number.
MYSQL_MANY = 7


def mysql() -> Catalog:
    import pymysql
    from harness.mysql import connect, server, type_name
    from pymysql.constants import FLAG

    def run(sql: str) -> Any:
        try:
            cursor.execute(sql)
        except (pymysql.Error, UnicodeDecodeError) as error:
            return error
        return cursor.fetchall()

    def result(call: str) -> str | None:
        """The type of a call on no rows, if it is accepted."""
        if isinstance(run(f"SELECT {call} FROM probe LIMIT 0"), Exception):
            return None
        field, name = cursor._result.fields[0], type_name(cursor.description[0])
        if name == "integer":
            return "bigint unsigned" if field.flags & FLAG.UNSIGNED else "bigint"
        if name == "string" and field.charsetnr == default_collation:
            return "text"
        return name if name in ("date", "double", "json") else UNKNOWN

    def function(name: str, category: str) -> Iterator[Overload]:
        kind = "window" if category.startswith("Window") else "scalar"
        if category.startswith("Aggregate") or name == "st_collect":
            kind = aggregate_kind(name)
        volatility = "stable" if MYSQL_STABLE.fullmatch(name) else "immutable"
        volatility = "volatile" if MYSQL_VOLATILE.fullmatch(name) else volatility
        if name in MYSQL_SYNTAX or kind == "window":
            yield Overload(name, kind)
            return

        def call(operands: Sequence[str]) -> str:
            return f"{name}({', '.join(operands)})"

        def evaluate(operands: Sequence[str]) -> object:
            """A NULL may count otherwise in a column, so each type of column is tried too."""
            typed = [[column if it == "NULL" else it for it in operands] for column in columns]
            found = [run(f"SELECT {call(operands)}")]
            found += [run(f"SELECT {call(it)} FROM probe") for it in typed if "NULL" in operands]
            values = [rows[0][0] for rows in found if not isinstance(rows, Exception)]
            return next((it for it in values if it is not None), None) if values else found[0]

        def results(count: int) -> set[str]:
            """For each type of the first operand, with each type of the others."""
            lists = {(a, *[b] * (count - 1))[:count] for a in columns for b in columns}
            return {found for operands in lists if (found := result(call(operands)))}

        def takes(count: int) -> bool:
            found = run(f"PREPARE probe FROM 'SELECT {call(['1'] * count)}'")
            # A syntax error, no such function, or a wrong number of operands.
            return not isinstance(found, Exception) or found.args[0] not in (1064, 1305, 1630, 1582)

        counts = [count for count in range(MYSQL_MANY + 2) if takes(count)]
        is_variadic = any(count >= MYSQL_MANY for count in counts)
        for count in counts[:1] if is_variadic else counts:
            types = set().union(*map(results, counts[:3] if is_variadic else [count]))
            is_sure = len(types) == 1 and name not in MYSQL_TYPED_BY_VALUE
            is_sampled = kind == "scalar" and volatility != "volatile" and not is_variadic
            yield Overload(
                name,
                kind,
                untyped(count, is_variadic),
                types.pop() if is_sure else UNKNOWN,
                is_sampled and is_strict(evaluate, count),
                volatility,
            )

    with server() as socket, connect(socket) as connection:
        cursor: Any = connection.cursor()
        topics = [*run(MYSQL_TOPICS), *((name, "") for name in MYSQL_SYNONYMS)]
        names = {re.sub(r" function$|\(\)$", "", name): category for name, category in topics}
        reserved = run("SELECT lower(word) FROM information_schema.keywords WHERE reserved")
        system_columns = run(
            "SELECT concat(table_schema, '.', table_name), column_name, '*'"
            " FROM information_schema.columns WHERE table_schema = 'information_schema'"
            " ORDER BY ordinal_position"
        )
        ((version, default_collation),) = run(
            "SELECT version(), id FROM information_schema.collations"
            " WHERE collation_name = @@collation_server"
        )
        columns = [f"c{at}" for at in range(len(MYSQL_COLUMNS))]
        declared = ", ".join(map(" ".join, zip(columns, MYSQL_COLUMNS, strict=True)))
        # With no character set for results, each column tells its own collation.
        for setup in ("CREATE DATABASE probe", "USE probe", "SET character_set_results = NULL"):
            cursor.execute(setup)
        cursor.execute(f"CREATE TABLE probe ({declared})")
        cursor.execute("INSERT INTO probe VALUES ()")
        overloads = [
            overload
            for name, category in names.items()
            if name.isidentifier() and name not in MYSQL_GRAMMAR
            for overload in function(name, category)
        ]
    overloads += system_tables(system_columns)
    overloads += [Overload(word, "keyword") for (word,) in reserved]
    return f"MySQL {version.rpartition('.')[0]}", overloads


ENGINES = {
    "postgres": (postgres, "psycopg"),
    "duckdb": (duckdb, "duckdb"),
    "spark": (spark, "pyspark"),
    "mysql": (mysql, "pymysql"),
    "sqlite": (sqlite, "apsw"),
}


def text(engine: str, overloads: list[Overload]) -> str:
    lines = {
        each.line()
        for each in overloads
        if re.fullmatch(r"([a-z_]*\.)?[a-z_][a-z0-9_]*", each.name)
    }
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
