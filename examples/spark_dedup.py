"""Deduplicates a query log on Spark: queries that give the same result count as one.

    pip install . pyspark
    python examples/spark_dedup.py [--schema SCHEMA.sql --log QUERIES.txt]

The log holds one query a line. Without one, a small log is made up.
"""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import isoplan
from pyspark.sql import SparkSession

DDL = """
CREATE TABLE dept (id INT PRIMARY KEY, name VARCHAR NOT NULL);
CREATE TABLE emp (id INT PRIMARY KEY, dept INT NOT NULL REFERENCES dept (id), salary INT);
"""
# Two questions, each asked in three ways.
TEMPLATES = [
    "SELECT id FROM emp WHERE salary > {n} AND dept = 7",
    "SELECT e.id FROM (SELECT * FROM emp WHERE 7 = dept) e WHERE {n} < e.salary",
    "SELECT id FROM emp WHERE NOT (salary <= {n} OR dept <> 7)",
    "SELECT d.name FROM emp e JOIN dept d ON e.dept = d.id WHERE e.salary = {n}",
    "SELECT name FROM dept, emp WHERE salary = {n} AND dept.id = emp.dept",
    "WITH p AS (SELECT dept FROM emp WHERE salary = {n}) SELECT name FROM p JOIN dept ON id = dept",
]

# How often a result was asked for, and the shortest query that gives it.
Group = tuple[int, str]


def fingerprints(schema: isoplan.Schema, queries: Iterable[str]) -> Iterator[tuple[str, Group]]:
    for query in queries:
        try:
            yield isoplan.fingerprint(query, schema), (1, query)
        except isoplan.Error:
            # A query that cannot be read equals only its own text.
            yield f"text:{query}", (1, query)


def merge(a: Group, b: Group) -> Group:
    return a[0] + b[0], min(a[1], b[1], key=lambda query: (len(query), query))


def main() -> None:
    parser = argparse.ArgumentParser(description="Deduplicates a query log on Spark.")
    parser.add_argument("--schema", type=Path, help="a file of CREATE TABLE statements")
    parser.add_argument("--log", help="a file or folder that Spark can read, one query a line")
    parser.add_argument("--master", default="local[4]")
    options = parser.parse_args()
    if (options.schema is None) != (options.log is None):
        parser.error("--schema and --log go together")

    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    builder = SparkSession.builder.master(options.master).appName("isoplan dedup")
    with builder.config("spark.ui.enabled", "false").getOrCreate() as spark:
        context = spark.sparkContext
        schema = isoplan.Schema(options.schema.read_text() if options.schema else DDL)
        if options.log:
            log = context.textFile(options.log).filter(lambda line: bool(line.strip()))
        else:
            log = context.parallelize([t.format(n=n) for t in TEMPLATES for n in range(100)], 8)
        # The closure carries the pickled schema to the workers.
        keyed = log.mapPartitions(lambda queries: fingerprints(schema, queries))
        groups = keyed.reduceByKey(merge).values().cache()
        print(f"{log.count()} queries, {groups.count()} distinct")
        for count, query in groups.takeOrdered(5, key=lambda group: (-group[0], group[1])):
            print(f"{count:6}  {query}")


if __name__ == "__main__":
    main()
