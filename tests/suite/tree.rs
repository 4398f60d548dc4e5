//! `TreeNode` on a node type of a user's own, and on very deep plans.

use std::cell::Cell;
use std::sync::Arc;

use isoplan::interop::json::{from_json, to_json};
use isoplan::plan::{Builder, DataType, Op, Rel, RelKind, Rex, col};
use isoplan::tree::{
    Batch, NodeInfo, Origin, PatternBits, RuleExecutor, RuleId, Shape, Strategy as Rounds, Tag,
    TreeNode, TreePattern,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Debug, Clone, PartialEq)]
struct Digit(Arc<(u8, Vec<Digit>, NodeInfo)>);

thread_local! {
    static BUILT: Cell<usize> = const { Cell::new(0) };
}

impl TreeNode for Digit {
    fn children(&self) -> impl DoubleEndedIterator<Item = &Self> + Clone {
        self.0.1.iter()
    }

    fn info(&self) -> &NodeInfo {
        &self.0.2
    }

    fn rebuild(&self, children: Vec<Self>, info: NodeInfo) -> Self {
        BUILT.set(BUILT.get() + 1);
        Self(Arc::new((self.value(), children, info)))
    }

    fn node_patterns(&self) -> PatternBits {
        TreePattern::new(self.value()).into()
    }

    fn simple_string(&self) -> String {
        self.value().to_string()
    }
}

impl Digit {
    fn value(&self) -> u8 {
        self.0.0
    }

    fn relabel(&self, from: u8, to: u8) -> Option<Self> {
        (self.value() == from).then(|| node(to, self.children().cloned()))
    }
}

fn node(value: u8, children: impl IntoIterator<Item = Digit>) -> Digit {
    Digit(Arc::new((value, children.into_iter().collect(), NodeInfo::new())))
}

fn sample() -> Digit {
    node(1, [node(2, [node(3, []), node(4, [])]), node(5, [node(6, [])])])
}

fn has(digit: u8) -> impl Fn(PatternBits) -> bool {
    move |bits| bits.contains(TreePattern::new(digit))
}

