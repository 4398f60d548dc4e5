//! Semi joins and set semantics: when a join only asks whether a row exists.

use super::super::domain::Truths;
use super::super::graph::Graph;
use super::super::language::{Body, Grouping, Head, Input, Label, Operator, Relation, Role};
use super::super::simplify::Reading;
use super::super::term::{Kind, Term};
use super::Seal;
use crate::plan::Op;

/// Steps that compare all pairs of inputs make no block wider than this.
const WIDEST: usize = 24;

impl Graph {
    pub(super) fn convert_semi_joins(&mut self, operator: &mut Operator, as_set: bool) -> bool {
        if self.proving()
            && (0..operator.body.inputs.len())
                .any(|index| self.dissolve_distinct(operator, index, as_set))
        {
            return true;
        }
        let mut changed = false;
        for index in 0..operator.body.inputs.len() {
            let input = operator.body.inputs[index].clone();
            if input.role != Role::Mark || input.on.iter().any(|&term| self.is_pinned(term)) {
                continue;
            }
            let flag = self.terms.flag(input.label);
            if self.domain(flag).truths() != Truths::TRUE {
                continue;
            }
            if (as_set && self.width_with(operator, &input) <= WIDEST) || self.matches_once(&input)
            {
                self.make_inner(operator, index);
                changed = true;
            } else if self.proving() && !changed {
                changed =
                    self.state_match(operator, &input) || self.hoist_determined(operator, index);
            }
        }
        changed
    }

    /// The number of inputs that a block has once one of them is merged into it.
    fn width_with(&self, operator: &Operator, input: &Input) -> usize {
        let merged =
            self.definition(input.class).map_or(0, |id| self.member(id).operator.body.inputs.len());
        operator.body.inputs.len() + merged
    }

    /// Writes what a match that must exist implies of the outer row.
    fn state_match(&mut self, operator: &mut Operator, input: &Input) -> bool {
        let mut outer = Vec::new();
        input.on.iter().for_each(|&term| self.terms.variables(term, &mut outer));
        outer.retain(|&term| self.terms.label(term) != Some(input.label));
        let before: Vec<_> = outer.iter().map(|&term| self.domain(term)).collect();
        let mut equalities = Vec::new();
        let apart: Vec<Term> = outer.iter().map(|&term| self.known.rep(term)).collect();
        let after = self.supposing(|graph| {
            (graph.see(input) && graph.assume_all(&input.on)).then_some(())?;
            for (index, &term) in outer.iter().enumerate() {
                let equal = (0..index).find(|&other| {
                    apart[other] != apart[index]
                        && graph.known.rep(outer[other]) == graph.known.rep(term)
                });
                equalities
                    .extend(equal.map(|other| graph.terms.test(Op::Eq, [outer[other], term])));
            }
            Some(outer.iter().map(|&term| graph.domain(term)).collect::<Vec<_>>())
        });
        let Some(after) = after else {
            operator.body.filter.push(Term::FALSE);
            return true;
        };
        let length = operator.body.filter.len();
        operator.body.filter.append(&mut equalities);
        for ((term, before), after) in outer.into_iter().zip(before).zip(after) {
            if after != before && !after.null {
                operator.body.filter.extend(self.describe(term, &after));
            }
        }
        operator.body.filter.len() > length
    }

    /// Of a join that must have a match, the inputs that the outer row determines are plain joins.
    fn hoist_determined(&mut self, operator: &mut Operator, index: usize) -> bool {
        let input = operator.body.inputs[index].clone();
        let Some(member) = self.definition(input.class) else { return false };
        let Relation { mut body, columns } = self.open(&input, member);
        body.filter.extend(
            input.on.iter().map(|&term| self.terms.substitute(term, input.label, &columns, None)),
        );
        let determined = self.agreement(&body, &[]).rows;
        let hoisted: Vec<Input> = body
            .inputs
            .extract_if(.., |inner| {
                inner.role == Role::Inner
                    && inner.args.is_empty()
                    && determined.contains(&inner.label)
            })
            .collect();
        if hoisted.is_empty() {
            return false;
        }
        operator.body.inputs.extend(hoisted);
        // The flag may only have been implied, and must now tie the hoisted inputs to the row.
        operator.body.filter.push(self.terms.flag(input.label));
        let (rest, _) = self.seal(Relation { body, columns: Vec::new() }, Seal::Set);
        operator.body.inputs[index].on.clear();
        self.swap_input(operator, index, rest, &[]);
        true
    }

