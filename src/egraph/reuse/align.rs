//! Restates the FROM and WHERE of a query over the inputs of a view.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::columns::{drop_implied, presence};
use super::derive::Derived;
use crate::egraph::canon::foreign_key_to;
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Body, Class, Head, Input, Kind, Label, Operator, Role, Term};
use crate::plan::Op;

/// How many ways of pairing the inputs of two blocks are tried.
const MOST_PAIRINGS: usize = 24;

/// A query's join, as a view's join and more inputs. The view's conditions are no part of it.
pub(crate) struct Alignment {
    /// The view's join. A left input of which the query wants only the matches is inner here, and
    /// `tests` of the stored columns pick those rows.
    pub source: Body,
    pub tests: Vec<Term>,
    /// The stored columns over `source`, and a test of them for each flag that they show.
    pub columns: Vec<(Term, Term)>,
    /// The query's other inputs, and its conditions.
    pub rest: Body,
    /// What stands for the columns and flags of the inputs that the view has.
    pub names: Vec<(Term, Term)>,
    /// Whether the view has rows that the query never tested its conditions on.
    is_wider: bool,
}

impl Alignment {
    /// The query's join: it has the same rows as before.
    pub fn query(&self) -> Body {
        let inputs = [&self.source.inputs[..], &self.rest.inputs].concat();
        Body { inputs, filter: self.rest.filter.clone() }
    }

    /// Makes the query read `input` in place of the one with this label.
    fn replace(&mut self, graph: &Graph, old: &Input, columns: &[Term], flag: Option<Term>) {
        let terms = &graph.terms;
        self.rest.inputs.retain(|it| it.label != old.label);
        for term in self.rest.terms_mut().chain(self.names.iter_mut().map(|it| &mut it.1)) {
            *term = terms.substitute(*term, old.label, columns, flag);
        }
        self.names.extend(graph.columns(old).into_iter().zip(columns.iter().copied()));
        self.names.extend(flag.map(|flag| (terms.flag(old.label), flag)));
    }
}

/// Compares the blocks and classes of views with those of a query, and remembers what it finds.
pub(crate) struct Aligner<'a> {
    pub(super) graph: &'a Graph,
    pub(super) derived: FxHashMap<(Class, Class), Option<Rc<Derived>>>,
    /// An input of the view that stood in the way.
    pub obstacle: Option<Class>,
}

/// For each input of the view, the position of the query's inner input that it stands for.
type Pairing = Vec<Option<usize>>;

