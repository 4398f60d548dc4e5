//! What each kind of statement does to a schema.

use super::draft::Draft;
use super::label::Trust;
use super::overloads::Form;
use super::reader::Reader;
use super::search::SearchPath;
use super::storage::Defaults;
use super::table::{Options, create_virtual_table};
use super::types::Domain;
use super::{Names, Path, Schema};
use crate::Result;
use crate::sql::Dialect;
use crate::sql::dialect::spec::Tables;
use crate::sql::names::unsupported;
use crate::tree::Origin;

/// The words that start statements which may call a routine.
const CALLING: &[&str] =
    &["CALL", "DELETE", "INSERT", "MERGE", "SELECT", "UPDATE", "VALUES", "WITH"];

/// The words that start statements which change no table's definition.
const SKIPPED: &[&str] = &[
    "ANALYZE",
    "ATTACH",
    "CACHE",
    "CHECKPOINT",
    "CLUSTER",
    "COMMENT",
    "COPY",
    "DEALLOCATE",
    "DESCRIBE",
    "FLUSH",
    "GO",
    "GRANT",
    "INSTALL",
    "LOAD",
    "LOCK",
    "MSCK",
    "NOTIFY",
    "OPTIMIZE",
    "PRAGMA",
    "REFRESH",
    "REINDEX",
    "RESET",
    "REVOKE",
    "SECURITY",
    "SET",
    "SHOW",
    "START",
    "TRUNCATE",
    "UNLOCK",
    "USE",
    "VACUUM",
];

/// The objects whose creation changes no query's result.
const SKIPPED_OBJECTS: &[&str] = &[
    "ACCESS",
    "CAST",
    "CATALOG",
    "COLLATION",
    "CONSTRAINT",
    "CONVERSION",
    "DATA",
    "DATABASE",
    "DEFAULT",
    "EVENT",
    "EXTENSION",
    "FULLTEXT",
    "GROUP",
    "LANGUAGE",
    "NAMESPACE",
    "OPERATOR",
    "POLICY",
    "PROCEDURAL",
    "PUBLICATION",
    "ROLE",
    "SCHEMA",
    "SECRET",
    "SEQUENCE",
    "SERVER",
    "SPATIAL",
    "STATISTICS",
    "SUBSCRIPTION",
    "TABLESPACE",
    "TEXT",
    "TRANSFORM",
    "TRIGGER",
    "TRUSTED",
    "USER",
];

/// What the statements so far have declared.
#[derive(Clone, Default)]
pub(super) struct Script {
    /// All but the tables.
    pub(super) schema: Schema,
    pub(super) drafts: Names<Draft>,
    pub(super) tables_made: usize,
    /// Every domain that was made, dropped or not.
    pub(super) domains: Vec<Domain>,
    pub(super) search_path: SearchPath,
    pub(super) defaults: Defaults,
    pub(super) trust: Trust,
    /// Whether the present statement may not run at all.
    pub(super) is_unsure: bool,
    /// Whether code that is not followed may have defined something.
    pub(super) has_run_unknown: bool,
}

/// Passes over who owns a view or a routine, and how it runs.
pub(super) fn skip_definer(reader: &mut Reader) {
    if ["ALGORITHM", "DEFINER", "SQL SECURITY"].iter().any(|words| reader.sees(words)) {
        let kinds = ["EVENT", "FUNCTION", "PROCEDURE", "TRIGGER", "VIEW"];
        while !reader.at_end() && !kinds.iter().any(|word| reader.sees(word)) {
            reader.skip();
        }
    }
}

impl Script {
    pub(super) fn new(dialect: Dialect, trust: Trust) -> Self {
        Self { schema: Schema { dialect, ..Schema::default() }, trust, ..Self::default() }
    }

    pub(super) fn finish(mut self) -> Result<Schema> {
        for position in 0..self.drafts.entries.len() {
            if let Some(at) = self.drafts[position].invisible {
                self.ignore_table(position, "it has an invisible column", at);
            }
        }
        self.finish_names()?;
        self.finish_views();
        let mut schema = self.snapshot();
        let stored = |(name, draft): &(Path, Draft)| Some((name.clone(), draft.stored_query()?));
        schema.materialized = self.drafts.entries.iter().filter_map(stored).collect();
        self.install_indexes(&mut schema);
        schema.link_parents();
        Ok(schema)
    }

    pub(super) fn is_empty(&self) -> bool {
        let Schema { views, routines, types, .. } = &self.schema;
        self.drafts.entries.len()
            + views.entries.len()
            + routines.entries.len()
            + types.entries.len()
            == 0
    }

    /// Refuses a change to what was declared, if it is not known whether it is made.
    pub(super) fn require_sure(&self, at: Origin) -> Result<()> {
        match self.is_unsure {
            true => {
                Err(unsupported("this change under an unknown condition; `\\set` its variable", at))
            }
            false => Ok(()),
        }
    }

