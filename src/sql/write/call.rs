//! Calls of aggregate and window functions.

use std::slice;

use super::Writer;
use super::fragment::{Binding, Draft, Expr, Traits};
use super::passed::{push_syntax, with_own_window};
use super::target::Target;
use super::usage::natural_number;
use crate::Result;
use crate::plan::{
    AggCall, AggFunc, DataType, Frame, FrameBound, FrameUnits, Named, Op, Rex, SortKey,
    UserFunction, Value, WindowCall, WindowFunc,
};
use crate::sql::dialect::spec::{Computes, Constants, Feature};
use crate::tree::Origin;

impl Writer {
    pub(super) fn aggregate_call(&mut self, call: &Named<AggCall>) -> Result<Expr> {
        let value =
            self.draft(|w, out| w.push_aggregate(out, &call.value, None, call.attribute.ty))?;
        let volatile = matches!(call.value.func, AggFunc::User(it) if it.effects().volatile);
        Ok(computed(value, Traits::AGGREGATE | Traits::VOLATILE.when(volatile)))
    }

    pub(super) fn window_call(&mut self, call: &Named<WindowCall>) -> Result<Expr> {
        let (window, ty) = (&call.value, call.attribute.ty);
        if let Some(function) = with_own_window(window) {
            let value = self.draft(|writer, out| {
                push_syntax(writer, out, function, &window.args, origin_of(&window.args))
            })?;
            return Ok(computed(value, Traits::WINDOW));
        }
        let value = self.draft(|writer, out| match window.func {
            WindowFunc::Aggregate(func) => {
                if window.distinct && !writer.target.has(Feature::DistinctInWindow) {
                    return Err(writer
                        .target
                        .unsupported("DISTINCT in a window", origin_of(&window.args)));
                }
                let mut call = AggCall::new(func, window.args.clone());
                (call.distinct, call.filter) = (window.distinct, window.filter.clone());
                writer.push_aggregate(out, &call, Some(window), ty)
            }
            _ => writer.push_window_function(out, window, ty),
        })?;
        Ok(computed(value, Traits::WINDOW))
    }

    fn push_aggregate(
        &mut self,
        out: &mut Draft,
        call: &AggCall,
        window: Option<&WindowCall>,
        ty: DataType,
    ) -> Result<Binding> {
        let start = out.text.len();
        let several = call.args.len() > 1 && !self.target.has(Feature::CountOfSeveral);
        match call.func {
            AggFunc::SingleValue => return self.push_single_value(out, call, window),
            AggFunc::User(it) if it.has_window() || it.name.as_str() == UserFunction::ARRAY => {
                return Err(self.target.unsupported("this call here", origin_of(&call.args)));
            }
            AggFunc::AnyValue => {
                return Err(self.target.unsupported(
                    "a column that its group does not determine",
                    origin_of(&call.args),
                ));
            }
            AggFunc::Grouping => {
                return Err(self.target.unsupported("GROUPING in a window", origin_of(&call.args)));
            }
            AggFunc::Count if several => return self.push_count_of_several(out, call, window),
            _ => self.push_plain_aggregate(out, call, window)?,
        }
        let arg = call.args.first().map_or(DataType::Null, Rex::ty);
        let generic = call.func.result_type(&[arg]).unwrap_or(ty);
        let natural =
            match (call.func, (self.target.spec.meaning.aggregate)(call.func, arg, generic)) {
                (AggFunc::User(_), _) => ty,
                (func, Computes::Otherwise(_) | Computes::By(_)) => {
                    return Err(self.target.unsupported(
                        format_args!("{} of {arg}", func.name()),
                        origin_of(&call.args),
                    ));
                }
                _ => self.target.aggregate_type(call.func, arg, generic),
            };
        // Arithmetic on a sum that has more digits than it needs may take them from the fraction.
        if let (AggFunc::Sum, DataType::Decimal(own, _), DataType::Decimal(wanted, _)) =
            (call.func, natural, ty)
            && wanted < own
            && self.target.spec.conversions.constants == Constants::Digits
        {
            return self.target.cast_from(out, start, ty, origin_of(&call.args));
        }
        let truncates = self.target.computes(
            Op::Cast,
            &[Rex::literal(Value::Null, DataType::Numeric)],
            DataType::Integer,
        ) == Computes::Truncating;
        if generic.finite() == DataType::Numeric && ty.is_integer() && !truncates {
            out.text.insert_str(start, "TRUNC(");
            out.push(")");
        }
        self.target.retype(out, (start, Binding::Atom), natural, ty)
    }

