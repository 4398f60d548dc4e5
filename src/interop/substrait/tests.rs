use serde_json::{Value as Json, json};

use super::functions::STANDARD_URN;
use super::{read, to_bytes, to_json};
use crate::interop::testing::{ROUND_TRIPS, assert_means, bind, schema};
use crate::plan::{Rel, RexKind};
use crate::tree::TreeNode;
use crate::verify::{SameOptions, Verdict, same};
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

/// Reads a projection of one call, of the function with this URN and compound name.
fn read_call(urn: &str, name: &str, mut call: Json, operands: &[Json]) -> Rel {
    call["arguments"] = operands.iter().map(|operand| json!({"value": operand})).collect();
    let project = json!({
        "common": {"emit": {"outputMapping": [2]}},
        "input": scan_u(),
        "expressions": [{"scalarFunction": call}],
    });
    let plan = json!({
        "extensionUrns": [{"extensionUrnAnchor": 1, "urn": urn.replace('*', STANDARD_URN)}],
        "extensions": [{"extensionFunction": {"extensionUrnReference": 1, "name": name}}],
        "relations": [{"rel": {"project": project}}],
    });
    read(plan.to_string().as_bytes(), &schema()).unwrap()
}

fn literal(value: Json) -> Json {
    json!({"literal": value})
}

fn with_option(name: &str, preference: &[&str]) -> Json {
    json!({"options": [{"name": name, "preference": preference}]})
}

#[test]
fn functions_have_the_standards_meaning() {
    let (a, one) = (column(0), literal(json!({"i32": 1})));
    let sum = read_call(
        "*arithmetic",
        "add:i32_i32",
        with_option("OVERFLOW", &["error"]),
        &[a.clone(), one.clone()],
    );
    assert_means(&sum, "SELECT a + 1 FROM u");

    let five = literal(json!({"i32": 5}));
    let between = read_call("*comparison", "between:any_any_any", json!({}), &[five, a, one]);
    assert_means(&between, "SELECT CASE WHEN a IS NOT NULL THEN false END FROM u");

    let texts = [literal(json!({"string": "x"})), literal(json!({"null": {"string": {}}}))];
    for (choice, sql) in [("accept_nulls", "NULL"), ("Ignore_Nulls", "'x'")] {
        let joined =
            read_call("*string", "concat:str", with_option("Null_Handling", &[choice]), &texts);
        assert_means(&joined, &format!("SELECT {sql} FROM u"));
    }
}

#[test]
fn other_functions_are_written_back_and_are_no_sql() {
    let text = literal(json!({"string": "x"}));
    let (whole, texts) = ([column(0), column(0)], [text.clone(), column(0)]);
    let calls: [(_, _, _, &[Json]); 9] = [
        ("extension:acme:functions_arithmetic", "add:i32_i32", json!({}), &whole),
        ("*string", "add:i32_i32", json!({}), &whole),
        ("*arithmetic", "add:i32_u!money", json!({}), &whole),
        ("*arithmetic", "add:i32_i32", with_option("overflow", &["SATURATE", "ERROR"]), &whole),
        ("*arithmetic", "power:i64_i64", json!({}), &[column(1), column(1)]),
        ("*rounding", "round:i32_i32", json!({}), &whole),
        ("*string", "substring:str_i32", json!({}), &texts),
        ("*string", "left:str_i32", json!({}), &texts),
        ("*string", "upper:str", json!({}), &[text]),
    ];
    for (urn, name, call, operands) in calls {
        let plan = read_call(urn, name, call, operands);
        let sql = crate::sql::write(&plan, Default::default());
        assert!(matches!(sql, Err(Error::Unsupported(..))), "{name}: {sql:?}");
        let copy = read(&to_bytes(&plan).unwrap(), &schema()).unwrap();
        let call = |plan: &Rel| {
            let mut calls = plan.preorder().flat_map(Rel::expressions);
            calls.find_map(
                |rex| if let RexKind::Call(op, _) = rex.kind() { Some(*op) } else { None },
            )
        };
        assert_eq!(call(&copy), call(&plan));
    }
}

