//! Counterexamples: small databases on which two queries certainly differ.
//!
//! A witness is confirmed by running the plans as they were given. It never rests on which tied
//! rows are picked, on an error, on float rounding, or on anything volatile or undeclared.

mod witness;

pub use witness::Witness;

use crate::eval::{self, Effort, EvalError, Finding, Rows};
use crate::plan::{Catalog, Rel};

/// A short search that finds most witnesses: worth trying before an expensive proof.
pub(crate) const QUICK: Effort = Effort { databases: 40, work: 100_000, seed: 1 };
/// The full search.
pub(crate) const THOROUGH: Effort = Effort { databases: 6000, work: 8_000_000, seed: 2 };

/// A database that respects the catalog and separates the plans, if the search finds one.
pub(crate) fn search(
    left: &Rel,
    right: &Rel,
    catalog: &dyn Catalog,
    ignore_order: bool,
    effort: Effort,
) -> Option<Witness> {
    let certain = |result: &Rows| {
        result.doubts.are_settled() && !result.doubts.opaque && !result.doubts.skipped_error
    };
    let differ = |results: &[Result<Rows, EvalError>; 2]| match results {
        [Ok(left), Ok(right)] => {
            certain(left) && certain(right) && left.excludes(right, ignore_order)
        }
        _ => false,
    };
    match eval::hunt([left, right], catalog, effort, None, &differ) {
        Ok(Some(Finding { database, results: [Ok(first), Ok(second)] })) => {
            Some(Witness::new(&database, [(left, first), (right, second)], ignore_order))
        }
        _ => None,
    }
}
