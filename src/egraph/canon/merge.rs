//! Merges a select into the block that reads it.
//!
//! When optimizing, a merge is not made if it would put a condition that can fail beside the
//! conditions that guard it.

use super::super::bits::Bits;
use super::super::graph::{Graph, Member, MemberId};
use super::super::language::{Body, Class, Head, Input, Label, Operator, Relation, Role};
use super::super::simplify::Reading;
use super::super::term::{Kind, Term};
use super::Seal;
use crate::plan::{DataType, Op};

/// No merge copies an expression into a term larger than this, or makes a block wider than that.
const LARGEST_TERM: u32 = 2000;
const MOST_INPUTS: usize = 120;

impl Graph {
    /// The select that a class stands for, if it is nothing else that is still matched.
    pub fn definition(&self, class: Class) -> Option<MemberId> {
        let class = self.find(class);
        if self.shared.contains(&class)
            || self.live(class).any(|id| self.member(id).operator.head != Head::Select)
        {
            return None;
        }
        let inputs = |id: &MemberId| &self.member(*id).operator.body.inputs;
        let finite =
            self.live(class).filter(|id| inputs(id).iter().all(|it| self.find(it.class) != class));
        // One that only reorders the columns of another class leads to all the forms of that one.
        finite.min_by_key(|id| inputs(id).len() != 1 || self.member(*id).operator.body.discards())
    }

    /// A select member of an input's class, ready to take the input's place.
    pub fn open(&mut self, input: &Input, member: MemberId) -> Relation {
        let operator = self.member(member).operator.clone();
        let mut opened = self.instantiate(&operator, &input.args);
        self.refresh_references(&mut opened);
        if let [only] = &mut opened.body.inputs[..]
            && self.table_of(only.class).is_none()
        {
            only.source = input.source.clone().or(only.source.take());
        }
        Relation { body: opened.body, columns: opened.outputs }
    }

    /// An input as the select that it stands for, or else as it is.
    pub fn opened(&mut self, input: &Input) -> Relation {
        match self.definition(input.class) {
            Some(member) => self.open(input, member),
            None => self.read(self.find(input.class), input.args.clone()),
        }
    }

    pub(super) fn merge_inputs(&mut self, operator: &mut Operator, _: bool) -> bool {
        let (mut index, mut merges) = (0, 0);
        while index < operator.body.inputs.len() && merges < 4 * MOST_INPUTS {
            let input = &operator.body.inputs[index];
            match self.definition(input.class).filter(|_| input.role == Role::Inner) {
                Some(member) if self.merge_input(operator, index, member) => merges += 1,
                _ => index += 1,
            }
        }
        merges > 0
    }

    /// Replaces an inner input by a select of its class, if that is allowed.
    pub fn merge_input(&mut self, operator: &mut Operator, index: usize, member: MemberId) -> bool {
        let input = operator.body.inputs[index].clone();
        let Relation { body, columns } = self.open(&input, member);
        if body.inputs.len() > 1 && operator.body.inputs.len() + body.inputs.len() > MOST_INPUTS {
            return false;
        }
        let mut merged = operator.clone();
        self.replace_input_terms(&mut merged, input.label, &columns, None);
        let largest = columns.iter().map(|&term| self.terms.size(term)).max().unwrap_or(0);
        let swells = |(old, new): (Term, Term)| {
            self.terms.size(new) > LARGEST_TERM.max(self.terms.size(old).saturating_add(largest))
        };
        // A column that can fail and reads no row would go to another input, even if this one is empty.
        let strays = |&term: &Term| self.is_pinned(term) && self.is_over(term, &[]);
        if operator.terms().zip(merged.terms()).any(swells)
            || self.stays_lateral(&input, &body)
            || ((body.may_lose_rows() || columns.iter().any(strays))
                && self.needs_fence(operator, &merged, input.label))
        {
            return false;
        }
        merged.body.inputs.remove(index);
        merged.body.absorb(body);
        *operator = merged;
        true
    }

    /// Whether an input's select holds something that can fail, and that would run without an outer
    /// row if it became part of its reader.
    fn stays_lateral(&self, input: &Input, select: &Body) -> bool {
        !input.args.is_empty() && self.has_pinned(select)
    }

