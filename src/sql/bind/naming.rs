//! The names that an engine gives to columns which the query does not name, or names twice.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sqlparser::ast::{self, AccessExpr, BinaryOperator, Expr, TrimWhereField};

use super::Binder;
use super::expr::{as_string, unnested};
use super::query::renamed;
use crate::Result;
use crate::plan::{DataType, Rel, Rex};
use crate::sql::Dialect;
use crate::tree::{TreeNode, grow};

/// What PostgreSQL calls a column for which it finds no name.
pub(in crate::sql) const UNNAMED: &str = "?column?";

impl Binder<'_> {
    /// The name of a select item without an alias; empty if the dialect's is no simple name.
    pub(super) fn implied_name(&self, mut expr: &Expr, value: &Rex) -> Arc<str> {
        let spark = self.dialect == Dialect::Spark;
        if self.dialect == Dialect::Postgres {
            return postgres_name(expr, value).into();
        }
        let ident = loop {
            expr = match expr {
                Expr::Nested(inner) => inner,
                Expr::Cast { expr: inner, .. } | Expr::Collate { expr: inner, .. } if spark => {
                    inner
                }
                // In the generic dialect, a quoted word may have turned out to be a string.
                Expr::Identifier(ident) => {
                    break Some(ident).filter(|_| as_string(value) != Some(&ident.value));
                }
                Expr::CompoundIdentifier(parts) => break parts.last(),
                Expr::Function(_) if spark => {
                    return value.as_column().map(|column| column.name.clone()).unwrap_or_default();
                }
                _ => break None,
            };
        };
        let Some(ast::Ident { value: name, .. }) = ident else { return Arc::default() };
        // All but Spark spell the name as the table does.
        match value.as_column() {
            Some(column) if !spark && self.dialect.same_name(&column.name, name) => {
                column.name.clone()
            }
            _ => name.as_str().into(),
        }
    }

    /// The plan as a table, in which DuckDB numbers the repeats of a name: `id`, `id_1`, `id_2`.
    pub(super) fn number_repeats(&self, plan: Rel) -> Result<Rel> {
        if self.dialect != Dialect::DuckDb {
            return Ok(plan);
        }
        let (mut taken, mut suffixes) = (FxHashSet::default(), FxHashMap::default());
        let mut names = Vec::with_capacity(plan.output().len());
        for column in plan.output() {
            let mut name = column.name.clone();
            while !name.is_empty() && !taken.insert(name.to_ascii_lowercase()) {
                let suffix = suffixes.entry(&column.name).or_insert(0);
                *suffix += 1;
                name = format!("{}_{suffix}", column.name).into();
            }
            names.push(name);
        }
        if suffixes.is_empty() { Ok(plan) } else { renamed(plan, &names, self.here) }
    }
}

/// PostgreSQL's name for a select item.
fn postgres_name(expr: &Expr, value: &Rex) -> String {
    own_name(expr, value).or_else(|| name_of_kind(expr)).unwrap_or_else(|| UNNAMED.into())
}

/// The name of a column, field or function, which also names a cast of it or a CASE that ends in it.
fn own_name(expr: &Expr, value: &Rex) -> Option<String> {
    let fold = |name: &ast::Ident| Dialect::Postgres.fold(name).into_owned();
    let within = |inner: &Expr| grow(|| own_name(inner, value));
    let word = match unnested(expr) {
        Expr::Identifier(name) => return Some(fold(name)),
        Expr::CompoundIdentifier(parts) => return parts.last().map(fold),
        Expr::Function(function) => return function.name.0.last()?.as_ident().map(fold),
        Expr::Cast { expr, .. } | Expr::Collate { expr, .. } => return within(expr),
        Expr::Case { else_result, .. } => return within(else_result.as_ref()?),
        Expr::CompoundFieldAccess { root, access_chain } => {
            let field = access_chain.iter().rev().find_map(|step| match step {
                AccessExpr::Dot(field) => Some(field),
                AccessExpr::Subscript(_) => None,
            });
            return within(field.unwrap_or(root));
        }
        Expr::Subquery(_) => {
            // Any other subquery is in an earlier branch of a CASE.
            let plan = value.preorder().filter_map(Rex::subquery).last()?;
            return plan.output().first().map(|column| column.name.to_string());
        }
        Expr::Array(_) => "array",
        Expr::AtTimeZone { .. } => "timezone",
        Expr::BinaryOp { op: BinaryOperator::Overlaps, .. } => "overlaps",
        Expr::Ceil { .. } => "ceil",
        Expr::Exists { negated: false, .. } => "exists",
        Expr::Extract { .. } => "extract",
        Expr::Floor { .. } => "floor",
        Expr::Overlay { .. } => "overlay",
        Expr::Position { .. } => "position",
        Expr::Substring { shorthand: true, .. } => "substr",
        Expr::Substring { .. } => "substring",
        Expr::Trim { trim_where: Some(TrimWhereField::Leading), .. } => "ltrim",
        Expr::Trim { trim_where: Some(TrimWhereField::Trailing), .. } => "rtrim",
        Expr::Trim { .. } => "btrim",
        Expr::Tuple(_) => "row",
        _ => return None,
    };
    Some(word.into())
}

/// The name of a CASE or a cast that has none of its own.
fn name_of_kind(mut expr: &Expr) -> Option<String> {
    loop {
        expr = match expr {
            Expr::Nested(inner) | Expr::Collate { expr: inner, .. } => inner,
            Expr::CompoundFieldAccess { root, .. } => root,
            Expr::Case { .. } => return Some("case".into()),
            Expr::Interval(_) => return Some("interval".into()),
            Expr::Cast { data_type, .. }
            | Expr::TypedString(ast::TypedString { data_type, .. }) => {
                return type_name(data_type);
            }
            _ => return None,
        };
    }
}

/// The name of a type, or of an array's elements, in PostgreSQL's catalog.
fn type_name(ty: &ast::DataType) -> Option<String> {
    use ast::ArrayElemTypeDef::{Qualified, SquareBracket};
    use ast::DataType as T;
    use ast::TimezoneInfo::{Tz, WithTimeZone};
    let name = match ty {
        T::Array(SquareBracket(element, _) | Qualified(element, _)) => {
            return grow(|| type_name(element));
        }
        T::Custom(name, _) => {
            return Some(Dialect::Postgres.fold(name.0.last()?.as_ident()?).into());
        }
        T::Char(_) | T::Character(_) => "bpchar",
        T::CharVarying(_) | T::CharacterVarying(_) => "varchar",
        T::BitVarying(_) => "varbit",
        T::Dec(_) | T::Decimal(_) => "numeric",
        T::Time(_, Tz | WithTimeZone) => "timetz",
        T::Timestamp(_, Tz | WithTimeZone) => "timestamptz",
        _ => match Dialect::Postgres.cast_type(ty) {
            DataType::Boolean => "bool",
            DataType::SmallInt => "int2",
            DataType::Integer => "int4",
            DataType::BigInt => "int8",
            DataType::Real => "float4",
            DataType::Double => "float8",
            _ => return ty.to_string().split([' ', '(']).next().map(str::to_ascii_lowercase),
        },
    };
    Some(name.into())
}
