//! Where duplicates do not count, two unions of joins are equal if each row of one is a row of the other.
//!
//! A row is one of the other's if, whichever case holds, some of the rows that it is made of can take
//! the places of the other's inputs. So the order of a self-join's two reads does not matter.

use super::blocks::same_condition;
use super::branches::branches;
use super::{detached, member_for, orders};
use crate::egraph::graph::{Graph, MemberId};
use crate::egraph::ir::{Body, Class, Grouping, Head, Input, Kind, Operator, Role, Term, Terms};
use crate::egraph::solver::Solver;
use crate::plan::{AggFunc, Op};

/// The most ways to find one join's inputs in another that are tried.
const MOST_MAPPINGS: usize = 32;
const MOST_INPUTS: usize = 8;

/// An aggregate that ignores duplicates, as the rows that it reads.
pub(super) struct Tuples {
    is_scalar: bool,
    /// For each column its call, or none for a key.
    calls: Vec<Option<Kind>>,
    /// Each has the keys and the calls' arguments as its outputs.
    branches: Vec<Operator>,
    /// The classes that they join.
    joined: Vec<Class>,
}

pub(super) fn tuples(graph: &Graph, member: MemberId, as_written: bool) -> Vec<Tuples> {
    let is_new = !as_written || member_for(graph, graph.class_of(member), false) != Some(member);
    Vec::from_iter(is_new.then(|| tuples_of(graph, member)).flatten())
}

fn tuples_of(graph: &Graph, member: MemberId) -> Option<Tuples> {
    let (terms, operator) = (&graph.terms, &graph.member(member).operator);
    let is_set = match operator.head {
        Head::Select => graph.determines_row(&operator.body, &operator.outputs),
        _ => !operator.head.has_sets() && operator.ignores_duplicates(terms),
    };
    let operator = is_set.then(|| detached(graph, member))?;
    let column = |&term: &Term| match (terms.kind(term), terms.args(term)) {
        (Kind::Aggregate(AggFunc::User(_), _), _) => None,
        (call @ Kind::Aggregate(..), &[argument]) => Some((Some(call), argument)),
        _ => (!terms.is_aggregate(term)).then_some((None, term)),
    };
    let (calls, outputs) = operator.outputs.iter().map(column).collect::<Option<_>>()?;
    let is_scalar = operator.head.grouping() == Some(&Grouping::Scalar);
    let branches = branches(graph, Operator::new(Head::Select, operator.body, outputs), true)?;
    branches.iter().all(|branch| branch.body.inputs.len() <= MOST_INPUTS).then_some(())?;
    let inputs = branches.iter().flat_map(|branch| &branch.body.inputs);
    let mut joined = Vec::from_iter(inputs.filter(|it| it.role == Role::Inner).map(|it| it.class));
    joined.sort_unstable();
    joined.dedup();
    Some(Tuples { is_scalar, calls, branches, joined })
}

pub(super) fn is_alike(a: &Tuples, b: &Tuples) -> bool {
    let is_plain = |it: &Tuples| matches!(&it.branches[..], [only] if only.body.inputs.len() < 2);
    (a.is_scalar, &a.joined) == (b.is_scalar, &b.joined) && !(is_plain(a) && is_plain(b))
}

/// The position in `b` of each column of `a`, if the two have the same rows.
pub(super) fn compare(graph: &Graph, a: &Tuples, b: &Tuples) -> Option<Vec<usize>> {
    orders(a.calls.len()).into_iter().find(|order| {
        let reordered = |branch: &Operator| Operator {
            outputs: order.iter().map(|&at| branch.outputs[at]).collect(),
            ..branch.clone()
        };
        order.iter().map(|&at| &b.calls[at]).eq(&a.calls) && {
            let theirs = Vec::from_iter(b.branches.iter().map(reordered));
            [(&a.branches, &theirs), (&theirs, &a.branches)]
                .into_iter()
                .all(|(own, others)| own.iter().all(|branch| is_among(graph, branch, others)))
        }
    })
}

