//! Helpers about sort keys and window calls.

use crate::egraph::canon::essential_keys;
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Kind, Term, Terms, WindowSpec};
use crate::egraph::rules::value::Val;
use crate::plan::{AggFunc, DataType, Frame, FrameBound, FrameUnits, Value, WindowFunc};

super::helpers! {
    "window-partitions" (List) -> List: "The plain columns that every window call among them partitions by."
        OnTerms(window_partitions);
    "window-calls" (List) -> List: "The window calls among columns."
        OnTerms(|terms, args| Some(args[0].items().iter().filter(|item| item.term().is_some_and(|term| terms.is_window(term))).cloned().collect()));
    "ranked-by" (Scalar) -> List: "For a rank or row number on one key that is its window's only order: the key, whether it descends, and the partition's keys."
        OnTerms(|terms, args| window_order(terms, args[0].term()?, &[WindowFunc::Rank, WindowFunc::DenseRank, WindowFunc::RowNumber]).and_then(|(partition, order)| ranked_by(terms, partition, &order)));
    "is-rank" (Scalar) -> Scalar: "Whether a window call is `rank` or `dense_rank`."
        OnTerms(|terms, args| Some(window_order(terms, args[0].term()?, &[WindowFunc::Rank, WindowFunc::DenseRank]).is_some().into()));
    "nulls-last" (Scalar) -> List: "For a sort key that puts NULLs last: its value, and whether it descends."
        OnTerms(|terms, args| args[0].term().and_then(|key| match terms.kind(key) { Kind::SortKey(descending, false) => Some([terms.args(key)[0], Term::boolean(descending)].into_iter().collect()), _ => None }));
    "numbered-by" (Scalar) -> List: "The sort keys of a `row_number` without partitions."
        OnTerms(|terms, args| window_order(terms, args[0].term()?, &[WindowFunc::RowNumber]).filter(|parts| parts.0.is_empty()).map(|parts| parts.1.into_iter().collect()));
    "same-order" (List List Relation) -> Scalar grows: "Whether two lists of sort keys order a relation's rows alike."
        OnGraph(|canon, args| same_order(canon, args));
    "leading" (Scalar Scalar) -> Scalar: "Whether the rows that meet a condition come first under a sort key."
        OnTerms(leading);
    "whole-partition" (Scalar) -> List: "For a window call that aggregates its whole partition: that aggregate call, then the partition's keys."
        OnTerms(whole_partition);
    "is-dense" (Scalar) -> Scalar: "Whether a window call is `dense_rank`."
        OnTerms(|terms, args| Some(window_order(terms, args[0].term()?, &[WindowFunc::DenseRank]).is_some().into()));
    "running" (Scalar) -> List: "For a window call that aggregates the rows up to its peers under one key: that aggregate call, the key, whether it descends, and the partition's keys."
        OnTerms(running);
    "row-number" (List List) -> Scalar: "The `row_number` with this partition and these sort keys."
        OnTerms(|terms, args| number(terms, WindowFunc::RowNumber, args));
    "numbering" (Scalar) -> List: "For a rank or row number: the list of its partition's keys, and that of its sort keys."
        OnTerms(|terms, args| window_order(terms, args[0].term()?, &[WindowFunc::Rank, WindowFunc::DenseRank, WindowFunc::RowNumber]).map(|(partition, order)| [Val::from_iter(partition), Val::from_iter(order)].into_iter().collect()));
    "rank-over" (List List) -> Scalar: "The `rank` with this partition and these sort keys."
        OnTerms(|terms, args| number(terms, WindowFunc::Rank, args));
    "running-over" (Scalar List List Scalar) -> Scalar: "An aggregate call without DISTINCT as a window call with this partition and these sort keys. It reads up to the row's last peer if the last operand is TRUE, and else up to the row before it."
        OnTerms(running_over);
    "running-call-of" (Scalar) -> Scalar: "For a window call with sort keys that aggregates its frame: that aggregate call."
        OnTerms(|terms, args| args[0].term().and_then(|window| running_call_of(terms, window)).map(Val::Term));
    "over-frame-of" (Scalar Scalar) -> Scalar: "The term, with its aggregate calls as window calls over the frame of another."
        OnTerms(over_frame_of);
    "sort-key" (Scalar Scalar Scalar) -> Scalar: "The sort key with a value, whether it descends, and whether NULLs come first."
        OnTerms(|terms, args| args[0].term().filter(|&value| terms.is_value(value)).map(|value| terms.make(Kind::SortKey(is_true(&args[1]), is_true(&args[2])), terms.ty(value), [value]).into()));
    "sorted-by" (List) -> List: "The values of sort keys."
        OnTerms(|terms, args| args[0].terms()?.into_iter().map(|key| Some(sort_key(terms, key)?.0)).collect::<Option<Vec<_>>>().map(|values| values.into_iter().collect()));
}