impl<'a> Aligner<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, derived: FxHashMap::default(), obstacle: None }
    }

    /// Each way to find `source`, of which `columns` are stored, in `query`, of which `above` is read.
    pub fn align(
        &mut self,
        (source, columns): (&Body, &[(Term, Term)]),
        (query, above): (&Body, &[Term]),
    ) -> Vec<Alignment> {
        let mut pairings = vec![Pairing::new()];
        for input in &source.inputs {
            let choices = self.choices((source, columns), input, (query, above));
            let extended = pairings.iter().flat_map(|pairing| {
                let free = choices.iter().filter(|it| it.is_none() || !pairing.contains(it));
                free.map(|choice| [&pairing[..], &[*choice]].concat())
            });
            pairings = extended.take(MOST_PAIRINGS).collect();
        }
        pairings.retain(|pairing| pairing.iter().any(Option::is_some));
        pairings.iter().filter_map(|it| self.restate(source, columns, query, it)).collect()
    }

    /// The inner inputs of the query that one of the view may stand for, and then perhaps none.
    fn choices(
        &mut self,
        (source, columns): (&Body, &[(Term, Term)]),
        input: &Input,
        (query, above): (&Body, &[Term]),
    ) -> Vec<Option<usize>> {
        let (graph, terms) = (self.graph, &self.graph.terms);
        let is_table = graph.table_of(input.class).is_some();
        let values = Vec::from_iter(columns.iter().map(|it| it.1));
        let read = |body: &Body, head: &[Term], input| {
            Operator::new(Head::Select, body.clone(), head.to_vec()).columns_read(terms, input)
        };
        let (mut found, mut may_lack) = (Vec::new(), input.role != Role::Inner);
        for (at, other) in query.inputs.iter().enumerate() {
            if other.role != Role::Inner
                || input.role == Role::Mark
                || self.derive(input.class, other.class).is_none()
            {
                continue;
            }
            if is_table && graph.table_of(other.class).is_some() {
                let (wanted, mentioned) = (read(query, above, other), read(source, &values, input));
                if !wanted.iter().all(|it| mentioned.contains(it)) {
                    continue;
                }
                // If a column is not stored, joining the table again may give it.
                let own = graph.columns(input);
                let is_linked = |column| {
                    source
                        .filter
                        .iter()
                        .any(|&it| terms.is(it, Op::Eq) && terms.args(it).contains(&column))
                };
                may_lack |=
                    wanted.iter().any(|&it| !values.contains(&own[it]) && !is_linked(own[it]));
            }
            found.push(Some(at));
        }
        let is_repeated = source.inputs.iter().filter(|it| it.class == input.class).count() > 1;
        let has_key = graph.table_of(input.class).is_some_and(|it| !it.unique.is_empty());
        if found.is_empty() || input.role != Role::Inner || ((may_lack || is_repeated) && has_key) {
            found.push(None);
        }
        found
    }

    fn restate(
        &mut self,
        source: &Body,
        columns: &[(Term, Term)],
        query: &Body,
        pairing: &Pairing,
    ) -> Option<Alignment> {
        let (graph, terms) = (self.graph, &self.graph.terms);
        let mut it = Alignment {
            source: Body::default(),
            tests: Vec::new(),
            columns: Vec::new(),
            rest: query.clone(),
            names: Vec::new(),
            is_wider: false,
        };
        let mut view =
            Operator::new(Head::Select, source.clone(), columns.iter().map(|it| it.1).collect());
        let mut lateral = Vec::new();
        for (index, at) in pairing.iter().enumerate() {
            let (input, Some(other)) = (&source.inputs[index], at.map(|at| &query.inputs[at]))
            else {
                continue;
            };
            let (values, conditions) = self.derive(input.class, other.class)?.over(graph, input);
            if input.role == Role::Left {
                view.make_inner(terms, index);
                // A column that is NULL in some matches too will do, if the query wants none of those.
                it.tests.push(presence(graph, input, columns).or_else(|| {
                    let wanted = terms.substitute_all(&query.filter, other.label, &values);
                    let present = terms.strict_variables(&wanted);
                    let is_present =
                        |it: Term| terms.label(it) == Some(input.label) && present.contains(&it);
                    let (name, value) = columns.iter().find(|it| is_present(it.1))?;
                    view.body.filter.push(terms.test(Op::IsNotNull, [*value]));
                    Some(terms.test(Op::IsNotNull, [*name]))
                })?);
            }
            it.is_wider |= !conditions.is_empty() || input.role == Role::Left;
            it.rest.filter.extend(conditions);
            it.replace(graph, other, &values, None);
            lateral.extend((!input.args.is_empty()).then_some((index, other)));
        }
        it.columns = columns.iter().map(|it| it.0).zip(view.outputs).collect();
        it.source = view.body;
        let (mut spare, mut links) = (Vec::new(), Vec::new());
        self.attach_spare(&it, pairing, &mut spare)?;
        // Whether one input pairs may depend on another, which its ON reads.
        while let Some(at) =
            spare.iter().position(|(input, on)| self.pair_outer(&mut it, input, on))
        {
            let (input, on) = spare.swap_remove(at);
            links.extend(on.into_iter().filter(|_| input.role == Role::Inner));
        }
        for (input, on) in spare {
            if input.role == Role::Left && !graph.matches_once(&input) {
                self.obstacle = Some(input.class);
                return None;
            }
            links.extend(on.into_iter().filter(|_| input.role == Role::Inner));
        }
        for (index, other) in lateral {
            same_args(graph, &it, &it.source.inputs[index], other).then_some(())?;
        }
        it.rest.filter.extend(links);
        for input in it.source.inputs.iter().filter(|input| input.role == Role::Left) {
            it.columns.extend(
                presence(graph, input, &it.columns).map(|test| (test, terms.flag(input.label))),
            );
        }
        (!(it.is_wider && graph.has_pinned(&it.rest))).then_some(it)
    }

    /// Lists the view's inputs that the query has no inner one for, each with its ON. An inner one must have
    /// exactly one row for each of the query's, and its ON is the foreign key that finds it.
    fn attach_spare(
        &mut self,
        it: &Alignment,
        pairing: &Pairing,
        spare: &mut Vec<(Input, Vec<Term>)>,
    ) -> Option<()> {
        let (graph, terms) = (self.graph, &self.graph.terms);
        let (mut attached, mut parents) = (Vec::<Label>::new(), Vec::new());
        for (input, paired) in it.source.inputs.iter().zip(pairing) {
            let facts = graph.facts(input.class);
            match input.role {
                _ if paired.is_some() => attached.push(input.label),
                Role::Inner if facts.min_rows == 0 || !facts.at_most(1) => parents.push(input),
                _ => spare.push((input.clone(), input.on.clone())),
            }
        }
        if parents.is_empty() {
            return Some(());
        }
        let view = Operator::new(Head::Select, it.source.clone(), Vec::new());
        let (of_view, of_query) = (&mut graph.solver(), &mut graph.solver());
        (of_view.enter(graph, &it.source) && of_query.enter(graph, &it.query())).then_some(())?;
        while !parents.is_empty() {
            let key_of = |parent: &Input| {
                let (table, own) = (graph.table_of(parent.class)?, graph.columns(parent));
                table.unique.iter().find_map(|key| {
                    let is_attached = |child: &Input| attached.contains(&child.label);
                    let values = foreign_key_to(graph, of_view, &view, parent, key, is_attached)?;
                    values.iter().all(|&value| !of_query.can_be_null(value)).then_some(())?;
                    let link = |(&at, value): (&usize, Term)| terms.test(Op::Eq, [own[at], value]);
                    Some(key.iter().zip(values).map(link).collect())
                })
            };
            let found = parents.iter().enumerate().find_map(|(at, it)| Some((at, key_of(it)?)));
            let Some((at, on)) = found else {
                self.obstacle = Some(parents[0].class);
                return None;
            };
            let parent = parents.swap_remove(at);
            attached.push(parent.label);
            spare.push((parent.clone(), on));
        }
        Some(())
    }

    /// Lets an input of the view with this ON stand for a left input or a mark of the query, if one asks for
    /// the same rows, or for no other than the only one that the view can have.
    fn pair_outer(&mut self, it: &mut Alignment, input: &Input, on: &[Term]) -> bool {
        let (graph, terms) = (self.graph, &self.graph.terms);
        for other in it.rest.inputs.clone().iter().filter(|other| other.role != Role::Inner) {
            let Some(derived) = self.derive(input.class, other.class) else { continue };
            if (input.role, other.role) == (Role::Mark, Role::Left)
                || !same_args(graph, it, input, other)
            {
                continue;
            }
            let (values, mut wanted) = derived.over(graph, input);
            wanted.extend(terms.substitute_all(&other.on, other.label, &values));
            let implies = |held: &[Term], asked: &[Term]| {
                let mut open = asked.to_vec();
                graph.afresh(|solver| {
                    if solver.enter_base(graph, &it.query())
                        && solver.see(graph, input)
                        && solver.assume_all(held)
                    {
                        drop_implied(solver, &mut open, held);
                    }
                });
                open.is_empty()
            };
            if !implies(&wanted, on) {
                continue;
            }
            let is_same = implies(on, &wanted);
            let is_single = input.role == Role::Inner
                || (input.role == Role::Left && graph.matches_once(input));
            let own = if input.role == Role::Inner { Term::TRUE } else { terms.flag(input.label) };
            // A row without a match is there once, however many matches others have.
            let is_anti = it.rest.filter.contains(&terms.test(Op::Not, [terms.flag(other.label)]));
            let flag = match is_same {
                true if is_single || is_anti || input.role == other.role => own,
                false if is_single && !wanted.iter().any(|&it| terms.is_pinned(it)) => {
                    terms.all_hold(wanted.into_iter().chain([own]))
                }
                _ => continue,
            };
            let padded = |&value: &Term| match terms.kind(value) {
                Kind::Column(..) if is_same => value,
                _ => terms.guarded(flag, value),
            };
            it.replace(graph, other, &Vec::from_iter(values.iter().map(padded)), Some(flag));
            return true;
        }
        false
    }
}

/// Whether an input of the view and one of the query get the same values from their rows.
fn same_args(graph: &Graph, it: &Alignment, input: &Input, other: &Input) -> bool {
    let args = other.args.iter().map(|&arg| graph.terms.resolve(arg, &it.names));
    args.eq(input.args.iter().copied())
}
