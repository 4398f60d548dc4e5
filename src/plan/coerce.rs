//! Builds typed calls, converting operands where their types differ.
//!
//! A string literal, a NULL and a parameter take the type of what they meet. Any other string is
//! cast to the number, date or truth value that it meets, and a truth value to the integer.

use smallvec::SmallVec;

use super::function::Param;
use super::{DataType, Float, Func, Op, Rex, RexKind, Shape, Value};
use crate::{Error, Result};

impl Rex {
    /// A call whose type follows from its operands, which are converted where need be.
    ///
    /// # Errors
    /// If the operator does not apply to such operands, or is a cast: see [`Rex::cast_to`].
    pub fn checked_call(op: Op, mut args: Vec<Rex>) -> Result<Rex> {
        let given: SmallVec<[DataType; 4]> = args.iter().map(Rex::ty).collect();
        let ty = convert_operands(op, &mut args)
            .and_then(|()| op.result_type(&args.iter().map(Rex::ty).collect::<SmallVec<[_; 4]>>()));
        match ty {
            Some(ty) => {
                let ty = refine(op, &args).map_or(ty, |finer| finer.extended_if(ty.is_extended()));
                Ok(Rex::call(op, args, ty))
            }
            None => {
                let mut names: Vec<_> = given.iter().map(DataType::to_string).collect();
                if names.len() > 3 {
                    names.dedup();
                }
                let message = format!("`{}` does not apply to ({})", op.name(), names.join(", "));
                Err(Error::Type(message, args.first().map(Rex::origin).unwrap_or_default()))
            }
        }
    }

    /// This expression at another type: a literal if it is one that converts without loss, else a
    /// cast, unless it has the type already.
    pub fn cast_to(self, ty: DataType) -> Rex {
        if self.ty() == ty {
            return self;
        }
        let origin = self.origin();
        let value = match self.kind() {
            RexKind::Literal(Value::Null) => Some(Value::Null),
            RexKind::Literal(value) => match ty.shape() {
                Some(Shape::Dynamic(usual)) => Some(value.stored_as(*usual)),
                _ if self.ty().is_opaque() => None,
                Some(Shape::Caseless(length)) => convert(value, DataType::Varchar(*length)),
                _ => convert(value, ty),
            },
            _ => None,
        };
        match value {
            Some(value) => Rex::literal(value, ty),
            None => Rex::call(Op::Cast, vec![self], ty),
        }
        .with_origin(origin)
    }

    /// Whether this takes its type from its context.
    pub(crate) fn is_untyped(&self) -> bool {
        match self.kind() {
            RexKind::Literal(Value::String(_)) => self.ty() == DataType::TEXT,
            RexKind::Literal(Value::Null) => self.ty() == DataType::Null,
            RexKind::Param(_) => self.ty() == DataType::Unknown,
            _ => false,
        }
    }

    /// This expression where a value of type `ty` is wanted; a cast only where `Op` asks for one.
    pub(crate) fn coerce_to(self, ty: DataType) -> Rex {
        let from = self.ty();
        if from == ty || ty == DataType::Null {
            return self;
        }
        if self.is_untyped() {
            match self.kind() {
                RexKind::Literal(Value::String(text)) if ty.is_exact() => {
                    let own = Value::parse_exact(text.trim_ascii())
                        .filter(|(_, own)| own.is_integer() || !ty.is_integer());
                    if let Some((value, own)) = own {
                        return Rex::literal(value, own).with_origin(self.origin());
                    }
                }
                RexKind::Literal(Value::String(_)) if !ty.is_opaque() => {}
                kind => {
                    let ty = if matches!(kind, RexKind::Param(_)) { ty.of_parameter() } else { ty };
                    return Rex::new(kind.clone(), ty).with_origin(self.origin());
                }
            }
        }
        let meets = (from.is_exact() && ty.is_exact())
            || (from.is_string() && ty.is_string())
            || from.with_case().and(ty.with_case()).is_some()
            || from == DataType::Unknown
            || ty == DataType::Unknown;
        if meets { self } else { self.cast_to(ty) }
    }
}

fn convert(value: &Value, ty: DataType) -> Option<Value> {
    match (value, ty) {
        (Value::String(text), _) => Value::parse(text, ty),
        (Value::Exact(exact), DataType::Double) => {
            // Both parts convert exactly, so the quotient is rounded once.
            let part = |part: i128| (part.unsigned_abs() >> 53 == 0).then_some(part as f64);
            Some(Value::Float(Float(part(*exact.0.numer())? / part(*exact.0.denom())?)))
        }
        (Value::Exact(_), _) => value.fits(ty).then(|| value.clone()),
        (Value::Boolean(truth), _) if ty.is_integer() => Some(Value::integer((*truth).into())),
        (Value::Date(days), DataType::Timestamp) => {
            i64::from(*days).checked_mul(86_400_000_000).map(Value::Timestamp)
        }
        _ => None,
    }
}

/// The type at which two types meet once strings and truth values are converted.
pub(crate) fn meet(a: DataType, b: DataType) -> Option<DataType> {
    DataType::common(a, b).or(match (a, b) {
        (DataType::Varchar(_), other) | (other, DataType::Varchar(_)) if !other.is_opaque() => {
            Some(other)
        }
        (DataType::Boolean, other) | (other, DataType::Boolean) if other.is_integer() => {
            Some(DataType::Integer.max(other))
        }
        _ => None,
    })
}

