//! The tree, DOT, Calcite and JSON forms of plans, and properties of trees over the whole corpus.

#[path = "../../benches/tree_pruning/batch.rs"]
mod batch;

use std::sync::atomic::Ordering;

use isoplan::Error;
use isoplan::interop::calcite;
use isoplan::interop::json::{from_json, to_json};
use isoplan::plan::{
    Algorithm, Collation, Convention, Distribution, Format, Hint, Rel, Symbol, TraitSet,
};
use isoplan::sql::{self, Dialect, Schema};
use isoplan::tree::TreeNode;

use crate::corpus::{Corpus, SETS, WORKLOADS};
use crate::plan::{Able, bind};

const QUERY: &str = "
    SELECT d.name, avg(e.id) AS mean, count(*) FILTER (WHERE e.pay > 10.5)
    FROM emp e LEFT JOIN dept d ON e.dept = d.id
    WHERE e.hired < DATE '2020-01-01' AND NOT EXISTS (SELECT 1 FROM emp b WHERE b.id = d.id / 2)
    GROUP BY d.name ORDER BY mean * 2 DESC LIMIT 5";

const RARE: &str = "
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1),
    c AS (SELECT dept, grouping(dept) AS g FROM emp GROUP BY ROLLUP (dept))
    SELECT lag(i) OVER (ORDER BY i ROWS 2 PRECEDING), my_function(1e300, 'a\"b\\', INTERVAL '1' DAY)
    FROM n, c x, LATERAL (SELECT * FROM c y WHERE y.g = x.g) z, (VALUES (-0.5, TIME '01:02:03')) v";

fn workload_plans(corpus: &Corpus) -> Vec<(String, Rel)> {
    let plans = |name: &'static str| {
        let (schema, queries) = corpus.workload(name);
        queries.into_iter().map(move |(id, query)| {
            (format!("{name} {id}"), sql::bind(&query, &schema, Dialect::Generic).unwrap())
        })
    };
    WORKLOADS.into_iter().flat_map(plans).collect()
}

#[test]
fn the_tree_format() {
    insta::assert_snapshot!(bind(QUERY).to_string() + "\n" + &bind(RARE).to_string());
}

#[test]
fn the_calcite_format() {
    let text = |query| bind(query).explain(Format::Calcite).unwrap();
    insta::assert_snapshot!(text(QUERY) + "\n" + &text(RARE));
    let shared = bind("WITH r AS (SELECT random() AS x) SELECT a.x - b.x FROM r a, r b");
    assert!(matches!(shared.explain(Format::Calcite), Err(Error::Unsupported(..))));
}

