//! `SEARCH(x, Sarg[…])`: a set of ranges, lowered to comparisons.

use super::Reader;
use super::cursor::Cursor;
use super::rex::Scope;
use crate::Result;
use crate::interop::build::{call, not, or};
use crate::plan::{DataType, Foreign, Op, Rex, Value, calcite};

/// An end of a range, with the comparison that the range's members pass. `None` is unbounded.
type Bound = Option<(Op, Rex)>;

impl Reader<'_> {
    /// The operands of SEARCH, as the condition that the first is in the second.
    pub(super) fn search(&mut self, text: &mut Cursor, scope: &mut Scope) -> Result<Rex> {
        let (start, before) = (*text, self.copied);
        let operand = self.rex(text, scope)?;
        let bytes = text.since(start).rest().len() + self.copied - before;
        text.expect(",")?;
        text.skip_space();
        let start = *text;
        text.expect("Sarg[")?;
        let mut set = text.enclosed()?;
        self.suffix(text)?;
        // Comparisons would call the operand several times, or take NaN for a number.
        if operand.is_volatile() || operand.ty().is_float() {
            let search =
                calcite::call("SEARCH", vec![operand, Foreign::symbol(text.since(start).rest())])?;
            return Ok(Rex::new(search.kind().clone(), DataType::Boolean));
        }
        let bounds = set.rest().matches(',').count() * 2 + 3;
        self.copy(bytes.saturating_mul(bounds))?;
        let condition = self.within_set(&operand, &mut set)?;
        set.finish()?;
        Ok(condition)
    }

    fn within_set(&self, operand: &Rex, text: &mut Cursor) -> Result<Rex> {
        let is_null = call(Op::IsNull, [operand.clone()])?;
        let unknown = Rex::literal(Value::Null, DataType::Boolean);
        let named = [
            ("TRUE", Rex::boolean(true)),
            ("FALSE", Rex::boolean(false)),
            ("IS NULL", is_null.clone()),
            ("IS NOT NULL", not(is_null.clone())),
            ("=", or([not(is_null.clone()), unknown.clone()])),
            ("<>", Rex::and([is_null.clone(), unknown])),
        ];
        // The constants `true` and `false` are in lower case.
        if let Some((name, named)) = named.into_iter().find(|(name, _)| text.rest() == *name) {
            text.take(name.len());
            return Ok(named);
        }
        let within = members(operand, text.commas(|text| self.range(text))?)?;
        Ok(if text.eat("; NULL AS TRUE") {
            or([is_null, within])
        } else if text.eat("; NULL AS FALSE") {
            Rex::and([not(is_null), within])
        } else {
            within
        })
    }

    fn range(&self, text: &mut Cursor) -> Result<[Bound; 2]> {
        let constant =
            |text: &mut Cursor| self.literal(text)?.ok_or_else(|| text.expected("a constant"));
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
}

fn members(operand: &Rex, ranges: Vec<[Bound; 2]>) -> Result<Rex> {
    let compare = |(op, bound): (Op, Rex)| calcite::call(op.name(), vec![operand.clone(), bound]);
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
