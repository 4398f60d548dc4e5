//! The items of a table's definition: columns and constraints.

use std::sync::Arc;

use sqlparser::tokenizer::Token;

use super::ddl::Script;
use super::declared::{Declared, Kind};
use super::draft::{Caution, Constraint, Draft, ignored};
use super::label::{Label, Trust};
use super::reader::Reader;
use super::{rowid, storage};
use crate::plan::{Attribute, DataType};
use crate::sql::dialect::spec::Tables;
use crate::sql::names::invalid;
use crate::sql::{bind, parse};
use crate::{Error, Result};

/// The options that let a transaction break a constraint until it commits.
pub(super) const DEFERRING: &[&str] = &["DEFERRABLE", "INITIALLY DEFERRED"];

/// The options by which the engine does not vouch for the rows.
const UNCHECKED: &[&str] = &["NOT VALID", "NOT ENFORCED", "NOVALIDATE", "NORELY", "DISABLE"];

/// The words with which an option of a column or of a constraint may start. Any other word there
/// most likely follows a missing comma.
const OPTIONS: &[&str] = &[
    "AFTER",
    "AS",
    "ASC",
    "AUTOINCREMENT",
    "AUTO_INCREMENT",
    "CHARACTER",
    "CHARSET",
    "CHECK",
    "COLLATE",
    "COLUMN_FORMAT",
    "COMMENT",
    "COMPRESSION",
    "CONSTRAINT",
    "DEFAULT",
    "DEFERRABLE",
    "DESC",
    "DISABLE",
    "ENABLE",
    "ENCODE",
    "ENFORCED",
    "FIRST",
    "GENERATED",
    "IDENTITY",
    "INCLUDE",
    "INITIALLY",
    "INVISIBLE",
    "MASK",
    "MATCH",
    "NO",
    "NORELY",
    "NOT",
    "NULL",
    "NULLS",
    "ON",
    "OPTIONS",
    "PRIMARY",
    "REFERENCES",
    "RELY",
    "SRID",
    "STORAGE",
    "UNIQUE",
    "USING",
    "VISIBLE",
    "WITH",
];

