//! Tables that have a storage engine and a character set, and that list their indexes. A column
//! takes its collation from its table, and that from its database.

use std::sync::Arc;

use sqlparser::ast;
use sqlparser::tokenizer::Token;

use super::declared::Declared;
use super::draft::{Draft, Enforces, Needs};
use super::label::Trust;
use super::layout::Layout;
use super::reader::Reader;
use crate::Result;
use crate::plan::{Attribute, DataType, Shape};
use crate::sql::types::has_precision;
use crate::sql::{Dialect, identifier};

/// What the options of a database, a table or a column say.
#[derive(Default)]
pub(super) struct Storage {
    charset: Option<String>,
    collation: Option<String>,
    pub(super) engine: Option<Enforces>,
}

/// What a new table has unless it says otherwise.
#[derive(Debug, Clone, Default)]
pub(super) struct Defaults {
    /// Each database's collation, with the latest change last.
    databases: Vec<(Arc<str>, Option<String>)>,
    engine: Enforces,
}

impl Storage {
    /// Looks through the rest of an item, or the options of a table.
    pub(super) fn peek(reader: &mut Reader, ends: fn(&Reader) -> bool) -> Self {
        let (start, mut found) = (reader.parser.index(), Self::default());
        while !ends(reader) {
            if reader.eat_any(&["CHARACTER SET", "CHAR SET", "CHARSET"]) {
                found.charset = value(reader).or(found.charset);
            } else if reader.eat("COLLATE") {
                found.collation = value(reader).or(found.collation);
            } else if reader.eat_any(&["ENGINE", "default_storage_engine"]) {
                found.engine = value(reader).map(|name| enforced_by(&name)).or(found.engine);
            } else {
                reader.skip();
            }
        }
        reader.rewind(start);
        found
    }

    /// The collation that it states, or that its character set has by default.
    pub(super) fn collation(&self) -> Option<String> {
        let of_charset = |charset: &str| match charset {
            "binary" => charset.to_owned(),
            "latin1" => "latin1_swedish_ci".to_owned(),
            "utf8mb4" => "utf8mb4_0900_ai_ci".to_owned(),
            _ => format!("{charset}_general_ci"),
        };
        self.collation.clone().or(self.charset.as_deref().map(of_charset))
    }
}

/// Reads an option's value, in lower case and by its present name.
fn value(reader: &mut Reader) -> Option<String> {
    reader.eat_token(&Token::Eq);
    let name = match reader.token(0) {
        Token::Word(word) => word.value.to_ascii_lowercase(),
        Token::SingleQuotedString(text) => text.to_ascii_lowercase(),
        _ => return None,
    };
    reader.skip();
    let is_old = name == "utf8" || name.starts_with("utf8_");
    (name != "default").then(|| if is_old { name.replacen("utf8", "utf8mb3", 1) } else { name })
}

fn enforced_by(engine: &str) -> Enforces {
    match engine {
        "innodb" => Enforces::All,
        "myisam" | "memory" | "heap" | "aria" => Enforces::Keys,
        _ => Enforces::Nothing,
    }
}

/// Whether a table's options are over, and perhaps its query starts.
pub(super) fn at_options_end(reader: &Reader) -> bool {
    let opens_query = *reader.token(0) == Token::LParen && reader.sees_at(1, "SELECT");
    reader.at_end() || opens_query || ["AS", "SELECT", "WITH"].iter().any(|word| reader.sees(word))
}

pub(super) fn collated(ty: DataType, collation: Option<&str>, dialect: Dialect) -> DataType {
    collation.map_or(ty, |name| dialect.collated(ty, &vec![ast::Ident::new(name)].into()))
}

