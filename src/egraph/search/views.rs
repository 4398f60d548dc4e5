//! Stored results, and how a search is offered those that may serve it.

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Search, Space, encode, schedule};
use crate::cost::Walker;
use crate::egraph::canon::Canon;
use crate::egraph::graph::StoredView;
use crate::egraph::ir::{Bits, Class, Stop};
use crate::egraph::job::Goal;
use crate::egraph::reuse::{Fit, Miss, Needs, Offers, forms};
use crate::plan::{Builder, Column, ColumnStatistics, Lifetime, Rel, RelKind, Scan, Table};
use crate::sql::{Schema, ViewsAsTables};
use crate::tree::{Origin, TreeNode};
use crate::{Error, Result};

/// How many views one search is offered, and how many of those may have only some of the rows.
const MOST_OFFERED: usize = 16;
const MOST_PARTIAL: usize = 3;
/// A view over other views also counts with those written out, up to so many operators.
const MOST_OPERATORS: usize = 200;
/// These functions are stable only for the sake of settings such as the time zone, which a reader is taken to
/// share with the view.
const SETTLED: &[&str] = &["date_trunc", "date_part", "extract"];

/// Tables that hold the results of plans, and that the optimizer may read in place of computing those.
///
/// Each is trusted to hold what its plan gives now. Cloning shares the set.
///
/// ```
/// use isoplan::optimize::{OptimizeOptions, optimize};
/// use isoplan::sql::{Dialect, Schema, bind, write};
///
/// let schema = Schema::from_ddl("CREATE TABLE sale (day DATE, shop INT, qty INT)", Dialect::Generic)?
///     .with_statistics(r#"{"tables": {"sale": {"rows": 1e6,
///         "columns": {"day": {"distinct": 365}, "shop": {"distinct": 20}}}}}"#)?;
/// let plan = |sql| bind(sql, &schema, Dialect::Generic);
/// let mut options = OptimizeOptions::default();
/// options.views.add("daily", &plan("SELECT day, shop, max(qty) AS most FROM sale GROUP BY 1, 2")?)?;
///
/// let best = optimize(&plan("SELECT max(qty) AS m FROM sale WHERE shop = 7")?, &options)?;
/// assert_eq!(write(&best.plan, Dialect::Generic)?, "SELECT MAX(most) AS m\nFROM daily\nWHERE shop = 7");
/// # Ok::<(), isoplan::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Views(Arc<IndexMap<Vec<Arc<str>>, Arc<View>>>);

struct View {
    table: Arc<Table>,
    /// The definition as it was given, and then as a query may spell it; or why it cannot be used.
    spellings: Result<Vec<(Rel, Needs)>>,
}

impl fmt::Debug for Views {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Views({})", self.0.len())
    }
}

impl Views {
    /// The materialized views of a schema. One that [`add_table`](Self::add_table) would refuse is never read.
    pub fn of(schema: &Schema) -> Self {
        let mut given = Self::default();
        for (table, plan) in schema.materialized_views() {
            let spellings = plan.map(|plan| vec![(plan, Needs::default())]);
            given.insert(View { table, spellings });
        }
        let prepared = |view: &Arc<View>| {
            let plan = view.spellings.as_ref().map(|all| &all[0].0).map_err(Error::clone);
            let spellings = plan.and_then(|plan| given.spellings(&view.table, plan));
            (view.table.name.clone(), Arc::new(View { table: view.table.clone(), spellings }))
        };
        let all: Vec<_> = Vec::from_iter(given.0.values()).into_par_iter().map(prepared).collect();
        Self(Arc::new(all.into_iter().collect()))
    }

    /// Adds a table with this name and the plan's columns, and returns it. Its size is estimated from the plan.
    ///
    /// # Errors
    /// As for [`add_table`](Self::add_table).
    pub fn add(&mut self, name: &str, plan: &Rel) -> Result<Arc<Table>> {
        let table = Arc::new(Self::table_for(name, plan));
        self.add_table(table.clone(), plan).map(|()| table)
    }