    fn push_plain_aggregate(
        &mut self,
        out: &mut Draft,
        call: &AggCall,
        window: Option<&WindowCall>,
    ) -> Result<()> {
        if !self.target.has(Feature::Filter)
            && let Some(call) = super::lacking::without_filter(call)
        {
            return self.push_plain_aggregate(out, &call, window);
        }
        let name = match call.func {
            AggFunc::User(function) => {
                self.target.function_name(function, origin_of(&call.args))?
            }
            AggFunc::BoolAnd if !self.target.has(Feature::TruthAggregates) => "MIN".into(),
            AggFunc::BoolOr if !self.target.has(Feature::TruthAggregates) => "MAX".into(),
            func => func.name().replace('-', "_").to_ascii_uppercase(),
        };
        let within_group = !call.order.is_empty()
            && (["percentile_cont", "percentile_disc", "mode"]
                .iter()
                .any(|f| name.eq_ignore_ascii_case(f))
                || !self.target.has(Feature::OrderInCall));
        out.text.extend([
            name.as_str(),
            "(",
            if call.distinct && !call.args.is_empty() { "DISTINCT " } else { "" },
        ]);
        out.push(if call.func == AggFunc::Count && call.args.is_empty() { "*" } else { "" });
        self.push_arguments(out, &name, &call.args)?;
        if matches!(call.func, AggFunc::User(_)) && !call.order.is_empty() {
            out.push(if within_group { ") WITHIN GROUP (" } else { " " });
            self.push_sort_keys(out, &call.order)?;
        }
        if window.is_some_and(|window| window.ignore_nulls) && matches!(call.func, AggFunc::User(_))
        {
            self.target.close_ignoring_nulls(out, origin_of(&call.args))?;
        } else {
            out.push(")");
        }
        if let Some(filter) = &call.filter {
            self.target.require(Feature::Filter, "FILTER on this aggregate");
            self.push_template(out, " FILTER (WHERE $0)", slice::from_ref(filter))?;
        }
        window.map_or(Ok(()), |window| self.push_over(out, window))
    }

    /// Counts the rows, or the distinct rows, in which no argument is NULL.
    fn push_count_of_several(
        &mut self,
        out: &mut Draft,
        call: &AggCall,
        window: Option<&WindowCall>,
    ) -> Result<Binding> {
        if call.distinct && call.args.iter().any(Rex::is_volatile) {
            return Err(self
                .target
                .unsupported("COUNT of several volatile arguments", origin_of(&call.args)));
        }
        let known = |arg: &Rex| Rex::call(Op::IsNotNull, vec![arg.clone()], DataType::Boolean);
        let condition = Rex::and(call.filter.iter().cloned().chain(call.args.iter().map(known)));
        if call.distinct {
            self.target.require(Feature::RowValues, "COUNT of several values");
            out.push("COUNT(DISTINCT (");
            self.push_operands(out, &call.args)?;
            out.push("))");
        } else {
            out.push("COUNT(*)");
        }
        self.target.require(Feature::Filter, "COUNT of several values");
        self.push_template(out, " FILTER (WHERE $0)", &[condition])?;
        window.map_or(Ok(()), |window| self.push_over(out, window)).map(|()| Binding::Atom)
    }

    /// The only row's value, by way of a cast that fails if there are several rows.
    fn push_single_value(
        &mut self,
        out: &mut Draft,
        call: &AggCall,
        window: Option<&WindowCall>,
    ) -> Result<Binding> {
        let ty = call.args.first().map_or(DataType::Null, Rex::ty);
        if call.distinct || ty.is_opaque() || call.filter.as_ref().is_some_and(Rex::is_volatile) {
            return Err(self.target.unsupported("this SINGLE_VALUE", origin_of(&call.args)));
        }
        let count = AggCall { func: AggFunc::Count, args: Vec::new(), ..call.clone() };
        let func = if ty == DataType::Boolean { AggFunc::BoolAnd } else { AggFunc::Min };
        // The failing cast depends on the count, so no engine can evaluate it while planning.
        out.push("CASE WHEN CAST(CASE WHEN ");
        self.push_plain_aggregate(out, &count, window)?;
        out.push(" > 1 THEN 'more than one row' ELSE '0' END AS INTEGER) = 0 THEN ");
        self.push_plain_aggregate(out, &AggCall { func, ..call.clone() }, window)?;
        out.push(" END");
        Ok(Binding::Atom)
    }

    fn push_window_function(
        &mut self,
        out: &mut Draft,
        call: &WindowCall,
        ty: DataType,
    ) -> Result<Binding> {
        use WindowFunc::*;
        let start = out.text.len();
        let mut args = &call.args[..];
        if let (Lag | Lead, [_, offset, default]) = (call.func, args)
            && default.as_literal().is_some_and(Value::is_null)
        {
            args = &args[..if natural_number(offset) == Some(1) { 1 } else { 2 }];
        }
        out.text.extend([&call.func.name().replace('-', "_").to_ascii_uppercase(), "("]);
        for (index, arg) in args.iter().enumerate() {
            out.push(if index == 0 { "" } else { ", " });
            if index == 1 || call.func == Ntile {
                self.push_untyped(out, arg, Binding::Or)?;
            } else {
                self.push_any_type(out, arg)?;
            }
        }
        if call.ignore_nulls {
            self.target.close_ignoring_nulls(out, origin_of(args))?;
        } else {
            out.push(")");
        }
        self.push_over(out, call)?;
        let is_rank = matches!(call.func, RowNumber | Rank | DenseRank | Ntile);
        let natural = if is_rank { (self.target.spec.meaning.rank)(call.func) } else { ty };
        self.target.retype(out, (start, Binding::Atom), natural, ty)
    }

