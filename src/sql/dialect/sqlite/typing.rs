//! SQLite's affinities as explicit casts, and the types of its operators' results.
//!
//! Values that a plan compares have one type, and compare as they are. No affinity changes a value of
//! its own type, so SQL that is written from a plan means the same whichever operands are still columns.

use sqlparser::ast;

use super::models::{self, AS_TEXT, TO_INTEGER, TO_NUMERIC, TO_REAL, TO_TEXT};
use crate::plan::DataType::{self, *};
use crate::plan::{AggCall, AggFunc, Float, Func, Model, Op, Rel, Rex, RexKind, Shape, Value};
use crate::sql::dialect::spec::Meeting;
use crate::sql::dialect::typing::{Site, Spelling, Typing};
use crate::tree::TreeNode;

pub(super) struct Affinities;

/// What an operand does to another that it is compared with.
#[derive(Clone, Copy, PartialEq)]
enum Affinity {
    Numeric,
    Text,
    /// A column that converts nothing, and is not made text either.
    Blob,
    None,
}

/// The type of values of any class.
fn any() -> DataType {
    DataType::dynamic(Unknown)
}

/// The type of the results of arithmetic.
fn number() -> DataType {
    DataType::dynamic(Null)
}

fn is_dynamic(ty: DataType) -> bool {
    matches!(ty.shape(), Some(Shape::Dynamic(_)))
}

/// Whether no value of the type is a string that spells a number.
fn is_numeric(ty: DataType) -> bool {
    ty.is_number() || ty == Boolean || (is_dynamic(ty) && ty != any())
}

fn is_collated(ty: DataType) -> bool {
    matches!(ty.shape(), Some(Shape::Collated | Shape::Caseless(_)))
}

fn name_of(value: &Rex) -> &'static str {
    if let RexKind::Call(op @ Op::User(_), _) = value.kind() { op.name() } else { "" }
}

fn is_collate(value: &Rex) -> bool {
    name_of(value).contains(" COLLATE ")
}

/// A written collation carries over to whatever is computed from it, even through a condition.
fn carry_collation(operands: &[Rex], site: &dyn Site) {
    if operands.iter().any(|it| it.exists(is_collate)) {
        site.pass_whole();
    }
}

fn has_affinity(source: &Rex) -> bool {
    source.as_column().is_some() || name_of(source).starts_with("CAST(")
}

fn affinity(value: &Rex, site: &dyn Site) -> Affinity {
    let of = |source: &Rex| match source.ty() {
        _ if is_collate(source) => None,
        _ if !has_affinity(source) => Some(Affinity::None),
        ty if is_numeric(ty) => Some(Affinity::Numeric),
        ty if ty == any() => Some(Affinity::Blob),
        Unknown => None,
        _ => Some(Affinity::Text),
    };
    if is_collate(value) {
        return affinity(&value.operands()[0], site);
    }
    let sources = site.sources(value);
    let first = sources.first().and_then(of);
    first.filter(|_| sources.iter().all(|source| of(source) == first)).unwrap_or_else(|| {
        site.pass_whole();
        Affinity::None
    })
}

/// An operand: a truth value is an integer, and a parameter or a value of unknown type may be anything.
fn operand(value: &Rex, site: &dyn Site) -> Rex {
    // No type says how these compare: a collation on what need not be text, and a written BINARY.
    if value.ty().shape() == Some(&Shape::Unknown) || (value.ty() == Unknown && is_collate(value)) {
        site.pass_whole();
    }
    match (value.kind(), value.ty()) {
        (_, Boolean) => value.clone().cast_to(BigInt),
        (RexKind::Param(_), Unknown) => value.clone().coerce_to(any()),
        (_, Unknown) => value.clone().cast_to(any()),
        _ => value.clone(),
    }
}

