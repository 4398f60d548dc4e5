//! From row expressions to terms.

use rustc_hash::FxHashMap;

use super::Encoder;
use crate::egraph::ir::{Args, Kind, Label, Operator, Term, WindowSpec, held_scale, passed, scale};
use crate::egraph::job::Goal;
use crate::egraph::search::untyped;
use crate::egraph::solver::Reading;
use crate::plan::{
    AggCall, AggFunc, Attribute, DataType, Frame, Named, Op, Rex, RexKind, RowComparison, Shape,
    SortKey, SubqueryKind, Value, Volatility, WindowCall, WindowFunc,
};
use crate::tree::{Tags, TreeNode, grow};
use crate::{Error, Result};

impl Encoder<'_, '_> {
    /// A table's CHECK over [`Label::SELF`], unless it may change its value.
    pub(super) fn check(&mut self, columns: &[Attribute], check: &Rex) -> Option<Term> {
        let may_change = |rex: &Rex| matches!(rex.kind(), RexKind::Call(op, _) if op.volatility() != Volatility::Immutable);
        if check.has_subquery() || check.exists(may_change) {
            return None;
        }
        let own = |(index, it): (usize, &Attribute)| {
            (it.id, self.terms.column(Label::SELF, index, it.ty))
        };
        let scope = columns.iter().enumerate().map(own).collect();
        Encoder::new(self.canon, scope).term(check).ok()
    }

    pub(super) fn term(&mut self, rex: &Rex) -> Result<Term> {
        self.shared_term(rex, &mut FxHashMap::default())
    }

    pub(super) fn conjuncts(&mut self, condition: &Rex) -> Result<Vec<Term>> {
        let mut terms = Vec::new();
        for conjunct in condition.conjuncts() {
            let term = self.term(conjunct)?;
            // With its constants computed, it may be safe to move after all.
            terms.push(match self.terms.is_pinned(term) {
                true => self.canon.solver().simplify(term, Reading::Value),
                false => term,
            });
        }
        Ok(terms)
    }

    pub(super) fn named(&mut self, columns: &[Named<Rex>]) -> Result<Vec<Term>> {
        let mut terms = Vec::with_capacity(columns.len());
        for column in columns {
            let term = self.term(&column.value)?;
            terms.push(self.name(term, &column.attribute));
        }
        Ok(terms)
    }

    fn name(&mut self, term: Term, attribute: &Attribute) -> Term {
        if self.terms.semantics.written && !attribute.name.is_empty() {
            self.terms.annotate(term, |note| note.name = Some(attribute.name.clone()));
        }
        term
    }

    pub(super) fn row_count(&mut self, rex: &Rex) -> Result<Term> {
        match rex.kind() {
            RexKind::Literal(value) if value.as_integer().is_some_and(|count| count >= 0) => {
                Ok(self.terms.literal(value.clone(), DataType::BigInt))
            }
            RexKind::Param(_) => self.term(rex),
            RexKind::Call(Op::User(_), _) if rex.references().is_empty() && !rex.has_subquery() => {
                self.term(rex)
            }
            _ => Err(Error::Unsupported(
                "a LIMIT or OFFSET that is neither a count nor a parameter".into(),
                rex.origin(),
            )),
        }
    }

