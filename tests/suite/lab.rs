//! The rule laboratory. CI checks all built-in rules with a release build.

use std::process::Command;

use isoplan::egraph::{Rules, Search};
use isoplan::lab::{Ablation, Case, Export, Lab, Report, Soundness};
use serde_json::Value;

use crate::plan::bind;

fn parsed(report: &Report) -> Value {
    serde_json::from_str(&report.to_json()).unwrap()
}

fn row<'a>(report: &'a Value, key: &str, name: &str) -> &'a Value {
    report["rules"].as_array().unwrap().iter().find(|row| row[key] == name).unwrap()
}

fn lab_with(rules: &str) -> Lab {
    let mut lab = Lab::default();
    lab.search.rules.add_text("planted", rules).unwrap();
    lab
}

fn cases() -> [Case; 3] {
    let max = ["SELECT max(DISTINCT dept) FROM emp", "SELECT max(dept) FROM emp"].map(bind);
    [
        Case::pair("max", max[0].clone(), max[1].clone()),
        Case::pair("other", max[1].clone(), bind("SELECT min(dept) FROM emp")),
        Case::query("having", bind("SELECT dept, sum(pay) FROM emp GROUP BY dept HAVING dept = 1")),
    ]
}

#[test]
fn planted_unsound_rules_are_refuted() {
    let lab = lab_with(include_str!("unsound.rules"));
    let (worst, report) = lab.check(&["planted".into()]).unwrap();
    let summary = &parsed(&report)["summary"];
    assert_eq!(worst, Soundness::Unsound);
    assert!(summary["unsound"].as_u64().unwrap() >= 37, "{report}");
}

#[test]
fn a_rule_that_never_fires_is_untested_and_a_wrong_example_is_reported() {
    let mut lab = lab_with(
        r#"(format 1)
        (rule never (abs ?x) (if false) ~> 0)
        (rule misses (sign (sign ?x)) ~> (sign ?x) (example "SELECT sign(a) FROM t"))
        (rule fine (ceil (ceil ?x)) ~> (ceil ?x))"#,
    );
    lab.plans = 3;
    let check = |name: &str| lab.check(&[name.into()]).map(|(worst, _)| worst);
    let expected = [Soundness::Untested, Soundness::Broken, Soundness::Passed];
    assert_eq!(["never", "misses", "fine"].map(check), expected.map(Ok));
    assert!(check("nameless").is_err());
}

#[test]
fn a_profile_counts_work_and_uses() {
    let report = parsed(&Lab::default().profile(&cases()));
    assert_eq!(report["summary"]["proved"], 1);
    for rule in ["distinct-maximum", "filter-through-aggregate"].map(|it| row(&report, "rule", it))
    {
        assert!(rule["searches"].as_u64() >= rule["matches"].as_u64(), "{rule}");
        assert_eq!((&rule["fired_in"], &rule["used_in"]), (&1.into(), &1.into()), "{rule}");
    }
    assert!(report["growth"][0]["nodes"].as_u64().unwrap() > 0);
}

#[test]
fn an_ablation_finds_the_rules_that_matter() {
    let mut ablation = Ablation::default();
    ablation.minimize = true;
    let mut lab = Lab::default();
    lab.search.budget.nodes = 30;
    let report = parsed(&lab.ablate(&cases(), ablation));
    let row = |name| row(&report, "left_out", name);
    assert_eq!(row("filter-through-aggregate")["dearer_plans"], 1);
    assert_eq!(row("filter-through-aggregate")["kept"], true);
    assert_eq!(row("in-one")["fired_in"], 0);
    assert!(report["summary"]["kept"].as_u64().unwrap() < 6, "{report}");
}

#[test]
fn a_mark_is_split_only_once_if_nothing_simplifies_its_condition() {
    let sql = "SELECT id FROM emp WHERE dept IN (SELECT 1 FROM dept)";
    let mut lab = Lab::default();
    lab.search.rules.disable("simplify-conditions").unwrap();
    let report = parsed(&lab.profile(&[Case::pair("mark", bind(sql), bind("SELECT id FROM emp"))]));
    assert_eq!(row(&report, "rule", "split-marks")["matches"], 1);
}

#[test]
fn no_rule_fails_for_want_of_another() {
    let [whole, parts] = [
        "SELECT count(*) FROM (SELECT id FROM emp UNION ALL SELECT id FROM dept) AS s",
        "SELECT sum(n) FROM (SELECT count(*) AS n FROM emp UNION ALL SELECT count(*) FROM dept) AS s",
    ]
    .map(bind);
    let cases = [Case::pair("counts", whole, parts)];
    let report = parsed(&Lab::default().ablate(&cases, Ablation::default()));
    assert_eq!(row(&report, "left_out", "count-as-sum")["proofs_lost"], 1);
}

