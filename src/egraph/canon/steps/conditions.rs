//! Simplifies each term of a block under what is known where it stands.

use crate::egraph::graph::Graph;
use crate::egraph::ir::{Bits, Body, Head, Operator, Role, Term};
use crate::egraph::solver::{Reading, Solver};

pub(crate) fn simplify_terms(graph: &Graph, solver: &mut Solver, operator: &mut Operator) -> bool {
    let terms = &graph.terms;
    for input in &mut operator.body.inputs {
        input.args.iter_mut().for_each(|arg| *arg = solver.simplify(*arg, Reading::Value));
    }
    if !solver.see_inputs(graph, &operator.body) {
        return false;
    }
    let Some(filter) = solver.conjunction(&operator.body.filter) else { return false };
    operator.body.filter = filter;
    solver.known.grouped = operator.head.is_keyed();
    let keeps_columns = !terms.semantics.total && operator.head == Head::Select;
    for term in operator.outputs.iter_mut().chain(&mut operator.order) {
        let new = solver.simplify(*term, Reading::Value);
        // An engine would push a reader's condition to the other column, and it may fail there.
        if keeps_columns && terms.is_variable(*term) && terms.is_variable(new) {
            continue;
        }
        // A call must not turn into something that reads a single row of its group.
        if !terms.has(*term, Bits::AGGREGATE_CALL) || terms.ungrouped(new).is_empty() {
            *term = new;
        }
    }
    solver.known.grouped = false;
    if operator.body.inputs.iter().any(|input| input.role != Role::Inner) {
        graph.afresh(|solver| simplify_ons(graph, solver, &mut operator.body));
    }
    true
}

/// An ON that cannot be true becomes FALSE.
fn simplify_ons(graph: &Graph, solver: &mut Solver, body: &mut Body) {
    if !solver.enter_base(graph, body) {
        solver.reset();
    }
    for index in (0..body.inputs.len())
        .filter(|&index| body.inputs[index].role != Role::Inner)
        .collect::<Vec<_>>()
    {
        let input = &body.inputs[index];
        let on = solver.supposing(|solver| {
            for other in body
                .inputs
                .iter()
                .filter(|other| other.role == Role::Left && other.label != input.label)
            {
                if graph.terms.any_mentions(&input.on, other.label) {
                    solver.see_padded(graph, other);
                }
            }
            solver.known.focus = Some(input.label);
            solver.see(graph, input).then(|| solver.conjunction(&input.on)).flatten()
        });
        body.inputs[index].on = on.unwrap_or_else(|| vec![Term::FALSE]);
    }
}
