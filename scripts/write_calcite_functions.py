#!/usr/bin/env python3
"""Lists the operators of Flink and of the Calcite that it holds, for the reader of their plans.
Needs a JDK, and Flink's `lib` folder, as in the `apache-flink-libraries` package."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path
from zipfile import ZipFile

TARGET = Path(__file__).parent.parent / "src/plan/explain/calcite/functions.tsv"
PROGRAM = """
import org.apache.calcite.sql.SqlOperator;
import org.apache.flink.table.functions.BuiltInFunctionDefinition;

public class Operators {
    public static void main(String[] tables) throws Exception {
        for (var table : tables) {
            for (var field : Class.forName(table).getFields()) {
                Object value = field.get(null);
                if (value instanceof SqlOperator it) {
                    print(it.getName(), it.isDeterministic() && !it.isDynamicFunction());
                } else if (value instanceof BuiltInFunctionDefinition it) {
                    print(it.getName(), it.isDeterministic());
                }
            }
        }
        for (var method : org.apache.calcite.runtime.SpatialTypeFunctions.class.getMethods()) {
            if (method.getName().startsWith("ST_")) print(method.getName(), true);
        }
    }

    static void print(String name, boolean stable) {
        System.out.println(name + "\\t" + stable);
    }
}
"""
TABLES = [
    "org.apache.calcite.sql.fun.SqlStdOperatorTable",
    "org.apache.calcite.sql.fun.SqlLibraryOperators",
    "org.apache.calcite.sql.fun.SqlInternalOperators",
    "org.apache.flink.table.planner.functions.sql.FlinkSqlOperatorTable",
    "org.apache.flink.table.functions.BuiltInFunctionDefinitions",
]
# Flink declares these for each query, since they vary by row in a stream.
CLOCKS = ["CURRENT_ROW_TIMESTAMP", "NOW"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lib", type=Path)
    jars = sorted(parser.parse_args().lib.glob("*.jar"))
    with tempfile.TemporaryDirectory() as folder:
        loader = next(jar for jar in jars if "planner-loader" in jar.name)
        planner = ZipFile(loader).extract("flink-table-planner.jar", folder)
        source = Path(folder, "Operators.java")
        source.write_text(PROGRAM)
        path = os.pathsep.join([*map(str, jars), planner])
        listing = subprocess.check_output(["java", "-cp", path, source, *TABLES], text=True)
    rows = [line.split("\t") for line in listing.splitlines()]
    varying = {*CLOCKS, *(name.upper() for name, stable in rows if stable == "false")}
    names = sorted({name.upper() for name, _ in rows if name} | varying)
    lines = (f"{name}\t{'varies' if name in varying else 'stable'}\n" for name in names)
    TARGET.write_text("".join(lines))


if __name__ == "__main__":
    main()
