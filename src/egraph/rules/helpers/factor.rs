//! An aggregate whose joins are on its keys is a join of aggregates; and aggregates of the same rows are one.

use crate::egraph::canon::{Canon, Seal};
use crate::egraph::ir::{
    Args, Body, Grouping, Head, Input, Kind, Label, Operator, Relation, Role, Term, Terms, regroups,
};
use crate::egraph::rules::value::Val;
use crate::egraph::rules::views::typed_call;
use crate::plan::{AggFunc, DataType, Op};

super::helpers! {
    "factored" (Relation) -> Relation grows: "A keyed aggregate as a join of the aggregates of parts that only its keys connect."
        OnGraph(|canon, args| as_semi_join(canon, args[0].operator()?).or_else(|| factored(canon, args[0].operator()?)).map(Val::from));
    "with-shared-aggregates" (Relation) -> Unknown grows: "The block with two aggregates of the same rows and keys read from one, for each such pair."
        OnGraph(|canon, args| Some(with_shared_aggregates(canon, args[0].operator()?).into_iter().collect()));
}

fn labels_in(terms: &Terms, body: &Body, list: impl IntoIterator<Item = Term>) -> Vec<Label> {
    body.variables_of(terms, list)
        .into_iter()
        .filter_map(|variable| terms.label(variable))
        .collect()
}

/// A DISTINCT whose keys are about inputs that they determine: the others only have to match.
fn as_semi_join(canon: &mut Canon, operator: &Operator) -> Option<Operator> {
    let terms = canon.terms;
    let (body, keys) = (&operator.body, &operator.outputs);
    if operator.head != (Head::Aggregate { keys: keys.len(), grouping: Grouping::Keyed })
        || body.inputs.len() < 2
    {
        return None;
    }
    let mut fixed = canon.agreement(body, keys).rows;
    // A mark that reads an input that goes must go with it.
    while let Some(index) = fixed.iter().position(|&label| {
        body.input(label).is_some_and(|input| {
            !labels_in(terms, body, input.on.iter().chain(&input.args).copied())
                .iter()
                .all(|label| fixed.contains(label))
        })
    }) {
        fixed.remove(index);
    }
    let is_fixed =
        |term: Term| labels_in(terms, body, [term]).iter().all(|label| fixed.contains(label));
    let equal = |key: Term| {
        let equalities = body
            .filter
            .iter()
            .filter(|&&term| terms.is(term, Op::Eq))
            .map(|&term| terms.args(term));
        let others = equalities
            .filter(|args| args[0] == key && terms.can_equate(args[0], args[1]))
            .map(|args| args[1]);
        [key].into_iter().chain(others).find(|&term| is_fixed(term))
    };
    let outputs = keys.iter().map(|&key| equal(key)).collect::<Option<Vec<Term>>>()?;
    let (mut inputs, others): (Vec<Input>, Vec<Input>) =
        body.inputs.iter().cloned().partition(|input| fixed.contains(&input.label));
    if others.is_empty() || !inputs.iter().any(|input| input.role == Role::Inner) {
        return None;
    }
    let rest = Relation {
        body: Body { inputs: others, filter: body.filter.clone() },
        columns: Vec::new(),
    };
    let (rest, _) = canon.seal(rest, Seal::Set);
    let filter = vec![terms.flag(rest.label)];
    inputs.push(Input { role: Role::Mark, ..rest });
    Some(Operator::new(Head::Select, Body { inputs, filter }, outputs))
}

