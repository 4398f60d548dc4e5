//! The steps on blocks, each a function of what it reads.
//!
//! One that takes a `&Graph` only edits its block; one that takes a `&mut Canon` also builds inputs
//! for it. One that takes a solver finds there all that holds of the block's rows.

mod conditions;
mod copies;
mod counts;
mod eliminate;
mod groups;
mod marks;
mod merge;
mod outer;
mod prune;
mod sorts;
mod subquery;
mod windows;

use super::Canon;
use crate::egraph::ir::Operator;
use crate::egraph::job::Step;
use crate::egraph::solver::Solver;

pub(super) use conditions::simplify_terms;
pub(crate) use eliminate::foreign_key_to;
pub(super) use merge::merge_inputs;
pub(crate) use merge::{is_null_when_padded, merge_alternatives};
pub(crate) use sorts::essential_keys;

/// Runs one of a strategy's `block_steps`, and says whether it changed the block. `as_set` says that
/// duplicates among the block's rows count for nothing.
pub(super) fn run(
    step: Step,
    canon: &mut Canon,
    solver: &mut Solver,
    block: &mut Operator,
    as_set: bool,
) -> bool {
    match step {
        Step::SubqueryToJoin => subquery::lift_subqueries(canon, solver, block),
        Step::OuterToInner => outer::strengthen_outer_joins(canon, solver, block),
        Step::UnusedInputs => outer::drop_unused_inputs(canon, block, as_set),
        Step::SelfJoins => eliminate::merge_self_joins(canon, solver, block),
        Step::CountedValues => counts::test_values_not_counts(canon, block),
        Step::PruneColumns => prune::prune_inputs(canon, block),
        Step::MergeBlocks => merge::regroup_inputs(canon, block),
        Step::SemiJoins => marks::convert_semi_joins(canon, solver, block, as_set),
        Step::ForeignKeys => eliminate::drop_parent_tables(canon, solver, block),
        Step::RedundantInputs => marks::drop_redundant_inputs(canon, solver, block, as_set),
        Step::CopiedInputs => copies::drop_copied_inputs(canon, block),
        Step::OwnGroups => groups::use_own_groups(canon, solver, block, as_set),
        Step::SplitMarks => marks::split_marks(canon, block),
        Step::WindowKeys => windows::reduce_window_keys(canon, solver, block),
        Step::SortKeys => sorts::reduce_sort_keys(canon, solver, block),
        _ => unreachable!("`{}` is no step on blocks", step.name()),
    }
}
