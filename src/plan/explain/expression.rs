//! Row expressions, aggregate calls and window calls in a notation close to SQL.

use std::fmt::{self, Write};

use super::list;
use super::names::Names;
use crate::plan::{
    AggCall, AggFunc, Frame, FrameBound, Func, Op, Rex, RexKind, SortKey, SubqueryKind, Value,
    WindowCall, WindowFunc,
};
use crate::tree::grow;

/// Close to SQL, with columns by their bare names and a subquery's plan left out.
impl fmt::Display for Rex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Names::default().write(f, self, Binding::Loosest)
    }
}

/// How tightly an operator holds its operands.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Loosest,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Atom,
}

fn binding(expression: &Rex) -> Binding {
    match expression.kind() {
        RexKind::Call(op, _) => match op {
            Op::Or => Binding::Or,
            Op::And => Binding::And,
            Op::Not => Binding::Not,
            Op::IsNotDistinctFrom | Op::IsNull | Op::IsNotNull | Op::IsTrue => Binding::Comparison,
            Op::In | Op::Like => Binding::Comparison,
            Op::Add | Op::Subtract | Op::Func(Func::Concat) => Binding::Sum,
            Op::Multiply | Op::Divide | Op::IntDivide | Op::Modulo | Op::Negate => Binding::Product,
            _ if op.is_comparison() => Binding::Comparison,
            _ => Binding::Atom,
        },
        RexKind::Subquery(SubqueryKind::Any(_), ..) => Binding::Comparison,
        _ => Binding::Atom,
    }
}

impl Names {
    pub fn expression(&self, expression: &Rex) -> String {
        let mut text = String::new();
        let _ = self.write(&mut text, expression, Binding::Loosest);
        text
    }

    /// Writes `expression` as an operand of an operator that binds as `outer`.
    fn write(&self, out: &mut dyn Write, expression: &Rex, outer: Binding) -> fmt::Result {
        let own = binding(expression);
        if own <= outer {
            out.write_char('(')?;
            self.write(out, expression, Binding::Loosest)?;
            return out.write_char(')');
        }
        match expression.kind() {
            RexKind::Literal(value) => write!(out, "{value}"),
            RexKind::Column(column) => out.write_str(self.column(column)),
            RexKind::Param(name) => out.write_str(name),
            RexKind::Call(op, _) => grow(|| self.write_call(out, *op, expression, own)),
            RexKind::Subquery(kind, operands, plan) => {
                match (kind, operands.as_slice()) {
                    (SubqueryKind::Scalar, _) => {}
                    (SubqueryKind::Exists, _) => out.write_str("EXISTS ")?,
                    (SubqueryKind::Any(_), [operand]) => grow(|| self.write(out, operand, own))?,
                    (SubqueryKind::Any(_), _) => grow(|| self.write_list(out, operands))?,
                }
                match kind {
                    SubqueryKind::Any(Op::Eq) => out.write_str(" IN ")?,
                    SubqueryKind::Any(op) => write!(out, " {} ANY ", op.name())?,
                    _ => {}
                }
                write!(out, "({})", self.subquery(plan))
            }
        }
    }

    fn write_call(&self, out: &mut dyn Write, op: Op, call: &Rex, own: Binding) -> fmt::Result {
        let keyword = || op.name().replace('-', " ").to_uppercase();
        match (op, call.operands()) {
            (Op::Not | Op::Negate, [operand]) => {
                out.write_str(if op == Op::Not { "NOT " } else { "-" })?;
                self.write(out, operand, own)
            }
            (Op::IsNull | Op::IsNotNull | Op::IsTrue, [operand]) => {
                self.write(out, operand, own)?;
                write!(out, " {}", keyword())
            }
            (Op::Cast, [operand]) => {
                out.write_str("CAST(")?;
                self.write(out, operand, Binding::Loosest)?;
                write!(out, " AS {})", call.ty())
            }
            (Op::In, [operand, candidates @ ..]) => {
                self.write(out, operand, own)?;
                out.write_str(" IN ")?;
                self.write_list(out, candidates)
            }
            (Op::Like, [text, pattern, escape]) => {
                self.write_joined(out, [text, pattern], " LIKE ", own)?;
                match self.expression(escape).as_str() {
                    "''" => Ok(()),
                    escape => write!(out, " ESCAPE {escape}"),
                }
            }
            (Op::Case, [branches @ .., otherwise]) => {
                out.write_str("CASE")?;
                for branch in branches.chunks(2) {
                    out.write_str(" WHEN ")?;
                    self.write_joined(out, branch, " THEN ", Binding::Loosest)?;
                }
                out.write_str(" ELSE ")?;
                self.write(out, otherwise, Binding::Loosest)?;
                out.write_str(" END")
            }
            (_, operands @ [_, _, ..]) if own != Binding::Atom => {
                self.write_joined(out, operands, &format!(" {} ", op.name().to_uppercase()), own)
            }
            (_, operands) => {
                out.write_str(op.name())?;
                self.write_list(out, operands)
            }
        }
    }

