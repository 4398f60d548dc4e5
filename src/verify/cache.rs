//! Many plans at once, by their fingerprints: no two are ever compared with each other.

use indexmap::IndexMap;
use rayon::prelude::*;

use super::{Fingerprint, fingerprint};
use crate::Result;
use crate::egraph::Search;
use crate::plan::{DataType, Rel, RelKind};

/// Groups plans over one schema that give the same result, as positions in `plans`. The groups are
/// in the order of their first members. It runs on rayon's current thread pool.
///
/// It assumes what [`fingerprint`] does. A plan that has no fingerprint, such as one that calls a
/// volatile or an undeclared function, is a group of its own.
pub fn dedup(plans: &[Rel], search: &Search) -> Vec<Vec<usize>> {
    let key = |(at, plan): (usize, &Rel)| fingerprint(plan, search).map_err(|_| at);
    let keys: Vec<_> = plans.par_iter().enumerate().map(key).collect();
    let mut groups: IndexMap<_, Vec<usize>> = IndexMap::new();
    keys.into_iter().enumerate().for_each(|(at, key)| groups.entry(key).or_default().push(at));
    groups.into_values().collect()
}

/// Values, such as stored results, found by any plan that gives the same rows of the same types.
///
/// It assumes what [`fingerprint`] does, and that all plans are over one schema. What a plan does
/// not show is no part of the key: the tables' contents, the values of parameters and the current
/// time. When a table changes, call [`invalidate`](Self::invalidate).
///
/// ```
/// use isoplan::sql::{Dialect, Schema, bind};
/// use isoplan::verify::PlanCache;
///
/// let schema = Schema::from_ddl("CREATE TABLE t (a INT, b INT)", Dialect::Generic)?;
/// let plan = |query| bind(query, &schema, Dialect::Generic);
/// let mut cache = PlanCache::default();
/// cache.insert(&plan("SELECT a FROM t WHERE b BETWEEN 1 AND 2")?, "part-0.parquet")?;
/// let (_stored, file) = cache.get(&plan("SELECT x.a FROM t AS x WHERE b IN (2, 1)")?).unwrap();
/// assert_eq!(*file, "part-0.parquet");
/// # Ok::<(), isoplan::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct PlanCache<V> {
    search: Search,
    entries: IndexMap<Key, (Rel, V)>,
}

type Key = (Fingerprint, Vec<DataType>);

impl<V> Default for PlanCache<V> {
    fn default() -> Self {
        Self::new(Search::default())
    }
}

impl<V> PlanCache<V> {
    /// An empty cache that finds normal forms with `search`.
    pub fn new(search: Search) -> Self {
        Self { search, entries: IndexMap::new() }
    }

    fn key(&self, plan: &Rel) -> Result<Key> {
        Ok((fingerprint(plan, &self.search)?, plan.row_type()))
    }

    /// Stores a value, and returns the one that it replaces.
    ///
    /// # Errors
    /// If the plan has no [`fingerprint`], as when it calls a volatile or an undeclared function.
    pub fn insert(&mut self, plan: &Rel, value: V) -> Result<Option<V>> {
        Ok(self.entries.insert(self.key(plan)?, (plan.clone(), value)).map(|(_, old)| old))
    }

    /// A stored plan with the same result, and its value. Its output names may differ.
    pub fn get(&self, plan: &Rel) -> Option<(&Rel, &V)> {
        self.entries.get(&self.key(plan).ok()?).map(|(stored, value)| (stored, value))
    }

    /// Removes the entry that [`get`](Self::get) would find, and returns its value.
    pub fn remove(&mut self, plan: &Rel) -> Option<V> {
        self.entries.swap_remove(&self.key(plan).ok()?).map(|(_, value)| value)
    }

    /// Keeps only the entries that pass `test`.
    pub fn retain(&mut self, mut test: impl FnMut(&Rel, &V) -> bool) {
        self.entries.retain(|_, (plan, value)| test(plan, value));
    }

    /// Removes the entries whose plans read the table with this
    /// [qualified name](crate::plan::Table::qualified_name).
    pub fn invalidate(&mut self, table: &str) {
        let reads = |node: &Rel| matches!(node.kind(), RelKind::Scan(scan) if scan.table.qualified_name() == table);
        self.retain(|plan, _| !plan.preorder_with_subqueries().any(reads));
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}
