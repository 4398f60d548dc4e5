//! Views. Each is kept as text and bound where it is used, so one that cannot be read harms no
//! query that leaves it alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sqlparser::tokenizer::TokenWithSpan;

use super::Schema;
use crate::Result;
use crate::plan::{Catalog, Declaration, Rel, Table};
use crate::sql::{bind, limits};
use crate::tree::Origin;

#[derive(Debug, Clone)]
pub(super) struct View {
    /// Its query, whose tokens have no positions: they would point into the wrong text.
    pub(super) query: Arc<[TokenWithSpan]>,
    pub(super) columns: Vec<Arc<str>>,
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