    fn write_list(&self, out: &mut dyn Write, items: &[Rex]) -> fmt::Result {
        out.write_char('(')?;
        self.write_joined(out, items, ", ", Binding::Loosest)?;
        out.write_char(')')
    }

    fn write_joined<'a>(
        &self,
        out: &mut dyn Write,
        items: impl IntoIterator<Item = &'a Rex>,
        separator: &str,
        outer: Binding,
    ) -> fmt::Result {
        items.into_iter().enumerate().try_for_each(|(position, item)| {
            out.write_str(if position == 0 { "" } else { separator })?;
            self.write(out, item, outer)
        })
    }

    pub fn expressions(&self, expressions: &[Rex]) -> String {
        list(expressions, |expression| self.expression(expression))
    }

    pub fn sort_keys(&self, keys: &[SortKey]) -> String {
        list(keys, |key| self.expression(&key.expr) + direction(key))
    }

    fn operands(&self, distinct: bool, args: &[Rex], counts_rows: bool) -> String {
        let distinct = if distinct { "DISTINCT " } else { "" };
        let args = if args.is_empty() && counts_rows { "*".into() } else { self.expressions(args) };
        format!("{distinct}{args}")
    }

    fn filter_clause(&self, filter: Option<&Rex>) -> String {
        filter.map_or_else(String::new, |it| format!(" FILTER (WHERE {})", self.expression(it)))
    }

    pub fn aggregate_call(&self, call: &AggCall) -> String {
        let mut operands = self.operands(call.distinct, &call.args, call.func == AggFunc::Count);
        if !call.order.is_empty() {
            operands += &format!(" ORDER BY {}", self.sort_keys(&call.order));
        }
        format!("{}({operands}){}", call.func.name(), self.filter_clause(call.filter.as_ref()))
    }

    pub fn window_call(&self, call: &WindowCall) -> String {
        let counts_rows = call.func == WindowFunc::Aggregate(AggFunc::Count);
        let operands = self.operands(call.distinct, &call.args, counts_rows);
        let nulls = if call.ignore_nulls { " IGNORE NULLS" } else { "" };
        let mut over = Vec::new();
        if !call.partition.is_empty() {
            over.push(format!("PARTITION BY {}", self.expressions(&call.partition)));
        }
        if !call.order.is_empty() {
            over.push(format!("ORDER BY {}", self.sort_keys(&call.order)));
        }
        if call.frame != Frame::DEFAULT {
            over.push(call.frame.to_string());
        }
        let filter = self.filter_clause(call.filter.as_ref());
        format!("{}({operands}){nulls}{filter} OVER ({})", call.func.name(), over.join(" "))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&frame(self, Value::to_string))
    }
}

pub(super) fn frame(frame: &Frame, spell: fn(&Value) -> String) -> String {
    let bound = |bound: &FrameBound, side: &str| match bound {
        FrameBound::Unbounded => format!("UNBOUNDED {side}"),
        FrameBound::Preceding(distance) => format!("{} PRECEDING", spell(distance)),
        FrameBound::CurrentRow => "CURRENT ROW".to_owned(),
        FrameBound::Following(distance) => format!("{} FOLLOWING", spell(distance)),
    };
    let units = format!("{:?}", frame.units).to_uppercase();
    let (start, end) = (bound(&frame.start, "PRECEDING"), bound(&frame.end, "FOLLOWING"));
    format!("{units} BETWEEN {start} AND {end}")
}

/// NULLs sort above every value unless this says otherwise.
pub(super) fn direction(key: &SortKey) -> &'static str {
    match (key.descending, key.nulls_first) {
        (false, false) => "",
        (false, true) => " NULLS FIRST",
        (true, false) => " DESC NULLS LAST",
        (true, true) => " DESC",
    }
}
