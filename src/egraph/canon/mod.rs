//! Canonical forms: every operator passes through here on its way into the e-graph.
//!
//! A draft may read columns of enclosing drafts. They become its parameters, and what is built comes
//! back as a [`Relation`] that passes them as arguments and undoes the sorting of the columns.

mod block;
mod copies;
mod counts;
mod eliminate;
mod groups;
mod heads;
mod marks;
mod merge;
mod order;
mod outer;
mod prune;
mod sets;
mod subquery;
mod windows;

use super::bits::Bits;
use super::graph::{Graph, MemberId};
use super::language::{Body, Class, Head, Input, Label, Operator, Relation, Role};
use super::term::{Kind, Term};
use crate::plan::DataType;

/// What the reader of a sealed select may be told in place of a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Seal {
    /// Only columns, since the reader may pad them with NULLs.
    Columns,
    /// Constants too.
    Bag,
    /// Constants too, and the reader does not count duplicates.
    Set,
}

/// An input and the terms over it that stand for the outputs that were asked for.
pub(crate) type Sealed = (Input, Vec<Term>);

impl From<Sealed> for Relation {
    fn from((input, columns): Sealed) -> Self {
        Self { body: Body::of(input), columns }
    }
}

impl Graph {
    /// Adds an operator in canonical form. A select stays open.
    pub fn build(&mut self, mut operator: Operator) -> Relation {
        match operator.head {
            Head::Select | Head::Sort => {
                return Relation { body: operator.body, columns: operator.outputs };
            }
            Head::Scan(_) | Head::Opaque(_) => {
                unreachable!("leaves have one form, and are added as they are")
            }
            _ => {}
        }
        let free = self.lift_params(&mut operator);
        let mut relation = self.afresh(|graph| match operator.head {
            Head::Values { .. } => graph.build_values(operator),
            Head::Set { .. } => graph.build_set(operator),
            Head::FullJoin => graph.build_full_join(operator),
            Head::Aggregate { .. } => graph.build_aggregate(operator),
            _ => graph.build_rowwise(operator),
        });
        self.lower_params(relation.body.terms_mut().chain(&mut relation.columns), &free);
        relation
    }

    /// Closes a select, with its columns in canonical order.
    pub fn seal(&mut self, relation: Relation, mode: Seal) -> Sealed {
        let mut operator = Operator::from(relation);
        let free = self.lift_params(&mut operator);
        let (mut input, mut columns) = self.afresh(|graph| {
            graph.normalize(&mut operator, mode == Seal::Set);
            let stays_outside = |graph: &Self, term: Term| {
                mode != Seal::Columns
                    && !graph.terms.has(term, Bits::VARIABLE)
                    && graph.terms.size(term) == 1
            };
            let is_plain = |&term: &Term| {
                stays_outside(graph, term) || matches!(graph.terms.kind(term), Kind::Column(..))
            };
            if operator.body.inputs.len() == 1
                && !operator.body.discards()
                && operator.outputs.iter().all(is_plain)
            {
                let operator = graph.detach(&operator);
                let Relation { mut body, columns } =
                    Relation { body: operator.body, columns: operator.outputs };
                return (body.inputs.swap_remove(0), columns);
            }
            let asked = operator.outputs.clone();
            operator.outputs.retain(|&term| !stays_outside(graph, term));
            let (member, (input, inner)) = graph.finish(operator);
            graph.member_mut(member).sealed = Some(mode == Seal::Set);
            let mut inner = inner.into_iter();
            let columns = asked.iter().filter_map(|&term| {
                if stays_outside(graph, term) { Some(term) } else { inner.next() }
            });
            (input, columns.collect())
        });
        self.lower_params(input.args.iter_mut().chain(&mut columns), &free);
        (input, columns)
    }

    /// Closes a select or sort with its columns in the given order. Returns the class's arguments too.
    pub fn pin(&mut self, mut operator: Operator) -> (Class, Vec<Term>) {
        let free = self.lift_params(&mut operator);
        let (class, mut args) = self.afresh(|graph| {
            graph.normalize(&mut operator, false);
            let args = graph.break_ties(&mut operator, order::Outputs::Fixed, true);
            let params: Vec<DataType> = args.iter().map(|&arg| graph.terms.ty(arg)).collect();
            (graph.add_select(operator, &params), args)
        });
        self.lower_params(args.iter_mut(), &free);
        (self.find(class), args)
    }

