//! Puts two plans into the form in which a witness is sought for them.
//!
//! Their parameters become the columns of one more table, which has no name and one row. So they are
//! chosen and shrunk like any other value.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use crate::eval::uncomputed::DECLARED;
use crate::plan::{
    AggFunc, Attribute, Catalog, Column, Compute, DataType, Description, Join, JoinKind, Named, Op,
    Project, Pushed, Rel, RelKind, Rex, RexKind, Scan, Shape, SubqueryKind, Table, TableFunction,
    UserFunction, Value, Volatility, pattern,
};
use crate::sql::Dialect;
use crate::tree::TreeNode;

/// The table of the plans' parameters. One whose type is not sure is always NULL. There is none if two
/// may be the same, as `?1` and `$1`.
pub(super) fn parameters(plans: [&Rel; 2]) -> Option<Arc<Table>> {
    let mut columns = IndexMap::<Arc<str>, Column>::new();
    let mut note = |name: &Arc<str>, ty: DataType, nullable: bool| {
        let column =
            columns.entry(name.clone()).or_insert_with(|| Column::new(name.clone(), ty, true));
        column.nullable &= nullable;
        column.ty = match (column.ty, ty) {
            (DataType::Unknown, ty) | (ty, DataType::Unknown) => ty,
            (a, b)
                if a == b || (a.is_exact() && b.is_exact()) || (a.is_string() && b.is_string()) =>
            {
                a.min(b)
            }
            _ => DataType::Null,
        };
    };
    for plan in plans.into_iter().filter(|it| it.tree_pattern_bits().contains(pattern::PARAM)) {
        plan.parameter_uses().iter().for_each(|(name, param)| note(name, param.ty(), true));
        for node in plan.preorder_with_subqueries() {
            let counts = match node.kind() {
                RelKind::Sort(sort) => [sort.offset.as_ref(), sort.fetch.as_ref()],
                _ => [None, None],
            };
            for rex in counts.into_iter().flatten().flat_map(Rex::preorder) {
                if let RexKind::Param(name) = rex.kind() {
                    note(name, if rex.is_untyped() { DataType::BigInt } else { rex.ty() }, false);
                }
            }
            for rex in node.expressions().flat_map(Rex::preorder) {
                if let (RexKind::Call(op, _), [value, list]) = (rex.kind(), rex.operands())
                    && let RexKind::Param(name) = list.kind()
                    && (op.name().ends_with(" ANY({})") || op.name().ends_with(" ALL({})"))
                    && list.is_untyped()
                    && value.ty() != DataType::Unknown
                {
                    let array = Description::new("ARRAY", Shape::Array(value.ty().of_parameter()));
                    note(name, array.into(), true);
                }
            }
        }
    }
    // An engine may take two spellings for one parameter.
    let plain = |name: &Arc<str>| Some(name.get(1..)?.trim_start_matches('0').to_lowercase());
    (FxHashSet::from_iter(columns.keys().map(plain)).len() == columns.len()).then_some(())?;
    let typed = |column: Column| match column.ty {
        DataType::Unknown => Column { ty: DataType::Null, ..column },
        _ => column,
    };
    let mut table = Table::new([""; 0], columns.into_values().map(typed).collect());
    table.cautions.apart.push(Vec::new());
    Some(Arc::new(table))
}

