//! Evaluates the facts that rule files define by Horn clauses.
//!
//! Evaluation is on demand and tabled, so a fact that no rule asks for costs nothing. An answer is the
//! least fixpoint of the clauses over the live members below a class. A true one is kept for good, and
//! passes to every class that its own merges with. Any other stands until something below the class
//! changes, which is also when the scheduler's marks lapse: so no fact is new to a marked rule.

use std::hash::Hash;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::ast::Expr;
use super::matcher::{Firing, Next};
use super::value::Val;
use crate::egraph::graph::{Answer, Graph, Question, Token};
use crate::egraph::ir::{Body, Class, Head, Input, Kind, Label, Operator, Role, Term, Terms};
use crate::plan::{DataType, Value};

/// The matcher's steps for one question of a rule, with all that it leads to.
const WORK: u32 = 50_000;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Subject {
    /// A class, for all values of its parameters. The operands read it as [`Label::SELF`].
    Class(Class),
    /// Part of a block: its inputs and all its terms. Such an answer is not kept.
    View(Vec<(Label, Class, Role)>, Vec<Term>),
}

/// The goals of one evaluation that are being derived or have failed, in the order of their start.
/// Each is marked once another has counted on its failure.
pub(super) type Goals = IndexMap<Query, bool, FxBuildHasher>;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Query(Subject, Question);

impl Firing<'_, '_> {
    /// Whether a fact can be derived of `values`: a relation, then terms and lists.
    pub fn ask(&mut self, fact: usize, values: &[Val]) -> Option<bool> {
        let view = values[0].view()?;
        let mut operands = vec![Val::from(view.body.clone())];
        for value in &values[1..] {
            operands.push(resolve_all(self.terms, value, &view.names)?);
        }
        let goal = goal(self.graph(), fact, &mut operands)?;
        if self.goals.is_some() {
            // Operands can grow without end, and each question reads all of them.
            let size = |token: &Token| match *token {
                Token::Term(term) => self.terms.size(term),
                Token::List(_) => 1,
            };
            let size = goal.1.operands.iter().map(size).fold(0, u32::saturating_add);
            self.spend(size / 4);
            return Some(self.derive(goal, &operands));
        }
        let outer = std::mem::replace(&mut self.work, WORK);
        let holds = self.derive(goal, &operands);
        self.work = outer;
        // If the work ran out, they too stay open until something changes: no retry could differ.
        for goal in self.goals.take().unwrap_or_default().into_keys() {
            self.answer(goal, Answer::Open(self.graph().clock));
        }
        Some(holds)
    }

    fn answer(&mut self, Query(subject, question): Query, answer: Answer) {
        if let (Subject::Class(class), Some(canon)) = (subject, &mut self.canon) {
            canon.graph.class_mut(class).answers.insert(question, answer);
        }
    }

    /// A search that never enters a goal twice. No derivation needs to, and a failure that counted on
    /// an unfinished goal is forgotten if that goal succeeds.
    fn derive(&mut self, goal: Query, operands: &[Val]) -> bool {
        if let Some(holds) = recall(self.graph(), &goal) {
            return holds;
        }
        let goals = self.goals.get_or_insert_default();
        if let Some(is_counted_on) = goals.get_mut(&goal) {
            *is_counted_on = true;
            return false;
        }
        let (position, fact) = (goals.len(), &self.library.facts[goal.1.fact]);
        goals.insert(goal, false);
        let is_given = fact.base.as_ref().is_some_and(|base| base.holds(self.graph(), operands));
        let holds = is_given
            || fact
                .clauses
                .iter()
                .any(|clause| self.in_clause(clause, operands, &mut |this| this.work > 0));
        if holds {
            let goals = self.goals.get_or_insert_default();
            if goals[position] {
                goals.truncate(position + 1);
            }
            if let Some((goal, _)) = goals.swap_remove_index(position) {
                self.answer(goal, Answer::True);
            }
        }
        holds
    }

    /// Matches `(scan TABLE COLUMNS)`.
    pub fn scan(&mut self, args: &[Expr], body: &Body, next: Next<Self>) -> bool {
        let Some(input) = body.only_input() else { return false };
        let Some(table) = self.graph().table_of(input.class).cloned() else { return false };
        let columns = self.graph().columns(input);
        let text = |text| self.terms.literal(Value::String(text), DataType::TEXT);
        let name = text(table.qualified_name().into()).into();
        let named = columns.into_iter().zip(&table.columns);
        let columns = named.map(|(term, column)| Val::Named(term, text(column.name.clone())));
        let values = [name, columns.collect()];
        self.values(args, &values, next)
    }

