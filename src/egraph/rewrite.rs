//! How the graph changes: a member is united with an equal operator, and then everything above it is
//! canonicalized again, since congruence alone neither re-sorts nor merges blocks.

use rustc_hash::FxHashSet;

use super::bits::Bits;
use super::graph::{Graph, MemberId};
use super::language::{Class, Head, Operator, Role};
use super::profile::RuleId;
use super::step::Step;
use super::term::Term;
use crate::tree::grow;

impl Graph {
    /// Starts the building of something to be equated.
    pub fn begin_firing(&mut self) {
        self.touched.clear();
        if let Some(trace) = &mut self.trace {
            trace.begin();
        }
    }

    /// Unites a member with an operator that has its columns and parameters. Says whether anything changed.
    pub fn equate(
        &mut self,
        member: MemberId,
        operator: Operator,
        rule: RuleId,
        retire: bool,
    ) -> bool {
        let class = self.class_of(member);
        let width = if operator.is_block() || operator.head == Head::FullJoin {
            Some(operator.outputs.len())
        } else {
            None
        };
        if width.is_some_and(|width| width != self.facts(class).types.len()) {
            return false;
        }
        let new = self.pin_like(operator, class);
        let is_spent = self.member_at(new.0).is_some_and(|id| self.member(id).retired);
        let united = self.find(new) != self.find(class);
        if united {
            log::debug!(
                "{}: {}\n => {}",
                self.rules.name(rule),
                self.show(&self.member(member).operator),
                self.show(self.shown_member(new))
            );
            let reason = self.record_firing(rule, member, new);
            self.egraph.union_trusted(self.member(member).node, new.0, reason);
            self.profile.count(rule).unions += 1;
        }
        let mut retired = retire
            && (united || !is_spent)
            && !self.touched.contains(&member)
            && !self.member(member).retired;
        if retired {
            self.member_mut(member).retired = true;
            retired = self.is_founded(class, &mut Vec::new(), &mut FxHashSet::default());
            self.member_mut(member).retired = retired;
        }
        if retired {
            self.update(class, |_| {});
            self.rekey(class);
        }
        self.profile.count(rule).matches += u64::from(united || retired);
        united || retired
    }

    /// Whether live members alone give the class a finite plan.
    fn is_founded(
        &self,
        class: Class,
        open: &mut Vec<Class>,
        founded: &mut FxHashSet<Class>,
    ) -> bool {
        let class = self.find(class);
        if founded.contains(&class) || open.contains(&class) {
            return founded.contains(&class);
        }
        open.push(class);
        let is_founded = grow(|| {
            self.live(class).take(4).any(|id| {
                self.children(&self.member(id).operator)
                    .into_iter()
                    .all(|child| self.is_founded(child, open, founded))
            })
        });
        open.pop();
        is_founded && founded.insert(class)
    }

    /// The classes that live members lead to from `roots`, children first.
    pub fn below(&self, roots: &[Class]) -> Vec<Class> {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
        let mut stack: Vec<(Class, bool)> =
            roots.iter().rev().map(|&root| (self.find(root), false)).collect();
        while let Some((class, done)) = stack.pop() {
            if done {
                order.push(class);
            } else if seen.insert(class) {
                stack.push((class, true));
                stack.extend(
                    self.live(class)
                        .flat_map(|id| self.children(&self.member(id).operator))
                        .map(|child| (child, false)),
                );
            }
        }
        order
    }

    /// Canonicalizes again every live member whose inputs changed, and derives its facts again.
    pub fn settle(&mut self) {
        for _ in 0..32 {
            if self.progress.settled == Some(self.clock()) {
                return;
            }
            self.progress.settled = Some(self.clock());
            self.progress.reachable =
                self.below(&[&self.progress.roots[..], &self.progress.kept].concat());
            for class in self.progress.reachable.clone() {
                for member in self.live(class).collect::<Vec<_>>() {
                    if self.is_stale(member) && !self.is_exhausted() {
                        self.refresh(member);
                    }
                }
            }
        }
    }

    fn is_stale(&self, id: MemberId) -> bool {
        let member = self.member(id);
        !member.retired
            && self
                .children(&member.operator)
                .into_iter()
                .any(|child| self.class(child).changed > member.checked)
    }

