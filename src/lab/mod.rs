//! A laboratory for rule sets: is a rule sound, and what does it do for a workload?
//!
//! Experiments run on rayon's current thread pool. Apart from times, a [`Report`] depends only on
//! the input and the seed.

mod ablate;
mod case;
mod check;
mod compare;
mod export;
mod profile;
mod report;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

pub use ablate::Ablation;
pub use case::Case;
pub use check::Soundness;
pub use export::Export;
pub use report::Report;

use self::report::{Table, row};
use crate::egraph::job::Goal;
use crate::egraph::job::RuleId;
use crate::egraph::job::Step;
use crate::egraph::{Rules, Search};

/// The set that the steps of canonicalization are listed under.
const STEPS: &str = "canonical";

/// The settings that all experiments share.
///
/// ```
/// use isoplan::egraph::Rules;
/// use isoplan::lab::{Lab, Soundness};
///
/// let mut lab = Lab::default();
/// lab.search.rules = Rules::empty();
/// lab.search.rules.add_text("mine", "(format 1) (rule times-zero (* ?x 0) ~> 0)")?;
/// let (worst, report) = lab.check(&["mine".into()])?;
/// assert_eq!(worst, Soundness::Unsound);
/// assert!(report.to_string().contains("NULL"));
/// # Ok::<(), isoplan::Error>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Lab {
    /// The rules, budgets and scheduler under study.
    pub search: Search,
    /// The seed of generated plans and databases.
    pub seed: u64,
    /// On how many generated plans [`check`](Self::check) wants each rule to fire.
    pub plans: usize,
    /// Whether pairs are compared without their final ORDER BY.
    pub ignore_order: bool,
    /// Called with the tasks that are done and their total, as a stage of an experiment advances.
    pub progress: Arc<dyn Fn(usize, usize) + Send + Sync>,
}

impl Default for Lab {
    fn default() -> Self {
        Self {
            search: Search::default(),
            seed: 0,
            plans: 100,
            ignore_order: false,
            progress: Arc::new(|_, _| {}),
        }
    }
}

impl fmt::Debug for Lab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lab")
            .field("search", &self.search)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}

fn set_of(rules: &Rules, id: RuleId) -> &str {
    rules.rule(id).map_or(STEPS, |rule| &rule.set)
}

fn all_of(rules: &Rules) -> impl Iterator<Item = RuleId> + use<> {
    (0..rules.len()).map(RuleId)
}

/// What a report records of a search.
fn describe(search: &Search) -> Value {
    let rules = &search.rules;
    let disabled: Vec<_> =
        all_of(rules).filter(|id| !rules.is_enabled(*id)).map(|id| rules.name(id)).collect();
    json!({
        "isoplan": env!("CARGO_PKG_VERSION"),
        "rules": rules.rules().count(),
        "rules_version": format!("{:016x}", rules.version()),
        "disabled": disabled,
        "scheduler": format!("{:?}", search.scheduler).to_lowercase(),
        "pattern_filter": search.pattern_filter,
        "ineffective_filter": search.ineffective_filter,
        "max_iterations": search.budget.iterations,
        "max_nodes": search.budget.nodes,
        "timeout_ms": search.timeout.map(|timeout| timeout.as_millis() as u64),
    })
}

impl Lab {
    /// Every step and rule, with why it holds.
    pub fn list(&self) -> Report {
        let rules = &self.search.rules;
        let describe = |id: RuleId| {
            let (name, set, enabled) = (rules.name(id), set_of(rules, id), rules.is_enabled(id));
            let Some(rule) = rules.rule(id) else {
                return row![
                    name,
                    set,
                    "step",
                    "both",
                    enabled,
                    Value::Null,
                    Step::ALL[id.0].why()
                ];
            };
            let kind = if rule.scalar_head().is_some() { "scalar" } else { "relational" };
            let job = match rule.only_for {
                Some(Goal::Optimize) => "optimize",
                Some(Goal::Engine) => "engine",
                Some(Goal::Views) => "views",
                Some(Goal::Prove) => "prove",
                None => {
                    if rule.assumes_errors {
                        "prove"
                    } else {
                        "both"
                    }
                }
            };
            row![
                name,
                set,
                kind,
                job,
                enabled,
                format!("{}:{}", rule.file, rule.origin.line),
                rule.why
            ]
        };
        let columns = ["name", "set", "kind", "for", "enabled", "source", "why"];
        let summary = json!({"rules": rules.rules().count(), "steps": Step::ALL.len()});
        Report::new(
            "list",
            json!({}),
            summary,
            vec![Table::new("rules", &columns, all_of(rules).map(describe))],
        )
    }

    fn enabled(&self) -> Vec<RuleId> {
        all_of(&self.search.rules).filter(|id| self.search.rules.is_enabled(*id)).collect()
    }

    fn configuration(&self) -> Value {
        let mut configuration = describe(&self.search);
        configuration["ignore_order"] = self.ignore_order.into();
        configuration
    }

    /// Begins a stage of so many tasks. Call the result when one is done.
    fn start(&self, total: usize) -> impl Fn() + Sync + '_ {
        let done = AtomicUsize::new(0);
        (self.progress)(0, total);
        move || (self.progress)(done.fetch_add(1, Ordering::Relaxed) + 1, total)
    }
}
