//! Whole queries: their bodies and VALUES.

use std::sync::Arc;

use sqlparser::ast::{self, SetExpr};

use super::findings::Findings;
use super::order::Tail;
use super::scope::{Level, Scope};
use super::{Binder, computed, project, whole};
use crate::Result;
use crate::plan::{Attribute, DataType, Rel, RelKind, Rex, Values};

use crate::sql::names::{invalid, unsupported};
use crate::tree::Origin;

impl<'a> Binder<'a> {
    pub(super) fn query(&mut self, query: &'a ast::Query) -> Result<Rel> {
        self.nested(|binder| {
            let outer = binder.ctes.len();
            let tail = Tail::of(query, binder.here)?;
            binder.refuse([(!query.locks.is_empty(), "this lock")])?;
            binder.define_all(query)?;
            let body = whole::query(binder, query, |binder| match &*query.body {
                SetExpr::Select(select) => binder.select(select, &tail),
                body => {
                    let plan = binder.body(body)?;
                    binder.order_output(plan, &tail)
                }
            })?;
            Ok(binder.ctes.drain(outer..).rfold(body, |body, cte| cte.around(body)))
        })
    }

    pub(super) fn body(&mut self, body: &'a SetExpr) -> Result<Rel> {
        self.nested(|binder| match body {
            SetExpr::Select(select) => binder.select(select, &Tail::default()),
            SetExpr::Query(query) => binder.query(query),
            SetExpr::SetOperation { .. } => binder.set_operation(body),
            SetExpr::Values(values) => binder.values(values),
            SetExpr::Table(table) => {
                let parts = table.schema_name.iter().chain(&table.table_name).cloned();
                let (plan, scope) = binder.table(&parts.collect::<Vec<_>>().into(), None)?;
                if scope.is_open() {
                    binder.findings.lose_columns();
                }
                Ok(plan)
            }
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => {
                Err(unsupported("a statement that changes data", binder.here))
            }
        })
    }

    /// The plan with the column names that an alias lists.
    pub(super) fn rename(&self, plan: Rel, alias: &ast::TableAlias) -> Result<Rel> {
        let ast::TableAlias { explicit: _, name, columns: names, at } = alias;
        let typed = names.iter().any(|column| column.data_type.is_some());
        self.refuse([
            (at.is_some(), "AT after an alias"),
            (typed, "types in this list of columns"),
        ])?;
        let is_long = names.len() > plan.output().len() && self.findings.excuses();
        let most = if is_long { plan.output().len() } else { names.len() };
        let names: Vec<_> =
            names.iter().take(most).map(|column| self.dialect.fold(&column.name).into()).collect();
        renamed(plan, &names, crate::sql::parse::origin(name.span))
    }

    fn values(&mut self, values: &'a ast::Values) -> Result<Rel> {
        let ast::Values { explicit_row: _, value_keyword: _, rows } = values;
        let width = rows.first().map_or(0, |row| row.content.len());
        let (mut rows, _) = self.within(Level::new(Scope::default()), |binder| {
            let row = |row: &'a ast::Parens<Vec<ast::Expr>>| {
                let at = binder.reach(row.opening_token.0.span);
                if row.content.len() != width || width == 0 {
                    return Err(invalid("the rows of VALUES differ in length, or are empty", at));
                }
                binder.exprs(&row.content)
            };
            rows.iter().map(row).collect::<Result<Vec<_>>>()
        })?;
        let mut columns = Vec::with_capacity(width);
        for at in 0..width {
            let mut cells: Vec<Rex> = rows.iter().map(|row| row[at].clone()).collect();
            let ty = self.typer().merge(&mut cells, "VALUES")?;
            let nullable =
                cells.iter().any(|cell| cell.as_literal().is_none_or(|value| value.is_null()));
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row[at] = cell);
            let (prefix, first) = self.dialect.spec().names.values;
            let name = format!("{prefix}{}", first + at);
            columns.push(Attribute::new(name, ty).with_nullable(nullable));
        }
        Ok(Rel::new(RelKind::Values(Values { columns, rows })).with_origin(self.here))
    }
}

/// Stands for rows of which nothing is known.
pub(super) fn unknown_rows(findings: &Findings) -> Rel {
    findings.lose_columns();
    let columns = vec![Attribute::new("", DataType::Unknown)];
    Rel::new(RelKind::Values(Values { columns, rows: Vec::new() }))
}

/// The plan with new names for its first columns.
pub(super) fn renamed(plan: Rel, names: &[Arc<str>], at: Origin) -> Result<Rel> {
    if names.is_empty() {
        return Ok(plan);
    }
    if names.len() > plan.output().len() {
        let message =
            format!("{} names are given for {} columns", names.len(), plan.output().len());
        return Err(invalid(message, at));
    }
    let name = |at: usize, column: &Attribute| names.get(at).unwrap_or(&column.name).clone();
    let columns = plan.output().iter().enumerate();
    Ok(match plan.kind() {
        RelKind::Values(values) => {
            let columns =
                columns.map(|(at, column)| Attribute { name: name(at, column), ..column.clone() });
            plan.with_kind(RelKind::Values(Values {
                columns: columns.collect(),
                rows: values.rows.clone(),
            }))
        }
        RelKind::Project(inner) => {
            let mut inner = inner.clone();
            for (at, column) in inner.columns.iter_mut().enumerate() {
                *column = computed(name(at, &column.attribute), column.value.clone());
            }
            plan.with_kind(RelKind::Project(inner))
        }
        _ => {
            let columns =
                columns.map(|(at, column)| computed(name(at, column), Rex::column(column)));
            project(plan.clone(), columns.collect())
        }
    })
}
