//! The invariants that `Rel::new` and `Rex::new` take on trust and every other layer relies on.

use super::{
    AggFunc, Algorithm, Attribute, CteId, DataType, Distribution, Func, JoinKind, Op, Rel, RelKind,
    Rex, RexKind, Scan, SubqueryKind, Table, Value, WindowFunc,
};
use crate::tree::{TreeNode, grow};
use crate::{Error, Result};

/// What is wrong, if anything.
type Check = std::result::Result<(), String>;

fn require(holds: bool, otherwise: &str) -> Check {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

impl Rel {
    /// Checks that this is a complete, well-formed plan: every column and common table expression
    /// that it reads is in scope, no operator sees one id twice, and all types and positions fit.
    pub fn validate(&self) -> Result<()> {
        if let Some(column) = self.free_attributes().first() {
            let reads = |node: &&Rel| node.missing_input().contains(column.id);
            let origin = self.preorder_with_subqueries().find(reads).unwrap_or(self).origin();
            return Err(Error::Name(format!("column `{}` is not in scope", column.name), origin));
        }
        check_plan(self, &mut Vec::new())
    }
}

fn check_plan(node: &Rel, ctes: &mut Vec<(CteId, Vec<DataType>)>) -> Result<()> {
    for (position, input) in node.children().enumerate() {
        let depth = ctes.len();
        match node.kind() {
            RelKind::With(with) if position == 1 => {
                ctes.push((with.id, with.definition.row_type()))
            }
            RelKind::Recursive(it) if position == 1 => ctes.push((it.id, node.row_type())),
            _ => {}
        }
        grow(|| check_plan(input, ctes))?;
        ctes.truncate(depth);
    }
    node.inner_children().try_for_each(|plan| grow(|| check_plan(plan, ctes)))?;
    check_node(node)?;
    let RelKind::CteRef(reference) = node.kind() else { return Ok(()) };
    let problem = match ctes.iter().rfind(|(id, _)| *id == reference.id) {
        Some((_, types)) if fits(types.iter().copied(), &reference.columns) => return Ok(()),
        Some(_) => "does not have its definition's columns",
        None => "is not defined here",
    };
    Err(Error::Invalid(format!("`{}` {problem}", reference.alias), node.origin()))
}

/// Checks all of one operator that does not depend on those around it.
pub(super) fn check_node(node: &Rel) -> Result<()> {
    let types: rustc_hash::FxHashMap<_, _> = node.readable().map(|it| (it.id, it.ty)).collect();
    for expression in node.expressions().flat_map(Rex::preorder) {
        let declared = expression.as_column().and_then(|column| types.get(&column.id));
        require(declared.is_none_or(|ty| meet(*ty, expression.ty())), "a column has another type")
            .and_then(|()| check_expression(expression))
            .map_err(|problem| Error::Type(problem, expression.origin()))?;
    }
    check_operator(node)
        .and_then(|()| check_physical(node))
        .map_err(|problem| Error::Invalid(problem, node.origin()))
}

/// Whether a value of type `from` may stand in a column of type `to` without a cast.
fn meet(from: DataType, to: DataType) -> bool {
    from == to
        || from == DataType::Null
        || from == DataType::Unknown
        || to == DataType::Unknown
        || (from.is_exact() && to.is_exact())
        || (from.is_string() && to.is_string())
}

fn fits(types: impl ExactSizeIterator<Item = DataType>, columns: &[Attribute]) -> bool {
    types.len() == columns.len() && types.zip(columns).all(|(ty, column)| meet(ty, column.ty))
}

fn distinct<'a>(columns: impl Iterator<Item = &'a Attribute>) -> bool {
    let mut seen = rustc_hash::FxHashSet::default();
    columns.into_iter().all(|column| seen.insert(column.id))
}

fn check_condition<'a>(conditions: impl IntoIterator<Item = &'a Rex>) -> Check {
    let boolean = conditions.into_iter().all(|it| meet(it.ty(), DataType::Boolean));
    require(boolean, "a condition is not of type BOOLEAN")
}