/// A call of one of SQLite's own functions, or its value if the operands are constants.
fn apply(name: &str, operands: Vec<Rex>, ty: DataType, site: &dyn Site) -> Rex {
    match Model::fold(models::ALL, name, &operands, Unknown) {
        Some(value @ Value::Exact(_)) if value.fits(Integer) => Rex::literal(value, BigInt),
        Some(value @ Value::Float(_)) => Rex::literal(value, Double),
        Some(value @ Value::String(_)) => Rex::literal(value, DataType::TEXT),
        _ => site.opaque(name, operands, ty),
    }
}

/// The float that arithmetic makes of a value beside another float, in one form.
fn real(value: Rex, site: &dyn Site) -> Rex {
    let is_one = |it: &Rex| it.as_literal() == Some(&Value::Float(Float(1.0)));
    match (name_of(&value), value.operands()) {
        (TO_REAL, [inner]) => real(inner.clone(), site),
        ("{} * {}", [inner, one]) if is_one(one) => inner.clone(),
        _ if value.ty() == Double => value,
        // Either way the exact product is rounded once.
        ("{} * {}", both) if both.iter().all(|it| it.ty() == BigInt) => {
            site.opaque("{} * {}", both.iter().map(|it| real(it.clone(), site)).collect(), Double)
        }
        _ => apply(TO_REAL, vec![value], Double, site),
    }
}

fn arithmetic(op: Op, mut operands: Vec<Rex>, site: &dyn Site) -> Rex {
    // A remainder reads '1e2' as 1.
    let is_read = |it: &&mut Rex| op != Op::Modulo && it.is_untyped() && it.ty().is_string();
    for constant in operands.iter_mut().filter(is_read) {
        *constant = apply("{} + {}", vec![constant.clone(), zero()], number(), site);
    }
    if matches!(op, Op::Add | Op::Multiply) && operands[0].as_literal().is_some() {
        operands.reverse();
    }
    let name = if op == Op::Negate { "-{}".to_owned() } else { format!("{{}} {} {{}}", op.name()) };
    let has_constants_only = operands.iter().all(|it| it.as_literal().is_some());
    if op != Op::Modulo && operands.iter().any(|it| it.ty() == Double) {
        return apply(&name, operands.into_iter().map(|it| real(it, site)).collect(), Double, site);
    }
    if matches!(op, Op::Add | Op::Subtract | Op::Negate)
        && !has_constants_only
        && operands.iter().all(|it| it.ty() == BigInt)
    {
        return Rex::call(op, operands, BigInt);
    }
    apply(&name, operands, number(), site)
}

fn zero() -> Rex {
    Rex::literal(Value::integer(0), BigInt)
}

/// Gives values one type without changing any, other than `1` into `1.0` if they are only `compared`.
fn unify(values: &mut [&mut Rex], compared: bool) {
    let typed = || values.iter().filter(|it| it.ty() != Null);
    let Some(first) = typed().next().map(|it| it.ty()) else { return };
    let mut varying = typed().filter(|it| it.as_literal().is_none()).map(|it| it.ty());
    let shared = varying.next().unwrap_or(first);
    let keeps = |value: &&&mut Rex| match value.as_literal() {
        _ if value.ty() == shared => true,
        None => false,
        Some(constant) if is_dynamic(shared) => {
            let Some(Shape::Dynamic(usual)) = shared.shape() else { return false };
            constant.stored_as(*usual) == *constant || (compared && value.ty().is_number())
        }
        Some(_) => compared && (value.ty(), shared) == (BigInt, Double),
    };
    let ty = match () {
        _ if typed().all(|it| keeps(&it)) => shared,
        _ if typed().all(|it| it.ty() == BigInt || it.ty() == DataType::dynamic(BigInt)) => {
            DataType::dynamic(BigInt)
        }
        _ if compared && typed().all(|it| is_numeric(it.ty())) => DataType::dynamic(BigInt),
        _ if typed().all(|it| it.ty().is_number() || it.ty() == number()) => number(),
        _ => any(),
    };
    values.iter_mut().for_each(|value| **value = value.clone().cast_to(ty));
}

