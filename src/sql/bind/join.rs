//! Joins, whether written with commas, ON, USING or NATURAL.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use sqlparser::ast::{self, JoinConstraint, JoinOperator};

use super::from::Item;
use super::scope::{Level, Scope, find};
use super::{Binder, computed, project};
use crate::plan::{Attribute, DataType, Join, JoinKind, Named, Op, Rel, RelKind, Rex, Values};
use crate::sql::dialect::spec::Using;
use crate::sql::limits;
use crate::sql::names::{cover, unknown, unsupported};
use crate::sql::types::{has_precision, is_padded};
use crate::{Error, Result};

impl<'a> Binder<'a> {
    /// The product of the items of a FROM clause; one empty row if it has none.
    pub(super) fn from(&mut self, items: &'a [ast::TableWithJoins]) -> Result<Item> {
        let base = self.levels.len();
        let Some((first, rest)) = items.split_first() else {
            let row = Values { columns: Vec::new(), rows: vec![Vec::new()] };
            return Ok((Rel::new(RelKind::Values(row)).with_origin(self.here), Scope::default()));
        };
        rest.iter().try_fold(self.joined(first, base)?, |left, item| {
            let is_join = self.dialect.spec().names.comma_is_join;
            if is_join.is_none() && item.joins.iter().any(depends_on_left) {
                self.dispute("a join after a comma");
            }
            let (own, later) =
                item.joins.split_at(if is_join == Some(true) { 0 } else { item.joins.len() });
            let product =
                self.join(left, JoinKind::Inner, &JoinConstraint::None, base, |binder| {
                    let first = binder.factor(&item.relation, base)?;
                    binder.joins(first, own, base)
                })?;
            self.joins(product, later, base)
        })
    }

    pub(super) fn joined(&mut self, item: &'a ast::TableWithJoins, base: usize) -> Result<Item> {
        let first = self.factor(&item.relation, base)?;
        self.joins(first, &item.joins, base)
    }

    fn joins(&mut self, mut left: Item, joins: &'a [ast::Join], base: usize) -> Result<Item> {
        use JoinOperator as J;
        // The conditions that wait until all the tables are joined.
        let mut waiting = Vec::new();
        let looks_ahead = self.dialect.spec().names.on_sees_later && looks_ahead(joins);
        for ast::Join { relation, global, join_operator } in joins {
            self.refuse([(*global, "GLOBAL JOIN")])?;
            let (kind, constraint) = match join_operator {
                J::Join(on) | J::Inner(on) | J::CrossJoin(on) | J::StraightJoin(on) => {
                    (JoinKind::Inner, on)
                }
                J::Left(on) | J::LeftOuter(on) => (JoinKind::Left, on),
                J::Right(on) | J::RightOuter(on) => (JoinKind::Right, on),
                J::FullOuter(on) => (JoinKind::Full, on),
                J::Semi(on) | J::LeftSemi(on) => (JoinKind::Semi, on),
                J::Anti(on) | J::LeftAnti(on) => (JoinKind::Anti, on),
                J::CrossApply | J::OuterApply => {
                    return Err(unsupported("APPLY; write JOIN LATERAL", self.here));
                }
                _ => return Err(unsupported("this kind of join", self.here)),
            };
            self.refuse([(
                looks_ahead && pads_left(kind),
                "an ON that names a later table, beside a right or full join",
            )])?;
            let constraint = match constraint {
                JoinConstraint::On(on) if looks_ahead && kind == JoinKind::Inner => {
                    waiting.push(on);
                    &JoinConstraint::None
                }
                constraint => constraint,
            };
            left =
                self.join(left, kind, constraint, base, |binder| binder.factor(relation, base))?;
        }
        if waiting.is_empty() {
            return Ok(left);
        }
        let (conditions, level) = self.within(Level::new(left.1), |binder| {
            waiting.into_iter().map(|on| binder.condition(on)).collect::<Result<Vec<_>>>()
        })?;
        Ok((super::filter(left.0, Some(Rex::and(conditions))), level.scope))
    }

