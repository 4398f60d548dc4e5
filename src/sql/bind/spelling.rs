//! Finds the text of each expression as it is bound. Syntax trees know only where their names and
//! literals stand, so an expression's tokens are those of its operands and those that its form adds.

use std::fmt::Display;

use sqlparser::ast::{self, BinaryOperator as Binary, Expr};

use crate::plan::{Rex, RexKind};
use crate::sql::source::{Form, Spelling};
use crate::sql::text::{Text, Tokens};

#[derive(Default)]
pub(super) struct Speller {
    pub(super) text: Text,
    pub(super) spellings: Vec<Spelling>,
    /// The select list that was bound last.
    pub(super) items: Vec<Option<Tokens>>,
    /// The text of the expression that was bound last.
    pub(super) last: Option<Tokens>,
    /// The operands so far of the expression that is being bound.
    operands: Operands,
    leaves: Vec<(Tokens, Rex)>,
}

#[derive(Default)]
pub(super) struct Operands {
    tokens: Option<Tokens>,
    /// Whether the text of one of them is not known, or means something else elsewhere.
    is_lost: bool,
    /// Whether one of them converts by whether a value is a stored column.
    is_rooted: bool,
    /// How many leaves precede them.
    leaves: usize,
}

/// An expression with more leaves is not worth the copy.
const MOST_LEAVES: usize = 32;

impl Speller {
    /// Begins an expression. The result goes to [`leave`](Self::leave).
    pub(super) fn enter(&mut self) -> Operands {
        let fresh = Operands { leaves: self.leaves.len(), ..Operands::default() };
        std::mem::replace(&mut self.operands, fresh)
    }

    /// Notes that the text of the current expression depends on the names of its operands.
    pub(super) fn forget(&mut self) {
        self.operands.is_lost = true;
    }

    /// Notes that the text of the current expression could mean something else in another query.
    pub(super) fn root(&mut self) {
        self.operands.is_rooted = true;
    }

    /// Ends an expression, which was bound to `value`.
    pub(super) fn leave(&mut self, outer: Operands, mut expr: &Expr, value: &Rex) {
        let own = std::mem::replace(&mut self.operands, outer);
        self.operands.is_rooted |= own.is_rooted;
        let mut parentheses = 0;
        while let Expr::Nested(inner) = expr {
            (expr, parentheses) = (inner, parentheses + 1);
        }
        let is_name = matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
        let is_leaf = match value.kind() {
            RexKind::Column(_) => is_name || matches!(expr, Expr::Function(_)),
            kind => matches!((kind, expr), (RexKind::Param(_), Expr::Value(_))),
        };
        // An alias stands for an expression that is written elsewhere.
        let found = self.tokens(expr, own.tokens).filter(|_| is_leaf || !(own.is_lost || is_name));
        match found.clone() {
            Some((tokens, _)) if is_leaf => {
                self.leaves.truncate(own.leaves);
                self.leaves.push((tokens, value.clone()));
            }
            Some((tokens, Some(form)))
                if self.leaves.len() - own.leaves <= MOST_LEAVES && !value.is_untyped() =>
            {
                let leaves = self.leaves[own.leaves..].to_vec();
                self.spellings.push(Spelling {
                    value: value.clone(),
                    tokens,
                    leaves,
                    form,
                    is_rooted: own.is_rooted,
                });
            }
            _ => {}
        }
        self.last = found.and_then(|(tokens, _)| {
            Some(tokens.start.checked_sub(parentheses)?..tokens.end + parentheses)
        });
        match (&self.last, &mut self.operands.tokens) {
            (None, _) => self.operands.is_lost = true,
            (Some(new), Some(all)) => *all = all.start.min(new.start)..all.end.max(new.end),
            (new, all) => all.clone_from(new),
        }
    }