    pub(crate) fn table_for(name: &str, plan: &Rel) -> Table {
        let mut names = FxHashSet::default();
        let column = |(column, number): (&crate::plan::Attribute, usize)| {
            let mut name = column.name.to_string();
            while name.is_empty() || !names.insert(name.to_lowercase()) {
                name = format!("{name}_{number}");
            }
            Column::new(name, column.ty, true)
        };
        Table::new([name], plan.output().iter().zip(1..).map(column).collect())
    }

    /// Adds a table that holds the plan's rows, column by column, in place of any of that name. If its statistics
    /// have no row count, that is estimated from the plan.
    ///
    /// # Errors
    /// If the columns differ in number or type, or if the result can change while no table does: the plan has a
    /// parameter, reads a stream or a part of a larger plan, or calls a function such as `now()`.
    pub fn add_table(&mut self, table: Arc<Table>, plan: &Rel) -> Result<()> {
        let spellings = Ok(self.spellings(&table, plan)?);
        self.insert(View { table, spellings });
        Ok(())
    }

    fn insert(&mut self, view: View) {
        Arc::make_mut(&mut self.0).insert(view.table.name.clone(), view.into());
    }

    /// Keeps only the views whose tables pass `test`.
    pub fn retain(&mut self, mut test: impl FnMut(&Table) -> bool) {
        Arc::make_mut(&mut self.0).retain(|_, view| test(&view.table));
    }

    pub(crate) fn remove(&mut self, table: &Table) {
        Arc::make_mut(&mut self.0).swap_remove(&table.name);
    }

    /// These views and the others.
    pub(crate) fn and(&self, others: &Self) -> Self {
        let mut all = self.clone();
        for (name, view) in others.0.iter() {
            Arc::make_mut(&mut all.0).insert(name.clone(), view.clone());
        }
        all
    }

    /// The number of views.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn spellings(&self, table: &Table, plan: &Rel) -> Result<Vec<(Rel, Needs)>> {
        let invalid = |what| {
            Err(Error::Invalid(format!("`{}` {what}", table.qualified_name()), Origin::UNKNOWN))
        };
        if !table.columns.iter().map(|it| it.ty).eq(plan.row_type()) {
            return invalid("does not have the columns of its plan");
        }
        if !plan.free_attributes().is_empty() || !plan.free_ctes().is_empty() {
            return invalid("reads a part of a larger plan");
        }
        plan.require_steady(SETTLED)?;
        let mut all = vec![plan.to_logical()];
        // A query keeps the names of plain views, unless it is asked not to.
        let named = ViewsAsTables::new(&all[0], |_| None);
        all.extend(
            [self.expand(&all[0])].into_iter().chain(named.is_faithful.then_some(named.plan)),
        );
        let first = all[0].clone();
        let search = Search::default();
        let others = all.split_off(1).into_iter().filter(|it| !it.ptr_eq(&first));
        let sketched = |plan: Rel| {
            let mut space = Space::optimizing(&search, search.meter());
            let class = space.encode(&plan, false)?.class;
            Ok((plan, Needs::of(&space.graph, class)))
        };
        all.into_iter().chain(others).map(sketched).collect()
    }

    /// The plan that a table holds, if it is one of these.
    pub(crate) fn definition(&self, table: &Table) -> Option<&Rel> {
        let view = self.0.get(&table.name).filter(|it| it.table.columns == table.columns)?;
        Some(&view.spellings.as_ref().ok()?[0].0)
    }

    /// The plan with the definitions of these views in place of their tables, as far as it stays small.
    pub(crate) fn expand(&self, plan: &Rel) -> Rel {
        self.expand_within(plan, &mut { MOST_OPERATORS })
    }

    fn expand_within(&self, plan: &Rel, room: &mut usize) -> Rel {
        let is_view = |node: &Rel| matches!(node.kind(), RelKind::Scan(it) if self.definition(&it.table).is_some());
        if self.is_empty() || !plan.preorder_with_subqueries().any(is_view) {
            return plan.clone();
        }
        plan.to_logical().transform_up_with_subqueries(|node| {
            let RelKind::Scan(scan) = node.kind() else { return None };
            let definition = self.definition(&scan.table)?;
            *room = room.checked_sub(definition.preorder_with_subqueries().count())?;
            let definition = crate::tree::grow(|| self.expand_within(definition, room));
            Some(definition.new_instance().stored_as(&scan.columns))
        })
    }
}