/// Applies an affinity to a value that is compared with one of the type `other`.
fn convert(value: &mut Rex, by: Affinity, other: DataType, site: &dyn Site) {
    *value = match by {
        _ if value.ty() == Null => return,
        Affinity::Numeric if !is_numeric(value.ty()) => {
            let is_exact = is_dynamic(other) && other != DataType::dynamic(Double);
            let converted = value.clone().cast_to(DataType::dynamic(BigInt));
            match converted.as_literal() {
                Some(small) if small.fits(Integer) => Rex::literal(small.clone(), BigInt),
                Some(float @ Value::Float(_)) => Rex::literal(float.clone(), Double),
                _ if is_exact => value.clone().cast_to(other),
                _ => converted,
            }
        }
        Affinity::Text if value.ty().is_number() => {
            apply(TO_TEXT, vec![value.clone()], DataType::TEXT, site)
        }
        Affinity::Text if !value.ty().is_string() && !is_collated(value.ty()) => {
            apply(AS_TEXT, vec![value.clone()], DataType::TEXT, site)
        }
        _ => return,
    };
}

/// Gives the collation of one value to those that it is compared with. False if none has one.
fn collate(values: &mut [&mut Rex], meeting: Meeting, site: &dyn Site) -> bool {
    let Some(at) = values.iter().position(|it| is_collated(it.ty())) else { return false };
    let (ty, is_written) = (values[at].ty(), is_collate(values[at]));
    // The first operand's counts, unless that is a constant or the other's is written out.
    let wins = at == 0
        || (meeting == Meeting::Compared && (is_written || values[0].as_literal().is_some()));
    let follows = |it: &&mut Rex| it.ty() == ty || it.ty() == Null || it.ty().is_string();
    if meeting == Meeting::Merged
        || !wins
        || !values.iter().all(follows)
        || ty.shape() == Some(&Shape::Collated)
    {
        site.pass_whole();
    }
    site.respell();
    values.iter_mut().for_each(|value| **value = value.clone().cast_to(ty));
    true
}

impl Typing for Affinities {
    fn call(&self, op: Op, given: &[Rex], site: &dyn Site) -> Option<Rex> {
        if matches!(op, Op::Case | Op::Coalesce | Op::NullIf | Op::Func(_)) {
            carry_collation(given, site);
        }
        let mut operands: Vec<Rex> = given.iter().map(|it| operand(it, site)).collect();
        Some(match op {
            Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Modulo | Op::Negate => {
                arithmetic(op, operands, site)
            }
            Op::Func(Func::Concat) => apply("{} || {}", operands, DataType::TEXT, site),
            Op::Like if operands.len() == 3 => {
                site.opaque("{} LIKE {} ESCAPE {}", operands, Boolean)
            }
            Op::Like => {
                if let Some(Value::String(pattern)) = operands[1].as_literal() {
                    let pattern = Value::String(pattern.to_ascii_lowercase().into());
                    operands[1] = Rex::literal(pattern, DataType::TEXT);
                }
                site.opaque("{} LIKE {}", operands, Boolean)
            }
            Op::In if operands.len() == 1 => Rex::boolean(false),
            Op::In => {
                self.meet(&mut operands.iter_mut().collect::<Vec<_>>(), Meeting::Listed, site);
                Rex::checked_call(op, operands).ok()?
            }
            Op::NullIf => {
                self.meet(&mut operands.iter_mut().collect::<Vec<_>>(), Meeting::Merged, site);
                Rex::checked_call(op, operands).ok()?
            }
            Op::Func(func @ (Func::Floor | Func::Ceil)) => {
                site.opaque(func.name(), operands, number())
            }
            Op::Func(func) if func != Func::Row => return self.function(func.name(), given, site),
            _ => return None,
        })
    }