fn factored(canon: &mut Canon, operator: &Operator) -> Option<Operator> {
    let terms = canon.terms;
    let Head::Aggregate { keys, grouping: Grouping::Keyed } = operator.head else {
        return None;
    };
    let (body, (keys, calls)) = (&operator.body, operator.outputs.split_at(keys));
    let scales = |call: Term| {
        terms.kind(call) == Kind::Aggregate(AggFunc::Sum, false) && regroups(terms.ty(call))
    };
    let scaled: Vec<bool> = calls.iter().map(|&call| scales(call)).collect();
    let stays = |call: Term| {
        matches!(
            terms.kind(call),
            Kind::Aggregate(AggFunc::Min | AggFunc::Max | AggFunc::BoolAnd | AggFunc::BoolOr, _)
                | Kind::Aggregate(AggFunc::Count | AggFunc::Sum | AggFunc::Avg, true)
        )
    };
    if body.inputs.len() < 2 || !calls.iter().all(|&call| scales(call) || stays(call)) {
        return None;
    }
    let agreement = canon.agreement(body, keys);
    let is_fixed =
        |term: Term| terms.all_variables(term, |variable| agreement.covers_exactly(variable));
    // Each input's part. An input that the keys determine is in none, unless something ties it to one.
    let mut part: Vec<Option<usize>> = body
        .inputs
        .iter()
        .map(|input| (!agreement.rows.contains(&input.label)).then_some(input.label.index()))
        .collect();
    let mut ties: Vec<Vec<Label>> = body
        .filter
        .iter()
        .chain(keys)
        .filter(|&&term| !is_fixed(term))
        .chain(calls)
        .map(|&term| labels_in(terms, body, [term]))
        .collect();
    ties.retain(|labels| !labels.is_empty());
    let calls_tie = |labels: &[Label]| labels.iter().map(|label| label.index()).collect::<Vec<_>>();
    let mut groups: Vec<Vec<usize>> = ties.iter().map(|labels| calls_tie(labels)).collect();
    for _ in 0..=body.inputs.len() {
        for group in &groups {
            let old: Vec<usize> = group.iter().map(|&index| part[index].unwrap_or(index)).collect();
            let least = old.iter().copied().min();
            part.iter_mut()
                .enumerate()
                .filter(|(index, own)| {
                    group.contains(index) || own.is_some_and(|own| old.contains(&own))
                })
                .for_each(|(_, own)| *own = least);
        }
        // An input in a part brings along all that its ON and arguments read.
        let in_parts = body.inputs.iter().filter(|input| part[input.label.index()].is_some());
        let next: Vec<Vec<usize>> = in_parts
            .map(|input| {
                calls_tie(
                    &[
                        labels_in(terms, body, input.on.iter().chain(&input.args).copied()),
                        vec![input.label],
                    ]
                    .concat(),
                )
            })
            .collect();
        if next.iter().all(|group| group.iter().all(|&index| part[index] == part[group[0]])) {
            break;
        }
        groups = next;
    }
    let mut parts: Vec<usize> = part.iter().flatten().copied().collect();
    parts.sort_unstable();
    parts.dedup();
    if parts.is_empty() || (parts.len() == 1 && !part.contains(&None)) {
        return None;
    }
    let (above, inside): (Vec<Term>, Vec<Term>) =
        body.filter.iter().partition(|&&term| is_fixed(term));
    let loose_keys: Vec<Term> = keys.iter().copied().filter(|&key| !is_fixed(key)).collect();
    let fixed_keys: Vec<Term> = keys.iter().copied().filter(|&key| is_fixed(key)).collect();
    let inputs =
        body.inputs.iter().filter(|input| part[input.label.index()].is_none()).cloned().collect();
    let mut top = Body { inputs, filter: above };
    let part_of =
        |term: Term| labels_in(terms, body, [term]).first().and_then(|label| part[label.index()]);
    let read = body.variables_of(terms, top.terms().chain(fixed_keys));
    let one = terms.integer(1);
    let count = typed_call(terms, Kind::Aggregate(AggFunc::Sum, false), Args::from_slice(&[one]))?;
    let (mut old, mut new, mut counts, mut built_inputs) =
        (Vec::new(), Vec::new(), Vec::new(), Body::default());
    for &own in &parts {
        let is_own = |term: Term| part_of(term) == Some(own);
        let mut outputs: Vec<Term> =
            read.iter().chain(&loose_keys).copied().filter(|&term| is_own(term)).collect();
        let head = Head::Aggregate { keys: outputs.len(), grouping: Grouping::Keyed };
        // A call that reads no column is counted with the first part.
        outputs
            .extend(calls.iter().copied().filter(|&call| part_of(call).unwrap_or(parts[0]) == own));
        old.extend(outputs.iter().copied());
        outputs.push(count);
        let inputs = body
            .inputs
            .iter()
            .filter(|input| part[input.label.index()] == Some(own))
            .cloned()
            .collect();
        let filter = inside.iter().copied().filter(|&term| is_own(term)).collect();
        let mut built = canon.build(Operator::new(head, Body { inputs, filter }, outputs));
        counts.extend(built.columns.pop());
        new.extend(built.columns);
        built_inputs.absorb(built.body);
    }
    top.terms_mut().for_each(|term| *term = terms.rename(*term, &old, &new));
    top.absorb(built_inputs);
    let mut outputs: Vec<Term> =
        operator.outputs.iter().map(|&term| terms.rename(term, &old, &new)).collect();
    for ((output, &call), _) in
        outputs[keys.len()..].iter_mut().zip(calls).zip(scaled).filter(|entry| entry.1)
    {
        let own = part_of(call).unwrap_or(parts[0]);
        for (_, &rows) in parts.iter().zip(&counts).filter(|(other, _)| **other != own) {
            *output = terms.make(Kind::Call(Op::Multiply), DataType::Numeric, [*output, rows]);
        }
    }
    Some(Operator::new(Head::Select, top, outputs))
}

/// The self-join step then merges the two reads, or pruning parts them again.
fn with_shared_aggregates(canon: &mut Canon, operator: &Operator) -> Vec<Operator> {
    let is_keyed =
        |other: &Operator| matches!(other.head, Head::Aggregate { grouping: Grouping::Keyed, .. });
    let inputs = operator
        .body
        .inputs
        .iter()
        .enumerate()
        .filter(|(_, input)| input.role != Role::Mark && operator.is_block());
    let aggregates: Vec<_> = inputs
        .filter_map(|(index, input)| {
            Some((index, input, canon.operator_where(input.class, is_keyed)?))
        })
        .collect();
    let mut found = Vec::new();
    for (position, (first, a, left)) in aggregates.iter().enumerate() {
        for (second, b, right) in &aggregates[..position] {
            let Head::Aggregate { keys, .. } = left.head else { continue };
            let same_input = |(x, y): (&Input, &Input)| {
                (canon.find(x.class), x.role, &x.on, &x.args)
                    == (canon.find(y.class), y.role, &y.on, &y.args)
            };
            let same = (&left.head, &left.body.filter, left.body.inputs.len(), &a.args)
                == (&right.head, &right.body.filter, right.body.inputs.len(), &b.args)
                && left.outputs[..keys] == right.outputs[..keys]
                && left.body.inputs.iter().zip(&right.body.inputs).all(same_input);
            if !same || canon.find(a.class) == canon.find(b.class) || found.len() > 4 {
                continue;
            }
            let both = Operator {
                outputs: [&left.outputs[..], &right.outputs[keys..]].concat(),
                ..(**left).clone()
            };
            let mut shared = operator.clone();
            for index in [*first, *second] {
                let both = both.instantiate(canon.terms, &a.args);
                let Relation { body, mut columns } = canon.build(both);
                columns.drain(if index == *first {
                    left.outputs.len()..columns.len()
                } else {
                    keys..left.outputs.len()
                });
                canon.replace_input(&mut shared, index, Relation { body, columns });
            }
            found.push(shared);
        }
    }
    found
}
