//! Tries rules on row expressions: directed ones for the solver, undirected ones on a member.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::ast::{Expr, Form, Rule, call_head};
use super::guard::admit_term;
use super::library::Library;
use super::matcher::Firing;
use crate::egraph::canon::Canon;
use crate::egraph::graph::MemberId;
use crate::egraph::ir::{Kind, Term, passed};
use crate::egraph::job::{Entry, RuleId};
use crate::egraph::solver::{Reading, ScalarRules, Solver};
use crate::plan::Op;

/// The budget of undirected scalar rules.
const MOST_EQUAL_ROWS: usize = 500;

/// The directed scalar rules of a library.
pub(crate) struct Directed {
    pub library: Arc<Library>,
    pub pattern_filter: bool,
}

impl ScalarRules for Directed {
    fn rewrite(&self, solver: &mut Solver, term: Term, reading: Reading) -> Option<Term> {
        self.first(solver, term, reading, |_| true)
    }

    fn rewrite_pinned(&self, solver: &mut Solver, term: Term, reading: Reading) -> Option<Term> {
        (!self.library.callees.is_empty()).then_some(())?;
        let term = solver.as_value_set(term).unwrap_or(term);
        self.first(solver, term, reading, |rule| rule.pattern().has_call())
    }
}

impl Directed {
    fn first(
        &self,
        solver: &mut Solver,
        term: Term,
        reading: Reading,
        wanted: impl Fn(&Rule) -> bool,
    ) -> Option<Term> {
        let bits = solver.terms.bits(term);
        let head = match solver.terms.kind(term) {
            Kind::Call(op @ Op::User(_)) => call_head(passed::callable(op)?),
            kind => kind,
        };
        self.library.scalar.get(&head)?.iter().find_map(|&id| {
            let rule = self.library.rule(id).filter(|it| solver.job.is_active(id) && wanted(it))?;
            if reading == Reading::Value && matches!(rule.pattern(), Expr::Form(Form::Holds, _)) {
                return None;
            }
            if self.pattern_filter && !bits.contains(rule.required) {
                solver.job.count(id).skipped_by_bits += 1;
                return None;
            }
            let new = rewrite_term(solver, &self.library, id, term)?;
            solver.record_term(id, term, new);
            Some(new)
        })
    }
}

/// What a scalar rule makes of a term, under what is known.
fn rewrite_term(solver: &mut Solver, library: &Library, id: RuleId, term: Term) -> Option<Term> {
    let (rule, job, mut result) = (library.rule(id)?, solver.job, None);
    job.attempt(id, || {
        Firing::new(solver, library, rule.clause.slots).value(
            rule.pattern(),
            &term.into(),
            &mut |this| {
                this.premises(&rule.clause.premises, &mut |this| {
                    let new = this.evaluate(&rule.clause.result).and_then(|value| value.term());
                    result = new.filter(|&new| {
                        new != term && this.work > 0 && admit_term(this.solver, id, rule, term, new)
                    });
                    result.is_some()
                })
            },
        )
    });
    if rule.assumes_errors && result.is_some() {
        job.ledger.enter(Entry::Errors(id));
    }
    result
}

/// Applies an undirected scalar rule to a member's terms. What it finds holds in every context, so
/// the terms' own classes are united, and the member is built again from their best terms.
pub(crate) fn unite_rows(canon: &mut Canon, library: &Library, id: RuleId, member: MemberId) {
    let (terms, solver) = (canon.terms, &mut canon.solver());
    let mut pending = terms.all_parts(canon.member(member).operator.terms(), |_| true);
    let best: FxHashSet<Term> = pending.iter().map(|&term| terms.best_term(term)).collect();
    pending.extend(canon.equal_rows.iter().filter(|&&term| best.contains(&terms.best_term(term))));
    let known = canon.equal_rows.len();
    for term in
        pending.into_iter().filter(|&term| !terms.is_pinned(term) && canon.job.is_active(id))
    {
        let Some(new) = rewrite_term(solver, library, id, term) else { continue };
        let new = solver.retype(new, terms.ty(term));
        if canon.equal_rows.len() < MOST_EQUAL_ROWS
            && !terms.is_pinned(new)
            && canon.graph.unite_terms(term, new)
        {
            canon.graph.equal_rows.push(new);
            solver.record_term(id, term, new);
            canon.job.count(id).unions += 1;
        }
    }
    if canon.equal_rows.len() > known {
        canon.graph.update(canon.class_of(member));
        canon.refresh(member);
    }
}
