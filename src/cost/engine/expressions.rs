//! The work of computing expressions, and of the subqueries in them that did not become joins.

use super::{Need, Outlook, Planner};
use crate::plan::pattern::{COLUMN, SUBQUERY};
use crate::plan::{Op, Rel, Rex, RexKind, SubqueryKind};
use crate::tree::{TreeNode, grow};

/// A function or a cast takes as long as this many operators.
const FUNCTION: f64 = 3.0;
/// Starting a subquery again takes as long as this many.
const RESTART: f64 = 50.0;

impl Planner {
    /// The work of computing each expression on so many rows.
    pub(super) fn work<'r>(
        &mut self,
        list: impl IntoIterator<Item = &'r Rex>,
        rows: f64,
    ) -> Option<f64> {
        list.into_iter().map(|rex| grow(|| self.expression(rex, rows))).sum()
    }

    /// The work of testing conditions on `rows`, of which `passing` meet all that have no subquery.
    pub(super) fn tests(&mut self, filters: &[&Rex], rows: f64, passing: f64) -> Option<f64> {
        let mut seen = rows;
        let test = |filter: &&Rex| {
            if is_correlated(filter) {
                return self.work([*filter], passing.min(rows));
            }
            let work = self.work([*filter], seen);
            seen = (seen / 2.0).max(passing.min(seen));
            work
        };
        filters.iter().map(test).sum()
    }

    fn expression(&mut self, rex: &Rex, rows: f64) -> Option<f64> {
        let calls = match rex.kind() {
            _ if !rex.tree_pattern_bits().contains_any([COLUMN, SUBQUERY]) => return Some(0.0),
            RexKind::Subquery(kind, _, plan) => return self.subquery(*kind, plan, rows),
            RexKind::Call(Op::And, args) => {
                return self.tests(&Vec::from_iter(args), rows, rows / 2.0);
            }
            RexKind::Call(Op::Or | Op::Not, _) => 0.0,
            RexKind::Call(Op::Func(_) | Op::User(_) | Op::Cast | Op::Like, _) => FUNCTION,
            RexKind::Call(..) => 1.0,
            _ => return Some(0.0),
        };
        Some(rows * calls * self.profile.call + self.work(rex.operands(), rows)?)
    }

    fn subquery(&mut self, kind: SubqueryKind, plan: &Rel, rows: f64) -> Option<f64> {
        let profile = self.profile;
        let need = Need { rows: (kind == SubqueryKind::Exists).then_some(1.0), ..Need::default() };
        let is_closed = plan.free_attributes().is_empty();
        if is_closed {
            let path = self.settled(plan, &need)?;
            let listed =
                if matches!(kind, SubqueryKind::Any(_)) { path.estimate.rows } else { 0.0 };
            self.once.insert(plan.address(), path.cost_of(need.rows) + profile.hash(listed));
            let fits = listed <= profile.memory || self.outlook != Outlook::Expected;
            let is_hashed = profile.decorrelates || (fits && kind == SubqueryKind::Any(Op::Eq));
            return Some(rows * if is_hashed { profile.hash_probe } else { listed * profile.emit });
        }
        let mut least = f64::INFINITY;
        if !profile.decorrelates {
            let path = self.settled(plan, &need)?;
            least = rows * (path.cost_of(need.rows) + RESTART * profile.call);
        }
        // PostgreSQL can also hash all that an EXISTS may find.
        if profile.decorrelates || (kind == SubqueryKind::Exists && profile.joins_exists) {
            let before = std::mem::replace(&mut self.decorrelated, true);
            let path = self.settled(plan, &Need::default());
            self.decorrelated = before;
            let (total, listed) = path.map(|it| (it.cost.total, it.estimate.rows))?;
            if profile.decorrelates || listed <= profile.memory {
                least = least.min(total + profile.hash(listed) + rows * profile.hash_probe);
            }
        }
        Some(least)
    }
}

/// Whether an expression has a subquery that reads an outer row.
pub(super) fn is_correlated(rex: &Rex) -> bool {
    rex.has_subquery()
        && (rex.subquery().is_some_and(|plan| !plan.free_attributes().is_empty())
            || rex.operands().iter().any(|operand| grow(|| is_correlated(operand))))
}
