//! Row expressions: `$1`, `$cor0.NAME`, calls and subqueries.

use super::call::Callee;
use super::cursor::{Cursor, ROUND, is_word};
use super::literal::Type;
use super::outline::{self, MAX_DEPTH, too_deep};
use super::{Reader, Row, Variable, Width};
use crate::interop::build::{self, at};
use crate::plan::{
    DataType, Foreign, Named, Op, Rex, RexKind, SubqueryKind, Value, WindowCall, calcite,
};
use crate::tree::grow;
use crate::{Error, Result};

/// What an operator's expressions can name.
pub(super) struct Scope<'r> {
    /// `$0`, `$1`, …
    pub row: &'r Row,
    /// `$t0`, `$t1`, … of a Calc, each with the bytes that it unfolds to.
    pub locals: Vec<(Rex, usize)>,
    /// The window calls met so far, where they are allowed.
    pub windows: Option<Vec<Named<WindowCall>>>,
}

impl<'r> Scope<'r> {
    pub fn new(row: &'r Row) -> Self {
        Self { row, locals: Vec::new(), windows: None }
    }

    /// The column whose position comes next.
    pub fn position(&self, text: &mut Cursor) -> Result<Rex> {
        let start = *text;
        let position = text.number()?;
        let column = self.row.columns.get(position).ok_or_else(|| {
            let message = format!("no column {position}: the input has {}", self.row.columns.len());
            Error::Name(message, text.since(start).origin())
        })?;
        Ok(Rex::column(column))
    }
}

