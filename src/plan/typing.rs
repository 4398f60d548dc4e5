//! The types of calls. These rules take operands as they are; `coerce` converts them first.

use super::function::Param;
use super::{AggFunc, DataType, Func, Op};

const MAX_PRECISION: u8 = 38;

impl DataType {
    /// The type at which values of both types can meet, if there is one. Strings meet only strings
    /// here; [`Rex::checked_call`](super::Rex::checked_call) also converts them.
    pub fn common(a: Self, b: Self) -> Option<Self> {
        use DataType::*;
        Some(match (a, b) {
            _ if a == b => a,
            (Null, other) | (other, Null) => other,
            (Unknown, _) | (_, Unknown) => Unknown,
            _ if a.is_extended() || b.is_extended() => {
                Self::common(a.finite(), b.finite())?.extended_if(true)
            }
            (Varchar(a), Varchar(b)) => Varchar(a.zip(b).map(|(a, b)| a.max(b))),
            (Other(_), Other(_)) => match Self::common(a.with_case()?, b.with_case()?)? {
                Varchar(length) => Self::caseless(length),
                _ => return None,
            },
            (Date, Timestamp) | (Timestamp, Date) => Timestamp,
            (Date | Timestamp, zoned) | (zoned, Date | Timestamp)
                if zoned == Self::timestamp_tz() =>
            {
                zoned
            }
            _ if a.is_integer() && b.is_integer() => a.max(b),
            _ if a.is_exact() && b.is_exact() => match (a.digits(), b.digits()) {
                (Some((w1, s1)), Some((w2, s2))) if w1.max(w2) + s1.max(s2) <= MAX_PRECISION => {
                    Self::decimal(w1.max(w2), s1.max(s2))
                }
                _ => Numeric,
            },
            _ if a.is_number() && b.is_number() => Double,
            _ => return None,
        })
    }

    /// Whether a cast to `to` never fails and keeps the value.
    pub fn widens_to(self, to: Self) -> bool {
        use DataType::*;
        match (self, to) {
            _ if self == to => true,
            _ if to.is_extended() => self.finite().widens_to(to.finite()),
            _ if self.is_extended() => false,
            (Other(_), Other(_)) => {
                self.with_case().zip(to.with_case()).is_some_and(|(from, to)| from.widens_to(to))
            }
            (Varchar(_), Self::VARCHAR) => true,
            (Null, _) | (Varchar(_), Varchar(None)) | (Real, Double) | (Date, Timestamp) => true,
            (Varchar(Some(from)), Varchar(Some(to))) => from <= to,
            (TinyInt | SmallInt, Real) | (TinyInt | SmallInt | Integer, Double) => true,
            (Decimal(precision, 0), Double) => precision <= 15,
            (_, Numeric) => self.is_exact(),
            _ if self.is_integer() && to.is_integer() => self < to,
            (HugeInt, _) => false,
            _ => match (self.digits(), to.digits()) {
                // An integer type holds every number of one digit less than its longest.
                (Some((w1, s1)), Some((w2, s2))) => {
                    w1 + u8::from(to.is_integer() && to != HugeInt) <= w2 && s1 <= s2
                }
                _ => false,
            },
        }
    }

    /// How many digits an integer or decimal type has before and after the point.
    pub(crate) fn digits(self) -> Option<(u8, u8)> {
        Some(match self.finite() {
            Self::TinyInt => (3, 0),
            Self::SmallInt => (5, 0),
            Self::Integer => (10, 0),
            Self::BigInt => (19, 0),
            // No decimal type holds its 39th.
            Self::HugeInt => (MAX_PRECISION, 0),
            Self::Decimal(precision, scale) => {
                (precision.min(MAX_PRECISION).saturating_sub(scale), scale.min(MAX_PRECISION))
            }
            _ => return None,
        })
    }

    /// The decimal type with so many digits before and after the point, as far as they fit.
    pub(crate) fn decimal(whole: u8, scale: u8) -> Self {
        if scale > MAX_PRECISION {
            return Self::Numeric;
        }
        Self::Decimal(whole.saturating_add(scale).clamp(1, MAX_PRECISION), scale)
    }

    pub(crate) fn is_jsonb(self) -> bool {
        matches!(self, Self::Other(it) if it.name.as_str() == "JSONB")
    }

    pub(crate) fn is_instant(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp) || self == Self::timestamp_tz()
    }
}

impl Param {
    pub(super) fn accepts(self, ty: DataType) -> bool {
        matches!(ty, DataType::Null | DataType::Unknown)
            || match self {
                Self::Text => ty.is_string(),
                Self::Int => ty.is_integer(),
                Self::Number => ty.is_number(),
                Self::Any => true,
                _ => ty == self.data_type(),
            }
    }
}