    /// Reads a DISTINCT's own input instead, where duplicates do not count or as a semi join.
    fn dissolve_distinct(&mut self, operator: &mut Operator, index: usize, as_set: bool) -> bool {
        let input = operator.body.inputs[index].clone();
        let is_distinct = |other: &Operator| {
            other.head == Head::Aggregate { keys: other.outputs.len(), grouping: Grouping::Keyed }
                && other.outputs.iter().all(|&key| self.terms.typing.identity(self.terms.ty(key)))
                && other.body.inputs.iter().all(|inner| self.find(inner.class) != input.class)
        };
        let Some(distinct) = self.operator_where(input.class, is_distinct) else { return false };
        if input.role != Role::Mark && !as_set && !self.turn_into_mark(operator, index) {
            return false;
        }
        let opened = self.instantiate(&distinct, &input.args);
        self.replace_input(
            operator,
            index,
            Relation { body: opened.body, columns: opened.outputs },
        );
        true
    }

    /// Makes a mark of an input with distinct rows if equalities fix all its columns.
    fn turn_into_mark(&mut self, operator: &mut Operator, index: usize) -> bool {
        let input = operator.body.inputs[index].clone();
        let conjuncts =
            if input.role == Role::Inner { operator.body.filter.clone() } else { input.on.clone() };
        let (mut equalities, mut values) = (Vec::new(), Vec::new());
        let own = self.columns(&input);
        for &column in &own {
            let pinning = conjuncts.iter().find_map(|&term| {
                let (&[a, b], Kind::Call(Op::Eq | Op::IsNotDistinctFrom)) =
                    (self.terms.args(term), self.terms.kind(term))
                else {
                    return None;
                };
                let value = if a == column { b } else { Some(a).filter(|_| b == column)? };
                let is_free = |other: &Input| {
                    !self.terms.mentions(value, other.label)
                        || (other.label != input.label && !self.depends_on(operator, other, &input))
                };
                let fits = self.terms.typing.interchangeable(self.terms.ty(a), self.terms.ty(b));
                (fits && operator.body.inputs.iter().all(is_free)).then_some((term, value))
            });
            let Some((equality, value)) = pinning else { return false };
            equalities.push(equality);
            values.push(value);
        }
        let flag = self.terms.flag(input.label);
        if input.role == Role::Inner {
            operator.body.filter.retain(|term| !equalities.contains(term));
            operator.body.filter.push(flag);
            operator.body.inputs[index].on = equalities;
        } else {
            values.iter_mut().for_each(|value| *value = self.terms.guarded(flag, *value));
        }
        self.make_mark(operator, index, &values);
        true
    }

