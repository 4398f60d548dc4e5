//! Row expressions: one arm for each kind of syntax.

use sqlparser::ast::{self, BinaryOperator as Binary, Expr, UnaryOperator as Unary};

use super::Binder;
use super::opaque::Template;
use crate::Result;
use crate::plan::{DataType, Func, Op, Rex, Value};
use crate::sql::Dialect;
use crate::sql::names::{cover, invalid, unsupported};

/// The expression within any parentheses.
pub(super) fn unnested(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

/// Where an expression stands, looking through AND, OR and NOT.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// In WHERE or HAVING.
    Filter,
    Value,
    /// In a value, under an odd number of NOTs.
    NegatedValue,
}

impl<'a> Binder<'a> {
    pub(super) fn expr(&mut self, expr: &'a Expr) -> Result<Rex> {
        self.nested(|binder| binder.operator(unnested(expr)))
    }

    pub(super) fn exprs(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Rex>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn condition(&mut self, expr: &'a Expr) -> Result<Rex> {
        let value = self.expr(expr)?;
        self.truth(value)
    }

    /// The common operators. The others are kept apart, so that deep nesting has small frames.
    fn operator(&mut self, expr: &'a Expr) -> Result<Rex> {
        let place = std::mem::replace(&mut self.place, Place::Value);
        match expr {
            Expr::UnaryOp { op: Unary::Not | Unary::BangNot, expr } => {
                self.place = match place {
                    Place::Filter => Place::Filter,
                    Place::Value => Place::NegatedValue,
                    Place::NegatedValue => Place::Value,
                };
                self.condition(expr).map(not)
            }
            Expr::Identifier(name) => self.identifier(name),
            Expr::CompoundIdentifier(parts) => self.name(parts),
            Expr::Value(value) => self.literal(value),
            Expr::BinaryOp { op: op @ (Binary::And | Binary::Or), .. } => {
                self.connective(expr, op, place)
            }
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            Expr::UnaryOp { op, expr } => self.unary(*op, expr),
            Expr::Function(function) => self.function_call(function),
            Expr::Subquery(query) => self.scalar_subquery(query),
            Expr::Case { case_token, end_token, operand, conditions, else_result } => {
                let start = self.reach(case_token.0.span);
                let case = self.case(operand.as_deref(), conditions, else_result.as_deref())?;
                Ok(case.with_origin(cover(start, self.reach(end_token.0.span))))
            }
            Expr::Cast { kind, expr, data_type, format } => {
                let value = self.expr(expr)?;
                self.refuse([(format.is_some(), "FORMAT in a cast")])?;
                self.cast(
                    value,
                    data_type,
                    matches!(kind, ast::CastKind::TryCast | ast::CastKind::SafeCast),
                )
            }
            _ => self.predicate(expr, place).transpose().unwrap_or_else(|| self.special_form(expr)),
        }
    }

    fn special_form(&mut self, expr: &'a Expr) -> Result<Rex> {
        match expr {
            Expr::TypedString(ast::TypedString { data_type, value, uses_odbc_syntax: _ }) => {
                let value = self.literal(value)?;
                self.cast(value, data_type, false)
            }
            Expr::Interval(interval) => self.interval(interval),
            Expr::Extract { field, syntax: _, expr } => {
                let value = self.expr(expr)?;
                self.extract(field.to_string().trim_matches('\''), value)
            }
            Expr::Ceil { expr: value, field } | Expr::Floor { expr: value, field } => {
                let name = if matches!(expr, Expr::Ceil { .. }) { "ceil" } else { "floor" };
                let value = self.expr(value)?;
                self.rounded_to(name, value, field)
            }
            Expr::Position { expr, r#in } => {
                let args = self.exprs([&**r#in, expr])?;
                self.string_function(Func::Position, args)
            }
            Expr::Substring { expr, substring_from, substring_for, special: _, shorthand: _ } => {
                let mut args = vec![self.expr(expr)?];
                args.push(self.expr_or(substring_from.as_deref(), || integer(1))?);
                args.extend(self.exprs(substring_for.as_deref())?);
                self.substring(args)
            }
            Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
                let mut args = self.exprs(
                    [&**expr]
                        .into_iter()
                        .chain(trim_what.as_deref())
                        .chain(trim_characters.iter().flatten()),
                )?;
                // With a comma, Spark takes the characters first.
                if self.dialect == Dialect::Spark && trim_characters.is_some() {
                    args.reverse();
                }
                let func = match trim_where {
                    Some(ast::TrimWhereField::Leading) => Func::LTrim,
                    Some(ast::TrimWhereField::Trailing) => Func::RTrim,
                    Some(ast::TrimWhereField::Both) | None => Func::Trim,
                };
                self.trim(func, args)
            }
            Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                let args = self.exprs(
                    [&**expr, overlay_what, overlay_from].into_iter().chain(overlay_for.as_deref()),
                )?;
                let syntax = match overlay_for {
                    Some(_) => "OVERLAY({} PLACING {} FROM {} FOR {})",
                    None => "OVERLAY({} PLACING {} FROM {})",
                };
                Ok(self.opaque(syntax, args, DataType::Unknown))
            }
            Expr::AtTimeZone { timestamp, time_zone } => {
                let args = self.exprs([&**timestamp, time_zone])?;
                let ty = match args[0].ty() {
                    DataType::Timestamp => DataType::timestamp_tz(),
                    ty if ty == DataType::timestamp_tz() => DataType::Timestamp,
                    _ => DataType::Unknown,
                };
                Ok(self.opaque("{} AT TIME ZONE {}", args, ty))
            }
            Expr::Collate { expr, collation } => {
                let value = self.expr(expr)?;
                self.collate(value, collation)
            }
            Expr::Tuple(fields) => {
                let fields = self.exprs(fields)?;
                self.call(Op::Func(Func::Row), fields)
            }
            Expr::Array(ast::Array { elem, named }) => {
                let elements = self.exprs(elem)?;
                let open = if *named { "ARRAY[" } else { "[" };
                Template::default()
                    .text(open)
                    .list(elements)
                    .text("]")
                    .finish(self, DataType::Unknown)
            }
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Expr::Lambda(_) => Err(unsupported("lambda functions", self.here)),
            Expr::OuterJoin(_) => Err(unsupported("(+); write LEFT JOIN", self.here)),
            Expr::Wildcard(star) | Expr::QualifiedWildcard(_, star) => {
                Err(unsupported("`*` within an expression", self.reach(star.0.span)))
            }
            Expr::GroupingSets(_) | Expr::Cube(_) | Expr::Rollup(_) => {
                Err(invalid("grouping sets belong in GROUP BY", self.here))
            }
            Expr::Struct { values, fields } if fields.is_empty() => self.named_struct(values),
            Expr::Dictionary(fields) => {
                let mut call = Template::default().text("struct_pack(");
                for (at, ast::DictionaryField { key, value }) in fields.iter().enumerate() {
                    let key = ast::Ident::with_quote('"', &key.value);
                    call = call.text(if at == 0 { "" } else { ", " }).quoted(&key, self.here)?;
                    call = call.text(" := ").operand(self.expr(value)?);
                }
                call.text(")").finish(self, DataType::Unknown)
            }
            _ => Err(unsupported("the kind of expression that comes after this", self.here)),
        }
    }

    pub(super) fn collate(&self, value: Rex, collation: &ast::ObjectName) -> Result<Rex> {
        let ty = self.dialect.collated(value.ty(), collation);
        if ty == value.ty() && ty.is_string() {
            return Ok(value);
        }
        let ty = if ty == value.ty() { DataType::Unknown } else { ty };
        Template::of(value).text(" COLLATE ").quoted(collation, self.here)?.finish(self, ty)
    }

    pub(super) fn expr_or(
        &mut self,
        expr: Option<&'a Expr>,
        default: impl FnOnce() -> Rex,
    ) -> Result<Rex> {
        expr.map_or_else(|| Ok(default()), |expr| self.expr(expr))
    }

    /// A column or, failing that, a function that needs no parentheses.
    fn identifier(&mut self, name: &ast::Ident) -> Result<Rex> {
        self.name(std::slice::from_ref(name)).or_else(|error| {
            let is_function = [
                "current_user",
                "session_user",
                "current_schema",
                "current_role",
                "current_catalog",
            ]
            .iter()
            .any(|known| name.quote_style.is_none() && known.eq_ignore_ascii_case(&name.value));
            if is_function { self.niladic(&name.value) } else { Err(error) }
        })
    }

    /// AND or OR. The parser nests a run of them to the left; here it becomes one call.
    fn connective(&mut self, mut expr: &'a Expr, kind: &Binary, place: Place) -> Result<Rex> {
        let mut operands = Vec::new();
        while let Expr::BinaryOp { left, op, right } = expr
            && op == kind
        {
            operands.push(&**right);
            expr = left;
        }
        operands.push(expr);
        let operands = operands
            .into_iter()
            .rev()
            .map(|operand| {
                self.place = place;
                self.condition(operand)
            })
            .collect::<Result<_>>()?;
        Ok(logic(if *kind == Binary::And { Op::And } else { Op::Or }, operands))
    }

    fn binary(&mut self, left: &'a Expr, op: &Binary, right: &'a Expr) -> Result<Rex> {
        if let Some(op) = self.comparison(op) {
            return self.compare(op, left, right);
        }
        let args = vec![self.expr(left)?, self.expr(right)?];
        match op {
            Binary::Plus => self.arithmetic(Op::Add, args),
            Binary::Minus => self.arithmetic(Op::Subtract, args),
            Binary::Multiply => self.arithmetic(Op::Multiply, args),
            Binary::Modulo => self.arithmetic(Op::Modulo, args),
            Binary::Divide => self.divide(args),
            Binary::DuckIntegerDivide => self.divide_whole(args),
            Binary::StringConcat => self.concat(args),
            Binary::PGExp | Binary::BitwiseXor if self.dialect != Dialect::Spark => {
                self.math(Func::Power, args)
            }
            Binary::PGStartsWith => self.string_function(Func::StartsWith, args),
            Binary::PGLikeMatch => self.like(Op::Like, args),
            Binary::PGILikeMatch => self.like(Op::Func(Func::ILike), args),
            Binary::PGNotLikeMatch => self.like(Op::Like, args).map(not),
            Binary::PGNotILikeMatch => self.like(Op::Func(Func::ILike), args).map(not),
            other => self.opaque_infix(other, args),
        }
    }

    fn unary(&mut self, op: Unary, operand: &'a Expr) -> Result<Rex> {
        match (op, operand) {
            (
                Unary::Minus,
                Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(text, long), span }),
            ) => {
                self.reach(*span);
                self.number(&format!("-{text}"), *long)
            }
            (Unary::Minus | Unary::Plus, _) => {
                let value = self.expr(operand)?;
                self.signed(op == Unary::Minus, value)
            }
            (Unary::BitwiseNot | Unary::PGAbs | Unary::PGSquareRoot | Unary::PGCubeRoot, _) => {
                let value = self.expr(operand)?;
                Ok(self.opaque(&format!("{op} {{}}"), vec![value], DataType::Unknown))
            }
            _ => {
                self.expr(operand)?;
                Err(unsupported(format!("the operator {op}"), self.here))
            }
        }
    }

    fn case(
        &mut self,
        operand: Option<&'a Expr>,
        branches: &'a [ast::CaseWhen],
        otherwise: Option<&'a Expr>,
    ) -> Result<Rex> {
        let operand = operand.map(|operand| self.expr(operand)).transpose()?;
        let mut args = Vec::with_capacity(2 * branches.len() + 1);
        for ast::CaseWhen { condition, result } in branches {
            args.push(match &operand {
                None => self.condition(condition)?,
                Some(operand) if operand.is_volatile() => self.expr(condition)?,
                Some(operand) => {
                    let pair = vec![self.reuse(operand)?, self.expr(condition)?];
                    self.call(Op::Eq, pair)?
                }
            });
            args.push(self.expr(result)?);
        }
        args.push(self.expr_or(otherwise, null)?);
        match operand.filter(Rex::is_volatile) {
            Some(operand) => Template::case(Some(operand), args).finish(self, DataType::Unknown),
            None => self.call(Op::Case, args),
        }
    }
}

