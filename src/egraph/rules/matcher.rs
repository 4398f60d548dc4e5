//! Matches patterns against terms and operators, with backtracking.
//!
//! Each matcher calls its continuation once per way to match, until one returns true.

use std::rc::Rc;

use smallvec::SmallVec;

use super::ast::{Clause, Expr, Form, Premise, Shape};
use super::datalog::Goals;
use super::library::Library;
use super::value::{Val, View};
use crate::egraph::canon::Canon;
use crate::egraph::graph::{Graph, MemberId};
use crate::egraph::ir::{Bits, Body, Grouping, Head, Input, Kind, Operator, Role, Term, Terms};
use crate::egraph::solver::Solver;
use crate::plan::{DataType, Op, Rex, SetKind};

/// The matcher's steps for one rule at one place.
const MATCH_WORK: u32 = 20_000;

pub(super) struct Firing<'a, 'g> {
    pub terms: &'g Terms,
    pub solver: &'a mut Solver<'g>,
    /// Absent in a rule on row expressions.
    pub canon: Option<&'a mut Canon<'g>>,
    pub library: &'a Library,
    pub slots: Vec<Val>,
    pub work: u32,
    /// How many calls of defined functions are open.
    pub depth: u32,
    /// The operator that the rule is tried at.
    pub top: Option<Rc<Operator>>,
    /// The goals so far, if a fact is being derived.
    pub goals: Option<Goals>,
    /// The inputs of `top` that have been looked into, by their label bits.
    pub opened: u64,
    /// For the operands and results of the calls at hand, expressions that are typed as they were written.
    pub written: Vec<(Term, Rex)>,
}

pub(super) type Next<'n, F> = &'n mut dyn FnMut(&mut F) -> bool;

impl<'a, 'g> Firing<'a, 'g> {
    pub fn new(solver: &'a mut Solver<'g>, library: &'a Library, slots: usize) -> Self {
        let (terms, slots) = (solver.terms, vec![Val::Term(Term::FALSE); slots]);
        Self {
            terms,
            solver,
            canon: None,
            library,
            slots,
            work: MATCH_WORK,
            depth: 0,
            top: None,
            goals: None,
            opened: 0,
            written: Vec::new(),
        }
    }

    /// For work on a relation that is at hand.
    pub fn graph(&self) -> &Graph {
        self.canon.as_ref().expect("only a relational rule comes by a relation")
    }

    /// Draws on this firing's share and on the search's budget. False if either is spent.
    pub fn spend(&mut self, work: u32) -> bool {
        self.terms.meter.charge(2 * work as usize);
        self.work = if self.terms.meter.is_spent() { 0 } else { self.work.saturating_sub(work) };
        self.work > 0
    }

    /// Matches a clause's patterns and premises, with variables of its own.
    pub fn in_clause(&mut self, clause: &Clause, values: &[Val], next: Next<Self>) -> bool {
        if !self.spend(1) {
            return false;
        }
        let outer = std::mem::replace(&mut self.slots, vec![Val::Term(Term::FALSE); clause.slots]);
        let holds = self
            .values(&clause.patterns, values, &mut |this| this.premises(&clause.premises, next));
        self.slots = outer;
        holds
    }

    pub fn premises(&mut self, premises: &[Premise], next: Next<Self>) -> bool {
        let Some((first, rest)) = premises.split_first() else { return next(self) };
        let then: Next<Self> = &mut |this| crate::tree::grow(|| this.premises(rest, next));
        match first {
            Premise::If(test) => self.holds(test) && then(self),
            Premise::Unless(test) => !self.holds(test) && self.work > 0 && then(self),
            Premise::Let(pattern, value) => {
                self.evaluate(value).is_some_and(|value| self.value(pattern, &value, then))
            }
            Premise::Choose(pattern, list) => self.evaluate(list).is_some_and(|list| {
                list.items().iter().any(|item| self.value(pattern, item, then))
            }),
        }
    }

    pub fn value(&mut self, pattern: &Expr, value: &Val, next: Next<Self>) -> bool {
        if !self.spend(1) {
            return false;
        }
        crate::tree::grow(|| self.match_value(pattern, value, next))
    }

