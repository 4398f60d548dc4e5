//! Which table a name in a statement means, as the search path and USE decide.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use sqlparser::tokenizer::Token;

use super::Path;
use super::ddl::Script;
use super::label::cut;
use super::reader::Reader;
use crate::Result;
use crate::sql::Dialect;
use crate::sql::names::{invalid, is_default_schema, unknown, unsupported};
use crate::sql::parse::is_word;
use crate::tree::Origin;

/// The schemas in which an unqualified name is sought. Without any, it is in the default schema.
#[derive(Debug, Clone, Default)]
pub(super) struct SearchPath {
    schemas: Path,
    /// What SET LOCAL has replaced until the transaction ends.
    outer: Option<Path>,
    /// The schema of temporary objects, which comes first, once it has one that needs its name.
    temporary: Option<Arc<str>>,
    /// The names that were given to temporary objects without it.
    plain_temporaries: FxHashSet<Arc<str>>,
    /// What ALTER DATABASE has set for new sessions.
    later: Path,
    /// The schema that was made last.
    newest: Option<Arc<str>>,
    /// Where the meaning of an unqualified name was last changed.
    at: Origin,
}

impl SearchPath {
    pub(super) fn schemas(&self) -> Path {
        self.temporary.iter().chain(&self.schemas).cloned().collect()
    }

    pub(super) fn reconnect(&mut self) {
        *self = Self { schemas: self.later.clone(), later: self.later.clone(), ..Self::default() };
    }

    pub(super) fn alter_database(&mut self, reader: &mut Reader) -> Result<()> {
        let mut later = Self::default();
        reader.skip();
        if later.read(reader)? {
            (self.later, self.at) = (later.schemas, later.at);
        }
        Ok(())
    }

    pub(super) fn create_schema(&mut self, reader: &mut Reader) -> Result<()> {
        reader.eat("IF NOT EXISTS");
        reader.eat("AUTHORIZATION");
        self.newest = reader.path()?.pop();
        Ok(())
    }

    /// Puts a schema first, and gives the path as it was.
    pub(super) fn prefer(&mut self, schema: Option<Arc<str>>) -> Self {
        let outer = self.clone();
        self.schemas.splice(..0, schema);
        outer
    }

    /// Reads an element of CREATE SCHEMA.
    pub(super) fn within_new_schema(script: &mut Script, reader: &mut Reader) -> Result<()> {
        let outer = script.search_path.prefer(script.search_path.newest.clone());
        let outcome = script.statement(reader);
        script.search_path = outer;
        outcome
    }

    /// Reads a statement that sets the path, if this is one.
    pub(super) fn read(&mut self, reader: &mut Reader) -> Result<bool> {
        let mut is_local = reader.sees("SET LOCAL");
        let (at, mut schemas) = (reader.here(), Vec::new());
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
        self.at = at;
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
        let schemas = self.search_path.schemas().into_iter().filter(|_| name.len() == 1);
        let mut qualified = schemas.map(|schema| vec![schema, name[0].clone()]);
        let is_new =
            |it: &Path| it.last() == new.last() && in_same_schema(it, new, self.schema.dialect);
        let found = qualified.find(|it| is_new(it) || self.has_relation(it));
        found.unwrap_or_else(|| self.search_path.place(name))
    }

    /// Reads the name of a new table or view.
    pub(super) fn new_relation(&mut self, reader: &mut Reader, is_temporary: bool) -> Result<Path> {
        let (at, mut name) = (reader.here(), reader.path()?);
        let own = reader.dialect.spec().ddl.schemas.map(|[_, temporary]| Arc::from(temporary));
        let last = name[name.len() - 1].clone();
        let is_plain = own.is_none() || self.search_path.is_default();
        let has_namesake = self.namesakes(&last) > 0;
        let is_again = has_namesake && self.search_path.plain_temporaries.contains(&last);
        if name.len() == 2 && Some(&name[0]) == own.as_ref() {
            (self.search_path.temporary, self.search_path.at) = (own, at);
        } else if !is_temporary {
            name = self.search_path.place(name);
            if is_again && self.has_relation(&name) {
                return Err(unsupported("an object with the name of a temporary one", at));
            }
            self.search_path.plain_temporaries.remove(&last);
        } else if is_again || name.len() > 1 || (!has_namesake && is_plain) {
            self.search_path.plain_temporaries.insert(last);
        } else {
            let Some(own) = own.filter(|_| !(has_namesake && reader.has("ON COMMIT DROP"))) else {
                return Err(unsupported("a temporary object that may hide another", at));
            };
            name.insert(0, own.clone());
            (self.search_path.temporary, self.search_path.at) = (Some(own), at);
        }
        Ok(name)
    }

    /// Leaves the path that a new session has, and qualifies each table that its own name would not find.
    pub(super) fn finish_names(&mut self) -> Result<()> {
        let (at, ddl) = (self.search_path.at, &self.schema.dialect.spec().ddl);
        let hider = |script: &Self, position: usize| {
            let name = &script.drafts.entries[position].0;
            let found = script.resolve(name[name.len() - 1..].to_vec(), &[]);
            (schema_of(name).is_none()
                && schema_of(&found).is_some()
                && script.has_relation(&found))
            .then_some(found)
        };
        let hiders: Vec<_> = (0..self.drafts.entries.len()).map(|at| hider(self, at)).collect();
        self.search_path.schemas = self.search_path.later.clone();
        for (position, in_script) in hiders.into_iter().enumerate() {
            let name = self.drafts[position].name().clone();
            let Some(found) = hider(self, position) else {
                let warning = |other: Path| {
                    format!("in a query, `{name}` does not mean `{}`", other.join("."))
                };
                self.schema.warnings.extend(in_script.map(|other| invalid(warning(other), at)));
                continue;
            };
            let what = format!("in a query, `{name}` means `{}`", found.join("."));
            match ddl.schemas {
                _ if ddl.temporary_is_database => self.ignore_table(position, &what, at),
                _ if self.drafts.entries[position].0.len() > 1 => {}
                Some([default, _]) => self.drafts.entries[position].0.insert(0, default.into()),
                None => return Err(unsupported(format!("{what}; pass --dialect"), at)),
            }
            self.schema.warnings.push(invalid(what, at));
        }
        Ok(())
    }

    /// How many tables and views, in any schema, have this name.
    pub(super) fn namesakes(&self, name: &str) -> usize {
        self.drafts.namesakes(name) + self.schema.views.namesakes(name)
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
