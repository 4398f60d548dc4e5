//! CREATE TABLE, ALTER TABLE and CREATE UNIQUE INDEX.

use std::sync::Arc;

use sqlparser::tokenizer::Token;

use super::Path;
use super::column::{Declared, key_columns};
use super::ddl::Script;
use super::draft::{Constraint, Draft, ignored};
use super::reader::Reader;
use crate::plan::Attribute;
use crate::sql::names::{invalid, unknown, unsupported};
use crate::sql::{Dialect, bind};
use crate::tree::Origin;
use crate::{Error, Result};

impl Script {
    /// Also reads a materialized view, which may be stale and so is a table like any other.
    pub(super) fn create_table(
        &mut self,
        reader: &mut Reader,
        replace: bool,
        is_view: bool,
    ) -> Result<()> {
        let keep_old = reader.eat("IF NOT EXISTS");
        let (at, name) = (reader.here(), reader.path()?);
        let old = self.drafts.same(&name, reader.dialect);
        match old {
            Some(_) if keep_old => return Ok(()),
            Some(_) if !replace => {
                return Err(Error::Name(
                    format!("table `{}` is defined twice", name.join(".")),
                    at,
                ));
            }
            _ => {}
        }
        let (mut draft, mut declared, mut names) = (Draft::default(), Vec::new(), Vec::new());
        if reader.eat_any(&["PARTITION OF", "LIKE"]) {
            draft.columns = self.columns_of(reader)?.1;
            reader.skip_past("FOR VALUES");
        } else if is_view && *reader.token(0) == Token::LParen {
            names = reader.list(Reader::name)?;
        } else if *reader.token(0) == Token::LParen {
            reader.list(|reader| {
                if !reader.eat("LIKE") {
                    return self.item(reader, &mut draft, &mut declared);
                }
                draft.columns.extend(self.columns_of(reader)?.1);
                reader.skip_item();
                Ok(())
            })?;
        } else if !reader.sees("AS") && !reader.sees("USING") && !reader.sees("WITH") && !is_view {
            return Err(reader.expected("a list of columns"));
        }
        while !reader.at_end() {
            if reader.eat("INHERITS") {
                self.inherit(reader, &mut draft)?;
            } else if reader.eat("PARTITIONED BY") {
                // Hive's tables define their partition columns here.
                reader.list(|reader| match (reader.token(0), reader.token(1)) {
                    (Token::Word(_), Token::Word(_)) => {
                        self.item(reader, &mut draft, &mut declared)
                    }
                    _ => {
                        reader.skip_item();
                        Ok(())
                    }
                })?;
            } else if reader.eat_any(&["DEFAULT COLLATION", "COLLATE"]) {
                reader.eat_token(&Token::Eq);
                let collation = crate::sql::parse::attempt(reader.parser, |parser| {
                    parser.parse_object_name(false)
                })?;
                for column in draft.columns.iter_mut().filter(|column| column.ty.is_string()) {
                    column.ty = crate::sql::types::collated(column.ty, &collation);
                }
            } else if draft.columns.is_empty() && !reader.eat("STORED AS") && reader.eat("AS") {
                match bind::bind_view(reader.query(), &names, &self.snapshot(), reader.dialect) {
                    Ok(plan) => {
                        draft.columns = plan
                            .output()
                            .iter()
                            .map(|column| column.new_instance().with_nullable(true))
                            .collect()
                    }
                    Err(error) => {
                        self.schema
                            .warnings
                            .push(invalid(format!("this table is ignored: {error}"), at));
                        return Ok(());
                    }
                }
            } else {
                reader.skip();
            }
        }
        self.constrain(&mut draft, declared)?;
        if let Some(old) = old {
            self.drop_table(old);
        }
        // `pg_dump` may first define a stand-in view of the same name.
        if let Some(old) = self.schema.views.same(&name, reader.dialect) {
            self.schema.views.remove(old);
        }
        self.drafts.push(name, draft);
        Ok(())
    }

    fn find(&self, name: &Path, at: Origin) -> Result<usize> {
        let known =
            self.drafts.entries.iter().filter_map(|(name, _)| name.last()).map(|name| &**name);
        let found = self.drafts.find(name, self.schema.dialect).map(|(_, position)| position);
        found.ok_or_else(|| unknown("table", &name.join("."), known, at))
    }

    /// Reads a table's name, and gives its position and a copy of its columns.
    fn columns_of(&self, reader: &mut Reader) -> Result<(usize, Vec<Attribute>)> {
        let (at, name) = (reader.here(), reader.path()?);
        let position = self.find(&name, at)?;
        // Whether a copy keeps NOT NULL depends on the engine and on options.
        let copy = |column: &Attribute| {
            column
                .new_instance()
                .with_nullable(column.nullable || reader.dialect != Dialect::Postgres)
        };
        Ok((position, self.drafts.entries[position].1.columns.iter().map(copy).collect()))
    }

