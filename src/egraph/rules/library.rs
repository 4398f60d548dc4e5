//! All that was loaded: rules, functions, facts, a schedule, and the closures of Rust users.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::ast::{Fact, Form, Function, Phase, Rule};
use super::value::{Val, constant};
use crate::egraph::graph::Graph;
use crate::egraph::ir::{Kind, Terms};
use crate::egraph::job::{RuleId, Step};
use crate::plan::{DataType, Declaration, Symbol, Table, Value};

#[derive(Clone, Default)]
pub(crate) struct Library {
    pub rules: Vec<Rule>,
    pub functions: Vec<Function>,
    pub(super) facts: Vec<Fact>,
    pub(super) helpers: Vec<Custom>,
    /// The latest function, fact or added helper of each name.
    pub(super) names: FxHashMap<Box<str>, Form>,
    pub(super) sets: Vec<Arc<str>>,
    /// Empty if no file has one.
    pub schedule: Vec<Phase>,
    /// By [`RuleId`].
    pub(super) enabled: Vec<bool>,
    /// The directed scalar rules for each kind of term.
    pub scalar: FxHashMap<Kind, Vec<RuleId>>,
    /// The functions that `call` names.
    pub callees: FxHashMap<Symbol, Callee>,
    /// A hash of the rules' text.
    pub version: u64,
}

/// What was given with the rules about a function.
#[derive(Clone, Default)]
pub(crate) struct Callee {
    pub declaration: Option<Declaration>,
    /// Whether a program declared it, and not a file's schema.
    pub is_added: bool,
    pub(super) has_one_signature: bool,
}

impl Library {
    pub(super) fn push(&mut self, rule: Rule) {
        if let Some((kind, _)) = rule.scalar_head().filter(|_| rule.retires) {
            self.scalar.entry(kind).or_default().push(RuleId(self.enabled.len()));
        }
        self.rules.push(rule);
        self.enabled.push(true);
    }

    pub(super) fn push_fact(&mut self, name: &str, fact: Fact) {
        self.names.insert(name.into(), Form::Fact(self.facts.len()));
        self.facts.push(fact);
    }

    /// What a name that is not built in means in a file with the functions `own`.
    pub(super) fn form(&self, name: &str, own: &[usize]) -> Option<Form> {
        let latest = *self.names.get(name)?;
        let own = own.iter().find(|&&index| self.functions[index].name == name);
        Some(own.map_or(latest, |&index| Form::Defined(index)))
    }

    /// The rule with this id, unless it is a step.
    pub fn rule(&self, id: RuleId) -> Option<&Rule> {
        self.rules.get(id.0.checked_sub(Step::ALL.len())?)
    }

    pub fn named(&self, name: &str) -> Option<&Rule> {
        self.rule(self.position(name)?)
    }

    pub fn position(&self, name: &str) -> Option<RuleId> {
        let step = Step::ALL.iter().position(|step| step.name() == name);
        let name = egg::Symbol::from(name);
        step.or_else(|| {
            Some(Step::ALL.len() + self.rules.iter().position(|rule| rule.name == name)?)
        })
        .map(RuleId)
    }
}

/// What a helper or fact written in Rust sees of a row expression.
#[derive(Debug, Clone, Copy)]
pub struct Operand<'a> {
    value: Option<&'a Value>,
    ty: DataType,
}

impl<'a> Operand<'a> {
    /// Its value, if it is a constant.
    pub fn value(&self) -> Option<&'a Value> {
        self.value
    }

    /// Its type. In a proof, exact numbers and strings may have a wider one than the query gave them.
    pub fn data_type(&self) -> DataType {
        self.ty
    }
}

fn operands<'a>(terms: &'a Terms, values: &[Val]) -> Option<Vec<Operand<'a>>> {
    let operand = |term| Operand { value: terms.value(term), ty: terms.ty(term) };
    let is_value = |&term: &_| terms.set(term).is_none();
    values.iter().map(|value| value.term().filter(is_value).map(operand)).collect()
}

type Compute = dyn Fn(&[Operand<'_>]) -> Option<Value> + Send + Sync;
type Test = dyn Fn(&Table, &[Operand<'_>]) -> bool + Send + Sync;

#[derive(Clone)]
pub(super) struct Custom {
    pub arity: usize,
    pub compute: Arc<Compute>,
}

impl Custom {
    pub fn call(&self, terms: &Terms, values: &[Val]) -> Option<Val> {
        let value = (self.compute)(&operands(terms, values)?)?;
        Some(constant(terms, &value).into())
    }
}

/// Says of which tables a fact holds without a clause.
#[derive(Clone)]
pub(crate) struct TableFact(pub(super) Arc<Test>);

impl TableFact {
    /// `values` are a relation and the fact's other operands.
    pub(super) fn holds(&self, graph: &Graph, values: &[Val]) -> bool {
        let table = values[0].view().and_then(|view| graph.table_of(view.body.only_input()?.class));
        table.is_some_and(|table| {
            operands(&graph.terms, &values[1..]).is_some_and(|it| self.0(table, &it))
        })
    }
}

impl fmt::Debug for TableFact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TableFact")
    }
}
