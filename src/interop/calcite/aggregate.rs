//! Aggregate operators and their calls. Some of Calcite's functions are several of the plan's.

use super::call::{Callee, stated};
use super::cursor::{CURLY, Cursor, ROUND, SQUARE};
use super::outline::Operator;
use super::rex::Scope;
use super::window::sort_direction;
use super::{Input, Reader};
use crate::Result;
use crate::interop::build::{self, at, call, integer, named, unsupported};
use crate::plan::{
    AggCall, AggFunc, Aggregate, Attribute, DataType, Named, Op, Rel, RelKind, Rex, SortKey,
    WindowCall, WindowFunc, calcite,
};

/// Adds the plain call with this function, operands and type to an aggregate or a window, and
/// gives its column.
pub(super) type Emit<'e> = &'e mut dyn FnMut(AggFunc, Vec<Rex>, DataType) -> Rex;

type Head = (Callee, Option<DataType>);

impl Reader<'_> {
    pub(super) fn aggregate(&mut self, operator: &Operator, input: Input) -> Result<Input> {
        let mut scope = Scope::new(&input.row);
        let set = |text: &mut Cursor| text.list(CURLY, |text| scope.position(text));
        let keys = operator.require("group")?.whole(set)?;
        let position = |key: &Rex| {
            let position = keys.iter().position(|known| known == key);
            position.ok_or_else(|| build::invalid("this column is not in `group`"))
        };
        let mut grouping_sets: Option<Vec<Vec<usize>>> = None;
        if let Some(text) = operator.list("groups") {
            let sets = text.whole(|text| text.list(SQUARE, set))?;
            let sets = sets.iter().map(|set| set.iter().map(position).collect::<Result<_>>());
            let sets: Vec<_> = sets.collect::<Result<_>>().map_err(|e| at(e, text.origin()))?;
            if sets.is_empty() {
                return Err(text.expected("a grouping set"));
            }
            grouping_sets = Some(sets);
        }
        let key_columns: Vec<_> =
            keys.iter().map(|key| named(input.name_of(key), key.clone())).collect();
        let mut outputs: Vec<_> =
            key_columns.iter().map(|key| Named::column(&key.attribute)).collect();
        let (mut calls, mut row_numbers) = (Vec::<Named<AggCall>>::new(), Vec::new());
        for (name, value) in &operator.attributes {
            if matches!(*name, "group" | "groups") && value.rest().starts_with(['{', '[']) {
                continue;
            }
            let ((callee, ty), mut template, within) =
                value.whole(|text| self.call_text(text, &mut scope))?;
            if !within.is_empty() {
                if grouping_sets.is_some() {
                    return Err(at(
                        unsupported("WITHIN DISTINCT over grouping sets"),
                        value.origin(),
                    ));
                }
                row_numbers.extend(first_of_each(&mut template, &keys, within)?);
            }
            if callee.name().starts_with("GROUPING") {
                let known = template.args.iter().try_for_each(|key| position(key).map(drop));
                known.map_err(|error| at(error, value.origin()))?;
            }
            let result = lower(&callee, ty, template.args.clone(), &mut |func, args, ty| {
                let value = AggCall { func, args, ..template.clone() };
                let attribute = Attribute::new(*name, ty);
                let column = Rex::column(&attribute);
                calls.push(Named { attribute, value });
                column
            });
            outputs.push(named(name, result.map_err(|error| at(error, value.origin()))?));
        }
        let mut key_columns = key_columns;
        if grouping_sets.is_some() {
            key_columns.iter_mut().for_each(|key| key.attribute.nullable = true);
        }
        let input = build::window(input.rel, row_numbers);
        let aggregate = Aggregate { input, keys: key_columns, grouping_sets, calls };
        Ok(Input::new(build::project_if_needed(Rel::new(RelKind::Aggregate(aggregate)), outputs)))
    }

    /// What a call calls and the type that it states, its operands and options, and the columns of WITHIN DISTINCT.
    fn call_text(
        &mut self,
        text: &mut Cursor,
        scope: &mut Scope,
    ) -> Result<(Head, AggCall, Vec<Rex>)> {
        let mut callee = Callee::read(text)?;
        let mut call = AggCall::new(AggFunc::Count, Vec::new());
        call.args = text.list(ROUND, |text| {
            if text.eat("APPROXIMATE") {
                callee = Callee::Calcite(format!("APPROX_{}", callee.name()));
            }
            call.distinct |= text.eat("DISTINCT");
            self.rex(text, scope)
        })?;
        let ty = self.suffix(text)?.map(|it| it.ty);
        let mut within = Vec::new();
        if text.eat("WITHIN DISTINCT") {
            within = self.arguments(text, scope)?.0;
        }
        if text.eat("WITHIN GROUP (") {
            call.order = match text.rest().starts_with('[') {
                true => text.list(SQUARE, |text| self.sort_key(text, scope))?,
                false => text.commas(|text| sort_direction(self.rex(text, scope)?, text))?,
            };
            text.expect(")")?;
        }
        if text.eat("FILTER") {
            let start = *text;
            let filter = build::condition(self.rex(text, scope)?);
            call.filter = Some(filter.map_err(|error| at(error, text.since(start).origin()))?);
        }
        Ok(((callee, ty), call, within))
    }
}

