//! MySQL converts any value to whatever an operator wants. What isoplan is not sure of passes through.

use sqlparser::ast;

use super::models::{self, BINARY, GROUP_CONCAT, is_reusable, test};
use super::numbers::{self, Number, double, integer};
use super::types::{self, UNSIGNED, is_caseless, is_moment, is_text, string};
use super::{compare, dates, hidden, quirks, strings, writing};
use crate::plan::DataType::{self, *};
use crate::plan::{AggCall, AggFunc, Func, Op, Rel, Rex, RexKind, UserFunction, Value, Volatility};
use crate::sql::dialect::spec::Meeting;
use crate::sql::dialect::typing::{Site, Spelling, Typing};
use crate::tree::TreeNode;

pub(super) struct Lenient;

/// Notes that operands go to a call that is not understood. It may see their hidden digits, and JSON
/// tells a condition from the same number.
fn hand_over(name: &str, operands: &[Rex], site: &dyn Site) {
    let sees = |ty| ty == Interval || (ty == Boolean && name.to_lowercase().starts_with("json"));
    let hides = |it: &Rex| {
        matches!(it.ty(), Decimal(..)) && Number::of(it, site).is_some_and(|own| own.held != *it)
    };
    if operands.iter().any(|it| hides(it) || sees(it.ty())) {
        site.pass_whole();
    }
}

/// An operator that passes through as it is.
fn as_written(op: Op, operands: &[Rex], site: &dyn Site) -> Option<Rex> {
    if let [left, right] = operands
        && op.is_comparison()
        && left.is_of_any_type()
        && !right.is_of_any_type()
    {
        return as_written(op.mirrored(), &[right.clone(), left.clone()], site);
    }
    let list = |count: usize| vec!["{}"; count].join(", ");
    let (name, ty) = match (op, operands.len()) {
        (Op::Func(Func::Row | Func::CurrentDate | Func::CurrentTimestamp | Func::Random), _) => {
            return None;
        }
        (Op::Case, count) => {
            (format!("CASE{} ELSE {{}} END", " WHEN {} THEN {}".repeat(count / 2)), Unknown)
        }
        (Op::In, count) => (format!("{{}} IN ({})", list(count - 1)), Boolean),
        (Op::Like, 2) => ("{} like {}".into(), Boolean),
        (Op::Like, _) => ("{} like {} escape {}".into(), Boolean),
        (Op::Negate, _) => ("-{}".into(), Unknown),
        (Op::Func(Func::Position), _) => ("instr".into(), BigInt),
        (Op::Func(func @ (Func::Trim | Func::LTrim | Func::RTrim)), 2) => {
            let side = if func == Func::Trim {
                "BOTH"
            } else if func == Func::LTrim {
                "LEADING"
            } else {
                "TRAILING"
            };
            return Some(site.opaque(
                &format!("TRIM({side} {{}} FROM {{}})"),
                operands.iter().rev().cloned().collect(),
                Unknown,
            ));
        }
        (Op::Coalesce | Op::NullIf | Op::Func(_), _) => (op.name().into(), Unknown),
        _ => {
            let compares = op.is_comparison() || op == Op::IsNotDistinctFrom;
            (format!("{{}} {} {{}}", op.name()), if compares { Boolean } else { Unknown })
        }
    };
    hand_over(&name, operands, site);
    if ty != Boolean || !operands.iter().any(Rex::is_of_any_type) {
        site.keep_text();
    }
    let call = site.opaque(&name, operands.to_vec(), ty);
    let RexKind::Call(Op::User(function), _) = call.kind() else { return Some(call) };
    let function = UserFunction { strict: op.is_comparison(), ..*function };
    Some(Rex::call(Op::User(function), operands.to_vec(), ty))
}

/// GREATEST or LEAST, which are NULL if an operand is.
fn extreme(func: Func, operands: &[Rex], site: &dyn Site) -> Option<Rex> {
    let all =
        |test: fn(DataType) -> bool| operands.iter().all(|it| test(it.ty()) && is_reusable(it));
    if all(is_caseless) {
        return Some(site.opaque(func.name(), operands.to_vec(), string()));
    }
    (all(|ty| ty.is_number() || ty == Boolean) || all(is_moment)).then_some(())?;
    let known = Rex::and(operands.iter().map(|it| test(Op::IsNotNull, [it.clone()])));
    let best = compare::choice(Op::Func(func), operands, |_| true, site)?;
    compare::choice(Op::Case, &[known, best, Rex::literal(Value::Null, Null)], |at| at > 0, site)
}

