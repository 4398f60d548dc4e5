//! Scan fusion: aggregates without keys over the same tables become one, with FILTER clauses.

use super::{aggregate_of, is_factor, is_movable, read_instead};
use crate::egraph::canon::Canon;
use crate::egraph::ir::{Body, Grouping, Head, Input, Kind, Label, Operator, Term};
use crate::plan::Op;

/// The block with each family of such inputs fused, if it has any.
pub(crate) fn fused_aggregates(canon: &mut Canon, block: &Operator) -> Option<Operator> {
    let single_row = |input: &&Input| is_factor(input) && canon.facts(input.class).at_most(1);
    let inputs: Vec<&Input> = block.body.inputs.iter().filter(single_row).collect();
    if inputs.len() < 2 {
        return None;
    }
    let mut families: Vec<Vec<(&Input, Operator)>> = Vec::new();
    for input in inputs {
        let Some((mut aggregate, _)) = aggregate_of(canon, input, &Grouping::Scalar) else {
            continue;
        };
        if !aggregate.body.inputs.iter().all(is_factor)
            || !aggregate.terms().all(|it| is_movable(canon.terms, it))
        {
            continue;
        }
        let classes =
            |it: &Operator| Vec::from_iter(it.body.inputs.iter().map(|it| canon.find(it.class)));
        match families.iter_mut().find(|family| classes(&family[0].1) == classes(&aggregate)) {
            Some(family) => {
                let labels: Vec<Label> =
                    family[0].1.body.inputs.iter().map(|it| it.label).collect();
                aggregate.relabel(canon.terms, &labels);
                family.push((input, aggregate));
            }
            None => families.push(vec![(input, aggregate)]),
        }
    }
    families.retain(|family| family.len() > 1);
    let mut fused = (!families.is_empty()).then(|| block.clone())?;
    families.iter().for_each(|family| fuse(canon, &mut fused, family));
    Some(fused)
}

fn fuse(canon: &mut Canon, block: &mut Operator, family: &[(&Input, Operator)]) {
    let terms = canon.terms;
    let Body { inputs, mut filter } = family[0].1.body.clone();
    filter.retain(|term| family.iter().all(|(_, aggregate)| aggregate.body.filter.contains(term)));
    let (mut old, mut calls, mut cases) = (Vec::new(), Vec::new(), Vec::new());
    for (input, aggregate) in family {
        let rest = aggregate.body.filter.iter().copied().filter(|term| !filter.contains(term));
        let case = terms.test(Op::And, rest);
        cases.push(case);
        old.extend(canon.columns(input));
        for &whole in &aggregate.outputs {
            let (call, condition) = terms.unfiltered(whole);
            let filtered = match terms.test(Op::And, condition.into_iter().chain([case])) {
                Term::TRUE => call,
                condition => terms.make(Kind::Filtered, terms.ty(call), [call, condition]),
            };
            calls.push(terms.inherit(whole, filtered));
        }
    }
    filter.push(terms.test(Op::Or, cases));
    let head = Head::Aggregate { keys: 0, grouping: Grouping::Scalar };
    let relation = canon.build(Operator::new(head, Body { inputs, filter }, calls));
    let gone: Vec<Label> = family.iter().map(|(input, _)| input.label).collect();
    read_instead(terms, block, &gone, &old, relation);
}
