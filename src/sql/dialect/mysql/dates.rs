//! MySQL's functions on dates.
//!
//! A date that is moved by days is NULL after the year 9999, and `0000-00-00` in the year 0, which a column
//! may hold. So moving it is no addition, and the result need not be a date of the calendar.

use super::calendar;
use super::models::{self, apply, called, is_reusable, test};
use super::numbers::{Number, constant, integer};
use super::strings::{self, constant_text};
use super::types::{UNSIGNED, is_caseless, is_moment, string};
use crate::plan::DataType::{self, *};
use crate::plan::{Func, Op, Rex, RexKind, Value};
use crate::sql::dialect::typing::Site;
use crate::tree::{TreeNode, grow};

/// The fields that EXTRACT gives as [`Func::Extract`] does.
pub(super) const FIELDS: [&str; 4] = ["year", "quarter", "month", "day"];

/// The days from the start of the year 0 to 1970, as TO_DAYS counts them.
const EPOCH: i64 = 719_528;

fn literal(value: Value) -> Rex {
    let ty = if matches!(value, Value::Date(_)) { Date } else { Timestamp };
    Rex::literal(value, ty)
}

/// What a value is where a date or a timestamp is wanted, if that is sure.
pub(super) fn moment(value: &Rex) -> Option<Rex> {
    match value.kind() {
        _ if is_moment(value.ty()) => Some(value.clone()),
        RexKind::Literal(Value::Null) => Some(value.clone().cast_to(Date)),
        _ if !is_caseless(value.ty()) => None,
        RexKind::Literal(Value::String(text)) => {
            Some(literal(calendar::parse(text)?).with_origin(value.origin()))
        }
        RexKind::Call(op @ (Op::Coalesce | Op::Case), operands) => {
            let day = |it: &Rex| {
                if it.ty() == Boolean {
                    Some(it.clone())
                } else {
                    grow(|| moment(it)).filter(|it| it.ty() == Date)
                }
            };
            Some(Rex::call(*op, operands.iter().map(day).collect::<Option<_>>()?, Date))
        }
        _ => formatted(value)
            .filter(|(_, pattern)| *pattern == "%Y-%m-%d")
            .map(|(at, _)| day_of(at.clone())),
    }
}

/// The date of a moment.
pub(super) fn day_of(at: Rex) -> Rex {
    match (at.as_literal(), at.as_call(Op::Cast)) {
        (Some(Value::Timestamp(micros)), _) => {
            literal(Value::Date(micros.div_euclid(86_400_000_000) as i32))
        }
        (_, Some([day])) if day.ty() == Date => day.clone(),
        _ => at.cast_to(Date),
    }
}

pub(super) fn format(at: Rex, pattern: &str, site: &dyn Site) -> Rex {
    site.opaque(models::FORMAT, vec![at, strings::literal(pattern)], string())
}

/// The moment and the pattern, if this is a call of DATE_FORMAT.
fn formatted(value: &Rex) -> Option<(&Rex, &str)> {
    let [at, pattern] = called(value, models::FORMAT)? else { return None };
    Some((at, constant_text(pattern)?))
}

fn field(name: &str, at: Rex) -> Rex {
    let name = Rex::literal(Value::String(name.into()), DataType::TEXT);
    Rex::call(Op::Func(Func::Extract), vec![name, at], BigInt)
}

fn whole(op: Op, left: Rex, right: Rex) -> Rex {
    Rex::call(op, vec![left, right], BigInt)
}

/// Whether a string may be one that MySQL does not read by its first digits where it wants a number.
pub(super) fn has_own_number(value: &Rex) -> bool {
    let is_day = |(_, pattern): (_, &str)| pattern.starts_with("%Y-%m-%d");
    called(value, models::DAY_NAME).is_some() || formatted(value).is_some_and(is_day)
}

/// The number that a formatted date spells, if it is one field.
pub(super) fn formatted_number(value: &Rex) -> Option<Rex> {
    let (at, pattern) = formatted(value)?;
    let name = match pattern {
        "%Y" => "year",
        "%m" | "%c" => "month",
        "%d" | "%e" => "day",
        _ => return None,
    };
    Some(field(name, at.clone()))
}