/// How a view fared in the searches for one query.
#[derive(Debug, Clone)]
pub(crate) struct Tried {
    pub table: Arc<Table>,
    /// Why no plan reads it, unless some plan does.
    pub miss: Option<Miss>,
}

/// The views of one query, which may take several searches.
pub(crate) struct Reuse<'a> {
    views: &'a Views,
    /// By position among the views, each that reads the query's tables.
    pub tried: IndexMap<usize, Tried>,
}

impl<'a> Reuse<'a> {
    pub fn new(views: &'a Views) -> Self {
        Self { views, tried: IndexMap::new() }
    }

    fn note(&mut self, at: usize, miss: Option<Miss>) {
        let table = self.views.0[at].table.clone();
        let tried = self.tried.entry(at).or_insert(Tried { table, miss: miss.clone() });
        tried.miss = tried.miss.take().filter(|_| miss.is_some());
    }

    /// The spellings of views that are worth matching, the most promising first.
    fn candidates(&mut self, query: &Offers) -> Vec<(usize, &'a Rel)> {
        let mut found = Vec::new();
        for (at, view) in self.views.0.values().enumerate() {
            let spellings = match &view.spellings {
                Ok(spellings) => spellings,
                Err(error) => {
                    self.note(at, Some(Miss::Other(error.to_string().into())));
                    continue;
                }
            };
            for (plan, needs) in spellings {
                match needs.fit(query) {
                    Fit::Far => {}
                    Fit::Near(miss) => self.note(at, Some(miss)),
                    fit => found.push((at, plan, needs, fit)),
                }
            }
        }
        let rows =
            |at: usize| self.views.0[at].table.statistics.rows.map_or(u64::MAX, |it| it as u64);
        found.sort_by_key(|(at, _, needs, fit)| (fit.rank(), usize::MAX - needs.size(), rows(*at)));
        let whole = found.iter().filter(|it| matches!(it.3, Fit::Whole)).count();
        let crowded: Arc<str> = "too many other views come closer".into();
        for (at, _, _, fit) in
            found.split_off(found.len().min(MOST_OFFERED).min(whole + MOST_PARTIAL))
        {
            self.note(
                at,
                Some(if let Fit::Part(rows) = fit {
                    Miss::Rows(rows)
                } else {
                    Miss::Other(crowded.clone())
                }),
            );
        }
        found.into_iter().map(|it| (it.0, it.1)).collect()
    }

