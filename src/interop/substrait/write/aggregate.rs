//! Aggregates and window calls.

use substrait_prost as proto;
use substrait_prost::aggregate_function::AggregationInvocation;
use substrait_prost::aggregate_rel::{Grouping, Measure};
use substrait_prost::expression::window_function::bound::{self, Kind};
use substrait_prost::expression::window_function::{Bound, BoundsType};
use substrait_prost::expression::{RexType, WindowFunction};
use substrait_prost::rel::RelType;
use substrait_prost::{AggregationPhase, Expression};

use super::call::dividend_type;
use super::expression::wrap;
use super::function::{Application, Callee, unchanged};
use super::{Writer, boxed, rel};
use crate::Result;
use crate::interop::build::{self, named, unsupported};
use crate::interop::substrait::functions::AGGREGATES;
use crate::interop::substrait::types::{nearest, output_type};
use crate::plan::{
    AggCall, AggFunc, Aggregate, DataType, FrameBound, FrameUnits, Named, Rel, RelKind, Rex,
    SetKind, Value, WindowCall, WindowFunc,
};

impl Writer {
    pub(super) fn aggregate(&mut self, aggregate: &Aggregate) -> Result<proto::Rel> {
        let has_grouping = aggregate.calls.iter().any(|call| call.value.func == AggFunc::Grouping);
        if aggregate.grouping_sets.is_some() || has_grouping {
            return self.relation(&without_grouping_sets(aggregate)?);
        }
        if aggregate.keys.is_empty() && aggregate.calls.is_empty() {
            return self.relation(&build::values(Vec::new(), vec![Vec::new()])?);
        }
        let input = boxed(self.relation(&aggregate.input)?);
        self.over(&[&aggregate.input], |writer| {
            let keys = aggregate.keys.iter().map(|key| writer.expression(&key.value));
            let grouping_expressions: Vec<_> = keys.collect::<Result<_>>()?;
            let all = Grouping {
                expression_references: (0..grouping_expressions.len() as u32).collect(),
            };
            Ok(rel(RelType::Aggregate(Box::new(proto::AggregateRel {
                input,
                groupings: vec![all],
                measures: aggregate
                    .calls
                    .iter()
                    .map(|call| writer.measure(call))
                    .collect::<Result<_>>()?,
                grouping_expressions,
                ..Default::default()
            }))))
        })
    }

    fn measure(&mut self, Named { attribute, value }: &Named<AggCall>) -> Result<Measure> {
        let call = self.aggregate_function(value.func, &value.args, attribute.ty)?;
        let function = proto::AggregateFunction {
            function_reference: call.anchor,
            arguments: call.arguments,
            options: call.options,
            output_type: output_type(attribute.ty)?,
            phase: AggregationPhase::InitialToResult.into(),
            sorts: self.sort_fields(&value.order)?,
            invocation: invocation(value.distinct),
        };
        let filter = value.filter.as_ref().map(|filter| self.expression(filter)).transpose()?;
        Ok(Measure { measure: Some(function), filter })
    }

    fn aggregate_function(
        &mut self,
        func: AggFunc,
        args: &[Rex],
        ty: DataType,
    ) -> Result<Application> {
        let on_intervals =
            func != AggFunc::Count && args.iter().any(|it| it.ty() == DataType::Interval);
        let callee = match (func, AGGREGATES.iter().find(|(_, own)| *own == func)) {
            (AggFunc::User(function), _) => Callee::User(function),
            (_, Some((name, _))) if !on_intervals => Callee::Standard(name),
            _ => return Err(unsupported(format!("this aggregate `{}` in Substrait", func.name()))),
        };
        if func == AggFunc::Avg && ty.is_integer() {
            return Err(unsupported(
                "an average that truncates, on which engines differ, in Substrait",
            ));
        }
        let target = |arg: &Rex| match func {
            AggFunc::Avg if ty.is_exact() => dividend_type(arg.ty()),
            AggFunc::Avg => ty,
            AggFunc::Sum if arg.ty().is_integer() && !nearest(ty).is_integer() => ty,
            _ => arg.ty(),
        };
        let operands: Vec<_> = args.iter().map(|arg| (arg.clone(), target(arg))).collect();
        self.application(callee, &operands)
    }

