//! Constructs that pass through as the user wrote them. Each is a function whose name is its SQL
//! text with `{}` for the operands.

use std::fmt::Display;

use sqlparser::ast::{self, AccessExpr, BinaryOperator as Binary, Expr, Subscript};

use super::Binder;
use super::convert::extent;
use super::expr::string;
use crate::Result;
use crate::plan::{DataType, Func, Op, Rex, UserFunction, Volatility};
use crate::sql::Dialect;
use crate::sql::names::unsupported;
use crate::sql::types::{is_collated, is_padded};
use crate::tree::Origin;

#[derive(Default)]
pub(super) struct Template {
    text: String,
    args: Vec<Rex>,
}

impl Template {
    pub(super) fn of(first: Rex) -> Self {
        Self::default().operand(first)
    }

    pub(super) fn text(mut self, text: &str) -> Self {
        self.text.push_str(text);
        self
    }

    /// Adds a name, type or operator from the user's text.
    pub(super) fn quoted(self, syntax: &impl Display, at: Origin) -> Result<Self> {
        let text = syntax.to_string();
        if text.contains(['{', '}']) {
            Err(unsupported("a brace in this name", at))
        } else {
            Ok(self.text(&text))
        }
    }

    pub(super) fn operand(mut self, operand: Rex) -> Self {
        self.args.push(operand);
        self.text("{}")
    }

    pub(super) fn list(self, operands: impl IntoIterator<Item = Rex>) -> Self {
        let separated = operands.into_iter().enumerate();
        separated.fold(self, |list, (at, operand)| {
            list.text(if at == 0 { "" } else { ", " }).operand(operand)
        })
    }

    /// CASE, from the operands of [`Op::Case`].
    pub(super) fn case(operand: Option<Rex>, args: Vec<Rex>) -> Self {
        let (start, count) = (Self::default().text("CASE"), args.len());
        let start =
            operand.into_iter().fold(start, |case, operand| case.text(" ").operand(operand));
        let word =
            |at: usize| if at + 1 == count { " ELSE " } else { [" WHEN ", " THEN "][at % 2] };
        args.into_iter()
            .enumerate()
            .fold(start, |case, (at, arg)| case.text(word(at)).operand(arg))
            .text(" END")
    }

    pub(super) fn finish(self, binder: &Binder, ty: DataType) -> Result<Rex> {
        if self.args.is_empty() {
            return Ok(binder.opaque(
                &format!("{}{}", self.text, UserFunction::NO_OPERANDS),
                self.args,
                ty,
            ));
        }
        Ok(binder.opaque(&self.text, self.args, ty))
    }
}

impl<'a> Binder<'a> {
    /// A deterministic construct or built-in function of the engine.
    pub(super) fn opaque(&self, name: &str, args: Vec<Rex>, ty: DataType) -> Rex {
        // A string that is made from a collated one keeps the collation.
        let collation = args.iter().map(Rex::ty).find(|arg| ty.is_string() && is_collated(*arg));
        let ty = match collation {
            None if ty.is_string()
                && args.first().is_some_and(|arg| arg.ty().is_opaque())
                && !name.contains("{}") =>
            {
                DataType::Unknown
            }
            _ => collation.unwrap_or(ty),
        };
        let origin = if args.is_empty() { self.here } else { extent(&args) };
        Rex::call(Op::User(UserFunction::new(name, Volatility::Immutable)), args, ty)
            .with_origin(origin)
    }

    /// A word such as CURRENT_USER.
    pub(super) fn niladic(&self, word: &str) -> Result<Rex> {
        let name = format!("{}{}", word.to_ascii_uppercase(), UserFunction::NO_OPERANDS);
        let function = UserFunction::new(&name, Volatility::Stable);
        Ok(Rex::call(Op::User(function), Vec::new(), DataType::Unknown).with_origin(self.here))
    }

    /// One of isoplan's operators, on operands of a type to which its own meaning does not extend.
    pub(super) fn opaque_call(&self, op: Op, mut args: Vec<Rex>) -> Result<Rex> {
        // A cast to TEXT makes PostgreSQL compare a CHAR(n) as text too, so it cannot just be dropped.
        let is_text_cast =
            |arg: &Rex| arg.as_call(Op::Cast).is_some() && arg.ty() == DataType::TEXT;
        if self.dialect == Dialect::Postgres
            && (op.is_comparison() || op == Op::IsNotDistinctFrom)
            && args.iter().any(is_text_cast)
        {
            for arg in args.iter_mut().filter(|arg| is_padded(arg.ty())) {
                *arg = arg.clone().cast_to(DataType::TEXT);
            }
        }
        let (truth, any) = (DataType::Boolean, DataType::Unknown);
        let (syntax, ty) = match op {
            Op::Case => return Template::case(None, args).finish(self, any),
            Op::In => {
                let first = args.remove(0);
                return Template::of(first).text(" IN (").list(args).text(")").finish(self, truth);
            }
            Op::Like => ("{} LIKE {} ESCAPE {}", truth),
            Op::Func(Func::ILike) => ("{} ILIKE {} ESCAPE {}", truth),
            Op::IsNotDistinctFrom => ("{} IS NOT DISTINCT FROM {}", truth),
            Op::Negate => ("-{}", any),
            Op::Func(Func::Concat) => ("{} || {}", any),
            Op::Func(Func::Position) => {
                args.reverse();
                ("POSITION({} IN {})", any)
            }
            Op::Func(Func::Trim | Func::LTrim | Func::RTrim) if args.len() == 2 => {
                args.reverse();
                match op {
                    Op::Func(Func::LTrim) => ("TRIM(LEADING {} FROM {})", any),
                    Op::Func(Func::RTrim) => ("TRIM(TRAILING {} FROM {})", any),
                    _ => ("TRIM(BOTH {} FROM {})", any),
                }
            }
            Op::Coalesce | Op::NullIf | Op::Func(_) => (op.name(), any),
            _ => {
                let ty = if op.is_comparison() { truth } else { any };
                return Ok(self.opaque(&format!("{{}} {} {{}}", op.name()), args, ty));
            }
        };
        let collation = args.iter().map(Rex::ty).find(|arg| ty == any && is_collated(*arg));
        let is_count = matches!(op, Op::Func(Func::Length | Func::Position | Func::StartsWith));
        Ok(self.opaque(syntax, args, collation.filter(|_| !is_count).unwrap_or(ty)))
    }

