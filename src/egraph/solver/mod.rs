//! Reasoning about one row: what is known of it, the values that its terms can take, and their
//! simplest form. It sees a relation only through its facts, and rules only through [`ScalarRules`].

mod decide;
mod domain;
mod known;
mod linear;
mod logic;
mod moments;
mod polynomial;
mod simplify;

use std::rc::Rc;

use self::known::Known;
use crate::egraph::ir::{Class, Facts, Term, Terms};
use crate::egraph::job::{Job, RuleId, Step};

pub(crate) use domain::{Domain, Order, Truths};
pub(crate) use simplify::LONGEST_CHAIN;

/// How much of a term's value its reader can see.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    Value,
    /// Only whether it is TRUE, as in WHERE.
    Truth,
}

/// Where the facts of inputs come from.
pub(crate) trait Relations {
    fn facts(&self, class: Class) -> &Rc<Facts>;
}

/// Rewrites of terms that the solver tries besides its own.
pub(crate) trait ScalarRules {
    /// What the first rule that matches makes of a term whose operands are simplified.
    fn rewrite(&self, solver: &mut Solver, term: Term, reading: Reading) -> Option<Term>;

    /// The same for a term that can fail. Only the rules that name a function are written with that in mind.
    fn rewrite_pinned(&self, solver: &mut Solver, term: Term, reading: Reading) -> Option<Term>;
}

/// A scope of knowledge. A new one knows nothing, and is cheap to make.
pub(crate) struct Solver<'a> {
    pub terms: &'a Terms,
    pub job: &'a Job,
    rules: &'a dyn ScalarRules,
    pub known: Known,
}

impl<'a> Solver<'a> {
    pub fn new(terms: &'a Terms, job: &'a Job, rules: &'a dyn ScalarRules) -> Self {
        Self { terms, job, rules, known: Known::default() }
    }

    /// Another that knows nothing.
    pub fn fresh(&self) -> Self {
        Self::new(self.terms, self.job, self.rules)
    }

    /// Runs a step on a term, unless it is disabled, and records what it did.
    fn term_step(
        &mut self,
        step: Step,
        term: Term,
        f: fn(&mut Self, Term) -> Option<Term>,
    ) -> Option<Term> {
        self.job.is_active(step).then_some(())?;
        self.job.count(step).searches += 1;
        let new = f(self, term).filter(|&new| new != term)?;
        self.record_term(step.into(), term, new);
        Some(new)
    }

    pub fn record_term(&self, rule: RuleId, before: Term, after: Term) {
        self.job.count(rule).matches += 1;
        if let (Some(steps), false) = (&mut *self.job.term_steps.borrow_mut(), self.known.deciding)
        {
            steps.push((rule, before, after));
        }
    }
}
