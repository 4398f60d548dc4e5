//! Rules as the engine runs them. Patterns and expressions share one tree.

use std::sync::Arc;

use egg::Symbol;

use super::library::Library;
use super::library::TableFact;
use super::value::Val;
use crate::egraph::canon::Canon;
use crate::egraph::ir::{Bits, Kind, Role, Semantics, Terms};
use crate::egraph::job::Goal;
use crate::egraph::solver::Solver;
use crate::plan::{self, Op, UserFunction, Value, Volatility};
use crate::tree::Origin;

/// A variable's place among a rule's values.
pub(crate) type Slot = usize;

#[derive(Debug, Clone)]
pub(crate) enum Expr {
    /// `_`
    Any,
    /// A variable's first occurrence in a pattern.
    Bind(Slot),
    /// A variable that has a value.
    Var(Slot),
    /// `?x...` in a pattern: the remaining operands.
    Rest(Slot),
    Constant(Value),
    Form(Form, Vec<Expr>),
}

impl Expr {
    pub fn has_call(&self) -> bool {
        matches!(self, Self::Form(form, args) if matches!(form, Form::Call(_)) || args.iter().any(Self::has_call))
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Form {
    /// A row expression.
    Scalar(Kind),
    /// `(call "NAME" X…)`: a function that is known by name.
    Call(plan::Symbol),
    /// A relational operator.
    Relational(Shape),
    /// `(holds P)`: a condition of which only TRUE matters.
    Holds,
    /// `(@ P Q)`: both patterns.
    Both,
    /// `(as NAME VALUE)`: an output column and what it computes.
    As,
    List,
    /// `(each P LIST E)`: E for every item; fails if it does for one.
    Each,
    /// `(keep P LIST C)`: the items that match and pass.
    Keep,
    /// `(all P LIST C)`, `(some P LIST C)`
    All,
    Some,
    /// `(either E…)`: the first that does not fail.
    Either,
    Helper(&'static Helper),
    /// `(above)`: what the matched block computes from each of its rows.
    Above,
    /// A function from `define`, by position.
    Defined(usize),
    /// A helper that a Rust user added, by position.
    Custom(usize),
    /// A fact, by position.
    Fact(usize),
    /// `(scan TABLE COLUMNS)`: a stored table.
    Scan,
    /// `(inputs LIST)`: any other operator that the e-graph looks into, and all that it reads.
    Inputs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Operator,
    Under,
    Filter,
    Join,
    Left,
    Mark,
    AnyJoin,
    Select,
    Aggregate,
    ScalarAggregate,
    AnyAggregate,
    GroupingSets,
    Window,
    Limit,
    Union,
    Intersect,
    IntersectAll,
    Except,
    ExceptAll,
    Full,
}

/// What an expression stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sort {
    Scalar,
    List,
    Relation,
    Unknown,
}

impl Sort {
    pub fn name(self) -> &'static str {
        match self {
            Self::Scalar => "a scalar",
            Self::List => "a list",
            Self::Relation => "a relation",
            Self::Unknown => "anything",
        }
    }
}

/// Each relational form's name and the sorts of its operands.
pub(crate) const SHAPES: &[(&str, Shape, &[Sort])] = {
    use Sort::{List as L, Relation as R, Scalar as S, Unknown as U};
    &[
        ("operator", Shape::Operator, &[R]),
        ("under", Shape::Under, &[L, R]),
        ("filter", Shape::Filter, &[U, R]),
        ("join", Shape::Join, &[R, R]),
        ("left", Shape::Left, &[R, R, U, S]),
        ("mark", Shape::Mark, &[R, R, U, S]),
        ("any-join", Shape::AnyJoin, &[R, R, U, S]),
        ("select", Shape::Select, &[L, R]),
        ("aggregate", Shape::Aggregate, &[L, L, R]),
        ("scalar-aggregate", Shape::ScalarAggregate, &[L, R]),
        ("any-aggregate", Shape::AnyAggregate, &[S, L, L, R]),
        ("grouping-sets", Shape::GroupingSets, &[L, L, L, R]),
        ("window", Shape::Window, &[L, R]),
        ("limit", Shape::Limit, &[L, S, S, L, R]),
        ("union", Shape::Union, &[L, L]),
        ("intersect", Shape::Intersect, &[L, L]),
        ("intersect-all", Shape::IntersectAll, &[L, L]),
        ("except", Shape::Except, &[L, L]),
        ("except-all", Shape::ExceptAll, &[L, L]),
        ("full", Shape::Full, &[L, U, R, R]),
    ]
};

impl Shape {
    pub fn operands(self) -> &'static [Sort] {
        SHAPES.iter().find(|shape| shape.1 == self).map_or(&[], |shape| shape.2)
    }

    /// The bit of the operator that this form matches.
    pub fn bits(self) -> Bits {
        match self {
            Self::Operator | Self::Under | Self::Filter | Self::Join => Bits::NONE,
            Self::AnyJoin | Self::AnyAggregate => Bits::NONE,
            Self::Left => Bits::LEFT,
            Self::Mark => Bits::MARK,
            Self::Select => Bits::SELECT,
            Self::Aggregate => Bits::KEYED,
            Self::ScalarAggregate => Bits::SCALAR,
            Self::GroupingSets => Bits::GROUPING_SETS,
            Self::Window => Bits::WINDOW,
            Self::Limit => Bits::LIMIT,
            Self::Union => Bits::UNION,
            Self::Intersect | Self::IntersectAll => Bits::INTERSECT,
            Self::Except | Self::ExceptAll => Bits::EXCEPT,
            Self::Full => Bits::FULL_JOIN,
        }
    }

