//! `same_result`, `dedup` and `PlanCache`.

use std::collections::BTreeSet;

use isoplan::egraph::{Rules, Search};
use isoplan::plan::{Catalog, Lifetime, Rel, RelKind, Scan, Table, Value};
use isoplan::verify::{PlanCache, SameOptions, SameResult, dedup, fingerprint, same};

use crate::plan::{bind, schema};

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

#[test]
fn a_part_that_reads_an_outer_cte_is_not_cached() {
    let [first, second] = ["emp", "dept"].map(|table| {
        bind(&format!("WITH g AS (SELECT id FROM {table}) SELECT a.id FROM g a, g b"))
    });
    let body = |plan: &Rel| match plan.kind() {
        RelKind::With(with) => with.body.clone(),
        _ => panic!("{plan}"),
    };
    let mut cache = PlanCache::default();
    let error = cache.insert(&body(&first), 0).unwrap_err();
    assert!(error.to_string().contains("does not define the CTE"), "{error}");
    assert!(fingerprint(&body(&second), &Search::default()).is_err());
    assert!(!body(&first).same_result(&body(&second)));
    assert_eq!(cache.insert(&first, 0), Ok(None));
    assert!(cache.get(&first.new_instance()).is_some() && cache.get(&second).is_none());
}

fn scan_of(change: impl FnOnce(&mut Table)) -> Rel {
    let mut table = Table::clone(&schema().table(&["dept"]).unwrap());
    change(&mut table);
    Rel::new(RelKind::Scan(Scan::new(table.into(), None)))
}

#[test]
fn a_name_is_not_all_that_identifies_a_table() {
    let (permanent, mut cache) = (scan_of(|_| {}), PlanCache::default());
    cache.insert(&permanent, ()).unwrap();
    assert!(cache.get(&scan_of(|table| table.statistics.rows = Some(9.0))).is_some());
    assert!(cache.get(&scan_of(|table| table.columns[2].name = "floor".into())).is_none());
    assert!(cache.insert(&scan_of(|table| table.source.streaming = true), ()).is_err());
    for lifetime in [Lifetime::Temporary, Lifetime::Anonymous] {
        let [mine, yours] = [(); 2].map(|()| scan_of(|table| table.source.lifetime = lifetime));
        assert!(cache.get(&mine).is_none());
        cache.insert(&mine, ()).unwrap();
        assert!(cache.get(&mine.new_instance()).is_some() && cache.get(&yours).is_none());
        assert!(mine.same_result(&mine.new_instance()) && !mine.same_result(&yours));
        let plans = [mine.new_instance(), permanent.clone(), yours, mine];
        assert_eq!(dedup(&plans, &Search::default()), [vec![0, 3], vec![1], vec![2]]);
    }
}

#[test]
fn a_cache_keeps_nothing_that_varies_between_statements() {
    let mut cache = PlanCache::default();
    let query = bind("SELECT name FROM emp WHERE id IN (SELECT id FROM emp WHERE dept = $1)");
    for plan in
        [&query, &bind("SELECT id FROM emp WHERE hired < current_date"), &bind("SELECT now()")]
    {
        assert!(cache.insert(plan, 0).is_err(), "{plan}");
    }
    let with = |dept| query.with_parameter_values(&[("$1", Value::integer(dept))]).unwrap();
    cache.insert(&with(7), 7).unwrap();
    assert!(cache.get(&with(7)).is_some() && cache.get(&with(8)).is_none());
    assert!(query.with_parameter_values(&[("$1", Value::Boolean(true))]).is_err());
}

#[test]
fn a_fingerprint_tells_which_outer_column_an_opaque_part_reads() {
    let print = |column| {
        let query = format!(
            "SELECT (WITH RECURSIVE r (n) AS (SELECT (id + dept) - {column} UNION SELECT n FROM r)
             SELECT max(n) FROM r) FROM emp"
        );
        fingerprint(&bind(&query), &Search::default()).unwrap()
    };
    // Each binding draws new column ids, on which nothing may depend.
    let prints: BTreeSet<_> =
        ["id", "dept"].repeat(8).into_iter().map(|it| (print(it), it)).collect();
    assert_eq!(prints.len(), 2);
    assert_ne!(prints.first().unwrap().0, prints.last().unwrap().0);
}

#[test]
fn plans_must_agree_about_their_tables() {
    let compare = |change: fn(&mut Table)| {
        same(&scan_of(|_| {}), &scan_of(change), &schema(), &SameOptions::default())
            .map_or_else(|error| error.to_string(), |_| String::new())
    };
    assert!(compare(|table| table.columns.swap(0, 2)).contains("the columns of `dept`"));
    assert!(compare(|table| table.unique.clear()).contains("the constraints of `dept`"));
    assert!(compare(|table| table.source.streaming = true).contains("the kind of `dept`"));
    assert_eq!(compare(|table| table.statistics.rows = Some(9.0)), "");
}
