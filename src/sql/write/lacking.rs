//! What an engine lacks, in terms of what it has.

use super::Writer;
use super::cast::exact_under_double;
use super::fragment::{Binding, Draft, Expr, Traits};
use super::select::Select;
use super::target::Target;
use super::usage::Reads;
use crate::Result;
use crate::plan::{
    AggCall, AggFunc, Aggregate, Attribute, CteId, CteRef, DataType, ExprId, Filter, Named, Op,
    Project, Rel, RelKind, Rex, RexKind, SetKind, SetOp, SubqueryKind, Value, Values, With,
};
use crate::sql::dialect::spec::Feature;
use crate::sql::types::digits_of_constant;

impl Writer {
    /// Whether an operator reads an enclosing query's columns, which the engine refuses in the select list
    /// of an aggregate.
    pub(super) fn lacks_outer_columns(&self, select: &Select, reads: &Reads) -> bool {
        !self.target.has(Feature::FullResolution)
            && select.group.is_some()
            && self.usage.references(reads).any(|(id, _)| !select.columns.contains_key(&id))
    }

    /// Notes the IN subqueries that decide whether `condition` is TRUE, but not whether it is NULL.
    pub(super) fn note_tested(&mut self, condition: &Rex) {
        if self.target.spec.meaning.in_is_standard || !condition.has_subquery() {
            return;
        }
        let mut pending = vec![condition];
        while let Some(next) = pending.pop() {
            let test = next.as_call(Op::Not).and_then(<[Rex]>::first).unwrap_or(next);
            if let RexKind::Subquery(SubqueryKind::Any(Op::Eq), _, plan) = test.kind() {
                self.tested.insert(plan.address());
            }
            pending.extend(next.as_call(Op::And).or(next.as_call(Op::Or)).unwrap_or_default());
        }
    }

    /// Appends a quotient of integers, or arithmetic on dates or decimals, which have other types where
    /// a constant has only the digits that it needs.
    /// `None` for any other.
    pub(super) fn push_converted_arithmetic(
        &mut self,
        out: &mut Draft,
        op: Op,
        args: &[Rex],
        rex: &Rex,
    ) -> Result<Option<Binding>> {
        use DataType::*;
        let [left, right] = args else { return Ok(None) };
        let converted = |arg: &Rex| match (arg.ty(), rex.ty()) {
            (Date, Timestamp) => arg.clone().cast_to(Timestamp),
            (BigInt, Date) => arg.clone().cast_to(Integer),
            _ => arg.clone(),
        };
        Ok(Some(match (left.ty().finite(), right.ty().finite()) {
            (Double, Double) if op == Op::Divide => {
                let whole = |arg| exact_under_double(arg).filter(|plain| plain.ty().is_integer());
                let Some((left, right)) = whole(left).zip(whole(right)) else { return Ok(None) };
                self.push_infix(out, op, &[left, right])?
            }
            (Date, Date) if !self.target.has(Feature::DateDifference) => {
                let start = out.text.len();
                let binding = self.push_named(out, "DATEDIFF", args)?;
                self.target.retype(out, (start, binding), Integer, rex.ty())?
            }
            (Date, _) | (_, Date) => {
                self.push_infix(out, op, &[converted(left), converted(right)])?
            }
            (Decimal(..), Decimal(..) | Integer) | (Integer, Decimal(..)) => {
                let operands = [left, right].map(|arg| self.as_written(arg));
                let Some(args) = beside_decimal(&self.target, op, operands, rex.ty()) else {
                    return Ok(None);
                };
                self.push_infix(out, op, &args)?
            }
            _ => return Ok(None),
        }))
    }
}

/// A call that skips NULLs, with its filter as a CASE around its argument.
pub(super) fn without_filter(call: &AggCall) -> Option<AggCall> {
    let value = match &call.args[..] {
        _ if matches!(call.func, AggFunc::User(_) | AggFunc::SingleValue) => return None,
        [] => Rex::literal(Value::integer(1), DataType::Integer),
        [only] => only.clone(),
        _ => return None,
    };
    let ty = value.ty();
    let case =
        Rex::call(Op::Case, vec![call.filter.clone()?, value, Rex::literal(Value::Null, ty)], ty);
    Some(AggCall { args: vec![case], filter: None, ..call.clone() })
}

/// Rows of constants as a union of single rows.
pub(super) fn as_union(values: &Values) -> Rel {
    let row = |row: &Vec<Rex>| {
        let columns = values.columns.iter().map(Attribute::new_instance).collect();
        Rel::new(RelKind::Values(Values { columns, rows: vec![row.clone()] }))
    };
    let (inputs, columns) = (values.rows.iter().map(row).collect(), values.columns.clone());
    Rel::new(RelKind::SetOp(SetOp { kind: SetKind::Union, all: true, inputs, columns }))
}

/// The operands of decimal arithmetic of type `ty`, if a whole constant needs another spelling: bare,
/// it has only the digits that it needs.
fn beside_decimal(
    target: &Target,
    op: Op,
    mut operands: [Rex; 2],
    ty: DataType,
) -> Option<[Rex; 2]> {
    let is_whole = |rex: &Rex| matches!(rex.ty(), DataType::Integer | DataType::Decimal(_, 0));
    let at = operands.iter().rposition(|rex| rex.as_literal().is_some() && is_whole(rex))?;
    let (constant, types) = (operands[at].clone(), operands.each_ref().map(Rex::ty));
    let bare =
        Some(constant.clone().cast_to(DataType::Integer)).filter(|it| it.as_literal().is_some())?;
    let result = |types: [DataType; 2]| {
        target.type_of(op, &types.map(|ty| Rex::literal(Value::Null, ty)), DataType::Numeric)
    };
    let mut narrow = types;
    narrow[at] = digits_of_constant(&bare);
    let shrinks = result(narrow) != result(types)
        && (ty.finite() == DataType::Numeric || result(types) == ty);
    operands[at] = match constant.ty() {
        DataType::Integer if shrinks => Rex::call(Op::Cast, vec![constant], DataType::Integer),
        _ if narrow == types && types[1 - at] != DataType::Integer => bare,
        _ => return None,
    };
    Some(operands)
}

