//! The items of a table's definition: columns and constraints.

use std::sync::Arc;

use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::Path;
use super::ddl::Script;
use super::draft::{Constraint, Draft, ignored};
use super::reader::Reader;
use crate::plan::{Attribute, DataType};
use crate::sql::names::invalid;
use crate::sql::types::collated;
use crate::sql::{Dialect, bind, parse};
use crate::tree::Origin;
use crate::{Error, Result};

/// A constraint as written. It may name columns that are defined after it.
pub(super) struct Declared {
    name: Option<Arc<str>>,
    columns: Vec<Arc<str>>,
    kind: Kind,
    at: Origin,
}

enum Kind {
    Primary,
    Unique,
    Foreign(Path, Vec<Arc<str>>),
    Check(Box<ast::Expr>),
}

impl Declared {
    pub(super) fn unique(name: Option<Arc<str>>, columns: Vec<Arc<str>>, at: Origin) -> Self {
        Self { name, columns, kind: Kind::Unique, at }
    }
}

/// The words with which an option of a column or of a constraint may start. Any other word there
/// most likely follows a missing comma.
const OPTIONS: &[&str] = &[
    "AS",
    "ASC",
    "AUTOINCREMENT",
    "AUTO_INCREMENT",
    "CHARACTER",
    "CHARSET",
    "CHECK",
    "COLLATE",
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
    "GENERATED",
    "IDENTITY",
    "INCLUDE",
    "INITIALLY",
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
    "STORAGE",
    "UNIQUE",
    "USING",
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
        if is_index && reader.dialect == Dialect::Generic {
            reader.skip_item();
            return Ok(());
        }
        if is_constraint {
            return self.options(reader, None, declared);
        }
        let (at, name) = (reader.here(), reader.name()?);
        let is_serial = ["serial", "bigserial", "smallserial", "serial2", "serial4", "serial8"]
            .iter()
            .any(|word| reader.sees(word));
        let ty = if reader.sees("AS") || reader.sees("GENERATED") {
            DataType::Unknown
        } else {
            self.column_type(reader)?
        };
        let mut column = Attribute::new(name, ty).with_nullable(!is_serial);
        self.options(reader, Some(&mut column), declared)?;
        let is_same = |other: &Attribute| match reader.dialect {
            Dialect::Generic => other.name == column.name,
            dialect => dialect.same_name(&other.name, &column.name),
        };
        if draft.columns.iter().any(is_same) {
            return Err(Error::Name(format!("column `{}` is defined twice", column.name), at));
        }
        draft.columns.push(column);
        crate::sql::limits::COLUMNS.check(draft.columns.len(), at)
    }

    pub(super) fn column_type(&self, reader: &mut Reader) -> Result<DataType> {
        let written = reader.data_type()?;
        if let ast::DataType::Custom(name, _) = &written
            && let Some(base) = self.domains.get(&reader.dialect.fold_all(name)?.0, reader.dialect)
        {
            return Ok(*base);
        }
        let ty = reader.dialect.column_type(&written);
        if reader.eat("COLLATE") {
            return Ok(collated(
                ty,
                &parse::attempt(reader.parser, |parser| parser.parse_object_name(false))?,
            ));
        }
        Ok(ty)
    }

    /// Reads what follows a column's type or, without a column, a table constraint.
    fn options(
        &mut self,
        reader: &mut Reader,
        mut column: Option<&mut Attribute>,
        declared: &mut Vec<Declared>,
    ) -> Result<()> {
        let first = declared.len();
        let mut name = None;
        while !reader.at_item_end() {
            let at = reader.here();
            if reader.eat("CONSTRAINT") {
                name = Some(reader.name()?);
            } else if let Some((columns, kind)) = self.constraint(reader, column.as_deref())? {
                declared.push(Declared { name: name.take(), columns, kind, at });
            } else if reader.here() != at || reader.at_item_end() {
                // It was a constraint that cannot be used.
                name = None;
            } else if reader.sees("NOT VALID")
                || reader.sees("NOT ENFORCED")
                || reader.sees("NORELY")
                || reader.sees("DISABLE")
            {
                // The engine does not vouch for the rows, though the user may, by RELY.
                reader.eat("NOT");
                reader.skip();
                if !reader.eat("RELY") && declared.len() > first {
                    declared.pop();
                }
            } else if let Some(column) =
                column.as_deref_mut().filter(|_| reader.sees("NOT NULL") || reader.sees("COLLATE"))
            {
                if reader.eat("NOT NULL") {
                    column.nullable &= reader.sees("NOT VALID");
                } else {
                    reader.skip();
                    column.ty = collated(
                        column.ty,
                        &parse::attempt(reader.parser, |parser| parser.parse_object_name(false))?,
                    );
                }
            } else if reader.sees("NOT") && !reader.sees("NOT DEFERRABLE") && column.is_some() {
                return Err(reader.expected("NOT NULL"));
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
        if reader.eat("PRIMARY KEY") {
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
        let condition = |parser: &mut Parser| {
            parser.expect_token(&Token::LParen)?;
            let condition = parser.parse_expr()?;
            parser.expect_token(&Token::RParen).map(|_| condition)
        };
        match parse::attempt(reader.parser, |parser| parser.try_parse(condition)) {
            Ok(condition) => Ok(Some((Vec::new(), Kind::Check(condition.into())))),
            Err(error) => {
                self.schema.warnings.push(ignored("CHECK", error));
                reader.skip();
                Ok(None)
            }
        }
    }

    /// Adds constraints to a table whose columns are all known.
    pub(super) fn constrain(&mut self, draft: &mut Draft, declared: Vec<Declared>) -> Result<()> {
        let dialect = self.schema.dialect;
        for Declared { name, columns, kind, at } in declared {
            let positions = columns
                .iter()
                .map(|name| draft.position(name, dialect, at))
                .collect::<Result<Vec<_>>>()?;
            let columns: Vec<_> = positions.iter().map(|at| draft.columns[*at].id).collect();
            let constraint = match kind {
                Kind::Check(condition) => {
                    match bind::bind_check(&condition, &draft.columns, &self.schema, dialect) {
                        Ok(condition) => Constraint::Check(condition),
                        Err(error) => {
                            self.schema.warnings.push(ignored("CHECK", error));
                            continue;
                        }
                    }
                }
                _ if columns.is_empty() => return Err(invalid("a key needs a column", at)),
                Kind::Primary => {
                    positions.iter().for_each(|at| draft.columns[*at].nullable = false);
                    Constraint::Unique { columns, primary: true }
                }
                Kind::Unique => Constraint::Unique { columns, primary: false },
                Kind::Foreign(table, referenced) => {
                    Constraint::Foreign { columns, table, referenced, at }
                }
            };
            draft.constraints.push((name, constraint));
        }
        Ok(())
    }
}

/// Passes over an option that changes no result, such as a default.
fn skip_option(reader: &mut Reader) {
    let starts_constraint = |reader: &Reader| {
        [
            "NOT NULL",
            "NOT VALID",
            "NOT ENFORCED",
            "NORELY",
            "DISABLE",
            "CONSTRAINT",
            "PRIMARY KEY",
            "UNIQUE",
            "REFERENCES",
            "CHECK",
            "COLLATE",
        ]
        .iter()
        .any(|words| reader.sees(words))
    };
    reader.skip();
    while !reader.at_item_end() && !starts_constraint(reader) {
        // In a default, this tests a value and declares nothing.
        if !reader.eat("IS NOT NULL") {
            reader.skip();
        }
    }
}

/// The columns of a key or an index, unless one of its parts is more than a column.
pub(super) fn key_columns(reader: &mut Reader) -> Result<Option<Vec<Arc<str>>>> {
    let parts = reader.list(|reader| {
        let name = matches!(reader.token(0), Token::Word(_)).then(|| reader.name()).transpose()?;
        while reader.eat_any(&["ASC", "DESC", "NULLS FIRST", "NULLS LAST"]) {}
        let is_plain = reader.at_item_end();
        reader.skip_item();
        Ok(name.filter(|_| is_plain))
    })?;
    Ok(parts.into_iter().collect())
}
