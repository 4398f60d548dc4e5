//! The report of an optimization: both plans with their estimates, and the rules between them.

use super::Optimized;
use crate::cost::{Estimator, Walker};
use crate::plan::{Metadata, Rel};

/// How many of the views that are not used get a reason.
const MOST_UNUSED: usize = 10;

/// A count to three significant digits, or whole if it is small.
fn number(value: f64) -> String {
    if value < 1e7 { format!("{value:.0}") } else { format!("{value:.2e}") }
}

impl Optimized {
    /// `input` and the optimized plan, each operator with its estimated rows and its cost with all
    /// below it; then what became of the [views](Self::views), the rules that shaped the result, and why the search ended.
    pub fn explain(&self, input: &Rel) -> String {
        let walker = Walker::new(self.model.clone(), self.partitions);
        let estimator = Estimator::from_walker(walker.with_estimator(self.estimator.clone()));
        let tree = |plan: &Rel| {
            estimator.cost(plan);
            let text = plan.tree_string_with(|node| {
                let (rows, cost) = (estimator.row_count(node), estimator.cost(node));
                // An engine makes other operators of these, so they have no cost of their own there.
                let cost = self.engine.is_none().then(|| format!(", cost={}", number(cost)));
                Some(format!("rows={}{}", number(rows), cost.unwrap_or_default()))
            });
            text.trim_end().to_owned()
        };
        let rules = if self.rules.is_empty() { "none".into() } else { self.rules.join(", ") };
        let all = self.views();
        let shown = all.iter().take_while(|it| it.unused.is_none()).count() + MOST_UNUSED;
        let mut views: String = all.iter().take(shown).map(|it| format!("View {it}\n")).collect();
        if all.len() > shown {
            views += &format!("{} more views are not used\n", all.len() - shown);
        }
        format!(
            "== Before (cost {}) ==\n{}\n\n== After (cost {}) ==\n{}\n\n{views}Rules: {rules}\nStop: {}\n",
            number(self.cost_before),
            tree(input),
            number(self.cost_after),
            tree(&self.plan),
            self.stop,
        )
    }
}