    /// `memo` holds the calls seen so far, since an expression may share its parts many times over.
    fn shared_term(&mut self, rex: &Rex, memo: &mut FxHashMap<usize, Term>) -> Result<Term> {
        self.terms.meter.allow_node();
        let ty = rex.ty();
        if self.canon.job.strategy.goal == Goal::Engine
            && let Some(rows) = rex.as_row_comparison()
        {
            let args = self.list(&rows.operands())?;
            return Ok(self.terms.make(Kind::Call(Op::User(RowComparison::function())), ty, args));
        }
        let operands = match rex.kind() {
            // A NULL of this type is then one that a rule has put in for a value.
            RexKind::Literal(Value::Null) if ty == DataType::Unknown => {
                return Ok(self.terms.null(DataType::Null));
            }
            RexKind::Literal(value) => return Ok(self.terms.literal(value.clone(), ty)),
            RexKind::Param(name) => return Ok(self.terms.placeholder(name, ty)),
            RexKind::Column(column) => {
                let found = self.scope.iter().rev().find(|entry| entry.0 == column.id);
                let missing = || {
                    Error::Invalid(
                        format!("no input has the column `{}`", column.name),
                        rex.origin(),
                    )
                };
                return found.map(|entry| entry.1).ok_or_else(missing);
            }
            RexKind::Call(_, operands) | RexKind::Subquery(_, operands, _) => operands,
        };
        let is_nested =
            rex.has_subquery() || operands.iter().any(|operand| !operand.operands().is_empty());
        if let Some(&term) = memo.get(&rex.address()) {
            return Ok(term);
        }
        let mut args = grow(|| {
            operands.iter().map(|operand| self.shared_term(operand, memo)).collect::<Result<Args>>()
        })?;
        let term = match rex.kind() {
            RexKind::Subquery(kind, _, plan) => {
                let mut select = Operator::from(self.relation(plan)?);
                if *kind == SubqueryKind::Exists {
                    select.outputs.clear();
                }
                let (class, arguments) = self.canon.pin(select);
                args.extend(arguments);
                self.canon.subquery(*kind, class, args.to_vec())
            }
            // A proof does not keep the length of a string, so this is the last place to see that the cast is none.
            RexKind::Call(Op::Cast, _)
                if !self.terms.semantics.written
                    && ty.is_string()
                    && operands[0].ty().is_string()
                    && operands[0].ty().widens_to(ty) =>
            {
                args[0]
            }
            // A quoted string that meets such a type is read just as its cast is.
            RexKind::Call(Op::Cast, _)
                if !self.terms.semantics.written
                    && matches!(
                        ty.shape(),
                        Some(Shape::Instant | Shape::Uuid | Shape::Enum(_))
                    )
                    && operands[0].is_untyped()
                    && matches!(operands[0].as_literal(), Some(Value::String(_))) =>
            {
                self.terms
                    .value(args[0])
                    .map_or(args[0], |text| self.terms.literal(text.clone(), ty))
            }
            RexKind::Call(Op::User(function), _)
                if self.terms.semantics.total && function.model.0.is_some_and(|it| it.is_check) =>
            {
                args[0]
            }
            RexKind::Call(Op::Divide, _) if self.is_rounded(ty) => untyped::rounded_quotient(
                self.terms,
                [args[0], args[1]],
                [0, 1].map(|at| held_scale(&operands[at])),
            ),
            RexKind::Call(op, _) => {
                let op = match self.is_indexed(rex) {
                    true => Op::User(untyped::hidden(op.name())),
                    false => untyped::hide(*op, operands, ty),
                };
                if let Op::User(function) = op {
                    passed::mark_types(self.terms, function, operands, &mut args);
                }
                if !self.terms.semantics.written && ty == DataType::Boolean {
                    untyped::keep_scales(self.terms, op, operands, &mut args);
                }
                let call = self.terms.make(Kind::Call(op), ty, args);
                self.rounded(call, ty)
            }
            _ => unreachable!("leaves returned above"),
        };
        if self.terms.semantics.written {
            self.note_provenance(term, rex);
        }
        if is_nested {
            memo.insert(rex.address(), term);
        }
        Ok(term)
    }

    fn note_provenance(&self, term: Term, rex: &Rex) {
        if rex.origin().is_known() {
            self.terms.annotate(term, |note| note.origin = rex.origin());
        }
        let tags = Tags::of(rex);
        if !tags.is_empty() {
            self.terms.annotate(term, |note| note.tags.extend(tags));
        }
    }

    /// Whether a quotient of this type has digits that the values of its operands do not settle.
    fn is_rounded(&self, ty: DataType) -> bool {
        ty == DataType::ExtendedNumeric && self.terms.semantics.by_value
    }

    /// Spells out the rounding of a call whose declared scale is less than its operands give it.
    fn rounded(&mut self, call: Term, declared: DataType) -> Term {
        let terms = self.terms;
        let natural = terms.ty(call);
        let rounds = declared.is_exact()
            && natural.is_exact()
            && scale(declared)
                .is_some_and(|most| scale(natural).is_none_or(|digits| digits > most));
        if rounds { terms.make(Kind::Call(Op::Cast), declared, [call]) } else { call }
    }

