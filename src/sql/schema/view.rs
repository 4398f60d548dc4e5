//! Views. Each is kept as text and bound where it is used, so one that cannot be read harms no
//! query that leaves it alone. PostgreSQL binds a view when it is made, so a later statement that
//! would make the text mean something else turns the view into an error.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::ddl::Script;
use super::reader::Reader;
use super::table::Options;
use super::view_text::View;
use super::{Path, Schema};
use crate::Result;
use crate::plan::{Catalog, DataType, Declaration, Lifetime, Rel, Table};
use crate::sql::names::invalid;
use crate::sql::{bind, identifier, limits, parse};
use crate::tree::Origin;

impl Script {
    pub(super) fn create_view(&mut self, reader: &mut Reader, options: Options) -> Result<()> {
        let is_recursive = reader.eat("RECURSIVE");
        reader.eat("VIEW");
        let keep_old = reader.eat("IF NOT EXISTS");
        let at = reader.here();
        let name = self.new_relation(reader, options.is_temporary)?;
        let start = reader.parser.index();
        let mut columns = Vec::new();
        if *reader.token(0) == Token::LParen {
            columns = reader.list(|reader| reader.name().inspect(|_| reader.skip_item()))?;
        }
        let list = reader.text_since(start);
        if !reader.skip_past("AS") {
            return Err(reader.expected("AS"));
        }
        let mut query = reader.query();
        if is_recursive {
            let own = identifier(&name[name.len() - 1], reader.dialect);
            let [head, tail] =
                [format!("WITH RECURSIVE {own} {list} AS ("), format!(") SELECT * FROM {own}")]
                    .map(|text| parse::tokenize(&text, reader.dialect));
            query = [head?, query, tail?].concat();
            query.iter_mut().for_each(|token| token.span = Span::empty());
        }
        let view = self.view(query, columns);
        match self.schema.views.same(&name, reader.dialect) {
            _ if keep_old && self.has_relation(&name) => {}
            Some(old) => self.require_sure(at).map(|()| self.replace_view(old, view, at))?,
            None => self.schema.views.push(name, view),
        }
        Ok(())
    }

    /// A view in which each word means the table or view that it names now.
    pub(super) fn view(&self, query: Vec<TokenWithSpan>, columns: Vec<Arc<str>>) -> View {
        let relation = |token: &TokenWithSpan| {
            let Token::Word(word) = &token.token else { return None };
            (self.namesakes(&word.value) > 0).then_some(())?;
            let name = self.schema.dialect.fold(&word.to_ident(token.span)).into();
            Some(self.resolve(vec![name], &[])).filter(|found| self.has_relation(found))
        };
        let relations = query.iter().filter_map(relation).collect();
        View { query: query.into(), columns, relations, ignored: None }
    }

    pub(super) fn alter_view(&mut self, reader: &mut Reader, position: usize) -> Result<()> {
        let (at, (name, mut view)) = (reader.here(), self.schema.views.entries[position].clone());
        if reader.sees("RENAME TO") || reader.sees("SET SCHEMA") {
            self.forget_views(&name, at, |other| !Arc::ptr_eq(&other.query, &view.query));
            self.schema.views.remove(position);
            self.schema.views.push(reader.new_name(&name)?, view);
        } else if reader.eat("RENAME") {
            reader.eat("COLUMN");
            let (old, _, new) = (reader.name()?, reader.eat("TO"), reader.name()?);
            let renamed = |own| {
                if reader.dialect.same_name(own, &old) { new.clone() } else { Arc::from(own) }
            };
            match columns_of(&self.snapshot(), &view) {
                Ok(columns) => view.columns = columns.iter().map(|own| renamed(own)).collect(),
                Err(error) => view = View::ignored(invalid(error.to_string(), at)),
            }
            self.forget_views(&name, at, |_| true);
            self.schema.views[position] = view;
        } else if reader.eat("AS") {
            self.replace_view(position, self.view(reader.query(), Vec::new()), at);
        } else {
            return Ok(());
        }
        self.require_sure(at)
    }

    fn replace_view(&mut self, position: usize, new: View, at: Origin) {
        let name = self.schema.views.entries[position].0.clone();
        let old = std::mem::replace(&mut self.schema.views[position], new);
        if !self.schema.views.entries.iter().any(|(_, view)| view.mentions(&name[name.len() - 1])) {
            return;
        }
        let schema = self.snapshot();
        let [old, new] =
            [&old, &self.schema.views[position]].map(|it| columns_of(&schema, it).ok());
        let added = new.as_ref().zip(old).and_then(|(new, old)| new.strip_prefix(&old[..]));
        self.forget_views(&name, at, |view| {
            added.is_none_or(|added| added.iter().any(|column| view.may_see(column)))
        });
    }

    /// Gives up on those views that mention something which was changed, and that `minds` picks.
    pub(super) fn forget_views(
        &mut self,
        changed: &Path,
        at: Origin,
        minds: impl Fn(&View) -> bool,
    ) {
        let last = &changed[changed.len() - 1];
        let cause = format!("`{last}` was changed after it");
        // A function may give the rows of a table.
        let table = self.drafts.same(changed, self.schema.dialect).map(|at| self.drafts[at].id);
        let routines = self.schema.routines.entries.iter();
        let givers = routines.filter(|(_, routine)| table.is_some() && routine.row_of == table);
        let names: Vec<_> =
            givers.filter_map(|(name, _)| name.last()).chain([last]).cloned().collect();
        self.forget_views_where(&cause, at, |view| {
            names.iter().any(|name| view.mentions(name)) && minds(view)
        });
    }

