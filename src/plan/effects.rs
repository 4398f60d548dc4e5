//! What a call does besides giving a value. Every layer asks here, so all give one answer.

use super::range::{Range, Ranges};
use super::{
    AggCall, AggFunc, Aggregate, DataType, ExprId, FrameBound, FrameUnits, Func, Op, Rel, RelKind,
    Rex, RexKind, RowComparison, Shape, UserFunction, Value, Volatility, WindowCall, WindowFunc,
};
use crate::tree::grow;

/// The effects of one call, apart from those of its operands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Effects {
    /// Some operands are an error, as a zero divisor is.
    pub fails: bool,
    /// Some results do not fit the type.
    pub overflows: bool,
    /// It must run exactly as often as it is written.
    pub volatile: bool,
    /// Its result depends on the order of rows that its own keys leave tied.
    pub ordered: bool,
}

impl Effects {
    const NONE: Self = Self { fails: false, overflows: false, volatile: false, ordered: false };

    pub fn can_fail(self) -> bool {
        self.fails || self.overflows
    }

    fn failing(fails: bool) -> Self {
        Self { fails, ..Self::NONE }
    }

    fn overflowing(overflows: bool) -> Self {
        Self { overflows, ..Self::NONE }
    }
}

/// What is known of an operand.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub ty: DataType,
    pub constant: Option<&'a Value>,
    pub range: Option<Range>,
}

impl<'a> Operand<'a> {
    /// A constant, or else any value of its type.
    pub fn new(ty: DataType, constant: Option<&'a Value>) -> Self {
        Self { ty, constant, range: constant.map_or_else(|| Range::of_type(ty), Range::of_value) }
    }
}

impl UserFunction {
    pub(crate) fn effects(self) -> Effects {
        let volatile = self.volatility >= Volatility::Undeclared;
        let fails = self.model.0.map_or(!RowComparison::is(self), |model| model.fails);
        Effects { fails, overflows: false, volatile, ordered: self.ordered || volatile }
    }
}

impl Func {
    /// Whether some operands raise an error, overflow aside.
    pub fn can_fail(self) -> bool {
        let any = DataType::Unknown;
        Op::Func(self).effects(any, |_| Some(Operand::new(any, None))).fails
    }
}