    /// Whether something that can fail reads an input before the block's own filter has run.
    fn needs_fence(&self, before: &Operator, after: &Operator, label: Label) -> bool {
        let reads = |term: Term| self.terms.mentions(term, label);
        let lateral = |input: &Input| {
            self.class(input.class).bits.meets(Bits::FALLIBLE)
                && input.args.iter().any(|&arg| reads(arg))
        };
        !self.proving()
            && (before
                .body
                .terms()
                .zip(after.body.terms())
                .any(|(old, new)| self.is_pinned(new) && (reads(old) || self.is_over(old, &[])))
                || before.body.inputs.iter().any(lateral))
    }

    /// Whether a term is NULL when all that it reads of a body is.
    pub(super) fn is_null_when_padded(&mut self, term: Term, body: &Body) -> bool {
        if let Kind::Column(label, _) = self.terms.kind(term) {
            return body.input(label).is_some();
        }
        let padded =
            self.terms.map_variables(term, &mut |terms, variable| match terms.label(variable) {
                Some(label) if body.input(label).is_none() => variable,
                // A padded flag is false, but NULL once it is a column of a sealed body: allow both.
                Some(label) if terms.kind(variable) == Kind::Flag(label) => {
                    terms.column(label, u32::MAX as usize, DataType::Boolean)
                }
                Some(_) => terms.null(terms.ty(variable)),
                None => variable,
            });
        let padded = self.afresh(|graph| graph.simplify(padded, Reading::Value));
        self.terms.is_null(padded)
    }

    /// Normalizes the selects that left and mark inputs read: one that reads a single relation
    /// dissolves into the ON; of a join, just the conjuncts that are about it alone stay inside.
    pub(super) fn regroup_inputs(&mut self, operator: &mut Operator, _: bool) -> bool {
        let mut changed = false;
        for index in (0..operator.body.inputs.len()).rev() {
            let input = &operator.body.inputs[index];
            if input.role == Role::Inner {
                continue;
            }
            let own = [input.label];
            let is_local =
                |term: Term| !self.terms.has(term, Bits::PARAM) && self.is_over(term, &own);
            let has_local_subquery =
                input.on.iter().any(|&term| self.terms.has(term, Bits::SUBQUERY) && is_local(term));
            let relation = match self.definition(input.class) {
                Some(member)
                    if self.is_grouped(operator, input, member)
                        && !input.on.iter().any(|&term| is_local(term)) =>
                {
                    continue;
                }
                Some(member) => self.open(&input.clone(), member),
                None if has_local_subquery && self.proving() => {
                    self.read(input.class, input.args.clone())
                }
                None => continue,
            };
            changed |= self.regroup(operator, index, relation);
        }
        changed
    }

    /// Whether a select is already as `regroup` would leave it.
    fn is_grouped(&self, operator: &Operator, input: &Input, member: MemberId) -> bool {
        let Member { operator: inner, sealed, .. } = self.member(member);
        *sealed == Some(input.role == Role::Mark)
            && inner.body.inputs.len() > 1
            && !(self.proving() && inner.body.inputs.iter().any(|input| input.role == Role::Left))
            && input.args.is_empty()
            && inner.outputs.iter().all(|&term| self.terms.is_variable(term))
            && self.columns_read(operator, input).len() == inner.outputs.len()
    }

