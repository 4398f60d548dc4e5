//! Derives the facts of an operator from those of its inputs.

use std::rc::Rc;

use super::analysis::Stored;
use super::{Graph, Opaque};
use crate::egraph::ir::{
    Bits, Body, Facts, Grouping, Head, Kind, Label, MOST_PREDICATES, Operator, Role, Term,
    ValueSet, least,
};
use crate::egraph::solver::{Domain, Reading, Solver};
use crate::plan::{AggFunc, DataType, FrameUnits, Op, SetKind, Value, WindowFunc};

impl Graph {
    /// The least (0 or 1) and greatest number of rows of a body.
    pub fn row_bounds(&self, body: &Body) -> (u64, Option<u64>) {
        if self.is_empty_body(body) {
            return (0, Some(0));
        }
        let (mut least, mut most) = (u64::from(body.filter.is_empty()), Some(1u64));
        for input in body.inputs.iter().filter(|input| input.role != Role::Mark) {
            let facts = self.facts(input.class);
            if input.role == Role::Inner {
                least = least.min(facts.min_rows);
            }
            most = most.zip(facts.max_rows).and_then(|(a, b)| a.checked_mul(b.max(1)));
        }
        if most != Some(1) && self.determines_row(body, &[]) {
            most = Some(1);
        }
        (least, most)
    }

    pub fn is_empty_body(&self, body: &Body) -> bool {
        body.inputs
            .iter()
            .any(|input| input.role == Role::Inner && self.facts(input.class).at_most(0))
    }
}

/// The facts that follow from one operator and the facts of its inputs.
pub(super) fn derive(graph: &Graph, operator: &Operator) -> Facts {
    let solver = &mut graph.solver();
    let stored = |ty| graph.terms.semantics.stored(ty);
    match &operator.head {
        Head::Scan(table) => {
            let Stored { table, checks } = &graph.tables[*table as usize];
            let mut facts = Facts::unknown(table.columns.iter().map(|it| stored(it.ty)).collect());
            facts.not_null = table.columns.iter().map(|column| !column.nullable).collect();
            if !checks.is_empty() {
                facts.predicates = checked(solver, &facts, checks);
            }
            facts
        }
        Head::Opaque(index) => {
            let Opaque { rel, promises, .. } = &graph.opaques[*index as usize];
            let mut facts = Facts::unknown(rel.output().iter().map(|it| stored(it.ty)).collect());
            promises.not_null.iter().for_each(|at| facts.not_null[*at] = true);
            Facts { max_rows: promises.max_rows, ..facts }
        }
        Head::Values { rows: 0 } => Facts { max_rows: Some(0), ..Facts::unknown(Vec::new()) },
        Head::Values { .. } | Head::Set { .. } => branch_facts(graph, operator),
        Head::FullJoin => {
            let types = operator.outputs.iter().map(|&term| graph.terms.ty(term)).collect();
            let sides = operator.body.inputs.iter().map(|input| graph.facts(input.class).min_rows);
            Facts { min_rows: sides.max().unwrap_or(0), ..Facts::unknown(types) }
        }
        _ => block_facts(graph, solver, operator),
    }
}

/// What is true of a table's rows, given that its CHECKs are not false.
fn checked(solver: &mut Solver, table: &Facts, checks: &[Term]) -> Vec<Term> {
    let terms = solver.terms;
    solver.reveal(Label::SELF, Rc::new(table.clone()), false);
    let conjuncts = checks.iter().flat_map(|&check| {
        let holds = solver.not_true(terms.test(Op::Not, [check]));
        terms.split(Op::And, solver.simplify(holds, Reading::Truth))
    });
    conjuncts.filter(|&term| !terms.has(term, Bits::FALLIBLE)).collect()
}

/// What is known of `outputs` in the present scope, as facts of the relation that they make.
fn known_of(solver: &mut Solver, outputs: &[Term], related: usize) -> (Vec<Domain>, Vec<Term>) {
    let terms = solver.terms;
    let domains: Vec<Domain> = outputs.iter().map(|&term| solver.domain(term)).collect();
    let mut predicates = Vec::new();
    let mut columns = rustc_hash::FxHashMap::default();
    for (index, &output) in outputs[..related].iter().enumerate() {
        let column = terms.column(Label::SELF, index, terms.ty(output));
        let first = *columns.entry(solver.rep(output)).or_insert(column);
        if first != column && !domains[index].null && terms.value(output).is_none() {
            predicates.push(terms.test(Op::Eq, [first, column]));
        }
    }
    let params = solver.linked().filter(|&term| matches!(terms.kind(term), Kind::Param(_)));
    for param in params.collect::<Vec<_>>() {
        predicates.extend(
            columns.get(&solver.rep(param)).map(|&column| terms.test(Op::Eq, [column, param])),
        );
    }
    for condition in solver.known.conditions.clone() {
        if terms.has(condition, Bits::SUBQUERY)
            || terms.size(condition) > 400
            || terms.is_pinned(condition)
        {
            continue;
        }
        let mut closed = true;
        let renamed = terms.replace(condition, &mut |term| {
            // Equal keys that are not identical may differ in what a function makes of them.
            let column = columns.get(&solver.rep(term)).filter(|_| terms.has(term, Bits::VARIABLE));
            closed &= column.is_some() || terms.label(term).is_none();
            column.copied()
        });
        if closed && !predicates.contains(&renamed) {
            predicates.push(renamed);
        }
    }
    (domains, predicates)
}

