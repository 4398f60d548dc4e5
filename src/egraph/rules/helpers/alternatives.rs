//! The helpers that offer other forms of a whole block, for the extractor to choose among.

use super::super::super::graph::{Graph, Member};
use super::super::super::language::{Grouping, Head, Operator};
use super::super::value::Val;
use super::helpers;

helpers! {
    "grouped-early" (Relation) -> Relation
        "The aggregate, with the inputs that its calls read grouped before the other joins."
        |graph, args| offered(graph, args, is_keyed, Graph::eager_aggregations);
    "grouped-finely" (Relation) -> Relation
        "The grouping sets, over one aggregate by all their keys."
        |graph, args| offered(graph, args, Operator::is_block, Graph::finest_groups_first);
    "grouped-late" (Relation) -> Relation
        "The block, with a grouped input joined to the filtered lookups of its keys before it is grouped."
        |graph, args| offered(graph, args, is_join, Graph::lazy_aggregations);
    "windowed" (Relation) -> Relation
        "The block, with a window in place of a grouped input over tables that it reads anyway."
        |graph, args| offered(graph, args, is_join, Graph::aggregates_as_windows);
    "fused" (Relation) -> Relation
        "The block, with one aggregate for all inputs that are keyless aggregates of the same tables."
        |graph, args| offered(graph, args, is_join, Graph::fused_aggregates);
    "reduced" (Relation) -> Relation
        "The block, with a grouped input or a mark cut down to the keys of a filtered input."
        |graph, args| offered(graph, args, is_join, Graph::semi_join_reductions);
    "joined-and-grouped" (Relation) -> Relation
        "The block, with its semi joins on tables as joins under a grouping by its rows' keys."
        |graph, args| offered(graph, args, is_join, Graph::semi_joins_as_joins);
    "distinct-marks" (Relation) -> Relation
        "The block, with a mark's table grouped by the columns that its ON equates."
        |graph, args| offered(graph, args, is_join, Graph::distinct_marks);
}

fn is_join(operator: &Operator) -> bool {
    operator.is_block() && operator.body.inputs.len() > 1
}

fn is_keyed(operator: &Operator) -> bool {
    matches!(operator.head, Head::Aggregate { grouping: Grouping::Keyed, .. })
}

/// The rules whose offers get no offers of their own: they undo each other, and their combinations
/// multiply.
const FINAL: [&str; 6] = [
    "eager-aggregation",
    "lazy-aggregation",
    "aggregate-as-window",
    "semi-join-reduction",
    "distinct-mark",
    "semi-join-as-join",
];

/// Offers may take one in so many of the e-nodes that the budget allows.
const OFFER_SHARE: usize = 25;

/// What `offer` makes of the matched operator.
fn offered<I: IntoIterator<Item = Operator>>(
    graph: &mut Graph,
    args: &[Val],
    applies: fn(&Operator) -> bool,
    offer: fn(&mut Graph, &Operator) -> I,
) -> Option<Val> {
    let operator = args[0].operator().filter(|operator| applies(operator))?;
    let is_offer = |it: &&Member| it.rule.is_some_and(|rule| FINAL.contains(&rule.as_str()));
    let mut offers = 0;
    for member in graph.members.iter().filter(is_offer) {
        if std::ptr::eq(&*member.operator, operator) {
            return None;
        }
        offers += 1;
    }
    if offers > graph.search.budget.nodes / OFFER_SHARE {
        graph.progress.declined = true;
        return None;
    }
    Some(offer(graph, operator).into_iter().collect())
}
