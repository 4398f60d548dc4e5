//! A row that is joined with the aggregate of its own group: the group exists, and the row lies between
//! its least and greatest values.

use super::super::domain::{Order, Truths};
use super::super::graph::Graph;
use super::super::language::{Body, Grouping, Head, Input, Operator, Role};
use super::super::simplify::Reading;
use super::super::term::{Kind, Term};
use crate::plan::{AggFunc, Op};

impl Graph {
    pub(super) fn use_own_groups(&mut self, operator: &mut Operator, _: bool) -> bool {
        for index in (0..operator.body.inputs.len()).filter(|_| self.proving()).collect::<Vec<_>>()
        {
            let input = operator.body.inputs[index].clone();
            let reads_one = |other: &Operator| {
                matches!(other.head, Head::Aggregate { grouping: Grouping::Keyed, .. })
                    && matches!(&other.body.inputs[..], [only] if only.role == Role::Inner && only.args.is_empty())
            };
            let Some(groups) = self
                .operator_where(input.class, reads_one)
                .filter(|_| input.role != Role::Mark && input.args.is_empty())
            else {
                continue;
            };
            let class = self.find(groups.body.inputs[0].class);
            for row in operator
                .body
                .inputs
                .clone()
                .iter()
                .filter(|row| row.role == Role::Inner && row.class == class)
            {
                if self.use_own_group(operator, index, &groups, row) {
                    return true;
                }
            }
        }
        false
    }

    fn use_own_group(
        &mut self,
        operator: &mut Operator,
        index: usize,
        groups: &Operator,
        row: &Input,
    ) -> bool {
        let input = operator.body.inputs[index].clone();
        let Head::Aggregate { keys, .. } = groups.head else { return false };
        let (own, columns) = (self.columns(row), self.columns(&input));
        let for_row = |graph: &mut Self, terms: &[Term]| {
            terms
                .iter()
                .map(|&term| graph.terms.substitute(term, groups.body.inputs[0].label, &own, None))
                .collect::<Vec<_>>()
        };
        let (filter, values) = (for_row(self, &groups.body.filter), for_row(self, &groups.outputs));
        let all_true = |graph: &mut Self, terms: &[Term]| {
            terms.iter().all(|&term| graph.simplify(term, Reading::Truth) == Term::TRUE)
        };
        if input.role == Role::Left {
            let on: Vec<Term> = input
                .on
                .iter()
                .map(|&term| self.terms.substitute(term, input.label, &values[..keys], None))
                .collect();
            let plain_keys =
                values[..keys].iter().all(|&key| self.terms.typing.identity(self.terms.ty(key)));
            let certain = plain_keys
                && !on.iter().any(|&term| self.terms.mentions(term, input.label))
                && self.afresh(|graph| {
                    graph.enter_base(&operator.body)
                        && all_true(graph, &filter)
                        && all_true(graph, &on)
                });
            if certain {
                self.make_inner(operator, index);
            }
            return certain;
        }
        // Only the comparisons are rewritten, so membership must follow from the other conjuncts.
        for position in 0..operator.body.filter.len() {
            let comparison = operator.body.filter[position];
            let (Kind::Call(op @ (Op::Lt | Op::LtEq | Op::NotEq)), &[a, b]) =
                (self.terms.kind(comparison), self.terms.args(comparison))
            else {
                continue;
            };
            let Some(call) = columns.iter().position(|&column| column == a || column == b) else {
                continue;
            };
            let bound = match self.terms.kind(values[call]) {
                Kind::Aggregate(AggFunc::Max, _) => Order::LESS | Order::EQUAL,
                Kind::Aggregate(AggFunc::Min, _) => Order::GREATER | Order::EQUAL,
                _ => continue,
            };
            let (value, other) =
                (self.terms.args(values[call])[0], if columns[call] == a { b } else { a });
            let mut rest: Body = operator.body.clone();
            rest.filter[position] = self.terms.test(Op::IsNotNull, [other]);
            let same_keys: Vec<Term> = (0..keys)
                .map(|key| self.terms.test(Op::IsNotDistinctFrom, [columns[key], values[key]]))
                .collect();
            // `<` compares bytes, while MIN and MAX of strings may follow the database's collation.
            let is_member = self.is_ordered(op, &[a, b])
                && !(op == Op::NotEq && self.terms.ty(a).is_string())
                && self.afresh(|graph| {
                    graph.enter(&rest)
                        && graph.simplify(value, Reading::Value)
                            == graph.simplify(other, Reading::Value)
                        && all_true(graph, &filter)
                        && same_keys.iter().all(|&same| {
                            graph.domain(same).truths() == Truths::TRUE || all_true(graph, &[same])
                        })
                });
            let (asked, bound) = (Order::of(op), if other == a { bound } else { bound.flipped() });
            let narrowed = match asked & bound {
                _ if !is_member => continue,
                Order::NONE => Term::FALSE,
                both if both == bound => rest.filter[position],
                both if both == asked => continue,
                both => both.op().map_or(comparison, |op| self.terms.test(op, [a, b])),
            };
            operator.body.filter[position] = narrowed;
            return true;
        }
        false
    }
}
