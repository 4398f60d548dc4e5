//! The canonical form of window calls, for proofs.

use super::sorts::essential_keys_after;
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Args, Body, Head, Kind, Operator, Term, WindowSpec};
use crate::egraph::solver::Solver;
use crate::plan::{AggFunc, DataType, FrameBound, FrameUnits, Op, WindowFunc};

pub(super) fn reduce_window_keys(
    graph: &Graph,
    solver: &mut Solver,
    operator: &mut Operator,
) -> bool {
    if operator.head != Head::Window {
        return false;
    }
    let is_call = |it| graph.terms.is_window(it);
    let calls = graph.terms.parts(operator.outputs.iter().copied(), |it| !is_call(it), is_call);
    let reduced: Vec<Term> =
        calls.iter().map(|&call| reduced_window(graph, solver, &operator.body, call)).collect();
    operator
        .outputs
        .iter_mut()
        .for_each(|term| *term = graph.terms.rename(*term, &calls, &reduced));
    reduced != calls
}

fn reduced_window(graph: &Graph, solver: &mut Solver, body: &Body, call: Term) -> Term {
    let terms = &graph.terms;
    let (Kind::Window(spec), args) = (terms.kind(call), terms.operands(call)) else {
        return call;
    };
    let mut spec = terms.window(spec).clone();
    let (mut own, keys) = args.split_at(spec.arguments + 1);
    if spec.func == WindowFunc::Aggregate(AggFunc::Count)
        && spec.arguments == 1
        && !spec.distinct
        && !solver.can_be_null(own[0])
    {
        (own, spec.arguments) = (&own[1..], 0);
    }
    let (mut partition, mut order) =
        (keys[..spec.partition].to_vec(), keys[spec.partition..].to_vec());
    for index in (0..partition.len()).rev() {
        let key = partition.remove(index);
        if !graph.determines_all(body, &partition, &[key]) {
            partition.insert(index, key);
        }
    }
    // A frame with a distance depends on its keys as they are, and one of groups needs a key.
    let has_distance = [&spec.frame.start, &spec.frame.end]
        .iter()
        .any(|bound| matches!(bound, FrameBound::Preceding(_) | FrameBound::Following(_)));
    if spec.frame.units == FrameUnits::Rows
        || (spec.frame.units == FrameUnits::Range && !has_distance)
    {
        order = essential_keys_after(graph, solver, body, &partition, &order);
    }
    if graph.determines_row(body, &[partition.clone(), terms.sorted_terms(&order)].concat()) {
        // No row has a peer.
        if matches!(spec.func, WindowFunc::Rank | WindowFunc::DenseRank) {
            spec.func = WindowFunc::RowNumber;
        }
        if !has_distance {
            spec.frame.units = FrameUnits::Range;
        }
    }
    spec.partition = partition.len();
    let operands: Args = own.iter().chain(&partition).chain(&order).copied().collect();
    let is_sum = spec.func == WindowFunc::Aggregate(AggFunc::Sum)
        && terms.semantics.by_value
        && terms.ty(call).is_exact();
    let ty = terms.ty(if is_sum { own[0] } else { call });
    let is_exact_average = spec.func == WindowFunc::Aggregate(AggFunc::Avg)
        && ty == DataType::Numeric
        && terms.semantics.by_value;
    let with = |func, ty| {
        let kind = terms.window_kind(WindowSpec { func, ..spec.clone() });
        terms.make(kind, ty, operands.clone())
    };
    if !is_exact_average {
        return with(spec.func, ty);
    }
    let parts = [(AggFunc::Sum, ty), (AggFunc::Count, DataType::BigInt)]
        .map(|(func, ty)| with(WindowFunc::Aggregate(func), ty));
    terms.make(Kind::Call(Op::Divide), ty, parts)
}
