//! What the optimizer makes of queries: the shapes that it picks by cost, and physical plans.

use std::sync::Arc;

use isoplan::cost::{CostModel, DefaultCostModel, Work};
use isoplan::egraph::Stop;
use isoplan::optimize::{OptimizeOptions, Optimized, optimize};
use isoplan::plan::{
    Algorithm, Collation, Distribution, Hint, Rel, RelKind, Rex, SortKey, TraitSet,
};
use isoplan::sql::{self, Dialect, Schema};
use isoplan::tree::TreeNode;

use crate::corpus::{Corpus, WORKLOADS};

fn plan(query: &str) -> Rel {
    let ddl = "CREATE TABLE shop (id INT PRIMARY KEY, city TEXT NOT NULL, size INT NOT NULL);
               CREATE TABLE sale (id INT PRIMARY KEY, shop INT NOT NULL, day INT NOT NULL, amount INT NOT NULL)";
    let statistics = r#"{"tables": {
        "shop": {"rows": 1000, "columns": {"city": {"distinct": 100}, "size": {"distinct": 50}}},
        "sale": {"rows": 10000000, "columns": {"shop": {"distinct": 1000}, "day": {"distinct": 365}}}}}"#;
    let schema = Schema::from_ddl(ddl, Dialect::Generic).unwrap();
    sql::bind(query, &schema.with_statistics(statistics).unwrap(), Dialect::Generic).unwrap()
}

