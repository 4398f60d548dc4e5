//! MySQL's arithmetic.
//!
//! A quotient of exact numbers shows four more digits than its dividend, but holds nine or more, and the
//! rest of its expression computes with those. So such an expression is bound as a rounding of what it
//! holds, which an operator that reads it takes off again. The digits of that rounding are a SMALLINT, and
//! those of the user's own ROUND an INTEGER.

use super::models::{self, apply, called, guarded, is_reusable, test};
use super::types::{FEWEST_SHOWN, UNSIGNED, is_caseless, is_moment, labels, scale};
use super::{calendar, dates};
use crate::plan::DataType::{self, *};
use crate::plan::{
    Attribute, Float, Func, Named, Op, Project, Rel, RelKind, Rex, RexKind, SubqueryKind, Value,
};
use crate::sql::dialect::typing::Site;
use crate::tree::{TreeNode, grow};

/// The most digits after the point that a decimal shows.
pub(super) const MOST_SHOWN: u8 = 30;

/// A number as an operator sees it.
#[derive(Clone)]
pub(super) struct Number {
    pub held: Rex,
    /// The digits after the point that it shows, if it is exact.
    pub shown: u8,
}

impl Number {
    fn plain(held: Rex) -> Self {
        Self { shown: held.ty().digits().map_or(0, |(_, scale)| scale), held }
    }

    /// What a value is where a number is wanted.
    pub fn of(value: &Rex, site: &dyn Site) -> Option<Self> {
        let ty = value.ty();
        // The type of what is computed from it depends on the function.
        if is_moment(ty) {
            site.keep_text();
            // A date that comes out of a CASE stays one, though the CASE has the type of a timestamp.
            let has_day = |it: &Rex| it.as_call(Op::Case).is_some() && it.ty() == Timestamp;
            if ty == Timestamp && site.sources(value).iter().any(|it| it.exists(has_day)) {
                site.pass_whole();
            }
        }
        let converted = |name, ty| apply(name, vec![value.clone()], ty, site);
        Some(Self::plain(match ty {
            Null | Boolean => value.clone().cast_to(Integer),
            Decimal(_, shown) => return Some(Self { held: held(value), shown }),
            Real => value.clone().cast_to(Double),
            _ if ty.is_integer() || ty == Double => value.clone(),
            _ if is_moment(ty) => converted(models::MOMENT_AS_NUMBER, BigInt),
            _ if is_caseless(ty) => match spelled(value) {
                Some(number) => number.cast_to(Double),
                None if site.sources(value).iter().any(has_own_number) => {
                    site.pass_whole();
                    return None;
                }
                None => converted(models::TEXT_AS_DOUBLE, Double),
            },
            _ => {
                let label = |label: &str| Rex::literal(Value::String(label.into()), ty);
                let arms =
                    labels(ty).filter(|_| is_reusable(value))?.zip(1..).flat_map(|(it, at)| {
                        [test(Op::Eq, [value.clone(), label(it)]), double(at.into())]
                    });
                Rex::call(
                    Op::Case,
                    arms.chain([Rex::literal(Value::Null, Double)]).collect(),
                    Double,
                )
            }
        }))
    }

    pub fn all(values: &[Rex], site: &dyn Site) -> Option<Vec<Self>> {
        values.iter().map(|value| Self::of(value, site)).collect()
    }

    pub fn is_float(&self) -> bool {
        self.held.ty() == Double
    }

    fn has_hidden_digits(&self) -> bool {
        !self.is_float() && scale(self.held.ty()) > self.shown
    }

    /// The value as a column would hold it.
    pub fn rounded(self) -> Rex {
        match self.has_hidden_digits() {
            true => Rex::call(
                Op::Func(Func::Round),
                vec![self.held, integer(self.shown.into()).cast_to(SmallInt)],
                Decimal(38, self.shown),
            ),
            false => self.held,
        }
    }

    /// The value where it depends on the engine's plan whether it is rounded first.
    pub fn maybe_rounded(self, site: &dyn Site) -> Rex {
        match self.has_hidden_digits() && !is_short(&self.held) {
            true => site.opaque(models::UNSURE, vec![self.held], Decimal(38, self.shown)),
            false => self.rounded(),
        }
    }

