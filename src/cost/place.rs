//! Where each conjunct of a [`JoinGraph`] goes in a given join order: as early as it can, once.

use super::derive::{equality, stand_ins};
use super::graph::{Care, Conjunct, InputSet, JoinGraph, Link, members, only, single};
use crate::plan::{Rex, RexKind};
use crate::tree::grow;

/// The conjuncts of one join.
#[derive(Debug, Default)]
pub(crate) struct Placement {
    pub on: Vec<Rex>,
    /// Those that filter its result.
    pub after: Vec<Rex>,
}

impl JoinGraph {
    /// The conjuncts that filter one input before it is joined.
    pub fn filters(&self, input: usize) -> impl Iterator<Item = &Rex> {
        self.vertices[input].filters.iter().map(|conjunct| &conjunct.rex)
    }

    pub fn link(&self, input: usize) -> Link {
        self.vertices[input].operand.link
    }

    /// A column of an anti join's input that is never NULL in a match.
    pub fn witness(&self, input: usize) -> Option<&Rex> {
        self.vertices[input].as_left.as_ref().map(|(column, _)| column)
    }

    pub fn is_lateral(&self, input: usize) -> bool {
        self.vertices[input].operand.reads != 0
    }

    /// The input that `set` is, if it is one that is attached to others.
    pub fn attachment(&self, set: InputSet) -> Option<usize> {
        single(set).filter(|_| set & self.attached != 0)
    }

    /// The inputs with which one shares a condition.
    pub(super) fn neighbors_of(&self, input: usize) -> InputSet {
        let needs = |at: usize| {
            let vertex = &self.vertices[at];
            vertex.needs_any.iter().fold(vertex.needs, |needs, class| needs | class) | only(at)
        };
        let sets = self.classes.iter().map(|class| class.inputs);
        let sets = sets.chain(self.predicates.iter().map(|it| it.inputs));
        let sets = sets.chain(members(self.attached).map(needs));
        sets.filter(|set| set & only(input) != 0).fold(0, |all, set| all | set) & !only(input)
    }

    /// Whether a set has all that an input needs.
    pub(super) fn is_ready(&self, input: usize, set: InputSet) -> bool {
        let vertex = &self.vertices[input];
        vertex.needs & !set == 0 && vertex.needs_any.iter().all(|class| class & set != 0)
    }

    /// The joins of a left-deep tree that follows `rank` as far as it can without a product.
    /// Subqueries come last.
    pub fn in_sequence<K: Ord>(
        &self,
        rank: impl Fn(usize) -> K,
    ) -> Option<Vec<(InputSet, InputSet)>> {
        let mut set = only(members(self.all() & !self.attached).min_by_key(|it| rank(*it))?);
        let next = |_| {
            let ready = members(self.all() & !set).filter(|input| self.is_ready(*input, set));
            let input = ready.min_by_key(|&input| {
                let is_subquery = !matches!(self.link(input), Link::Inner | Link::Left);
                (is_subquery, self.neighbors_of(input) & set == 0, rank(input))
            })?;
            let join = (set, only(input));
            set |= only(input);
            Some(join)
        };
        (1..self.vertices.len()).map(next).collect()
    }

    /// Whether the join of two sets has an equality to hash on.
    pub fn is_hashed(&self, left: InputSet, right: InputSet) -> bool {
        if let Some(input) = self.attachment(right).or(self.attachment(left)) {
            return self.vertices[input].hashes_with != 0;
        }
        let within = |part: InputSet, whole: InputSet| part & whole == part;
        let inner = members(right & !self.attached);
        inner.into_iter().any(|input| self.vertices[input].hashes_with & left != 0)
            || self.predicates.iter().filter_map(|predicate| predicate.sides).any(|(a, b)| {
                within(a, left) && within(b, right) || within(b, left) && within(a, right)
            })
    }

    /// The conjuncts of the join of two sets.
    pub fn place(&self, left: InputSet, right: InputSet) -> Placement {
        let mut placement = Placement::default();
        let set = left | right;
        let attached = self.attachment(right).or(self.attachment(left));
        if let Some(input) = attached {
            let present = |Conjunct { rex, care }: &Conjunct| match care {
                Care::Free => self.within(rex, set),
                _ => rex.clone(),
            };
            placement.on.extend(self.vertices[input].operand.on.iter().map(present));
        }
        for class in &self.classes {
            // Readers, and engines that estimate again, expect a join on the key.
            let on = |side: InputSet| {
                let present = class.members.iter().filter(|member| side & only(member.input) != 0);
                present.min_by_key(|member| !member.is_key)
            };
            if let Some((a, b)) = on(left).zip(on(right)) {
                placement.on.push(equality(a.rex.clone(), b.rex.clone()));
            }
        }
        let inner = attached.is_none_or(|input| self.link(input) == Link::Inner);
        for predicate in &self.predicates {
            let covers = |side: InputSet| predicate.inputs & side == predicate.inputs;
            let done = |side| covers(side) && self.attachment(side).is_none();
            if covers(set) && !done(left) && !done(right) {
                let on = inner && predicate.conjunct.care != Care::Last;
                let list = if on { &mut placement.on } else { &mut placement.after };
                list.push(predicate.conjunct.rex.clone());
            }
        }
        placement
    }

    /// `rex` with each column from outside `set` replaced by an equal one from inside.
    fn within(&self, rex: &Rex, set: InputSet) -> Rex {
        match rex.kind() {
            RexKind::Call(op, args) => {
                let args = args.iter().map(|arg| grow(|| self.within(arg, set))).collect();
                Rex::call(*op, args, rex.ty()).with_origin(rex.origin())
            }
            RexKind::Column(_) => {
                let all = stand_ins(&self.classes, rex).map_or(&[][..], |class| &class.members);
                let present = all.iter().filter(|member| set & only(member.input) != 0);
                let best = present.min_by_key(|member| member.rex != *rex);
                best.map_or(rex, |member| &member.rex).clone()
            }
            _ => rex.clone(),
        }
    }
}
