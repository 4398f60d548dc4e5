//! Rules that are wrong in every way must leave a search that ends, with a plan that is valid.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::super::BUILTIN;
use super::super::syntax::{self, Sexp, Shape};
use super::*;
use crate::optimize::{OptimizeOptions, optimize};

/// Optimizes a query, and tries a proof with its steps.
fn run(search: &Search, query: &str) -> Result<(), String> {
    let (plan, mut search) = (bind(query), search.clone());
    (search.budget.iterations, search.budget.nodes, search.budget.work) = (4, 60, 100_000);
    let both = || {
        let options = OptimizeOptions { search: search.clone(), ..OptimizeOptions::default() };
        optimize(&plan, &options)?.plan.validate()?;
        let options =
            SameOptions { search, refute: false, explain: true, ..SameOptions::default() };
        same(&plan, &bind("SELECT p FROM v"), &*SCHEMA, &options).map(drop)
    };
    let outcome = catch_unwind(AssertUnwindSafe(both)).map_err(|_| "a panic".to_owned())?;
    outcome.map_err(|error| error.to_string())
}

#[test]
fn ill_typed_and_endless_rules_do_no_harm() {
    let scalar =
        "SELECT abs(a), sum(b) FROM t WHERE upper(s) LIKE '%a_' AND c IN (1, 3) AND f GROUP BY a";
    let joined = "SELECT a, y, q FROM t LEFT JOIN u ON x = a LEFT JOIN v ON p = y WHERE b > 0 \
                  AND NOT EXISTS (SELECT 1 FROM v WHERE p = c)";
    let sets = "SELECT a, b FROM t UNION ALL SELECT x, y FROM u ORDER BY 1 LIMIT 3";
    let cases = [
        (scalar, "(rule r (like ?xs...) ~> (not ?xs...))"),
        (scalar, "(rule r (like ?x ?xs...) ~> (filtered ?x ?xs...))"),
        (scalar, "(rule r (within ?xs...) ~> (within ?xs... ?xs...))"),
        (scalar, "(rule r (@ ?call (like ?x _ _)) ~> (with-operands ?call (list ?x)))"),
        (scalar, "(rule r (within _ ?set) ~> ?set)"),
        (scalar, "(rule r (within ?x ?set) ~> (and (= ?x ?set) ?set (within ?set ?set)))"),
        (scalar, "(rule r (within ?x ?set) ~> (expand (< ?x 1) (list (as ?x ?set))))"),
        (scalar, "(rule r (within ?x _) ~> ?x)"),
        (scalar, "(rule r (abs ?x) ~> (sum ?x))"),
        (scalar, "(rule r (sum ?x) ~> ?x)"),
        (scalar, "(rule r (sum ?x) ~> (max (max ?x)))"),
        (scalar, "(rule r (abs ?x) (let (as ?new _) (fresh ?x)) ~> ?new)"),
        (scalar, "(rule r (abs ?x) ~> (abs (abs ?x)))"),
        (scalar, "(rule r (abs ?x) => (abs (abs ?x)))"),
        (scalar, "(rule r (abs ?x) ~> (abs (coalesce (- ?x 1) ?x)))"),
        (scalar, "(rule r (abs ?x) ~> (sign ?x)) (rule back (sign ?x) ~> (abs ?x))"),
        (scalar, "(rule r (like ?x ?p ?e) ~> (like ?x (|| ?p ?p) ?e))"),
        (scalar, "(rule r (@ ?test (like _ _ ?e)) ~> (within ?test (pattern-set \"%\" ?e)))"),
        (scalar, "(rule r (abs _) ~> (f)) (define (f) (either (f) (f)))"),
        (scalar, "(rule r (abs ?x) ~> (f (list ?x))) (define (f ?l) (f (list ?l ?l)))"),
        (scalar, "(rule r (abs ?x) ~> (f ?x)) (define (f ?x) (f (- ?x ?x)))"),
        (scalar, "(rule r (aggregate ?k ?c ?r) => (aggregate ?c ?k ?r))"),
        (scalar, "(rule r (aggregate ?k ?c ?r) => (aggregate ?k ?c (filter ?c ?r)))"),
        (scalar, "(rule r (aggregate ?k ?c ?r) => (select (list ?k ?c) ?r))"),
        (scalar, "(rule r (aggregate ?k ?c ?r) => (grouping-sets (list) ?k ?c ?r))"),
        (
            joined,
            "(rule r (left (left ?t ?u ?a ?f) ?v ?b ?g) => (left (left ?t ?u (list ?a ?b) ?f) ?v (list ?a ?b) ?g))",
        ),
        (joined, "(rule r (left ?t ?u ?on ?f) => (mark ?t ?u ?on ?f))"),
        (joined, "(rule r (left ?t ?u ?on ?f) => (left ?t ?u ?f ?f))"),
        (joined, "(rule r (left ?t ?u ?on _) => (full (above) ?on ?t ?u))"),
        (joined, "(rule r (filter ?p ?r) => (join ?r ?r))"),
        (joined, "(rule r (filter ?p ?r) => (filter (above) ?r))"),
        (
            joined,
            "(rule r (filter ?p ?r) ~> (filter ?p (limit (list) 1 9 (above) (filter ?p ?r))))",
        ),
        (
            joined,
            "(rule r (filter _ ?r) (if (f ?r 0)) => ?r) (fact (f ?r ?n) (if (f ?r (+ ?n 1))))",
        ),
        (sets, "(rule r (union (list ?first _) ?b) => (union (list ?first) ?b))"),
        (sets, "(rule r (union ?n ?b) ~> (union ?n (list ?b ?b)))"),
        (sets, "(rule r (union ?n ?b) => (union (list ?n ?n) ?b))"),
        (sets, "(rule r (operator ?any) ~> ?any)"),
        (sets, "(rule r (union ?n _) => (union ?n (list)))"),
        (sets, "(rule r (limit ?o ?s ?t ?c ?r) => (limit ?c ?t -1 ?o ?r))"),
        (sets, "(rule r (limit ?o _ _ ?c ?r) => (select ?c (filter ?o ?r)))"),
    ];
    for (query, text) in cases {
        assert_eq!(run(&only(text), query), Ok(()), "{text}");
    }
}

