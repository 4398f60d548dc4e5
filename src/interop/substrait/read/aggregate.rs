//! Aggregates and window calls.

use substrait_prost::aggregate_function::AggregationInvocation;
use substrait_prost::expression::WindowFunction;
use substrait_prost::expression::window_function::bound::Kind;
use substrait_prost::expression::window_function::{Bound, BoundsType};
use substrait_prost::{AggregateRel, AggregationPhase, FunctionOption, Type};

use super::relation::extended;
use super::{Input, Reader, Scope, item, option, required, usual_options};
use crate::Result;
use crate::interop::build::{self, call, integer, invalid, named, unsupported};
use crate::interop::substrait::functions::AGGREGATES;
use crate::interop::substrait::types::read_type;
use crate::plan::{
    AggCall, AggFunc, Aggregate, Attribute, DataType, Frame, FrameBound, FrameUnits, Named, Op,
    Rel, RelKind, Rex, Value, Volatility, WindowCall, WindowFunc,
};

impl Reader<'_> {
    pub(super) fn aggregate(&mut self, aggregate: &AggregateRel) -> Result<Input> {
        let input = self.input(&aggregate.input)?;
        let mut scope = Scope::new(&input.columns);
        let mut keys = self.expressions(&aggregate.grouping_expressions, &mut scope)?;
        let listed: Vec<usize> = (0..keys.len()).collect();
        let sets = aggregate.groupings.iter().map(|grouping| {
            grouping
                .expression_references
                .iter()
                .map(|at| item(&listed, *at))
                .collect::<Result<_>>()
        });
        let mut sets: Vec<Vec<usize>> = sets.collect::<Result<_>>()?;
        if self.datafusion && sets.len() > 1 {
            keys = merge_equal_keys(&keys, &mut sets);
        }
        for set in &mut sets {
            set.sort_unstable();
            set.dedup();
        }
        if (0..keys.len()).any(|key| !sets.iter().any(|set| set.contains(&key))) {
            return Err(invalid("a grouping expression is in no grouping set"));
        }
        let mut calls = Vec::new();
        for measure in &aggregate.measures {
            let function = required(measure.measure.as_ref(), "measure")?;
            let name = self.function(function.function_reference)?;
            let mut args = self.arguments(&function.arguments, &mut scope)?;
            let (func, ty) = self.aggregate_function(
                name,
                &mut args,
                &function.options,
                &function.output_type,
                function.phase(),
            )?;
            let mut value = AggCall::new(func, args);
            value.distinct = function.invocation() == AggregationInvocation::Distinct;
            value.filter = measure
                .filter
                .as_ref()
                .map(|filter| self.condition(filter, &input.columns))
                .transpose()?;
            if matches!(func, AggFunc::User(_)) {
                value.order = self.sort_keys(&function.sorts, &mut scope)?;
            }
            calls.push(Named { attribute: Attribute::new("", ty), value });
        }
        let grouping_sets = (sets.len() > 1).then_some(sets);
        if let Some(sets) = &grouping_sets {
            if keys.len() > 30 || (1..sets.len()).any(|at| sets[..at].contains(&sets[at])) {
                return Err(unsupported(
                    "a grouping set that is repeated, or more than 30 keys in grouping sets",
                ));
            }
            let value = AggCall::new(AggFunc::Grouping, keys.clone());
            let grouping = Named { attribute: Attribute::new("", DataType::Integer), value };
            // DataFusion puts these bits before the measures, in place of the set's index after them.
            calls.insert(if self.datafusion { 0 } else { calls.len() }, grouping);
        }
        let key = |key: Rex| {
            let mut key =
                named(&key.as_column().map(|column| column.name.clone()).unwrap_or_default(), key);
            key.attribute.nullable |= grouping_sets.is_some();
            key
        };
        let keys: Vec<_> = keys.into_iter().map(key).collect();
        let index = grouping_sets
            .as_ref()
            .filter(|_| !self.datafusion)
            .map(|sets| (sets.clone(), keys.len()));
        let aggregate = Aggregate { input: input.rel, keys, grouping_sets, calls };
        let mut result = Input::new(Rel::new(RelKind::Aggregate(aggregate)));
        if let Some((sets, keys)) = index
            && let Some(bits) = result.columns.pop()
        {
            result = extended(result, vec![set_index(&bits, &sets, keys)?]);
        }
        Ok(result)
    }

    /// The aggregate that a plan calls `name`, and its type. It may convert `args`.
    fn aggregate_function(
        &self,
        name: &str,
        args: &mut Vec<Rex>,
        options: &[FunctionOption],
        declared: &Option<Type>,
        phase: AggregationPhase,
    ) -> Result<(AggFunc, DataType)> {
        if !matches!(phase, AggregationPhase::Unspecified | AggregationPhase::InitialToResult) {
            return Err(unsupported(format!("the aggregation phase {}", phase.as_str_name())));
        }
        usual_options(name, options, "distribution")?;
        let known = match (name, option(options, "distribution")) {
            ("std_dev", Some("SAMPLE")) => Some(AggFunc::StddevSamp),
            ("std_dev", Some("POPULATION")) => Some(AggFunc::StddevPop),
            ("variance", Some("SAMPLE")) => Some(AggFunc::VarSamp),
            ("variance", Some("POPULATION")) => Some(AggFunc::VarPop),
            _ => AGGREGATES.iter().find(|(own, ..)| *own == name).map(|(_, func, _)| *func),
        };
        let declared = declared.as_ref().map(read_type).transpose()?;
        let Some(func) = known else {
            let function = build::user_function(name, Volatility::Undeclared)?;
            return Ok((AggFunc::User(function), declared.unwrap_or(DataType::Unknown)));
        };
        match (func, args.as_mut_slice()) {
            (AggFunc::Count | AggFunc::Sum | AggFunc::Min | AggFunc::Max, _) => {}
            (AggFunc::Avg, [value]) if value.ty().is_integer() && !self.datafusion => {
                return Ok((func, declared.unwrap_or(value.ty())));
            }
            (AggFunc::Avg, [value]) if !value.ty().is_integer() => {}
            (_, [value]) if value.ty().is_exact() => {
                *value = value.clone().cast_to(DataType::Double)
            }
            _ => {}
        }
        Ok((func, build::aggregate_type(func, args)?))
    }

    pub(super) fn window(&mut self, function: &WindowFunction, scope: &mut Scope) -> Result<Rex> {
        let Some(mut calls) = scope.windows.take() else {
            return Err(invalid("a window call belongs in a projection, outside any other"));
        };
        let name = self.function(function.function_reference)?;
        let mut args = self.arguments(&function.arguments, scope)?;
        let (func, args, ty) = match build::window_function(name, &args)? {
            Some(found) => usual_options(name, &function.options, "").map(|()| found)?,
            None => {
                let (func, ty) = self.aggregate_function(
                    name,
                    &mut args,
                    &function.options,
                    &function.output_type,
                    function.phase(),
                )?;
                (WindowFunc::Aggregate(func), args, ty)
            }
        };
        let mut value = WindowCall::new(func, args);
        value.distinct = function.invocation() == AggregationInvocation::Distinct;
        value.partition = self.expressions(&function.partitions, scope)?;
        value.order = self.sort_keys(&function.sorts, scope)?;
        let start = self.bound(function.lower_bound.as_deref())?;
        let end = self.bound(function.upper_bound.as_deref())?;
        value.frame = match (function.bounds_type(), &start, &end) {
            (_, FrameBound::Unbounded, FrameBound::Unbounded) if value.order.is_empty() => {
                Frame::DEFAULT
            }
            (BoundsType::Rows, ..) => Frame::new(FrameUnits::Rows, start, end),
            (BoundsType::Range, ..) | (_, FrameBound::Unbounded, FrameBound::Unbounded) => {
                Frame::new(FrameUnits::Range, start, end)
            }
            _ => return Err(invalid("a window's bounds lack their type")),
        };
        let attribute = Attribute::new("", ty);
        let result = Rex::column(&attribute);
        calls.push(Named { attribute, value });
        scope.windows = Some(calls);
        Ok(result)
    }

    #[expect(deprecated, reason = "engines still write `offset`")]
    fn bound(&mut self, bound: Option<&Bound>) -> Result<FrameBound> {
        let (make, offset, expression): (fn(Value) -> FrameBound, _, _) =
            match bound.and_then(|bound| bound.kind.as_ref()) {
                None | Some(Kind::Unbounded(_)) => return Ok(FrameBound::Unbounded),
                Some(Kind::CurrentRow(_)) => return Ok(FrameBound::CurrentRow),
                Some(Kind::Preceding(by)) => (FrameBound::Preceding, by.offset, &by.offset_expr),
                Some(Kind::Following(by)) => (FrameBound::Following, by.offset, &by.offset_expr),
            };
        let distance = match expression {
            Some(expression) => {
                self.expression(expression, &mut Scope::new(&[]))?.as_literal().cloned()
            }
            None => Some(Value::integer(offset)),
        };
        let distance =
            distance.filter(|value| !value.is_null() && value.as_integer().is_none_or(|n| n >= 0));
        distance
            .map(make)
            .ok_or_else(|| unsupported("a window bound that is negative or no constant"))
    }
}

/// The distinct `keys`, with `sets` renumbered: DataFusion lists a key once for each of its sets.
fn merge_equal_keys(keys: &[Rex], sets: &mut [Vec<usize>]) -> Vec<Rex> {
    let mut distinct = indexmap::IndexSet::new();
    for position in sets.iter_mut().flatten() {
        *position = distinct.insert_full(keys[*position].clone()).0;
    }
    distinct.into_iter().collect()
}

/// The position of a row's grouping set, from the bits of the keys that are not in it.
fn set_index(bits: &Attribute, sets: &[Vec<usize>], keys: usize) -> Result<Rex> {
    let mut args = Vec::new();
    for (index, set) in (0..).zip(sets) {
        let absent = (0..keys).fold(0, |mask, key| mask * 2 + i32::from(!set.contains(&key)));
        args.extend([call(Op::Eq, [Rex::column(bits), integer(absent)])?, integer(index)]);
    }
    // The last set needs no test.
    args.swap_remove(args.len() - 2);
    call(Op::Case, args)
}
