use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::super::matcher::Firing;
use super::super::{
    ast::Form,
    value::{Val, constant},
};
use super::*;
use crate::egraph::canon::Canon;
use crate::egraph::ir::Class;
use crate::plan::Value;

const READS_ONLY: &str = "
    (fact (reads-only (scan ?table _) ?tables) (if (member ?table ?tables)))
    (fact (reads-only (inputs ?all) ?tables) (if (all ?r ?all (reads-only ?r ?tables))))";

/// Asks for a fact of a class; a list of table names is its other operand, if there are any.
fn ask(space: &mut Space, fact: &str, class: Class, tables: &[&str]) -> bool {
    let rules = space.search.rules.clone();
    let Some(Form::Fact(fact)) = rules.0.form(fact, &[]) else { panic!("no fact {fact}") };
    let mut values = vec![Val::from(space.graph.read(class, Vec::new()).body)];
    let names =
        tables.iter().map(|&name| constant(&space.graph.terms, &Value::String(name.into())));
    values.extend((!tables.is_empty()).then(|| names.collect::<Val>()));
    Canon::with(&mut space.graph, |canon| {
        let solver = &mut canon.solver();
        Firing { canon: Some(canon), ..Firing::new(solver, &rules.0, 0) }
            .ask(fact, &values)
            .unwrap()
    })
}

fn optimizing(search: &Search) -> Space {
    Space::optimizing(search, search.meter())
}

fn encode(space: &mut Space, query: &str) -> Class {
    space.encode(&bind(query), true).unwrap().class
}

#[test]
fn a_recursive_fact_sees_every_input_and_subquery() {
    let space = &mut optimizing(&only(READS_ONLY));
    let class = encode(
        space,
        "SELECT a, (SELECT p FROM v WHERE q = a) FROM (SELECT a FROM t UNION SELECT x FROM u) AS s",
    );
    assert!(!ask(space, "reads-only", class, &["t", "u"]));
    assert!(!ask(space, "reads-only", class, &["t", "v"]));
    assert!(ask(space, "reads-only", class, &["v", "u", "t"]));
    let opaque = encode(space, "SELECT random() FROM u");
    assert!(!ask(space, "reads-only", opaque, &["t"]));
}

#[test]
fn a_merge_below_makes_a_fact_derivable_above_and_cycles_derive_nothing() {
    let space = &mut optimizing(&only(READS_ONLY));
    let query = "SELECT count(*) FROM (SELECT * FROM u LIMIT 9) AS s WHERE x + y + z > id";
    let (top, limited) = (encode(space, query), encode(space, "SELECT * FROM u LIMIT 9"));
    let (u, other) = (encode(space, "SELECT * FROM u"), encode(space, "SELECT id, a, b, c FROM t"));
    space.graph.0.union(limited.into(), u.into());
    assert!(!ask(space, "reads-only", top, &["t"]));
    space.graph.0.union(u.into(), other.into());
    assert!(ask(space, "reads-only", top, &["t"]));
    assert!(!ask(space, "reads-only", top, &["v"]));
}

#[test]
fn a_failure_that_counted_on_an_unfinished_goal_is_forgotten() {
    // `b` first fails because `a` is unfinished, and holds once `a` does.
    let search = only(
        "(fact (a ?r) (if (b ?r))) (fact (a (scan _ _))) (fact (b ?r) (if (a ?r)))
         (fact (both ?r) (if (a ?r)) (if (b ?r)))",
    );
    let space = &mut optimizing(&search);
    let (table, other) = (encode(space, "SELECT * FROM u"), encode(space, "SELECT x FROM u"));
    assert!(ask(space, "both", table, &[]));
    assert!(!ask(space, "both", other, &[]));
}