    pub(super) fn drop_redundant_inputs(&mut self, operator: &mut Operator, as_set: bool) -> bool {
        let count = operator.body.inputs.len().min(WIDEST);
        for (index, other) in
            (0..count).rev().flat_map(|index| (0..count).map(move |other| (index, other)))
        {
            let (input, other) = (&operator.body.inputs[index], &operator.body.inputs[other]);
            if !self.read_alike(input, other) || other.role == Role::Left {
                continue;
            }
            let (input, other) = (input.clone(), other.clone());
            let columns = self.columns(&other);
            let follows = |graph: &mut Self, conjuncts: &[Term]| {
                conjuncts.iter().all(|&term| {
                    let moved = graph.terms.substitute(term, input.label, &columns, None);
                    !graph.is_pinned(term)
                        && ((moved == term && input.role == Role::Inner)
                            || graph.simplify(moved, Reading::Truth) == Term::TRUE)
                })
            };
            if (input.role, other.role) == (Role::Mark, Role::Inner)
                && self.proving()
                && !self.depends_on(operator, &other, &input)
            {
                // If any match makes the outer row a match too, only that row need be tried.
                if self.afresh(|graph| {
                    graph.see(&input)
                        && graph.see(&other)
                        && graph.assume_all(&input.on)
                        && follows(graph, &input.on)
                }) {
                    let all = self.terms.test(Op::And, input.on.clone());
                    let own = self.terms.substitute(all, input.label, &columns, None);
                    let flag = self.terms.test(Op::IsTrue, [own]);
                    operator.body.inputs.remove(index);
                    self.replace_input_terms(operator, input.label, &[], Some(flag));
                    return true;
                }
            }
            let redundant = match (input.role, other.role) {
                (Role::Mark, Role::Inner) => {
                    !self.depends_on(operator, &other, &input) && follows(self, &input.on)
                }
                (Role::Mark, _) => {
                    let flag = self.terms.flag(other.label);
                    operator.body.filter.contains(&flag)
                        && !self.depends_on(operator, &other, &input)
                        && self.supposing(|graph| {
                            graph.see(&other)
                                && graph.assume_all(&other.on)
                                && follows(graph, &input.on)
                        })
                }
                (Role::Inner, Role::Inner) if as_set => {
                    !operator.body.inputs.iter().any(|dependent| {
                        dependent
                            .on
                            .iter()
                            .chain(&dependent.args)
                            .any(|&term| self.terms.mentions(term, input.label))
                    }) && follows(self, &operator.body.filter)
                        && self
                            .variables_of(&Body::of(input.clone()), operator.head_terms())
                            .into_iter()
                            .all(|column| {
                                let moved =
                                    self.terms.substitute(column, input.label, &columns, None);
                                self.known.rep(moved) == self.known.rep(column)
                            })
                }
                _ => false,
            };
            if redundant {
                operator.body.inputs.remove(index);
                self.replace_input_terms(operator, input.label, &columns, Some(Term::TRUE));
                return true;
            }
        }
        false
    }

    /// Takes conditions on the outer row out of a mark, and splits one whose ON has an OR.
    pub(super) fn split_marks(&mut self, operator: &mut Operator, _: bool) -> bool {
        for index in (0..operator.body.inputs.len()).filter(|_| self.proving()).collect::<Vec<_>>()
        {
            let input = operator.body.inputs[index].clone();
            if input.role != Role::Mark {
                continue;
            }
            let (inner, outer): (Vec<Term>, Vec<Term>) =
                input.on.iter().partition(|&&term| self.terms.mentions(term, input.label));
            let splits = |&term: &Term| {
                self.terms.is(term, Op::Or)
                    && self.terms.args(term).len() <= 4
                    && (!self.is_over(term, &[input.label])
                        || self.terms.args(term).iter().any(|&arg| self.terms.is(arg, Op::IsNull)))
            };
            let or = inner.iter().position(splits).filter(|_| operator.body.inputs.len() < WIDEST);
            if outer.is_empty() && or.is_none() {
                if self.split_product(operator, index) {
                    return true;
                }
                continue;
            }
            operator.body.inputs.remove(index);
            let mut flags = Vec::new();
            for operand in or.map_or(vec![Term::TRUE], |or| self.terms.args(inner[or]).to_vec()) {
                let mut part = self.input(input.class, input.args.clone());
                let columns = self.columns(&part);
                let kept = inner
                    .iter()
                    .enumerate()
                    .filter(|(position, _)| Some(*position) != or)
                    .map(|(_, &term)| term);
                part.on = kept
                    .chain(or.map(|_| operand))
                    .map(|term| self.terms.substitute(term, input.label, &columns, None))
                    .collect();
                flags.push(self.terms.flag(part.label));
                operator.body.inputs.push(Input { role: Role::Mark, ..part });
            }
            let any = self.terms.test(Op::Or, flags);
            let all = self.terms.test(Op::And, outer.into_iter().chain([any]));
            let flag = self.terms.test(Op::IsTrue, [all]);
            self.replace_input_terms(operator, input.label, &[], Some(flag));
            return true;
        }
        false
    }

