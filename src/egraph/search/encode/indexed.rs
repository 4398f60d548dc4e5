//! Expressions that an index holds. An engine finds the index only for the very same expression, so
//! no rule may respell one.

use super::Encoder;
use crate::egraph::job::Goal;
use crate::plan::{Func, Op, Rex, RexKind, Scan};
use crate::tree::TreeNode;

/// Whether steps or rules take a call apart.
fn is_respelled(rex: &Rex) -> bool {
    use Op::{Case, Cast, Coalesce, NullIf};
    rex.without_plain_cast().ptr_eq(rex)
        && matches!(
            rex.kind(),
            RexKind::Call(
                Cast | Case | Coalesce | NullIf | Op::Func(Func::DateTrunc | Func::Extract),
                _
            )
        )
}

impl Encoder<'_, '_> {
    pub(super) fn note_indexed(&mut self, scan: &Scan) {
        if self.canon.job.strategy.goal != Goal::Engine {
            return;
        }
        for index in &scan.table.indexes {
            for key in index.keys.iter().filter(|key| key.expr.exists(is_respelled)) {
                let key = index.over(&scan.columns, &key.expr);
                self.indexed.extend(key.preorder().filter(|it| is_respelled(it)).cloned());
            }
        }
    }

    pub(super) fn is_indexed(&self, rex: &Rex) -> bool {
        is_respelled(rex) && self.indexed.iter().any(|key| key.is_indexed_as(rex))
    }
}
