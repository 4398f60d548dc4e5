//! Row expressions as text: columns, parameters, subqueries, and the parentheses between them.

use super::Writer;
use super::fragment::{Binding, Draft, Expr, Traits};
use super::passed::{elements_of, push_array};
use super::source::unnamed;
use super::text::push_block;
use super::usage::{own_traits, too_large};
use crate::plan::{DataType, ExprId, Func, Op, Rel, RelKind, Rex, RexKind, SubqueryKind};
use crate::sql::dialect::spec::{Constants, Feature};
use crate::sql::dialect::typing::Spelling;
use crate::tree::{TreeNode, grow};
use crate::{Error, Result};

/// The longest expression, in bytes. Some spellings repeat an operand, which nesting multiplies.
const MAX_LENGTH: usize = 256 << 20;

/// PostgreSQL's functions of one operand of any type.
const POLYMORPHIC: &[&str] =
    &["any_value", "array_agg", "json_agg", "jsonb_agg", "to_json", "to_jsonb"];

impl Writer {
    /// The expression that `body` writes.
    pub(super) fn draft(
        &mut self,
        body: impl FnOnce(&mut Self, &mut Draft) -> Result<Binding>,
    ) -> Result<Expr> {
        let mut out = Draft { text: String::with_capacity(96), traits: Traits::NONE };
        let binding = body(self, &mut out)?;
        Ok(Expr { text: out.text.into(), binding, traits: out.traits })
    }

    pub(super) fn expr(&mut self, rex: &Rex) -> Result<Expr> {
        match rex.kind() {
            RexKind::Column(column) => self.column(column.id, rex),
            _ => self.draft(|writer, out| writer.push_rex(out, rex)),
        }
    }

    /// An expression for a column of the given type.
    pub(super) fn expr_as(&mut self, rex: &Rex, ty: DataType) -> Result<Expr> {
        if rex.ty() == ty
            || ty == DataType::Unknown
            || rex.ty().finite() == ty.finite()
            || (ty.is_string() && rex.ty().is_string())
        {
            self.expr(rex)
        } else {
            self.expr(&rex.clone().cast_to(ty))
        }
    }

    /// An expression of which only the value matters.
    pub(super) fn untyped(&mut self, rex: &Rex) -> Result<Expr> {
        self.draft(|writer, out| writer.push_untyped(out, rex, Binding::Or).map(|()| Binding::Or))
    }

    fn column(&mut self, id: ExprId, rex: &Rex) -> Result<Expr> {
        let local = self.scopes.last().and_then(|scope| scope.get(&id)).cloned();
        local
            .or_else(|| self.outer_column(id))
            .ok_or_else(|| Error::Invalid(format!("no input has the column `{rex}`"), rex.origin()))
    }

    /// A column of an enclosing query.
    pub(super) fn outer_column(&mut self, id: ExprId) -> Option<Expr> {
        let column = self.scopes.iter().rev().find_map(|scope| scope.get(&id))?;
        self.names.correlate(&column.text);
        let varies = Traits::OUTER.when(!column.is_constant());
        let traits = column.traits.only(Traits::FAILS | Traits::PARAMETER) | varies;
        Some(Expr { traits, ..column.clone() })
    }

    /// Appends an operand of an operator that needs it to bind at least so tightly.
    pub(super) fn push_operand(
        &mut self,
        out: &mut Draft,
        rex: &Rex,
        least: Binding,
    ) -> Result<()> {
        let start = out.text.len();
        let binding = self.push_rex(out, rex)?;
        out.enclose(start, binding, least);
        Ok(())
    }

    /// Like [`push_operand`](Self::push_operand), where a literal's type makes no difference.
    pub(super) fn push_untyped(
        &mut self,
        out: &mut Draft,
        rex: &Rex,
        least: Binding,
    ) -> Result<()> {
        let value = rex.as_literal().filter(|_| self.target.spec.typing.is_none());
        let Some(value) = value else { return self.push_operand(out, rex, least) };
        let start = out.text.len();
        let (binding, _) = self.target.push_value(out, value, rex)?;
        out.enclose(start, binding, least);
        Ok(())
    }

