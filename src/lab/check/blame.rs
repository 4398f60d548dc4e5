//! From a failed trial to a small counterexample, and to the rules that it needs.

use super::trial::{Refutation, Setting};
use super::{Subject, text_of, vary};
use crate::egraph::job::RuleId;
use crate::lab::all_of;
use crate::plan::Rel;
use crate::refute::Effort;

/// The most plans that shrinking one counterexample tries.
const SHRINK_ATTEMPTS: usize = 100;

/// A trial that failed while the rule `id` was being checked, perhaps through no fault of that rule.
#[derive(Clone)]
pub(super) struct Suspicion {
    pub id: RuleId,
    pub subject: Subject,
    pub setting: Setting,
    pub effort: Effort,
}

pub(super) struct Counterexample {
    /// The rules and steps without any one of which it goes away.
    pub needs: Vec<RuleId>,
    /// The query, unless it is the first of the two that differ; those two; and the database.
    pub texts: [String; 4],
}

impl Suspicion {
    fn refute(&self, plan: &Rel, setting: &Setting) -> Option<Refutation> {
        setting.run(plan, &self.subject.1)?.test(self.id, &*self.subject.1, self.effort).ok()?
    }

    /// Whether the fault goes away without the rule.
    pub fn is_own(&self) -> bool {
        self.refute(&self.subject.0, &self.setting.without(self.id)).is_none()
    }

    /// Drops rules and parts of the plan for as long as the fault remains.
    pub fn shrink(&self) -> Option<Counterexample> {
        let (mut plan, mut setting) = (self.subject.0.clone(), self.setting.clone());
        let mut refutation = self.refute(&plan, &setting)?;
        let ids: Vec<RuleId> = all_of(&setting.search.rules).collect();
        let trial = setting.run(&self.subject.0, &self.subject.1)?;
        ids.iter().filter(|id| !trial.fired(**id)).for_each(|id| setting = setting.without(*id));

        let mut budget = SHRINK_ATTEMPTS;
        loop {
            // The rule that is being checked is the last to be let off.
            for id in ids.iter().rev().filter(|id| **id != self.id).chain([&self.id]) {
                if setting.search.rules.is_enabled(*id)
                    && let Some(found) = self.refute(&plan, &setting.without(*id))
                {
                    (setting, refutation) = (setting.without(*id), found);
                }
            }
            let mut candidates =
                vary::simpler(&plan).into_iter().take(budget).inspect(|_| budget -= 1);
            match candidates.find_map(|smaller| Some((self.refute(&smaller, &setting)?, smaller))) {
                Some(smaller) => (refutation, plan) = smaller,
                None => break,
            }
        }
        let [query, before, after] = [&plan, &refutation.before, &refutation.after].map(text_of);
        let query = if query == before { String::new() } else { query };
        Some(Counterexample {
            needs: ids.into_iter().filter(|id| setting.search.rules.is_enabled(*id)).collect(),
            texts: [query, before, after, refutation.finding.to_string()],
        })
    }
}
