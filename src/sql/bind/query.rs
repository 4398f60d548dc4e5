//! Whole queries: their common table expressions, their bodies and VALUES.

use std::sync::Arc;

use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::order::Tail;
use super::scope::{Level, Scope};
use super::{Binder, computed, project};
use crate::plan::{
    Attribute, CteId, CteRef, DataType, Recursive, Rel, RelKind, Rex, SetKind, Values, With,
};
use crate::sql::Dialect;
use crate::sql::names::{invalid, unsupported};
use crate::tree::Origin;
use crate::{Error, Result};

/// A common table expression in scope.
pub(super) struct Cte {
    name: Arc<str>,
    id: CteId,
    columns: Vec<Attribute>,
    used: bool,
}

impl<'a> Binder<'a> {
    pub(super) fn query(&mut self, query: &'a ast::Query) -> Result<Rel> {
        self.nested(|binder| {
            let outer = binder.ctes.len();
            let tail = binder.tail(query)?;
            let definitions = binder.define_all(query)?;
            let body = match &*query.body {
                SetExpr::Select(select) => binder.select(select, &tail)?,
                body => {
                    let plan = binder.body(body)?;
                    binder.order_output(plan, &tail)?
                }
            };
            let ctes = binder.ctes.drain(outer..).zip(definitions).rev();
            Ok(ctes.filter(|(cte, _)| cte.used).fold(body, |body, (cte, definition)| {
                let origin = definition.origin();
                let with = With { id: cte.id, name: cte.name, definition, body };
                Rel::new(RelKind::With(with)).with_origin(origin)
            }))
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
                Ok(binder.table(&parts.collect::<Vec<_>>().into(), None)?.0)
            }
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => {
                Err(unsupported("a statement that changes data", binder.here))
            }
        })
    }

    /// Brings a query's common table expressions into scope, and gives their definitions.
    fn define_all(&mut self, query: &'a ast::Query) -> Result<Vec<Rel>> {
        let Some(ast::With { with_token: _, recursive, cte_tables }) = &query.with else {
            return Ok(Vec::new());
        };
        let outer = self.ctes.len();
        let mut definitions = Vec::with_capacity(cte_tables.len());
        for (position, cte) in cte_tables.iter().enumerate() {
            // Whether it is materialized changes no result.
            let ast::Cte { alias, query, from, materialized: _, closing_paren_token: _ } = cte;
            let at = self.reach(alias.name.span);
            self.refuse([(from.is_some(), "FROM after a common table expression")])?;
            self.descend()?;
            let name: Arc<str> = self.dialect.fold(&alias.name).into();
            if self.ctes[outer..].iter().any(|cte| self.dialect.same_name(&cte.name, &name)) {
                return Err(Error::Name(format!("`{name}` is defined twice in one WITH"), at));
            }
            // Under RECURSIVE, these names already hide tables, but cannot be read yet.
            let pending = if *recursive { &cte_tables[position..] } else { &[] };
            self.count(pending.len())?;
            let known = self.ctes.len();
            self.ctes.extend(
                pending.iter().map(|cte| Cte::new(self.dialect.fold(&cte.alias.name).into(), &[])),
            );
            let definition = if *recursive {
                self.recursive(&name, alias, query)?
            } else {
                let plan = self.query(query)?;
                self.rename(plan, alias)?
            };
            self.ctes.truncate(known);
            self.ctes.push(Cte::new(name, definition.output()));
            definitions.push(definition);
        }
        Ok(definitions)
    }

    fn recursive(
        &mut self,
        name: &Arc<str>,
        alias: &ast::TableAlias,
        mut query: &'a ast::Query,
    ) -> Result<Rel> {
        let at = self.here;
        let is_bare = |query: &ast::Query| {
            query.with.is_none() && self.tail(query).is_ok_and(|tail| tail.is_empty())
        };
        while let SetExpr::Query(inner) = &*query.body
            && is_bare(query)
        {
            query = inner;
        }
        let (left, right, all) = match &*query.body {
            SetExpr::SetOperation {
                left,
                op: SetOperator::Union,
                set_quantifier:
                    quantifier @ (SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None),
                right,
            } if is_bare(query) => (left, right, *quantifier == SetQuantifier::All),
            _ => {
                let plan = self.query(query)?;
                return self.rename(plan, alias);
            }
        };
        let anchor = self.body(left)?;
        let anchor = self.rename(anchor, alias)?;
        // Later rounds may hold NULLs, longer strings and, in PostgreSQL, more digits.
        let columns = anchor.output().iter().map(|column| {
            let ty = match column.ty {
                DataType::Varchar(_) => DataType::TEXT,
                DataType::Decimal(..) if self.dialect.is_like_postgres() => DataType::Numeric,
                ty => ty,
            };
            Attribute::new(column.name.clone(), ty)
        });
        let columns: Vec<_> = columns.collect();
        self.ctes.push(Cte::new(name.clone(), &columns));
        let step = self.body(right)?;
        let Some(Cte { id, used: true, .. }) = self.ctes.pop() else {
            return self.combine(SetKind::Union, all, vec![anchor, step]);
        };
        if step.output().len() != columns.len() {
            return Err(invalid(format!("the parts of `{name}` differ in their columns"), at));
        }
        let mut values = Vec::with_capacity(columns.len());
        for (found, wanted) in step.output().iter().zip(&columns) {
            let fits = found.ty.widens_to(wanted.ty)
                || (found.ty.is_integer() && wanted.ty.is_integer())
                || found.ty.is_opaque()
                || wanted.ty.is_opaque();
            if !fits && (self.dialect != Dialect::DuckDb || wanted.ty == DataType::Null) {
                let message = format!(
                    "column `{}` of `{name}` starts as {} but continues as {}; cast its first value",
                    wanted.name, wanted.ty, found.ty
                );
                return Err(Error::Type(message, at));
            }
            let value = Rex::column(found);
            let keeps = fits && found.ty != DataType::Null;
            values.push(if keeps { value } else { value.cast_to(wanted.ty) });
        }
        let step = self.with_values(step, values);
        let recursive = Recursive { id, name: name.clone(), anchor, step, all, columns };
        Ok(Rel::new(RelKind::Recursive(recursive)).with_origin(at))
    }

    /// A read of the common table expression with this name, if one is in scope.
    pub(super) fn cte(&mut self, name: &str, alias: Arc<str>) -> Result<Option<Rel>> {
        let dialect = self.dialect;
        let Some(cte) = self.ctes.iter_mut().rfind(|cte| dialect.same_name(&cte.name, name)) else {
            return Ok(None);
        };
        if cte.columns.is_empty() {
            let what =
                format!("this use of `{name}`: recursion must be in the last branch of its UNION");
            return Err(unsupported(what, self.here));
        }
        cte.used = true;
        let columns = cte.columns.iter().map(Attribute::new_instance).collect();
        Ok(Some(Rel::new(RelKind::CteRef(CteRef { id: cte.id, alias, columns }))))
    }

    pub(super) fn cte_names(&self) -> impl Iterator<Item = &str> {
        self.ctes.iter().map(|cte| &*cte.name)
    }

    /// The plan with the column names that an alias lists.
    pub(super) fn rename(&self, plan: Rel, alias: &ast::TableAlias) -> Result<Rel> {
        let ast::TableAlias { explicit: _, name, columns: names, at } = alias;
        let typed = names.iter().any(|column| column.data_type.is_some());
        self.refuse([
            (at.is_some(), "AT after an alias"),
            (typed, "types in this list of columns"),
        ])?;
        let names: Vec<_> =
            names.iter().map(|column| self.dialect.fold(&column.name).into()).collect();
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
            let ty = self.merge(&mut cells, "VALUES")?;
            let nullable =
                cells.iter().any(|cell| cell.as_literal().is_none_or(|value| value.is_null()));
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row[at] = cell);
            let name = match self.dialect {
                Dialect::DuckDb => format!("col{at}"),
                Dialect::Spark => format!("col{}", at + 1),
                _ => format!("column{}", at + 1),
            };
            columns.push(Attribute::new(name, ty).with_nullable(nullable));
        }
        Ok(Rel::new(RelKind::Values(Values { columns, rows })).with_origin(self.here))
    }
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

impl Cte {
    fn new(name: Arc<str>, columns: &[Attribute]) -> Self {
        Self { name, id: CteId::fresh(), columns: columns.to_vec(), used: false }
    }
}