    pub fn double(self, site: &dyn Site) -> Rex {
        // As a float, an average is the quotient of two floats.
        if self.held.exists(is_average) {
            let digits = site.opaque(models::UNSURE, vec![self.held], Decimal(38, self.shown));
            return digits.cast_to(Double);
        }
        self.held.cast_to(Double)
    }

    /// The whole number that a function takes it for.
    pub fn whole(self) -> Option<Rex> {
        match self.held.as_literal() {
            Some(Value::Float(Float(float))) if float.fract() == 0.0 && float.abs() < 1e9 => {
                Some(integer(*float as i64))
            }
            _ if self.is_float() => None,
            _ if self.held.ty().is_integer() => Some(self.held),
            _ => Some(self.held.cast_to(BigInt)),
        }
    }
}

/// Whether a string may be one that is not read by its first digits: a date, or an enum out of a CASE.
fn has_own_number(value: &Rex) -> bool {
    let is_enum = |result: &Rex| {
        let text = called(result, models::CASELESS).and_then(|it| it[0].as_call(Op::Cast));
        text.is_some_and(|it| labels(it[0].ty()).is_some()) || grow(|| has_own_number(result))
    };
    dates::has_own_number(value) || value.as_call(Op::Case).is_some_and(|it| it.iter().any(is_enum))
}

/// The whole number that a string is known to spell. It is so small that a float holds it.
fn spelled(value: &Rex) -> Option<Rex> {
    match value.kind() {
        RexKind::Literal(Value::String(text)) if text.is_empty() => Some(integer(0)),
        RexKind::Literal(Value::String(text)) => Some(integer(text.parse::<i32>().ok()?.into())),
        RexKind::Call(Op::Coalesce, operands) => {
            let numbers = operands.iter().map(|it| grow(|| spelled(it)));
            Some(Rex::call(Op::Coalesce, numbers.collect::<Option<_>>()?, Integer))
        }
        _ => dates::formatted_number(value).map(|field| field.cast_to(Integer)).or_else(|| {
            let number = called(value, models::CASELESS)?[0].as_call(Op::Cast)?.first()?;
            Some(number.clone()).filter(|it| it.ty().is_integer() && it.ty().widens_to(Double))
        }),
    }
}

pub(super) fn integer(value: i64) -> Rex {
    Rex::literal(Value::integer(value), if i32::try_from(value).is_ok() { Integer } else { BigInt })
}

pub(super) fn double(value: f64) -> Rex {
    Rex::literal(Value::Float(Float(value)), Double)
}

pub(super) fn constant(value: &Rex) -> Option<i64> {
    value.as_literal()?.as_integer()
}

/// What is held of a value that is rounded only to be shown.
pub(super) fn unrounded(value: &Rex) -> Option<&Rex> {
    let [held, digits] = value.as_call(Op::Func(Func::Round))? else { return None };
    (digits.ty() == SmallInt).then_some(held)
}

/// The dividend, the divisor and the digits kept, if this is a quotient that is cut off.
pub(super) fn as_quotient(value: &Rex) -> Option<(&Rex, &Rex, u8)> {
    let [exact, digits] = value.as_call(Op::Func(Func::Trunc))? else { return None };
    let [dividend, divisor] = exact.as_call(Op::Divide).filter(|_| exact.ty() == Numeric)? else {
        return None;
    };
    Some((dividend, divisor, u8::try_from(constant(digits)?).ok()?))
}

/// An average alone has a divisor whose zero is a BIGINT.
pub(super) fn is_average(value: &Rex) -> bool {
    matches!(value.as_call(Op::NullIf), Some([_, zero]) if zero.ty() == BigInt && constant(zero) == Some(0))
}

/// Whether every quotient in it has a constant divisor, and ends within the digits that it shows.
pub(super) fn is_short(held: &Rex) -> bool {
    let is_long = |(_, divisor, _): (&Rex, &Rex, u8)| {
        constant(divisor).is_none_or(|it| it == 0 || 10_000 % it != 0)
    };
    !held.exists(|part| {
        as_quotient(part).is_some_and(is_long)
            || (part.has_subquery() && part.operands().is_empty())
    })
}