/// So many characters of a date's text from a position on, if they are whole fields.
pub(super) fn part_of_text(value: &Rex, span: (i64, i64), site: &dyn Site) -> Option<Rex> {
    let pattern = match span {
        (1, 4) => "%Y",
        (1, 7) => "%Y-%m",
        (1, 10) => "%Y-%m-%d",
        (6, 2) => "%m",
        (9, 2) => "%d",
        _ => return None,
    };
    Some(format(
        moment(value).filter(|_| is_moment(value.ty()) || formatted(value).is_some())?,
        pattern,
        site,
    ))
}

/// The comparison of a day with all days from the first to the last.
fn with_period(op: Op, at: &Rex, period: [Value; 2]) -> Option<Rex> {
    let (day, [first, last]) = (Some(day_of(at.clone())).filter(is_reusable)?, period.map(literal));
    Some(match op {
        Op::Lt | Op::GtEq => test(op, [day, first]),
        Op::Gt | Op::LtEq => test(op, [day, last]),
        Op::Eq => {
            test(Op::And, [test(Op::GtEq, [day.clone(), first]), test(Op::LtEq, [day, last])])
        }
        Op::NotEq => test(Op::Or, [test(Op::Lt, [day.clone(), first]), test(Op::Gt, [day, last])]),
        _ => return None,
    })
}

/// A comparison of a formatted date with a constant, as one of the date.
pub(super) fn compare_formatted(op: Op, value: &Rex, other: &Rex) -> Option<Rex> {
    let year_month = || Some((called(value, models::YEAR_MONTH)?.first()?, "%Y%m"));
    let (at, pattern) = formatted(value).or_else(year_month)?;
    let text = constant_text(other).map(str::to_owned).or_else(|| {
        constant(other).filter(|_| !pattern.contains(['-', '/'])).map(|number| number.to_string())
    })?;
    if matches!(pattern, "%m" | "%d")
        && text.len() == 2
        && text.bytes().all(|it| it.is_ascii_digit())
    {
        return Some(test(op, [formatted_number(value)?, integer(text.parse().ok()?)]));
    }
    with_period(op, at, calendar::period(pattern, &text)?)
}

/// LIKE on a date, if the pattern names a year or a month.
pub(super) fn like(value: &Rex, pattern: &str) -> Option<Rex> {
    let start = ["-__-__", "-__", "-%-%", "-%", "%"].iter().find_map(|end| {
        let start = pattern.strip_suffix(end)?;
        let fits = match *end {
            "-__-__" => value.ty() == Date && start.len() == 4,
            "-__" => value.ty() == Date && start.len() == 7,
            "-%-%" => start.len() == 4,
            _ => is_moment(value.ty()),
        };
        (fits && is_moment(value.ty())).then_some(start)
    })?;
    with_period(Op::Eq, value, ["%Y", "%Y-%m"].iter().find_map(|it| calendar::period(it, start))?)
}

/// A comparison with a constant, with the next second as its bound: a timestamp has no fraction.
pub(super) fn compare_seconds(op: Op, value: &Rex, bound: &Rex) -> Option<Rex> {
    let Value::Timestamp(micros) = bound.as_literal()? else { return None };
    let next = Some(Value::Timestamp(micros + 1_000_000)).filter(|it| !it.is_distant_date())?;
    let op = match op {
        Op::LtEq => Op::Lt,
        Op::Gt => Op::GtEq,
        _ => return None,
    };
    (value.as_column().is_some() && micros % 60_000_000 == 59_000_000)
        .then(|| test(op, [value.clone(), literal(next)]))
}

/// The date and the constant, if this is TO_DAYS of the one plus the other.
fn day_number(value: &Rex) -> Option<(&Rex, i64)> {
    let RexKind::Call(op @ (Op::Add | Op::Subtract), both) = value.kind() else { return None };
    if both[1].as_literal() == Some(&Value::Date(0)) {
        return Some((&both[0], 0));
    }
    let (step, (day, days)) =
        (i64::from(i32::try_from(constant(&both[1])?).ok()?), grow(|| day_number(&both[0]))?);
    Some((day, if *op == Op::Add { days + step } else { days - step }))
}

