//! Left joins that are really inner joins, anti joins, or no joins at all.

use super::super::domain::Truths;
use super::super::graph::Graph;
use super::super::language::{Operator, Role};
use super::super::step::Step;
use super::super::term::Term;
use crate::plan::Op;

impl Graph {
    pub(super) fn strengthen_outer_joins(&mut self, operator: &mut Operator, _: bool) -> bool {
        let mut changed = false;
        for index in (0..operator.body.inputs.len()).rev() {
            let input = operator.body.inputs[index].clone();
            if input.role == Role::Inner {
                continue;
            }
            let flag = self.terms.flag(input.label);
            let truths = self.domain(flag).truths();
            let always = input.on.is_empty() && self.facts(input.class).min_rows > 0;
            if input.on == [Term::FALSE] && self.is_enabled(Step::EmptyInputs) {
                self.record_block(Step::EmptyInputs.into(), None, operator);
                operator.body.inputs.remove(index);
                let nulls = self.nulls_for(&input);
                self.replace_input_terms(operator, input.label, &nulls, Some(Term::FALSE));
            } else if input.role == Role::Mark && always {
                operator.body.inputs.remove(index);
                self.replace_input_terms(operator, input.label, &[], Some(Term::TRUE));
            } else if input.role == Role::Left && (always || truths == Truths::TRUE) {
                self.make_inner(operator, index);
            } else if input.role == Role::Left && truths == Truths::FALSE {
                let nulls = self.nulls_for(&input);
                self.make_mark(operator, index, &nulls);
                let unmatched = self.terms.test(Op::Not, [flag]);
                if !operator.body.filter.contains(&unmatched) {
                    operator.body.filter.push(unmatched);
                }
            } else {
                continue;
            }
            changed = true;
        }
        changed
    }

    fn nulls_for(&mut self, input: &super::Input) -> Vec<Term> {
        let facts = self.facts(input.class).clone();
        facts.types.iter().map(|&ty| self.terms.null(ty)).collect()
    }

    /// Makes an input inner: its ON joins the filter.
    pub(super) fn make_inner(&mut self, operator: &mut Operator, index: usize) {
        let input = &mut operator.body.inputs[index];
        input.role = Role::Inner;
        let label = input.label;
        operator.body.filter.append(&mut input.on);
        self.replace_input_terms(operator, label, &[], Some(Term::TRUE));
    }

    /// Makes an input a mark. Outside its ON, `columns` take the place of its own.
    pub(super) fn make_mark(&mut self, operator: &mut Operator, index: usize, columns: &[Term]) {
        let input = &mut operator.body.inputs[index];
        let (label, on) = (input.label, std::mem::take(&mut input.on));
        self.replace_input_terms(operator, label, columns, None);
        let input = &mut operator.body.inputs[index];
        (input.role, input.on) = (Role::Mark, on);
    }

    pub(super) fn drop_unused_inputs(&mut self, operator: &mut Operator, as_set: bool) -> bool {
        let mut changed = false;
        for index in (0..operator.body.inputs.len()).rev() {
            let input = &operator.body.inputs[index];
            let facts = self.facts(input.class);
            let keeps_rows = match input.role {
                Role::Inner => facts.min_rows > 0 && (as_set || facts.at_most(1)),
                Role::Left => as_set || self.matches_once(input),
                Role::Mark => true,
            };
            if !keeps_rows {
                continue;
            }
            let mut input = operator.body.inputs.remove(index);
            if !operator.terms().any(|term| self.terms.mentions(term, input.label)) {
                changed = true;
                continue;
            }
            if input.role == Role::Left && self.columns_read(operator, &input).is_empty() {
                input.role = Role::Mark;
                changed = true;
            }
            operator.body.inputs.insert(index, input);
        }
        changed
    }
}
