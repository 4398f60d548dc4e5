//! Keeps the types that an engine reports for a statement's columns and parameters. They can be finer than
//! a plan's, and are not known at all for what passes through, so they are sure only of a value that is
//! computed as it was.

use rustc_hash::FxHashMap;

use super::telling::keeps_forms;
use super::untouched::hash;
use crate::plan::{
    AggFunc, Attribute, CteId, DataType, ExprId, Func, Named, Op, Project, Rel, RelKind, Rex,
    RexKind, SubqueryKind,
};
use crate::sql::Dialect;
use crate::sql::types::{has_precision, is_padded};
use crate::tree::{TreeNode, grow};

/// `after`, with the casts that give it the header of `before`; `None` if none are sure to.
pub(super) fn fit(before: &Rel, after: Rel, dialect: Dialect) -> Option<Rel> {
    let spec = dialect.spec();
    (keeps_parameters(before, &after) && keeps_forms(before, &after, dialect)).then_some(())?;
    // Only an engine knows what it calls the columns of VALUES.
    let is_guessed = |column: &Attribute| {
        column
            .name
            .strip_prefix(spec.names.values.0)
            .is_some_and(|rest| rest.parse::<u32>().is_ok())
    };
    (spec.engine.is_some() || !before.output().iter().any(is_guessed)).then_some(())?;
    let (mut old, mut new) = (Lineage::of(before), Lineage::of(&after));
    let mut columns: Vec<_> = after.output().iter().map(Named::column).collect();
    for (column, was) in columns.iter_mut().zip(before.output()) {
        let (wanted, found) = (old.column(was), new.column(&column.attribute));
        if wanted.has_fields && spec.types.drops_modifiers {
            return None;
        }
        if wanted.shape == found.shape {
            continue;
        }
        column.value = match (constant(before, was), wanted.declared) {
            (Some(written), _) => written.clone(),
            (_, None) => return None,
            (_, Some(_)) if spec.engine.is_none() && !wanted.is_portable => return None,
            (_, Some(_)) if wanted.declared == found.declared && found.is_stated => continue,
            (_, Some(ty)) if spec.types.drops_modifiers && has_modifiers(ty) => {
                let is_plain = wanted.declared == found.declared
                    && !found.is_constant
                    && !(found.may_be_cast && ty.is_exact());
                if is_plain {
                    continue;
                } else {
                    Rex::call(Op::Cast, vec![column.value.clone()], ty)
                }
            }
            _ if matches!(was.ty, DataType::Decimal(..))
                && !spec.types.unbounded_decimals
                && !found.is_stated =>
            {
                Rex::call(Op::Cast, vec![column.value.clone()], was.ty)
            }
            _ => continue,
        };
        column.attribute = Attribute { ty: column.value.ty(), ..column.attribute.new_instance() };
    }
    if columns.iter().all(Named::passes_through) {
        return Some(after);
    }
    Some(Rel::new(RelKind::Project(Project { input: after, columns, alias: None })))
}

/// Whether a type may be declared with a length, digits or a precision.
fn has_modifiers(ty: DataType) -> bool {
    matches!(ty.finite(), DataType::Varchar(_) | DataType::Decimal(..) | DataType::Numeric)
        || has_precision(ty)
        || is_padded(ty)
}

/// Only an engine knows the type of a parameter that meets a foreign construct, and its first use decides.
fn keeps_parameters(before: &Rel, after: &Rel) -> bool {
    let mut uses = FxHashMap::<_, Vec<DataType>>::default();
    before
        .parameter_uses()
        .into_iter()
        .for_each(|(name, param)| uses.entry(name).or_default().push(param.ty()));
    let is_held =
        after.exists(|node| matches!(node.kind(), RelKind::With(with) if with.holds_parameters()));
    // A query makes a bare parameter TEXT, whatever its readers do with it.
    let is_bare = |value: &Rex| matches!(value.kind(), RexKind::Param(_)) && value.is_untyped();
    let has_bare = |node: &Rel| {
        matches!(node.kind(), RelKind::Project(_) | RelKind::Values(_))
            && node.expressions().any(is_bare)
    };
    if !uses.is_empty() && before.preorder_with_subqueries().skip(1).any(has_bare) {
        return false;
    }
    let is_named = |ty: DataType| !ty.is_opaque() && ty != DataType::VARCHAR;
    uses.values().all(|types| match types[..] {
        [only] => !is_held || is_named(only),
        _ => {
            types.iter().all(|ty| *ty == types[0] && *ty != DataType::Unknown)
                && (!is_held || is_named(types[0]))
        }
    })
}

