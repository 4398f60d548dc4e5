//! Many plans at once, by their fingerprints: no two are ever compared with each other.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Fingerprint, fingerprint, tables};
use crate::Result;
use crate::egraph::Search;
use crate::optimize::{OptimizeOptions, Optimized, Views, optimize};
use crate::plan::{DataType, Lifetime, Rel, Table};

/// A fingerprint, and the tables that its names stand for. It holds for as long as the plan lives.
type Identity = (Fingerprint, Vec<usize>);

fn identity(plan: &Rel, search: &Search) -> Result<Identity> {
    Ok((fingerprint::by_names(plan, search)?, tables::unlisted(&[plan])?))
}

/// Groups plans over one schema that give the same result, as positions in `plans`. The groups are
/// in the order of their first members. It runs on rayon's current thread pool.
///
/// It assumes what [`fingerprint`](super::fingerprint) does. A plan that has no fingerprint, such as one that calls a
/// volatile or an undeclared function, is a group of its own.
pub fn dedup(plans: &[Rel], search: &Search) -> Vec<Vec<usize>> {
    let key = |(at, plan): (usize, &Rel)| identity(plan, search).map_err(|_| at);
    let keys: Vec<_> = plans.par_iter().enumerate().map(key).collect();
    let mut groups: IndexMap<_, Vec<usize>> = IndexMap::new();
    keys.into_iter().enumerate().for_each(|(at, key)| groups.entry(key).or_default().push(at));
    groups.into_values().collect()
}

/// Values, such as stored results, found by any plan that gives the same rows of the same types.
///
/// It assumes what [`fingerprint`](super::fingerprint) does. A permanent table is known by its name
/// and columns, and a temporary or anonymous one by its `Arc`. Their contents are no part of the key:
/// when a table changes, call [`invalidate`](Self::invalidate). A plan whose result can change in any
/// other way is neither stored nor found, so fill in parameters by [`Rel::with_parameter_values`].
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
    entries: IndexMap<Key, Entry<V>>,
    /// A table for each entry, and the entry's key by that table's name.
    views: Views,
    keys: FxHashMap<Vec<Arc<str>>, Key>,
}

type Key = (Identity, Vec<DataType>);

#[derive(Debug, Clone)]
struct Entry<V> {
    plan: Rel,
    value: V,
    table: Arc<Table>,
}

impl<V> Default for PlanCache<V> {
    fn default() -> Self {
        Self::new(Search::default())
    }
}

impl<V> PlanCache<V> {
    /// An empty cache that finds normal forms with `search`.
    pub fn new(search: Search) -> Self {
        let (entries, views, keys) = Default::default();
        Self { search, entries, views, keys }
    }

    fn key(&self, plan: &Rel) -> Result<Key> {
        plan.require_steady(&[])?;
        Ok((identity(plan, &self.search)?, plan.row_type()))
    }

    /// Stores a value, and returns the one that it replaces.
    ///
    /// # Errors
    /// If the plan has a parameter, reads a stream, calls a function that is not immutable, such as
    /// `now()`, or reads a column or a CTE of a larger plan; also if nothing can be proved of it.
    pub fn insert(&mut self, plan: &Rel, value: V) -> Result<Option<V>> {
        self.store(plan, value, None)
    }

    /// The same for a result of so many rows, so that [`rewrite`](Self::rewrite) need not estimate them.
    pub fn insert_with_rows(&mut self, plan: &Rel, value: V, rows: usize) -> Result<Option<V>> {
        self.store(plan, value, Some(rows as f64))
    }

    fn store(&mut self, plan: &Rel, value: V, rows: Option<f64>) -> Result<Option<V>> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        // What reads a stored result is as stale as that one's tables, and must outlive it.
        let plan = self.views.expand(plan);
        let key = self.key(&plan)?;
        let mut table = Views::table_for(
            &format!("cached result {}", NEXT.fetch_add(1, Ordering::Relaxed)),
            &plan,
        );
        (table.source.lifetime, table.statistics.rows) = (Lifetime::Temporary, rows);
        let table = Arc::new(table);
        self.views.add_table(table.clone(), &plan)?;
        self.keys.insert(table.name.clone(), key.clone());
        let old = self.entries.insert(key, Entry { plan, value, table });
        Ok(old.map(|old| self.forget(old)))
    }

    fn forget(&mut self, entry: Entry<V>) -> V {
        self.views.remove(&entry.table);
        self.keys.remove(&entry.table.name);
        entry.value
    }

    /// A stored plan with the same result, and its value. Its output names may differ.
    pub fn get(&self, plan: &Rel) -> Option<(&Rel, &V)> {
        self.entries.get(&self.key(plan).ok()?).map(|it| (&it.plan, &it.value))
    }

    /// Optimizes a plan so that it reads stored results wherever they can stand for a part of it and cost less,
    /// as it does [`OptimizeOptions::views`]. Each is the scan of a table, whose [`value`](Self::value) has it.
    ///
    /// ```
    /// use isoplan::plan::RelKind;
    /// use isoplan::sql::{Dialect, Schema, bind};
    /// use isoplan::verify::PlanCache;
    ///
    /// let schema = Schema::from_ddl("CREATE TABLE t (a INT, b INT); CREATE TABLE u (x INT)", Dialect::Generic)?;
    /// let plan = |query| bind(query, &schema, Dialect::Generic);
    /// let mut cache = PlanCache::default();
    /// cache.insert_with_rows(&plan("SELECT a, b FROM t WHERE b > 5")?, "part-0.parquet", 12)?;
    ///
    /// let query = plan("SELECT x FROM u WHERE x IN (SELECT a FROM t WHERE b = 7)")?;
    /// let best = cache.rewrite(&query, &Default::default())?.plan;
    /// let files = best.preorder_with_subqueries().filter_map(|node| match node.kind() {
    ///     RelKind::Scan(scan) => cache.value(&scan.table),
    ///     _ => None,
    /// });
    /// assert!(files.eq(&["part-0.parquet"]));
    /// # Ok::<(), isoplan::Error>(())
    /// ```
    pub fn rewrite(&self, plan: &Rel, options: &OptimizeOptions) -> Result<Optimized> {
        optimize(
            plan,
            &OptimizeOptions { views: self.views.and(&options.views), ..options.clone() },
        )
    }

    /// The value of the entry that a table of a [rewritten](Self::rewrite) plan stands for, while it is stored. The table
    /// has the columns of the entry's plan, in order.
    pub fn value(&self, table: &Table) -> Option<&V> {
        self.entries.get(self.keys.get(&table.name)?).map(|it| &it.value)
    }

    /// Removes the entry that [`get`](Self::get) would find, and returns its value.
    pub fn remove(&mut self, plan: &Rel) -> Option<V> {
        self.entries.swap_remove(&self.key(plan).ok()?).map(|old| self.forget(old))
    }

    /// Keeps only the entries that pass `test`.
    pub fn retain(&mut self, mut test: impl FnMut(&Rel, &V) -> bool) {
        let gone = Vec::from_iter(self.entries.extract_if(.., |_, it| !test(&it.plan, &it.value)));
        gone.into_iter().for_each(|(_, old)| drop(self.forget(old)));
    }

    /// Removes the entries whose plans read the table with this
    /// [qualified name](crate::plan::Table::qualified_name).
    pub fn invalidate(&mut self, table: &str) {
        self.retain(|plan, _| tables::scans(plan).all(|(_, it)| it.qualified_name() != table));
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
