//! `same_result`, `dedup` and `PlanCache`.

use isoplan::egraph::{Rules, Search};
use isoplan::verify::{PlanCache, SameResult, dedup};

use crate::plan::bind;

const JOIN: &str = "SELECT e.name FROM emp e JOIN dept d ON e.dept = d.id WHERE d.code = 7";
const SEMI_JOIN: &str =
    "SELECT name AS n FROM emp WHERE dept IN (SELECT id FROM dept WHERE 7 = code)";
const OTHER: &str = "SELECT name FROM emp WHERE dept = 7";
const VOLATILE: [&str; 2] = ["SELECT random() FROM emp", "SELECT mystery(id) FROM emp"];

#[test]
fn same_result_goes_beyond_canonical_forms() {
    assert!(bind(JOIN).same_result(&bind(SEMI_JOIN)));
    assert!(!bind(JOIN).same_result(&bind(OTHER)));
    assert!(!bind(OTHER).same_result(&bind(&format!("{OTHER} ORDER BY name"))));
    assert!(!bind("SELECT 1 WHERE false").same_result(&bind("SELECT 1, 2 WHERE false")));
    for plan in VOLATILE.map(bind) {
        assert!(!plan.same_result(&plan));
    }

    let (late, early) = (bind("SELECT max(DISTINCT id) FROM emp"), bind("SELECT max(id) FROM emp"));
    let mut search = Search::default();
    search.rules = Rules::empty();
    assert!(late.same_result(&early) && !late.same_result_with(&early, &search));
}

#[test]
fn dedup_keeps_volatile_plans_apart() {
    let plans = [JOIN, VOLATILE[0], OTHER, SEMI_JOIN, VOLATILE[0]].map(bind);
    assert_eq!(dedup(&plans, &Search::default()), [vec![0, 3], vec![1], vec![2], vec![4]]);
}

#[test]
fn a_cache_finds_plans_with_the_same_rows_and_types() {
    let mut cache = PlanCache::default();
    for (value, query) in [JOIN, OTHER, "SELECT id FROM emp"].into_iter().enumerate() {
        assert_eq!(cache.insert(&bind(query), value), Ok(None));
    }
    assert!(VOLATILE.iter().all(|query| cache.insert(&bind(query), 9).is_err()));
    assert_eq!(cache.get(&bind(SEMI_JOIN)).map(|(_, value)| *value), Some(0));
    assert!(cache.get(&bind("SELECT CAST(id AS BIGINT) FROM emp")).is_none());

    cache.invalidate("dept");
    assert!(cache.get(&bind(JOIN)).is_none());
    assert_eq!((cache.remove(&bind(OTHER)), cache.len()), (Some(1), 1));
}