/// Makes `call` see one row for each value of `within`, by the window calls that it returns. As in
/// Calcite, it fails where such rows differ in the call's operands.
fn first_of_each(
    call: &mut AggCall,
    keys: &[Rex],
    within: Vec<Rex>,
) -> Result<[Named<WindowCall>; 2]> {
    let key = |expr: &Rex| SortKey { expr: expr.clone(), descending: false, nulls_first: false };
    let calls = [WindowFunc::RowNumber, WindowFunc::Rank].map(|func| {
        let mut value = WindowCall::new(func, Vec::new());
        value.partition = [keys, &within, call.filter.as_slice()].concat();
        value.order = call.args.iter().map(key).collect();
        Named { attribute: Attribute::new("", DataType::BigInt), value }
    });
    let [number, rank] = calls.each_ref().map(|call| Rex::column(&call.attribute));
    let agrees =
        build::call(Op::Case, [build::call(Op::Eq, [rank, integer(1)])?, integer(1), integer(0)])?;
    let one_or_error = build::call(Op::IntDivide, [integer(1), agrees])?;
    let first = build::call(Op::Eq, [number, one_or_error])?;
    call.filter = Some(match call.filter.take() {
        Some(filter) => build::call(Op::Case, [filter, first, Rex::boolean(false)])?,
        None => first,
    });
    Ok(calls)
}

/// The value of an aggregate function, over the plain calls that it emits.
pub(super) fn lower(
    callee: &Callee,
    ty: Option<DataType>,
    args: Vec<Rex>,
    emit: Emit,
) -> Result<Rex> {
    let (func, ty) = match (callee.name(), args.as_slice()) {
        ("", _) => match callee.own_window()? {
            WindowFunc::Aggregate(func) => {
                build::aggregate_type(func, &args)?;
                (func, Some(stated(ty)?))
            }
            _ => return Err(build::invalid("this function needs a window")),
        },
        ("LITERAL_AGG", [literal]) if literal.as_literal().is_some() => return Ok(literal.clone()),
        ("$SUM0", _) => {
            let sum = lower(&Callee::Calcite("SUM".into()), None, args, emit)?;
            return call(Op::Coalesce, [sum, integer(0)]);
        }
        ("GROUP_ID", _) => return Err(unsupported("GROUP_ID")),
        ("AVG", [value]) if value.ty().is_integer() => {
            let sum = emit(AggFunc::Sum, args.clone(), value.ty());
            let count = emit(AggFunc::Count, args.clone(), DataType::BigInt);
            return Ok(call(Op::IntDivide, [sum, count])?.cast_to(value.ty()));
        }
        (name, _) => calcite::aggregate(name, &args),
    };
    let ty = ty.map_or_else(|| build::aggregate_type(func, &args), Ok)?;
    Ok(emit(func, args, ty))
}
