//! Finds whether one class is some rows of another, with columns that are computed from them.

use std::rc::Rc;

use super::align::{Aligner, Alignment};
use super::columns::{computed, presence, unmet};
use super::forms::{members, selects};
use crate::egraph::canon::is_null_when_padded;
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Body, Class, Grouping, Head, Input, Label, Operator, Term};
use crate::egraph::solver::Reading;
use crate::plan::SetKind;
use crate::tree::grow;

/// A class as a select of another, whose columns have the label [`Label::SELF`].
pub(super) struct Derived {
    columns: Vec<Term>,
    conditions: Vec<Term>,
}

impl Derived {
    /// The columns and conditions, over an input that reads the other class.
    pub fn over(&self, graph: &Graph, input: &Input) -> (Vec<Term>, Vec<Term>) {
        let over = |list| graph.terms.substitute_all(list, Label::SELF, &graph.columns(input));
        (over(&self.columns), over(&self.conditions))
    }
}

impl Aligner<'_> {
    /// `wanted` as a select of `held`.
    pub(super) fn derive(&mut self, held: Class, wanted: Class) -> Option<Rc<Derived>> {
        let graph = self.graph;
        let (held, wanted) = (graph.find(held), graph.find(wanted));
        let names = || graph.facts(held).columns(&graph.terms, Label::SELF);
        if held == wanted {
            return Some(Rc::new(Derived { columns: names(), conditions: Vec::new() }));
        }
        let classes = [held, wanted];
        if classes.iter().all(|&it| graph.table_of(it).is_some())
            || classes.iter().any(|&it| !graph.class(it).params.is_empty())
            || graph.terms.meter.is_spent()
        {
            return None;
        }
        if let Some(known) = self.derived.get(&(held, wanted)) {
            return known.clone();
        }
        // A class may read itself.
        self.derived.insert((held, wanted), None);
        let forms = |class| {
            let others = members(graph, class, |head| *head != Head::Select);
            others.into_iter().chain(selects(graph, class).into_iter().map(Operator::from))
        };
        let (names, others) = (names(), Vec::from_iter(forms(wanted)));
        let found = grow(|| {
            forms(held).find_map(|own| others.iter().find_map(|it| self.operator(&own, &names, it)))
        });
        let fits = |it: &Derived| {
            let types = it.columns.iter().map(|&column| graph.terms.ty(column));
            types.eq(graph.facts(wanted).types.iter().copied())
                && !it.conditions.iter().any(|&it| graph.terms.is_pinned(it))
        };
        let found = found.filter(fits).map(Rc::new);
        self.derived.insert((held, wanted), found.clone());
        found
    }

    fn operator(&mut self, held: &Operator, names: &[Term], wanted: &Operator) -> Option<Derived> {
        let columns = Vec::from_iter(names.iter().copied().zip(held.outputs.iter().copied()));
        match (&held.head, &wanted.head) {
            (Head::Aggregate { .. }, Head::Aggregate { .. }) => {}
            (own, other) if own != other => return None,
            (Head::Set { kind, .. }, _) => return self.branches(*kind, held, names, wanted),
            (Head::FullJoin, _) => {
                return [[0, 1], [1, 0]]
                    .into_iter()
                    .find_map(|order| self.sides(held, &columns, wanted, order));
            }
            _ => held.is_block().then_some(())?,
        }
        let above = Vec::from_iter(wanted.head_terms());
        let found = self.align((&held.body, &columns), (&wanted.body, &above));
        found.iter().find_map(|it| block(self.graph, held, wanted, it))
    }

    /// Each branch must follow from one of the other operation, and all in the same way.
    fn branches(
        &mut self,
        kind: SetKind,
        held: &Operator,
        names: &[Term],
        wanted: &Operator,
    ) -> Option<Derived> {
        let (graph, terms) = (self.graph, &self.graph.terms);
        let mut free = Vec::from_iter(held.body.inputs.iter().zip(held.rows()));
        (free.len() == wanted.body.inputs.len()).then_some(())?;
        let (mut pairs, mut conditions) = (Vec::new(), Vec::new());
        for (other, row) in wanted.body.inputs.iter().zip(wanted.rows()) {
            let count = if kind == SetKind::Except && pairs.is_empty() { 1 } else { free.len() };
            let fits =
                (0..count).filter_map(|at| Some((at, self.derive(free[at].0.class, other.class)?)));
            let (at, derived) = fits.min_by_key(|it| it.1.conditions.len())?;
            let (input, own) = free.remove(at);
            let (values, filter) = derived.over(graph, input);
            let body = Body { inputs: vec![input.clone()], filter };
            let mut columns = Vec::from_iter(names.iter().copied().zip(own.iter().copied()));
            // Only identical values fare alike in a test, and these operations keep one of equal ones.
            columns.retain(|it| kind == SetKind::Union || terms.is_identity(it.0));
            for &condition in &body.filter {
                conditions.push(computed(
                    graph,
                    condition,
                    &columns,
                    &Body::of(input.clone()),
                    &[],
                )?);
            }
            pairs.push((body, own, columns, terms.substitute_all(row, other.label, &values)));
        }
        conditions.sort_unstable();
        conditions.dedup();
        for (body, own, ..) in &pairs {
            let all = terms.substitute_all(&conditions, Label::SELF, own);
            unmet(graph, &all, body).is_empty().then_some(())?;
        }
        let column = |at: usize| {
            let (body, _, columns, row) = &pairs[0];
            let guess =
                computed(graph, row[at], columns, body, &[]).filter(|_| kind == SetKind::Union);
            names.iter().copied().chain(guess).find(|&guess| {
                pairs.iter().all(|(body, own, _, row)| {
                    let both = [terms.substitute(guess, Label::SELF, own, None), row[at]];
                    both[0] == both[1]
                        || graph.afresh(|solver| {
                            solver.enter(graph, body) && {
                                let [a, b] = both.map(|it| solver.simplify(it, Reading::Value));
                                a == b
                            }
                        })
                })
            })
        };
        let columns = (0..pairs[0].3.len()).map(column).collect::<Option<Vec<Term>>>()?;
        let compares_alike = kind == SetKind::Union || names.iter().all(|it| columns.contains(it));
        compares_alike.then_some(Derived { columns, conditions })
    }

    /// Two full joins whose sides have the same rows, in this order, and match alike.
    fn sides(
        &mut self,
        held: &Operator,
        columns: &[(Term, Term)],
        wanted: &Operator,
        order: [usize; 2],
    ) -> Option<Derived> {
        let (graph, terms) = (self.graph, &self.graph.terms);
        let (mut on, mut outputs) = (wanted.body.filter.clone(), Vec::new());
        for (input, other) in held.body.inputs.iter().zip(order.map(|at| &wanted.body.inputs[at])) {
            let (values, conditions) = self.derive(input.class, other.class)?.over(graph, input);
            conditions.is_empty().then_some(())?;
            on = terms.substitute_all(&on, other.label, &values);
            let side = Body::of(input.clone());
            for (old, value) in graph.columns(other).into_iter().zip(values) {
                if wanted.outputs.contains(&old) {
                    let new = computed(graph, value, columns, &side, &[])?;
                    let is_padded = is_null_when_padded(graph, terms.resolve(new, columns), &side);
                    outputs.push(match is_padded {
                        true => (old, new),
                        false => (old, terms.guarded(presence(graph, input, columns)?, new)),
                    });
                }
            }
        }
        let other = Body { inputs: held.body.inputs.clone(), filter: on };
        (unmet(graph, &held.body.filter, &other).is_empty()
            && unmet(graph, &other.filter, &held.body).is_empty())
        .then_some(())?;
        let columns = wanted.outputs.iter().map(|&it| terms.resolve(it, &outputs)).collect();
        Some(Derived { columns, conditions: Vec::new() })
    }
}

