//! What is known of the row at hand: which variables are equal, and which values each term can take.
//!
//! Assumptions are undone by rolling back to a mark. Everything is three-valued: a domain says what a
//! term can be *if it is not NULL*, and separately whether it can be NULL.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::domain::{Domain, Order, Truths};
use super::{Reading, Relations, Solver};
use crate::egraph::ir::{Body, Facts, Input, Kind, Label, Role, Term, ValueSet, is_strict};
use crate::plan::{Op, Value};
use crate::tree::grow;

#[derive(Debug, Clone)]
enum Undo {
    Domain(Term, Option<Domain>),
    Order((Term, Term), Option<Order>),
    Equal(Term),
    Condition,
    Input(Label, Option<Visible>),
    NotNullIfMatched,
    Implication,
}

#[derive(Debug, Clone)]
pub(crate) struct Visible {
    pub facts: Rc<Facts>,
    /// Whether its columns are NULL in rows without a match.
    pub padded: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Known {
    pub(super) inputs: FxHashMap<Label, Visible>,
    pub(super) domains: FxHashMap<Term, Domain>,
    pub(super) orders: FxHashMap<(Term, Term), Order>,
    /// Each variable's link toward the representative of those equal to it.
    pub(super) links: FxHashMap<Term, Term>,
    /// Columns of left inputs that the ON keeps from being NULL.
    pub(super) not_null_if_matched: Vec<Term>,
    /// Pairs of flags of which the first implies the second.
    pub(super) implications: Vec<(Term, Term)>,
    /// The true conditions that say more than domains and equalities of variables do.
    pub conditions: Vec<Term>,
    /// The input whose ON is being read: its columns are preferred as representatives.
    pub focus: Option<Label>,
    /// Whether aggregate calls see at least one row.
    pub grouped: bool,
    /// Whether a search for an implication is under way, which must not start another.
    pub deciding: bool,
    /// Whether that search also solves sums, and tries each arm of a CASE that is compared.
    pub(super) is_thorough: bool,
    /// Work done in this scope, which is bounded.
    pub spent: u32,
    /// How many rewrites led to the term at hand.
    pub chain: u32,
    trail: Vec<Undo>,
}

impl Known {
    pub fn mark(&self) -> usize {
        self.trail.len()
    }

    pub fn undo(&mut self, mark: usize) {
        fn restore<K: std::hash::Hash + Eq, V>(map: &mut FxHashMap<K, V>, key: K, old: Option<V>) {
            match old {
                Some(old) => map.insert(key, old),
                None => map.remove(&key),
            };
        }
        for undo in self.trail.drain(mark..).rev() {
            match undo {
                Undo::Domain(term, old) => restore(&mut self.domains, term, old),
                Undo::Order(pair, old) => restore(&mut self.orders, pair, old),
                Undo::Equal(term) => restore(&mut self.links, term, None),
                Undo::Input(label, old) => restore(&mut self.inputs, label, old),
                Undo::Implication => drop(self.implications.pop()),
                Undo::Condition => drop(self.conditions.pop()),
                Undo::NotNullIfMatched => drop(self.not_null_if_matched.pop()),
            }
        }
    }

    /// The terms whose domain narrowed since `mark`.
    fn narrowed_since(&self, mark: usize) -> impl Iterator<Item = Term> {
        self.trail[mark..].iter().filter_map(|undo| match undo {
            Undo::Domain(term, _) | Undo::Equal(term) => Some(*term),
            _ => None,
        })
    }
}

impl Solver<'_> {
    /// Forgets everything, but keeps the memory.
    pub fn reset(&mut self) {
        self.known.undo(0);
        (self.known.focus, self.known.grouped, self.known.spent) = (None, false, 0);
    }

    /// The representative of the variables that equal this one.
    pub fn rep(&self, mut term: Term) -> Term {
        while let Some(&next) = self.known.links.get(&term) {
            term = next;
        }
        term
    }

    /// The variables that have a representative other than themselves, in the order they got it.
    pub fn linked(&self) -> impl Iterator<Item = Term> {
        self.known.trail.iter().filter_map(|undo| match undo {
            Undo::Equal(term) => Some(*term),
            _ => None,
        })
    }

    /// Runs `f` and forgets what it assumed.
    pub fn supposing<R>(&mut self, f: impl FnOnce(&mut Self) -> R) -> R {
        let mark = self.known.mark();
        let result = f(self);
        self.known.undo(mark);
        result
    }

