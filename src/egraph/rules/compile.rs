//! Checks the items of rule files and adds them to a library.
//!
//! Files that are loaded together see all of each other's sets, functions and facts.

use std::sync::Arc;

use super::ast::{Clause, Expr, Fact, Form, Function, Offer, Phase, Rule, Shape, Sort};
use super::library::Library;
use super::scope::{Owner, Scope, is_reserved, result_sort};
use super::syntax::Sexp;
use super::{monotone, syntax};
use crate::egraph::ir::Bits;
use crate::egraph::job::Goal;
use crate::{Error, Result};

/// The version of the file format that this release reads.
const FORMAT: &str = "1";

/// The file that is being compiled, and the settings that its items have made so far.
struct Context {
    file: Arc<str>,
    set: Arc<str>,
    schema: Option<Arc<str>>,
    /// Its own functions, which hide those of other files.
    functions: Vec<usize>,
}

/// Adds files, each a name and a text. After an error the library is of no use.
pub(super) fn compile(library: &mut Library, files: &[(&str, &str)]) -> Result<()> {
    let mut declared = Vec::with_capacity(files.len());
    for &(file, text) in files {
        let mut read = || {
            let items = without_format(syntax::read(text)?)?;
            Ok((declare(library, file, &items)?, items))
        };
        declared.push(read().map_err(|error| in_file(file, &error))?);
    }
    let mut calls = Vec::new();
    for (context, items) in &mut declared {
        for item in items {
            add(library, context, item, &mut calls)
                .map_err(|error| in_file(&context.file, &error))?;
        }
    }
    calls.iter().try_for_each(|(file, call)| {
        monotone::check_call(library, call).map_err(|error| in_file(file, &error))
    })
}

fn without_format(mut items: Vec<Sexp>) -> Result<Vec<Sexp>> {
    let Some(first) = items.first() else { return Ok(items) };
    match first.form() {
        Some(("format", [version])) if version.word() == Some(FORMAT) => items.remove(0),
        Some(("format", [version])) => {
            return Err(version.error(format!("this release reads rule format {FORMAT}")));
        }
        _ => return Err(first.error(format!("a rule file starts with `(format {FORMAT})`"))),
    };
    Ok(items)
}

/// Enters a file's names, so that they may be used before their clauses.
fn declare(library: &mut Library, file: &str, items: &[Sexp]) -> Result<Context> {
    let stem = std::path::Path::new(file).file_stem().and_then(|stem| stem.to_str());
    let set: Arc<str> = stem.unwrap_or(file).into();
    library.sets.push(set.clone());
    let mut context = Context { file: file.into(), set, schema: None, functions: Vec::new() };
    for item in items {
        let (keyword, head, rest) = match item.form() {
            Some(("set", [name])) => {
                library.sets.push(name.name()?.into());
                continue;
            }
            Some((keyword @ ("define" | "fact"), [head, rest @ ..])) => (keyword, head, rest),
            _ => continue,
        };
        let (name, patterns) =
            head.form().ok_or_else(|| head.error("expected `(NAME PATTERN…)`"))?;
        let (arity, own) = (patterns.len(), &context.functions);
        let expected = match (keyword, library.form(name, own)) {
            _ if is_reserved(name) => {
                return Err(head.error(format!("`{name}` is built in")));
            }
            ("fact", _) if arity == 0 => {
                return Err(head.error("a fact's first operand is the relation that it is about"));
            }
            ("fact", Some(Form::Fact(index))) => library.facts[index].arity,
            ("fact", None) => {
                library.push_fact(name, Fact { arity, clauses: Vec::new(), base: None });
                arity
            }
            ("define", Some(Form::Defined(index))) if own.contains(&index) => {
                let function = &mut library.functions[index];
                if function.result != result_sort(rest.last()) {
                    function.result = Sort::Unknown;
                }
                function.arity
            }
            ("define", None | Some(Form::Defined(_))) => {
                let (index, result) = (library.functions.len(), result_sort(rest.last()));
                library.functions.push(Function {
                    name: name.into(),
                    arity,
                    result,
                    clauses: Vec::new(),
                });
                library.names.insert(name.into(), Form::Defined(index));
                context.functions.push(index);
                arity
            }
            _ => return Err(head.error(format!("`{name}` already names something else"))),
        };
        if arity != expected {
            return Err(head.error(format!("`{name}` has {expected} operands elsewhere")));
        }
    }
    Ok(context)
}