    fn push_over(&mut self, out: &mut Draft, call: &WindowCall) -> Result<()> {
        use WindowFunc::*;
        out.push(" OVER (");
        let start = out.text.len();
        let begin = |out: &mut Draft, keyword: &str| {
            out.push(if out.text.len() > start { " " } else { "" });
            out.push(keyword);
        };
        call.partition.iter().try_for_each(|key| self.check_key(key))?;
        if !call.partition.is_empty() {
            begin(out, "PARTITION BY ");
            self.push_operands(out, &call.partition)?;
        }
        let has_frame = matches!(call.func, Aggregate(_) | FirstValue | LastValue | NthValue);

        if !call.order.is_empty() {
            begin(out, "");
            self.push_sort_keys(out, &call.order)?;
        } else if !self.target.has(Feature::UnorderedRank) && (!has_frame || call.func == NthValue)
        {
            begin(out, "ORDER BY NULL");
        }
        let Frame { units, start: first, end: last } = &call.frame;
        let is_whole = |bound| matches!(bound, &FrameBound::Unbounded | &FrameBound::CurrentRow);
        let has_offset = *units == FrameUnits::Range && !(is_whole(first) && is_whole(last));
        if has_offset && self.target.placing_nulls(&call.order).len() > 1 {
            self.target.require(Feature::PlaceOfNulls, "this place of NULLs in a RANGE frame");
        }
        let all_peers = call.order.is_empty()
            && *units != FrameUnits::Rows
            && is_whole(first)
            && is_whole(last);
        if has_frame && call.frame != Frame::DEFAULT && !all_peers {
            begin(
                out,
                match units {
                    FrameUnits::Rows => "ROWS BETWEEN ",
                    FrameUnits::Range => "RANGE BETWEEN ",
                    FrameUnits::Groups if !self.target.has(Feature::GroupsFrame) => {
                        return Err(self
                            .target
                            .unsupported("a GROUPS frame", origin_of(&call.args)));
                    }
                    FrameUnits::Groups => "GROUPS BETWEEN ",
                },
            );
            self.target.push_bound(out, first, "UNBOUNDED PRECEDING")?;
            out.push(" AND ");
            self.target.push_bound(out, last, "UNBOUNDED FOLLOWING")?;
        }
        out.push(")");
        Ok(())
    }

    /// An engine may take a constant key of a call for a position.
    fn check_key(&mut self, key: &Rex) -> Result<()> {
        if !self.target.has(Feature::ConstantKeyOfCall) && self.expr(key)?.is_constant() {
            self.target.require(Feature::ConstantKeyOfCall, "a constant key of a call");
        }
        Ok(())
    }

    fn push_sort_keys(&mut self, out: &mut Draft, keys: &[SortKey]) -> Result<()> {
        keys.iter().try_for_each(|key| self.check_key(&key.expr))?;
        for (index, key) in self.target.placing_nulls(keys).iter().enumerate() {
            out.push(if index == 0 { "ORDER BY " } else { ", " });
            let (value, suffix) = self.target.sort_key(key);
            self.push_rex(out, value)?;
            out.push(suffix);
        }
        Ok(())
    }
}

/// Marks a call as one of its SELECT's own, which is evaluated wherever it is then written.
fn computed(value: Expr, kind: Traits) -> Expr {
    let traits = value.traits.without(Traits::FAILS) | kind | Traits::LOCAL | Traits::COMPUTED_ONCE;
    Expr { traits, ..value }
}

fn origin_of(args: &[Rex]) -> Origin {
    args.first().map(Rex::origin).unwrap_or_default()
}

impl Target {
    fn push_bound(
        &self,
        out: &mut Draft,
        bound: &FrameBound,
        unbounded: &'static str,
    ) -> Result<()> {
        let (distance, keyword) = match bound {
            FrameBound::Unbounded => (None, unbounded),
            FrameBound::CurrentRow => (None, "CURRENT ROW"),
            FrameBound::Preceding(distance) => (Some(distance), " PRECEDING"),
            FrameBound::Following(distance) => (Some(distance), " FOLLOWING"),
        };
        if let Some(distance) = distance {
            self.push_value(out, distance, &Rex::literal(distance.clone(), DataType::Double))?;
        }
        out.push(keyword);
        Ok(())
    }

    /// The type that the engine gives an aggregate, which has the type `ty` in a plan.
    pub(super) fn aggregate_type(
        &self,
        func: AggFunc,
        argument: DataType,
        ty: DataType,
    ) -> DataType {
        if let Computes::As(own) = (self.spec.meaning.aggregate)(func, argument, ty) {
            own
        } else {
            ty
        }
    }
}
