//! Any text is either refused or read as a schema whose constraints name columns that exist.
#![no_main]

use isoplan::sql::{Dialect, Schema};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let dialect = Dialect::ALL[text.len() % Dialect::ALL.len()];
    let Ok(schema) = Schema::from_ddl(text, dialect) else { return };
    for table in schema.tables() {
        let foreign = table.foreign_keys.iter().map(|key| &key.columns);
        for key in table.unique.iter().chain(foreign) {
            assert!(!key.is_empty() && key.iter().all(|at| *at < table.columns.len()));
        }
        assert!(table.foreign_keys.iter().all(|key| key.columns.len() == key.referenced.len()));
    }
});
