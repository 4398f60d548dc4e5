//! Builds the relations that right sides describe.

use super::super::canon::Seal;
use super::super::graph::Graph;
use super::super::language::{Body, Grouping, Head, Input, Operator, Relation, Role};
use super::super::term::{Kind, Term};
use super::ast::Shape;
use super::matcher::set_kind;
use super::value::{Val, View};

impl Graph {
    pub(super) fn construct(&mut self, shape: Shape, args: &[Val]) -> Option<View> {
        if let Some((kind, all)) = set_kind(shape) {
            let names: Vec<Term> = args[0].columns()?.into_iter().map(|column| column.0).collect();
            let branches = args[1]
                .items()
                .iter()
                .map(|branch| Some(self.relation_of(branch.view()?, &names)))
                .collect::<Option<Vec<_>>>()?;
            return (!branches.is_empty())
                .then(|| named_view(self.combine(kind, all, branches), names));
        }
        let input = || args.last()?.view().cloned();
        match shape {
            Shape::Filter => {
                let mut view = input()?;
                view.body.filter.extend(
                    args[0].terms()?.into_iter().map(|term| self.resolve(term, &view.names)),
                );
                Some(view)
            }
            Shape::Join => self.join_views(args[0].view()?.clone(), input()?),
            Shape::Left | Shape::Mark => {
                let mut right = self.padded_view(args[1].view()?);
                let input = &mut right.body.inputs[0];
                (input.role, input.on) =
                    (if shape == Shape::Left { Role::Left } else { Role::Mark }, args[2].terms()?);
                input.on.iter_mut().for_each(|term| *term = self.resolve(*term, &right.names));
                if shape == Shape::Mark {
                    right.names.clear();
                }
                right.names.push((args[3].term()?, self.terms.flag(input.label)));
                self.join_views(args[0].view()?.clone(), right)
            }
            Shape::Select => {
                let mut view = input()?;
                let added: Vec<_> = args[0]
                    .columns()?
                    .into_iter()
                    .map(|(name, value)| (name, self.resolve(value, &view.names)))
                    .collect();
                view.names.splice(0..0, added);
                Some(view)
            }
            Shape::Aggregate => self.aggregate_view(
                Grouping::Keyed,
                &args[0].columns()?,
                &args[1].columns()?,
                input()?,
            ),
            Shape::ScalarAggregate => {
                self.aggregate_view(Grouping::Scalar, &[], &args[0].columns()?, input()?)
            }
            Shape::GroupingSets => {
                let keys = args[1].columns()?;
                let positions = |set: &Val| {
                    set.columns()?
                        .iter()
                        .map(|key| keys.iter().position(|other| other.0 == key.0))
                        .collect()
                };
                let sets = args[0].items().iter().map(positions).collect::<Option<_>>()?;
                self.aggregate_view(Grouping::Sets(sets), &keys, &args[2].columns()?, input()?)
            }
            Shape::Window => self.rowwise_view(Head::Window, &args[0], Vec::new(), input()?),
            Shape::Limit => {
                let count = |value: &Val| value.term().filter(|&term| !self.terms.is_null(term));
                let counts = [count(&args[1]), count(&args[2])]
                    .map(|count| count.map(|term| self.row_count(term)));
                let [offset, fetch] =
                    counts.map(|count| count.map_or(Some(None), |count| count.map(Some)));
                self.rowwise_view(
                    Head::Limit { offset: offset?, fetch: fetch? },
                    &args[3],
                    args[0].terms()?,
                    input()?,
                )
            }
            Shape::Full => {
                let (left, right) =
                    (self.padded_view(args[2].view()?), self.padded_view(args[3].view()?));
                let mut both = self.join_views(left, right)?;
                both.body.filter = args[1]
                    .terms()?
                    .into_iter()
                    .map(|term| self.resolve(term, &both.names))
                    .collect();
                self.rowwise_view(Head::FullJoin, &args[0], Vec::new(), both)
            }
            _ => None,
        }
    }

