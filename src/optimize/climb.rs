//! The search among an e-graph's plans for those that an engine runs fastest.
//!
//! It starts from what the user wrote and changes one class at a time. A change stays only if it
//! gains by itself, so that no idle one rides along with one that pays.

use rustc_hash::FxHashMap;

use crate::egraph::search::extract::{Place, Variant, Variants};
use crate::plan::Rel;

/// A change must leave at most this share of the cost.
const STEP: f64 = 0.9;
/// How many changes may follow one that does not gain alone, each inside what the last brought in.
const LOOK_AHEAD: usize = 2;
/// The classes that may be built and priced for one query, over all its plans.
const BUDGET: usize = 3000;

/// A plan that was priced.
pub(super) struct Tried {
    pub variant: Variant,
    pub plan: Rel,
    pub cost: f64,
}

struct Climb<'v, 'g, F> {
    variants: &'v mut Variants<'g>,
    price: F,
    costs: FxHashMap<Vec<(Place, usize, bool)>, f64>,
    tried: Vec<Tried>,
    budget: usize,
}

/// The plans that were met, the most promising first, and whether the search came to its end.
pub(super) fn climb(
    variants: &mut Variants,
    price: impl FnMut(&Rel) -> Option<f64>,
) -> (Vec<Tried>, bool) {
    let starts = [variants.oldest(), variants.cheapest()];
    let (costs, tried) = Default::default();
    let mut climb = Climb { variants, price, costs, tried, budget: BUDGET };
    let mut best: Option<(Variant, f64)> = None;
    for start in starts.into_iter().flatten() {
        if best.as_ref().is_none_or(|(_, least)| climb.cost(&start) < STEP * least) {
            best = Some(climb.improve(start, None, LOOK_AHEAD));
        }
    }
    let (best, mut tried) = (best.map(|(variant, _)| variant.key()), climb.tried);
    tried.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    tried.sort_by_cached_key(|it| Some(it.variant.key()) != best);
    (tried, climb.budget > 0)
}

impl<F: FnMut(&Rel) -> Option<f64>> Climb<'_, '_, F> {
    fn cost(&mut self, variant: &Variant) -> f64 {
        let key = variant.key();
        if let Some(cost) = self.costs.get(&key) {
            return *cost;
        }
        if self.budget == 0 {
            return f64::INFINITY;
        }
        self.budget = self.budget.saturating_sub(key.len());
        let plan = self.variants.plan(variant).ok();
        let cost = plan.as_ref().and_then(&mut self.price);
        let tried = |(plan, cost)| Tried { variant: variant.clone(), plan, cost };
        self.tried.extend(plan.zip(cost).map(tried));
        *self.costs.entry(key).or_insert(cost.unwrap_or(f64::INFINITY))
    }

    /// Makes the best change again and again, in classes that `fixed` does not have.
    fn improve(
        &mut self,
        mut variant: Variant,
        fixed: Option<&Variant>,
        ahead: usize,
    ) -> (Variant, f64) {
        let mut cost = self.cost(&variant);
        loop {
            let mut best: Option<(Variant, f64)> = None;
            for place in variant.places().filter(|at| fixed.is_none_or(|it| !it.has(*at))) {
                if self.budget == 0 {
                    break;
                }
                for next in self.variants.around(&variant, place) {
                    let (next, after) = match ahead.checked_sub(1) {
                        Some(ahead) => self.improve(next, Some(&variant), ahead),
                        None => (next.clone(), self.cost(&next)),
                    };
                    if after < STEP * best.as_ref().map_or(cost, |(_, least)| *least) {
                        best = Some((next, after));
                    }
                }
            }
            match best {
                Some(better) => (variant, cost) = better,
                None => return (variant, cost),
            }
        }
    }
}