    /// Where a column equals one of the outer row, the other conditions read that one instead, so that
    /// the equality no longer ties inputs together.
    fn read_from_outer_row(&mut self, body: &mut Body) {
        for index in 0..body.filter.len() {
            let equality = body.filter[index];
            let (Kind::Call(Op::Eq | Op::IsNotDistinctFrom), &[a, b]) =
                (self.terms.kind(equality), self.terms.args(equality))
            else {
                continue;
            };
            let role = |term: Term| Some(body.input(self.terms.label(term)?)?.role);
            let (own, outer) = match (role(a), role(b)) {
                (Some(Role::Inner), None) => (a, b),
                (None, Some(Role::Inner)) => (b, a),
                _ => continue,
            };
            if self.can_equate(own, outer) {
                body.terms_mut().for_each(|term| *term = self.rename(*term, &[own], &[outer]));
                body.filter[index] = equality;
            }
        }
    }

    /// A product has a match if each of its unconnected parts has.
    fn split_product(&mut self, operator: &mut Operator, index: usize) -> bool {
        let input = operator.body.inputs[index].clone();
        let Some(member) = self.definition(input.class) else { return false };
        let Relation { mut body, columns } = self.open(&input, member);
        body.filter.extend(
            input.on.iter().map(|&term| self.terms.substitute(term, input.label, &columns, None)),
        );
        // With only marks it has at most one row, so they can be the outer block's.
        if !body.inputs.is_empty() && body.inputs.iter().all(|inner| inner.role == Role::Mark) {
            let passes = self.terms.test(Op::And, body.filter);
            let flag = self.terms.test(Op::IsTrue, [passes]);
            operator.body.inputs.splice(index..=index, body.inputs);
            self.replace_input_terms(operator, input.label, &[], Some(flag));
            return true;
        }
        if body.inputs.len() > 1 {
            self.read_from_outer_row(&mut body);
        }
        let Some(first) = body.inputs.first() else { return false };
        let mut part = vec![first.label];
        let reads = |term: Term, labels: &[Label]| {
            labels.iter().any(|&label| self.terms.mentions(term, label))
        };
        while let Some(next) =
            body.inputs.iter().filter(|other| !part.contains(&other.label)).find(|other| {
                let own = |owner: &Input, labels: &[Label]| {
                    owner.on.iter().chain(&owner.args).any(|&term| reads(term, labels))
                };
                body.filter.iter().any(|&term| reads(term, &part) && reads(term, &[other.label]))
                    || own(other, &part)
                    || body
                        .inputs
                        .iter()
                        .any(|owner| part.contains(&owner.label) && own(owner, &[other.label]))
            })
        {
            part.push(next.label);
        }
        if part.len() == body.inputs.len() {
            return false;
        }
        let inputs = body.inputs.extract_if(.., |other| part.contains(&other.label)).collect();
        let filter = body.filter.extract_if(.., |term| reads(*term, &part)).collect();
        operator.body.inputs.remove(index);
        let flags = [Body { inputs, filter }, body].map(|body| {
            let (part, _) = self.seal(Relation { body, columns: Vec::new() }, Seal::Set);
            let flag = self.terms.flag(part.label);
            operator.body.inputs.push(Input { role: Role::Mark, ..part });
            flag
        });
        let both = self.terms.test(Op::And, flags);
        self.replace_input_terms(operator, input.label, &[], Some(both));
        true
    }
}
