//! Catalyst's `sameResult`, with the e-graph behind it.

use super::SameOptions;
use super::prove::Attempt;
use crate::egraph::Search;
use crate::plan::Rel;

/// Asks whether one plan can stand in for another. `false` means only that no proof was found.
///
/// The plans must have the same calls that can fail, under the same guards. It takes for granted that
/// a LIMIT or window picks the same of tied rows in both. A final ORDER BY counts; output names and
/// the types of equal numbers do not. A plan that calls a volatile or an undeclared function is the
/// same as no plan, not even itself. A temporary or anonymous table is the same only as the same `Arc`.
///
/// ```
/// use isoplan::sql::{Dialect, Schema, bind};
/// use isoplan::verify::SameResult;
///
/// let schema = Schema::from_ddl("CREATE TABLE t (a INT, b INT)", Dialect::Generic)?;
/// let plan = |query| bind(query, &schema, Dialect::Generic);
/// let grouped = plan("SELECT a FROM t GROUP BY a HAVING a > 1")?;
/// assert!(grouped.same_result(&plan("SELECT DISTINCT a FROM t WHERE a >= 2")?));
/// # Ok::<(), isoplan::Error>(())
/// ```
pub trait SameResult {
    /// Compares the canonical forms, then searches for a proof with the built-in rules.
    fn same_result(&self, other: &Self) -> bool {
        self.same_result_with(other, &Search::default())
    }

    /// [`same_result`](Self::same_result) with other rules or budgets.
    fn same_result_with(&self, other: &Self, search: &Search) -> bool;
}

impl SameResult for Rel {
    fn same_result_with(&self, other: &Self, search: &Search) -> bool {
        if self.is_volatile() || other.is_volatile() || self.output().len() != other.output().len()
        {
            return false;
        }
        if super::tables::unlisted(&[self, other]).is_err() {
            return false;
        }
        let [left, right] = [self, other].map(crate::sql::Source::general);
        left.canonicalized() == right.canonicalized() || {
            let options = SameOptions { search: search.clone(), ..SameOptions::default() };
            Attempt::new(left, right, &options).is_ok_and(|attempt| {
                attempt.is_proved()
                    && attempt.unequal_failures(left, right, &search.rules).is_empty()
            })
        }
    }
}