    pub(super) fn opaque_infix(&self, op: &Binary, mut args: Vec<Rex>) -> Result<Rex> {
        use Binary::*;
        let ty = match op {
            PGRegexMatch | PGRegexIMatch | PGRegexNotMatch | PGRegexNotIMatch | PGOverlap
            | AtArrow | ArrowAt | AtAt | AtQuestion | Question | QuestionAnd | QuestionPipe
            | Regexp | Glob => DataType::Boolean,
            LongArrow | HashLongArrow => DataType::TEXT,
            Overlaps
                if args.iter().all(|arg| {
                    arg.as_call(Op::Func(Func::Row)).is_some_and(|row| row.len() == 2)
                }) =>
            {
                let ends = args.iter().flat_map(Rex::operands).cloned().collect();
                return Ok(self.opaque("({}, {}) OVERLAPS ({}, {})", ends, DataType::Boolean));
            }
            Assignment | Overlaps => {
                return Err(unsupported(format!("the operator {op}"), extent(&args)));
            }
            _ => DataType::Unknown,
        };
        let (first, at) = (args.remove(0), extent(&args));
        Template::of(first).text(" ").quoted(op, at)?.text(" ").list(args).finish(self, ty)
    }

    pub(super) fn field(&self, value: Rex, name: &ast::Ident) -> Result<Rex> {
        // PostgreSQL would read `a.b` as a column of a table.
        let (open, close) = if self.dialect.is_like_postgres() { ("(", ").") } else { ("", ".") };
        Template::default()
            .text(open)
            .operand(value)
            .text(close)
            .quoted(name, self.here)?
            .finish(self, DataType::Unknown)
    }

    /// Spark's `struct`, with its fields' names spelled out: they must not follow a renamed column.
    pub(super) fn named_struct(&mut self, fields: &'a [Expr]) -> Result<Rex> {
        let mut args = Vec::with_capacity(2 * fields.len());
        for (at, field) in fields.iter().enumerate() {
            let (name, value) = match field {
                Expr::Named { expr, name } => (Some(name), &**expr),
                Expr::Identifier(name) => (Some(name), field),
                Expr::CompoundIdentifier(parts) => (parts.last(), field),
                _ => (None, field),
            };
            args.push(string(
                &name.map_or_else(|| format!("col{}", at + 1), |name| name.value.clone()),
            ));
            args.push(self.expr(value)?);
        }
        Ok(self.opaque("named_struct", args, DataType::Unknown))
    }

    /// Fields and subscripts.
    pub(super) fn access(&mut self, root: &'a Expr, mut chain: &'a [AccessExpr]) -> Result<Rex> {
        let mut value = if let Expr::Identifier(first) = root {
            let mut parts = vec![first.clone()];
            while let [AccessExpr::Dot(Expr::Identifier(part)), rest @ ..] = chain {
                parts.push(part.clone());
                chain = rest;
            }
            self.name(&parts)?
        } else {
            self.expr(root)?
        };
        while let [step, ..] = chain {
            self.descend()?;
            if let AccessExpr::Dot(field) = step {
                let Expr::Identifier(name) = field else {
                    return Err(unsupported("a call after a dot", self.here));
                };
                (value, chain) = (self.field(value, name)?, &chain[1..]);
                continue;
            }
            // Several subscripts address one element of a PostgreSQL array, so they stay together.
            let mut template = Template::default().text("(").operand(value).text(")");
            while let [AccessExpr::Subscript(subscript), rest @ ..] = chain {
                template = match subscript {
                    Subscript::Index { index } => template.text("[").operand(self.expr(index)?),
                    Subscript::Slice { lower_bound, upper_bound, stride } => {
                        self.refuse([(stride.is_some(), "a slice with a step")])?;
                        template
                            .text("[")
                            .list(self.exprs(lower_bound)?)
                            .text(":")
                            .list(self.exprs(upper_bound)?)
                    }
                }
                .text("]");
                chain = rest;
            }
            value = template.finish(self, DataType::Unknown)?;
        }
        Ok(value)
    }
}
