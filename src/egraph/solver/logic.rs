//! The canonical form of ANDs and ORs that are read for their truth.
//!
//! A conjunction comes out as: equalities from each representative to its equals, one set per
//! variable, the other conjuncts simplified under those, and no test for NULL that the rest implies.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::domain::{Domain, Order, Truths};
use super::{Reading, Solver};
use crate::egraph::ir::{Args, Kind, Term, Terms, ValueSet};
use crate::egraph::job::Step;
use crate::plan::Op;

/// ORs with more operands than this are not compared with each other.
const WIDE: usize = 12;

#[derive(Default)]
struct Parts {
    /// Conjuncts about single variables, and equalities between variables.
    simple: Vec<Term>,
    atoms: Vec<Term>,
    ors: Vec<Term>,
    /// Conjuncts that can fail: nothing is learned from them.
    pinned: Vec<Term>,
}

impl Solver<'_> {
    /// The canonical conjuncts, which are then assumed; `None` if they cannot all be true.
    pub fn conjunction(&mut self, conjuncts: &[Term]) -> Option<Vec<Term>> {
        let mark = self.known.mark();
        let mut conjuncts = conjuncts.to_vec();
        for round in 0.. {
            let again;
            (conjuncts, again) = self.conjunction_round(&conjuncts)?;
            if !again || round == 4 {
                break;
            }
            self.known.undo(mark);
        }
        conjuncts.sort_by_key(|&term| self.terms.rank(term));
        conjuncts.dedup();
        Some(conjuncts)
    }

    fn is_simple(&self, term: Term) -> bool {
        let terms = self.terms;
        match (terms.kind(term), terms.args(term)) {
            (Kind::Call(Op::Eq), &[a, b]) => terms.can_equate(a, b),
            (Kind::Within | Kind::Call(Op::IsNull | Op::IsNotNull | Op::Not), args) => {
                terms.is_variable(args[0])
            }
            _ => terms.is_variable(term),
        }
    }

    fn sort_into(&mut self, parts: &mut Parts, term: Term, simplified: bool) {
        let terms = self.terms;
        if terms.is(term, Op::And) {
            terms.operands(term).iter().for_each(|&part| self.sort_into(parts, part, simplified));
        } else if terms.is(term, Op::Or) && !terms.is_pinned(term) {
            parts.ors.push(term);
        } else if !simplified {
            let term = self.simplify(term, Reading::Truth);
            self.sort_into(parts, term, true);
        } else if terms.is_pinned(term) {
            parts.pinned.push(term);
        } else if self.is_simple(term) {
            parts.simple.push(term);
        } else if term != Term::TRUE {
            parts.atoms.push(term);
        }
    }

    /// One pass. It also says whether another could find more.
    fn conjunction_round(&mut self, conjuncts: &[Term]) -> Option<(Vec<Term>, bool)> {
        let terms = self.terms;
        let start = self.known.mark();
        let mut parts = Parts::default();
        conjuncts.iter().for_each(|&term| self.sort_into(&mut parts, term, false));
        let mut out = Vec::with_capacity(conjuncts.len());
        let mut present = self.simple_conjuncts(&parts.simple, &mut out)?;
        let narrowed = self.known.mark() != start;
        let mut again = false;

        if narrowed {
            parts.atoms.iter_mut().for_each(|atom| *atom = self.simplify(*atom, Reading::Truth));
        }
        let is_alone = parts.atoms.len() == 1;
        let mut atoms = self.join_tests(Op::And, parts.atoms);
        // Tests for presence come last, since the others may imply them.
        atoms.sort_by_key(|&atom| {
            (terms.is(atom, Op::IsNotNull), terms.size(atom), terms.hash(atom))
        });
        parts.ors.sort_by_key(|&or| (terms.size(or), terms.hash(or)));
        let (first_other, plain) = (out.len(), atoms.len());
        let before_others = self.known.mark();
        for (index, old) in atoms.into_iter().chain(parts.ors).enumerate() {
            let fresh = index < plain && self.known.mark() == before_others && !narrowed;
            let term = if fresh && is_alone { old } else { self.simplify(old, Reading::Truth) };
            if term == Term::TRUE {
                continue;
            }
            again |= self.is_simple(term)
                || terms.is(term, Op::And)
                || (index >= plain) != terms.is(term, Op::Or);
            if self.job.strategy.one_spelling
                && (terms.is(term, Op::Or) || equates_keys(terms, term))
            {
                again |= self.state_consequences(term, &mut out)?;
            } else if !self.assume(term) {
                return None;
            }
            out.extend(terms.split(Op::And, term));
        }

        let strict = terms.strict_variables(&out[first_other..]);
        present.retain(|variable| !strict.contains(variable));
        out.extend(present.into_iter().map(|variable| terms.test(Op::IsNotNull, [variable])));
        if !again && self.job.is_active(Step::ImpliedConditions) {
            self.drop_implied(start, &mut out)?;
        }
        out.extend(parts.pinned);
        Some((out, again))
    }

    /// Assumes the simple conjuncts and writes them in canonical form. Returns the variables of which
    /// they only say that they are not NULL.
    fn simple_conjuncts(&mut self, simple: &[Term], out: &mut Vec<Term>) -> Option<Vec<Term>> {
        let terms = self.terms;
        // Each variable's domain before, and the tests on it.
        let mut before: IndexMap<Term, (Domain, Args), FxBuildHasher> = IndexMap::default();
        for &term in simple {
            let args = terms.args(term);
            let is_equality = terms.is(term, Op::Eq);
            for &variable in if is_equality {
                args
            } else {
                args.get(..1).unwrap_or(std::slice::from_ref(&term))
            } {
                let (_, tests) =
                    before.entry(variable).or_insert_with(|| (self.domain(variable), Args::new()));
                if !is_equality {
                    tests.push(term);
                }
            }
        }
        let linked = self.known.links.len();
        if !self.assume_all(simple)
            || (self.known.links.len() > linked && !self.restate_conditions())
        {
            return None;
        }
        let mut groups: IndexMap<Term, Args, FxBuildHasher> = IndexMap::default();
        before
            .keys()
            .for_each(|&variable| groups.entry(self.rep(variable)).or_default().push(variable));
        let mut present = Vec::new();
        let mut stated =
            if self.known.implications.is_empty() { Vec::new() } else { simple.to_vec() };
        groups.retain(|&rep, members| {
            let follows = members.len() == 1 && self.follows_from_flags(rep, &stated);
            stated.retain(|test| !follows || !before[&members[0]].1.contains(test));
            !follows
        });
        for (rep, members) in groups {
            let tests: Vec<Term> =
                members.iter().flat_map(|member| before[member].1.clone()).collect();
            let source = tests.iter().copied().find(|&test| terms.kind(test) == Kind::Within);
            let domain = self.domain(rep);
            match domain.constant() {
                _ if domain.is_null() => out.push(terms.test(Op::IsNull, [rep])),
                Some(crate::plan::Value::Boolean(value)) => {
                    out.extend(
                        members.iter().map(|&v| if value { v } else { terms.test(Op::Not, [v]) }),
                    );
                }
                Some(value) => {
                    for member in members {
                        let test = terms.within(member, ValueSet::comparing(Op::Eq, value.clone()));
                        out.push(terms.inherit(source.unwrap_or(test), test));
                    }
                }
                None => {
                    let written = simple.iter().copied().find(|&term| {
                        terms.is(term, Op::Eq)
                            && members.len() > 1
                            && members.contains(&terms.args(term)[0])
                    });
                    for &member in members.iter().filter(|&&member| member != rep) {
                        let equality = terms.test(Op::Eq, [rep, member]);
                        out.push(terms.inherit(written.unwrap_or(equality), equality));
                    }
                    let given = members
                        .iter()
                        .fold(Domain::ANYTHING, |all, member| all.both(&before[member].0));
                    match (source, &domain.set) {
                        (Some(source), Some(set))
                            if domain.set != self.fit(rep, given.clone()).set =>
                        {
                            let asked = tests
                                .iter()
                                .filter_map(|&test| Some(terms.as_within(test)?.1.clone()));
                            let asked = asked
                                .reduce(|a, b| a.intersect(&b).into())
                                .filter(|_| !self.job.strategy.one_spelling);
                            let test = terms.within(rep, asked.unwrap_or_else(|| set.clone()));
                            out.push(terms.inherit(source, test));
                        }
                        _ if members.len() == 1 && given.null => present.push(rep),
                        _ => {}
                    }
                }
            }
        }
        Some(present)
    }

    /// Whether a flag has the value that it is known to have because a stricter flag among `tests` has.
    fn follows_from_flags(&self, flag: Term, tests: &[Term]) -> bool {
        let implications = &self.known.implications;
        implications.iter().any(|&(a, b)| {
            let denies_b =
                |&test: &Term| self.terms.is(test, Op::Not) && self.terms.args(test) == [b];
            (b == flag && tests.contains(&a)) || (a == flag && tests.iter().any(denies_b))
        })
    }

    /// Assumes an OR or an equality, and writes what it newly implies of single variables, so that a
    /// query that spells those out has the same form. Says whether there was any.
    fn state_consequences(&mut self, test: Term, out: &mut Vec<Term>) -> Option<bool> {
        let (mut variables, is_or) = (Vec::new(), self.terms.is(test, Op::Or));
        self.terms.variables(if is_or { self.terms.args(test)[0] } else { test }, &mut variables);
        let before: Vec<Domain> = variables.iter().map(|&variable| self.domain(variable)).collect();
        if !self.assume(test) {
            return None;
        }
        let length = out.len();
        for (variable, before) in variables.into_iter().zip(before) {
            let after = self.domain(variable);
            if !after.null && after != before && (is_or || after.set != before.set) {
                out.extend(self.describe(variable, &after));
            }
        }
        Some(out.len() > length)
    }

    /// A condition that says that a term lies in a domain, unless that says nothing.
    pub fn describe(&mut self, term: Term, domain: &Domain) -> Option<Term> {
        let terms = self.terms;
        let truths = domain.truths();
        let value = match &domain.set {
            _ if domain.is_null() => return Some(terms.test(Op::IsNull, [term])),
            Some(set) => terms.within(term, set.clone()),
            None if !truths.can_be(false) => term,
            None if !truths.can_be(true) => terms.test(Op::Not, [term]),
            None => return (!domain.null).then(|| terms.test(Op::IsNotNull, [term])),
        };
        let null = if domain.null { terms.test(Op::IsNull, [term]) } else { Term::FALSE };
        Some(terms.test(Op::Or, [value, null]))
    }

    /// Drops the ORs and inequalities that the other conjuncts imply.
    fn drop_implied(&mut self, start: usize, conjuncts: &mut Vec<Term>) -> Option<()> {
        let terms = self.terms;
        let is_candidate = |term: Term| match terms.kind(term) {
            Kind::Call(Op::Or) => terms.size(term) < 300,
            kind => matches!(kind, Kind::Call(Op::Lt | Op::LtEq)),
        };
        let mut candidates: Vec<Term> =
            conjuncts.iter().copied().filter(|&term| is_candidate(term)).collect();
        let peers = self.known.conditions.iter().filter(|&&term| is_candidate(term)).count();
        if candidates.is_empty() || !(2..=WIDE).contains(&peers) || self.known.deciding {
            return Some(());
        }
        candidates.sort_by_key(|&term| std::cmp::Reverse((terms.size(term), terms.hash(term))));
        for candidate in candidates {
            self.known.undo(start);
            let others: Vec<Term> =
                conjuncts.iter().copied().filter(|&term| term != candidate).collect();
            if !self.assume_all(&others) {
                return None;
            }
            if self.implies(candidate) {
                self.record_term(Step::ImpliedConditions.into(), candidate, Term::TRUE);
                *conjuncts = others;
            }
        }
        self.known.undo(start);
        (self.assume_all(conjuncts) && self.restate_conditions()).then_some(())
    }

    /// Joins the operands of an AND or OR that test the same value, or compare the same two.
    pub fn join_tests(&mut self, op: Op, operands: Vec<Term>) -> Vec<Term> {
        let terms = self.terms;
        if operands.len() < 2 {
            return operands;
        }
        let mut groups: IndexMap<(Term, Option<Term>, bool), Args, FxBuildHasher> =
            IndexMap::default();
        for term in operands {
            let key = match (terms.kind(term), terms.args(term)) {
                (Kind::Within, args) => (args[0], None, true),
                (Kind::Call(op), &[a, b]) if terms.is_ordered(op, &[a, b]) => {
                    (a.min(b), Some(a.max(b)), true)
                }
                _ => (term, None, false),
            };
            groups.entry(key).or_default().push(term);
        }
        let mut joined = Vec::with_capacity(groups.len());
        for ((a, b, tested), tests) in groups {
            if tests.len() == 1 || !tested {
                joined.push(tests[0]);
            } else if let Some(b) = b {
                let orders = tests.iter().map(|&test| match terms.kind(test) {
                    Kind::Call(op) if terms.args(test)[0] == a => Order::of(op),
                    Kind::Call(op) => Order::of(op).flipped(),
                    _ => Order::ANY,
                });
                match orders
                    .reduce(|x, y| if op == Op::And { x & y } else { x | y })
                    .and_then(Order::op)
                {
                    Some(comparison) => joined.push(terms.test(comparison, [a, b])),
                    None => joined.extend(tests),
                }
            } else {
                let sets: Vec<&ValueSet> =
                    tests.iter().filter_map(|&test| Some(&**terms.as_within(test)?.1)).collect();
                let set = match op {
                    Op::Or => ValueSet::union_all(&sets),
                    _ => sets[1..].iter().fold(sets[0].clone(), |all, set| all.intersect(set)),
                };
                let test = terms.within(a, set);
                joined.push(terms.inherit(tests[0], test));
            }
        }
        joined
    }

    /// The canonical form of an OR.
    pub fn disjunction(&mut self, or: Term) -> Term {
        if self.known.domains.get(&or).is_some_and(|domain| domain.truths() == Truths::TRUE) {
            return Term::TRUE;
        }
        let mut current = or;
        for _ in 0..4 {
            let next = self.disjunction_round(current);
            if !self.terms.is(next, Op::Or) {
                return next;
            }
            if std::mem::replace(&mut current, next) == next || self.terms.size(next) > 500 {
                break;
            }
        }

        let rewritten = self
            .term_step(Step::FactorOr, current, Self::factor)
            .or_else(|| self.rules.rewrite(self, current, Reading::Truth));
        if let Some(simplified) =
            rewritten.and_then(|term| self.simplify_next(term, Reading::Truth))
        {
            return simplified;
        }
        match self.domain(current).truths() {
            Truths::TRUE => Term::TRUE,
            _ => current,
        }
    }

    fn disjunction_round(&mut self, or: Term) -> Term {
        let terms = self.terms;
        let operands = self.join_tests(Op::Or, terms.args(or).to_vec());
        let (mut nested, plain): (Vec<Term>, Vec<Term>) =
            operands.iter().partition(|&&term| terms.is(term, Op::And));
        let mut out: Vec<Term> =
            plain.iter().map(|&term| self.simplify(term, Reading::Truth)).collect();
        if operands.len() > WIDE || !self.job.strategy.one_spelling {
            out.extend(nested.iter().map(|&term| self.simplify(term, Reading::Truth)));
            return terms.test(Op::Or, out);
        }
        // Each operand only matters where those before it are not true. A test for NULL goes first,
        // since the others then see a value.
        out.sort_by_key(|&term| (!terms.is(term, Op::IsNull), terms.size(term), terms.hash(term)));
        nested.sort_by_key(|&term| (terms.size(term), terms.hash(term)));
        let exhaustive = self.supposing(|solver| {
            for term in &mut out {
                let truths = solver.domain(*term).truths();
                if !truths.can_be(true) {
                    *term = Term::FALSE;
                } else if !solver.restrict(*term, Truths::NOT_TRUE) {
                    return true;
                }
            }
            nested.iter_mut().for_each(|term| *term = solver.simplify(*term, Reading::Truth));
            false
        });
        if exhaustive {
            return Term::TRUE;
        }
        // Nor does a flag's test matter where one of the later ones is true anyway.
        for index in
            (0..out.len()).filter(|_| !self.known.implications.is_empty()).collect::<Vec<_>>()
        {
            let implies = |solver: &mut Self| {
                solver.assume(out[index])
                    && out[index + 1..]
                        .iter()
                        .any(|&term| solver.domain(term).truths() == Truths::TRUE)
            };
            if self.supposing(implies) {
                out[index] = Term::FALSE;
            }
        }
        // `a AND b` adds nothing to `a`.
        for index in (0..nested.len()).rev() {
            let conjuncts = terms.split(Op::And, nested[index]);
            let covers = |&other: &Term| {
                terms.split(Op::And, other).iter().all(|term| conjuncts.contains(term))
            };
            if nested[..index].iter().any(covers) {
                nested.remove(index);
            }
        }
        terms.test(Op::Or, out.into_iter().chain(nested))
    }

    /// Takes the conjuncts that every operand has out of an OR.
    fn factor(&mut self, or: Term) -> Option<Term> {
        let terms = self.terms;
        let operands: Vec<Args> =
            terms.args(or).iter().map(|&term| terms.split(Op::And, term)).collect();
        let mut common = operands[0].clone();
        common.retain(|term| operands[1..].iter().all(|others| others.contains(term)));
        if common.is_empty() || terms.is_pinned(or) {
            return None;
        }
        let rests: Args = operands
            .iter()
            .map(|all| {
                terms.test(Op::And, all.iter().copied().filter(|term| !common.contains(term)))
            })
            .collect();
        common.push(terms.test(Op::Or, rests));
        Some(terms.test(Op::And, common))
    }
}

/// Whether a term equates two variables whose sets hold keys.
fn equates_keys(terms: &Terms, term: Term) -> bool {
    let has_keys = |&it: &Term| terms.is_variable(it) && ValueSet::has_keys(terms.ty(it));
    terms.is(term, Op::Eq) && terms.args(term).iter().all(has_keys)
}
