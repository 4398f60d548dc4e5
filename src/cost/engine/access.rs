//! The cheapest way to read one table: whole, through an index, or through one for each arm of an OR.

use std::rc::Rc;
use std::sync::Arc;

use super::expressions::is_correlated;
use super::index::{Access, Guess, Search, indexes};
use super::{Cost, Need, Outlook, Planner, share};
use crate::cost::estimate::{Estimate, groups, likely_size};
use crate::cost::scope::{Scope, Slot};
use crate::plan::{DataType, Index, IndexMethod, Rex, Scan, SortKey, Table};

/// Without statistics, a table with no foreign key is taken to have this many rows.
const LEAST_ROWS: f64 = 10_000.0;
/// A range that statistics say nothing of is hoped to be this much narrower if its column has an index.
const INDEXED_RANGE: f64 = 0.2;

/// The share of a table from which rows seem easy to find by scanning.
const COMMON: f64 = 0.01;

/// The rows of one input of a join.
#[derive(Debug, Clone, Copy)]
pub(super) struct Read {
    pub cost: Cost,
    pub rows: f64,
    /// The rows or entries that are looked at to find them all.
    pub scanned: f64,
}

impl Planner {
    /// What is known of a table, with guesses for what is not.
    pub(super) fn table(&mut self, table: &Arc<Table>) -> Rc<Estimate> {
        if let Some((_, known)) = self.tables.iter().find(|(it, _)| Arc::ptr_eq(it, table)) {
            return known.clone();
        }
        let alone =
            |table: &Table| table.statistics.rows.unwrap_or(LEAST_ROWS * likely_size(table));
        let parents = table.parents.iter().filter(|parent| parent.name != table.name);
        let rows = parents.map(|parent| 2.0 * alone(parent)).fold(alone(table), f64::max);
        let mut estimate = Estimate::scan_or(table, rows);
        let rows = estimate.rows;
        for (at, spread) in estimate.columns.iter_mut().enumerate().filter(|it| it.1.guessed) {
            let key = table.foreign_keys.iter().find(|key| key.columns == [at]);
            let values =
                match table.parents.iter().find(|it| key.is_some_and(|key| key.table == it.name)) {
                    Some(parent) => alone(parent).clamp(1.0, rows),
                    None if self.outlook == Outlook::Gloomy && is_flag_like(table, at) => 2.0,
                    None if self.outlook == Outlook::Sparse => rows,
                    None => continue,
                };
            (spread.distinct, spread.domain, spread.guessed) = (values, values, false);
        }
        self.tables.push((table.clone(), Rc::new(estimate)));
        self.table(table)
    }

