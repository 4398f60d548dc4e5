//! Decides whether two queries give the same result.
//!
//! A proof comes from the e-graph and holds for every database. A difference comes with a database on
//! which both queries were run. Everything else is [`Verdict::Unknown`].

mod cache;
pub(crate) mod failures;
mod fingerprint;
pub(crate) mod prove;
mod same_result;
pub(crate) mod survey;
mod tables;
#[cfg(test)]
mod tests;
mod verdict;

pub use cache::{PlanCache, dedup};
pub use fingerprint::{Fingerprint, fingerprint};
pub use same_result::SameResult;
pub use verdict::{Assumption, Comparison, Proof, ProofStep, Verdict};

use std::time::Instant;

use crate::Result;
use crate::egraph::Search;
use crate::plan::{Catalog, Rel};
pub use crate::refute::Witness;
use crate::refute::{Effort, counterexample};
use crate::sql::Source;

/// How [`same`] compares.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SameOptions {
    /// The rules and budgets of the search for a proof. Its timeout covers the search for a
    /// counterexample too.
    pub search: Search,
    /// Whether a final ORDER BY is no part of the result.
    pub ignore_order: bool,
    /// Whether outputs with other names or types make the queries different.
    pub strict: bool,
    /// Whether a proof lists its steps.
    pub explain: bool,
    /// Whether to search for a counterexample when there is no proof.
    pub refute: bool,
    pub(crate) effort: Effort,
}

impl Default for SameOptions {
    fn default() -> Self {
        Self {
            search: Search::default(),
            ignore_order: false,
            strict: false,
            explain: false,
            refute: true,
            effort: counterexample::THOROUGH,
        }
    }
}

/// Compares two plans over the tables of `catalog`. It is an error if they define a table differently.
///
/// ```
/// use isoplan::sql::{Dialect, Schema, bind};
/// use isoplan::verify::{SameOptions, Verdict, same};
///
/// let schema = Schema::from_ddl("CREATE TABLE t (id INT PRIMARY KEY, a INT)", Dialect::Generic)?;
/// let left = bind("SELECT DISTINCT id FROM t WHERE NOT a <= 1", &schema, Dialect::Generic)?;
/// let right = bind("SELECT id FROM t WHERE a >= 2", &schema, Dialect::Generic)?;
/// let comparison = same(&left, &right, &schema, &SameOptions::default())?;
/// assert!(matches!(comparison.verdict, Verdict::Equivalent(_)));
/// # Ok::<(), isoplan::Error>(())
/// ```
pub fn same(
    left: &Rel,
    right: &Rel,
    catalog: &dyn Catalog,
    options: &SameOptions,
) -> Result<Comparison> {
    let deadline = options.search.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    tables::require_agreement(left, right)?;
    let notes = output_differences(left, right);
    let mut verdict = if options.strict && !notes.is_empty() {
        Verdict::Different { witness: None, reason: notes.join("; ") }
    } else {
        match prove::prove(left, right, options)? {
            Ok(proof) => Verdict::Equivalent(proof),
            Err(reason) if !options.refute => Verdict::Unknown { reason },
            Err(reason) => match counterexample::search(
                &left.with_explicit_orders(true),
                &right.with_explicit_orders(true),
                catalog,
                options.ignore_order,
                Effort { deadline, ..options.effort },
            ) {
                Some(witness) => Verdict::Different {
                    witness: Some(witness),
                    reason: "a database separates the queries".into(),
                },
                None if deadline.is_some_and(|it| Instant::now() >= it) => Verdict::Unknown {
                    reason: format!("{reason}; the time ran out before a counterexample was found"),
                },
                None => Verdict::Unknown { reason },
            },
        }
    };
    let dispute = [left, right].into_iter().find_map(|plan| Source::of(plan)?.0.dispute);
    if let (Verdict::Unknown { reason }, Some(what)) = (&mut verdict, dispute) {
        *reason += &format!("; engines differ on {what}, so pass --dialect");
    }
    Ok(Comparison { verdict, notes })
}

/// How the outputs' names and types differ. A column without a name matches any.
fn output_differences(left: &Rel, right: &Rel) -> Vec<String> {
    let (left, right) = (left.output(), right.output());
    if left.len() != right.len() {
        return vec![format!(
            "the left query has {} columns and the right {}",
            left.len(),
            right.len()
        )];
    }
    let mut notes = Vec::new();
    for ((a, b), number) in left.iter().zip(right).zip(1..) {
        if !a.name.is_empty() && !b.name.is_empty() && !a.name.eq_ignore_ascii_case(&b.name) {
            notes.push(format!(
                "column {number} is named `{}` on the left and `{}` on the right",
                a.name, b.name
            ));
        }
        if a.ty != b.ty {
            notes
                .push(format!("column {number} is {} on the left and {} on the right", a.ty, b.ty));
        }
    }
    notes
}
