//! Any text is either refused or bound to a valid plan, in every dialect.
#![no_main]

use std::sync::LazyLock;

use isoplan::sql::{self, Dialect, Schema};

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    Schema::from_ddl(include_str!("../../tests/binder/schema.sql"), Dialect::Postgres).unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = sql::decode(bytes) else { return };
    let dialect = Dialect::ALL[bytes.len() % Dialect::ALL.len()];
    for plan in sql::bind_all(&text, &*SCHEMA, dialect).into_iter().flatten() {
        plan.validate().unwrap();
    }
});
