use super::*;
use crate::egraph::Scheduler;
use crate::optimize::{OptimizeOptions, optimize};

/// `down` turns a limit of 9 into 8, and `again` one of 8 into 7; `ever` never comes to an end.
const RULES: &str = "
    (set first) (rule down (limit ?o 0 9 ?c ?r) ~> (limit ?o 0 8 ?c ?r))
    (set second) (rule again (limit ?o 0 8 ?c ?r) ~> (limit ?o 0 7 ?c ?r))
    (set endless) (rule ever (limit ?o ?skip 5 ?c ?r) => (limit ?o (+ ?skip 1) 5 ?c ?r))";

fn scheduled(phases: &str) -> Search {
    only(&format!("(schedule {phases}) {RULES}"))
}

#[test]
fn phases_run_their_sets_in_order() {
    for scheduler in [Scheduler::Pruning, Scheduler::Simple, Scheduler::Backoff] {
        for (phases, reaches) in [
            ("(phase a (sets first)) (phase b (sets second))", true),
            ("(phase a (sets second)) (phase b (sets first))", false),
            ("(phase a (sets second)) (phase rest)", true),
            ("(phase a (sets first)) (phase b (sets second) (for optimize))", false),
            ("(phase a (sets first) (for optimize))", true),
        ] {
            let search = Search { scheduler, ..scheduled(phases) };
            let proved = proves(&search, "SELECT a FROM t LIMIT 9", "SELECT a FROM t LIMIT 7");
            assert_eq!(proved, reaches, "{phases}");
        }
    }
}

#[test]
fn a_phase_ends_at_its_own_budget_or_that_of_the_search() {
    let run = |search: &Search| {
        let query = "(SELECT a FROM t LIMIT 5) UNION ALL (SELECT b FROM t LIMIT 9)";
        let (graph, stop) = saturate(search, Goal::Optimize, query);
        (firings(&graph, "ever"), firings(&graph, "down"), stop)
    };
    let mut search = scheduled("(phase a (sets endless) (iterations 3)) (phase b (sets first))");
    assert_eq!(run(&search), (3, 1, Stop::IterationLimit));
    search.budget.iterations = 2;
    assert_eq!(run(&search), (2, 0, Stop::IterationLimit));

    let mut search = scheduled("(phase a (sets endless) (nodes 10)) (phase b (sets first))");
    assert!(matches!(run(&search), (2..=11, 1, Stop::NodeLimit)), "{:?}", run(&search));
    search.budget.nodes = 4;
    assert!(matches!(run(&search), (1..=5, 0, Stop::NodeLimit)), "{:?}", run(&search));
}

#[test]
fn the_pruning_filters_change_no_result_on_the_examples() {
    let outcome = |search: &Search, query: &str| {
        let options = OptimizeOptions { search: search.clone(), ..OptimizeOptions::default() };
        let plan = optimize(&bind(query), &options).unwrap().plan;
        let written = sql::write(&plan, Dialect::Generic).unwrap();
        (proves(search, query, &written), written)
    };
    let rules = Rules::builtin();
    for (_, rule) in rules.rules().filter(|(_, rule)| rule.schema.is_none()) {
        for query in rule.examples.iter().chain(&rule.stopped) {
            let expected = outcome(&Search::default(), query);
            for (pattern_filter, ineffective_filter) in [(false, true), (true, false)] {
                let search = Search { pattern_filter, ineffective_filter, ..Search::default() };
                assert_eq!(outcome(&search, query), expected, "{query}");
            }
        }
    }
}
