//! ALTER. An action that is not known to be harmless is either followed or refused.

use sqlparser::tokenizer::Token;

use super::Path;
use super::column::DEFERRING;
use super::ddl::{Script, skip_definer};
use super::draft::{Constraint, Draft, ignored};
use super::index::Fate;
use super::label::Trust;
use super::reader::Reader;
use super::redefine::{place_column, redefine};
use crate::Result;
use crate::sql::dialect::spec::Tables;
use crate::sql::names::unsupported;
use crate::tree::Origin;

/// The starts of the actions on a table that change no query's result.
const SKIPPED: &[&str] = &[
    "CHECK CONSTRAINT",
    "CLUSTER",
    "COMMENT",
    "DISABLE KEYS",
    "DISABLE ROW LEVEL",
    "DISABLE RULE",
    "DISABLE TRIGGER",
    "ENABLE",
    "FORCE",
    "NO FORCE",
    "NOT OF",
    "OF",
    "OPTIONS",
    "OWNER",
    "REPLICA",
    "RESET",
    "SET",
    "UNSET",
    "WITH CHECK",
];

/// The starts of the actions on Hive's partitions, which may hold commas.
const ON_PARTITIONS: &[&str] = &[
    "ADD IF NOT EXISTS PARTITION",
    "ADD PARTITION",
    "DROP IF EXISTS PARTITION",
    "DROP PARTITION",
    "PARTITION",
    "RECOVER PARTITIONS",
];

impl Script {
    pub(super) fn alter(&mut self, reader: &mut Reader) -> Result<()> {
        let at = reader.here();
        skip_definer(reader);
        if reader.eat_any(&["TABLE", "FOREIGN TABLE", "MATERIALIZED VIEW", "VIEW"]) {
            return self.alter_table(reader);
        } else if reader.eat_any(&["TYPE", "DOMAIN"]) {
            return self.alter_type(reader);
        } else if reader.eat("INDEX") {
            reader.eat("IF EXISTS");
            let name = reader.path()?;
            return self.rename_index(reader, &name, at);
        } else if reader.eat_any(&["FUNCTION", "ROUTINE", "AGGREGATE", "PROCEDURE"]) {
            return self.alter_routine(reader);
        } else if reader.has("DEFAULT COLLATION") || (reader.sees("SCHEMA") && reader.has("RENAME"))
        {
            return Err(unsupported("this change; state the object's final definition", at));
        } else if reader.tables() == Tables::StorageEngines {
            if reader.eat_any(&["DATABASE", "SCHEMA"]) {
                return self.defaults.define_database(
                    reader,
                    false,
                    self.search_path.schemas().pop(),
                );
            }
        } else if reader.eat("DATABASE") {
            return self.search_path.alter_database(reader);
        }
        Ok(())
    }

    fn rename_index(&mut self, reader: &mut Reader, name: &Path, at: Origin) -> Result<()> {
        if reader.eat("RENAME TO") {
            self.require_sure(at)?;
            // PostgreSQL also renames a table so.
            if self.has_relation(&self.search_path.place(name.clone())) {
                return Err(unsupported("renaming a table or view as an index", at));
            }
            self.change_index(name, &Fate::Renamed(reader.name()?), at);
        }
        Ok(())
    }