    /// Learns the facts of an input, for a row that has a match in it. False if there is none.
    pub fn see(&mut self, relations: &dyn Relations, input: &Input) -> bool {
        let facts = relations.facts(input.class);
        self.reveal(input.label, facts.clone(), false);
        !facts.at_most(0)
            && facts.predicates.iter().all(|&predicate| {
                let predicate = self.about(relations, input, predicate);
                self.assume(predicate)
            })
    }

    /// Learns what holds of a left input's columns whether or not the row has a match.
    pub fn see_padded(&mut self, relations: &dyn Relations, input: &Input) {
        let terms = self.terms;
        let facts = relations.facts(input.class);
        self.reveal(input.label, facts.clone(), true);
        let predicates =
            facts.predicates.iter().map(|&predicate| self.about(relations, input, predicate));
        let mut conditions: Vec<Term> = predicates.collect();
        conditions.extend(&input.on);
        for condition in conditions {
            let mut strict = terms.strict_variables(&[condition]);
            strict.retain(
                |&column| matches!(terms.kind(column), Kind::Column(of, _) if of == input.label),
            );
            // It is NULL on a padded row, and so never false.
            if !strict.is_empty()
                && !terms.is(condition, Op::IsNotNull)
                && !terms.is_pinned(condition)
            {
                self.restrict(condition, Truths::NOT_FALSE);
            }
            for column in strict {
                self.known.not_null_if_matched.push(column);
                self.known.trail.push(Undo::NotNullIfMatched);
            }
        }
    }

    /// Learns the facts of all inputs whose columns the filter can read.
    pub fn see_inputs(&mut self, relations: &dyn Relations, body: &Body) -> bool {
        self.relate_flags(relations, body);
        self.see_columns(relations, body)
    }

    /// The same, without what one input's having a match says of another's.
    pub fn see_columns(&mut self, relations: &dyn Relations, body: &Body) -> bool {
        body.inputs.iter().all(|input| match input.role {
            Role::Inner => self.see(relations, input),
            Role::Left => {
                self.see_padded(relations, input);
                true
            }
            Role::Mark => true,
        })
    }

    /// Learns which inputs have a match whenever another input of the same class has.
    fn relate_flags(&mut self, relations: &dyn Relations, body: &Body) {
        let terms = self.terms;
        let outer = body
            .inputs
            .iter()
            .filter(|input| input.role != Role::Inner)
            .take(if self.job.strategy.one_spelling { 12 } else { 0 });
        for (a, b) in outer.clone().flat_map(|a| outer.clone().map(move |b| (a, b))) {
            if a.label == b.label
                || a.class != b.class
                || a.args != b.args
                || [(a, b), (b, a)].iter().any(|(x, y)| terms.any_mentions(&x.on, y.label))
            {
                continue;
            }
            let columns = relations.facts(a.class).columns(self.terms, a.label);
            let mut solver = self.fresh();
            let follows = solver.see(relations, a)
                && solver.assume_all(&a.on)
                && b.on.iter().all(|&term| {
                    solver.simplify(
                        self.terms.substitute(term, b.label, &columns, None),
                        Reading::Truth,
                    ) == Term::TRUE
                });
            if follows {
                self.known.implications.push((terms.flag(a.label), terms.flag(b.label)));
                self.known.trail.push(Undo::Implication);
            }
        }
    }

    /// Learns all that holds of a body's rows. False if it has none.
    pub fn enter(&mut self, relations: &dyn Relations, body: &Body) -> bool {
        self.see_inputs(relations, body) && self.assume_all(&body.filter)
    }

    /// Assumes the conditions that need no guard.
    pub fn assume_all(&mut self, conditions: &[Term]) -> bool {
        conditions
            .iter()
            .all(|&condition| self.terms.is_pinned(condition) || self.assume(condition))
    }

    /// Learns which columns of an input are never NULL.
    pub fn reveal(&mut self, label: Label, facts: Rc<Facts>, padded: bool) {
        let old = self.known.inputs.insert(label, Visible { facts, padded });
        self.known.trail.push(Undo::Input(label, old));
    }

