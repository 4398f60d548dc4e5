//! A file of each stored format, as a release wrote or read it. These files never change.

use isoplan::interop::json::{from_json, to_json};
use isoplan::lab::{Lab, Soundness};
use isoplan::plan::Catalog;
use serde_json::Value;

#[test]
fn stored_plans_are_read() {
    for (text, part) in [
        (include_str!("plan-v1.json"), "Join left ON e.dept = d.id"),
        (include_str!("plan-v1-types.json"), "md5(title)"),
    ] {
        let plan = from_json(text).unwrap();
        assert!(plan.to_string().contains(part), "{plan}");
        assert_eq!(from_json(&to_json(&plan)).unwrap().digest(), plan.digest());
    }
}

#[test]
fn stored_statistics_are_read() {
    let schema = crate::plan::schema().with_statistics(include_str!("statistics-v1.json")).unwrap();
    let statistics = &schema.table(&["emp"]).unwrap().statistics;
    let [.., name, pay, hired] = &statistics.columns[..] else { panic!("{statistics:?}") };
    assert_eq!((statistics.rows, hired.nulls), (Some(5000.0), Some(10.0)));
    assert_eq!((name.most_common.len(), pay.histogram.len()), (1, 3));
}

/// Whether a program that reads `old` finds all the same fields in `new`, with the same types.
fn has_shape_of(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| has_shape_of(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| has_shape_of(new, old))
        }
        _ => std::mem::discriminant(new) == std::mem::discriminant(old),
    }
}

#[test]
fn stored_rules_load_and_their_report_keeps_its_form() {
    let mut lab = Lab::default();
    lab.plans = 3;
    lab.search.rules.add_text("rules-v1.rules", include_str!("rules-v1.rules")).unwrap();
    let (worst, report) = lab.check(&["stored".into()]).unwrap();
    assert!(worst < Soundness::Broken, "{report}");
    let [new, old]: [Value; 2] = [&report.to_json(), include_str!("report-v1.json")]
        .map(|text| serde_json::from_str(text).unwrap());
    assert_eq!((&new["format"], &new["version"]), (&old["format"], &old["version"]));
    assert!(has_shape_of(&new, &old), "{new:#}");
}

/// These rules call helpers whose work is now the text of built-in rules.
#[test]
fn released_rules_that_hand_over_a_whole_operator_still_fire() {
    let mut lab = Lab::default();
    lab.plans = 1;
    let text = include_str!("whole-rules-v1.rules");
    for name in text.lines().filter_map(|line| line.strip_prefix("(rule ")) {
        lab.search.rules.disable(name).unwrap();
    }
    lab.search.rules.add_text("whole.rules", &text.replace("(rule ", "(rule released-")).unwrap();
    let (worst, report) = lab.check(&["whole".into()]).unwrap();
    assert_eq!(worst, Soundness::Passed, "{report}");
}