/// Two blocks with one kind of head. A condition must keep or drop whole groups or partitions.
fn block(graph: &Graph, held: &Operator, wanted: &Operator, it: &Alignment) -> Option<Derived> {
    let (terms, query) = (&graph.terms, it.query());
    (it.rest.inputs.is_empty() && unmet(graph, &it.source.filter, &query).is_empty())
        .then_some(())?;
    let restated =
        |list: &[Term]| Vec::from_iter(list.iter().map(|&term| terms.resolve(term, &it.names)));
    let outputs = restated(&wanted.outputs);
    let own = Vec::from_iter(it.columns[..held.outputs.len()].iter().map(|it| it.1));
    let tested: &[Term] = match &held.head {
        Head::Aggregate { keys, grouping: Grouping::Keyed } => &own[..*keys],
        Head::Window => &terms.common_partition(&own),
        _ => &[],
    };
    let mut testable = it.columns.clone();
    if held.head != Head::Select {
        it.tests.is_empty().then_some(())?;
        testable.retain(|it| tested.contains(&it.1) && terms.is_identity(it.1));
    }
    let mut conditions = it.tests.clone();
    for condition in unmet(graph, &query.filter, &it.source) {
        // A condition that reads no column would drop the one row of an aggregate without keys.
        (held.head == Head::Select || !testable.is_empty()).then_some(())?;
        conditions.push(computed(graph, condition, &testable, &it.source, &[])?);
    }
    let column = |&term: &Term| computed(graph, term, &it.columns, &it.source, &query.filter);
    let columns = outputs.iter().map(column).collect::<Option<Vec<Term>>>()?;
    let is_alike = match (&held.head, &wanted.head) {
        (Head::Aggregate { keys: a, grouping }, Head::Aggregate { keys: b, grouping: other }) => {
            let position = |column: &Term| it.columns[..*a].iter().position(|it| it.0 == *column);
            let positions = columns[..*b].iter().map(position).collect::<Option<Vec<usize>>>()?;
            match (grouping, other) {
                (Grouping::Sets(sets), Grouping::Sets(others)) => {
                    let others =
                        others.iter().map(|set| set.iter().map(|&at| positions[at]).collect());
                    a == b
                        && (0..*a).all(|at| positions.contains(&at))
                        && sorted(sets.iter().cloned()) == sorted(others)
                }
                _ => grouping == other && graph.determines_all(&query, &outputs[..*b], &own[..*a]),
            }
        }
        _ => restated(&wanted.order) == held.order,
    };
    is_alike.then_some(Derived { columns, conditions })
}

fn sorted(sets: impl Iterator<Item = Vec<usize>>) -> Vec<Vec<usize>> {
    let mut sets = Vec::from_iter(sets);
    sets.iter_mut().for_each(|set| set.sort_unstable());
    sets.sort_unstable();
    sets
}