    /// Gives up on some views, and on those that use them.
    pub(super) fn forget_views_where(
        &mut self,
        cause: &str,
        at: Origin,
        test: impl Fn(&View) -> bool,
    ) {
        // One that reads a view that is lost here can no longer be bound.
        for view in self.drafts.entries.iter_mut().filter_map(|(_, it)| it.definition.as_mut()) {
            if view.ignored.is_none() && test(view) {
                *view = View::ignored(invalid(cause, at));
            }
        }
        let views = &mut self.schema.views;
        let mut lost: Vec<_> = (0..views.entries.len()).filter(|at| test(&views[*at])).collect();
        while let Some(position) = lost.pop() {
            if views[position].ignored.is_none() {
                let name = views.entries[position].0.clone();
                let message = format!("the view `{}` is ignored: {cause}", name.join("."));
                views[position] = View::ignored(invalid(message, at));
                lost.extend(
                    (0..views.entries.len())
                        .filter(|at| views[*at].mentions(&name[name.len() - 1])),
                );
            }
        }
    }

    /// Warns of the views that are ignored when the script ends. Others were made anew.
    pub(super) fn finish_views(&mut self) {
        let ddl = &self.schema.dialect.spec().ddl;
        let (binds_late, default) = (ddl.views_bind_late, ddl.schemas.map(|it| Arc::from(it[0])));
        for position in (0..self.schema.views.entries.len()).filter(|_| binds_late) {
            let (name, view) = &self.schema.views.entries[position];
            let outer = self
                .search_path
                .prefer(name.iter().rev().nth(1).cloned().or_else(|| default.clone()));
            let relations = self.view(view.query.to_vec(), Vec::new()).relations;
            (self.schema.views[position].relations, self.search_path) = (relations, outer);
        }
        let ignored = self.schema.views.entries.iter().filter_map(|(_, view)| view.ignored.clone());
        self.schema.warnings.extend(ignored);
    }
}

pub(super) fn plan(schema: &Schema, name: &[&str]) -> Option<Result<Rel>> {
    Expansion { schema, name: &[], relations: &[], depth: 0, uses: &AtomicUsize::new(0) }.view(name)
}

pub(super) fn bound(schema: &Schema, name: &[Arc<str>], view: &View) -> Result<Rel> {
    Expansion { schema, name: &[], relations: &[], depth: 0, uses: &AtomicUsize::new(0) }
        .expand(name, view)
}

fn columns_of(schema: &Schema, view: &View) -> Result<Vec<Arc<str>>> {
    Ok(bound(schema, &[], view)?.output().iter().map(|it| it.name.clone()).collect())
}

/// The schema as a view's query sees it. Views that use each other could otherwise expand for ever.
struct Expansion<'s> {
    schema: &'s Schema,
    name: &'s [Arc<str>],
    relations: &'s [Path],
    depth: usize,
    uses: &'s AtomicUsize,
}

impl Expansion<'_> {
    fn qualified<'a>(&'a self, name: &[&'a str]) -> Vec<&'a str> {
        let is_it = |own: &&Path| matches!(name, [only] if self.schema.dialect.same_name(&own[own.len() - 1], only));
        let found = self.relations.iter().find(is_it);
        found
            .map_or_else(|| self.schema.qualified(name), |own| own.iter().map(|it| &**it).collect())
    }

    fn expand(&self, name: &[Arc<str>], view: &View) -> Result<Rel> {
        if let Some(warning) = &view.ignored {
            return Err(warning.clone());
        }
        limits::VIEW_DEPTH.check(self.depth, Origin::UNKNOWN)?;
        limits::VIEWS.check(self.uses.fetch_add(1, Ordering::Relaxed), Origin::UNKNOWN)?;
        let inner = Expansion { name, relations: &view.relations, depth: self.depth + 1, ..*self };
        bind::bind_view(view.query.to_vec(), &view.columns, &inner, self.schema.dialect)
    }
}

impl Catalog for Expansion<'_> {
    fn table(&self, name: &[&str]) -> Option<Arc<Table>> {
        let table = self.schema.table_named(&self.qualified(name))?;
        if !self.schema.secured.contains(&table.name) {
            return Some(table);
        }
        // The rows that this view sees are those of no table that a query can name.
        let name = self.name.iter().chain(&table.name).cloned();
        let mut own = Table::new(name, table.columns.clone());
        (own.unique, own.statistics) = (table.unique.clone(), table.statistics.clone());
        (own.source.lifetime, own.cautions.opaque) = (Lifetime::Anonymous, true);
        Some(own.into())
    }

    fn view(&self, name: &[&str]) -> Option<Result<Rel>> {
        let Schema { views, positions, dialect, .. } = self.schema;
        let name = &self.qualified(name);
        let (rank, at) = views.find(name, *dialect)?;
        let is_hidden = positions.find(name, *dialect).is_some_and(|(other, _)| other <= rank);
        (!is_hidden).then(|| self.expand(&views.entries[at].0, &views.entries[at].1))
    }

    fn function(&self, name: &[&str]) -> Option<Declaration> {
        self.schema.function(name)
    }

    fn data_type(&self, name: &[&str]) -> Option<DataType> {
        self.schema.data_type(name)
    }

    fn names(&self) -> Vec<String> {
        self.schema.names()
    }
}
