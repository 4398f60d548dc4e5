//! What is worth doing for each goal. Nothing here makes a result right or wrong: that is up to
//! the `Semantics`.

use super::step::Step::{self, *};

/// What the e-graph is for. A rule file names one, as in `(for prove)`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Optimize,
    /// To optimize for an engine that plans the result again.
    Engine,
    /// To read views in place of their definitions. It is a late part of optimizing.
    Views,
    Prove,
}

impl Goal {
    /// Whether what is meant for `other` serves this goal too.
    pub fn includes(self, other: Self) -> bool {
        self == other
            || (self, other) == (Self::Engine, Self::Optimize)
            || (self != Self::Prove && other == Self::Views)
    }
}

#[derive(Debug)]
pub(crate) struct Strategy {
    pub goal: Goal,
    /// The steps that change a block, in the order in which they are tried.
    pub block_steps: &'static [Step],
    /// The others that it takes besides [`COMMON`]. Each has its own place.
    own_steps: &'static [Step],
    /// Whether conditions, sort keys and the order of branches get one spelling, however long or
    /// unlike the user's it is.
    pub one_spelling: bool,
    /// Whether VALUES and grouping sets become unions, and an IN that may be NULL two marks.
    pub spells_out: bool,
    /// Whether computed columns move above limits, windows and outer joins, under a CASE if need be.
    pub flattens: bool,
    /// Whether joins and semi joins are turned into each other wherever duplicates do not count.
    pub seeks_semi_joins: bool,
    /// Whether a CTE that is read twice stays whole, so that it can be computed once.
    pub shares: bool,
    /// The forms of a block multiply with those of its inputs, so a class with this many gets no
    /// more that way.
    pub most_forms: usize,
}

const COMMON: &[Step] = &[
    FoldConstants,
    ValueSets,
    KnownValues,
    FactorOr,
    SimplifyConditions,
    EmptyInputs,
    MergeAlternatives,
];

impl Strategy {
    /// Keeps the user's shapes where no other is cheaper, and leaves choices to the extractor.
    pub const OPTIMIZE: &Self = &Self {
        goal: Goal::Optimize,
        block_steps: &[
            SubqueryToJoin,
            OuterToInner,
            UnusedInputs,
            SelfJoins,
            PruneColumns,
            MergeBlocks,
            SemiJoins,
            ForeignKeys,
            RedundantInputs,
            SortKeys,
        ],
        own_steps: &[],
        one_spelling: false,
        spells_out: false,
        flattens: false,
        seeks_semi_joins: false,
        shares: true,
        most_forms: usize::MAX,
    };

    /// The same, with the rewrites that pay only by an index or by stopping early.
    pub const ENGINE: &Self = &Self { goal: Goal::Engine, ..*Self::OPTIMIZE };

    /// Drives both plans toward one form, whatever it would cost to run.
    pub const PROVE: &Self = &Self {
        goal: Goal::Prove,
        block_steps: &[
            SubqueryToJoin,
            OuterToInner,
            UnusedInputs,
            SelfJoins,
            CountedValues,
            PruneColumns,
            MergeBlocks,
            SemiJoins,
            ForeignKeys,
            RedundantInputs,
            CopiedInputs,
            OwnGroups,
            SplitMarks,
            WindowKeys,
            SortKeys,
        ],
        own_steps: &[Polynomials, ImpliedConditions, CompareBlocks, CompareSets, CompareTotals],
        one_spelling: true,
        spells_out: true,
        flattens: true,
        seeks_semi_joins: true,
        shares: false,
        most_forms: 48,
    };

    pub fn takes(&self, step: Step) -> bool {
        [COMMON, self.own_steps, self.block_steps].iter().any(|steps| steps.contains(&step))
    }
}