fn add(
    library: &mut Library,
    context: &mut Context,
    item: &Sexp,
    calls: &mut Vec<(Arc<str>, monotone::Call)>,
) -> Result<()> {
    match item.form() {
        Some(("set", [name])) => context.set = name.name()?.into(),
        Some(("schema", [ddl])) => context.schema = Some(ddl.text()?.into()),
        Some(("schedule", phases @ [_, ..])) => {
            library.schedule =
                phases.iter().map(|item| phase(library, item)).collect::<Result<_>>()?;
        }
        Some(("define", [head, premises @ .., result])) => {
            let mut scope = Scope::new(library, &context.functions, Owner::Function);
            let (form, clause) = clause(&mut scope, head, premises, Some(result))?;
            let callees = scope.callees;
            library.name_callees(&callees, context.schema.as_deref());
            if let Form::Defined(index) = form {
                library.functions[index].clauses.push(clause);
            }
        }
        Some(("fact", [head, premises @ ..])) => {
            let mut scope = Scope::new(library, &context.functions, Owner::Fact);
            let (form, clause) = clause(&mut scope, head, premises, None)?;
            calls.extend(scope.calls.into_iter().map(|call| (context.file.clone(), call)));
            let callees = scope.callees;
            library.name_callees(&callees, context.schema.as_deref());
            if let Form::Fact(index) = form {
                library.facts[index].clauses.push(clause);
            }
        }
        Some(("rule", [name, rest @ ..])) => {
            let rule = rule(library, context, name, rest)?;
            if library.position(rule.name.as_str()).is_some() {
                let message = format!("there is already a rule or step named `{}`", rule.name);
                return Err(name.error(message));
            }
            library.push(rule);
        }
        Some(("define", _)) => {
            return Err(item.error("expected `(define (NAME PATTERN…) PREMISE… RESULT)`"));
        }
        _ => {
            return Err(item.error(
                "expected `(rule NAME …)`, `(define …)`, `(fact …)`, `(schedule PHASE…)`, \
                 `(set NAME)` or `(schema \"DDL\")`",
            ));
        }
    }
    Ok(())
}

/// A clause of a function, or without a result of a fact, and what it belongs to.
fn clause<'a>(
    scope: &mut Scope<'a>,
    head: &Sexp<'a>,
    premises: &[Sexp<'a>],
    result: Option<&Sexp<'a>>,
) -> Result<(Form, Clause)> {
    let (form, items) = scope.head(head)?;
    let sort = |index: usize| match (result, index) {
        (None, 0) => Sort::Relation,
        _ => Sort::Unknown,
    };
    let patterns = items.iter().enumerate().map(|(index, item)| scope.pattern(item, sort(index)));
    let patterns = patterns.collect::<Result<_>>()?;
    let premises = premises.iter().map(|item| scope.premise(item)).collect::<Result<_>>()?;
    let result = result.map_or(Ok(Expr::Any), |item| scope.expr(item, Sort::Unknown))?;
    Ok((form, Clause { patterns, premises, result, slots: scope.slots }))
}

fn goal(job: &Sexp) -> Result<Goal> {
    match job.word() {
        Some("prove") => Ok(Goal::Prove),
        Some("optimize") => Ok(Goal::Optimize),
        Some("engine") => Ok(Goal::Engine),
        Some("views") => Ok(Goal::Views),
        _ => Err(job.error("expected `prove`, `optimize`, `engine` or `views`")),
    }
}

fn phase(library: &Library, item: &Sexp) -> Result<Phase> {
    let Some(("phase", [name, settings @ ..])) = item.form() else {
        return Err(item.error("expected `(phase NAME SETTING…)`"));
    };
    let count = |item: &Sexp| {
        item.word().and_then(|word| word.parse().ok()).ok_or_else(|| item.error("expected a count"))
    };
    let set = |item: &Sexp| {
        let name = item.name()?;
        let found = library.sets.iter().find(|set| ***set == *name).cloned();
        found.ok_or_else(|| Error::Name(format!("there is no set `{name}`"), item.origin))
    };
    let mut phase = Phase::whole(name.name()?);
    for setting in settings {
        match setting.form() {
            Some(("sets", names @ [_, ..])) => {
                phase.sets.extend(names.iter().map(set).collect::<Result<Vec<_>>>()?);
            }
            Some(("for", [job])) => phase.only_for = Some(goal(job)?),
            Some(("iterations", [most])) => phase.iterations = count(most)?,
            Some(("nodes", [most])) => phase.nodes = count(most)?,
            _ => {
                return Err(setting.error(
                    "expected `(sets NAME…)`, `(iterations N)`, `(nodes N)` or `(for JOB)`",
                ));
            }
        }
    }
    Ok(phase)
}

