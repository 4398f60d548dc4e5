//! A count of values that is only compared with zero says no more than whether their sum is NULL.

use super::super::graph::Graph;
use super::super::language::{Grouping, Head, Operator};
use super::super::simplify::Reading;
use super::super::term::{Kind, Term};
use super::super::value_set::ValueSet;
use crate::plan::{AggFunc, Op, Value, WindowFunc};

impl Graph {
    pub(super) fn test_values_not_counts(&mut self, operator: &mut Operator, _: bool) -> bool {
        if !self.proving() {
            return false;
        }
        let mut tested = Vec::new();
        for term in operator.terms() {
            self.terms.walk(term, &mut |term| {
                if let Kind::Call(
                    Op::IsNull | Op::IsNotNull | Op::Add | Op::Divide | Op::IntDivide,
                )
                | Kind::Within = self.terms.kind(term)
                {
                    tested.push(term);
                }
                true
            });
        }
        let (old, new): (Vec<Term>, Vec<Term>) = tested
            .into_iter()
            .filter_map(|test| {
                Some((
                    test,
                    self.test_of_values(operator, test)
                        .or_else(|| self.without_default(operator, test))?,
                ))
            })
            .unzip();
        for term in operator.terms_mut().filter(|_| !old.is_empty()) {
            *term = self.rename(*term, &old, &new);
        }
        !old.is_empty()
    }

    fn test_of_values(&mut self, operator: &Operator, test: Term) -> Option<Term> {
        let Kind::Column(label, index) = self.terms.kind(self.terms.args(test)[0]) else {
            return None;
        };
        let input = operator.body.input(label)?;
        let is_plain = |other: &Operator| {
            matches!(
                other.head,
                Head::Window | Head::Aggregate { grouping: Grouping::Keyed | Grouping::Scalar, .. }
            )
        };
        let inner = self.operator_where(input.class, is_plain)?;
        let count = inner.outputs[index as usize];
        let (op, position) = match self.terms.kind(test) {
            Kind::Call(op @ (Op::IsNull | Op::IsNotNull)) if self.is_count(count) => {
                (op, self.sum_beside(&inner, count)?)
            }
            // A padded count is NULL, and so would the test be.
            Kind::Within if input.role == super::Role::Inner => {
                let (set, zero) = (self.terms.as_within(test)?.1, Value::integer(0));
                let positive = ValueSet::comparing(Op::GtEq, Value::integer(1));
                let op = if set.contains(&zero) { Op::IsNull } else { Op::IsNotNull };
                let splits_at_zero = if op == Op::IsNull {
                    set.intersect(&positive).is_empty()
                } else {
                    positive.is_subset(set)
                };
                (
                    op,
                    inner
                        .outputs
                        .iter()
                        .position(|&other| splits_at_zero && self.counts_values_of(count, other))?,
                )
            }
            _ => return None,
        };
        let column = self.columns(input)[position];
        Some(self.terms.test(op, [column]))
    }

    /// Arithmetic that is NULL if a sum is has no use for a default for the count of its values.
    fn without_default(&mut self, operator: &Operator, term: Term) -> Option<Term> {
        let (mut strict, mut defaults) = (Vec::new(), Vec::new());
        self.strict_variables(term, &mut strict);
        self.terms.walk(term, &mut |part| {
            defaults.extend(Some(part).filter(|&part| self.terms.is(part, Op::Coalesce)));
            super::super::known::is_strict(self.terms.kind(part))
        });
        defaults.into_iter().find_map(|default| {
            let count = self.terms.args(default)[0];
            let test = self.terms.test(Op::IsNull, [count]);
            let values = self.test_of_values(operator, test)?;
            strict
                .contains(&self.terms.args(values)[0])
                .then(|| self.rename(term, &[default], &[count]))
        })
    }

    /// Whether a call is a sum of ones, perhaps under a condition.
    fn is_count(&self, call: Term) -> bool {
        self.terms.kind(call) == Kind::Aggregate(AggFunc::Sum, false) && {
            let arg = self.terms.args(call)[0];
            let one = if self.terms.is(arg, Op::Case) { self.terms.args(arg)[1] } else { arg };
            self.terms.value(one).is_some()
        }
    }

    /// The position of a call on values that is NULL just when `count` is.
    fn sum_beside(&mut self, aggregate: &Operator, count: Term) -> Option<usize> {
        let skips_nulls = |call: Term| {
            matches!(
                self.terms.kind(call),
                Kind::Aggregate(AggFunc::Sum | AggFunc::Min | AggFunc::Max, _)
            )
        };
        let others: Vec<usize> = (0..aggregate.outputs.len())
            .filter(|&index| {
                skips_nulls(aggregate.outputs[index]) && !self.is_count(aggregate.outputs[index])
            })
            .collect();
        others.first()?;
        self.afresh(|graph| {
            graph.enter(&aggregate.body);
            let mut counted = |call: Term| {
                let present = graph.terms.test(Op::IsNotNull, [graph.terms.args(call)[0]]);
                graph.simplify(present, Reading::Truth)
            };
            let condition = counted(count);
            others.into_iter().find(|&index| counted(aggregate.outputs[index]) == condition)
        })
    }

    /// Whether one window call counts the values that another sums.
    fn counts_values_of(&self, count: Term, sum: Term) -> bool {
        let (Kind::Window(a), Kind::Window(b)) = (self.terms.kind(count), self.terms.kind(sum))
        else {
            return false;
        };
        let (a, b) = (self.terms.window(a), self.terms.window(b));
        a.func == WindowFunc::Aggregate(AggFunc::Count)
            && matches!(b.func, WindowFunc::Aggregate(AggFunc::Sum | AggFunc::Min | AggFunc::Max))
            && (&a.frame, a.arguments, a.partition) == (&b.frame, b.arguments, b.partition)
            && self.terms.args(count) == self.terms.args(sum)
    }
}