/// Reads a type, and looks ahead for its collation.
pub(super) fn column_type(reader: &mut Reader, default: Option<&str>) -> Result<(DataType, Needs)> {
    let is_national = reader.eat("NATIONAL") || reader.sees("NCHAR") || reader.sees("NVARCHAR");
    let written = reader.data_type()?;
    let name = written.to_string().to_ascii_uppercase();
    let mut ty = reader.dialect.data_type(&written, true, &|_| None);
    reader.eat("SIGNED");
    // Its text has leading zeros.
    if reader.eat("ZEROFILL") {
        reader.eat("UNSIGNED");
        ty = DataType::named(&format!("{name} ZEROFILL"));
    }
    let kind = name.split('(').next().unwrap_or_default();
    if !(kind.contains("CHAR") || kind.contains("TEXT") || ["ENUM", "SET"].contains(&kind)) {
        // A time without stated digits has whole seconds.
        let is_finer = has_precision(ty);
        return Ok((ty, Needs { type_name: name, is_finer, ..Needs::default() }));
    }
    let own = Storage::peek(reader, |reader| reader.at_item_end());
    let default = if is_national { Some("utf8mb3_general_ci") } else { default };
    let mut collation = own.collation().or(default.map(str::to_owned));
    let mut is_binary = reader.eat("BINARY");
    if reader.eat_any(&["CHARACTER SET", "CHAR SET", "CHARSET"]) {
        reader.skip();
    }
    is_binary |= reader.eat("BINARY");
    if is_binary && own.collation.is_none() {
        let charset = collation.as_deref().and_then(|it| it.split('_').next());
        collation = Some(format!("{}_bin", charset.unwrap_or("utf8mb4")));
    }
    let padded = super::types::char_length(&written);
    let needs = Needs { uncollated: Some(ty), padded, ..Needs::default() };
    Ok((collated(ty, collation.as_deref(), reader.dialect), needs))
}

/// What a column's type, and its options that were read since `start`, ask of its values.
pub(super) fn implied(
    column: &mut Attribute,
    needs: &Needs,
    start: usize,
    reader: &Reader,
) -> Result<Vec<Declared>> {
    let kind = needs.type_name.split(['(', ' ']).next().unwrap_or_default();
    let is_serial = kind == "SERIAL" || reader.has_option(start, "SERIAL");
    let is_unsigned = kind == "SERIAL" || needs.type_name.ends_with("UNSIGNED");
    let bits = match kind {
        "TINYINT" | "INT1" => Some(8),
        "SMALLINT" | "INT2" => Some(16),
        "MEDIUMINT" | "INT3" => Some(24),
        "INT" | "INTEGER" | "INT4" => Some(32),
        "BIGINT" | "INT8" | "SERIAL" => Some(64),
        _ => None,
    };
    let mut tests = Vec::from_iter(match (kind, bits) {
        (_, Some(bits)) if is_unsigned => {
            Some((format!("BETWEEN 0 AND {}", u64::MAX >> (64 - bits)), Trust::Enforced))
        }
        _ if is_unsigned => Some((">= 0".into(), Trust::Enforced)),
        (_, Some(24)) => Some(("BETWEEN -8388608 AND 8388607".into(), Trust::Never)),
        ("TIMESTAMP", _) => Some(("BETWEEN '1970-01-02' AND '2038-01-18'".into(), Trust::Never)),
        _ => None,
    });
    // An INSERT of 0 or NULL stores the next number. A stated NULL lets an UPDATE store it.
    if is_serial || reader.has_option(start, "AUTO_INCREMENT") {
        column.nullable &= reader.has_option(start, "NULL");
        tests.extend(["<> 0", "IS NOT NULL"].map(|test| (test.into(), Trust::Never)));
    }
    let name = identifier(&column.name, reader.dialect);
    let check = |(test, trust)| Declared::implied(&format!("{name} {test}"), trust, reader);
    let key =
        is_serial.then(|| Declared::key(None, vec![column.name.clone()], false, reader.here()));
    tests.into_iter().map(check).chain(key.map(Ok)).collect()
}

