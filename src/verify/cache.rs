//! Many plans at once, by their fingerprints: no two are ever compared with each other.

use indexmap::IndexMap;
use rayon::prelude::*;

use super::{Fingerprint, fingerprint, tables};
use crate::egraph::Search;
use crate::plan::{AggFunc, DataType, Rel, RelKind, Rex, RexKind, Volatility, WindowFunc};
use crate::tree::TreeNode;
use crate::{Error, Result};

/// A fingerprint, and the tables that its names stand for. It holds for as long as the plan lives.
type Identity = (Fingerprint, Vec<usize>);

fn identity(plan: &Rel, search: &Search) -> Result<Identity> {
    Ok((fingerprint::by_names(plan, search)?, tables::unlisted(&[plan])?))
}

/// Why an operator may give other rows in the next statement, though no table was changed.
fn varies(node: &Rel) -> Option<String> {
    let unsteady = |name: &str, volatility| {
        (volatility != Volatility::Immutable).then(|| format!("`{name}` is not immutable"))
    };
    let aggregate = |func| match func {
        AggFunc::User(function) => unsteady(function.name.as_str(), function.volatility),
        _ => None,
    };
    let own = match node.kind() {
        RelKind::Scan(scan) if scan.table.source.streaming => {
            Some(format!("`{}` is a stream", scan.table.qualified_name()))
        }
        RelKind::TableFunction(call) => {
            unsteady(call.function.name.as_str(), call.function.volatility)
        }
        RelKind::Aggregate(it) => it.calls.iter().find_map(|call| aggregate(call.value.func)),
        RelKind::Window(it) => it.calls.iter().find_map(|call| match call.value.func {
            WindowFunc::Aggregate(func) => aggregate(func),
            _ => None,
        }),
        _ => None,
    };
    own.or_else(|| {
        node.expressions().flat_map(Rex::preorder).find_map(|rex| match rex.kind() {
            RexKind::Param(name) => Some(format!("the parameter `{name}` has no value")),
            RexKind::Call(op, _) => unsteady(op.name(), op.volatility()),
            _ => None,
        })
    })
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
    entries: IndexMap<Key, (Rel, V)>,
}

type Key = (Identity, Vec<DataType>);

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
        match plan.preorder_with_subqueries().find_map(|node| Some((varies(node)?, node))) {
            Some((why, node)) => {
                Err(Error::Unsupported(format!("the result cannot be kept: {why}"), node.origin()))
            }
            None => Ok((identity(plan, &self.search)?, plan.row_type())),
        }
    }

    /// Stores a value, and returns the one that it replaces.
    ///
    /// # Errors
    /// If the plan has a parameter, reads a stream, calls a function that is not immutable, such as
    /// `now()`, or reads a column or a CTE of a larger plan; also if nothing can be proved of it.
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