/// Converts expressions so that they meet, and gives the type at which they do.
pub(crate) fn unify<'a>(exprs: impl IntoIterator<Item = &'a mut Rex>) -> Option<DataType> {
    let mut exprs: SmallVec<[&mut Rex; 4]> = exprs.into_iter().collect();
    let typed = exprs.iter().filter(|expr| !expr.is_untyped());
    let mut ty = typed.map(|expr| expr.ty()).try_fold(DataType::Null, meet)?;
    if ty == DataType::Null && exprs.iter().any(|expr| expr.ty().is_string()) {
        ty = DataType::TEXT;
    }
    for expr in &mut exprs {
        coerce(expr, ty);
    }
    exprs.iter().map(|expr| expr.ty()).try_fold(ty, DataType::common)
}

fn coerce(expr: &mut Rex, ty: DataType) {
    if expr.ty() != ty {
        *expr = expr.clone().coerce_to(ty);
    }
}

fn convert_operands(op: Op, args: &mut [Rex]) -> Option<()> {
    match op {
        Op::And | Op::Or | Op::Not | Op::IsTrue => {
            args.iter_mut().for_each(|arg| pass(arg, Param::Bool))
        }
        Op::Like => args.iter_mut().for_each(|arg| pass(arg, Param::Text)),
        Op::Negate => args.iter_mut().for_each(|arg| pass(arg, Param::Number)),
        Op::Case => {
            let last = args.len().checked_sub(1)?;
            args[..last].iter_mut().step_by(2).for_each(|arg| pass(arg, Param::Bool));
            let results = args.iter_mut().enumerate().filter(|(at, _)| at % 2 == 1 || *at == last);
            unify(results.map(|(_, arg)| arg))?;
        }
        Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::IntDivide | Op::Modulo => {
            convert_arithmetic(op, args)?;
        }
        Op::Func(Func::FloatDivide) if args.iter().all(|arg| arg.ty() == DataType::Real) => {}
        Op::Func(Func::FloatDivide) => args.iter_mut().for_each(|arg| pass(arg, Param::Double)),
        Op::Func(func) if !matches!(func, Func::Greatest | Func::Least) => {
            args.iter_mut().enumerate().for_each(|(at, arg)| pass(arg, func.param(at)));
        }
        Op::IsNull | Op::IsNotNull | Op::Cast | Op::User(_) => {}
        _ => drop(unify(args)?),
    }
    Some(())
}

fn convert_arithmetic(op: Op, args: &mut [Rex]) -> Option<()> {
    let temporal = |arg: &Rex| {
        use DataType::*;
        matches!(arg.ty(), Date | Time | Timestamp | Interval | Other(_))
    };
    let Some(ty) = args.iter().find(|arg| temporal(arg)).map(Rex::ty) else {
        if args.iter().any(|arg| arg.ty() == DataType::Boolean) {
            return None;
        }
        if unify(args.iter_mut())? == DataType::Null {
            args.iter_mut().for_each(|arg| coerce(arg, DataType::Integer));
        }
        return Some(());
    };
    if ty == DataType::Date {
        args.iter_mut().filter(|arg| arg.ty().is_exact()).for_each(|days| pass(days, Param::Int));
    }
    let subtracts_instants = op == Op::Subtract && ty != DataType::Interval;
    for arg in args.iter_mut().filter(|arg| arg.is_untyped() || arg.ty() == DataType::Null) {
        let wanted = match arg.kind() {
            _ if matches!(op, Op::Multiply | Op::Divide) => DataType::Double,
            RexKind::Literal(Value::String(text))
                if Value::parse(text, DataType::Interval).is_some() =>
            {
                DataType::Interval
            }
            RexKind::Literal(Value::String(text))
                if Value::parse(text, DataType::Timestamp).is_some() && !subtracts_instants =>
            {
                DataType::Timestamp
            }
            // What the engine makes of a parameter here depends on the value that it is given.
            RexKind::Param(_) => continue,
            _ if subtracts_instants => ty,
            _ => DataType::Interval,
        };
        coerce(arg, wanted);
    }
    if let [left, right] = args
        && temporal(left)
        && temporal(right)
        && let Some(common) = DataType::common(left.ty(), right.ty())
    {
        coerce(left, common);
        coerce(right, common);
    }
    Some(())
}

/// Converts an operand for a function's parameter, if it does not fit as it is and can be made to.
fn pass(arg: &mut Rex, param: Param) {
    let ty = arg.ty();
    if param == Param::Int && matches!(ty.finite(), DataType::Decimal(_, 0)) {
        *arg = arg.clone().cast_to(DataType::Integer);
    }
    let untyped = arg.is_untyped() || ty == DataType::Null;
    let converts = match param {
        Param::Any => false,
        _ if untyped => true,
        Param::Text => ty.is_exact(),
        Param::Double => ty.is_number() || ty.is_string(),
        Param::Number | Param::Int => ty.is_string(),
        Param::Timestamp => ty == DataType::Date,
        Param::Bool | Param::Date => false,
    };
    if converts {
        coerce(arg, param.data_type());
    }
}

/// The types that depend on the value of a literal operand.
fn refine(op: Op, args: &[Rex]) -> Option<DataType> {
    match (op, args) {
        (Op::Func(Func::Round | Func::Trunc), [number, digits]) if !number.ty().is_integer() => {
            let RexKind::Literal(digits) = digits.kind() else { return None };
            let scale =
                u8::try_from(digits.as_integer()?.max(0)).ok().filter(|scale| *scale < 19)?;
            let whole = match number.ty().finite() {
                DataType::Numeric => 38,
                ty => ty.digits()?.0 + 1,
            };
            Some(DataType::decimal(whole, scale))
        }
        (Op::Func(Func::Extract), [field, _]) => match field.kind() {
            RexKind::Literal(Value::String(field)) if &**field == "second" => {
                Some(DataType::Decimal(8, 6))
            }
            RexKind::Literal(Value::String(field)) if &**field == "epoch" => {
                Some(DataType::Numeric)
            }
            _ => None,
        },
        _ => None,
    }
}
