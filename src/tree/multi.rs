//! Lazy enumeration of every combination of a rule's alternatives.
//!
//! One result is one sequence of choices, made in preorder. The next result advances the last
//! choice that has an alternative left and replays the earlier ones, so the rule is asked again
//! only about what comes after that choice.

use super::transform::is_pruned;
use super::{PatternBits, RuleId, TreeNode, grow};

enum Choice<T, I> {
    /// The subtree is skipped. It is recorded because marks set later must not shift the replay.
    Pruned,
    /// The rule does not apply here.
    Kept,
    Replaced {
        current: T,
        rest: I,
    },
}

pub(super) struct Alternatives<T, A: IntoIterator, C, R> {
    root: T,
    condition: C,
    id: RuleId,
    rule: R,
    choices: Vec<Choice<T, A::IntoIter>>,
    started: bool,
}

impl<T, A, C, R> Alternatives<T, A, C, R>
where
    T: TreeNode,
    A: IntoIterator<Item = T>,
    C: Fn(PatternBits) -> bool,
    R: FnMut(&T) -> Option<A>,
{
    pub fn new(root: T, condition: C, id: RuleId, rule: R) -> Self {
        Self { root, condition, id, rule, choices: Vec::new(), started: false }
    }

    /// The subtree under the recorded choices and the first ones after them, and whether the rule
    /// applied in it; an error if the rule offered no alternative somewhere.
    fn build(&mut self, node: &T, position: &mut usize) -> Result<(T, bool), ()> {
        if *position == self.choices.len() {
            let choice = self.first_choice(node).ok_or(())?;
            self.choices.push(choice);
        }
        *position += 1;
        let (chosen, mut applied) = match &self.choices[*position - 1] {
            Choice::Pruned => return Ok((node.clone(), false)),
            Choice::Kept => (node.clone(), false),
            Choice::Replaced { current, .. } => (current.clone().copy_tags_from(node), true),
        };
        let result = chosen.try_map_children(|child| {
            let (child, applied_below) = grow(|| self.build(child, position))?;
            applied |= applied_below;
            Ok(child)
        })?;
        if !applied {
            node.mark_rule_as_ineffective(self.id);
        }
        Ok((result, applied))
    }

    fn first_choice(&mut self, node: &T) -> Option<Choice<T, A::IntoIter>> {
        if is_pruned(node, &self.condition, self.id) {
            return Some(Choice::Pruned);
        }
        node.origin().scope(|| {
            let Some(alternatives) = (self.rule)(node) else { return Some(Choice::Kept) };
            let mut rest = alternatives.into_iter();
            Some(Choice::Replaced { current: rest.next()?, rest })
        })
    }

    fn advance(&mut self) -> Option<()> {
        loop {
            if let Choice::Replaced { current, rest } = self.choices.last_mut()?
                && let Some(next) = current.origin().scope(|| rest.next())
            {
                *current = next;
                return Some(());
            }
            self.choices.pop();
        }
    }
}

impl<T, A, C, R> Iterator for Alternatives<T, A, C, R>
where
    T: TreeNode,
    A: IntoIterator<Item = T>,
    C: Fn(PatternBits) -> bool,
    R: FnMut(&T) -> Option<A>,
{
    type Item = T;

    fn next(&mut self) -> Option<T> {
        loop {
            if std::mem::replace(&mut self.started, true) {
                self.advance()?;
            }
            if let Ok((tree, _)) = self.build(&self.root.clone(), &mut 0) {
                return Some(tree);
            }
        }
    }
}
