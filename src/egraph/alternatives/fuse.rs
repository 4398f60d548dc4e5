//! Scan fusion: aggregates without keys over the same tables become one, with FILTER clauses.

use super::super::graph::Graph;
use super::super::language::{Body, Grouping, Head, Input, Label, Operator};
use super::super::term::{Kind, Term};
use super::is_factor;
use crate::plan::Op;

impl Graph {
    /// The block with each family of such inputs fused, if it has any.
    pub fn fused_aggregates(&mut self, block: &Operator) -> Option<Operator> {
        let single_row = |input: &&Input| is_factor(input) && self.facts(input.class).at_most(1);
        let inputs: Vec<&Input> = block.body.inputs.iter().filter(single_row).collect();
        if inputs.len() < 2 {
            return None;
        }
        let mut families: Vec<Vec<(&Input, Operator)>> = Vec::new();
        for input in inputs {
            let Some((mut aggregate, _)) = self.aggregate_of(input, &Grouping::Scalar) else {
                continue;
            };
            if !aggregate.body.inputs.iter().all(is_factor)
                || !aggregate.terms().all(|it| self.is_movable(it))
            {
                continue;
            }
            let classes =
                |it: &Operator| Vec::from_iter(it.body.inputs.iter().map(|it| self.find(it.class)));
            match families.iter_mut().find(|family| classes(&family[0].1) == classes(&aggregate)) {
                Some(family) => {
                    let labels: Vec<Label> =
                        family[0].1.body.inputs.iter().map(|it| it.label).collect();
                    self.relabel(&mut aggregate, &labels);
                    family.push((input, aggregate));
                }
                None => families.push(vec![(input, aggregate)]),
            }
        }
        families.retain(|family| family.len() > 1);
        let mut fused = (!families.is_empty()).then(|| block.clone())?;
        families.iter().for_each(|family| self.fuse(&mut fused, family));
        Some(fused)
    }

    fn fuse(&mut self, block: &mut Operator, family: &[(&Input, Operator)]) {
        let Body { inputs, mut filter } = family[0].1.body.clone();
        filter.retain(|term| {
            family.iter().all(|(_, aggregate)| aggregate.body.filter.contains(term))
        });
        let (mut old, mut calls, mut cases) = (Vec::new(), Vec::new(), Vec::new());
        for (input, aggregate) in family {
            let rest = aggregate.body.filter.iter().copied().filter(|term| !filter.contains(term));
            let case = self.terms.test(Op::And, rest);
            cases.push(case);
            old.extend(self.columns(input));
            for &whole in &aggregate.outputs {
                let (call, condition) = self.terms.unfiltered(whole);
                let filtered = match self.terms.test(Op::And, condition.into_iter().chain([case])) {
                    Term::TRUE => call,
                    condition => {
                        self.terms.make(Kind::Filtered, self.terms.ty(call), [call, condition])
                    }
                };
                calls.push(self.terms.inherit(whole, filtered));
            }
        }
        filter.push(self.terms.test(Op::Or, cases));
        let head = Head::Aggregate { keys: 0, grouping: Grouping::Scalar };
        let relation = self.build(Operator::new(head, Body { inputs, filter }, calls));
        let gone: Vec<Label> = family.iter().map(|(input, _)| input.label).collect();
        self.read_instead(block, &gone, &old, relation);
    }
}