#[test]
fn answers_are_kept_and_nothing_is_derived_unasked() {
    let (calls, mut rules) = (Arc::new(AtomicUsize::new(0)), Rules::empty());
    let counter = calls.clone();
    let test = move |table: &crate::plan::Table, _: &[crate::egraph::Operand]| {
        counter.fetch_add(1, Ordering::Relaxed);
        table.qualified_name() == "t"
    };
    rules.add_fact("ours", 0, test).unwrap();
    let search = with_text(rules, "(fact (ours (inputs ?all)) (if (all ?r ?all (ours ?r))))");
    let (mut space, _) = saturate(&search, Goal::Optimize, "SELECT a FROM t, u");
    assert_eq!(calls.load(Ordering::Relaxed), 0);
    for (query, holds) in [("SELECT a FROM t, u", false), ("SELECT sum(b) FROM t", true)].repeat(2)
    {
        let class = encode(&mut space, query);
        assert_eq!(ask(&mut space, "ours", class, &[]), holds);
    }
    assert_eq!(calls.load(Ordering::Relaxed), 2);
}

#[test]
fn a_new_fact_lapses_the_mark_of_a_rule_far_above() {
    // `probe` is tried first and does nothing. Then `swap` lets the fact hold three levels below it.
    let mut search = only(&format!(
        "{READS_ONLY}
         (rule probe (limit _ 0 7 ?outputs ?r) (if (reads-only ?r (list \"t\"))) => (select ?outputs ?r))
         (rule swap (union ?names ?branches)
           (choose ?branch ?branches) (if (reads-only ?branch (list \"t\")))
           => (select (each ?name ?names (as ?name ?name)) ?branch))"
    ));
    let query = "SELECT n FROM (SELECT count(*) AS n FROM (SELECT a FROM t UNION ALL SELECT x FROM u) \
                 AS s GROUP BY a) AS g GROUP BY n LIMIT 7";
    for filter in [true, false] {
        search.ineffective_filter = filter;
        assert!(firings(&saturate(&search, Goal::Optimize, query).0, "probe") > 0);
    }
    search.rules.disable("swap").unwrap();
    assert_eq!(firings(&saturate(&search, Goal::Optimize, query).0, "probe"), 0);
}

#[test]
fn built_in_facts_prove_what_nothing_else_does() {
    let mut without = Search::default();
    without.rules.disable("facts").unwrap();
    let greatest =
        "SELECT m FROM (SELECT max(a) AS m FROM t, u WHERE x = c GROUP BY b) AS g WHERE m";
    let first = "SELECT a FROM (SELECT a FROM t ORDER BY id LIMIT 3) AS s WHERE";
    for (left, right) in [
        (format!("{greatest} IN (SELECT a FROM t)"), format!("{greatest} IS NOT NULL")),
        (
            format!("{first} NOT EXISTS (SELECT 1 FROM t WHERE a = s.a)"),
            format!("{first} a IS NULL"),
        ),
    ] {
        assert!(proves(&Search::default(), &left, &right), "{left}");
        assert!(!proves(&without, &left, &right), "{left}");
        assert!(!proves(
            &Search::default(),
            &left.replacen("max(a)", "sum(a)", 1).replace("a = s", "b = s"),
            &right
        ));
    }
    let rollup =
        "SELECT x FROM u WHERE EXISTS (SELECT count(*) FROM t WHERE b = y GROUP BY ROLLUP (a))";
    let (space, _) = saturate(&Search::default(), Goal::Optimize, rollup);
    assert!(firings(&space, "exists-with-certain-row") > 0);
}

#[test]
fn names_from_rust_must_be_new_words() {
    let mut rules = Rules::builtin();
    rules.add_helper("mine", 0, |_| Some(Value::integer(1 << 40))).unwrap();
    assert_ne!(rules.version(), Rules::builtin().version());
    for name in ["mine", "filter", "upper", "has-row", "two words", "?x", ""] {
        assert!(rules.add_helper(name, 0, |_| None).is_err(), "{name}");
        assert!(rules.add_fact(name, 0, |_, _| true).is_err(), "{name}");
    }
    let search = with_text(rules, "(rule r (length _) ~> (mine))");
    assert!(proves(&search, "SELECT length(s) FROM t", "SELECT 1099511627776 FROM t"));
}