/// A user's or the system's variable, or an assignment to it.
fn variable(name: &str, operands: &[Rex], site: &dyn Site) -> Rex {
    let function = match operands {
        [] => {
            UserFunction::new(&format!("{name}{}", UserFunction::NO_OPERANDS), Volatility::Stable)
        }
        _ => {
            site.pass_whole();
            UserFunction::new(&format!("{name} := {{}}"), Volatility::Volatile)
        }
    };
    Rex::call(Op::User(function), operands.to_vec(), Unknown)
}

fn group_concat(call: &mut AggCall, has_separator: bool, site: &dyn Site) -> DataType {
    let separator = has_separator
        .then(|| call.args.pop())
        .flatten()
        .filter(|it| strings::constant_text(it) != Some(","));
    // A number among its keys is the position of an operand.
    for key in &mut call.order {
        let position = numbers::constant(&key.expr).and_then(|it| usize::try_from(it - 1).ok());
        key.expr = position.and_then(|at| call.args.get(at)).unwrap_or(&key.expr).clone();
    }
    let text = strings::function("concat", &call.args, site);
    let (name, ty) =
        if text.is_some() { (GROUP_CONCAT, string()) } else { ("group_concat", Unknown) };
    if separator.is_some() && text.is_none() || call.distinct && call.args.len() > 1 {
        site.pass_whole();
    }
    hand_over(name, &call.args, site);
    let function = UserFunction::new(name, Volatility::Immutable).modelled_by(models::ALL);
    call.func = AggFunc::User(UserFunction {
        strict: true,
        ordered: true,
        internal: separator.is_some(),
        ..function
    });
    call.args = text.map_or(call.args.clone(), |text| vec![text]);
    call.args.extend(separator);
    ty
}

impl Typing for Lenient {
    fn call(&self, op: Op, operands: &[Rex], site: &dyn Site) -> Option<Rex> {
        let known = match (op, operands) {
            (Op::Add | Op::Subtract, [value, step]) | (Op::Add, [step, value])
                if step.ty() == Interval =>
            {
                Some(dates::shift(op, value, step, site))
            }
            (Op::Subtract, [left, right]) => {
                dates::days_apart(left, right).or_else(|| numbers::arithmetic(op, operands, site))
            }
            (Op::Add | Op::Multiply | Op::Divide | Op::IntDivide | Op::Modulo, _) => {
                numbers::arithmetic(op, operands, site)
            }
            (_, [left, right]) if op.is_comparison() || op == Op::IsNotDistinctFrom => {
                compare::comparison(op, left, right, site)
            }
            (Op::In, [value, items @ ..]) => compare::among(value, items, site),
            (Op::NullIf, [value, other]) => compare::null_if(value, other, site),
            (Op::Coalesce, _) => compare::choice(op, operands, |_| true, site),
            (Op::Case, _) => {
                compare::choice(op, operands, |at| at % 2 == 1 || at + 1 == operands.len(), site)
            }
            (Op::Like, _) => strings::like(operands, site),
            (Op::Negate | Op::Func(_), _) => self.function(op.name(), operands, site),
            _ => return None,
        };
        // The engine refuses a constant that is no date, but only in some places.
        if known.is_none()
            && operands.iter().any(|it| is_moment(it.ty()))
            && operands.iter().any(|it| strings::constant_text(it).is_some())
        {
            site.pass_whole();
        }
        known.or_else(|| as_written(op, operands, site))
    }

    fn function(&self, name: &str, operands: &[Rex], site: &dyn Site) -> Option<Rex> {
        let truth = |value: &Rex| self.truth(value.clone(), site);
        let known = match (name, operands) {
            ("any_value", [value]) if is_text(value.ty()) => strings::of(value, site),
            ("any_value", [value]) => Some(value.clone()),
            ("if", [condition, yes, no]) => {
                self.call(Op::Case, &[truth(condition), yes.clone(), no.clone()], site)
            }
            ("coalesce", [_, ..]) | ("ifnull", [_, _]) => self.call(Op::Coalesce, operands, site),
            ("nullif", [_, _]) => self.call(Op::NullIf, operands, site),
            ("isnull", [value]) => Some(test(Op::IsNull, [value.clone()])),
            ("xor", [left, right]) => Some(test(Op::NotEq, [truth(left), truth(right)])),
            ("greatest", [_, _, ..]) => extreme(Func::Greatest, operands, site),
            ("least", [_, _, ..]) => extreme(Func::Least, operands, site),
            ("avg" | "avg over", [sum, count]) => numbers::average(sum, count, name != "avg")
                .or_else(|| {
                    site.pass_whole();
                    Some(site.opaque("{} / {}", operands.to_vec(), Unknown))
                }),
            ("not regexp", [_, _]) => Some(test(Op::Not, self.function("regexp", operands, site))),
            ("binary", [_]) => Some(site.opaque(BINARY, operands.to_vec(), Unknown)),
            // Its result has another collation than the default one.
            ("->>", [_, _]) => Some(site.opaque(
                "{} ->> {}",
                operands.to_vec(),
                types::collated(string(), "utf8mb4_bin"),
            )),
            ("&" | "|" | "^", [_, _]) => numbers::function(name, operands, site).or_else(|| {
                Some(site.opaque(&format!("({{}} {name} {{}})"), operands.to_vec(), Unknown))
            }),
            ("regexp", [_, _]) => strings::function(name, operands, site)
                .or_else(|| Some(site.opaque("{} RLIKE {}", operands.to_vec(), Boolean))),
            (_, [count]) if name.starts_with("interval ") => {
                name.split_once(' ').map(|(_, unit)| dates::interval(unit, count, site))
            }
            (_, [_]) if name.starts_with("using ") => {
                Some(site.opaque(&format!("CONVERT({{}} {name})"), operands.to_vec(), Unknown))
            }
            _ if name.starts_with('@') => Some(variable(name, operands, site)),
            _ => (numbers::function(name, operands, site))
                .or_else(|| strings::function(name, operands, site))
                .or_else(|| dates::function(name, operands, site)),
        };
        if known.is_none() {
            hand_over(name, operands, site);
        }
        known
    }