    /// Appends expressions with commas between them.
    pub(super) fn push_operands(&mut self, out: &mut Draft, operands: &[Rex]) -> Result<()> {
        for (index, operand) in operands.iter().enumerate() {
            out.push(if index == 0 { "" } else { ", " });
            self.push_rex(out, operand)?;
        }
        Ok(())
    }

    /// Appends the operands of the aggregate or pass-through function `name`.
    pub(super) fn push_arguments(
        &mut self,
        out: &mut Draft,
        name: &str,
        args: &[Rex],
    ) -> Result<()> {
        match args {
            [arg] if POLYMORPHIC.iter().any(|it| name.eq_ignore_ascii_case(it)) => {
                self.push_any_type(out, arg)
            }
            _ => args.iter().enumerate().try_for_each(|(index, arg)| {
                out.push(if index == 0 { "" } else { ", " });
                self.push_foreign(out, arg, Binding::Or)
            }),
        }
    }

    /// Appends an operand that may have any type, so that PostgreSQL cannot infer a quoted string's.
    pub(super) fn push_any_type(&mut self, out: &mut Draft, arg: &Rex) -> Result<()> {
        let start = out.text.len();
        let binding = self.push_rex(out, arg)?;
        self.target.type_quoted(out, (start, binding), arg).map(drop)
    }

    /// Appends an operand of a pass-through call, where only the user's own quoted strings may take
    /// their type from the function.
    pub(super) fn push_foreign(
        &mut self,
        out: &mut Draft,
        arg: &Rex,
        least: Binding,
    ) -> Result<()> {
        let start = out.text.len();
        let mut binding = self.push_rex(out, arg)?;
        if !arg.is_untyped() {
            binding = self.target.type_quoted(out, (start, binding), arg)?;
        }
        // Some engines fit an integer constant to what it meets.
        let is_inlined = arg.as_column().is_some() && self.as_written(arg).as_literal().is_some();
        if is_inlined && self.target.spec.conversions.constants != Constants::Strings {
            binding = self.target.cast_from(out, start, arg.ty(), arg.origin())?;
        }
        out.enclose(start, binding, least);
        Ok(())
    }

    pub(super) fn push_rex(&mut self, out: &mut Draft, rex: &Rex) -> Result<Binding> {
        if out.text.len() > MAX_LENGTH {
            return Err(too_large(rex.origin()));
        }
        if self.target.spec.typing.is_none_or(|own| own.keeps_words(rex))
            && let Some(binding) = self.push_as_spelled(out, rex)?
        {
            return Ok(binding);
        }
        out.traits = out.traits | own_traits(rex);
        match self.target.spec.typing.and_then(|own| own.spelling(rex)) {
            Some(Spelling::Text(text)) => {
                out.push(&text);
                return Ok(if text.starts_with('-') { Binding::Sign } else { Binding::Atom });
            }
            Some(Spelling::Template(template)) => {
                return grow(|| self.push_template(out, &template, rex.operands()));
            }
            Some(Spelling::As(other)) => return grow(|| self.push_rex(out, &other)),
            Some(Spelling::Lacking) => {
                return Err(self.target.unsupported(format_args!("`{rex}`"), rex.origin()));
            }
            None => {}
        }
        match rex.kind() {
            RexKind::Literal(value) => self.target.push_literal(out, value, rex),
            RexKind::Column(column) => {
                let column = self.column(column.id, rex)?;
                out.push(&column.text);
                out.traits =
                    out.traits | column.traits.without(Traits::FIELD | Traits::COMPUTED_ONCE);
                Ok(column.binding)
            }
            RexKind::Param(name) => self.push_param(out, name, rex),
            RexKind::Call(op, args) => grow(|| self.push_call(out, *op, args, rex)),
            RexKind::Subquery(kind, operands, plan) => grow(|| match elements_of(plan) {
                Some(elements) if *kind == SubqueryKind::Scalar => push_array(self, out, &elements),
                _ => self.push_subquery(out, *kind, operands, plan, false),
            }),
        }
    }

