//! What holds of every search: its result depends on neither names nor the scheduler, and its
//! budget cannot be outrun.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use isoplan::egraph::{Rules, Scheduler, Search, Stop};
use isoplan::optimize::{OptimizeOptions, optimize};
use isoplan::plan::Rel;
use isoplan::sql::{self, Dialect, Schema};
use isoplan::verify::{SameOptions, Verdict, same};
use rayon::prelude::*;

use crate::corpus::{Corpus, WORKLOADS};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The name and text of each file below a folder, in the order of names.
fn files(folder: &Path, extension: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|it| it == extension) {
            found.push((path.display().to_string(), std::fs::read_to_string(&path).unwrap()));
        }
    }
    found.sort();
    found
}

fn searching(edit: impl FnOnce(&mut Search)) -> Search {
    let mut search = Search::default();
    edit(&mut search);
    search
}

/// A query's cost, why its search ended, and its SQL.
fn optimized(plan: &Rel, search: &Search) -> (f64, Stop, String) {
    let mut options = OptimizeOptions::default();
    options.search = search.clone();
    let result = optimize(plan, &options).unwrap();
    (result.cost_after, result.stop, sql::write(&result.plan, Dialect::Generic).unwrap())
}

fn compared(pair: &[Rel; 2], schema: &Schema, search: &Search, refute: bool) -> Verdict {
    let mut options = SameOptions::default();
    (options.search, options.refute) = (search.clone(), refute);
    same(&pair[0], &pair[1], schema, &options).unwrap().verdict
}

/// The built-in rules under names that sort the other way round, in files of other names.
fn renamed() -> Rules {
    let (mut left, mut rules) = (9999, Rules::empty());
    let folder = std::env::temp_dir().join(format!("isoplan-renamed-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    for (at, (_, text)) in files(&root().join("rules"), "rules").into_iter().enumerate() {
        let rename = |line: &str| match line.strip_prefix("(rule ") {
            Some(rest) => {
                left -= 1;
                format!("(rule r{left} {}\n", rest.split_once(' ').map_or("", |it| it.1))
            }
            None => format!("{line}\n"),
        };
        std::fs::write(
            folder.join(format!("{at:02}.rules")),
            String::from_iter(text.lines().map(rename)),
        )
        .unwrap();
    }
    rules.add_path(&folder).unwrap();
    std::fs::remove_dir_all(folder).unwrap();
    assert!(left < 9900 && rules.clone().disable("eager-aggregation").is_err());
    rules
}

#[test]
fn neither_the_names_of_rules_nor_the_scheduler_changes_a_result() {
    let Some(corpus) = Corpus::find() else { return };
    let others = [
        ("renamed", searching(|it| it.rules = renamed())),
        ("simple", searching(|it| it.scheduler = Scheduler::Simple)),
        ("backoff", searching(|it| it.scheduler = Scheduler::Backoff)),
    ];
    for name in ["tpch", "tpcds"] {
        let (measured, queries) = corpus.workload(name);
        let bare = Schema::from_ddl(&corpus.read(&format!("schemas/{name}.sql")), Dialect::Generic)
            .unwrap();
        queries.par_iter().for_each(|(id, query)| {
            for (schema, others) in [(&measured, &others[..1]), (&bare, &others[1..])] {
                let plan = sql::bind(query, schema, Dialect::Generic).unwrap();
                let expected = optimized(&plan, &Search::default());
                for (what, search) in others {
                    assert_eq!(optimized(&plan, search), expected, "{name} {id}, {what}");
                }
            }
        });
    }
    corpus.pairs("calcite").par_iter().for_each(|pair| {
        let plans = [&pair.left, &pair.right]
            .map(|it| sql::bind(it, &*pair.schema, Dialect::Generic).unwrap());
        let verdict = |search| format!("{:?}", compared(&plans, &pair.schema, search, false));
        let default = Search::default();
        for (what, search) in &others {
            assert_eq!(verdict(search), verdict(&default), "{}, {what}", pair.id);
        }
    });
}

/// Each line holds a query's cost and a checksum of its SQL, so that any change shows.
#[test]
fn optimized_workloads() {
    let Some(corpus) = Corpus::find() else { return };
    let mut lines = String::new();
    for name in WORKLOADS {
        let (schema, queries) = corpus.workload(name);
        let results = queries.par_iter().map(|(id, query)| {
            (
                id,
                optimized(
                    &sql::bind(query, &schema, Dialect::Generic).unwrap(),
                    &Search::default(),
                ),
            )
        });
        for (id, (cost, stop, text)) in results.collect::<Vec<_>>() {
            let checksum =
                text.bytes().fold(0u32, |sum, byte| sum.wrapping_mul(31) ^ u32::from(byte));
            writeln!(lines, "{name} {id} {cost:.4e} {stop} {checksum:08x}").unwrap();
        }
    }
    insta::assert_snapshot!(lines);
}

fn pair(left: &str, right: &str) -> ([Rel; 2], Schema) {
    let schema = Schema::from_ddl("CREATE TABLE t (x INT, y INT)", Dialect::Generic).unwrap();
    ([left, right].map(|it| sql::bind(it, &schema, Dialect::Generic).unwrap()), schema)
}

fn reason(left: &str, right: &str, search: &Search) -> String {
    let (plans, schema) = pair(left, right);
    match compared(&plans, &schema, search, false) {
        Verdict::Unknown { reason, .. } => reason,
        verdict => panic!("{verdict:?}"),
    }
}

#[test]
fn pairs_that_could_grow_without_end_saturate_and_are_refuted() {
    let pivot = |columns: usize, last: usize| {
        let counts =
            (1..columns).chain([last]).map(|it| format!(", count(*) FILTER (WHERE y = {it})"));
        format!("SELECT x{} FROM t GROUP BY x", String::from_iter(counts))
    };
    let rollup = "SELECT DISTINCT x, count(y) FROM (SELECT x, max(x) y FROM (SELECT x, y FROM
        (SELECT x, y FROM t ORDER BY x, y OFFSET 1) t ORDER BY x DESC, y LIMIT 2 OFFSET 1) t
        GROUP BY x, y) t GROUP BY x, ROLLUP(y)";
    let pivots = [20, 50, 500].map(|columns| (pivot(columns, 0), pivot(columns, 1000)));
    for (left, right) in pivots.into_iter().chain([(rollup.into(), "SELECT x, y FROM t".into())]) {
        assert!(reason(&left, &right, &Search::default()).starts_with("no proof"), "{left}");
        let (plans, schema) = pair(&left, &right);
        let verdict = compared(&plans, &schema, &Search::default(), true);
        assert!(matches!(verdict, Verdict::Different { .. }), "{left}");
    }
}