    /// Joins `left` to the item that `bind_right` gives, which may read its columns.
    pub(super) fn join(
        &mut self,
        (left, left_scope): Item,
        kind: JoinKind,
        constraint: &'a JoinConstraint,
        base: usize,
        bind_right: impl FnOnce(&mut Self) -> Result<Item>,
    ) -> Result<Item> {
        let ((right, right_scope), level) = self.within(Level::new(left_scope), bind_right)?;
        let (mut scope, lateral) = (level.scope, level.used);
        let pads_left = pads_left(kind);
        self.refuse([(
            lateral && pads_left,
            "a right or full join whose right side reads its left",
        )])?;
        limits::TABLES.check(scope.ranges.len() + right_scope.ranges.len(), self.here)?;
        limits::COLUMNS.check(left.output().len() + right.output().len(), self.here)?;
        let spec = self.dialect.spec();
        if spec.names.strict_tables {
            refuse_same_alias(&scope, &right_scope, self.here)?;
        }
        let shared = self.shared_columns(constraint, &scope, &right_scope)?;
        let is_merged = |it: &Attribute| right_scope.is_merged(&it.name, self.dialect);
        let nests_using =
            || right_scope.ranges.len() > 1 && right_scope.visible.iter().any(is_merged);
        if spec.names.using == Using::OfLeftTable
            && ((pads_left && !shared.is_empty()) || nests_using())
        {
            self.findings.pass_whole();
        }
        let (ranges, visible) = (scope.ranges.len(), scope.visible.len());
        scope.ranges.extend(right_scope.ranges);
        scope.visible.extend(right_scope.visible);
        let (condition, level) = match constraint {
            JoinConstraint::On(on) => {
                // By the standard, ON cannot see the items before a comma; an outer query it can.
                let lenient = spec.names.implies_lateral || (spec.syntax.lenient && base == 0);
                self.hiding(base, !lenient, |binder| {
                    binder.within(Level::new(scope), |binder| binder.condition(on))
                })?
            }
            _ => {
                let equal = |(a, b): &(Attribute, Attribute)| {
                    self.typer().call(Op::Eq, vec![Rex::column(a), Rex::column(b)])
                };
                (Rex::and(shared.iter().map(equal).collect::<Result<Vec<_>>>()?), Level::new(scope))
            }
        };
        let mut scope = level.scope;
        let mut right_scope = Scope {
            ranges: scope.ranges.split_off(ranges),
            visible: scope.visible.split_off(visible),
        };
        let origin = cover(cover(left.origin(), right.origin()), condition.origin());
        let join = Join { left, right, kind, condition };
        let plan = Rel::new(if lateral { RelKind::Correlate(join) } else { RelKind::Join(join) })
            .with_origin(origin);
        if matches!(kind, JoinKind::Semi | JoinKind::Anti) {
            let rank =
                |column: &Attribute| shared.iter().position(|(left, _)| left.id == column.id);
            self.has_moved_column |= !shared.is_empty();
            if spec.names.using == Using::First {
                scope.visible.sort_by_key(|column| rank(column).unwrap_or(usize::MAX));
            }
            return Ok((plan, scope));
        }
        if pads_left {
            scope.pad();
        }
        if matches!(kind, JoinKind::Left | JoinKind::Full) {
            right_scope.pad();
        }
        scope.ranges.extend(right_scope.ranges);
        let (mut shared, first) = (shared, right_scope.visible.len());
        scope.visible.extend(right_scope.visible);
        if spec.names.using == Using::KeptSideFirst
            && !matches!(constraint, JoinConstraint::On(_) | JoinConstraint::None)
        {
            scope.visible.rotate_right(if kind == JoinKind::Right { first } else { 0 });
            shared.sort_by_key(|(a, b)| {
                scope.visible.iter().position(|it| it.id == a.id || it.id == b.id)
            });
        }
        let (plan, mut scope) = self.merge_columns((plan, scope), kind, &shared)?;
        if let JoinConstraint::UsingAlias(_, alias) = constraint {
            let name = vec![self.dialect.fold(alias).into()];
            scope.ranges.extend(Scope::of(name, &scope.visible[..shared.len()]).ranges);
        }
        Ok((plan, scope))
    }

