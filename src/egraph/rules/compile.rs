//! Checks the text of a rule file and turns it into rules.

use std::sync::Arc;

use super::super::bits::Bits;
use super::super::term::Kind;
use super::super::typing::Goal;
use super::ast::{Clause, Expr, Form, Function, Premise, Rule, SHAPES, Shape, Sort};
use super::syntax::{self, Sexp};
use super::{Library, helpers};
use crate::plan::{AggFunc, Op, Value};
use crate::tree::Origin;
use crate::{Error, Result};

/// The version of the file format that this release reads.
const FORMAT: &str = "1";

pub(super) fn compile_file(library: &mut Library, file: &str, text: &str) -> Result<()> {
    let items = syntax::read(text)?;
    match items.first().and_then(Sexp::form) {
        None if items.is_empty() => return Ok(()),
        Some(("format", [version])) if version.word() == Some(FORMAT) => {}
        Some(("format", [version])) => {
            return Err(version.error(format!("this release reads rule format {FORMAT}")));
        }
        _ => {
            return Err(Error::Invalid(
                format!("a rule file starts with `(format {FORMAT})`"),
                items[0].origin,
            ));
        }
    }
    let stem = std::path::Path::new(file).file_stem().and_then(|stem| stem.to_str());
    let mut context = Context { file: file.into(), set: stem.unwrap_or(file).into(), schema: None };
    // A function may be used before its clauses.
    for (name, _) in items
        .iter()
        .filter_map(|item| item.form().filter(|form| form.0 == "define")?.1.first()?.form())
    {
        if Scope::new(library).form(name).is_none() {
            library.functions.push(Function { name: name.into(), clauses: Vec::new() });
        }
    }
    for item in &items[1..] {
        match item.form() {
            Some(("set", [name])) => {
                context.set =
                    name.word().ok_or_else(|| name.error("expected the set's name"))?.into()
            }
            Some(("schema", [ddl])) => context.schema = Some(ddl.text()?.into()),
            Some(("define", [head, rest @ ..])) => define(library, item, head, rest)?,
            Some(("rule", [name, rest @ ..])) => {
                let rule = rule(library, &context, name, rest)?;
                if library.position(rule.name.as_str()).is_some() {
                    return Err(name
                        .error(format!("there is already a rule or step named `{}`", rule.name)));
                }
                library.push(rule);
            }
            _ => {
                return Err(item.error(
                    "expected `(rule …)`, `(define …)`, `(set NAME)` or `(schema \"DDL\")`",
                ));
            }
        }
    }
    Ok(())
}

struct Context {
    file: Arc<str>,
    set: Arc<str>,
    schema: Option<Arc<str>>,
}

fn define(library: &mut Library, item: &Sexp, head: &Sexp, rest: &[Sexp]) -> Result<()> {
    let (Some((name, patterns)), [premises @ .., result]) = (head.form(), rest) else {
        return Err(item.error("expected `(define (NAME PATTERN…) PREMISE… RESULT)`"));
    };
    let mut scope = Scope::new(library);
    let Some(Form::Defined(index)) = scope.form(name) else {
        return Err(head.error(format!("`{name}` is built in")));
    };
    let patterns = patterns
        .iter()
        .map(|pattern| scope.pattern(pattern, Sort::Unknown))
        .collect::<Result<_>>()?;
    let premises = premises.iter().map(|premise| scope.premise(premise)).collect::<Result<_>>()?;
    let result = scope.expr(result, Sort::Unknown)?;
    let clause = Clause { patterns, premises, result, slots: scope.slots };
    library.functions[index].clauses.push(clause);
    Ok(())
}