    fn literal(&self, value: Rex) -> Rex {
        Rex::new(value.kind().clone(), string())
    }

    fn cast(&self, value: &Rex, written: &ast::DataType, site: &dyn Site) -> Option<Rex> {
        use ast::DataType as T;
        let number = || Number::of(value, site);
        let signed = || match strings::constant_text(value) {
            Some(text) => Some(integer(text.parse().ok()?).cast_to(BigInt)),
            // A stored value may be so great that it wraps round.
            None if value.ty() == UNSIGNED => {
                let is_small = |it: &Rex| {
                    it.as_literal().is_some() || it.as_call(Op::Func(Func::Extract)).is_some()
                };
                matches!(&site.sources(value)[..], [only] if is_small(only))
                    .then(|| value.clone().cast_to(BigInt))
            }
            None => dates::formatted_number(value).or_else(|| numbers::nearest(number()?, BigInt)),
        };
        let (known, ty) = match written {
            T::Signed | T::SignedInteger => (signed(), BigInt),
            T::Unsigned | T::UnsignedInteger => {
                let is_natural =
                    |it: &Rex| it.ty().is_integer() && numbers::constant(it) >= Some(0);
                let kept = Some(value.clone())
                    .filter(|it| matches!(it.ty(), UNSIGNED | Null) || is_natural(it));
                (kept.map(|it| it.cast_to(UNSIGNED)), UNSIGNED)
            }
            T::Decimal(digits) | T::Dec(digits) if types::digits(*digits).is_some() => {
                let (precision, scale) = types::digits(*digits)?;
                (
                    number().and_then(|it| numbers::nearest(it, Decimal(precision, scale))),
                    Decimal(precision, scale),
                )
            }
            T::Double(_) | T::DoublePrecision | T::Real => {
                (number().map(|it| it.double(site)), Double)
            }
            T::Float(ast::ExactNumberInfo::None) => {
                (number().map(|it| it.double(site).cast_to(Real)), Real)
            }
            T::Char(None) => (strings::of(value, site), string()),
            T::Date => (dates::moment(value).map(dates::day_of), Date),
            T::Datetime(None) | T::Timestamp(None, _) => {
                (dates::moment(value).map(|it| it.cast_to(Timestamp)), Timestamp)
            }
            _ => (None, Unknown),
        };
        known.or_else(|| {
            let name = written.to_string();
            hand_over(&name, std::slice::from_ref(value), site);
            if name.contains(['{', '}']) || name.starts_with("TIMESTAMP") {
                site.pass_whole();
            }
            Some(site.opaque(&format!("CAST({{}} AS {name})"), vec![value.clone()], ty))
        })
    }

    fn truth(&self, value: Rex, site: &dyn Site) -> Rex {
        match Number::of(&value, site) {
            _ if matches!(value.ty(), Null | Boolean) => value.cast_to(Boolean),
            Some(number) if number.is_float() => test(Op::NotEq, [number.held, double(0.0)]),
            Some(number) => test(Op::NotEq, [number.held, integer(0)]),
            None => site.opaque("{} AND TRUE", vec![value], Boolean),
        }
    }

