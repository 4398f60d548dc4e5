//! [`Func::EngineOrder`] can be written only as a whole sort key, but a plan may compute it earlier.

use rustc_hash::FxHashMap;

use crate::plan::{Func, Op, Rel, RelKind, Rex, SortKey};

const ORDER: Op = Op::Func(Func::EngineOrder);

/// The plan with each such call moved up to the keys that read it; `None` if anything else does.
pub(super) fn with_orders_in_keys(plan: &Rel) -> Option<Rel> {
    let (mut moved, mut is_read) = (FxHashMap::default(), false);
    let plan = plan.transform_up_with_subqueries(|node| {
        let is_order = |value: &Rex| value.as_call(ORDER).is_some();
        if moved.is_empty() && !node.expressions().any(is_order) {
            return None;
        }
        let direction = |value: &Rex| moved.get(&value.as_column()?.id).cloned();
        let restore = |key: &mut SortKey| {
            if let Some(descends) = direction(&key.expr) {
                key.expr = Rex::call(ORDER, vec![key.expr.clone(), descends], key.expr.ty());
            }
        };
        let (mut kind, mut found) = (node.kind().clone(), Vec::new());
        match &mut kind {
            RelKind::Sort(sort) => sort.keys.iter_mut().for_each(restore),
            RelKind::Window(window) => {
                window.calls.iter_mut().flat_map(|call| &mut call.value.order).for_each(restore)
            }
            RelKind::Project(project) => {
                for column in &mut project.columns {
                    found.extend(
                        direction(&column.value).map(|descends| (column.attribute.id, descends)),
                    );
                    if let Some([key, descends]) = column.value.as_call(ORDER) {
                        found.push((column.attribute.id, descends.clone()));
                        column.value = key.clone();
                    }
                }
            }
            RelKind::With(with) => {
                is_read |= with.definition.output().iter().any(|it| moved.contains_key(&it.id))
            }
            RelKind::SetOp(set) => {
                is_read |=
                    set.inputs.iter().flat_map(Rel::output).any(|it| moved.contains_key(&it.id))
            }
            _ => {}
        }
        let is_passed = |value: &Rex| {
            is_order(value) || (matches!(kind, RelKind::Project(_)) && value.as_column().is_some())
        };
        let reads = |value: &Rex| {
            !is_passed(value) && value.references().iter().any(|it| moved.contains_key(&it.id))
        };
        is_read |= kind.expressions().into_iter().any(reads);
        moved.extend(found);
        Some(node.with_kind(kind))
    });
    (!is_read).then_some(plan)
}
