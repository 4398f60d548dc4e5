//! Left joins that are really inner joins, anti joins, or no joins at all.

use crate::egraph::graph::Graph;
use crate::egraph::ir::{Input, Operator, Role, Term};
use crate::egraph::job::Step;
use crate::egraph::solver::{Solver, Truths};
use crate::plan::Op;

pub(super) fn strengthen_outer_joins(
    graph: &Graph,
    solver: &mut Solver,
    operator: &mut Operator,
) -> bool {
    let terms = &graph.terms;
    let mut changed = false;
    for index in (0..operator.body.inputs.len()).rev() {
        let input = operator.body.inputs[index].clone();
        if input.role == Role::Inner {
            continue;
        }
        let flag = terms.flag(input.label);
        let truths = solver.domain(flag).truths();
        let always = input.on.is_empty() && graph.facts(input.class).min_rows > 0;
        if input.on == [Term::FALSE] && graph.job.is_active(Step::EmptyInputs) {
            graph.job.count(Step::EmptyInputs).matches += 1;
            operator.body.inputs.remove(index);
            let nulls = nulls_for(graph, &input);
            operator.replace_input_terms(terms, input.label, &nulls, Some(Term::FALSE));
        } else if input.role == Role::Mark && always {
            operator.body.inputs.remove(index);
            operator.replace_input_terms(terms, input.label, &[], Some(Term::TRUE));
        } else if input.role == Role::Left && (always || truths == Truths::TRUE) {
            operator.make_inner(terms, index);
        } else if input.role == Role::Left && truths == Truths::FALSE {
            let nulls = nulls_for(graph, &input);
            operator.make_mark(terms, index, &nulls);
            let unmatched = terms.test(Op::Not, [flag]);
            if !operator.body.filter.contains(&unmatched) {
                operator.body.filter.push(unmatched);
            }
        } else {
            continue;
        }
        changed = true;
    }
    changed
}

fn nulls_for(graph: &Graph, input: &Input) -> Vec<Term> {
    let facts = graph.facts(input.class);
    facts.types.iter().map(|&ty| graph.terms.null(ty)).collect()
}

pub(super) fn drop_unused_inputs(graph: &Graph, operator: &mut Operator, as_set: bool) -> bool {
    let mut changed = false;
    for index in (0..operator.body.inputs.len()).rev() {
        let input = &operator.body.inputs[index];
        let facts = graph.facts(input.class);
        let keeps_rows = match input.role {
            Role::Inner => facts.min_rows > 0 && (as_set || facts.at_most(1)),
            Role::Left => as_set || graph.matches_once(input),
            Role::Mark => true,
        };
        if !keeps_rows {
            continue;
        }
        let mut input = operator.body.inputs.remove(index);
        if !operator.terms().any(|term| graph.terms.mentions(term, input.label)) {
            changed = true;
            continue;
        }
        if input.role == Role::Left && operator.columns_read(&graph.terms, &input).is_empty() {
            input.role = Role::Mark;
            changed = true;
        }
        operator.body.inputs.insert(index, input);
    }
    changed
}
