//! The ways into the e-graph: building an operator, and closing a select.

use super::Canon;
use super::order::Outputs;
use crate::egraph::graph::MemberId;
use crate::egraph::ir::{
    Bits, Body, Class, Head, Input, Kind, Operator, Relation, Term, lower_params,
};
use crate::plan::DataType;
use crate::tree::grow;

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

impl Canon<'_> {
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
        let free = operator.lift_params(self.terms);
        let mut relation = grow(|| match operator.head {
            Head::Values { .. } => self.build_values(operator),
            Head::Set { .. } => self.build_set(operator),
            Head::FullJoin => self.build_full_join(operator),
            Head::Aggregate { .. } => self.build_aggregate(operator),
            _ => self.build_rowwise(operator),
        });
        lower_params(self.terms, relation.body.terms_mut().chain(&mut relation.columns), &free);
        relation
    }

    /// Closes a select, with its columns in canonical order.
    pub fn seal(&mut self, relation: Relation, mode: Seal) -> Sealed {
        let terms = self.terms;
        let mut operator = Operator::from(relation);
        let free = operator.lift_params(terms);
        let (mut input, mut columns) = grow(|| {
            self.normalize(&mut operator, mode == Seal::Set);
            let stays_outside = |term: Term| {
                mode != Seal::Columns && !terms.has(term, Bits::VARIABLE) && terms.size(term) == 1
            };
            let is_plain =
                |&term: &Term| stays_outside(term) || matches!(terms.kind(term), Kind::Column(..));
            if operator.body.inputs.len() == 1
                && !operator.body.discards()
                && operator.outputs.iter().all(is_plain)
            {
                let operator = operator.detach(terms);
                let Operator { mut body, outputs: columns, .. } = operator;
                return (body.inputs.swap_remove(0), columns);
            }
            let asked = operator.outputs.clone();
            operator.outputs.retain(|&term| !stays_outside(term));
            let (member, (input, inner)) = self.finish(operator);
            self.graph.member_mut(member).sealed = Some(mode == Seal::Set);
            let mut inner = inner.into_iter();
            let columns = asked
                .iter()
                .filter_map(|&term| if stays_outside(term) { Some(term) } else { inner.next() });
            (input, columns.collect())
        });
        lower_params(terms, input.args.iter_mut().chain(&mut columns), &free);
        (input, columns)
    }

    /// Closes a select or sort with its columns in the given order. Returns the class's arguments too.
    pub fn pin(&mut self, mut operator: Operator) -> (Class, Vec<Term>) {
        let free = operator.lift_params(self.terms);
        self.normalize(&mut operator, false);
        let mut args = self.break_ties(&mut operator, Outputs::Fixed, true);
        let params: Vec<DataType> = args.iter().map(|&arg| self.terms.ty(arg)).collect();
        let class = self.add_select(operator, &params);
        lower_params(self.terms, args.iter_mut(), &free);
        (self.find(class), args)
    }

    /// The class of an operator that has the columns and parameters of `like`. The id is that of the
    /// very e-node, for proofs.
    pub fn pin_like(&mut self, operator: Operator, like: Class) -> Class {
        let solver = &mut self.solver();
        let mut operator =
            if operator.head == Head::Sort { operator } else { self.build(operator).into() };
        let data = self.class(like);
        let (params, facts) = (data.params.clone(), data.facts.clone());
        operator
            .outputs
            .iter_mut()
            .zip(&facts.types)
            .for_each(|(term, &ty)| *term = solver.retype(*term, ty));
        self.normalize(&mut operator, false);
        self.break_ties(&mut operator, Outputs::Fixed, false);
        self.add_select(operator, &params)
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
            return built.map_or(input.class, |&id| self.member(id).node);
        }
        let member = self.add(operator, params);
        self.member(member).node
    }

    /// Adds a normalized block with its parameters and outputs sorted, and each output once. Keys stay
    /// before calls.
    pub(super) fn finish(&mut self, mut operator: Operator) -> (MemberId, Sealed) {
        let args = self.break_ties(&mut operator, Outputs::Free, true);
        let asked = operator.outputs.clone();
        let is_call = |term: Term| self.terms.has(term, Bits::AGGREGATE_CALL);
        operator
            .outputs
            .sort_by_key(|&term| (is_call(term), self.terms.rank(term), self.terms.hash(term)));
        operator.outputs.dedup();
        if let Head::Aggregate { keys, .. } = &mut operator.head {
            *keys = operator.outputs.iter().filter(|&&term| !is_call(term)).count();
        }
        let position: rustc_hash::FxHashMap<Term, usize> =
            operator.outputs.iter().copied().zip(0..).collect();
        let (member, input) = self.add_with_args(operator, args);
        let columns = self.columns(&input);
        (member, (input, asked.iter().map(|term| columns[position[term]]).collect()))
    }

    pub(super) fn add_with_args(
        &mut self,
        operator: Operator,
        args: Vec<Term>,
    ) -> (MemberId, Input) {
        let params: Vec<DataType> = args.iter().map(|&arg| self.terms.ty(arg)).collect();
        let member = self.add(operator, &params);
        (member, self.input(self.class_of(member), args))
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

    /// Puts a relation with the same columns in the place of an input, which keeps its role and ON.
    pub fn replace_input(&mut self, operator: &mut Operator, index: usize, relation: Relation) {
        let (new, columns) = match relation.is_plain(self.terms) {
            true => (relation.body.inputs[0].clone(), relation.columns),
            false => self.seal(relation, Seal::Columns),
        };
        operator.swap_input(self.terms, index, new, &columns);
    }
}
