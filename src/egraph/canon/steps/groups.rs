//! A table that is joined with its own groups: each row's group exists, the row lies between that
//! group's least and greatest values, and some row has each of those.

use crate::egraph::graph::Graph;
use crate::egraph::ir::{Body, Head, Input, Kind, Operator, Role, Term};
use crate::egraph::solver::{Order, Reading, Solver, Truths};
use crate::plan::{AggFunc, Op};

pub(super) fn use_own_groups(
    graph: &Graph,
    solver: &mut Solver,
    operator: &mut Operator,
    as_set: bool,
) -> bool {
    for index in 0..operator.body.inputs.len() {
        let input = operator.body.inputs[index].clone();
        let reads_one = |other: &Operator| {
            other.head.is_keyed()
                && matches!(&other.body.inputs[..], [only] if only.role == Role::Inner && only.args.is_empty())
        };
        let Some(groups) =
            graph.operator_where(input.class, reads_one).filter(|_| input.args.is_empty())
        else {
            continue;
        };
        let class = graph.find(groups.body.inputs[0].class);
        for (position, row) in operator.body.inputs.clone().iter().enumerate() {
            let changed = row.class == class
                && match (input.role, row.role) {
                    (Role::Left | Role::Mark, Role::Inner) => {
                        find_own_group(graph, operator, index, &groups, row)
                    }
                    (Role::Inner, Role::Inner | Role::Mark) => {
                        (row.role == Role::Inner
                            && compare_with_own_group(graph, operator, &input, &groups, row))
                            || drop_extreme_row(
                                graph, solver, operator, position, &input, &groups, as_set,
                            )
                    }
                    _ => false,
                };
            if changed {
                return true;
            }
        }
    }
    false
}

/// What the groups' filter and outputs are for one row of their table.
fn for_row(graph: &Graph, groups: &Operator, row: &Input) -> [Vec<Term>; 2] {
    let (label, own) = (groups.body.inputs[0].label, graph.columns(row));
    [&groups.body.filter, &groups.outputs].map(|list| graph.terms.substitute_all(list, label, &own))
}

fn all_true(solver: &mut Solver, list: &[Term]) -> bool {
    list.iter().all(|&term| solver.simplify(term, Reading::Truth) == Term::TRUE)
}

/// A left join or mark that finds the row's own group is an inner join.
fn find_own_group(
    graph: &Graph,
    operator: &mut Operator,
    index: usize,
    groups: &Operator,
    row: &Input,
) -> bool {
    let terms = &graph.terms;
    let input = operator.body.inputs[index].clone();
    let Head::Aggregate { keys, .. } = groups.head else { return false };
    let [filter, values] = for_row(graph, groups, row);
    let (mut finding, mut own, mut tests) = (Vec::new(), Vec::new(), Vec::new());
    for &term in &input.on {
        let for_row = terms.substitute(term, input.label, &values[..keys], None);
        if terms.mentions(for_row, input.label) {
            tests.push(term);
        } else {
            finding.push(term);
            own.push(for_row);
        }
    }
    let suits_role = match input.role {
        Role::Mark => {
            !tests.is_empty() && graph.matches_once(&Input { on: finding.clone(), ..input })
        }
        _ => tests.is_empty(),
    };
    let certain = suits_role
        && values[..keys].iter().all(|&key| terms.is_identity(key))
        && graph.afresh(|solver| {
            solver.enter_base(graph, &operator.body)
                && all_true(solver, &filter)
                && all_true(solver, &own)
        });
    if certain {
        let flag = terms.all_hold(tests);
        operator.body.inputs[index].on = finding;
        operator.replace_input_terms(terms, input.label, &[], Some(flag));
        operator.make_inner(terms, index);
    }
    certain
}

/// Drops a read of the table that only asks for a row with a group's least or greatest value.
fn drop_extreme_row(
    graph: &Graph,
    solver: &mut Solver,
    operator: &mut Operator,
    position: usize,
    input: &Input,
    groups: &Operator,
    as_set: bool,
) -> bool {
    let terms = &graph.terms;
    let Head::Aggregate { keys, .. } = groups.head else { return false };
    let is_extreme = |call: Term| {
        matches!(terms.kind(call), Kind::Aggregate(AggFunc::Min | AggFunc::Max, _))
            && terms.is_identity(call)
    };
    if !groups.outputs.iter().any(|&call| is_extreme(call)) {
        return false;
    }
    let Some((mut rest, row)) = taken_out(graph, solver, operator, position, input, as_set) else {
        return false;
    };
    let ([filter, values], columns) = (for_row(graph, groups, &row), graph.columns(input));
    let needed = terms.strict_variables(&row.on);
    let found = (keys..values.len()).find(|&call| {
        if !is_extreme(values[call]) || !needed.contains(&columns[call]) {
            return false;
        }
        let mut witness = filter.clone();
        witness.push(terms.test(Op::Eq, [terms.args(values[call])[0], columns[call]]));
        for key in 0..keys {
            witness.push(terms.test(Op::IsNotDistinctFrom, [columns[key], values[key]]));
        }
        graph.afresh(|solver| {
            solver.enter_base(graph, &rest.body)
                && solver.see(graph, &row)
                && witness.iter().all(|&term| {
                    let simplified = solver.simplify(term, Reading::Truth);
                    solver.assume(simplified)
                })
                && all_true(solver, &row.on)
        })
    });
    let Some(call) = found else { return false };
    let flag = terms.test(Op::IsNotNull, [columns[call]]);
    rest.replace_input_terms(terms, row.label, &[], Some(flag));
    *operator = rest;
    true
}

