//! DROP, and what goes with the thing that is dropped.

use std::sync::Arc;

use sqlparser::tokenizer::Token;

use super::Path;
use super::ddl::Script;
use super::draft::Constraint;
use super::index::Fate;
use super::reader::Reader;
use crate::Result;
use crate::sql::dialect::spec::Tables;
use crate::sql::names::{invalid, is_default_schema, unsupported};
use crate::tree::Origin;

impl Script {
    pub(super) fn drop(&mut self, reader: &mut Reader) -> Result<()> {
        let (at, cascade) = (reader.here(), reader.has("CASCADE"));
        reader.eat_any(&["TEMPORARY", "FOREIGN", "MATERIALIZED"]);
        let drop_one = if reader.eat_any(&["TABLE", "VIEW"]) {
            Self::drop_relation
        } else if reader.eat("INDEX") {
            Self::drop_index
        } else if reader.eat_any(&[
            "FUNCTION",
            "ROUTINE",
            "PROCEDURE",
            "AGGREGATE",
            "MACRO TABLE",
            "MACRO",
        ]) {
            Self::drop_routine
        } else if reader.eat_any(&["TYPE", "DOMAIN", "COLLATION"]) {
            Self::drop_type
        } else if reader.eat_any(&["SCHEMA", "DATABASE", "NAMESPACE"]) {
            Self::drop_schema
        } else {
            let owns = ["EXTENSION", "OPERATOR", "SERVER"].iter().any(|word| reader.sees(word));
            if (reader.sees("OWNED") || (owns && cascade)) && !self.drafts.entries.is_empty() {
                return Err(unsupported("a DROP that may take unknown objects with it", at));
            }
            return Ok(());
        };
        if !self.is_empty() {
            self.require_sure(at)?;
        }
        reader.eat("CONCURRENTLY");
        reader.eat("IF EXISTS");
        loop {
            drop_one(self, reader, cascade)?;
            reader.skip_item();
            if !reader.eat_token(&Token::Comma) {
                return Ok(());
            }
        }
    }

    fn drop_relation(&mut self, reader: &mut Reader, cascade: bool) -> Result<()> {
        let (at, name) = (reader.here(), self.relation(reader)?);
        if let Some(view) = self.schema.views.same(&name, reader.dialect) {
            self.schema.views.remove(view);
        } else if let Some(table) = self.drafts.same(&name, reader.dialect) {
            self.drop_table(table, at);
        } else {
            return Ok(());
        }
        if cascade {
            self.cascade(&name, at);
        }
        Ok(())
    }

    fn drop_index(&mut self, reader: &mut Reader, cascade: bool) -> Result<()> {
        let (at, name, fate) = (reader.here(), reader.path()?, Fate::Dropped { cascade });
        if reader.eat("ON") {
            reader.eat("TABLE");
            if let Ok(table) = self.find(&self.relation(reader)?, at) {
                self.change_constraint(table, &name[name.len() - 1], &fate, at);
            }
        }
        self.change_index(&name, &fate, at);
        Ok(())
    }

    fn drop_type(&mut self, reader: &mut Reader, cascade: bool) -> Result<()> {
        let (at, name) = (reader.here(), reader.path()?);
        self.forget_type(name.clone(), cascade);
        if cascade {
            self.cascade(&name, at);
        }
        Ok(())
    }

    fn drop_schema(&mut self, reader: &mut Reader, cascade: bool) -> Result<()> {
        let (at, name, dialect) = (reader.here(), reader.path()?, reader.dialect);
        let schema = &name[name.len() - 1];
        let is_in = |path: &Path| match &path[..path.len() - 1] {
            [] => is_default_schema(schema),
            qualifiers => qualifiers.iter().any(|part| dialect.same_name(part, schema)),
        };
        let mut gone = vec![name.clone()];
        while let Some(table) = self.drafts.entries.iter().position(|(path, _)| is_in(path)) {
            gone.push(self.drafts.entries[table].0.clone());
            self.drop_table(table, at);
        }
        gone.extend(self.schema.views.remove_where(is_in));
        gone.extend(self.schema.types.remove_where(is_in));
        if self.schema.routines.entries.iter().any(|(path, _)| is_in(path)) {
            self.forget_checks_with_calls(at);
            gone.extend(self.schema.routines.remove_where(is_in));
        }
        gone.iter().filter(|_| cascade).for_each(|name| self.cascade(name, at));
        Ok(())
    }

    /// Gives up on the views and the columns that may have been dropped with something.
    pub(super) fn cascade(&mut self, name: &Path, at: Origin) {
        self.forget_views(name, at, |_| true);
        self.doubt_materialized_views();
        let last = &name[name.len() - 1];
        for position in 0..self.drafts.entries.len() {
            if self.drafts[position].needs(last) {
                self.ignore_table(position, &format!("a column may have gone with `{last}`"), at);
            }
        }
    }

    /// What a materialized view reads is not kept, so any CASCADE may have dropped it.
    pub(super) fn doubt_materialized_views(&mut self) {
        self.drafts.entries.iter_mut().for_each(|(_, draft)| draft.may_be_dropped |= draft.is_view);
    }

    /// Removes a table, its descendants, and the foreign keys that reach their rows.
    pub(super) fn drop_table(&mut self, position: usize, at: Origin) {
        for ancestor in self.drafts.lineage(position).split_off(1) {
            if self.drafts[ancestor].is_partitioned {
                self.forget_references(ancestor, at);
            }
        }
        let mut family = self.drafts.family(position);
        family.sort_unstable();
        for member in family.into_iter().rev() {
            // Elsewhere a foreign key outlives its parent, and finds the next table of that name.
            if self.schema.dialect.spec().ddl.tables == Tables::Standard {
                self.edit_references(member, |_, _| false);
            }
            self.drafts.remove(member);
        }
    }

    pub(super) fn forget_references(&mut self, position: usize, at: Origin) {
        if self.edit_references(position, |_, _| false) {
            let name = self.drafts[position].name();
            let message =
                format!("the foreign keys to `{name}` so far are ignored: this may remove them");
            self.schema.warnings.push(invalid(message, at));
        }
    }

    /// Shows `edit` the name and columns in each foreign key to a table, and keeps those that it
    /// approves. Says whether any is lost.
    pub(super) fn edit_references(
        &mut self,
        position: usize,
        edit: impl Fn(&mut Path, &mut Vec<Arc<str>>) -> bool,
    ) -> bool {
        let mut is_any_lost = false;
        for child in 0..self.drafts.entries.len() {
            let mut constraints = std::mem::take(&mut self.drafts[child].constraints);
            for (_, constraint) in &mut constraints {
                if let Constraint::Foreign { table, referenced, .. } = constraint
                    && self
                        .drafts
                        .find(table, self.schema.dialect)
                        .is_some_and(|it| it.1 == position)
                    && !edit(table, referenced)
                {
                    (*constraint, is_any_lost) = (Constraint::Unused, true);
                }
            }
            self.drafts[child].constraints = constraints;
        }
        is_any_lost
    }

    pub(super) fn warn_of_loss(&mut self, what: &str, position: usize, at: Origin) {
        let name = self.drafts[position].name();
        let message = format!("in `{name}`, {what} are ignored: they may not hold after this");
        self.schema.warnings.push(invalid(message, at));
    }
}
