//! Chooses cells so that goals hold, by repairing one unmet goal at a time.
//!
//! It is a heuristic and may fail: every database is judged by running the queries on it.

use super::world::{Goal, Term, TermCall, World};
use crate::eval::text::{LikePart, like_parts};
use crate::eval::{from_truth, temporal, unbounded};
use crate::plan::{DataType, Func, Op, Value};
use crate::refute::sample::{self, Draw, LONGEST, filler};
use crate::tree::grow;

const PASSES: usize = 12;

/// The operator of isoplan's that an engine's own resembles, or else the operator itself.
fn likeness(op: Op) -> Op {
    let Op::User(function) = op else { return op };
    let name = &*function.name.as_str().to_ascii_lowercase();
    let found = match name.strip_prefix("{} ").and_then(|rest| rest.split(' ').next()) {
        Some("like" | "ilike") => Some(Op::Like),
        Some(symbol) if name.ends_with(&format!("{symbol} {{}}")) => Op::from_name(symbol),
        _ if name == "substr" || name == "substring" => Some(Op::Func(Func::Substring)),
        _ if name == "concat" => Some(Op::Func(Func::Concat)),
        _ => Func::spelled(name).map(Op::Func),
    };
    found.unwrap_or(op)
}

impl World<'_> {
    pub(super) fn solve(&mut self) {
        let (mut wishes, mut goals) =
            (std::mem::take(&mut self.wishes), std::mem::take(&mut self.goals));
        self.rng.shuffle(&mut wishes);
        self.rng.shuffle(&mut goals);
        // A repair leaves a value at the edge of its range, where `<` and `<=` part.
        let to_edge = self.rng.one_of(&[0.0, 0.3, 0.9]);
        for goal in wishes.iter().chain(&goals) {
            if self.budget.is_exhausted() {
                return;
            }
            if self.chance(to_edge) || !self.meets(goal) {
                self.repair(&goal.term, goal.wanted);
            }
        }
        for _ in 0..PASSES {
            let mut changed = self.separate_keys();
            for goal in &goals {
                if !self.budget.is_exhausted() && !self.meets(goal) {
                    self.repair(&goal.term, goal.wanted);
                    changed = true;
                }
            }
            if !changed {
                break;
            }
        }
    }

    fn meets(&mut self, goal: &Goal) -> bool {
        self.value(&goal.term) == from_truth(goal.wanted)
    }

    fn pick<'t>(&mut self, terms: &'t [Term]) -> Option<&'t Term> {
        let open: smallvec::SmallVec<[&Term; 4]> =
            terms.iter().filter(|term| !term.is_constant()).collect();
        self.rng.choice(open)
    }

    /// Some cell that the term reads.
    fn some_cell(&mut self, mut term: &Term) -> Option<usize> {
        loop {
            match term {
                Term::Cell(cell) => return Some(*cell),
                Term::Constant(_) => return None,
                Term::Call(call) => term = self.pick(&call.args)?,
            }
        }
    }

    fn shake(&mut self, term: &Term) {
        match self.some_cell(term) {
            Some(cell) if self.rng.bool() => self.nudge(cell),
            Some(cell) => self.reroll(cell, 8),
            None => {}
        }
    }

    /// The term's value, after some attempts to make it other than NULL.
    pub(super) fn known(&mut self, term: &Term) -> Option<Value> {
        for _ in 0..4 {
            match self.value(term) {
                Value::Null if term.is_constant() => break,
                Value::Null => self.shake(term),
                value => return Some(value),
            }
        }
        None
    }

    fn repair(&mut self, term: &Term, wanted: Option<bool>) {
        if self.budget.spend(4).is_err() {
            return;
        }
        let (Term::Call(call), Some(wanted)) = (term, wanted) else {
            return self.assign(term, &from_truth(wanted));
        };
        grow(|| match (likeness(call.op), &call.args[..]) {
            (Op::Not, [inner]) => self.repair(inner, Some(!wanted)),
            (Op::IsTrue, [inner]) => self.repair(inner, Some(wanted)),
            (Op::And | Op::Or, operands) if wanted == (call.op == Op::And) => {
                for operand in operands {
                    if self.value(operand) != Value::Boolean(wanted) {
                        self.repair(operand, Some(wanted));
                    }
                }
            }
            (Op::And | Op::Or, operands) => {
                if let Some(operand) = self.pick(operands) {
                    self.repair(operand, Some(wanted));
                }
            }
            (Op::IsNull | Op::IsNotNull, [inner]) if wanted == (call.op == Op::IsNull) => {
                self.assign(inner, &Value::Null);
            }
            (Op::IsNull | Op::IsNotNull, [inner]) => _ = self.known(inner),
            (Op::In, [value, list @ ..]) => {
                if let Some(item) = self.rng.choice(list) {
                    self.relate(Op::Eq, wanted, value, item);
                }
            }
            (Op::IsNotDistinctFrom, [left, right]) if self.chance(0.3) => {
                self.assign(left, &Value::Null);
                if wanted {
                    self.assign(right, &Value::Null);
                }
            }
            (Op::IsNotDistinctFrom, [left, right]) => self.relate(Op::Eq, wanted, left, right),
            (op, [left, right]) if op.is_comparison() => self.relate(op, wanted, left, right),
            (Op::Func(Func::Precedes), [left, right]) => self.relate(Op::Lt, wanted, left, right),
            (Op::Like | Op::Func(Func::ILike), [text, pattern, escape @ ..]) => {
                let none = Term::Constant(Value::String("".into()));
                if self
                    .match_pattern(text, pattern, escape.first().unwrap_or(&none), wanted)
                    .is_none()
                {
                    self.shake(term);
                }
            }
            (Op::Func(Func::StartsWith), [text, prefix]) => {
                self.relate(Op::Eq, wanted, text, prefix)
            }
            _ => self.assign(term, &Value::Boolean(wanted)),
        });
    }

    /// Changes one side so that `left op right` has the wanted truth.
    fn relate(&mut self, op: Op, wanted: bool, left: &Term, right: &Term) {
        let swap = left.is_constant() || (!right.is_constant() && self.rng.bool());
        let (changed, fixed) = if swap { (right, left) } else { (left, right) };
        let Some(bound) = self.known(fixed) else { return };
        let may_equal = matches!(op, Op::Eq | Op::LtEq | Op::GtEq) == wanted;
        let up = match op {
            Op::Eq | Op::NotEq if may_equal => return self.assign(changed, &bound),
            Op::Eq | Op::NotEq => self.rng.bool(),
            _ if may_equal && self.rng.bool() => return self.assign(changed, &bound),
            _ => (matches!(op, Op::Gt | Op::GtEq) == wanted) != swap,
        };
        match sample::beside(&bound, self.type_of(changed), up, self.rng) {
            Some(value) => self.assign(changed, &value),
            None => self.shake(fixed),
        }
    }

    fn match_pattern(
        &mut self,
        text: &Term,
        pattern: &Term,
        escape: &Term,
        wanted: bool,
    ) -> Option<()> {
        let (Value::String(pattern), Value::String(escape)) =
            (self.known(pattern)?, self.known(escape)?)
        else {
            return None;
        };
        let parts = like_parts(&pattern, &escape).ok()?;
        // Another pattern may already have shaped the text, so one `%` may take all of it.
        let old = match (text, self.value(text)) {
            (Term::Cell(cell), _) if !self.cell(*cell).pinned => None,
            (_, Value::String(old)) if old.len() < 60 && wanted => Some(old),
            _ => None,
        };
        let gaps = parts.iter().filter(|part| **part == LikePart::Any).count();
        let (kept, mut gap) = (self.rng.usize(..=gaps), 0);
        let spoiled = (!wanted).then(|| self.rng.usize(..parts.len().max(1)));
        let mut result = String::new();
        for (at, part) in parts.iter().enumerate() {
            match (part, &old) {
                _ if spoiled == Some(at) => result.push_str(self.rng.one_of(&["", "q"])),
                (LikePart::Any, Some(old)) if gap == kept => result.push_str(old),
                (LikePart::Any, _) => result.push_str(self.rng.one_of(&["", "", "", "a", "z"])),
                (LikePart::One, _) => result.push('b'),
                (LikePart::Char(own), _) => result.push(*own),
            }
            gap += usize::from(*part == LikePart::Any);
        }
        if self.chance(0.1) {
            result = self.rng.one_of(&[str::to_uppercase, str::to_lowercase])(&result);
        }
        self.assign(text, &Value::String(result.into()));
        Some(())
    }

    /// Changes cells so that the term has the value, or comes near it.
    fn assign(&mut self, term: &Term, value: &Value) {
        self.budget.charge(2);
        match term {
            Term::Cell(cell) => self.set(*cell, value),
            Term::Constant(_) => {}
            Term::Call(call) => {
                if grow(|| self.invert(call, value)).is_none() {
                    self.shake(term);
                }
            }
        }
    }

    fn invert(&mut self, call: &TermCall, value: &Value) -> Option<()> {
        let text = |text: String| Value::String(text.into());
        let op = likeness(call.op);
        let (target, value) = match (op, &call.args[..], value) {
            (Op::Case, args, _) => {
                let chosen = self.rng.usize(..=args.len() / 2) * 2;
                for (at, condition) in
                    args[..args.len() - 1].iter().enumerate().step_by(2).take(chosen / 2 + 1)
                {
                    if (self.value(condition) == Value::Boolean(true)) != (at == chosen) {
                        self.repair(condition, Some(at == chosen));
                    }
                }
                (args.get(chosen + 1).or(args.last())?, value.clone())
            }
            (Op::Coalesce, [first, second, ..], _) if self.chance(0.3) || value.is_null() => {
                self.assign(first, &Value::Null);
                (second, value.clone())
            }
            (Op::Coalesce, args, _) => (args.iter().find(|arg| !arg.is_constant())?, value.clone()),
            (_, args, Value::Null) => (self.pick(args)?, Value::Null),
            (
                Op::Add
                | Op::Subtract
                | Op::Multiply
                | Op::Divide
                | Op::IntDivide
                | Op::Func(Func::FloatDivide),
                [left, right],
                _,
            ) => {
                let first = right.is_constant() || (!left.is_constant() && self.rng.bool());
                let other = self.known(if first { right } else { left })?;
                let solved = match (op, first) {
                    (Op::Add, _) => unbounded(Op::Subtract, value, &other),
                    (Op::Subtract, true) => unbounded(Op::Add, value, &other),
                    (Op::Subtract, false) => unbounded(Op::Subtract, &other, value),
                    (Op::Multiply, _) => unbounded(Op::Divide, value, &other),
                    (_, true) if other.as_integer() == Some(0) => return None,
                    (_, true) => unbounded(Op::Multiply, value, &other),
                    (_, false) => unbounded(Op::Divide, &other, value),
                };
                (if first { left } else { right }, solved.ok()?)
            }
            (Op::Negate, [inner], _) => {
                (inner, unbounded(Op::Multiply, value, &Value::integer(-1)).ok()?)
            }
            (Op::Func(Func::Upper | Func::UnicodeUpper), [inner], Value::String(wanted))
                if self.rng.bool() =>
            {
                (inner, text(wanted.to_lowercase()))
            }
            (Op::Func(Func::Lower | Func::UnicodeLower), [inner], Value::String(wanted))
                if self.rng.bool() =>
            {
                (inner, text(wanted.to_uppercase()))
            }
            (Op::Func(Func::Length), [inner], _) => {
                (inner, text(filler(value.as_integer()?.clamp(0, LONGEST))))
            }
            (Op::Func(Func::Substring), [inner, start, ..], Value::String(wanted)) => {
                let before = filler(self.known(start)?.as_integer()?.clamp(1, LONGEST) - 1);
                (inner, text(format!("{before}{wanted}{}", self.rng.one_of(&["", "", "z"]))))
            }
            (Op::Func(Func::Position), [inner, sought], _) if value.as_integer() > Some(0) => {
                let Value::String(sought) = self.known(sought)? else { return None };
                let before = "~".repeat(value.as_integer()?.min(LONGEST) as usize - 1);
                (inner, text(format!("{before}{sought}")))
            }
            (Op::Func(Func::Concat), args, Value::String(wanted)) => {
                let (target, mut rest) = (self.pick(args)?, wanted.to_string());
                for arg in args.iter().filter(|arg| !std::ptr::eq(*arg, target)) {
                    self.assign(arg, &text(String::new()));
                    if let Value::String(part) = self.value(arg) {
                        rest = rest.replacen(&*part, "", 1);
                    }
                }
                (target, text(rest))
            }
            (Op::Func(Func::Extract), [Term::Constant(Value::String(field)), inner], _) => {
                let current = self.known(inner)?;
                let gap = value
                    .as_integer()?
                    .checked_sub(temporal::extract(field, &current).ok()?.to_integer() as i64)?;
                let step = match &**field {
                    "quarter" => "3 months".to_owned(),
                    "dow" | "isodow" | "doy" => "1 day".to_owned(),
                    unit => format!("1 {unit}"),
                };
                let step = Value::parse(&step, DataType::Interval)?;
                let shift = unbounded(Op::Multiply, &step, &Value::integer(gap)).ok()?;
                (inner, unbounded(Op::Add, &current, &shift).ok()?)
            }
            (Op::User(function), ..) if function.model.0.is_some() && self.chance(0.9) => {
                match self.guess(call, value) {
                    Some(found) => found,
                    None => (self.pick(&call.args)?, value.clone()),
                }
            }
            (_, args, _) => {
                let target = self.pick(args)?;
                self.assign(target, value);
                // Such a function maps a range to one value, so try the rest of the range too.
                return (!self.chance(0.15)).then_some(());
            }
        };
        self.assign(target, &value);
        Some(())
    }
}
