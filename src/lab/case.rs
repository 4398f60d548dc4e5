//! One item of a workload, and what a search makes of it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde_json::{Value, json};

use super::Lab;
use super::report::rounded;
use crate::egraph::Search;
use crate::egraph::job::{Profile, RuleId, lock};
use crate::optimize::{OptimizeOptions, optimize};
use crate::plan::Rel;
use crate::verify::SameOptions;
use crate::verify::prove::prove;

/// A query to optimize, or a pair of queries to prove equivalent.
#[derive(Debug, Clone)]
pub struct Case {
    pub(super) name: String,
    pub(super) left: Rel,
    pub(super) right: Option<Rel>,
}

impl Case {
    /// A query to optimize.
    pub fn query(name: impl Into<String>, plan: Rel) -> Self {
        Self { name: name.into(), left: plan, right: None }
    }

    /// A pair to prove. No counterexample is looked for.
    pub fn pair(name: impl Into<String>, left: Rel, right: Rel) -> Self {
        Self { name: name.into(), left, right: Some(right) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Answer {
    Proved,
    Unproved,
    /// The estimated cost of the best plan.
    Cost(f64),
    /// The search refused the input.
    Error,
}

/// Costs that are closer than this factor differ only by rounding.
const SAME_COST: f64 = 1.0 + 1e-6;

impl Answer {
    pub fn is_worse_than(self, other: Self) -> bool {
        match (self, other) {
            (Self::Cost(own), Self::Cost(other)) => own > other * SAME_COST,
            (Self::Unproved | Self::Error, Self::Proved) | (Self::Error, Self::Cost(_)) => true,
            _ => false,
        }
    }

    /// The logarithm of this cost as a multiple of `other`; 0 unless both are costs.
    pub fn log_ratio(self, other: Self) -> f64 {
        match (self, other) {
            (Self::Cost(own), Self::Cost(other)) => (own.max(1.0) / other.max(1.0)).ln(),
            _ => 0.0,
        }
    }

    pub fn cell(self) -> Value {
        match self {
            Self::Proved => "proved".into(),
            Self::Unproved => "not proved".into(),
            Self::Cost(cost) => rounded(cost).into(),
            Self::Error => "error".into(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Outcome {
    pub answer: Answer,
    pub time: Duration,
    pub profile: Profile,
    /// The rules and steps in the proof or behind the best plan; only when profiling.
    pub used: Vec<String>,
}

impl Outcome {
    pub fn fired(&self, id: RuleId) -> bool {
        self.profile.counts[id.0].fired()
    }
}

pub(super) fn millis(time: Duration) -> f64 {
    rounded(time.as_secs_f64() * 1000.0)
}

/// The geometric mean of the queries' cost ratios, from the sum of their logarithms.
pub(super) fn mean_ratio(log_sum: f64, cases: &[Case]) -> Value {
    let queries = cases.iter().filter(|case| case.right.is_none()).count();
    json!((queries > 0).then(|| rounded((log_sum / queries as f64).exp())))
}

pub(super) fn summary(cases: &[Case], outcomes: &[Outcome]) -> Value {
    let pairs = cases.iter().filter(|case| case.right.is_some()).count();
    let count = |answer| outcomes.iter().filter(|outcome| outcome.answer == answer).count();
    json!({
        "queries": cases.len() - pairs,
        "pairs": pairs,
        "proved": count(Answer::Proved),
        "errors": count(Answer::Error),
        "ms": millis(outcomes.iter().map(|outcome| outcome.time).sum()),
    })
}

impl Lab {
    /// Runs one case. `detailed` also times each rule and records the proof, which is slower.
    pub(super) fn run(&self, case: &Case, search: &Search, detailed: bool) -> Outcome {
        let sink = Arc::new(Mutex::new(Profile::new(search.rules.len(), detailed)));
        let search = Search { sink: Some(sink.clone()), ..search.clone() };
        let start = Instant::now();
        let result = match &case.right {
            Some(right) => {
                let (ignore_order, explain) = (self.ignore_order, detailed);
                let options =
                    SameOptions { search, ignore_order, explain, ..SameOptions::default() };
                prove(&case.left, right, &options).map(|proof| match proof {
                    Ok(proof) => {
                        (Answer::Proved, proof.steps.into_iter().map(|it| it.rule).collect())
                    }
                    Err(_) => (Answer::Unproved, Vec::new()),
                })
            }
            None => optimize(&case.left, &OptimizeOptions { search, ..OptimizeOptions::default() })
                .map(|best| (Answer::Cost(best.cost_after), best.rules)),
        };
        let time = start.elapsed();
        let (answer, used) = result.unwrap_or((Answer::Error, Vec::new()));
        let profile = lock(&sink).clone();
        Outcome { answer, time, profile, used }
    }

    pub(super) fn run_all(&self, cases: &[Case], search: &Search, detailed: bool) -> Vec<Outcome> {
        let progress = self.start(cases.len());
        cases
            .par_iter()
            .map(|case| self.run(case, search, detailed))
            .inspect(|_| progress())
            .collect()
    }
}