/// No corpus query needs these rules. `rewrites.sql` has the pairs that need the others of that kind.
#[test]
fn rarely_used_rules_make_a_plan_cheaper() {
    let both = |operator| {
        format!(
            "SELECT * FROM (SELECT dept FROM emp {operator} SELECT code FROM dept) AS s WHERE dept = 1"
        )
    };
    let pairs = "SELECT e.id FROM emp e, dept d WHERE";
    for (rule, sql) in [
        ("case-as-conjunction", format!("{pairs} CASE WHEN pay > 9 THEN dept = code ELSE false END")),
        ("in-one", format!("{pairs} dept IN (code)")),
        ("differs-from-truth-value", format!("{pairs} (dept <> code) <> true")),
        ("filter-through-intersect", both("INTERSECT")),
        ("filter-through-except", both("EXCEPT")),
        ("filter-through-grouping-sets", "SELECT count(*) FROM emp GROUP BY dept, ROLLUP (name) HAVING dept = 1".into()),
        ("limit-below-left-join", "SELECT e.pay, d.id FROM emp e LEFT JOIN dept d USING (name) ORDER BY 1 LIMIT 2".into()),
        ("scalar-distinct-of-unique-values", "SELECT count(DISTINCT id) FROM emp".into()),
        ("exists-with-certain-row", "SELECT id FROM dept WHERE EXISTS (SELECT count(*) FROM emp WHERE dept = code GROUP BY ROLLUP (pay))".into()),
    ] {
        let report = Lab::default().ablate(&[Case::query(rule, bind(&sql))], Ablation::default());
        assert_eq!(row(&parsed(&report), "left_out", rule)["dearer_plans"], 1, "{rule}");
    }
}

#[test]
fn a_comparison_names_the_cases_that_differ() {
    let mut bare = Search::default();
    bare.rules = Rules::empty();
    let report = parsed(&Lab::default().compare(&bare, &cases()));
    let differing = report["differences"].as_array().unwrap().iter().map(|it| &it["case"]);
    assert_eq!(differing.collect::<Vec<_>>(), ["max", "having"]);
    assert_eq!(report["configuration"]["b_rules"], 0);
}

#[test]
fn an_exported_graph_refers_only_to_what_it_holds() {
    let [proved, unproved, _] =
        cases().map(|case| Lab::default().export(&case, Export::Serialized));
    for (text, roots) in [(proved, 1), (unproved, 2)] {
        let graph: Value = serde_json::from_str(&text.unwrap()).unwrap();
        assert_eq!(graph["root_eclasses"].as_array().unwrap().len(), roots);
        for node in graph["nodes"].as_object().unwrap().values() {
            assert!(graph["class_data"][node["eclass"].as_str().unwrap()].is_object());
            let mut children = node["children"].as_array().unwrap().iter();
            assert!(children.all(|child| graph["nodes"][child.as_str().unwrap()].is_object()));
        }
    }
    assert!(Lab::default().export(&cases()[2], Export::Dot).unwrap().contains("scan emp"));
}

/// Saves each file of the tutorial, runs each command, and looks for the lines that it shows.
#[test]
fn the_tutorial_runs() {
    let page = include_str!("../../docs/lab.md");
    let tutorial = page.split("\n## ").find(|section| section.starts_with("Tutorial")).unwrap();
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorial");
    std::fs::create_dir_all(&folder).unwrap();
    let mut statuses = Vec::new();
    for block in tutorial.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("lisp", text) => std::fs::write(folder.join("mine.rules"), text).unwrap(),
            ("json", text) => std::fs::write(folder.join("pairs.jsonl"), text).unwrap(),
            (_, session) => {
                let (command, shown) = session.split_once('\n').unwrap();
                let mut isoplan = Command::new(env!("CARGO_BIN_EXE_isoplan"));
                let output =
                    isoplan.args(command.split(' ').skip(2)).current_dir(&folder).output().unwrap();
                let printed = String::from_utf8(output.stdout).unwrap();
                for piece in shown.split('…').map(str::trim) {
                    assert!(printed.contains(piece), "`{piece}` is not in:\n{printed}");
                }
                statuses.push(output.status.code().unwrap());
            }
        }
    }
    assert_eq!(statuses, [1, 0, 0]);
}
