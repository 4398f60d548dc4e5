//! The optimizer: encodes a plan, saturates the e-graph, and extracts the cheapest equal plan.
//!
//! The result has the input's rows, order, output names and types, and never costs more.

mod audit;
mod climb;
mod constants;
mod engine;
mod explain;
mod extension;
mod hints;
mod physical;
mod views;

#[cfg(test)]
pub(crate) mod tests;

use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::cost::{CostModel, DefaultCostModel, Engine, RowEstimator, Walker};
use crate::egraph::graph::Graph;
use crate::egraph::ir::Meter;
use crate::egraph::job::Entry;
pub use crate::egraph::search::Views;
use crate::egraph::search::extract::{self, Context};
use crate::egraph::search::{Reuse, Root, Space, Tried};
use crate::egraph::{Search, Stop};
use crate::plan::{CteId, Named, Project, Rel, RelKind, Rex};
use crate::sql::{Source, ViewsAsTables};
use crate::tree::{TreeNode, grow};
use crate::{Error, Result};

pub use views::ViewReport;

/// The steps that exact join enumeration may take for one query.
const JOIN_BUDGET: usize = 120_000;

/// How to optimize.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct OptimizeOptions {
    /// The rules, and the budget of the search.
    pub search: Search,
    /// What makes one plan cheaper than another.
    pub cost_model: Arc<dyn CostModel>,
    /// What corrects the built-in estimates of rows. An engine's profile does not ask it.
    pub estimator: Option<Arc<dyn RowEstimator>>,
    /// Who will plan the result again, as SQL. Its profile then takes the place of the cost model, and
    /// the input stays unless another plan wins clearly. `None` is for a plan that is run as it is.
    pub engine: Option<Engine>,
    /// The stored results that the plan may read in place of computing them.
    pub views: Views,
    /// How many [`Optimized::alternatives`] to list at most.
    pub alternatives: usize,
    /// Whether to also choose algorithms, and add the sorts and exchanges that they need.
    pub physical: bool,
    /// The number of partitions that a physical plan runs on. With one, there is no exchange.
    pub partitions: usize,
}

impl Default for OptimizeOptions {
    fn default() -> Self {
        let cost_model = Arc::new(DefaultCostModel);
        let (search, views) = Default::default();
        Self {
            search,
            cost_model,
            estimator: None,
            engine: None,
            views,
            alternatives: 0,
            physical: false,
            partitions: 1,
        }
    }
}

/// An optimized plan, and how it came about.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Optimized {
    /// The plan.
    pub plan: Rel,
    /// The input's cost: as the engine would run it or, without one, exactly as it is written.
    pub cost_before: f64,
    /// The cost of the logical result: never more than `cost_before`.
    pub cost_after: f64,
    /// Why the search ended.
    pub stop: Stop,
    /// The names of the steps and rules that put the input in canonical form, and then of the rules
    /// that made parts of the plan.
    pub rules: Vec<String>,
    /// Good plans for the engine that differ from the input and from each other, the most promising
    /// first, whether or not they win clearly.
    pub alternatives: Vec<Alternative>,
    tried: Vec<Tried>,
    engine: Option<Engine>,
    model: Arc<dyn CostModel>,
    estimator: Option<Arc<dyn RowEstimator>>,
    partitions: usize,
}

/// One more plan with the input's result.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Alternative {
    /// The plan.
    pub plan: Rel,
    /// Its cost on the engine.
    pub cost: f64,
    /// The steps and rules that led to it.
    pub rules: Vec<String>,
}

