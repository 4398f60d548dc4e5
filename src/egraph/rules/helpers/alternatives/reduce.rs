//! Shrinks an input before it is grouped or hashed, by dropping rows that can change no result.

use super::{
    aggregate_of, equal_columns, equated_columns, grouped, is_factor, is_movable, own_conjuncts,
    read_instead,
};
use crate::egraph::canon::{Canon, Seal};
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Bits, Body, Grouping, Input, Kind, Operator, Relation, Role, Term};
use crate::plan::Op;

/// For each grouped input or mark, the block with that input cut down to the join keys that
/// another input has left after its filters.
pub(crate) fn semi_join_reductions(canon: &mut Canon, block: &Operator) -> Vec<Operator> {
    let mut offers = Vec::new();
    for (at, input) in block.body.inputs.iter().enumerate().filter(|(_, it)| it.args.is_empty()) {
        if input.role != Role::Mark && canon.table_of(input.class).is_some() {
            continue;
        }
        for source in block.body.inputs.iter().filter(|it| is_factor(it) && it.label != input.label)
        {
            if let Some(relation) = reduced(canon, &block.body, input, source) {
                let mut offer = block.clone();
                canon.replace_input(&mut offer, at, relation);
                offers.push(offer);
            }
        }
    }
    offers.extend(reduced_by_all(canon, block));
    offers
}

/// The block with each mark on a join cut down to the keys that its own inner joins leave.
fn reduced_by_all(canon: &mut Canon, block: &Operator) -> Option<Operator> {
    let terms = canon.terms;
    let is_target = |canon: &Graph, it: &Input| {
        it.role == Role::Mark && it.args.is_empty() && canon.table_of(it.class).is_none()
    };
    let labels: Vec<_> =
        block.body.inputs.iter().filter(|it| is_factor(it)).map(|it| it.label).collect();
    let hazards = Bits::FALLIBLE | Bits::TIES;
    let mut source = block.body.clone();
    source.inputs.iter().find(|input| is_target(canon, input))?;
    source.inputs.retain(is_factor);
    source.filter.retain(|term| terms.is_over(*term, &labels) && is_movable(terms, *term));
    if source.filter.is_empty()
        || source.inputs.iter().any(|it| canon.class(it.class).bits.meets(hazards))
    {
        return None;
    }
    let mut offer = None;
    for (at, input) in block.body.inputs.iter().enumerate() {
        let mut pairs = input
            .on
            .iter()
            .filter_map(|term| equated_columns(terms, *term))
            .flat_map(|[a, b]| [[a, b], [b, a]]);
        let fits = |[own, key]: &[Term; 2]| {
            terms.label(*own) == Some(input.label) && terms.is_over(*key, &labels)
        };
        let Some([own, key]) = pairs.find(fits).filter(|_| is_target(canon, input)) else {
            continue;
        };
        let (mut keys, key) =
            canon.seal(Relation { body: source.clone(), columns: vec![key] }, Seal::Columns);
        keys.label = terms.fresh_label();
        let Kind::Column(_, position) = terms.kind(key[0]) else { continue };
        let key = canon.columns(&keys)[position as usize];
        let on = vec![terms.test(Op::Eq, [own, key])];
        let filter = vec![terms.flag(keys.label)];
        let whole = Input { role: Role::Inner, on: Vec::new(), source: None, ..input.clone() };
        let inputs = vec![whole, Input { role: Role::Mark, on, ..keys }];
        let relation = Relation { body: Body { inputs, filter }, columns: canon.columns(input) };
        canon.replace_input(offer.get_or_insert_with(|| block.clone()), at, relation);
    }
    offer
}

fn reduced(canon: &mut Canon, body: &Body, input: &Input, source: &Input) -> Option<Relation> {
    let terms = canon.terms;
    canon.table_of(source.class)?;
    let filter = own_conjuncts(terms, body, source);
    if filter.is_empty() || canon.class(source.class).bits.meets(Bits::FALLIBLE | Bits::TIES) {
        return None;
    }
    let conjuncts = [&body.filter[..], &input.on].concat();
    let mut pairs = Vec::new();
    for (at, column) in canon.columns(input).into_iter().enumerate() {
        // A left input's column in the filter says nothing of its matches.
        let direct = input
            .on
            .iter()
            .filter_map(|it| equated_columns(terms, *it))
            .find(|it| it.contains(&column));
        let start = match input.role {
            Role::Inner => Some(column),
            _ => direct.and_then(|sides| {
                sides.into_iter().find(|it| terms.label(*it) != Some(input.label))
            }),
        };
        let equal = start.map_or(Vec::new(), |start| {
            equal_columns(terms, start, &conjuncts[..body.filter.len()])
        });
        pairs.extend(
            equal.into_iter().find(|it| terms.label(*it) == Some(source.label)).map(|it| (at, it)),
        );
    }
    (!pairs.is_empty()).then_some(())?;
    let mut target = match aggregate_of(canon, input, &Grouping::Keyed) {
        Some((aggregate, keys)) => {
            pairs.retain(|(at, _)| {
                *at < keys && matches!(terms.kind(aggregate.outputs[*at]), Kind::Column(..))
            });
            aggregate
        }
        None if input.role == Role::Mark && canon.table_of(input.class).is_some() => {
            canon.read(input.class, Vec::new()).into()
        }
        None => return None,
    };
    // Either it was reduced before, or it joins with that table itself.
    let repeats =
        target.body.inputs.iter().any(|it| canon.find(it.class) == canon.find(source.class));
    (!pairs.is_empty() && !repeats).then_some(())?;
    let mut copy = Input { role: Role::Mark, label: terms.fresh_label(), ..source.clone() };
    let columns = canon.columns(&copy);
    let matches: Vec<Term> =
        pairs.iter().map(|(at, it)| terms.test(Op::Eq, [target.outputs[*at], *it])).collect();
    let on = filter.into_iter().chain(matches);
    copy.on = on.map(|term| terms.substitute(term, source.label, &columns, None)).collect();
    target.body.filter.push(terms.flag(copy.label));
    target.body.inputs.push(copy);
    Some(canon.build(target))
}