    fn inherit(&mut self, reader: &mut Reader, draft: &mut Draft) -> Result<()> {
        let mut columns: Vec<Attribute> = Vec::new();
        for (parent, inherited) in reader.list(|reader| self.columns_of(reader))? {
            self.drafts.entries[parent].1.has_children = true;
            columns.extend(inherited);
        }
        for column in columns.into_iter().chain(std::mem::take(&mut draft.columns)) {
            if draft.columns.iter().all(|known| known.name != column.name) {
                draft.columns.push(column);
            }
        }
        Ok(())
    }

    /// Removes a table, and the foreign keys to it.
    pub(super) fn drop_table(&mut self, position: usize) {
        self.edit_references(position, |_, _| false);
        self.drafts.remove(position);
    }

    /// Shows `edit` the name and columns in each foreign key to a table, and keeps those that it approves.
    fn edit_references(
        &mut self,
        position: usize,
        edit: impl Fn(&mut Path, &mut Vec<Arc<str>>) -> bool,
    ) {
        for child in 0..self.drafts.entries.len() {
            let mut constraints = std::mem::take(&mut self.drafts.entries[child].1.constraints);
            constraints.retain_mut(|(_, constraint)| match constraint {
                Constraint::Foreign { table, referenced, .. }
                    if self
                        .drafts
                        .find(table, self.schema.dialect)
                        .is_some_and(|(_, found)| found == position) =>
                {
                    edit(table, referenced)
                }
                _ => true,
            });
            self.drafts.entries[child].1.constraints = constraints;
        }
    }

    pub(super) fn create_unique_index(&mut self, reader: &mut Reader) -> Result<()> {
        reader.eat("CONCURRENTLY");
        reader.eat("IF NOT EXISTS");
        let name = if reader.sees("ON") { None } else { reader.path()?.pop() };
        if !reader.skip_past("ON") {
            return Err(reader.expected("ON"));
        }
        reader.eat("ONLY");
        let (at, table) = (reader.here(), reader.path()?);
        if reader.eat("USING") {
            reader.skip();
        }
        let Some(columns) = key_columns(reader)?.filter(|_| !reader.skip_past("WHERE")) else {
            return Ok(());
        };
        match self.find(&table, at) {
            Ok(position) => self.edit(position, |script, draft| {
                script.constrain(draft, vec![Declared::unique(name, columns, at)])
            }),
            Err(error) => {
                self.schema.warnings.push(ignored("index", error));
                Ok(())
            }
        }
    }

    fn edit(
        &mut self,
        position: usize,
        change: impl FnOnce(&mut Self, &mut Draft) -> Result<()>,
    ) -> Result<()> {
        let mut draft = std::mem::take(&mut self.drafts.entries[position].1);
        let outcome = change(self, &mut draft);
        self.drafts.entries[position].1 = draft;
        outcome
    }

    pub(super) fn alter_table(&mut self, reader: &mut Reader) -> Result<()> {
        let may_lack = reader.eat("IF EXISTS");
        reader.eat("ONLY");
        let (at, name) = (reader.here(), reader.path()?);
        let position = match self.find(&name, at) {
            Ok(position) => position,
            Err(error) if reader.sees("ADD") && !may_lack => {
                self.schema.warnings.push(ignored("statement", error));
                return Ok(());
            }
            // `pg_dump` also alters sequences and views so, and with `--clean`, tables yet to be made.
            Err(_)
                if self.schema.views.same(&name, reader.dialect).is_none()
                    || !reader.sees("RENAME") =>
            {
                return Ok(());
            }
            Err(_) => return Err(unsupported("renaming a view", at)),
        };
        if reader.eat("RENAME TO") || reader.sees("SET SCHEMA") {
            let mut new = self.drafts.entries[position].0.clone();
            let last = new.pop();
            if reader.eat("SET SCHEMA") {
                new = [reader.name()?].into_iter().chain(last).collect();
            } else {
                new.extend(reader.path()?.pop());
            }
            self.edit_references(position, |table, _| {
                table.clone_from(&new);
                true
            });
            let (_, draft) = self.drafts.remove(position);
            self.drafts.push(new, draft);
            self.forget_views(&name);
            return Ok(());
        }
        loop {
            self.alter(reader, position)?;
            reader.skip_item();
            if !reader.eat_token(&Token::Comma) {
                return Ok(());
            }
        }
    }

