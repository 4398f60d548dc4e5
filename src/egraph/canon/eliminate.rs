//! Joins that keys and foreign keys make needless.

use std::sync::Arc;

use super::super::bits::Bits;
use super::super::domain::Order;
use super::super::graph::Graph;
use super::super::language::{Body, Class, Grouping, Head, Input, Operator, Relation, Role};
use super::super::term::{Kind, Term};
use crate::plan::{Op, Table};

impl Graph {
    /// Whether the terms are known to be equal and not NULL, and one may replace the other.
    pub(super) fn are_equal(&self, a: Term, b: Term) -> bool {
        self.can_equate(a, b)
            && !self.can_be_null(a)
            && !self.can_be_null(b)
            && self.order(a, b) == Order::EQUAL
    }

    /// Whether two inputs read the same rows.
    pub(super) fn read_alike(&self, a: &Input, b: &Input) -> bool {
        let may_differ = if self.proving() { Bits::NONE } else { Bits::TIES };
        a.label != b.label
            && a.class == b.class
            && a.args == b.args
            && !self.class(a.class).bits.meets(may_differ)
    }

    /// Whether `dependent` needs `input` to be attached first, directly or through others.
    pub(super) fn depends_on(&self, operator: &Operator, dependent: &Input, input: &Input) -> bool {
        let mut needed = vec![dependent];
        let mut next = 0;
        while let Some(&current) = needed.get(next) {
            let reads = |other: &&Input| {
                current
                    .on
                    .iter()
                    .chain(&current.args)
                    .any(|&term| self.terms.mentions(term, other.label))
            };
            let new: Vec<&Input> = operator
                .body
                .inputs
                .iter()
                .filter(|other| needed.iter().all(|old| old.label != other.label))
                .filter(reads)
                .collect();
            needed.extend(new);
            next += 1;
        }
        needed[1..].iter().any(|other| other.label == input.label)
    }

    pub(super) fn merge_self_joins(&mut self, operator: &mut Operator, _: bool) -> bool {
        let count = operator.body.inputs.len();
        for (index, kept) in
            (1..count).rev().flat_map(|index| (0..index).map(move |kept| (index, kept)))
        {
            let (input, kept) = (&operator.body.inputs[index], &operator.body.inputs[kept]);
            if !self.read_alike(input, kept) {
                continue;
            }
            let (input, kept) = (input.clone(), kept.clone());
            if let Some((columns, flag)) = self.same_row(operator, &input, &kept) {
                operator.body.inputs.remove(index);
                self.replace_input_terms(operator, input.label, &columns, Some(flag));
                return true;
            }
        }
        false
    }

    /// The columns and flag of `input` in terms of `kept`, if it can only read the row that `kept` does.
    fn same_row(
        &mut self,
        operator: &Operator,
        input: &Input,
        kept: &Input,
    ) -> Option<(Vec<Term>, Term)> {
        let (own, columns) = (self.columns(input), self.columns(kept));
        let on: Vec<Term> = input
            .on
            .iter()
            .map(|&term| self.terms.substitute(term, input.label, &columns, None))
            .collect();
        if kept.role != Role::Inner {
            let same = on.len() == kept.on.len() && on.iter().all(|term| kept.on.contains(term));
            let mergeable =
                input.role == Role::Mark || (kept.role == Role::Left && self.matches_once(input));
            return (same && mergeable && !self.depends_on(operator, input, kept))
                .then(|| (columns, self.terms.flag(kept.label)));
        }
        let equalities = match input.role {
            Role::Inner => self.agreeing_columns(&own, &columns, &operator.body.filter),
            _ => self.afresh(|graph| {
                let possible = graph.enter_base(&operator.body) && graph.assume_all(&input.on);
                possible.then(|| graph.agreeing_columns(&own, &columns, &input.on))
            })?,
        };
        if !self.matches_once(&Input { on: equalities, ..input.clone() })
            || self.depends_on(operator, kept, input)
        {
            return None;
        }
        if input.role == Role::Inner {
            return Some((columns, Term::TRUE));
        }
        if on.iter().any(|&term| self.is_pinned(term)) {
            return None;
        }
        let all = self.terms.test(Op::And, on);
        let flag = self.terms.test(Op::IsTrue, [all]);
        Some((columns.iter().map(|&column| self.terms.guarded(flag, column)).collect(), flag))
    }