/// The difference of two calls of TO_DAYS, as that of their dates.
pub(super) fn days_apart(left: &Rex, right: &Rex) -> Option<Rex> {
    let ((left, added), (right, taken)) = day_number(left).zip(day_number(right))?;
    let days = whole(Op::Subtract, left.clone(), right.clone());
    Some(if added == taken { days } else { whole(Op::Add, days, integer(added - taken)) })
}

pub(super) fn compare_day_numbers(op: Op, left: &Rex, right: &Rex) -> Option<Rex> {
    Some(test(op, [days_apart(left, right).filter(|_| op.is_comparison())?, integer(0)]))
}

/// `INTERVAL count unit`. A constant number of days is a constant, since a window's frame may hold it.
pub(super) fn interval(unit: &str, count: &Rex, site: &dyn Site) -> Rex {
    let days = constant(count)
        .or_else(|| constant_text(count)?.parse().ok())
        .and_then(|it| i32::try_from(it).ok());
    match days.filter(|_| unit == "day") {
        Some(days) => Rex::literal(
            Value::Interval(crate::plan::Interval { months: 0, days, micros: 0 }),
            Interval,
        ),
        None => site.opaque(&format!("INTERVAL {{}} {unit}"), vec![count.clone()], Interval),
    }
}

/// The count and the unit of an interval. Any other value counts days.
fn parts(step: &Rex) -> (Rex, &'static str) {
    match step.kind() {
        RexKind::Literal(Value::Interval(step)) => (integer(step.days.into()), "day"),
        RexKind::Call(op, count) if let Some(unit) = op.name().strip_prefix("INTERVAL {} ") => {
            (count[0].clone(), unit)
        }
        _ => (step.clone(), "day"),
    }
}

/// A value with an interval added or subtracted.
pub(super) fn shift(op: Op, value: &Rex, step: &Rex, site: &dyn Site) -> Rex {
    let (count, unit) = parts(step);
    moved(op, value, &count, unit, site).unwrap_or_else(|| {
        let name = format!("{{}} {} interval {{}} {unit}", op.name());
        site.opaque(&name, vec![value.clone(), count], Unknown)
    })
}

fn moved(op: Op, value: &Rex, count: &Rex, unit: &str, site: &dyn Site) -> Option<Rex> {
    let (name, size) = match unit {
        "year" => (models::ADD_MONTHS, 12),
        "quarter" => (models::ADD_MONTHS, 3),
        "month" => (models::ADD_MONTHS, 1),
        "week" => (models::ADD_DAYS, 7),
        "day" => (models::ADD_DAYS, 1),
        "hour" => (models::ADD_SECONDS, 3600),
        "minute" => (models::ADD_SECONDS, 60),
        "second" => (models::ADD_SECONDS, 1),
        _ => return None,
    };
    let (at, factor) = (moment(value)?, if op == Op::Subtract { -size } else { size });
    let count = match constant_text(count) {
        Some(text) => integer(text.parse().ok()?),
        None if count.ty().digits()?.1 > 0 => return None,
        None => Number::of(count, site)?.whole()?,
    };
    let count = match (constant(&count), factor) {
        (Some(count), _) => integer(count.checked_mul(factor)?),
        (None, 1) => count,
        (None, _) => {
            whole(Op::Multiply, Rex::call(Op::Negate, vec![count], BigInt), integer(-factor))
        }
    };
    let ty = if name == models::ADD_SECONDS { Timestamp } else { at.ty() };
    let is_today = at.as_call(Op::Func(Func::CurrentDate)).is_some() && name == models::ADD_DAYS;
    let result = match constant(&count).filter(|days| is_today && days.unsigned_abs() < 100_000) {
        Some(days) => Rex::call(Op::Add, vec![at, integer(days)], Date),
        None => apply(name, vec![at, count], ty, site),
    };
    // Of a string, the result is a string.
    let pattern = if ty == Date { "%Y-%m-%d" } else { "%Y-%m-%d %T" };
    Some(if is_moment(value.ty()) { result } else { format(result, pattern, site) })
}

