#!/usr/bin/env bash
# Usage: fuzz/run.sh SECONDS [TARGET...]
# Runs each fuzz target for that long, from seeds that are taken from the tests. Needs cargo-fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=$1
shift
mkdir -p fuzz/corpus/{query,ddl,rules}

split -a 4 -l 1 tests/binder/queries.sql fuzz/corpus/query/seed-a
split -a 4 -l 1 tests/binder/meanings.sql fuzz/corpus/query/seed-b
sed -i -E 's/^(postgres|duckdb|spark): //' fuzz/corpus/query/seed-a*
for script in schema pg_dump duckdb_export spark_show migration; do
    split -a 4 -l 60 "tests/binder/$script.sql" "fuzz/corpus/ddl/seed-$script"
done
cat rules/*.rules | awk -v RS= '{ file = "fuzz/corpus/rules/seed-" NR; print "(format 1)\n" $0 > file; close(file) }'

# The words that the readers look for.
grep -rhoE '"[A-Za-z_][A-Za-z_ -]{1,24}"' src/sql/{bind,parse,schema} | sort -u >fuzz/corpus/words

# Stable Rust has coverage guidance but no sanitizers, which safe code does not need.
for target in ${@:-query ddl rules}; do
    RUSTC_BOOTSTRAP=1 cargo fuzz run -s none --codegen-units 16 "$target" -- \
        -max_total_time="$seconds" -max_len=2048 -timeout=60 -dict=fuzz/corpus/words
done
