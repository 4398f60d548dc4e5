"""What materialized views cost the optimizer if they do not apply, and save DuckDB if they do."""

import json
import statistics
import tempfile
import time
from random import Random
from typing import Any

import duckdb
from harness import binary, duck, rows
from harness.workloads import Workload

from .common import Options, machine, optimize, table

TPCDS = Workload("tpcds")
IDLE_VIEWS, ROUNDS = 1000, 7
SALES = "store_sales JOIN date_dim ON ss_sold_date_sk = d_date_sk"
VIEWS = {
    "brand_months": f"""SELECT d_year, d_moy, i_brand_id, i_brand, i_manufact_id, i_manager_id,
          i_category_id, i_category, sum(ss_ext_sales_price) AS sales
        FROM {SALES} JOIN item ON ss_item_sk = i_item_sk WHERE d_moy >= 11 GROUP BY ALL""",
    "store_days": f"""SELECT d_year, d_week_seq, d_day_name, ss_store_sk,
          sum(ss_sales_price) AS sales
        FROM {SALES} GROUP BY ALL""",
    "store_traffic": """SELECT hd_dep_count, hd_vehicle_count, t_hour, t_minute, ss_store_sk,
          count(*) AS visits
        FROM store_sales JOIN household_demographics ON ss_hdemo_sk = hd_demo_sk
        JOIN time_dim ON ss_sold_time_sk = t_time_sk GROUP BY ALL""",
    "stock_months": """SELECT d_month_seq, inv_item_sk, sum(inv_quantity_on_hand) AS total,
          count(inv_quantity_on_hand) AS counted
        FROM inventory JOIN date_dim ON inv_date_sk = d_date_sk GROUP BY ALL""",
    "by_quantity": """SELECT ss_quantity, count(*) AS sales, sum(ss_net_paid) AS paid,
          count(ss_net_paid) AS with_paid, sum(ss_ext_discount_amt) AS discount,
          count(ss_ext_discount_amt) AS with_discount
        FROM store_sales GROUP BY ALL""",
}
FACTS = {"store_sales": "ss", "catalog_sales": "cs", "web_sales": "ws"}


def _idle_views() -> str:
    """Views of the tables that the queries read most, but of other columns or other rows."""
    random, columns = (
        Random(0),
        {it.name: [name for name, _ in it.columns] for it in TPCDS.tables()},
    )
    views = []
    for number in range(IDLE_VIEWS):
        fact, prefix = random.choice(list(FACTS.items()))
        keys = ", ".join(random.sample([it for it in columns[fact] if it.endswith("_sk")], 2))
        dated = f"{fact} JOIN date_dim ON {prefix}_sold_date_sk = d_date_sk"
        total = f"sum({random.choice(columns[fact][-10:])}) AS total"
        other = random.choice(list(columns))
        never = 3000 + number
        queries = [
            f"SELECT {keys}, {total} FROM {fact} WHERE {prefix}_quantity = {never} GROUP BY 1, 2",
            f"SELECT {keys}, d_moy, {total} FROM {dated} WHERE d_year = {never} GROUP BY 1, 2, 3",
            f"SELECT * FROM {dated} WHERE d_year = {never}",
            f"SELECT * FROM {other} WHERE {columns[other][0]} = {-never}",
        ]
        views.append(f"CREATE MATERIALIZED VIEW idle_{number} AS {queries[number % 4]};\n")
    return "".join(views)


def _overhead(queries: dict[str, str], engine: str) -> list[str]:
    def times(*options: str) -> dict[str, float]:
        arguments = ("--dialect", "duckdb", "--engine", engine, *options)
        answers = optimize(TPCDS, queries, *arguments, rounds=ROUNDS, more_ddl=_idle_views())
        assert not any(answer.get("views") for answer in answers)
        return {name: min(it["ms"] for it in answers if it["id"] == name) for name in queries}

    usual, offered = times(), times("--use-views")
    ratios = {name: offered[name] / usual[name] for name in queries}
    worst = max(ratios, key=lambda name: ratios[name])
    medians = [f"{statistics.median(it.values()):.2f}" for it in (usual, offered, ratios)]
    return [f"`--engine {engine}`", *medians, f"{ratios[worst]:.2f} ({worst})"]


def _timed(database: duckdb.DuckDBPyConnection, sql: str, runs: int) -> tuple[float, rows.Rows]:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = database.execute(sql).fetchall()
        times.append(time.perf_counter() - start)
    return 1000 * min(times), result


def _answers(queries: dict[str, str], sizes: dict[str, Any]) -> list[dict[str, Any]]:
    views = "".join(f"CREATE MATERIALIZED VIEW {name} AS {sql};\n" for name, sql in VIEWS.items())
    ddl, known = TPCDS.schema.read_text() + views, json.loads(TPCDS.statistics.read_text())
    cases = [{"id": name, "ddl": ddl, "query": sql} for name, sql in queries.items()]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump({"tables": known["tables"] | sizes}, file)
        file.flush()
        return binary.batch(
            "optimize", cases, "--dialect", "duckdb", "--use-views", "--stats", file.name
        )


def _gains(queries: dict[str, str], options: Options) -> tuple[list[list[str]], list[str]]:
    lines, wrong, sizes = [], [], {}
    with duck.connect(TPCDS, options.scale) as database:
        for name, sql in VIEWS.items():
            stored = database.execute(f"CREATE TEMPORARY TABLE {name} AS {sql}").fetchall()
            sizes[name] = {"rows": stored[0][0]}
        for answer in (it for it in _answers(queries, sizes) if it.get("views")):
            query = queries[answer["id"]]
            before, _ = _timed(database, query, options.runs)
            after, actual = _timed(database, answer["sql"], options.runs)
            if found := rows.difference(
                query, actual, lambda sql: database.execute(sql).fetchall()
            ):
                wrong.append(f"{answer['id']}: {found}")
            times = [f"{before:.1f}", f"{after:.1f}", f"{before / after:.1f}"]
            lines.append([answer["id"], ", ".join(f"`{it}`" for it in answer["views"]), *times])
    return lines, wrong


def report(options: Options) -> tuple[str, list[str]]:
    queries = options.queries(TPCDS)
    lines, wrong = _gains(queries, options)
    print(*wrong, sep="\n")
    parts = [table(["Query", "View", "Original, ms", "Rewritten, ms", "Times as fast"], lines)]
    if not options.check:
        header = [
            f"With {IDLE_VIEWS:,} idle views",
            "Usual, ms",
            "With them",
            "Median ratio",
            "Worst",
        ]
        parts.append(table(header, [_overhead(queries, engine) for engine in ("none", "duckdb")]))
    method = f"DuckDB {duckdb.__version__}, scale factor {options.scale:g}"
    method += f", the fastest of {options.runs} runs. Measured on {machine()}."
    return "\n\n".join([*parts, method]), wrong
