//! Compiles the patterns, premises and expressions of one clause, and checks their names and sorts.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::ast::{Expr, Form, Helper, Offer, Premise, Run, SHAPES, Shape, Sort};
use super::library::Library;
use super::monotone::Call;
use super::syntax::Sexp;
use super::{Rules, helpers, monotone, syntax};
use crate::egraph::ir::{Kind, arity_suits};
use crate::plan::{AggFunc, Op, Symbol, Value};
use crate::{Error, Result};

/// What a clause is part of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Rule,
    Function,
    Fact,
}

/// Where an item stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Place {
    /// A whole left side.
    Top,
    /// In a pattern whose failure only keeps the clause from holding.
    Pattern,
    /// In a pattern whose failure can be observed.
    Sieve,
    /// In a test that is needed to be true.
    Test,
    Value,
}

impl Place {
    fn is_pattern(self) -> bool {
        matches!(self, Self::Top | Self::Pattern | Self::Sieve)
    }
}

static FORMS: LazyLock<FxHashMap<&str, Form>> = LazyLock::new(|| {
    let special = [
        ("call", Form::Call(Symbol::new(""))),
        ("holds", Form::Holds),
        ("@", Form::Both),
        ("as", Form::As),
        ("list", Form::List),
        ("each", Form::Each),
        ("keep", Form::Keep),
        ("all", Form::All),
        ("some", Form::Some),
        ("either", Form::Either),
        ("above", Form::Above),
        ("scan", Form::Scan),
        ("inputs", Form::Inputs),
        ("within", Form::Scalar(Kind::Within)),
        ("filtered", Form::Scalar(Kind::Filtered)),
    ];
    let left = Op::from_name("left").map(|op| ("string-left", Form::Scalar(Kind::Call(op))));
    let helpers = helpers::all().map(|helper| (helper.name, Form::Helper(helper)));
    let shapes = SHAPES.iter().map(|shape| (shape.0, Form::Relational(shape.1)));
    helpers.chain(shapes).chain(special).chain(left).collect()
});

/// What a name means in every rule file.
pub(super) fn built_in(name: &str) -> Option<Form> {
    let aggregate = |name: &str, distinct| {
        AggFunc::from_name(name).map(|func| Form::Scalar(Kind::Aggregate(func, distinct)))
    };
    (FORMS.get(name).copied())
        .or_else(|| Op::from_name(name).map(|op| Form::Scalar(Kind::Call(op))))
        .or_else(|| aggregate(name, false))
        .or_else(|| aggregate(name.strip_suffix("-distinct")?, true))
}

/// Whether a name cannot be given another meaning. Those that releases add to can, so that a new
/// helper breaks no file.
pub(super) fn is_reserved(name: &str) -> bool {
    use Shape::{AnyAggregate, AnyJoin};
    !matches!(
        built_in(name),
        None | Some(Form::Helper(_) | Form::Call(_) | Form::Relational(AnyAggregate | AnyJoin))
    )
}

/// The sort of a function's result, as far as its outermost form shows it.
pub(super) fn result_sort(result: Option<&Sexp>) -> Sort {
    match result.and_then(Sexp::form).map(|form| built_in(form.0)) {
        Some(Some(Form::Relational(_))) => Sort::Relation,
        Some(Some(Form::Scalar(_))) => Sort::Scalar,
        Some(Some(Form::Helper(helper))) => helper.result,
        None if result.and_then(Sexp::word).is_none_or(|word| !word.starts_with('?')) => {
            Sort::Scalar
        }
        _ => Sort::Unknown,
    }
}

pub(super) struct Scope<'a> {
    library: &'a Library,
    /// The functions of the clause's own file.
    functions: &'a [usize],
    owner: Owner,
    /// The variables in scope, with their slots.
    variables: Vec<(&'a str, usize, Sort)>,
    pub slots: usize,
    /// The functions that a fact's clause calls, to be checked once they are compiled.
    pub calls: Vec<Call>,
    /// The functions that the clause names with `call`.
    pub callees: Vec<Symbol>,
    /// That of a built-in rule whose results the clause asks for.
    pub offer: Option<Offer>,
}

impl<'a> Scope<'a> {
    pub fn new(library: &'a Library, functions: &'a [usize], owner: Owner) -> Self {
        Self {
            library,
            functions,
            owner,
            variables: Vec::new(),
            slots: 0,
            calls: Vec::new(),
            callees: Vec::new(),
            offer: None,
        }
    }

