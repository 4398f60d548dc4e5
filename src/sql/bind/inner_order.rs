//! The ORDER BY of a derived table, view or CTE. Engines keep it through projections and filters,
//! so it decides which rows a LIMIT takes and how a window without an order numbers them. A plan
//! keeps no such order, so those operators get its keys as their own.

use super::{Binder, computed};
use crate::plan::{
    Filter, Frame, FrameBound, FrameUnits, Named, Project, Rel, RelKind, Rex, Sort, SortKey,
    Window, WindowCall, WindowFunc,
};
use crate::tree::grow;

/// A plan, with more columns at its end if need be, and the keys by which its rows are sorted.
pub(super) type Ordered = (Rel, Vec<SortKey>);

impl Binder<'_> {
    /// The order in which an engine gives the rows of `plan`, if a sort within it decides that.
    pub(super) fn inner_order(&mut self, plan: &Rel) -> Option<Ordered> {
        let input = match plan.kind() {
            RelKind::Sort(sort) if !sort.keys.is_empty() => {
                return Some((plan.clone(), sort.keys.clone()));
            }
            RelKind::CteRef(reference) => return grow(|| self.ordered_read(plan, reference)),
            RelKind::With(with) => return grow(|| self.ordered_with(with)),
            RelKind::Sort(Sort { input, .. })
            | RelKind::Filter(Filter { input, .. })
            | RelKind::Project(Project { input, .. })
            | RelKind::Window(Window { input, .. }) => input,
            _ => return None,
        };
        let (input, mut keys) = grow(|| self.inner_order(input))?;
        let keeps = |call: &WindowCall| call.partition.is_empty() && keys.starts_with(&call.order);
        let kind = match plan.kind().clone() {
            RelKind::Sort(sort) => RelKind::Sort(Sort { input, ..sort }),
            RelKind::Filter(filter) => RelKind::Filter(Filter { input, ..filter }),
            RelKind::Window(window) if window.calls.iter().all(|call| keeps(&call.value)) => {
                RelKind::Window(Window { input, ..window })
            }
            RelKind::Project(mut project) => {
                for key in &mut keys {
                    let place = pass_on(&mut project.columns, &key.expr);
                    key.expr = Rex::column(&project.columns[place].attribute);
                }
                RelKind::Project(Project { input, ..project })
            }
            _ => return None,
        };
        Some((plan.with_kind(kind), keys))
    }

    /// Window calls over `input`, in its order if none of them makes the engine sort anew.
    pub(super) fn window(&mut self, mut input: Rel, mut calls: Vec<Named<WindowCall>>) -> Rel {
        if calls.iter().all(|call| call.value.order.is_empty())
            && calls.iter().any(|call| depends_on_order(&call.value))
            && let Some((ordered, keys)) = self.inner_order(&input)
            && calls.iter().all(|call| leads(&call.value.partition, &keys))
        {
            input = ordered;
            for Named { value: call, .. } in
                calls.iter_mut().filter(|call| depends_on_order(&call.value))
            {
                call.order = keys[call.partition.len()..].to_vec();
                // Without an order, all rows are peers.
                if call.frame.units != FrameUnits::Rows && reads_frame(call.func) {
                    call.frame =
                        Frame::new(FrameUnits::Rows, FrameBound::Unbounded, FrameBound::Unbounded);
                }
            }
        }
        Rel::new(RelKind::Window(Window { input, calls }))
    }
}

/// Whether the plan's own result is ordered.
pub(super) fn is_sorted(mut plan: &Rel) -> bool {
    loop {
        plan = match plan.kind() {
            RelKind::Sort(sort) if !sort.keys.is_empty() => return true,
            RelKind::Sort(Sort { input, .. }) | RelKind::Project(Project { input, .. }) => input,
            RelKind::With(with) => &with.body,
            _ => return false,
        };
    }
}

/// The position of the column that holds `value`, which is added if there is none.
pub(super) fn pass_on(columns: &mut Vec<Named<Rex>>, value: &Rex) -> usize {
    columns.iter().position(|column| column.value == *value).unwrap_or_else(|| {
        let name = value.as_column().map(|column| column.name.clone());
        columns.push(computed(name.unwrap_or_default(), value.clone()));
        columns.len() - 1
    })
}

/// Whether these are the first keys, in any order.
fn leads(partition: &[Rex], keys: &[SortKey]) -> bool {
    let Some(first) = keys.get(..partition.len()) else { return false };
    first.iter().all(|key| partition.contains(&key.expr))
        && partition.iter().all(|expr| first.iter().any(|key| key.expr == *expr))
}

fn depends_on_order(call: &WindowCall) -> bool {
    use WindowFunc::*;
    match call.func {
        Rank | DenseRank | PercentRank | CumeDist => false,
        Aggregate(_) => call.frame.units == FrameUnits::Rows,
        _ => true,
    }
}

fn reads_frame(func: WindowFunc) -> bool {
    matches!(func, WindowFunc::FirstValue | WindowFunc::LastValue | WindowFunc::NthValue)
}