/// The item as text, with the part at `target` replaced.
fn spell(item: &Sexp, target: Option<(&Sexp, &str)>) -> String {
    match (&item.shape, target) {
        (_, Some((old, new))) if std::ptr::eq(item, old) => new.to_owned(),
        (Shape::Word(word), _) => (*word).to_owned(),
        (Shape::Text(text), _) => format!("\"{text}\""),
        (Shape::List(items), _) => {
            format!("({})", items.iter().map(|it| spell(it, target)).collect::<Vec<_>>().join(" "))
        }
    }
}

fn parts<'a, 'b>(item: &'a Sexp<'b>, found: &mut Vec<&'a Sexp<'b>>) {
    match (&item.shape, item.form()) {
        (Shape::Text(_), _) | (_, Some(("example" | "stopped" | "for" | "assumes", _))) => {}
        (Shape::List(items), _) => {
            found.push(item);
            items.iter().for_each(|item| parts(item, found));
        }
        _ => found.push(item),
    }
}

/// Each mutant is a built-in rule with one part replaced by another, run on that rule's examples.
/// `ISOPLAN_MUTANTS` sets how many are tried per rule.
#[test]
fn mutants_of_the_built_in_rules_do_no_harm() {
    let tries = std::env::var("ISOPLAN_MUTANTS").map_or(4, |count| count.parse().unwrap());
    let files: Vec<Vec<Sexp>> = BUILTIN.iter().map(|file| syntax::read(file.1).unwrap()).collect();
    let (mut rng, mut loaded, mut failures) = (fastrand::Rng::with_seed(7), 0, Vec::new());
    for item in files.iter().flatten() {
        let Some(("rule", [name, rest @ ..])) = item.form() else { continue };
        let mut others = Rules::builtin();
        let id = others.0.position(name.word().unwrap()).unwrap();
        let Some(rule) = others.rule(id).filter(|rule| rule.schema.is_none()).cloned() else {
            continue;
        };
        others.set_enabled(id, false);
        let mut all = Vec::new();
        rest.iter().for_each(|item| parts(item, &mut all));
        for _ in 0..tries {
            let (old, new) = (all[rng.usize(..all.len())], all[rng.usize(..all.len())]);
            let new = match rng.u8(..8) {
                0 => String::new(),
                1 => ["null", "true", "0", "\"a\"", "(list)"][rng.usize(..5)].to_owned(),
                _ => spell(new, None),
            };
            let body: Vec<String> = rest.iter().map(|it| spell(it, Some((old, &new)))).collect();
            let (text, mut rules) = (format!("(rule mutant {})", body.join(" ")), others.clone());
            if rules.add_text("mutant", &format!("(format 1) {text}")).is_err() {
                continue;
            }
            loaded += 1;
            let search = Search { rules, ..Search::default() };
            for query in rule.examples.iter().chain(&rule.stopped) {
                failures.extend(run(&search, query).err().map(|why| format!("{why}: {text}")));
            }
        }
    }
    assert!(loaded > 50, "only {loaded} mutants loaded");
    assert!(failures.is_empty(), "of {loaded} mutants:\n{}", failures.join("\n"));
}
