//! The dialect that is written: its names for things, and what it cannot express.

use std::cell::{Cell, OnceCell};
use std::fmt::Display;
use std::sync::Arc;

use super::fragment::{Binding, Draft};
use super::identifier::Words;
use crate::plan::{DataType, Func, Op, Rex, SortKey};
use crate::sql::dialect::spec::{Call, Computes, Feature, Spec};
use crate::sql::{Dialect, Source};
use crate::tree::Origin;
use crate::{Error, Result};

pub(super) struct Target {
    pub(super) dialect: Dialect,
    pub(super) spec: &'static Spec,
    /// The statement that the plan was read from, if that is in this dialect.
    pub(super) source: Option<Arc<Source>>,
    pub(super) words: OnceCell<Words>,
    /// Whether a name was written that an engine may take for another.
    pub(super) has_unsure_name: Cell<bool>,
    /// A construct that was written though the engine lacks it.
    pub(super) lacking: Cell<Option<&'static str>>,
}

impl Target {
    pub(super) fn new(dialect: Dialect, source: Option<Arc<Source>>) -> Self {
        Self {
            dialect,
            spec: dialect.spec(),
            source,
            words: OnceCell::new(),
            has_unsure_name: Cell::new(false),
            lacking: Cell::new(None),
        }
    }

    pub(super) fn has(&self, feature: Feature) -> bool {
        self.spec.writing.has(feature)
    }

    /// Notes that the text needs this feature, which makes the statement fail if the engine lacks it.
    pub(super) fn require(&self, feature: Feature, what: &'static str) {
        if !self.has(feature) {
            self.lacking.set(Some(what));
        }
    }

    /// The keys, with a test for NULL before each one that the engine cannot tell where to put its NULLs.
    pub(super) fn placing_nulls(&self, keys: &[SortKey]) -> Vec<SortKey> {
        let mut all = Vec::with_capacity(keys.len());
        for key in keys {
            if self.has(Feature::PlaceOfNulls) || !self.sort_key(key).1.contains("NULLS") {
                all.push(key.clone());
                continue;
            }
            let expr = Rex::call(Op::IsNull, vec![key.expr.clone()], DataType::Boolean);
            let plain = |descending| {
                self.spec.meaning.nulls_first.is_some_and(|it| it[usize::from(descending)])
            };
            all.push(SortKey {
                expr,
                descending: key.nulls_first,
                nulls_first: plain(key.nulls_first),
            });
            all.push(SortKey { nulls_first: plain(key.descending), ..key.clone() });
        }
        all
    }

    /// Whether it has an exact type of no fixed scale.
    pub(super) fn has_numeric(&self) -> bool {
        self.spec.types.unbounded_decimals
    }

    pub(super) fn unsupported(&self, what: impl Display, origin: Origin) -> Error {
        let advice = if self.spec.engine.is_none() { "; name a dialect" } else { "" };
        Error::Unsupported(
            format!("the {} dialect cannot express {what}{advice}", self.dialect),
            origin,
        )
    }

    /// What the engine computes for the plain spelling of a call, which gives `ty` in a plan.
    pub(super) fn computes(&self, op: Op, operands: &[Rex], ty: DataType) -> Computes {
        (self.spec.meaning.call)(&Call { op, given: operands, operands, ty })
    }

    /// The type that the engine gives that spelling.
    pub(super) fn type_of(&self, op: Op, operands: &[Rex], ty: DataType) -> DataType {
        match self.computes(op, operands, ty) {
            Computes::As(own) | Computes::On(own) | Computes::Rounded(own) => own,
            _ => ty,
        }
    }

    pub(super) fn type_name(&self, ty: DataType, origin: Origin) -> Result<String> {
        let name = self
            .dialect
            .type_name(ty)
            .ok_or_else(|| self.unsupported(format_args!("a cast to {ty}"), origin))?;
        Ok(name.replace('\0', "\0\0"))
    }

    /// Makes the text from `start` the operand of a cast.
    pub(super) fn cast_from(
        &self,
        out: &mut Draft,
        start: usize,
        ty: DataType,
        origin: Origin,
    ) -> Result<Binding> {
        out.text.insert_str(start, "CAST(");
        out.text.extend([" AS ", &self.type_name(ty, origin)?, ")"]);
        Ok(Binding::Atom)
    }

    /// Gives the text from `start`, which has the type `natural`, the type `wanted` of equal values.
    pub(super) fn retype(
        &self,
        out: &mut Draft,
        (start, binding): (usize, Binding),
        natural: DataType,
        wanted: DataType,
    ) -> Result<Binding> {
        use DataType::*;
        let (differs, wanted) = match (natural.finite(), wanted.finite()) {
            // Engines disagree on the precision of every result, so only a scale is kept.
            (Decimal(_, natural), wanted @ Decimal(_, scale)) => (natural != scale, wanted),
            (natural, Numeric) if self.has_numeric() => (natural != Numeric, Numeric),
            (natural, Numeric) => (natural.is_integer(), Decimal(20, 0)),
            (natural, wanted) => {
                (natural != wanted && !wanted.is_string() && !wanted.is_opaque(), wanted)
            }
        };
        let wanted = if wanted == TinyInt && self.has_numeric() { SmallInt } else { wanted };
        if differs && wanted != Null {
            self.cast_from(out, start, wanted, Origin::UNKNOWN)
        } else {
            Ok(binding)
        }
    }

    /// Casts the text from `start` if it is just a quoted string, which takes its type from what it meets.
    pub(super) fn type_quoted(
        &self,
        out: &mut Draft,
        (start, binding): (usize, Binding),
        rex: &Rex,
    ) -> Result<Binding> {
        let text = &out.text[start..];
        let is_quoted = binding == Binding::Atom && text.starts_with('\'') && text.ends_with('\'');
        if is_quoted && rex.ty().is_string() && self.spec.conversions.infers_parameters {
            let ty = if rex.ty() == DataType::TEXT { rex.ty() } else { DataType::VARCHAR };
            return self.cast_from(out, start, ty, rex.origin());
        }
        Ok(binding)
    }

    /// What a sort key compares, and what follows that to give its order.
    pub(super) fn sort_key<'k>(&self, key: &'k SortKey) -> (&'k Rex, &'static str) {
        let plain = if key.descending { " DESC" } else { "" };
        if let Some([value, descends]) = key.expr.as_call(Op::Func(Func::EngineOrder))
            && descends.is_true() == key.descending
        {
            return (value, plain);
        }
        let is_default = match self.spec.meaning.nulls_first {
            Some(first) => first[usize::from(key.descending)] == key.nulls_first,
            None => key.expr.as_column().is_some_and(|column| !column.nullable),
        };
        let suffix = match (key.descending, key.nulls_first) {
            _ if is_default => plain,
            (false, true) => " NULLS FIRST",
            (false, false) => " NULLS LAST",
            (true, true) => " DESC NULLS FIRST",
            (true, false) => " DESC NULLS LAST",
        };
        (&key.expr, suffix)
    }

    pub(super) fn close_ignoring_nulls(&self, out: &mut Draft, at: Origin) -> Result<()> {
        out.push(
            self.spec.writing.ignore_nulls.ok_or_else(|| self.unsupported("IGNORE NULLS", at))?,
        );
        Ok(())
    }

    /// An engine without the keyword never copies a CTE that it knows to be volatile.
    pub(super) fn as_materialized(&self) -> &'static str {
        if self.has(Feature::Materialized) { " AS MATERIALIZED " } else { " AS " }
    }
}