/// The expression of a column of the result, if it reads nothing.
fn constant<'p>(mut plan: &'p Rel, column: &Attribute) -> Option<&'p Rex> {
    loop {
        plan = match plan.kind() {
            RelKind::Sort(sort) => &sort.input,
            RelKind::Filter(filter) => &filter.input,
            RelKind::With(with) => &with.body,
            RelKind::Project(project) => {
                let own = project.columns.iter().find(|own| own.attribute.id == column.id)?;
                if !own.passes_through() {
                    let reads = |part: &Rex| {
                        !matches!(part.kind(), RexKind::Literal(_) | RexKind::Call(..))
                    };
                    return Some(&own.value)
                        .filter(|value| !value.exists(reads) && !value.is_volatile());
                }
                &project.input
            }
            _ => return None,
        };
    }
}

/// How a value is computed.
#[derive(Clone, Copy)]
struct Provenance {
    /// Equal only for values that are computed alike from columns of the same types.
    shape: u64,
    /// Its type with the length or digits that an engine reports, unless that is not known.
    declared: Option<DataType>,
    /// Whether a table or a cast states that type.
    is_stated: bool,
    is_constant: bool,
    /// Whether the writer may cast its parts to the plan's digits.
    may_be_cast: bool,
    /// Whether it may be an interval literal, whose type has the fields that it was written with.
    has_fields: bool,

    /// Whether every engine gives it that type.
    is_portable: bool,
}

/// What computes a column.
enum Definition<'p> {
    Stored(&'p crate::plan::Table, usize),
    Value(&'p Rex),
    Call(&'static str, &'p [Rex]),
    Merged(Vec<Rex>),
}

struct Lineage<'p> {
    definitions: FxHashMap<ExprId, Definition<'p>>,
    known: FxHashMap<ExprId, Provenance>,
}