/// The block with each table that a mark reads grouped by the columns that its ON equates.
pub(crate) fn distinct_marks(canon: &mut Canon, block: &Operator) -> Vec<Operator> {
    let marks = block.body.inputs.iter().enumerate().filter(|(_, it)| it.role == Role::Mark);
    marks.filter_map(|(at, _)| distinct_mark(canon, block, at)).collect()
}

fn distinct_mark(canon: &mut Canon, block: &Operator, at: usize) -> Option<Operator> {
    let terms = canon.terms;
    let input = &block.body.inputs[at];
    canon.table_of(input.class)?;
    let (filter, on): (Vec<Term>, Vec<Term>) =
        input.on.iter().partition(|it| terms.is_over(**it, &[input.label]));
    let body =
        Body { inputs: vec![Input { role: Role::Inner, on: Vec::new(), ..input.clone() }], filter };
    let keys = body.variables_of(terms, on.iter().copied());
    let sound = !keys.is_empty() && on.iter().all(|it| equated_columns(terms, *it).is_some());
    (sound && !canon.determines_row(&body, &keys)).then_some(())?;
    let grouped = grouped(canon, body, &keys, &[]);
    let (new, columns) = canon.seal(grouped, Seal::Columns);
    let flags = [input.label, new.label].map(|label| terms.flag(label));
    let mut offer = block.clone();
    offer.body.inputs[at] = Input { role: Role::Mark, on, ..new };
    let relation = Relation { body: Body::default(), columns: [&columns, &flags[1..]].concat() };
    read_instead(terms, &mut offer, &[], &[&keys, &flags[..1]].concat(), relation);
    Some(offer)
}

/// The block with its semi joins on tables as joins, under a grouping that gives each row once.
/// A join can build on either side, which a semi join in SQL cannot.
pub(crate) fn semi_joins_as_joins(canon: &mut Canon, block: &Operator) -> Option<Operator> {
    let terms = canon.terms;
    block.body.inputs.iter().find(|input| input.role == Role::Mark)?;
    let mut body = block.body.clone();
    let mut identity = Vec::new();
    for input in &mut body.inputs {
        if input.role != Role::Mark {
            let key = canon.table_of(input.class)?.unique.first()?.clone();
            let columns = canon.columns(input);
            identity.extend(key.iter().map(|at| columns[*at]));
            continue;
        }
        let flag = terms.flag(input.label);
        let reads = |term: &Term| *term != flag && terms.mentions(*term, input.label);
        let others = block.body.inputs.iter().filter(|it| it.label != input.label);
        let mut elsewhere =
            others.flat_map(|it| it.on.iter().chain(&it.args)).copied().chain(block.head_terms());
        if canon.table_of(input.class).is_some()
            && body.filter.contains(&flag)
            && !body.filter.iter().any(reads)
            && !elsewhere.any(|term| terms.mentions(term, input.label))
        {
            body.filter.retain(|term| *term != flag);
            body.filter.append(&mut input.on);
            input.role = Role::Inner;
        }
    }
    let changed = body.inputs.iter().zip(&block.body.inputs).any(|(a, b)| a.role != b.role);
    let movable = block.body.terms().all(|term| is_movable(terms, term));
    (changed && movable && canon.determines_row(&block.body, &identity)).then_some(())?;
    let mut keys = body.variables_of(terms, block.head_terms());
    for at in (0..identity.len()).rev() {
        let others = [&keys, &identity[..at]].concat();
        if !canon.determines_row(&block.body, &others) && !keys.contains(&identity[at]) {
            keys.push(identity[at]);
        }
    }
    keys.iter().all(|key| terms.ty(*key).has_equality()).then_some(())?;
    let grouped = grouped(canon, body, &keys, &[]);
    let mut offer = Operator { body: Body::default(), ..block.clone() };
    read_instead(terms, &mut offer, &[], &keys, grouped);
    Some(offer)
}
