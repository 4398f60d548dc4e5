//! The helpers that offer other forms of a whole block, for the extractor to choose among.

use super::alternatives::{
    aggregates_as_windows, distinct_marks, eager_aggregations, finest_groups_first,
    fused_aggregates, lazy_aggregations, semi_join_reductions, semi_joins_as_joins,
};
use super::helpers;
use crate::egraph::canon::Canon;
use crate::egraph::ir::{Grouping, Head, Operator};
use crate::egraph::rules::value::Val;

helpers! {
    "grouped-early" (Relation) -> Relation grows: "The aggregate, with the inputs that its calls read grouped before the other joins."
        OnGraph(|canon, args| offered(canon, args, is_keyed, eager_aggregations));
    "grouped-finely" (Relation) -> Relation grows: "The grouping sets, over one aggregate by all their keys."
        OnGraph(|canon, args| offered(canon, args, Operator::is_block, finest_groups_first));
    "grouped-late" (Relation) -> Relation grows: "The block, with a grouped input joined to the filtered lookups of its keys before it is grouped."
        OnGraph(|canon, args| offered(canon, args, is_join, lazy_aggregations));
    "windowed" (Relation) -> Relation grows: "The block, with a window in place of a grouped input over tables that it reads anyway."
        OnGraph(|canon, args| offered(canon, args, is_join, aggregates_as_windows));
    "fused" (Relation) -> Relation grows: "The block, with one aggregate for all inputs that are keyless aggregates of the same tables."
        OnGraph(|canon, args| offered(canon, args, is_join, fused_aggregates));
    "reduced" (Relation) -> Relation grows: "The block, with a grouped input or a mark cut down to the keys of a filtered input."
        OnGraph(|canon, args| offered(canon, args, is_join, semi_join_reductions));
    "joined-and-grouped" (Relation) -> Relation grows: "The block, with its semi joins on tables as joins under a grouping by its rows' keys."
        OnGraph(|canon, args| offered(canon, args, is_join, semi_joins_as_joins));
    "distinct-marks" (Relation) -> Relation grows: "The block, with a mark's table grouped by the columns that its ON equates."
        OnGraph(|canon, args| offered(canon, args, is_join, distinct_marks));
}

fn is_join(operator: &Operator) -> bool {
    operator.is_block() && operator.body.inputs.len() > 1
}

fn is_keyed(operator: &Operator) -> bool {
    matches!(operator.head, Head::Aggregate { grouping: Grouping::Keyed, .. })
}

/// What `offer` makes of the matched operator.
fn offered<I: IntoIterator<Item = Operator>>(
    canon: &mut Canon,
    args: &[Val],
    applies: fn(&Operator) -> bool,
    offer: fn(&mut Canon, &Operator) -> I,
) -> Option<Val> {
    Some(
        offer(canon, args[0].operator().filter(|operator| applies(operator))?)
            .into_iter()
            .collect(),
    )
}
