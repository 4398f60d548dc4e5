//! Row expressions as Calcite prints them. A call has Calcite's spelling only if that reads back as
//! the same call; any other is printed under the plan's own name, with its type.

use super::Printer;
use super::constant::{bare_literal, literal, type_name};
use super::meaning::{self, OPERATORS, OWN, SIDES};
use crate::plan::explain::expression::{direction, frame};
use crate::plan::{
    AggCall, AggFunc, DataType, Foreign, Frame, Func, Op, Rel, Rex, RexKind, SortKey, SubqueryKind,
    UserFunction, Value, WindowCall, WindowFunc,
};
use crate::tree::grow;
use crate::{Error, Result};

/// A call's name, its operands, and the type that follows them.
type Spelling = (String, Vec<Rex>, Option<String>);

/// How Calcite spells `node`, if it has a call that means the same.
fn spelling(node: &Rex) -> Option<Spelling> {
    let RexKind::Call(op, args) = node.kind() else { return None };
    let ty = type_name(node.ty());
    let string = |operand: &Rex| match operand.as_literal() {
        Some(Value::String(text)) => Some(text.to_uppercase()),
        _ => None,
    };
    let (op, args) = match (*op, args.as_slice()) {
        (Op::User(function), _) => {
            if let Some(spelling) = Foreign::Calcite.spelling(function) {
                let (name, ty) = spelling.split_once(':').unzip();
                return Some((name.unwrap_or(spelling).into(), args.clone(), ty.map(Into::into)));
            }
            let name = function.name.as_str().to_uppercase();
            let read = meaning::call(&name, args.clone()).ok()?;
            let is_same =
                matches!(read.kind(), RexKind::Call(Op::User(it), _) if it.name == function.name);
            let ty = (node.ty() != DataType::Unknown).then_some(ty);
            return (is_same && !name.starts_with(OWN)).then(|| (name, args.clone(), ty));
        }
        (Op::Not, [operand]) if operand.as_call(Op::IsTrue).is_some() => {
            return Some(("IS NOT TRUE".into(), operand.operands().to_vec(), None));
        }
        (Op::Cast, [operand]) => match operand.kind() {
            // A date plus an interval stays a date.
            RexKind::Call(op @ (Op::Add | Op::Subtract), args) if node.ty() == DataType::Date => {
                (*op, args.as_slice())
            }
            _ => {
                let truncated = operand.as_call(Op::Func(Func::Trunc)).and_then(<[_]>::first);
                let reads_back = |operand: &&Rex| {
                    meaning::cast("CAST", (*operand).clone(), node.ty(), &ty).as_ref() == Ok(node)
                };
                let operand = truncated.into_iter().chain([operand]).find(reads_back)?;
                return Some(("CAST".into(), vec![operand.clone()], Some(ty)));
            }
        },
        other => other,
    };
    let operands = match (op, args) {
        (Op::Like, [_, _, escape]) if string(escape)?.is_empty() => args[..2].to_vec(),
        (Op::Func(Func::Position), [text, sought]) => vec![sought.clone(), text.clone()],
        (Op::Func(Func::Extract), [field, moment]) => {
            vec![Foreign::symbol(&format!("FLAG({})", string(field)?)), moment.clone()]
        }
        (Op::Func(func @ (Func::Trim | Func::LTrim | Func::RTrim)), [text, characters]) => {
            let (side, _) = SIDES.iter().find(|(_, own)| *own == func)?;
            vec![Foreign::symbol(side), characters.clone(), text.clone()]
        }
        _ => args.to_vec(),
    };
    let (name, _) = OPERATORS.iter().find(|(_, own)| *own == op)?;
    let read = meaning::call(name, operands.clone()).ok()?;
    // The length of a string is no part of its value.
    let is_same = read.kind() == node.kind()
        && (read.ty() == node.ty() || (read.ty().is_string() && node.ty().is_string()));
    let untyped = |operand: Rex| match (op, operand.as_literal()) {
        (Op::And | Op::Or, Some(Value::Null)) => Rex::literal(Value::Null, DataType::Null),
        _ => operand,
    };
    is_same.then(|| ((*name).into(), operands.into_iter().map(untyped).collect(), None))
}

