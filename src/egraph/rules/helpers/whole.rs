//! Helpers that rewrite a whole operator as a built-in rule does. Rule files of format 1 call them.

super::helpers! {
    "grouped-early" (Relation) -> Relation grows: "The aggregate, with the inputs that its calls read grouped before the other joins."
        AsRule("eager-aggregation");
    "grouped-finely" (Relation) -> Relation grows: "The grouping sets, over one aggregate by all their keys."
        AsRule("finest-groups-first");
    "grouped-late" (Relation) -> Relation grows: "The block, with a grouped input joined to the filtered lookups of its keys before it is grouped."
        AsRule("lazy-aggregation");
    "windowed" (Relation) -> Relation grows: "The block, with a window in place of a grouped input over tables that it reads anyway."
        AsRule("aggregate-as-window");
    "fused" (Relation) -> Relation grows: "The block, with one aggregate for all inputs that are keyless aggregates of the same tables."
        AsRule("fuse-aggregates");
    "reduced" (Relation) -> Relation grows: "The block, with a grouped input or a mark cut down to the keys of a filtered input."
        AsRule("semi-join-reduction");
    "joined-and-grouped" (Relation) -> Relation grows: "The block, with its semi joins on tables as joins under a grouping by its rows' keys."
        AsRule("semi-join-as-join");
    "distinct-marks" (Relation) -> Relation grows: "The block, with a mark's table grouped by the columns that its ON equates."
        AsRule("distinct-mark");
    "with-merged-marks" (Relation) -> Relation grows: "The block with one mark for two on the same relation, of which it only asks whether either has a match."
        AsRule("merge-marks");
    "with-shared-aggregates" (Relation) -> Unknown grows: "The block with two aggregates of the same rows and keys read from one, for each such pair."
        AsRule("share-aggregates");
    "ungrouped" (Relation) -> Relation grows: "An aggregate with one aggregate among its inputs replaced by that one's rows."
        AsRule("merge-aggregates");
    "ungrouped-branches" (Relation) -> Relation grows: "An aggregate of a union with the aggregates in its branches replaced by their rows."
        AsRule("merge-aggregates-through-union");
    "factored" (Relation) -> Relation grows: "A keyed aggregate as a join of the aggregates of parts that only its keys connect."
        AsRule("factor-aggregate");
}
