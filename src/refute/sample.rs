//! Random choices, and values for tables and for generated plans: plain ones, random ones, neighbours
//! of a given one, and ones of the sizes that a plan's constants call for.

use fastrand::Rng;
use num_rational::Ratio;

use crate::eval::temporal::{self, DAY};
use crate::eval::{cast, json, nth, number, typed, unbounded};
use crate::plan::{DataType, Decimal, Float, Interval, Op, Shape, Value};

/// The most characters in a string that is made up.
pub(super) const LONGEST: i64 = 70_000;

/// A source of choices.
pub(crate) trait Draw {
    /// A number below `bound`.
    fn pick(&mut self, bound: usize) -> usize;

    /// One of the options. Repeating one makes it likelier.
    fn one_of<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.pick(options.len())].clone()
    }
}

impl Draw for Rng {
    fn pick(&mut self, bound: usize) -> usize {
        self.usize(..bound)
    }
}

/// The `n`-th plain value that a column of this type can hold, or else the first.
pub(super) fn plain(ty: DataType, n: i64) -> Value {
    let value = nth(ty, n);
    if (0..10).contains(&n) || typed::held_as(ty).is_opaque() {
        value
    } else {
        fit(&value, ty).unwrap_or_else(|| nth(ty, 0))
    }
}

/// The value `steps` after `value`, or any other that differs for each number of steps.
pub(super) fn after(value: &Value, ty: DataType, steps: i64) -> Value {
    let sum = unbounded(Op::Add, value, &Value::integer(steps));
    sum.ok().and_then(|sum| fit(&sum, ty)).unwrap_or_else(|| plain(ty, steps + 9))
}

