//! In a proof, a recursive query that hops from each value to the next is a DISTINCT.

use super::Encoder;
use crate::egraph::ir::{Head, Kind, Operator, Relation};
use crate::plan::{DataType, Recursive, RelKind, Value, skip_scan};

impl Encoder<'_, '_> {
    /// The distinct values, if the anchor is the least value of some rows, none of which is NULL, and
    /// the step is the least of the same rows' values above the last.
    pub(super) fn skip_scan(&mut self, query: &Recursive) -> Option<Relation> {
        let (terms, [column]) = (self.terms, &query.columns[..]) else { return None };
        let anchor = self.relation(&query.anchor).ok()?;
        let ([input], false) = (&anchor.body.inputs[..], anchor.body.discards()) else {
            return None;
        };
        let one = Some(terms.literal(Value::integer(1), DataType::BigInt));
        let is_first = |it: &Operator| it.head == Head::Limit { offset: None, fetch: one };
        let first = self.canon.operator_where(input.class, is_first)?;
        let first = first.instantiate(terms, &input.args);
        let (&[value], &[key]) = (&first.outputs[..], &first.order[..]) else { return None };
        let keeps_value =
            |ty: DataType| ty == column.ty || (ty.is_string() && column.ty == DataType::TEXT);
        let is_least = anchor.columns == self.canon.columns(input)
            && matches!(terms.kind(key), Kind::SortKey(false, _))
            && terms.args(key) == [value]
            && terms.is_identity(value)
            && [&query.anchor, &query.step].iter().all(|it| keeps_value(it.output()[0].ty))
            && self
                .canon
                .afresh(|it| it.enter(self.canon.graph, &first.body) && !it.can_be_null(value));
        is_least.then_some(())?;

        // Here the rows of the round before are an opaque leaf, so they stand for any rows.
        let step = self.relation(&query.step).ok()?;
        let is_last = |it: &Operator| {
            let Head::Opaque(at) = it.head else { return false };
            matches!(self.canon.opaques[at as usize].rel.kind(), RelKind::CteRef(it) if it.id == query.id)
        };
        let mut inputs = step.body.inputs.iter();
        let last = inputs.find(|it| self.canon.operator_where(it.class, is_last).is_some())?;
        let last = self.canon.read(last.class, last.args.clone());
        let before = Kind::Call(skip_scan::before(column.ty)?);
        let mut next = first.clone();
        next.body.filter.push(terms.make(before, DataType::Boolean, [last.columns[0], value]));
        let mut hop = self.canon.build(next);
        hop.body.absorb(last.body);
        let [written, expected] = [step, hop].map(|it| self.canon.pin(it.into()));
        (written == expected).then_some(())?;
        let values = self.canon.distinct(Relation { body: first.body, columns: vec![value] });
        self.canon.graph.skip_scans.extend(values.body.inputs.iter().map(|it| it.class));
        Some(values)
    }
}
