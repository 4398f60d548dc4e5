//! Tests of the rule language.

mod facts;
mod faulty;
mod loader;
mod reference;
mod schedule;

use std::sync::LazyLock;

use super::{EXAMPLE_SCHEMA, Rules};
use crate::egraph::job::Goal;
use crate::egraph::search::Space;
use crate::egraph::{Search, Stop};
use crate::plan::Rel;
use crate::sql::{self, Dialect, Schema};
use crate::verify::{SameOptions, Verdict, same};

static SCHEMA: LazyLock<Schema> =
    LazyLock::new(|| Schema::from_ddl(EXAMPLE_SCHEMA, Dialect::Generic).unwrap());

fn bind(query: &str) -> Rel {
    sql::bind(query, &*SCHEMA, Dialect::Generic).unwrap()
}

fn with_text(mut rules: Rules, text: &str) -> Search {
    rules.add_text("test.rules", &format!("(format 1)\n{text}")).unwrap();
    Search { rules, ..Search::default() }
}

/// A search with only the rules in `text`.
fn only(text: &str) -> Search {
    with_text(Rules::empty(), text)
}

fn proves(search: &Search, left: &str, right: &str) -> bool {
    let options = SameOptions { search: search.clone(), refute: false, ..SameOptions::default() };
    let verdict = same(&bind(left), &bind(right), &*SCHEMA, &options).unwrap().verdict;
    matches!(verdict, Verdict::Equivalent(_))
}

fn saturate(search: &Search, goal: Goal, query: &str) -> (Space, Stop) {
    let mut space = match goal {
        Goal::Optimize | Goal::Views => Space::optimizing(search, search.meter()),
        Goal::Engine => Space::for_engine(search, search.meter()),
        Goal::Prove => Space::proving(search, true),
    };
    let root = space.encode(&bind(query), true).unwrap();
    let stop = space.saturate(&[root.class]);
    (space, stop)
}

fn firings(space: &Space, rule: &str) -> u64 {
    space.graph.job.count(space.search.rules.0.position(rule).unwrap()).matches
}