/// The cheapest plan that the rules can prove equal to `plan`.
///
/// ```
/// use isoplan::optimize::{OptimizeOptions, optimize};
/// use isoplan::sql::{self, Dialect, Schema};
///
/// let ddl = "CREATE TABLE a (id INT PRIMARY KEY, x INT); CREATE TABLE b (a_id INT, y INT)";
/// let schema = Schema::from_ddl(ddl, Dialect::Generic)?;
/// let query = sql::bind("SELECT y FROM a, b WHERE id = a_id AND x = 1", &schema, Dialect::Generic)?;
/// let optimized = optimize(&query, &OptimizeOptions::default())?;
/// assert!(optimized.cost_after < optimized.cost_before);
/// assert!(sql::write(&optimized.plan, Dialect::Generic)?.contains("JOIN a"));
/// # Ok::<(), isoplan::Error>(())
/// ```
pub fn optimize(plan: &Rel, options: &OptimizeOptions) -> Result<Optimized> {
    let own_engine = Source::of(plan).map(|(source, _)| source.dialect.engine());
    let plan = if options.engine == own_engine { Source::general(plan) } else { plan };
    let partitions = options.partitions.max(1);
    let mut walker = Walker::new(options.cost_model.clone(), partitions)
        .with_estimator(options.estimator.clone());
    // A view carries privileges and row security, so it stays whole and keeps its name.
    let views =
        ViewsAsTables::new(&plan.to_logical(), |view| Some(walker.visit(view).estimate.rows));
    let logical = if views.is_faithful { views.plan.clone() } else { plan.to_logical() };
    let mut run = Run {
        options,
        views: &views,
        reuse: Some(Reuse::new(&options.views)),
        costs: [0.0; 2],
        walker,
        names: cte_names(&logical),
        budget: JOIN_BUDGET,
        meter: options.search.meter(),
        stop: Stop::Saturated,
        rules: IndexSet::new(),
        alternatives: Vec::new(),
    };
    let best = if views.is_faithful { run.cheapest(&logical)? } else { logical.clone() };
    let best = if views.is_faithful { run.through_extensions(best) } else { best };
    let [cost_before, cost_after] = match options.engine {
        Some(_) => run.costs,
        None => [&logical, &best].map(|plan| run.walker.visit(plan).cost),
    };
    let restore = |best: Rel| {
        let best = if best.ptr_eq(&logical) { best } else { hints::restore(&logical, best) };
        let (mut unused, kept) = (logical.parameters(), best.parameters());
        unused.retain(|name, _| !kept.contains_key(name));
        views.expand(best).with_unused_parameters(unused.into_values())
    };
    let finish = |best: Rel| match Source::of(plan) {
        Some((source, true)) => source.claim(best.push_into_scans()),
        _ => best.push_into_scans(),
    };
    let mut best = restore(best);
    for other in &mut run.alternatives {
        other.plan = finish(restore(other.plan.clone()));
    }
    if options.physical {
        best = physical::implement(
            &best.with_explicit_orders(true),
            plan,
            &mut run.walker,
            partitions,
        );
    }
    Ok(Optimized {
        plan: finish(best),
        alternatives: run.alternatives,
        cost_before,
        cost_after,
        stop: run.stop,
        rules: run.rules.into_iter().collect(),
        tried: run.reuse.into_iter().flat_map(|it| it.tried.into_values()).collect(),
        engine: options.engine,
        model: options.cost_model.clone(),
        estimator: options.estimator.clone(),
        partitions,
    })
}

/// The plan as a derived table, if it ends in a GROUP BY or a window.
fn without_grouping(input: Rel) -> Rel {
    if !input.ends_select() {
        return input;
    }
    let columns = input.output().iter().map(Named::column).collect();
    Rel::new(RelKind::Project(Project { input, columns, alias: None }))
}

/// Whether a plan must run for each outer row. An engine runs a subquery only once if the outer columns
/// that it reads go or become constant.
fn is_rerun(plan: &Rel) -> bool {
    plan.is_volatile() && !plan.free_attributes().is_empty()
}

fn cte_names(plan: &Rel) -> FxHashMap<CteId, Arc<str>> {
    let name = |node: &Rel| match node.kind() {
        RelKind::With(with) => Some((with.id, with.name.clone())),
        _ => None,
    };
    plan.preorder_with_subqueries().filter_map(name).collect()
}

/// One call of [`optimize`]. A plan with opaque operators takes an e-graph for each part between them.
struct Run<'a> {
    options: &'a OptimizeOptions,
    views: &'a ViewsAsTables,
    /// Absent while a part is optimized again without stored results.
    reuse: Option<Reuse<'a>>,
    walker: Walker,
    names: FxHashMap<CteId, Arc<str>>,
    budget: usize,
    meter: Rc<Meter>,
    stop: Stop,
    rules: IndexSet<String>,
    /// Those of the part that was optimized last, which is the whole plan.
    alternatives: Vec<Alternative>,
    /// Its cost on the engine, before and after.
    costs: [f64; 2],
}