impl Op {
    /// The effects of a call of type `ty`. `operand` gives each operand by its position.
    pub(crate) fn effects<'a>(
        self,
        ty: DataType,
        operand: impl Fn(usize) -> Option<Operand<'a>>,
    ) -> Effects {
        use Func::*;
        let constant = |at| operand(at)?.constant;
        let overflows = || match ty.finite() {
            DataType::Numeric | DataType::Time | DataType::Null => false,
            _ => !Range::of_call(self, ty, |at| Some(operand(at)?.range))
                .is_some_and(|range| range.fits(ty)),
        };
        match self {
            Self::User(function) if operand(0).is_some_and(|it| looks_into(function, it.ty)) => {
                Effects::NONE
            }
            // The array of a literal or parameter has the type of the value.
            Self::User(function)
                if function.name.as_str() == "{} = ANY({})"
                    && function.volatility == Volatility::Immutable
                    && operand(0).is_some_and(|it| it.ty.has_equality())
                    && operand(1).is_some_and(|it| it.ty == DataType::Unknown) =>
            {
                Effects::NONE
            }
            Self::User(function)
                if function.name.as_str() == "{} LIKE {}"
                    && operand(0).is_some_and(|it| it.ty.is_string())
                    && matches!(constant(1), Some(Value::String(it)) if !it.contains('\\')) =>
            {
                Effects::NONE
            }
            Self::User(function) => function.effects(),
            Self::Negate | Self::Func(Abs) => {
                Effects::overflowing((ty.is_integer() || !ty.is_number()) && overflows())
            }
            Self::Add | Self::Subtract | Self::Multiply => Effects::overflowing(overflows()),
            Self::Divide | Self::IntDivide | Self::Modulo => Effects {
                fails: match constant(1) {
                    Some(Value::Float(divisor)) => divisor.0 == 0.0,
                    Some(divisor) => divisor.as_integer() == Some(0),
                    None => true,
                },
                ..Effects::overflowing(self != Self::Modulo && overflows())
            },
            Self::Cast => operand(0).map_or(Effects::NONE, |from| conversion(from, ty)),
            // A pattern that ends in its escape character is an error.
            Self::Like | Self::Func(ILike) => Effects::failing(match (constant(1), constant(2)) {
                (_, Some(Value::String(escape))) if escape.is_empty() => false,
                (Some(Value::String(pattern)), Some(Value::String(escape))) => {
                    pattern.ends_with(&**escape)
                }
                _ => true,
            }),
            Self::Func(Substring) => Effects::failing(operand(2).is_some_and(|length| {
                length.constant.and_then(Value::as_integer).is_none_or(|length| length < 0)
            })),
            Self::Func(Floor | Ceil | Round | Trunc) => {
                let keeps_whole = ty.is_integer() && operand(1).is_none();
                Effects::overflowing(!keeps_whole && !ty.is_float() && overflows())
            }
            Self::Func(Exp) => Effects::overflowing(true),
            Self::Func(Repeat) => {
                Effects::overflowing(constant(1).and_then(Value::as_integer).is_none_or(|n| n > 64))
            }
            Self::Func(func @ (Extract | DateTrunc)) => {
                Effects::failing(match (constant(0), operand(1).map(|from| from.ty)) {
                    (Some(Value::String(field)), Some(from)) => !has_field(func, from, field),
                    _ => true,
                })
            }
            Self::Func(Random) => Effects { volatile: true, ordered: true, ..Effects::NONE },
            Self::Func(
                Concat | Upper | Lower | UnicodeUpper | UnicodeLower | Precedes | Length | Trim
                | LTrim | RTrim | Replace | Position | StartsWith | Left | Right | FloatDivide
                | TryCast | Sign | Greatest | Least | CurrentDate | CurrentTimestamp | Row
                | EngineOrder,
            ) => Effects::NONE,
            Self::Func(_) => Effects::failing(true),
            _ => Effects::NONE,
        }
    }
}

/// Whether this is an operator that only looks into a JSONB value or an array.
fn looks_into(function: UserFunction, ty: DataType) -> bool {
    function.volatility == Volatility::Immutable
        && match function.name.as_str() {
            "{} -> {}" | "{} ->> {}" => ty.is_jsonb(),
            "{} @> {}" => {
                ty.is_jsonb() || matches!(ty.shape(), Some(Shape::Array(_)) if ty.has_equality())
            }
            _ => false,
        }
}

fn conversion(from: Operand, to: DataType) -> Effects {
    use DataType::*;
    match (from.ty, to) {
        // Dates reach further than timestamps.
        (Date, Timestamp) => Effects::overflowing(from.constant.is_none_or(Value::is_distant_date)),
        (from, _) if from.widens_to(to) || to.is_string() => Effects::NONE,
        _ if matches!(to.shape(), Some(Shape::Dynamic(_))) => Effects::NONE,
        (from, _) if from.is_string() && matches!(to.shape(), Some(Shape::Caseless(None))) => {
            Effects::NONE
        }
        (Timestamp, Date | Time) => Effects::NONE,
        (from, Date) if from.is_instant() => Effects::NONE,
        (Boolean, number) | (number, Boolean) if number.is_integer() => Effects::NONE,
        (number, Real | Double) if number.digits().is_some() => Effects::NONE,
        (number, _) if number.is_number() && to.is_number() => {
            let loses_nan = number.is_extended() && to.is_exact() && !to.is_extended();
            Effects::failing(loses_nan || !from.range.is_some_and(|range| range.fits(to)))
        }
        _ => Effects::failing(true),
    }
}

