//! The ways to run a join: hashed, merged or looped; in one partition, partitioned or broadcast.

use super::super::hints::JoinHint;
use super::{Planner, Way, ascending, cheapest, renamed};
use crate::cost::Work;
use crate::plan::{
    Algorithm, Attribute, Collation, Distribution, ExprId, Join, JoinKind, Named, Op, Project, Rel,
    RelKind, Rex, RexKind,
};
use crate::tree::TreeNode;

/// A conjunct that equates a column of the left input with one of the right.
#[derive(Clone)]
struct Key {
    conjunct: Rex,
    sides: [Attribute; 2],
}

/// A join's condition, taken apart.
struct Condition {
    keys: Vec<Key>,
    others: Vec<Rex>,
    /// Whether it equates any two expressions of the two sides.
    hashes: bool,
}

impl Condition {
    fn of(join: &Join) -> Self {
        let outputs = [&join.left, &join.right].map(Rel::output_set);
        let side = |rex: &Rex| {
            let read = rex.references();
            let reads = |side: usize| read.iter().any(|column| outputs[side].contains(column.id));
            (reads(0) != reads(1) && !rex.is_volatile()).then(|| usize::from(reads(1)))
        };
        let mut condition = Self { keys: Vec::new(), others: Vec::new(), hashes: false };
        for conjunct in join.condition.conjuncts() {
            if let RexKind::Call(op @ (Op::Eq | Op::IsNotDistinctFrom), args) = conjunct.kind()
                && let [a, b] = &args[..]
                && let Some((first, _)) = side(a).zip(side(b)).filter(|(a, b)| a != b)
            {
                condition.hashes = true;
                if let (Op::Eq, Some(a), Some(b)) = (op, a.as_column(), b.as_column()) {
                    let sides = if first == 0 { [a, b] } else { [b, a] }.map(Attribute::clone);
                    condition.keys.push(Key { conjunct: conjunct.clone(), sides });
                    continue;
                }
            }
            condition.others.push(conjunct.clone());
        }
        condition
    }

    /// The keys that `ids` of one side name, in that order, if all do.
    fn keys_for(&self, side: usize, ids: impl IntoIterator<Item = ExprId>) -> Option<Vec<&Key>> {
        ids.into_iter().map(|id| self.keys.iter().find(|key| key.sides[side].id == id)).collect()
    }
}

/// The same join with its inputs swapped, if there is one.
fn mirrored(join: &Join) -> Option<Join> {
    let kind = match join.kind {
        JoinKind::Left => JoinKind::Right,
        JoinKind::Right => JoinKind::Left,
        JoinKind::Semi | JoinKind::Anti => return None,
        kind => kind,
    };
    Some(Join { left: join.right.clone(), right: join.left.clone(), kind, ..join.clone() })
}

/// Whether some table below has no end, so that it cannot fill a hash table.
fn is_endless(plan: &Rel) -> bool {
    plan.preorder()
        .any(|it| matches!(it.kind(), RelKind::Scan(scan) if scan.table.source.streaming))
}

