//! The columns that an expression can read, and the spread of the values that it computes.

use smallvec::SmallVec;

use super::estimate::{Estimate, MAX_ROWS, Spread};
use super::graph::{InputSet, only};
use crate::plan::{DataType, ExprId, Func, Op, Rel, Rex, RexKind, Value};
use crate::tree::grow;

/// A column of one of an operator's inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Slot {
    pub input: usize,
    pub column: usize,
}

/// Finds an attribute among the inputs. It gives `None` for a column of an enclosing query.
pub(crate) type Locate<'a> = &'a dyn Fn(ExprId) -> Option<Slot>;

/// The inputs of one operator, and what the conditions seen so far did to them.
pub(crate) struct Scope<'a> {
    pub(super) inputs: SmallVec<[&'a Estimate; 8]>,
    pub(super) locate: Locate<'a>,
    /// Each input's rows after its own filters.
    pub(super) rows: SmallVec<[f64; 8]>,
    /// The share of the result in which each input is padded with NULLs.
    pub(super) padded: SmallVec<[f64; 8]>,
    /// Columns that a condition narrowed. A later entry hides an earlier one.
    pub(super) narrowed: Vec<(Slot, Spread)>,
    /// The power to which a share is raised if it is a mere guess.
    pub(super) bias: f64,
    /// Whether the share of some range was a guess.
    pub(super) has_guessed: bool,
}

impl<'a> Scope<'a> {
    pub fn new(inputs: impl IntoIterator<Item = &'a Estimate>, locate: Locate<'a>) -> Self {
        let inputs: SmallVec<[&Estimate; 8]> = inputs.into_iter().collect();
        let rows = inputs.iter().map(|input| input.rows).collect();
        let padded = SmallVec::from_elem(0.0, inputs.len());
        Self { inputs, locate, rows, padded, narrowed: Vec::new(), bias: 1.0, has_guessed: false }
    }

    /// Calls `visit` with each column that `rex` reads, and its input.
    pub fn each_column(&self, rex: &Rex, visit: &mut impl FnMut(&Rex, usize)) {
        match rex.kind() {
            RexKind::Column(attribute) => {
                if let Some(slot) = (self.locate)(attribute.id) {
                    visit(rex, slot.input);
                }
            }
            RexKind::Call(_, args) | RexKind::Subquery(_, args, _) => {
                grow(|| args.iter().for_each(|arg| self.each_column(arg, visit)));
                for outer in rex.subquery().map_or(&[][..], Rel::free_attributes) {
                    self.each_column(&Rex::column(outer), visit);
                }
            }
            RexKind::Literal(_) | RexKind::Param(_) => {}
        }
    }

    pub fn inputs_of(&self, rex: &Rex) -> InputSet {
        let mut inputs = 0;
        self.each_column(rex, &mut |_, input| inputs |= only(input));
        inputs
    }

    /// The inputs of the two sides of an equality, if each side has some and they share none.
    pub fn sides(&self, rex: &Rex) -> Option<(InputSet, InputSet)> {
        let RexKind::Call(Op::Eq | Op::IsNotDistinctFrom, args) = rex.kind() else { return None };
        let (left, right) = (self.inputs_of(args.first()?), self.inputs_of(args.get(1)?));
        (left != 0 && right != 0 && left & right == 0).then_some((left, right))
    }

    /// The column that `rex` is, seen through casts.
    pub(super) fn slot(&self, mut rex: &Rex) -> Option<Slot> {
        loop {
            match rex.kind() {
                RexKind::Column(attribute) => return (self.locate)(attribute.id),
                RexKind::Call(Op::Cast, args) if keeps_position(args.first()?.ty(), rex.ty()) => {
                    rex = &args[0];
                }
                _ => return None,
            }
        }
    }

    pub fn column(&self, slot: Slot) -> Spread {
        let spread = match self.narrowed.iter().rev().find(|(at, _)| *at == slot) {
            Some((_, spread)) => spread.clone(),
            // A flag lies beyond its input's columns.
            None => match self.inputs[slot.input].columns.get(slot.column) {
                Some(spread) => self.labelled(slot.input, spread),
                None => Spread::unknown(2.0),
            },
        };
        self.surviving(slot.input, spread, MAX_ROWS)
    }

    /// Appends all columns of `input`, as they are in a result of `rows`.
    pub(super) fn append_columns(&self, input: usize, rows: f64, columns: &mut Vec<Spread>) {
        let first = columns.len();
        let all = self.inputs[input].columns.iter();
        columns.extend(all.map(|spread| self.surviving(input, self.labelled(input, spread), rows)));
        for (slot, spread) in self.narrowed.iter().filter(|(slot, _)| slot.input == input) {
            columns[first + slot.column] = self.surviving(input, spread.clone(), rows);
        }
    }

    /// A copy whose source is told apart from those of the other inputs.
    fn labelled(&self, input: usize, spread: &Spread) -> Spread {
        let mut spread = spread.clone();
        if self.inputs.len() > 1 {
            spread.source.label = mixed(spread.source.label, input);
            spread.equal = if spread.equal == 0 { 0 } else { mixed(spread.equal, input) };
        }
        spread
    }