fn held(value: &Rex) -> Rex {
    let within_subquery = || {
        let plan = value.subquery()?;
        let RelKind::Project(project) = plan.kind() else { return None };
        let held = unrounded(&project.columns.first()?.value)?;
        // Groups and windows may go through a temporary table.
        let stores = |node: &Rel| match node.kind() {
            RelKind::Aggregate(it) => !it.keys.is_empty(),
            kind => matches!(kind, RelKind::Window(_)),
        };
        let is_total = matches!(project.input.kind(), RelKind::Aggregate(it) if it.keys.is_empty());
        (is_total || !plan.exists(stores)).then_some(())?;
        let column = Named { attribute: Attribute::new("", held.ty()), value: held.clone() };
        let plan =
            plan.with_kind(RelKind::Project(Project { columns: vec![column], ..project.clone() }));
        let kind = RexKind::Subquery(SubqueryKind::Scalar, Vec::new(), plan);
        Some(Rex::new(kind, held.ty()).with_origin(value.origin()))
    };
    unrounded(value).cloned().or_else(within_subquery).unwrap_or_else(|| value.clone())
}

/// The digits that the engine keeps of a quotient: it computes in groups of nine.
pub(super) fn kept_digits(dividend: DataType, divisor: DataType) -> u8 {
    let [a, b] = [dividend, divisor].map(scale);
    (a.div_ceil(9) + b.div_ceil(9)).max((a + b + 4).div_ceil(9)) * 9
}

/// Whether a number may come from a result of a CASE or the like that has fewer digits than the others.
fn may_have_fewer_digits(value: &Rex, site: &dyn Site) -> bool {
    let chooses = |it: &Rex| {
        let is_shorter = |result: &Rex| {
            result.ty().is_exact()
                && scale(result.ty()) < scale(it.ty())
                && result.as_literal().is_none_or(|it| !it.is_null() && it.as_integer() != Some(0))
        };
        let op = [Op::Case, Op::Coalesce, Op::Func(Func::Greatest), Op::Func(Func::Least)];
        it.ty().is_exact() && op.iter().filter_map(|op| it.as_call(*op)).flatten().any(is_shorter)
    };
    value.exists(chooses) || site.sources(value).iter().any(|it| it.exists(chooses))
}

/// A divisor, which gives NULL if it is zero.
fn nonzero(divisor: Rex, zero: Rex) -> Rex {
    let ty = divisor.ty();
    match divisor.as_literal() {
        Some(Value::Float(Float(float))) if *float != 0.0 => divisor,
        Some(exact @ Value::Exact(_)) if exact.as_integer() != Some(0) => divisor,
        _ => {
            Rex::call(Op::NullIf, vec![divisor, if ty == Double { double(0.0) } else { zero }], ty)
        }
    }
}

fn quotient(dividend: Number, divisor: Rex) -> Number {
    let digits = kept_digits(dividend.held.ty(), divisor.ty());
    let exact = Rex::call(Op::Divide, vec![dividend.held, divisor], Numeric);
    let held = Rex::call(
        Op::Func(Func::Trunc),
        vec![exact, integer(digits.into())],
        DataType::decimal(38, digits),
    );
    Number { held, shown: (dividend.shown + 4).min(MOST_SHOWN) }
}

/// AVG. With OVER it has no hidden digits.
pub(super) fn average(sum: &Rex, count: &Rex, is_window: bool) -> Option<Rex> {
    let count = nonzero(count.clone(), integer(0).cast_to(BigInt));
    if sum.ty() == Double {
        return Some(Rex::call(Op::Divide, vec![sum.clone(), count.cast_to(Double)], Double));
    }
    let mean = quotient(Number::plain(Some(sum.clone()).filter(|it| it.ty().is_exact())?), count);
    let operands = vec![mean.held.clone(), integer(mean.shown.into())];
    Some(if is_window {
        Rex::call(Op::Func(Func::Round), operands, Decimal(38, mean.shown))
    } else {
        mean.rounded()
    })
}

/// A hundred times a share that is rounded, as a percentage that is rounded two digits earlier.
fn percentage(share: &Number, factor: &Number) -> Option<Rex> {
    let [value, digits] = share.held.as_call(Op::Func(Func::Round))? else { return None };
    let digits =
        u8::try_from(constant(digits)? - 2).ok().filter(|_| factor.held == integer(100))?;
    let percent = Rex::call(
        Op::Multiply,
        vec![value.clone(), integer(100)],
        DataType::decimal(38, scale(value.ty())),
    );
    let rounded = Rex::call(
        Op::Func(Func::Round),
        vec![percent, integer(digits.into())],
        Decimal(38, digits),
    );
    Some(rounded.cast_to(Decimal(38, share.shown)))
}

