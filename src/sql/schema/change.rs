//! The actions of ALTER TABLE that drop, rename or redefine a column.

use std::sync::Arc;

use sqlparser::tokenizer::Token;

use super::ddl::Script;
use super::draft::{Caution, Constraint, Needs};
use super::label::{Label, Trust};
use super::reader::Reader;
use crate::Result;
use crate::plan::DataType;
use crate::sql::names::unsupported;
use crate::tree::Origin;

/// What an action does to a column.
pub(super) enum Change {
    Drop { cascade: bool },
    Rename(Arc<str>),
    Retype(DataType, Needs),
    Nullable(bool),
}

impl Script {
    pub(super) fn alter_column(
        &mut self,
        reader: &mut Reader,
        table: usize,
        only: bool,
    ) -> Result<()> {
        let (drops, renames) = (reader.sees("DROP"), reader.sees("RENAME"));
        reader.skip();
        reader.eat("COLUMN");
        let may_lack = reader.eat("IF EXISTS");
        let (at, name) = (reader.here(), reader.name()?);
        if *reader.token(0) == Token::Period || reader.sees("FIRST") || reader.sees("AFTER") {
            return Err(unsupported("this change to a column", at));
        }
        match self.drafts[table].position(&name, reader.dialect, at) {
            Err(_) if may_lack => return Ok(()),
            position => position?,
        };
        if ["TYPE", "EXPRESSION"].iter().any(|word| reader.item_has(word)) {
            self.drafts[table].cautions.retain(|it| !matches!(it, Caution::Formula(..)));
        }
        let change = if drops {
            Change::Drop { cascade: reader.eat("CASCADE") }
        } else if renames && reader.eat("TO") {
            Change::Rename(reader.name()?)
        } else if reader.eat_any(&["TYPE", "SET DATA TYPE", "SET TYPE"]) {
            let (ty, needs) = self.type_and_needs(reader)?;
            Change::Retype(ty, needs)
        } else if reader.sees("SET NOT NULL") || reader.sees("DROP NOT NULL") {
            Change::Nullable(reader.sees("DROP"))
        } else {
            let is_always = reader.item_has("GENERATED ALWAYS");
            self.drafts[table].cautions.extend(is_always.then_some(Caution::Identity));
            return Ok(());
        };
        if !matches!(change, Change::Nullable(_)) {
            self.require_sure(at)?;
        }
        let has_heirs = !self.drafts.heirs(table).is_empty();
        for member in self.drafts.family(table) {
            match change {
                _ if member == table => self.change_column(member, &name, &change, at),
                Change::Drop { .. } | Change::Nullable(false) if only => {}
                // It stays if the heir also declares it, or has it from another parent.
                Change::Drop { .. } if has_heirs => {
                    self.ignore_table(member, &format!("it may have lost `{name}`"), at)
                }
                _ => self.change_column(member, &name, &change, at),
            }
        }
        Ok(())
    }

    pub(super) fn change_column(
        &mut self,
        table: usize,
        name: &Arc<str>,
        change: &Change,
        at: Origin,
    ) {
        let (dialect, path) = (self.schema.dialect, self.drafts.entries[table].0.clone());
        let draft = &mut self.drafts[table];
        let Ok(position) = draft.position(name, dialect, at) else { return };
        let column = &mut draft.columns[position];
        let id = column.id;
        match change {
            Change::Nullable(false) if self.is_unsure => {
                let mut label = Label::new(None, draft.name(), "_not_null");
                label.trust = Trust::Claimed;
                draft.constraints.push((label, Constraint::NotNull(id)));
            }
            Change::Nullable(nullable) => {
                column.nullable = *nullable;
                draft.forget(|_, it| {
                    *nullable && matches!(it, Constraint::NotNull(own) if *own == id)
                });
            }
            Change::Retype(ty, needs) => {
                column.ty = *ty;
                draft.needs.insert(id, needs.clone());
                draft.forget(|_, it| matches!(it, Constraint::Check(_)) && it.reads(id));
            }
            Change::Rename(new) => {
                column.name = new.clone();
                draft.rename_need(name, new);
                self.edit_references(table, |_, referenced| {
                    let found = referenced.iter_mut().find(|other| dialect.same_name(other, name));
                    found.into_iter().for_each(|other| *other = new.clone());
                    true
                });
                self.forget_views(&path, at, |_| true);
            }
            Change::Drop { cascade } => {
                draft.columns.remove(position);
                let is_key = |it: &Constraint| matches!(it, Constraint::Unique { .. });
                let had_key = draft.constraints.iter().any(|(_, it)| is_key(it) && it.reads(id));
                draft.constraints.retain(|(_, constraint)| !constraint.reads(id));
                if *cascade && draft.needs(name) {
                    self.ignore_table(table, &format!("a column may have gone with `{name}`"), at);
                }
                if *cascade {
                    self.doubt_materialized_views();
                }
                if *cascade && had_key {
                    self.forget_references(table, at);
                }
                // A reference to the primary key would come to mean the next one.
                let has_primary = self.drafts[table].primary_key().is_some();
                self.edit_references(table, |_, referenced| {
                    !referenced.iter().any(|other| dialect.same_name(other, name))
                        && (has_primary || !cascade || !referenced.is_empty())
                });
                self.forget_views(&path, at, |_| true);
            }
        }
    }
}
