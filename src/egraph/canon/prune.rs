//! Narrows the inputs of a block to the columns that it reads.

use super::super::bits::Bits;
use super::super::graph::Graph;
use super::super::language::{Grouping, Head, Input, Operator, Relation, Role};
use super::super::term::Term;
use super::Seal;
use crate::plan::SetKind;

impl Graph {
    pub(super) fn prune_inputs(&mut self, operator: &mut Operator, _: bool) -> bool {
        let mut changed = false;
        for index in 0..operator.body.inputs.len() {
            let input = &operator.body.inputs[index];
            if self.table_of(input.class).is_some() || self.shared.contains(&input.class) {
                continue;
            }
            let (read, input) = (self.columns_read(operator, input), input.clone());
            let width = self.facts(input.class).types.len();
            if read.len() == width {
                continue;
            }
            let Some(relation) = self.narrowed(&input, &read) else { continue };
            let (new, narrow) = self.seal(relation, Seal::Columns);
            if self.find(new.class) != self.find(input.class)
                && self.facts(new.class).types.len() < width
            {
                let mut columns = vec![Term::FALSE; width];
                read.iter().zip(narrow).for_each(|(&position, column)| columns[position] = column);
                self.swap_input(operator, index, new, &columns);
                changed = true;
            }
        }
        changed
    }

    /// An input's rows with just the columns at `read`, if it can then compute less.
    fn narrowed(&mut self, input: &Input, read: &[usize]) -> Option<Relation> {
        let is_productive = |other: &Operator| {
            other.body.inputs.iter().all(|inner| self.find(inner.class) != self.find(input.class))
        };
        let operator = match self
            .operator_where(input.class, |other| other.head != Head::Select && is_productive(other))
        {
            Some(operator) => operator,
            // The select of a left or mark input narrows when it is regrouped.
            None if input.role == Role::Inner || !self.proving() => {
                self.member(self.definition(input.class)?).operator.clone()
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
                for key in (0..*keys)
                    .rev()
                    .filter(|key| *grouping == Grouping::Keyed && !read.contains(key))
                {
                    let others: Vec<Term> = needed
                        .iter()
                        .filter(|&&other| other != key)
                        .map(|&other| operator.outputs[other])
                        .collect();
                    if self.determines_all(&operator.body, &others, &[operator.outputs[key]]) {
                        needed.retain(|&other| other != key);
                    }
                }
                needed.extend(read.iter().filter(|&position| position >= keys));
                kept = needed;
            }
            _ => {}
        }
        if kept.len() == self.facts(input.class).types.len() {
            return None;
        }
        let mut narrow = self.instantiate(&operator, &input.args);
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
                .filter(|&&term| !self.terms.has(term, Bits::AGGREGATE_CALL))
                .count();
        }
        let Relation { body, columns } = self.build(narrow);
        let columns = kept
            .iter()
            .zip(columns)
            .filter(|(position, _)| read.contains(position))
            .map(|pair| pair.1)
            .collect();
        Some(Relation { body, columns })
    }
}
