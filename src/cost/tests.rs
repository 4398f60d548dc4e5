//! The enumerator against brute force, on random join graphs.

use super::graph::members;
use super::order::Part;
use super::*;
use crate::plan::{Attribute, DataType, ExprId, Op, Rex};

/// A connected graph of `n` inputs with `extra` more edges, the last `attached` of them not inner.
fn random_graph(rng: &mut fastrand::Rng, n: usize, extra: usize, attached: usize) -> JoinGraph {
    const WIDTH: usize = 4;
    let columns: Vec<_> = (0..n * WIDTH).map(|_| Attribute::new("c", DataType::Integer)).collect();
    let mut estimate = |_| {
        let mut estimate = Estimate::opaque(10f64.powf(1.0 + 5.0 * rng.f64()), WIDTH);
        for column in &mut estimate.columns {
            column.distinct = column.distinct.powf(0.7 + 0.3 * rng.f64());
            (column.domain, column.guessed) = (column.distinct, false);
        }
        estimate
    };
    let estimates: Vec<Estimate> = (0..n).map(&mut estimate).collect();
    let mut edge = |later: usize| {
        let ends = [later, rng.usize(..later.min(n - attached))];
        let args = ends.map(|input| Rex::column(&columns[input * WIDTH + rng.usize(..WIDTH)]));
        Conjunct { rex: Rex::call(Op::Eq, args.into(), DataType::Boolean), care: Care::Free }
    };
    let mut operands = vec![Operand::default(); n];
    for input in n - attached..n {
        let link = [Link::Left, Link::Semi, Link::Anti, Link::Mark][(input + extra) % 4];
        operands[input] =
            Operand { link, on: vec![edge(input), edge(input)], ..Default::default() };
    }
    let inner = (1..n - attached).cycle().take(n - attached - 1 + extra);
    let filter = inner.map(edge).collect();
    let locate = |id: ExprId| {
        let at = columns.iter().position(|column| column.id == id)?;
        Some(Slot { input: at / WIDTH, column: at % WIDTH })
    };
    JoinGraph::new(&mut Scope::new(&estimates, &locate), operands, filter, true)
}

impl Advice for DefaultCostModel {
    fn price(&self, work: Work, _: Step) -> f64 {
        self.cost(work)
    }
}

impl JoinGraph {
    /// Every tree over `set` that has no needless cross product.
    pub(crate) fn every_tree(&self, set: InputSet) -> Vec<Part> {
        if let Some(input) = single(set) {
            return vec![self.leaf(input)];
        }
        let (mut trees, neighbours) = (Vec::new(), self.neighbours());
        for a in (1..set).filter(|a| a & set == *a && *a < set & !a) {
            let b = set & !a;
            if self.can_join(a, b) && members(a).any(|input| neighbours[input] & b != 0) {
                for left in self.every_tree(a) {
                    let join = |right| self.join(&DefaultCostModel, &left, &right, self.rows(set));
                    trees.extend(self.every_tree(b).into_iter().map(join));
                }
            }
        }
        trees
    }
}

#[test]
fn no_tree_is_cheaper_than_the_one_found() {
    let mut rng = fastrand::Rng::with_seed(7);
    for round in 0..120 {
        let n = 2 + round % 6;
        let attached = rng.usize(..n - 1);
        let graph = random_graph(&mut rng, n, round % 3, attached);
        let order = graph.order(&DefaultCostModel, &mut 100_000, true).unwrap();
        let filters = graph.filter_cost(&DefaultCostModel);
        let trees = graph.every_tree(graph.all());
        let least = trees.iter().map(|tree| tree.cost + filters).fold(f64::INFINITY, f64::min);
        assert!(order.exact);
        assert!((order.cost / least - 1.0).abs() < 1e-9, "{round}: {} or {least}", order.cost);
    }
}

#[test]
fn the_heuristic_stays_near_the_optimum() {
    let mut rng = fastrand::Rng::with_seed(8);
    let mut log_ratios = 0.0;
    for _ in 0..20 {
        let graph = random_graph(&mut rng, 12, 4, 2);
        let exact = graph.order(&DefaultCostModel, &mut 10_000_000, true).unwrap();
        let quick = graph.order(&DefaultCostModel, &mut 0, true).unwrap();
        assert!(exact.exact && !quick.exact);
        log_ratios += (quick.cost / exact.cost).ln();
    }
    assert!((log_ratios / 20.0).exp() < 1.25, "{}", (log_ratios / 20.0).exp());
}

#[test]
fn a_hundred_inputs_are_each_joined_once_and_when_they_are_ready() {
    let graph = random_graph(&mut fastrand::Rng::with_seed(9), 100, 10, 20);
    let order = graph.order(&DefaultCostModel, &mut 1000, true).unwrap();
    let mut trees: Vec<InputSet> = members(graph.all()).map(only).collect();
    for (probe, build) in order.joins {
        assert!(trees.contains(&probe) && trees.contains(&build) && graph.can_join(probe, build));
        trees.retain(|tree| *tree != probe && *tree != build);
        trees.push(probe | build);
    }
    assert_eq!(trees, [graph.all()]);
    assert!(order.cost.is_finite());
}