fn window_partitions(terms: &Terms, args: &[Val]) -> Option<Val> {
    let common = terms.common_partition(&args[0].terms()?);
    let is_common = |item: &&Val| item.term().is_some_and(|term| common.contains(&term));
    Some(args[0].items().iter().filter(is_common).cloned().collect())
}

fn same_order(graph: &Graph, args: &[Val]) -> Option<Val> {
    let (orders, body) = ([args[0].terms()?, args[1].terms()?], &args[2].view()?.body);
    let [a, b] = graph.afresh(|solver| {
        solver.enter(graph, body);
        orders.map(|order| essential_keys(graph, solver, body, &order))
    });
    Some((a == b).into())
}

fn leading(terms: &Terms, args: &[Val]) -> Option<Val> {
    let ((value, set), key) = (terms.as_within(args[0].term()?)?, args[1].term()?);
    let Kind::SortKey(descending, false) = terms.kind(key) else { return None };
    Some((terms.args(key) == [value] && set.is_ray(descending)).into())
}

/// The value of a sort key, whether it descends, and whether NULLs come first.
fn sort_key(terms: &Terms, key: Term) -> Option<(Term, bool, bool)> {
    let Kind::SortKey(descending, nulls_first) = terms.kind(key) else { return None };
    Some((terms.args(key)[0], descending, nulls_first))
}

/// A window call with the default frame as an aggregate call, with its partition and the sort keys
/// that cut its frame short.
fn as_aggregate(terms: &Terms, window: Term) -> Option<(Term, Vec<Term>, Vec<Term>)> {
    let (Kind::Window(spec), operands) = (terms.kind(window), terms.operands(window)) else {
        return None;
    };
    let spec = terms.window(spec).clone();
    let (arguments, [filter, keys @ ..]) = operands.split_at(spec.arguments) else { return None };
    let (partition, order) = keys.split_at(spec.partition);
    let is_plain = |&key: &Term| terms.ty(key).has_equality();
    if spec.frame != Frame::DEFAULT || !partition.iter().all(is_plain) {
        return None;
    }
    let ty = terms.ty(window);
    let (func, order) = match spec.func {
        WindowFunc::Aggregate(AggFunc::User(_)) => return None,
        WindowFunc::Aggregate(func) => (func, order),
        // The first value in its own order, NULLs last, is the least or greatest of the partition.
        WindowFunc::FirstValue if terms.semantics.identity(ty) && *filter == Term::TRUE => {
            let (value, descending, false) = sort_key(terms, *order.first()?)? else { return None };
            (arguments == [value]).then_some(())?;
            (if descending { AggFunc::Max } else { AggFunc::Min }, &[][..])
        }
        _ => return None,
    };
    let call = terms.make(Kind::Aggregate(func, spec.distinct), ty, arguments.iter().copied());
    Some((terms.make(Kind::Filtered, ty, [call, *filter]), partition.into(), order.into()))
}

fn whole_partition(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (call, partition, order) = as_aggregate(terms, args[0].term()?)?;
    order.is_empty().then(|| [call].into_iter().chain(partition).collect())
}

fn running(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (call, partition, order) = as_aggregate(terms, args[0].term()?)?;
    let keys = ranked_by(terms, partition, &order)?;
    Some([call.into()].into_iter().chain(keys.items().iter().cloned()).collect())
}

fn is_true(value: &Val) -> bool {
    value.term() == Some(Term::TRUE)
}

fn number(terms: &Terms, func: WindowFunc, args: &[Val]) -> Option<Val> {
    window_call(terms, func, Frame::DEFAULT, DataType::BigInt, &[Term::TRUE], args).map(Val::Term)
}

