//! Random choices, and values for tables and for generated plans: plain ones, random ones, neighbours
//! of a given one, and ones of the sizes that a plan's constants call for.

use fastrand::Rng;
use num_rational::Ratio;

use crate::eval::temporal::{self, DAY};
use crate::eval::{cast, nth, number, unbounded};
use crate::plan::{DataType, Decimal, Float, Interval, Op, Value};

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
    if (0..10).contains(&n) || ty.is_opaque() {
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
    let plain = plain(ty, rng.i64(0..spread));
    if rng.u8(..4) > 0 {
        return plain;
    }
    let odd = match ty {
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
    Some(match value {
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
            let unit =
                if ty == DataType::Date { DAY } else { rng.one_of(&[1_000_000, DAY / 3, DAY]) };
            Value::Timestamp(temporal::instant(value).ok()?.checked_add(steps * unit)?)
        }
        Value::Time(micros) => Value::Time((micros + steps * 1_000_000).rem_euclid(DAY)),
        Value::Interval(interval) => Value::Interval(Interval {
            days: interval.days.checked_add(steps as i32)?,
            ..*interval
        }),
        Value::Null => return None,
    })
}

/// `value`, or one near it, that a column of type `ty` can hold.
pub(super) fn fit(value: &Value, ty: DataType) -> Option<Value> {
    match (value, ty.finite()) {
        (Value::Null, _) => Some(Value::Null),
        // Only plain values are known to be valid for such a type.
        (_, DataType::Other(_) | DataType::Unknown) => None,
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

/// Letters whose period is long, so that parts from different places mostly differ.
pub(super) fn filler(length: i64) -> String {
    (0..length).map(|at| char::from(b'a' + ((at + at / 26) % 26) as u8)).collect()
}

/// A value of type `ty` that is made from a few of the constants, if one comes of the choices made.
/// `left(s, 500)` and `s` part only on a long string, and `round(x, 7)` and `x` only on many digits.
pub(super) fn suggested(constants: &[Value], ty: DataType, rng: &mut Rng) -> Option<Value> {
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
