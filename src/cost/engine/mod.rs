//! What a plan costs on an engine that plans its SQL again.
//!
//! The plan is not priced as it is written. As the engine would, the [`Planner`] merges selects, turns
//! subqueries into semi joins, pushes conditions down, orders joins and picks indexes. It does nothing
//! that the engine's profile rules out, so two plans differ in price by what the engine cannot find.

mod access;
mod block;
mod expressions;
mod index;
mod joins;
mod live;
mod operators;
mod profile;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::live::Usage;
pub use self::profile::Engine;
use self::profile::Profile;
use super::estimate::{DEFAULT_ROWS, Estimate};
use crate::plan::{CteId, Index, Rel, RelKind, Rex, SortKey, Table};
use crate::tree::grow;

/// A rewrite may leave at most this share of the input's cost.
const CLEAR_WIN: f64 = 2.0 / 3.0;
/// The same, if the size of some table is not known.
const BLIND_WIN: f64 = 0.45;
/// What it may cost, against the input, on other engines and where the estimates are wrong.
const TOLERATED: f64 = 1.2;
/// PostgreSQL reorders no more than this many inputs of explicit joins.
pub(crate) const REORDERED: usize = 8;
/// The operators and reads of tables that may be planned for one price, and for all of one judge.
const BUDGET: usize = 8000;

/// How what cannot be known turns out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Outlook {
    Expected,
    /// Badly for probes: conditions keep many rows, and a scan goes on far longer before it can stop.
    Gloomy,
    /// Badly for passes over whole tables: conditions keep few rows, and so do unknown sources.
    Sparse,
}

impl Outlook {
    /// The power to which a guessed share of rows is raised.
    fn bias(self) -> f64 {
        match self {
            Self::Expected => 1.0,
            Self::Gloomy => 0.5,
            Self::Sparse => 5.0,
        }
    }

    /// The rows of a source of which nothing is known.
    fn unknown_rows(self) -> f64 {
        if self == Self::Sparse { 10.0 } else { DEFAULT_ROWS }
    }
}

/// Prices plans with the same result as an input, and says which of them to prefer to it.
pub(crate) struct Judge {
    /// Each with the input's cost.
    expected: Vec<(Planner, f64)>,
    input: Rel,
    spent: usize,
}

impl Judge {
    /// `None` if the input is too large to price.
    pub fn new(engine: Engine, input: &Rel) -> Option<Self> {
        let priced = |profile| {
            let mut planner = Planner::new(profile, Outlook::Expected);
            planner.price(input).map(|cost| (planner, cost))
        };
        let expected = engine.profiles().iter().map(priced).collect::<Option<_>>()?;
        Some(Self { expected, input: input.clone(), spent: 0 })
    }

    pub fn input_cost(&self) -> f64 {
        self.expected[0].1
    }

    /// Whether the input is so cheap that nothing can win clearly.
    pub fn is_unbeatable(&self) -> bool {
        self.expected.iter().all(|(it, input)| CLEAR_WIN * input < it.profile.statement)
    }

    /// Whether enough plans have been priced.
    pub fn is_spent(&self) -> bool {
        self.spent >= BUDGET
    }

    /// The cost on the first engine, scaled by the geometric mean of the changes on all.
    pub fn cost(&mut self, plan: &Rel) -> Option<f64> {
        let shares = self.expected.iter_mut().map(|(it, input)| Some(it.price(plan)? / *input));
        let product: Option<f64> = shares.product();
        self.spent += BUDGET - self.expected[0].0.budget;
        Some(self.input_cost() * product?.powf(1.0 / self.expected.len() as f64))
    }

    /// Whether a plan of this cost gains enough, and is safe if things turn out otherwise.
    pub fn wins_clearly(&self, plan: &Rel, cost: f64) -> bool {
        let is_safe = |(expected, _): &(Planner, f64)| {
            [Outlook::Expected, Outlook::Gloomy, Outlook::Sparse].into_iter().all(|outlook| {
                let mut planner = Planner::new(expected.profile, outlook);
                let own = planner.price(plan);
                // The input may be lucky where the rewrite is not.
                planner.misjudges &= outlook == Outlook::Expected;
                let input = planner.price(&self.input);
                log::debug!("{outlook:?}: {own:?} against the input's {input:?}");
                own.zip(input).is_some_and(|(own, input)| own <= TOLERATED * input)
            })
        };
        let is_guessed = |it: &Rel| matches!(it.kind(), RelKind::Scan(scan) if scan.table.statistics.rows.is_none());
        let margin = if self.input.preorder_with_subqueries().any(is_guessed) {
            BLIND_WIN
        } else {
            CLEAR_WIN
        };
        // No order of a wide join suits both an engine that keeps it and one that partly does.
        let is_orderly = self.expected.len() == 1 || self.expected[0].0.widest <= REORDERED;
        is_orderly && cost <= margin * self.input_cost() && self.expected.iter().all(is_safe)
    }
}