    /// Whether it is a join that matches an input in this role.
    pub fn joins(self, role: Role) -> bool {
        match role {
            Role::Inner => matches!(self, Self::Join | Self::AnyJoin),
            Role::Left => matches!(self, Self::Left | Self::AnyJoin),
            Role::Mark => self == Self::Mark,
        }
    }

    /// Whether it is a view of a block's FROM and WHERE, rather than a whole operator.
    pub fn is_body(self) -> bool {
        matches!(self, Self::Filter | Self::Join | Self::Left | Self::Mark | Self::AnyJoin)
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Premise {
    If(Expr),
    Unless(Expr),
    /// The pattern must match the value.
    Let(Expr, Expr),
    /// The pattern must match some item of the list; later premises may send the search back.
    Choose(Expr, Expr),
}

/// A rule, or one clause of a function or of a fact. A fact's has no result.
#[derive(Debug, Clone)]
pub(crate) struct Clause {
    pub patterns: Vec<Expr>,
    pub premises: Vec<Premise>,
    pub result: Expr,
    pub slots: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct Function {
    pub name: String,
    pub arity: usize,
    pub result: Sort,
    pub clauses: Vec<Clause>,
}

/// A predicate on a relation and further operands: the least one that its clauses allow.
#[derive(Debug, Clone)]
pub(crate) struct Fact {
    pub arity: usize,
    pub clauses: Vec<Clause>,
    /// The tables of which a Rust user says that it holds.
    pub base: Option<TableFact>,
}

/// A rewrite that only sometimes pays. It is not tried on what a final one made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Offer {
    Open,
    Final,
}

#[derive(Debug, Clone)]
pub(crate) struct Rule {
    pub name: Symbol,
    pub file: Arc<str>,
    pub origin: Origin,
    pub set: Arc<str>,
    pub why: String,
    /// Why its right side may run faster, if that is worth telling a user.
    pub faster: Option<String>,
    /// The one job that it is for, if not both.
    pub only_for: Option<Goal>,
    pub assumes_errors: bool,
    pub offer: Option<Offer>,
    /// Whether it is written `~>`.
    pub retires: bool,
    /// Whether only its first match at an operator fires.
    pub once: bool,
    /// Queries that it changes, and queries that its conditions keep it from changing.
    pub examples: Vec<String>,
    pub stopped: Vec<String>,
    /// The examples' schema, if not the usual one.
    pub schema: Option<Arc<str>>,
    pub clause: Clause,
    /// What a term, or a class and its inputs, must hold for the left side to match.
    pub required: Bits,
}

impl Rule {
    /// Whether it serves this goal, and holds under these semantics.
    pub fn is_for(&self, goal: Goal, semantics: Semantics) -> bool {
        self.only_for.is_none_or(|only| goal.includes(only))
            && (semantics.total || !self.assumes_errors)
    }

    pub fn pattern(&self) -> &Expr {
        &self.clause.patterns[0]
    }

    /// The kind of term that a scalar rule matches, and whether only where it is read for its truth.
    pub fn scalar_head(&self) -> Option<(Kind, bool)> {
        let (mut pattern, mut truth) = (self.pattern(), false);
        loop {
            match pattern {
                Expr::Form(Form::Holds, args) => (pattern, truth) = (&args[0], true),
                Expr::Form(Form::Both, args) => pattern = &args[1],
                Expr::Form(Form::Scalar(kind), _) => return Some((*kind, truth)),
                Expr::Form(Form::Call(name), _) => return Some((call_head(*name), truth)),
                _ => return None,
            }
        }
    }
}

/// The kind under which the rules for all calls of a name are listed.
pub(super) fn call_head(name: plan::Symbol) -> Kind {
    Kind::Call(Op::User(UserFunction::named(name, Volatility::Immutable)))
}

/// A function that is written in Rust.
#[derive(Debug)]
pub(crate) struct Helper {
    pub name: &'static str,
    pub operands: &'static [Sort],
    pub result: Sort,
    /// Whether it may give more as the e-graph grows.
    pub grows: bool,
    /// What it gives, for the reference.
    pub doc: &'static str,
    pub run: Run,
}

/// A helper's code, by what it reads. `None` keeps the rule from firing; a test gives TRUE or FALSE.
#[derive(Debug)]
pub(crate) enum Run {
    OnTerms(fn(&Terms, &[Val]) -> Option<Val>),
    /// What is known where the matched term stands.
    OnKnown(fn(&mut Solver, &[Val]) -> Option<Val>),
    /// It has no value in a rule on row expressions.
    OnGraph(fn(&mut Canon, &[Val]) -> Option<Val>),
    /// The same, for one that asks about the rules themselves.
    OnRules(fn(&Canon, &Library, &[Val]) -> Option<Val>),
    /// It gives the results of this built-in rule.
    AsRule(&'static str),
}

/// One stage of a schedule. It ends where its own limits or the budget of the search run out.
#[derive(Debug, Clone)]
pub(crate) struct Phase {
    pub name: Arc<str>,
    /// The sets whose rules run; all of them if there are none.
    pub sets: Vec<Arc<str>>,
    /// The one job that it is for, if not both.
    pub only_for: Option<Goal>,
    pub iterations: usize,
    pub nodes: usize,
}

impl Phase {
    /// A phase with every rule and no limits of its own.
    pub fn whole(name: &str) -> Self {
        Self {
            name: name.into(),
            sets: Vec::new(),
            only_for: None,
            iterations: usize::MAX,
            nodes: usize::MAX,
        }
    }
}
