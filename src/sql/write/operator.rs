//! Logic, comparisons, CASE and arithmetic.

use smallvec::SmallVec;

use super::Writer;
use super::cast::without_implied_cast;
use super::fragment::{Binding, Draft, Expr};
use super::text::{DEDENT, INDENT, SPACE, WIDTH, break_lines};
use crate::plan::{DataType, Func, Op, Rex, RexKind, RowComparison, SubqueryKind, Value};
use crate::sql::dialect::spec::{Computes, Constants};
use crate::{Error, Result};

/// The positions of the spaces that become line breaks if the expression is long.
type Breaks = SmallVec<[usize; 8]>;

impl Draft {
    fn push_break(&mut self, breaks: &mut Breaks) {
        breaks.push(self.text.len());
        self.push(SPACE);
    }

    fn break_if_long(&mut self, start: usize, breaks: &Breaks) {
        if self.text.len() - start > WIDTH {
            break_lines(&mut self.text, breaks);
        }
    }
}

impl Writer {
    pub(super) fn push_call(
        &mut self,
        out: &mut Draft,
        op: Op,
        args: &[Rex],
        rex: &Rex,
    ) -> Result<Binding> {
        // Without an engine, no other spelling makes up for a plain one on which engines differ.
        if self.target.spec.engine.is_none()
            && op != Op::Cast
            && matches!(
                self.target.computes(op, args, rex.ty()),
                Computes::Otherwise(_) | Computes::By(_)
            )
        {
            return Err(self
                .target
                .unsupported(format_args!("this call of `{}`", op.name()), rex.origin()));
        }
        if self.target.spec.meaning.rows_by_fields == Some(true)
            && let Some(rows) = rex.as_row_comparison()
        {
            return self.push_rows(out, &rows);
        }
        match (op, args) {
            (Op::And | Op::Or, []) => self.push_rex(out, &Rex::boolean(op == Op::And)),
            (Op::And | Op::Or | Op::Coalesce, [only]) if only.ty() == rex.ty() => {
                self.push_rex(out, only)
            }
            (Op::And | Op::Or, _) => self.push_connective(out, op, args),
            (Op::Not, [operand]) => match self.push_test(out, operand, true)? {
                Some(binding) => Ok(binding),
                None => {
                    out.push("NOT ");
                    self.push_operand(out, operand, Binding::Atom).map(|()| Binding::Not)
                }
            },
            (_, [left, right]) if op.is_comparison() => self.push_comparison(out, op, left, right),
            (Op::Cast, [operand]) => self.push_cast(out, operand, rex),
            (Op::Case, [.., _]) if args.len() % 2 == 1 => {
                self.push_typed(out, op, args, rex, |writer, out| writer.push_case(out, args))
            }
            (Op::Coalesce, [_, ..]) | (Op::NullIf, [_, _]) => {
                self.push_typed(out, op, args, rex, |writer, out| {
                    writer.push_named(
                        out,
                        if op == Op::NullIf { "NULLIF" } else { "COALESCE" },
                        args,
                    )
                })
            }
            (Op::Add | Op::Multiply, [_, _, ..])
            | (Op::Subtract | Op::Divide | Op::IntDivide | Op::Modulo, [_, _])
            | (Op::Negate, [_]) => self.push_arithmetic(out, op, args, rex),
            (Op::User(function), _) => self.push_user_function(out, function, args, rex),
            _ => match (self.push_test(out, rex, false)?, op) {
                (Some(binding), _) => Ok(binding),
                (None, Op::Func(func)) => self.push_function(out, func, args, rex),
                (None, _) => Err(wrong_arity(rex, op.name())),
            },
        }
    }