    /// What a list's first word names, and the other items.
    pub fn head<'i>(&self, item: &'i Sexp<'a>) -> Result<(Form, &'i [Sexp<'a>])> {
        let (name, items) =
            item.form().ok_or_else(|| item.error("a list must start with a name"))?;
        if let Some(form) = self.library.form(name, self.functions).or_else(|| built_in(name)) {
            return Ok((form, items));
        }
        let names = FORMS.keys().copied().chain(self.library.names.keys().map(|name| &**name));
        let nearest = names.map(|other| (strsim::levenshtein(name, other), other)).min();
        let hint = nearest.filter(|found| found.0 <= 2);
        let hint = hint.map_or(String::new(), |found| format!("; did you mean `{}`?", found.1));
        Err(Error::Name(format!("there is no operator or helper `{name}`{hint}"), item.origin))
    }

    pub fn premise(&mut self, item: &Sexp<'a>) -> Result<Premise> {
        Ok(match item.form() {
            Some(("if", [test])) => Premise::If(self.compile(test, Sort::Scalar, Place::Test)?.0),
            Some(("unless", [test])) => Premise::Unless(self.expr(test, Sort::Scalar)?),
            Some(("let", [pattern, value])) => {
                let (value, sort) = self.compile(value, Sort::Unknown, Place::Value)?;
                Premise::Let(self.pattern(pattern, sort)?, value)
            }
            Some(("choose", [pattern, list])) => {
                let list = self.expr(list, Sort::List)?;
                Premise::Choose(self.pattern(pattern, Sort::Unknown)?, list)
            }
            _ => {
                let arrows = if self.owner == Owner::Rule { ", or `=>` or `~>`" } else { "" };
                return Err(item.error(format!(
                    "expected `(if …)`, `(unless …)`, `(let P …)` or `(choose P …)`{arrows}"
                )));
            }
        })
    }

    pub fn left_side(&mut self, item: &Sexp<'a>) -> Result<Expr> {
        Ok(self.compile(item, Sort::Unknown, Place::Top)?.0)
    }

    pub fn pattern(&mut self, item: &Sexp<'a>, sort: Sort) -> Result<Expr> {
        Ok(self.compile(item, sort, Place::Pattern)?.0)
    }

    pub fn expr(&mut self, item: &Sexp<'a>, sort: Sort) -> Result<Expr> {
        Ok(self.compile(item, sort, Place::Value)?.0)
    }

    fn compile(&mut self, item: &Sexp<'a>, wanted: Sort, place: Place) -> Result<(Expr, Sort)> {
        let (expr, sort) = match item.shape {
            syntax::Shape::Text(_) => {
                (Expr::Constant(Value::String(item.text()?.into())), Sort::Scalar)
            }
            syntax::Shape::Word(word) => self.word(item, word, wanted, place)?,
            syntax::Shape::List(_) => crate::tree::grow(|| self.list(item, wanted, place))?,
        };
        if ![Sort::Unknown, sort].contains(&wanted) && sort != Sort::Unknown {
            let message = format!("{} where {} belongs", sort.name(), wanted.name());
            return Err(Error::Type(message, item.origin));
        }
        Ok((expr, sort))
    }

    fn variable(&self, name: &str) -> Option<(usize, Sort)> {
        self.variables.iter().rev().find(|other| other.0 == name).map(|found| (found.1, found.2))
    }

    fn bind(&mut self, name: &'a str, sort: Sort) -> usize {
        self.variables.push((name, self.slots, sort));
        self.slots += 1;
        self.slots - 1
    }

    fn word(
        &mut self,
        item: &Sexp,
        word: &'a str,
        wanted: Sort,
        place: Place,
    ) -> Result<(Expr, Sort)> {
        let value = match word {
            _ if is_spread(item) => {
                return Err(item.error("`...` belongs among the operands of a call or a `list`"));
            }
            _ if word.starts_with('?') => {
                return match self.variable(word) {
                    Some((slot, sort)) => Ok((Expr::Var(slot), sort)),
                    None if place.is_pattern() => Ok((Expr::Bind(self.bind(word, wanted)), wanted)),
                    None => Err(unbound(item, word)),
                };
            }
            "_" if place.is_pattern() => return Ok((Expr::Any, Sort::Unknown)),
            "_" => return Err(item.error("`_` has no value; only a join's flag may be left out")),
            "true" | "false" => Value::Boolean(word == "true"),
            "null" => Value::Null,
            _ => Value::parse_exact(word).map(|parsed| parsed.0).ok_or_else(|| {
                item.error(format!("`{word}` is no constant; a variable starts with `?`"))
            })?,
        };
        Ok((Expr::Constant(value), Sort::Scalar))
    }

