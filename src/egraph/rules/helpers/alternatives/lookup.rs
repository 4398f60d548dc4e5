//! Moves an aggregate above the joins that only look up its keys, as a later aggregate or as a
//! window. Such a join keeps or drops whole groups, so it changes no group's result.

use super::{
    aggregate_of, equal_columns, grouped, is_factor, is_movable, own_conjuncts, read_instead,
};
use crate::egraph::canon::Canon;
use crate::egraph::graph::Graph;
use crate::egraph::ir::{
    Bits, Body, Grouping, Head, Input, Kind, Label, Operator, Term, Terms, WindowSpec,
};
use crate::plan::{Frame, Op, WindowFunc};

/// Moves from `outer` to `inner` each filtered input of which `keys` pick at most one row.
fn pull_lookups(graph: &Graph, outer: &mut Body, inner: &mut Body, keys: &[Term]) -> bool {
    let terms = &graph.terms;
    let before = inner.inputs.len();
    let is_exact = |key: &&Term| terms.is_variable(**key) && terms.ty(**key).equality_is_identity();
    let keys: Vec<Term> = keys.iter().filter(is_exact).copied().collect();
    for input in outer.inputs.clone().into_iter().filter(is_factor) {
        let mut filter = own_conjuncts(terms, outer, &input);
        if filter.is_empty() || graph.table_of(input.class).is_none() {
            continue;
        }
        for &key in &keys {
            let equal = equal_columns(terms, key, &outer.filter);
            for column in equal
                .into_iter()
                .filter(|it| terms.label(*it) == Some(input.label))
                .collect::<Vec<_>>()
            {
                filter.push(terms.test(Op::Eq, [key, column]));
            }
        }
        let lookup = Body { inputs: vec![input], filter };
        if graph.determines_row(&lookup, &[]) {
            outer.inputs.retain(|other| other.label != lookup.inputs[0].label);
            outer.filter.retain(|conjunct| !lookup.filter.contains(conjunct));
            inner.absorb(lookup);
        }
    }
    inner.inputs.len() > before
}

/// The block without one of its inputs, an aggregate whose terms now stand for its columns.
fn dissolved(terms: &Terms, block: &Operator, input: &Input, columns: &[Term]) -> Operator {
    let mut rest = block.clone();
    rest.body.inputs.retain(|other| other.label != input.label);
    for term in rest.terms_mut() {
        *term = terms.substitute(*term, input.label, columns, None);
    }
    rest
}

/// For each grouped input, the block with the lookups of its keys done before the grouping.
pub(crate) fn lazy_aggregations(canon: &mut Canon, block: &Operator) -> Vec<Operator> {
    let inputs =
        block.body.inputs.iter().filter(|input| is_factor(input) && block.body.inputs.len() > 1);
    inputs.filter_map(|input| lazily(canon, block, input)).collect()
}

fn lazily(canon: &mut Canon, block: &Operator, input: &Input) -> Option<Operator> {
    let terms = canon.terms;
    let (Operator { mut body, outputs, .. }, keys) = aggregate_of(canon, input, &Grouping::Keyed)?;
    // The calls keep their columns for now, so that none lands in a conjunct or another call.
    let mut columns = canon.columns(input);
    let plain: Vec<Term> =
        outputs[..keys].iter().copied().filter(|key| terms.is_variable(*key)).collect();
    for (column, key) in
        columns.iter_mut().zip(&outputs[..keys]).filter(|(_, key)| plain.contains(key))
    {
        *column = *key;
    }
    let mut rest = dissolved(terms, block, input, &columns);
    let own = body.inputs.len();
    pull_lookups(canon, &mut rest.body, &mut body, &plain).then_some(())?;
    let lookups = Body { inputs: body.inputs[own..].to_vec(), filter: Vec::new() };
    let carried = lookups.variables_of(terms, rest.terms());
    carried.iter().all(|it| terms.ty(*it).has_equality()).then_some(())?;
    let grouped = grouped(canon, body, &[&carried, &outputs[..keys]].concat(), &outputs[keys..]);
    read_instead(terms, &mut rest, &[], &[carried, columns].concat(), grouped);
    Some(rest)
}

