//! The canonical forms of aggregates, windows, limits and sorts.

use super::Canon;
use super::build::Sealed;
use crate::egraph::ir::{Bits, Body, Grouping, Head, Kind, Operator, Relation, Term};
use crate::plan::AggFunc;

impl Canon<'_> {
    /// Adds a block with the outputs `inner`, and computes `asked` from them.
    fn finish_under(
        &mut self,
        mut operator: Operator,
        inner: Vec<Term>,
        asked: &[Term],
    ) -> Relation {
        operator.outputs = inner.clone();
        let (_, (input, columns)) = self.finish(operator);
        let columns = asked.iter().map(|&term| self.terms.rename(term, &inner, &columns)).collect();
        Relation { body: Body::of(input), columns }
    }

    pub fn build_aggregate(&mut self, mut operator: Operator) -> Relation {
        let terms = self.terms;
        let Head::Aggregate { keys, grouping } = operator.head.clone() else {
            unreachable!("checked by `build`")
        };
        if matches!(grouping, Grouping::Sets(_)) {
            return self.build_grouping_sets(operator, keys);
        }
        self.normalize(&mut operator, false);
        let asked = operator.outputs.clone();
        let mut calls = Vec::new();
        asked[keys..].iter().for_each(|&term| terms.collect_calls(term, &mut calls));
        if let Some(relation) = self.without_choices(&operator, keys, &calls) {
            return relation;
        }
        let is_empty = self.is_empty_body(&operator.body);
        if is_empty && grouping == Grouping::Keyed {
            return self.empty_relation(&asked);
        }
        if grouping == Grouping::Scalar && (is_empty || calls.is_empty()) {
            let values: Option<Vec<Term>> =
                calls.iter().map(|&call| terms.over_no_rows(call)).collect();
            if let Some(values) = values {
                return Relation {
                    body: Body::default(),
                    columns: asked
                        .iter()
                        .map(|&term| terms.rename(term, &calls, &values))
                        .collect(),
                };
            }
        }
        // A key that is a constant, or computed from other keys, splits no group.
        let is_key = |term: Term| asked[..keys].contains(&term) && terms.is_identity(term);
        let splits = |&key: &Term| {
            let enters = |it| it == key || !is_key(it);
            !terms.parts([key], enters, |it| enters(it) && terms.label(it).is_some()).is_empty()
        };
        let mut inner: Vec<Term> = asked[..keys].iter().copied().filter(splits).collect();
        operator.head = Head::Aggregate { keys: inner.len(), grouping };
        inner.extend(calls);
        self.finish_under(operator, inner, &asked)
    }

    /// Builds an aggregate that takes values from some row of a group, if all its rows agree on one of
    /// them. That is one more key, or without keys the least value.
    fn without_choices(
        &mut self,
        operator: &Operator,
        keys: usize,
        calls: &[Term],
    ) -> Option<Relation> {
        let (terms, is_keyed) = (self.terms, operator.head.is_keyed());
        let picks = |call: &Term| terms.kind(*call) == Kind::Aggregate(AggFunc::AnyValue, false);
        let mut fixed = Vec::from_iter(calls.iter().copied().filter(picks));
        (!fixed.is_empty()).then_some(())?;
        let agreement = self.agreement(&operator.body, &operator.outputs[..keys]);
        // Without an order or an equality, a call stays as it is.
        fixed.retain(|&call| {
            let (value, ty) = (terms.args(call)[0], terms.ty(call));
            agreement.covers(value) && if is_keyed { ty.has_equality() } else { ty.is_ordered() }
        });
        (!fixed.is_empty()).then_some(())?;
        let values = fixed.iter().map(|&call| terms.args(call)[0]);
        let least =
            |value| terms.make(Kind::Aggregate(AggFunc::Min, false), terms.ty(value), [value]);
        let mut outputs = operator.outputs[..keys].to_vec();
        outputs.extend(values.map(|value| if is_keyed { value } else { least(value) }));
        let grouping = operator.head.grouping()?.clone();
        let head = Head::Aggregate { keys: if is_keyed { outputs.len() } else { 0 }, grouping };
        let others = Vec::from_iter(calls.iter().copied().filter(|call| !fixed.contains(call)));
        outputs.extend(&others);
        let Relation { body, columns } =
            self.build_aggregate(Operator::new(head, operator.body.clone(), outputs));
        let (own, results) = columns.split_at(keys);
        let old = [fixed, others].concat();
        let asked = operator.outputs[keys..].iter().map(|&term| terms.rename(term, &old, results));
        Some(Relation { body, columns: own.iter().copied().chain(asked).collect() })
    }

    /// Grouping sets read one input whose columns are the keys, since two keys that happen to be
    /// equal, or a constant one, are still different keys.
    fn build_grouping_sets(&mut self, mut operator: Operator, keys: usize) -> Relation {
        let is_own_column = |(index, &key): (usize, &Term)| {
            matches!(self.terms.kind(key), Kind::Column(..))
                && !operator.outputs[..index].contains(&key)
        };
        if operator.body.inputs.len() != 1
            || operator.body.discards()
            || !operator.outputs[..keys].iter().enumerate().all(is_own_column)
        {
            let mut wanted = operator.outputs[..keys].to_vec();
            let others =
                operator.body.variables_of(self.terms, operator.outputs[keys..].iter().copied());
            wanted
                .extend(others.into_iter().filter(|term| !operator.outputs[..keys].contains(term)));
            let (class, args) =
                self.pin(Operator::new(Head::Select, operator.body, wanted.clone()));
            let Relation { body, columns } = self.read(class, args);
            operator.body = body;
            operator.outputs[..keys].copy_from_slice(&columns[..keys]);
            operator.outputs[keys..]
                .iter_mut()
                .for_each(|call| *call = self.terms.rename(*call, &wanted, &columns));
        }
        self.refresh_references(&mut operator);
        self.add_as_it_is(operator).into()
    }

    /// Adds an operator whose inputs and outputs are in their order.
    pub fn add_as_it_is(&mut self, mut operator: Operator) -> Sealed {
        operator.number_inputs(self.terms);
        let args = operator.params_read(self.terms);
        operator.number_params(self.terms, &args);
        let (_, input) = self.add_with_args(operator, args);
        let columns = self.columns(&input);
        (input, columns)
    }

    /// Builds a window or a limit. For proofs, it only passes columns on: the reader computes the rest.
    pub fn build_rowwise(&mut self, mut operator: Operator) -> Relation {
        let terms = self.terms;
        self.normalize(&mut operator, false);
        let asked = operator.outputs.clone();
        let is_read = |it| terms.is_window(it) || terms.label(it).is_some();
        let read = terms.parts(asked.iter().copied(), |it| !terms.is_window(it), is_read);
        let (mut inner, plain): (Vec<Term>, Vec<Term>) =
            read.into_iter().partition(|&it| terms.is_window(it));
        if operator.head == Head::Select
            || (operator.head == Head::Window && inner.is_empty())
            || self.is_empty_body(&operator.body)
        {
            let operator = operator.detach(terms);
            return Relation { body: operator.body, columns: operator.outputs };
        }
        if self.job.strategy.flattens || operator.head == Head::Window {
            inner.extend(plain);
        } else {
            inner.extend(asked.iter().filter(|&&term| terms.has(term, Bits::VARIABLE)));
        }
        self.finish_under(operator, inner, &asked)
    }
}
