//! How the graph changes: a member is united with an equal operator, and then everything above it is
//! canonicalized again, since congruence alone neither re-sorts nor merges blocks.

use super::Canon;
use crate::egraph::graph::{Graph, MemberId};
use crate::egraph::ir::{Class, Head, Operator};
use crate::egraph::job::{RuleId, Step};

impl Canon<'_> {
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
        let known = self.members.len();
        let new = self.pin_like(operator, class);
        if let Some(id) = self.member_at(new).filter(|id| id.0 as usize >= known) {
            self.graph.member_mut(id).made_of.push(member);
        }
        let is_spent = self.member_at(new).is_some_and(|id| self.member(id).retired);
        let united = self.find(new) != self.find(class);
        if united {
            log::debug!(
                "{}\n => {}",
                self.show(&self.member(member).operator),
                self.show(self.shown_member(new))
            );
            let reason = self.graph.record_firing(rule, member, new);
            self.graph.0.union_trusted(self.member(member).node.into(), new.into(), reason);
            self.job.count(rule).unions += 1;
        }
        let retired = retire
            && (united || !is_spent)
            && !self.touched.contains(&member)
            && self.retire(member);
        self.job.count(rule).matches += u64::from(united || retired);
        united || retired
    }

    /// Retires a member, if its class keeps a finite plan without it.
    fn retire(&mut self, member: MemberId) -> bool {
        let class = self.class_of(member);
        let mut others = self.live(class).filter(move |&id| id != member).take(4);
        let can_go = !self.member(member).retired && others.any(|id| self.is_founded(id));
        drop(others);
        if can_go {
            self.graph.member_mut(member).retired = true;
            self.graph.update(class);
            self.rekey(class);
        }
        can_go
    }

    /// Puts a member in canonical form again, and derives its facts again.
    pub fn refresh(&mut self, member: MemberId) {
        self.graph.member_mut(member).checked = self.clock;
        // What comes of a rule's result is still that rule's doing.
        self.begin(self.member(member).rule);
        self.equate(
            member,
            Operator::clone(&self.member(member).operator),
            Step::MergeBlocks.into(),
            true,
        );
        if !self.member(member).retired {
            self.graph.derive_again(member);
            self.rekey(self.class_of(member));
        }
    }

    /// Gives a class with one live member that member's key, so that the order of inputs, and with it a
    /// fingerprint, does not depend on how the class came about.
    fn rekey(&mut self, class: Class) {
        if let ([only], true) = (
            &self.live(class).take(2).collect::<Vec<_>>()[..],
            self.job.strategy.one_spelling && self.frontier.roots.len() == 1,
        ) {
            let key = self.content_key(&self.member(*only).operator);
            if key != self.class(class).key {
                self.graph.update(class).key = key;
            }
        }
    }
}

/// A pass may change what an earlier one has looked at, if a class contains itself.
const MOST_PASSES: usize = 32;

/// Canonicalizes again every live member of the frontier whose inputs changed.
pub(crate) fn settle(graph: &mut Graph) {
    Canon::with(graph, |canon| {
        for _ in 0..MOST_PASSES {
            if canon.frontier.settled == Some(canon.clock) {
                return;
            }
            let since = canon.frontier.settled.unwrap_or(0);
            let reachable =
                canon.below(&[&canon.frontier.roots[..], &canon.frontier.kept].concat());
            canon.graph.frontier.settled = Some(canon.clock);
            canon.graph.frontier.reachable.clone_from(&reachable);
            for class in reachable {
                for member in canon.live(class).collect::<Vec<_>>() {
                    if canon.is_stale(member) && !canon.is_exhausted() {
                        canon.refresh(member);
                    }
                    // Rules would unroll a member that reads its own class without end.
                    if canon.class(class).changed >= since
                        && canon.live(class).nth(1).is_some()
                        && !canon.is_founded(member)
                    {
                        canon.retire(member);
                    }
                }
            }
        }
    });
}
