//! Comparisons of rows, such as `(a, b) > (x, y)`. A plan holds one as the ORs that it means, with a
//! tag: an engine can start an index scan at a row, but not at those ORs.

use super::{DataType, Func, Op, Rex, RexKind, UserFunction, Volatility};
use crate::tree::{Tag, TreeNode};

const AS_ROWS: Tag<()> = Tag::private("written as rows");

/// That one row comes before another: in the first field in which they differ, it is less.
pub(crate) struct RowComparison {
    /// Each field of the earlier row, with that of the later one.
    pub pairs: Vec<[Rex; 2]>,
    /// Whether equal rows pass.
    pub or_equal: bool,
    /// Whether strings compare as in [`Func::Precedes`].
    pub collated: bool,
}

impl RowComparison {
    const NAME: &str = "row comparison";

    /// Stands for it in the e-graph. Its operands are `or_equal`, `collated` and the pairs.
    pub fn function() -> UserFunction {
        UserFunction { internal: true, ..UserFunction::new(Self::NAME, Volatility::Immutable) }
    }

    pub fn is(function: UserFunction) -> bool {
        function.internal && function.name.as_str() == Self::NAME
    }

    pub fn operands(&self) -> Vec<Rex> {
        let flags = [self.or_equal, self.collated].map(Rex::boolean);
        flags.into_iter().chain(self.pairs.iter().flatten().cloned()).collect()
    }

    /// The condition that a call of [`function`](Self::function) stands for.
    pub fn from_operands(operands: &[Rex]) -> Option<Rex> {
        let [or_equal, collated, pairs @ .., low, high] = operands else { return None };
        let test = |op, args: &[&Rex]| {
            Rex::call(op, args.iter().copied().cloned().collect(), DataType::Boolean)
        };
        let is_collated = |value: &Rex| collated.is_true() && value.ty().is_string();
        let less = |low: &Rex, high: &Rex| {
            test(if is_collated(low) { Op::Func(Func::Precedes) } else { Op::Lt }, &[low, high])
        };
        let last = match or_equal.is_true() {
            true if is_collated(low) => test(Op::Not, &[&less(high, low)]),
            true => test(Op::LtEq, &[low, high]),
            false => less(low, high),
        };
        let all = pairs.chunks_exact(2).rfold(last, |rest, pair| {
            let tied = test(Op::And, &[&test(Op::Eq, &[&pair[0], &pair[1]]), &rest]);
            test(Op::Or, &[&less(&pair[0], &pair[1]), &tied])
        });
        Some(all.written_as_rows())
    }

    /// Adds the operands of an inequality, and says whether equal ones pass it.
    fn push(&mut self, test: &Rex) -> Option<bool> {
        let precedes = Op::Func(Func::Precedes);
        let (pair, or_equal, collated) = match test.kind() {
            RexKind::Call(op, args) => match (*op, &args[..]) {
                (Op::Lt | Op::LtEq, [a, b]) => ([a, b], *op == Op::LtEq, false),
                (Op::Gt | Op::GtEq, [a, b]) => ([b, a], *op == Op::GtEq, false),
                (op, [a, b]) if op == precedes => ([a, b], false, true),
                (Op::Not, [inner]) => match inner.as_call(precedes)? {
                    [a, b] => ([b, a], true, true),
                    _ => return None,
                },
                _ => return None,
            },
            _ => return None,
        };
        let is_string = |pair: &[Rex; 2]| pair[0].ty().is_string();
        let pair = pair.map(Rex::clone);
        if is_string(&pair) {
            (self.collated == collated || !self.pairs.iter().any(is_string)).then_some(())?;
            self.collated = collated;
        }
        self.pairs.push(pair);
        Some(or_equal)
    }
}

impl Rex {
    /// Notes that these ORs are a comparison of rows.
    pub(crate) fn written_as_rows(self) -> Self {
        self.with_tag(&AS_ROWS, ())
    }

    /// The comparison of rows that this is written as. The tag alone is not trusted.
    pub(crate) fn as_row_comparison(&self) -> Option<RowComparison> {
        self.as_call(Op::Or).and(self.tag(&AS_ROWS))?;
        let mut rows = RowComparison { pairs: Vec::new(), or_equal: false, collated: false };
        let mut rest = self;
        while let Some([first, tied]) = rest.as_call(Op::Or) {
            let ([tie, next], false) = (tied.as_call(Op::And)?, rows.push(first)?) else {
                return None;
            };
            let (tie, pair) = (tie.as_call(Op::Eq)?, rows.pairs.last()?);
            (tie == pair || tie.iter().rev().eq(pair)).then_some(())?;
            rest = next;
        }
        rows.or_equal = rows.push(rest)?;
        Some(rows)
    }
}
