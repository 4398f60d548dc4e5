//! Matches the columns that a plan declares with those of the schema's table.

use std::sync::Arc;

use substrait_prost as proto;
use substrait_prost::r#type::Kind;

use crate::Result;
use crate::interop::build::{self, invalid};
use crate::interop::substrait::types::{nearest, read_type};
use crate::plan::{Attribute, DataType, Scan, Shape, Table};

fn position(table: &Table, name: &str) -> Option<usize> {
    let find =
        |same: fn(&str, &str) -> bool| table.columns.iter().position(|own| same(&own.name, name));
    find(|a, b| a == b).or_else(|| find(str::eq_ignore_ascii_case))
}

/// Makes a column a plain string if the plan declares one: its engine neither pads nor collates it.
pub(super) fn adopt_type(table: &mut Arc<Table>, name: &str, ty: &proto::Type) {
    if let Some(at) = position(table, name)
        && matches!(table.columns[at].ty.shape(), Some(Shape::Padded(_) | Shape::Collated))
        && matches!(ty.kind, Some(Kind::String(_) | Kind::Varchar(_)))
    {
        retype(Arc::make_mut(table), at, DataType::TEXT);
    }
}

fn retype(table: &mut Table, at: usize, ty: DataType) {
    table.columns[at].ty = ty;
    table.checks.retain(|(columns, condition)| !condition.references().contains(columns[at].id));
    table.checks.iter_mut().for_each(|(columns, _)| columns[at].ty = ty);
    if let Some(declared) = &mut table.cautions.declared {
        retype(Arc::make_mut(declared), at, ty);
    }
}

/// The column of `scan` that a plan declares with this name and type.
pub(super) fn table_column(scan: &Scan, name: &str, ty: &proto::Type) -> Result<Attribute> {
    let table = scan.table.name.join(".");
    let column = position(&scan.table, name).map(|at| &scan.columns[at]);
    let column =
        column.ok_or_else(|| build::unknown_name(format!("`{table}` has no column `{name}`")))?;
    let agrees = match (read_type(ty), nearest(column.ty)) {
        (Ok(DataType::Varchar(_)), DataType::Varchar(_))
        | (Ok(DataType::Decimal(..)), DataType::Numeric) => true,
        (Ok(_), own) if matches!(ty.kind, Some(Kind::FixedChar(_))) => {
            matches!(own.shape(), Some(Shape::Padded(_)))
        }
        (Ok(declared), own) => declared == own || (declared.is_integer() && own.is_integer()),
        (Err(_), own) => own.is_opaque(),
    };
    if !agrees {
        let declared = read_type(ty)?;
        return Err(invalid(format!(
            "`{table}.{name}` is {declared} in the plan but {} in the schema",
            column.ty
        )));
    }
    Ok(column.clone())
}
