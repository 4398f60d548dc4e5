//! What PostgreSQL calls a select item that has no alias.

use sqlparser::ast::{self, AccessExpr, BinaryOperator, Expr, TrimWhereField};

use crate::plan::{DataType, Rex};
use crate::sql::Dialect;
use crate::sql::names::{UNNAMED, unnested};
use crate::tree::{TreeNode, grow};

/// The name of a select item with this value.
pub(super) fn of_item(expr: &Expr, value: &Rex) -> String {
    own_name(expr, value).or_else(|| name_of_kind(expr)).unwrap_or_else(|| UNNAMED.into())
}

/// The name of a column, field or function, which also names a cast of it or a CASE that ends in it.
fn own_name(expr: &Expr, value: &Rex) -> Option<String> {
    let fold = |name: &ast::Ident| Dialect::Postgres.fold(name).into_owned();
    let within = |inner: &Expr| grow(|| own_name(inner, value));
    let word = match unnested(expr) {
        Expr::Identifier(name) => return Some(fold(name)),
        Expr::CompoundIdentifier(parts) => return parts.last().map(fold),
        Expr::Function(function) => {
            let name = function.name.0.last()?.as_ident()?;
            // A phrase is named by its first word.
            return match name.value.split_once(['(', '{']).filter(|_| name.quote_style.is_none()) {
                Some((word, _)) => word.starts_with(char::is_alphabetic).then(|| word.into()),
                None => Some(fold(name)),
            };
        }
        Expr::IsNormalized { negated: false, .. } => "is_normalized",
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