    /// Appends a condition that has a negated form, or returns `None` if this is not one.
    fn push_test(&mut self, out: &mut Draft, test: &Rex, negated: bool) -> Result<Option<Binding>> {
        let pick = |plain, opposite| if negated { opposite } else { plain };
        let (op, args) = match test.kind() {
            RexKind::Subquery(kind, operands, plan) if *kind != SubqueryKind::Scalar => {
                return self.push_subquery(out, *kind, operands, plan, negated).map(Some);
            }
            RexKind::Call(op, args) => (*op, &args[..]),
            _ => return Ok(None),
        };
        if let (Op::Func(Func::Precedes), [left, right]) = (op, args) {
            return match (left.as_literal(), negated) {
                (None, false) => self.push_comparison(out, Op::Lt, left, right),
                (None, true) => self.push_comparison(out, Op::GtEq, left, right),
                (Some(_), false) => self.push_comparison(out, Op::Gt, right, left),
                (Some(_), true) => self.push_comparison(out, Op::LtEq, right, left),
            }
            .map(Some);
        }
        // IS NULL would test a row's fields.
        if let (Op::IsNull | Op::IsNotNull, [operand]) = (op, args)
            && !operand.is_untyped()
            && self.target.dialect.may_be_row(operand.ty())
        {
            self.push_operand(out, operand, Binding::Concat)?;
            let is_null = (op == Op::IsNull) != negated;
            out.push(if is_null { " IS NOT DISTINCT FROM NULL" } else { " IS DISTINCT FROM NULL" });
            return Ok(Some(Binding::Or));
        }
        let (operand, keyword) = match (op, args) {
            (Op::IsNull, [operand]) => (operand, pick(" IS NULL", " IS NOT NULL")),
            (Op::IsNotNull, [operand]) if !negated => (operand, " IS NOT NULL"),
            (Op::IsTrue, [operand])
                if !self.target.spec.meaning.in_is_standard && operand.has_subquery() =>
            {
                self.note_tested(operand);
                (operand, pick(" IS TRUE", " IS NOT TRUE"))
            }
            (Op::IsTrue, [operand]) => match operand.as_call(Op::Not) {
                Some([inner]) => (inner, pick(" IS FALSE", " IS NOT FALSE")),
                _ => (operand, pick(" IS TRUE", " IS NOT TRUE")),
            },
            (Op::IsNotDistinctFrom, [left, _]) => {
                (left, pick(" IS NOT DISTINCT FROM ", " IS DISTINCT FROM "))
            }
            (Op::In, [left, _, ..]) => (left, pick(" IN (", " NOT IN (")),
            (Op::Like, [text, _, _]) => (text, pick(" LIKE ", " NOT LIKE ")),
            (Op::Func(Func::ILike), [text, _, _]) => (text, pick(" ILIKE ", " NOT ILIKE ")),
            _ => return Ok(None),
        };
        self.push_operand(out, operand, Binding::Concat)?;
        out.push(keyword);
        match op {
            Op::IsNotDistinctFrom => {
                self.push_beside(out, &args[1], operand, Binding::Concat)?;
                // Some parsers let its right operand run on into a following AND.
                return Ok(Some(Binding::Or));
            }
            Op::In => self.push_in_list(out, operand, &args[1..])?,
            Op::Like | Op::Func(_) => self.push_pattern(out, &args[1], &args[2])?,
            _ => {}
        }
        Ok(Some(Binding::Comparison))
    }

    fn push_in_list(&mut self, out: &mut Draft, operand: &Rex, list: &[Rex]) -> Result<()> {
        let mut line = out.text.len();
        out.push(INDENT);
        for (index, entry) in list.iter().enumerate() {
            if index > 0 {
                out.push(",");
                let mut breaks = Breaks::new();
                out.push_break(&mut breaks);
                if out.text.len() - line > WIDTH {
                    break_lines(&mut out.text, &breaks);
                    line = out.text.len();
                }
            }
            // Alone in the parentheses, a scalar subquery would be read as the list.
            match (list.len(), entry.kind()) {
                (1, RexKind::Subquery(SubqueryKind::Scalar, ..)) => {
                    self.push_named(out, "COALESCE", list).map(drop)?;
                }
                _ => self.push_beside(out, entry, operand, Binding::Or)?,
            }
        }
        out.text.extend([DEDENT, ")"]);
        Ok(())
    }