    pub(super) fn window(
        &mut self,
        Named { attribute, value }: &Named<WindowCall>,
    ) -> Result<Expression> {
        if value.ignore_nulls {
            return Err(unsupported("IGNORE NULLS in Substrait"));
        }
        if value.filter.is_some() {
            return Err(unsupported("FILTER on a window call in Substrait"));
        }
        let bounds = match value.frame.units {
            FrameUnits::Rows => BoundsType::Rows,
            // DataFusion misreads the offset, in its own plans too.
            FrameUnits::Range
                if [&value.frame.start, &value.frame.end].into_iter().any(has_offset) =>
            {
                return Err(unsupported("a RANGE frame with an offset in Substrait"));
            }
            FrameUnits::Range => BoundsType::Range,
            FrameUnits::Groups => return Err(unsupported("a GROUPS frame in Substrait")),
        };
        let call = match value.func {
            WindowFunc::Aggregate(func) => {
                self.aggregate_function(func, &value.args, attribute.ty)?
            }
            func => self.application(Callee::Standard(func.name()), &unchanged(&value.args))?,
        };
        Ok(wrap(RexType::WindowFunction(Box::new(WindowFunction {
            function_reference: call.anchor,
            arguments: call.arguments,
            options: call.options,
            output_type: output_type(attribute.ty)?,
            phase: AggregationPhase::InitialToResult.into(),
            sorts: self.sort_fields(&value.order)?,
            invocation: invocation(value.distinct),
            partitions: value
                .partition
                .iter()
                .map(|key| self.expression(key))
                .collect::<Result<_>>()?,
            bounds_type: bounds.into(),
            lower_bound: boxed(frame_bound(&value.frame.start)?),
            upper_bound: boxed(frame_bound(&value.frame.end)?),
        }))))
    }
}

fn has_offset(bound: &FrameBound) -> bool {
    matches!(bound, FrameBound::Preceding(_) | FrameBound::Following(_))
}

fn invocation(distinct: bool) -> i32 {
    if distinct { AggregationInvocation::Distinct } else { AggregationInvocation::All }.into()
}

#[expect(deprecated, reason = "engines read only `offset`")]
fn frame_bound(end: &FrameBound) -> Result<Bound> {
    let offset = |distance: &Value| {
        distance
            .as_integer()
            .ok_or_else(|| unsupported(format!("a window bound of {distance} in Substrait")))
    };
    let kind = match end {
        FrameBound::Unbounded => Kind::Unbounded(bound::Unbounded {}),
        FrameBound::Preceding(by) if offset(by)? != 0 => {
            Kind::Preceding(Box::new(bound::Preceding { offset: offset(by)?, offset_expr: None }))
        }
        FrameBound::Following(by) if offset(by)? != 0 => {
            Kind::Following(Box::new(bound::Following { offset: offset(by)?, offset_expr: None }))
        }
        _ => Kind::CurrentRow(bound::CurrentRow {}),
    };
    Ok(Bound { kind: Some(kind) })
}

/// The union of one plain aggregate for each grouping set, in which GROUPING is a constant.
fn without_grouping_sets(aggregate: &Aggregate) -> Result<Rel> {
    let Aggregate { input, keys, grouping_sets, calls } = aggregate;
    let sets = grouping_sets.clone().unwrap_or_else(|| vec![(0..keys.len()).collect()]);
    if sets.len() > 1 && Rel::new(RelKind::Aggregate(aggregate.clone())).is_volatile() {
        return Err(unsupported("grouping sets over a volatile or unknown function in Substrait"));
    }
    let branch = |set: &Vec<usize>| {
        let key = |(position, key): (usize, &Named<Rex>)| match set.contains(&position) {
            true => Named::column(&key.attribute),
            false => named("", Rex::literal(Value::Null, key.attribute.ty)),
        };
        let result = |call: &Named<AggCall>| {
            if call.value.func != AggFunc::Grouping {
                return Named::column(&call.attribute);
            }
            let absent = |arg: &Rex| i64::from(!set.iter().any(|at| keys[*at].value == *arg));
            let bits = call.value.args.iter().fold(0, |bits, arg| bits << 1 | absent(arg));
            named("", Rex::literal(Value::integer(bits), call.attribute.ty))
        };
        let columns = keys.iter().enumerate().map(key).chain(calls.iter().map(result)).collect();
        let plain = Aggregate {
            input: input.clone(),
            keys: set.iter().map(|position| keys[*position].clone()).collect(),
            grouping_sets: None,
            calls: calls
                .iter()
                .filter(|call| call.value.func != AggFunc::Grouping)
                .cloned()
                .collect(),
        };
        build::project(Rel::new(RelKind::Aggregate(plain)), columns)
    };
    let mut branches: Vec<Rel> = sets.iter().map(branch).collect();
    if branches.len() == 1 {
        Ok(branches.remove(0))
    } else {
        build::set_op(SetKind::Union, true, branches)
    }
}
