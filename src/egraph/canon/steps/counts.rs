//! A count of values that is only compared with zero says no more than whether their sum is NULL.

use crate::egraph::graph::Graph;
use crate::egraph::ir::{Grouping, Head, Kind, Operator, Role, Term, Terms, ValueSet, is_strict};
use crate::egraph::solver::Reading;
use crate::plan::{AggFunc, Op, Value, WindowFunc};

pub(super) fn test_values_not_counts(graph: &Graph, operator: &mut Operator) -> bool {
    let tested = graph.terms.all_parts(operator.terms(), |it| {
        use Op::{Add, Divide, IntDivide, IsNotNull, IsNull};
        matches!(
            graph.terms.kind(it),
            Kind::Call(IsNull | IsNotNull | Add | Divide | IntDivide) | Kind::Within
        )
    });
    let (old, new): (Vec<Term>, Vec<Term>) = tested
        .into_iter()
        .filter_map(|test| {
            Some((
                test,
                test_of_values(graph, operator, test)
                    .or_else(|| without_default(graph, operator, test))?,
            ))
        })
        .unzip();
    for term in operator.terms_mut().filter(|_| !old.is_empty()) {
        *term = graph.terms.rename(*term, &old, &new);
    }
    !old.is_empty()
}

fn test_of_values(graph: &Graph, operator: &Operator, test: Term) -> Option<Term> {
    let terms = &graph.terms;
    let Kind::Column(label, index) = terms.kind(terms.args(test)[0]) else {
        return None;
    };
    let input = operator.body.input(label)?;
    let is_plain = |other: &Operator| {
        matches!(
            other.head,
            Head::Window | Head::Aggregate { grouping: Grouping::Keyed | Grouping::Scalar, .. }
        )
    };
    let inner = graph.operator_where(input.class, is_plain)?;
    let count = inner.outputs[index as usize];
    let (op, position) = match terms.kind(test) {
        Kind::Call(op @ (Op::IsNull | Op::IsNotNull)) if is_count(terms, count) => {
            (op, sum_beside(graph, &inner, count)?)
        }
        // A padded count is NULL, and so would the test be.
        Kind::Within if input.role == Role::Inner => {
            let (set, zero) = (terms.as_within(test)?.1, Value::integer(0));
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
                    .position(|&other| splits_at_zero && counts_values_of(terms, count, other))?,
            )
        }
        _ => return None,
    };
    let column = graph.columns(input)[position];
    Some(terms.test(op, [column]))
}

/// Arithmetic that is NULL if a sum is has no use for a default for the count of its values.
fn without_default(graph: &Graph, operator: &Operator, term: Term) -> Option<Term> {
    let terms = &graph.terms;
    let strict = terms.strict_variables(&[term]);
    let defaults =
        terms.parts([term], |it| is_strict(terms.kind(it)), |it| terms.is(it, Op::Coalesce));
    defaults.into_iter().find_map(|default| {
        let count = terms.args(default)[0];
        let test = terms.test(Op::IsNull, [count]);
        let values = test_of_values(graph, operator, test)?;
        strict.contains(&terms.args(values)[0]).then(|| terms.rename(term, &[default], &[count]))
    })
}

/// Whether a call is a sum of ones, perhaps under a condition.
fn is_count(terms: &Terms, call: Term) -> bool {
    terms.kind(call) == Kind::Aggregate(AggFunc::Sum, false) && {
        let arg = terms.args(call)[0];
        let one = if terms.is(arg, Op::Case) { terms.args(arg)[1] } else { arg };
        terms.value(one).is_some()
    }
}

/// The position of a call on values that is NULL just when `count` is.
fn sum_beside(graph: &Graph, aggregate: &Operator, count: Term) -> Option<usize> {
    let terms = &graph.terms;
    let skips_nulls = |call: Term| {
        matches!(terms.kind(call), Kind::Aggregate(AggFunc::Sum | AggFunc::Min | AggFunc::Max, _))
    };
    let others: Vec<usize> = (0..aggregate.outputs.len())
        .filter(|&index| {
            skips_nulls(aggregate.outputs[index]) && !is_count(terms, aggregate.outputs[index])
        })
        .collect();
    others.first()?;
    graph.afresh(|solver| {
        solver.enter(graph, &aggregate.body);
        let mut counted = |call: Term| {
            let present = terms.test(Op::IsNotNull, [terms.args(call)[0]]);
            solver.simplify(present, Reading::Truth)
        };
        let condition = counted(count);
        others.into_iter().find(|&index| counted(aggregate.outputs[index]) == condition)
    })
}

/// Whether one window call counts the values that another sums.
fn counts_values_of(terms: &Terms, count: Term, sum: Term) -> bool {
    let (Kind::Window(a), Kind::Window(b)) = (terms.kind(count), terms.kind(sum)) else {
        return false;
    };
    let (a, b) = (terms.window(a), terms.window(b));
    a.func == WindowFunc::Aggregate(AggFunc::Count)
        && matches!(b.func, WindowFunc::Aggregate(AggFunc::Sum | AggFunc::Min | AggFunc::Max))
        && (&a.frame, a.arguments, a.partition) == (&b.frame, b.arguments, b.partition)
        && terms.args(count) == terms.args(sum)
}