/// `operands op ANY (plan)`, or its negation, under three-valued logic; `None` if it is volatile.
pub(super) fn any_by_exists(op: Op, operands: &[Rex], plan: &Rel, negated: bool) -> Option<Rex> {
    if plan.is_volatile() || operands.iter().any(Rex::is_volatile) {
        return None;
    }
    let test = |op, args| Rex::call(op, args, DataType::Boolean);
    let pairs = operands.iter().zip(plan.output());
    let matches =
        Rex::and(pairs.map(|(left, right)| test(op, vec![left.clone(), Rex::column(right)])));
    let exists = |condition| {
        let rows = Rel::new(RelKind::Filter(Filter { input: plan.clone(), condition }));
        Rex::new(RexKind::Subquery(SubqueryKind::Exists, Vec::new(), rows), DataType::Boolean)
    };
    Some(test(
        Op::Case,
        vec![
            exists(matches.clone()),
            Rex::boolean(!negated),
            exists(test(Op::IsNull, vec![matches])),
            Rex::literal(Value::Null, DataType::Boolean),
            Rex::boolean(negated),
        ],
    ))
}

/// Grouping sets with each empty set as an aggregate of its own, or `None` if they need no help:
/// some engines give an empty set no row when there is no input.
pub(super) fn split_empty_sets(aggregate: &Aggregate) -> Option<Rel> {
    let sets = aggregate.grouping_sets.as_ref().filter(|sets| sets.len() > 1)?;
    let (empty, others): (Vec<_>, Vec<_>) = sets.iter().cloned().partition(Vec::is_empty);
    if empty.is_empty() {
        return None;
    }
    let id = CteId::fresh();
    let read = Rel::new(RelKind::Aggregate(aggregate.clone())).references();
    let columns: Vec<Attribute> =
        aggregate.input.output_set().intersection(&read).iter().cloned().collect();
    let kept = columns.iter().map(Named::column).collect();
    let definition = Rel::new(RelKind::Project(Project {
        input: aggregate.input.clone(),
        columns: kept,
        alias: None,
    }));
    let input = Rel::new(RelKind::CteRef(CteRef { id, alias: "input".into(), columns }));
    let over =
        |sets| Aggregate { input: input.clone(), grouping_sets: Some(sets), ..aggregate.clone() };
    let mut inputs = Vec::new();
    inputs.extend((!others.is_empty()).then(|| Rel::new(RelKind::Aggregate(over(others)))));
    inputs.extend(empty.iter().map(|_| grand_total(over(Vec::new()))));
    let columns = inputs[0].output().to_vec();
    let body = Rel::new(RelKind::SetOp(SetOp { kind: SetKind::Union, all: true, inputs, columns }));
    Some(Rel::new(RelKind::With(With {
        id,
        name: "input".into(),
        definition,
        body,
        materialized: false,
    })))
}

/// The row of an aggregate's empty grouping set.
fn grand_total(aggregate: Aggregate) -> Rel {
    let constant = |attribute: &Attribute, value| Named {
        attribute: attribute.clone(),
        value: Rex::literal(value, attribute.ty),
    };
    let keys = aggregate.keys.iter().map(|key| constant(&key.attribute, Value::Null));
    let calls = aggregate.calls.iter().map(|call| match call.value.func {
        AggFunc::Grouping => {
            let ones = (1i64 << call.value.args.len().min(62)) - 1;
            constant(&call.attribute, Value::integer(ones))
        }
        _ => Named::column(&call.attribute),
    });
    let columns = keys.chain(calls).collect();
    let total = Aggregate { keys: Vec::new(), grouping_sets: None, ..aggregate };
    Rel::new(RelKind::Project(Project {
        input: Rel::new(RelKind::Aggregate(total)),
        columns,
        alias: None,
    }))
}

impl Target {
    /// The sort keys of `select` that are not among `values`, but that the engine finds only there.
    pub(super) fn keys_to_select<'a>(
        &self,
        select: &Select,
        values: impl Iterator<Item = &'a Expr> + Clone,
    ) -> Vec<Expr> {
        let calls = Traits::WINDOW | Traits::AGGREGATE;
        let keys = select.order.iter().map(|key| &key.value).filter(|key| {
            !self.has(Feature::FullResolution)
                && key.has(calls)
                && !values.clone().any(|value| value.is_same(key))
        });
        keys.cloned().collect()
    }

    /// Whether HAVING may not find the keys of these grouping sets.
    pub(super) fn lacks_having(
        &self,
        select: &Select,
        mut read: impl Iterator<Item = ExprId>,
    ) -> bool {
        let Some(group) = &select.group else { return false };
        let holds_key = |id| {
            select
                .columns
                .get(&id)
                .is_some_and(|it| group.keys.iter().any(|key| it.text.contains(&*key.text)))
        };
        (!self.has(Feature::FullResolution) && group.sets.is_some())
            || (!self.has(Feature::KeysAnywhere) && read.any(holds_key))
    }
}
