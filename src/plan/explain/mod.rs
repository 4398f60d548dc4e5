//! Plans as text for people. What is printed never depends on the numbers of column ids.

pub(super) mod calcite;
mod expression;
mod names;
mod operator;
mod value;

pub(crate) use operator::{label, outline};

use super::Rel;
use crate::Result;
use crate::tree::TreeNode;

/// A way to show a plan.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// One line for each operator, with columns by name.
    #[default]
    Tree,
    /// Calcite's explain text, with columns by ordinal.
    Calcite,
    /// The tree as a Graphviz digraph.
    Dot,
}

impl Rel {
    /// The plan as text.
    ///
    /// # Errors
    /// Only for Calcite's text, which repeats a common table expression at each use: if one that
    /// is used twice is volatile, if the text exceeds 256 MB, or if it would read back otherwise.
    pub fn explain(&self, format: Format) -> Result<String> {
        match format {
            Format::Tree => Ok(self.tree_string()),
            Format::Calcite => calcite::print(self),
            Format::Dot => Ok(self.to_dot()),
        }
    }

    /// The [`tree_string`](TreeNode::tree_string), with what `note` says of each operator at the
    /// end of its line.
    pub fn tree_string_with(&self, note: impl Fn(&Rel) -> Option<String>) -> String {
        outline(self, &note).text(false)
    }
}

/// Each item as `text` gives it, with commas between them.
fn list<T>(items: impl IntoIterator<Item = T>, text: impl FnMut(T) -> String) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(", ")
}
