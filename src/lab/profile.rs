//! Where a workload's search spends its work.

use super::case::{Outcome, millis, summary};
use super::report::{ChartKind, Table, row};
use super::{Case, Lab, Report, set_of};
use crate::egraph::job::{Counts, RuleId};

impl Lab {
    /// The work that each rule and step does on `cases`, and how the e-graphs grow.
    pub fn profile(&self, cases: &[Case]) -> Report {
        let outcomes = self.run_all(cases, &self.search, true);
        let tables = vec![self.work(&outcomes), growth(&outcomes)];
        Report::new("profile", self.configuration(), summary(cases, &outcomes), tables)
    }

    fn work(&self, outcomes: &[Outcome]) -> Table {
        let rules = &self.search.rules;
        let row = |id: RuleId| {
            let mut sum = Counts::default();
            outcomes.iter().for_each(|outcome| sum += outcome.profile.counts[id.0]);
            let name = rules.name(id);
            let fired = outcomes.iter().filter(|outcome| outcome.fired(id)).count();
            let used =
                outcomes.iter().filter(|outcome| outcome.used.iter().any(|it| it == name)).count();
            let Counts { searches, skipped_by_bits, skipped_as_ineffective, matches, unions, time } =
                sum;
            row![
                name,
                set_of(rules, id),
                searches,
                skipped_by_bits,
                skipped_as_ineffective,
                matches,
                unions,
                millis(time),
                fired,
                used
            ]
        };
        let columns = [
            "rule",
            "set",
            "searches",
            "skipped_by_bits",
            "skipped_as_ineffective",
            "matches",
            "unions",
            "ms",
            "fired_in",
            "used_in",
        ];
        Table::new("rules", &columns, self.enabled().into_iter().map(row))
            .chart("Milliseconds", ChartKind::Bars, &["ms"])
            .chart("Cases whose proof or best plan uses it", ChartKind::Bars, &["used_in"])
            .chart(
                "Places",
                ChartKind::Bars,
                &["searches", "skipped_by_bits", "skipped_as_ineffective"],
            )
            .chart("Matches", ChartKind::Bars, &["matches"])
    }
}

/// The sizes of all e-graphs together. One whose search has ended keeps its last size.
fn growth(outcomes: &[Outcome]) -> Table {
    let histories = || outcomes.iter().map(|outcome| &outcome.profile.growth);
    let row = |iteration: usize| {
        let sizes = || histories().filter_map(|history| history.get(iteration).or(history.last()));
        let running = histories().filter(|history| iteration + 1 < history.len()).count();
        row![
            iteration,
            running,
            sizes().map(|size| size.0).sum::<usize>(),
            sizes().map(|size| size.1).sum::<usize>()
        ]
    };
    let rows = (0..histories().map(Vec::len).max().unwrap_or(0)).map(row);
    Table::new("growth", &["iteration", "still_running", "nodes", "classes"], rows)
        .chart("Size of all e-graphs", ChartKind::Lines, &["nodes", "classes"])
        .chart("Searches that go on", ChartKind::Lines, &["still_running"])
}