fn rule(library: &Library, context: &Context, name: &Sexp, items: &[Sexp]) -> Result<Rule> {
    let missing = |what: &str| name.error(format!("the rule lacks {what}"));
    let word = name.word().ok_or_else(|| name.error("expected the rule's name"))?;
    let mut scope = Scope::new(library);
    let (mut why, mut only_for, mut assumes_errors, mut retires) =
        (String::new(), None, false, false);
    let (mut examples, mut stopped, mut premises) = (Vec::new(), Vec::new(), Vec::new());
    let (mut left, mut right): (Option<(Expr, Sort)>, _) = (None, None);
    let mut items = items.iter();
    while let Some(item) = items.next() {
        match (item.form(), item.word(), &left) {
            (Some(("for", [job])), ..) => {
                only_for = Some(match job.word() {
                    Some("prove") => Goal::Prove,
                    Some("optimize") => Goal::Optimize,
                    _ => return Err(job.error("expected `prove` or `optimize`")),
                });
            }
            (Some(("assumes", [what])), ..) if what.word() == Some("errors") => {
                assumes_errors = true
            }
            (Some(("assumes", _)), ..) => return Err(item.error("expected `(assumes errors)`")),
            (Some(("example", [sql])), ..) => examples.push(sql.text()?),
            (Some(("stopped", [sql])), ..) => stopped.push(sql.text()?),
            (None, None, _) if matches!(item.shape, syntax::Shape::Text(_)) => why = item.text()?,
            _ if right.is_some() => {
                return Err(item.error("only examples may follow the right side"));
            }
            (_, Some(arrow @ ("=>" | "~>")), Some((_, sort))) => {
                retires = arrow == "~>";
                right = Some(scope.expr(
                    items.next().ok_or_else(|| item.error("the right side is missing"))?,
                    *sort,
                )?);
            }
            (_, _, Some(_)) => premises.push(scope.premise(item)?),
            (_, _, None) => {
                let pattern = scope.pattern(item, Sort::Unknown)?;
                let sort = match &pattern {
                    Expr::Form(Form::Relational(_), _) => Sort::Relation,
                    _ => Sort::Scalar,
                };
                left = Some((pattern, sort));
            }
        }
    }
    let (pattern, sort) = left.ok_or_else(|| missing("a left side"))?;
    let result = right.ok_or_else(|| missing("`=>` or `~>` and a right side"))?;
    let required = required_bits(&pattern, 0);
    let clause = Clause { patterns: vec![pattern], premises, result, slots: scope.slots };
    let Context { file, set, schema } = context;
    let (file, set, schema) = (file.clone(), set.clone(), schema.clone());
    let rule = Rule {
        name: word.into(),
        file,
        origin: name.origin,
        set,
        why,
        only_for,
        assumes_errors,
        retires,
        examples,
        stopped,
        schema,
        clause,
        required,
    };
    match rule.scalar_head() {
        None if sort == Sort::Scalar => {
            Err(name.error("the left side must start with an operator"))
        }
        Some((_, true)) if !retires => {
            Err(name.error("a rule that only keeps truth is no equality: write `~>`"))
        }
        _ => Ok(rule),
    }
}

/// `level` counts the whole operators above the pattern: only a class's own and its inputs' are tested.
fn required_bits(pattern: &Expr, level: u32) -> Bits {
    let Expr::Form(form, args) = pattern else { return Bits::NONE };
    let (own, level) = match form {
        Form::Scalar(kind) => (Bits::of_kind(*kind), level),
        Form::Relational(shape) if shape.is_body() || *shape == Shape::Under => {
            (shape.bits(), level.max(1))
        }
        Form::Relational(shape) if level < 2 => (shape.bits(), level + 1),
        Form::Holds | Form::Both => (Bits::NONE, level),
        _ => return Bits::NONE,
    };
    // Lists in a relational pattern may hold terms that were computed for the match.
    let counts = |arg: &&Expr| {
        !matches!(form, Form::Relational(_)) || matches!(arg, Expr::Form(Form::Relational(_), _))
    };
    args.iter().filter(counts).map(|arg| required_bits(arg, level)).fold(own, |a, b| a | b)
}

struct Scope<'a> {
    library: &'a Library,
    /// The variables in scope, with their slots.
    variables: Vec<(String, usize, Sort)>,
    slots: usize,
}

impl<'a> Scope<'a> {
    fn new(library: &'a Library) -> Self {
        Self { library, variables: Vec::new(), slots: 0 }
    }

    fn form(&self, name: &str) -> Option<Form> {
        let aggregate = |name: &str, distinct| {
            AggFunc::from_name(name).map(|func| Form::Scalar(Kind::Aggregate(func, distinct)))
        };
        Some(match name {
            "holds" => Form::Holds,
            "@" => Form::Both,
            "as" => Form::As,
            "list" => Form::List,
            "each" => Form::Each,
            "keep" => Form::Keep,
            "all" => Form::All,
            "some" => Form::Some,
            "either" => Form::Either,
            "within" => Form::Scalar(Kind::Within),
            "filtered" => Form::Scalar(Kind::Filtered),
            "string-left" => Form::Scalar(Kind::Call(Op::from_name("left")?)),
            _ => {
                return (SHAPES
                    .iter()
                    .find(|shape| shape.0 == name)
                    .map(|shape| Form::Relational(shape.1)))
                .or_else(|| helpers::find(name).map(Form::Helper))
                .or_else(|| {
                    self.library
                        .functions
                        .iter()
                        .position(|function| function.name == name)
                        .map(Form::Defined)
                })
                .or_else(|| Op::from_name(name).map(|op| Form::Scalar(Kind::Call(op))))
                .or_else(|| aggregate(name, false))
                .or_else(|| aggregate(name.strip_suffix("-distinct")?, true));
            }
        })
    }