impl Reader<'_> {
    pub(super) fn condition(&mut self, text: Cursor, scope: &mut Scope) -> Result<Rex> {
        let condition = text.whole(|text| self.rex(text, scope))?;
        build::condition(condition).map_err(|error| at(error, text.origin()))
    }

    pub(super) fn rex(&mut self, text: &mut Cursor, scope: &mut Scope) -> Result<Rex> {
        text.skip_space();
        let start = *text;
        if self.depth >= MAX_DEPTH {
            return Err(too_deep(start.origin()));
        }
        self.depth += 1;
        let rex = grow(|| self.unplaced(text, scope));
        self.depth -= 1;
        rex.map_err(|error| at(error, text.since(start).origin()))
    }

    fn unplaced(&mut self, text: &mut Cursor, scope: &mut Scope) -> Result<Rex> {
        let numbered = |prefix: &str| {
            let rest = text.rest().strip_prefix(prefix);
            rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        if numbered("$") {
            text.take(1);
            scope.position(text)
        } else if numbered("$t") {
            text.take(2);
            let local = scope.locals.get(text.number()?).cloned();
            let (local, bytes) =
                local.ok_or_else(|| build::invalid("this expression is not defined yet"))?;
            self.copy(bytes).map(|()| local)
        } else if numbered("$cor") {
            self.correlated(text)
        } else if numbered("?") {
            text.take(1);
            let name = format!("?{}", text.number()?.saturating_add(1));
            let ty = self.suffix(text)?.map_or(DataType::Unknown, |it| it.ty);
            Ok(Rex::new(RexKind::Param(name.into()), ty))
        } else if let Some(literal) = self.literal(text)? {
            Ok(literal)
        } else {
            self.call(text, scope)
        }
    }

    fn correlated(&mut self, text: &mut Cursor) -> Result<Rex> {
        let variable = text.word();
        text.expect(".")?;
        let declared =
            self.outer.iter().rev().find(|outer| outer.name.as_deref() == Some(variable));
        // Calcite leaves some variables undeclared. That is clear only with one candidate.
        let mut undeclared = self.outer.iter().filter(|outer| outer.name.is_none());
        let only = undeclared.next().filter(|_| undeclared.next().is_none());
        let Some(Variable { row, required, .. }) = declared.or(only) else {
            return Err(build::unknown_name(format!("no enclosing operator sets {variable}")));
        };
        let missing = |name: &str| build::unknown_name(format!("{variable} has no field `{name}`"));
        let mut quoted = Vec::new();
        while text.eat(if quoted.is_empty() { "\"" } else { ".\"" }) {
            quoted.push(text.take_while(|c| c != '"'));
            text.expect("\"")?;
        }
        if !quoted.is_empty() {
            let name = quoted.join(".");
            let position =
                row.names.iter().position(|own| own.replace('"', "").eq_ignore_ascii_case(&name));
            return position.map(|at| Rex::column(&row.columns[at])).ok_or_else(|| missing(&name));
        }
        // A bare name may hold any character, so the longest one that comes next is meant.
        let next = text.rest();
        let matches = |name: &str| {
            next.get(..name.len()).is_some_and(|head| head.eq_ignore_ascii_case(name))
                && !next[name.len()..].starts_with(is_word)
        };
        let fields = row.names.iter().zip(&row.columns).rev().filter(|(name, _)| matches(name));
        match fields.max_by_key(|(name, _)| (name.len(), next.starts_with(&***name))) {
            Some((name, column)) => {
                text.take(name.len());
                Ok(Rex::column(column))
            }
            None if row.width == Width::UnknownAndEmpty => {
                text.word();
                Ok(Rex::literal(Value::Null, DataType::Null))
            }
            None => {
                let name = text.word();
                let unnamed = required
                    .filter(|at| row.names.get(*at).is_some_and(|own| own.starts_with("EXPR$")));
                unnamed.map(|at| Rex::column(&row.columns[at])).ok_or_else(|| missing(name))
            }
        }
    }

    fn call(&mut self, text: &mut Cursor, scope: &mut Scope) -> Result<Rex> {
        let callee = Callee::read(text)?;
        let name = callee.name();
        if !text.rest().starts_with('(') && (calcite::is_niladic(name) || name == "PI") {
            return calcite::call(name, Vec::new());
        }
        if let Some(rex) = self.special_form(name, text, scope)? {
            return Ok(rex);
        }
        let (args, distinct) = self.arguments(text, scope)?;
        let ty = self.suffix(text)?;
        let stated = ty.as_ref().map(|it| it.ty);
        if let Some(rex) = self.over((&callee, stated), &args, distinct, text, scope)? {
            return Ok(rex);
        }
        match (name, args.as_slice(), ty) {
            _ if distinct => Err(text.expected("`OVER`")),
            ("", ..) => callee.own_scalar(args, stated),
            ("CAST" | "SAFE_CAST" | "TRY_CAST", [operand], Some(ty)) => {
                calcite::cast(name, operand.clone(), ty.of_cast(), &ty.name)
            }
            ("CAST", ..) => Err(build::invalid("a cast takes one operand and a `:TYPE`")),
            (_, _, ty) => {
                let result = build::declared(calcite::call(name, args)?, self.catalog);
                ty.map_or(Ok(result.clone()), |ty| typed(result, &ty))
            }
        }
    }

    /// The operands in parentheses, and whether DISTINCT precedes them.
    pub(super) fn arguments(
        &mut self,
        text: &mut Cursor,
        scope: &mut Scope,
    ) -> Result<(Vec<Rex>, bool)> {
        let mut distinct = false;
        let args = text.list(ROUND, |text| {
            distinct |= text.eat("DISTINCT");
            self.rex(text, scope)
        })?;
        Ok((args, distinct))
    }

    /// The calls whose operands are not all expressions.
    fn special_form(
        &mut self,
        name: &str,
        text: &mut Cursor,
        scope: &mut Scope,
    ) -> Result<Option<Rex>> {
        let comparison = |suffix| {
            name.strip_suffix(suffix).and_then(Op::from_name).filter(|op| op.is_comparison())
        };
        let mut inner = *text;
        inner.expect("(")?;
        let rex = if name == "FLAG" {
            Foreign::symbol(&format!("FLAG({})", inner.take_while(|c| c != ')').to_uppercase()))
        } else if name == "SEARCH" {
            self.search(&mut inner, scope)?
        } else if name == "EXISTS" {
            self.subquery(SubqueryKind::Exists, &mut inner, scope)?
        } else if name == "$SCALAR_QUERY" {
            self.subquery(SubqueryKind::Scalar, &mut inner, scope)?
        } else if name == "IN" && inner.clone().enclosed()?.rest().trim_end().ends_with('}') {
            self.subquery(SubqueryKind::Any(Op::Eq), &mut inner, scope)?
        } else if let Some(op) = comparison(" SOME") {
            self.subquery(SubqueryKind::Any(op), &mut inner, scope)?
        } else if let Some(op) = comparison(" ALL") {
            build::not(self.subquery(SubqueryKind::Any(op.opposite()), &mut inner, scope)?)
        } else {
            return Ok(None);
        };
        inner.expect(")")?;
        *text = inner;
        Ok(Some(rex))
    }

    fn subquery(
        &mut self,
        kind: SubqueryKind,
        text: &mut Cursor,
        scope: &mut Scope,
    ) -> Result<Rex> {
        let mut operands = Vec::new();
        while !text.eat("{") {
            operands.push(self.rex(text, scope)?);
            text.expect(",")?;
        }
        let root = outline::parse(text.enclosed()?)?;
        let needed = if kind == SubqueryKind::Exists { 0 } else { operands.len().max(1) };
        let input = self.relation(&root, needed)?;
        build::subquery(kind, operands, input.rel)
    }
}

/// A call that the text labels with its type.
fn typed(call: Rex, ty: &Type) -> Result<Rex> {
    let RexKind::Call(Op::User(function), args) = call.kind() else {
        return calcite::cast("CAST", call, ty.of_cast(), &ty.name);
    };
    let mut function = *function;
    if let Some(name) = Foreign::Calcite.spelling(function) {
        function.name =
            Foreign::Calcite.function(&format!("{name}:{}", ty.name), function.volatility).name;
    }
    Ok(Rex::call(Op::User(function), args.clone(), ty.of_cast()))
}
