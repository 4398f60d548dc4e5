//! Semi joins and set semantics: when a join only asks whether a row exists.

use crate::egraph::canon::{Canon, Seal};
use crate::egraph::graph::Graph;
use crate::egraph::ir::{
    Body, Grouping, Head, Input, Kind, Label, Operator, Relation, Role, Term, Terms,
};
use crate::egraph::solver::{Reading, Solver, Truths};
use crate::plan::Op;

/// Steps that compare all pairs of inputs make no block wider than this.
const WIDEST: usize = 24;

pub(super) fn convert_semi_joins(
    canon: &mut Canon,
    solver: &mut Solver,
    operator: &mut Operator,
    as_set: bool,
) -> bool {
    if canon.job.strategy.seeks_semi_joins
        && (0..operator.body.inputs.len())
            .any(|index| dissolve_distinct(canon, operator, index, as_set))
    {
        return true;
    }
    let mut changed = false;
    for index in 0..operator.body.inputs.len() {
        let input = operator.body.inputs[index].clone();
        if input.role != Role::Mark || input.on.iter().any(|&term| canon.terms.is_pinned(term)) {
            continue;
        }
        let flag = canon.terms.flag(input.label);
        if solver.domain(flag).truths() != Truths::TRUE {
            continue;
        }
        if (as_set && width_with(canon, operator, &input) <= WIDEST) || canon.matches_once(&input) {
            operator.make_inner(canon.terms, index);
            changed = true;
        } else if canon.job.strategy.seeks_semi_joins && !changed {
            changed = state_match(canon, solver, operator, &input)
                || hoist_determined(canon, operator, index);
        }
    }
    changed
}

/// The number of inputs that a block has once one of them is merged into it.
fn width_with(graph: &Graph, operator: &Operator, input: &Input) -> usize {
    let merged =
        graph.definition(input.class).map_or(0, |id| graph.member(id).operator.body.inputs.len());
    operator.body.inputs.len() + merged
}

/// Writes what a match that must exist implies of the outer row.
fn state_match(graph: &Graph, solver: &mut Solver, operator: &mut Operator, input: &Input) -> bool {
    let mut outer = Vec::new();
    input.on.iter().for_each(|&term| graph.terms.variables(term, &mut outer));
    outer.retain(|&term| graph.terms.label(term) != Some(input.label));
    let is_parameter = |term: Term| matches!(graph.terms.kind(term), Kind::Placeholder(_));
    outer.extend(graph.terms.parts(input.on.iter().copied(), |_| true, is_parameter));
    let before: Vec<_> = outer.iter().map(|&term| solver.domain(term)).collect();
    let mut equalities = Vec::new();
    let apart: Vec<Term> = outer.iter().map(|&term| solver.rep(term)).collect();
    let after = solver.supposing(|solver| {
        (solver.see(graph, input) && solver.assume_all(&input.on)).then_some(())?;
        for (index, &term) in outer.iter().enumerate() {
            let equal = (0..index).find(|&other| {
                apart[other] != apart[index] && solver.rep(outer[other]) == solver.rep(term)
            });
            equalities.extend(equal.map(|other| graph.terms.test(Op::Eq, [outer[other], term])));
        }
        Some(outer.iter().map(|&term| solver.domain(term)).collect::<Vec<_>>())
    });
    let Some(after) = after else {
        operator.body.filter.push(Term::FALSE);
        return true;
    };
    let length = operator.body.filter.len();
    operator.body.filter.append(&mut equalities);
    for ((term, before), after) in outer.into_iter().zip(before).zip(after) {
        if after != before && !after.null {
            operator.body.filter.extend(solver.describe(term, &after));
        }
    }
    operator.body.filter.len() > length
}