/// The name of an operator, or of the function `user`, that Calcite does not have.
fn own_name(name: &str, user: Option<UserFunction>) -> String {
    match user {
        Some(function) => {
            let volatility = format!("{:?}", function.volatility).to_uppercase();
            format!("{OWN}{volatility} {}", Value::String(name.into()))
        }
        None => format!("{OWN}{}", name.to_uppercase()),
    }
}

/// The name of an aggregate of type `ty`, and that type unless the name implies it.
fn aggregate_name(func: AggFunc, args: &[Rex], ty: DataType) -> (String, Option<String>) {
    let user = if let AggFunc::User(function) = func { Some(function) } else { None };
    if let Some(name) = user.and_then(|function| Foreign::Calcite.spelling(function)) {
        return (name.into(), None);
    }
    let name = func.name().to_uppercase();
    let (read, read_type) = meaning::aggregate(&name, args);
    if read.name() == func.name()
        && matches!(read, AggFunc::User(_)) == user.is_some()
        && read_type == Some(ty)
    {
        return (name, None);
    }
    (own_name(func.name(), user), Some(type_name(ty)))
}

/// Calcite's sum of integers has their type, so they get the sum's first.
pub(super) fn widen(func: AggFunc, args: &mut [Rex], result: DataType) {
    if let (AggFunc::Sum, [arg]) = (func, args)
        && arg.ty().is_integer()
        && result == DataType::BigInt
    {
        *arg = arg.clone().cast_to(result);
    }
}

impl Printer {
    /// Prints `node`, an expression of the operator `owner`.
    pub(super) fn expression(&mut self, owner: &Rel, node: &Rex) -> Result<()> {
        match node.kind() {
            RexKind::Literal(value) if value.is_distant_date() => {
                let what = "a date outside the years 1 to 9999 in Calcite's text";
                Err(Error::Unsupported(what.into(), node.origin()))
            }
            RexKind::Literal(value) => self.put(&literal(value, node.ty())),
            RexKind::Column(column) => match owner.input_ordinal(column.id) {
                Some(ordinal) => match super::fused_window(owner) {
                    Some(window) if ordinal >= window.input.output().len() => {
                        let call = &window.calls[ordinal - window.input.output().len()];
                        self.window_call(owner, &call.value, call.attribute.ty)
                    }
                    _ => self.put(&format!("${ordinal}")),
                },
                None => self.correlation(column),
            },
            RexKind::Param(name) => {
                let numbered = name.get(1..).and_then(|number| number.parse::<usize>().ok());
                let number = match numbered {
                    Some(number) => number.saturating_sub(1),
                    None => (self.named_params.insert_full(name.clone()).0)
                        .saturating_add(self.numbered_params),
                };
                match node.ty() {
                    DataType::Unknown => self.put(&format!("?{number}")),
                    ty => self.put(&format!("?{number}:{}", type_name(ty))),
                }
            }
            RexKind::Call(op, operands) => grow(|| self.call(owner, node, *op, operands)),
            RexKind::Subquery(kind, operands, plan) => {
                self.put(&match kind {
                    SubqueryKind::Scalar => "$SCALAR_QUERY(".into(),
                    SubqueryKind::Exists => "EXISTS(".into(),
                    SubqueryKind::Any(Op::Eq) => "IN(".into(),
                    SubqueryKind::Any(op) => format!("{} SOME(", op.name()),
                })?;
                grow(|| self.list(owner, operands))?;
                self.put(if operands.is_empty() { "{\n" } else { ", {\n" })?;
                self.operator(plan, 0)?;
                self.put("})")
            }
        }
    }

    pub(super) fn list(&mut self, owner: &Rel, items: &[Rex]) -> Result<()> {
        items.iter().enumerate().try_for_each(|(position, item)| {
            self.put(if position == 0 { "" } else { ", " })?;
            self.expression(owner, item)
        })
    }

    /// Prints `items` between two texts.
    pub(super) fn wrap(
        &mut self,
        owner: &Rel,
        open: &str,
        items: &[Rex],
        close: &str,
    ) -> Result<()> {
        self.put(open)?;
        self.list(owner, items)?;
        self.put(close)
    }

