//! The current time and the session's time zone. A witness is found at one moment, and should hold at any.

use crate::Result;
use crate::eval::temporal::{self, DAY};
use crate::eval::{Budget, Database, typed};
use crate::plan::{DataType, Func, Interval, Op, Rel, Rex, RexKind, Shape, Value};
use crate::sql::Dialect;

const SECOND: i64 = 1_000_000;
const HOUR: i64 = 3600 * SECOND;

/// When a witness is loaded and its queries run.
#[derive(Debug, Clone, Copy)]
pub(super) struct Moment {
    /// The session's local time when the first row is inserted.
    loaded: i64,
    /// How much later the queries run.
    lag: i64,
    /// The session's offset from UTC.
    zone: i64,
}

impl Moment {
    /// 2030-06-15 12:00:00 UTC.
    pub const FIRST: Self = Self { loaded: 22_080 * DAY + 12 * HOUR, lag: 0, zone: 0 };

    pub fn now(self) -> i64 {
        self.loaded + self.lag
    }

    /// Moments from 2025 to 2035: in every month, on every day of the week, and at the calendar's edges.
    pub fn others() -> impl Iterator<Item = Self> {
        let spread =
            (0..12).map(|step| (20_089 + step * 334) * DAY + step * 2 * HOUR + 30 * SECOND);
        // The last hours of 2026, of February 2028 and of March 2029.
        let edges = [20_818, 21_243, 21_639].map(|day| day * DAY + 23 * HOUR);
        spread.chain(edges).zip(0..).map(|(loaded, at)| Self {
            loaded,
            lag: [HOUR / 6 + 1, 0, -SECOND / 2, 1000][at % 4],
            zone: [-12 * HOUR, 0, 14 * HOUR][at % 3],
        })
    }

    /// The plan with constants for what depends on the moment, if anything does.
    pub fn fix(self, plan: &Rel) -> Option<Rel> {
        let mut depends = false;
        let fixed = plan.transform_all_expressions_with_subqueries(|rex| {
            let value = self.value_of(rex)?;
            depends = true;
            Some(Rex::literal(value, rex.ty()))
        });
        depends.then_some(fixed)
    }

    fn value_of(self, rex: &Rex) -> Option<Value> {
        let spelled = |text: &Rex| match text.as_literal()? {
            Value::String(text) => {
                let today = self.now() - self.now() % DAY;
                let at = match &**text {
                    "now" => self.now(),
                    "today" => today,
                    "tomorrow" => today + DAY,
                    "yesterday" => today - DAY,
                    _ => in_utc(text).filter(|_| is_instant(rex.ty()))? + self.zone,
                };
                temporal::at_type(at, typed::held_as(rex.ty())).ok()
            }
            _ => None,
        };
        match rex.kind() {
            RexKind::Call(op, args)
                if args.is_empty() && matches!(op, Op::Func(_) | Op::User(_)) =>
            {
                match &*op.name().trim_end_matches("{0}").to_ascii_lowercase() {
                    "current_date" => Some(Value::Date(self.now().div_euclid(DAY) as i32)),
                    "current_timestamp"
                    | "localtimestamp"
                    | "get_current_timestamp"
                    | "transaction_timestamp"
                    | "statement_timestamp" => Some(Value::Timestamp(self.now())),
                    _ => None,
                }
            }
            _ if !rex.ty().is_instant() => None,
            RexKind::Call(Op::Cast, args) => spelled(args.first()?.without_plain_cast()),
            _ => spelled(rex),
        }
    }
}

fn is_instant(ty: DataType) -> bool {
    ty.shape() == Some(&Shape::Instant)
}

/// The time in UTC that a text with an offset spells.
fn in_utc(text: &str) -> Option<i64> {
    let at = text.rfind(['+', '-', 'Z']).filter(|at| *at >= 16)?;
    let digits = text[at + 1..].replace(':', "");
    let number = |text: &str| text.parse::<u8>().ok().map(i64::from);
    let minutes = match (&text[at..=at], digits.len()) {
        ("Z", 0) => 0,
        ("+" | "-", 2) => 60 * number(&digits)?,
        ("+" | "-", 4) => 60 * number(digits.get(..2)?)? + number(digits.get(2..)?)?,
        _ => return None,
    };
    let local = temporal::instant(&Value::parse(&text[..at], DataType::Timestamp)?).ok()?;
    Some(local - minutes * 60 * SECOND * if text[at..].starts_with('-') { -1 } else { 1 })
}