/// Of a join that must have a match, the inputs that the outer row determines are plain joins.
fn hoist_determined(canon: &mut Canon, operator: &mut Operator, index: usize) -> bool {
    let input = operator.body.inputs[index].clone();
    let Some(mut body) = canon.matches_of(&input) else { return false };
    let determined = canon.agreement(&body, &[]).rows;
    let hoisted: Vec<Input> = body
        .inputs
        .extract_if(.., |inner| {
            inner.role == Role::Inner && inner.args.is_empty() && determined.contains(&inner.label)
        })
        .collect();
    if hoisted.is_empty() {
        return false;
    }
    operator.body.inputs.extend(hoisted);
    // The flag may only have been implied, and must now tie the hoisted inputs to the row.
    operator.body.filter.push(canon.terms.flag(input.label));
    let (rest, _) = canon.seal(Relation { body, columns: Vec::new() }, Seal::Set);
    operator.body.inputs[index].on.clear();
    operator.swap_input(canon.terms, index, rest, &[]);
    true
}

/// Reads a DISTINCT's own input instead, where duplicates do not count or as a semi join.
fn dissolve_distinct(
    canon: &mut Canon,
    operator: &mut Operator,
    index: usize,
    as_set: bool,
) -> bool {
    let input = operator.body.inputs[index].clone();
    let is_distinct = |other: &Operator| {
        other.head == Head::Aggregate { keys: other.outputs.len(), grouping: Grouping::Keyed }
            && other.outputs.iter().all(|&key| canon.terms.is_identity(key))
            && other.body.inputs.iter().all(|inner| canon.find(inner.class) != input.class)
    };
    let Some(distinct) = canon.operator_where(input.class, is_distinct) else { return false };
    if input.role != Role::Mark && !as_set && !turn_into_mark(canon, operator, index) {
        return false;
    }
    let opened = distinct.instantiate(canon.terms, &input.args);
    canon.replace_input(operator, index, Relation { body: opened.body, columns: opened.outputs });
    true
}

/// Makes a mark of an input with distinct rows if equalities fix all its columns.
fn turn_into_mark(graph: &Graph, operator: &mut Operator, index: usize) -> bool {
    let terms = &graph.terms;
    let input = operator.body.inputs[index].clone();
    let conjuncts =
        if input.role == Role::Inner { operator.body.filter.clone() } else { input.on.clone() };
    let (mut equalities, mut values) = (Vec::new(), Vec::new());
    let own = graph.columns(&input);
    for &column in &own {
        let pinning = conjuncts.iter().find_map(|&term| {
            let (&[a, b], Kind::Call(Op::Eq | Op::IsNotDistinctFrom)) =
                (terms.args(term), terms.kind(term))
            else {
                return None;
            };
            let value = if a == column { b } else { Some(a).filter(|_| b == column)? };
            let is_free = |other: &Input| {
                !terms.mentions(value, other.label)
                    || (other.label != input.label && !operator.depends_on(terms, other, &input))
            };
            let fits = terms.semantics.interchangeable(terms.ty(a), terms.ty(b));
            (fits && operator.body.inputs.iter().all(is_free)).then_some((term, value))
        });
        let Some((equality, value)) = pinning else { return false };
        equalities.push(equality);
        values.push(value);
    }
    let flag = terms.flag(input.label);
    if input.role == Role::Inner {
        operator.body.filter.retain(|term| !equalities.contains(term));
        operator.body.filter.push(flag);
        operator.body.inputs[index].on = equalities;
    } else {
        values.iter_mut().for_each(|value| *value = terms.guarded(flag, *value));
    }
    operator.make_mark(terms, index, &values);
    true
}

