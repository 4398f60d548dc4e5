//! Joins the operands of an OR that test one value: lists into one list, and ranges that overlap into
//! one range. Engines test those far faster than an OR.

use crate::plan::{DataType, Op, Rex, RexKind, Value};

/// Operands whose OR is that of `operands`.
pub(super) fn alternatives(operands: Vec<Rex>) -> Vec<Rex> {
    if operands.len() > 64 {
        return operands;
    }
    let mut merged: Vec<Rex> = Vec::new();
    for mut next in operands {
        while let Some((at, both)) =
            merged.iter().enumerate().find_map(|(at, old)| Some((at, either(old, &next)?)))
        {
            merged.remove(at);
            next = both;
        }
        merged.push(next);
    }
    merged
}

fn either(a: &Rex, b: &Rex) -> Option<Rex> {
    if let (Some([value, first @ ..]), Some([other, second @ ..])) = (list(a), list(b)) {
        let new = second.iter().filter(|constant| !first.contains(constant));
        let args = std::iter::once(value).chain(first).chain(new).cloned().collect();
        return (value == other).then(|| Rex::call(Op::In, args, DataType::Boolean));
    }
    let (a, b) = (range(a)?, range(b)?);
    let overlap = limit(a[0]) <= limit(b[1]) && limit(b[0]) <= limit(a[1]);
    (overlap && a[0].operands()[0] == b[0].operands()[0]).then(|| {
        let from = std::cmp::min_by_key(a[0], b[0], |bound| limit(bound));
        let to = std::cmp::max_by_key(a[1], b[1], |bound| limit(bound));
        Rex::and([from.clone(), to.clone()])
    })
}

/// The operands of a test that compares an ordered value with constants only.
fn compared<'a>(test: &'a Rex, ops: &[Op]) -> Option<&'a [Rex]> {
    let RexKind::Call(op, args) = test.kind() else { return None };
    let (ty, constants) = (args.first()?.ty(), &args[1..]);
    let is_like = |constant: &Rex| {
        let own = constant.ty();
        constant.as_literal().is_some_and(|value| !value.is_null())
            && (own.is_exact() && ty.is_exact()
                || own.is_string() && ty.is_string()
                || own == DataType::Date && ty == own)
    };
    (ops.contains(op) && constants.iter().all(is_like)).then_some(args)
}

fn list(test: &Rex) -> Option<&[Rex]> {
    compared(test, &[Op::Eq, Op::In])
}

/// The two bounds of a closed range.
fn range(test: &Rex) -> Option<[&Rex; 2]> {
    let RexKind::Call(Op::And, bounds) = test.kind() else { return None };
    let [low, high] = &bounds[..] else { return None };
    (compared(low, &[Op::GtEq])?[0] == compared(high, &[Op::LtEq])?[0]).then_some([low, high])
}

fn limit(bound: &Rex) -> Option<&Value> {
    bound.operands()[1].as_literal()
}