    /// An equality for each position at which two rows are known to agree, or `conjuncts` say so.
    fn agreeing_columns(
        &mut self,
        first: &[Term],
        second: &[Term],
        conjuncts: &[Term],
    ) -> Vec<Term> {
        let mut equalities = Vec::new();
        for (&a, &b) in first.iter().zip(second) {
            if self.are_equal(a, b) {
                equalities.push(self.terms.test(Op::Eq, [a, b]));
            } else {
                let is_pair = |&&term: &&Term| {
                    matches!(self.terms.kind(term), Kind::Call(Op::Eq | Op::IsNotDistinctFrom))
                        && [[a, b], [b, a]].iter().any(|pair| self.terms.args(term) == pair)
                };
                equalities.extend(conjuncts.iter().find(is_pair));
            }
        }
        equalities
    }

    /// The table and its columns, if these columns of a class hold the values of one row of it or NULLs.
    fn source_columns(
        &self,
        class: Class,
        columns: &[usize],
        depth: u32,
    ) -> Option<(&Arc<Table>, Vec<usize>)> {
        if let Some(table) = self.table_of(class) {
            return Some((table, columns.to_vec()));
        }
        let operator = &self.member(self.live(class).next()?).operator;
        if depth == 0
            || !operator.is_block()
            || matches!(operator.head, Head::Aggregate { grouping: Grouping::Sets(_), .. })
        {
            return None;
        }
        let terms: Vec<Term> = columns.iter().map(|&index| operator.outputs[index]).collect();
        let (input, positions) = self.positions_in(operator, &terms)?;
        self.source_columns(input.class, &positions, depth - 1)
    }

