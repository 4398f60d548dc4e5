//! Moves work through an engine's own operators, as far as each allows.
//!
//! The e-graph keeps such an operator as a leaf, and extraction leaves the conditions on it directly
//! above it. So this works on the extracted tree, and optimizes again each input that it changes.

use super::Run;
use crate::plan::{Attribute, AttributeSet, Extension, Filter, Rel, RelKind, Rex, Sort, pattern};
use crate::tree::{TreeNode, grow};

impl Run<'_> {
    /// The plan with filters, limits and the choice of columns pushed, unless that costs more.
    pub(super) fn through_extensions(&mut self, plan: Rel) -> Rel {
        if self.options.engine.is_some() || !plan.tree_pattern_bits().contains(pattern::EXTENSION) {
            return plan;
        }
        let pushed = self.push_within(&plan);
        if self.walker.visit(&pushed).cost > self.walker.visit(&plan).cost { plan } else { pushed }
    }

    fn push_within(&mut self, plan: &Rel) -> Rel {
        self.push(plan, None, &mut plan.output_set())
    }

    /// `limit` is how many of the node's rows are used, and `read` has the columns that are.
    fn push(&mut self, node: &Rel, limit: Option<u64>, read: &mut AttributeSet) -> Rel {
        let stays = matches!(node.kind(), RelKind::Recursive(_)) || super::is_rerun(node);
        if stays || !node.tree_pattern_bits().contains(pattern::EXTENSION) {
            return node.clone();
        }
        if let RelKind::Filter(Filter { input, condition }) = node.kind()
            && let RelKind::Extension(extension) = input.kind()
            && !(condition.is_volatile() || input.makes_volatile_call())
            && !super::is_rerun(input)
        {
            let (extension, kept) = filtered(extension.clone(), condition);
            kept.iter().for_each(|conjunct| read.extend(conjunct.references().iter()));
            let input = self.enter(input, extension, limit.filter(|_| kept.is_empty()), read);
            if kept.is_empty() {
                return input;
            }
            let filter =
                node.with_kind(RelKind::Filter(Filter { input, condition: Rex::and(kept) }));
            return filter.map_subqueries(|subquery| self.push_within(subquery));
        }
        let limit = match node.kind() {
            RelKind::Extension(extension) => {
                return self.enter(node, extension.clone(), limit, read);
            }
            RelKind::Sort(sort) => sort.rows_taken(),
            RelKind::Project(_) => limit.filter(|_| !node.makes_volatile_call()),
            _ => None,
        };
        read.extend(node.columns_needed().iter().chain(node.variables_set().iter()));
        let node = node.map_children(|input| grow(|| self.push(input, limit, read)));
        node.map_subqueries(|subquery| self.push_within(subquery))
    }

    /// `extension` in the place of `node`, with all pushed through it and through those below.
    fn enter(
        &mut self,
        node: &Rel,
        mut extension: Extension,
        limit: Option<u64>,
        read: &AttributeSet,
    ) -> Rel {
        let takes_limit = extension.operator.allows_limit() && !node.makes_volatile_call();
        if let Some(rows) = limit.filter(|_| takes_limit) {
            extension.inputs.iter_mut().for_each(|input| *input = limited(input, rows));
        }
        if extension.operator.allows_pruning() {
            prune(&mut extension, read);
        }
        for (input, old) in extension.inputs.iter_mut().zip(node.children()) {
            // An input that cannot be optimized again is still right.
            let best = (!input.ptr_eq(old)).then(|| self.cheapest(input).ok()).flatten();
            *input = grow(|| self.push_within(best.as_ref().unwrap_or(input)));
        }
        let node = node.with_kind(RelKind::Extension(extension));
        node.map_subqueries(|subquery| self.push_within(subquery))
    }
}

/// The operator with the conjuncts that it lets through on its inputs, and the other conjuncts.
fn filtered(mut extension: Extension, condition: &Rex) -> (Extension, Vec<Rex>) {
    let allowed = extension.operator.filterable(&extension);
    let mut kept: Vec<Rex> = condition.conjuncts().into_iter().cloned().collect();
    for input in &mut extension.inputs {
        let columns = allowed.intersection(&input.output_set());
        let moves = |conjunct: &mut Rex| {
            let read = conjunct.references();
            (!read.is_empty() && read.is_subset(&columns))
                && !conjunct.has_subquery()
                && !conjunct.exists(|part| part.effects().can_fail())
        };
        let moved: Vec<Rex> = kept.extract_if(.., moves).collect();
        if !moved.is_empty() {
            let filter = Filter { input: input.clone(), condition: Rex::and(moved) };
            *input = Rel::new(RelKind::Filter(filter));
        }
    }
    (extension, kept)
}

/// At most so many rows of `input`.
fn limited(input: &Rel, rows: u64) -> Rel {
    let mut top = input;
    while let RelKind::Project(project) = top.kind() {
        top = &project.input;
    }
    let fetched = |sort: &Sort| sort.fetch.as_ref()?.as_literal()?.as_integer();
    match top.kind() {
        RelKind::Sort(sort) if fetched(sort).is_some_and(|it| it.unsigned_abs() <= rows) => {
            input.clone()
        }
        _ => Sort::first(input.clone(), rows),
    }
}

/// Drops the passed columns that are not `read`, and what the inputs then need not give.
fn prune(extension: &mut Extension, read: &AttributeSet) {
    let passed = extension.passed_columns();
    extension.columns.retain(|column| !passed.contains(column.id) || read.contains(column.id));
    let mut needed: AttributeSet = extension.columns.iter().collect();
    extension.args.iter().for_each(|arg| needed.extend(arg.references().iter()));
    for input in &mut extension.inputs {
        let kept = input.output().iter().filter(|column| needed.contains(column.id));
        *input = input.clone().narrowed_to(&kept.cloned().collect::<Vec<Attribute>>());
    }
}