    /// A count for a limit: a whole number that is not negative, or a query parameter.
    fn row_count(&mut self, term: Term) -> Option<Term> {
        let term =
            self.afresh(|graph| graph.simplify(term, super::super::simplify::Reading::Value));
        match self.terms.value(term) {
            Some(value) => value.as_integer().filter(|&count| count >= 0).map(|count| {
                self.terms
                    .literal(crate::plan::Value::integer(count), crate::plan::DataType::BigInt)
            }),
            None => matches!(self.terms.kind(term), Kind::Placeholder(_)).then_some(term),
        }
    }

    pub fn relation_of(&mut self, view: &View, names: &[Term]) -> Relation {
        Relation {
            body: view.body.clone(),
            columns: names.iter().map(|&name| self.resolve(name, &view.names)).collect(),
        }
    }

    /// A view of one input, as the select that the input stands for.
    pub fn opened_view(&mut self, view: &View) -> Option<View> {
        let ([input], false) = (&view.body.inputs[..], view.body.discards()) else { return None };
        let Relation { body, columns } = self.opened(input);
        let names = view.names.iter().map(|&(name, value)| {
            (name, self.terms.substitute(value, input.label, &columns, None))
        });
        Some(View { body, names: names.collect() })
    }

    /// The product, in which each side may read the other's names.
    fn join_views(&mut self, mut left: View, mut right: View) -> Option<View> {
        if left.body.inputs.iter().any(|input| right.body.input(input.label).is_some()) {
            return None;
        }
        for _ in 0..2 {
            let values = left.names.iter_mut().map(|name| &mut name.1);
            left.body
                .terms_mut()
                .chain(values)
                .for_each(|term| *term = self.resolve(*term, &right.names));
            std::mem::swap(&mut left, &mut right);
        }
        left.body.absorb(right.body);
        left.names.extend(right.names);
        Some(left)
    }

    /// The view as a single input, all of whose names are columns of it.
    fn padded_view(&mut self, view: &View) -> View {
        let mut names: Vec<Term> = view.names.iter().map(|name| name.0).collect();
        let relation = self.relation_of(view, &names);
        if self.is_plain(&relation) {
            return view.clone();
        }
        let visible: Vec<&Input> =
            view.body.inputs.iter().filter(|input| input.role != Role::Mark).collect();
        names.extend(visible.into_iter().flat_map(|input| self.columns(input)).collect::<Vec<_>>());
        let relation = self.relation_of(view, &names);
        named_view(self.seal(relation, Seal::Columns).into(), names)
    }

    /// Each of `results` is an expression over calls and the names of keys.
    fn aggregate_view(
        &mut self,
        grouping: Grouping,
        keys: &[(Term, Term)],
        results: &[(Term, Term)],
        input: View,
    ) -> Option<View> {
        let mut asked: Vec<Term> = keys.iter().map(|key| key.1).collect();
        let mut calls = Vec::new();
        results.iter().for_each(|result| self.collect_calls(result.1, &mut calls));
        asked.extend(&calls);
        let Relation { body, columns } = self.relation_of(&input, &asked);
        let built = self.build(Operator::new(
            Head::Aggregate { keys: keys.len(), grouping },
            body,
            columns,
        ));
        let mut names: Vec<(Term, Term)> =
            keys.iter().map(|key| key.0).zip(built.columns.iter().copied()).collect();
        let old: Vec<Term> = names.iter().map(|name| name.0).chain(calls).collect();
        let computed =
            old.iter().zip(&built.columns).filter(|(term, _)| self.terms.value(**term).is_none());
        let (old, new): (Vec<Term>, Vec<Term>) = computed.unzip();
        names.splice(
            0..0,
            results
                .iter()
                .map(|&(name, value)| (name, self.rename(value, &old, &new)))
                .collect::<Vec<_>>(),
        );
        Some(View { body: built.body, names })
    }

    fn rowwise_view(
        &mut self,
        head: Head,
        outputs: &Val,
        order: Vec<Term>,
        input: View,
    ) -> Option<View> {
        let (names, values): (Vec<Term>, Vec<Term>) = outputs.columns()?.into_iter().unzip();
        if !order.iter().all(|&key| matches!(self.terms.kind(key), Kind::SortKey(..))) {
            return None;
        }
        let order = order.into_iter().map(|key| self.resolve(key, &input.names)).collect();
        let Relation { body, columns } = self.relation_of(&input, &values);
        Some(named_view(self.build(Operator { head, body, outputs: columns, order }), names))
    }