impl Planner<'_> {
    pub(super) fn join(&mut self, plan: &Rel, join: &Join, rows: f64) -> Vec<Way> {
        let inputs = [self.ways(&join.left), self.ways(&join.right)];
        let [of_left, of_right] = [&join.left, &join.right].map(|it| JoinHint::of(&self.hints, it));
        let left_builds = match (of_left, of_right) {
            (None, None) => is_endless(&join.right) && !is_endless(&join.left),
            (left, right) => left.is_some_and(|left| right.is_none_or(|right| left < right)),
        };
        // A merge keeps its left side's order, so it has no right join.
        let hint = of_left.into_iter().chain(of_right).min();
        let swap =
            if hint == Some(JoinHint::Merge) { join.kind == JoinKind::Right } else { left_builds };
        let Some(mirror) = mirrored(join).filter(|_| swap) else {
            let hint = hint.filter(|hint| !left_builds || *hint != JoinHint::Broadcast);
            return self.oriented(plan, join, [&inputs[0], &inputs[1]], hint, rows);
        };
        let restored = |way: Way| {
            let columns = plan.output().iter().map(Named::column).collect();
            let rel = Rel::new(RelKind::Project(Project { input: way.rel, columns, alias: None }));
            self.way(rel, (way.order, way.spread), rows, way.cost, None)
        };
        let ways = self.oriented(plan, &mirror, [&inputs[1], &inputs[0]], hint, rows);
        ways.into_iter().map(restored).collect()
    }

    /// The ways that build on the right input: those that `hint` allows, if it allows any.
    fn oriented(
        &self,
        plan: &Rel,
        join: &Join,
        inputs: [&[Way]; 2],
        hint: Option<JoinHint>,
        rows: f64,
    ) -> Vec<Way> {
        let condition = Condition::of(join);
        let pads_left = matches!(join.kind, JoinKind::Right | JoinKind::Full);
        let (mut all, mut allowed) = (Vec::new(), Vec::new());
        for [left, right] in self.meetings(&condition, inputs, pads_left) {
            let broadcast = right.spread == Distribution::Broadcast;
            let mut offer = |algorithm, sides: [&Way; 2], keys: Option<&[&Key]>| {
                let hinted = hint.is_some_and(|hint| {
                    hint.allows(algorithm, broadcast)
                        || self.partitions == 1 && hint.allows(algorithm, true)
                });
                let mut join = Join {
                    left: sides[0].rel.clone(),
                    right: sides[1].rel.clone(),
                    ..join.clone()
                };
                if let Some(keys) = keys {
                    let keys = keys.iter().map(|key| &key.conjunct);
                    join.condition = Rex::and(keys.chain(&condition.others).cloned());
                }
                let ways = self.joined(plan, join, algorithm, sides, &condition, rows);
                if hinted { &mut allowed } else { &mut all }.extend(ways);
            };
            if condition.hashes {
                offer(Algorithm::HashJoin, [&left, &right], None);
            }
            if !condition.hashes || hint == Some(JoinHint::NestedLoop) {
                offer(Algorithm::NestedLoopJoin, [&left, &right], None);
            }
            let ordered = |key: &Key| key.sides.iter().all(|side| side.ty.is_ordered());
            if pads_left
                || broadcast
                || condition.keys.is_empty()
                || !condition.keys.iter().all(ordered)
            {
                continue;
            }
            for (side, way) in [&left, &right].into_iter().enumerate() {
                // Keys go in the order that this side has already, as far as it has one.
                let place = |key: &&Key| {
                    let at = way.order.fields.iter().position(|it| it.column == key.sides[side].id);
                    at.unwrap_or(usize::MAX)
                };
                let mut keys: Vec<&Key> = condition.keys.iter().collect();
                keys.sort_by_key(place);
                let sorted = |side: usize, way| {
                    self.sorted(way, keys.iter().map(|key| ascending(&key.sides[side])).collect())
                };
                offer(Algorithm::MergeJoin, [&sorted(0, &left), &sorted(1, &right)], Some(&keys));
            }
        }
        if allowed.is_empty() { all } else { allowed }
    }

    /// Pairs of inputs in which every two rows that can match share a partition.
    fn meetings(
        &self,
        condition: &Condition,
        inputs: [&[Way]; 2],
        pads_left: bool,
    ) -> Vec<[Way; 2]> {
        let mut spreads = vec![[Distribution::Single, Distribution::Single]];
        if self.partitions > 1 && !condition.keys.is_empty() {
            let present = (0..2).flat_map(|side| {
                inputs[side].iter().filter_map(move |way| match &way.spread {
                    Distribution::Hash(ids) => condition.keys_for(side, ids.iter().copied()),
                    _ => None,
                })
            });
            for keys in present.chain([condition.keys.iter().collect()]) {
                let hash = |side: usize| {
                    Distribution::Hash(keys.iter().map(|key| key.sides[side].id).collect())
                };
                let pair = [hash(0), hash(1)];
                if !spreads.contains(&pair) {
                    spreads.push(pair);
                }
            }
        }
        let mut pairs = Vec::new();
        for spread in spreads {
            // Of the ways that need an exchange, which loses any order, only the cheapest matters.
            let [lefts, rights] = [0, 1].map(|side| {
                let fitted = inputs[side].iter().filter(|way| way.spread == spread[side]).cloned();
                let moved = inputs[side].iter().find(|way| way.spread != spread[side]);
                Vec::from_iter(fitted.chain(moved.map(|way| self.moved(way, spread[side].clone()))))
            });
            for left in &lefts {
                pairs.extend(rights.iter().map(|right| [left.clone(), right.clone()]));
            }
        }
        // Each partition would pad the unmatched rows of its own copy.
        if self.partitions > 1 && !pads_left {
            let copies =
                cheapest(inputs[1].iter().map(|way| self.moved(way, Distribution::Broadcast)));
            let spread = inputs[0].iter().filter(|way| way.spread != Distribution::Single);
            pairs.extend(spread.map(|left| [left.clone(), copies.clone()]));
        }
        pairs
    }

    /// The join of two fitted sides: once with the traits of each side that still hold of it.
    fn joined(
        &self,
        plan: &Rel,
        join: Join,
        algorithm: Algorithm,
        [left, right]: [&Way; 2],
        condition: &Condition,
        output: f64,
    ) -> Vec<Way> {
        let broadcast = right.spread == Distribution::Broadcast;
        let build = right.rows * if broadcast { self.partitions as f64 } else { 1.0 };
        let (work, order) = match algorithm {
            Algorithm::MergeJoin => {
                (Work::MergeJoin { left: left.rows, right: build, output }, left.order.clone())
            }
            Algorithm::HashJoin => {
                (Work::join(true, left.rows, build, output), Collation::default())
            }
            _ => (Work::join(false, left.rows, right.rows, output), Collation::default()),
        };
        let spread = match join.kind {
            JoinKind::Full if left.spread != Distribution::Single => Distribution::Any,
            JoinKind::Right => right.spread.clone(),
            _ => left.spread.clone(),
        };
        let mut traits = vec![(order, spread)];
        if join.kind == JoinKind::Inner {
            let equal = |id| Some(condition.keys_for(0, [id])?[0].sides[1].id);
            traits.push(renamed(&traits[0].0, &traits[0].1, equal));
        }
        let rel = plan.with_kind(RelKind::Join(join)).with_algorithm(algorithm);
        let way =
            |traits| self.way(rel.clone(), traits, output, left.cost + right.cost, Some(work));
        traits.into_iter().map(way).collect()
    }
}
