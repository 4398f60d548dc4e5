//! `(call "NAME" X…)`: matches and makes calls of functions that are known by name.
//!
//! Such a function may tell apart types that a proof forgets, as `INTEGER` and `BIGINT`. So an operand
//! keeps the type that it had in a matched call, and one whose type is lost goes only to a function
//! with one signature.

use super::ast::{Expr, call_head};
use super::guard::suits_call;
use super::helpers::passed::{operands_of, text_of};
use super::library::Library;
use super::matcher::{Firing, Next};
use super::value::{Val, own_type};
use crate::egraph::ir::passed::{self, signature};
use crate::egraph::ir::{Args, Kind, Term, Terms};
use crate::plan::{Attribute, Catalog, DataType, Op, Rex, RexKind, Symbol};
use crate::sql::{Dialect, Schema};

impl Library {
    /// Enters functions that a clause names, with what the schema of its file declares. `rules check`
    /// reports a schema that cannot be read.
    pub(super) fn name_callees(&mut self, names: &[Symbol], ddl: Option<&str>) {
        let schema = ddl.filter(|_| !names.is_empty());
        let schema = schema.and_then(|ddl| Schema::from_ddl(ddl, Dialect::Generic).ok());
        for name in names {
            let callee = self.callees.entry(*name).or_default();
            if let (Some(schema), None) = (&schema, &callee.declaration) {
                let parts = Vec::from_iter(name.as_str().split('.'));
                callee.declaration = schema.function(&parts);
                callee.has_one_signature = schema.has_one_signature(&parts);
            }
        }
    }
}

fn column(ty: DataType) -> Rex {
    Rex::column(&Attribute::new("", ty))
}

/// An expression of this type that is a constant or a parameter if the term is.
fn stand_in(terms: &Terms, term: Term, ty: DataType) -> Rex {
    match (terms.kind(term), terms.value(term)) {
        (_, Some(value)) => Rex::literal(value.clone(), ty),
        (Kind::Placeholder(at), _) => {
            Rex::new(RexKind::Param(terms.placeholder_name(at).clone()), ty)
        }
        _ => column(ty),
    }
}

/// Whether the binder gives a call over `operands` the function and the type of `call`.
fn binds_alike(call: &Rex, operands: &[Rex]) -> bool {
    let ty = call.ty();
    // A constant, such as a count of digits or a format, may choose among the other types.
    let is_settled = ty.is_string() || matches!(ty, DataType::Boolean | DataType::Unknown);
    signature(call.operands()) == signature(operands)
        && call.operands().iter().map(Rex::is_untyped).eq(operands.iter().map(Rex::is_untyped))
        && (is_settled || passed::constants(call).eq(operands.iter().map(Rex::as_literal)))
}

impl Firing<'_, '_> {
    pub fn match_call(
        &mut self,
        name: Symbol,
        patterns: &[Expr],
        call: Term,
        next: Next<Self>,
    ) -> bool {
        let (terms, outer) = (self.terms, self.written.len());
        let is_named =
            matches!(terms.kind(call), Kind::Call(op) if passed::callable(op) == Some(name));
        let Some(operands) = is_named.then(|| operands_of(terms, call)).flatten() else {
            return false;
        };
        let values = Vec::from_iter(operands.iter().copied().map(Val::Term));
        let holds = self.note_types(name, call, &operands).is_some()
            && self.values(patterns, &values, next);
        self.written.truncate(outer);
        holds
    }

    /// Notes how a matched call was typed. It fails if one number stands in calls at two types.
    fn note_types(&mut self, name: Symbol, call: Term, operands: &[Term]) -> Option<()> {
        let (terms, args) = (self.terms, self.terms.args(call));
        if terms.semantics.written {
            let kept = operands.iter().zip(args).filter(|(plain, arg)| plain != arg);
            self.written.extend(kept.map(|(plain, arg)| (*plain, column(terms.ty(*arg)))));
            return Some(());
        }
        let (bound, types) = (terms.bound.borrow(), text_of(terms, *args.last()?)?);
        let (_, like) = bound.named(name).iter().find(|(other, _)| other == types)?;
        for (&term, rex) in operands.iter().zip(like.operands()).chain([(&call, like)]) {
            let ty = rex.ty();
            let differs = |other: &Rex| ty.is_exact() && other.ty() != ty;
            if self.noted(term).is_some_and(differs) {
                return None;
            }
            let is_plain = rex.as_literal().is_none() && !rex.is_untyped();
            self.written
                .push((term, if is_plain { column(ty) } else { stand_in(terms, term, ty) }));
        }
        Some(())
    }