/// A value that is not NULL. Most come from the first `spread` plain ones, so that they collide.
pub(super) fn random(ty: DataType, spread: i64, rng: &mut Rng) -> Value {
    match ty.shape() {
        Some(Shape::Dynamic(usual)) => {
            let like = match usual {
                DataType::Unknown => {
                    rng.one_of(&[DataType::Integer, DataType::TEXT, DataType::Double])
                }
                DataType::Null | DataType::Numeric => DataType::Decimal(9, 1),
                DataType::Date if rng.u8(..16) == 0 => DataType::Timestamp,
                DataType::Timestamp if rng.u8(..16) == 0 => DataType::Date,
                _ => *usual,
            };
            return fit(&random(like, spread, rng), ty).unwrap_or_else(|| plain(ty, 1));
        }
        Some(Shape::Enum(labels)) if rng.bool() => {
            return nth(ty, rng.i64(0..=labels.len() as i64));
        }
        Some(Shape::Array(element)) if typed::is_element(*element) && rng.u8(..3) == 0 => {
            return Value::List((0..2).map(|_| plain(*element, rng.i64(0..spread))).collect());
        }
        _ => {}
    }
    let plain = plain(ty, rng.i64(0..spread));
    if rng.u8(..4) > 0 {
        return plain;
    }
    let odd = match typed::held_as(ty) {
        _ if json::is_json(ty) => {
            json::read(rng.one_of(&["[]", "[1]", "1", "null", r#"{"a":"a"}"#]))
        }
        DataType::Varchar(_) => {
            let texts =
                ["", " ", "A", "ab", "aB", " a", "a ", "%", "_", "a_", "1", "2", "10", "01", "abc"];
            Some(Value::String(rng.one_of(&texts).into()))
        }
        DataType::Date | DataType::Timestamp if rng.bool() => Some(nth(ty, rng.i64(-400..400))),
        _ if ty.is_float() && rng.u8(..8) == 0 => {
            return Value::Float(Float(if rng.bool() { f64::NAN } else { -0.0 }));
        }
        _ if ty.is_number() => match rng.u8(..5) {
            // Every digit that the type has after the point.
            3 if matches!(ty.finite(), DataType::Decimal(_, 3..)) => {
                Decimal::new(rng.i128(0..10i128.pow(30)), 30).map(Value::Exact)
            }
            // Where rounding turns, once or twice over.
            4 if !ty.is_integer() && ty.is_exact() => {
                Decimal::new(rng.one_of(&[50, 150, 145, -50, 249]), 2).map(Value::Exact)
            }
            0 => Some(nth(ty, -rng.i64(1..4))),
            1 => Some(nth(ty, rng.one_of(&[5, 7, 10, 12, 50, 100, 1000]))),
            _ => beside(&plain, ty, rng.bool(), rng),
        },
        _ => beside(&plain, ty, rng.bool(), rng),
    };
    odd.and_then(|value| fit(&value, ty)).unwrap_or(plain)
}

/// A constant for a generated plan: one that tables hold too, one that `others` suggest, or one on
/// which rounding or the calendar turns.
pub(crate) fn constant(ty: DataType, others: &[Value], rng: &mut Rng) -> Value {
    let edges: &[&str] = match ty {
        DataType::Date | DataType::Timestamp => &["2000-01-31", "2000-02-29"],
        DataType::Interval => &["12 hours", "1 month"],
        DataType::Decimal(_, 1..) | DataType::Double => &["0.5", "1.5", "-1.5"],
        _ if ty.is_integer() => &["1", "1", "-1", "-2", "3"],
        _ => &[],
    };
    let unusual = match rng.u8(..16) {
        0 => Some(Value::Null),
        1..=5 => suggested(others, ty, rng),
        6..=10 => rng.choice(edges).and_then(|text| Value::parse(text, ty)),
        _ => None,
    };
    unusual.unwrap_or_else(|| random(ty, 3, rng))
}

/// A value a little above or below `value`, often the very next one of type `ty`.
pub(super) fn beside(value: &Value, ty: DataType, up: bool, rng: &mut Rng) -> Option<Value> {
    let steps: i64 = rng.one_of(&[1, 1, 1, 1, 1, 2, 2, 3, 10, 40]) * if up { 1 } else { -1 };
    let is_dynamic = matches!(ty.shape(), Some(Shape::Dynamic(_)));
    let ty = match (value, ty.shape()) {
        (Value::String(label), Some(Shape::Enum(labels))) => {
            let at = labels.iter().position(|it| it.as_str() == &**label)?;
            return Some(nth(ty, (at as i64 + steps).clamp(0, labels.len() as i64 - 1)));
        }
        (_, Some(Shape::Uuid | Shape::Array(_) | Shape::Scalar)) => {
            return Some(plain(ty, rng.i64(0..6)));
        }
        (_, Some(Shape::Dynamic(usual @ (DataType::BigInt | DataType::Double)))) => *usual,
        _ => typed::held_as(ty),
    };
    // A text that spells a date or a number mostly moves as that does.
    if let Value::String(text) = value
        && text.starts_with(|first: char| first.is_ascii_digit())
        && rng.u8(..if is_dynamic { 16 } else { 4 }) > 0
    {
        let like = match text.len() {
            10 if text.contains('-') => {
                rng.one_of(&[DataType::Date, DataType::Date, DataType::Timestamp])
            }
            19 => DataType::Timestamp,
            _ => DataType::BigInt,
        };
        let moved = Value::parse(text, like).and_then(|it| beside(&it, like, up, rng));
        if let Some(Value::String(moved)) = moved.and_then(|it| fit(&it, DataType::TEXT)) {
            return Some(Value::String(
                format!(
                    "{moved:0>width$}",
                    width = text.len() * usize::from(text.starts_with('0'))
                )
                .into(),
            ));
        }
    }
    Some(match value {
        _ if temporal::is_infinite(value) => plain(ty, 1),
        Value::Boolean(_) => Value::Boolean(up),
        Value::Exact(exact) if !ty.is_float() => {
            let finest = match ty.finite() {
                DataType::Decimal(_, scale) => scale.min(6),
                _ if ty.is_integer() => 0,
                _ => 2,
            };
            let scale = if rng.bool() { finest } else { rng.u8(0..=finest) };
            let base = number::at_scale(
                exact.0,
                scale.into(),
                if up { Ratio::floor } else { Ratio::ceil },
            );
            let step = Decimal::new(steps.into(), scale.into())?.0;
            Value::Exact(Decimal(number::combine(Op::Add, base.ok()?, step).ok()?))
        }
        Value::Exact(_) | Value::Float(_) => {
            let base = (number::to_float(value).ok()? * 4.0).round();
            Value::Float(Float((base + steps as f64) / 4.0))
        }
        Value::String(text) => {
            let mut chars: Vec<char> = text.chars().collect();
            match (up, rng.bool(), chars.last_mut()) {
                (_, true, Some(last @ '"'..='}')) => {
                    *last = char::from((*last as i64 + steps.signum()) as u8)
                }
                (true, ..) => chars.push(rng.one_of(&['a', '0', 'z'])),
                (false, ..) => _ = chars.pop()?,
            }
            Value::String(chars.into_iter().collect::<String>().into())
        }
        Value::Date(days) if ty != DataType::Timestamp => {
            Value::Date(days.checked_add(steps as i32)?)
        }
        Value::Date(_) | Value::Timestamp(_) => {
            let unit = if ty == DataType::Date {
                DAY
            } else {
                rng.one_of(&[1_000_000, 1_000_000, 500_000, DAY / 3, DAY, DAY])
            };
            Value::Timestamp(temporal::instant(value).ok()?.checked_add(steps * unit)?)
        }
        Value::Time(micros) => Value::Time((micros + steps * 1_000_000).rem_euclid(DAY)),
        Value::Interval(interval) => Value::Interval(Interval {
            days: interval.days.checked_add(steps as i32)?,
            ..*interval
        }),
        _ => return None,
    })
}

/// `value`, or one near it, that a column of type `ty` can hold.
pub(super) fn fit(value: &Value, ty: DataType) -> Option<Value> {
    match (value, ty.finite()) {
        (Value::Null, _) => Some(Value::Null),
        (Value::Uncomputed(_), _) | (_, DataType::Unknown) => None,
        (_, DataType::Other(description)) => fit_other(value, ty, &description.shape),
        (Value::Date(_), DataType::Date) | (Value::Timestamp(_), DataType::Timestamp)
            if temporal::is_infinite(value) =>
        {
            Some(value.clone())
        }
        (Value::Json(text), DataType::Varchar(_)) => fit(&Value::String(text.clone()), ty),
        (Value::Float(float), DataType::Varchar(_)) if float.0.abs() < 1e15 => {
            fit(&Value::String(float.0.to_string().into()), ty)
        }
        (Value::String(text), DataType::Varchar(limit)) => {
            limit.is_none_or(|limit| text.chars().count() <= limit as usize).then(|| value.clone())
        }
        (Value::Exact(exact), DataType::Varchar(_)) => {
            fit(&Value::String(number::format(*exact, 0)?.into()), ty)
        }
        (Value::Interval(_), DataType::Interval) | (Value::Time(_), DataType::Time) => {
            Some(value.clone())
        }
        (_, DataType::Numeric) if ty.is_extended() => fit(value, DataType::Decimal(38, 14)),
        // DuckDB's NUMERIC has three decimals.
        (_, DataType::Numeric) => fit(value, DataType::Decimal(18, 3)),
        (Value::Float(float), _) if ty.is_exact() && float.0.abs() < 1e15 => {
            fit(&Value::Exact(Decimal::new((float.0 * 1e6).round() as i128, 6)?), ty)
        }
        _ => cast(value, DataType::Unknown, ty).ok(),
    }
}

/// The same for a type that passes through, of which only some values are known to be valid.
fn fit_other(value: &Value, ty: DataType, shape: &Shape) -> Option<Value> {
    match (value, shape) {
        (_, Shape::Instant | Shape::Caseless(_)) => fit(value, typed::held_as(ty)),
        (Value::Float(float), Shape::Dynamic(usual)) => {
            (float.0.is_normal() || float.0.to_bits() == 0).then(|| value.stored_as(*usual))
        }
        (Value::Exact(exact), Shape::Dynamic(_)) if value.as_integer().is_none() => {
            fit(&Value::Float(Float(number::format(*exact, 0)?.parse().ok()?)), ty)
        }
        (Value::Exact(_) | Value::Boolean(_) | Value::String(_), Shape::Dynamic(usual)) => {
            Some(value.stored_as(*usual))
        }
        (Value::Date(days), Shape::Dynamic(DataType::Timestamp)) => {
            fit(&fit(&Value::Date(*days), DataType::Timestamp)?, ty)
        }
        (_, Shape::Dynamic(_)) => fit(value, DataType::TEXT),
        (Value::List(items), Shape::Array(element)) if typed::is_element(*element) => {
            items.iter().map(|item| fit(item, *element)).collect::<Option<_>>().map(Value::List)
        }
        (Value::Json(_), _) => json::is_json(ty).then(|| value.clone()),
        (Value::String(text), Shape::Padded(_)) => typed::read(text.trim_end_matches(' '), ty),
        (Value::String(text), _) => typed::read(text, ty),
        _ => None,
    }
}

/// Letters whose period is long, so that parts from different places mostly differ.
pub(super) fn filler(length: i64) -> String {
    (0..length).map(|at| char::from(b'a' + ((at + at / 26) % 26) as u8)).collect()
}

/// A value of type `ty` that is made from a few of the constants, if one comes of the choices made.
/// `left(s, 500)` and `s` part only on a long string, and `round(x, 7)` and `x` only on many digits.
pub(super) fn suggested(constants: &[Value], ty: DataType, rng: &mut Rng) -> Option<Value> {
    let ty = typed::held_as(ty);
    let mut number = any(constants, rng, |it| matches!(it, Value::Exact(_) | Value::Float(_)));
    while let (Some(first), true) = (&number, rng.u8(..3) == 0) {
        let second = any(constants, rng, |it| matches!(it, Value::Exact(_)))?;
        let op = if rng.bool() { Op::Add } else { Op::Multiply };
        number = Some(unbounded(op, first, &second).ok()?);
    }
    let size = number
        .as_ref()
        .and_then(Value::as_integer)
        .and_then(|it| it.checked_abs()?.checked_add(rng.one_of(&[-1, 0, 1, 1, 1, 2, 5])));
    let value = if ty.is_string() {
        let length = size.filter(|size| (0..=LONGEST).contains(size));
        // One character too many is refused as surely as thousands, and sooner.
        let most = match ty.finite() {
            DataType::Varchar(Some(limit)) => i64::from(limit) + 1,
            _ => LONGEST,
        };
        let mut text = filler(length.unwrap_or_else(|| rng.i64(0..2)).min(most));
        for _ in 0..rng.u8(..3) {
            if let Some(Value::String(part)) =
                any(constants, rng, |it| matches!(it, Value::String(_)))
            {
                text.insert_str(if rng.u8(..3) == 0 { 0 } else { text.len() }, &part);
            }
        }
        Value::String(text.into())
    } else if !ty.is_number() {
        return None;
    } else {
        let digits = size.and_then(|size| u32::try_from(size).ok()).filter(|digits| *digits < 37);
        let (leading, sign) = (rng.one_of(&[1, 5, 7, 15]), rng.one_of(&[1, 1, -1]));
        let plain = match (rng.u8(..4), digits) {
            (0, Some(digits)) => Value::Exact(Decimal::new(leading * 10i128.pow(digits), 0)?),
            (1, Some(digits)) if !ty.is_integer() => Value::Exact(Decimal::new(leading, digits)?),
            _ => unbounded(Op::Add, &number?, &Value::integer(rng.i64(-1..=1))).ok()?,
        };
        unbounded(Op::Multiply, &plain, &Value::integer(sign)).ok()?
    };
    fit(&value, ty)
}

fn any(constants: &[Value], rng: &mut Rng, test: fn(&Value) -> bool) -> Option<Value> {
    (0..6).find_map(|_| rng.choice(constants).filter(|value| test(value))).cloned()
}
