//! Advice to the optimizer. A hint never changes what a plan means.

use std::fmt;
use std::sync::Arc;

/// A hint on an operator, such as `BROADCAST(orders)`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Hint {
    /// Its name, in upper case.
    pub name: Arc<str>,
    /// Its arguments, usually names of tables.
    pub options: Vec<Arc<str>>,
}

impl Hint {
    /// A hint. Case does not matter in its name.
    pub fn new(name: &str, options: impl IntoIterator<Item = impl Into<Arc<str>>>) -> Self {
        let options = options.into_iter().map(Into::into).collect();
        Self { name: name.to_ascii_uppercase().into(), options }
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if self.options.is_empty() { Ok(()) } else { write!(f, "({})", self.options.join(", ")) }
    }
}
