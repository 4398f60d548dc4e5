//! Checked constructors that the readers of other engines' plans share. Their errors have no
//! position; a reader that knows one adds it with [`at`].

use std::sync::Arc;

use crate::plan::{
    AggFunc, Attribute, Catalog, DataType, Filter, FunctionKind, Named, Op, Project, Rel, RelKind,
    Rex, RexKind, SetKind, SetOp, SubqueryKind, Table, UserFunction, Value, Values, Volatility,
    Window, WindowCall, WindowFunc, unify,
};
use crate::tree::Origin;
use crate::{Error, Result};

pub(super) fn unsupported(what: impl Into<String>) -> Error {
    Error::Unsupported(what.into(), Origin::UNKNOWN)
}

pub(super) fn invalid(why: impl Into<String>) -> Error {
    Error::Invalid(why.into(), Origin::UNKNOWN)
}

pub(super) fn unknown_name(why: String) -> Error {
    Error::Name(why, Origin::UNKNOWN)
}

fn mistyped(why: impl Into<String>) -> Error {
    Error::Type(why.into(), Origin::UNKNOWN)
}

/// `error`, placed at `place` unless it has a place.
pub(super) fn at(mut error: Error, place: Origin) -> Error {
    let (Error::Syntax(_, origin)
    | Error::Name(_, origin)
    | Error::Type(_, origin)
    | Error::Unsupported(_, origin)
    | Error::Invalid(_, origin)
    | Error::Limit(_, origin)) = &mut error;
    if !origin.is_known() {
        *origin = place;
    }
    error
}

pub(super) fn integer(value: i32) -> Rex {
    Rex::literal(Value::integer(value.into()), DataType::Integer)
}

#[cfg(feature = "substrait")]
pub(super) fn string(text: &str) -> Rex {
    Rex::literal(Value::String(text.into()), DataType::TEXT)
}

pub(super) fn call(op: Op, args: impl IntoIterator<Item = Rex>) -> Result<Rex> {
    Rex::checked_call(op, args.into_iter().collect())
}

/// `rex` with what `catalog` declares, if it calls an undeclared function.
pub(super) fn declared(rex: Rex, catalog: &dyn Catalog) -> Rex {
    if let RexKind::Call(Op::User(function), args) = rex.kind()
        && function.volatility == Volatility::Undeclared
        && let Some(declaration) = catalog.function(&[function.name.as_str()])
        && let FunctionKind::Scalar(ty) = declaration.kind
    {
        let function = UserFunction { volatility: declaration.volatility, ..*function };
        let plain = |_| Rex::call(Op::User(function), args.clone(), ty);
        return declaration.call(function.name.as_str(), args.clone()).unwrap_or_else(plain);
    }
    rex
}

pub(super) fn not(condition: Rex) -> Rex {
    Rex::call(Op::Not, vec![condition], DataType::Boolean)
}

pub(super) fn or(conditions: impl IntoIterator<Item = Rex>) -> Rex {
    let mut conditions: Vec<Rex> = conditions.into_iter().collect();
    match conditions.len() {
        0 => Rex::boolean(false),
        1 => conditions.swap_remove(0),
        _ => Rex::call(Op::Or, conditions, DataType::Boolean),
    }
}

/// `rex`, which must be a truth value.
pub(super) fn condition(rex: Rex) -> Result<Rex> {
    match rex.ty() {
        DataType::Boolean | DataType::Unknown => Ok(rex),
        DataType::Null => Ok(rex.cast_to(DataType::Boolean)),
        ty => Err(mistyped(format!("a condition must be BOOLEAN, not {ty}"))),
    }
}

/// An OFFSET or FETCH. NULL is none.
pub(super) fn row_count(count: Rex) -> Result<Option<Rex>> {
    match count.kind() {
        RexKind::Literal(Value::Null) => Ok(None),
        RexKind::Literal(value) if value.as_integer().is_some_and(|count| count >= 0) => {
            Ok(Some(count.cast_to(DataType::BigInt)))
        }
        RexKind::Param(_) => Ok(Some(count.coerce_to(DataType::BigInt))),
        _ => Err(unsupported("a number of rows that is negative or not a constant")),
    }
}

pub(super) fn subquery(kind: SubqueryKind, mut operands: Vec<Rex>, plan: Rel) -> Result<Rex> {
    let (width, compared) = (plan.output().len(), operands.len());
    let ty = match kind {
        SubqueryKind::Exists if compared == 0 => DataType::Boolean,
        SubqueryKind::Scalar if compared == 0 && width == 1 => plan.output()[0].ty,
        SubqueryKind::Any(op) if compared == width && (width == 1 || op == Op::Eq && width > 1) => {
            let mut columns: Vec<_> = plan.output().iter().map(Rex::column).collect();
            for (operand, column) in operands.iter_mut().zip(&mut columns) {
                let problem = format!("{} cannot be compared to {}", operand.ty(), column.ty());
                unify([operand, column]).ok_or_else(|| mistyped(problem))?;
            }
            let plan = with_values(&plan, columns);
            return Ok(Rex::new(RexKind::Subquery(kind, operands, plan), DataType::Boolean));
        }
        _ => {
            return Err(invalid(format!("a subquery of {width} columns with {compared} operands")));
        }
    };
    Ok(Rex::new(RexKind::Subquery(kind, operands, plan), ty))
}

pub(super) fn aggregate_type(func: AggFunc, args: &[Rex]) -> Result<DataType> {
    let types: Vec<_> = args.iter().map(Rex::ty).collect();
    func.result_type(&types).ok_or_else(|| {
        let names: Vec<_> = types.iter().map(DataType::to_string).collect();
        mistyped(format!("`{}` does not apply to ({})", func.name(), names.join(", ")))
    })
}