fn check_operator(node: &Rel) -> Check {
    require(distinct(node.output().iter()), "two output columns have one id")?;
    let inputs_fit = || node.children().all(|it| fits(it.row_type().into_iter(), node.output()));
    match node.kind() {
        RelKind::Scan(scan) => check_scan(scan),
        RelKind::Values(values) => require(
            values.rows.iter().all(|row| fits(row.iter().map(Rex::ty), &values.columns)),
            "a row of VALUES does not fit its columns",
        ),
        RelKind::Filter(filter) => check_condition([&filter.condition]),
        RelKind::Project(project) => require(
            fits(project.columns.iter().map(|named| named.value.ty()), node.output()),
            "a projected expression does not have its column's type",
        ),
        RelKind::Join(join) | RelKind::Correlate(join) => {
            require(distinct(node.all_attributes()), "both sides of a join have one column id")?;
            let lateral = matches!(node.kind(), RelKind::Correlate(_));
            let pads_left = matches!(join.kind, JoinKind::Right | JoinKind::Full);
            require(!(lateral && pads_left), "a lateral join is right or full")?;
            check_condition([&join.condition])
        }
        RelKind::Aggregate(aggregate) => {
            let mut positions = aggregate.grouping_sets.iter().flatten().flatten();
            require(positions.all(|at| *at < aggregate.keys.len()), "a grouping set names no key")?;
            let typed = aggregate.keys.iter().all(|key| meet(key.value.ty(), key.attribute.ty));
            require(typed, "a grouping key does not have its column's type")?;
            aggregate.calls.iter().map(|call| &call.value).try_for_each(|call| {
                check_condition(&call.filter).and(check_aggregate(call.func, &call.args))
            })
        }
        RelKind::Window(window) => window.calls.iter().map(|it| &it.value).try_for_each(|call| {
            check_condition(&call.filter)?;
            let arity = match call.func {
                WindowFunc::Aggregate(func) => return check_aggregate(func, &call.args),
                WindowFunc::Ntile | WindowFunc::FirstValue | WindowFunc::LastValue => 1,
                WindowFunc::NthValue => 2,
                WindowFunc::Lag | WindowFunc::Lead => 3,
                _ => 0,
            };
            require(call.args.len() == arity, "a window function has the wrong number of arguments")
        }),
        RelKind::Sort(sort) => require(
            sort.offset.iter().chain(&sort.fetch).all(|rows| match rows.kind() {
                RexKind::Literal(value) => value.as_integer().is_some_and(|rows| rows >= 0),
                RexKind::Call(Op::User(_), _) => {
                    rows.references().is_empty() && !rows.has_subquery()
                }
                kind => matches!(kind, RexKind::Param(_)),
            }),
            "an offset or a fetch is neither a count nor a parameter",
        ),
        RelKind::SetOp(set) => {
            require(set.inputs.len() >= 2, "a set operation has fewer than two inputs")?;
            require(inputs_fit(), "the inputs of a set operation do not fit its columns")
        }
        RelKind::Recursive(_) => require(inputs_fit(), "a recursive query's parts do not fit"),
        RelKind::Extension(extension) => {
            require(distinct(node.all_attributes()), "two inputs have one column id")?;
            let retyped = |read: &Attribute| {
                extension.columns.iter().any(|column| column.id == read.id && column.ty != read.ty)
            };
            require(!node.all_attributes().any(retyped), "a passed column has another type")
        }
        RelKind::CteRef(_)
        | RelKind::With(_)
        | RelKind::TableFunction(_)
        | RelKind::Exchange(_) => Ok(()),
    }
}

fn check_scan(scan: &Scan) -> Check {
    let types = scan.table.columns.iter().map(|column| column.ty);
    require(fits(types, &scan.columns), "a scan does not have its table's columns")?;
    let mut projected = scan.pushed.projection.iter().flatten();
    require(projected.all(|at| *at < scan.columns.len()), "a scan projects no such column")?;
    check_condition(&scan.pushed.filters).and(check_table(&scan.table))
}

fn check_table(table: &Table) -> Check {
    require(!table.name.is_empty(), "a table has no name")?;
    if let Some(declared) = &table.cautions.declared {
        let types = |table: &Table| table.columns.iter().map(|it| it.ty).collect::<Vec<_>>();
        let is_same = declared.name == table.name && types(declared) == types(table);
        require(is_same, "a table is declared as another").and(check_table(declared))?;
    }
    let keys = table.distinct_columns().chain(table.foreign_keys.iter().map(|key| &key.columns));
    require(keys.flatten().all(|at| *at < table.columns.len()), "a key names no such column")?;
    let paired = table.foreign_keys.iter().all(|key| key.columns.len() == key.referenced.len());
    require(paired, "a foreign key and its parent key differ in length")?;
    table.checks.iter().try_for_each(|(columns, condition)| {
        let own = condition.references().is_subset(&columns.iter().collect());
        let fit = fits(table.columns.iter().map(|column| column.ty), columns);
        require(own && fit, "a CHECK is not over its table's columns")?;
        check_condition([condition]).and(condition.preorder().try_for_each(check_expression))
    })
}

