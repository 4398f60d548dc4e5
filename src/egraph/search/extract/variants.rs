//! Plans that differ in their e-nodes, for a caller that prices each as a whole.
//!
//! What an engine makes of an operator depends on the order, the keys and the few rows that the
//! operators around it ask for, so such a price is no sum over classes.

use std::collections::BTreeSet;

use super::choose::Choice;
use super::{Context, Extractor};
use crate::Result;
use crate::egraph::graph::{Graph, MemberId};
use crate::egraph::ir::{Bits, Class, Stop};
use crate::egraph::job::RuleId;
use crate::plan::{Attribute, Rel, RelKind, Rex};
use crate::tree::grow;

/// The most operators that a variant may have once all that is not shared is written out.
const MAX_OPERATORS: f64 = 2000.0;

/// All the plans of a class.
pub(crate) struct Variants<'a> {
    extractor: Extractor<'a>,
    args: Vec<Rex>,
    output: &'a [Attribute],
}

/// One of them, as an e-node for each class and whether its readers share it.
#[derive(Clone)]
pub(crate) struct Variant(Choice);

/// A class that a variant reads.
type Place = usize;
/// What tells one variant from another.
pub(crate) type Key = Vec<(Place, usize, bool)>;

impl Variant {
    /// Its classes, each before those that it reads.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.0.used().rev()
    }

    pub fn has(&self, place: Place) -> bool {
        self.0.uses[place] > 0.0
    }

    pub fn key(&self) -> Key {
        self.places().map(|at| (at, self.0.picks[at], self.0.shared[at])).collect()
    }
}

impl<'a> Variants<'a> {
    pub fn of(
        graph: &'a Graph,
        root: Class,
        args: &[Attribute],
        output: &'a [Attribute],
        context: Context<'a>,
    ) -> Result<Self> {
        let mut extractor = Extractor::new(graph, context);
        extractor.explore(root, None, usize::MAX);
        extractor.price_all()?;
        Ok(Self { extractor, args: args.iter().map(Rex::column).collect(), output })
    }

    /// The variant that is nearest to what the user wrote.
    pub fn oldest(&self) -> Option<Variant> {
        let groups = &self.extractor.groups;
        let (mut picks, mut shared) = (Vec::new(), vec![false; groups.len()]);
        for group in groups {
            picks.push(group.candidates.iter().position(|it| it.own.is_some()).unwrap_or(0));
            for candidate in &group.candidates {
                for (input, (child, _)) in
                    candidate.operator.body.inputs.iter().zip(&candidate.children)
                {
                    let source = input.source.as_ref().map(Rel::kind);
                    shared[*child] |= matches!(source, Some(RelKind::CteRef(_)));
                }
            }
        }
        self.arrange(picks, shared)
    }

    /// The variant that would be cheapest if it were run as it is.
    pub fn cheapest(&self) -> Option<Variant> {
        let choice = self.extractor.choose().ok()?;
        self.arrange(choice.picks, choice.shared)
    }

    /// The variants that differ from this one in one class.
    pub fn around(&self, variant: &Variant, place: Place) -> Vec<Variant> {
        let Choice { picks, shared, .. } = &variant.0;
        let others = (0..self.extractor.groups[place].candidates.len())
            .filter(|pick| *pick != picks[place])
            .map(|pick| (pick, shared[place]));
        let with = |(pick, is_shared)| {
            let (mut picks, mut shared) = (picks.clone(), shared.clone());
            (picks[place], shared[place]) = (pick, is_shared);
            self.arrange(picks, shared)
        };
        let toggled = with((picks[place], !shared[place]));
        let toggled = toggled.filter(|it| it.0.shared[place] != shared[place]);
        others.filter_map(with).chain(toggled).collect()
    }

    pub fn is_late(&self) -> bool {
        self.extractor.graph.terms.meter.check() == Some(Stop::Timeout)
    }

    pub fn plan(&mut self, variant: &Variant) -> Result<Rel> {
        self.extractor.build_root(&variant.0, &self.args, Some(self.output))
    }

    /// The rule of each firing that led to a variant, the earliest first.
    pub fn history(&self, variant: &Variant) -> Vec<RuleId> {
        let members = self.extractor.members(&variant.0);
        // A member is younger than those that it was made of.
        let mut pending: BTreeSet<u32> = members.iter().map(|id| id.0).collect();
        let mut rules = Vec::new();
        while let Some(member) =
            pending.pop_last().map(|id| self.extractor.graph.member(MemberId(id)))
        {
            pending.extend(member.made_of.iter().map(|id| id.0));
            rules.extend(member.rule);
        }
        rules.reverse();
        rules
    }

    /// `None` if the picks have a cycle, cannot be written, or spell out to too much.
    fn arrange(&self, picks: Vec<usize>, shared: Vec<bool>) -> Option<Variant> {
        let count = picks.len();
        let mut choice =
            Choice { order: Vec::new(), picks, shared, uses: vec![0.0; count], cost: 0.0 };
        self.visit(0, &mut choice, &mut vec![None; count])?;
        choice.uses[0] = 1.0;
        let mut certain = vec![false; count];
        certain[0] = true;
        for &group in choice.order.iter().rev() {
            let candidate = &self.extractor.groups[group].candidates[choice.picks[group]];
            let class = self.extractor.graph.class(self.extractor.groups[group].class);
            choice.shared[group] &= choice.uses[group] > 1.0
                && class.params.is_empty()
                && !candidate.children.is_empty()
                && (certain[group] || !class.bits.meets(Bits::FALLIBLE));
            if choice.shared[group] {
                choice.uses[group] = 1.0;
            }
            for (at, (child, _)) in candidate.children.iter().enumerate() {
                certain[*child] |= certain[group] && candidate.is_sure_to_run(at);
                choice.uses[*child] += choice.uses[group];
            }
        }
        (choice.uses.iter().sum::<f64>() <= MAX_OPERATORS).then_some(Variant(choice))
    }

    /// Lists a group after those that it reads. `done` is false while one is being visited.
    fn visit(&self, group: usize, choice: &mut Choice, done: &mut [Option<bool>]) -> Option<()> {
        if let Some(done) = done[group] {
            return done.then_some(());
        }
        done[group] = Some(false);
        let candidate = &self.extractor.groups[group].candidates[choice.picks[group]];
        candidate.own?;
        for (child, _) in &candidate.children {
            grow(|| self.visit(*child, choice, done))?;
        }
        done[group] = Some(true);
        choice.order.push(group);
        Some(())
    }
}
