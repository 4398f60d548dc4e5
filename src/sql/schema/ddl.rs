//! Reads a DDL script, one statement after another.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::domain::Domain;
use super::draft::{self, Draft};
use super::reader::Reader;
use super::search::SearchPath;
use super::{Names, Schema, block};
use crate::Result;
use crate::sql::names::{invalid, unsupported};
use crate::sql::parse::{self, is_word};
use crate::sql::{Dialect, limits};
use crate::tree::Origin;

/// The words that start statements which change no table's definition.
const SKIPPED: &[&str] = &[
    "ANALYZE",
    "ATTACH",
    "CACHE",
    "CALL",
    "CHECKPOINT",
    "CLUSTER",
    "COMMENT",
    "COPY",
    "DELETE",
    "DESCRIBE",
    "GO",
    "GRANT",
    "INSERT",
    "INSTALL",
    "LOAD",
    "LOCK",
    "MERGE",
    "MSCK",
    "OPTIMIZE",
    "PRAGMA",
    "REFRESH",
    "REINDEX",
    "RESET",
    "RETURN",
    "REVOKE",
    "SECURITY",
    "SELECT",
    "SET",
    "SHOW",
    "START",
    "TRUNCATE",
    "UNLOCK",
    "UPDATE",
    "USE",
    "VACUUM",
    "WITH",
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
    "PROCEDURE",
    "PUBLICATION",
    "ROLE",
    "SCHEMA",
    "SECRET",
    "SEQUENCE",
    "SERVER",
    "STATISTICS",
    "SUBSCRIPTION",
    "TABLESPACE",
    "TEXT",
    "TRANSFORM",
    "TRIGGER",
    "TRUSTED",
    "TYPE",
    "USER",
];

/// What the statements so far have declared.
#[derive(Default)]
pub(super) struct Script {
    /// All but the tables.
    pub(super) schema: Schema,
    pub(super) drafts: Names<Draft>,
    pub(super) tables_made: usize,
    pub(super) domains: Names<Domain>,
    /// The functions that were declared more than once, so that a DROP may leave one.
    pub(super) overloaded: Names<()>,
    pub(super) search_path: SearchPath,
    /// Where the open transaction began.
    transaction: Option<Origin>,
}

pub(super) fn read(ddl: &str, dialect: Dialect) -> Result<Schema> {
    limits::SCHEMA_BYTES.check(ddl.len(), Origin::UNKNOWN)?;
    let schema = Schema { dialect, ..Schema::default() };
    let mut script = Script { schema, ..Script::default() };
    for statement in parse::statements(with_semicolons(parse::tokenize(ddl, dialect)?)) {
        parse::with_parser(statement, dialect, |parser| {
            script.statement(&mut Reader { parser, dialect })
        })?;
    }
    if let Some(at) = script.transaction {
        return Err(invalid("this transaction is never committed", at));
    }
    script.finish_views();
    Ok(script.snapshot())
}

/// Spark ends no statement with a semicolon, so each CREATE TABLE or VIEW starts a new one.
fn with_semicolons(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut separated: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    for token in tokens {
        let follows =
            |test: fn(&Token) -> bool| separated.last().is_some_and(|last| test(&last.token));
        let is_part = follows(|last| {
            matches!(last, Token::Comma | Token::LParen | Token::Period)
                || ["GRANT", "REVOKE", "SHOW", "FOR"].iter().any(|word| is_word(last, word))
        });
        if is_word(&token.token, "CREATE") && !is_part {
            separated.push(TokenWithSpan::new(Token::SemiColon, token.span));
        }
        separated.push(token);
    }
    separated
}

impl Script {
    /// The schema as it stands.
    pub(super) fn snapshot(&self) -> Schema {
        let mut schema = self.schema.clone();
        draft::install(&self.drafts, &mut schema);

        schema
    }

    fn statement(&mut self, reader: &mut Reader) -> Result<()> {
        let at = reader.here();
        if reader.eat("CREATE") {
            self.create(reader)
        } else if reader.eat("ALTER") {
            self.alter(reader)
        } else if reader.eat("DROP") {
            self.drop(reader)
        } else if reader.eat("DO") {
            if !self.drafts.entries.is_empty() {
                block::check(reader, at)?;
            }
            self.schema.warnings.push(invalid("this block is ignored", at));
            Ok(())
        } else if reader.eat_any(&["BEGIN", "START TRANSACTION"]) {
            self.transaction = Some(at);
            Ok(())
        } else if reader.eat_any(&["COMMIT", "END"]) {
            self.transaction = None;
            self.search_path.end_transaction();
            Ok(())
        } else if reader.eat_any(&["ROLLBACK", "ABORT"]) {
            Err(unsupported("a rollback; leave out the statements that it undoes", at))
        } else if self.search_path.read(reader)? {
            Ok(())
        } else if reader.dialect.spec().ddl.select_into && reader.eat("SELECT") {
            if reader.skip_past("INTO") { self.select_into(reader) } else { Ok(()) }
        } else if SKIPPED.iter().any(|word| reader.sees(word))
            || matches!(reader.token(0), Token::CopyData { .. })
        {
            Ok(())
        } else {
            Err(reader.expected("a statement such as CREATE TABLE"))
        }
    }

    fn create(&mut self, reader: &mut Reader) -> Result<()> {
        let replace = reader.eat_any(&["OR REPLACE", "OR REFRESH"]);
        let modifiers = [
            "GLOBAL",
            "LOCAL",
            "TEMP",
            "TEMPORARY",
            "UNLOGGED",
            "EXTERNAL",
            "FOREIGN",
            "STREAMING",
            "PERSISTENT",
        ];
        let mut is_temporary = false;
        while let Some(word) = modifiers.into_iter().find(|word| reader.eat(word)) {
            is_temporary |= word.starts_with("TEMP");
        }
        let name = reader.token(if reader.sees_at(1, "IF NOT EXISTS") { 4 } else { 1 });
        if let Token::Word(name) = name
            && is_temporary
            && !replace
            && self.drafts.namesakes(&name.value) + self.schema.views.namesakes(&name.value) > 0
        {
            return Err(unsupported(
                "a temporary object that hides a table or view",
                reader.here(),
            ));
        }
        if reader.eat("TABLE") {
            self.create_table(reader, replace, false)
        } else if reader.eat("MATERIALIZED VIEW") {
            self.create_table(reader, replace, true)
        } else if reader.eat("VIEW") {
            self.create_view(reader)
        } else if reader.eat("UNIQUE INDEX") {
            self.create_index(reader, true)
        } else if reader.eat("INDEX") {
            self.create_index(reader, false)
        } else if reader.eat_any(&["FUNCTION", "MACRO"]) {
            self.create_function(reader, replace, false)
        } else if reader.eat("AGGREGATE") {
            self.create_function(reader, replace, true)
        } else if reader.eat("DOMAIN") {
            self.create_domain(reader)
        } else if reader.eat("RULE") {
            // Such a rule makes a table a view.
            let at = reader.here();
            if reader.skip_past("ON SELECT TO") {
                Err(unsupported("a rule on SELECT", at))
            } else {
                Ok(())
            }
        } else if SKIPPED_OBJECTS.iter().any(|word| reader.sees(word)) {
            Ok(())
        } else {
            Err(reader.expected("TABLE, VIEW or another kind of object"))
        }
    }
}
