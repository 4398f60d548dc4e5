//! CREATE TABLE.

use std::sync::Arc;

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::ddl::Script;
use super::draft::{Caution, Constraint, Draft, DraftId, Enforces, Needs};
use super::label::Label;
use super::reader::Reader;
use super::view_text::View;
use super::{Path, rowid, storage};
use crate::plan::{Attribute, DataType, Shape};
use crate::sql::bind;
use crate::sql::dialect::spec::Tables;
use crate::sql::names::invalid;
use crate::{Error, Result};

/// The formats of tables that are no more than files, and those that check for NULL.
const FILES: &[&str] =
    &["avro", "binaryfile", "csv", "hive", "jdbc", "json", "orc", "parquet", "text", "xml"];
const LAKES: &[&str] = &["delta", "iceberg"];

/// What the words after CREATE say of a table or view.
#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    pub(super) replace: bool,
    pub(super) is_temporary: bool,
    pub(super) is_foreign: bool,
    /// It is a materialized view, which may be stale and so is a table like any other.
    pub(super) is_view: bool,
}

impl Script {
    pub(super) fn create_table(&mut self, reader: &mut Reader, options: Options) -> Result<()> {
        let Options { replace, is_temporary, is_foreign, is_view } = options;
        let keep_old = reader.eat("IF NOT EXISTS");
        let (at, name) = (reader.here(), self.new_relation(reader, is_temporary)?);
        let old = self.drafts.same(&name, reader.dialect);
        let may_be_free = |old: &Draft| old.may_be_dropped || old.ignored.is_some();
        match old {
            Some(old) if keep_old && self.drafts[old].may_be_dropped => {
                self.ignore_table(old, "it is not known which of its definitions holds", at);
                return Ok(());
            }
            _ if keep_old && self.has_relation(&name) => return Ok(()),
            Some(old) if !replace && !may_be_free(&self.drafts[old]) => {
                return Err(Error::Name(
                    format!("table `{}` is defined twice", name.join(".")),
                    at,
                ));
            }
            Some(_) => self.require_sure(at)?,
            None => {}
        }
        let mut draft = Draft { is_view, ..self.new_draft(&name) };
        if is_foreign || !reader.dialect.spec().ddl.enforces_constraints {
            draft.enforces = Enforces::Nothing;
        }
        let tables = reader.tables();
        match tables {
            Tables::Standard => {}
            Tables::StorageEngines => self.defaults.peek_options(reader, &mut draft),
            Tables::Rowids => rowid::peek_options(reader, &mut draft),
        }
        let lists_names = tables == Tables::Standard
            && matches!(reader.token(2), Token::Comma | Token::RParen)
            && matches!(reader.token(1), Token::Word(_))
            && reader.has("AS");
        let (mut declared, mut names, mut parents) = (Vec::new(), Vec::new(), Vec::new());
        let mut failure = None;
        let is_partition = reader.eat("PARTITION OF");
        if is_partition || reader.eat("LIKE") {
            let source = self.copy_columns(reader, &mut draft)?;
            self.drafts[source].is_partitioned |= is_partition;
            parents.extend(is_partition.then_some(source));
            reader.skip_past("FOR VALUES");
        } else if reader.eat("OF") {
            self.copy_fields(reader, &mut draft)?;
        } else if (is_view || lists_names) && *reader.token(0) == Token::LParen {
            names = reader.list(Reader::name)?;
        } else if *reader.token(0) == Token::LParen {
            reader.list(|reader| {
                if !reader.eat("LIKE") {
                    return self.item(reader, &mut draft, &mut declared);
                }
                self.copy_columns(reader, &mut draft)?;
                // The constraints that it copies are not followed.
                draft.cautions.extend(reader.item_has("INCLUDING").then_some(Caution::Opaque));
                reader.skip_item();
                Ok(())
            })?;
        } else if !(["AS", "USING", "WITH", "ON", "STORED"].iter().any(|it| reader.sees(it))
            || is_view
            || (tables == Tables::StorageEngines && reader.has("SELECT")))
        {
            return Err(reader.expected("a list of columns"));
        }
        if tables != Tables::Standard {
            // A row may have no partition.
            let has_bounds = reader.has("PARTITION BY RANGE") || reader.has("PARTITION BY LIST");
            draft.cautions.extend(has_bounds.then_some(Caution::Opaque));
            rowid::find_rowid(&mut draft, &mut declared, reader)?;
            let why = "this engine may change a value's digits or collation when it stores it";
            draft.definition = is_view.then(|| View::ignored(invalid(why, reader.here())));
            failure = take_query(self, reader, &mut draft).err();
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
            } else if reader.sees("STORED AS") || reader.sees("USING") {
                let is_stored = reader.eat("STORED AS") || !reader.eat("USING");
                if LAKES.iter().any(|format| reader.sees(format)) {
                    draft.enforces = Enforces::NotNull;
                } else if is_stored || FILES.iter().any(|format| reader.sees(format)) {
                    draft.enforces = Enforces::Nothing;
                }
            } else if draft.columns.is_empty() && reader.eat("AS") {
                let query = reader.query();
                draft.definition = is_view.then(|| self.view(query.clone(), names.clone()));
                failure = self.take_columns(query, &names, &mut draft).err();
            } else {
                reader.skip();
            }
        }
        // If the table is made at all, it has its constraints.
        let is_unsure = std::mem::take(&mut self.is_unsure);
        self.constrain(&mut draft, declared)?;
        self.is_unsure = is_unsure;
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