    fn noted(&self, term: Term) -> Option<&Rex> {
        self.written.iter().rfind(|it| it.0 == term).map(|it| &it.1)
    }

    /// An expression that is typed as the term would be in SQL, unless a proof has forgotten that.
    fn as_written(&self, term: Term) -> Option<Rex> {
        let (terms, ty) = (self.terms, self.terms.ty(term));
        let has_lost_width = terms.semantics.by_value && ty.is_exact();
        self.noted(term).cloned().or_else(|| match terms.value(term) {
            Some(value) if has_lost_width => Some(stand_in(terms, term, own_type(value))),
            None if has_lost_width || (ty.is_string() && !terms.semantics.written) => None,
            _ => Some(stand_in(terms, term, ty)),
        })
    }

    pub fn make_call(&mut self, name: Symbol, mut args: Args) -> Option<Term> {
        let terms = self.terms;
        (suits_call(terms, call_head(name), &args) && args.iter().all(|&arg| terms.is_value(arg)))
            .then_some(())?;
        let (operands, call) = self.bind(name, &args)?;
        let RexKind::Call(op @ Op::User(function), converted) = call.kind() else { return None };
        (passed::callable(*op) == Some(name)).then_some(())?;
        for ((arg, given), new) in args.iter_mut().zip(&operands).zip(converted) {
            *arg = match new.kind() {
                _ if new.ty() == given.ty() => *arg,
                RexKind::Literal(value) => terms.literal(value.clone(), new.ty()),
                RexKind::Param(name) => terms.placeholder(name, new.ty()),
                _ => terms.make(Kind::Call(Op::Cast), new.ty(), [*arg]),
            };
        }
        passed::mark_types(terms, *function, converted, &mut args);
        let term = terms.make(Kind::Call(*op), call.ty(), args);
        terms.bound.borrow_mut().add(name, &call);
        self.written.push((term, column(call.ty())));
        Some(term)
    }

    /// Stand-ins for the operands, and the call that binding them would give.
    fn bind(&self, name: Symbol, args: &[Term]) -> Option<(Vec<Rex>, Rex)> {
        let (terms, callee) = (self.terms, self.library.callees.get(&name)?);
        let known = Vec::from_iter(args.iter().map(|&arg| self.as_written(arg)));
        let lacks_width =
            args.iter().zip(&known).any(|(&arg, it)| it.is_none() && terms.ty(arg).is_exact());
        (callee.has_one_signature || !lacks_width).then_some(())?;
        // An operand whose type is lost takes the one that is offered, if it may have had that.
        let typed = |offered: &dyn Fn(usize) -> Option<DataType>| {
            let operand = |(at, (&arg, known)): (usize, (&Term, &Option<Rex>))| {
                let ty = offered(at).filter(|ty| terms.semantics.stored(*ty) == terms.ty(arg));
                known.clone().unwrap_or_else(|| column(ty.unwrap_or(terms.ty(arg))))
            };
            let given = Vec::from_iter(args.iter().zip(&known).enumerate().map(operand));
            let converted = match &callee.declaration {
                Some(declared) => declared.convert(name.as_str(), given.clone()).ok()?,
                None => given.clone(),
            };
            Some((given, converted))
        };
        let with_operands = |like: &Rex, operands| match like.kind() {
            RexKind::Call(op, _) => Some(Rex::call(*op, operands, like.ty())),
            _ => None,
        };
        let bound = terms.bound.borrow();
        let mut calls = bound.named(name).iter().map(|it| &it.1);
        let alike = calls.clone().find_map(|like| {
            let (given, converted) = typed(&|at| like.operands().get(at).map(Rex::ty))?;
            binds_alike(like, &converted).then_some(())?;
            Some((given, with_operands(like, converted)?))
        });
        alike.or_else(|| {
            let declared = callee.declaration.as_ref()?;
            let (given, converted) = typed(&|at| declared.parameters.as_ref()?.get(at).copied())?;
            // A string that is made from a collated one has its collation.
            let may_collate = |call: &Rex| call.operands().iter().any(|it| it.ty().is_opaque());
            let call = match calls.find(|like| callee.has_one_signature && !may_collate(like)) {
                Some(like) => with_operands(like, converted)?,
                None => declared.call(name.as_str(), converted).ok()?,
            };
            (!(call.ty().is_string() && may_collate(&call))).then_some((given, call))
        })
    }
}
