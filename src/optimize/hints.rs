//! Carries hints past the e-graph, which has no place for them, and reads those about joins.

use std::sync::Arc;

use crate::plan::{Algorithm, Hint, Rel, RelKind, pattern};
use crate::tree::TreeNode;

/// The names by which a hint can refer to `plan`: those on its chain of single inputs.
fn names(plan: &Rel) -> impl Iterator<Item = &Arc<str>> {
    fn below<'a>(node: &&'a Rel) -> Option<&'a Rel> {
        node.children().next().filter(|_| node.children().count() == 1)
    }
    let own = |node| match Rel::kind(node) {
        RelKind::Scan(scan) => [scan.alias.as_ref(), scan.table.name.last()],
        RelKind::Project(project) => [project.alias.as_ref(), None],
        RelKind::CteRef(cte) => [Some(&cte.alias), None],
        _ => [None, None],
    };
    std::iter::successors(Some(plan), below).flat_map(own).flatten()
}

/// The hints in a plan. A join hint that names no table gets the name of the input that it is on.
pub(super) fn collect(plan: &Rel) -> Vec<Hint> {
    let mut all = Vec::new();
    if !plan.tree_pattern_bits().contains(pattern::HINT) {
        return all;
    }
    for node in plan.preorder_with_subqueries() {
        for mut hint in node.hints().iter().cloned() {
            if hint.options.is_empty() && JoinHint::named(&hint.name).is_some() {
                let input = if let RelKind::Join(join) = node.kind() { &join.right } else { node };
                hint.options.extend(names(input).next().cloned());
            }
            if !all.contains(&hint) {
                all.push(hint);
            }
        }
    }
    all
}

/// `optimized`, with the hints of `input` that it lost on its top operator.
pub(super) fn restore(input: &Rel, optimized: Rel) -> Rel {
    let (mut lost, kept) = (collect(input), collect(&optimized));
    lost.retain(|hint| !kept.contains(hint));
    if lost.is_empty() { optimized } else { add(&optimized, lost) }
}

fn add(plan: &Rel, hints: Vec<Hint>) -> Rel {
    match plan.kind() {
        RelKind::With(with) => {
            let body = crate::tree::grow(|| add(&with.body, hints));
            plan.with_new_children(vec![with.definition.clone(), body])
        }
        _ => plan.clone().with_hints([plan.hints(), &hints].concat()),
    }
}

/// What a hint asks of a join, strongest first. The input that it names is the build side.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum JoinHint {
    Broadcast,
    Merge,
    Hash,
    NestedLoop,
}

impl JoinHint {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "BROADCAST" | "BROADCASTJOIN" | "MAPJOIN" => Self::Broadcast,
            "MERGE" | "MERGEJOIN" | "MERGE_JOIN" | "SHUFFLE_MERGE" => Self::Merge,
            "HASH_JOIN" | "SHUFFLE_HASH" => Self::Hash,
            "NL_JOIN" | "NEST_LOOP" | "SHUFFLE_REPLICATE_NL" => Self::NestedLoop,
            _ => return None,
        })
    }

    /// The strongest of `hints` that names `input`, or that names nothing.
    pub fn of(hints: &[Hint], input: &Rel) -> Option<Self> {
        let names_it =
            |option: &Arc<str>| names(input).any(|name| name.eq_ignore_ascii_case(option));
        let about = |hint: &&Hint| hint.options.is_empty() || hint.options.iter().any(names_it);
        hints.iter().filter(about).filter_map(|hint| Self::named(&hint.name)).min()
    }

    /// Whether a join by `algorithm`, with its build side `broadcast` or not, does as asked.
    pub fn allows(self, algorithm: Algorithm, broadcast: bool) -> bool {
        match self {
            Self::Broadcast => broadcast && algorithm != Algorithm::MergeJoin,
            Self::Merge => algorithm == Algorithm::MergeJoin,
            Self::Hash => algorithm == Algorithm::HashJoin && !broadcast,
            Self::NestedLoop => algorithm == Algorithm::NestedLoopJoin,
        }
    }
}