    fn match_value(&mut self, pattern: &Expr, value: &Val, next: Next<Self>) -> bool {
        match pattern {
            Expr::Any => next(self),
            Expr::Bind(slot) | Expr::Rest(slot) => {
                self.slots[*slot] = value.clone();
                next(self)
            }
            Expr::Var(slot) => self.slots[*slot].is_same(value) && next(self),
            Expr::Constant(constant) => {
                value.term().is_some_and(|term| self.terms.value(term) == Some(constant))
                    && next(self)
            }
            Expr::Form(Form::Holds, args) => self.value(&args[0], value, next),
            Expr::Form(Form::Both, args) => {
                self.value(&args[0], value, &mut |this| this.value(&args[1], value, next))
            }
            Expr::Form(Form::As, args) => value
                .named()
                .is_some_and(|(name, term)| self.values(args, &[name.into(), term.into()], next)),
            Expr::Form(Form::List, args) => {
                matches!(value, Val::List(_)) && self.values(args, value.items(), next)
            }
            Expr::Form(Form::Scalar(kind), args) => {
                value.term().is_some_and(|term| self.term(*kind, args, term, next))
            }
            Expr::Form(Form::Call(name), args) => {
                value.term().is_some_and(|term| self.match_call(*name, args, term, next))
            }
            Expr::Form(Form::Relational(_), _) => {
                value.body().is_some_and(|it| self.body(pattern, it, next))
            }
            Expr::Form(Form::Scan, args) => {
                value.body().is_some_and(|it| self.scan(args, it, next))
            }
            Expr::Form(Form::Inputs, args) => {
                value.body().is_some_and(|it| self.inputs(args, it, next))
            }
            Expr::Form(..) => false,
        }
    }

    /// Matches in order; a final `...` takes what is left.
    pub fn values(&mut self, patterns: &[Expr], values: &[Val], next: Next<Self>) -> bool {
        match (patterns, values) {
            ([rest @ Expr::Rest(_)], _) => self.value(rest, &Val::List(values.into()), next),
            ([], []) => next(self),
            ([pattern, patterns @ ..], [value, values @ ..]) => {
                self.value(pattern, value, &mut |this| this.values(patterns, values, next))
            }
            _ => false,
        }
    }

    fn in_any_order(&mut self, patterns: &[Expr], values: &[Val], next: Next<Self>) -> bool {
        let Some((pattern, patterns)) =
            patterns.split_first().filter(|first| !matches!(first.0, Expr::Rest(_)))
        else {
            return self.values(patterns, values, next);
        };
        (0..values.len()).any(|index| {
            self.value(pattern, &values[index], &mut |this| {
                let others = [&values[..index], &values[index + 1..]].concat();
                this.in_any_order(patterns, &others, next)
            })
        })
    }

    fn term(&mut self, kind: Kind, patterns: &[Expr], term: Term, next: Next<Self>) -> bool {
        let terms = self.terms;
        if terms.kind(term) != kind {
            return false;
        }
        let mut args = terms.operands(term);
        let is_open = matches!(patterns.last(), Some(Expr::Rest(_)));
        // The later arms of a CASE are the ELSE of the earlier ones.
        if kind == Kind::Call(Op::Case) && !is_open && args.len() > patterns.len() {
            let rest: Vec<Term> = args.drain(patterns.len() - 1..).collect();
            args.push(terms.make(kind, terms.ty(term), rest));
        }
        if !is_open && args.len() != patterns.len() {
            return false;
        }
        let is_commutative = terms.unordered(kind, &args) == (0..args.len())
            || matches!(kind, Kind::Call(Op::Add | Op::Multiply));
        let values: smallvec::SmallVec<[Val; 4]> = args.into_iter().map(Val::Term).collect();
        if is_commutative {
            self.in_any_order(patterns, &values, next)
        } else {
            self.values(patterns, &values, next)
        }
    }