    fn push_pattern(&mut self, out: &mut Draft, pattern: &Rex, escape: &Rex) -> Result<()> {
        let default = self.target.spec.meaning.like_escape;
        let (text, wanted) = (string_of(pattern), string_of(escape));
        let is_default = (wanted.is_some() && wanted == default)
            || text.zip(wanted).is_some_and(|(text, wanted)| {
                [default.unwrap_or("\\"), wanted]
                    .iter()
                    .all(|escape| escape.is_empty() || !text.contains(escape))
            });
        if !is_default
            && wanted == Some("")
            && self.target.spec.syntax.backslash_escapes == Some(true)
        {
            let args = std::slice::from_ref(pattern);
            return self.push_template(out, r"REPLACE($0, '\\', '\\\\')", args).map(drop);
        }
        self.push_untyped(out, pattern, Binding::Atom)?;
        if !is_default {
            out.push(" ESCAPE ");
            self.push_untyped(out, escape, Binding::Atom)?;
        }
        Ok(())
    }

    /// The operands of a conjunction, where two that bound one value become a BETWEEN.
    pub(super) fn conjunct_list(&mut self, operands: &[&Rex]) -> Result<Vec<Expr>> {
        let mut rest = operands;
        let mut list = Vec::with_capacity(operands.len());
        while !rest.is_empty() {
            list.push(self.draft(|writer, out| writer.push_conjunct(out, &mut rest))?);
        }
        Ok(list)
    }

    /// Takes the first of `rest`, and the second too if they make a range.
    fn push_conjunct(&mut self, out: &mut Draft, rest: &mut &[&Rex]) -> Result<Binding> {
        if let [first, second, ..] = **rest
            && let Some((value, low, high)) = range(first, second)
        {
            *rest = &rest[2..];
            self.push_operand(out, value, Binding::Concat)?;
            out.push(" BETWEEN ");
            self.push_beside(out, low, value, Binding::Concat)?;
            out.push(" AND ");
            self.push_beside(out, high, value, Binding::Concat)?;
            return Ok(Binding::Comparison);
        }
        let first = rest[0];
        *rest = &rest[1..];
        self.push_rex(out, first)
    }

    fn push_connective(&mut self, out: &mut Draft, op: Op, args: &[Rex]) -> Result<Binding> {
        let operands = flatten(op, args);
        let (start, mut rest, mut breaks) = (out.text.len(), &operands[..], Breaks::new());
        out.push(INDENT);
        while let [first, others @ ..] = rest {
            if rest.len() < operands.len() {
                out.push_break(&mut breaks);
                out.push(if op == Op::And { "AND " } else { "OR " });
            }
            let at = out.text.len();
            let binding = if op == Op::And {
                self.push_conjunct(out, &mut rest)?
            } else {
                rest = others;
                self.push_rex(out, first)?
            };
            out.enclose(at, binding, Binding::Not);
        }
        out.push(DEDENT);
        out.break_if_long(start, &breaks);
        Ok(if op == Op::And { Binding::And } else { Binding::Or })
    }

    fn push_comparison(
        &mut self,
        out: &mut Draft,
        op: Op,
        left: &Rex,
        right: &Rex,
    ) -> Result<Binding> {
        let (op, left, right) = match left.as_literal().is_some() && right.as_literal().is_none() {
            true => (op.mirrored(), right, left),
            false => (op, left, right),
        };
        self.push_beside(out, left, right, Binding::Concat)?;
        out.text.extend([" ", op.name(), " "]);
        self.push_beside(out, right, left, Binding::Concat)?;
        Ok(Binding::Comparison)
    }