fn check_physical(node: &Rel) -> Check {
    use Algorithm::*;
    let suits = matches!(
        (node.algorithm(), node.kind()),
        (None, _)
            | (Some(TopN | Presorted), RelKind::Sort(_))
            | (Some(HashJoin | MergeJoin | NestedLoopJoin), RelKind::Join(_))
            | (Some(NestedLoopJoin), RelKind::Correlate(_))
            | (Some(HashAggregate | StreamingAggregate), RelKind::Aggregate(_))
    );
    require(suits, "an algorithm does not suit its operator")?;
    let traits = node.trait_set();
    let mut named: Vec<_> = traits.collation.fields.iter().map(|field| field.column).collect();
    if let Distribution::Hash(keys) = traits.distribution {
        named.extend(keys);
    }
    let is_output = |id| node.output().iter().any(|column| column.id == id);
    let derived = node.declared_traits().is_none() && matches!(node.kind(), RelKind::Sort(_));
    require(derived || named.into_iter().all(is_output), "a trait names no output column")
}

fn does_not_apply(name: &str, types: &[DataType]) -> String {
    let types: Vec<_> = types.iter().map(DataType::to_string).collect();
    format!("`{name}` does not apply to ({})", types.join(", "))
}

fn check_aggregate(func: AggFunc, args: &[Rex]) -> Check {
    let types: Vec<DataType> = args.iter().map(Rex::ty).collect();
    func.result_type(&types).map(drop).ok_or_else(|| does_not_apply(func.name(), &types))
}

fn check_expression(node: &Rex) -> Check {
    let ty = node.ty();
    let types: Vec<DataType> = node.children().map(Rex::ty).collect();
    match node.kind() {
        RexKind::Literal(value) => require(is_of_type(value, ty), "a constant is not of its type"),
        RexKind::Column(_) | RexKind::Param(_) => Ok(()),
        RexKind::Call(Op::Cast | Op::Func(Func::TryCast), operands) => {
            require(operands.len() == 1, "a cast does not have one operand")
        }
        RexKind::Call(op, _) => match op.result_type(&types) {
            Some(result) if DataType::common(result, ty).is_some() => Ok(()),
            Some(result) => Err(format!("`{}` gives {result}, not {ty}", op.name())),
            None => Err(does_not_apply(op.name(), &types)),
        },
        RexKind::Subquery(kind, _, plan) => {
            let columns = plan.row_type();
            let fit = match kind {
                SubqueryKind::Scalar => {
                    types.is_empty() && matches!(*columns, [it] if meet(it, ty))
                }
                SubqueryKind::Exists => types.is_empty() && ty == DataType::Boolean,
                SubqueryKind::Any(op) => {
                    (op.is_comparison() && ty == DataType::Boolean)
                        && (types.len() == 1 || (*op == Op::Eq && !types.is_empty()))
                        && types.len() == columns.len()
                        && types.iter().zip(columns).all(|(a, b)| DataType::common(*a, b).is_some())
                }
            };
            require(fit, "a subquery's columns do not fit its use")
        }
    }
}

fn is_of_type(value: &Value, ty: DataType) -> bool {
    ty.is_opaque()
        || match value {
            Value::Null => true,
            Value::Boolean(_) => ty == DataType::Boolean,
            Value::Exact(number) => ty.is_exact() && (!ty.is_integer() || number.0.is_integer()),
            Value::Float(_) => ty.is_float(),
            Value::String(_) => ty.is_string(),
            Value::Date(_) => ty == DataType::Date,
            Value::Time(_) => ty == DataType::Time,
            Value::Timestamp(_) => ty == DataType::Timestamp,
            Value::Interval(_) => ty == DataType::Interval,
            Value::List(_) | Value::Json(_) | Value::Uncomputed(_) => false,
        }
}