/// Whether every engine can extract a field from values of this type, or truncate them to it.
fn has_field(func: Func, from: DataType, field: &str) -> bool {
    let of_day = matches!(field, "hour" | "minute" | "second");
    let of_calendar = matches!(field, "year" | "quarter" | "month" | "week" | "day");
    match from {
        _ if func == Func::DateTrunc => of_day || of_calendar,
        DataType::Date => !of_day,
        DataType::Time => of_day || field == "epoch",
        DataType::Interval => of_day || field == "epoch" || (of_calendar && field != "week"),
        _ => true,
    }
}

impl AggFunc {
    /// Whether a row in which an argument is NULL counts for nothing. Of an engine's own functions,
    /// that is known of the sums and averages that have a model.
    pub(crate) fn skips_nulls(self) -> bool {
        match self {
            Self::User(it) => it.strict && !it.ordered && it.model.0.is_some(),
            func => !matches!(func, Self::SingleValue | Self::AnyValue | Self::Grouping),
        }
    }

    /// Whether this takes some row's value, or is a function of the engine's or the user's that tied rows
    /// may matter to.
    pub(crate) fn may_see_order(self) -> bool {
        self == Self::AnyValue
            || matches!(self, Self::User(function) if function.ordered || !function.internal)
    }

    /// The effects of a call of type `ty`. A sum is not taken to overflow: every engine computes it
    /// in parts.
    pub(crate) fn effects(self, ty: DataType, over_floats: bool) -> Effects {
        match self {
            // One that is known to be NULL over no rows is a sum, an average or the like.
            Self::User(function) => {
                let fails = function.model.0.map_or(!function.strict, |model| model.fails);
                Effects { fails, ..function.effects() }
            }
            Self::SingleValue => Effects::failing(true),
            Self::AnyValue => Effects { ordered: true, ..Effects::NONE },
            Self::Count | Self::Min | Self::Max | Self::Grouping => Effects::NONE,
            _ => Effects { ordered: over_floats && ty.is_float(), ..Effects::NONE },
        }
    }
}

impl WindowFunc {
    /// Whether a call can fail. `constant` gives the arguments that are literals.
    pub(crate) fn can_fail<'a>(
        self,
        ty: DataType,
        constant: impl Fn(usize) -> Option<&'a Value>,
    ) -> bool {
        let may_not_count = |at| constant(at).and_then(Value::as_integer).is_none_or(|it| it < 1);
        match self {
            Self::Aggregate(func) => func.effects(ty, false).can_fail(),
            Self::Ntile => may_not_count(0),
            Self::NthValue => may_not_count(1),
            _ => false,
        }
    }
}

fn has_floats(args: &[Rex]) -> bool {
    args.iter().any(|arg| arg.ty().is_float())
}

impl AggCall {
    pub(crate) fn effects(&self, ty: DataType) -> Effects {
        self.func.effects(ty, has_floats(&self.args))
    }
}

impl WindowCall {
    pub(crate) fn effects(&self, ty: DataType) -> Effects {
        use WindowFunc::*;
        let mut effects = match self.func {
            Aggregate(func) => func.effects(ty, has_floats(&self.args)),
            Rank | DenseRank | PercentRank | CumeDist => return Effects::NONE,
            _ => Effects { ordered: true, ..Effects::NONE },
        };
        let whole = [&self.frame.start, &self.frame.end] == [&FrameBound::Unbounded; 2];
        effects.ordered |= self.frame.units == FrameUnits::Rows && !whole;
        effects.fails = self.func.can_fail(ty, |at| self.args.get(at)?.as_literal());
        effects
    }
}

impl Rex {
    /// The effects of this call, if its columns can hold any value of their types.
    pub(crate) fn effects(&self) -> Effects {
        self.effects_within(&Ranges::default())
    }

    /// The effects of this call, if its columns lie in these ranges.
    pub(crate) fn effects_within(&self, ranges: &Ranges) -> Effects {
        let RexKind::Call(op, args) = self.kind() else { return Effects::NONE };
        op.effects(self.ty(), |at| {
            let arg = args.get(at)?;
            Some(Operand { ty: arg.ty(), constant: arg.as_literal(), range: ranges.of(arg) })
        })
    }
}

