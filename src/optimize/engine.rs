//! Picks among an e-graph's plans for an engine that plans the SQL again.

use indexmap::IndexSet;

use super::climb::{Tried, climb};
use super::{Alternative, Run, constants};
use crate::cost::{Engine, Judge};
use crate::egraph::Stop;
use crate::egraph::graph::Graph;
use crate::egraph::job::Entry;
use crate::egraph::search::Space;
use crate::egraph::search::extract::Variants;
use crate::plan::Rel;
use crate::{Error, Result};

/// How many of the most promising plans are examined for one that wins clearly.
const FINALISTS: usize = 6;

impl Run<'_> {
    /// The plan that wins clearly on the engine, or else `plan`.
    pub(super) fn fastest(&mut self, plan: &Rel, engine: Engine) -> Result<Rel> {
        // The engine reads a view's definition, so prices do.
        let Some(mut judge) = Judge::new(engine, &self.views.expand(plan.clone())) else {
            self.stopped(Stop::Heuristic);
            return Ok(plan.clone());
        };
        let known = self.rules.len();
        let is_hopeless = judge.is_unbeatable()
            && self.options.alternatives == 0
            && self.options.views.is_empty();
        let winner = if is_hopeless { None } else { self.contest(plan, &mut judge)? };
        self.costs = [judge.input_cost(), winner.as_ref().map_or(judge.input_cost(), |it| it.cost)];
        self.rules.truncate(known);
        self.rules.extend(winner.iter().flat_map(|it| it.rules.clone()));
        Ok(winner.map_or_else(|| plan.clone(), |it| it.plan))
    }

    /// Lists the alternatives, and returns the first plan that wins clearly.
    fn contest(&mut self, plan: &Rel, judge: &mut Judge) -> Result<Option<Alternative>> {
        let space = Space::for_engine(&self.options.search, self.meter.clone());
        let (graph, root, opaques) = self.saturated(space, plan)?;
        let (views, context) = (self.views, self.context(&opaques));
        let tried = match Variants::of(&graph, root.class, &root.args, plan.output(), context) {
            Err(Error::Limit(..)) => Vec::new(),
            variants => climb(&mut variants?, judge, views),
        };
        if self.meter.check() == Some(Stop::Timeout) {
            self.stopped(Stop::Timeout);
        }
        if tried.is_empty() || judge.is_spent() || graph.job.ledger.has(Entry::Declined) {
            self.stopped(Stop::Heuristic);
        }
        self.alternatives.clear();
        let (mut costs, mut winner) = (vec![judge.input_cost()], None);
        for it in &tried {
            // Plans of one price are nearly always one plan to the engine.
            if costs.iter().any(|cost| (cost - it.cost).abs() <= 1e-3 * cost) {
                continue;
            }
            let is_open = winner.is_none() && costs.len() <= FINALISTS;
            let wins = is_open && judge.wins_clearly(&self.views.expand(it.plan.clone()), it.cost);
            let is_listed = self.alternatives.len() < self.options.alternatives;
            costs.push(it.cost);
            if !(wins || is_listed) || self.refuses(plan, &it.plan) {
                continue;
            }
            let alternative = self.alternative(&graph, it, plan);
            winner = winner.or(wins.then(|| alternative.clone()));
            self.alternatives.extend(is_listed.then_some(alternative));
        }
        Ok(winner)
    }

    fn alternative(&self, graph: &Graph, tried: &Tried, input: &Rel) -> Alternative {
        let used = tried.rules.iter().map(|id| self.options.search.rules.name(*id).to_owned());
        let rules: IndexSet<String> = self.rules.iter().cloned().chain(used).collect();
        let plan = match graph.job.ledger.has(Entry::FailingConstant) {
            true => constants::defer_failures(&tried.plan, input),
            false => tried.plan.clone(),
        };
        let rules = rules.into_iter().collect();
        Alternative { plan: plan.with_provenance_of(input), cost: tried.cost, rules }
    }
}
