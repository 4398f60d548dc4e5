//! How each column of a plan is computed, and what that says of the type that an engine reports for it.

use rustc_hash::FxHashMap;

use crate::plan::{
    AggFunc, Attribute, CteId, DataType, ExprId, Named, Op, Rel, RelKind, Rex, RexKind,
    SubqueryKind,
};
use crate::sql::types::{has_precision, is_padded};
use crate::tree::{TreeNode, grow, hash_of};

/// How a value is computed.
#[derive(Clone, Copy)]
pub(super) struct Provenance {
    /// Equal only for values that are computed alike from columns of the same types.
    pub(super) shape: u64,
    /// Its type with the length or digits that an engine reports, unless that is not known.
    pub(super) declared: Option<DataType>,
    /// Whether a table or a cast states that type.
    pub(super) is_stated: bool,
    pub(super) is_constant: bool,
    /// Whether the writer may cast its parts to the plan's digits.
    pub(super) may_be_cast: bool,
    /// Whether no other text is sure to report the same type: an interval literal has the fields that it was
    /// written with, and what an engine folds has the length or digits of what is left.
    pub(super) is_unsure: bool,
    /// Whether every engine gives it that type.
    pub(super) is_portable: bool,
    /// Whether it is a MIN or MAX, to whose type another one makes no difference.
    is_extreme: bool,
}

/// What computes a column.
enum Definition<'p> {
    Stored(&'p crate::plan::Table, usize),
    Value(&'p Rex),
    Call(&'static str, &'p [Rex]),
    /// The column at this position of a function in FROM.
    Given(&'static str, &'p [Rex], usize),
    Merged(Vec<Rex>),
}

pub(super) struct Lineage<'p> {
    definitions: FxHashMap<ExprId, Definition<'p>>,
    known: FxHashMap<ExprId, Provenance>,
}

