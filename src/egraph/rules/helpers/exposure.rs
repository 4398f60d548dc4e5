//! A helper for rewrites that leave a filter or join where groups, a limit or a set operation were.
//! An engine pushes a condition from above past it, onto rows that never reached it before.

use crate::egraph::graph::Graph;
use crate::egraph::ir::{Bits, Body, Head, Kind, Operator, Term};

super::helpers! {
    "tested-safely" () -> Scalar: "Whether the query has no condition that can fail on the columns of a subquery or on groups. In a proof it is always TRUE."
        OnGraph(|canon, _| Some((!canon.terms.semantics.written || is_tested_safely(canon)).into()));
}

fn is_tested_safely(graph: &Graph) -> bool {
    let written = graph.members.iter().filter(|it| it.rule.is_none());
    written.map(|it| &it.operator.body).all(|body| {
        let on = body.inputs.iter().flat_map(|input| &input.on);
        !body.filter.iter().chain(on).any(|&it| is_risky(graph, body, it, 4))
    })
}

/// Whether a term can fail on a derived input's column, once definitions are put in for its columns.
fn is_risky(graph: &Graph, body: &Body, term: Term, depth: u32) -> bool {
    body.variables_of(&graph.terms, [term]).into_iter().any(|column| {
        let Kind::Column(label, at) = graph.terms.kind(column) else { return false };
        let Some(input) = body.input(label).filter(|it| graph.table_of(it.class).is_none()) else {
            return false;
        };
        let class = graph.class(input.class);
        let inner: &Operator = &graph.member(class.members[0]).operator;
        let is_defined_so =
            |row: &[Term]| depth == 0 || is_risky(graph, &inner.body, row[at as usize], depth - 1);
        graph.terms.has(term, Bits::FALLIBLE)
            || match inner.head {
                _ if !class.bits.meets(Bits::FALLIBLE) => false,
                Head::Select | Head::Limit { .. } | Head::Window => is_defined_so(&inner.outputs),
                Head::Aggregate { keys, .. } => {
                    (at as usize) < keys && is_defined_so(&inner.outputs)
                }
                Head::Set { .. } => inner.rows().any(is_defined_so),
                _ => false,
            }
    })
}
