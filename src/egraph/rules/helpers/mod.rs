//! The functions that rule files can call, written in Rust.

mod branches;
mod drivers;
mod exposure;
mod fans;
mod indexes;
mod joins;
mod ordered;
mod parts;
pub(super) mod passed;
mod ranges;
mod relational;
mod reuse;
mod scalar;
mod whole;

use super::ast::{Helper, Run, Sort};

/// Makes a table of helpers from rows of `"name" (Sorts) -> Sort [grows]: "doc" Run;`.
macro_rules! helpers {
    ($($name:literal ($($operand:ident)*) -> $result:ident $($grows:ident)? : $doc:literal $kind:ident($run:expr);)*) => {
        pub(super) const HELPERS: &[super::Helper] = &[$(super::Helper {
            name: $name,
            operands: &[$(super::Sort::$operand),*],
            result: super::Sort::$result,
            grows: !stringify!($($grows)?).is_empty(),
            doc: $doc,
            run: super::Run::$kind($run),
        },)*];
    };
}
use helpers;

pub(crate) fn all() -> impl Iterator<Item = &'static Helper> {
    [
        scalar::HELPERS,
        relational::HELPERS,
        ordered::HELPERS,
        parts::HELPERS,
        branches::HELPERS,
        exposure::HELPERS,
        fans::HELPERS,
        joins::HELPERS,
        indexes::HELPERS,
        passed::HELPERS,
        ranges::HELPERS,
        drivers::HELPERS,
        reuse::HELPERS,
        whole::HELPERS,
    ]
    .into_iter()
    .flatten()
}
