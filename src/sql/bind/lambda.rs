//! Expressions with variables of their own. Each passes through in the user's words, with an operand
//! for each column and parameter in it. Its variables are numbered, so that their names make no
//! difference, and hide no column.

use sqlparser::ast::{self, BinaryOperator, Expr, Ident};
use sqlparser::tokenizer::Span;

use super::Binder;
use super::typer::Template;
use crate::Result;
use crate::plan::{DataType, Op, Rex, RexKind, UserFunction, Volatility};
use crate::sql::names::unnested;
use crate::sql::text::{Text, Tokens};
use crate::tree::TreeNode;

/// What is known within the outermost such expression that is being bound.
#[derive(Default)]
pub(super) struct Lambdas {
    /// The variables in scope, the innermost last.
    variables: Vec<Ident>,
    /// The names so far, while there is such an expression.
    holes: Option<Vec<(Span, Hole)>>,
}

enum Hole {
    Variable(usize),
    Operand(Rex),
}

impl Lambdas {
    /// Notes what a name or a parameter stands for.
    pub(super) fn note(&mut self, span: Span, value: &Rex) {
        self.holes.iter_mut().for_each(|holes| holes.push((span, Hole::Operand(value.clone()))));
    }
}

/// The value of a name that starts with a variable.
pub(super) fn variable(binder: &mut Binder, parts: &[Ident]) -> Option<Rex> {
    let (dialect, first) = (binder.dialect, parts.first()?);
    let is_it = |own: &Ident| dialect.same_name(&dialect.fold(own), &dialect.fold(first));
    let number = binder.lambdas.variables.iter().rposition(is_it)?;
    // It may as well name a table.
    if parts.len() > 1 && !matches!(binder.resolve(parts, binder.here), Ok(None)) {
        binder.findings.pass_query();
    }
    binder.lambdas.holes.as_mut()?.push((first.span, Hole::Variable(number)));
    Some(Template::default().text("variable").finish(binder.typer(), DataType::Unknown))
}

/// The variables of a lambda. `arrows` says that the operator `->` makes one here.
pub(super) fn variables_of(mut expr: &Expr, arrows: bool) -> Option<Vec<&Ident>> {
    if let Expr::Lambda(ast::LambdaFunction { params, .. }) = unnested(expr) {
        return Some(params.iter().map(|parameter| &parameter.name).collect());
    }
    let mut last = None;
    while let Expr::BinaryOp { left, op, .. } = unnested(expr) {
        (expr, last) = (left, Some(op));
    }
    (arrows && last == Some(&BinaryOperator::Arrow)).then_some(())?;
    let names = match unnested(expr) {
        Expr::Tuple(names) => names,
        name => std::slice::from_ref(name),
    };
    names.iter().map(|it| if let Expr::Identifier(name) = it { Some(name) } else { None }).collect()
}

/// Binds a lambda with these variables, and gives its body.
fn body<'a>(binder: &mut Binder<'a>, lambda: &'a Expr, variables: &[&Ident]) -> Result<Rex> {
    let outer = binder.lambdas.variables.len();
    for name in variables {
        binder.lambdas.variables.push((*name).clone());
        variable(binder, std::slice::from_ref(name));
    }
    let body = match unnested(lambda) {
        Expr::Lambda(lambda) => binder.expr(&lambda.body),
        arrow => binder.expr(arrow),
    };
    binder.lambdas.variables.truncate(outer);
    body
}

/// A lambda that is an argument of a call.
pub(super) fn argument<'a>(
    binder: &mut Binder<'a>,
    lambda: &'a Expr,
    variables: &[&Ident],
) -> Result<Template> {
    let text = &binder.speller.text;
    let tokens = variables.first().and_then(|first| text.within(first.span)).map(|first| {
        let is_prefix = |at: &usize| text.is(*at, "lambda") || text.is(*at, "(");
        let mut start = first.start;
        // The parenthesis after the function's name is no part of it.
        while start > 1
            && is_prefix(&(start - 1))
            && (!text.is(start - 1, "(") || text.is(start - 2, "(") || text.is(start - 2, ","))
        {
            start -= 1;
        }
        start..end_of_argument(text, start)
    });
    in_own_words(binder, tokens, |binder| Ok(vec![body(binder, lambda, variables)?]))
}