    /// Matches a view of a block's FROM and WHERE.
    pub fn body(&mut self, pattern: &Expr, body: &Body, next: Next<Self>) -> bool {
        let Expr::Form(Form::Relational(shape), args) = pattern else {
            return match pattern {
                Expr::Form(Form::Both, args) => {
                    self.body(&args[0], body, &mut |this| this.body(&args[1], body, next))
                }
                _ => self.value(pattern, &body.clone().into(), next),
            };
        };
        let size = body.inputs.len() as u32;
        let without = |index: usize| {
            let mut rest = body.clone();
            rest.inputs.remove(index);
            rest
        };
        let mut candidates = body.inputs.iter().enumerate().filter(|(_, it)| shape.joins(it.role));
        match shape {
            Shape::Filter if !self.has_inputs(&args[1], body) => false,
            Shape::Filter => {
                let rest = Body { inputs: body.inputs.clone(), filter: Vec::new() };
                self.value(&args[0], &body.filter.iter().copied().collect(), &mut |this| {
                    this.body(&args[1], &rest, next)
                })
            }
            Shape::Join => candidates.any(|(index, input)| {
                self.input(&args[0], input, &mut |this| {
                    this.spend(size) && this.body(&args[1], &without(index), next)
                })
            }),
            Shape::Left | Shape::Mark | Shape::AnyJoin => candidates.any(|(index, input)| {
                self.fits(&args[1], input)
                    && self.has_inputs(&args[0], body)
                    && self.spend(size)
                    && self.body(&args[0], &without(index), &mut |this| {
                        let flag = match input.role {
                            Role::Inner => Term::TRUE,
                            _ => this.terms.flag(input.label),
                        };
                        let rest = [input.on.iter().copied().collect(), flag.into()];
                        this.input(&args[1], input, &mut |this| {
                            this.values(&args[2..], &rest, next)
                        })
                    })
            }),
            _ => {
                matches!(&body.inputs[..], [only] if !body.discards() && self.input(pattern, only, next))
            }
        }
    }

    /// A quick test of whether a body has the inputs that a pattern asks for, before any is opened.
    pub fn has_inputs(&self, pattern: &Expr, body: &Body) -> bool {
        let (shape, args) = match pattern {
            Expr::Form(Form::Both, args) => return args.iter().all(|it| self.has_inputs(it, body)),
            Expr::Form(Form::Relational(shape), args) if shape.is_body() => (*shape, args),
            _ => return true,
        };
        let (input, rest) = match shape {
            Shape::Filter => return self.has_inputs(&args[1], body),
            Shape::Join => (&args[0], &args[1]),
            _ => (&args[1], &args[0]),
        };
        body.inputs.iter().any(|it| shape.joins(it.role) && self.fits(input, it))
            && self.has_inputs(rest, body)
    }

    /// A quick test of whether an input can match.
    pub fn fits(&self, pattern: &Expr, input: &Input) -> bool {
        match pattern {
            Expr::Form(Form::Relational(shape), _) if !shape.is_body() => self
                .graph()
                .live(input.class)
                .any(|id| has_shape(&self.graph().member(id).operator.head, *shape)),
            Expr::Form(Form::Both, args) => self.fits(&args[1], input),
            _ => true,
        }
    }

    /// Matches what an input reads. Its columns keep their names.
    pub fn input(&mut self, pattern: &Expr, input: &Input, next: Next<Self>) -> bool {
        let (shape, args) = match pattern {
            Expr::Form(Form::Relational(shape), args) if !shape.is_body() => (*shape, args),
            Expr::Form(Form::Both, args) => {
                return self.fits(&args[1], input)
                    && self.input(&args[0], input, &mut |this| this.input(&args[1], input, next));
            }
            _ => {
                return self.body(pattern, &Body::of(input.as_inner()), next);
            }
        };
        let class = self.graph().find(input.class);
        let graph = self.graph();
        let is_fit = |&id: &MemberId| {
            let operator = &graph.member(id).operator;
            has_shape(&operator.head, shape)
                && operator.body.inputs.iter().all(|inner| graph.find(inner.class) != class)
        };
        let members: SmallVec<[MemberId; 4]> = graph.live(class).filter(is_fit).collect();
        members.into_iter().any(|id| {
            let graph = self.graph();
            if !self.has_body(args, &graph.member(id).operator) {
                return false;
            }
            let kept =
                (self.opened & input.label.bit() == 0).then(|| graph.open_at(input, id)).flatten();
            let opened = kept.unwrap_or_else(|| {
                graph.member(id).operator.instantiate(self.terms, &input.args).into()
            });
            let names = graph.columns(input);
            self.opened |= input.label.bit();
            self.operator(shape, args, &opened, &names, next)
        })
    }

