//! CREATE TABLE.

use sqlparser::tokenizer::Token;

use super::Path;
use super::ddl::Script;
use super::draft::{Constraint, Draft, DraftId};
use super::label::Label;
use super::reader::Reader;
use super::view::AMBIGUOUS;
use crate::sql::bind;
use crate::sql::names::invalid;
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
        let (at, name) = (reader.here(), self.search_path.place(reader.path()?));
        let old = self.drafts.same(&name, reader.dialect);
        let may_be_free = |old: &Draft| old.may_be_dropped || old.ignored.is_some();
        match old {
            Some(old) if keep_old && self.drafts[old].may_be_dropped => {
                self.ignore_table(old, "CASCADE may have dropped its first definition", at);
                return Ok(());
            }
            _ if keep_old && self.has_relation(&name) => return Ok(()),
            Some(old) if !replace && !may_be_free(&self.drafts[old]) => {
                return Err(Error::Name(
                    format!("table `{}` is defined twice", name.join(".")),
                    at,
                ));
            }
            _ => {}
        }
        let mut draft = Draft { is_view, ..self.new_draft(&name) };
        let (mut declared, mut names, mut parents) = (Vec::new(), Vec::new(), Vec::new());
        let mut failure = None;
        let is_partition = reader.eat("PARTITION OF");
        if is_partition || reader.eat("LIKE") {
            let source = self.copy_columns(reader, &mut draft)?;
            self.drafts[source].is_partitioned |= is_partition;
            parents.extend(is_partition.then_some(source));
            reader.skip_past("FOR VALUES");
        } else if is_view && *reader.token(0) == Token::LParen {
            names = reader.list(Reader::name)?;
        } else if *reader.token(0) == Token::LParen {
            reader.list(|reader| {
                if !reader.eat("LIKE") {
                    return self.item(reader, &mut draft, &mut declared);
                }
                self.copy_columns(reader, &mut draft)?;
                reader.skip_item();
                Ok(())
            })?;
        } else if !reader.sees("AS") && !reader.sees("USING") && !reader.sees("WITH") && !is_view {
            return Err(reader.expected("a list of columns"));
        }
        while !reader.at_end() {
            if reader.eat("INHERITS") {
                parents = self.inherit(reader, &mut draft)?;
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
                    column.ty = reader.dialect.collated(column.ty, &collation);
                }
            } else if draft.columns.is_empty() && !reader.eat("STORED AS") && reader.eat("AS") {
                let query = reader.query();
                let is_unsure = self.leaves_default(&query) && self.is_ambiguous(&query);
                match bind::bind_view(query, &names, &self.snapshot(), reader.dialect) {
                    Ok(_) if is_unsure => failure = Some(AMBIGUOUS.to_owned()),
                    Ok(plan) => {
                        draft.columns = plan
                            .output()
                            .iter()
                            .map(|column| column.new_instance().with_nullable(true))
                            .collect()
                    }
                    Err(error) => failure = Some(error.to_string()),
                }
            } else {
                reader.skip();
            }
        }
        self.constrain(&mut draft, declared)?;
        // `pg_dump` may first define a stand-in view of the same name.
        if let Some(old) = self.schema.views.same(&name, reader.dialect) {
            self.schema.views.remove(old);
        }
        let parents: Vec<_> = parents.iter().map(|parent| self.drafts[*parent].id).collect();
        if let Some(old) = old {
            self.drop_table(old, at);
        }
        let position = self.drafts.entries.len();
        self.drafts.push(name, draft);
        for parent in parents {
            let found = self.drafts.entries.iter().position(|(_, draft)| draft.id == parent);
            found.into_iter().for_each(|parent| self.adopt(parent, position, at));
        }
        failure.into_iter().for_each(|cause| self.ignore_table(position, &cause, at));
        Ok(())
    }

    /// Takes the name of the table that SELECT INTO makes.
    pub(super) fn select_into(&mut self, reader: &mut Reader) -> Result<()> {
        while reader.eat_any(&["TEMP", "TEMPORARY", "UNLOGGED", "TABLE"]) {}
        let (at, name) = (reader.here(), self.search_path.place(reader.path()?));
        if !self.has_relation(&name) {
            let draft = self.new_draft(&name);
            self.drafts.push(name, draft);
            self.ignore_table(self.drafts.entries.len() - 1, "SELECT INTO is not read", at);
        }
        Ok(())
    }

    fn new_draft(&mut self, name: &Path) -> Draft {
        self.tables_made += 1;
        Draft { id: DraftId(self.tables_made), path: name.clone(), ..Draft::default() }
    }

    /// Reads a table's name, copies its columns, and gives its position.
    fn copy_columns(&self, reader: &mut Reader, draft: &mut Draft) -> Result<usize> {
        let (at, name) = (reader.here(), self.relation(reader)?);
        let position = self.find(&name, at)?;
        let source = &self.drafts[position];
        if let Some(warning) = &source.ignored {
            return Err(invalid(warning.to_string(), at));
        }
        for column in &source.columns {
            // Whether a copy keeps NOT NULL depends on the engine and on options.
            let nullable = column.nullable || !reader.dialect.spec().ddl.like_keeps_not_null;
            let copy = column.new_instance().with_nullable(nullable);
            draft.needs.extend(source.needs.get(&column.id).map(|needs| (copy.id, needs.clone())));
            // A copy of a NOT NULL has the same name.
            let is_its =
                |it: &Constraint| matches!(it, Constraint::NotNull(id) if *id == column.id);
            for (label, _) in source.constraints.iter().filter(|(_, it)| is_its(it)) {
                draft.constraints.push((label.clone(), Constraint::NotNull(copy.id)));
            }
            draft.columns.push(copy);
        }
        // Indexes may be copied too, under generated names.
        for suffix in [Label::INDEX, "_key", "_pkey"] {
            draft.constraints.push((Label::new(None, draft.name(), suffix), Constraint::Unused));
        }
        Ok(position)
    }

    /// Puts the parents' columns first, and gives the parents' positions.
    fn inherit(&self, reader: &mut Reader, draft: &mut Draft) -> Result<Vec<usize>> {
        let own = std::mem::take(&mut draft.columns);
        let parents = reader.list(|reader| self.copy_columns(reader, draft))?;
        for column in std::mem::take(&mut draft.columns).into_iter().chain(own) {
            if draft
                .columns
                .iter()
                .all(|known| !reader.dialect.same_name(&known.name, &column.name))
            {
                draft.columns.push(column);
            }
        }
        Ok(parents)
    }

    pub(super) fn edit(
        &mut self,
        position: usize,
        change: impl FnOnce(&mut Self, &mut Draft) -> Result<()>,
    ) -> Result<()> {
        let mut draft = std::mem::take(&mut self.drafts[position]);
        let outcome = change(self, &mut draft);
        self.drafts[position] = draft;
        outcome
    }
}