fn trees() -> impl Strategy<Value = Digit> {
    (0..10u8).prop_map(|value| node(value, [])).prop_recursive(5, 40, 3, |inner| {
        (0..10u8, prop::collection::vec(inner, 0..4)).prop_map(|(value, below)| node(value, below))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn pruned_and_unpruned_transforms_agree(tree in trees(), steps in prop::collection::vec(0..9u8, 1..12)) {
        // Each rule keeps its id, so that later steps meet the marks of earlier ones.
        let ids: Vec<RuleId> = (0..9).map(|_| RuleId::fresh()).collect();
        let (mut pruned, mut plain) = (tree.clone(), tree);
        for (step, digit) in steps.into_iter().enumerate() {
            let rule = |it: &Digit| it.relabel(digit, digit + 1).filter(|it| it.children().count() != 1);
            let id = ids[usize::from(digit)];
            (pruned, plain) = match step % 2 {
                0 => (pruned.transform_down_with_pruning(has(digit), id, rule), plain.transform_down(rule)),
                _ => (pruned.transform_up_with_pruning(has(digit), id, rule), plain.transform_up(rule)),
            };
            prop_assert_eq!(&pruned, &plain);
        }
    }

    #[test]
    fn the_identity_transform_builds_no_node(tree in trees()) {
        let before = BUILT.get();
        prop_assert!(tree.transform_down(|_| None).ptr_eq(&tree));
        prop_assert!(tree.transform_up(|it| Some(it.clone())).ptr_eq(&tree));
        prop_assert!(tree.with_new_children(tree.children().cloned().collect()).ptr_eq(&tree));
        prop_assert_eq!(BUILT.get(), before);
    }

    #[test]
    fn every_combination_of_alternatives_is_yielded(tree in trees()) {
        let places = tree.preorder().filter(|it| it.value() == 0).count() as u32;
        let rule = |it: &Digit| Some([it.relabel(0, 10)?, it.relabel(0, 11)?]);
        let all: Vec<Digit> = tree.multi_transform_down(rule).collect();
        let distinct: std::collections::HashSet<_> = all.iter().map(Digit::tree_string).collect();
        prop_assert_eq!((all.len(), distinct.len()), (2usize.pow(places), 2usize.pow(places)));
        let id = RuleId::fresh();
        for _ in 0..2 {
            let pruned: Vec<_> = tree.multi_transform_down_with_pruning(has(0), id, rule).collect();
            prop_assert_eq!(&pruned, &all);
        }
    }
}

#[test]
fn traversals_have_catalysts_orders() {
    let tree = sample();
    assert_eq!(tree.map(Digit::value), [1, 2, 3, 4, 5, 6]);
    let mut upward = Vec::new();
    tree.foreach_up(|it| upward.push(it.value()));
    assert_eq!(upward, [3, 4, 2, 6, 5, 1]);
    assert_eq!(tree.collect(|it| (it.value() % 2 == 0).then(|| it.value())), [2, 4, 6]);
    assert_eq!(tree.collect_first(|it| (it.value() > 3).then(|| it.value())), Some(4));
    assert_eq!(tree.collect_leaves(), [&node(3, []), &node(4, []), &node(6, [])]);
    assert!(!tree.exists(|it| it.value() == 7));
    assert!(
        matches!(tree.shape(), Shape::Binary(_, right) if matches!(right.shape(), Shape::Unary(_)))
    );
}

#[test]
fn trees_are_drawn() {
    assert_eq!(sample().tree_string(), "1\n:- 2\n:  :- 3\n:  +- 4\n+- 5\n   +- 6\n");
    assert!(sample().numbered_tree_string().ends_with("04 +- 5\n05    +- 6\n"));
    assert!(sample().to_dot().contains("n4 -> n5;"));
}

#[test]
fn only_a_subtree_that_did_not_change_is_marked() {
    // More ids than one word of marks holds.
    let id = (0..200).map(|_| RuleId::fresh()).fold(RuleId::UNKNOWN, |_, id| id);
    let tree = sample();
    let changed = tree.transform_down_with_pruning(|_| true, id, |it| it.relabel(6, 7));
    let marked = |tree: &Digit| tree.collect(|it| it.is_rule_ineffective(id).then(|| it.value()));
    assert_eq!((marked(&tree), marked(&changed)), (vec![2, 3, 4], vec![2, 3, 4]));

    let mut visited = Vec::new();
    changed.transform_down_with_pruning(
        |_| true,
        id,
        |it| {
            visited.push(it.value());
            None
        },
    );
    assert_eq!(visited, [1, 5, 7]);
    assert!(!changed.make_copy().is_rule_ineffective(id));

    tree.mark_rule_as_ineffective(RuleId::UNKNOWN);
    assert!(!tree.is_rule_ineffective(RuleId::UNKNOWN));
}

#[test]
fn a_replacement_inherits_origin_and_tags() {
    const NOTE: Tag<&str> = Tag::new("note");
    const COUNT: Tag<u8> = Tag::new("note");
    let place = Origin::new((3, 1), (3, 9));
    let tree = node(1, [node(2, []).with_origin(place).with_tag(&NOTE, "kept")]);
    assert_eq!(tree, node(1, [node(2, [])]));

    let grown = tree.transform_up(|it| (it.value() == 2).then(|| node(3, [node(4, [])])));
    assert_eq!(grown.map(Digit::origin), [Origin::UNKNOWN, place, place]);
    assert_eq!(grown.map(|it| it.tag(&NOTE).copied()), [None, Some("kept"), None]);
    assert!(!grown.exists(|it| it.tag(&COUNT).is_some()));
    assert_eq!(grown.0.1[0].clone().without_tag(&NOTE).tag(&NOTE), None);
    assert_eq!(node(5, []).origin(), Origin::UNKNOWN);
}

#[test]
fn an_error_stops_a_transform() {
    let mut visited = Vec::new();
    let result = sample().try_transform_up(|it| {
        visited.push(it.value());
        if it.value() == 2 { Err("two") } else { Ok(None) }
    });
    assert_eq!((result, visited), (Err("two"), vec![3, 4, 2]));
}

#[test]
fn alternatives_are_lazy_and_none_prunes() {
    let endless = |it: &Digit| (it.value() == 6).then(|| (7..).map(|value| node(value, [])));
    assert_eq!(sample().multi_transform_down(endless).take(3).count(), 3);

    let tree = node(1, []);
    let results: Vec<_> = tree
        .multi_transform_down(|it| match it.value() {
            1 => Some(vec![node(2, [node(9, [])]), node(3, [])]),
            9 => Some(vec![]),
            _ => None,
        })
        .collect();
    assert_eq!(results, [node(3, [])]);
}

#[test]
fn batches_run_once_or_to_a_fixpoint() {
    let step = |tree: &Digit| tree.transform_up(|it| it.relabel(it.value().min(7), it.value() + 1));
    let executor = RuleExecutor::new([
        Batch::new("once", Rounds::Once).rule("step", step),
        Batch::new("cut short", Rounds::FixedPoint(2)).rule("step", step),
        Batch::new("all", Rounds::FixedPoint(100)).rule("step", step).rule("idle", Digit::clone),
    ]);
    let run = executor.execute(&node(0, []));
    assert_eq!(run.tree, node(8, []));
    let rounds: Vec<_> = run.batches.iter().map(|batch| (batch.rounds, batch.finished)).collect();
    assert_eq!(rounds, [(1, true), (2, false), (6, true)]);
    let counts: Vec<_> = run.batches[2].rules.iter().map(|it| (it.runs, it.changes)).collect();
    assert_eq!(counts, [(6, 5), (6, 0)]);
}

const DEEP: usize = 100_000;

fn negated(depth: usize, truth: bool) -> Rex {
    (0..depth)
        .fold(Rex::boolean(truth), |inner, _| Rex::call(Op::Not, vec![inner], DataType::Boolean))
}

#[test]
fn a_very_deep_expression_is_transformed_compared_stored_and_dropped() {
    let flip = |it: &Rex| it.is_true().then(|| Rex::boolean(false));
    let deep = negated(DEEP, true);
    assert!(deep.transform_up(flip) == negated(DEEP, false));
    assert!(deep.transform_down_with_pruning(|_| true, RuleId::UNKNOWN, flip) != deep);
    assert_eq!(deep.to_string().matches("NOT").count(), DEEP);

    let plan = Builder::values(&["a"], [vec![negated(DEEP / 5, true).into()]]).build().unwrap();
    assert!(from_json(&to_json(&plan)).unwrap().digest() == plan.digest());
}

#[test]
fn a_very_deep_plan_is_transformed_compared_drawn_and_dropped() {
    fn is_send_and_sync<T: Send + Sync>(_: &T) {}
    let one = Builder::values(&["a"], [vec![true.into()]]);
    let deep = (0..DEEP).fold(one, |plan, _| plan.filter(col("a"))).build().unwrap();
    is_send_and_sync(&deep);
    let copy = deep.transform_down(|it| Some(it.make_copy()));
    assert!(copy == deep && !copy.ptr_eq(&deep));
    assert_eq!(deep.tree_string().lines().count(), DEEP + 1);
    assert_eq!(deep.semantic_hash(), copy.semantic_hash());
    let unfiltered = deep.transform_up(|it: &Rel| match it.kind() {
        RelKind::Filter(filter) => Some(filter.input.clone()),
        _ => None,
    });
    assert_eq!(unfiltered.preorder().count(), 1);
}