    fn premise(&mut self, item: &Sexp) -> Result<Premise> {
        Ok(match item.form() {
            Some(("if", [test])) => Premise::If(self.expr(test, Sort::Scalar)?),
            Some(("unless", [test])) => Premise::Unless(self.expr(test, Sort::Scalar)?),
            Some(("let", [pattern, value])) => {
                let (value, sort) = self.compile(value, Sort::Unknown, false)?;
                Premise::Let(self.pattern(pattern, sort)?, value)
            }
            Some(("choose", [pattern, list])) => {
                let list = self.expr(list, Sort::List)?;
                Premise::Choose(self.pattern(pattern, Sort::Unknown)?, list)
            }
            _ => {
                return Err(item.error(
                    "expected `(if …)`, `(unless …)`, `(let P …)`, `(choose P …)`, `=>` or `~>`",
                ));
            }
        })
    }

    fn pattern(&mut self, item: &Sexp, sort: Sort) -> Result<Expr> {
        Ok(self.compile(item, sort, true)?.0)
    }

    fn expr(&mut self, item: &Sexp, sort: Sort) -> Result<Expr> {
        Ok(self.compile(item, sort, false)?.0)
    }

    fn compile(&mut self, item: &Sexp, wanted: Sort, pattern: bool) -> Result<(Expr, Sort)> {
        let (expr, sort) = match &item.shape {
            syntax::Shape::Text(_) => {
                (Expr::Constant(Value::String(item.text()?.into())), Sort::Scalar)
            }
            syntax::Shape::Word(word) => self.word(item, word, wanted, pattern)?,
            syntax::Shape::List(_) => self.list(item, wanted, pattern)?,
        };
        if ![Sort::Unknown, sort].contains(&wanted) && sort != Sort::Unknown {
            let name = |sort| match sort {
                Sort::Relation => "a relation",
                Sort::List => "a list",
                _ => "a scalar",
            };
            return Err(Error::Type(
                format!("{} where {} belongs", name(sort), name(wanted)),
                item.origin,
            ));
        }
        Ok((expr, sort))
    }

    fn word(
        &mut self,
        item: &Sexp,
        word: &str,
        wanted: Sort,
        pattern: bool,
    ) -> Result<(Expr, Sort)> {
        if word.starts_with('?') {
            let name = word.trim_end_matches("...");
            if let Some(&(_, slot, sort)) =
                self.variables.iter().rev().find(|variable| variable.0 == name)
            {
                // Among the operands of an expression, a list stands for its items.
                return Ok((
                    Expr::Var(slot),
                    if name != word && !pattern { Sort::Unknown } else { sort },
                ));
            }
            if !pattern {
                return Err(Error::Name(
                    format!("`{name}` is not bound by a pattern before it"),
                    item.origin,
                ));
            }
            self.variables.push((
                name.into(),
                self.slots,
                if name == word { wanted } else { Sort::List },
            ));
            self.slots += 1;
            return Ok((
                if name == word { Expr::Bind(self.slots - 1) } else { Expr::Rest(self.slots - 1) },
                wanted,
            ));
        }
        let value = match word {
            "_" => return Ok((Expr::Any, Sort::Unknown)),
            "true" | "false" => Value::Boolean(word == "true"),
            "null" => Value::Null,
            _ => Value::parse_exact(word).map(|parsed| parsed.0).ok_or_else(|| {
                item.error(format!("`{word}` is no constant; a variable starts with `?`"))
            })?,
        };
        Ok((Expr::Constant(value), Sort::Scalar))
    }