    /// The class of an operator that has the columns and parameters of `like`. The id is that of the
    /// very e-node, for proofs.
    pub fn pin_like(&mut self, operator: Operator, like: Class) -> Class {
        let mut operator =
            if operator.head == Head::Sort { operator } else { self.build(operator).into() };
        let data = self.class(like);
        let (params, facts) = (data.params.clone(), data.facts.clone());
        operator
            .outputs
            .iter_mut()
            .zip(&facts.types)
            .for_each(|(term, &ty)| *term = self.retype(*term, ty));
        self.afresh(|graph| {
            graph.normalize(&mut operator, false);
            graph.break_ties(&mut operator, order::Outputs::Fixed, false);
            graph.add_select(operator, &params)
        })
    }

    /// Adds a finished select, unless it only repeats its input.
    fn add_select(&mut self, operator: Operator, params: &[DataType]) -> Class {
        if let (Head::Select, [input], false) =
            (&operator.head, &operator.body.inputs[..], operator.body.discards())
            && *self.class(input.class).params == *params
            && input.args == self.params(input.class)
            && operator.outputs == self.columns(input)
        {
            let built =
                self.touched.iter().rev().find(|&&id| self.class_of(id) == self.find(input.class));
            return built.map_or(input.class, |&id| Class(self.member(id).node));
        }
        let member = self.add(operator, params);
        Class(self.member(member).node)
    }

    /// Adds a normalized block with its parameters and outputs sorted, and each output once. Keys stay
    /// before calls.
    fn finish(&mut self, mut operator: Operator) -> (MemberId, Sealed) {
        let args = self.break_ties(&mut operator, order::Outputs::Free, true);
        let asked = operator.outputs.clone();
        let is_call = |graph: &Self, term: Term| graph.terms.has(term, Bits::AGGREGATE_CALL);
        operator.outputs.sort_by_key(|&term| {
            (is_call(self, term), self.terms.rank(term), self.terms.hash(term))
        });
        operator.outputs.dedup();
        if let Head::Aggregate { keys, .. } = &mut operator.head {
            *keys = operator.outputs.iter().filter(|&&term| !is_call(self, term)).count();
        }
        let position: rustc_hash::FxHashMap<Term, usize> =
            operator.outputs.iter().copied().zip(0..).collect();
        let (member, input) = self.add_with_args(operator, args);
        let columns = self.columns(&input);
        (member, (input, asked.iter().map(|term| columns[position[term]]).collect()))
    }

    fn add_with_args(&mut self, operator: Operator, args: Vec<Term>) -> (MemberId, Input) {
        let params: Vec<DataType> = args.iter().map(|&arg| self.terms.ty(arg)).collect();
        let member = self.add(operator, &params);
        (member, self.input(self.class_of(member), args))
    }

    /// A copy with fresh labels and the same parameters.
    fn detach(&mut self, operator: &Operator) -> Operator {
        let mut copy = operator.clone();
        let labels: Vec<Label> = copy.body.inputs.iter().map(|_| self.fresh_label()).collect();
        self.relabel(&mut copy, &labels);
        copy
    }

    /// Gives the inputs these labels, by position.
    pub fn relabel(&mut self, operator: &mut Operator, labels: &[Label]) {
        let inputs = operator.body.inputs.iter_mut().zip(labels);
        let renamed: rustc_hash::FxHashMap<Label, Label> = inputs
            .map(|(input, &new)| (std::mem::replace(&mut input.label, new), new))
            .filter(|(old, new)| old != new)
            .collect();
        if renamed.is_empty() {
            return;
        }
        self.rewrite_variables(operator, |terms, variable| {
            match (
                terms.kind(variable),
                terms.label(variable).and_then(|label| renamed.get(&label)),
            ) {
                (Kind::Column(_, index), Some(&label)) => {
                    terms.leaf(Kind::Column(label, index), terms.ty(variable))
                }
                (_, Some(&label)) => terms.flag(label),
                _ => variable,
            }
        });
    }

