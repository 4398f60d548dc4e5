//! `SEARCH(x, Sarg[…])`: a set of ranges, lowered to comparisons.

use super::cursor::Cursor;
use super::literal::{read_literal, read_type};
use crate::Result;
use crate::interop::build::{call, not, or};
use crate::plan::{DataType, Op, Rex, Value};

/// An end of a range, with the comparison that the range's members pass. `None` is unbounded.
type Bound = Option<(Op, Rex)>;

/// The condition that `operand` is in the set that comes next.
pub(super) fn search(operand: &Rex, text: &mut Cursor) -> Result<Rex> {
    text.expect("Sarg[")?;
    let is_null = call(Op::IsNull, [operand.clone()])?;
    let unknown = Rex::literal(Value::Null, DataType::Boolean);
    let named = [
        ("TRUE]", Rex::boolean(true)),
        ("FALSE]", Rex::boolean(false)),
        ("IS NULL]", is_null.clone()),
        ("IS NOT NULL]", not(is_null.clone())),
        ("=]", or([not(is_null.clone()), unknown.clone()])),
        ("<>]", Rex::and([is_null.clone(), unknown])),
    ];
    let condition = if let Some((_, named)) = named.into_iter().find(|(name, _)| text.eat(name)) {
        named
    } else {
        let within = members(operand, text.commas(range)?)?;
        let condition = if text.eat("; NULL AS TRUE") {
            or([is_null, within])
        } else if text.eat("; NULL AS FALSE") {
            Rex::and([not(is_null), within])
        } else {
            within
        };
        text.expect("]")?;
        condition
    };
    if text.eat(":") {
        read_type(text)?;
    }
    Ok(condition)
}

fn constant(text: &mut Cursor) -> Result<Rex> {
    read_literal(text)?.ok_or_else(|| text.expected("a constant"))
}

fn range(text: &mut Cursor) -> Result<[Bound; 2]> {
    let lower = if text.eat("(-∞") {
        None
    } else if text.eat("(") {
        Some((Op::Gt, constant(text)?))
    } else if text.eat("[") {
        Some((Op::GtEq, constant(text)?))
    } else {
        return Ok([Some((Op::Eq, constant(text)?)), None]);
    };
    text.expect("..")?;
    if text.eat("+∞)") {
        return Ok([lower, None]);
    }
    let upper = constant(text)?;
    if text.eat(")") {
        return Ok([lower, Some((Op::Lt, upper))]);
    }
    text.expect("]")?;
    Ok([lower, Some((Op::LtEq, upper))])
}

fn members(operand: &Rex, ranges: Vec<[Bound; 2]>) -> Result<Rex> {
    let compare = |(op, bound): (Op, Rex)| call(op, [operand.clone(), bound]);
    let mut alternatives = Vec::new();
    // Ranges that lack only the point between them are one range and a `<>`.
    let mut conditions = Vec::new();
    let mut ranges = ranges.into_iter().peekable();
    while let Some([lower, mut upper]) = ranges.next() {
        conditions.extend(lower.map(compare).transpose()?);
        while let Some((Op::Lt, hole)) = &upper
            && let Some([_, next]) = ranges.next_if(
                |[lower, _]| matches!(lower, Some((Op::Gt, start)) if start.kind() == hole.kind()),
            )
        {
            conditions.push(compare((Op::NotEq, hole.clone()))?);
            upper = next;
        }
        conditions.extend(upper.map(compare).transpose()?);
        if conditions.is_empty() {
            conditions.push(compare((Op::Eq, operand.clone()))?);
        }
        alternatives.push(Rex::and(conditions.drain(..)));
    }
    Ok(or(alternatives))
}