    /// A predicate from a class's facts, as it applies to one input of that class.
    pub fn about(&mut self, relations: &dyn Relations, input: &Input, predicate: Term) -> Term {
        let facts = relations.facts(input.class);
        self.terms.map_variables(predicate, &mut |variable| match self.terms.kind(variable) {
            Kind::Column(_, index) => {
                self.terms.column(input.label, index as usize, facts.types[index as usize])
            }
            Kind::Param(index) => input.args[index as usize],
            _ => variable,
        })
    }

    /// Assumes that a condition is true. False if it cannot be.
    pub fn assume(&mut self, condition: Term) -> bool {
        self.restrict(condition, Truths::TRUE)
    }

    /// Assumes that a condition has one of the `allowed` truth values. False if it cannot.
    pub fn restrict(&mut self, term: Term, allowed: Truths) -> bool {
        self.terms.meter.charge(3);
        let terms = self.terms;
        let args = terms.operands(term);
        let (yes, no, null) = (allowed.can_be(true), allowed.can_be(false), allowed.can_be_null());
        let kind = terms.kind(term);
        if yes == no {
            return self.narrow(term, &allowed.into());
        }
        let certain = allowed == Truths::TRUE;
        match kind {
            Kind::Call(Op::Not) => self.restrict(args[0], allowed.negated()),
            Kind::Call(Op::IsNull | Op::IsNotNull) => {
                let is_null = yes == (kind == Kind::Call(Op::IsNull));
                if !terms.is_variable(args[0]) && yes {
                    self.remember(term);
                }
                self.narrow(args[0], &if is_null { Domain::NULL } else { Domain::NOT_NULL })
            }
            Kind::Call(Op::IsTrue) => {
                self.restrict(args[0], if yes { Truths::TRUE } else { Truths::NOT_TRUE })
            }
            Kind::Call(op @ (Op::And | Op::Or)) if yes == (op == Op::And) => {
                args.iter().all(|&arg| grow(|| self.restrict(arg, allowed)))
            }
            Kind::Call(Op::Or) if certain => {
                self.remember(term);
                self.narrow(term, &allowed.into()) && grow(|| self.assume_one_of(&args))
            }
            Kind::Within => {
                let Some(set) = terms.set(args[1]).cloned() else { return true };
                let set = if yes { set } else { Rc::new(set.complement()) };
                if certain && !terms.is_variable(args[0]) {
                    self.remember(term);
                }
                if let Some((a, b)) = self.as_difference(args[0]) {
                    let has =
                        |op| !set.intersect(&ValueSet::comparing(op, Value::integer(0))).is_empty();
                    let signs = [Op::Lt, Op::Eq, Op::Gt].into_iter().filter(|&op| has(op));
                    let order = signs.fold(Order::NONE, |all, op| all | Order::of(op));
                    self.set_order(self.rep(a), self.rep(b), order & self.order(a, b));
                }
                self.narrow(args[0], &Domain::within(set, null))
            }
            Kind::Call(op) if terms.is_ordered(op, &args) => {
                let order = if yes { Order::of(op) } else { Order::of(op).complement() };
                let (a, b) = (self.rep(args[0]), self.rep(args[1]));
                if !(null || [a, b].into_iter().all(|side| self.narrow(side, &Domain::NOT_NULL))) {
                    return false;
                }
                let order = order & self.order(a, b);
                if !null && order == Order::EQUAL && terms.can_equate(a, b) {
                    return self.link(a, b);
                }
                if certain {
                    self.remember(term);
                }
                self.set_order(a, b, order);
                null || (order != Order::NONE && (order != Order::EQUAL || self.share_sets(a, b)))
            }
            _ => {
                if certain && !terms.is_variable(term) {
                    self.remember(term);
                }
                self.narrow(term, &allowed.into())
            }
        }
    }

    /// Learns that two values have the same key, though neither may replace the other.
    pub(super) fn share_sets(&mut self, a: Term, b: Term) -> bool {
        let ty = self.terms.ty(a);
        !(ValueSet::has_keys(ty) && ty == self.terms.ty(b))
            || [(a, b), (b, a)].into_iter().all(|(from, to)| self.narrow(to, &self.domain(from)))
    }

    fn remember(&mut self, condition: Term) {
        self.known.conditions.push(condition);
        self.known.trail.push(Undo::Condition);
    }

