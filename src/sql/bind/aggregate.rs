//! Aggregate calls. Each is noted at the query block that it belongs to, and a column stands for it.

use sqlparser::ast::{FunctionArg, FunctionArgExpr};

use super::Binder;
use super::call::{Name, Parts};
use super::expr::{integer, logic};
use super::known::{self, Known};
use super::scope::{Clause, Level, StandIn};
use crate::plan::{
    AggCall, AggFunc, Attribute, DataType, Func, FunctionKind, Named, Op, Rex, UserFunction,
    Volatility,
};
use crate::sql::Dialect::{DuckDb, Generic, Postgres, Spark};
use crate::sql::names::{invalid, unsupported};
use crate::sql::types::HUGEINT;
use crate::tree::TreeNode;
use crate::{Error, Result};

/// An aggregate as the user called it.
pub(super) struct Bound {
    pub(super) call: AggCall,
    pub(super) ty: DataType,
    /// The type to which the engine rounds the exact result.
    rounds_to: Option<DataType>,
    /// Whether the engine gives 0 in place of NULL.
    zero_if_empty: bool,
}

impl Level<'_> {
    /// Refuses an expression that holds a call which this block computes after grouping or, if
    /// `aggregates`, in grouping.
    pub(super) fn refuse_calls(&self, expr: &Rex, aggregates: bool) -> Result<()> {
        if self.stand_ins.is_empty() {
            return Ok(());
        }
        for column in expr.references().iter() {
            let what = match self.stand_ins.get(&column.id) {
                Some(StandIn::Aggregate) if aggregates => "an aggregate",
                Some(StandIn::Window) => "a window function",
                Some(StandIn::Rows) => "a function that gives rows",
                _ => continue,
            };
            let place = expr.find(|node| node.as_column().is_some_and(|own| own.id == column.id));
            return Err(invalid(
                format!("{what} is not allowed here"),
                place.unwrap_or(expr).origin(),
            ));
        }
        Ok(())
    }
}

impl<'a> Binder<'a> {
    fn aggregate_function(&self, name: &str, arity: usize) -> Option<AggFunc> {
        Some(match (name, arity) {
            ("count" | "count_star", _) => AggFunc::Count,
            // DuckDB's is NULL over no rows.
            ("count_if", 1) if self.dialect != DuckDb => AggFunc::Count,
            ("sum" | "$sum0", _) => AggFunc::Sum,
            ("min", ..2) => AggFunc::Min,
            ("max", ..2) => AggFunc::Max,
            ("avg" | "mean", _) => AggFunc::Avg,
            ("var_pop", _) => AggFunc::VarPop,
            ("var_samp" | "variance", _) => AggFunc::VarSamp,
            ("stddev_pop", _) => AggFunc::StddevPop,
            ("stddev_samp" | "stddev" | "std", _) => AggFunc::StddevSamp,
            ("bool_and" | "every", _) => AggFunc::BoolAnd,
            ("bool_or", _) => AggFunc::BoolOr,
            ("some" | "any", _) if self.dialect == Spark => AggFunc::BoolOr,
            ("single_value", _) if self.dialect == Generic => AggFunc::SingleValue,
            ("grouping" | "grouping_id", _) => AggFunc::Grouping,
            _ => return None,
        })
    }

    pub(super) fn is_aggregate(&self, name: &Name, arity: usize) -> bool {
        match &name.declared {
            Some(declared) => matches!(declared.kind, FunctionKind::Aggregate(_)),
            None => {
                self.aggregate_function(&name.text, arity).is_some()
                    || matches!(
                        known::function(&name.text),
                        Some(Known::Aggregate | Known::OrderedAggregate)
                    )
            }
        }
    }