impl Op {
    /// The type of a call with operands of these types, or `None` if it does not apply to them.
    /// A cast has no such type: it is given one.
    pub fn result_type(self, args: &[DataType]) -> Option<DataType> {
        if args.iter().any(|ty| ty.is_extended()) {
            return Some(self.result_type(&finite(args))?.extended_if(true));
        }
        let all = |param: Param| args.iter().all(|ty| param.accepts(*ty));
        let boolean = |fits: bool| fits.then_some(DataType::Boolean);
        match (self, args) {
            (Self::And | Self::Or, _) | (Self::Not | Self::IsTrue, [_]) => {
                boolean(all(Param::Bool))
            }
            (Self::IsNull | Self::IsNotNull, [_]) => boolean(true),
            (Self::IsNotDistinctFrom, [_, _]) | (Self::In, [_, _, ..]) => {
                boolean(common_of(args).is_some())
            }
            (_, [_, _]) if self.is_comparison() => boolean(common_of(args).is_some()),
            (Self::Like, [_, _, _]) => boolean(all(Param::Text)),
            (Self::Case, [branches @ .., otherwise]) if branches.len() % 2 == 0 => {
                branches.chunks(2).try_fold(*otherwise, |ty, branch| {
                    DataType::common(ty, branch[1]).filter(|_| Param::Bool.accepts(branch[0]))
                })
            }
            (Self::Coalesce, [_, ..]) => common_of(args),
            (Self::NullIf, [first, _]) => common_of(args).and(Some(*first)),
            (Self::Negate, [ty]) => {
                (all(Param::Number) || *ty == DataType::Interval).then_some(*ty)
            }
            (Self::Add | Self::Multiply, [first, rest @ ..]) if !rest.is_empty() => {
                rest.iter().try_fold(*first, |left, right| arithmetic(self, left, *right))
            }
            (Self::Subtract | Self::Divide | Self::IntDivide | Self::Modulo, [left, right]) => {
                arithmetic(self, *left, *right)
            }
            (Self::Func(func), _) => func.result_type(args),
            (Self::User(_), _) => Some(DataType::Unknown),
            _ => None,
        }
    }
}

fn finite(types: &[DataType]) -> Vec<DataType> {
    types.iter().map(|ty| ty.finite()).collect()
}

fn common_of(types: &[DataType]) -> Option<DataType> {
    types.iter().copied().try_fold(DataType::Null, DataType::common)
}

fn arithmetic(op: Op, left: DataType, right: DataType) -> Option<DataType> {
    use DataType::*;
    let additive = matches!(op, Op::Add | Op::Subtract);
    Some(match (left, right) {
        (Unknown, _) | (_, Unknown) => Unknown,
        (Null, Null) => Integer,
        (Null, ty) | (ty, Null) if ty.is_number() => return arithmetic(op, ty, ty),
        _ if left.is_number() && right.is_number() => return number(op, left, right),
        (Interval, Interval) if additive => Interval,
        (Interval, ty) if ty.is_number() && matches!(op, Op::Multiply | Op::Divide) => Interval,
        (Date | Timestamp, Interval) if additive => Timestamp,
        (ty, Interval) if additive && (ty == Time || ty.is_instant()) => ty,
        (Date, days) if additive && days.is_integer() => Date,
        (Date, Date) if op == Op::Subtract => Integer,
        (Time, Time) if op == Op::Subtract => Interval,
        _ if op == Op::Subtract && left.is_instant() && right.is_instant() => Interval,
        (ty, Date | Interval) if matches!(op, Op::Add | Op::Multiply) && ty.is_number() => {
            return arithmetic(op, right, left);
        }
        (Interval, ty) if op == Op::Add && (ty == Time || ty.is_instant()) => {
            return arithmetic(op, right, left);
        }
        _ => return None,
    })
}

fn number(op: Op, left: DataType, right: DataType) -> Option<DataType> {
    let common = DataType::common(left, right)?;
    if op == Op::IntDivide {
        return common.is_integer().then_some(common);
    }
    if op == Op::Divide && common.is_exact() {
        return Some(DataType::Numeric);
    }
    Some(match (left.digits(), right.digits()) {
        (Some((w1, s1)), Some((w2, s2))) if !common.is_integer() => match op {
            Op::Multiply => DataType::decimal(w1 + w2, s1 + s2),
            Op::Modulo => DataType::decimal(w1.max(w2), s1.max(s2)),
            _ => DataType::decimal(w1.max(w2) + 1, s1.max(s2)),
        },
        _ => common,
    })
}