fn facts_from(
    solver: &mut Solver,
    types: Vec<DataType>,
    domains: &[Domain],
    others: Vec<Term>,
) -> Facts {
    let mut facts = Facts::unknown(types);
    for (index, domain) in domains.iter().enumerate() {
        facts.not_null[index] = !domain.null;
        if !domain.clone().or_null(true).is_anything() {
            let column = solver.terms.column(Label::SELF, index, facts.types[index]);
            facts.predicates.extend(solver.describe(column, domain));
        }
    }
    facts.predicates.extend(others);
    facts.predicates.truncate(MOST_PREDICATES);
    facts
}

fn block_facts(graph: &Graph, solver: &mut Solver, operator: &Operator) -> Facts {
    let terms = &graph.terms;
    let outputs = &operator.outputs;
    let types = outputs.iter().map(|&term| terms.ty(term)).collect();
    if !solver.enter(graph, &operator.body) {
        solver.reset();
    }
    let (mut min_rows, mut max_rows) = graph.row_bounds(&operator.body);
    let related = match &operator.head {
        Head::Aggregate { keys, grouping: Grouping::Keyed } => *keys,
        Head::Aggregate { .. } => 0,
        _ => outputs.len(),
    };
    solver.known.grouped = operator.head.is_keyed();
    let (mut domains, mut predicates) = known_of(solver, outputs, related);
    match &operator.head {
        Head::Aggregate { grouping: Grouping::Scalar, .. } => {
            (min_rows, max_rows) = (1, Some(1));
            predicates = null_without_rows(solver, outputs);
        }
        Head::Aggregate { keys: 0, grouping: Grouping::Keyed } => max_rows = Some(1),
        Head::Aggregate { keys, grouping: Grouping::Sets(sets) } => {
            for key in (0..*keys).filter(|key| !sets.iter().all(|set| set.contains(key))) {
                domains[key].null = true;
            }
            max_rows = None;
            predicates.clear();
        }
        Head::Window => {
            // No row's number or rank exceeds the number of rows.
            let most = max_rows
                .and_then(|rows| i64::try_from(rows).ok())
                .map(|rows| ValueSet::comparing(Op::LtEq, Value::integer(rows)));
            for (domain, &output) in domains.iter_mut().zip(outputs) {
                if let (Kind::Window(spec), Some(most)) = (terms.kind(output), &most)
                    && matches!(
                        terms.window(spec).func,
                        WindowFunc::RowNumber | WindowFunc::Rank | WindowFunc::DenseRank
                    )
                {
                    *domain = domain.both(&Domain::within(most.clone().into(), false));
                }
            }
        }
        Head::Limit { offset, fetch } => {
            let count = |term: &Option<Term>| {
                u64::try_from(terms.value((*term)?).and_then(Value::as_integer)?).ok()
            };
            if offset.is_some() || (fetch.is_some() && count(fetch).is_none_or(|rows| rows == 0)) {
                min_rows = 0;
            }
            max_rows = least(
                max_rows.map(|rows| rows.saturating_sub(count(offset).unwrap_or(0))),
                count(fetch),
            );
        }
        _ => {}
    }
    Facts { min_rows, max_rows, ..facts_from(solver, types, &domains, predicates) }
}

/// If a sum of values that are never NULL is NULL there was no row, and the other sums are NULL too.
fn null_without_rows(solver: &mut Solver, calls: &[Term]) -> Vec<Term> {
    let terms = solver.terms;
    let is_sum = |index: &usize| terms.kind(calls[*index]) == Kind::Aggregate(AggFunc::Sum, false);
    let sums = (0..calls.len()).filter(is_sum).filter(|_| solver.job.strategy.one_spelling);
    let (nullable, mut total): (Vec<usize>, Vec<usize>) =
        sums.partition(|&index| solver.can_be_null(terms.args(calls[index])[0]));
    total.sort_by_key(|&index| terms.value(terms.args(calls[index])[0]).is_none());
    let Some((&rows, others)) = total.split_first() else { return Vec::new() };
    let implied = |(null, also_null): (usize, usize)| {
        let tests = [(Op::IsNotNull, null), (Op::IsNull, also_null)].map(|(op, index)| {
            let column = terms.column(Label::SELF, index, terms.ty(calls[index]));
            terms.test(op, [column])
        });
        terms.test(Op::Or, tests)
    };
    let forward = nullable.iter().chain(others).map(|&index| (rows, index));
    forward.chain(others.iter().map(|&index| (index, rows))).map(implied).collect()
}

