//! Turns subquery expressions into inputs of their block.

use crate::egraph::canon::{Canon, Seal};
use crate::egraph::ir::{
    Args, Bits, Body, Grouping, Head, Input, Kind, Operator, Role, Term, can_fail,
};
use crate::egraph::solver::Solver;
use crate::plan::{AggFunc, DataType, Op, SubqueryKind};
use crate::tree::grow;

/// Where a term stands.
#[derive(Clone, Copy)]
enum Place<'a> {
    Head,
    Filter,
    On(&'a Input),
}

pub(super) fn lift_subqueries(
    canon: &mut Canon,
    solver: &mut Solver,
    operator: &mut Operator,
) -> bool {
    if !operator.terms().any(|term| canon.terms.has(term, Bits::SUBQUERY)) {
        return false;
    }
    let mut lifted: Vec<Input> = Vec::new();
    for conjunct in &mut operator.body.filter {
        *conjunct = lift(canon, solver, *conjunct, true, Place::Filter, &mut lifted);
    }
    for term in operator.outputs.iter_mut().chain(&mut operator.order) {
        *term = lift(canon, solver, *term, false, Place::Head, &mut lifted);
    }
    // What the filter says of a row does not hold yet in an ON.
    let solver = &mut solver.fresh();
    for input in &mut operator.body.inputs {
        let owner = input.clone();
        for term in &mut input.on {
            *term = lift(canon, solver, *term, true, Place::On(&owner), &mut lifted);
        }
    }
    let changed = !lifted.is_empty();
    operator.body.inputs.append(&mut lifted);
    changed
}

/// `truth` says that only TRUE matters.
fn lift(
    canon: &mut Canon,
    solver: &mut Solver,
    term: Term,
    truth: bool,
    place: Place,
    lifted: &mut Vec<Input>,
) -> Term {
    let terms = canon.terms;
    if !terms.has(term, Bits::SUBQUERY) {
        return term;
    }
    let kind = terms.kind(term);
    // As a test of the new input, it could run on rows that the block's own rows never reach.
    if terms.is_pinned(term)
        && !matches!(place, Place::Head)
        && can_fail(terms, kind, terms.ty(term), terms.args(term))
    {
        return term;
    }
    let below =
        kind == Kind::Call(Op::IsTrue) || (truth && matches!(kind, Kind::Call(Op::And | Op::Or)));
    let args: Args = terms
        .operands(term)
        .iter()
        .map(|&arg| grow(|| lift(canon, solver, arg, below, place, lifted)))
        .collect();
    let term = terms.with_args(term, args.clone());
    let Kind::Subquery(kind, class, operands) = kind else { return term };
    if terms.is_pinned(term)
        || matches!(place, Place::On(owner) if terms.mentions(term, owner.label))
    {
        return term;
    }
    let (operands, args) = args.split_at(operands as usize);
    let mut input = canon.input(class, args.to_vec());
    let columns = canon.columns(&input);
    let (role, value) = match kind {
        SubqueryKind::Scalar if canon.facts(class).at_most(1) => (Role::Left, columns[0]),
        SubqueryKind::Scalar => {
            let call = terms.make(
                Kind::Aggregate(AggFunc::SingleValue, false),
                terms.ty(columns[0]),
                [columns[0]],
            );
            let head = Head::Aggregate { keys: 0, grouping: Grouping::Scalar };
            let single = canon.build(Operator::new(head, Body::of(input), vec![call]));
            let (single, columns) = canon.seal(single, Seal::Columns);
            input = single;
            (Role::Inner, columns[0])
        }
        SubqueryKind::Exists => (Role::Mark, terms.flag(input.label)),
        SubqueryKind::Any(op) => {
            input.on =
                operands.iter().zip(&columns).map(|(&a, &b)| terms.test(op, [a, b])).collect();
            let mut value = terms.flag(input.label);
            let never_null = canon.facts(class).not_null.iter().all(|&not_null| not_null)
                && operands.iter().all(|&term| !solver.can_be_null(term));
            if !truth && !never_null {
                if !canon.job.strategy.spells_out {
                    return term;
                }
                // Without a match it is NULL if some comparison is.
                let mut unknown = canon.input(class, args.to_vec());
                let others = canon.columns(&unknown);
                let all = terms.test(Op::And, input.on.clone());
                let all = terms.substitute(all, input.label, &others, None);
                (unknown.role, unknown.on) = (Role::Mark, vec![terms.test(Op::IsNull, [all])]);
                let maybe = [terms.flag(unknown.label), terms.null(DataType::Boolean)];
                let maybe = terms.test(Op::And, maybe);
                value = terms.test(Op::Or, [value, maybe]);
                lifted.push(unknown);
            }
            (Role::Mark, value)
        }
    };
    lifted.push(Input { role, ..input });
    value
}
