"""Spark in local mode. It installs a Java runtime if there is none."""

import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from . import debian
from .workloads import Workload


@contextmanager
def session(workers: int = 1) -> Iterator[SparkSession]:
    """A quiet session in ANSI mode and UTC, which listens on the loopback interface only."""
    if not shutil.which("java"):
        debian.install("default-jre-headless")
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with tempfile.TemporaryDirectory(prefix="isoplan-") as folder:
        builder = SparkSession.Builder().master(f"local[{workers}]")
        for key, value in {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": "4g",
            "spark.log.level": "OFF",
            "spark.sql.ansi.enabled": "true",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": str(workers),
            "spark.sql.warehouse.dir": folder,
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }.items():
            builder = builder.config(key, value)
        spark = builder.getOrCreate()
        # It would print a Java stack trace for each query that Spark refuses.
        PySparkLogger.getLogger("SQLQueryContextLogger").setLevel(logging.CRITICAL)
        try:
            yield spark
        finally:
            spark.stop()


def load(spark: SparkSession, workload: Workload, scale: float) -> None:
    """Makes each of the workload's tables a temporary view."""
    folder = workload.parquet(scale)
    for table in workload.tables():
        rows = spark.read.parquet(str(folder / f"{table.name}.parquet"))
        rows.createOrReplaceTempView(table.name)