/// A list comprehension, which has this span and these parts.
pub(super) fn comprehension<'a>(
    binder: &mut Binder<'a>,
    span: Span,
    parts: Vec<&'a Expr>,
) -> Result<Rex> {
    let tokens = binder.speller.text.within(span);
    let template = in_own_words(binder, tokens, |binder| {
        let bind = |part: &'a Expr| match variables_of(part, false) {
            Some(variables) => body(binder, part, &variables),
            None => binder.expr(part),
        };
        parts.into_iter().map(bind).collect()
    })?;
    Ok(template.finish(binder.typer(), DataType::Unknown))
}

fn end_of_argument(text: &Text, start: usize) -> usize {
    // The variables after `lambda` have commas between them.
    let mut depth = usize::from(text.is(start, "lambda"));
    let mut is_head = depth > 0;
    let ends = |token: &str| {
        match token {
            ":" if is_head => (is_head, depth) = (false, depth - 1),
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" | "," if depth == 0 => return true,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        false
    };
    start + (start..text.len()).map(|at| text.token(at)).position(ends).unwrap_or(0)
}

/// These tokens as a template. `bind` binds the expressions in them.
fn in_own_words<'a>(
    binder: &mut Binder<'a>,
    tokens: Option<Tokens>,
    bind: impl FnOnce(&mut Binder<'a>) -> Result<Vec<Rex>>,
) -> Result<Template> {
    // The outermost one has the text, and needs only the calls of this one.
    if binder.lambdas.holes.is_some() {
        return Ok(Template::default().list(bind(binder)?));
    }
    binder.lambdas.holes = Some(Vec::new());
    let values = bind(binder);
    let (values, holes) = (values?, binder.lambdas.holes.take().unwrap_or_default());
    binder.speller.forget();
    let (mut is_plain, mut volatility) = (true, Volatility::Immutable);
    for part in values.iter().flat_map(Rex::preorder) {
        is_plain &= match part.kind() {
            RexKind::Column(column) => {
                !binder.levels.iter().any(|level| level.stand_ins.contains_key(&column.id))
            }
            // The fields of a struct may be named after what they hold.
            RexKind::Call(Op::User(call), _) if call.name.as_str().contains("struct") => false,
            RexKind::Call(op, _) => {
                volatility = volatility.max(op.volatility());
                volatility <= Volatility::Stable
            }
            kind => !matches!(kind, RexKind::Subquery(..)),
        };
    }
    let template = tokens.filter(|_| is_plain).and_then(|it| fill(&binder.speller.text, it, holes));
    Ok(template.map(|it| it.at_least(volatility)).unwrap_or_else(|| {
        binder.findings.pass_query();
        Template::default().list(values)
    }))
}

/// Tokens in which no name is an operand, unless a template cannot hold them.
pub(super) fn as_template(text: &Text, tokens: Tokens) -> Option<Template> {
    fill(text, tokens, Vec::new())
}

fn fill(text: &Text, mut tokens: Tokens, holes: Vec<(Span, Hole)>) -> Option<Template> {
    let placed = |(span, hole)| Some((text.within(span)?, hole));
    let mut holes = holes.into_iter().map(placed).collect::<Option<Vec<_>>>()?;
    holes.sort_by_key(|(at, _)| at.start);
    holes.dedup_by_key(|(at, _)| at.start);
    let (mut holes, mut template) = (holes.into_iter().peekable(), Template::default());
    let (start, mut end) = (tokens.start, 0);
    while let Some(at) = tokens.next() {
        let own = text.bytes(&(at..at + 1));
        let is_apart = at > start && own.start > end;
        template = template.text(if is_apart { " " } else { "" });
        template = match holes.next_if(|(hole, _)| hole.start == at) {
            Some((hole, filling)) => {
                (tokens.start, end) = (hole.end, text.bytes(&hole).end);
                match filling {
                    Hole::Operand(value) => template.operand(value),
                    Hole::Variable(number) => {
                        template.text(&format!("{}{}", UserFunction::VARIABLE, number + 1))
                    }
                }
            }
            None => {
                end = own.end;
                let token = text.token(at);
                let is_clear =
                    !token.contains(['{', '}']) && !token.contains(UserFunction::VARIABLE);
                is_clear.then(|| template.text(token))?
            }
        };
    }
    holes.next().is_none().then_some(template)
}
