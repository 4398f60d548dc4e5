//! Limits on work, which is counted in steps of about 20 ns, and on time.

use std::time::Instant;

use super::{Eval, EvalError};
use crate::plan::{Func, Op, Value};

/// The steps between two looks at the clock.
const CLOCK_STEPS: u64 = 4096;

/// The work done and allowed. Without a deadline, it runs out at the same step on every machine.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Budget {
    spent: u64,
    limit: u64,
    deadline: Option<Instant>,
}

impl Budget {
    pub const fn new(limit: u64, deadline: Option<Instant>) -> Self {
        Self { spent: 0, limit, deadline }
    }

    /// A fresh budget with the same deadline.
    pub fn renewed(&self, limit: u64) -> Self {
        Self::new(if self.is_late() { 0 } else { limit }, self.deadline)
    }

    pub fn spent(&self) -> usize {
        self.spent.min(self.limit) as usize
    }

    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.spent)
    }

    pub fn is_exhausted(&self) -> bool {
        self.left() == 0 || self.is_late()
    }

    /// Counts work that is done whether or not it is allowed.
    pub fn charge(&mut self, work: usize) {
        let before = self.spent;
        self.spent = before.saturating_add(work as u64);
        if before / CLOCK_STEPS != self.spent / CLOCK_STEPS && self.is_late() {
            self.limit = self.limit.min(before);
        }
    }

    /// Counts work, and fails if it is not allowed.
    pub fn spend(&mut self, work: usize) -> Eval<()> {
        self.charge(work);
        if self.spent > self.limit { Err(EvalError::Budget) } else { Ok(()) }
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

/// The further steps that it takes to compare or add a value because of its size.
pub(super) fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() / 256,
        Value::Exact(exact) if *exact.0.denom() > 1 << 20 => 16,
        _ => 0,
    }
}

/// The further steps that a call may take because of its operands' sizes. They are to be spent
/// beforehand, since nothing stops a call midway.
pub(crate) fn surcharge(op: Op, args: &[Value]) -> usize {
    match (op, args) {
        // These may read their second operand once for each character of the first.
        (
            Op::Like | Op::Func(Func::ILike | Func::Trim | Func::LTrim | Func::RTrim),
            [Value::String(text), Value::String(pattern), ..],
        ) => (text.len() / 32).saturating_mul(pattern.len()) + pattern.len() / 32,
        (Op::Func(_) | Op::User(_) | Op::Cast, _) => 8 * args.iter().map(weight).sum::<usize>(),
        _ => args.iter().map(weight).sum(),
    }
}