    pub(super) fn access(&mut self, scan: &Scan, need: &Need) -> Option<Read> {
        self.budget = self.budget.checked_sub(1)?;
        let (profile, estimate) = (self.profile, self.table(&scan.table));
        let position = |id| scan.columns.iter().position(|column| column.id == id);
        let locate = |id| position(id).map(|column| Slot { input: 0, column });
        let own = || profile.indexes.iter().flat_map(|_| indexes(scan, &self.usage)).collect();
        let indexes =
            self.indexes.entry(std::ptr::from_ref(scan).addr()).or_insert_with(own).clone();
        let seeks_rows = profile.indexes.as_ref().is_some_and(|it| it.seeks_rows);
        let mut access =
            Access { scope: Scope::new([&*estimate], &locate), indexes: &indexes, seeks_rows };
        access.scope.bias = self.outlook.bias();
        let filters: Vec<&Rex> = need.filters.iter().collect();
        let (plain, dear): (Vec<&Rex>, Vec<&Rex>) =
            filters.iter().partition(|it| !is_correlated(it));
        let passing = (estimate.rows * access.share(&plain)).max(1.0);
        let rows = (passing * access.share(&dear)).max(1.0);
        let order: Vec<&SortKey> =
            need.order.iter().filter(|key| !access.is_fixed(&key.expr, &filters)).collect();

        let live = Vec::from_iter(
            (0..scan.columns.len()).filter(|at| self.usage.reads(&scan.columns[*at])),
        );
        let whole = estimate.rows * (profile.scan + profile.column * live.len() as f64);
        let cost = Cost::streaming(whole + self.tests(&filters, estimate.rows, passing)?);
        // Each with how many of the sort keys its rows come in.
        let mut ways = vec![(Read { cost, rows, scanned: estimate.rows }, 0)];
        // For one row of many, the planner rather scans and hopes than descends an index.
        let is_hopeful = need.rows.is_some_and(|wanted| rows > COMMON * wanted * estimate.rows);
        if is_hopeful && order.is_empty() && self.misjudges && self.outlook == Outlook::Gloomy {
            return Some(ways[0].0);
        }
        let mut searches = Vec::new();
        for index in indexes.iter() {
            let sorted = access.sorted_keys(index, &filters, &order);
            let search =
                access.search(index, &filters).filter(|it| !it.used.is_empty() || sorted > 0);
            let covers = live.iter().all(|at| holds(index, scan, *at));
            searches.extend(search.map(|search| (search, covers, sorted)));
        }
        let arms = filters.iter().filter_map(|filter| access.search_arms(filter, &filters));
        for (search, covers, sorted) in searches.into_iter().chain(arms.map(|it| (it, false, 0))) {
            let scanned = self.entries(&search, estimate.rows);
            let left =
                Vec::from_iter(filters.iter().copied().filter(|it| !search.used.contains(it)));
            let prices = profile.indexes.as_ref()?;
            let each = prices.entry + if covers { 0.0 } else { prices.fetch };
            let total = scanned * each + self.tests(&left, scanned, passing)?;
            let bounds =
                self.work(search.used.iter().copied().filter(|it| it.has_subquery()), 1.0)?;
            let cost = Cost { first: total * search.skipped, total };
            let cost = cost.after(bounds + search.descents * prices.descent);
            ways.push((Read { cost, rows, scanned }, sorted));
        }

        for (Read { cost, .. }, sorted) in ways.iter_mut().filter(|way| way.1 < order.len()) {
            if *sorted == 0 || need.sorts_whole {
                *cost = self.sorted(*cost, rows, need)?;
                continue;
            }
            // Each run of rows that agree on the first keys is sorted by itself.
            let keys =
                Vec::from_iter(order[..*sorted].iter().map(|it| access.scope.spread(&it.expr)));
            let runs = groups(&keys, rows);
            *cost = cost.plus(runs * profile.sort(rows / runs, None));
            cost.first = cost.of(1.0 / runs);
        }
        cheapest(ways.into_iter().map(|(read, _)| read), share(need.rows, rows))
    }

    /// The entries that a search finds in an index of so many rows.
    fn entries(&self, search: &Search, rows: f64) -> f64 {
        let is_narrow = search.guess == Guess::Likely
            || (search.guess == Guess::Hoped && self.outlook != Outlook::Gloomy);
        (rows * search.share * if is_narrow { INDEXED_RANGE } else { 1.0 }).max(1.0)
    }
}

/// The read whose first rows, so large a share of all, cost least.
pub(super) fn cheapest(reads: impl IntoIterator<Item = Read>, share: f64) -> Option<Read> {
    reads.into_iter().min_by(|a, b| a.cost.of(share).total_cmp(&b.cost.of(share)))
}

/// Whether a column can be read from an index, without its table.
fn holds(index: &Index, scan: &Scan, column: usize) -> bool {
    let is_it =
        |key: &SortKey| key.expr.as_column().is_some_and(|it| it.id == scan.columns[column].id);
    index.method == IndexMethod::Ordered
        && (index.keys.iter().any(is_it) || index.included.contains(&column))
}

/// Whether a column may well have only a few values: nobody indexes such a one by itself.
fn is_flag_like(table: &Table, column: usize) -> bool {
    let leads = |index: &Index| {
        let first = index.keys.first().map(|key| key.expr.references());
        first.is_some_and(|read| read.contains(index.columns[column].id))
    };
    let is_time = matches!(table.columns[column].ty, DataType::Date | DataType::Timestamp);
    !is_time
        && !table.indexes.iter().any(leads)
        && !table.unique.iter().any(|key| key.first() == Some(&column))
}