    /// The pairs of columns that USING or NATURAL equates.
    fn shared_columns(
        &mut self,
        constraint: &JoinConstraint,
        left: &Scope,
        right: &Scope,
    ) -> Result<Vec<(Attribute, Attribute)>> {
        let dialect = self.dialect;
        let mut names: Vec<(Arc<str>, _)> = Vec::new();
        let may_be_hidden = |name: &ast::ObjectName| {
            let name = name.0.last().and_then(|it| it.as_ident()).map(|it| dialect.fold(it));
            let lacks = |side: &&Scope| {
                !side
                    .visible
                    .iter()
                    .any(|it| name.as_ref().is_some_and(|name| dialect.same_name(&it.name, name)))
            };
            [left, right].iter().filter(|side| lacks(side)).any(|side| side.is_open())
        };
        if match constraint {
            JoinConstraint::Natural => left.is_open() || right.is_open(),
            JoinConstraint::Using(list) => list.iter().any(may_be_hidden),
            _ => false,
        } {
            self.findings.lose_columns();
        }
        match constraint {
            JoinConstraint::On(_) | JoinConstraint::None => {}
            JoinConstraint::UsingAlias(..)
                if dialect.spec().names.using != Using::FirstAndMerged =>
            {
                return Err(unsupported("an alias for USING", self.here));
            }
            // Either side may have the columns among those that are not known.
            _ if self.findings.excuses() => {}
            JoinConstraint::Using(list) | JoinConstraint::UsingAlias(list, _) => {
                for name in list {
                    let (parts, at) = dialect.fold_all(name)?;
                    names.push((parts.join(".").into(), at));
                }
            }
            JoinConstraint::Natural => {
                let in_right = |name: &str| {
                    right.visible.iter().any(|other| dialect.same_name(&other.name, name))
                };
                let unnamed =
                    |scope: &Scope| scope.visible.iter().any(|column| column.name.is_empty());
                self.refuse([(
                    unnamed(left) && unnamed(right),
                    "a natural join of unnamed columns",
                )])?;
                let common = left.visible.iter().filter(|column| in_right(&column.name));
                names.extend(common.map(|column| (column.name.clone(), self.here)));
            }
        }
        let mut pairs: Vec<(Attribute, Attribute)> = Vec::with_capacity(names.len());
        for (name, at) in names {
            let pick = |scope: &Scope| {
                let known = scope.visible.iter().map(|column| &*column.name);
                let found = find(scope.visible.iter(), &name, dialect, at)?;
                found.cloned().ok_or_else(|| unknown("column in USING", &name, known, at))
            };
            let pair = (pick(left)?, pick(right)?);
            if pairs.iter().any(|(left, _)| left.id == pair.0.id) {
                return Err(Error::Name(format!("`{name}` is in USING twice"), at));
            }
            pairs.push(pair);
        }
        Ok(pairs)
    }