pub(super) fn drop_redundant_inputs(
    graph: &Graph,
    solver: &mut Solver,
    operator: &mut Operator,
    as_set: bool,
) -> bool {
    let terms = &graph.terms;
    let count = operator.body.inputs.len().min(WIDEST);
    for (index, other) in
        (0..count).rev().flat_map(|index| (0..count).map(move |other| (index, other)))
    {
        let (input, other) = (&operator.body.inputs[index], &operator.body.inputs[other]);
        if !graph.read_alike(input, other) || other.role == Role::Left {
            continue;
        }
        let (input, other) = (input.clone(), other.clone());
        let columns = graph.columns(&other);
        let follows = |solver: &mut Solver, conjuncts: &[Term]| {
            conjuncts.iter().all(|&term| {
                let moved = terms.substitute(term, input.label, &columns, None);
                !terms.is_pinned(term)
                    && ((moved == term && input.role == Role::Inner)
                        || solver.simplify(moved, Reading::Truth) == Term::TRUE)
            })
        };
        if (input.role, other.role) == (Role::Mark, Role::Inner)
            && graph.job.strategy.seeks_semi_joins
            && !operator.depends_on(terms, &other, &input)
        {
            // If any match makes the outer row a match too, only that row need be tried.
            if graph.afresh(|solver| {
                solver.see(graph, &input)
                    && solver.see(graph, &other)
                    && solver.assume_all(&input.on)
                    && follows(solver, &input.on)
            }) {
                let all = terms.test(Op::And, input.on.clone());
                let own = terms.substitute(all, input.label, &columns, None);
                let flag = terms.test(Op::IsTrue, [own]);
                operator.body.inputs.remove(index);
                operator.replace_input_terms(terms, input.label, &[], Some(flag));
                return true;
            }
        }
        let redundant = match (input.role, other.role) {
            (Role::Mark, Role::Inner) => {
                !operator.depends_on(terms, &other, &input) && follows(solver, &input.on)
            }
            (Role::Mark, _) => {
                let flag = terms.flag(other.label);
                operator.body.filter.contains(&flag)
                    && !operator.depends_on(terms, &other, &input)
                    && solver.supposing(|solver| {
                        solver.see(graph, &other)
                            && solver.assume_all(&other.on)
                            && follows(solver, &input.on)
                    })
            }
            (Role::Inner, Role::Inner) if as_set => {
                !operator.body.inputs.iter().any(|dependent| dependent.reads(terms, input.label))
                    && follows(solver, &operator.body.filter)
                    && Body::of(input.clone())
                        .variables_of(terms, operator.head_terms())
                        .into_iter()
                        .all(|column| {
                            let moved = terms.substitute(column, input.label, &columns, None);
                            solver.rep(moved) == solver.rep(column)
                        })
            }
            _ => false,
        };
        if redundant {
            operator.body.inputs.remove(index);
            operator.replace_input_terms(terms, input.label, &columns, Some(Term::TRUE));
            return true;
        }
    }
    false
}

/// Takes conditions on the outer row out of a mark, and splits one whose ON has an OR.
pub(super) fn split_marks(canon: &mut Canon, operator: &mut Operator) -> bool {
    let terms = canon.terms;
    for index in 0..operator.body.inputs.len() {
        let input = operator.body.inputs[index].clone();
        if input.role != Role::Mark {
            continue;
        }
        let (inner, outer): (Vec<Term>, Vec<Term>) =
            input.on.iter().partition(|&&term| terms.mentions(term, input.label));
        let splits = |&term: &Term| {
            terms.is(term, Op::Or)
                && terms.args(term).len() <= 4
                && (!terms.is_over(term, &[input.label])
                    || terms.args(term).iter().any(|&arg| terms.is(arg, Op::IsNull)))
        };
        let or = inner.iter().position(splits).filter(|_| operator.body.inputs.len() < WIDEST);
        if outer.is_empty() && or.is_none() {
            if split_product(canon, operator, index) {
                return true;
            }
            continue;
        }
        operator.body.inputs.remove(index);
        let mut flags = Vec::new();
        for operand in or.map_or(vec![Term::TRUE], |or| terms.args(inner[or]).to_vec()) {
            let mut part = canon.input(input.class, input.args.clone());
            let columns = canon.columns(&part);
            let kept = inner
                .iter()
                .enumerate()
                .filter(|(position, _)| Some(*position) != or)
                .map(|(_, &term)| term);
            part.on = kept
                .chain(or.map(|_| operand))
                .map(|term| terms.substitute(term, input.label, &columns, None))
                .collect();
            flags.push(terms.flag(part.label));
            operator.body.inputs.push(Input { role: Role::Mark, ..part });
        }
        let any = terms.test(Op::Or, flags);
        let flag = terms.all_hold(outer.into_iter().chain([any]));
        operator.replace_input_terms(terms, input.label, &[], Some(flag));
        return true;
    }
    false
}