#[test]
fn copies_are_bounded_by_their_bytes() {
    let long = literal(json!({"string": "x".repeat(1 << 20)}));
    let first = json!({"rel": {"project": {"input": scan_u(), "expressions": [long]}}});
    let doubled = (0..12).map(|at| {
        let earlier = json!({"reference": {"subtreeOrdinal": at}});
        json!({"rel": {"set": {"op": "SET_OP_UNION_ALL", "inputs": [earlier, earlier]}}})
    });
    let root = json!({"root": {"input": {"reference": {"subtreeOrdinal": 12}}}});
    let plan =
        json!({"relations": std::iter::once(first).chain(doubled).chain([root]).collect::<Json>()});
    assert!(matches!(read(plan.to_string().as_bytes(), &schema()), Err(Error::Limit(..))));

    let doubled: String = (1..12)
        .map(|at| format!(", w{at} AS (SELECT * FROM w{0} UNION ALL SELECT * FROM w{0})", at - 1))
        .collect();
    let query =
        format!("WITH w0 AS (SELECT '{}' x){doubled} SELECT * FROM w11", "x".repeat(1 << 20));
    assert!(matches!(to_bytes(&bind(&query)), Err(Error::Limit(..))));
}

#[test]
fn a_filter_keeps_the_order_of_its_input() {
    let key = json!({"expr": column(1), "direction": "SORT_DIRECTION_DESC_NULLS_LAST"});
    let sort = json!({"sort": {"input": scan_u(), "sorts": [key]}});
    let equal =
        json!({"scalarFunction": {"arguments": [{"value": column(0)}, {"value": column(0)}]}});
    let filter = json!({"filter": {"input": sort, "condition": equal}});
    let first = json!({"fetch": {"input": filter, "countExpr": literal(json!({"i64": "1"}))}});
    let query = "SELECT * FROM u WHERE a = a ORDER BY c DESC NULLS LAST";
    for (rel, query) in [(filter, query.to_owned()), (first, format!("{query} LIMIT 1"))] {
        let plan = read_as("", rel).unwrap();
        let answer = same(&plan, &bind(&query), &schema(), &SameOptions::default()).unwrap();
        assert!(matches!(answer.verdict, Verdict::Equivalent(_)), "{query}");
    }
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
    assert!(read_as("", old).unwrap().to_string().contains("BY ["));
    let unknown = json!({"aggregate": {"input": scan_u(), "groupings": [{"keys": [column(0)]}]}});
    assert!(read_as("", unknown).unwrap_err().to_string().contains("`keys`"));

    // The packed `expression_references` of a grouping set become a field that is not known.
    let mut bytes = to_bytes(&bind("SELECT DISTINCT a FROM u")).unwrap();
    let grouping = bytes.windows(5).position(|field| field == [0x1a, 3, 0x12, 1, 0]).unwrap();
    bytes[grouping + 2] = 0x1a;
    assert!(read(&bytes, &schema()).unwrap_err().to_string().contains("4.3.3"));
}

#[test]
fn what_is_inexact_is_refused_by_name() {
    for (query, name) in [
        ("SELECT * FROM t, LATERAL (SELECT c FROM u WHERE c = b) x", "lateral join"),
        ("SELECT sum(a) OVER (ORDER BY a GROUPS 1 PRECEDING) FROM t", "GROUPS"),
        ("SELECT sum(a) OVER (ORDER BY a RANGE 1 PRECEDING) FROM t", "RANGE"),
        ("SELECT initcap(s) FROM t", "initcap"),
        ("WITH w AS (SELECT random() r) SELECT * FROM w x, w y", "volatile"),
    ] {
        let error = to_bytes(&bind(query)).unwrap_err();
        assert!(matches!(&error, Error::Unsupported(what, _) if what.contains(name)), "{error}");
    }
    assert!(to_bytes(&bind("SELECT md5(s) FROM t")).is_ok());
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