    fn call(&mut self, owner: &Rel, node: &Rex, op: Op, operands: &[Rex]) -> Result<()> {
        let user = if let Op::User(function) = op { Some(function) } else { None };
        if let Some(text) = user.and_then(|function| Foreign::Calcite.spelling(function))
            && operands.is_empty()
            && !text.chars().all(|c| c.is_alphanumeric() || "_$".contains(c))
        {
            // It is a constant.
            return self.put(text);
        }
        let (name, operands, ty) = spelling(node).unwrap_or_else(|| {
            (own_name(op.name(), user), operands.to_vec(), Some(type_name(node.ty())))
        });
        if operands.is_empty() && meaning::is_niladic(&name) {
            return self.put(&name);
        }
        self.function(owner, (name, ty), false, &operands)
    }

    fn function(
        &mut self,
        owner: &Rel,
        (name, ty): (String, Option<String>),
        distinct: bool,
        args: &[Rex],
    ) -> Result<()> {
        let open = format!("{name}({}", if distinct { "DISTINCT " } else { "" });
        self.wrap(owner, &open, args, &ty.map_or(")".into(), |ty| format!("):{ty}")))
    }

    pub(super) fn aggregate_call(
        &mut self,
        owner: &Rel,
        call: &AggCall,
        ty: DataType,
    ) -> Result<()> {
        self.function(owner, aggregate_name(call.func, &call.args, ty), call.distinct, &call.args)?;
        if !call.order.is_empty() {
            self.put(" WITHIN GROUP (")?;
            self.sort_keys(owner, &call.order)?;
            self.put(")")?;
        }
        if call.filter.is_some() {
            self.wrap(owner, " FILTER ", call.filter.as_slice(), "")?;
        }
        Ok(())
    }

    pub(super) fn window_call(
        &mut self,
        owner: &Rel,
        call: &WindowCall,
        ty: DataType,
    ) -> Result<()> {
        let mut args = call.args.clone();
        if let Some(filter) = &call.filter {
            if matches!(call.func, WindowFunc::Aggregate(AggFunc::User(_))) {
                let what =
                    format!("FILTER on `{}` over a window in Calcite's text", call.func.name());
                return Err(Error::Unsupported(what, filter.origin()));
            }
            // Calcite's OVER has no FILTER, but the built-in aggregates skip NULLs.
            if args.is_empty() {
                args.push(Rex::boolean(true));
            }
            let (first, ty) = (args[0].clone(), args[0].ty());
            args[0] =
                Rex::call(Op::Case, vec![filter.clone(), first, Rex::literal(Value::Null, ty)], ty);
        }
        let name = match call.func {
            WindowFunc::Aggregate(func) => {
                widen(func, &mut args, ty);
                aggregate_name(func, &args, ty)
            }
            func => {
                let name = func.name().to_uppercase();
                let is_same = meaning::window(&name, &args, call.ignore_nulls) == Some(func)
                    && meaning::window_type(func, &args) == ty;
                if is_same { (name, None) } else { (own_name(&name, None), Some(type_name(ty))) }
            }
        };
        self.function(owner, name, call.distinct, &args)?;
        self.put(if call.ignore_nulls { " IGNORE NULLS OVER (" } else { " OVER (" })?;
        let mut space = "";
        if !call.partition.is_empty() {
            self.wrap(owner, "PARTITION BY ", &call.partition, "")?;
            space = " ";
        }
        if !call.order.is_empty() {
            self.put(&format!("{space}ORDER BY "))?;
            self.sort_keys(owner, &call.order)?;
            space = " ";
        }
        if call.frame != Frame::DEFAULT {
            self.put(&format!("{space}{}", frame(&call.frame, distance)))?;
        }
        self.put(")")
    }

    fn sort_keys(&mut self, owner: &Rel, keys: &[SortKey]) -> Result<()> {
        keys.iter().enumerate().try_for_each(|(position, key)| {
            let comma = if position == 0 { "" } else { ", " };
            let direction = direction(key);
            self.wrap(owner, comma, std::slice::from_ref(&key.expr), direction)
        })
    }
}

fn distance(value: &Value) -> String {
    match value {
        Value::Interval(_) => literal(value, DataType::Interval),
        _ => bare_literal(value),
    }
}