    fn refresh(&mut self, member: MemberId) {
        let (operator, now) = (self.member(member).operator.clone(), self.clock());
        self.member_mut(member).checked = now;
        self.begin_firing();
        // What comes of a rule's result is still that rule's doing.
        self.firing = self.member(member).rule;
        self.equate(member, (*operator).clone(), Step::MergeBlocks.into(), true);
        self.firing = None;
        if !self.member(member).retired {
            let class = self.class_of(member);
            let mut facts = (**self.facts(class)).clone();
            facts.absorb(&self.derive(&operator), self.terms.typing);
            if facts != **self.facts(class) {
                self.update(class, |data| data.facts = facts.into());
            }
            self.rekey(class);
        }
    }

    /// Gives a class with one live member that member's key, so that the order of inputs, and with it a
    /// fingerprint, does not depend on how the class came about.
    fn rekey(&mut self, class: Class) {
        if let ([only], true) = (
            &self.live(class).take(2).collect::<Vec<_>>()[..],
            self.proving() && self.progress.roots.len() == 1,
        ) {
            let key = self.content_key(&self.member(*only).operator);
            if key != self.class(class).key {
                self.update(class, |data| data.key = key);
            }
        }
    }

    /// Merges into a block each select that one of its inputs equals besides its other forms.
    pub fn merge_alternatives(&mut self, member: MemberId) {
        let operator = self.member(member).operator.clone();
        if !operator.is_block()
            || self.member(member).bits.meets(Bits::GROUPING_SETS)
            || (self.proving() && self.live(self.class_of(member)).nth(MOST_FORMS).is_some())
        {
            return;
        }
        for (index, input) in operator.body.inputs.iter().enumerate() {
            let class = self.find(input.class);
            if self.table_of(class).is_some() || self.definition(class).is_some() {
                continue;
            }
            let is_select = |other: &Operator| {
                other.head == Head::Select && !self.children(other).contains(&class)
            };
            for select in self
                .live(class)
                .filter(|&id| is_select(&self.member(id).operator))
                .collect::<Vec<_>>()
            {
                self.begin_firing();
                self.firing = self.member(select).rule;
                let mut merged = (*operator).clone();
                let is_merged = match input.role {
                    Role::Inner => self.merge_input(&mut merged, index, select),
                    _ => {
                        let relation = self.open(input, select);
                        self.regroup(&mut merged, index, relation)
                    }
                };
                if is_merged && !self.is_exhausted() {
                    self.equate(member, merged, Step::MergeAlternatives.into(), false);
                }
            }
        }
        self.firing = None;
    }

    /// Applies an undirected scalar rule to a member's terms. What it finds holds in every context, so
    /// the terms' own classes are united, and the member is built again from their best terms.
    pub fn unite_rows(&mut self, rule: RuleId, member: MemberId) {
        let operator = self.member(member).operator.clone();
        let mut pending: Vec<Term> = Vec::new();
        for term in operator.terms() {
            self.terms.walk(term, &mut |term| {
                pending.push(term);
                true
            });
        }
        pending.extend(self.equals_of(&pending));
        let mut united = false;
        for term in pending {
            let Some(new) = self
                .afresh(|graph| graph.rewrite_term(rule, term))
                .filter(|_| !self.is_pinned(term))
            else {
                continue;
            };
            let new = self.retype(new, self.terms.ty(term));
            if self.equal_rows.len() < MOST_EQUAL_ROWS && !self.is_pinned(new) {
                let (old_id, new_id) = (self.add_term(term), self.add_term(new));
                if self.egraph.union_trusted(old_id, new_id, self.rules.name(rule)) {
                    self.equal_rows.push(new);
                    self.record_term(rule, term, new);
                    self.profile.count(rule).unions += 1;
                    united = true;
                }
            }
        }
        if united {
            self.update(self.class_of(member), |_| {});
            self.refresh(member);
        }
    }

    /// The terms that rules found equal to some of `terms`.
    fn equals_of(&self, terms: &[Term]) -> Vec<Term> {
        let best: FxHashSet<Term> = terms.iter().map(|&term| self.best_term(term)).collect();
        self.equal_rows
            .iter()
            .copied()
            .filter(|&term| best.contains(&self.best_term(term)))
            .collect()
    }
}

/// The forms of a block multiply with those of its inputs, so a class with this many gets no more that way.
const MOST_FORMS: usize = 48;

/// The budget of undirected scalar rules.
const MOST_EQUAL_ROWS: usize = 500;