/// For each grouped input that reads what the block reads anyway, the block with a window in
/// its place.
pub(crate) fn aggregates_as_windows(canon: &mut Canon, block: &Operator) -> Vec<Operator> {
    let inputs =
        block.body.inputs.iter().filter(|input| is_factor(input) && block.body.inputs.len() > 1);
    inputs.filter_map(|input| as_window(canon, block, input)).collect()
}

fn as_window(canon: &mut Canon, block: &Operator, input: &Input) -> Option<Operator> {
    let terms = canon.terms;
    let (mut aggregate, keys) = aggregate_of(canon, input, &Grouping::Keyed)?;
    let mut twins: Vec<Label> = Vec::new();
    for inner in &aggregate.body.inputs {
        let is_twin = |it: &&Input| {
            is_factor(it)
                && canon.find(it.class) == canon.find(inner.class)
                && !twins.contains(&it.label)
        };
        let repeatable = !canon.class(inner.class).bits.meets(Bits::TIES);
        let twin =
            block.body.inputs.iter().find(is_twin).filter(|_| is_factor(inner) && repeatable);
        twins.push(twin.filter(|twin| twin.label != input.label)?.label);
    }
    aggregate.relabel(terms, &twins);
    let (partition, calls) = aggregate.outputs.split_at(keys);
    let mut columns = canon.columns(input);
    let equalities =
        partition.iter().zip(&columns).map(|(key, it)| terms.test(Op::Eq, [*key, *it]));
    let needed: Vec<Term> = equalities.chain(aggregate.body.filter.iter().copied()).collect();
    let sound = keys > 0
        && partition
            .iter()
            .all(|key| terms.is_variable(*key) && terms.ty(*key).equality_is_identity())
        && aggregate.terms().all(|term| is_movable(terms, term))
        && canon.afresh(|solver| {
            solver.enter(canon.graph, &block.body) && needed.iter().all(|it| solver.implies(*it))
        });
    sound.then_some(())?;
    let windows =
        calls.iter().map(|call| over(terms, *call, partition)).collect::<Option<Vec<_>>>()?;
    columns[..keys].copy_from_slice(partition);
    let mut rest = dissolved(terms, block, input, &columns);
    let inputs = rest.body.inputs.extract_if(.., |it| twins.contains(&it.label)).collect();
    let mut body = Body { inputs, filter: aggregate.body.filter.clone() };
    rest.body.filter.retain(|conjunct| !body.filter.contains(conjunct));
    pull_lookups(canon, &mut rest.body, &mut body, partition);
    let carried = body.variables_of(terms, rest.terms());
    let window = canon.build(Operator::new(Head::Window, body, [&carried[..], &windows].concat()));
    read_instead(terms, &mut rest, &[], &[&carried, &columns[keys..]].concat(), window);
    Some(rest)
}

/// An aggregate call as a window call over whole partitions.
fn over(terms: &Terms, whole: Term, partition: &[Term]) -> Option<Term> {
    let (call, condition) = terms.unfiltered(whole);
    // Few engines have DISTINCT in a window.
    let Kind::Aggregate(func, false) = terms.kind(call) else { return None };
    let mut args = terms.operands(call);
    let kind = terms.window_kind(WindowSpec {
        func: WindowFunc::Aggregate(func),
        distinct: false,
        ignore_nulls: false,
        frame: Frame::DEFAULT,
        arguments: args.len(),
        partition: partition.len(),
    });
    args.push(condition.unwrap_or(Term::TRUE));
    args.extend_from_slice(partition);
    let window = terms.make(kind, terms.ty(whole), args);
    Some(terms.inherit(whole, window))
}