    fn list(&mut self, item: &Sexp, wanted: Sort, pattern: bool) -> Result<(Expr, Sort)> {
        let (name, items) =
            item.form().ok_or_else(|| item.error("a list must start with a name"))?;
        let mut form = self.form(name).ok_or_else(|| unknown_form(name, item.origin))?;
        let (any, scalars) =
            (|count| vec![Sort::Unknown; count], || vec![Sort::Scalar; items.len()]);
        let (sorts, result) = match form {
            Form::Relational(shape) => (
                SHAPES
                    .iter()
                    .find(|other| other.1 == shape)
                    .map_or(Vec::new(), |other| other.2.to_vec()),
                Sort::Relation,
            ),
            Form::Scalar(kind) if takes(kind, items) => (scalars(), Sort::Scalar),
            Form::Scalar(_) => {
                return Err(item.error(format!("`{name}` does not take {} operands", items.len())));
            }
            Form::Holds => (vec![Sort::Scalar], Sort::Scalar),
            Form::Both => (vec![wanted; 2], wanted),
            Form::As => (vec![Sort::Scalar; 2], Sort::Scalar),
            Form::List => (any(items.len()), Sort::List),
            Form::Each | Form::Keep => (any(3), Sort::List),
            Form::All | Form::Some => (any(3), Sort::Scalar),
            Form::Either => (vec![wanted; items.len()], wanted),
            Form::Helper(helper) => (helper.operands.to_vec(), helper.result),
            Form::Defined(_) => (any(items.len()), Sort::Unknown),
        };
        if sorts.len() != items.len() {
            return Err(item.error(format!("`{name}` takes {} operands", sorts.len())));
        }
        let only_matches = matches!(
            form,
            Form::Holds | Form::Both | Form::Relational(Shape::Under | Shape::Operator)
        );
        let matches = only_matches
            || matches!(form, Form::Scalar(_) | Form::Relational(_) | Form::As | Form::List);
        if (pattern && !matches) || (!pattern && only_matches) {
            return Err(item.error(format!(
                "`{name}` cannot stand in {}",
                if pattern { "a pattern" } else { "an expression" }
            )));
        }
        let mut args: Vec<Expr> = match form {
            Form::Each | Form::Keep | Form::All | Form::Some => {
                let (list, outer) = (self.expr(&items[1], Sort::List)?, self.variables.len());
                let args = vec![
                    self.pattern(&items[0], Sort::Unknown)?,
                    list,
                    self.expr(&items[2], Sort::Unknown)?,
                ];
                self.variables.truncate(outer);
                args
            }
            // Terms have no `>` or `>=`, so neither have patterns.
            Form::Scalar(Kind::Call(op @ (Op::Gt | Op::GtEq))) => {
                form = Form::Scalar(Kind::Call(if op == Op::Gt { Op::Lt } else { Op::LtEq }));
                items
                    .iter()
                    .rev()
                    .map(|item| Ok(self.compile(item, Sort::Scalar, pattern)?.0))
                    .collect::<Result<_>>()?
            }
            _ => {
                let spliced = |sort: Sort| {
                    if !pattern && matches!(form, Form::Scalar(Kind::Call(Op::And | Op::Or))) {
                        Sort::Unknown
                    } else {
                        sort
                    }
                };
                items
                    .iter()
                    .zip(sorts)
                    .map(|(item, sort)| Ok(self.compile(item, spliced(sort), pattern)?.0))
                    .collect::<Result<_>>()?
            }
        };
        if args.iter().rev().skip(1).any(|arg| matches!(arg, Expr::Rest(_))) {
            return Err(item.error("`...` may only end a pattern's operands"));
        }
        args.shrink_to_fit();
        Ok((Expr::Form(form, args), result))
    }
}

/// Whether a scalar operator can have these operands.
fn takes(kind: Kind, items: &[Sexp]) -> bool {
    let count = items.len();
    items.iter().any(|item| item.word().is_some_and(|word| word.ends_with("...")))
        || match kind {
            Kind::Call(
                Op::Not | Op::IsNull | Op::IsNotNull | Op::IsTrue | Op::Negate | Op::Cast,
            ) => count == 1,
            Kind::Call(Op::Case) => count >= 3 && count % 2 == 1,
            Kind::Call(Op::Like) => count == 3,
            Kind::Call(Op::And | Op::Or | Op::Func(_)) | Kind::Aggregate(AggFunc::Count, _) => true,
            Kind::Call(Op::In | Op::Coalesce | Op::Add | Op::Multiply) => count >= 1,
            Kind::Aggregate(..) => count == 1,
            _ => count == 2,
        }
}

fn unknown_form(name: &str, origin: Origin) -> Error {
    let names = SHAPES.iter().map(|shape| shape.0).chain(helpers::all().map(|helper| helper.name));
    let nearest = names
        .map(|other| (strsim::levenshtein(name, other), other))
        .min()
        .filter(|found| found.0 <= 2);
    let hint = nearest.map_or(String::new(), |found| format!("; did you mean `{}`?", found.1));
    Error::Name(format!("there is no operator or helper `{name}`{hint}"), origin)
}