    fn meet(&self, values: &mut [&mut Rex], meeting: Meeting, site: &dyn Site) {
        let given: Vec<Rex> = values.iter().map(|it| (**it).clone()).collect();
        let first = given.first().map_or(Null, Rex::ty);
        let all = |test: &dyn Fn(&Rex) -> bool| given.iter().all(|it| it.ty() == Null || test(it));
        let converted = match meeting {
            Meeting::Merged if all(&|it| it.ty().is_exact()) => {
                // Beside a signed column, it depends on an unsigned one's width whether they are decimals.
                let is_signed = |it: &Rex| {
                    it.ty().is_integer() && it.ty() != UNSIGNED && it.as_literal().is_none()
                };
                if given.iter().any(is_signed) && given.iter().any(|it| it.ty() == UNSIGNED) {
                    site.pass_whole();
                }
                // A branch that is dropped would take its digits with it.
                if !all(&|it| types::scale(it.ty()) == types::scale(first)) {
                    site.keep_text();
                }
                return;
            }
            Meeting::Merged => compare::merged(&given, Number::rounded, site),
            // BETWEEN and a list of rows are then compared in pairs, which for these is the same.
            Meeting::Listed
                if !is_text(first) && !is_moment(first) || all(&|it| is_text(it.ty())) =>
            {
                if !first.is_float() && given[1..].iter().any(|it| it.ty().is_float()) {
                    compare::compared(&given, Number::rounded, site)
                } else {
                    return;
                }
            }
            // A list of rows has its own way with strings and numbers.
            Meeting::Listed if is_text(first) && given.iter().any(|it| it.ty().is_number()) => None,
            Meeting::Listed => compare::compared(&given, Number::rounded, site),
            _ => compare::compared(&given, |it| it.maybe_rounded(site), site),
        };
        let Some(converted) = converted else {
            if given.iter().any(|it| it.ty() != first) {
                site.pass_whole();
                values.iter_mut().for_each(|it| **it = it.clone().cast_to(Unknown));
            }
            return;
        };
        values.iter_mut().zip(converted).for_each(|(value, converted)| **value = converted);
    }

    fn aggregate(&self, name: &str, call: &mut AggCall, site: &dyn Site) -> Option<DataType> {
        let number = || Number::of(call.args.first().filter(|_| call.args.len() == 1)?, site);
        let (func, value) = match name {
            "count" | "grouping" => return None,
            "group_concat" | "group_concat separator" => {
                return Some(group_concat(call, name != "group_concat", site));
            }
            "sum" => (AggFunc::Sum, number().map(|it| it.maybe_rounded(site))),
            "min" | "max" => {
                let value = match &call.args[..] {
                    [only] if is_text(only.ty()) => strings::of(only, site),
                    [only] if only.ty().is_exact() || only.ty() == Boolean => {
                        number().map(|it| it.maybe_rounded(site))
                    }
                    _ => return None,
                };
                (if name == "min" { AggFunc::Min } else { AggFunc::Max }, value)
            }
            "std" | "stddev" | "stddev_pop" => {
                (AggFunc::StddevPop, number().map(|it| it.maybe_rounded(site).cast_to(Double)))
            }
            "variance" | "var_pop" => {
                (AggFunc::VarPop, number().map(|it| it.maybe_rounded(site).cast_to(Double)))
            }
            "stddev_samp" => {
                (AggFunc::StddevSamp, number().map(|it| it.maybe_rounded(site).cast_to(Double)))
            }
            "var_samp" => {
                (AggFunc::VarSamp, number().map(|it| it.maybe_rounded(site).cast_to(Double)))
            }
            _ => {
                hand_over(name, &call.args, site);
                return None;
            }
        };
        let Some(value) = value else {
            let function = UserFunction::new(name, Volatility::Immutable);
            call.func = AggFunc::User(UserFunction { strict: true, ..function });
            return Some(Unknown);
        };
        let ty = match (func, value.ty()) {
            (AggFunc::Sum, ty) if ty.is_exact() => Decimal(38, types::scale(ty)),
            (_, ty) => ty,
        };
        (call.func, call.args) = (func, vec![value]);
        Some(ty)
    }

    fn finish(&self, plan: Rel, site: &dyn Site) -> Rel {
        if quirks::has_any(&plan, site) {
            site.pass_whole();
        }
        // Whether a FLOAT becomes a DOUBLE depends on where it stands.
        if plan
            .preorder_with_subqueries()
            .flat_map(Rel::expressions)
            .any(|it| it.exists(|it| it.ty() == Real))
        {
            site.keep_text();
        }
        hidden::mark(plan, site)
    }

    fn collated(&self, ty: DataType, collation: &str) -> Option<DataType> {
        Some(types::collated(ty, collation))
    }

    fn keeps_collation(&self) -> bool {
        true
    }

    fn keeps_words(&self, rex: &Rex) -> bool {
        numbers::unrounded(rex).is_none()
    }

    fn spelling(&self, rex: &Rex) -> Option<Spelling> {
        writing::spelling(rex)
    }
}