    /// The row that starts with a column comes first.
    fn push_rows(&mut self, out: &mut Draft, rows: &RowComparison) -> Result<Binding> {
        let op = if rows.or_equal { Op::LtEq } else { Op::Lt };
        let first = usize::from(rows.pairs[0][0].references().is_empty());
        for side in [first, 1 - first] {
            out.push("(");
            for (at, pair) in rows.pairs.iter().enumerate() {
                out.push(if at == 0 { "" } else { ", " });
                self.push_beside(out, &pair[side], &pair[1 - side], Binding::Or)?;
            }
            out.push(")");
            if side == first {
                out.text.extend([" ", if first == 0 { op } else { op.mirrored() }.name(), " "]);
            }
        }
        Ok(Binding::Comparison)
    }

    /// Appends an operand whose value is compared to `other`, leaving out what `other` implies.
    fn push_beside(
        &mut self,
        out: &mut Draft,
        rex: &Rex,
        other: &Rex,
        least: Binding,
    ) -> Result<()> {
        match without_implied_cast(rex, other) {
            Some(inner) => self.push_untyped(out, &inner, least),
            None if rex.ty().is_float() => self.push_operand(out, rex, least),
            None => self.push_untyped(out, rex, least),
        }
    }

    fn push_case(&mut self, out: &mut Draft, args: &[Rex]) -> Result<Binding> {
        let (branches, otherwise) = (&args[..args.len() - 1], &args[args.len() - 1]);
        if branches.is_empty() {
            return self.push_rex(out, otherwise);
        }
        let (start, mut breaks) = (out.text.len(), Breaks::new());
        // A NULL needs no cast if another result has its type.
        let is_null = |rex: &Rex| rex.as_literal().is_some_and(Value::is_null);
        let results = || branches.iter().skip(1).step_by(2).chain([otherwise]);
        let typed = results()
            .filter(|rex| !is_null(rex))
            .map(Rex::ty)
            .try_fold(DataType::Null, DataType::common);
        let is_bare_null = |rex: &Rex| {
            is_null(rex) && typed.is_some_and(|ty| DataType::common(ty, rex.ty()) == Some(ty))
        };
        out.text.extend(["CASE", INDENT]);
        for (index, arg) in args.iter().enumerate() {
            let (is_last, is_result) = (index == branches.len(), index % 2 == 1);
            if is_last && is_bare_null(arg) {
                break;
            } else if is_result {
                out.push(" THEN ");
            } else {
                out.push_break(&mut breaks);
                out.push(if is_last { "ELSE " } else { "WHEN " });
            }
            if is_result && is_bare_null(arg) {
                out.push("NULL");
            } else {
                self.push_rex(out, arg)?;
            }
        }
        out.push(DEDENT);
        out.push_break(&mut breaks);
        out.push("END");
        out.break_if_long(start, &breaks);
        Ok(Binding::Atom)
    }

    fn push_arithmetic(
        &mut self,
        out: &mut Draft,
        op: Op,
        args: &[Rex],
        rex: &Rex,
    ) -> Result<Binding> {
        let constants = self.target.spec.conversions.constants;
        if constants == Constants::Digits
            && let Some(binding) = self.push_converted_arithmetic(out, op, args, rex)?
        {
            return Ok(binding);
        }
        // An engine computes on integers at the width of the widest, and truncates their quotient.
        let widest = (self.operand_types(op, args).into_iter())
            .try_fold(DataType::TinyInt, |widest, ty| ty.is_integer().then_some(widest.max(ty)));
        let wider = match (widest, op) {
            (Some(_), Op::Divide)
                if matches!(
                    self.target.computes(op, args, rex.ty()),
                    Computes::By(Op::Func(_))
                ) =>
            {
                None
            }
            (Some(ty), _) if ty.widens_to(rex.ty()) && ty != rex.ty() => Some(rex.ty()),
            _ => None,
        };
        if let Some(ty) = wider.filter(|_| op != Op::IntDivide) {
            let mut args = args.to_vec();
            args[0] = Rex::call(Op::Cast, vec![args[0].clone()], ty);
            return self.push_infix(out, op, &args);
        }
        self.push_typed(out, op, args, rex, |writer, out| writer.push_infix(out, op, args))
    }