    /// One action of ALTER TABLE.
    fn alter(&mut self, reader: &mut Reader, position: usize) -> Result<()> {
        let (dialect, at) = (reader.dialect, reader.here());
        let draft = &mut self.drafts.entries[position].1;
        if reader.eat_any(&[
            "ADD PARTITION",
            "ADD IF NOT EXISTS PARTITION",
            "DROP PARTITION",
            "DROP IF EXISTS PARTITION",
            "ALTER CONSTRAINT",
        ]) {
            return Ok(());
        } else if reader.eat("ADD") {
            return self.edit(position, |script, draft| script.add(reader, draft));
        } else if reader.eat("ENABLE ROW LEVEL SECURITY") {
            draft.has_row_security = true;
        } else if reader.eat("INHERIT") {
            let (parent, _) = self.columns_of(reader)?;
            self.drafts.entries[parent].1.has_children = true;
        } else if reader.eat_any(&[
            "DROP CONSTRAINT",
            "RENAME CONSTRAINT",
            "DROP INDEX",
            "DROP KEY",
            "DROP FOREIGN KEY",
            "DROP CHECK",
        ]) {
            reader.eat("IF EXISTS");
            let name = reader.name()?;
            let new = reader.eat("TO").then(|| reader.name()).transpose()?;
            let is_it = |own: &Option<Arc<str>>| {
                own.as_ref().is_some_and(|own| dialect.same_name(own, &name))
            };
            match (draft.constraints.iter().position(|(own, _)| is_it(own)), new) {
                (Some(found), Some(new)) => draft.constraints[found].0 = Some(new),
                (Some(found), None) => drop(draft.constraints.remove(found)),
                (None, Some(_)) => {}
                // It may be any of those to which the engine gave a name.
                (None, None) => draft.constraints.retain(|(own, _)| own.is_some()),
            }
        } else if reader.eat("DROP PRIMARY KEY") {
            draft.constraints.retain(|(_, constraint)| {
                !matches!(constraint, Constraint::Unique { primary: true, .. })
            });
        } else if reader.sees("DROP") || reader.sees("RENAME") || reader.sees("ALTER") {
            return self.alter_column(reader, position);
        } else if ["MODIFY", "CHANGE", "REPLACE COLUMNS", "NOCHECK"]
            .iter()
            .any(|words| reader.sees(words))
        {
            return Err(unsupported("this change to a table", at));
        }
        Ok(())
    }

    fn add(&mut self, reader: &mut Reader, draft: &mut Draft) -> Result<()> {
        reader.eat_any(&["COLUMNS", "COLUMN"]);
        let is_known = |name: &str| draft.position(name, reader.dialect, Origin::UNKNOWN).is_ok();
        if reader.sees("IF NOT EXISTS")
            && matches!(reader.token(3), Token::Word(word) if is_known(&word.value))
        {
            return Ok(());
        }
        reader.eat("IF NOT EXISTS");
        let mut declared = Vec::new();
        if *reader.token(0) == Token::LParen {
            reader.list(|reader| self.item(reader, draft, &mut declared))?;
        } else {
            self.item(reader, draft, &mut declared)?;
        }
        self.constrain(draft, declared)
    }

    fn alter_column(&mut self, reader: &mut Reader, table: usize) -> Result<()> {
        let (drops, renames, dialect) =
            (reader.sees("DROP"), reader.sees("RENAME"), reader.dialect);
        reader.skip();
        reader.eat("COLUMN");
        let may_lack = reader.eat("IF EXISTS");
        let (at, name) = (reader.here(), reader.name()?);
        let position = match self.drafts.entries[table].1.position(&name, dialect, at) {
            Err(_) if may_lack => return Ok(()),
            position => position?,
        };
        let mut column = self.drafts.entries[table].1.columns[position].clone();
        let retypes = reader.eat_any(&["TYPE", "SET DATA TYPE"]);
        if retypes {
            column.ty = self.column_type(reader)?;
        } else if renames && reader.eat("TO") {
            column.name = reader.name()?;
            self.forget_views(&self.drafts.entries[table].0.clone());
        } else if reader.sees("SET NOT NULL") || reader.sees("DROP NOT NULL") {
            column.nullable = reader.sees("DROP");
        }
        if drops || renames {
            self.edit_references(table, |_, referenced| {
                let found = referenced.iter_mut().find(|other| dialect.same_name(other, &name));
                found.map(|other| *other = column.name.clone()).is_none() || renames
            });
        }
        let draft = &mut self.drafts.entries[table].1;
        draft.constraints.retain(|(_, constraint)| {
            !constraint.reads(column.id)
                || !(drops || (retypes && matches!(constraint, Constraint::Check(_))))
        });
        if drops {
            draft.columns.remove(position);
        } else {
            draft.columns[position] = column;
        }
        Ok(())
    }
}