    pub(super) fn aggregate_call(&mut self, name: &Name, parts: &Parts<'a>) -> Result<Rex> {
        let at = self.here;
        let was_within = std::mem::replace(&mut self.level().in_aggregate, true);
        let bound = self.aggregate(name, parts);
        self.level().in_aggregate = was_within;
        let bound = bound?;
        let call = &bound.call;
        let operands =
            || call.args.iter().chain(&call.filter).chain(call.order.iter().map(|key| &key.expr));
        // It belongs to the innermost block whose columns it reads.
        let innermost = self.levels.len() - 1;
        let mut depth = innermost;
        if innermost > 0 {
            let columns: Vec<_> = operands()
                .flat_map(|operand| {
                    operand.references().iter().map(|column| column.id).collect::<Vec<_>>()
                })
                .collect();
            let owner = self
                .levels
                .iter()
                .rposition(|level| columns.iter().any(|id| level.scope.owns(*id)));
            depth = owner.unwrap_or(innermost);
        }
        let level = &mut self.levels[depth];
        if matches!(level.clause, Clause::Rows | Clause::GroupBy) {
            return Err(invalid("an aggregate is not allowed here", at));
        }
        operands().try_for_each(|operand| level.refuse_calls(operand, true))?;
        let is_shared = !operands().any(Rex::is_volatile);
        let alike = level.by_operands.entry(operands().cloned().collect()).or_default();
        let known = alike
            .iter()
            .map(|at| &level.aggregates[*at])
            .find(|known| is_shared && known.value == *call);
        let attribute = match known {
            Some(known) => known.attribute.clone(),
            None => {
                let nullable = !matches!(call.func, AggFunc::Count | AggFunc::Grouping);
                let attribute = Attribute::new("", bound.ty).with_nullable(nullable);
                alike.push(level.aggregates.len());
                level.stand_ins.insert(attribute.id, StandIn::Aggregate);
                level.aggregates.push(Named { attribute: attribute.clone(), value: call.clone() });
                attribute
            }
        };
        crate::sql::limits::COLUMNS.check(level.aggregates.len(), at)?;
        self.finish_aggregate(&bound, Rex::column(&attribute).with_origin(at))
    }

    /// The engine's result, from the column that holds the exact one.
    pub(super) fn finish_aggregate(&mut self, bound: &Bound, value: Rex) -> Result<Rex> {
        match bound.rounds_to {
            Some(ty) => Ok(value.cast_to(ty)),
            None if bound.zero_if_empty => self.call(Op::Coalesce, vec![value, integer(0)]),
            None => Ok(value),
        }
    }

