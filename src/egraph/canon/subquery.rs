//! Turns subquery expressions into inputs of their block.

use super::super::bits::{Bits, can_fail};
use super::super::graph::Graph;
use super::super::language::{Body, Grouping, Head, Input, Operator, Role};
use super::super::term::{Args, Kind, Term};
use crate::plan::{AggFunc, DataType, Op, SubqueryKind};
use crate::tree::grow;

/// Where a term stands.
#[derive(Clone, Copy)]
enum Place<'a> {
    Head,
    Filter,
    On(&'a Input),
}

impl Graph {
    pub(super) fn lift_subqueries(&mut self, operator: &mut Operator, _: bool) -> bool {
        if !operator.terms().any(|term| self.terms.has(term, Bits::SUBQUERY)) {
            return false;
        }
        let mut lifted: Vec<Input> = Vec::new();
        for conjunct in &mut operator.body.filter {
            *conjunct = self.lift(*conjunct, true, Place::Filter, &mut lifted);
        }
        for term in operator.outputs.iter_mut().chain(&mut operator.order) {
            *term = self.lift(*term, false, Place::Head, &mut lifted);
        }
        // What the filter says of a row does not hold yet in an ON.
        self.afresh(|graph| {
            for input in &mut operator.body.inputs {
                let owner = input.clone();
                input.on.iter_mut().for_each(|term| {
                    *term = graph.lift(*term, true, Place::On(&owner), &mut lifted)
                });
            }
        });
        let changed = !lifted.is_empty();
        operator.body.inputs.append(&mut lifted);
        changed
    }

    /// `truth` says that only TRUE matters.
    fn lift(&mut self, term: Term, truth: bool, place: Place, lifted: &mut Vec<Input>) -> Term {
        if !self.terms.has(term, Bits::SUBQUERY) {
            return term;
        }
        let kind = self.terms.kind(term);
        // As a test of the new input, it could run on rows that the block's own rows never reach.
        if self.is_pinned(term)
            && !matches!(place, Place::Head)
            && can_fail(&self.terms, kind, self.terms.ty(term), self.terms.args(term))
        {
            return term;
        }
        let below = kind == Kind::Call(Op::IsTrue)
            || (truth && matches!(kind, Kind::Call(Op::And | Op::Or)));
        let args: Args = self
            .terms
            .operands(term)
            .iter()
            .map(|&arg| grow(|| self.lift(arg, below, place, lifted)))
            .collect();
        let term = self.terms.with_args(term, args.clone());
        let Kind::Subquery(kind, class, operands) = kind else { return term };
        if self.is_pinned(term)
            || matches!(place, Place::On(owner) if self.terms.mentions(term, owner.label))
        {
            return term;
        }
        let (operands, args) = args.split_at(operands as usize);
        let mut input = self.input(class, args.to_vec());
        let columns = self.columns(&input);
        let (role, value) = match kind {
            SubqueryKind::Scalar if self.facts(class).at_most(1) => (Role::Left, columns[0]),
            SubqueryKind::Scalar => {
                let call = self.terms.make(
                    Kind::Aggregate(AggFunc::SingleValue, false),
                    self.terms.ty(columns[0]),
                    [columns[0]],
                );
                let head = Head::Aggregate { keys: 0, grouping: Grouping::Scalar };
                let single = self.build(Operator::new(head, Body::of(input), vec![call]));
                let (single, columns) = self.seal(single, super::Seal::Columns);
                input = single;
                (Role::Inner, columns[0])
            }
            SubqueryKind::Exists => (Role::Mark, self.terms.flag(input.label)),
            SubqueryKind::Any(op) => {
                input.on = operands
                    .iter()
                    .zip(&columns)
                    .map(|(&a, &b)| self.terms.test(op, [a, b]))
                    .collect();
                let mut value = self.terms.flag(input.label);
                let never_null = self.facts(class).not_null.iter().all(|&not_null| not_null)
                    && operands.iter().all(|&term| !self.can_be_null(term));
                if !truth && !never_null {
                    if !self.proving() {
                        return term;
                    }
                    // Without a match it is NULL if some comparison is.
                    let mut unknown = self.input(class, args.to_vec());
                    let others = self.columns(&unknown);
                    let all = self.terms.test(Op::And, input.on.clone());
                    let all = self.terms.substitute(all, input.label, &others, None);
                    (unknown.role, unknown.on) =
                        (Role::Mark, vec![self.terms.test(Op::IsNull, [all])]);
                    let maybe =
                        [self.terms.flag(unknown.label), self.terms.null(DataType::Boolean)];
                    let maybe = self.terms.test(Op::And, maybe);
                    value = self.terms.test(Op::Or, [value, maybe]);
                    lifted.push(unknown);
                }
                (Role::Mark, value)
            }
        };
        lifted.push(Input { role, ..input });
        value
    }
}