/// How the dates and times of a witness are written.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Anchor {
    /// Those up to so many days from the present are written as distances from it.
    reach: Option<i64>,
    /// Whether the other instants are in UTC, and not in the session's time zone.
    in_utc: bool,
}

impl Anchor {
    /// Every way, the plainest first.
    pub fn all() -> impl Iterator<Item = Self> {
        let reaches = [None, Some(3 * 365), Some(25 * 365), Some(200 * 365)];
        reaches.into_iter().flat_map(|reach| [false, true].map(|in_utc| Self { reach, in_utc }))
    }

    /// How far a value is from the present, if it is written so, and whether that is from the day's start.
    fn distance(self, value: &Value) -> Option<(i64, bool)> {
        let (at, now) = (temporal::instant(value).ok()?, Moment::FIRST.now());
        let is_midnight = at % DAY == 0;
        let distance = at.checked_sub(if is_midnight { now - now % DAY } else { now })?;
        (distance.checked_abs()? <= self.reach? * DAY).then_some((distance, is_midnight))
    }

    /// The database that the statements give at another moment, if they load.
    pub fn moved(self, database: &Database, to: Moment, budget: &mut Budget) -> Option<Database> {
        let mut rows = database.rows.clone();
        let mut statement = 0;
        for ((table, ..), rows) in database.tables().zip(&mut rows) {
            let refers_to_itself = table.foreign_keys.iter().any(|key| key.table == table.name);
            for (at, row) in rows.iter_mut().enumerate().filter(|_| !table.name.is_empty()) {
                // Outside a transaction, each statement has its own time.
                statement += i64::from((at == 0 || refers_to_itself) && to.lag > HOUR / 6);
                for (value, column) in row.iter_mut().zip(&table.columns) {
                    let moved = match (self.distance(value), &*value) {
                        (Some((distance, true)), _) => to.loaded - to.loaded % DAY + distance,
                        (Some((distance, false)), _) => to.loaded + statement * SECOND + distance,
                        (None, Value::Timestamp(at)) if self.is_utc(value, column.ty) => {
                            at + to.zone
                        }
                        _ => continue,
                    };
                    let ty = if matches!(value, Value::Date(_)) {
                        DataType::Date
                    } else {
                        DataType::Timestamp
                    };
                    *value = temporal::at_type(moved, ty).ok()?;
                }
            }
        }
        budget.charge(database.cell_count());
        let moved = Database::new(&database.layout, rows, budget);
        (moved.row_count() == database.row_count()).then_some(moved)
    }

    fn is_utc(self, value: &Value, ty: DataType) -> bool {
        self.in_utc
            && is_instant(ty)
            && matches!(value, Value::Timestamp(_))
            && !value.is_distant_date()
    }

    /// A value as an INSERT gives it.
    pub fn write(self, value: &Value, ty: DataType, dialect: Dialect) -> Result<String> {
        let Some((distance, from_today)) = self.distance(value) else {
            return match value {
                Value::Timestamp(at) if self.is_utc(value, ty) => {
                    let text =
                        temporal::civil(*at).map(|at| format!("{at}+00:00")).unwrap_or_default();
                    let text = Rex::literal(Value::String(text.into()), DataType::TEXT);
                    dialect.expression(Rex::call(Op::Cast, vec![text], ty))
                }
                _ => dialect.inserted(value, ty),
            };
        };
        let (func, ty) = match from_today {
            true => (Func::CurrentDate, DataType::Date),
            false if is_instant(ty) => (Func::CurrentTimestamp, ty),
            false => (Func::CurrentTimestamp, dialect.present()),
        };
        let step = |amount: i64, is_days: bool| match (from_today, is_days) {
            (true, _) => Rex::literal(Value::integer(amount), DataType::Integer),
            (false, true) => span(Interval { days: amount as i32, ..Interval::default() }),
            (false, false) => span(Interval { micros: amount, ..Interval::default() }),
        };
        let op = if distance < 0 { Op::Subtract } else { Op::Add };
        let parts = [(distance.abs() / DAY, true), (distance.abs() % DAY, false)];
        let steps = parts.into_iter().filter(|(amount, _)| *amount != 0);
        let now = Rex::call(Op::Func(func), Vec::new(), ty);
        dialect.expression(
            steps.fold(now, |at, (amount, is_days)| {
                Rex::call(op, vec![at, step(amount, is_days)], ty)
            }),
        )
    }
}

fn span(interval: Interval) -> Rex {
    Rex::literal(Value::Interval(interval), DataType::Interval)
}