fn logical(query: &str) -> (Optimized, String) {
    let optimized = optimize(&plan(query), &OptimizeOptions::default()).unwrap();
    let text = sql::write(&optimized.plan, Dialect::Generic).unwrap();
    (optimized, text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// The algorithms, exchanges and plain sorts of a physical plan, from the top.
fn physical(input: &Rel, partitions: usize) -> String {
    let mut options = OptimizeOptions::default();
    (options.physical, options.partitions) = (true, partitions);
    let plan = optimize(input, &options).unwrap().plan;
    let step = |node: &Rel| match (node.algorithm(), node.kind()) {
        (Some(algorithm), _) => Some(format!("{algorithm:?}")),
        (_, RelKind::Sort(_)) => Some("Sort".into()),
        (_, RelKind::Exchange(exchange)) => match &exchange.distribution {
            Distribution::Hash(_) => Some("Hash".into()),
            other => Some(format!("{other:?}")),
        },
        _ => None,
    };
    plan.preorder().filter_map(step).collect::<Vec<_>>().join(" ")
}

#[test]
fn of_several_equal_columns_a_join_is_written_on_the_key() {
    let (_, text) = logical(
        "SELECT city FROM sale a, sale b, shop WHERE a.shop = b.shop AND b.shop = shop.id AND a.id = 1",
    );
    assert!(text.contains("b.shop = shop.id"), "{text}");
}

#[test]
fn each_alternative_wins_where_it_should() {
    for (rule, query) in [
        (
            "eager-aggregation",
            "SELECT city, sum(amount) FROM sale JOIN shop ON shop = shop.id GROUP BY city",
        ),
        ("finest-groups-first", "SELECT shop, day, count(*) FROM sale GROUP BY CUBE (shop, day)"),
        (
            "lazy-aggregation",
            "SELECT id, n FROM (SELECT shop, count(*) AS n FROM sale GROUP BY shop) g JOIN shop ON shop = id WHERE city = 'a'",
        ),
        (
            "aggregate-as-window",
            "SELECT s.id FROM sale s JOIN shop h ON shop = h.id WHERE city = 'a' AND size = 1 AND amount > (SELECT avg(amount) FROM sale WHERE shop = h.id)",
        ),
        (
            "fuse-aggregates",
            "SELECT (SELECT count(*) FROM sale WHERE day = 1), (SELECT max(amount) FROM sale WHERE day = 2)",
        ),
        (
            "semi-join-reduction",
            "SELECT id, n FROM shop LEFT JOIN (SELECT shop, day, count(*) AS n FROM sale GROUP BY 1, 2) g ON shop = id WHERE city = 'a'",
        ),
        (
            "outer-to-inner",
            "SELECT day FROM sale LEFT JOIN shop ON shop = shop.id WHERE city = 'a'",
        ),
        (
            "distinct-mark",
            "SELECT day FROM sale s WHERE NOT EXISTS (SELECT 1 FROM sale WHERE shop = s.amount)",
        ),
        (
            "semi-join-as-join",
            "SELECT day FROM sale s WHERE shop = 1 AND EXISTS (SELECT 1 FROM sale WHERE amount = s.id AND day <> s.day)",
        ),
    ] {
        let (optimized, text) = logical(query);
        assert!(optimized.rules.iter().any(|name| name == rule), "{rule}: {text}");
    }
}

#[test]
fn the_small_side_is_built_unless_the_cost_model_says_otherwise() {
    #[derive(Debug)]
    struct DearProbes;
    impl CostModel for DearProbes {
        fn cost(&self, work: Work) -> f64 {
            match work {
                Work::HashJoin { probe, .. } => probe,
                _ => DefaultCostModel.cost(work),
            }
        }
    }
    let query = "SELECT city, day FROM shop h, sale s WHERE shop = h.id";
    assert!(logical(query).1.contains("FROM sale AS s JOIN shop AS h"));
    let mut options = OptimizeOptions::default();
    options.cost_model = Arc::new(DearProbes);
    let text = sql::write(&optimize(&plan(query), &options).unwrap().plan, Dialect::Generic);
    assert!(text.unwrap().contains("JOIN sale AS s"));
}

#[test]
fn an_or_over_two_tables_filters_each() {
    let query = "SELECT amount FROM sale, shop WHERE shop = shop.id AND (city = 'a' AND day = 1 OR city = 'b' AND day = 2)";
    let filters_a_scan = |node: &&Rel| matches!(node.kind(), RelKind::Filter(it) if matches!(it.input.kind(), RelKind::Scan(_)));
    assert_eq!(logical(query).0.plan.preorder().filter(filters_a_scan).count(), 2);
}

#[test]
fn a_subplan_with_two_readers_is_computed_once_if_that_is_cheaper() {
    let twice = "(SELECT day, sum(amount) AS total FROM sale GROUP BY day)";
    let (_, text) =
        logical(&format!("SELECT a.day, b.day FROM {twice} a, {twice} b WHERE a.total = b.total"));
    assert!(text.starts_with("WITH") && text.matches("FROM sale").count() == 1, "{text}");
    let (_, text) =
        logical("WITH c AS (SELECT * FROM sale) SELECT a.id FROM c a, c b WHERE a.id = b.day");
    assert!(!text.contains("WITH"), "{text}");
}

#[test]
fn a_large_repeated_expression_is_computed_once() {
    let long = "abs(day * 7 - shop * 3) * abs(amount * 5 - id) + abs(day - 99)";
    let (optimized, _) = logical(&format!("SELECT {long} > 1, {long} < 9, {long} FROM sale"));
    assert_eq!(optimized.plan.to_string().matches("99").count(), 1, "{}", optimized.plan);
}

#[test]
fn a_hundred_tables_are_ordered_by_the_heuristic() {
    let join = |n| format!(" JOIN shop s{n} ON s{n}.size = s{}.id % {n}", n / 9);
    let joins: String = (1..100).map(join).collect();
    let (optimized, _) = logical(&format!("SELECT count(*) FROM shop s0{joins}"));
    assert_eq!(optimized.stop, Stop::Heuristic);
    assert!(optimized.cost_after <= optimized.cost_before);
}

#[test]
fn the_explanation_has_both_plans_with_estimates() {
    let query = "SELECT city, sum(amount) FROM sale, shop WHERE shop = shop.id GROUP BY city";
    let text = logical(query).0.explain(&plan(query));
    for part in [
        "== Before",
        "== After",
        "rows=1.00e7",
        "rows=100,",
        "eager-aggregation",
        "Stop: saturated",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
}

#[test]
fn exchanges_carry_as_few_rows_as_they_can() {
    let join = plan(
        "SELECT city, day FROM sale JOIN shop ON shop = shop.id WHERE size < amount ORDER BY day LIMIT 5",
    );
    assert_eq!(physical(&join, 1), "TopN HashJoin");
    assert_eq!(physical(&join, 8), "TopN Single TopN HashJoin Broadcast");
    let total = plan("SELECT avg(amount) FROM sale");
    assert_eq!(physical(&total, 8), "StreamingAggregate Single StreamingAggregate");
}

#[test]
fn a_stored_order_and_partitioning_are_used() {
    let stored = |query: &str, hashed: bool| {
        plan(query).transform_up(|node| {
            let RelKind::Scan(scan) = node.kind() else { return None };
            let key = &scan.columns[1];
            let mut traits = TraitSet::default();
            let sorted = SortKey { expr: Rex::column(key), descending: false, nulls_first: false };
            traits.collation = Collation::of_keys(&[sorted]);
            traits.distribution =
                if hashed { Distribution::Hash(vec![key.id]) } else { Distribution::Any };
            Some(node.clone().with_traits(traits))
        })
    };
    let query = "SELECT shop, count(*) FROM sale GROUP BY shop ORDER BY shop";
    assert_eq!(physical(&plan(query), 1), "Sort HashAggregate");
    assert_eq!(physical(&stored(query, false), 1), "Presorted StreamingAggregate");
    assert_eq!(physical(&stored(query, true), 4), "Sort Single StreamingAggregate");
    let join = "SELECT a.day, b.day FROM sale a JOIN sale b ON a.shop = b.shop";
    assert!(physical(&stored(join, false), 1).starts_with(&format!("{:?}", Algorithm::MergeJoin)));
}

#[test]
fn join_hints_are_followed() {
    let hinted = |name: &str, table: &str| {
        let query =
            plan("SELECT city, day FROM sale s JOIN shop h ON shop = h.id ORDER BY day LIMIT 1");
        physical(&query.with_hints(vec![Hint::new(name, [table])]), 4)
    };
    assert!(hinted("merge", "h").contains("MergeJoin Sort Hash Sort Hash"));
    assert!(hinted("shuffle_hash", "shop").contains("HashJoin Hash Hash"));
    assert!(hinted("nl_join", "h").contains("NestedLoopJoin"));
    assert!(hinted("broadcast", "s").contains("HashJoin Broadcast"));
}

#[test]
fn every_workload_query_optimizes_to_sql_that_binds_again() {
    let Some(corpus) = Corpus::find() else { return };
    for name in WORKLOADS {
        let (schema, queries) = corpus.workload(name);
        for (id, query) in queries {
            let input = sql::bind(&query, &schema, Dialect::Generic).unwrap();
            let optimized = optimize(&input, &OptimizeOptions::default()).unwrap();
            assert_eq!(optimized.plan.validate(), Ok(()), "{name} {id}");
            assert!(optimized.cost_after <= optimized.cost_before, "{name} {id}");
            let text = sql::write(&optimized.plan, Dialect::Generic).unwrap();
            let again = sql::bind(&text, &schema, Dialect::Generic);
            assert_eq!(
                again.map(|plan| plan.output().len()),
                Ok(input.output().len()),
                "{name} {id}"
            );
        }
    }
}