    fn function(&self, name: &str, given: &[Rex], site: &dyn Site) -> Option<Rex> {
        carry_collation(given, site);
        let mut operands: Vec<Rex> = given.iter().map(|it| operand(it, site)).collect();
        let now = || Rex::call(Op::Func(Func::CurrentTimestamp), Vec::new(), Timestamp);
        let is_text = |at: usize| operands.get(at).is_some_and(|it| it.ty().is_string());
        let (name, ty) = match (name, operands.len()) {
            ("+", 1) => return Some(site.opaque("+{}", operands.clone(), operands[0].ty())),
            ("lower" | "upper" | "typeof", 1) | ("trim" | "ltrim" | "rtrim", 1 | 2) => {
                (name, DataType::TEXT)
            }
            ("substr" | "substring", 2 | 3) => ("substr", DataType::TEXT),
            ("replace", 3) => (name, if is_text(0) { DataType::TEXT } else { any() }),
            ("length", 1) | ("instr", 2) => (name, BigInt),
            ("round", 1 | 2) => {
                operands.resize_with(2, zero);
                (name, Double)
            }
            ("abs", 1) => (name, number()),
            ("min" | "max", 2..) if !operands.iter().any(|it| is_collated(it.ty())) => {
                (name, any())
            }
            ("current_date", 0) => return Some(site.opaque("date", vec![now()], DataType::TEXT)),
            ("current_timestamp", 0) => {
                return Some(site.opaque("datetime", vec![now()], DataType::TEXT));
            }
            ("date" | "time" | "datetime" | "julianday" | "unixepoch", _) | ("strftime", 1..) => {
                let at = usize::from(name == "strftime");
                let is_now = |it: &Rex| matches!(it.as_literal(), Some(Value::String(it)) if it.eq_ignore_ascii_case("now"));
                if operands.get(at).is_none_or(is_now) {
                    operands.splice(at..operands.len().min(at + 1), [now()]);
                }
                let ty = match name {
                    "julianday" => Double,
                    "unixepoch" => number(),
                    _ => DataType::TEXT,
                };
                (name, ty)
            }
            _ => {
                // Elsewhere its result would have the collation of a column.
                if operands.iter().any(|it| is_collated(it.ty())) {
                    site.pass_whole();
                }
                return None;
            }
        };
        Some(apply(name, operands, ty, site))
    }

    fn literal(&self, value: Rex) -> Rex {
        value
    }

    fn cast(&self, value: &Rex, written: &ast::DataType, site: &dyn Site) -> Option<Rex> {
        let (name, ty) = match super::affinity(written) {
            DataType::TEXT if is_collated(value.ty()) => (TO_TEXT, value.ty()),
            DataType::TEXT => (TO_TEXT, DataType::TEXT),
            ty if ty == any() => ("CAST({} AS BLOB)", ty),
            ty if ty == DataType::dynamic(Double) => (TO_REAL, Double),
            ty if written.to_string().to_ascii_uppercase().contains("INT") => (TO_INTEGER, ty),
            _ => (TO_NUMERIC, number()),
        };
        if is_collated(value.ty()) && !is_collated(ty) {
            site.pass_whole();
        }
        carry_collation(std::slice::from_ref(value), site);
        Some(site.opaque(name, vec![operand(value, site)], ty))
    }

    fn truth(&self, value: Rex, site: &dyn Site) -> Rex {
        let value = match value.ty() {
            Null => return value.cast_to(Boolean),
            BigInt => value,
            _ => real(operand(&value, site), site),
        };
        match value.as_literal() {
            Some(Value::Exact(_)) => Rex::boolean(value != zero()),
            _ => Rex::call(Op::NotEq, vec![value.clone(), zero().cast_to(value.ty())], Boolean),
        }
    }

