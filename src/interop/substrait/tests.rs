use serde_json::{Value as Json, json};

use super::{read, to_bytes, to_json};
use crate::interop::testing::{ROUND_TRIPS, assert_means, bind, schema};
use crate::plan::Rel;
use crate::{Error, Result};

fn column(field: u32) -> Json {
    json!({"selection": {"directReference": {"structField": {"field": field}}}})
}

fn scan_u() -> Json {
    let schema = json!({"names": ["a", "c"], "struct": {"types": [{"i32": {}}, {"i64": {}}]}});
    json!({"read": {"baseSchema": schema, "namedTable": {"names": ["db", "u"]}}})
}

/// Reads `rel`, in which function 0 is `equal` and function 1 is `count`.
fn read_as(producer: &str, rel: Json) -> Result<Rel> {
    let functions = [(0, "equal:any_any"), (1, "count:")].map(
        |(anchor, name)| json!({"extensionFunction": {"functionAnchor": anchor, "name": name}}),
    );
    let plan = json!({"version": {"producer": producer}, "extensions": functions, "relations": [{"rel": rel}]});
    read(plan.to_string().as_bytes(), &schema())
}

#[test]
fn written_plans_are_read_back() {
    for query in ROUND_TRIPS {
        let plan = bind(query);
        let binary = to_bytes(&plan).unwrap_or_else(|error| panic!("{query}: {error}"));
        let copy = read(&binary, &schema()).unwrap_or_else(|error| panic!("{query}: {error}"));
        assert_means(&copy, query);
        let text = read(to_json(&plan).unwrap().as_bytes(), &schema()).unwrap();
        assert_eq!(text.to_string(), copy.to_string());
    }
}

#[test]
fn grouping_sets_have_their_producers_columns() {
    let aggregate = |keys: Json, sets: [Json; 2]| {
        json!({"aggregate": {
            "input": scan_u(),
            "groupingExpressions": keys,
            "groupings": sets.map(|set| json!({"expressionReferences": set})),
            "measures": [{"measure": {"functionReference": 1}}],
        }})
    };
    let standard = aggregate(json!([column(0), column(1)]), [json!([0]), json!([0, 1])]);
    assert_means(
        &read_as("", standard).unwrap(),
        "SELECT a, c, count(*), 1 - grouping(c) FROM u GROUP BY a, ROLLUP (c)",
    );
    let repeated = aggregate(json!([column(0), column(0), column(1)]), [json!([0]), json!([1, 2])]);
    assert_means(
        &read_as("datafusion", repeated).unwrap(),
        "SELECT a, c, grouping(a, c), count(*) FROM u GROUP BY a, ROLLUP (c)",
    );
}

#[test]
fn only_datafusions_mark_is_never_null() {
    let equal =
        json!({"scalarFunction": {"arguments": [{"value": column(0)}, {"value": column(2)}]}});
    let join = json!({"join": {"left": scan_u(), "right": scan_u(), "expression": equal, "type": "JOIN_TYPE_LEFT_MARK"}});
    assert_means(&read_as("", join.clone()).unwrap(), "SELECT *, a IN (SELECT a FROM u) FROM u");
    assert_means(&read_as("datafusion", join).unwrap(), "SELECT *, a IS NOT NULL FROM u");
}

#[test]
fn fields_of_other_versions_are_not_dropped() {
    let old = json!({"aggregate": {"input": scan_u(), "groupings": [{"groupingExpressions": [column(0)]}]}});
    assert!(read_as("", old).unwrap_err().to_string().contains("`groupingExpressions`"));

    // The packed `expression_references` of a grouping set become a field that is not known.
    let mut bytes = to_bytes(&bind("SELECT DISTINCT a FROM u")).unwrap();
    let grouping = bytes.windows(5).position(|field| field == [0x1a, 3, 0x12, 1, 0]).unwrap();
    bytes[grouping + 2] = 0x0a;
    assert!(read(&bytes, &schema()).unwrap_err().to_string().contains("4.3.1"));
}

#[test]
fn what_is_inexact_is_refused_by_name() {
    for (query, name) in [
        ("SELECT * FROM t, LATERAL (SELECT c FROM u WHERE c = b) x", "lateral join"),
        ("SELECT sum(a) OVER (ORDER BY a GROUPS 1 PRECEDING) FROM t", "GROUPS"),
        ("WITH w AS (SELECT random() r) SELECT * FROM w x, w y", "volatile"),
    ] {
        let error = to_bytes(&bind(query)).unwrap_err();
        assert!(matches!(&error, Error::Unsupported(what, _) if what.contains(name)), "{error}");
    }
    let error = read_as("", json!({"expand": {"input": scan_u()}})).unwrap_err();
    assert_eq!(error.to_string(), "unsupported: the Substrait relation `expand`");
}

#[test]
fn damaged_plans_never_panic() {
    let (schema, mut random) = (schema(), fastrand::Rng::with_seed(1));
    for query in ROUND_TRIPS {
        let bytes = to_bytes(&bind(query)).unwrap();
        for _ in 0..150 {
            let mut damaged = bytes.clone();
            damaged[random.usize(..bytes.len())] = random.u8(..64);
            if let Ok(plan) = read(&damaged, &schema) {
                plan.validate().unwrap_or_else(|error| panic!("{plan}: {error}"));
            }
        }
    }
    let cycle = json!({"reference": {}});
    assert!(matches!(read_as("", cycle), Err(Error::Limit(..))));
    for deep in [b"{\"a\":".repeat(100_000), b"\x0b".repeat(100_000)] {
        assert!(matches!(read(&deep, &schema), Err(Error::Limit(..))));
    }
}