    /// `?x...`: in a pattern the remaining operands, in an expression a list's items.
    fn spread(&mut self, item: &Sexp<'a>, is_last: bool, place: Place) -> Result<Expr> {
        let name = item.word().unwrap_or_default().trim_end_matches("...");
        match (self.variable(name), place.is_pattern()) {
            (_, true) if !is_last => Err(item.error("`...` may only end a pattern's operands")),
            (None, true) => Ok(Expr::Rest(self.bind(name, Sort::List))),
            (Some(_), true) => Err(item.error(format!("`{name}` is already bound"))),
            (Some((_, Sort::Relation)), false) => {
                Err(Error::Type("a relation where a list belongs".into(), item.origin))
            }
            (Some((slot, _)), false) => Ok(Expr::Var(slot)),
            (None, false) => Err(unbound(item, name)),
        }
    }

    /// How many operands a form takes, if that is fixed, and the sort of its result.
    fn signature(&self, form: Form, wanted: Sort) -> (Option<usize>, Sort) {
        match form {
            Form::Relational(shape) => (Some(shape.operands().len()), Sort::Relation),
            Form::Scan => (Some(2), Sort::Relation),
            Form::Inputs => (Some(1), Sort::Relation),
            Form::Above => (Some(0), Sort::List),
            Form::Scalar(_) | Form::Call(_) => (None, Sort::Scalar),
            Form::Holds => (Some(1), Sort::Scalar),
            Form::Both => (Some(2), wanted),
            Form::As => (Some(2), Sort::Scalar),
            Form::List => (None, Sort::List),
            Form::Each | Form::Keep => (Some(3), Sort::List),
            Form::All | Form::Some => (Some(3), Sort::Scalar),
            Form::Either => (None, wanted),
            Form::Helper(helper) => (Some(helper.operands.len()), helper.result),
            Form::Custom(index) => (Some(self.library.helpers[index].arity), Sort::Scalar),
            Form::Fact(index) => (Some(self.library.facts[index].arity), Sort::Scalar),
            Form::Defined(index) => {
                // A single item may stand for a list, so only these two are told apart.
                let function = &self.library.functions[index];
                let is_strict = ![wanted, function.result].contains(&Sort::List);
                (Some(function.arity), if is_strict { function.result } else { Sort::Unknown })
            }
        }
    }

    /// Refuses a form that means nothing where it stands, or whose failure could be taken for a fact.
    fn check_place(&mut self, item: &Sexp, form: Form, place: Place) -> Result<()> {
        let refuse = |why: &str| {
            Err(item.error(format!("`{}` {why}", item.form().map_or("", |form| form.0))))
        };
        match form {
            Form::Holds | Form::Relational(Shape::Under | Shape::Operator)
                if place != Place::Top =>
            {
                return refuse("can only start a rule's left side");
            }
            Form::Both | Form::Scan | Form::Inputs if !place.is_pattern() => {
                return refuse("cannot stand in an expression");
            }
            Form::Holds | Form::Both | Form::Scan | Form::Inputs => {}
            Form::Scalar(_) | Form::Call(_) | Form::Relational(_) | Form::As | Form::List => {}
            _ if place.is_pattern() => return refuse("cannot stand in a pattern"),
            _ => {}
        }
        let may_be_negated = match form {
            Form::Fact(_) if self.owner == Owner::Function => {
                return refuse("is a fact, which only rules and facts may ask for");
            }
            Form::Fact(_) => place != Place::Test,
            _ if self.owner != Owner::Fact => false,
            Form::Defined(function) => {
                self.calls.push(Call { function, origin: item.origin });
                false
            }
            Form::Helper(_) => monotone::grows(form) && place != Place::Test,
            _ => monotone::grows(form) && place == Place::Sieve,
        };
        if may_be_negated { refuse(monotone::NOT_NEGATED) } else { Ok(()) }
    }

