//! Runs named batches of tree rules, once or to a fixpoint, and counts what each rule did.

use std::fmt;
use std::time::{Duration, Instant};

use super::TreeNode;

/// How often a batch runs its rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// Each rule runs once.
    Once,
    /// The rules run in turn until a round changes nothing, for at most this many rounds.
    FixedPoint(usize),
}

type Rule<T> = Box<dyn Fn(&T) -> T + Send + Sync>;

/// A named list of rules, each a function from a whole tree to a whole tree.
pub struct Batch<T> {
    name: String,
    strategy: Strategy,
    rules: Vec<(String, Rule<T>)>,
}

impl<T: TreeNode> Batch<T> {
    /// A batch without rules.
    pub fn new(name: impl Into<String>, strategy: Strategy) -> Self {
        Self { name: name.into(), strategy, rules: Vec::new() }
    }

    /// Appends a rule.
    pub fn rule(
        mut self,
        name: impl Into<String>,
        rule: impl Fn(&T) -> T + Send + Sync + 'static,
    ) -> Self {
        self.rules.push((name.into(), Box::new(rule)));
        self
    }

    fn run(&self, tree: &mut T) -> BatchReport {
        let count =
            |(name, _): &(String, _)| RuleCount { name: name.clone(), ..Default::default() };
        let mut report = BatchReport {
            name: self.name.clone(),
            rounds: 0,
            finished: false,
            rules: self.rules.iter().map(count).collect(),
        };
        let limit = if let Strategy::FixedPoint(limit) = self.strategy { limit } else { 1 };
        while !report.finished && report.rounds < limit {
            let before = tree.clone();
            for ((_, rule), count) in self.rules.iter().zip(&mut report.rules) {
                let start = Instant::now();
                let result = rule(tree);
                count.time += start.elapsed();
                count.runs += 1;
                count.changes += usize::from(!result.fast_equals(tree));
                *tree = result;
            }
            report.rounds += 1;
            report.finished = self.strategy == Strategy::Once || tree.fast_equals(&before);
        }
        report
    }
}

/// Runs batches in order.
///
/// ```
/// use isoplan::plan::{DataType, Op, Rex};
/// use isoplan::tree::{Batch, RuleExecutor, Strategy, TreeNode};
///
/// let double_not = |tree: &Rex| {
///     tree.transform_down(|node| Some(node.as_call(Op::Not)?[0].as_call(Op::Not)?[0].clone()))
/// };
/// let batch = Batch::new("simplify", Strategy::FixedPoint(10)).rule("double-not", double_not);
/// let not = |operand, _| Rex::call(Op::Not, vec![operand], DataType::Boolean);
/// let run = RuleExecutor::new([batch]).execute(&(0..4).fold(Rex::boolean(true), not));
/// assert_eq!(run.tree, Rex::boolean(true));
/// assert_eq!(run.batches[0].rules[0].changes, 2);
/// ```
pub struct RuleExecutor<T> {
    batches: Vec<Batch<T>>,
}

impl<T: TreeNode> RuleExecutor<T> {
    /// An executor of these batches.
    pub fn new(batches: impl IntoIterator<Item = Batch<T>>) -> Self {
        Self { batches: batches.into_iter().collect() }
    }

    /// Runs every batch, each on the result of the one before.
    pub fn execute(&self, tree: &T) -> Execution<T> {
        let mut tree = tree.clone();
        let batches = self.batches.iter().map(|batch| batch.run(&mut tree)).collect();
        Execution { tree, batches }
    }
}

impl<T> fmt::Debug for Batch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rules: Vec<_> = self.rules.iter().map(|(name, _)| name).collect();
        f.debug_tuple("Batch").field(&self.name).field(&self.strategy).field(&rules).finish()
    }
}

impl<T> fmt::Debug for RuleExecutor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.batches).finish()
    }
}

/// What [`RuleExecutor::execute`] returns.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Execution<T> {
    /// The rewritten tree.
    pub tree: T,
    /// What each batch did.
    pub batches: Vec<BatchReport>,
}

/// What one batch did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct BatchReport {
    /// The batch's name.
    pub name: String,
    /// How many times it ran its rules.
    pub rounds: usize,
    /// False if it reached its limit on rounds before a fixpoint.
    pub finished: bool,
    /// What each rule did.
    pub rules: Vec<RuleCount>,
}

/// What one rule of a batch did.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RuleCount {
    /// The rule's name.
    pub name: String,
    /// How many times it ran.
    pub runs: usize,
    /// How many of those runs changed the tree.
    pub changes: usize,
    /// The time that they took.
    pub time: Duration,
}
