//! Checks on data that a rewrite kept a plan's meaning.

use std::fmt;

use super::hunt::{Effort, Finding, hunt};
use super::print;
use crate::eval::{Eval, EvalError, Program, Rows, text};
use crate::plan::{Catalog, Rel};

/// What is claimed of two plans. The rows are always claimed to be the same bag.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Claim {
    /// The order of the first plan's rows is not kept.
    pub ignore_order: bool,
    /// The second plan fails only where the first could.
    pub no_new_errors: bool,
    /// The first plan fails only where the second could.
    pub no_lost_errors: bool,
    /// The second plan is physical, and gives these rows when it runs on so many partitions.
    pub partitions: Option<usize>,
}

impl Claim {
    /// Whether these results refute the claim.
    pub fn is_refuted_by(self, results: &[Eval<Rows>; 2]) -> bool {
        let only_one_fails = |ran: &Rows, error: &EvalError| {
            ran.doubts.are_settled()
                && !ran.doubts.skipped_error
                && !ran.doubts.choice
                && matches!(error, EvalError::Failed(_))
        };
        match results {
            [Ok(left), Ok(right)] if left.doubts.are_settled() && right.doubts.are_settled() => {
                left.excludes(right, true) || (!self.ignore_order && left.is_misordered_in(right))
            }
            [Ok(_), Err(EvalError::Malformed(_))] => true,
            [Ok(left), Err(error)] => self.no_new_errors && only_one_fails(left, error),
            [Err(error), Ok(right)] => self.no_lost_errors && only_one_fails(right, error),
            _ => false,
        }
    }
}

/// Runs two plans on seeded databases that respect the catalog, and returns a shrunk one that
/// refutes the claim. Results that rest on ties, volatile calls or rounding are passed over;
/// parameters and undeclared functions get one arbitrary meaning on both sides.
///
/// It is an error if a plan cannot be run at all.
pub(crate) fn disagreement(
    left: &Rel,
    right: &Rel,
    catalog: &dyn Catalog,
    claim: Claim,
    effort: Effort,
) -> Result<Option<Finding>, EvalError> {
    let mut programs =
        [Program::new(left, effort.deadline)?, Program::new(right, effort.deadline)?];
    programs[1].physical = claim.partitions.map(|partitions| (right.clone(), partitions));
    Ok(hunt([left, right], &programs, catalog, effort, &|it, _| claim.is_refuted_by(&it.results)))
}

/// The database as INSERT statements, then both results.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inserts = print::inserts(&self.database, str::to_owned);
        writeln!(f, "{}", if inserts.is_empty() { "-- every table is empty" } else { &inserts })?;
        for (side, result) in ["left", "right"].iter().zip(&self.results) {
            match result {
                Ok(result) => {
                    let rows: Vec<String> =
                        result.rows.iter().map(|row| text::tuple(row)).collect();
                    writeln!(f, "-- {side}: [{}]", rows.join(", "))?;
                }
                Err(error) => writeln!(f, "-- {side} fails: {error}")?,
            }
        }
        Ok(())
    }
}
