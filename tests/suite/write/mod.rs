//! The SQL writer on the corpus: whatever binds is written, and reads back.

use isoplan::sql::{Dialect, Schema, bind, write};

use crate::corpus::{Corpus, SETS, WORKLOADS};

/// What goes wrong when `sql` is written and read back in a dialect.
fn fault(sql: &str, schema: &Schema, dialect: Dialect) -> Option<String> {
    let plan = bind(sql, schema, Dialect::Generic).ok()?;
    let written = match write(&plan, dialect) {
        Ok(written) => written,
        Err(isoplan::Error::Unsupported(..)) if dialect != Dialect::Generic => return None,
        Err(error) => return Some(format!("{error}: {sql}")),
    };
    let back = match bind(&written, schema, dialect) {
        Ok(back) => back,
        Err(error) => return Some(format!("{dialect}: {error}: {written}")),
    };
    let same_names = (plan.output().iter().zip(back.output()))
        .all(|(old, new)| old.name.is_empty() || old.name == new.name);
    let same_types = dialect != Dialect::Generic || plan.row_type() == back.row_type();
    (!same_names || !same_types).then(|| {
        format!("{dialect}: {} became {}: {written}", plan.schema_string(), back.schema_string())
    })
}

#[test]
fn corpus_queries_read_back_with_their_names_and_types() {
    let Some(corpus) = Corpus::find() else { return };
    let mut faults = Vec::new();
    for pair in SETS.iter().flat_map(|set| corpus.pairs(set)) {
        faults.extend(fault(&pair.right, &pair.schema, Dialect::Generic));
    }
    for (schema, queries) in WORKLOADS.map(|name| corpus.workload(name)) {
        for (_, sql) in queries {
            faults.extend(Dialect::ALL.iter().filter_map(|&dialect| fault(&sql, &schema, dialect)));
        }
    }
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n\n"));
}