    fn meet(&self, values: &mut [&mut Rex], meeting: Meeting, site: &dyn Site) {
        if values.iter().all(|it| matches!(it.ty(), Boolean | Null)) {
            return;
        }
        values.iter_mut().for_each(|value| **value = operand(value, site));
        if collate(values, meeting, site) {
            return;
        }
        // Beside a float's affinity alone, IN rounds a large integer.
        let is_real = |it: &Rex| it.ty() == Double || it.ty() == DataType::dynamic(Double);
        if let (Meeting::Subquery, [a, b]) = (meeting, &*values)
            && [(a, b), (b, a)].into_iter().any(|(real, other)| {
                is_real(real)
                    && !(is_real(other) || matches!(other.ty(), BigInt | Null))
                    && affinity(real, site) == Affinity::Numeric
                    && affinity(other, site) != Affinity::Numeric
            })
        {
            site.pass_whole();
        }
        let all =
            |test: fn(DataType) -> bool| values.iter().all(|it| it.ty() == Null || test(it.ty()));
        if meeting != Meeting::Merged && !all(is_numeric) && !all(DataType::is_string) {
            site.respell();
            let [first, others @ ..] = values else { return };
            let own = affinity(first, site);
            for other in others {
                let theirs =
                    if meeting == Meeting::Listed { Affinity::None } else { affinity(other, site) };
                let by = |own: Affinity, theirs: Affinity| match (own, theirs) {
                    (Affinity::Text, Affinity::Numeric | Affinity::Blob) => Affinity::None,
                    _ => own,
                };
                convert(other, by(own, theirs), first.ty(), site);
                convert(first, by(theirs, own), other.ty(), site);
            }
        }
        unify(values, meeting != Meeting::Merged);
    }

    /// A set operation that is read as a table may apply one branch's affinity to the others.
    fn read(&self, column: &Rex, site: &dyn Site) {
        let sources = site.sources(column);
        let converts = |it: &Rex| has_affinity(it) && it.ty() != any();
        let is_stored_alike = |it: &Rex| {
            matches!(it.ty().shape(), Some(Shape::Dynamic(BigInt | Numeric | Date | Timestamp)))
                || it.ty() == BigInt
        };
        if [any(), number()].contains(&column.ty())
            && sources.len() > 1
            && sources.iter().any(converts)
            && !sources.iter().all(is_stored_alike)
        {
            site.pass_whole();
        }
    }

    fn aggregate(&self, name: &str, call: &mut AggCall, site: &dyn Site) -> Option<DataType> {
        if !matches!(name, "count" | "sum" | "avg" | "total") {
            carry_collation(&call.args, site);
        }
        let ty = match (name, &call.args[..]) {
            ("sum", [only]) if matches!(only.ty(), Boolean | BigInt) => None,
            ("sum", [only]) => Some(if only.ty() == Double { Double } else { number() }),
            ("avg" | "total", [_]) => Some(Double),
            ("group_concat" | "string_agg", _) => Some(DataType::TEXT),
            _ => {
                // A least value loses the collation that chose it, and JSON is told from text by its source.
                let is_extreme = matches!(name, "min" | "max")
                    && call.args.iter().any(|it| is_collated(it.ty()));
                if is_extreme || name.starts_with("json") {
                    site.pass_whole();
                }
                return None;
            }
        };
        call.args = call.args.iter().map(|it| operand(it, site)).collect();
        let ty = ty?;
        call.func = AggFunc::User(models::aggregate(name));
        Some(ty)
    }

    fn collated(&self, ty: DataType, collation: &str) -> Option<DataType> {
        (collation == "nocase" && ty.is_string()).then(|| DataType::caseless(None))
    }

    fn keeps_collation(&self) -> bool {
        false
    }

    fn keeps_words(&self, _: &Rex) -> bool {
        true
    }