/// A block without one of its inputs, and that input as a mark whose flag the block reads. An
/// inner input must be read only where it equals `other`.
fn taken_out(
    graph: &Graph,
    solver: &mut Solver,
    operator: &Operator,
    position: usize,
    other: &Input,
    as_set: bool,
) -> Option<(Operator, Input)> {
    let terms = &graph.terms;
    let mut rest = operator.clone();
    let mut row = rest.body.inputs.remove(position);
    if row.role == Role::Mark {
        return Some((rest, row));
    }
    let (mut columns, theirs) = (graph.columns(&row), graph.columns(other));
    for column in &mut columns {
        if let Some(&equal) = theirs.iter().find(|&&it| solver.are_equal(it, *column)) {
            row.on.push(terms.test(Op::Eq, [*column, equal]));
            *column = equal;
        }
    }
    rest.replace_input_terms(terms, row.label, &columns, None);
    row.on.extend(rest.body.filter.extract_if(.., |term| terms.mentions(*term, row.label)));
    let is_unread = !rest.terms().any(|term| terms.mentions(term, row.label));
    rest.body.filter.push(terms.flag(row.label));
    (is_unread && (as_set || graph.matches_once(&row))).then_some((rest, row))
}

fn compare_with_own_group(
    graph: &Graph,
    operator: &mut Operator,
    input: &Input,
    groups: &Operator,
    row: &Input,
) -> bool {
    let terms = &graph.terms;
    let Head::Aggregate { keys, .. } = groups.head else { return false };
    let ([filter, values], columns) = (for_row(graph, groups, row), graph.columns(input));
    // Only the comparisons are rewritten, so membership must follow from the other conjuncts.
    for position in 0..operator.body.filter.len() {
        let comparison = operator.body.filter[position];
        let (Kind::Call(op @ (Op::Lt | Op::LtEq | Op::NotEq)), &[a, b]) =
            (terms.kind(comparison), terms.args(comparison))
        else {
            continue;
        };
        let Some(call) = columns.iter().position(|&column| column == a || column == b) else {
            continue;
        };
        let bound = match terms.kind(values[call]) {
            Kind::Aggregate(AggFunc::Max, _) => Order::LESS | Order::EQUAL,
            Kind::Aggregate(AggFunc::Min, _) => Order::GREATER | Order::EQUAL,
            _ => continue,
        };
        let (value, other) = (terms.args(values[call])[0], if columns[call] == a { b } else { a });
        let mut rest: Body = operator.body.clone();
        rest.filter[position] = terms.test(Op::IsNotNull, [other]);
        let same_keys: Vec<Term> = (0..keys)
            .map(|key| terms.test(Op::IsNotDistinctFrom, [columns[key], values[key]]))
            .collect();
        // `<` compares bytes, while MIN and MAX of strings may follow the database's collation.
        let is_member = terms.is_ordered(op, &[a, b])
            && !(op == Op::NotEq && terms.ty(a).is_string())
            && graph.afresh(|solver| {
                solver.enter(graph, &rest)
                    && solver.simplify(value, Reading::Value)
                        == solver.simplify(other, Reading::Value)
                    && all_true(solver, &filter)
                    && same_keys.iter().all(|&same| {
                        solver.domain(same).truths() == Truths::TRUE || all_true(solver, &[same])
                    })
            });
        let (asked, bound) = (Order::of(op), if other == a { bound } else { bound.flipped() });
        let narrowed = match asked & bound {
            _ if !is_member => continue,
            Order::NONE => Term::FALSE,
            both if both == bound => rest.filter[position],
            both if both == asked => continue,
            both => both.op().map_or(comparison, |op| terms.test(op, [a, b])),
        };
        operator.body.filter[position] = narrowed;
        return true;
    }
    false
}