fn difference(unit: &str, from: Rex, to: Rex, site: &dyn Site) -> Option<Rex> {
    let are_days = from.ty() == Date && to.ty() == Date;
    let (name, size) = match unit {
        "day" if are_days => return Some(whole(Op::Subtract, to, from)),
        "year" => (models::MONTHS_BETWEEN, 12),
        "quarter" => (models::MONTHS_BETWEEN, 3),
        "month" => (models::MONTHS_BETWEEN, 1),
        "week" => (models::SECONDS_BETWEEN, 7 * 86_400),
        "day" => (models::SECONDS_BETWEEN, 86_400),
        "hour" => (models::SECONDS_BETWEEN, 3600),
        "minute" => (models::SECONDS_BETWEEN, 60),
        "second" => (models::SECONDS_BETWEEN, 1),
        _ => return None,
    };
    let count = apply(name, vec![from, to], BigInt, site);
    Some(if size == 1 { count } else { whole(Op::IntDivide, count, integer(size)) })
}

/// Whether a value comes from a date that was moved, and so may be `0000-00-00`.
pub(super) fn is_moved(value: &Rex, site: &dyn Site) -> bool {
    let moves = |it: &Rex| {
        [models::ADD_DAYS, models::ADD_SECONDS].iter().any(|name| called(it, name).is_some())
    };
    site.sources(value).iter().any(|it| it.exists(moves))
}

pub(super) fn function(name: &str, operands: &[Rex], site: &dyn Site) -> Option<Rex> {
    let name = name.strip_prefix("extract ").map_or(name, |unit| match unit {
        "year" => "signed year",
        _ => unit,
    });
    let at = |at: usize| {
        let value = moment(&operands[at])?;
        let may_be_zero = name != "date_format" && is_moved(&operands[at], site);
        match name {
            _ if !may_be_zero => Some(value),
            "year" | "signed year" | "quarter" | "month" | "day" | "dayofmonth" => None,
            _ => Some(site.opaque(models::NOT_ZERO, vec![value.clone()], value.ty())),
        }
    };
    let day = |position: usize| at(position).map(day_of);
    Some(match (name, operands) {
        ("date_add" | "adddate", [value, step]) => shift(Op::Add, value, step, site),
        ("date_sub" | "subdate", [value, step]) => shift(Op::Subtract, value, step, site),
        ("timestampadd" | "timestampdiff", [unit, first, second]) => {
            let unit = constant_text(unit)?;
            let known = match name {
                "timestampadd" => moved(Op::Add, second, first, unit, site),
                _ => at(1).zip(at(2)).and_then(|(from, to)| difference(unit, from, to, site)),
            };
            known.unwrap_or_else(|| {
                site.opaque(&format!("{name}({unit}, {{}}, {{}})"), operands[1..].to_vec(), Unknown)
            })
        }
        ("datediff", [_, _]) => whole(Op::Subtract, day(0)?, day(1)?),
        ("to_days", [_]) => {
            whole(Op::Add, whole(Op::Subtract, day(0)?, literal(Value::Date(0))), integer(EPOCH))
        }
        ("date", [_]) => day(0)?,
        ("year", [_]) => Rex::new(field("year", at(0)?).kind().clone(), UNSIGNED),
        ("signed year", [_]) => field("year", at(0)?),
        ("year_month", [_]) => apply(models::YEAR_MONTH, vec![at(0)?], BigInt, site),
        ("quarter" | "month" | "day", [_]) => field(name, at(0)?),
        // These read a string as a time of day.
        ("hour" | "minute", [value]) if is_moment(value.ty()) => {
            field(name, at(0)?.cast_to(Timestamp))
        }
        ("dayofmonth", [_]) => field("day", at(0)?),
        ("dayofyear", [_]) => field("doy", at(0)?),
        ("weekofyear", [_]) => field("week", at(0)?),
        ("dayofweek", [_]) => whole(Op::Add, field("dow", at(0)?), integer(1)),
        ("weekday", [_]) => whole(Op::Subtract, field("isodow", at(0)?), integer(1)),
        ("week", [_]) => apply("WEEK", vec![at(0)?], BigInt, site),
        ("last_day", [_]) => apply("LAST_DAY", vec![at(0)?], Date, site),
        ("dayname", [_]) => site.opaque(models::DAY_NAME, vec![at(0)?], string()),
        ("monthname", [_]) => format(at(0)?, "%M", site),
        ("date_format", [_, pattern]) => {
            format(at(0)?, constant_text(pattern).filter(|it| !it.is_empty())?, site)
        }
        _ => return None,
    })
}