    /// Matches `(inputs LIST)`: all that one plan for the relation reads, subqueries included.
    pub fn inputs(&mut self, args: &[Expr], body: &Body, next: Next<Self>) -> bool {
        let Some(input) = body.only_input() else {
            let all = read_by(self.graph(), body, body.terms());
            return self.values(args, &[all], next);
        };
        let members =
            self.graph().live(input.class).map(|id| self.graph().member(id).operator.clone());
        let is_open = |it: &Rc<Operator>| !matches!(it.head, Head::Scan(_) | Head::Opaque(_));
        members.filter(is_open).collect::<Vec<_>>().into_iter().any(|operator| {
            let operator = operator.instantiate(self.terms, &input.args);
            let all = read_by(self.graph(), &operator.body, operator.terms());
            self.values(args, &[all], next)
        })
    }
}

impl Body {
    /// The input, if the body is nothing but one.
    pub(super) fn only_input(&self) -> Option<&Input> {
        self.inputs.first().filter(|_| self.inputs.len() == 1 && !self.discards())
    }
}

/// Each input of a body and each subquery in `terms`, as a relation of its own.
fn read_by(graph: &Graph, body: &Body, list: impl Iterator<Item = Term>) -> Val {
    let terms = &graph.terms;
    let subqueries = terms.subqueries(list).into_iter().map(|(term, class)| {
        let args = terms.args(term);
        graph.input(class, args[args.len() - graph.class(class).params.len()..].to_vec())
    });
    let inputs = body.inputs.iter().map(Input::as_inner).chain(subqueries);
    inputs.map(Body::of).collect()
}

/// Terms and lists, with names replaced by what they stand for.
fn resolve_all(terms: &Terms, value: &Val, names: &[(Term, Term)]) -> Option<Val> {
    match value {
        Val::List(items) => {
            crate::tree::grow(|| items.iter().map(|it| resolve_all(terms, it, names)).collect())
        }
        _ => Some(terms.resolve(value.term()?, names).into()),
    }
}

/// The goal that `operands` state. A question about a class is widened to all its arguments.
fn goal(graph: &Graph, fact: usize, operands: &mut [Val]) -> Option<Query> {
    let terms = &graph.terms;
    let (mut tokens, mut pending) = (Vec::new(), operands[1..].iter().rev().collect::<Vec<_>>());
    while let Some(value) = pending.pop() {
        tokens.push(value.term().map_or(Token::List(value.items().len()), Token::Term));
        pending.extend(value.items().iter().rev().filter(|_| value.term().is_none()));
    }
    let body = &operands[0].view()?.body;
    let reads_only = |input: &&Input| {
        let is_own = |variable| terms.label(variable) == Some(input.label);
        tokens.iter().all(|token| match *token {
            Token::Term(term) => terms.all_variables(term, is_own),
            Token::List(_) => true,
        })
    };
    let Some(mut input) = body.only_input().filter(reads_only).cloned() else {
        let inputs = body.inputs.iter().map(|it| (it.label, graph.find(it.class), it.role));
        let subject = Subject::View(inputs.collect(), body.terms().collect());
        return Some(Query(subject, Question { fact, operands: tokens }));
    };
    for token in &mut tokens {
        let Token::Term(term) = token else { continue };
        *term = terms.map_variables(*term, &mut |it| match terms.kind(it) {
            Kind::Column(_, index) => terms.column(Label::SELF, index as usize, terms.ty(it)),
            _ => terms.flag(Label::SELF),
        });
    }
    let class = graph.find(input.class);
    if !input.args.is_empty() {
        input.args = graph.params(class);
        operands[0] = Body::of(input).into();
    }
    Some(Query(Subject::Class(class), Question { fact, operands: tokens }))
}

fn recall(graph: &Graph, Query(subject, question): &Query) -> Option<bool> {
    let Subject::Class(class) = *subject else { return None };
    match *graph.class(class).answers.get(question)? {
        Answer::True => Some(true),
        Answer::Open(at) => (at == graph.clock || graph.last_change(class) <= at).then_some(false),
    }
}
