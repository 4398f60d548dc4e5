//! The named steps of canonicalization. Like rules, they can be disabled, are counted in profiles
//! and appear in proofs; unlike rules, they run whenever an operator is built.

use std::hash::Hash;

macro_rules! steps {
    ($($variant:ident $name:literal $why:literal $example:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Step { $(#[doc = $why] $variant,)* }

        impl Step {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Why it holds.
            pub fn why(self) -> &'static str {
                match self { $(Self::$variant => $why,)* }
            }

            /// A query over the examples' schema that it changes.
            pub fn example(self) -> &'static str {
                match self { $(Self::$variant => $example,)* }
            }
        }
    };
}

steps! {
    FoldConstants "fold-constants"
        "A deterministic call on constants is its value."
        "SELECT a FROM t WHERE b = 1 + 2";
    ValueSets "value-sets"
        "Comparisons of one value with constants are one test of membership in a set."
        "SELECT a FROM t WHERE b IN (1, 2, 5) AND b > 1";
    KnownValues "known-values"
        "A term that the facts and conditions around it fix is that constant."
        "SELECT a, b FROM t WHERE b = 3 AND id IS NOT NULL";
    Polynomials "polynomials"
        "Exact arithmetic is a ring: sums and products regroup, and constants cross a comparison."
        "SELECT (a + 1) * 2 - a FROM t WHERE b + 1 > 3";
    FactorOr "factor-or"
        "A conjunct of every operand of an OR is a conjunct of the whole."
        "SELECT a FROM t, u WHERE (a = x AND b = 1) OR (a = x AND y = 2)";
    ImpliedConditions "implied-conditions"
        "A conjunct that the others imply removes no row."
        "SELECT a FROM t WHERE a < b AND b < c AND a < c";
    SimplifyConditions "simplify-conditions"
        "Each part of a block may assume the facts of the inputs and the conjuncts that its rows pass."
        "SELECT b FROM t, u WHERE a = x AND x = b AND b > 1";
    MergeBlocks "merge-blocks"
        "Nested filters, projections and joins are one block."
        "SELECT a FROM t JOIN LATERAL (SELECT x FROM u WHERE y = b) AS s ON true WHERE a IN (SELECT p FROM v WHERE q > 1)";
    MergeAlternatives "merge-alternatives"
        "An input that also equals a select can merge with its parent in that form."
        "SELECT a, n FROM (SELECT a, count(DISTINCT b) AS n FROM t GROUP BY a) AS g JOIN v ON p = n";
    SubqueryToJoin "subquery-to-join"
        "EXISTS and IN only ask whether a row has a match, and a scalar subquery of at most one row is a left join."
        "SELECT a, (SELECT max(y) FROM u) FROM t WHERE EXISTS (SELECT 1 FROM v WHERE p = a)";
    EmptyInputs "empty-inputs"
        "A product with an empty input is empty, and an outer join that cannot match only pads."
        "SELECT a, x FROM t LEFT JOIN u ON x = a AND y > 2 AND y < 1";
    OuterToInner "outer-to-inner"
        "A left join is inner if the filter rejects padded rows or a match is certain, and an anti join if it keeps only padded rows."
        "SELECT a, y FROM t LEFT JOIN u ON x = a WHERE y > 1";
    UnusedInputs "unused-inputs"
        "An input that nothing reads can go if it neither adds nor removes a row."
        "SELECT a FROM t LEFT JOIN u ON u.id = a";
    ForeignKeys "foreign-keys"
        "A foreign key that is not NULL has exactly one parent row."
        "SELECT q FROM v JOIN t ON t.id = v.t_id";
    SelfJoins "self-joins"
        "Two reads of a relation that agree on a key read the same row."
        "SELECT l.a, r.b FROM t AS l JOIN t AS r ON l.id = r.id";
    SemiJoins "semi-joins"
        "A semi join is a join if there is at most one match or duplicates do not count, and a join with distinct values is a semi join."
        "SELECT a FROM t WHERE a IN (SELECT id FROM u)";
    SplitMarks "split-marks"
        "Whether a match exists distributes over OR, and does not depend on conditions about the outer row."
        "SELECT a FROM t WHERE a NOT IN (SELECT x FROM u)";
    RedundantInputs "redundant-inputs"
        "An input that only has to exist is redundant if another input's row can stand for it."
        "SELECT DISTINCT l.a FROM t AS l, t AS r WHERE l.b = r.b";
    CopiedInputs "copied-inputs"
        "A subquery need not read a table again if the outer row can stand for whichever of its rows match."
        "SELECT id FROM t AS l WHERE EXISTS (SELECT 1 FROM t AS r, u WHERE r.a = l.a AND x > r.a)";
    OwnGroups "own-groups"
        "A row's own group exists, the row lies between that group's least and greatest values, and some row has each."
        "SELECT id FROM t AS l WHERE c >= (SELECT max(c) FROM t AS r WHERE r.a = l.a)";
    CountedValues "counted-values"
        "A sum is NULL just when the count of its values is zero."
        "SELECT CASE WHEN count(a) = 0 THEN 0 ELSE sum(a) END FROM t GROUP BY b";
    PruneColumns "prune-columns"
        "Columns, calls and dependent keys that nothing reads need not be computed."
        "SELECT a FROM (SELECT a, sum(b) AS s FROM t GROUP BY a) AS g";
    SortKeys "sort-keys"
        "A key that earlier keys determine decides no order, and a limit that cannot be reached drops no row."
        "SELECT a FROM t WHERE b = 1 ORDER BY b, id, a LIMIT 2";
    WindowKeys "window-keys"
        "A window needs no key that its other keys determine, and where no row has a peer, ranks are row numbers."
        "SELECT rank() OVER (PARTITION BY b ORDER BY id, a), avg(c) OVER (ORDER BY a) FROM t WHERE b = 1";
    CompareBlocks "compare-blocks"
        "Two operators over the same inputs are equal if their conditions imply each other and their outputs agree in every case."
        "SELECT CASE WHEN a > 0 THEN 1 WHEN a < 0 THEN 2 END FROM t UNION ALL SELECT CASE WHEN a < 0 THEN 2 WHEN a > 0 THEN 1 END FROM t";
    CompareSets "compare-sets"
        "Where duplicates do not count, two joins are equal if the rows that make a row of one make it in the other too, in some order."
        "SELECT DISTINCT l.a FROM t AS l JOIN t AS r ON l.a = r.a AND l.b < r.b UNION ALL SELECT DISTINCT l.a FROM t AS l JOIN t AS r ON l.a = r.a AND l.b <> r.b";
    CompareTotals "compare-totals"
        "Conditions cut a table's rows into cells, and two blocks are equal if they agree for all sizes and sums of those."
        "SELECT c FROM t GROUP BY c HAVING min(b) = 1 UNION ALL SELECT DISTINCT c FROM t WHERE b = 1 AND c NOT IN (SELECT c FROM t WHERE b < 1)";
}

impl Step {
    /// Why its result may run faster, if that is worth telling a user.
    pub fn faster(self) -> Option<&'static str> {
        Some(match self {
            Self::SubqueryToJoin => "The engine can join the subquery, or probe an index for it.",
            Self::EmptyInputs => "A table that can give no row is not read.",
            Self::UnusedInputs => "A join that changes nothing is not made.",
            Self::ForeignKeys => "The parent table is not read only to find a row that must exist.",
            Self::SelfJoins | Self::RedundantInputs | Self::CopiedInputs => {
                "The table is read once instead of twice."
            }
            Self::SemiJoins => "One match for each row is enough, so no duplicates are made.",
            Self::CountedValues | Self::OwnGroups => "There is less to aggregate.",
            _ => return None,
        })
    }
}

/// A step or rule, by its position among all: the steps come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RuleId(pub usize);

impl From<Step> for RuleId {
    fn from(step: Step) -> Self {
        Self(step as usize)
    }
}