    /// Makes a left or mark input read `relation`, which has the same columns.
    pub fn regroup(&mut self, operator: &mut Operator, index: usize, relation: Relation) -> bool {
        let old = operator.body.inputs[index].clone();
        let Relation { mut body, mut columns } = relation;
        let mut on: Vec<Term> = old
            .on
            .iter()
            .map(|&term| self.terms.substitute(term, old.label, &columns, None))
            .collect();
        on.append(&mut body.filter);
        let mut outside = operator.clone();
        outside.body.inputs.remove(index);
        let read = self.columns_read(&outside, &old);
        let keeps_shape = |graph: &mut Self, term: Term| {
            graph.is_pinned(term) || !graph.is_null_when_padded(term, &body)
        };
        if !self.proving()
            && (on.iter().copied().chain(body.terms()).any(|term| self.is_pinned(term))
                || self.stays_lateral(&old, &body)
                || body.inputs.is_empty()
                || read.iter().any(|&index| keeps_shape(self, columns[index])))
        {
            return false;
        }
        if columns.iter().any(|&term| self.terms.size(term) > LARGEST_TERM / 10) {
            return false;
        }
        if self.proving() {
            // One row that does not depend on the others is the same row inside and outside.
            let own: Vec<Label> = body.inputs.iter().map(|input| input.label).collect();
            let is_constant = |input: &mut Input| {
                let facts = self.facts(input.class);
                input.role == Role::Inner
                    && !input
                        .args
                        .iter()
                        .any(|&arg| own.iter().any(|&label| self.terms.mentions(arg, label)))
                    && facts.min_rows == 1
                    && facts.at_most(1)
            };
            outside.body.inputs.extend(body.inputs.extract_if(.., is_constant));
        }
        let mut later = if self.proving() && old.role == Role::Left {
            self.later_left_joins(&mut body, &on)
        } else {
            Vec::new()
        };
        let is_local = |graph: &Self, term: Term| {
            graph.terms.all_variables(term, |variable| {
                graph.terms.label(variable).is_some_and(|label| body.input(label).is_some())
            })
        };
        let has_subquery =
            on.iter().any(|&term| self.terms.has(term, Bits::SUBQUERY) && is_local(self, term));
        let mut input = match &body.inputs[..] {
            [] => None,
            [only] if only.role == Role::Inner && !(has_subquery && self.proving()) => {
                Some(only.clone())
            }
            _ => {
                let local: Vec<Term> =
                    on.extract_if(.., |&mut term| is_local(self, term)).collect();
                let wanted = self.variables_of(
                    &body,
                    on.iter()
                        .chain(later.iter().flat_map(|input| &input.on))
                        .copied()
                        .chain(read.iter().map(|&index| columns[index])),
                );
                body.filter = local;
                // The later joins rely on finding NULL, not a constant, in a padded row.
                let mode = match old.role {
                    Role::Mark => Seal::Set,
                    _ if later.is_empty() => Seal::Bag,
                    _ => Seal::Columns,
                };
                let (input, sealed) = self.seal(Relation { body, columns: wanted.clone() }, mode);
                if self.find(input.class) == self.find(old.class) {
                    return false;
                }
                on.iter_mut()
                    .chain(&mut columns)
                    .chain(later.iter_mut().flat_map(|input| &mut input.on))
                    .for_each(|term| *term = self.rename(*term, &wanted, &sealed));
                Some(input)
            }
        };
        let flag = match &mut input {
            Some(input) => self.terms.flag(input.label),
            None => {
                let all = self.terms.test(Op::And, on.clone());
                self.terms.test(Op::IsTrue, [all])
            }
        };
        let body =
            Body { inputs: input.iter().chain(&later).cloned().collect(), filter: Vec::new() };
        outside.body.inputs.append(&mut later);
        for &index in &read {
            if !self.is_null_when_padded(columns[index], &body) {
                columns[index] = self.terms.guarded(flag, columns[index]);
            }
        }
        self.replace_input_terms(&mut outside, old.label, &columns, Some(flag));
        if let Some(input) = input {
            let source = input.source.or(old.source);
            outside.body.inputs.insert(index, Input { role: old.role, on, source, ..input });
        }
        *operator = outside;
        true
    }

    /// Takes out of a padded body the left joins that can come after the padding, because they find no
    /// match for a padded row and no condition reads them.
    fn later_left_joins(&mut self, body: &mut Body, conditions: &[Term]) -> Vec<Input> {
        let mut later = Vec::new();
        for index in (0..body.inputs.len()).rev() {
            let mut rest = body.clone();
            let input = rest.inputs.remove(index);
            let is_read = rest
                .terms()
                .chain(conditions.iter().copied())
                .any(|term| self.terms.mentions(term, input.label));
            if input.role == Role::Left
                && input.args.is_empty()
                && !is_read
                && input.on.iter().any(|&term| self.is_null_when_padded(term, &rest))
            {
                later.push(input);
                *body = rest;
            }
        }
        later
    }

    /// The positions of an input's columns that an operator reads, in ascending order.
    pub fn columns_read(&self, operator: &Operator, input: &Input) -> Vec<usize> {
        let mut read = Vec::new();
        for term in operator.terms() {
            self.terms.walk(term, &mut |term| {
                if let Kind::Column(label, index) = self.terms.kind(term)
                    && label == input.label
                {
                    read.push(index as usize);
                }
                self.terms.may_mention(term, input.label)
            });
        }
        read.sort_unstable();
        read.dedup();
        read
    }
}
