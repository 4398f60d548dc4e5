//! Sort keys that decide no order, and limits that drop no row.

use crate::egraph::graph::Graph;
use crate::egraph::ir::{Body, Head, Kind, Operator, Term};
use crate::egraph::solver::Solver;
use crate::plan::{Op, Value};

/// The sort keys that earlier ones do not determine. For proofs, a key that is never NULL says
/// nothing of NULLs.
pub(crate) fn essential_keys(
    graph: &Graph,
    solver: &mut Solver,
    body: &Body,
    order: &[Term],
) -> Vec<Term> {
    essential_keys_after(graph, solver, body, &[], order)
}

/// The same among rows that agree on `fixed`.
pub(crate) fn essential_keys_after(
    graph: &Graph,
    solver: &mut Solver,
    body: &Body,
    fixed: &[Term],
    order: &[Term],
) -> Vec<Term> {
    let terms = &graph.terms;
    let (mut compared, mut keys) = (fixed.to_vec(), Vec::new());
    for &key in order {
        let (Kind::SortKey(descending, _), &[value]) = (terms.kind(key), terms.args(key)) else {
            continue;
        };
        if graph.determines_all(body, &compared, &[value]) {
            continue;
        }
        compared.push(value);
        let mut key = key;
        // `x IS NULL, x` is how NULLS LAST is spelled without it.
        if let Some(&last) = keys.last().filter(|_| graph.job.strategy.one_spelling)
            && let (Kind::SortKey(last_descends, _), &[test]) = (terms.kind(last), terms.args(last))
            && let Kind::Call(op @ (Op::IsNull | Op::IsNotNull)) = terms.kind(test)
            && terms.args(test) == [value]
        {
            keys.pop();
            key = terms.make(
                Kind::SortKey(descending, last_descends == (op == Op::IsNull)),
                terms.ty(key),
                [value],
            );
        }
        let plain = terms.make(Kind::SortKey(descending, false), terms.ty(key), [value]);
        keys.push(if graph.job.strategy.one_spelling && !solver.can_be_null(value) {
            plain
        } else {
            key
        });
    }
    keys
}

pub(super) fn reduce_sort_keys(
    graph: &Graph,
    solver: &mut Solver,
    operator: &mut Operator,
) -> bool {
    if !matches!(operator.head, Head::Sort | Head::Limit { .. }) {
        return false;
    }
    let before = (operator.head.clone(), operator.order.clone());
    operator.order = essential_keys(graph, solver, &operator.body, &operator.order);
    let most = graph.row_bounds(&operator.body).1;
    let count = |term: Option<Term>| {
        u64::try_from(graph.terms.value(term?).and_then(Value::as_integer)?).ok()
    };
    match &mut operator.head {
        Head::Sort if operator.order.is_empty() => operator.head = Head::Select,
        Head::Limit { offset, fetch } => {
            *offset = offset.filter(|_| count(*offset) != Some(0));
            let skipped = count(*offset).unwrap_or(0);
            if count(*fetch) == Some(0) || most.is_some_and(|most| most <= skipped) {
                operator.body.filter.push(Term::FALSE);
                (*offset, *fetch) = (None, None);
            } else if most.zip(count(*fetch)).is_some_and(|(most, fetch)| most - skipped <= fetch) {
                *fetch = None;
            }
            if offset.is_none() && fetch.is_none() {
                (operator.head, operator.order) = (Head::Select, Vec::new());
            }
        }
        _ => {}
    }
    before.0 != operator.head || before.1 != operator.order
}
