//! Plans that are right, but that no SQL text would keep so.

use crate::plan::{Rel, Value};
use crate::tree::TreeNode;

/// Whether a plan has a constant outside the years that all engines can read.
pub(super) fn has_distant_date(plan: &Rel) -> bool {
    let mut expressions = plan.preorder_with_subqueries().flat_map(Rel::expressions);
    expressions.any(|root| root.exists(|rex| rex.as_literal().is_some_and(Value::is_distant_date)))
}
