//! Reads a DDL script, one statement after another.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::draft::{self, Draft};
use super::reader::Reader;
use super::view::View;
use super::{Names, Path, Schema};
use crate::Result;
use crate::plan::DataType;
use crate::sql::names::unsupported;
use crate::sql::parse::{self, is_word};
use crate::sql::{Dialect, limits};
use crate::tree::Origin;

/// The words that start statements which change no table's definition.
const SKIPPED: &[&str] = &[
    "ANALYZE",
    "ATTACH",
    "BEGIN",
    "CACHE",
    "CALL",
    "CHECKPOINT",
    "CLUSTER",
    "COMMENT",
    "COMMIT",
    "COPY",
    "DELETE",
    "DESCRIBE",
    "END",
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
    "INDEX",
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
pub(super) struct Script {
    /// All but the tables.
    pub(super) schema: Schema,
    pub(super) drafts: Names<Draft>,
    /// The base type of each domain.
    pub(super) domains: Names<DataType>,
}

pub(super) fn read(ddl: &str, dialect: Dialect) -> Result<Schema> {
    limits::SCHEMA_BYTES.check(ddl.len(), Origin::UNKNOWN)?;
    let schema = Schema { dialect, ..Schema::default() };
    let mut script = Script { schema, drafts: Names::default(), domains: Names::default() };
    for statement in parse::statements(with_semicolons(parse::tokenize(ddl, dialect)?)) {
        parse::with_parser(statement, dialect, |parser| {
            script.statement(&mut Reader { parser, dialect })
        })?;
    }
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
        if reader.eat("CREATE") {
            self.create(reader)
        } else if reader.eat_any(&["ALTER TABLE", "ALTER FOREIGN TABLE", "ALTER MATERIALIZED VIEW"])
        {
            self.alter_table(reader)
        } else if reader.eat("DROP") {
            self.drop(reader)
        } else if reader.eat("ALTER") {
            let matters =
                ["VIEW", "FUNCTION", "INDEX", "SCHEMA"].iter().any(|object| reader.sees(object));
            let at = reader.here();
            while matters && !reader.at_end() {
                if ["RENAME", "AS", "VOLATILE", "STABLE", "SET SCHEMA"]
                    .iter()
                    .any(|words| reader.sees(words))
                {
                    return Err(unsupported(
                        "this change; state the object's final definition",
                        at,
                    ));
                }
                reader.skip();
            }
            Ok(())
        } else if reader.sees("DO") {
            self.schema
                .warnings
                .push(crate::Error::Invalid("this block is ignored".into(), reader.here()));
            Ok(())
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
        while reader.eat_any(&modifiers) {}
        if reader.eat("TABLE") {
            self.create_table(reader, replace, false)
        } else if reader.eat("MATERIALIZED VIEW") {
            self.create_table(reader, replace, true)
        } else if reader.eat("VIEW") {
            self.create_view(reader)
        } else if reader.eat("UNIQUE INDEX") {
            self.create_unique_index(reader)
        } else if reader.eat_any(&["FUNCTION", "MACRO"]) {
            self.create_function(reader, false)
        } else if reader.eat("AGGREGATE") {
            self.create_function(reader, true)
        } else if reader.eat("DOMAIN") {
            let name = reader.path()?;
            reader.eat("AS");
            let base = self.column_type(reader)?;
            self.domains.push(name, base);
            Ok(())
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

    fn create_view(&mut self, reader: &mut Reader) -> Result<()> {
        let keep_old = reader.eat("IF NOT EXISTS");
        let name = reader.path()?;
        let mut columns = Vec::new();
        if *reader.token(0) == Token::LParen {
            columns = reader.list(|reader| reader.name().inspect(|_| reader.skip_item()))?;
        }
        if !reader.skip_past("AS") {
            return Err(reader.expected("AS"));
        }
        let view = View { query: reader.query().into(), columns };
        match self.schema.views.same(&name, reader.dialect) {
            Some(_) if keep_old => {}
            Some(old) => self.schema.views.entries[old].1 = view,
            None => self.schema.views.push(name, view),
        }
        Ok(())
    }

    /// Removes the views that mention a table which was changed: they would now be read otherwise.
    pub(super) fn forget_views(&mut self, table: &Path) {
        let Some(last) = table.last() else { return };
        let mentions = |token: &TokenWithSpan| matches!(&token.token, Token::Word(word) if word.value.eq_ignore_ascii_case(last));
        while let Some(at) =
            self.schema.views.entries.iter().position(|(_, view)| view.query.iter().any(mentions))
        {
            let (name, _) = self.schema.views.remove(at);
            let message =
                format!("the view `{}` is ignored: `{last}` was changed after it", name.join("."));
            self.schema.warnings.push(crate::Error::Invalid(message, Origin::UNKNOWN));
        }
    }

    fn drop(&mut self, reader: &mut Reader) -> Result<()> {
        let objects =
            ["TABLE", "FOREIGN TABLE", "MATERIALIZED VIEW", "VIEW", "INDEX", "FUNCTION", "SCHEMA"];
        let Some(object) = objects.into_iter().find(|object| reader.eat(object)) else {
            return Ok(());
        };
        reader.eat("CONCURRENTLY");
        reader.eat("IF EXISTS");
        loop {
            let (name, dialect) = (reader.path()?, reader.dialect);
            match object {
                "VIEW" => drop(
                    self.schema.views.same(&name, dialect).map(|at| self.schema.views.remove(at)),
                ),
                "FUNCTION" => drop(
                    self.schema
                        .functions
                        .same(&name, dialect)
                        .map(|at| self.schema.functions.remove(at)),
                ),
                "INDEX" => {
                    let is_it = |own: &Option<std::sync::Arc<str>>| {
                        own.as_ref().zip(name.last()).is_some_and(|(a, b)| dialect.same_name(a, b))
                    };
                    self.drafts
                        .entries
                        .iter_mut()
                        .for_each(|(_, draft)| draft.constraints.retain(|(own, _)| !is_it(own)));
                }
                "SCHEMA" => {
                    while let Some(at) =
                        self.drafts.entries.iter().position(|(table, _)| {
                            table.len() > name.len() && table.starts_with(&name)
                        })
                    {
                        self.drop_table(at);
                    }
                }
                _ => {
                    self.drafts.same(&name, dialect).into_iter().for_each(|at| self.drop_table(at))
                }
            }
            reader.skip_item();
            if !reader.eat_token(&Token::Comma) {
                return Ok(());
            }
        }
    }
}