    /// [`has_inputs`](Self::has_inputs) for a whole operator, given the operands of its pattern.
    pub fn has_body(&self, args: &[Expr], operator: &Operator) -> bool {
        !operator.is_block() || self.has_inputs(&args[args.len() - 1], &operator.body)
    }

    /// Matches an operator of the given shape, whose columns are called `names`.
    pub fn operator(
        &mut self,
        shape: Shape,
        args: &[Expr],
        operator: &Operator,
        names: &[Term],
        next: Next<Self>,
    ) -> bool {
        let named = |range: std::ops::Range<usize>| {
            range.map(|index| Val::Named(names[index], operator.outputs[index])).collect::<Val>()
        };
        let (width, terms) = (names.len(), self.terms);
        let side = |index: usize| Val::from(Body::of(operator.body.inputs[index].clone()));
        let parts: Vec<Val> = match &operator.head {
            Head::Aggregate { keys, grouping } if shape == Shape::AnyAggregate => {
                vec![(*grouping == Grouping::Scalar).into(), named(0..*keys), named(*keys..width)]
            }
            Head::Aggregate { keys, grouping: Grouping::Keyed } => {
                vec![named(0..*keys), named(*keys..width)]
            }
            Head::Aggregate { keys, grouping: Grouping::Sets(sets) } => {
                let set = |set: &Vec<usize>| {
                    set.iter()
                        .map(|&key| Val::Named(names[key], operator.outputs[key]))
                        .collect::<Val>()
                };
                vec![sets.iter().map(set).collect(), named(0..*keys), named(*keys..width)]
            }
            Head::Limit { offset, fetch } => {
                let offset = offset.unwrap_or_else(|| terms.integer(0));
                let fetch = fetch.unwrap_or_else(|| terms.null(DataType::BigInt));
                vec![
                    operator.order.iter().copied().collect(),
                    offset.into(),
                    fetch.into(),
                    named(0..width),
                ]
            }
            Head::Set { .. } => {
                let branch = |(input, row): (&Input, &[Term])| View {
                    body: Body::of(input.clone()),
                    names: names.iter().copied().zip(row.iter().copied()).collect(),
                };
                let branches =
                    operator.body.inputs.iter().zip(operator.rows()).map(branch).collect();
                return self.values(args, &[names.iter().copied().collect(), branches], next);
            }
            Head::FullJoin => {
                let on: Val = operator.body.filter.iter().copied().collect();
                return [(0, 1), (1, 0)].into_iter().any(|(a, b)| {
                    self.values(args, &[named(0..width), on.clone(), side(a), side(b)], next)
                });
            }
            _ => vec![named(0..width)],
        };
        debug_assert!(has_shape(&operator.head, shape));
        let (own, body) = args.split_at(parts.len());
        self.values(own, &parts, &mut |this| this.body(&body[0], &operator.body, next))
    }
}

/// The set operation that a form stands for.
pub(super) fn set_kind(shape: Shape) -> Option<(SetKind, bool)> {
    Some(match shape {
        Shape::Union => (SetKind::Union, true),
        Shape::Intersect | Shape::IntersectAll => {
            (SetKind::Intersect, shape == Shape::IntersectAll)
        }
        Shape::Except | Shape::ExceptAll => (SetKind::Except, shape == Shape::ExceptAll),
        _ => return None,
    })
}

pub(super) fn has_shape(head: &Head, shape: Shape) -> bool {
    match head {
        Head::Set { kind, all } => set_kind(shape) == Some((*kind, *all)),
        Head::Aggregate { grouping: Grouping::Keyed | Grouping::Scalar, .. }
            if shape == Shape::AnyAggregate =>
        {
            true
        }
        head => Bits::of_head(head).meets(shape.bits()),
    }
}
