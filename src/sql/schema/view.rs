//! Views. Each is kept as text and bound where it is used, so one that cannot be read harms no
//! query that leaves it alone. PostgreSQL binds a view when it is made, so a later statement that
//! would make the text mean something else turns the view into an error.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::ddl::Script;
use super::reader::Reader;
use super::{Path, Schema};
use crate::plan::{Catalog, Declaration, Rel, Table};
use crate::sql::names::invalid;
use crate::sql::parse::is_word;
use crate::sql::{bind, limits};
use crate::tree::Origin;
use crate::{Error, Result};

pub(super) const AMBIGUOUS: &str = "the search path decides what a name in it means";

#[derive(Debug, Clone, Default)]
pub(super) struct View {
    /// Its query, whose tokens have no positions: they would point into the wrong text.
    query: Arc<[TokenWithSpan]>,
    columns: Vec<Arc<str>>,
    /// Where it was made, if that was under a search path of the script's own.
    off_path: Option<Origin>,
    /// Why its query is not known. Its name stays taken, lest it come to mean something else.
    ignored: Option<Error>,
}

impl View {
    pub(super) fn ignored(warning: Error) -> Self {
        Self { ignored: Some(warning), ..Self::default() }
    }

    pub(super) fn has(&self, token: &Token) -> bool {
        self.query.iter().any(|own| own.token == *token)
    }

    fn mentions(&self, name: &str) -> bool {
        self.query.iter().any(
            |own| matches!(&own.token, Token::Word(word) if word.value.eq_ignore_ascii_case(name)),
        )
    }

    /// Whether a new column in something that it reads may change its meaning.
    pub(super) fn may_see(&self, column: &str) -> bool {
        let has_star = self
            .query
            .windows(2)
            .any(|pair| pair[1].token == Token::Mul && pair[0].token != Token::LParen);
        let count = |word| self.query.iter().filter(|own| is_word(&own.token, word)).count();
        // Each of these reads all columns, as does FROM without SELECT.
        has_star
            || ["TABLE", "NATURAL", "COLUMNS"].into_iter().any(|word| count(word) > 0)
            || self
                .query
                .windows(2)
                .any(|pair| is_word(&pair[1].token, "FROM") && starts_query(&pair[0].token))
            || self.query.first().is_some_and(|first| is_word(&first.token, "FROM"))
            || self.mentions(column)
    }
}

fn starts_query(before: &Token) -> bool {
    *before == Token::LParen
        || ["UNION", "INTERSECT", "EXCEPT", "ALL"].iter().any(|word| is_word(before, word))
}

impl Script {
    pub(super) fn create_view(&mut self, reader: &mut Reader) -> Result<()> {
        let keep_old = reader.eat("IF NOT EXISTS");
        let (at, name) = (reader.here(), self.search_path.place(reader.path()?));
        let mut columns = Vec::new();
        if *reader.token(0) == Token::LParen {
            columns = reader.list(|reader| reader.name().inspect(|_| reader.skip_item()))?;
        }
        if !reader.skip_past("AS") {
            return Err(reader.expected("AS"));
        }
        let query = reader.query();
        let off_path = self.leaves_default(&query).then_some(at);
        let view = View { query: query.into(), columns, off_path, ignored: None };
        match self.schema.views.same(&name, reader.dialect) {
            _ if keep_old && self.has_relation(&name) => {}
            Some(old) => self.replace_view(old, view, at),
            None => self.schema.views.push(name, view),
        }
        Ok(())
    }

    fn replace_view(&mut self, position: usize, new: View, at: Origin) {
        let name = self.schema.views.entries[position].0.clone();
        let old = std::mem::replace(&mut self.schema.views[position], new);
        if !self.schema.views.entries.iter().any(|(_, view)| view.mentions(&name[name.len() - 1])) {
            return;
        }
        let schema = self.snapshot();
        let [old, new] = [&old, &self.schema.views[position]].map(|view| {
            let plan =
                Expansion { schema: &schema, depth: 0, uses: &AtomicUsize::new(0) }.expand(view);
            plan.ok().map(|plan| plan.output().iter().map(|it| it.name.clone()).collect::<Vec<_>>())
        });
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
        self.forget_views_where(&cause, at, |view| view.mentions(last) && minds(view));
    }

    /// Gives up on some views, and on those that use them.
    pub(super) fn forget_views_where(
        &mut self,
        cause: &str,
        at: Origin,
        test: impl Fn(&View) -> bool,
    ) {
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

    /// Whether a query has an unqualified word that names tables or views in several schemas.
    pub(super) fn is_ambiguous(&self, query: &[TokenWithSpan]) -> bool {
        query.windows(2).any(|pair| match (&pair[0].token, &pair[1].token) {
            (Token::Period, _) => false,
            (_, Token::Word(word)) => {
                self.drafts.namesakes(&word.value) + self.schema.views.namesakes(&word.value) > 1
            }
            _ => false,
        })
    }

    /// Warns of the views that are ignored when the script ends. Others were made anew.
    pub(super) fn finish_views(&mut self) {
        for position in 0..self.schema.views.entries.len() {
            let View { query, off_path, .. } = self.schema.views[position].clone();
            if let Some(at) = off_path.filter(|_| self.is_ambiguous(&query)) {
                self.forget_views_where(AMBIGUOUS, at, |view| Arc::ptr_eq(&view.query, &query));
            }
        }
        let ignored = self.schema.views.entries.iter().filter_map(|(_, view)| view.ignored.clone());
        self.schema.warnings.extend(ignored);
    }
}

pub(super) fn plan(schema: &Schema, name: &[&str]) -> Option<Result<Rel>> {
    Expansion { schema, depth: 0, uses: &AtomicUsize::new(0) }.view(name)
}

/// The schema as a view's query sees it. Views that use each other could otherwise expand for ever.
struct Expansion<'s> {
    schema: &'s Schema,
    depth: usize,
    uses: &'s AtomicUsize,
}

impl Expansion<'_> {
    fn expand(&self, view: &View) -> Result<Rel> {
        if let Some(warning) = &view.ignored {
            return Err(warning.clone());
        }
        limits::VIEW_DEPTH.check(self.depth, Origin::UNKNOWN)?;
        limits::VIEWS.check(self.uses.fetch_add(1, Ordering::Relaxed), Origin::UNKNOWN)?;
        let inner = Expansion { depth: self.depth + 1, ..*self };
        bind::bind_view(view.query.to_vec(), &view.columns, &inner, self.schema.dialect)
    }
}

impl Catalog for Expansion<'_> {
    fn table(&self, name: &[&str]) -> Option<Arc<Table>> {
        self.schema.table(name)
    }

    fn view(&self, name: &[&str]) -> Option<Result<Rel>> {
        let Schema { views, positions, dialect, .. } = self.schema;
        let (rank, at) = views.find(name, *dialect)?;
        let is_hidden = positions.find(name, *dialect).is_some_and(|(other, _)| other <= rank);
        (!is_hidden).then(|| self.expand(&views.entries[at].1))
    }

    fn function(&self, name: &[&str]) -> Option<Declaration> {
        self.schema.function(name)
    }

    fn names(&self) -> Vec<String> {
        self.schema.names()
    }
}