    /// Whether a statement is about something that a schema holds.
    pub(super) fn defines(reader: &Reader) -> bool {
        ["CREATE", "ALTER", "DROP"].iter().any(|verb| reader.sees(verb))
            && !SKIPPED_OBJECTS.iter().any(|word| reader.sees_at(1, word))
    }

    pub(super) fn statement(&mut self, reader: &mut Reader) -> Result<()> {
        let at = reader.here();
        if reader.eat("CREATE") {
            self.create(reader)
        } else if reader.eat("ALTER") {
            self.alter(reader)
        } else if reader.eat("DROP") {
            self.drop(reader)
        } else if reader.eat_any(&["RENAME TABLE", "RENAME TABLES"]) {
            self.rename_tables(reader)
        } else if reader.sees("SET") && reader.has("default_storage_engine") {
            self.defaults.set_engine(reader);
            Ok(())
        } else if reader.sees("DO") {
            if self.follow(reader) { Ok(()) } else { self.block(reader) }
        } else if self.search_path.read(reader)? {
            self.require_sure(at)
        } else if reader.dialect.spec().ddl.select_into
            && reader.sees("SELECT")
            && reader.has("INTO")
        {
            self.select_into(reader)
        } else if CALLING.iter().any(|word| reader.sees(word)) {
            self.calls(reader)
        } else if SKIPPED.iter().any(|word| reader.sees(word)) {
            Ok(())
        } else {
            Err(reader.expected("a statement such as CREATE TABLE"))
        }
    }

    fn create(&mut self, reader: &mut Reader) -> Result<()> {
        let mut options = Options {
            replace: reader.eat_any(&["OR REPLACE", "OR REFRESH"]),
            ..Options::default()
        };
        skip_definer(reader);
        loop {
            if reader.eat_any(&["TEMP", "TEMPORARY"]) {
                options.is_temporary = true;
            } else if reader.eat_any(&["EXTERNAL", "FOREIGN"]) {
                options.is_foreign = true;
            } else if !reader.eat_any(&["GLOBAL", "LOCAL", "UNLOGGED", "STREAMING", "PERSISTENT"]) {
                break;
            }
        }
        let (at, replace) = (reader.here(), options.replace);
        if reader.eat("TABLE") {
            self.create_table(reader, options)
        } else if reader.eat("VIRTUAL TABLE") {
            create_virtual_table(self, reader)
        } else if reader.tables() == Tables::StorageEngines
            && reader.eat_any(&["DATABASE", "SCHEMA"])
        {
            self.defaults.define_database(reader, true, None)
        } else if reader.eat("MATERIALIZED VIEW") {
            self.create_table(reader, Options { is_view: true, ..options })
        } else if reader.sees("VIEW") || reader.sees("RECURSIVE VIEW") {
            self.create_view(reader, options)
        } else if reader.eat("UNIQUE INDEX") {
            self.create_index(reader, true)
        } else if reader.eat("INDEX") {
            self.create_index(reader, false)
        } else if reader.eat_any(&["FUNCTION", "MACRO"]) {
            self.create_routine(reader, Form::Function, replace)
        } else if reader.eat("AGGREGATE") {
            self.create_routine(reader, Form::Aggregate, replace)
        } else if reader.eat("PROCEDURE") {
            self.create_routine(reader, Form::Procedure, replace)
        } else if reader.eat("TYPE") {
            self.create_type(reader)
        } else if reader.eat("DOMAIN") {
            self.create_domain(reader)
        } else if reader.eat("OPERATOR") {
            self.create_operator(reader)
        } else if reader.eat_any(&["RULE", "TRIGGER"]) {
            self.create_trigger(reader)
        } else if reader.has("DEFAULT COLLATION") {
            Err(unsupported("a default collation of several tables; state it in each", at))
        } else if reader.eat("SCHEMA") {
            self.search_path.create_schema(reader)
        } else if SKIPPED_OBJECTS.iter().any(|word| reader.sees(word)) {
            Ok(())
        } else {
            Err(reader.expected("TABLE, VIEW or another kind of object"))
        }
    }

    /// Also reads a rule.
    fn create_trigger(&mut self, reader: &mut Reader) -> Result<()> {
        let (at, start) = (reader.here(), reader.parser.index());
        reader.skip_past("ON");
        // Such a rule makes a table a view.
        if reader.sees("SELECT TO") {
            return Err(unsupported("a rule on SELECT", at));
        }
        let precedes_delete = reader.has_read(start, "BEFORE") && reader.has_read(start, "DELETE");
        if (reader.eat("DELETE TO") || precedes_delete)
            && let Ok(table) = self.find(&self.relation(reader)?, at)
        {
            self.drafts[table].may_skip_deletes = true;
        }
        Ok(())
    }
}