    fn list(&mut self, item: &Sexp<'a>, wanted: Sort, place: Place) -> Result<(Expr, Sort)> {
        let (mut form, mut items) = self.head(item)?;
        if let Form::Call(callee) = &mut form {
            (*callee, items) = callee_of(item, items)?;
            self.callees.push(*callee);
        }
        let name = item.form().map_or("", |form| form.0);
        let (arity, result) = self.signature(form, wanted);
        if let Some(arity) = arity.filter(|&arity| arity != items.len()) {
            let doc = if let Form::Helper(helper) = form { helper.doc } else { "" };
            return Err(item.error(format!("`{name}` takes {arity} operands. {doc}").trim_end()));
        }
        if matches!(form, Form::Scalar(kind) if !takes(kind, items)) {
            return Err(item.error(format!("`{name}` does not take {} operands", items.len())));
        }
        self.check_place(item, form, place)?;
        if let Form::Helper(Helper { run: Run::AsRule(name), .. }) = form {
            self.offer = Rules::builtin().0.named(name).and_then(|rule| rule.offer);
        }
        if matches!(form, Form::Each | Form::Keep | Form::All | Form::Some) {
            let is_needed = place == Place::Test && matches!(form, Form::All | Form::Some);
            let (list, outer) = (self.expr(&items[1], Sort::List)?, self.variables.len());
            let places = match is_needed {
                true => (Place::Pattern, Place::Test),
                false => (Place::Sieve, Place::Value),
            };
            let pattern = self.compile(&items[0], Sort::Unknown, places.0)?.0;
            let sort = if matches!(form, Form::Each) { Sort::Unknown } else { Sort::Scalar };
            let body = self.compile(&items[2], sort, places.1)?.0;
            // The pattern may fail to match, so its variables end here.
            self.variables.truncate(outer);
            return Ok((Expr::Form(form, vec![pattern, list, body]), result));
        }
        let connects = matches!(form, Form::Scalar(Kind::Call(Op::And | Op::Or)));
        let inner = match place {
            Place::Top => Place::Pattern,
            Place::Test if !connects => Place::Value,
            place => place,
        };
        // Terms have no `>` or `>=`, so neither have patterns.
        let mirrored = match form {
            Form::Scalar(Kind::Call(Op::Gt)) => Some(Op::Lt),
            Form::Scalar(Kind::Call(Op::GtEq)) => Some(Op::LtEq),
            _ => None,
        };
        let mut args = Vec::with_capacity(items.len());
        for index in 0..items.len() {
            let operand = &items[if mirrored.is_some() { items.len() - 1 - index } else { index }];
            let sort = match form {
                Form::Relational(shape) => shape.operands()[index],
                Form::Helper(helper) => helper.operands[index],
                Form::Scan => [Sort::Scalar, Sort::List][index],
                Form::Inputs => Sort::List,
                Form::Fact(_) if index == 0 => Sort::Relation,
                Form::Both | Form::Either => wanted,
                // A list among the operands of AND or OR stands for its items.
                Form::Scalar(_) if connects && !place.is_pattern() => Sort::Unknown,
                Form::Scalar(_) | Form::Call(_) | Form::Holds | Form::As | Form::Custom(_) => {
                    Sort::Scalar
                }
                _ => Sort::Unknown,
            };
            let is_flag = matches!(form, Form::Relational(Shape::Left | Shape::Mark)) && index == 3;
            let spreads =
                matches!(form, Form::Scalar(_) | Form::Call(_) | Form::List) && mirrored.is_none();
            args.push(if is_flag && operand.word() == Some("_") {
                Expr::Any
            } else if spreads && is_spread(operand) {
                self.spread(operand, index + 1 == items.len(), inner)?
            } else {
                let (arg, found) = self.compile(operand, sort, inner)?;
                let takes_terms = connects || (matches!(form, Form::Fact(_)) && index > 0);
                if takes_terms && found == Sort::Relation {
                    let message = "a relation where a scalar belongs".into();
                    return Err(Error::Type(message, operand.origin));
                }
                arg
            });
        }
        if let Some(op) = mirrored {
            form = Form::Scalar(Kind::Call(op));
        }
        Ok((Expr::Form(form, args), result))
    }
}

/// The function that a `call` names, and its operands.
fn callee_of<'i, 'a>(call: &Sexp, items: &'i [Sexp<'a>]) -> Result<(Symbol, &'i [Sexp<'a>])> {
    match items {
        [name @ Sexp { shape: syntax::Shape::Text(_), .. }, operands @ ..] => {
            Ok((Symbol::new(&name.text()?), operands))
        }
        _ => Err(call.error("expected `(call \"NAME\" OPERAND…)`")),
    }
}

fn is_spread(item: &Sexp) -> bool {
    item.word().is_some_and(|word| word.starts_with('?') && word.ends_with("..."))
}

fn unbound(item: &Sexp, name: &str) -> Error {
    Error::Name(format!("`{name}` is not bound by a pattern before it"), item.origin)
}

/// Whether a scalar operator can have these operands. With `...` that shows only when the rule fires.
fn takes(kind: Kind, items: &[Sexp]) -> bool {
    let count = items.len();
    items.iter().any(is_spread)
        || match kind {
            Kind::Call(Op::And | Op::Or) | Kind::Aggregate(AggFunc::Count, _) => true,
            // A call of one operand is that operand.
            Kind::Call(Op::Coalesce | Op::Add | Op::Multiply) => count >= 1,
            Kind::Aggregate(..) => count == 1,
            Kind::Call(op) => arity_suits(op, count),
            _ => count == 2,
        }
}
