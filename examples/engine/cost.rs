//! The engine's own prices.

use isoplan::cost::{CostModel, DefaultCostModel, Node, Work};

/// The default prices, and a charge for each value in a hash table: the join stores whole rows.
#[derive(Debug)]
pub struct WholeRows;

impl CostModel for WholeRows {
    fn cost(&self, work: Work) -> f64 {
        DefaultCostModel.cost(work)
    }

    fn cost_of(&self, work: Work, node: &Node) -> f64 {
        let stored = match work {
            Work::HashJoin { build, .. } => build * node.input_columns(1).len() as f64,
            _ => 0.0,
        };
        self.cost(work) + 4.0 * stored
    }
}