    fn finish(&self, plan: Rel, site: &dyn Site) -> Rel {
        // TRUE and FALSE are constants only where no column has that name.
        let is_truth =
            |name: &str| ["true", "false"].iter().any(|it| name.eq_ignore_ascii_case(it));
        if plan.preorder_with_subqueries().flat_map(Rel::output).any(|it| is_truth(&it.name)) {
            site.pass_whole();
        }
        plan
    }

    fn spelling(&self, rex: &Rex) -> Option<Spelling> {
        let template = |text: &str| Some(Spelling::Template(text.to_owned()));
        let from = rex.operands().first().map_or(Null, Rex::ty);
        let is_held = |ty: DataType| {
            matches!(ty, Null | Boolean | Double | Varchar(_) | Unknown)
                || (ty.is_integer() && ty != HugeInt)
                || is_dynamic(ty)
                || matches!(ty.shape(), Some(Shape::Caseless(_)))
        };
        match rex.kind() {
            RexKind::Call(Op::Func(Func::CurrentTimestamp), _) => {
                template("STRFTIME('%Y-%m-%d %H:%M:%f', 'now')")
            }
            RexKind::Call(Op::Func(Func::Row), _) => None,
            _ if !is_held(rex.ty()) => Some(Spelling::Lacking),
            RexKind::Literal(Value::String(text))
                if is_collated(rex.ty()) && !text.contains('\0') =>
            {
                Some(Spelling::Text(format!("('{}' COLLATE NOCASE)", text.replace('\'', "''"))))
            }
            RexKind::Literal(value) => Some(match value {
                Value::Null => Spelling::Text("NULL".into()),
                Value::Boolean(_) => return None,
                Value::Exact(number) => Spelling::Text(number.to_string()),
                Value::Float(Float(float)) if float.is_finite() => {
                    Spelling::Text(format!("{float:?}"))
                }
                Value::String(text) if !text.contains('\0') => {
                    Spelling::Text(format!("'{}'", text.replace('\'', "''")))
                }
                _ => Spelling::Lacking,
            }),
            // The COLLATE that is written for an operand would carry over to the result.
            RexKind::Call(..)
                if (rex.ty().is_string() || rex.ty() == any())
                    && rex.exists(|it| is_collated(it.ty()) && it.as_column().is_none()) =>
            {
                Some(Spelling::Lacking)
            }
            RexKind::Call(Op::User(_), _) if name_of(rex) == AS_TEXT => {
                template("CASE TYPEOF($0) WHEN 'blob' THEN $0 ELSE CAST($0 AS TEXT) END")
            }
            RexKind::Call(Op::Cast, _) => match rex.ty() {
                ty if ty == any() || (ty == number() && is_numeric(from)) => template("(+#0)"),
                ty if is_collated(ty) => template("(#0 COLLATE NOCASE)"),
                ty if is_dynamic(ty) && !is_numeric(from) => template(
                    "CASE WHEN #0 = CAST($0 AS NUMERIC) THEN CAST($0 AS NUMERIC) ELSE $0 END",
                ),
                ty if is_dynamic(ty)
                    || (ty.is_integer() && (from == Boolean || from.widens_to(ty))) =>
                {
                    template("#0")
                }
                Double if from.is_integer() => template("CAST($0 AS REAL)"),
                DataType::TEXT if from.is_integer() || from.is_string() => {
                    template("CAST($0 AS TEXT)")
                }
                _ => Some(Spelling::Lacking),
            },
            // Its LIKE ignores case, and these give NULL if an operand is.
            RexKind::Call(
                Op::Like
                | Op::Func(
                    Func::ILike
                    | Func::Greatest
                    | Func::Least
                    | Func::UnicodeUpper
                    | Func::UnicodeLower
                    | Func::FloatDivide
                    | Func::Extract
                    | Func::Precedes,
                ),
                _,
            ) => Some(Spelling::Lacking),
            RexKind::Call(Op::Modulo, _) if from == Double => Some(Spelling::Lacking),
            _ => None,
        }
    }
}