impl Func {
    fn result_type(self, args: &[DataType]) -> Option<DataType> {
        let signature = self.signature();
        let fits = signature.arity.contains(&args.len())
            && args.iter().enumerate().all(|(at, ty)| self.param(at).accepts(*ty));
        if !fits {
            return None;
        }
        match (self, args) {
            (Self::Greatest | Self::Least, _) => common_of(args),
            (Self::TryCast, _) => None,
            (Self::EngineOrder, [key, _]) => Some(*key),
            (Self::FloatDivide, _) => common_of(args).filter(|ty| ty.is_float()),
            (Self::Extract, [_, from]) => {
                let temporal = matches!(from, DataType::Time | DataType::Interval)
                    || matches!(from, DataType::Date | DataType::Timestamp | DataType::Null);
                temporal.then_some(DataType::BigInt)
            }
            (Self::Round | Self::Trunc, [DataType::Decimal(..), _]) => Some(DataType::Numeric),
            (Self::Floor | Self::Ceil | Self::Round | Self::Trunc | Self::Sign, [ty])
                if matches!(ty, DataType::Decimal(..)) =>
            {
                let (whole, scale) = ty.digits()?;
                Some(DataType::decimal(whole + u8::from(scale > 0), 0))
            }
            (_, [first, ..]) if signature.result == Param::Number => Some(*first),
            _ => Some(signature.result.data_type()),
        }
    }

    /// The kind of the operand at this position.
    pub(super) fn param(self, at: usize) -> Param {
        let params = self.signature().params;
        params.get(at).or(params.last()).copied().unwrap_or(Param::Any)
    }
}

impl AggFunc {
    /// The type of this aggregate over arguments of these types, or `None` if it does not apply.
    pub fn result_type(self, args: &[DataType]) -> Option<DataType> {
        use DataType::*;
        Some(match (self, args) {
            _ if args.iter().any(|ty| ty.is_extended()) => {
                self.result_type(&finite(args))?.extended_if(true)
            }
            (Self::Count, _) => BigInt,
            (Self::Grouping, [_, ..]) => Integer,
            (Self::User(_), _) => Unknown,
            (Self::Min | Self::Max | Self::SingleValue | Self::AnyValue, [ty]) => *ty,
            (Self::BoolAnd | Self::BoolOr, [ty]) if Param::Bool.accepts(*ty) => Boolean,
            (Self::BoolAnd | Self::BoolOr | Self::Grouping, _) => return None,
            (_, [Unknown]) => Unknown,
            (Self::Sum | Self::Avg, [Interval]) => Interval,
            (Self::Sum, [ty]) if ty.is_integer() || *ty == Null => BigInt.max(*ty),
            (Self::Sum, [Decimal(_, scale)]) => Decimal(MAX_PRECISION, *scale),
            (Self::Sum, [ty]) if ty.is_number() => *ty,
            (_, [Real | Double]) => Double,
            (_, [ty]) if Param::Number.accepts(*ty) => Numeric,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::DataType::*;
    use super::*;

    #[test]
    fn common_types_lose_no_digits() {
        assert_eq!(DataType::common(Integer, Decimal(7, 2)), Some(Decimal(12, 2)));
        assert_eq!(DataType::common(Decimal(38, 0), Decimal(7, 2)), Some(Numeric));
        assert_eq!(DataType::common(Real, Integer), Some(Double));
        assert_eq!(DataType::common(Date, Integer), None);
    }

    #[test]
    fn widening_keeps_every_value() {
        for (from, to) in [(Decimal(9, 0), Integer), (Integer, Decimal(12, 2)), (Integer, Double)] {
            assert!(from.widens_to(to), "{from} to {to}");
        }
        for (from, to) in [
            (Decimal(10, 0), Integer),
            (Integer, Decimal(11, 2)),
            (BigInt, Double),
            (Decimal(3, 1), Double),
            (Numeric, Decimal(38, 10)),
            (DataType::TEXT, Varchar(Some(9))),
        ] {
            assert!(!from.widens_to(to), "{from} to {to}");
        }
    }

    #[test]
    fn arithmetic_follows_its_operands() {
        assert_eq!(Op::Multiply.result_type(&[Decimal(7, 2), Decimal(2, 1)]), Some(Decimal(9, 3)));
        assert_eq!(Op::Add.result_type(&[Integer, Date]), Some(Date));
        assert_eq!(Op::Add.result_type(&[Interval, Date]), Some(Timestamp));
        assert_eq!(Op::Add.result_type(&[Date, Date]), None);
        assert_eq!(Op::Multiply.result_type(&[Integer, Date]), None);
        assert_eq!(Op::IntDivide.result_type(&[Integer, Numeric]), None);
    }
}