impl Run<'_> {
    /// Keeps the first reason why the plan may not be the cheapest.
    fn stopped(&mut self, stop: Stop) {
        if self.stop == Stop::Saturated {
            self.stop = stop;
        }
    }

    /// The graph of a plan once the rules have run, its root, and the best plan for each opaque leaf.
    fn saturated(&mut self, mut space: Space, plan: &Rel) -> Result<(Graph, Root, Vec<Rel>)> {
        let (root, rules) = (space.encode(plan, true)?, &self.options.search.rules);
        self.rules
            .extend(space.graph.job.profile.borrow().fired().map(|id| rules.name(id).to_owned()));
        self.stopped(space.saturate(&[root.class]));
        let own = space.graph.opaques.len();
        if let Some(stop) =
            self.reuse.as_mut().and_then(|it| it.offer(&mut space, root.class, &mut self.walker))
        {
            self.stopped(stop);
        }
        // The later ones are in the definitions of views.
        let opaques = space.graph.opaques.iter().enumerate().map(|(at, opaque)| match at < own {
            true => grow(|| self.inside(&opaque.rel)),
            false => Ok(opaque.rel.clone()),
        });
        let opaques = opaques.collect::<Result<Vec<Rel>>>()?;
        Ok((space.graph, root, opaques))
    }

    fn refuses(&self, old: &Rel, new: &Rel) -> bool {
        audit::refuses(old, new, self.views, &self.options.views)
    }

    fn context<'a>(&'a mut self, opaques: &'a [Rel]) -> Context<'a> {
        let (model, names) = (&*self.options.cost_model, &self.names);
        Context { model, walker: &mut self.walker, opaques, names, budget: &mut self.budget }
    }

    /// The cheapest plan with the output attributes of `plan`, which is `plan` if none costs less.
    fn cheapest(&mut self, plan: &Rel) -> Result<Rel> {
        if let Some(engine) = self.options.engine {
            return self.fastest(plan, engine);
        }
        let (known, rules) = (self.rules.len(), &self.options.search.rules);
        let space = Space::optimizing(&self.options.search, self.meter.clone());
        let (graph, root, opaques) = self.saturated(space, plan)?;
        let context = self.context(&opaques);
        let mut extracted =
            match extract::cheapest(&graph, root.class, &root.args, plan.output(), context) {
                Err(Error::Limit(..)) => {
                    self.stopped(Stop::Heuristic);
                    self.rules.truncate(known);
                    return Ok(plan.clone());
                }
                extracted => extracted?,
            };
        let is_refused = self.refuses(plan, &extracted.plan);
        if is_refused && !graph.views.is_empty() {
            self.rules.truncate(known);
            let reuse = self.reuse.take();
            let best = self.cheapest(plan);
            self.reuse = reuse;
            return best;
        }
        if is_refused || !extracted.exact || graph.job.ledger.has(Entry::Declined) {
            self.stopped(Stop::Heuristic);
        }
        if graph.job.ledger.has(Entry::FailingConstant) {
            extracted.plan = constants::defer_failures(&extracted.plan, plan);
        }

        if is_refused || self.walker.visit(&extracted.plan).cost > self.walker.visit(plan).cost {
            self.rules.truncate(known);
            return Ok(plan.clone());
        }
        let used = extracted.members.iter().filter_map(|member| graph.member(*member).rule);
        self.rules.extend(used.map(|id| rules.name(id).to_owned()));
        Ok(extracted.plan.with_provenance_of(plan))
    }

    /// An operator that the e-graph keeps as it is, with the plans below it optimized.
    fn inside(&mut self, opaque: &Rel) -> Result<Rel> {
        self.below(opaque, false)
    }

    /// `in_select` says that the operator is part of the SELECT of an undeclared call.
    fn below(&mut self, opaque: &Rel, in_select: bool) -> Result<Rel> {
        let reruns = match opaque.kind() {
            RelKind::Correlate(join) if is_rerun(&join.right) => true,
            _ => opaque.inner_children().any(is_rerun),
        };
        if reruns || matches!(opaque.kind(), RelKind::Recursive(_)) {
            return Ok(opaque.clone());
        }
        // An undeclared call may be an aggregate, so it keeps its GROUP BY and windows, and gets none.
        let holds_groups = in_select || opaque.expressions().any(Rex::is_volatile);
        let input =
            |input: &Rel| match holds_groups && !matches!(opaque.kind(), RelKind::Aggregate(_)) {
                true if input.ends_select() => grow(|| self.below(input, true)),
                true => self.cheapest(input).map(without_grouping),
                false => self.cheapest(input),
            };
        let inputs = opaque.children().map(input).collect::<Result<_>>()?;
        let mut failure = None;
        let plan = opaque.with_new_children(inputs).map_subqueries(|subquery| {
            self.cheapest(subquery).unwrap_or_else(|error| {
                failure = Some(error);
                subquery.clone()
            })
        });
        failure.map_or(Ok(plan), Err)
    }
}
