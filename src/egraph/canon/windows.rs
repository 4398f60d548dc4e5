//! The canonical form of window calls, for proofs.

use super::super::graph::Graph;
use super::super::language::{Body, Head, Operator};
use super::super::term::{Args, Kind, Term, WindowSpec};
use crate::plan::{AggFunc, DataType, FrameBound, FrameUnits, Op, WindowFunc};

impl Graph {
    pub(super) fn reduce_window_keys(&mut self, operator: &mut Operator, _: bool) -> bool {
        if operator.head != Head::Window || !self.proving() {
            return false;
        }
        let mut calls = Vec::new();
        for &output in &operator.outputs {
            self.terms.walk(output, &mut |term| {
                let is_call = matches!(self.terms.kind(term), Kind::Window(_));
                calls.extend(is_call.then_some(term));
                !is_call
            });
        }
        let reduced: Vec<Term> =
            calls.iter().map(|&call| self.reduced_window(&operator.body, call)).collect();
        operator.outputs.iter_mut().for_each(|term| *term = self.rename(*term, &calls, &reduced));
        reduced != calls
    }

    fn reduced_window(&mut self, body: &Body, call: Term) -> Term {
        let (Kind::Window(spec), args) = (self.terms.kind(call), self.terms.operands(call)) else {
            return call;
        };
        let mut spec = self.terms.window(spec).clone();
        let (mut own, keys) = args.split_at(spec.arguments + 1);
        if spec.func == WindowFunc::Aggregate(AggFunc::Count)
            && spec.arguments == 1
            && !spec.distinct
            && !self.can_be_null(own[0])
        {
            (own, spec.arguments) = (&own[1..], 0);
        }
        let (mut partition, mut order) =
            (keys[..spec.partition].to_vec(), keys[spec.partition..].to_vec());
        for index in (0..partition.len()).rev() {
            let key = partition.remove(index);
            if !self.determines_all(body, &partition, &[key]) {
                partition.insert(index, key);
            }
        }
        // A frame with a distance depends on its keys as they are, and one of groups needs a key.
        let has_distance = [&spec.frame.start, &spec.frame.end]
            .iter()
            .any(|bound| matches!(bound, FrameBound::Preceding(_) | FrameBound::Following(_)));
        if spec.frame.units == FrameUnits::Rows
            || (spec.frame.units == FrameUnits::Range && !has_distance)
        {
            order = self.essential_keys_after(body, &partition, &order);
        }
        if self.determines_row(body, &[partition.clone(), self.sorted_terms(&order)].concat()) {
            // No row has a peer.
            if matches!(spec.func, WindowFunc::Rank | WindowFunc::DenseRank) {
                spec.func = WindowFunc::RowNumber;
            }
            if !has_distance {
                spec.frame.units = FrameUnits::Range;
            }
        }
        spec.partition = partition.len();
        let operands: Args = own.iter().chain(&partition).chain(&order).copied().collect();
        let is_sum = spec.func == WindowFunc::Aggregate(AggFunc::Sum)
            && self.terms.typing.by_value
            && self.terms.ty(call).is_exact();
        let ty = self.terms.ty(if is_sum { own[0] } else { call });
        let is_exact_average = spec.func == WindowFunc::Aggregate(AggFunc::Avg)
            && ty == DataType::Numeric
            && self.terms.typing.by_value;
        let mut with = |func, ty| {
            let kind = self.terms.window_kind(WindowSpec { func, ..spec.clone() });
            self.terms.make(kind, ty, operands.clone())
        };
        if !is_exact_average {
            return with(spec.func, ty);
        }
        let parts = [(AggFunc::Sum, ty), (AggFunc::Count, DataType::BigInt)]
            .map(|(func, ty)| with(WindowFunc::Aggregate(func), ty));
        self.terms.make(Kind::Call(Op::Divide), ty, parts)
    }
}
