//! Narrows the inputs of a block to the columns that it reads.

use crate::egraph::canon::{Canon, Seal};
use crate::egraph::ir::{Bits, Grouping, Head, Input, Operator, Relation, Role, Term};
use crate::plan::SetKind;

pub(super) fn prune_inputs(canon: &mut Canon, operator: &mut Operator) -> bool {
    let mut changed = false;
    for index in 0..operator.body.inputs.len() {
        let input = &operator.body.inputs[index];
        if canon.table_of(input.class).is_some() || canon.shared.contains(&input.class) {
            continue;
        }
        let read = operator.columns_read(canon.terms, input);
        let width = canon.facts(input.class).types.len();
        if read.len() == width {
            continue;
        }
        let input = input.clone();
        let Some(relation) = narrowed(canon, &input, &read) else { continue };
        let (new, narrow) = canon.seal(relation, Seal::Columns);
        if canon.find(new.class) != canon.find(input.class)
            && canon.facts(new.class).types.len() < width
        {
            let mut columns = vec![Term::FALSE; width];
            read.iter().zip(narrow).for_each(|(&position, column)| columns[position] = column);
            operator.swap_input(canon.terms, index, new, &columns);
            changed = true;
        }
    }
    changed
}

/// An input's rows with just the columns at `read`, if it can then compute less.
fn narrowed(canon: &mut Canon, input: &Input, read: &[usize]) -> Option<Relation> {
    let is_productive = |other: &Operator| {
        other.body.inputs.iter().all(|inner| canon.find(inner.class) != canon.find(input.class))
    };
    let operator = match canon
        .operator_where(input.class, |other| other.head != Head::Select && is_productive(other))
    {
        Some(operator) => operator,
        // The select of a left or mark input narrows when it is regrouped.
        None if input.role == Role::Inner || !canon.job.strategy.flattens => {
            canon.member(canon.definition(input.class)?).operator.clone()
        }
        None => return None,
    };
    let mut kept = read.to_vec();
    match &operator.head {
        Head::Scan(_)
        | Head::Opaque(_)
        | Head::Set { kind: SetKind::Intersect | SetKind::Except, .. } => return None,
        Head::Aggregate { keys, grouping } => {
            let mut needed: Vec<usize> = (0..*keys).collect();
            for key in
                (0..*keys).rev().filter(|key| *grouping == Grouping::Keyed && !read.contains(key))
            {
                let others: Vec<Term> = needed
                    .iter()
                    .filter(|&&other| other != key)
                    .map(|&other| operator.outputs[other])
                    .collect();
                if canon.determines_all(&operator.body, &others, &[operator.outputs[key]]) {
                    needed.retain(|&other| other != key);
                }
            }
            needed.extend(read.iter().filter(|&position| position >= keys));
            kept = needed;
        }
        _ => {}
    }
    if kept.len() == canon.facts(input.class).types.len() {
        return None;
    }
    let mut narrow = operator.instantiate(canon.terms, &input.args);
    let rows: Vec<&[Term]> = match narrow.head {
        Head::Values { .. } | Head::Set { .. } => narrow.rows().collect(),
        _ => vec![&narrow.outputs],
    };
    narrow.outputs =
        rows.iter().flat_map(|row| kept.iter().map(|&position| row[position])).collect();
    if let Head::Aggregate { keys, .. } = &mut narrow.head {
        *keys = narrow
            .outputs
            .iter()
            .filter(|&&term| !canon.terms.has(term, Bits::AGGREGATE_CALL))
            .count();
    }
    let Relation { body, columns } = canon.build(narrow);
    let columns = kept
        .iter()
        .zip(columns)
        .filter(|(position, _)| read.contains(position))
        .map(|pair| pair.1)
        .collect();
    Some(Relation { body, columns })
}