impl Rel {
    /// The columns that this operator itself computes by a volatile or an undeclared call.
    pub(crate) fn volatile_columns(&self) -> Vec<ExprId> {
        let any = |args: &[Rex]| args.iter().any(Rex::is_volatile);
        let volatile: Vec<bool> = match self.kind() {
            _ if !self.is_volatile() => Vec::new(),
            RelKind::Project(it) => it.columns.iter().map(|it| it.value.is_volatile()).collect(),
            RelKind::Aggregate(it) => Vec::from_iter(it.calls.iter().map(|call| {
                call.value.effects(call.attribute.ty).volatile || any(&call.value.args)
            })),
            RelKind::Window(it) => Vec::from_iter(it.calls.iter().map(|call| {
                call.value.effects(call.attribute.ty).volatile || any(&call.value.args)
            })),
            _ => Vec::new(),
        };
        let last = &self.output()[self.output().len() - volatile.len()..];
        last.iter().zip(volatile).filter(|it| it.1).map(|it| it.0.id).collect()
    }

    /// Whether this operator itself makes a volatile or an undeclared call, or a subquery of it does.
    pub(crate) fn makes_volatile_call(&self) -> bool {
        self.is_volatile()
            && match self.kind() {
                RelKind::TableFunction(call) if call.function.effects().volatile => true,
                RelKind::Correlate(join) if join.right.is_volatile() => true,
                _ => {
                    self.expressions().any(Rex::is_volatile) || !self.volatile_columns().is_empty()
                }
            }
    }

    /// Whether this operator ends a SELECT that groups or has windows. An undeclared call above it belongs
    /// to that SELECT, and if it is an aggregate, runs before those.
    pub(crate) fn ends_select(&self) -> bool {
        match self.kind() {
            RelKind::Filter(filter) => grow(|| filter.input.ends_select()),
            kind => matches!(kind, RelKind::Aggregate(_) | RelKind::Window(_)),
        }
    }

    /// The aggregate of the SELECT that this operator ends. An undeclared call above it may be an
    /// aggregate too, and then sees the rows of each group.
    pub(crate) fn grouping(&self) -> Option<&Aggregate> {
        let mut rel = self;
        loop {
            rel = match rel.kind() {
                RelKind::Aggregate(aggregate) => return Some(aggregate),
                RelKind::Filter(filter) => &filter.input,
                RelKind::Window(window) => &window.input,
                _ => return None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::plan::range::Ranges;
    use crate::plan::{Rel, RelKind};
    use crate::sql::{Dialect, Schema, bind};
    use crate::tree::TreeNode;

    #[test]
    fn arithmetic_is_safe_only_where_its_operands_bound_it() {
        let ddl = "CREATE TABLE t (a INT, g BIGINT, m DECIMAL(15, 2), x DOUBLE PRECISION, d DATE)";
        let schema = Schema::from_ddl(ddl, Dialect::Generic).unwrap();
        for (item, can_fail) in [
            ("a + 1", true),
            ("-a", true),
            ("g / -1", true),
            ("x * 2", true),
            ("d + 1", true),
            ("CAST(g AS INT)", true),
            ("CAST(m AS DECIMAL(14, 1))", true),
            ("CAST(a AS BIGINT) * 10000000000", true),
            ("sum(x) * 2", true),
            ("CAST(a AS BIGINT) * 1000", false),
            ("g / 2", false),
            ("a % 10 + 1", false),
            ("m * (1 - m)", false),
            ("CAST(a AS DOUBLE PRECISION) * 1.2", false),
            ("count(*) + 1", false),
            ("0.5 * sum(m)", false),
        ] {
            let plan: Rel =
                bind(&format!("SELECT {item} FROM t"), &schema, Dialect::Generic).unwrap();
            let RelKind::Project(project) = plan.kind() else { panic!("{plan}") };
            let ranges = Ranges::within(&plan);
            let found = project.columns[0].value.exists(|it| it.effects_within(&ranges).can_fail());
            assert_eq!(found, can_fail, "{item}");
        }
    }
}