/// Whether each row of a select is a row of one of the others.
fn is_among(graph: &Graph, select: &Operator, others: &[Operator]) -> bool {
    let terms = &graph.terms;
    // Which of two rows has the lesser value may decide which takes which place.
    let differs = |&test: &Term| {
        terms.is(test, Op::NotEq)
            && terms.is_ordered(Op::Lt, terms.args(test))
            && terms.args(test).iter().all(|&arg| terms.is_variable(arg))
    };
    if let Some(at) = select.body.filter.iter().position(differs) {
        return [Op::Lt, Op::Gt].into_iter().all(|op| {
            let mut case = select.clone();
            case.body.filter[at] = terms.test(op, terms.operands(case.body.filter[at]));
            !terms.meter.is_spent() && is_among(graph, &case, others)
        });
    }
    graph.afresh(|solver| {
        if !solver.enter(graph, &select.body) {
            return true;
        }
        let mut found = Vec::new();
        for other in others {
            map_onto(graph, solver, other.clone(), &select.body, &mut found, &mut {
                MOST_MAPPINGS
            });
        }
        let mut gives_row = |other: Operator| {
            let pairs = select.outputs.iter().zip(other.outputs).filter(|(a, b)| *a != b);
            let mut conjuncts = other.body.filter;
            for (&a, b) in pairs {
                match terms.semantics.interchangeable(terms.ty(a), terms.ty(b)) {
                    _ if solver.always_equal(a, b) => {}
                    true => conjuncts.push(terms.test(Op::IsNotDistinctFrom, [a, b])),
                    false => return Term::FALSE,
                }
            }
            terms.test(Op::And, conjuncts)
        };
        let any = terms.test(Op::Or, Vec::from_iter(found.into_iter().map(&mut gives_row)));
        let untrue = solver.not_true(any);
        let conjuncts = select.body.filter.iter().copied().chain([untrue]).collect();
        !solver.is_possible(with_definitions(terms, conjuncts))
    })
}

/// A conjunction, in which arithmetic that one conjunct equates with a variable takes its place in the others.
fn with_definitions(terms: &Terms, mut conjuncts: Vec<Term>) -> Term {
    for at in 0..conjuncts.len() {
        let equality = conjuncts[at];
        let (true, &[a, b]) = (terms.is(equality, Op::Eq), terms.args(equality)) else { continue };
        let defines = |&(name, value): &(Term, Term)| {
            terms.is_variable(name)
                && terms.is(value, Op::Add)
                && terms.semantics.interchangeable(terms.ty(name), terms.ty(value))
                && terms.all_variables(value, |it| it != name)
        };
        if let Some((name, value)) = [(a, b), (b, a)].into_iter().find(defines) {
            conjuncts.iter_mut().for_each(|term| *term = terms.rename(*term, &[name], &[value]));
            conjuncts[at] = equality;
        }
    }
    terms.test(Op::And, conjuncts)
}

/// Collects the ways to read each input of a select from the row of `body`, as selects without inputs.
fn map_onto(
    graph: &Graph,
    solver: &mut Solver,
    select: Operator,
    body: &Body,
    found: &mut Vec<Operator>,
    left: &mut usize,
) {
    let (terms, inputs) = (&graph.terms, &select.body.inputs);
    let is_ready = |input: &Input| {
        inputs.iter().all(|it| it.label == input.label || !input.reads(terms, it.label))
    };
    let Some(index) = inputs.iter().position(is_ready) else {
        *left = left.saturating_sub(1);
        return found.extend(inputs.is_empty().then(|| select.clone()));
    };
    let input = &inputs[index];
    for other in &body.inputs {
        if *left == 0
            || terms.meter.is_spent()
            || (other.class, other.role) != (input.class, input.role)
        {
            continue;
        }
        let columns = graph.columns(other);
        let on = terms.substitute_all(&input.on, input.label, &columns);
        // What the row says of a left input's columns is not true of the rows that it might match.
        let same_on = match input.role {
            Role::Left => graph.afresh(|solver| same_condition(solver, &on, &other.on)),
            _ => same_condition(solver, &on, &other.on),
        };
        if same_on && input.args.iter().zip(&other.args).all(|(&a, &b)| solver.always_equal(a, b)) {
            let mut rest = select.clone();
            rest.body.inputs.remove(index);
            rest.replace_input_terms(terms, input.label, &columns, Some(terms.flag(other.label)));
            map_onto(graph, solver, rest, body, found, left);
        }
    }
}
