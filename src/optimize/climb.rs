//! The search among an e-graph's plans for those that an engine runs fastest.
//!
//! It starts from what the user wrote and changes one class at a time. A change stays only if it
//! gains by itself, so that no idle one rides along with one that pays.

use rustc_hash::FxHashMap;

use crate::cost::Judge;
use crate::egraph::job::RuleId;
use crate::egraph::search::extract::{Key, Variant, Variants};
use crate::plan::Rel;
use crate::sql::ViewsAsTables;

/// A change must leave at most this share of the cost.
const STEP: f64 = 0.9;
/// How many changes may follow one that does not gain alone, each inside what the last brought in.
const LOOK_AHEAD: usize = 2;

/// A plan that was priced.
pub(super) struct Tried {
    pub rules: Vec<RuleId>,
    pub plan: Rel,
    pub cost: f64,
}

impl Tried {
    /// Of two plans that cost about the same, the one with fewer rewrites is nearer to the user's.
    fn score(&self) -> f64 {
        self.cost * (1.0 + 0.03 * self.rules.len() as f64)
    }
}

struct Climb<'a, 'g> {
    variants: &'a mut Variants<'g>,
    judge: &'a mut Judge,
    views: &'a ViewsAsTables,
    scores: FxHashMap<Key, f64>,
    tried: Vec<Tried>,
}

/// The plans that were met, the most promising first.
pub(super) fn climb(
    variants: &mut Variants,
    judge: &mut Judge,
    views: &ViewsAsTables,
) -> Vec<Tried> {
    let starts = [variants.oldest(), variants.cheapest()];
    let (scores, tried) = Default::default();
    let mut climb = Climb { variants, judge, views, scores, tried };
    let starts: Vec<_> = starts.into_iter().flatten().map(|it| (climb.score(&it), it)).collect();
    let mut least = f64::INFINITY;
    for (score, start) in starts {
        if score < STEP * least || least.is_infinite() {
            least = climb.improve(start, None, LOOK_AHEAD).1;
        }
    }
    climb.tried.sort_by(|a, b| a.score().total_cmp(&b.score()));
    climb.tried
}

impl Climb<'_, '_> {
    /// After a timeout, the plans that the search starts from are still priced.
    fn is_over(&self) -> bool {
        self.judge.is_spent() || (self.scores.len() > 1 && self.variants.is_late())
    }

    fn score(&mut self, variant: &Variant) -> f64 {
        let key = variant.key();
        if let Some(cost) = self.scores.get(&key) {
            return *cost;
        }
        let plan = (!self.is_over()).then(|| self.variants.plan(variant).ok()).flatten();
        let cost = plan.clone().and_then(|plan| self.judge.cost(&self.views.expand(plan)));
        let tried = plan.zip(cost).map(|(plan, cost)| Tried {
            rules: self.variants.history(variant),
            plan,
            cost,
        });
        let score = tried.as_ref().map_or(f64::INFINITY, Tried::score);
        self.tried.extend(tried);
        *self.scores.entry(key).or_insert(score)
    }

    /// Makes the best change in each class that `fixed` does not have, from the top down, until none gains.
    fn improve(&mut self, start: Variant, fixed: Option<&Variant>, ahead: usize) -> (Variant, f64) {
        let (mut least, mut best) = (self.score(&start), start);
        loop {
            let before = least;
            let places = best.places().filter(|at| fixed.is_none_or(|it| !it.has(*at)));
            for place in places.collect::<Vec<_>>() {
                if self.is_over() || !best.has(place) {
                    continue;
                }
                let (from, bar) = (best.clone(), STEP * least);
                for next in self.variants.around(&from, place) {
                    let (next, cost) = match ahead.checked_sub(1) {
                        Some(ahead) => self.improve(next, Some(&from), ahead),
                        None => (next.clone(), self.score(&next)),
                    };
                    if cost < bar.min(least) {
                        (best, least) = (next, cost);
                    }
                }
            }
            if least >= before {
                return (best, least);
            }
        }
    }
}