    fn alter_table(&mut self, reader: &mut Reader) -> Result<()> {
        let may_lack = reader.eat("IF EXISTS");
        let only = reader.eat("ONLY");
        let (at, name) = (reader.here(), self.relation(reader)?);
        reader.eat_token(&Token::Mul);
        // `pg_dump` also alters views and sequences so, and with `--clean`, tables yet to be made.
        if let Some(view) = self.schema.views.same(&name, reader.dialect) {
            return self.alter_view(reader, view);
        }
        let position = match self.find(&name, at) {
            Ok(position) => position,
            Err(error) => {
                self.check_unknown(&name, at)?;
                if reader.sees("ADD") && !may_lack {
                    self.schema.warnings.push(ignored("statement", error));
                }
                return self.rename_index(reader, &name[name.len() - 1..].to_vec(), at);
            }
        };
        if reader.sees("RENAME TO") || reader.sees("SET SCHEMA") {
            let (at, old) = (reader.here(), &self.drafts.entries[position].0);
            let new = reader.new_name(old)?;
            if !reader.at_end() {
                return Err(unsupported("a new name beside other changes; state it apart", at));
            }
            return self.rename_table(position, new, at);
        }
        while !ON_PARTITIONS.iter().any(|words| reader.sees(words)) {
            self.action(reader, position, only)?;
            reader.skip_item();
            if !reader.eat_token(&Token::Comma) {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn rename_table(&mut self, position: usize, new: Path, at: Origin) -> Result<()> {
        let old = self.drafts.entries[position].0.clone();
        self.require_sure(at)?;
        self.edit_references(position, |table, _| {
            table.clone_from(&new);
            true
        });
        let (_, mut draft) = self.drafts.remove(position);
        draft.path.clone_from(&new);
        self.drafts.push(new, draft);
        self.forget_views(&old, at, |_| true);
        Ok(())
    }

    /// One action of ALTER TABLE.
    fn action(&mut self, reader: &mut Reader, position: usize, only: bool) -> Result<()> {
        let at = reader.here();
        let adds_constraint = ["CONSTRAINT", "PRIMARY", "UNIQUE", "FOREIGN", "CHECK"]
            .iter()
            .any(|word| reader.sees("ADD") && reader.sees_at(1, word));
        let is_skipped = SKIPPED.iter().any(|words| reader.sees(words));
        if !(adds_constraint || is_skipped || reader.sees("ALTER") || reader.sees("VALIDATE")) {
            self.require_sure(at)?;
        }
        if self.regroup(reader, position)? || self.drafts[position].ignored.is_some() {
            return Ok(());
        }
        if reader.tables() == Tables::StorageEngines && redefine(self, reader, position)? {
            return Ok(());
        }
        if reader.eat("ADD") {
            let is_key = reader.item_has("PRIMARY KEY") || reader.item_has("UNIQUE");
            self.drafts[position].has_lone_index |= only && is_key;
            self.add(reader, position)?;
        } else if reader.eat("ENABLE ROW LEVEL SECURITY") {
            self.drafts[position].has_row_security = true;
        } else if reader.eat("DISABLE TRIGGER ALL") {
            for member in [self.drafts.family(position), self.drafts.lineage(position)].concat() {
                self.drafts[member].lacked_triggers = true;
            }
        } else if reader.eat("VALIDATE CONSTRAINT") {
            let name = reader.name()?;
            for (label, _) in
                self.drafts[position].constraints.iter_mut().filter(|_| !self.is_unsure)
            {
                if label.trust == Trust::NotValid && label.is(&name, reader.dialect) {
                    label.trust = Trust::Enforced;
                }
            }
        } else if reader.eat("RENAME CONSTRAINT") {
            let name = reader.name()?;
            reader.eat("TO");
            self.change_constraint(position, &name, &Fate::Renamed(reader.name()?), at);
        } else if reader.eat_any(&["ALTER CONSTRAINT", "ALTER CHECK"]) {
            let name = reader.name()?;
            if reader.item_has("NOT ENFORCED") || defers(reader) {
                self.change_constraint(position, &name, &Fate::Unenforced, at);
            }
        } else if reader.eat_any(&[
            "DROP CONSTRAINT",
            "DROP INDEX",
            "DROP KEY",
            "DROP FOREIGN KEY",
            "DROP CHECK",
        ]) {
            reader.eat("IF EXISTS");
            let (name, cascade) = (reader.name()?, reader.eat("CASCADE"));
            self.change_constraint(position, &name, &Fate::Dropped { cascade }, at);
        } else if reader.eat("DROP PRIMARY KEY") {
            self.drafts[position]
                .forget(|_, it| matches!(it, Constraint::Unique { primary: true, .. }));
            self.forget_references(position, at);
        } else if reader.sees("DROP") || reader.sees("RENAME") || reader.sees("ALTER") {
            self.alter_column(reader, position, only)?;
        } else if !is_skipped {
            return Err(unsupported("this change to a table", at));
        }
        Ok(())
    }

    /// Reads an action that joins or parts a parent and a child, if this is one.
    fn regroup(&mut self, reader: &mut Reader, position: usize) -> Result<bool> {
        let actions = ["INHERIT", "NO INHERIT", "ATTACH PARTITION", "DETACH PARTITION"];
        let Some(action) = actions.into_iter().find(|words| reader.eat(words)) else {
            return Ok(false);
        };
        let (at, name) = (reader.here(), self.relation(reader)?);
        let other = match self.find(&name, at) {
            Err(_) if action != "INHERIT" => return self.check_unknown(&name, at).map(|()| true),
            other => other?,
        };
        match action {
            "INHERIT" => self.adopt(other, position, at),
            "NO INHERIT" => self.disown(other, position),
            "ATTACH PARTITION" => {
                self.drafts[position].is_partitioned = true;
                self.adopt(position, other, at);
            }
            _ => self.disown(position, other),
        }
        Ok(true)
    }

    fn add(&mut self, reader: &mut Reader, position: usize) -> Result<()> {
        let (at, dialect) = (reader.here(), reader.dialect);
        let words = |ahead: usize| {
            reader.sees_at(ahead, "UNIQUE USING INDEX")
                || reader.sees_at(ahead, "PRIMARY KEY USING INDEX")
        };
        if words(0) || (reader.sees("CONSTRAINT") && words(2)) {
            return self.promote_index(reader, position);
        }
        let width = self.drafts[position].columns.len();
        self.edit(position, |script, draft| script.add_items(reader, draft))?;
        let added = self.drafts[position].columns[width..].to_vec();
        if reader.tables() == Tables::StorageEngines && added.len() == 1 {
            place_column(self, reader, position, width)?;
        }
        for member in self.drafts.family(position) {
            for column in &added {
                if self.drafts[member].position(&column.name, dialect, at).is_err() {
                    self.drafts[member].columns.push(column.clone());
                }
                let table = self.drafts.entries[member].0.clone();
                self.forget_views(&table, at, |view| view.may_see(&column.name));
            }
        }
        Ok(())
    }

    fn add_items(&mut self, reader: &mut Reader, draft: &mut Draft) -> Result<()> {
        reader.eat_any(&["COLUMNS", "COLUMN"]);
        if reader.eat("IF NOT EXISTS") {
            if draft.position(&reader.name()?, reader.dialect, Origin::UNKNOWN).is_ok() {
                return Ok(());
            }
            reader.parser.prev_token();
        }
        let mut declared = Vec::new();
        if *reader.token(0) == Token::LParen {
            reader.list(|reader| self.item(reader, draft, &mut declared))?;
        } else {
            self.item(reader, draft, &mut declared)?;
        }
        self.constrain(draft, declared)
    }

    /// USING INDEX makes an index a constraint, under the constraint's name.
    fn promote_index(&mut self, reader: &mut Reader, position: usize) -> Result<()> {
        let new = reader.eat("CONSTRAINT").then(|| reader.name()).transpose()?;
        reader.skip_past("USING INDEX");
        let (old, dialect) = (reader.name()?, reader.dialect);
        for (label, _) in &mut self.drafts[position].constraints {
            if label.may_be(&old, dialect) {
                label.is_index = false;
                label.trust = if defers(reader) { Trust::Claimed } else { label.trust };
                label.rename(new.as_ref().unwrap_or(&old), label.is(&old, dialect));
            }
        }
        Ok(())
    }
}

/// Whether the rest of an action makes a constraint deferrable.
fn defers(reader: &Reader) -> bool {
    DEFERRING.iter().any(|words| reader.item_has(words)) && !reader.item_has("NOT DEFERRABLE")
}
