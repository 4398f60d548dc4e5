//! Keeps the types that an engine reports for a statement's columns and parameters. They can be finer than
//! a plan's, and are not known at all for what passes through, so they are sure only of a value that is
//! computed as it was.

use rustc_hash::FxHashMap;

use super::lineage::{Lineage, has_modifiers, reads_nothing};
use super::telling::keeps_forms;
use crate::plan::{Attribute, DataType, Named, Op, Project, Rel, RelKind, Rex, RexKind};
use crate::sql::Dialect;
use crate::tree::TreeNode;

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
    // Such an engine types a parameter by the value that it is given.
    let takes_value_types = !spec.conversions.infers_parameters && !before.parameters().is_empty();
    let (mut old, mut new) = (Lineage::of(before), Lineage::of(&after));
    let mut columns: Vec<_> = after.output().iter().map(Named::column).collect();
    for (column, was) in columns.iter_mut().zip(before.output()) {
        let (wanted, found) = (old.column(was), new.column(&column.attribute));
        if wanted.is_unsure && spec.types.drops_modifiers {
            return None;
        }
        if wanted.shape == found.shape {
            continue;
        }
        column.value = match (constant(before, was), wanted.declared) {
            (Some(written), _) => written.clone(),
            _ if takes_value_types && was.ty.is_number() => return None,

            (_, None)
                if spec.types.drops_modifiers || !(was.ty.is_exact() || was.ty.is_string()) =>
            {
                return None;
            }
            _ if spec.engine.is_none() && !wanted.is_portable => return None,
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

    uses.values().all(|types| match types[..] {
        [only] => !is_held || !only.is_opaque(),
        _ => {
            types.iter().all(|ty| *ty == types[0] && *ty != DataType::Unknown)
                && (!is_held || !types[0].is_opaque())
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
                    return Some(&own.value).filter(|it| reads_nothing(it) && !it.is_volatile());
                }
                &project.input
            }
            _ => return None,
        };
    }
}
