//! Moves filters, limits and projections into the scans whose sources can take them, and back out.
//! Neither direction changes a plan's rows or its output attributes.

use super::{AttributeSet, Filter, Named, Project, Pushed, Rel, RelKind, Rex, Scan, Sort, pattern};
use crate::tree::{RuleId, TreeNode, grow};

impl Rel {
    /// The plan with work handed to table sources, as far as their
    /// [`Abilities`](super::Abilities) allow: the filter and the limit directly above a scan, and
    /// the choice of the columns that anything reads. The optimizer does this last.
    pub fn push_into_scans(&self) -> Self {
        let able = |node: &Rel| match node.kind() {
            RelKind::Scan(scan) => scan.table.source.abilities != Default::default(),
            _ => false,
        };
        if !self.preorder_with_subqueries().any(able) {
            return self.clone();
        }
        let plan = self.transform_up_with_subqueries(|node| match node.kind() {
            RelKind::Filter(filter) => push_filter(node, filter),
            RelKind::Sort(sort) => push_limit(node, sort),
            _ => None,
        });
        let read = columns_read(&plan);
        plan.transform_up_with_subqueries(|node| push_projection(node, &read))
    }

    /// The same query in plain logical operators: no exchange, algorithm or declared trait, and
    /// nothing pushed into a scan. A plan that is already so is returned as it is.
    pub fn to_logical(&self) -> Self {
        let physical = [pattern::PUSHED_SCAN, pattern::EXCHANGE, pattern::PHYSICAL];
        self.transform_up_with_subqueries_and_pruning(
            |bits| bits.contains_any(physical),
            RuleId::UNKNOWN,
            |node| match node.kind() {
                RelKind::Exchange(exchange) => Some(exchange.input.clone()),
                RelKind::Scan(scan) if !scan.pushed.is_empty() => Some(unpush(node, scan)),
                _ => Some(node.clone().without_physical()),
            },
        )
    }

    /// The columns of its inputs that this operator names, or takes by position.
    pub(crate) fn columns_needed(&self) -> AttributeSet {
        let mut needed = match self.kind() {
            RelKind::Scan(_) => return AttributeSet::default(),
            RelKind::SetOp(_) | RelKind::Recursive(_) | RelKind::Extension(_) => self.input_set(),
            RelKind::With(with) => with.definition.output_set(),
            _ => AttributeSet::default(),
        };
        needed.extend(self.references().iter());
        needed
    }
}

fn with_pushed(node: &Rel, scan: &Scan, change: impl FnOnce(&mut Pushed)) -> Rel {
    let mut scan = scan.clone();
    change(&mut scan.pushed);
    node.with_kind(RelKind::Scan(scan))
}

fn push_filter(node: &Rel, filter: &Filter) -> Option<Rel> {
    let RelKind::Scan(scan) = filter.input.kind() else { return None };
    if !scan.table.source.abilities.filter || scan.pushed.limit.is_some() {
        return None;
    }
    let own = filter.input.output_set();
    let (pushed, kept): (Vec<Rex>, Vec<Rex>) =
        filter.condition.conjuncts().into_iter().cloned().partition(|condition| {
            !condition.is_volatile()
                && !condition.has_subquery()
                && condition.references().is_subset(&own)
        });
    if pushed.is_empty() {
        return None;
    }
    let input = with_pushed(&filter.input, scan, |all| all.filters.extend(pushed));
    if kept.is_empty() {
        return Some(input);
    }
    Some(node.with_kind(RelKind::Filter(Filter { input, condition: Rex::and(kept) })))
}

/// The limit stays above the scan, since a source with several partitions applies it to each.
fn push_limit(node: &Rel, sort: &Sort) -> Option<Rel> {
    fn limited(input: &Rel, rows: u64) -> Option<Rel> {
        match input.kind() {
            RelKind::Scan(scan) if scan.table.source.abilities.limit => {
                let rows = rows.min(scan.pushed.limit.unwrap_or(rows));
                Some(with_pushed(input, scan, |pushed| pushed.limit = Some(rows)))
            }
            RelKind::Project(Project { input: below, .. })
            | RelKind::Exchange(super::Exchange { input: below, .. }) => {
                Some(input.with_new_children(vec![grow(|| limited(below, rows))?]))
            }
            _ => None,
        }
    }
    Some(node.with_new_children(vec![limited(&sort.input, sort.rows_taken()?)?]))
}

/// The columns that anything above a scan needs.
fn columns_read(plan: &Rel) -> AttributeSet {
    let mut read = plan.output_set();
    for node in plan.preorder_with_subqueries() {
        read.extend(node.columns_needed().iter());
        read.extend(node.inner_children().flat_map(Rel::output));
    }
    read
}

fn push_projection(node: &Rel, read: &AttributeSet) -> Option<Rel> {
    let RelKind::Scan(scan) = node.kind() else { return None };
    if !scan.table.source.abilities.projection {
        return None;
    }
    let kept = node.output().iter().filter(|column| read.contains(column.id));
    let kept: Vec<usize> = kept.filter_map(|column| node.input_ordinal(column.id)).collect();
    (kept.len() < node.output().len())
        .then(|| with_pushed(node, scan, |pushed| pushed.projection = Some(kept)))
}

fn unpush(node: &Rel, scan: &Scan) -> Rel {
    let mut input = with_pushed(node, scan, |all| *all = Pushed::default()).without_physical();
    if !scan.pushed.filters.is_empty() {
        let condition = Rex::and(scan.pushed.filters.iter().cloned());
        input = Rel::new(RelKind::Filter(Filter { input, condition }));
    }
    if let Some(rows) = scan.pushed.limit {
        input = Sort::first(input, rows);
    }
    if scan.pushed.projection.is_some() {
        let columns = node.output().iter().map(Named::column).collect();
        input = Rel::new(RelKind::Project(Project { input, columns, alias: None }));
    }
    input
}