    /// Turns what a draft reads from outside into parameters, and returns what they stand for.
    fn lift_params(&mut self, operator: &mut Operator) -> Vec<Term> {
        let own: rustc_hash::FxHashSet<Label> =
            operator.body.inputs.iter().map(|input| input.label).collect();
        let is_own = |terms: &super::term::Terms, variable: Term| {
            terms.label(variable).is_some_and(|label| own.contains(&label))
        };
        let mut free = indexmap::IndexSet::<Term, rustc_hash::FxBuildHasher>::default();
        if !operator
            .terms()
            .all(|term| self.terms.all_variables(term, |variable| is_own(&self.terms, variable)))
        {
            self.rewrite_variables(operator, |terms, variable| match is_own(terms, variable) {
                true => variable,
                false => {
                    terms.leaf(Kind::Param(free.insert_full(variable).0 as u32), terms.ty(variable))
                }
            });
        }
        free.into_iter().collect()
    }

    fn lower_params<'a>(&mut self, terms: impl Iterator<Item = &'a mut Term>, free: &[Term]) {
        for term in terms.filter(|_| !free.is_empty()) {
            *term = self.terms.map_variables(*term, &mut |terms, variable| match terms
                .kind(variable)
            {
                Kind::Param(index) => free[index as usize],
                _ => variable,
            });
        }
    }

    /// The body without rows.
    pub fn empty_body(&mut self) -> Body {
        let empty = Operator::new(Head::Values { rows: 0 }, Body::default(), Vec::new());
        Body::of(self.add_with_args(empty, Vec::new()).1)
    }

    /// No rows, with columns typed like these.
    pub fn empty_relation(&mut self, like: &[Term]) -> Relation {
        let columns = like.iter().map(|&term| self.terms.null(self.terms.ty(term))).collect();
        Relation { body: self.empty_body(), columns }
    }

    pub fn is_empty_body(&self, body: &Body) -> bool {
        body.inputs
            .iter()
            .any(|input| input.role == Role::Inner && self.facts(input.class).at_most(0))
    }

    /// Replaces an input's columns and flag throughout an operator.
    fn replace_input_terms(
        &mut self,
        operator: &mut Operator,
        label: Label,
        columns: &[Term],
        flag: Option<Term>,
    ) {
        for term in operator.terms_mut() {
            *term = self.terms.substitute(*term, label, columns, flag);
        }
    }

    /// Puts a relation with the same columns in the place of an input, which keeps its role and ON.
    pub fn replace_input(&mut self, operator: &mut Operator, index: usize, relation: Relation) {
        let (new, columns) = match self.is_plain(&relation) {
            true => (relation.body.inputs[0].clone(), relation.columns),
            false => self.seal(relation, Seal::Columns),
        };
        self.swap_input(operator, index, new, &columns);
    }

    fn swap_input(&mut self, operator: &mut Operator, index: usize, new: Input, columns: &[Term]) {
        let flag = self.terms.flag(new.label);
        let old = &mut operator.body.inputs[index];
        let label = std::mem::replace(&mut old.label, new.label);
        (old.class, old.args) = (new.class, new.args);
        old.source = old.source.take().or(new.source);
        self.replace_input_terms(operator, label, columns, Some(flag));
    }

    /// The columns and flags of a body's inputs that the terms read.
    pub fn variables_of(&self, body: &Body, terms: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let mut found = indexmap::IndexSet::<Term, rustc_hash::FxBuildHasher>::default();
        for term in terms {
            self.terms.all_variables(term, |variable| {
                if self.terms.label(variable).is_some_and(|label| body.input(label).is_some()) {
                    found.insert(variable);
                }
                true
            });
        }
        found.into_iter().collect()
    }

    /// Replaces each of `old` by the term at its position in `new`, outermost first.
    pub fn rename(&mut self, term: Term, old: &[Term], new: &[Term]) -> Term {
        self.terms.replace(term, &mut |_, term| {
            old.iter().position(|&other| other == term).map(|index| new[index])
        })
    }
}

impl Graph {
    /// Whether a relation is just some columns of one input.
    pub fn is_plain(&self, relation: &Relation) -> bool {
        let [only] = &relation.body.inputs[..] else { return false };
        let is_own = |&term: &Term| matches!(self.terms.kind(term), Kind::Column(label, _) if label == only.label);
        !relation.body.discards() && relation.columns.iter().all(is_own)
    }
}