pub(super) fn arithmetic(op: Op, operands: &[Rex], site: &dyn Site) -> Option<Rex> {
    let [left, right] = Number::all(operands, site)?.try_into().ok()?;
    let divides = matches!(op, Op::Divide | Op::IntDivide | Op::Modulo);
    let second = |value: Rex| if divides { nonzero(value, integer(0)) } else { value };
    if left.is_float() || right.is_float() {
        let operands = vec![left.double(site), second(right.double(site))];
        return (op != Op::IntDivide).then(|| Rex::call(op, operands, Double));
    }
    let types = [left.held.ty(), right.held.ty()];
    let is_unsigned = types[0] == UNSIGNED || (types[1] == UNSIGNED && op != Op::Modulo);
    let shown = if op == Op::Multiply {
        (left.shown + right.shown).min(MOST_SHOWN)
    } else {
        left.shown.max(right.shown)
    };
    if op == Op::Divide {
        let fewest = [&left, &right]
            .map(|it| if may_have_fewer_digits(&it.held, site) { Integer } else { it.held.ty() });
        if kept_digits(fewest[0], fewest[1]) != kept_digits(types[0], types[1]) {
            site.pass_whole();
        }
        return Some(quotient(left, second(right.held)).rounded());
    }
    if op == Op::Multiply
        && let Some(percent) = percentage(&left, &right).or_else(|| percentage(&right, &left))
    {
        return Some(percent);
    }
    let both = vec![left.held, second(right.held)];
    let whole = match op {
        _ if types.iter().all(|ty| ty.is_integer()) => {
            Rex::call(op, both, if is_unsigned { UNSIGNED } else { BigInt })
        }
        Op::IntDivide if is_unsigned => return None,
        Op::IntDivide => Rex::call(
            Op::Func(Func::Trunc),
            vec![Rex::call(Op::Divide, both, Numeric)],
            Decimal(38, 0),
        )
        .cast_to(BigInt),
        _ => {
            return Some(
                Number { held: Rex::call(op, both, op.result_type(&types)?), shown }.rounded(),
            );
        }
    };
    Some(if is_unsigned && op != Op::Modulo {
        site.opaque(models::NOT_NEGATIVE, vec![whole], UNSIGNED)
    } else {
        whole
    })
}

pub(super) fn function(name: &str, operands: &[Rex], site: &dyn Site) -> Option<Rex> {
    let all = || Number::all(operands, site);
    let only = || Some(all()?.swap_remove(0)).filter(|_| operands.len() == 1);
    let of_floats = |func, operands| Rex::call(Op::Func(func), operands, Double);
    Some(match (name, operands.len()) {
        ("mod", 2) => return arithmetic(Op::Modulo, operands, site),
        ("negate" | "abs", 1) => {
            let Number { held, shown } = only()?;
            // Whether a constant's negation is a decimal depends on its value.
            if name != "abs" && held.as_literal().is_none() && held.references().is_empty() {
                site.keep_text();
            }
            let ty = match held.ty() {
                UNSIGNED if name == "abs" => return Some(held),
                ty if ty.is_integer()
                    && name != "abs"
                    && constant(&held).is_some_and(|it| it < 0) =>
                {
                    Decimal(19, 0)
                }
                ty if ty.is_integer() => BigInt,
                ty => ty,
            };
            let op = if name == "abs" { Op::Func(Func::Abs) } else { Op::Negate };
            Number { held: Rex::call(op, vec![held], ty), shown }.rounded()
        }
        ("sign", 1) => {
            let held = only()?.held;
            let ty = Op::Func(Func::Sign).result_type(&[held.ty()])?;
            Rex::call(Op::Func(Func::Sign), vec![held], ty).cast_to(BigInt)
        }
        ("floor" | "ceil" | "ceiling", 1) => {
            let (held, func) =
                (only()?.held, if name == "floor" { Func::Floor } else { Func::Ceil });
            // The result is an integer only if the engine knows it to have few digits.
            if matches!(held.ty(), Decimal(..)) {
                site.keep_text();
            }
            match held.ty() {
                ty if ty.is_integer() => held,
                Double => of_floats(func, vec![held]),
                ty => Rex::call(
                    Op::Func(func),
                    vec![held],
                    if ty.digits()?.0 < 18 { BigInt } else { Decimal(38, 0) },
                ),
            }
        }
        ("round", 1 | 2) | ("truncate", 2) => {
            let mut numbers = all()?.into_iter();
            let (value, digits) =
                (numbers.next()?, numbers.next().map_or(Some(integer(0)), Number::whole)?);
            round(if name == "round" { Func::Round } else { Func::Trunc }, value, digits, site)?
        }
        ("pow" | "power", 2) => {
            of_floats(Func::Power, all()?.into_iter().map(|it| it.double(site)).collect())
        }
        ("exp", 1) => of_floats(Func::Exp, vec![only()?.double(site)]),
        // Outside their domain these are NULL.
        ("sqrt" | "ln" | "log", 1) => {
            let value = Some(only()?.double(site)).filter(is_reusable)?;
            let (op, func) =
                if name == "sqrt" { (Op::GtEq, Func::Sqrt) } else { (Op::Gt, Func::Ln) };
            guarded(test(op, [value.clone(), double(0.0)]), of_floats(func, vec![value]))
        }
        ("&" | "|" | "^", 2) => {
            let both = all()?.into_iter().map(|it| Some(it.held).filter(|it| it.ty().is_integer()));
            apply(&format!("{{}} {name} {{}}"), both.collect::<Option<_>>()?, UNSIGNED, site)
        }
        _ => return None,
    })
}

