//! What a workload loses without a rule.
//!
//! A case on which a rule never fired cannot change when the rule is left out, so only the others
//! are run again.

use indexmap::IndexMap;
use rayon::prelude::*;
use serde_json::Value;

use super::case::{Answer, Outcome, mean_ratio, millis, summary};
use super::report::{ChartKind, Table, rounded, row};
use super::{Case, Lab, Report, set_of};
use crate::egraph::Search;
use crate::egraph::job::RuleId;

/// How many of the cases that get worse a row names.
const NAMED: usize = 3;

/// What to leave out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ablation {
    /// Whole sets, in place of single rules and steps.
    pub by_set: bool,
    /// Also drop one after another for good, as long as no proof is lost and no plan costs more.
    pub minimize: bool,
}

/// Rules that are left out together.
type Unit<'a> = (&'a str, Vec<RuleId>);

/// The outcomes of the cases that were run again, each with its position.
type Reruns = Vec<(usize, Outcome)>;

fn without(search: &Search, ids: &[RuleId]) -> Search {
    let mut search = search.clone();
    ids.iter().for_each(|id| search.rules.set_enabled(*id, false));
    search
}

impl Lab {
    /// Leaves out each rule, step or set in turn.
    pub fn ablate(&self, cases: &[Case], ablation: Ablation) -> Report {
        let rules = &self.search.rules;
        let mut units: IndexMap<&str, Vec<RuleId>> = IndexMap::new();
        for id in self.enabled() {
            units
                .entry(if ablation.by_set { set_of(rules, id) } else { rules.name(id) })
                .or_default()
                .push(id);
        }
        let units: Vec<Unit> = units.into_iter().collect();
        let base = self.run_all(cases, &self.search, false);
        let progress = self.start(units.len());
        let effect = |(name, ids): &Unit| {
            let reruns = self.rerun(cases, &base, &without(&self.search, ids), ids);
            progress();
            effect(name, cases, &base, &reruns)
        };
        let mut rows: Vec<Vec<Value>> = units.par_iter().map(effect).collect();
        let mut columns = vec![
            "left_out",
            "fired_in",
            "proofs_lost",
            "proofs_gained",
            "dearer_plans",
            "cheaper_plans",
            "cost_ratio",
            "ms_change",
            "worse",
        ];
        let mut summary = summary(cases, &base);
        summary["never_fired"] = rows.iter().filter(|row| row[1] == 0).count().into();
        if ablation.minimize {
            let needed = self.minimize(cases, &base, &units);
            summary["kept"] = needed.iter().filter(|needed| **needed).count().into();
            columns.insert(1, "kept");
            rows.iter_mut().zip(needed).for_each(|(row, needed)| row.insert(1, needed.into()));
        }
        let table = Table::new("rules", &columns, rows)
            .chart(
                "Cases that get worse without it",
                ChartKind::Bars,
                &["proofs_lost", "dearer_plans"],
            )
            .chart("Cases in which it fires", ChartKind::Bars, &["fired_in"]);
        let mut configuration = self.configuration();
        configuration["by_set"] = ablation.by_set.into();
        Report::new("ablate", configuration, summary, vec![table])
    }

    /// Runs `search` on the cases in which one of `ids` fired before.
    fn rerun(&self, cases: &[Case], before: &[Outcome], search: &Search, ids: &[RuleId]) -> Reruns {
        let affected = (0..cases.len())
            .into_par_iter()
            .filter(|at| ids.iter().any(|id| before[*at].fired(*id)));
        affected.map(|at| (at, self.run(&cases[at], search, false))).collect()
    }

    /// For each unit, whether it stays in a set from which none can be dropped. The rarely used go
    /// first, since a common rule is likelier to stand in for them than the other way round.
    fn minimize(&self, cases: &[Case], base: &[Outcome], units: &[Unit]) -> Vec<bool> {
        let (mut search, mut current) = (self.search.clone(), base.to_vec());
        let mut order: Vec<usize> = (0..units.len()).collect();
        order.sort_by_cached_key(|at| {
            base.iter().filter(|it| units[*at].1.iter().any(|id| it.fired(*id))).count()
        });
        loop {
            let (progress, before) = (self.start(order.len()), order.len());
            order.retain(|at| {
                let fewer = without(&search, &units[*at].1);
                let reruns = self.rerun(cases, &current, &fewer, &units[*at].1);
                let needed =
                    reruns.iter().any(|(case, it)| it.answer.is_worse_than(base[*case].answer));
                if !needed {
                    search = fewer;
                    reruns.into_iter().for_each(|(case, outcome)| current[case] = outcome);
                }
                progress();
                needed
            });
            if order.len() == before {
                return (0..units.len()).map(|at| order.contains(&at)).collect();
            }
        }
    }
}

fn effect(name: &str, cases: &[Case], base: &[Outcome], reruns: &Reruns) -> Vec<Value> {
    let changes = || reruns.iter().map(|(at, now)| (&cases[*at], base[*at].answer, now.answer));
    let worse = || changes().filter(|(_, was, now)| now.is_worse_than(*was));
    let better = || changes().filter(|(_, was, now)| was.is_worse_than(*now));
    let lost = worse().filter(|(_, was, _)| *was == Answer::Proved).count();
    let gained = better().filter(|(_, _, now)| *now == Answer::Proved).count();
    let ratio = mean_ratio(changes().map(|(_, was, now)| now.log_ratio(was)).sum(), cases);
    let time: f64 = reruns.iter().map(|(at, now)| millis(now.time) - millis(base[*at].time)).sum();
    let named: Vec<&str> = worse().take(NAMED).map(|(case, ..)| &*case.name).collect();
    row![
        name,
        reruns.len(),
        lost,
        gained,
        worse().count() - lost,
        better().count() - gained,
        ratio,
        rounded(time),
        named
    ]
}