impl<'p> Lineage<'p> {
    fn of(plan: &'p Rel) -> Self {
        let (mut all, mut ctes) = (FxHashMap::default(), FxHashMap::<CteId, &Rel>::default());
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
                    all.extend(ids(&it.columns).map(|(_, id)| {
                        (id, Definition::Call(it.function.name.as_str(), &it.args))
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

    fn column(&mut self, column: &Attribute) -> Provenance {
        if let Some(known) = self.known.get(&column.id) {
            return *known;
        }
        let ty = column.ty;
        let origin = grow(|| match self.definitions.remove(&column.id) {
            Some(Definition::Stored(table, at)) => {
                let hides = table.columns[at].has_finer_type && has_modifiers(ty);
                let shape = hash((ty, hides.then_some((&table.name, at))));
                let declared = Some(ty.finite()).filter(|_| !hides);
                Provenance {
                    shape,
                    declared,
                    is_stated: true,
                    is_constant: false,
                    has_fields: false,
                    may_be_cast: false,
                    is_portable: true,
                }
            }
            Some(Definition::Value(value)) => self.value(value),
            Some(Definition::Call(name, [only])) if name == AggFunc::SingleValue.name() => {
                self.value(only)
            }
            Some(Definition::Call(name, _)) if name == AggFunc::Count.name() => {
                Provenance { is_portable: true, ..self.call(0, &[], ty) }
            }
            Some(Definition::Call(name, operands)) => self.call(hash(name), operands, ty),
            Some(Definition::Merged(values)) if values.len() == 1 => self.value(&values[0]),
            Some(Definition::Merged(values)) => self.merged(0, &values, ty),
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
                let has_fields = ty.finite() == DataType::Interval;
                Provenance { is_constant: true, has_fields, ..self.call(hash(constant), &[], ty) }
            }
            RexKind::Call(Op::Cast, operands)
                if !ty.is_opaque() || ty == DataType::timestamp_tz() =>
            {
                Provenance {
                    declared: Some(ty.finite()),
                    is_stated: true,
                    ..self.call(hash(Op::Cast), operands, ty)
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
            RexKind::Call(
                op @ (Op::Case | Op::Coalesce | Op::Func(Func::Greatest | Func::Least)),
                operands,
            ) => {
                let results =
                    operands.iter().filter(|it| *op != Op::Case || it.ty() != DataType::Boolean);
                let merged = self.merged(hash(op), &results.cloned().collect::<Vec<_>>(), ty);
                // An engine reports the length or digits of what is left when it has folded the constants.
                let is_fixed = |it: &Rex| match it.as_literal() {
                    Some(value) => value.is_null() || it.ty() == DataType::Boolean,
                    None => it.references().is_empty(),
                };
                let folds = match op {
                    Op::Case => operands
                        .iter()
                        .any(|it| it.ty() == DataType::Boolean && it.exists(is_fixed)),
                    _ => operands[0].references().is_empty() || operands.iter().any(is_fixed),
                };
                let declared = merged.declared.filter(|_| !(folds && has_modifiers(ty)));
                Provenance { declared, may_be_cast: true, ..merged }
            }
            RexKind::Call(Op::NullIf, operands) if operands[0].ty() == ty => {
                self.value(&operands[0])
            }
            RexKind::Call(op @ Op::User(function), operands)
                if function.name.as_str().starts_with("CAST(")
                    && has_modifiers(ty)
                    && ty != DataType::TEXT =>
            {
                Provenance { declared: None, ..self.call(hash(op), operands, ty) }
            }
            RexKind::Call(op @ (Op::Add | Op::Multiply), operands) => {
                let sum = operands
                    .iter()
                    .map(|operand| self.value(operand).shape)
                    .fold(0, u64::wrapping_add);
                self.call(hash((op, sum)), &[], ty)
            }
            RexKind::Call(op, operands) => self.call(hash(op), operands, ty),
            _ => self.call(0, &[], ty),
        })
    }

    /// The result of a call, which has no length or digits.
    fn call(&mut self, function: u64, operands: &[Rex], ty: DataType) -> Provenance {
        let shape = operands
            .iter()
            .fold(hash((function, ty)), |shape, operand| hash((shape, self.value(operand).shape)));
        let declared = match ty.finite() {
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
            has_fields: false,
            may_be_cast: false,
            is_portable: false,
        }
    }

    /// Values that become one keep a length or digits that they all have.
    fn merged(&mut self, function: u64, values: &[Rex], ty: DataType) -> Provenance {
        let parts: Vec<_> = values.iter().map(|value| self.value(value)).collect();
        let origin = self.call(
            parts.iter().fold(function, |shape, part| hash((shape, part.shape))),
            &[],
            ty,
        );

        let Some(first) = parts.first() else { return Provenance { is_constant: true, ..origin } };
        if parts.iter().all(|part| part.shape == first.shape) && first.is_stated {
            return *first;
        }
        let is_alike = parts.iter().all(|part| part.declared == first.declared);
        let is_portable = parts.iter().all(|part| part.is_portable);
        // Which of two kinds of string wins depends on their order, which a rewrite may change.
        let is_text =
            |part: &Provenance| part.declared == Some(DataType::TEXT) && !part.is_constant;
        let is_sure = !parts.iter().any(is_text)
            || !parts.iter().any(|part| !is_text(part) && !part.is_constant);
        Provenance {
            declared: if is_alike { first.declared } else { origin.declared.filter(|_| is_sure) },
            is_portable: is_alike && is_portable,
            has_fields: parts.iter().all(|part| part.has_fields),
            ..origin
        }
    }
}