impl Script {
    /// Reads a column or a table constraint.
    pub(super) fn item(
        &mut self,
        reader: &mut Reader,
        draft: &mut Draft,
        declared: &mut Vec<Declared>,
    ) -> Result<()> {
        let tables = reader.tables();
        if tables == Tables::StorageEngines
            && let Some(key) = storage::key(reader, draft)?
        {
            declared.extend(key);
            return Ok(());
        }
        let opens = |ahead| *reader.token(ahead) == Token::LParen;
        let is_constraint = ["CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "EXCLUDE USING"]
            .iter()
            .any(|words| reader.sees(words))
            || ((reader.sees("CHECK") || reader.sees("EXCLUDE")) && opens(1));
        // MySQL lists plain indexes here; unlike a column `key varchar(9)`, each names a column.
        let is_index = ["KEY", "INDEX", "FULLTEXT KEY"].iter().any(|words| {
            let after = words.split(' ').count();
            let start = if opens(after) { after } else { after + 1 };
            reader.sees(words) && opens(start) && matches!(reader.token(start + 1), Token::Word(word) if draft.columns.iter().any(|column| column.name.eq_ignore_ascii_case(&word.value)))
        });
        if is_index && reader.dialect.spec().syntax.lenient && tables == Tables::Standard {
            reader.skip_item();
            return Ok(());
        }
        let (first, item) = (declared.len(), reader.parser.index());
        if is_constraint {
            self.options(reader, None, declared)?;
            note_stricter(reader, item, draft, &mut declared[first..]);
            return Ok(());
        }
        let (at, name) = (reader.here(), reader.name()?);
        let is_serial = ["serial", "bigserial", "smallserial", "serial2", "serial4", "serial8"]
            .iter()
            .any(|word| reader.sees(word));
        let (ty, mut needs) = match tables {
            Tables::Rowids => rowid::column_type(reader, draft),
            Tables::StorageEngines => storage::column_type(reader, draft.collation.as_deref())?,
            _ if reader.sees("AS") || reader.sees("GENERATED") => {
                (DataType::Unknown, Default::default())
            }
            Tables::Standard => self.type_and_needs(reader)?,
        };
        let mut column =
            Attribute::new(name, ty).with_nullable(!is_serial || tables == Tables::Rowids);
        let (start, has_formula) = (reader.parser.index(), reader.sees("AS"));
        self.options(reader, Some(&mut column), declared)?;
        match tables {
            Tables::Standard => {}
            Tables::Rowids => declared.extend(rowid::strictness(&column, &needs, draft, reader)?),
            Tables::StorageEngines => {
                // Its collation is settled, and the engine ignores a column's own REFERENCES.
                column.ty = ty;
                for it in
                    declared[first..].iter_mut().filter(|it| matches!(it.kind, Kind::Foreign(..)))
                {
                    it.trust = Trust::Claimed;
                }
                declared.extend(storage::implied(&mut column, &needs, start, reader)?);
                draft.invisible =
                    draft.invisible.or(reader.has_option(start, "INVISIBLE").then_some(at));
            }
        }
        let options = reader.words_since(start).into_iter();
        needs.words.extend(options.skip_while(|word| !word.eq_ignore_ascii_case("AS")));
        note_stricter(reader, start, draft, &mut declared[first..]);
        let is_generated = has_formula
            || (tables != Tables::Standard && reader.has_option(start, "AS"))
            || (reader.has_read(start, "ALWAYS AS") && !reader.has_read(start, "AS IDENTITY"));
        if tables == Tables::StorageEngines && super::storage::is_spatial(&needs.type_name) {
            draft.cautions.push(Caution::Restricted(column.id));
        }
        if is_generated {
            draft.cautions.push(Caution::Restricted(column.id));
            let end = reader.parser.index();
            reader.rewind(start);
            let formula = reader.skip_past("AS").then(|| reader.condition().ok()).flatten();
            reader.rewind(start);
            while reader.parser.index() < end {
                reader.parser.next_token_no_skip();
            }
            let name = vec![column.name.clone()];
            declared
                .extend(formula.map(|it| Declared::new(None, name, Kind::Formula(it.into()), at)));
        }
        draft
            .cautions
            .extend(reader.has_read(start, "ALWAYS AS IDENTITY").then_some(Caution::Identity));
        draft.needs.insert(column.id, needs);
        let is_same = |other: &Attribute| match reader.dialect {
            dialect if dialect.spec().syntax.lenient => other.name == column.name,
            dialect => dialect.same_name(&other.name, &column.name),
        };
        if draft.columns.iter().any(is_same) {
            return Err(Error::Name(format!("column `{}` is defined twice", column.name), at));
        }
        draft.columns.push(column);
        crate::sql::limits::COLUMNS.check(draft.columns.len(), at)
    }

    /// Reads what follows a column's type or, without a column, a table constraint.
    fn options(
        &mut self,
        reader: &mut Reader,
        mut column: Option<&mut Attribute>,
        declared: &mut Vec<Declared>,
    ) -> Result<()> {
        let first = declared.len();
        while !reader.at_item_end() {
            // A name belongs to the very next option, even one that is no constraint here.
            let name = reader.constraint_name()?;
            let at = reader.here();
            if let Some((columns, kind)) = self.constraint(reader, column.as_deref())? {
                let descends = reader.sees("DESC");
                declared.push(Declared { descends, ..Declared::new(name, columns, kind, at) });
            } else if reader.here() != at || reader.at_item_end() {
                // It was a constraint that cannot be used.
                declared.push(Declared::new(name, Vec::new(), Kind::Unknown, at));
            } else if let Some(last) = declared[first..].last_mut()
                && (reader.sees("INCLUDE") || DEFERRING.iter().any(|words| reader.sees(words)))
            {
                last.is_deferrable |= reader.eat_any(DEFERRING);
                last.included.extend(included_columns(reader)?);
            } else if let Some(option) = UNCHECKED.iter().find(|words| reader.eat(words)) {
                let trust = if *option == "NOT VALID" { Trust::NotValid } else { Trust::Claimed };
                declared[first..]
                    .last_mut()
                    .into_iter()
                    .for_each(|it| it.trust = it.trust.max(trust));
            } else if let Some(column) =
                column.as_deref_mut().filter(|_| reader.sees("NOT NULL") || reader.sees("COLLATE"))
            {
                if reader.eat("NOT NULL") {
                    let is_unchecked = UNCHECKED.iter().any(|words| reader.sees(words));
                    column.nullable &= is_unchecked || reader.sees("NO INHERIT");
                    if name.is_some() || is_unchecked {
                        declared.push(Declared::new(
                            name,
                            vec![column.name.clone()],
                            Kind::NotNull,
                            at,
                        ));
                    }
                } else {
                    reader.skip();
                    column.ty = reader.dialect.collated(
                        column.ty,
                        &parse::attempt(reader.parser, |parser| parser.parse_object_name(false))?,
                    );
                }
            } else if let Some(column) = column.as_deref_mut()
                && reader
                    .eat_any(&["GENERATED ALWAYS AS IDENTITY", "GENERATED BY DEFAULT AS IDENTITY"])
            {
                column.nullable &= !reader.dialect.spec().ddl.identity_is_not_null;
                if *reader.token(0) == Token::LParen {
                    reader.skip();
                }
            } else if reader.sees("NOT") && !reader.sees("NOT DEFERRABLE") && column.is_some() {
                return Err(reader.expected("NOT NULL"));
            } else if column.is_none() && reader.sees("NOT NULL") {
                // PostgreSQL 18 takes this name for a NOT NULL that the column has already.
                reader.eat("NOT NULL");
                declared.push(Declared::new(name, vec![reader.name()?], Kind::NotNull, at));
            } else if column.is_none() || OPTIONS.iter().any(|word| reader.sees(word)) {
                skip_option(reader);
            } else {
                return Err(reader.expected("a comma or an option of the column"));
            }
        }
        Ok(())
    }

    /// Reads a key, foreign key or CHECK, if one comes next and can be used.
    fn constraint(
        &mut self,
        reader: &mut Reader,
        column: Option<&Attribute>,
    ) -> Result<Option<(Vec<Arc<str>>, Kind)>> {
        let columns = |reader: &mut Reader| match column {
            Some(column) => Ok(Some(vec![column.name.clone()])),
            None => {
                while *reader.token(0) != Token::LParen && !reader.at_item_end() {
                    reader.skip();
                }
                if reader.at_item_end() { Ok(None) } else { key_columns(reader) }
            }
        };
        if reader.eat("PRIMARY KEY")
            || (reader.tables() == Tables::StorageEngines && reader.eat("KEY"))
        {
            return Ok(columns(reader)?.map(|columns| (columns, Kind::Primary)));
        }
        if reader.eat("UNIQUE") {
            reader.eat("KEY");
            return Ok(columns(reader)?.map(|columns| (columns, Kind::Unique)));
        }
        if reader.eat("FOREIGN KEY") || (column.is_some() && reader.sees("REFERENCES")) {
            let own = columns(reader)?;
            if !reader.eat("REFERENCES") {
                return Err(reader.expected("REFERENCES"));
            }
            let table = reader.path()?;
            let referenced = if *reader.token(0) == Token::LParen {
                key_columns(reader)?
            } else {
                Some(Vec::new())
            };
            return Ok(own
                .zip(referenced)
                .map(|(own, referenced)| (own, Kind::Foreign(table, referenced))));
        }
        if !reader.eat("CHECK") {
            return Ok(None);
        }
        match reader.condition() {
            Ok(condition) => Ok(Some((Vec::new(), Kind::Check(condition.into())))),
            Err(error) => {
                self.schema.warnings.push(ignored("CHECK", error));
                Ok(None)
            }
        }
    }

    /// Adds constraints to a table whose columns are all known.
    pub(super) fn constrain(&mut self, draft: &mut Draft, declared: Vec<Declared>) -> Result<()> {
        let dialect = self.schema.dialect;
        let first = draft.constraints.len();
        for it in declared {
            let Declared { name, columns, kind, suffix, included, cascades, apart, at, .. } = it;
            let mut label = Label::new(name, draft.name(), suffix);
            label.layout = it.layout;
            label.trust = if self.is_unsure { Trust::Claimed } else { it.trust };
            let is_enforced = label.trust == Trust::Enforced;
            label.trust = if it.is_deferrable { Trust::Claimed } else { label.trust };
            let ids = |names: &[Arc<str>]| -> Result<Vec<_>> {
                names
                    .iter()
                    .map(|name| Ok(draft.columns[draft.position(name, dialect, at)?].id))
                    .collect()
            };
            let (columns, included) = (ids(&columns)?, ids(&included)?);
            let apart = apart.as_deref().map(ids).transpose()?;
            draft.cautions.extend(apart.map(Caution::Apart));
            let primary = matches!(kind, Kind::Primary);
            let requires = primary && is_enforced && !draft.has_lax_key();
            for column in draft.columns.iter_mut().filter(|it| requires && columns.contains(&it.id))
            {
                column.nullable = false;
            }
            let constraint = match kind {
                Kind::Check(condition) => {
                    match bind::bind_check(&condition, &draft.columns, &self.schema, dialect) {
                        Ok(condition) => Constraint::Check(condition),
                        Err(error) => {
                            self.schema.warnings.push(ignored("CHECK", error));
                            draft.cautions.push(Caution::Opaque);
                            Constraint::Unused
                        }
                    }
                }
                Kind::Formula(formula) => {
                    let formula =
                        bind::bind_indexed(&formula, &draft.columns, &self.schema, dialect);
                    draft.cautions.extend(formula.map(|it| Caution::Formula(columns[0], it)));
                    continue;
                }
                Kind::Unused => Constraint::Unused,
                Kind::Unknown => {
                    draft.cautions.push(Caution::Opaque);
                    Constraint::Unused
                }
                _ if columns.is_empty() => return Err(invalid("a key needs a column", at)),
                Kind::NotNull => Constraint::NotNull(columns[0]),
                Kind::Primary | Kind::Unique => Constraint::Unique { columns, primary, included },
                Kind::Foreign(table, referenced) => {
                    let table = self.resolve(table, &draft.path);
                    Constraint::Foreign { columns, table, referenced, cascades, at }
                }
            };
            // PostgreSQL makes one constraint of a statement's equal keys, under either name.
            if let Constraint::Unique { columns, included, .. } = &constraint
                && let Some((twin, Constraint::Unique { primary: is_primary, .. })) = draft
                    .constraints[first..]
                    .iter_mut()
                    .find(|(own, it)| own.trust == label.trust && it.is_key(columns, included))
            {
                twin.merge(label);
                *is_primary |= primary;
            } else {
                draft.constraints.push((label, constraint));
            }
        }
        Ok(())
    }
}

/// Notes the options, read since `start`, that forbid more rows than a plain key or foreign key does.
fn note_stricter(reader: &Reader, start: usize, draft: &mut Draft, declared: &mut [Declared]) {
    for it in declared {
        it.cascades = reader.has_read(start, "DELETE CASCADE");
        match it.kind {
            Kind::Unique if reader.has_read(start, "NULLS NOT DISTINCT") => {
                it.apart = Some(it.columns.clone());
            }
            Kind::Foreign(..) if it.columns.len() > 1 && reader.has_read(start, "MATCH FULL") => {
                draft.cautions.push(Caution::Opaque);
            }
            _ => {}
        }
    }
    if reader.has_read(start, "EXCLUDE") && reader.has_read(start, "WITH") {
        draft.cautions.push(Caution::Apart(Vec::new()));
    }
}

/// Passes over an option that changes no result, such as a default.
fn skip_option(reader: &mut Reader) {
    let starts_constraint = |reader: &Reader| {
        let starts =
            ["NOT NULL", "CONSTRAINT", "PRIMARY KEY", "UNIQUE", "REFERENCES", "CHECK", "COLLATE"];
        starts.iter().chain(UNCHECKED).chain(DEFERRING).any(|words| reader.sees(words))
            || (reader.tables() == Tables::StorageEngines && reader.sees("KEY"))
    };
    if !reader.eat("NOT DEFERRABLE") {
        reader.skip();
    }
    while !reader.at_item_end() && !starts_constraint(reader) {
        // In a default, the first tests a value and declares nothing.
        if !reader.eat_any(&["IS NOT NULL", "NOT DEFERRABLE"]) {
            reader.skip();
        }
    }
}

/// The columns that an INCLUDE adds to an index, if one comes next.
pub(super) fn included_columns(reader: &mut Reader) -> Result<Vec<Arc<str>>> {
    if reader.eat("INCLUDE") { reader.list(Reader::name) } else { Ok(Vec::new()) }
}

/// The columns of a key or an index, unless one of its parts is more than a column.
pub(super) fn key_columns(reader: &mut Reader) -> Result<Option<Vec<Arc<str>>>> {
    let parts = reader.list(|reader| {
        let is_name = matches!(reader.token(0), Token::Word(_))
            || (reader.tables() == Tables::Rowids
                && matches!(reader.token(0), Token::SingleQuotedString(_)));
        let name = is_name.then(|| reader.name()).transpose()?;
        while reader.eat_any(&["ASC", "AUTOINCREMENT", "DESC", "NULLS FIRST", "NULLS LAST"]) {}
        let is_plain = reader.at_item_end();
        reader.skip_item();
        Ok(name.filter(|_| is_plain))
    })?;
    Ok(parts.into_iter().collect())
}
