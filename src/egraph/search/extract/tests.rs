//! The extractor against brute force over every tree and join order that an e-graph stands for.

use super::*;
use crate::cost::DefaultCostModel;
use crate::egraph::Search;
use crate::egraph::search::Space;
use crate::optimize::tests::{random_query, schema};
use crate::sql::{Dialect, bind};

impl Extractor<'_> {
    /// The cost of each tree of `group` that does not pass through a group on `path`.
    fn every_cost(&self, group: usize, path: &mut Vec<usize>) -> Vec<f64> {
        if path.contains(&group) {
            return Vec::new();
        }
        path.push(group);
        let mut all = Vec::new();
        for candidate in &self.groups[group].candidates {
            let own = candidate.own.expect("every e-node is priced");
            let mut costs = match candidate.joins.as_deref() {
                Some((graph, order)) => {
                    let rest = own - order.cost + graph.filter_cost(&DefaultCostModel);
                    graph.every_tree(graph.all()).iter().map(|tree| rest + tree.cost).collect()
                }
                None => vec![own],
            };
            for &(child, runs) in &candidate.children {
                let below = self.every_cost(child, path);
                let sums =
                    costs.iter().flat_map(|cost| below.iter().map(move |it| cost + runs * it));
                costs = sums.collect();
            }
            all.extend(costs);
        }
        path.pop();
        all
    }
}

#[test]
fn no_tree_in_the_graph_is_cheaper_than_the_extracted_one() {
    let (mut trees, mut with_alternatives) = (0, 0);
    for seed in 0..80 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (schema, sql) = (schema(&mut rng), random_query(&mut rng));
        let plan = bind(&sql, &schema, Dialect::Generic).unwrap();
        let mut space = Space::optimizing(&Search::default(), Search::default().meter());
        let root = space.encode(&plan, true).unwrap();
        space.saturate(&[root.class]);
        let context = Context {
            model: &DefaultCostModel,
            walker: &mut Walker::new(Arc::new(DefaultCostModel), 1),
            opaques: &[],
            names: &FxHashMap::default(),
            budget: &mut 1_000_000,
        };
        let mut extractor = Extractor::new(&space.graph, context);
        extractor.explore(root.class, None, usize::MAX);
        extractor.price_all().unwrap();
        let extracted = extractor.choose().unwrap().cost;
        let costs = extractor.every_cost(0, &mut Vec::new());
        let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
        assert!(extracted <= least * (1.0 + 1e-6), "{sql}: {extracted}, but there is {least}");
        trees += costs.len();
        with_alternatives += usize::from(extractor.groups.iter().any(|it| it.candidates.len() > 1));
    }
    assert!(trees > 1000 && with_alternatives > 20, "{trees} trees, {with_alternatives} graphs");
}
