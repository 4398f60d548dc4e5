//! Which table a name in a statement means, as the search path and USE decide.

use std::sync::Arc;

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::Path;
use super::ddl::Script;
use super::label::cut;
use super::reader::Reader;
use crate::Result;
use crate::sql::Dialect;
use crate::sql::names::{is_default_schema, unknown, unsupported};
use crate::sql::parse::is_word;
use crate::tree::Origin;

/// The schemas in which an unqualified name is sought. Without any, it is in the default schema.
#[derive(Debug, Default)]
pub(super) struct SearchPath {
    schemas: Path,
    /// What SET LOCAL has replaced until the transaction ends.
    outer: Option<Path>,
}

impl SearchPath {
    /// Reads a statement that sets the path, if this is one.
    pub(super) fn read(&mut self, reader: &mut Reader) -> Result<bool> {
        let mut is_local = reader.sees("SET LOCAL");
        let mut schemas = Vec::new();
        let settings = ["search_path", "SCHEMA"];
        let sets = |verb| settings.iter().any(|setting| reader.sees(&format!("{verb} {setting}")));
        if ["SET", "SET LOCAL", "SET SESSION"].into_iter().any(sets) {
            while !reader.eat_any(&settings) {
                reader.skip();
            }
            let _ = reader.eat("TO") || reader.eat_token(&Token::Eq);
            while !reader.at_end() {
                schemas.extend(schemas_in(reader)?);
                reader.eat_token(&Token::Comma);
            }
        } else if !["USE CATALOG", "USE ROLE", "USE WAREHOUSE"].iter().any(|it| reader.sees(it))
            && reader.eat("USE")
        {
            reader.eat_any(&["SCHEMA", "DATABASE", "NAMESPACE"]);
            schemas.extend(reader.path()?.pop());
        } else if eat_set_config(reader) {
            schemas = schemas_in(reader)?;
            is_local = reader.skip_past("true");
        } else if !reader.eat_any(&["RESET search_path", "RESET schema", "RESET ALL"]) {
            return Ok(false);
        }
        schemas.retain(|schema| !["", "$user", "pg_catalog", "pg_temp"].contains(&&**schema));
        let old = std::mem::replace(&mut self.schemas, schemas);
        self.outer = is_local.then(|| self.outer.take().unwrap_or(old));
        Ok(true)
    }

    pub(super) fn end_transaction(&mut self) {
        if let Some(outer) = self.outer.take() {
            self.schemas = outer;
        }
    }

    fn is_default(&self) -> bool {
        self.schemas.first().is_none_or(|schema| is_default_schema(schema))
    }

    /// The name of a new object.
    pub(super) fn place(&self, mut name: Path) -> Path {
        if name.len() == 1 && !self.is_default() {
            name.insert(0, self.schemas[0].clone());
        }
        name
    }
}

/// Passes over a call that sets the path, up to the value.
fn eat_set_config(reader: &mut Reader) -> bool {
    let is_setting = |at: &usize| {
        matches!(reader.token(*at), Token::SingleQuotedString(name) if name == "search_path")
            && is_word(reader.token(at - 2), "set_config")
    };
    // The function's name may be qualified.
    let found = [3, 5].into_iter().find(is_setting);
    found.inspect(|at| (0..at + 2).for_each(|_| reader.parser.advance_token())).is_some()
}

/// Reads a schema's name, or a string that lists some.
fn schemas_in(reader: &mut Reader) -> Result<Path> {
    let Token::SingleQuotedString(list) = reader.token(0) else { return Ok(vec![reader.name()?]) };
    let schemas = list.split(',').map(|name| name.trim().trim_matches('"').into()).collect();
    reader.skip();
    Ok(schemas)
}

/// The schema that a name states, unless it is the default one.
fn schema_of(name: &[Arc<str>]) -> Option<&str> {
    name.iter().rev().nth(1).map(|schema| &**schema).filter(|schema| !is_default_schema(schema))
}

pub(super) fn in_same_schema(a: &[Arc<str>], b: &[Arc<str>], dialect: Dialect) -> bool {
    dialect.same_name(schema_of(a).unwrap_or_default(), schema_of(b).unwrap_or_default())
}

impl Script {
    /// Reads the name of a table or view that is meant to exist.
    pub(super) fn relation(&self, reader: &mut Reader) -> Result<Path> {
        Ok(self.resolve(reader.path()?, &[]))
    }

    /// Qualifies a name by the search path. The table `new`, which is being made, counts too.
    pub(super) fn resolve(&self, name: Path, new: &[Arc<str>]) -> Path {
        let schemas = self.search_path.schemas.iter().filter(|_| name.len() == 1);
        let mut qualified = schemas.map(|schema| vec![schema.clone(), name[0].clone()]);
        let is_new =
            |it: &Path| it.last() == new.last() && in_same_schema(it, new, self.schema.dialect);
        let found = qualified.find(|it| is_new(it) || self.has_relation(it));
        found.unwrap_or_else(|| self.search_path.place(name))
    }

    /// Whether the search path may take a name in a query out of the default schema.
    pub(super) fn leaves_default(&self, query: &[TokenWithSpan]) -> bool {
        let leaves = |token: &TokenWithSpan| match &token.token {
            Token::Word(word) => {
                let name = self.schema.dialect.fold(&word.to_ident(token.span)).into();
                schema_of(&self.resolve(vec![name], &[])).is_some()
            }
            _ => false,
        };
        !self.search_path.schemas.is_empty() && query.iter().any(leaves)
    }

    pub(super) fn has_relation(&self, name: &Path) -> bool {
        let dialect = self.schema.dialect;
        self.drafts.same(name, dialect).or(self.schema.views.same(name, dialect)).is_some()
    }

    /// The position of a table.
    pub(super) fn find(&self, name: &Path, at: Origin) -> Result<usize> {
        let known =
            self.drafts.entries.iter().filter_map(|(name, _)| name.last()).map(|name| &**name);
        let found = self.drafts.find(name, self.schema.dialect).map(|(_, position)| position);
        found.ok_or_else(|| unknown("table", &name.join("."), known, at))
    }

    /// Refuses a name that finds no table here, if the engine may still take it for a known one.
    pub(super) fn check_unknown(&self, name: &Path, at: Origin) -> Result<()> {
        let dialect = self.schema.dialect;
        let may_be_meant = |own: &&Path| {
            own.last().zip(name.last()).is_some_and(|(a, b)| dialect.same_name(cut(a), cut(b)))
                && (own.len() == 1 || name.len() == 1 || in_same_schema(own, name, dialect))
        };
        self.drafts.entries.iter().map(|(own, _)| own).find(may_be_meant).map_or(Ok(()), |own| {
            let what = format!("a name that may mean `{}`; qualify both alike", own.join("."));
            Err(unsupported(what, at))
        })
    }
}