fn rule(library: &mut Library, context: &Context, name: &Sexp, items: &[Sexp]) -> Result<Rule> {
    let missing = |what: &str| name.error(format!("the rule lacks {what}"));
    let word = name.name()?;
    let mut scope = Scope::new(library, &context.functions, Owner::Rule);
    let (mut why, mut only_for, mut assumes_errors, mut retires) =
        (String::new(), None, false, false);
    let (mut examples, mut stopped, mut premises) = (Vec::new(), Vec::new(), Vec::new());
    let (mut left, mut right): (Option<(Expr, Sort)>, _) = (None, None);
    let (mut items, mut offer, mut once, mut faster) = (items.iter(), None, false, None);
    while let Some(item) = items.next() {
        match (item.form(), item.word(), &left) {
            (Some(("for", [job])), ..) => only_for = Some(goal(job)?),
            (Some(("assumes", [what])), ..) if what.word() == Some("errors") => {
                assumes_errors = true
            }
            (Some(("assumes", _)), ..) => return Err(item.error("expected `(assumes errors)`")),
            (Some(("faster", [why])), ..) => faster = Some(why.text()?),
            (Some(("once", [])), ..) => once = true,
            (Some(("offer", [])), ..) => offer = Some(Offer::Open),
            (Some(("offer", [kind])), ..) if kind.word() == Some("final") => {
                offer = Some(Offer::Final)
            }
            (Some(("offer", _)), ..) => {
                return Err(item.error("expected `(offer)` or `(offer final)`"));
            }
            (Some(("example", [sql])), ..) => examples.push(sql.text()?),
            (Some(("stopped", [sql])), ..) => stopped.push(sql.text()?),
            (None, None, _) if matches!(item.shape, syntax::Shape::Text(_)) => why = item.text()?,
            _ if right.is_some() => {
                return Err(item.error("only examples may follow the right side"));
            }
            (_, Some("=>" | "~>"), None) => return Err(missing("a left side")),
            (_, Some(arrow @ ("=>" | "~>")), Some((_, sort))) => {
                retires = arrow == "~>";
                let side = items.next().ok_or_else(|| item.error("the right side is missing"))?;
                right = Some(scope.expr(side, *sort)?);
            }
            (_, _, Some(_)) => premises.push(scope.premise(item)?),
            (_, _, None) => {
                let pattern = scope.left_side(item)?;
                let is_relational = matches!(pattern, Expr::Form(Form::Relational(_), _));
                left = Some((pattern, if is_relational { Sort::Relation } else { Sort::Scalar }));
            }
        }
    }
    let (pattern, sort) = left.ok_or_else(|| missing("a left side"))?;
    let result = right.ok_or_else(|| missing("`=>` or `~>` and a right side"))?;
    let rule = Rule {
        name: word.into(),
        file: context.file.clone(),
        origin: name.origin,
        set: context.set.clone(),
        why,
        faster,
        only_for,
        assumes_errors,
        offer: offer.or(scope.offer),
        retires,
        once,
        examples,
        stopped,
        schema: context.schema.clone(),
        required: required_bits(&pattern, 0),
        clause: Clause { patterns: vec![pattern], premises, result, slots: scope.slots },
    };
    let callees = scope.callees;
    library.name_callees(&callees, context.schema.as_deref());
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
        Form::Holds | Form::Both | Form::Call(_) => (Bits::NONE, level),
        _ => return Bits::NONE,
    };
    // Lists in a relational pattern may hold terms that were computed for the match.
    let counts = |arg: &&Expr| {
        let arg = if let Expr::Form(Form::Both, both) = arg { &both[1] } else { *arg };
        !matches!(form, Form::Relational(_)) || matches!(arg, Expr::Form(Form::Relational(_), _))
    };
    args.iter().filter(counts).map(|arg| required_bits(arg, level)).fold(own, |a, b| a | b)
}

/// The error with its file, line and column in the message.
pub(super) fn in_file(file: &str, error: &Error) -> Error {
    let origin = error.origin();
    Error::Invalid(format!("{file}:{}:{}: {error}", origin.line, origin.column), origin)
}
