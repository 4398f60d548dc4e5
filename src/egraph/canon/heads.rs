//! The canonical forms of aggregates, windows, limits and sorts.

use super::super::bits::Bits;
use super::super::graph::Graph;
use super::super::language::{Body, Grouping, Head, Operator, Relation};
use super::super::term::{Kind, Term};
use crate::plan::{AggFunc, Op, Value};

impl Graph {
    /// Appends the aggregate calls in a term that `calls` lacks.
    pub fn collect_calls(&self, term: Term, calls: &mut Vec<Term>) {
        self.terms.walk(term, &mut |term| {
            let is_call = matches!(self.terms.kind(term), Kind::Aggregate(..) | Kind::Filtered);
            if is_call && !calls.contains(&term) {
                calls.push(term);
            }
            !is_call && self.terms.has(term, Bits::AGGREGATE_CALL)
        });
    }

    /// Adds a block with the outputs `inner`, and computes `asked` from them.
    fn finish_under(
        &mut self,
        mut operator: Operator,
        inner: Vec<Term>,
        asked: &[Term],
    ) -> Relation {
        operator.outputs = inner.clone();
        let (_, (input, columns)) = self.finish(operator);
        let columns = asked.iter().map(|&term| self.rename(term, &inner, &columns)).collect();
        Relation { body: Body::of(input), columns }
    }

    pub(super) fn build_aggregate(&mut self, mut operator: Operator) -> Relation {
        let Head::Aggregate { keys, grouping } = operator.head.clone() else {
            unreachable!("checked by `build`")
        };
        if matches!(grouping, Grouping::Sets(_)) {
            return self.build_grouping_sets(operator, keys);
        }
        self.normalize(&mut operator, false);
        let asked = operator.outputs.clone();
        let mut calls = Vec::new();
        asked[keys..].iter().for_each(|&term| self.collect_calls(term, &mut calls));
        let is_empty = self.is_empty_body(&operator.body);
        if is_empty && grouping == Grouping::Keyed {
            return self.empty_relation(&asked);
        }
        if grouping == Grouping::Scalar && (is_empty || calls.is_empty()) {
            let values: Option<Vec<Term>> =
                calls.iter().map(|&call| self.over_no_rows(call)).collect();
            if let Some(values) = values {
                return Relation {
                    body: Body::default(),
                    columns: asked.iter().map(|&term| self.rename(term, &calls, &values)).collect(),
                };
            }
        }
        // A key that is a constant, or computed from other keys, splits no group.
        let is_key = |term: Term| {
            asked[..keys].contains(&term) && self.terms.typing.identity(self.terms.ty(term))
        };
        let splits = |&key: &Term| {
            let mut splits = false;
            self.terms.walk(key, &mut |term| {
                let enters = term == key || !is_key(term);
                splits |= enters && self.terms.label(term).is_some();
                enters
            });
            splits
        };
        let mut inner: Vec<Term> = asked[..keys].iter().copied().filter(splits).collect();
        operator.head = Head::Aggregate { keys: inner.len(), grouping };
        inner.extend(calls);
        self.finish_under(operator, inner, &asked)
    }