    /// Binds the arguments of an aggregate, whether it has OVER or not.
    pub(super) fn aggregate(&mut self, name: &Name, parts: &Parts<'a>) -> Result<Bound> {
        let at = self.here;
        let known = self
            .aggregate_function(&name.text, parts.args.len())
            .filter(|_| name.declared.is_none());
        let mut args = match parts.args {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]
                if name.text == "count" && !parts.distinct =>
            {
                Vec::new()
            }
            args => self.arguments(args)?,
        };
        let filter = parts.filter.map(|filter| self.condition(filter)).transpose()?;
        let order = self.sort_keys(parts.order)?;
        self.here = at;
        if parts.ignore_nulls {
            // Spark also takes this as a second argument.
            let has_flag =
                ["first", "last", "first_value", "last_value", "any_value"].contains(&&*name.text);
            self.refuse([(
                self.dialect != Spark || !has_flag || args.len() != 1,
                "IGNORE NULLS in this aggregate",
            )])?;
            args.push(Rex::boolean(true));
        }
        let Some(func) = known else {
            let is_ordered_set =
                ["percentile_cont", "percentile_disc", "mode"].contains(&&*name.text);
            let is_odd = !order.is_empty() && is_ordered_set != parts.within_group;
            self.refuse([(is_odd, "this way to order this aggregate's rows")])?;
            let (function, ty) = self.foreign_aggregate(name, !order.is_empty())?;
            let call = AggCall {
                func: AggFunc::User(function),
                args,
                distinct: parts.distinct,
                filter,
                order,
            };
            return Ok(Bound { call, ty, rounds_to: None, zero_if_empty: false });
        };
        self.refuse([(parts.within_group, "WITHIN GROUP after this aggregate")])?;
        let mut call = AggCall { distinct: parts.distinct, filter, ..AggCall::new(func, args) };
        self.convert_arguments(&name.text, &mut call)?;
        let types: Vec<_> = call.args.iter().map(Rex::ty).collect();
        // Spark's `grouping_id()` takes all keys, which are filled in once they are bound.
        let of_all_keys =
            (name.text == "grouping_id" && types.is_empty()).then_some(DataType::BigInt);
        let Some(ty) = of_all_keys.or_else(|| func.result_type(&types)) else {
            if types.iter().any(|ty| ty.is_opaque())
                || (self.dialect == DuckDb
                    && matches!(
                        types[..],
                        [DataType::Boolean | DataType::Date | DataType::Timestamp]
                    ))
            {
                call.func = AggFunc::User(UserFunction::new(&name.text, Volatility::Immutable));
                return Ok(Bound {
                    call,
                    ty: DataType::Unknown,
                    rounds_to: None,
                    zero_if_empty: false,
                });
            }
            let types: Vec<_> = types.iter().map(DataType::to_string).collect();
            return Err(Error::Type(
                format!("`{}` does not apply to ({})", name.text, types.join(", ")),
                at,
            ));
        };
        self.has_wide_decimals |= matches!(
            (self.dialect, func, &types[..]),
            (DuckDb, AggFunc::Sum, [DataType::Decimal(..38, 0)])
        );
        let mut rounds_to = None;
        let ty = match (self.dialect, func, &types[..]) {
            (Generic | Postgres, AggFunc::Sum, [DataType::BigInt]) => DataType::Decimal(38, 0),
            (DuckDb, AggFunc::Sum, [arg]) if arg.is_integer() => HUGEINT,
            (DuckDb | Spark, AggFunc::Sum, [DataType::Real]) => DataType::Double,
            (Spark, AggFunc::Sum, [DataType::Decimal(precision, scale)]) => {
                DataType::decimal(precision - scale + 10, *scale)
            }
            (Spark, AggFunc::Avg, [DataType::Decimal(precision, scale)]) => {
                rounds_to = Some(DataType::decimal(precision - scale, (scale + 4).min(38)));
                ty
            }
            (DuckDb, AggFunc::Grouping, _) => DataType::BigInt,
            (DuckDb | Spark, ..)
                if ty == DataType::Numeric
                    && !matches!(func, AggFunc::Sum | AggFunc::Min | AggFunc::Max) =>
            {
                DataType::Double
            }
            _ => ty,
        };
        Ok(Bound { call, ty, rounds_to, zero_if_empty: name.text == "$sum0" })
    }

    fn convert_arguments(&mut self, name: &str, call: &mut AggCall) -> Result<()> {
        match (call.func, &mut call.args[..]) {
            (AggFunc::Count, [condition]) if name == "count_if" => {
                self.refuse([(call.distinct, "DISTINCT in count_if")])?;
                let conditions =
                    call.filter.take().into_iter().chain([self.truth(condition.clone())?]);
                (call.filter, call.args) = (Some(logic(Op::And, conditions.collect())), Vec::new());
            }
            (AggFunc::Count, [row])
                if row.as_call(Op::Func(Func::Row)).is_some() && !call.distinct =>
            {
                call.args.clear()
            }

            (AggFunc::BoolAnd | AggFunc::BoolOr, [value]) => *value = self.truth(value.clone())?,
            (
                AggFunc::Count
                | AggFunc::Min
                | AggFunc::Max
                | AggFunc::SingleValue
                | AggFunc::Grouping,
                _,
            ) => {}
            (_, [value]) if value.ty() == DataType::Null => {
                *value = value.clone().cast_to(DataType::Integer)
            }
            (_, [value]) => *value = self.spark_number(value.clone()),
            _ => {}
        }
        Ok(())
    }

    fn foreign_aggregate(&self, name: &Name, is_ordered: bool) -> Result<(UserFunction, DataType)> {
        let deterministic = UserFunction::new(&name.text, Volatility::Immutable);
        match (name.declared.as_ref().map(|declared| &declared.kind), known::function(&name.text)) {
            (Some(FunctionKind::Aggregate(ty)), _) => Ok((name.foreign(), *ty)),
            (None, Some(Known::Aggregate)) => Ok((deterministic, DataType::Unknown)),
            (None, Some(Known::OrderedAggregate)) if is_ordered => {
                Ok((deterministic, DataType::Unknown))
            }
            (None, Some(Known::OrderedAggregate) | None) => Ok((name.foreign(), DataType::Unknown)),
            _ => Err(unsupported(format!("`{}` as an aggregate", name.text), self.here)),
        }
    }
}
