//! Groups that count only if they have one row, in which there is no row to choose.

use super::Encoder;
use crate::Result;
use crate::egraph::ir::{Relation, Term};
use crate::plan::{AggCall, AggFunc, Filter, Named, Op, Rel, RelKind};

impl Encoder<'_, '_> {
    /// The input of a filter that keeps only groups of one row, with a least value in place of each
    /// value of some row. A proof then assumes nothing of ties.
    pub(super) fn lone_rows(&mut self, filter: &Filter) -> Result<Option<Relation>> {
        let (terms, rel): (_, &Rel) = (self.terms, &filter.input);
        let RelKind::Aggregate(groups) = rel.kind() else { return Ok(None) };
        let picks = |call: &Named<AggCall>| call.value.func == AggFunc::AnyValue;
        let counts = |call: &Named<AggCall>| call.value == AggCall::new(AggFunc::Count, Vec::new());
        let (Some(count), true) =
            (groups.calls.iter().position(counts), groups.calls.iter().any(picks))
        else {
            return Ok(None);
        };
        if terms.semantics.written
            || rel.is_kept()
            || rel.is_volatile()
            || filter.condition.is_volatile()
        {
            return Ok(None);
        }
        let mut least = groups.clone();
        for call in least.calls.iter_mut().filter(|call| picks(call)) {
            call.value = AggCall::new(AggFunc::Min, call.value.args.clone());
        }
        let input = self.relation(&rel.with_kind(RelKind::Aggregate(least)))?;
        let mut tests =
            self.reading(rel, &input.columns, |this| this.conjuncts(&filter.condition))?;
        let count = input.columns[groups.keys.len() + count];
        let is_counted = |it: Term| terms.occurs([count], |part| part == it);
        tests.retain(|&test| terms.all_variables(test, is_counted));
        let several = terms.test(Op::Gt, [count, terms.integer(1)]);
        let several = terms.test(Op::And, tests.into_iter().chain([several]));
        Ok((!self.canon.solver().is_possible(several)).then_some(input))
    }
}
