//! Statements that make an index, or that rename or drop an index or a constraint by its name.
//! Whatever a name may mean is forgotten, and a name is free again only if that is sure.

use std::sync::Arc;

use super::Path;
use super::column::{included_columns, key_columns};
use super::ddl::Script;
use super::declared::Declared;
use super::draft::{Constraint, ignored};
use super::label::{Label, Trust, has_suffix};
use super::layout::Layout;
use super::reader::Reader;
use super::search::in_same_schema;
use crate::Result;
use crate::sql::names::invalid;
use crate::tree::Origin;

/// What a statement does to the constraint or index that it names.
pub(super) enum Fate {
    Renamed(Arc<str>),
    Unenforced,
    Dropped { cascade: bool },
}

impl Script {
    pub(super) fn create_index(&mut self, reader: &mut Reader, is_unique: bool) -> Result<()> {
        reader.eat("CONCURRENTLY");
        let keep_old = reader.eat("IF NOT EXISTS");
        let name = if reader.sees("ON") { None } else { reader.path()?.pop() };
        if !reader.skip_past("ON") {
            return Err(reader.expected("ON"));
        }
        let only = reader.eat("ONLY");
        reader.eat("TABLE");
        let (at, table) = (reader.here(), self.relation(reader)?);
        let position = match self.find(&table, at) {
            Ok(position) => position,
            Err(error) => {
                self.schema.warnings.extend(is_unique.then(|| ignored("index", error)));
                return Ok(());
            }
        };
        let layout =
            Layout::peek(reader, &self.drafts[position].columns).filter(|_| !self.is_unsure);
        if reader.eat("USING") {
            reader.skip();
        }
        let is_key = is_unique && self.drafts[position].ignored.is_none();
        let mut columns = if is_key { key_columns(reader)? } else { None };
        let (start, parts) = (reader.parser.index(), columns.clone());
        let included = included_columns(reader)?;
        columns.take_if(|_| reader.skip_past("WHERE"));
        if let Some(name) = name.as_ref().filter(|_| keep_old) {
            let has_it = |(label, _): &(Label, _)| label.is_index && label.is(name, reader.dialect);
            if self.drafts[position].constraints.iter().any(has_it) {
                return Ok(());
            }
            if self.may_be_taken(name, position) && columns.take().is_some() {
                let cause = invalid(format!("the name `{name}` may be taken"), at);
                self.schema.warnings.push(ignored("index", cause));
            }
        }
        self.drafts[position].has_lone_index |= only && columns.is_some();
        let has_one_null = reader.has_read(start, "NULLS NOT DISTINCT");
        let (is_stricter, is_unique) =
            (columns.is_none() || has_one_null, is_key && columns.is_none());
        let mut index = Declared::index(name, columns, included, at);
        index.layout = layout.map(|mut it| {
            it.is_unique = is_unique && !has_one_null;
            Arc::new(it)
        });
        index.apart = (is_key && is_stricter).then(|| parts.unwrap_or_default());
        self.edit(position, |script, draft| script.constrain(draft, vec![index]))
    }

    /// Whether something in a table's schema may have this name.
    fn may_be_taken(&self, name: &Arc<str>, table: usize) -> bool {
        let (dialect, mut path) = (self.schema.dialect, self.drafts.entries[table].0.clone());
        path.pop();
        path.push(name.clone());
        let neighbors =
            self.drafts.entries.iter().filter(|(other, _)| in_same_schema(other, &path, dialect));
        let mut constraints = neighbors.flat_map(|(_, draft)| &draft.constraints);
        self.has_relation(&path) || constraints.any(|(label, _)| label.may_be(name, dialect))
    }

    /// Renames or drops an index, whose table the statement does not name.
    pub(super) fn change_index(&mut self, index: &Path, fate: &Fate, at: Origin) {
        let (dialect, Some(name)) = (self.schema.dialect, index.last()) else { return };
        let placed = self.search_path.place(index.clone());
        for position in 0..self.drafts.entries.len() {
            let (table, draft) = &self.drafts.entries[position];
            let is_here = in_same_schema(table, &placed, dialect);
            let is_elsewhere = !is_here && index.len() > 1 && table.len() > 1;
            let may_be = |label: &Label| label.may_be(name, dialect);
            if !is_elsewhere && draft.constraints.iter().any(|(label, _)| may_be(label)) {
                let is = |label: &Label| is_here && label.is_index && label.is(name, dialect);
                self.change(position, may_be, is, fate, at);
            }
        }
    }

    pub(super) fn change_constraint(
        &mut self,
        position: usize,
        name: &str,
        fate: &Fate,
        at: Origin,
    ) {
        let dialect = self.schema.dialect;
        let is = |label: &Label| !label.is_index && label.is(name, dialect);
        let constraints = &self.drafts[position].constraints;
        let is_known = constraints.iter().any(|(label, _)| label.is(name, dialect));
        // Since version 18, PostgreSQL gives each NOT NULL a name.
        if !is_known && has_suffix(name, "_not_null") {
            for member in self.drafts.family(position) {
                self.drafts[member].columns.iter_mut().for_each(|column| column.nullable = true);
            }
            self.warn_of_loss("NOT NULL constraints", position, at);
        }
        // Other engines have other ways to make up a name.
        let may_be_any = !is_known && !dialect.spec().ddl.predictable_labels;
        let may_be =
            |label: &Label| label.may_be(name, dialect) || (may_be_any && label.is_generated());
        self.change(position, may_be, is, fate, at);
    }

    fn change(
        &mut self,
        position: usize,
        may_be: impl Fn(&Label) -> bool,
        is: impl Fn(&Label) -> bool,
        fate: &Fate,
        at: Origin,
    ) {
        let family = self.drafts.family(position);
        let cascade = match fate {
            Fate::Dropped { cascade } => *cascade,
            Fate::Renamed(_) | Fate::Unenforced => {
                for member in family {
                    let labels = self.drafts[member].constraints.iter_mut().map(|(label, _)| label);
                    for label in labels.filter(|label| may_be(label)) {
                        match fate {
                            Fate::Renamed(new) => {
                                label.rename(new, member == position && is(label))
                            }
                            _ => label.trust = Trust::Claimed,
                        }
                    }
                }
                return;
            }
        };
        let draft = &mut self.drafts[position];
        let is_no_key = draft.constraints.iter().any(|(label, constraint)| {
            is(label) && matches!(constraint, Constraint::Check(_) | Constraint::Foreign { .. })
        });
        let required = draft.required_columns();
        if draft.forget(|label, _| may_be(label)) > 1 {
            self.warn_of_loss("constraints that may have this name", position, at);
        }
        let constraints = &mut self.drafts[position].constraints;
        constraints.retain(|(label, _)| !is(label));
        constraints.iter_mut().filter(|it| may_be(&it.0)).for_each(|it| it.0.layout = None);
        let released = &required - &self.drafts[position].required_columns();
        for member in family {
            for name in &released {
                self.drafts[member].set_nullable(name, true, self.schema.dialect);
            }
            // The engine merges a child's constraint with a like one of its parent, by any name.
            if member != position && self.drafts[member].forget(|_, _| true) > 0 {
                self.warn_of_loss("constraints", member, at);
            }
            if cascade && !is_no_key {
                self.forget_references(member, at);
            }
        }
    }
}