    /// Learns what all the alternatives agree on.
    fn assume_one_of(&mut self, alternatives: &[Term]) -> bool {
        let mut common: Option<Vec<(Term, Vec<Domain>)>> = None;
        for &alternative in alternatives {
            if self.terms.meter.is_spent() {
                return true;
            }
            let mark = self.known.mark();
            if self.assume(alternative) {
                let common = common.get_or_insert_with(|| {
                    let mut narrowed: Vec<Term> = self.known.narrowed_since(mark).collect();
                    narrowed.sort_unstable();
                    narrowed.dedup();
                    narrowed.into_iter().map(|term| (term, Vec::new())).collect()
                });
                common.retain_mut(|(term, domains)| {
                    domains.push(self.domain(*term));
                    !domains[domains.len() - 1].is_anything()
                });
            }
            self.known.undo(mark);
            if common.as_ref().is_some_and(Vec::is_empty) {
                return true;
            }
        }
        common.is_some_and(|common| {
            common.iter().all(|(term, domains)| self.narrow(*term, &Domain::either(domains)))
        })
    }

    /// The order in which equal variables are preferred: whole numbers, then the innermost.
    pub fn preference(&self, variable: Term) -> impl Ord + use<> {
        let terms = self.terms;
        let elsewhere = self.known.focus.is_some() && terms.label(variable) != self.known.focus;
        let outer = matches!(terms.kind(variable), Kind::Param(_));
        (outer, elsewhere, !terms.ty(variable).is_integer(), terms.rank(variable))
    }

    fn link(&mut self, a: Term, b: Term) -> bool {
        if a == b {
            return true;
        }
        let (keep, drop) = if self.preference(a) <= self.preference(b) { (a, b) } else { (b, a) };
        let domain = self.domain(drop);
        self.known.links.insert(drop, keep);
        self.known.trail.push(Undo::Equal(drop));
        self.narrow(keep, &domain)
    }

    /// States the remembered conditions again in terms of today's representatives.
    pub fn restate_conditions(&mut self) -> bool {
        (0..self.known.conditions.len()).all(|index| {
            let old = self.known.conditions[index];

            let new = self.terms.map_variables(old, &mut |variable| self.rep(variable));
            new == old || self.assume(new)
        })
    }

    fn set_order(&mut self, a: Term, b: Term, order: Order) {
        let (pair, order) = if a <= b { ((a, b), order) } else { ((b, a), order.flipped()) };
        let old = self.known.orders.insert(pair, order);
        self.known.trail.push(Undo::Order(pair, old));
    }

    /// Assumes that a term's value lies in `domain`. False if it cannot.
    pub fn narrow(&mut self, term: Term, domain: &Domain) -> bool {
        let term = self.rep(term);
        let old = self.domain(term);
        let new = self.fit(term, old.both(domain));
        if new == old || new.is_impossible() {
            return !new.is_impossible();
        }
        let previous = self.known.domains.insert(term, new.clone());
        self.known.trail.push(Undo::Domain(term, previous));
        let kind = self.terms.kind(term);
        if let (Kind::Flag(_), Some(Value::Boolean(matched))) = (kind, new.constant()) {
            let implied =
                self.known.implications.iter().map(|&(a, b)| if matched { (a, b) } else { (b, a) });
            let implied: Vec<Term> =
                implied.filter(|pair| pair.0 == term).map(|pair| pair.1).collect();
            return implied.into_iter().all(|flag| self.narrow(flag, &new));
        }
        if let Kind::Column(label, _) = kind
            && self.known.inputs.get(&label).is_some_and(|input| input.padded)
        {
            let flag = self.terms.flag(label);
            return if !new.null {
                self.assume(flag)
            } else {
                !(new.is_null() && self.is_not_null_if_matched(term))
                    || self.restrict(flag, Truths::FALSE)
            };
        }
        let became_present = old.null && !new.null && is_strict(kind);
        !became_present
            || self
                .terms
                .operands(term)
                .iter()
                .all(|&arg| grow(|| self.narrow(arg, &Domain::NOT_NULL)))
    }

    /// Learns what every ON may assume: the facts and conjuncts of the base inputs.
    pub fn enter_base(&mut self, relations: &dyn Relations, body: &Body) -> bool {
        let base = body.base_labels(self.terms);
        let conjuncts: Vec<Term> =
            body.filter.iter().copied().filter(|&term| self.terms.is_over(term, &base)).collect();
        body.inputs
            .iter()
            .filter(|input| base.contains(&input.label))
            .all(|input| self.see(relations, input))
            && self.assume_all(&conjuncts)
    }
}