/// A window function with its operands and type, unless it is an aggregate.
pub(super) fn window_function(
    func: WindowFunc,
    args: &[Rex],
) -> Result<Option<(WindowFunc, Vec<Rex>, DataType)>> {
    use WindowFunc::*;
    if matches!(func, Aggregate(_)) {
        return Ok(None);
    }
    let mut args = args.to_vec();
    if matches!(func, Lag | Lead) && matches!(args.len(), 1 | 2) {
        let defaults = [integer(1), Rex::literal(Value::Null, args[0].ty())];
        args.extend_from_slice(&defaults[args.len() - 1..]);
    }
    let ty = match (func, args.as_mut_slice()) {
        (RowNumber | Rank | DenseRank, []) => Some(DataType::BigInt),
        (PercentRank | CumeDist, []) => Some(DataType::Double),
        (Ntile, [buckets]) if buckets.ty().is_integer() => Some(DataType::BigInt),
        (FirstValue | LastValue, [value]) => Some(value.ty()),
        (NthValue, [value, position]) if position.ty().is_integer() => Some(value.ty()),
        (Lag | Lead, [value, offset, default]) if offset.ty().is_integer() => {
            unify([value, default])
        }
        _ => None,
    };
    let ty =
        ty.ok_or_else(|| mistyped(format!("`{}` does not apply to these operands", func.name())))?;
    Ok(Some((func, args, ty)))
}

/// The table that the longest tail of `name` names: an engine qualifies more than a schema may.
pub(super) fn table(catalog: &dyn Catalog, name: &[&str]) -> Result<Arc<Table>> {
    let found = (0..name.len()).find_map(|skipped| catalog.table(&name[skipped..]));
    found.ok_or_else(|| unknown_name(format!("unknown table `{}`", name.join("."))))
}

/// A new column that holds `value`.
pub(super) fn named(name: &str, value: Rex) -> Named<Rex> {
    let nullable = value.as_column().is_none_or(|column| column.nullable);
    Named { attribute: Attribute::new(name, value.ty()).with_nullable(nullable), value }
}

pub(super) fn filter(input: Rel, condition: Rex) -> Rel {
    Rel::new(RelKind::Filter(Filter { input, condition }))
}

pub(super) fn project(input: Rel, columns: Vec<Named<Rex>>) -> Rel {
    Rel::new(RelKind::Project(Project { input, columns, alias: None }))
}

/// A projection, unless it would only copy its input's columns under their own names.
pub(super) fn project_if_needed(input: Rel, columns: Vec<Named<Rex>>) -> Rel {
    let copies = |(column, own): (&Named<Rex>, &Attribute)| {
        column.value.as_column().is_some_and(|read| read.id == own.id)
            && column.attribute.name == own.name
    };
    if columns.len() == input.output().len() && columns.iter().zip(input.output()).all(copies) {
        return input;
    }
    project(input, columns)
}

/// `input` with a new value for each of its columns.
fn with_values(input: &Rel, values: Vec<Rex>) -> Rel {
    let columns = input.output().iter().zip(values).map(|(own, value)| named(&own.name, value));
    project_if_needed(input.clone(), columns.collect())
}

pub(super) fn window(input: Rel, calls: Vec<Named<WindowCall>>) -> Rel {
    if calls.is_empty() { input } else { Rel::new(RelKind::Window(Window { input, calls })) }
}

/// Gives each of `columns` the type at which it meets its values in `rows`, and converts those.
fn unify_columns(columns: &mut [Attribute], rows: &mut [Vec<Rex>]) -> Result<()> {
    if let Some(row) = rows.iter().find(|row| row.len() != columns.len()) {
        return Err(invalid(format!("{} columns where {} are expected", row.len(), columns.len())));
    }
    for (position, column) in columns.iter_mut().enumerate() {
        let mut declared = Rex::column(column);
        let values = rows.iter_mut().map(|row| &mut row[position]);
        let ty = unify(values.chain([&mut declared]));
        column.ty = ty.ok_or_else(|| mistyped(format!("column {position} has no common type")))?;
    }
    Ok(())
}

/// Constant rows. A column of type NULL takes its type from them.
pub(super) fn values(mut columns: Vec<Attribute>, mut rows: Vec<Vec<Rex>>) -> Result<Rel> {
    for row in &mut rows {
        for (value, column) in row.iter_mut().zip(&columns) {
            if column.ty != DataType::Null {
                *value = value.clone().cast_to(column.ty);
            }
        }
    }
    unify_columns(&mut columns, &mut rows)?;
    Ok(Rel::new(RelKind::Values(Values { columns, rows })))
}

pub(super) fn set_op(kind: SetKind, all: bool, inputs: Vec<Rel>) -> Result<Rel> {
    let [first, _, ..] = inputs.as_slice() else {
        return Err(invalid("a set operation needs two inputs or more"));
    };
    let untyped = |column: &Attribute| Attribute::new(column.name.clone(), DataType::Null);
    let mut columns: Vec<_> = first.output().iter().map(untyped).collect();
    let row = |input: &Rel| input.output().iter().map(Rex::column).collect();
    let mut rows: Vec<Vec<Rex>> = inputs.iter().map(row).collect();
    unify_columns(&mut columns, &mut rows)?;
    let inputs = inputs.iter().zip(rows).map(|(input, row)| with_values(input, row)).collect();
    Ok(Rel::new(RelKind::SetOp(SetOp { kind, all, inputs, columns })))
}
