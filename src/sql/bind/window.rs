//! Window calls, their named windows and their frames.

use sqlparser::ast::{
    self, NamedWindowExpr, WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType,
};

use super::Binder;
use super::call::Parts;
use super::scope::{Clause, StandIn};
use super::typer::Name;
use crate::plan::{
    AggFunc, Attribute, Frame, FrameBound, FrameUnits, Named, Rex, SortKey, Value, WindowCall,
    WindowFunc,
};

use crate::Result;
use crate::sql::names::{invalid, unknown, unsupported};

/// An OVER clause, with what it takes from named windows filled in.
#[derive(Default)]
struct Over<'a> {
    partition: &'a [ast::Expr],
    order: &'a [ast::OrderByExpr],
    frame: Option<&'a ast::WindowFrame>,
}

impl<'a> Binder<'a> {
    pub(super) fn window_call(&mut self, name: &Name, parts: &Parts<'a>) -> Result<Rex> {
        let at = self.here;
        if matches!(self.level().clause, Clause::Rows | Clause::GroupBy | Clause::Having) {
            return Err(invalid("a window function is not allowed here", at));
        }
        self.refuse([(
            !parts.order.is_empty(),
            "ORDER BY within the arguments of a window function",
        )])?;
        let (mut call, ty, aggregate) = match name.window() {
            Some(func) => {
                self.refuse([(
                    parts.distinct || parts.filter.is_some(),
                    "DISTINCT or FILTER in this window function",
                )])?;
                let mut call = WindowCall::new(func, self.arguments(parts.args)?);
                call.ignore_nulls = parts.ignore_nulls;
                self.here = at;
                let ty = self.typer().window_type(&mut call)?;
                (call, ty, None)
            }
            None => {
                let bound = self.aggregate(name, parts)?;
                self.refuse([(bound.call.func == AggFunc::Grouping, "GROUPING with OVER")])?;
                let call = WindowCall::new(
                    WindowFunc::Aggregate(bound.call.func),
                    bound.call.args.clone(),
                );
                (
                    WindowCall {
                        distinct: bound.call.distinct,
                        filter: bound.call.filter.clone(),
                        ..call
                    },
                    bound.ty,
                    Some(bound),
                )
            }
        };
        let over = match parts.over {
            Some(WindowType::WindowSpec(spec)) => self.over(spec)?,
            Some(WindowType::NamedWindow(name)) => self.named_window(name)?,
            None => Over::default(),
        };
        call.partition = self.exprs(over.partition)?;
        call.order = self.sort_keys(over.order)?;
        if let Some(frame) = over.frame {
            call.frame = self.frame(frame, &call.order)?;
        }
        let level = self.level();
        let keys = call.order.iter().map(|key| &key.expr);
        let mut operands = call.args.iter().chain(&call.filter).chain(&call.partition).chain(keys);
        operands.clone().try_for_each(|operand| level.refuse_calls(operand, false))?;
        let is_shared = !operands.any(Rex::is_volatile);
        let attribute = match level.windows.iter().find(|known| is_shared && known.value == call) {
            Some(known) => known.attribute.clone(),
            None => {
                let attribute = Attribute::new("", ty);
                level.stand_ins.insert(attribute.id, StandIn::Window);
                level.windows.push(Named { attribute: attribute.clone(), value: call });
                attribute
            }
        };
        let value = Rex::column(&attribute).with_origin(at);
        aggregate.map_or(Ok(value.clone()), |bound| self.typer().finish_aggregate(&bound, value))
    }

    fn named_window(&mut self, name: &ast::Ident) -> Result<Over<'a>> {
        let (at, dialect) = (self.reach(name.span), self.dialect);
        let windows = self.level().named_windows;
        let is_it = |window: &&ast::NamedWindowDefinition| {
            dialect.same_name(&dialect.fold(&window.0), &dialect.fold(name))
        };
        let Some(ast::NamedWindowDefinition(_, definition)) = windows.iter().find(is_it) else {
            return Err(unknown(
                "window",
                &name.value,
                windows.iter().map(|window| &*window.0.value),
                at,
            ));
        };
        self.nested(|binder| match definition {
            NamedWindowExpr::NamedWindow(other) => binder.named_window(other),
            NamedWindowExpr::WindowSpec(spec) => binder.over(spec),
        })
    }

    fn over(&mut self, spec: &'a WindowSpec) -> Result<Over<'a>> {
        let WindowSpec { window_name, partition_by, order_by, window_frame } = spec;
        let base = window_name
            .as_ref()
            .map(|name| self.named_window(name))
            .transpose()?
            .unwrap_or_default();
        let overrides = (window_name.is_some() && !partition_by.is_empty())
            || (!base.order.is_empty() && !order_by.is_empty())
            || (base.frame.is_some() && window_frame.is_some());
        if overrides {
            return Err(invalid(
                "a window cannot override a clause of the one that it extends",
                self.here,
            ));
        }
        Ok(Over {
            partition: if partition_by.is_empty() { base.partition } else { partition_by },
            order: if order_by.is_empty() { base.order } else { order_by },
            frame: window_frame.as_ref().or(base.frame),
        })
    }

    fn frame(&mut self, frame: &'a ast::WindowFrame, order: &[SortKey]) -> Result<Frame> {
        use WindowFrameBound::*;
        let ast::WindowFrame { units, start_bound, end_bound } = frame;
        let units = match units {
            WindowFrameUnits::Rows => FrameUnits::Rows,
            WindowFrameUnits::Range => FrameUnits::Range,
            WindowFrameUnits::Groups => FrameUnits::Groups,
        };
        let end_bound = end_bound.as_ref().unwrap_or(&CurrentRow);
        if matches!(
            (start_bound, end_bound),
            (Following(None), _)
                | (_, Preceding(None))
                | (Following(_), CurrentRow | Preceding(_))
                | (CurrentRow, Preceding(_))
        ) {
            return Err(invalid("this frame ends before it starts", self.here));
        }
        let mut bound = |bound: &'a WindowFrameBound| match bound {
            CurrentRow => Ok(FrameBound::CurrentRow),
            Preceding(None) | Following(None) => Ok(FrameBound::Unbounded),
            Preceding(Some(offset)) => {
                self.frame_offset(offset, units, order).map(FrameBound::Preceding)
            }
            Following(Some(offset)) => {
                self.frame_offset(offset, units, order).map(FrameBound::Following)
            }
        };
        Ok(Frame::new(units, bound(start_bound)?, bound(end_bound)?))
    }

    fn frame_offset(
        &mut self,
        offset: &'a ast::Expr,
        units: FrameUnits,
        order: &[SortKey],
    ) -> Result<Value> {
        let offset = self.expr(offset)?;
        let at = offset.origin();
        if units == FrameUnits::Range && order.len() != 1 {
            return Err(invalid("RANGE with an offset needs exactly one key in ORDER BY", at));
        }
        match offset.as_literal() {
            Some(value) if value.as_integer().is_some_and(|count| count >= 0) => Ok(value.clone()),
            Some(value @ Value::Exact(distance))
                if units == FrameUnits::Range && *distance.0.numer() > 0 =>
            {
                Ok(value.clone())
            }
            Some(value @ Value::Interval(step))
                if units == FrameUnits::Range
                    && step.months >= 0
                    && step.days >= 0
                    && step.micros >= 0 =>
            {
                Ok(value.clone())
            }
            _ => Err(unsupported("a frame's offset that is negative or no literal", at)),
        }
    }
}