    pub(super) fn push_infix(&mut self, out: &mut Draft, op: Op, args: &[Rex]) -> Result<Binding> {
        let (symbol, binding) = match (op, self.target.spec.writing.whole_quotient) {
            (Op::Negate, _) => {
                // Beside a number, the sign would be a part of it, and help to decide its type.
                let (open, close) =
                    if args[0].as_literal().is_some() { ("-(", ")") } else { ("-", "") };
                out.push(open);
                self.push_operand(out, &args[0], Binding::Atom)?;
                out.push(close);
                return Ok(Binding::Sign);
            }
            (Op::Add, _) => (" + ", Binding::Sum),
            (Op::Subtract, _) => (" - ", Binding::Sum),
            (Op::Multiply, _) => (" * ", Binding::Product),
            (Op::Modulo, _) => (" % ", Binding::Product),
            (Op::IntDivide, Some(symbol)) => (symbol, Binding::Product),
            _ => (" / ", Binding::Product),
        };
        let tighter = if binding == Binding::Sum { Binding::Product } else { Binding::Sign };
        for (index, arg) in args.iter().enumerate() {
            out.push(if index == 0 { "" } else { symbol });
            let least = if index == 0 { binding } else { tighter };
            let other = &args[usize::from(index == 0)];
            let plain = without_implied_cast(arg, other).filter(|_| arg.ty().is_float());
            // Some engines give an integer constant the type of the integer that it meets.
            let adapts = self.target.spec.conversions.constants == Constants::NarrowIntegers
                && matches!(arg.ty(), DataType::TinyInt | DataType::SmallInt)
                && arg.as_literal().is_some_and(|value| !value.is_null())
                && other.ty() == arg.ty()
                && other.as_literal().is_none();
            match adapts {
                true => self.push_untyped(out, arg, least)?,
                false => self.push_operand(out, plain.as_ref().unwrap_or(arg), least)?,
            }
        }
        Ok(binding)
    }
}

/// The operands of an AND or an OR, with those of nested ones in their place.
pub(super) fn flatten(op: Op, args: &[Rex]) -> Vec<&Rex> {
    let mut pending: Vec<&Rex> = args.iter().rev().collect();
    let mut operands = Vec::with_capacity(args.len());
    while let Some(next) = pending.pop() {
        match next.as_call(op) {
            Some(nested @ [_, ..]) => pending.extend(nested.iter().rev()),
            _ => operands.push(next),
        }
    }
    operands
}

pub(super) fn wrong_arity(rex: &Rex, name: &str) -> Error {
    Error::Invalid(format!("`{name}` has the wrong number of operands"), rex.origin())
}

pub(super) fn string_of(rex: &Rex) -> Option<&str> {
    match rex.as_literal()? {
        Value::String(text) => Some(text),
        _ => None,
    }
}

/// The value and its bounds, if the two conditions are `low <= value` and `value <= high`.
fn range<'a>(first: &'a Rex, second: &'a Rex) -> Option<(&'a Rex, &'a Rex, &'a Rex)> {
    let ascending = |rex: &'a Rex| match (rex.as_call(Op::LtEq), rex.as_call(Op::GtEq)) {
        (Some([small, large]), _) | (_, Some([large, small])) => Some((small, large)),
        _ => None,
    };
    let (first, second) = (ascending(first)?, ascending(second)?);
    [(first, second), (second, first)].into_iter().find_map(|((low, value), (same, high))| {
        (value == same && value.as_literal().is_none() && !value.is_volatile())
            .then_some((value, low, high))
    })
}