/// The facts of `Values` and of set operations: what all rows, or the kept ones, agree on.
fn branch_facts(graph: &Graph, operator: &Operator) -> Facts {
    let semantics = graph.terms.semantics;
    let (mut types, mut branches): (Vec<DataType>, Vec<_>) = (Vec::new(), Vec::new());
    for (index, row) in operator.rows().enumerate() {
        types.resize(row.len(), DataType::Null);
        types
            .iter_mut()
            .zip(row)
            .for_each(|(ty, &term)| *ty = semantics.join(*ty, graph.terms.ty(term)));
        let input = operator.body.inputs.get(index);
        let bounds = input.map_or((1, Some(1)), |input| {
            (graph.facts(input.class).min_rows, graph.facts(input.class).max_rows)
        });
        let (domains, predicates) = graph.afresh(|solver| {
            input.map(|input| solver.see(graph, input));
            known_of(solver, row, row.len())
        });
        branches.push((domains, predicates, bounds));
    }
    let kind = match operator.head {
        Head::Set { kind, .. } => kind,
        _ => SetKind::Union,
    };
    if kind != SetKind::Union {
        let most = if kind == SetKind::Intersect {
            branches.iter().filter_map(|branch| branch.2.1).min()
        } else {
            branches[0].2.1
        };
        branches.truncate(1);
        branches[0].2 = (0, most);
    }
    let column =
        |index: usize| branches.iter().map(|branch| branch.0[index].clone()).collect::<Vec<_>>();
    let domains: Vec<Domain> =
        (0..types.len()).map(|index| Domain::either(&column(index))).collect();
    let mut common = branches[0].1.clone();
    common.retain(|predicate| branches[1..].iter().all(|branch| branch.1.contains(predicate)));
    Facts {
        min_rows: branches.iter().map(|branch| branch.2.0).max().unwrap_or(0),
        max_rows: branches.iter().try_fold(0u64, |sum, branch| sum.checked_add(branch.2.1?)),
        ..facts_from(&mut graph.solver(), types, &domains, common)
    }
}

/// The ways in which running an operator twice may give two results.
pub(crate) fn hazards(graph: &Graph, operator: &Operator) -> Bits {
    let terms = &graph.terms;
    let ties = match &operator.head {
        Head::Opaque(index) if graph.opaques[*index as usize].picks_ties => {
            return Bits::FALLIBLE | Bits::TIES;
        }
        Head::Opaque(_) => return Bits::FALLIBLE,
        Head::Limit { .. } => {
            let keys = terms.sorted_terms(&operator.order);
            !graph.determines_all(&operator.body, &keys, &operator.outputs)
        }
        Head::Window => {
            operator.outputs.iter().any(|&call| window_has_ties(graph, &operator.body, call))
        }
        Head::Aggregate { .. } => operator.outputs.iter().any(|&call| {
            let call = if terms.kind(call) == Kind::Filtered { terms.args(call)[0] } else { call };
            matches!(terms.kind(call), Kind::Aggregate(func, _) if func.may_see_order())
        }),
        _ => false,
    };
    if ties { Bits::TIES } else { Bits::NONE }
}

fn window_has_ties(graph: &Graph, body: &Body, call: Term) -> bool {
    let terms = &graph.terms;
    let Kind::Window(spec) = terms.kind(call) else { return false };
    let spec = terms.window(spec);
    let by_peers = match spec.func {
        WindowFunc::Rank
        | WindowFunc::DenseRank
        | WindowFunc::PercentRank
        | WindowFunc::CumeDist => true,
        WindowFunc::Aggregate(func) if func.may_see_order() => false,
        WindowFunc::Aggregate(_) => {
            let whole = [&spec.frame.start, &spec.frame.end]
                .iter()
                .all(|bound| **bound == crate::plan::FrameBound::Unbounded);
            whole || spec.frame.units != FrameUnits::Rows
        }
        _ => false,
    };
    !by_peers
        && !graph.determines_row(body, &terms.sorted_terms(&terms.args(call)[spec.arguments + 1..]))
}