    /// Lets the rules read views in a graph that they have saturated. Says why they ended, if they ran.
    pub fn offer(&mut self, space: &mut Space, root: Class, walker: &mut Walker) -> Option<Stop> {
        (!self.views.is_empty()).then_some(())?;
        let candidates = self.candidates(&Offers::of(&space.graph));
        (!candidates.is_empty()).then_some(())?;
        let mut known: FxHashMap<_, _> =
            space.graph.tables.iter().map(|it| (it.table.name.clone(), it.table.clone())).collect();
        let (kept, mut offered) = (space.graph.frontier.kept.clone(), Vec::new());
        space.graph.terms.is_quiet.set(true);
        for (at, plan) in candidates {
            let Some(plan) = over_tables(plan, &known) else { continue };
            let table = known
                .entry(self.views.0[at].table.name.clone())
                .or_insert_with(|| self.sized(at, &plan, walker));
            let Ok(scan) = Builder::table(table.clone()).build() else { continue };
            let classes = [scan, plan.with_kept_orders(false)].map(|plan| {
                Canon::with(&mut space.graph, |canon| encode::root(canon, &plan, false))
                    .map(|it| it.class)
            });
            if let ([Ok(scan), Ok(definition)], true) =
                (classes, table.columns == self.views.0[at].table.columns)
            {
                offered.push((at, table.clone(), scan, definition));
            }
        }
        space.graph.terms.is_quiet.set(false);
        let Space { graph, search, .. } = space;
        // A definition must come to the form that it would have within a query.
        graph.frontier.kept = offered.iter().map(|it| it.3).collect();
        schedule::saturate(graph, search, &[offered.first()?.3], |rule| rule.retires);
        graph.frontier.kept = kept;
        Canon::with(graph, |canon| {
            for &(_, _, scan, definition) in &offered {
                let view = store(canon, scan, definition);
                canon.graph.views.push(view);
            }
        });
        let mut stop =
            schedule::saturate(graph, search, &[root], |rule| rule.only_for == Some(Goal::Views));
        let is_read = |graph: &crate::egraph::graph::Graph, scan| {
            graph.frontier.reachable.contains(&graph.find(scan))
        };
        let read = Vec::from_iter(offered.iter().map(|it| is_read(graph, it.2)));
        if read.contains(&true) {
            stop = schedule::saturate(graph, search, &[root], |_| true);
        }
        for (((at, table, scan, _), view), read) in offered.into_iter().zip(&graph.views).zip(read)
        {
            let why = view.miss.get().map_or("no part of the query has its shape", String::as_str);
            let miss = (!read && !is_read(graph, scan)).then(|| Miss::Other(why.into()));
            self.note(at, miss);
            self.tried[&at].table = table;
        }
        Some(stop)
    }

    /// A view's table, with the estimates for its plan if its size is not known.
    fn sized(&self, at: usize, plan: &Rel, walker: &mut Walker) -> Arc<Table> {
        let table = self.tried.get(&at).map_or(&self.views.0[at].table, |it| &it.table);
        if table.statistics.rows.is_some() {
            return table.clone();
        }
        let (estimate, mut table) = (walker.visit(plan).estimate, Table::clone(table));
        let columns = estimate.columns.iter().map(|it| ColumnStatistics {
            distinct: (!it.guessed).then_some(it.distinct),
            nulls: Some(it.nulls * estimate.rows),
            ..ColumnStatistics::default()
        });
        (table.statistics.rows, table.statistics.columns) =
            (Some(estimate.rows), columns.collect());
        table.into()
    }
}

/// A definition that reads the query's own tables, whose statistics may be newer. `None` if a name means another
/// table there.
fn over_tables(plan: &Rel, tables: &FxHashMap<Vec<Arc<str>>, Arc<Table>>) -> Option<Rel> {
    let mut agrees = true;
    let plan = plan.transform_up_with_subqueries(|node| {
        let RelKind::Scan(scan) = node.kind() else { return None };
        let table = tables.get(&scan.table.name).filter(|it| !Arc::ptr_eq(it, &scan.table))?;
        agrees &= table.columns == scan.table.columns
            && [table, &scan.table].iter().all(|it| it.source.lifetime == Lifetime::Permanent);
        Some(node.with_kind(RelKind::Scan(Scan { table: table.clone(), ..scan.clone() })))
    });
    agrees.then_some(plan)
}

/// The scan stays a class apart, with an estimate of its own, and only learns what holds of the definition.
fn store(canon: &mut Canon, scan: Class, definition: Class) -> StoredView {
    let (facts, ties) =
        (canon.facts(definition).clone(), canon.class(definition).bits & Bits::TIES);
    let (semantics, data) = (canon.terms.semantics, canon.graph.update(scan));
    Rc::make_mut(&mut data.facts).absorb(&facts, semantics);
    data.bits |= ties;
    StoredView { scan, forms: forms(canon, scan, definition), miss: OnceCell::new() }
}
