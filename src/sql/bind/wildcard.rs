//! `*` and `table.*`, with EXCLUDE, EXCEPT, REPLACE and RENAME.

use sqlparser::ast;

use super::scope::{Scope, find};
use super::select::Output;
use super::{Binder, row};
use crate::Result;
use crate::plan::{Attribute, ExprId, Rex};
use crate::sql::Dialect;
use crate::sql::dialect::spec::Using;
use crate::sql::names::{invalid, unknown};
use crate::tree::Origin;

impl<'a> Binder<'a> {
    /// The columns of the table that `name.*` stands for.
    fn columns_of(&mut self, name: &ast::ObjectName) -> Result<Vec<Attribute>> {
        let (dialect, (_, at)) = (self.dialect, self.dialect.fold_all(name)?);
        let parts = row::idents(name);
        for level in self.levels.iter_mut().rev() {
            let named = level.scope.ranges.iter().filter(|range| range.is_named(&parts, dialect));
            match named.collect::<Vec<_>>()[..] {
                [] => {}
                [only] => {
                    level.used = true;
                    return Ok(only.columns.clone());
                }
                _ => return Err(crate::Error::Name(format!("ambiguous table `{name}`"), at)),
            }
        }
        let known = self.level().scope.ranges.iter().filter_map(|range| range.name.last());
        Err(unknown("table or alias", &name.to_string(), known.map(|name| &**name), at))
    }

    pub(super) fn wildcard(
        &mut self,
        table: Option<&ast::ObjectName>,
        options: &'a ast::WildcardAdditionalOptions,
        outputs: &mut Vec<Output>,
    ) -> Result<()> {
        let ast::WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        let at = self.reach(wildcard_token.0.span);
        if self.levels.iter().flat_map(|level| &level.scope.ranges).any(|range| range.is_open) {
            self.findings.lose_columns();
        }
        if table.is_none()
            && self.has_moved_column
            && self.dialect.spec().names.using == Using::Unknown
        {
            self.dispute("the place of a column in USING");
        }
        let plain = ast::WildcardAdditionalOptions::default();
        let mut columns = match table {
            Some(name) => match self.columns_of(name) {
                Ok(columns) => columns,
                // It may name a struct.
                Err(error) => {
                    let spec = self.dialect.spec();
                    let may_be_struct =
                        spec.meaning.rows_by_fields != Some(true) || self.findings.is_open.get();
                    let value = self.name(&row::idents(name)).ok();
                    let value =
                        value.filter(|it| may_be_struct && it.ty().is_opaque()).ok_or(error)?;
                    if *options != plain {
                        self.findings.lose_columns();
                    }
                    outputs.extend(row::fields(self.typer(), value)?);
                    return Ok(());
                }
            },
            None if self.level().scope.ranges.is_empty() => {
                return Err(invalid("`*` needs a FROM clause", at));
            }
            None => self.level().scope.visible.clone(),
        };
        if *options != plain && self.findings.excuses() {
            outputs.extend(columns.iter().map(|column| (column.name.clone(), Rex::column(column))));
            return Ok(());
        }
        self.refuse([(opt_ilike.is_some() || opt_alias.is_some(), "this option of `*`")])?;
        let mut left_out: Vec<Vec<ast::Ident>> = Vec::new();
        let excluded = match opt_exclude {
            Some(ast::ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ast::ExcludeSelectItem::Multiple(names)) => names,
            None => &[],
        };
        left_out.extend(
            excluded
                .iter()
                .map(|name| name.0.iter().filter_map(|part| part.as_ident().cloned()).collect()),
        );
        if let Some(ast::ExceptSelectItem { first_element, additional_elements }) = opt_except {
            left_out.extend(
                [first_element]
                    .into_iter()
                    .chain(additional_elements)
                    .map(|name| vec![name.clone()]),
            );
        }
        let dialect = self.dialect;
        let is_named = |column: &Attribute, name: &ast::Ident| {
            dialect.same_name(&column.name, &dialect.fold(name))
        };
        let missing = |name: &ast::Ident, columns: &[Attribute]| {
            let known = columns.iter().map(|column| &*column.name);
            unknown("column", &name.value, known, crate::sql::parse::origin(name.span))
        };
        if table.is_none() && dialect.spec().names.using == Using::InPlace {
            let mut sides = Vec::new();
            for name in std::mem::take(&mut left_out) {
                let found =
                    if name.len() > 1 { self.name(&name)?.as_column().cloned() } else { None };
                match found.filter(|found| self.level().scope.is_merged(&found.name, dialect)) {
                    Some(side) => sides.push(side.id),
                    None => left_out.push(name),
                }
            }
            if !sides.is_empty() {
                columns = without(&self.level().scope, &sides, dialect, at)?;
            }
        }
        for name in &left_out {
            let before = columns.len();
            if let [only] = &name[..] {
                columns.retain(|column| !is_named(column, only));
            } else if let Some(found) = self.name(name)?.as_column() {
                columns.retain(|column| column.id != found.id);
            }
            if let Some(last) = name.last().filter(|_| columns.len() == before) {
                return Err(missing(last, &columns));
            }
        }
        let start = outputs.len();
        outputs.extend(
            columns.iter().map(|column| (column.name.clone(), Rex::column(column).with_origin(at))),
        );
        let place = |name: &ast::Ident| {
            let found = find(columns.iter(), &dialect.fold(name), dialect, at)?;
            let position = columns.iter().position(|column| Some(column) == found);
            position.map(|position| start + position).ok_or_else(|| missing(name, &columns))
        };
        for item in opt_replace.iter().flat_map(|replace| &replace.items) {
            outputs[place(&item.column_name)?] =
                (dialect.fold(&item.column_name).into(), self.expr(&item.expr)?);
        }
        let renamed = match opt_rename {
            Some(ast::RenameSelectItem::Single(one)) => std::slice::from_ref(one),
            Some(ast::RenameSelectItem::Multiple(all)) => all,
            None => &[],
        };
        for ast::IdentWithAlias { ident, alias } in renamed {
            outputs[place(ident)?].0 = dialect.fold(alias).into();
        }
        Ok(())
    }
}

/// What `*` shows without these columns of tables. A column that USING merges stays while one of
/// its sides does, and stands where the first of those would.
fn without(
    scope: &Scope,
    left_out: &[ExprId],
    dialect: Dialect,
    at: Origin,
) -> Result<Vec<Attribute>> {
    let mut columns: Vec<Attribute> = Vec::new();
    let all = scope.ranges.iter().flat_map(|range| &range.columns);
    for own in all.filter(|own| !left_out.contains(&own.id)) {
        let shown = match scope.visible.iter().find(|shown| shown.id == own.id) {
            None => find(scope.visible.iter(), &own.name, dialect, at)?,
            itself => itself,
        };
        columns.extend(shown.filter(|shown| !columns.contains(shown)).cloned());
    }
    Ok(columns)
}
