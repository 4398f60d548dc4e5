//! The canonical forms of operators with branches: values, set operations and full joins.

use super::Canon;
use super::build::{Seal, Sealed};
use super::order::sort_inputs;
use super::steps::is_null_when_padded;
use crate::egraph::ir::{Bits, Body, Grouping, Head, Kind, Operator, Relation, Term, mix};
use crate::egraph::solver::Reading;
use crate::plan::SetKind;

/// For proofs, this many rows or fewer are a union of selects, so that rules see through them.
const MOST_SPELLED_ROWS: usize = 24;

impl Canon<'_> {
    /// A set operation over relations with the same columns.
    pub fn combine(&mut self, kind: SetKind, all: bool, branches: Vec<Relation>) -> Relation {
        let sealed = branches.into_iter().map(|branch| self.seal(branch, Seal::Bag)).collect();
        let operator = set_operator(kind, all, sealed);
        self.build(operator)
    }

    /// The distinct rows of a relation.
    pub fn distinct(&mut self, relation: Relation) -> Relation {
        let head = Head::Aggregate { keys: relation.columns.len(), grouping: Grouping::Keyed };
        self.build(Operator::new(head, relation.body, relation.columns))
    }

    pub fn build_values(&mut self, mut operator: Operator) -> Relation {
        let solver = &mut self.solver();
        operator.outputs.iter_mut().for_each(|term| *term = solver.simplify(*term, Reading::Value));
        let mut rows: Vec<Vec<Term>> = operator.rows().map(<[Term]>::to_vec).collect();
        let select = |columns| Relation { body: Body::default(), columns };
        match rows.len() {
            0 => self.empty_relation(&[]),
            1 => select(operator.outputs),
            count if self.job.strategy.spells_out && count <= MOST_SPELLED_ROWS => {
                self.combine(SetKind::Union, true, rows.into_iter().map(select).collect())
            }
            _ => {
                if self.job.strategy.one_spelling {
                    rows.sort_by_cached_key(|row| {
                        row.iter().map(|&term| self.terms.hash(term)).collect::<Vec<_>>()
                    });
                    operator.outputs = rows.concat();
                }
                self.add_as_it_is(operator).into()
            }
        }
    }

    /// Whether sealing this branch again would only give it back.
    fn is_sealed(&self, (input, row): &Sealed) -> bool {
        let class = self.find(input.class);
        let is_current = |id| {
            let member = self.member(id);
            member.sealed == Some(false)
                && self
                    .children(&member.operator)
                    .iter()
                    .all(|&child| self.class(child).changed <= member.checked)
        };
        let columns: rustc_hash::FxHashSet<Term> =
            row.iter().copied().filter(|&term| self.terms.has(term, Bits::VARIABLE)).collect();
        input.args.is_empty()
            && row.iter().all(|&term| self.terms.size(term) == 1)
            && (self.table_of(class).is_some()
                || (columns.len() == self.facts(class).types.len()
                    && self.definition(class).is_some_and(is_current)))
    }

    pub fn build_set(&mut self, mut operator: Operator) -> Relation {
        let Head::Set { kind, all } = operator.head else { unreachable!("checked by `build`") };
        self.refresh_references(&mut operator);
        let mut pending: Vec<(Sealed, u32)> =
            branches_of(&operator).into_iter().rev().map(|branch| (branch, 0)).collect();
        let like = pending.last().map(|branch| branch.0.1.clone()).unwrap_or_default();
        let mut branches: Vec<Sealed> = Vec::new();
        while let Some((branch, depth)) = pending.pop() {
            let (input, row) =
                if self.is_sealed(&branch) { branch } else { self.seal(branch.into(), Seal::Bag) };
            let is_first = branches.is_empty();
            if self.facts(input.class).at_most(0) {
                if kind == SetKind::Intersect || (kind == SetKind::Except && is_first) {
                    return self.empty_relation(&like);
                }
                continue;
            }
            let is_cyclic = |other: &Operator| {
                other
                    .body
                    .inputs
                    .iter()
                    .any(|inner| self.find(inner.class) == self.find(input.class))
            };
            let flattens = depth < 16
                && !self.terms.meter.is_spent()
                && kind == SetKind::Union
                && !self.shared.contains(&input.class);
            match self.operator_where(input.class, |other| {
                flattens && other.head == operator.head && !is_cyclic(other)
            }) {
                Some(nested) => {
                    // Each branch costs as much again until the union is added.
                    self.terms
                        .meter
                        .charge(40 * nested.outputs.len().max(nested.body.inputs.len()));
                    let mut nested = nested.instantiate(self.terms, &input.args);
                    self.refresh_references(&mut nested);
                    for (inner, columns) in branches_of(&nested).into_iter().rev() {
                        let row = self.terms.substitute_all(&row, input.label, &columns);
                        pending.push(((inner, row), depth + 1));
                    }
                }
                None => branches.push((input, row)),
            }
        }
        match branches.len() {
            0 => return self.empty_relation(&like),
            1 => {
                let (input, row) = branches.remove(0);
                let only = Operator::new(Head::Select, Body::of(input), row).detach(self.terms);
                let only = self.build(only);
                return if all { only } else { self.distinct(only) };
            }
            _ => {}
        }
        self.arrange(kind, all, branches)
    }

    /// Adds a set operation with its columns and branches in canonical order.
    fn arrange(&mut self, kind: SetKind, all: bool, mut branches: Vec<Sealed>) -> Relation {
        let terms = self.terms;
        let shape = |term: Term| match terms.kind(term) {
            Kind::Column(_, index) => u64::from(index),
            _ => terms.hash(term),
        };
        let column =
            |index: usize| branches.iter().map(|branch| branch.1[index]).collect::<Vec<Term>>();
        let columns: Vec<Vec<Term>> = (0..branches[0].1.len()).map(column).collect();
        let is_constant = |column: &[Term]| {
            !terms.has(column[0], Bits::VARIABLE) && column.iter().all(|&term| term == column[0])
        };
        let mut kept: Vec<usize> = (0..columns.len())
            .filter(|&index| {
                !is_constant(&columns[index]) && !columns[..index].contains(&columns[index])
            })
            .collect();
        if self.job.strategy.one_spelling {
            kept.sort_by_cached_key(|&index| {
                branches
                    .iter()
                    .map(|(input, row)| mix(self.class(input.class).key, shape(row[index])))
                    .fold(0, u64::wrapping_add)
            });
        }
        branches
            .iter_mut()
            .for_each(|(_, row)| *row = kept.iter().map(|&index| row[index]).collect());
        if self.job.strategy.one_spelling {
            // Of equal values that are not identical, an intersection keeps those of its first branch.
            let identical = branches[0].1.iter().all(|&term| terms.is_identity(term));
            branches[usize::from(
                kind == SetKind::Except || (kind == SetKind::Intersect && !identical),
            )..]
                .sort_by_cached_key(|(input, row)| {
                    (
                        self.class(input.class).key,
                        row.iter().map(|&term| shape(term)).collect::<Vec<_>>(),
                    )
                });
        }
        let (input, outputs) = self.add_as_it_is(set_operator(kind, all, branches));
        let output = |column: &Vec<Term>| {
            kept.iter()
                .position(|&index| columns[index] == *column)
                .map_or(column[0], |position| outputs[position])
        };
        Relation { columns: columns.iter().map(output).collect(), body: Body::of(input) }
    }

    pub fn build_full_join(&mut self, mut operator: Operator) -> Relation {
        let terms = self.terms;
        self.refresh_references(&mut operator);
        for index in 0..2 {
            self.reseal_side(&mut operator, index);
        }
        sort_inputs(self, &mut operator);
        self.simplify_full_on(&mut operator);
        if operator.body.inputs[0].class == operator.body.inputs[1].class {
            let mut swapped = operator.clone();
            swapped.body.inputs.swap(0, 1);
            swapped.number_inputs(terms);
            self.simplify_full_on(&mut swapped);
            let weight = |other: &Operator| {
                let sum = |list: &[Term]| {
                    list.iter().map(|&term| terms.hash(term)).fold(0, u64::wrapping_add)
                };
                (
                    sum(&other.body.filter),
                    sum(&other.body.variables_of(terms, other.outputs.iter().copied())),
                )
            };
            if weight(&swapped) < weight(&operator) {
                operator = swapped;
            }
        }
        let asked = operator.outputs.clone();
        let mut inner = operator.body.variables_of(terms, asked.iter().copied());
        inner.sort_by_key(|&term| terms.rank(term));
        operator.outputs = inner.clone();
        let (input, columns) = self.add_as_it_is(operator);
        Relation {
            body: Body::of(input),
            columns: asked.iter().map(|&term| terms.rename(term, &inner, &columns)).collect(),
        }
    }

    fn simplify_full_on(&mut self, operator: &mut Operator) {
        let solver = &mut self.solver();
        // Engines need the equalities between the sides of a full join as they were written.
        if self.terms.semantics.written {
            return operator
                .body
                .filter
                .iter_mut()
                .for_each(|term| *term = solver.simplify(*term, Reading::Truth));
        }
        let on = solver.supposing(|solver| {
            solver
                .see_inputs(self.graph, &operator.body)
                .then(|| solver.conjunction(&operator.body.filter))
                .flatten()
        });
        operator.body.filter = on.unwrap_or_else(|| vec![Term::FALSE]);
    }

    /// Narrows one side of a full join. For proofs, what is NULL on a padded row is computed above.
    fn reseal_side(&mut self, operator: &mut Operator, index: usize) {
        let terms = self.terms;
        let input = operator.body.inputs[index].clone();
        let read = operator.columns_read(terms, &input);
        let Relation { body, mut columns } = self.opened(&input);
        let mut wanted: Vec<Term> = Vec::new();
        for &position in &read {
            if self.job.strategy.flattens && is_null_when_padded(self, columns[position], &body) {
                wanted.extend(body.variables_of(terms, [columns[position]]));
            } else {
                wanted.push(columns[position]);
            }
        }
        let (new, sealed) = self.seal(Relation { body, columns: wanted.clone() }, Seal::Columns);
        for &position in &read {
            let column = columns[position];
            // A constant that stays inside stands only for itself, not for its copies in other terms.
            columns[position] = match wanted.iter().position(|&term| term == column) {
                Some(own) => sealed[own],
                None => terms.map_variables(column, &mut |variable| {
                    wanted
                        .iter()
                        .position(|&term| term == variable)
                        .map_or(variable, |own| sealed[own])
                }),
            };
        }
        operator.swap_input(terms, index, new, &columns);
    }
}

fn branches_of(operator: &Operator) -> Vec<Sealed> {
    operator.body.inputs.iter().cloned().zip(operator.rows().map(<[Term]>::to_vec)).collect()
}

fn set_operator(kind: SetKind, all: bool, branches: Vec<Sealed>) -> Operator {
    let (inputs, rows): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
    Operator::new(Head::Set { kind, all }, Body { inputs, filter: Vec::new() }, rows.concat())
}