fn running_over(terms: &Terms, args: &[Val]) -> Option<Val> {
    let before = FrameBound::Preceding(Value::integer(1));
    let frame = match is_true(&args[3]) {
        true => Frame::DEFAULT,
        false => Frame::new(FrameUnits::Rows, FrameBound::Unbounded, before),
    };
    over_frame(terms, args[0].term()?, frame, &args[1..]).map(Val::Term)
}

fn running_call_of(terms: &Terms, window: Term) -> Option<Term> {
    let Kind::Window(spec) = terms.kind(window) else { return None };
    let (spec, ty, operands) = (terms.window(spec), terms.ty(window), terms.args(window));
    let (WindowFunc::Aggregate(func), false) = (spec.func, spec.distinct) else { return None };
    let (arguments, [filter, keys @ ..]) = operands.split_at(spec.arguments) else { return None };
    (!matches!(func, AggFunc::User(_)) && keys.len() > spec.partition).then_some(())?;
    let call = terms.make(Kind::Aggregate(func, false), ty, arguments.iter().copied());
    Some(terms.make(Kind::Filtered, ty, [call, *filter]))
}

fn over_frame_of(terms: &Terms, args: &[Val]) -> Option<Val> {
    let (term, window, mut calls) = (args[0].term()?, args[1].term()?, Vec::new());
    let Kind::Window(spec) = terms.kind(window) else { return None };
    let spec = terms.window(spec);
    let (partition, order) = terms.args(window)[spec.arguments + 1..].split_at(spec.partition);
    let keys = [partition, order].map(|keys| keys.iter().copied().collect());
    terms.collect_calls(term, &mut calls);
    let windows = calls.iter().map(|&call| over_frame(terms, call, spec.frame.clone(), &keys));
    Some(terms.rename(term, &calls, &windows.collect::<Option<Vec<_>>>()?).into())
}

/// An aggregate call without DISTINCT as a window call.
fn over_frame(terms: &Terms, whole: Term, frame: Frame, keys: &[Val]) -> Option<Term> {
    let (call, condition) = terms.unfiltered(whole);
    let Kind::Aggregate(func, false) = terms.kind(call) else { return None };
    (func != AggFunc::AnyValue).then_some(())?;
    let operands = [terms.args(call), &[condition.unwrap_or(Term::TRUE)]].concat();
    let func = WindowFunc::Aggregate(func);
    Some(terms.inherit(whole, window_call(terms, func, frame, terms.ty(whole), &operands, keys)?))
}

/// `operands` are the call's arguments and then its FILTER; `keys` its partition and its sort keys.
fn window_call(
    terms: &Terms,
    func: WindowFunc,
    frame: Frame,
    ty: DataType,
    operands: &[Term],
    keys: &[Val],
) -> Option<Term> {
    let (partition, order) = (keys[0].terms()?, keys[1].terms()?);
    order.iter().all(|&key| sort_key(terms, key).is_some()).then_some(())?;
    let kind = terms.window_kind(WindowSpec {
        func,
        distinct: false,
        ignore_nulls: false,
        frame,
        arguments: operands.len() - 1,
        partition: partition.len(),
    });
    Some(terms.make(kind, ty, [operands, &partition, &order].concat()))
}

/// The partition and the sort keys of a call of one of these window functions.
fn window_order(terms: &Terms, call: Term, funcs: &[WindowFunc]) -> Option<(Vec<Term>, Vec<Term>)> {
    let Kind::Window(spec) = terms.kind(call) else { return None };
    let spec = Some(terms.window(spec)).filter(|spec| funcs.contains(&spec.func))?;
    let (partition, order) = terms.args(call)[spec.arguments + 1..].split_at(spec.partition);
    Some((partition.to_vec(), order.to_vec()))
}

fn ranked_by(terms: &Terms, partition: Vec<Term>, order: &[Term]) -> Option<Val> {
    let &[key] = order else { return None };
    let (Kind::SortKey(descending, _), value) = (terms.kind(key), terms.args(key)[0]) else {
        return None;
    };
    let is_plain = |&term: &Term| terms.is_identity(term);
    (terms.ty(value).is_ordered() && partition.iter().chain([&value]).all(is_plain)).then(|| {
        [value, Term::boolean(descending)].into_iter().chain(partition.iter().copied()).collect()
    })
}