    /// Replaces each pair of shared columns by one.
    fn merge_columns(
        &mut self,
        (plan, mut scope): Item,
        kind: JoinKind,
        shared: &[(Attribute, Attribute)],
    ) -> Result<Item> {
        let (mut added, using) = (Vec::new(), self.dialect.spec().names.using);
        for (position, (left, right)) in shared.iter().enumerate() {
            let mut sides = vec![Rex::column(left), Rex::column(right)];
            let kept = usize::from(kind == JoinKind::Right);
            // The column keeps a length or precision only if both sides have it.
            let drops = self.dialect.spec().types.drops_modifiers;
            let may_hide = has_precision(left.ty) && self.findings.has_finer_types.get();
            if drops && (may_hide || is_padded(left.ty)) {
                self.findings.pass_whole();
            }
            let value = if kind == JoinKind::Full {
                self.typer().call(Op::Coalesce, sides)?
            } else if using == Using::FirstAndMerged && (drops || !left.ty.is_string()) {
                let ty = self.typer().merge(&mut sides, "USING")?;
                sides.swap(0, kept);
                match ty {
                    // No cast can name the type at which they meet. Where the first is NULL, both are.
                    DataType::Unknown => self.typer().call(Op::Coalesce, sides)?,
                    DataType::Other(_) => sides.swap_remove(0),
                    _ => sides.swap_remove(0).cast_to(ty),
                }
            } else {
                if using == Using::Unknown && left.ty != right.ty && !left.ty.is_string() {
                    self.dispute("the type of a column in USING");
                }
                sides.swap_remove(kept)
            };
            let merged = value.as_column().cloned().unwrap_or_else(|| {
                let column = computed(left.name.clone(), value.clone());
                added.push(column.clone());
                column.attribute
            });
            scope.visible.retain(|column| column.id != right.id);
            let place = scope.visible.iter().position(|column| column.id == left.id).unwrap_or(0);
            scope.visible.remove(place);
            self.has_moved_column |= place != position;
            let stays = matches!(using, Using::InPlace | Using::OfLeftTable);
            scope.visible.insert(if stays { place } else { position }, merged);
        }
        if added.is_empty() {
            return Ok((plan, scope));
        }
        let columns = plan.output().iter().map(Named::column).chain(added).collect();
        Ok((project(plan, columns), scope))
    }
}

fn refuse_same_alias(left: &Scope, right: &Scope, at: crate::tree::Origin) -> Result<()> {
    let taken = |name: &[Arc<str>]| left.ranges.iter().any(|range| range.name == name);
    match right.ranges.iter().find(|range| !range.name.is_empty() && taken(&range.name)) {
        Some(range) => {
            Err(Error::Name(format!("`{}` names two tables in one FROM", range.name.join(".")), at))
        }
        None => Ok(()),
    }
}

fn pads_left(kind: JoinKind) -> bool {
    matches!(kind, JoinKind::Right | JoinKind::Full)
}

/// Whether the ON of an inner join seems to qualify a column with a table that is joined later.
fn looks_ahead(joins: &[ast::Join]) -> bool {
    use JoinOperator::*;
    let mut later = FxHashSet::default();
    joins.iter().rev().any(|join| {
        let on = match &join.join_operator {
            Join(JoinConstraint::On(on)) | Inner(JoinConstraint::On(on)) if !later.is_empty() => {
                on.to_string()
            }
            _ => String::new(),
        };
        let mut words = on.split(|c: char| !c.is_alphanumeric() && c != '_');
        let is_named = words.any(|word| later.contains(&word.to_lowercase()));
        let name = match &join.relation {
            ast::TableFactor::Table { alias: Some(it), .. }
            | ast::TableFactor::Derived { alias: Some(it), .. } => Some(&it.name),
            ast::TableFactor::Table { name, .. } => name.0.last().and_then(|it| it.as_ident()),
            _ => None,
        };
        later.extend(name.map(|it| it.value.to_lowercase()));
        is_named
    })
}

/// Whether a join gives other rows or columns if more tables are on its left.
fn depends_on_left(join: &ast::Join) -> bool {
    use JoinOperator::*;
    let (Join(on) | Inner(on) | CrossJoin(on) | Left(on) | LeftOuter(on)) = &join.join_operator
    else {
        return true;
    };
    matches!(on, JoinConstraint::Natural | JoinConstraint::Using(_))
}
