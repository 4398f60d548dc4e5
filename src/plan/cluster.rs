//! What plans share: a catalog, a source of estimates, and the builders that use them.

use std::fmt;
use std::sync::Arc;

use super::{AttributeSet, Builder, Catalog, Expr, Rel, Rex};
use crate::Result;

/// Answers questions about a plan's rows.
pub trait Metadata: Send + Sync {
    /// An estimate of the number of rows.
    fn row_count(&self, plan: &Rel) -> f64;

    /// An estimate of the share of `input`'s rows on which `condition` is true.
    fn selectivity(&self, input: &Rel, condition: &Rex) -> f64;

    /// Sets of columns on which no two rows agree; by default [`Rel::unique_keys`].
    fn unique_keys(&self, plan: &Rel) -> Vec<AttributeSet> {
        plan.unique_keys()
    }

    /// Conditions that are true on every row; by default [`Rel::constraints`].
    fn predicates(&self, plan: &Rel) -> Vec<Rex> {
        plan.constraints()
    }
}

/// The context in which plans are built and asked about. Nodes do not point back to it, so one
/// plan can be used with several. Cloning shares it.
#[derive(Clone)]
pub struct Cluster {
    catalog: Arc<dyn Catalog>,
    metadata: Arc<dyn Metadata>,
}

impl Cluster {
    /// The context of this catalog and these estimates.
    pub fn new(catalog: Arc<dyn Catalog>, metadata: Arc<dyn Metadata>) -> Self {
        Self { catalog, metadata }
    }

    /// The catalog.
    pub fn catalog(&self) -> &dyn Catalog {
        &*self.catalog
    }

    /// The metadata queries.
    pub fn metadata(&self) -> &dyn Metadata {
        &*self.metadata
    }

    /// Starts a plan at a table of the catalog, as [`Builder::scan`] does.
    pub fn scan(&self, table: &str) -> Builder {
        Builder::scan(self.catalog(), table)
    }

    /// A typed expression over the output of `input`.
    pub fn expression(&self, input: &Rel, expression: Expr) -> Result<Rex> {
        Builder::from(input.clone()).resolve(expression)
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").finish_non_exhaustive()
    }
}
