//! The functions that rule files can call, written in Rust.

mod alternatives;
mod branches;
mod factor;
mod marks;
mod ordered;
mod relational;
mod scalar;
mod ungroup;

use std::fmt;

use super::super::graph::Graph;
use super::ast::Sort;
use super::value::Val;

/// A helper. It returns `None` to keep the rule from firing; a test returns TRUE or FALSE.
pub(crate) struct Helper {
    pub name: &'static str,
    pub operands: &'static [Sort],
    pub result: Sort,
    /// What it gives, for the reference.
    pub doc: &'static str,
    pub run: fn(&mut Graph, &[Val]) -> Option<Val>,
}

impl fmt::Debug for Helper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Makes a table of helpers from rows of `"name" (Sorts) -> Sort "doc" function;`.
macro_rules! helpers {
    ($($name:literal ($($operand:ident)*) -> $result:ident $doc:literal $run:expr;)*) => {
        pub(super) const HELPERS: &[super::Helper] = &[$(super::Helper {
            name: $name,
            operands: &[$(super::Sort::$operand),*],
            result: super::Sort::$result,
            doc: $doc,
            run: $run,
        },)*];
    };
}
use helpers;

pub(crate) fn all() -> impl Iterator<Item = &'static Helper> {
    [
        scalar::HELPERS,
        relational::HELPERS,
        ordered::HELPERS,
        marks::HELPERS,
        ungroup::HELPERS,
        factor::HELPERS,
        branches::HELPERS,
        alternatives::HELPERS,
    ]
    .into_iter()
    .flatten()
}