#[test]
fn a_users_text_stays_text() {
    let plan = bind("SELECT 'a\"];\n&lt;\\' AS x");
    assert_eq!(plan.to_string().lines().count(), 2);
    assert!(plan.to_dot().contains(r#"[label="Project ['a\"];\\n&amp;lt;\\' AS x]\l"];"#));
}

fn assert_round_trips(plan: &Rel, id: &str) {
    let text = to_json(plan);
    let read = from_json(&text).unwrap_or_else(|error| panic!("{id}: {error}"));
    assert!(to_json(&read) == text && read.digest() == plan.digest(), "{id}");
    assert_eq!(read.to_string(), plan.to_string(), "{id}");
    let origins = |plan: &Rel| plan.preorder_with_subqueries().map(Rel::origin).collect::<Vec<_>>();
    assert_eq!(origins(&read), origins(plan), "{id}");
}

#[test]
fn json_keeps_hints_traits_and_pushdown() {
    assert_round_trips(&bind(RARE), "rare operators");
    let plan = sql::bind(QUERY, &Able, Dialect::Generic).unwrap().push_into_scans();
    let plan = plan.transform_up(|node| {
        let spread = Distribution::Hash(vec![node.output().first()?.id]);
        let traits =
            TraitSet::new(Convention::Engine(Symbol::new("gpu")), Collation::default(), spread);
        let node = node.clone().with_traits(traits).with_hints(vec![Hint::new("merge", ["e"])]);
        Some(if node.children().count() == 2 {
            node.with_algorithm(Algorithm::MergeJoin)
        } else {
            node
        })
    });
    assert_round_trips(&plan, "annotated");
    assert_round_trips(&plan.new_instance(), "copied");
}

#[test]
fn a_small_file_cannot_make_a_huge_plan() {
    let wide = format!("SELECT id AS {} FROM dept", "n".repeat(60_000));
    let mut plan: serde_json::Value = serde_json::from_str(&to_json(&bind(&wide))).unwrap();
    let nodes = plan["nodes"].as_array_mut().unwrap();
    for _ in 0..2000 {
        let sort = serde_json::json!({"input": nodes.len() - 1, "keys": []});
        nodes.push(serde_json::json!({"op": {"sort": sort}}));
    }
    let error = from_json(&plan.to_string()).unwrap_err();
    assert!(error.to_string().contains("would not fit in memory"), "{error}");
}

#[test]
fn bad_json_is_refused_with_a_reason() {
    let text = to_json(&bind("SELECT name FROM dept WHERE id > 1"));
    for (from, to, message) in [
        ("\"version\": 1", "\"version\": 2", "unsupported: plan version 2"),
        ("isoplan-plan", "other", "expected \"format\""),
        ("\"op\":\">\"", "\"op\":\"~\"", "`~` is no operator"),
        ("\"op\":\">\"", "\"op\":\"not\"", "`not` does not apply to (INTEGER, INTEGER)"),
        ("\"input\":1", "\"input\":0", "node 2: node 0 is used twice"),
        ("\"input\":1", "\"input\":9", "node 9 does not come before it"),
        ("\"column\":0", "\"column\":99", "there is no column 99"),
        ("{\"exact\":\"1\"}", "{\"exact\":\"1/0\"}", "`1/0` is no exact number"),
        ("{\"exact\":\"1\"}", "{\"date\":1}", "a constant is not of its type"),
        ("\"unique\":[[0]", "\"unique\":[[7]", "a key names no such column"),
    ] {
        assert!(text.contains(from), "{from} in {text}");
        let error = from_json(&text.replacen(from, to, 1)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    assert_eq!(from_json("{\n  \"format\": }").unwrap_err().origin().line, 2);
    assert!(from_json(&"[".repeat(100_000)).is_err());
}

#[test]
fn workload_plans_round_trip_and_have_stable_canonical_forms() {
    let Some(corpus) = Corpus::find() else { return };
    for (id, plan) in workload_plans(&corpus) {
        assert_round_trips(&plan, &id);
        let canonical = plan.canonicalized();
        assert_eq!(canonical.validate(), Ok(()), "{id}");
        assert!(canonical.canonicalized() == canonical, "{id}");
        assert!(from_json(&to_json(&plan)).unwrap().canonicalized() == canonical, "{id}");
    }
}

#[test]
fn no_pair_that_differs_has_one_canonical_form() {
    let Some(corpus) = Corpus::find() else { return };
    for pair in SETS.iter().flat_map(|set| corpus.pairs(set)) {
        let bind = |query| sql::bind(query, &*pair.schema, Dialect::Generic);
        if pair.fields["expect"] != "equivalent"
            && let (Ok(left), Ok(right)) = (bind(&pair.left), bind(&pair.right))
        {
            assert!(left.canonicalized() != right.canonicalized(), "{}", pair.id);
        }
    }
}

#[test]
fn pruning_changes_no_result_and_visits_a_fifth_of_the_nodes() {
    let Some(corpus) = Corpus::find() else { return };
    let [(plain, all), (pruned, few)] = [false, true].map(batch::executor);
    for (id, plan) in workload_plans(&corpus) {
        assert!(plain.execute(&plan).tree == pruned.execute(&plan).tree, "{id}");
    }
    let (all, few) = (all.load(Ordering::Relaxed), few.load(Ordering::Relaxed));
    println!("{all} nodes without pruning, {few} with");
    assert!(all >= 5 * few);
}

/// Calcite's own text is the reference. It comes back unchanged unless reading it rewrites
/// something, such as a `SEARCH` or a `$SUM0`; tables lose their catalog's name.
#[test]
fn calcite_text_is_printed_as_calcite_prints_it() {
    let Some(corpus) = Corpus::find() else { return };
    let (mut total, mut same) = (0, 0);
    for case in corpus.lines("plans/calcite.jsonl") {
        let schema = Schema::from_ddl(case["ddl"].as_str().unwrap(), Dialect::Generic).unwrap();
        for text in ["left", "right"].map(|side| case[side].as_str().unwrap()) {
            let Ok(plan) = calcite::read(text, &schema) else { continue };
            let printed = plan.explain(Format::Calcite).unwrap();
            let again = calcite::read(&printed, &schema);
            assert!(again.is_ok(), "{again:?}\n{printed}");
            let prefixes =
                ["CATALOG, SALES, ", "CATALOG, CUSTOMER, ", "CATALOG, STRUCT, ", "scott, "];
            let text = prefixes.iter().fold(text.to_owned(), |text, it| text.replace(it, ""));
            total += 1;
            same += usize::from(printed.eq_ignore_ascii_case(&text));
        }
    }
    println!("{same} of {total}");
    assert!(same * 100 >= total * 75, "{same} of {total}");
}