/// ROUND or TRUNCATE, which never keep more digits than the value shows.
fn round(func: Func, value: Number, digits: Rex, site: &dyn Site) -> Option<Rex> {
    if value.is_float() {
        let name = if func == Func::Round { "ROUND" } else { "TRUNCATE" };
        return Some(apply(name, vec![value.held, digits], Double, site));
    }
    let digits = constant(&digits).filter(|it| *it > -30)?.min(value.shown.into());
    let ty = match value.held.ty() {
        _ if digits == i64::from(scale(value.held.ty())) && digits < FEWEST_SHOWN.into() => {
            return Some(value.held);
        }
        ty if ty.is_integer() => ty.max(BigInt),
        ty => {
            DataType::decimal(ty.digits().map_or(38, |(whole, _)| whole + 1), digits.max(0) as u8)
        }
    };
    Some(Rex::call(Op::Func(func), vec![value.held, integer(digits)], ty))
}

/// A cast to DECIMAL or BIGINT, which gives the nearest value that the type holds.
pub(super) fn nearest(value: Number, ty: DataType) -> Option<Rex> {
    let ((whole, own), (most, digits)) = value.held.ty().digits().zip(ty.digits())?;
    let rounded = match own > digits || (own == digits && own >= FEWEST_SHOWN && whole > 30) {
        true => Rex::call(
            Op::Func(Func::Round),
            vec![value.held, integer(digits.into())],
            Decimal(38, digits),
        ),
        false => value.held,
    };
    if DataType::decimal(whole + u8::from(own > digits), digits).widens_to(ty)
        || rounded.ty().widens_to(ty)
        || rounded.as_literal().is_some_and(|it| it.fits(ty))
    {
        return Some(rounded.cast_to(ty));
    }
    let greatest =
        if ty == BigInt { i64::MAX.into() } else { 10i128.pow((most + digits).into()) - 1 };
    let beyond = |op, limit| {
        let limit =
            Rex::literal(Value::Exact(crate::plan::Decimal::new(limit, digits.into())?), ty);
        Some([test(op, [rounded.clone(), limit.clone()]), limit])
    };
    let (above, below) =
        beyond(Op::Gt, greatest).zip(beyond(Op::Lt, -greatest - i128::from(ty == BigInt)))?;
    let arms = above.into_iter().chain(below).chain([rounded.clone().cast_to(ty)]);
    is_reusable(&rounded).then(|| Rex::call(Op::Case, arms.collect(), ty))
}

/// A float that meets whole numbers, if it compares alike as an exact number.
pub(super) fn as_exact(float: &Rex) -> Option<Rex> {
    if let Some([whole]) = float.as_call(Op::Cast).filter(|_| float.ty() == Double) {
        return Some(whole.clone()).filter(|it| it.ty().is_integer() && it.ty().widens_to(Double));
    }
    let Value::Float(Float(float)) = float.as_literal()? else { return None };
    (float.fract() == 0.0 && float.abs() < 1e15).then(|| integer(*float as i64))
}

/// The date that a constant of eight digits is taken for beside a date.
pub(super) fn as_date(value: &Rex) -> Option<Value> {
    calendar::parse(&constant(value)?.to_string())
}
