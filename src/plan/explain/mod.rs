//! Plans as text for people. What is printed never depends on the numbers of column ids.

mod expression;
mod names;
mod operator;
mod value;

pub(crate) use operator::{label, outline};

/// Each item as `text` gives it, with commas between them.
fn list<T>(items: impl IntoIterator<Item = T>, text: impl FnMut(T) -> String) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(", ")
}