/// AND or OR of conditions, of which there is at least one.
pub(super) fn logic(op: Op, mut operands: Vec<Rex>) -> Rex {
    if operands.len() == 1 {
        return operands.swap_remove(0);
    }
    let origin = super::convert::extent(&operands);
    Rex::call(op, operands, DataType::Boolean).with_origin(origin)
}

pub(super) fn not(condition: Rex) -> Rex {
    test(Op::Not, condition)
}

/// A test of one operand that already has the right type.
pub(super) fn test(op: Op, operand: Rex) -> Rex {
    let origin = operand.origin();
    Rex::call(op, vec![operand], DataType::Boolean).with_origin(origin)
}

pub(super) fn null() -> Rex {
    Rex::literal(Value::Null, DataType::Null)
}

pub(super) fn integer(value: i32) -> Rex {
    Rex::literal(Value::integer(value.into()), DataType::Integer)
}

pub(super) fn string(text: &str) -> Rex {
    Rex::literal(Value::String(text.into()), DataType::TEXT)
}

/// The value of an integer literal.
pub(super) fn as_integer(expr: &Rex) -> Option<i64> {
    expr.as_literal().filter(|_| expr.ty().is_integer())?.as_integer()
}

/// The value of a string literal.
pub(super) fn as_string(expr: &Rex) -> Option<&str> {
    match expr.as_literal()? {
        Value::String(text) => Some(text),
        _ => None,
    }
}