/// Reads a key or an index among a table's items, if one comes next.
pub(super) fn key(reader: &mut Reader, draft: &mut Draft) -> Result<Option<Vec<Declared>>> {
    let (start, at) = (reader.parser.index(), reader.here());
    let mut name = reader.constraint_name()?;
    let is_primary = reader.eat("PRIMARY KEY");
    let is_unique = is_primary || reader.eat("UNIQUE");
    let is_special = reader.eat_any(&["FULLTEXT", "SPATIAL"]);
    if !(reader.eat_any(&["KEY", "INDEX"]) || is_unique || is_special) {
        reader.rewind(start);
        return Ok(None);
    }
    if *reader.token(0) != Token::LParen && !reader.sees("USING") {
        name = Some(reader.name()?);
    }
    name = is_primary.then(|| "PRIMARY".into()).or(name);
    // An index that is asked to be a hash is a tree all the same.
    if reader.eat("USING") {
        reader.skip();
    }
    let layout = Layout::peek(reader, &draft.columns).filter(|_| !is_special && !is_unique);
    let parts = reader.list(part)?;
    reader.skip_item();
    let mut index = Declared::index(name.clone(), None, Vec::new(), at);
    index.layout = layout.map(Arc::new);
    if !is_unique {
        return Ok(Some(vec![index]));
    }
    let parts: Vec<_> = parts.into_iter().collect::<Option<_>>().unwrap_or_default();
    let columns: Vec<_> = parts.iter().map(|(name, _)| name.clone()).collect();
    if !parts.is_empty() && parts.iter().all(|(_, prefix)| prefix.is_none()) {
        return Ok(Some(vec![Declared::key(name, columns, is_primary, at)]));
    }
    // Equal strings may start differently, as `ß` and `ss` do, so a key on prefixes is no key.
    let mut found = Vec::new();
    for (column, prefix) in parts {
        if is_primary {
            draft.set_nullable(&column, false, reader.dialect);
        }
        if let Some(length) = prefix {
            let fits = format!("length({}) <= {length}", identifier(&column, reader.dialect));
            found.push(Declared::implied(&fits, Trust::Never, reader)?);
        }
    }
    index.apart = Some(columns);
    found.push(index);
    Ok(Some(found))
}

/// A part of an index: a column and the length of its prefix, or else an expression.
fn part(reader: &mut Reader) -> Result<Option<(Arc<str>, Option<String>)>> {
    let name = (*reader.token(0) != Token::LParen).then(|| reader.name()).transpose()?;
    let prefix = (*reader.token(0) == Token::LParen).then(|| reader.token(1).to_string());
    reader.skip_item();
    Ok(name.map(|name| (name, prefix)))
}

impl Defaults {
    /// Gives a new table its engine and its collation.
    pub(super) fn peek_options(&self, reader: &mut Reader, draft: &mut Draft) {
        let own = Storage::peek(reader, at_options_end);
        draft.enforces = own.engine.unwrap_or(self.engine);
        draft.collation = own.collation().or_else(|| self.collation(&draft.path));
    }

    /// That of an object's database. A script without USE is taken to run in the last one it names.
    pub(super) fn collation(&self, object: &[Arc<str>]) -> Option<String> {
        let own = object.iter().rev().nth(1);
        let is_it = |name: &Arc<str>| own.is_none_or(|own| own == name);
        self.databases.iter().rev().find(|(name, _)| is_it(name))?.1.clone()
    }

    /// Reads what follows CREATE DATABASE or ALTER DATABASE, which may mean the current one.
    pub(super) fn define_database(
        &mut self,
        reader: &mut Reader,
        is_new: bool,
        current: Option<Arc<str>>,
    ) -> Result<()> {
        let keep_old = reader.eat("IF NOT EXISTS");
        let options = ["CHAR", "CHARACTER", "CHARSET", "COLLATE", "DEFAULT"];
        let name = match options.iter().any(|word| reader.sees(word)) {
            true => current.unwrap_or_default(),
            false => reader.name()?,
        };
        let collation = Storage::peek(reader, |reader| reader.at_end()).collation();
        let databases = &mut self.databases;
        let is_kept = keep_old && databases.iter().any(|(own, _)| *own == name);
        if !is_kept && (is_new || collation.is_some()) {
            databases.push((name, collation));
        }
        Ok(())
    }

    /// Follows a SET of the default engine.
    pub(super) fn set_engine(&mut self, reader: &mut Reader) {
        let stated = Storage::peek(reader, |reader| reader.at_end()).engine;
        self.engine = stated.unwrap_or(self.engine);
    }
}

/// Whether equal values of two columns are stored as equal bytes, which is what a foreign key compares.
pub(super) fn is_stored_alike(columns: [(&Draft, usize); 2]) -> bool {
    let [first, second] = columns.map(|(draft, at)| {
        let column = &draft.columns[at];
        let needs = draft.needs.get(&column.id);
        match column.ty.shape() {
            _ if column.ty.is_integer() => None,
            Some(Shape::Caseless(_) | Shape::Collated) => Some((needs?.padded, String::new())),
            _ => Some((None, format!("{} {}", needs?.type_name, column.ty))),
        }
    });
    first == second
}

/// Whether a type holds shapes, which no constant spells.
pub(super) fn is_spatial(name: &str) -> bool {
    ["GEOM", "POINT", "LINESTRING", "POLYGON"].iter().any(|part| name.contains(part))
}
