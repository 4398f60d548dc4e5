//! Evaluates the facts that rule files define by Horn clauses.
//!
//! Evaluation is on demand and tabled, so a fact that no rule asks for costs nothing. An answer is the
//! least fixpoint of the clauses over the live members below a class. A true one is kept for good, and
//! passes to every class that its own merges with. Any other stands until something below the class
//! changes, which is also when the scheduler's marks lapse: so no fact is new to a marked rule.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::super::graph::Graph;
use super::super::language::{Body, Class, Head, Input, Label, Operator, Role};
use super::super::term::{Kind, Term};
use super::ast::Expr;
use super::matcher::{Firing, Next};
use super::value::Val;
use crate::plan::{DataType, Value};

/// The matcher's steps for one question of a rule, with all that it leads to.
const WORK: u32 = 50_000;

/// A fact, and its operands after the relation.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Question {
    fact: usize,
    /// In prefix order.
    operands: Vec<Token>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Token {
    Term(Term),
    /// Starts a list of so many items.
    List(usize),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Subject {
    /// A class, for all values of its parameters. The operands read it as [`Label::SELF`].
    Class(Class),
    /// Part of a block: its inputs and all its terms. Such an answer is not kept.
    View(Vec<(Label, Class, Role)>, Vec<Term>),
}

#[derive(Debug, Clone, Copy)]
enum Answer {
    True,
    /// Not derived by the given time.
    Open(u32),
}

/// The answers about one class.
#[derive(Debug, Default)]
pub(crate) struct Answers(Option<Box<IndexMap<Question, Answer, FxBuildHasher>>>);

impl Answers {
    /// Takes over what holds of an equal class.
    pub fn absorb(&mut self, other: Self) {
        for (question, answer) in other.0.into_iter().flat_map(|answers| *answers) {
            if matches!(answer, Answer::True) {
                self.0.get_or_insert_default().insert(question, answer);
            }
        }
    }
}

/// The goals of one evaluation that are being derived or have failed, in the order of their start.
/// Each is marked once another has counted on its failure.
pub(super) type Goals = IndexMap<Goal, bool, FxBuildHasher>;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Goal(Subject, Question);

impl<'a> Firing<'a> {
    /// Whether a fact can be derived of `values`: a relation, then terms and lists.
    pub fn ask(&mut self, fact: usize, values: &[Val]) -> Option<bool> {
        let view = values[0].view()?;
        let mut operands = vec![Val::from(view.body.clone())];
        for value in &values[1..] {
            operands.push(self.graph.resolve_all(value, &view.names)?);
        }
        let goal = self.graph.goal(fact, &mut operands)?;
        if self.goals.is_some() {
            // Operands can grow without end, and each question reads all of them.
            let size = |token: &Token| match *token {
                Token::Term(term) => self.graph.terms.size(term),
                Token::List(_) => 1,
            };
            let size = goal.1.operands.iter().map(size).fold(0, u32::saturating_add);
            self.work = self.work.saturating_sub(size / 4);
            return Some(self.derive(goal, &operands));
        }
        // A fact holds wherever its relation stands, so it may not use what is known here.
        let library = self.library;
        Some(self.graph.afresh(|graph| {
            let goals = Some(Goals::default());
            let mut inner = Firing { goals, work: WORK, ..Firing::new(graph, library, 0) };
            let holds = inner.derive(goal, &operands);
            // If the work ran out, they too stay open until something changes: no retry could differ.
            for Goal(subject, question) in inner.goals.take().unwrap_or_default().into_keys() {
                let now = graph.clock();
                graph.answer(&subject, question, Answer::Open(now));
            }
            holds
        }))
    }

    /// A search that never enters a goal twice. No derivation needs to, and a failure that counted on
    /// an unfinished goal is forgotten if that goal succeeds.
    fn derive(&mut self, goal: Goal, operands: &[Val]) -> bool {
        if let Some(holds) = self.graph.recall(&goal) {
            return holds;
        }
        let goals = self.goals.get_or_insert_default();
        if let Some(is_counted_on) = goals.get_mut(&goal) {
            *is_counted_on = true;
            return false;
        }
        let (position, fact) = (goals.len(), &self.library.facts[goal.1.fact]);
        goals.insert(goal, false);
        let is_given = fact.base.as_ref().is_some_and(|base| base.holds(self.graph, operands));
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
            if let Some((Goal(subject, question), _)) = goals.swap_remove_index(position) {
                self.graph.answer(&subject, question, Answer::True);
            }
        }
        holds
    }

    /// Matches `(scan TABLE COLUMNS)`.
    pub fn scan(&mut self, args: &[Expr], body: &Body, next: Next<'_, 'a>) -> bool {
        let Some(input) = body.only_input() else { return false };
        let Some(table) = self.graph.table_of(input.class).cloned() else { return false };
        let columns = self.graph.columns(input);
        let mut text = |text| self.graph.terms.literal(Value::String(text), DataType::TEXT);
        let name = text(table.qualified_name().into()).into();
        let named = columns.into_iter().zip(&table.columns);
        let columns = named.map(|(term, column)| Val::Named(term, text(column.name.clone())));
        let values = [name, columns.collect()];
        self.values(args, &values, next)
    }

    /// Matches `(inputs LIST)`: all that one plan for the relation reads, subqueries included.
    pub fn inputs(&mut self, args: &[Expr], body: &Body, next: Next<'_, 'a>) -> bool {
        let Some(input) = body.only_input() else {
            let all = self.graph.read_by(body, body.terms());
            return self.values(args, &[all], next);
        };
        let members = self.graph.live(input.class).map(|id| self.graph.member(id).operator.clone());
        let is_open = |it: &Rc<Operator>| !matches!(it.head, Head::Scan(_) | Head::Opaque(_));
        members.filter(is_open).collect::<Vec<_>>().into_iter().any(|operator| {
            let operator = self.graph.instantiate(&operator, &input.args);
            let all = self.graph.read_by(&operator.body, operator.terms());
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

impl Graph {
    /// Each input of a body and each subquery in `terms`, as a relation of its own.
    fn read_by(&mut self, body: &Body, terms: impl Iterator<Item = Term>) -> Val {
        let alone = |input: &Input| Input { role: Role::Inner, on: Vec::new(), ..input.clone() };
        let mut inputs: Vec<Input> = body.inputs.iter().map(alone).collect();
        let mut subqueries = Vec::new();
        for term in terms {
            self.terms.walk(term, &mut |term| {
                if let Kind::Subquery(_, class, compared) = self.terms.kind(term) {
                    subqueries.push((class, self.terms.args(term)[compared as usize..].to_vec()));
                }
                self.terms.has(term, super::super::Bits::SUBQUERY)
            });
        }
        inputs.extend(subqueries.into_iter().map(|(class, args)| self.input(class, args)));
        inputs.into_iter().map(Body::of).collect()
    }

    /// Terms and lists, with names replaced by what they stand for.
    fn resolve_all(&mut self, value: &Val, names: &[(Term, Term)]) -> Option<Val> {
        match value {
            Val::List(items) => {
                crate::tree::grow(|| items.iter().map(|it| self.resolve_all(it, names)).collect())
            }
            _ => Some(self.resolve(value.term()?, names).into()),
        }
    }

    /// The goal that `operands` state. A question about a class is widened to all its arguments.
    fn goal(&mut self, fact: usize, operands: &mut [Val]) -> Option<Goal> {
        let (mut tokens, mut pending) =
            (Vec::new(), operands[1..].iter().rev().collect::<Vec<_>>());
        while let Some(value) = pending.pop() {
            tokens.push(value.term().map_or(Token::List(value.items().len()), Token::Term));
            pending.extend(value.items().iter().rev().filter(|_| value.term().is_none()));
        }
        let body = &operands[0].view()?.body;
        let reads_only = |input: &&Input| {
            let is_own = |variable| self.terms.label(variable) == Some(input.label);
            tokens.iter().all(|token| match *token {
                Token::Term(term) => self.terms.all_variables(term, is_own),
                Token::List(_) => true,
            })
        };
        let Some(mut input) = body.only_input().filter(reads_only).cloned() else {
            let inputs = body.inputs.iter().map(|it| (it.label, self.find(it.class), it.role));
            let subject = Subject::View(inputs.collect(), body.terms().collect());
            return Some(Goal(subject, Question { fact, operands: tokens }));
        };
        for token in &mut tokens {
            let Token::Term(term) = token else { continue };
            *term = self.terms.map_variables(*term, &mut |terms, it| match terms.kind(it) {
                Kind::Column(_, index) => terms.column(Label::SELF, index as usize, terms.ty(it)),
                _ => terms.flag(Label::SELF),
            });
        }
        let class = self.find(input.class);
        if !input.args.is_empty() {
            input.args = self.params(class);
            operands[0] = Body::of(input).into();
        }
        Some(Goal(Subject::Class(class), Question { fact, operands: tokens }))
    }

    fn recall(&self, Goal(subject, question): &Goal) -> Option<bool> {
        let Subject::Class(class) = *subject else { return None };
        match *self.class(class).answers.0.as_ref()?.get(question)? {
            Answer::True => Some(true),
            Answer::Open(at) => {
                (at == self.clock() || self.last_change(class) <= at).then_some(false)
            }
        }
    }

    fn answer(&mut self, subject: &Subject, question: Question, answer: Answer) {
        if let Subject::Class(class) = *subject
            && let super::super::graph::Data::Rel(data) = &mut self.egraph[class.0].data
        {
            data.answers.0.get_or_insert_default().insert(question, answer);
        }
    }
}