/// The plan with reads of `parameters`, and with what the dialect and the catalog know of its calls.
pub(super) fn prepared(
    plan: &Rel,
    parameters: &Arc<Table>,
    catalog: &dyn Catalog,
    dialect: Dialect,
) -> Rel {
    let marked = |function: UserFunction| {
        let name = Vec::from_iter(function.name.as_str().split('.'));
        (function.model.0.is_none() && catalog.function(&name).is_some())
            .then(|| function.with_model(&DECLARED))
    };
    let plan = plan.transform_all_expressions_with_subqueries(|rex| {
        let call = |function| Rex::call(Op::User(function), rex.operands().to_vec(), rex.ty());
        match rex.kind() {
            RexKind::Param(name) => read(parameters, name, rex.ty()),
            RexKind::Call(Op::User(function), _) => {
                marked(*function).or_else(|| dialect.refined(rex)).map(call)
            }
            RexKind::Call(Op::Func(_), _) => dialect.refined(rex).map(call),
            RexKind::Call(Op::Cast, args) => infinity(args.first()?, rex.ty()),
            _ => infinity(rex, rex.ty()),
        }
    });
    plan.transform_up_with_subqueries(|node| match node.kind() {
        RelKind::Project(project) => with_rows_joined(project),
        RelKind::Aggregate(aggregate) => {
            let mut aggregate = aggregate.clone();
            for call in &mut aggregate.calls {
                if let AggFunc::User(function) = &mut call.value.func {
                    *function = marked(*function).unwrap_or(*function);
                }
            }
            Some(node.with_kind(RelKind::Aggregate(aggregate)))
        }
        _ => None,
    })
}

fn read(parameters: &Arc<Table>, name: &Arc<str>, ty: DataType) -> Option<Rex> {
    let attribute = |column: &Column| Attribute::new(column.name.clone(), column.ty);
    let columns = Vec::from_iter(parameters.columns.iter().map(attribute));
    let wanted = columns.iter().find(|column| column.name == *name)?.clone();
    let scan = Scan { table: parameters.clone(), alias: None, columns, pushed: Pushed::default() };
    let ty = if ty == DataType::Unknown { wanted.ty } else { ty };
    let plan = Rel::new(RelKind::Scan(scan)).narrowed_to(&[wanted]);
    Some(Rex::new(RexKind::Subquery(SubqueryKind::Scalar, Vec::new(), plan), ty))
}

/// The infinite date or time that a constant spells.
fn infinity(text: &Rex, ty: DataType) -> Option<Rex> {
    let Value::String(text) = text.as_literal().filter(|_| ty.is_instant())? else { return None };
    let value = match (&*text.to_ascii_lowercase(), ty) {
        ("infinity", DataType::Date) => Value::Date(i32::MAX),
        ("-infinity", DataType::Date) => Value::Date(i32::MIN),
        ("infinity", _) => Value::Timestamp(i64::MAX),
        ("-infinity", _) => Value::Timestamp(i64::MIN),
        _ => return None,
    };
    Some(Rex::literal(value, ty))
}

/// A select list whose only call that gives rows is known, as a lateral join with those rows.
fn with_rows_joined(project: &Project) -> Option<Rel> {
    let values = project.columns.iter().map(|column| &column.value);
    let mut calls =
        values.filter(|it| it.is_volatile()).flat_map(Rex::preorder).filter_map(|rex| {
            match rex.kind() {
                RexKind::Call(Op::User(it), _) if it.volatility == Volatility::Undeclared => {
                    Some((*it, rex))
                }
                _ => None,
            }
        });
    let (function, call) = calls.next().filter(|_| calls.next().is_none())?;
    matches!(function.model.0?.compute, Compute::Rows(_)).then_some(())?;
    let column = Attribute::new("", call.ty());
    let replaced = |named: &Named<Rex>| Named {
        attribute: named.attribute.clone(),
        value: named.value.transform_down(|rex| (rex == call).then(|| Rex::column(&column))),
    };
    let columns = project.columns.iter().map(replaced).collect();
    let function = UserFunction { volatility: Volatility::Immutable, ..function };
    let rows = TableFunction { function, args: call.operands().to_vec(), columns: vec![column] };
    let input = Rel::new(RelKind::Correlate(Join {
        left: project.input.clone(),
        right: Rel::new(RelKind::TableFunction(rows)),
        kind: JoinKind::Inner,
        condition: Rex::boolean(true),
    }));
    Some(Rel::new(RelKind::Project(Project { input, columns, alias: None })))
}
