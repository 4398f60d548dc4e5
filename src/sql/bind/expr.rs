//! Row expressions: one arm for each kind of syntax.

use sqlparser::ast::{self, BinaryOperator as Binary, Expr, UnaryOperator as Unary};

use super::predicate::comparison;
use super::typer::{Template, integer, logic, negate_if, not, null};
use super::{Binder, row};
use crate::Result;
use crate::plan::{DataType, Func, Op, Rex, RexKind};
use crate::sql::dialect::spec::Precedence;
use crate::sql::names::{cover, invalid, unnested, unsupported};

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
        let outer = self.speller.enter();
        let value = self.nested(|binder| binder.operator(unnested(expr)))?;
        if self.findings.is_respelled.take() {
            self.speller.root();
        }
        self.speller.leave(outer, expr, &value);
        Ok(value)
    }

    pub(super) fn exprs(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<Rex>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn condition(&mut self, expr: &'a Expr) -> Result<Rex> {
        let value = self.expr(expr)?;
        self.typer().truth(value)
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
                self.typer().cast(
                    value,
                    data_type,
                    matches!(kind, ast::CastKind::TryCast | ast::CastKind::SafeCast),
                )
            }
            _ => self.predicate(expr, place).transpose().unwrap_or_else(|| self.special_form(expr)),
        }
    }

    fn literal(&mut self, literal: &ast::ValueWithSpan) -> Result<Rex> {
        self.reach(literal.span);
        let value = self.typer().literal(&literal.value)?;
        if matches!(value.kind(), RexKind::Param(_)) {
            self.lambdas.note(literal.span, &value);
            if self.opens_parameters {
                return Ok(value.of_any_type());
            }
        }
        Ok(value)
    }

    fn special_form(&mut self, expr: &'a Expr) -> Result<Rex> {
        match expr {
            // Unlike a cast, it implies no length.
            Expr::TypedString(ast::TypedString {
                data_type:
                    ast::DataType::Char(None)
                    | ast::DataType::Character(None)
                    | ast::DataType::Bit(None),
                ..
            }) => Ok(Template::default()
                .quoted(expr, self.here)?
                .finish(self.typer(), DataType::Unknown)),
            Expr::TypedString(ast::TypedString { data_type, value, uses_odbc_syntax: _ }) => {
                let value = self.literal(value)?;
                self.typer().cast(value, data_type, false)
            }
            Expr::Interval(interval) => {
                let value = self.expr(&interval.value)?;
                self.typer().interval(interval, value)
            }
            Expr::Extract { field, syntax: _, expr } => {
                let value = self.expr(expr)?;
                self.typer().extract(field.to_string().trim_matches('\''), value)
            }
            Expr::Ceil { expr: value, field } | Expr::Floor { expr: value, field } => {
                let func = if matches!(expr, Expr::Ceil { .. }) { Func::Ceil } else { Func::Floor };
                let value = self.expr(value)?;
                self.typer().rounded_to(func, value, field)
            }
            Expr::Position { expr, r#in } => {
                let args = self.exprs([&**r#in, expr])?;
                self.typer().function(Func::Position, args)
            }
            Expr::Substring { expr, substring_from, substring_for, special: _, shorthand } => {
                let mut args = vec![self.expr(expr)?];
                args.push(self.expr_or(substring_from.as_deref(), || integer(1))?);
                args.extend(self.exprs(substring_for.as_deref())?);
                self.typer().builtin(if *shorthand { "substr" } else { "substring" }, args)
            }
            Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
                let mut args = self.exprs(
                    [&**expr]
                        .into_iter()
                        .chain(trim_what.as_deref())
                        .chain(trim_characters.iter().flatten()),
                )?;
                if trim_characters.is_some() && self.dialect.spec().engine.is_none() {
                    self.dispute("TRIM with a comma");
                }
                if self.dialect.spec().functions.trims_characters_first && trim_characters.is_some()
                {
                    args.reverse();
                }
                let func = match trim_where {
                    Some(ast::TrimWhereField::Leading) => Func::LTrim,
                    Some(ast::TrimWhereField::Trailing) => Func::RTrim,
                    Some(ast::TrimWhereField::Both) | None => Func::Trim,
                };
                self.typer().function(func, args)
            }
            Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                let args = self.exprs(
                    [&**expr, overlay_what, overlay_from].into_iter().chain(overlay_for.as_deref()),
                )?;
                let syntax = match overlay_for {
                    Some(_) => "OVERLAY({} PLACING {} FROM {} FOR {})",
                    None => "OVERLAY({} PLACING {} FROM {})",
                };
                Ok(self.typer().opaque(syntax, args, DataType::Unknown))
            }
            Expr::AtTimeZone { timestamp, time_zone } => {
                let args = self.exprs([&**timestamp, time_zone])?;
                let ty = match args[0].ty() {
                    _ if self.dialect.spec().engine.is_none() => DataType::Unknown,
                    DataType::Timestamp => DataType::timestamp_tz(),
                    ty if ty == DataType::timestamp_tz() => DataType::Timestamp,
                    _ => DataType::Unknown,
                };
                Ok(self.typer().opaque("{} AT TIME ZONE {}", args, ty))
            }
            Expr::Collate { expr, collation } => {
                let value = self.expr(expr)?;
                self.typer().collate(value, collation)
            }
            Expr::Tuple(fields) if self.dialect.spec().meaning.tuples_have_names => {
                self.named_struct(fields)
            }
            Expr::Tuple(fields) => {
                let fields = self.exprs(fields)?;
                if fields.len() == 1 {
                    return Ok(self.typer().opaque("({},)", fields, DataType::Unknown));
                }
                self.typer().call(Op::Func(Func::Row), fields)
            }
            Expr::Array(array) => self.array(array),
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Expr::IsNormalized { expr, form, negated } => {
                let form = form.map(|form| format!("{form} ")).unwrap_or_default();
                let (value, syntax) = (self.expr(expr)?, format!("{{}} IS {form}NORMALIZED"));
                Ok(negate_if(
                    *negated,
                    self.typer().opaque(&syntax, vec![value], DataType::Boolean),
                ))
            }
            Expr::Lambda(_) => Err(unsupported("a lambda that is no argument", self.here)),
            Expr::OuterJoin(_) => Err(unsupported("(+); write LEFT JOIN", self.here)),
            Expr::QualifiedWildcard(table, _) => {
                // In a list, it stands for all its columns.
                self.findings.lose_columns();
                row::of_star(self, table)
            }
            Expr::Wildcard(star) => {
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
                Ok(call.text(")").finish(self.typer(), DataType::Unknown))
            }
            _ => Err(unsupported("the kind of expression that comes after this", self.here)),
        }
    }

    fn expr_or(&mut self, expr: Option<&'a Expr>, default: impl FnOnce() -> Rex) -> Result<Rex> {
        expr.map_or_else(|| Ok(default()), |expr| self.expr(expr))
    }

    /// A column or, failing that, a function that needs no parentheses.
    fn identifier(&mut self, name: &ast::Ident) -> Result<Rex> {
        let parts = std::slice::from_ref(name);
        let is_function =
            ["current_user", "session_user", "current_schema", "current_role", "current_catalog"]
                .iter()
                .any(|known| name.quote_style.is_none() && known.eq_ignore_ascii_case(&name.value));
        if is_function && !matches!(self.resolve(parts, self.here), Ok(Some(_))) {
            self.reach(name.span);
            return Ok(self.typer().niladic(&name.value));
        }
        self.name(parts)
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
        if let Some(op) = comparison(op, self.dialect) {
            return self.compare(op, left, right);
        }
        let precedence = self.dialect.spec().syntax.precedence;
        let is_arithmetic = |op: &Binary| {
            matches!(
                op,
                Binary::Plus | Binary::Minus | Binary::Multiply | Binary::Divide | Binary::Modulo
            )
        };
        let is_mixed = |operand: &Expr| matches!(operand, Expr::BinaryOp { op: other, .. } if other != op && !(is_arithmetic(op) && is_arithmetic(other)));
        if precedence == Precedence::Unknown && (is_mixed(left) || is_mixed(right)) {
            self.dispute("the precedence of operators");
        }
        // The schema may define the operator.
        let may_be_own = self.dialect.spec().syntax.friendly_forms || !is_arithmetic(op);
        if may_be_own && self.catalog.function(&[&op.to_string()]).is_some() {
            self.findings.pass_whole();
        }
        let args = vec![self.expr(left)?, self.expr(right)?];
        match op {
            Binary::Plus => self.typer().call(Op::Add, args),
            Binary::Minus => self.typer().call(Op::Subtract, args),
            Binary::Multiply => self.typer().call(Op::Multiply, args),
            Binary::Modulo => self.typer().call(Op::Modulo, args),
            Binary::Divide => self.typer().call(Op::Divide, args),
            Binary::DuckIntegerDivide => self.typer().divide_whole(args),
            Binary::StringConcat => self.typer().concat(args),
            Binary::PGExp | Binary::BitwiseXor
                if !matches!(precedence, Precedence::LikeC | Precedence::Unknown) =>
            {
                self.typer().function(Func::Power, args)
            }
            Binary::PGStartsWith => self.typer().function(Func::StartsWith, args),
            Binary::PGLikeMatch => self.typer().like(Op::Like, args),
            Binary::PGILikeMatch => self.typer().like(Op::Func(Func::ILike), args),
            Binary::PGNotLikeMatch => self.typer().like(Op::Like, args).map(not),
            Binary::PGNotILikeMatch => self.typer().like(Op::Func(Func::ILike), args).map(not),
            other => self.typer().opaque_infix(other, args),
        }
    }

    fn unary(&mut self, op: Unary, operand: &'a Expr) -> Result<Rex> {
        match (op, operand) {
            (
                Unary::Minus,
                Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(text, long), span }),
            ) => {
                self.reach(*span);
                self.typer().number(&format!("-{text}"), *long)
            }
            (Unary::Minus | Unary::Plus, _) => {
                let value = self.expr(operand)?;
                self.typer().signed(op == Unary::Minus, value)
            }
            (Unary::BitwiseNot | Unary::PGAbs | Unary::PGSquareRoot | Unary::PGCubeRoot, _) => {
                let value = self.expr(operand)?;
                Ok(self.typer().opaque(&format!("{op} {{}}"), vec![value], DataType::Unknown))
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
                    let pair = vec![self.findings.reuse(operand)?, self.expr(condition)?];
                    self.typer().call(Op::Eq, pair)?
                }
            });
            args.push(self.expr(result)?);
        }
        args.push(self.expr_or(otherwise, null)?);
        match operand.filter(Rex::is_volatile) {
            Some(operand) => {
                Ok(Template::case(Some(operand), args).finish(self.typer(), DataType::Unknown))
            }
            None => self.typer().call(Op::Case, args),
        }
    }
}
