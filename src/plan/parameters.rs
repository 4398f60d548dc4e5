//! A statement's parameters, which its caller supplies whether or not the result depends on them.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{
    Attribute, CteId, DataType, Model, Named, Op, Project, Rel, RelKind, Rex, RexKind, Shape,
    Values, With, pattern,
};
use crate::tree::TreeNode;
use crate::{Error, Result};

const UNUSED: &str = "unused_parameters";

impl With {
    /// Whether it only holds parameters that nothing else reads.
    pub(crate) fn holds_parameters(&self) -> bool {
        *self.name == *UNUSED
    }
}

const ANY_TYPE: Model = Model::total("{}", |operands, _| operands.first().cloned());

impl Rex {
    /// A parameter that keeps the type of its value, whatever it meets.
    pub(crate) fn of_any_type(self) -> Self {
        ANY_TYPE.call(self, DataType::Unknown)
    }

    pub(crate) fn is_of_any_type(&self) -> bool {
        matches!(self.kind(), RexKind::Call(op, only) if op.name() == ANY_TYPE.name
            && self.ty() == DataType::Unknown
            && matches!(only[0].kind(), RexKind::Param(_)))
    }

    /// Whether an IN with these operands makes its parameters VARCHAR, where `=` would make them TEXT.
    pub(crate) fn lists_varchars<'a>(mut operands: impl Iterator<Item = &'a Self>) -> bool {
        operands.next().is_some_and(|it| matches!(it.ty(), DataType::Varchar(Some(_))))
            && operands.filter(|it| it.references().is_empty()).count() > 1
    }
}

impl Rel {
    /// The plan with these values in place of the parameters of these names, such as `$1`.
    ///
    /// # Errors
    /// If a value does not suit its parameter's type or place.
    pub fn with_parameter_values(&self, values: &[(&str, super::Value)]) -> Result<Self> {
        let plan = self.transform_all_expressions_with_subqueries(|rex| {
            let RexKind::Param(name) = rex.kind() else { return None };
            let (_, value) = values.iter().find(|(given, _)| **given == **name)?;
            Some(Rex::literal(value.clone(), rex.ty()))
        });
        plan.validate().map(|()| plan)
    }

    /// Each use of a parameter, with the type that its place or a cast around it gives it.
    pub(crate) fn parameter_uses(&self) -> Vec<(Arc<str>, Rex)> {
        if !self.tree_pattern_bits().contains(pattern::PARAM) {
            return Vec::new();
        }
        let expressions = self.preorder_with_subqueries().flat_map(Rel::expressions);
        let mut is_counted = false;
        let typed = |rex: &Rex| {
            // The operand of a cast comes right after it.
            (!std::mem::take(&mut is_counted)).then_some(())?;
            let inner = match rex.as_call(Op::Cast) {
                Some([inner]) if inner.is_untyped() => inner,
                _ => rex,
            };
            let RexKind::Param(name) = inner.kind() else { return None };
            is_counted = !std::ptr::eq(inner, rex);
            let is_varying = rex.ty().is_string() && rex.ty() != DataType::TEXT;
            let ty = if is_varying { DataType::VARCHAR } else { rex.ty().of_parameter() };
            let param = Rex::new(inner.kind().clone(), ty);
            Some((name.clone(), param.with_origin(inner.origin())))
        };
        expressions.flat_map(Rex::preorder).filter_map(typed).collect()
    }

    /// The plan's parameters by name, each with the type of its first use that has one, or of its
    /// widest use as an integer.
    pub(crate) fn parameters(&self) -> IndexMap<Arc<str>, Rex> {
        let mut found = IndexMap::<Arc<str>, Rex>::new();
        for (name, param) in self.parameter_uses() {
            let gives_way = |old: &Rex| {
                old.is_untyped() || (param.ty().is_integer() && old.ty().widens_to(param.ty()))
            };
            if found.get(&name).is_none_or(gives_way) {
                found.insert(name, param);
            }
        }
        found
    }

    /// Whether a parameter has got a type from what it meets. A count of rows has the same one for any value.
    pub(crate) fn has_typed_parameter(&self) -> bool {
        let is_typed = |it: &Rex| {
            matches!(it.kind(), RexKind::Param(_))
                && !it.is_untyped()
                && !matches!(it.ty().shape(), Some(Shape::Dynamic(_)))
        };
        self.preorder_with_subqueries().any(|node| match node.kind() {
            RelKind::Sort(sort) => sort.keys.iter().any(|key| key.expr.exists(is_typed)),
            _ => node.expressions().any(|it| it.exists(is_typed)),
        })
    }

    /// PostgreSQL gives `$1` the type of its first use, so with two types the order of the
    /// clauses and conjuncts would matter.
    pub(crate) fn require_one_type_per_parameter(&self) -> Result<()> {
        let first = self.parameters();
        for (name, param) in self.parameter_uses().into_iter().filter(|it| it.0.starts_with('$')) {
            let (a, b) = (first[&name].ty(), param.ty());
            if a != b && !param.is_untyped() && !(a.is_integer() && b.is_integer()) {
                let message = format!(
                    "`{name}` is used both as {a} and as {b}; cast it to one of them in each place"
                );
                return Err(Error::Unsupported(message, param.origin()));
            }
        }
        Ok(())
    }

    /// The plan without the casts of `$1` to the type that all places here and in `other` give it anyway.
    pub(crate) fn without_restated_types(&self, other: &Self) -> Self {
        if !self.tree_pattern_bits().contains(pattern::PARAM) {
            return self.clone();
        }
        let rels = self.preorder_with_subqueries().chain(other.preorder_with_subqueries());
        let is_numbered =
            |it: &&Rex| matches!(it.kind(), RexKind::Param(name) if name.starts_with('$'));
        let uses: Vec<&Rex> =
            rels.flat_map(Rel::expressions).flat_map(Rex::preorder).filter(is_numbered).collect();
        let typed = [self.parameter_uses(), other.parameter_uses()].concat();
        self.transform_all_expressions_with_subqueries(|rex| {
            let inner = rex.as_call(Op::Cast)?.first().filter(|it| it.is_untyped())?;
            let mut own = typed.iter().filter(|(_, it)| it.kind() == inner.kind());
            own.all(|(_, it)| it.ty() == rex.ty()).then_some(())?;
            let is_it = |it: &&&Rex| it.kind() == inner.kind() && it.ty() == rex.ty();
            uses.iter().find(is_it).map(|it| (*it).clone())
        })
    }

    /// The plan under a WITH that nothing reads, which holds these parameters.
    pub(crate) fn with_unused_parameters(self, unused: impl IntoIterator<Item = Rex>) -> Rel {
        let named = |value: Rex| Named { attribute: Attribute::new("", value.ty()), value };
        let columns: Vec<_> = unused.into_iter().map(named).collect();
        if columns.is_empty() {
            return self;
        }
        let row = Values { columns: Vec::new(), rows: vec![Vec::new()] };
        let project = Project { input: Rel::new(RelKind::Values(row)), columns, alias: None };
        Rel::new(RelKind::With(With {
            id: CteId::fresh(),
            name: UNUSED.into(),
            definition: Rel::new(RelKind::Project(project)),
            body: self,
            materialized: false,
        }))
    }
}

impl DataType {
    /// The type of a parameter that meets this one: it may be longer or finer than a column.
    pub(crate) fn of_parameter(self) -> Self {
        match self {
            Self::Varchar(_) => Self::TEXT,
            Self::Decimal(..) => Self::Numeric,
            Self::ExtendedDecimal(..) => Self::ExtendedNumeric,
            _ => self,
        }
    }
}
