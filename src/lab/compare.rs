//! Two configurations side by side.

use serde_json::json;

use super::case::{Answer, Outcome, mean_ratio, millis};
use super::report::{ChartKind, Table, row};
use super::{Case, Lab, Report, describe};
use crate::egraph::Search;

impl Lab {
    /// Runs `cases` under this lab's search, called A, and under `other`, called B.
    pub fn compare(&self, other: &Search, cases: &[Case]) -> Report {
        let (a, b) = (self.run_all(cases, &self.search, false), self.run_all(cases, other, false));
        let all = || cases.iter().zip(a.iter().zip(&b));
        let side = |name: &str, own: &[Outcome], rival: &[Outcome]| {
            let proved = own.iter().filter(|it| it.answer == Answer::Proved).count();
            let wins =
                own.iter().zip(rival).filter(|(own, rival)| rival.answer.is_worse_than(own.answer));
            let ratio = mean_ratio(
                own.iter().zip(&a).map(|(own, a)| own.answer.log_ratio(a.answer)).sum(),
                cases,
            );
            let searches: u64 =
                own.iter().flat_map(|it| &it.profile.counts).map(|it| it.searches).sum();
            let nodes: usize =
                own.iter().filter_map(|it| it.profile.growth.last()).map(|size| size.0).sum();
            row![
                name,
                proved,
                ratio,
                wins.count(),
                searches,
                nodes,
                millis(own.iter().map(|it| it.time).sum())
            ]
        };
        let columns = ["side", "proved", "cost_ratio", "better_on", "searches", "nodes", "ms"];
        let sides = Table::new("sides", &columns, [side("A", &a, &b), side("B", &b, &a)])
            .chart("Cases on which it is better", ChartKind::Bars, &["better_on"])
            .chart("Milliseconds", ChartKind::Bars, &["ms"])
            .chart("Searches", ChartKind::Bars, &["searches"])
            .chart("E-nodes", ChartKind::Bars, &["nodes"]);
        let differing = all().filter(|(_, (a, b))| {
            a.answer.is_worse_than(b.answer) || b.answer.is_worse_than(a.answer)
        });
        let rows = differing.map(|(case, (a, b))| {
            row![case.name, a.answer.cell(), b.answer.cell(), millis(a.time), millis(b.time)]
        });
        let differences = Table::new("differences", &["case", "a", "b", "a_ms", "b_ms"], rows);

        let mut configuration = self.configuration();
        for (key, value) in describe(other).as_object().into_iter().flatten() {
            if configuration[key] != *value {
                configuration[format!("b_{key}")] = value.clone();
            }
        }
        Report::new(
            "compare",
            configuration,
            json!({"cases": cases.len()}),
            vec![sides, differences],
        )
    }
}