    /// Appends a subquery, or its negation if it is a condition and `negated`.
    pub(super) fn push_subquery(
        &mut self,
        out: &mut Draft,
        kind: SubqueryKind,
        operands: &[Rex],
        plan: &Rel,
        negated: bool,
    ) -> Result<Binding> {
        let is_local = |id| self.scopes.last().is_some_and(|scope| scope.contains_key(&id));
        let outer = plan.free_attributes().iter().any(|column| !is_local(column.id));
        out.traits = out.traits | Traits::SUBQUERY | Traits::LOCAL | Traits::OUTER.when(outer);
        out.traits = out.traits | self.usage.traits_of(plan)?;
        let binding = match kind {
            SubqueryKind::Scalar => Binding::Atom,
            SubqueryKind::Exists => {
                let select = self.subplan(plan, |writer| {
                    let mut select = writer.select(plan)?;
                    if writer.keeps_outer_column(&select)
                        || writer.offers(&select, Traits::VOLATILE)
                    {
                        writer.nest(&mut select, plan);
                    }
                    Ok(select)
                })?;
                out.push(if negated { "NOT " } else { "" });
                self.push_exists(&mut out.text, select);
                return Ok(if negated { Binding::Not } else { Binding::Comparison });
            }
            SubqueryKind::Any(op)
                if (op != Op::Eq && !self.target.has(Feature::Quantifiers))
                    || (op == Op::Eq
                        && !self.target.spec.meaning.in_is_standard
                        && !self.tested.remove(&plan.address())) =>
            {
                let any = super::lacking::any_by_exists(op, operands, plan, negated).ok_or_else(
                    || self.target.unsupported("a volatile ANY or ALL", plan.origin()),
                )?;
                return self.push_rex(out, &any);
            }
            SubqueryKind::Any(op) => {
                if let [row] = operands
                    && row.as_call(Op::Func(Func::Row)).is_some()
                {
                    // An engine takes the outermost row apart.
                    self.push_named(out, "ROW", operands)?;
                } else if let [operand] = operands {
                    self.push_operand(out, operand, Binding::Concat)?;
                } else {
                    out.push("(");
                    self.push_operands(out, operands)?;
                    out.push(")");
                }
                out.push(match (op, negated) {
                    (Op::Eq, false) => " IN ",
                    (Op::Eq, true) => " NOT IN ",
                    (Op::NotEq, true) => " = ALL ",
                    (Op::Lt, true) => " >= ALL ",
                    (Op::LtEq, true) => " > ALL ",
                    (Op::Gt, true) => " <= ALL ",
                    (Op::GtEq, true) => " < ALL ",
                    (Op::NotEq, false) => " <> ANY ",
                    (Op::Lt, false) => " < ANY ",
                    (Op::LtEq, false) => " <= ANY ",
                    (Op::Gt, false) => " > ANY ",
                    (Op::GtEq, false) => " >= ANY ",
                    _ => {
                        return Err(self
                            .target
                            .unsupported(format_args!("{} ANY", op.name()), plan.origin()));
                    }
                });
                Binding::Comparison
            }
        };
        let (select, values) = self.subplan(plan, |writer| writer.query(plan))?;
        let limits = |it: &Rel| matches!(it.kind(), RelKind::Sort(sort) if sort.fetch.is_some() || sort.offset.is_some());
        if kind != SubqueryKind::Scalar
            && !self.target.has(Feature::LimitWithinIn)
            && plan.exists(limits)
        {
            self.target.require(Feature::LimitWithinIn, "LIMIT within IN, ANY or ALL");
        }
        push_block(&mut out.text, |text| self.finish(text, select, &unnamed(values)));
        Ok(binding)
    }
}