    fn surviving(&self, input: usize, mut spread: Spread, rows: f64) -> Spread {
        spread.nulls = spread.nulls.max(self.padded[input]);
        spread.within(rows.min(self.rows[input]))
    }

    /// The spread of the values of `rex`.
    pub fn spread(&self, rex: &Rex) -> Spread {
        if let Some(moment) = quoted_moment(rex) {
            return Spread::constant(Some(&moment));
        }
        match rex.kind() {
            RexKind::Literal(value) => Spread::constant(Some(value)),
            RexKind::Column(attribute) => match (self.locate)(attribute.id) {
                Some(slot) => self.column(slot),
                None => Spread::constant(None),
            },
            RexKind::Call(op, args) => grow(|| self.computed(*op, args, rex.ty())),
            RexKind::Param(_) | RexKind::Subquery(..) => Spread::constant(None),
        }
    }

    fn computed(&self, op: Op, args: &[Rex], ty: DataType) -> Spread {
        match (op, args) {
            (Op::Cast, [arg]) if keeps_position(arg.ty(), ty) => self.spread(arg),
            // What is the same in all rows is one value, most likely the first.
            (Op::Case, [_, first, ..]) | (Op::Func(Func::Least | Func::Greatest), [first, ..])
                if args.iter().all(|arg| self.inputs_of(arg) == 0 && !arg.is_volatile()) =>
            {
                self.spread(first)
            }
            (Op::Case | Op::Coalesce, [others @ .., last]) => {
                let (skip, step) = if op == Op::Case { (1, 2) } else { (0, 1) };
                let mut spread = self.spread(last);
                for result in others.iter().skip(skip).step_by(step) {
                    spread.absorb(&self.spread(result), if op == Op::Case { 0.5 } else { 0.0 });
                }
                spread
            }
            (Op::Add | Op::Subtract, [left, right]) => {
                let (left, right) = (self.spread(left), self.spread(right));
                let range = match op {
                    Op::Add => (left.low + right.low, left.high + right.high),
                    _ => (left.low - right.high, left.high - right.low),
                };
                let mut spread = combined([left, right]);
                if range.0.is_finite() && range.1.is_finite() {
                    (spread.low, spread.high) = range;
                }
                spread
            }
            (Op::Func(Func::Extract), [field, from]) => extracted(field, self.spread(from)),
            (Op::Func(Func::Substring), [text, _, length]) => {
                let length =
                    length.as_literal().and_then(Value::as_integer).unwrap_or(20).clamp(0, 20);
                capped(combined([self.spread(text)]), 6f64.powi(length as i32))
            }
            _ if op.volatility() > crate::plan::Volatility::Stable => Spread::unknown(MAX_ROWS),
            _ => {
                let spread = combined(args.iter().map(|arg| self.spread(arg)));
                if ty == DataType::Boolean { capped(spread, 2.0) } else { spread }
            }
        }
    }
}

/// About the time that a quoted string with a time zone's type stands for.
pub(super) fn quoted_moment(rex: &Rex) -> Option<Value> {
    rex.ty().is_instant().then_some(())?;
    let Value::String(text) = rex.without_plain_cast().as_literal()? else { return None };
    Value::about_instant(text)
}

/// A label made from another and a position.
pub(super) fn mixed(label: u32, position: usize) -> u32 {
    label.wrapping_mul(0x9e37_79b1).wrapping_add(position as u32 + 1)
}

/// Whether a cast leaves a value about where it was on the line of positions.
fn keeps_position(from: DataType, to: DataType) -> bool {
    from.is_string() == to.is_string()
}

/// The result of an arbitrary function of `args`.
fn combined(args: impl IntoIterator<Item = Spread>) -> Spread {
    let mut result = Spread::constant(None);
    for arg in args {
        if result.domain <= 1.0 {
            result.source = arg.source;
        } else if arg.domain > 1.0 && arg.source.label != result.source.label {
            result.source.label ^= arg.source.label.rotate_left(16);
            result.source.rows = (result.source.rows * arg.source.rows).min(MAX_ROWS);
            result.source.domain = (result.source.domain * arg.source.domain).min(MAX_ROWS);
        }
        result.distinct = (result.distinct * arg.distinct).min(result.source.rows);
        result.domain = (result.domain * arg.domain).min(result.source.domain);
        result.guessed |= arg.guessed;
        result.nulls = result.nulls.max(arg.nulls);
    }
    result
}

fn capped(spread: Spread, most: f64) -> Spread {
    Spread { distinct: spread.distinct.min(most), domain: spread.domain.min(most), ..spread }
}

fn extracted(field: &Rex, from: Spread) -> Spread {
    let year = |days: f64| (1970.0 + days / 365.2425).floor();
    let Some(Value::String(field)) = field.as_literal() else { return combined([from]) };
    let (low, high) = match &**field {
        "year" if from.has_range() => (year(from.low), year(from.high)),
        "year" => return capped(combined([from]), 20.0),
        "quarter" => (1.0, 4.0),
        "month" => (1.0, 12.0),
        "week" => (1.0, 53.0),
        "day" => (1.0, 31.0),
        "dow" => (0.0, 6.0),
        "hour" => (0.0, 23.0),
        "minute" => (0.0, 59.0),
        _ => return combined([from]),
    };
    Spread { low, high, guessed: false, ..capped(combined([from]), high - low + 1.0) }
}