    /// The input that all the terms are columns of, and their positions.
    fn positions_in<'a>(
        &self,
        operator: &'a Operator,
        terms: &[Term],
    ) -> Option<(&'a Input, Vec<usize>)> {
        let input = operator.body.input(self.terms.label(*terms.first()?)?)?;
        let position = |&term: &Term| match self.terms.kind(term) {
            Kind::Column(label, index) if label == input.label => Some(index as usize),
            _ => None,
        };
        Some((input, terms.iter().map(position).collect::<Option<_>>()?))
    }

    /// Whether `values` are a foreign key to `columns` of `parent`.
    fn references(
        &self,
        operator: &Operator,
        values: &[Term],
        parent: &Table,
        columns: &[usize],
    ) -> bool {
        let Some((input, positions)) = self.positions_in(operator, values) else { return false };
        let Some((table, positions)) = self.source_columns(input.class, &positions, 4) else {
            return false;
        };
        (table.name == parent.name && positions == columns)
            || table.foreign_keys.iter().any(|key| {
                let declared = |pair: (&usize, &usize)| {
                    key.columns.iter().zip(&key.referenced).any(|other| other == pair)
                };
                key.table == parent.name
                    && key.columns.len() == columns.len()
                    && positions.iter().zip(columns).all(declared)
            })
    }

    pub(super) fn drop_parent_tables(&mut self, operator: &mut Operator, _: bool) -> bool {
        for index in (0..operator.body.inputs.len())
            .filter(|_| operator.body.inputs.len() > 1)
            .collect::<Vec<_>>()
        {
            let Some(table) = self
                .table_of(operator.body.inputs[index].class)
                .filter(|table| !table.unique.is_empty())
                .cloned()
            else {
                continue;
            };
            let changed = match operator.body.inputs[index].role {
                Role::Inner => {
                    self.drop_inner_parent(operator, index, &table)
                        || self.drop_referenced_parent(operator, index, &table)
                }
                _ => self.drop_outer_parent(operator, index, &table),
            };
            if changed {
                return true;
            }
        }
        false
    }

    fn drop_inner_parent(&mut self, operator: &mut Operator, index: usize, table: &Table) -> bool {
        let parent = operator.body.inputs[index].clone();
        let read = self.columns_read(operator, &parent);
        if !table
            .unique
            .iter()
            .any(|key| key.len() == read.len() && key.iter().all(|column| read.contains(column)))
        {
            return false;
        }
        let mut columns = self.columns(&parent);
        let variables = self.variables_of(&operator.body, operator.body.filter.iter().copied());
        for child in operator
            .body
            .inputs
            .iter()
            .filter(|child| child.role == Role::Inner && child.label != parent.label)
        {
            let equal = |&key: &usize| {
                variables.iter().copied().find(|&term| {
                    self.terms.label(term) == Some(child.label)
                        && self.are_equal(term, columns[key])
                })
            };
            let Some(values) = read.iter().map(equal).collect::<Option<Vec<Term>>>() else {
                continue;
            };
            if self.references(operator, &values, table, &read)
                && !self.depends_on(operator, child, &parent)
            {
                read.iter().zip(values).for_each(|(&key, value)| columns[key] = value);
                operator.body.inputs.remove(index);
                self.replace_input_terms(operator, parent.label, &columns, None);
                return true;
            }
        }
        false
    }

    /// The keys of the parent rows that some child references are the children's distinct foreign keys.
    fn drop_referenced_parent(
        &mut self,
        operator: &mut Operator,
        index: usize,
        table: &Table,
    ) -> bool {
        let parent = operator.body.inputs[index].clone();
        let marks = operator
            .body
            .inputs
            .iter()
            .enumerate()
            .filter(|(_, input)| input.role == Role::Mark && self.proving());
        let Some((position, child)) =
            marks.map(|(position, input)| (position, input.clone())).find(|(_, child)| {
                self.terms
                    .existing_flag(child.label)
                    .is_some_and(|flag| operator.body.filter.contains(&flag))
                    && child.on.iter().any(|&term| self.terms.mentions(term, parent.label))
            })
        else {
            return false;
        };
        let (links, local): (Vec<Term>, Vec<Term>) =
            child.on.iter().partition(|&&term| !self.is_over(term, &[child.label]));
        let Some((keys, values)) = self.key_equalities(&links, &parent) else { return false };
        let is_key = |key: &Vec<usize>| {
            key.len() == keys.len() && key.iter().all(|column| keys.contains(column))
        };
        if !table.unique.iter().any(is_key)
            || !self.columns_read(operator, &parent).iter().all(|column| keys.contains(column))
            || !values.iter().all(|&value| self.terms.label(value) == Some(child.label))
            || !child.args.is_empty()
            || !self.references(operator, &values, table, &keys)
        {
            return false;
        }
        let filter = local
            .into_iter()
            .chain(values.iter().map(|&value| self.terms.test(Op::IsNotNull, [value])))
            .collect();
        let rows = Body {
            inputs: vec![Input { role: Role::Inner, on: Vec::new(), ..child.clone() }],
            filter,
        };
        let distinct = self.distinct(Relation { body: rows, columns: values });
        let mut columns = self.columns(&parent);
        keys.iter().zip(distinct.columns).for_each(|(&key, value)| columns[key] = value);
        operator.body.inputs.remove(position);
        operator.body.inputs.retain(|input| input.label != parent.label);
        self.replace_input_terms(operator, child.label, &[], Some(Term::TRUE));
        self.replace_input_terms(operator, parent.label, &columns, None);
        operator.body.absorb(distinct.body);
        true
    }

    /// If each conjunct equates another column of `parent` with a column from elsewhere: the positions
    /// of the former, and the latter.
    fn key_equalities(
        &self,
        conjuncts: &[Term],
        parent: &Input,
    ) -> Option<(Vec<usize>, Vec<Term>)> {
        let pair = |&term: &Term| {
            let (&[a, b], true) = (self.terms.args(term), self.terms.is(term, Op::Eq)) else {
                return None;
            };
            [(a, b), (b, a)].into_iter().find_map(|(key, value)| match self.terms.kind(key) {
                Kind::Column(label, position)
                    if label == parent.label
                        && self.terms.label(value) != Some(label)
                        && self.can_equate(key, value) =>
                {
                    Some((position as usize, value))
                }
                _ => None,
            })
        };
        let (keys, values): (Vec<usize>, Vec<Term>) =
            conjuncts.iter().map(pair).collect::<Option<_>>()?;
        (0..keys.len()).all(|index| !keys[..index].contains(&keys[index])).then_some((keys, values))
    }

    /// An ON that is just a foreign key matches whenever the key is not NULL.
    fn drop_outer_parent(&mut self, operator: &mut Operator, index: usize, table: &Table) -> bool {
        let parent = operator.body.inputs[index].clone();
        let Some((keys, values)) = self.key_equalities(&parent.on, &parent) else { return false };
        if !self.references(operator, &values, table, &keys) || !self.matches_once(&parent) {
            return false;
        }
        let present: Vec<Term> =
            values.iter().map(|&value| self.terms.test(Op::IsNotNull, [value])).collect();
        let flag = self.terms.test(Op::And, present);
        let mut outside = operator.clone();
        outside.body.inputs.remove(index);
        if self.columns_read(&outside, &parent).iter().all(|column| keys.contains(column)) {
            let mut columns = self.columns(&parent);
            for (&key, &value) in keys.iter().zip(&values) {
                columns[key] =
                    if keys.len() == 1 { value } else { self.terms.guarded(flag, value) };
            }
            self.replace_input_terms(&mut outside, parent.label, &columns, Some(flag));
            *operator = outside;
            return true;
        }
        let certain = self.afresh(|graph| {
            graph.enter_base(&operator.body)
                && values.iter().all(|&value| !graph.can_be_null(value))
        });
        if certain {
            self.make_inner(operator, index);
        }
        certain
    }
}