    /// Gives a table the columns of a query, or says why they are not known.
    fn take_columns(
        &self,
        query: Vec<TokenWithSpan>,
        names: &[Arc<str>],
        draft: &mut Draft,
    ) -> Result<(), String> {
        let schema = self.snapshot_for(&query);
        let plan = bind::bind_view(query, names, &schema, self.schema.dialect);
        let plan = plan.map_err(|error| error.to_string())?;
        if bind::is_open(&plan) {
            return Err("the columns of its query are not known".into());
        }
        draft.columns = plan.fresh_columns();
        Ok(())
    }

    pub(super) fn select_into(&mut self, reader: &mut Reader) -> Result<()> {
        let (start, mut query) = (reader.parser.index(), reader.query());
        reader.rewind(start);
        if !reader.skip_past("INTO") {
            return Ok(());
        }
        let (into, is_temporary) =
            (reader.parser.index() - 1, reader.eat_any(&["TEMP", "TEMPORARY"]));
        while reader.eat_any(&["UNLOGGED", "TABLE"]) {}
        let (at, name) = (reader.here(), self.new_relation(reader, is_temporary)?);
        query.drain(into - start..reader.parser.index() - start);
        if !self.has_relation(&name) {
            let mut draft = self.new_draft(&name);
            let failure = self.take_columns(query, &[], &mut draft).err();
            self.drafts.push(name, draft);
            let position = self.drafts.entries.len() - 1;
            failure.into_iter().for_each(|cause| self.ignore_table(position, &cause, at));
        }
        Ok(())
    }

    /// Reads a composite type's name, and makes columns of its fields.
    fn copy_fields(&self, reader: &mut Reader, draft: &mut Draft) -> Result<()> {
        let (at, name) = (reader.here(), reader.path()?);
        let needs = Needs {
            is_finer: true,
            words: name.iter().map(|it| it.to_string()).collect(),
            ..Needs::default()
        };
        let shape = self.find_type(name).and_then(|found| self.schema.types[found].0.shape());
        let Some(Shape::Row(fields)) = shape else {
            return Err(invalid("the fields of this type are not known", at));
        };
        draft.columns.extend(fields.iter().map(|(name, ty)| Attribute::new(name.as_str(), *ty)));
        draft.needs.extend(draft.columns.iter().map(|column| (column.id, needs.clone())));
        // Its own constraints are not read.
        draft.cautions.extend((*reader.token(0) == Token::LParen).then_some(Caution::Opaque));
        draft.is_typed = true;
        Ok(())
    }

    fn new_draft(&mut self, name: &Path) -> Draft {
        self.tables_made += 1;
        Draft {
            id: DraftId(self.tables_made),
            path: name.clone(),
            may_be_dropped: self.is_unsure,
            ..Draft::default()
        }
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
        // Its keys and CHECKs are copied, but not followed.
        if reader.tables() == Tables::StorageEngines {
            (draft.enforces, draft.invisible) = (source.enforces, source.invisible);
            draft.collation.clone_from(&source.collation);
            draft.cautions.push(Caution::Opaque);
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

/// Passes over a table's options, which are known already, and reads its query, if it has one.
fn take_query(script: &Script, reader: &mut Reader, draft: &mut Draft) -> Result<(), String> {
    while !storage::at_options_end(reader) {
        reader.skip();
    }
    reader.eat("AS");
    let query = reader.query();
    if query.is_empty() {
        return Ok(());
    } else if !draft.columns.is_empty() {
        return Err("its query may add columns".into());
    }
    script.take_columns(query, &[], draft)?;
    // A column's affinity follows from how its value is written.
    for column in draft.columns.iter_mut().filter(|_| reader.tables() == Tables::Rowids) {
        column.ty = DataType::Unknown;
    }
    Ok(())
}

/// Its module decides which columns it has, and what a condition on them means.
pub(super) fn create_virtual_table(script: &mut Script, reader: &mut Reader) -> Result<()> {
    reader.eat("IF NOT EXISTS");
    let (at, name) = (reader.here(), script.new_relation(reader, false)?);
    if !script.has_relation(&name) {
        let draft = script.new_draft(&name);
        script.drafts.push(name, draft);
        script.ignore_table(script.drafts.entries.len() - 1, "it is virtual", at);
    }
    Ok(())
}
