//! Expressions that name their columns by position, and the test for a canonical plan.

use super::{Attribute, ExprId, Rel, Rex, RexKind};
use crate::tree::{TreeNode, grow};

impl Rel {
    /// Whether the plan equals its [canonical form](Self::canonicalized).
    pub fn is_canonicalized(&self) -> bool {
        self.canonicalized() == self
    }
}

impl Rex {
    /// The expression with each column of `input` nameless and known by its position, so that it can be
    /// compared with one over another instance of the input. Its subqueries are also
    /// [canonicalized](Rel::canonicalized). Other columns stay as they are.
    pub fn normalize_expressions(&self, input: &[Attribute]) -> Self {
        let by_position = |rex: &Rex| {
            let column = rex.as_column()?;
            let at = input.iter().position(|it| it.id == column.id)?;
            let (id, name) = (ExprId::ordinal(at as u64), "".into());
            Some(Rex::column(&Attribute { id, name, ..column.clone() }))
        };
        self.transform_up(|rex| {
            let RexKind::Subquery(kind, operands, plan) = rex.kind() else {
                return by_position(rex);
            };
            // Ordinals of the subquery's own would capture those that it gets.
            let plan =
                grow(|| plan.new_instance().transform_all_expressions_with_subqueries(by_position));
            let kind = RexKind::Subquery(*kind, operands.clone(), plan.canonicalized().clone());
            Some(Rex::new(kind, rex.ty()))
        })
    }
}
