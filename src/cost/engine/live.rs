//! Which columns of a plan are read, and how often each CTE is. No engine computes the other columns.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::plan::{Attribute, CteId, ExprId, Rel, RelKind, Rex, RexKind, SetKind, SubqueryKind};
use crate::tree::{TreeNode, grow};

#[derive(Debug, Default)]
pub(super) struct Usage {
    live: FxHashSet<ExprId>,
    pub ctes: FxHashMap<CteId, Cte>,
}

#[derive(Debug, Clone)]
pub(super) struct Cte {
    pub definition: Rel,
    pub reads: usize,
    /// Whether every engine stores it.
    pub is_fenced: bool,
}

impl Usage {
    pub fn of(plan: &Rel) -> Self {
        let mut usage = Self::default();
        usage.whole(plan);
        usage
    }

    pub fn reads(&self, column: &Attribute) -> bool {
        self.live.contains(&column.id)
    }

    fn whole(&mut self, plan: &Rel) {
        self.live.extend(plan.output().iter().map(|column| column.id));
        self.visit(plan);
    }

    /// Reads the columns of `inner` at the positions where those of `outer` are read.
    fn pass(&mut self, outer: &[Attribute], inner: &[Attribute]) {
        for (outer, inner) in outer.iter().zip(inner) {
            if self.reads(outer) {
                self.live.insert(inner.id);
            }
        }
    }

    /// Readers come before what they read.
    fn visit(&mut self, plan: &Rel) {
        match plan.kind() {
            RelKind::Project(project) => {
                for column in &project.columns {
                    if self.reads(&column.attribute) {
                        self.expression(&column.value);
                    }
                }
            }
            RelKind::SetOp(set) if set.all && set.kind == SetKind::Union => {
                set.inputs.iter().for_each(|input| self.pass(&set.columns, input.output()));
            }
            RelKind::SetOp(_) | RelKind::Recursive(_) => {
                return plan.children().for_each(|input| grow(|| self.whole(input)));
            }
            RelKind::With(with) => {
                let (definition, is_fenced) = (with.definition.clone(), with.materialized);
                self.ctes.insert(with.id, Cte { definition, reads: 0, is_fenced });
            }
            RelKind::CteRef(read) => {
                if let Some(cte) = self.ctes.get_mut(&read.id) {
                    cte.reads += 1;
                    let definition = cte.definition.clone();
                    self.pass(&read.columns, definition.output());
                }
            }
            _ => plan.expressions().for_each(|rex| self.expression(rex)),
        }
        plan.children().rev().for_each(|input| grow(|| self.visit(input)));
    }

    fn expression(&mut self, rex: &Rex) {
        match rex.kind() {
            RexKind::Column(column) => drop(self.live.insert(column.id)),
            RexKind::Subquery(SubqueryKind::Exists, _, plan) => self.visit(plan),
            RexKind::Subquery(_, _, plan) => self.whole(plan),
            _ => {}
        }
        rex.operands().iter().for_each(|operand| grow(|| self.expression(operand)));
    }
}
