//! Aggregates and window calls.

use substrait_prost::aggregate_function::AggregationInvocation;
use substrait_prost::expression::WindowFunction;
use substrait_prost::expression::window_function::bound::Kind;
use substrait_prost::expression::window_function::{Bound, BoundsType};
use substrait_prost::{AggregateRel, AggregationPhase, Type};

use super::call::truncated;
use super::function::Function;
use super::relation::extended;
use super::{Input, Reader, Scope, item, required};
use crate::Result;
use crate::interop::build::{self, call, integer, invalid, named, unsupported};
use crate::interop::substrait::functions::{AGGREGATES, text_of};
use crate::interop::substrait::types::{NUMERIC, read_type};
use crate::plan::{
    AggCall, AggFunc, Aggregate, Attribute, DataType, Frame, FrameBound, FrameUnits, Named, Op,
    Rel, RelKind, Rex, UserFunction, Value, WindowCall, WindowFunc,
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
        let (mut calls, mut rounded) = (Vec::new(), Vec::new());
        for measure in &aggregate.measures {
            let function = required(measure.measure.as_ref(), "measure")?;
            let callee = self.function(function.function_reference, &function.options)?;
            let mut args = self.arguments(&function.arguments, &mut scope)?;
            let (func, ty) = self.aggregate_function(
                &callee,
                &mut args,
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
            let attribute = Attribute::new("", ty);
            rounded.push((attribute.id, self.result(&attribute, func, &value.args)?));
            calls.push(Named { attribute, value });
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
        let width = result.columns.len();
        let value = |column: &Attribute| match rounded.iter().find(|(id, _)| *id == column.id) {
            Some((_, value)) => value.clone(),
            None => Rex::column(column),
        };
        let values = result.columns.iter().map(value).collect();
        result = extended(result, values);
        result.columns.drain(..width);
        Ok(result)
    }

    /// The value of the aggregate in `column`. DataFusion's average of decimals has four digits more.
    fn result(&self, column: &Attribute, func: AggFunc, args: &[Rex]) -> Result<Rex> {
        match (func, args.first().and_then(|arg| arg.ty().digits())) {
            (AggFunc::Avg, Some((whole, scale))) if self.datafusion => {
                truncated(Rex::column(column), DataType::decimal(whole, (scale + 4).min(38)))
            }
            _ => Ok(Rex::column(column)),
        }
    }

    /// The aggregate that `function` is, and its type. It may convert `args`.
    fn aggregate_function(
        &self,
        function: &Function,
        args: &mut Vec<Rex>,
        declared: &Option<Type>,
        phase: AggregationPhase,
    ) -> Result<(AggFunc, DataType)> {
        if !matches!(phase, AggregationPhase::Unspecified | AggregationPhase::InitialToResult) {
            return Err(unsupported(format!("the aggregation phase {}", phase.as_str_name())));
        }
        let name = function.known_name();
        let mut distribution = function.option("distribution");
        let given = args.clone();
        if let ("std_dev" | "variance", [choice, _]) = (name, args.as_slice()) {
            distribution = text_of(choice).map(str::to_ascii_uppercase);
            args.remove(0);
        }
        let declared = declared.as_ref().map(read_type).transpose()?;
        let operand = args.first().map(|arg| arg.ty().finite());
        let known = match (name, distribution.as_deref(), operand) {
            _ if !function.has_usual_options(None, "distribution") => None,
            ("std_dev", Some("SAMPLE"), _) => Some(AggFunc::StddevSamp),
            ("std_dev", Some("POPULATION"), _) => Some(AggFunc::StddevPop),
            ("variance", Some("SAMPLE"), _) => Some(AggFunc::VarSamp),
            ("variance", Some("POPULATION"), _) => Some(AggFunc::VarPop),
            (_, _, Some(DataType::Interval)) if name != "count" => None,
            // The standard does not say how it rounds.
            ("avg", _, Some(ty @ (DataType::Decimal(..) | DataType::Numeric))) => {
                let is_exact = self.isoplan && declared == Some(NUMERIC);
                (is_exact || (self.datafusion && ty != DataType::Numeric)).then_some(AggFunc::Avg)
            }
            _ => AGGREGATES.iter().find(|(own, _)| *own == name).map(|(_, func)| *func),
        };
        let Some(func) = known else {
            *args = given;
            let user = function.by_name(name == "avg", self.catalog);
            let user = UserFunction { ordered: name != "avg", ..user };
            return Ok((AggFunc::User(user), declared.unwrap_or(DataType::Unknown)));
        };
        match (func, args.as_mut_slice()) {
            (AggFunc::Sum, [value]) if value.ty() == DataType::Real => {
                *value = value.clone().cast_to(DataType::Double);
            }
            (AggFunc::Count | AggFunc::Sum | AggFunc::Min | AggFunc::Max, _) => {}
            (AggFunc::Avg, [value]) if value.ty().is_integer() && !function.is_engines => {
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
        let callee = self.function(function.function_reference, &function.options)?;
        let mut args = self.arguments(&function.arguments, scope)?;
        let known = WindowFunc::from_name(callee.known_name());
        let known = known.filter(|_| callee.has_usual_options(None, ""));
        let known = known.map(|func| build::window_function(func, &args)).transpose()?;
        let (func, args, ty) = match known.flatten() {
            Some(found) => found,
            None => {
                let (func, ty) = self.aggregate_function(
                    &callee,
                    &mut args,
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
        let result = match func {
            WindowFunc::Aggregate(func) => self.result(&attribute, func, &value.args)?,
            _ => Rex::column(&attribute),
        };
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