    /// The tokens of an expression, from those of its operands, and its form if it is worth keeping.
    fn tokens(&self, expr: &Expr, operands: Option<Tokens>) -> Option<(Tokens, Option<Form>)> {
        let (text, closed) = (&self.text, Some(Form::Closed));
        let between = |first, last| Some(text.within(first)?.start..text.within(last)?.end);
        Some(match expr {
            Expr::Identifier(name) => (text.within(name.span)?, None),
            Expr::CompoundIdentifier(parts) => {
                (between(parts.first()?.span, parts.last()?.span)?, None)
            }
            Expr::Value(value) => (text.within(value.span)?, None),
            Expr::Function(call) => (self.call(call)?, closed),
            Expr::Case { case_token, end_token, .. } => {
                (between(case_token.0.span, end_token.0.span)?, closed)
            }
            Expr::Cast { kind: ast::CastKind::DoubleColon, data_type, .. } => {
                let Tokens { start, end } = operands?;
                (start..self.after(end + 1, data_type).filter(|_| text.is(end, "::"))?, closed)
            }
            Expr::TypedString(ast::TypedString { data_type, value, .. }) => {
                let Tokens { start, end } = text.within(value.span)?;
                (
                    (start.saturating_sub(8)..start)
                        .find(|at| self.after(*at, data_type) == Some(start))?
                        ..end,
                    closed,
                )
            }
            Expr::Interval(ast::Interval {
                leading_field,
                leading_precision: None,
                last_field: None,
                fractional_seconds_precision: None,
                ..
            }) => {
                let Tokens { start, end } = operands?;
                let first = start.checked_sub(1).filter(|at| text.is(*at, "INTERVAL"))?;
                (first..end + usize::from(leading_field.is_some()), closed)
            }
            Expr::Cast { .. }
            | Expr::Extract { .. }
            | Expr::Substring { .. }
            | Expr::Trim { .. }
            | Expr::Position { .. }
            | Expr::Ceil { .. }
            | Expr::Floor { .. }
            | Expr::Overlay { .. } => {
                let Tokens { start, end } = operands?;
                (
                    (0..start).rfind(|at| text.is(*at, "("))?.checked_sub(1)?
                        ..text.close(end, 1)?,
                    closed,
                )
            }
            Expr::UnaryOp { expr: operand, .. } => {
                let Tokens { start, end } =
                    operands.or_else(|| Some(self.tokens(operand, None)?.0))?;
                (start.checked_sub(1)?..end, None)
            }
            Expr::BinaryOp { op, .. } => {
                use Binary::*;
                let form = match op {
                    And | Or => None,
                    Multiply | Divide | Modulo => Some(Form::Product),
                    Plus | Minus => Some(Form::Sum),
                    Eq | NotEq | Lt | LtEq | Gt | GtEq => Some(Form::Comparison),
                    _ => Some(Form::Loose),
                };
                (operands?, form)
            }
            Expr::Like { any: false, .. } | Expr::ILike { any: false, .. } => {
                (operands?, Some(Form::Comparison))
            }
            Expr::Between { .. } | Expr::IsDistinctFrom(..) | Expr::IsNotDistinctFrom(..) => {
                (operands?, None)
            }
            Expr::IsNull(_) | Expr::IsNotNull(_) => {
                let Tokens { start, end } = operands?;
                (
                    start
                        ..(end..end + 3).find(|at| text.is(end, "IS") && text.is(*at, "NULL"))? + 1,
                    None,
                )
            }
            Expr::In { target: ast::InTarget::List(list), .. } if !list.is_empty() => {
                let Tokens { start, end } = operands?;
                (start..text.close(end, 1)?, None)
            }
            _ => return None,
        })
    }

    /// A call with all its clauses.
    fn call(&self, call: &ast::Function) -> Option<Tokens> {
        let text = &self.text;
        let [first, last] = [call.name.0.first(), call.name.0.last()]
            .map(|part| text.within(part?.as_ident()?.span));
        let mut end = last?.end;
        if !matches!(call.args, ast::FunctionArguments::None) {
            end = text.close(end, 0)?;
        }
        let clauses = [
            (!call.within_group.is_empty(), 2),
            (call.filter.is_some(), 1),
            (call.over.is_some(), 1),
        ];
        for (_, words) in clauses.into_iter().filter(|(is_present, _)| *is_present) {
            end = text.close(end + words, 0)?;
        }
        call.null_treatment.is_none().then_some(first?.start..end)
    }

    /// The position after the tokens from `start` on that spell this, whatever their case and spacing.
    fn after(&self, start: usize, syntax: &impl Display) -> Option<usize> {
        let spelled = syntax.to_string();
        let (mut rest, mut at) = (spelled.as_str(), start);
        while !rest.is_empty() {
            let token = self.text.token(at);
            let (head, tail) = rest.split_at_checked(token.len()).filter(|_| !token.is_empty())?;
            (rest, at) = (head.eq_ignore_ascii_case(token).then_some(tail)?.trim_start(), at + 1);
        }
        Some(at)
    }
}
