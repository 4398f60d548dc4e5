//! The scheduler's two filters save work and change no result.

use isoplan::egraph::Search;
use isoplan::optimize::{OptimizeOptions, optimize};
use isoplan::sql::{self, Dialect};
use isoplan::verify::{SameOptions, same};

use crate::corpus::{Corpus, SETS, WORKLOADS};

/// CI takes every case, and other runs a sample.
fn stride() -> usize {
    if std::env::var_os("CI").is_some() { 1 } else { 8 }
}

fn assert_unchanged(id: &str, outcome: impl Fn(Search) -> String) {
    let expected = outcome(Search::default());
    for filters in [(false, true), (true, false)] {
        let mut search = Search::default();
        (search.pattern_filter, search.ineffective_filter) = filters;
        assert_eq!(outcome(search), expected, "{id} with the filters {filters:?}");
    }
}

#[test]
fn no_filter_changes_a_verdict() {
    let Some(corpus) = Corpus::find() else { return };
    for pair in SETS.iter().flat_map(|set| corpus.pairs(set)).step_by(stride()) {
        let bind = |query| sql::bind(query, &*pair.schema, Dialect::Generic);
        let (Ok(left), Ok(right)) = (bind(&pair.left), bind(&pair.right)) else { continue };
        assert_unchanged(&pair.id, |search| {
            let mut options = SameOptions::default();
            (options.search, options.refute, options.ignore_order) = (search, false, true);
            format!("{:?}", same(&left, &right, &*pair.schema, &options).map(|it| it.verdict))
        });
    }
}

#[test]
fn no_filter_changes_an_optimized_query() {
    let Some(corpus) = Corpus::find() else { return };
    for (schema, queries) in WORKLOADS.map(|name| corpus.workload(name)) {
        for (id, query) in queries.iter().step_by(stride()) {
            let plan = sql::bind(query, &schema, Dialect::Generic).unwrap();
            assert_unchanged(id, |search| {
                let mut options = OptimizeOptions::default();
                options.search = search;
                sql::write(&optimize(&plan, &options).unwrap().plan, Dialect::Generic).unwrap()
            });
        }
    }
}
