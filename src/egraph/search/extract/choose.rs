//! Picks one e-node per class, and the classes to compute once for several readers.
//!
//! Classes are settled cheapest first, each from settled classes only, so the choice is the
//! cheapest tree and has no cycle. Sharing makes costs depend on each other, and there a heuristic
//! takes over: each subplan that the input uses twice is offered once at a shared price.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::describe::Piece;
use super::{Candidate, Extractor};
use crate::cost::{MAX_ROWS, Work};
use crate::egraph::ir::Bits;
use crate::tree::Origin;
use crate::{Error, Result};

/// How many subplans are offered at a shared price.
const OFFERS: usize = 16;
/// The most operators that a plan may have once all that is not shared is written out.
const MAX_OPERATORS: f64 = 200_000.0;

#[derive(Clone)]
pub(super) struct Choice {
    /// The settled groups, each after those that it reads.
    pub order: Vec<usize>,
    /// By group: the chosen candidate, whether it is shared, and how many times the plan names it.
    pub picks: Vec<usize>,
    pub shared: Vec<bool>,
    pub uses: Vec<f64>,
    pub cost: f64,
}

impl Choice {
    /// The groups in the plan, each after those that it reads.
    pub fn used(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.order.iter().copied().filter(|group| self.uses[*group] > 0.0)
    }
}

impl Extractor<'_> {
    pub(super) fn chosen(&self, choice: &Choice, group: usize) -> &Candidate {
        &self.groups[group].candidates[choice.picks[group]]
    }

    pub(super) fn choose(&self) -> Result<Choice> {
        let mut readers = vec![1.0; self.groups.len()];
        let mut best = self.settle(&readers);
        let mut mentions = vec![0; self.groups.len()];
        let mut pending = vec![0];
        while let Some(group) = pending.pop() {
            for (child, _) in &self.groups[group].candidates[0].children {
                mentions[*child] += 1;
                pending.extend((mentions[*child] == 1).then_some(*child));
            }
        }
        let repeated = |group: &usize| {
            mentions[*group] > 1 && !self.groups[*group].candidates[0].children.is_empty()
        };
        for group in (0..self.groups.len()).filter(repeated).take(OFFERS) {
            readers[group] = f64::from(mentions[group]);
            let offered = self.settle(&readers);
            if offered.cost <= best.cost {
                best = offered;
            } else {
                readers[group] = 1.0;
            }
        }
        if !best.order.contains(&0) || best.uses.iter().sum::<f64>() > MAX_OPERATORS {
            return Err(Error::Limit("the plan, once written out".into(), Origin::UNKNOWN));
        }
        Ok(best)
    }

    /// What storing a group's rows costs, and what reading them back once does.
    fn sharing_costs(&self, group: usize) -> (f64, f64) {
        let rows = self.groups[group].estimate.as_ref().map_or(0.0, |estimate| estimate.rows);
        let subject = self.subject(group, &self.groups[group].candidates[0].operator);
        let price = |work| subject.cost(work, Piece::Stored);
        (price(Work::Store { rows }), price(Work::Load { rows }))
    }

    /// The cheapest tree if the cost of each group is split among so many `readers`.
    fn settle(&self, readers: &[f64]) -> Choice {
        let count = self.groups.len();
        let mut parents = vec![Vec::new(); count];
        let mut waiting = Vec::new();
        // Costs are not negative, so their bits sort as they do.
        let mut ready = BinaryHeap::new();
        let mut costs = vec![f64::NAN; count];
        let offer = |group: usize, at: usize, costs: &[f64]| {
            let candidate: &Candidate = &self.groups[group].candidates[at];
            let below = candidate.children.iter().map(|(child, runs)| costs[*child] * runs);
            let mut cost = candidate.own.unwrap_or(MAX_ROWS).max(0.0) + below.sum::<f64>();
            // Among equals, the form that the rules prefer wins, and then the smaller.
            cost *= if candidate.retired { 1.0 + 1e-9 } else { 1.0 + 1e-12 };
            Reverse((cost.min(MAX_ROWS).to_bits(), candidate.retired, group, at))
        };
        for (group, data) in self.groups.iter().enumerate() {
            for (at, candidate) in
                data.candidates.iter().enumerate().filter(|(_, it)| it.own.is_some())
            {
                candidate
                    .children
                    .iter()
                    .for_each(|(child, _)| parents[*child].push(waiting.len()));
                waiting.push((group, at, candidate.children.len()));
                ready.extend(candidate.children.is_empty().then(|| offer(group, at, &costs)));
            }
        }
        let (mut order, mut picks) = (Vec::with_capacity(count), vec![0; count]);
        while let Some(Reverse((bits, _, group, at))) = ready.pop() {
            if !costs[group].is_nan() {
                continue;
            }
            (costs[group], picks[group]) = (f64::from_bits(bits), at);
            if readers[group] > 1.0 {
                let (store, load) = self.sharing_costs(group);
                costs[group] = costs[group].min((costs[group] + store) / readers[group] + load);
            }
            order.push(group);
            for parent in &parents[group] {
                let (group, at, missing) = &mut waiting[*parent];
                *missing -= 1;
                ready.extend((*missing == 0).then(|| offer(*group, *at, &costs)));
            }
        }
        let (shared, uses) = (vec![false; count], vec![0.0; count]);
        let mut choice = Choice { order, picks, shared, uses, cost: 0.0 };
        self.share(&mut choice);
        choice
    }

    /// Decides from the root down which groups to share, and sums up the plan's cost.
    fn share(&self, choice: &mut Choice) {
        let count = self.groups.len();
        let mut alone = vec![0.0; count];
        for &group in &choice.order {
            let candidate = self.chosen(choice, group);
            let below = candidate.children.iter().map(|(child, runs)| alone[*child] * runs);
            alone[group] = (candidate.own.unwrap_or(0.0) + below.sum::<f64>()).min(MAX_ROWS);
        }
        let mut runs = vec![0.0; count];
        // Whether some reader is sure to run it, as a subquery in a CASE or for each of no rows is not.
        let mut certain = vec![false; count];
        (choice.uses[0], runs[0], certain[0]) = (1.0, 1.0, true);
        for &group in choice.order.iter().rev() {
            let candidate = &self.groups[group].candidates[choice.picks[group]];
            let class = self.graph.class(self.groups[group].class);
            if choice.uses[group] > 1.0 && class.params.is_empty() {
                let (store, load) = self.sharing_costs(group);
                let pays = alone[group] + store + runs[group] * load < runs[group] * alone[group];
                let safe = certain[group] || !class.bits.meets(Bits::FALLIBLE);
                if pays && safe && !candidate.children.is_empty() {
                    choice.cost += store + runs[group] * load;
                    (choice.shared[group], choice.uses[group], runs[group]) = (true, 1.0, 1.0);
                }
            }
            choice.cost += runs[group] * candidate.own.unwrap_or(0.0);
            for (at, (child, times)) in candidate.children.iter().enumerate() {
                certain[*child] |= certain[group] && candidate.is_sure_to_run(at);
                choice.uses[*child] += choice.uses[group];
                runs[*child] = (runs[*child] + runs[group] * times).min(MAX_ROWS);
            }
        }
    }
}
