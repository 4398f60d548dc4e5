//! Picks among an e-graph's plans for an engine that plans the SQL again.

use indexmap::IndexSet;

use super::climb::{Tried, climb};
use super::{Alternative, audit, constants};
use crate::cost::Judge;
use crate::egraph::Rules;
use crate::egraph::graph::Graph;
use crate::egraph::job::Entry;
use crate::egraph::search::extract::Variants;
use crate::plan::Rel;
use crate::sql::ViewsAsTables;

/// How many of the most promising plans are examined for one that wins clearly.
const FINALISTS: usize = 6;

/// What became of one part of a plan.
#[derive(Default)]
pub(super) struct Outcome {
    /// The plan that wins clearly, if any does.
    pub winner: Option<Alternative>,
    pub alternatives: Vec<Alternative>,
    pub is_complete: bool,
}

pub(super) struct Contest<'a> {
    pub input: &'a Rel,
    pub graph: &'a Graph,
    pub rules: &'a Rules,
    /// The engine reads a view's definition, so prices do.
    pub views: &'a ViewsAsTables,
}

impl Contest<'_> {
    /// Lists at most `wanted` alternatives.
    pub fn run(&self, variants: &mut Variants, judge: &mut Judge, wanted: usize) -> Outcome {
        let (tried, is_complete) = climb(variants, |it| judge.cost(&self.views.expand(it.clone())));
        let mut outcome = Outcome { is_complete, ..Outcome::default() };
        let mut costs = vec![judge.input_cost()];
        for it in &tried {
            // Plans of one price are nearly always one plan to the engine.
            if costs.iter().any(|cost| (cost - it.cost).abs() <= 1e-3 * cost) {
                continue;
            }
            let is_open = outcome.winner.is_none() && costs.len() <= FINALISTS;
            let wins = is_open && judge.wins_clearly(&self.views.expand(it.plan.clone()), it.cost);
            let is_listed = outcome.alternatives.len() < wanted;
            if (wins || is_listed)
                && (audit::drops_cte(self.input, &it.plan)
                    || audit::exposes_failure(self.input, &it.plan))
            {
                continue;
            }
            costs.push(it.cost);
            outcome.alternatives.extend(is_listed.then(|| self.alternative(variants, it)));
            if wins {
                outcome.winner = Some(self.alternative(variants, it));
            }
        }
        outcome
    }

    fn alternative(&self, variants: &Variants, tried: &Tried) -> Alternative {
        let graph = self.graph;
        let history = |id| std::iter::successors(Some(id), |id| graph.member(*id).made_of);
        let mut members: Vec<_> =
            variants.members(&tried.variant).into_iter().flat_map(history).collect();
        members.sort_by_key(|id| id.0);
        let rules: IndexSet<_> = members.iter().filter_map(|id| graph.member(*id).rule).collect();
        let rules = rules.into_iter().map(|id| self.rules.name(id).to_owned()).collect();
        let plan = match graph.job.ledger.has(Entry::FailingConstant) {
            true => constants::defer_failures(&tried.plan, self.input),
            false => tried.plan.clone(),
        };
        Alternative { plan: plan.with_origin(self.input.origin()), cost: tried.cost, rules }
    }
}