    /// The terms that an operator's head computes from one row of its body.
    pub fn row_terms(&self, operator: &Operator) -> Vec<Term> {
        let mut found = Vec::new();
        for term in operator.head_terms() {
            self.terms.walk(term, &mut |term| {
                let spans_rows = matches!(
                    self.terms.kind(term),
                    Kind::Aggregate(..) | Kind::Filtered | Kind::Window(_) | Kind::SortKey(..)
                );
                if !spans_rows && self.terms.value(term).is_none() && !found.contains(&term) {
                    found.push(term);
                }
                spans_rows
            });
        }
        found
    }

    /// The conditions that an input's rows must meet to count in a block, less those that they all do.
    pub(super) fn known_about(&mut self, body: &Body, input: &Input) -> Vec<Term> {
        let mut conditions = self.afresh(|graph| {
            let own = &input.on;
            let possible = match input.role {
                Role::Inner => graph.enter(body),
                _ => graph.enter_base(body) && graph.see(input) && graph.assume_all(own),
            };
            if !possible || !graph.restate_conditions() {
                return Vec::new();
            }
            let columns = graph.columns(input);
            let mut conditions = Vec::new();
            let mut stand_ins: Vec<(Term, Term)> = Vec::new();
            for &column in &columns {
                let (rep, domain) = (graph.known.rep(column), graph.domain(column));
                let is_written = |term: Term| {
                    graph.terms.is(term, crate::plan::Op::IsNotNull)
                        && graph.terms.args(term) == [column]
                };
                // That a join key is not NULL is worth a filter of its own only in a proof.
                if graph.proving()
                    || !domain.clone().or_null(true).is_anything()
                    || body.filter.iter().chain(own).any(|&term| is_written(term))
                {
                    conditions.extend(graph.describe(column, &domain));
                }
                match stand_ins.iter().find(|stand_in| stand_in.0 == rep) {
                    Some(&(_, first)) => {
                        conditions.push(graph.terms.test(crate::plan::Op::Eq, [first, column]))
                    }
                    None => stand_ins.push((rep, column)),
                }
            }
            for condition in graph.known.conditions.clone() {
                let known = &graph.known;
                let stand_in = |variable: Term| {
                    stand_ins
                        .iter()
                        .find(|stand_in| stand_in.0 == known.rep(variable))
                        .map(|stand_in| stand_in.1)
                };
                let condition = graph.terms.map_variables(condition, &mut |_, variable| {
                    stand_in(variable).unwrap_or(variable)
                });
                conditions.extend(graph.part_over(condition, &columns));
            }
            conditions
        });
        conditions.sort_unstable();
        conditions.dedup();
        self.afresh(|graph| {
            graph.see(input);
            conditions.retain(|&term| {
                graph.simplify(term, super::super::simplify::Reading::Truth) != Term::TRUE
            });
        });
        conditions
    }

    /// A consequence of a condition that reads only `columns`: all of it, or a part of each operand of an OR.
    pub fn part_over(&mut self, condition: Term, columns: &[Term]) -> Option<Term> {
        use crate::plan::Op;
        if self.terms.all_variables(condition, |variable| columns.contains(&variable))
            && !self.terms.has(condition, super::super::bits::Bits::SUBQUERY)
        {
            return Some(condition).filter(|&term| !self.is_pinned(term));
        }
        let args = self.terms.operands(condition);
        let kind = self.terms.kind(condition);
        let parts = args.iter().map(|&arg| crate::tree::grow(|| self.part_over(arg, columns)));
        match kind {
            Kind::Call(Op::And) => {
                let parts: Vec<Term> = parts.flatten().collect();
                (!parts.is_empty()).then(|| self.terms.test(Op::And, parts))
            }
            Kind::Call(Op::Or) => {
                parts.collect::<Option<Vec<Term>>>().map(|parts| self.terms.test(Op::Or, parts))
            }
            _ => None,
        }
    }
}

fn named_view(relation: Relation, names: Vec<Term>) -> View {
    View { names: names.into_iter().zip(relation.columns).collect(), body: relation.body }
}