/// Where a column equals one of the outer row, the other conditions read that one instead, so that
/// the equality no longer ties inputs together.
fn read_from_outer_row(terms: &Terms, body: &mut Body) {
    for index in 0..body.filter.len() {
        let equality = body.filter[index];
        let (Kind::Call(Op::Eq | Op::IsNotDistinctFrom), &[a, b]) =
            (terms.kind(equality), terms.args(equality))
        else {
            continue;
        };
        let role = |term: Term| Some(body.input(terms.label(term)?)?.role);
        let (own, outer) = match (role(a), role(b)) {
            (Some(Role::Inner), None) => (a, b),
            (None, Some(Role::Inner)) => (b, a),
            _ => continue,
        };
        if terms.can_equate(own, outer) {
            body.terms_mut().for_each(|term| *term = terms.rename(*term, &[own], &[outer]));
            body.filter[index] = equality;
        }
    }
}

/// A product has a match if each of its unconnected parts has.
fn split_product(canon: &mut Canon, operator: &mut Operator, index: usize) -> bool {
    let terms = canon.terms;
    let input = operator.body.inputs[index].clone();
    let Some(member) = canon.definition(input.class) else { return false };
    let Relation { mut body, columns } = canon.open(&input, member);
    body.filter
        .extend(input.on.iter().map(|&term| terms.substitute(term, input.label, &columns, None)));
    // With only marks it has at most one row, so they can be the outer block's.
    if !body.inputs.is_empty() && body.inputs.iter().all(|inner| inner.role == Role::Mark) {
        let flag = terms.all_hold(body.filter);
        operator.body.inputs.splice(index..=index, body.inputs);
        operator.replace_input_terms(terms, input.label, &[], Some(flag));
        return true;
    }
    if body.inputs.len() > 1 {
        read_from_outer_row(terms, &mut body);
    }
    let Some(first) = body.inputs.first() else { return false };
    let mut part = vec![first.label];
    let reads =
        |term: Term, labels: &[Label]| labels.iter().any(|&label| terms.mentions(term, label));
    while let Some(next) =
        body.inputs.iter().filter(|other| !part.contains(&other.label)).find(|other| {
            let own = |owner: &Input, labels: &[Label]| {
                owner.on.iter().chain(&owner.args).any(|&term| reads(term, labels))
            };
            body.filter.iter().any(|&term| reads(term, &part) && reads(term, &[other.label]))
                || own(other, &part)
                || body
                    .inputs
                    .iter()
                    .any(|owner| part.contains(&owner.label) && own(owner, &[other.label]))
        })
    {
        part.push(next.label);
    }
    if part.len() == body.inputs.len() {
        return false;
    }
    let inputs = body.inputs.extract_if(.., |other| part.contains(&other.label)).collect();
    let filter = body.filter.extract_if(.., |term| reads(*term, &part)).collect();
    operator.body.inputs.remove(index);
    let flags = [Body { inputs, filter }, body].map(|body| {
        let (part, _) = canon.seal(Relation { body, columns: Vec::new() }, Seal::Set);
        let flag = terms.flag(part.label);
        operator.body.inputs.push(Input { role: Role::Mark, ..part });
        flag
    });
    let both = terms.test(Op::And, flags);
    operator.replace_input_terms(terms, input.label, &[], Some(both));
    true
}