    fn list(&mut self, all: &[Rex]) -> Result<Args> {
        all.iter().map(|rex| self.term(rex)).collect()
    }

    fn sort_keys(&mut self, keys: &[SortKey]) -> Result<Args> {
        let mut terms = Args::new();
        for key in keys {
            let value = self.term(&key.expr)?;
            terms.push(self.terms.make(
                Kind::SortKey(key.descending, key.nulls_first),
                key.expr.ty(),
                [value],
            ));
        }
        Ok(terms)
    }

    pub(super) fn aggregate_call(
        &mut self,
        Named { attribute, value: call }: &Named<AggCall>,
    ) -> Result<Term> {
        if call.func == AggFunc::Avg && self.is_rounded(attribute.ty) {
            let mut part = |func, ty| {
                let value = AggCall { func, ..call.clone() };
                self.aggregate_call(&Named { attribute: Attribute::new("", ty), value })
            };
            let parts =
                [part(AggFunc::Sum, attribute.ty)?, part(AggFunc::Count, DataType::BigInt)?];
            return Ok(untyped::rounded_quotient(
                self.terms,
                parts,
                [held_scale(&call.args[0]), Some(0)],
            ));
        }
        let func = untyped::hide_aggregate(call.func, attribute.ty);
        let mut args = self.list(&call.args)?;
        let mut order = self.sort_keys(&call.order)?;
        if let AggFunc::User(function) = func {
            passed::keep_types(self.terms, function, &call.args, &mut args);
            // Under DISTINCT, the keys must be written as the arguments are.
            for (key, term) in call.order.iter().zip(&mut order) {
                let mut value = self.terms.operands(*term);
                passed::keep_types(
                    self.terms,
                    function,
                    std::slice::from_ref(&key.expr),
                    &mut value,
                );
                *term = self.terms.with_args(*term, value);
            }
        }
        args.extend(order);
        let mut term = self.terms.make(Kind::Aggregate(func, call.distinct), attribute.ty, args);
        if let Some(filter) = &call.filter {
            let filter = self.term(filter)?;
            term = self.terms.make(Kind::Filtered, attribute.ty, [term, filter]);
        }
        Ok(self.name(term, attribute))
    }

    pub(super) fn window_call(
        &mut self,
        Named { attribute, value: call }: &Named<WindowCall>,
    ) -> Result<Term> {
        use WindowFunc::*;
        let (mut func, mut args) = (call.func, self.list(&call.args)?);
        if let Aggregate(inner) = &mut func {
            *inner = untyped::hide_aggregate(*inner, attribute.ty);
        }
        let is_one = |term: Term| self.terms.value(term).and_then(Value::as_integer) == Some(1);
        if (func == NthValue && is_one(args[1]))
            || (func == Aggregate(AggFunc::Count)
                && !call.distinct
                && args.len() == 1
                && is_one(args[0]))
        {
            args.pop();
            func = if func == NthValue { FirstValue } else { func };
        }
        let whole = Frame::new(
            call.frame.units,
            crate::plan::FrameBound::Unbounded,
            crate::plan::FrameBound::Unbounded,
        );
        let has_frame = matches!(func, Aggregate(_) | FirstValue | LastValue | NthValue);
        // A frame over the whole partition is the default one without an order.
        let is_whole = call.frame == whole
            && (call.order.is_empty()
                || matches!(func, Aggregate(func) if !matches!(func, AggFunc::User(_))));
        let frame = if has_frame && !is_whole { call.frame.clone() } else { Frame::DEFAULT };
        let spec = WindowSpec {
            func,
            distinct: call.distinct,
            ignore_nulls: call.ignore_nulls,
            frame,
            arguments: args.len(),
            partition: call.partition.len(),
        };
        args.push(call.filter.as_ref().map_or(Ok(Term::TRUE), |filter| self.term(filter))?);
        args.extend(self.list(&call.partition)?);
        if !(has_frame && is_whole) {
            args.extend(self.sort_keys(&call.order)?);
        }
        let kind = self.terms.window_kind(spec);
        let term = self.terms.make(kind, attribute.ty, args);
        Ok(self.name(term, attribute))
    }
}