#[test]
fn one_budget_ends_what_neither_iterations_nor_nodes_do() {
    let (left, right) = ("SELECT x FROM t UNION ALL SELECT abs(y) FROM t", "SELECT x FROM t");
    for rule in [
        "(rule wider (union ?n ?b) ~> (union ?n (list ?b ?b)))",
        "(rule slower (select ?c ?r) (if (f 0)) ~> (select ?c ?r)) 
         (define (f ?n) (if (certain (< ?n 40))) (either (f (+ ?n 1)) (f (+ ?n 1))))",
    ] {
        let mut search = Search::default();
        search.rules.add_text("test.rules", &format!("(format 1) {rule}")).unwrap();
        search.budget.work = 8_000;
        assert!(reason(left, right, &search).starts_with("the budget of work"), "{rule}");
    }
    let search = searching(|it| it.timeout = Some(Duration::ZERO));
    assert!(reason(left, right, &search).starts_with("the time ran out"));
}

/// Wherever the budget runs out, what stands is right.
#[test]
fn a_search_may_be_cut_off_anywhere() {
    let left =
        "SELECT x, (SELECT count(*) FROM t u WHERE u.x = t.y AND (u.y < 3 OR u.y IS NULL)) FROM t
                WHERE x IN (SELECT y FROM t UNION SELECT 1) AND y BETWEEN 1 AND 5 AND y <> x";
    let (plans, schema) = pair(left, &left.replace("< 3", "< 4"));
    for work in (0..40).map(|step| step * step * 3) {
        let search = searching(|it| it.budget.work = work);
        assert!(
            !matches!(compared(&plans, &schema, &search, false), Verdict::Equivalent(_)),
            "{work}"
        );
        let (cut, _) = pair(left, &optimized(&plans[0], &search).2);
        assert!(
            matches!(compared(&cut, &schema, &Search::default(), false), Verdict::Equivalent(_)),
            "{work}"
        );
    }
}

#[test]
fn each_folder_of_the_e_graph_imports_only_from_those_before_it() {
    let folders = ["ir", "job", "solver", "graph", "canon", "reuse", "rules", "search"];
    for (at, folder) in folders.iter().enumerate() {
        let sources = files(&root().join("src/egraph").join(folder), "rs");
        for (path, text) in sources.iter().filter(|it| !it.0.contains("tests")) {
            let code = String::from_iter(text.lines().filter(|it| !it.trim().starts_with("//")));
            let later = folders[at + 1..].iter().map(|it| format!("egraph::{it}"));
            let above = ["optimize", "verify", "refute", "lab"].map(|it| format!("crate::{it}"));
            let egg = (at < 3).then(|| "egg::".to_owned());
            for barred in later.chain(above).chain(egg) {
                assert!(!code.contains(&barred), "{path} uses {barred}");
            }
        }
    }
}