    /// The value of an aggregate call over no rows.
    pub fn over_no_rows(&mut self, call: Term) -> Option<Term> {
        let ty = self.terms.ty(call);
        match self.terms.kind(call) {
            Kind::Filtered => self.over_no_rows(self.terms.args(call)[0]),
            Kind::Aggregate(AggFunc::Count, _) => Some(self.terms.literal(Value::integer(0), ty)),
            Kind::Aggregate(AggFunc::User(function), _) if !function.strict => None,
            Kind::Aggregate(AggFunc::Grouping, _) => None,
            _ => Some(self.terms.null(ty)),
        }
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
                self.variables_of(&operator.body, operator.outputs[keys..].iter().copied());
            wanted
                .extend(others.into_iter().filter(|term| !operator.outputs[..keys].contains(term)));
            let (class, args) =
                self.pin(Operator::new(Head::Select, operator.body, wanted.clone()));
            let Relation { body, columns } = self.read(class, args);
            operator.body = body;
            operator.outputs[..keys].copy_from_slice(&columns[..keys]);
            operator.outputs[keys..]
                .iter_mut()
                .for_each(|call| *call = self.rename(*call, &wanted, &columns));
        }
        self.refresh_references(&mut operator);
        self.add_as_it_is(operator).into()
    }

    /// Adds an operator whose inputs and outputs are in their order.
    pub(super) fn add_as_it_is(&mut self, mut operator: Operator) -> super::Sealed {
        self.number_inputs(&mut operator);
        let args = self.params_read(&operator);
        self.number_params(&mut operator, &args);
        let (_, input) = self.add_with_args(operator, args);
        let columns = self.columns(&input);
        (input, columns)
    }

    /// Builds a window or a limit. For proofs, it only passes columns on: the reader computes the rest.
    pub(super) fn build_rowwise(&mut self, mut operator: Operator) -> Relation {
        self.normalize(&mut operator, false);
        let is_window = |term: Term| matches!(self.terms.kind(term), Kind::Window(_));
        let asked = operator.outputs.clone();
        let (mut inner, mut plain) = (Vec::new(), Vec::new());
        for &output in &asked {
            self.terms.walk(output, &mut |term| {
                if is_window(term) {
                    inner.push(term);
                } else if self.terms.label(term).is_some() {
                    plain.push(term);
                }
                !is_window(term)
            });
        }
        if operator.head == Head::Select
            || (operator.head == Head::Window && inner.is_empty())
            || self.is_empty_body(&operator.body)
        {
            let operator = self.detach(&operator);
            return Relation { body: operator.body, columns: operator.outputs };
        }
        if self.proving() || operator.head == Head::Window {
            inner.extend(plain);
        } else {
            inner.extend(asked.iter().filter(|&&term| self.terms.has(term, Bits::VARIABLE)));
        }
        self.finish_under(operator, inner, &asked)
    }

    /// The sort keys that earlier ones do not determine. For proofs, a key that is never NULL says
    /// nothing of NULLs.
    pub fn essential_keys(&mut self, body: &Body, order: &[Term]) -> Vec<Term> {
        self.essential_keys_after(body, &[], order)
    }

    /// The same among rows that agree on `fixed`.
    pub(super) fn essential_keys_after(
        &mut self,
        body: &Body,
        fixed: &[Term],
        order: &[Term],
    ) -> Vec<Term> {
        let (mut compared, mut keys) = (fixed.to_vec(), Vec::new());
        for &key in order {
            let (Kind::SortKey(descending, _), &[value]) =
                (self.terms.kind(key), self.terms.args(key))
            else {
                continue;
            };
            if self.determines_all(body, &compared, &[value]) {
                continue;
            }
            compared.push(value);
            let mut key = key;
            // `x IS NULL, x` is how NULLS LAST is spelled without it.
            if let Some(&last) = keys.last().filter(|_| self.proving())
                && let (Kind::SortKey(last_descends, _), &[test]) =
                    (self.terms.kind(last), self.terms.args(last))
                && let Kind::Call(op @ (Op::IsNull | Op::IsNotNull)) = self.terms.kind(test)
                && self.terms.args(test) == [value]
            {
                keys.pop();
                key = self.terms.make(
                    Kind::SortKey(descending, last_descends == (op == Op::IsNull)),
                    self.terms.ty(key),
                    [value],
                );
            }
            let plain =
                self.terms.make(Kind::SortKey(descending, false), self.terms.ty(key), [value]);
            keys.push(if self.proving() && !self.can_be_null(value) { plain } else { key });
        }
        keys
    }

    pub(super) fn reduce_sort_keys(&mut self, operator: &mut Operator, _: bool) -> bool {
        if !matches!(operator.head, Head::Sort | Head::Limit { .. }) {
            return false;
        }
        let before = (operator.head.clone(), operator.order.clone());
        operator.order = self.essential_keys(&operator.body, &operator.order);
        let most = self.row_bounds(&operator.body).1;
        let count = |term: Option<Term>| {
            u64::try_from(self.terms.value(term?).and_then(Value::as_integer)?).ok()
        };
        match &mut operator.head {
            Head::Sort if operator.order.is_empty() => operator.head = Head::Select,
            Head::Limit { offset, fetch } => {
                *offset = offset.filter(|_| count(*offset) != Some(0));
                let skipped = count(*offset).unwrap_or(0);
                if count(*fetch) == Some(0) || most.is_some_and(|most| most <= skipped) {
                    operator.body.filter.push(Term::FALSE);
                    (*offset, *fetch) = (None, None);
                } else if most
                    .zip(count(*fetch))
                    .is_some_and(|(most, fetch)| most - skipped <= fetch)
                {
                    *fetch = None;
                }
                if offset.is_none() && fetch.is_none() {
                    (operator.head, operator.order) = (Head::Select, Vec::new());
                }
            }
            _ => {}
        }
        before.0 != operator.head || before.1 != operator.order
    }
}