/// What an operator's reader asks of it.
#[derive(Debug, Clone, Default, PartialEq)]
struct Need {
    /// Conditions on its columns. Any other column in them is a constant for one run.
    filters: Vec<Rex>,
    order: Vec<SortKey>,
    /// Whether rows that come in the order of the first keys must still be sorted all at once.
    sorts_whole: bool,
    /// How many rows are read, if not all.
    rows: Option<f64>,
}

/// The cheapest way to meet a [`Need`].
#[derive(Debug, Clone)]
struct Path {
    cost: Cost,
    estimate: Rc<Estimate>,
    /// Output columns with subqueries, which are computed only for the rows that pass a limit.
    pending: Vec<Rex>,
    /// In a decorrelated subquery, for how many outer rows it has rows. Otherwise 1.
    partitions: f64,
}

impl Path {
    /// The cost of the rows that are wanted.
    fn cost_of(&self, wanted: Option<f64>) -> f64 {
        self.cost.of(share(wanted, self.estimate.rows))
    }
}

/// The cost up to the first row, and up to the last.
#[derive(Debug, Clone, Copy, Default)]
struct Cost {
    first: f64,
    total: f64,
}

impl Cost {
    fn streaming(total: f64) -> Self {
        Self { first: 0.0, total }
    }

    /// With work that is spread over the rows.
    fn plus(self, work: f64) -> Self {
        Self { first: self.first, total: self.total + work }
    }

    /// With work that comes before the first row.
    fn after(self, work: f64) -> Self {
        Self { first: self.first + work, total: self.total + work }
    }

    /// With work that gives no row until it has read them all.
    fn blocked_by(self, work: f64) -> Self {
        Self::default().after(self.total + work)
    }

    /// The cost of so large a share of the rows.
    fn of(self, share: f64) -> f64 {
        self.first + (self.total - self.first) * share
    }
}

/// One engine's planner, as far as it decides costs.
struct Planner {
    profile: &'static Profile,
    outlook: Outlook,
    /// Whether it loops where its own estimates are known to be far too low.
    misjudges: bool,
    tables: Vec<(Arc<Table>, Rc<Estimate>)>,
    usage: Usage,
    /// Whether a subquery is being run once for all outer rows, without its conditions on them.
    decorrelated: bool,
    /// By an operator's address and `decorrelated`.
    paths: FxHashMap<(usize, bool), Vec<(Need, Path)>>,
    /// By a scan's address.
    indexes: FxHashMap<usize, Rc<[Index]>>,
    /// What a round of each recursive query reads.
    rounds: FxHashMap<CteId, Rc<Estimate>>,
    /// By address, the cost of the subplans that run once however often they are read.
    once: FxHashMap<usize, f64>,
    /// The most inputs of any join so far.
    widest: usize,
    budget: usize,
}

impl Planner {
    fn new(profile: &'static Profile, outlook: Outlook) -> Self {
        let (tables, usage, paths, indexes, rounds, once) = Default::default();
        Self {
            profile,
            outlook,
            misjudges: !profile.decorrelates,
            tables,
            usage,
            decorrelated: false,
            paths,
            indexes,
            rounds,
            once,
            widest: 0,
            budget: 0,
        }
    }

    fn price(&mut self, plan: &Rel) -> Option<f64> {
        (self.usage, self.budget) = (Usage::of(plan), BUDGET);
        self.paths.clear();
        self.indexes.clear();
        self.once.clear();
        let cost = self.settled(plan, &Need::default())?.cost.total;
        Some(self.profile.statement + cost + self.once.values().sum::<f64>())
            .filter(|it| it.is_finite())
    }

    /// `None` if the budget runs out or a join is too wide.
    fn path(&mut self, plan: &Rel, need: &Need) -> Option<Path> {
        let key = (plan.address(), self.decorrelated);
        if let Some((_, path)) =
            self.paths.get(&key).and_then(|all| all.iter().find(|it| it.0 == *need))
        {
            return Some(path.clone());
        }
        self.budget = self.budget.checked_sub(1)?;
        let path = grow(|| self.operator(plan, need))?;
        self.paths.entry(key).or_default().push((need.clone(), path.clone()));
        Some(path)
    }

    /// A path with all its columns computed.
    fn settled(&mut self, plan: &Rel, need: &Need) -> Option<Path> {
        let mut path = self.path(plan, need)?;
        let pending = std::mem::take(&mut path.pending);
        path.cost = path.cost.plus(self.work(&pending, path.estimate.rows)?);
        Some(path)
    }
}

/// The share of `rows` that is made before a reader has the number that it wants.
fn share(wanted: Option<f64>, rows: f64) -> f64 {
    wanted.map_or(1.0, |wanted| (wanted / rows.max(1.0)).min(1.0))
}
