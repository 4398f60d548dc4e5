//! A table that is joined with its own groups: each row's group exists, the row lies between that
//! group's least and greatest values, and some row has each of those.

use super::super::domain::{Order, Truths};
use super::super::graph::Graph;
use super::super::language::{Body, Grouping, Head, Input, Operator, Role};
use super::super::simplify::Reading;
use super::super::term::{Kind, Term};
use crate::plan::{AggFunc, Op};

impl Graph {
    pub(super) fn use_own_groups(&mut self, operator: &mut Operator, as_set: bool) -> bool {
        for index in (0..operator.body.inputs.len()).filter(|_| self.proving()).collect::<Vec<_>>()
        {
            let input = operator.body.inputs[index].clone();
            let reads_one = |other: &Operator| {
                matches!(other.head, Head::Aggregate { grouping: Grouping::Keyed, .. })
                    && matches!(&other.body.inputs[..], [only] if only.role == Role::Inner && only.args.is_empty())
            };
            let Some(groups) =
                self.operator_where(input.class, reads_one).filter(|_| input.args.is_empty())
            else {
                continue;
            };
            let class = self.find(groups.body.inputs[0].class);
            for (position, row) in operator.body.inputs.clone().iter().enumerate() {
                let changed = row.class == class
                    && match (input.role, row.role) {
                        (Role::Left | Role::Mark, Role::Inner) => {
                            self.find_own_group(operator, index, &groups, row)
                        }
                        (Role::Inner, Role::Inner | Role::Mark) => {
                            (row.role == Role::Inner
                                && self.compare_with_own_group(operator, &input, &groups, row))
                                || self
                                    .drop_extreme_row(operator, position, &input, &groups, as_set)
                        }
                        _ => false,
                    };
                if changed {
                    return true;
                }
            }
        }
        false
    }

    /// What the groups' filter and outputs are for one row of their table.
    fn for_row(&mut self, groups: &Operator, row: &Input) -> [Vec<Term>; 2] {
        let (label, own) = (groups.body.inputs[0].label, self.columns(row));
        [&groups.body.filter, &groups.outputs].map(|terms| {
            terms.iter().map(|&term| self.terms.substitute(term, label, &own, None)).collect()
        })
    }

    fn all_true(&mut self, terms: &[Term]) -> bool {
        terms.iter().all(|&term| self.simplify(term, Reading::Truth) == Term::TRUE)
    }

    /// A left join or mark that finds the row's own group is an inner join.
    fn find_own_group(
        &mut self,
        operator: &mut Operator,
        index: usize,
        groups: &Operator,
        row: &Input,
    ) -> bool {
        let input = operator.body.inputs[index].clone();
        let Head::Aggregate { keys, .. } = groups.head else { return false };
        let [filter, values] = self.for_row(groups, row);
        let (mut finding, mut own, mut tests) = (Vec::new(), Vec::new(), Vec::new());
        for &term in &input.on {
            let for_row = self.terms.substitute(term, input.label, &values[..keys], None);
            if self.terms.mentions(for_row, input.label) {
                tests.push(term);
            } else {
                finding.push(term);
                own.push(for_row);
            }
        }
        let suits_role = match input.role {
            Role::Mark => {
                !tests.is_empty() && self.matches_once(&Input { on: finding.clone(), ..input })
            }
            _ => tests.is_empty(),
        };
        let certain = suits_role
            && values[..keys].iter().all(|&key| self.terms.typing.identity(self.terms.ty(key)))
            && self.afresh(|graph| {
                graph.enter_base(&operator.body) && graph.all_true(&filter) && graph.all_true(&own)
            });
        if certain {
            let passes = self.terms.test(Op::And, tests);
            let flag = self.terms.test(Op::IsTrue, [passes]);
            operator.body.inputs[index].on = finding;
            self.replace_input_terms(operator, input.label, &[], Some(flag));
            self.make_inner(operator, index);
        }
        certain
    }

    /// Drops a read of the table that only asks for a row with a group's least or greatest value.
    fn drop_extreme_row(
        &mut self,
        operator: &mut Operator,
        position: usize,
        input: &Input,
        groups: &Operator,
        as_set: bool,
    ) -> bool {
        let Head::Aggregate { keys, .. } = groups.head else { return false };
        let is_extreme = |graph: &Self, call: Term| {
            matches!(graph.terms.kind(call), Kind::Aggregate(AggFunc::Min | AggFunc::Max, _))
                && graph.terms.typing.identity(graph.terms.ty(call))
        };
        if !groups.outputs.iter().any(|&call| is_extreme(self, call)) {
            return false;
        }
        let Some((mut rest, row)) = self.taken_out(operator, position, input, as_set) else {
            return false;
        };
        let ([filter, values], columns) = (self.for_row(groups, &row), self.columns(input));
        let mut needed = Vec::new();
        row.on.iter().for_each(|&term| self.strict_variables(term, &mut needed));
        let found = (keys..values.len()).find(|&call| {
            if !is_extreme(self, values[call]) || !needed.contains(&columns[call]) {
                return false;
            }
            let mut witness = filter.clone();
            witness
                .push(self.terms.test(Op::Eq, [self.terms.args(values[call])[0], columns[call]]));
            for key in 0..keys {
                witness.push(self.terms.test(Op::IsNotDistinctFrom, [columns[key], values[key]]));
            }
            self.afresh(|graph| {
                graph.enter_base(&rest.body)
                    && graph.see(&row)
                    && witness.iter().all(|&term| {
                        let simplified = graph.simplify(term, Reading::Truth);
                        graph.assume(simplified)
                    })
                    && graph.all_true(&row.on)
            })
        });
        let Some(call) = found else { return false };
        let flag = self.terms.test(Op::IsNotNull, [columns[call]]);
        self.replace_input_terms(&mut rest, row.label, &[], Some(flag));
        *operator = rest;
        true
    }

    /// A block without one of its inputs, and that input as a mark whose flag the block reads. An
    /// inner input must be read only where it equals `other`.
    fn taken_out(
        &mut self,
        operator: &Operator,
        position: usize,
        other: &Input,
        as_set: bool,
    ) -> Option<(Operator, Input)> {
        let mut rest = operator.clone();
        let mut row = rest.body.inputs.remove(position);
        if row.role == Role::Mark {
            return Some((rest, row));
        }
        let (mut columns, theirs) = (self.columns(&row), self.columns(other));
        for column in &mut columns {
            if let Some(&equal) = theirs.iter().find(|&&it| self.are_equal(it, *column)) {
                row.on.push(self.terms.test(Op::Eq, [*column, equal]));
                *column = equal;
            }
        }
        self.replace_input_terms(&mut rest, row.label, &columns, None);
        row.on
            .extend(rest.body.filter.extract_if(.., |term| self.terms.mentions(*term, row.label)));
        let is_unread = !rest.terms().any(|term| self.terms.mentions(term, row.label));
        rest.body.filter.push(self.terms.flag(row.label));
        (is_unread && (as_set || self.matches_once(&row))).then_some((rest, row))
    }

    fn compare_with_own_group(
        &mut self,
        operator: &mut Operator,
        input: &Input,
        groups: &Operator,
        row: &Input,
    ) -> bool {
        let Head::Aggregate { keys, .. } = groups.head else { return false };
        let ([filter, values], columns) = (self.for_row(groups, row), self.columns(input));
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
                        && graph.all_true(&filter)
                        && same_keys.iter().all(|&same| {
                            graph.domain(same).truths() == Truths::TRUE || graph.all_true(&[same])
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