impl<'p> Lineage<'p> {
    pub(super) fn of(plan: &'p Rel) -> Self {
        let (mut all, mut ctes) = (FxHashMap::default(), FxHashMap::<CteId, &Rel>::default());
        all.reserve(128);
        let ids = |columns: &'p [Attribute]| columns.iter().map(|column| column.id).enumerate();
        let computed = |columns: &'p [Named<Rex>]| {
            columns
                .iter()
                .filter(|it| !it.passes_through())
                .map(|it| (it.attribute.id, Definition::Value(&it.value)))
        };
        let merged = |inputs: &[&Rel], at: usize| {
            Definition::Merged(inputs.iter().map(|it| Rex::column(&it.output()[at])).collect())
        };
        for node in plan.preorder_with_subqueries() {
            match node.kind() {
                RelKind::Scan(scan) => all.extend(
                    ids(&scan.columns).map(|(at, id)| (id, Definition::Stored(&scan.table, at))),
                ),
                RelKind::Project(project) => all.extend(computed(&project.columns)),
                RelKind::Aggregate(it) => {
                    all.extend(computed(&it.keys));
                    all.extend(it.calls.iter().map(|it| {
                        (it.attribute.id, Definition::Call(it.value.func.name(), &it.value.args))
                    }));
                }
                RelKind::Window(it) => {
                    all.extend(it.calls.iter().map(|it| {
                        (it.attribute.id, Definition::Call(it.value.func.name(), &it.value.args))
                    }));
                }
                RelKind::TableFunction(it) => {
                    all.extend(ids(&it.columns).map(|(at, id)| {
                        (id, Definition::Given(it.function.name.as_str(), &it.args, at))
                    }));
                }
                RelKind::Values(it) => {
                    all.extend(ids(&it.columns).map(|(at, id)| {
                        (
                            id,
                            Definition::Merged(it.rows.iter().map(|row| row[at].clone()).collect()),
                        )
                    }));
                }
                RelKind::SetOp(_) | RelKind::Recursive(_) => {
                    let inputs: Vec<_> = node.children().collect();
                    all.extend(ids(node.output()).map(|(at, id)| (id, merged(&inputs, at))));
                }
                RelKind::With(with) => drop(ctes.insert(with.id, &with.definition)),
                RelKind::CteRef(read) => {
                    let definition = ctes.get(&read.id).copied();
                    all.extend(
                        ids(&read.columns).map(|(at, id)| (id, merged(definition.as_slice(), at))),
                    );
                }
                _ => {}
            }
        }
        Self { definitions: all, known: FxHashMap::default() }
    }

    pub(super) fn column(&mut self, column: &Attribute) -> Provenance {
        if let Some(known) = self.known.get(&column.id) {
            return *known;
        }
        let ty = column.ty;
        let origin = grow(|| match self.definitions.remove(&column.id) {
            Some(Definition::Stored(table, at)) => {
                let hides = table.columns[at].has_finer_type && has_modifiers(ty);
                let shape = hash_of(&(ty, hides.then_some((&table.name, at))));
                let declared = Some(ty.finite()).filter(|_| !hides);
                Provenance {
                    shape,
                    declared,
                    is_stated: true,
                    is_constant: false,
                    is_unsure: false,
                    may_be_cast: false,
                    is_portable: true,
                    is_extreme: false,
                }
            }
            Some(Definition::Value(value)) => self.value(value),
            Some(Definition::Call(name, [only])) if name == AggFunc::SingleValue.name() => {
                self.value(only)
            }
            Some(Definition::Call(name, _)) if name == AggFunc::Count.name() => {
                Provenance { is_portable: true, ..self.call(0, &[], ty) }
            }
            Some(Definition::Call(name, operands @ [only]))
                if name == AggFunc::Min.name() || name == AggFunc::Max.name() =>
            {
                let own =
                    Provenance { is_extreme: true, ..self.call(hash_of(&name), operands, ty) };
                Some(self.value(only)).filter(|it| it.is_extreme).unwrap_or(own)
            }
            Some(Definition::Call(name, operands)) => self.call(hash_of(&name), operands, ty),
            Some(Definition::Given(name, operands, at)) => {
                let own = self.call(hash_of(&(name, at)), operands, ty);
                Provenance { declared: own.declared.filter(|_| !has_modifiers(ty)), ..own }
            }
            Some(Definition::Merged(values)) if values.len() == 1 => self.value(&values[0]),
            // An engine drops an empty branch before it reports the type.
            Some(Definition::Merged(values)) => {
                let merged = self.merged(0, &values, ty);
                let differs = |it: &Rex| {
                    let own = self.value(it).declared;
                    own != merged.declared && own.is_none_or(is_sized)
                };
                let may_differ = has_modifiers(ty) && values.iter().any(differs);
                Provenance { declared: merged.declared.filter(|_| !may_differ), ..merged }
            }
            None => self.call(0, &[], ty),
        });
        *self.known.entry(column.id).or_insert(origin)
    }

    fn value(&mut self, value: &Rex) -> Provenance {
        let ty = value.ty();
        grow(|| match value.kind() {
            _ if ty == DataType::Boolean => {
                Provenance { is_portable: true, ..self.call(0, &[], ty) }
            }
            RexKind::Column(column) => self.column(column),
            RexKind::Subquery(SubqueryKind::Scalar, _, plan) => self.column(&plan.output()[0]),
            RexKind::Literal(constant) => {
                let is_unsure = ty.finite() == DataType::Interval;
                let own = self.call(hash_of(&constant), &[], ty);
                // It may be a cast that was folded.
                let digits = || {
                    constant
                        .to_string()
                        .bytes()
                        .take_while(|it| *it != b'.')
                        .filter(u8::is_ascii_digit)
                        .count()
                };
                let is_bare = !is_sized(ty)
                    || (constant.is_null() && ty.is_string())
                    || ty.digits().is_some_and(|(whole, _)| usize::from(whole) <= digits());
                Provenance {
                    is_constant: true,
                    is_unsure,
                    declared: own.declared.filter(|_| is_bare),
                    ..own
                }
            }
            RexKind::Call(Op::Cast, operands)
                if !ty.is_opaque() || ty == DataType::timestamp_tz() =>
            {
                Provenance {
                    declared: Some(ty.finite()),
                    is_stated: true,
                    ..self.call(hash_of(&Op::Cast), operands, ty)
                }
            }
            // A count of no rows is filled in so.
            RexKind::Call(Op::Coalesce, operands)
                if ty == DataType::BigInt
                    && operands
                        .iter()
                        .skip(1)
                        .all(|it| it.as_literal().is_some() && it.ty() == ty) =>
            {
                self.value(&operands[0])
            }
            // Of strings, the extremes are known only by name.
            RexKind::Call(op, operands)
                if matches!(op, Op::Case | Op::Coalesce)
                    || matches!(op.name(), "greatest" | "least") =>
            {
                let results =
                    operands.iter().filter(|it| *op != Op::Case || it.ty() != DataType::Boolean);
                let merged = self.merged(hash_of(&op), &results.cloned().collect::<Vec<_>>(), ty);
                // An engine reports the length or digits of what is left when it has folded the constants.
                let is_fixed = |it: &Rex| match it.as_literal() {
                    Some(value) => value.is_null() || it.ty() == DataType::Boolean,
                    None => reads_nothing(it),
                };
                let folds = match op {
                    Op::Case => operands
                        .iter()
                        .any(|it| it.ty() == DataType::Boolean && it.exists(is_fixed)),
                    _ => reads_nothing(&operands[0]) || operands.iter().any(is_fixed),
                };
                let may_differ = folds && has_modifiers(ty);
                let is_unsure = merged.is_unsure || (may_differ && reads_nothing(value));
                let declared = merged.declared.filter(|_| !may_differ);
                Provenance { declared, is_unsure, may_be_cast: true, ..merged }
            }
            RexKind::Call(Op::NullIf, operands) if operands[0].ty() == ty => {
                self.value(&operands[0])
            }
            RexKind::Call(op @ Op::User(function), operands)
                if function.name.as_str().starts_with("CAST(")
                    && has_modifiers(ty)
                    && ty != DataType::TEXT =>
            {
                Provenance { declared: None, ..self.call(hash_of(&op), operands, ty) }
            }
            RexKind::Call(op @ (Op::Add | Op::Multiply), operands) => {
                let sum = operands
                    .iter()
                    .map(|operand| self.value(operand).shape)
                    .fold(0, u64::wrapping_add);
                self.call(hash_of(&(op, sum)), &[], ty)
            }
            RexKind::Call(op, operands) => self.call(hash_of(&op), operands, ty),
            _ => self.call(0, &[], ty),
        })
    }

    /// The result of a call, which has no length or digits.
    fn call(&mut self, function: u64, operands: &[Rex], ty: DataType) -> Provenance {
        let (mut shape, mut may_be_finer) = (hash_of(&(function, ty)), false);
        for operand in operands {
            let own = self.value(operand);
            shape = hash_of(&(shape, own.shape));
            may_be_finer |= own.declared.is_none() && operand.ty().is_string();
        }
        let declared = match ty.finite() {
            DataType::Varchar(_) if may_be_finer => None,
            DataType::Decimal(..) => Some(DataType::Numeric),
            DataType::Varchar(Some(_)) => Some(DataType::VARCHAR),
            DataType::Null | DataType::Unknown | DataType::Other(_) => None,
            ty => Some(ty),
        };
        Provenance {
            shape,
            declared,
            is_stated: false,
            is_constant: false,
            is_unsure: false,
            may_be_cast: false,
            is_portable: false,
            is_extreme: false,
        }
    }

    /// Values that become one keep a length or digits that they all have.
    fn merged(&mut self, function: u64, values: &[Rex], ty: DataType) -> Provenance {
        let parts: Vec<_> = values.iter().map(|value| self.value(value)).collect();
        let origin = self.call(
            parts.iter().fold(function, |shape, part| hash_of(&(shape, part.shape))),
            &[],
            ty,
        );

        let Some(first) = parts.first() else { return Provenance { is_constant: true, ..origin } };
        let is_typed = first.is_stated || (matches!(ty, DataType::Other(_)) && !first.is_constant);
        if parts.iter().all(|part| part.shape == first.shape) && is_typed {
            return *first;
        }
        let is_alike = parts.iter().all(|part| part.declared == first.declared);
        let is_portable = parts.iter().all(|part| part.is_portable);
        // Which of two kinds of string wins depends on their order, which a rewrite may change.
        let is_text =
            |part: &Provenance| part.declared == Some(DataType::TEXT) && !part.is_constant;
        let is_mixed = parts.iter().any(is_text)
            && parts.iter().any(|part| !is_text(part) && !part.is_constant);
        let is_sure = !is_mixed
            && (!has_modifiers(ty)
                || parts
                    .iter()
                    .all(|part| part.declared.is_some() || !part.is_stated && !part.is_constant));
        Provenance {
            declared: if is_alike { first.declared } else { origin.declared.filter(|_| is_sure) },
            is_portable: is_alike && is_portable,
            is_unsure: parts.iter().all(|part| part.is_unsure),
            ..origin
        }
    }
}

/// Whether a type may be declared with a length, digits or a precision.
pub(super) fn has_modifiers(ty: DataType) -> bool {
    matches!(ty.finite(), DataType::Varchar(_) | DataType::Decimal(..) | DataType::Numeric)
        || has_precision(ty)
        || is_padded(ty)
}

/// Whether a type has a length or digits.
fn is_sized(ty: DataType) -> bool {
    matches!(ty.finite(), DataType::Decimal(..) | DataType::Varchar(Some(_)))
        && ty != DataType::VARCHAR
}

pub(super) fn reads_nothing(value: &Rex) -> bool {
    !value.exists(|part| !matches!(part.kind(), RexKind::Literal(_) | RexKind::Call(..)))
}
