//! The reference interpreter: what a plan means, stated as simply as small tables allow.
//!
//! Nothing here guesses. Where engines could differ, a value is [`EvalError::Unsupported`], and a
//! result says what it rests on in its [`Doubts`].

mod aggregate;
mod budget;
mod cast;
mod choices;
mod compile;
mod database;
mod function;
pub(crate) mod json;
mod lenient;
mod machine;
pub(crate) mod number;
mod operators;
mod physical;
mod plain;
mod program;
mod rows;
mod scalar;
pub(crate) mod temporal;
#[cfg(test)]
mod tests;
pub(crate) mod text;
pub(crate) mod typed;
pub(crate) mod uncomputed;
mod window;

use std::sync::Arc;
use std::time::Instant;

pub(crate) use aggregate::unbounded;
pub(crate) use budget::{Budget, surcharge};
pub(crate) use cast::cast;
pub(crate) use database::{Database, Layout, TableLayout, as_referenced};
pub(crate) use operators::order;
pub(crate) use plain::nth;
pub(crate) use rows::{Doubts, Rows, alike};
pub(crate) use scalar::{apply, compute, from_truth};

use self::choices::Choices;
use self::machine::{Machine, Scope};
use self::number::Precision;
use crate::plan::{Rel, Table, Value, pattern};
use crate::tree::TreeNode;

/// Why there is no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum EvalError {
    /// Every engine raises an error: division by zero, overflow, a failed cast.
    #[error("{0}")]
    Failed(&'static str),
    /// Engines could differ, or the value cannot be represented.
    #[error("cannot evaluate {0}")]
    Unsupported(&'static str),
    /// The plan breaks an invariant of [`crate::plan`].
    #[error("the plan has {0}")]
    Malformed(&'static str),
    /// The run would take more work or time than it was given.
    #[error("too much work")]
    Budget,
}

pub(crate) type Eval<T> = Result<T, EvalError>;

pub(crate) type Row = Vec<Value>;

const OVERFLOW: EvalError = EvalError::Failed("overflow");
const DIVISION_BY_ZERO: EvalError = EvalError::Failed("division by zero");
const SEVERAL_ROWS: EvalError = EvalError::Failed("several rows where one was expected");
const OPERANDS: EvalError = EvalError::Unsupported("an operator on operands of these types");

const UNSURE: EvalError = EvalError::Unsupported("a value that is not known");

/// What becomes of a call whose meaning is not known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Unknowns {
    /// It gets an arbitrary one, on which a wrong rewrite shows.
    #[default]
    Guessed,
    /// Its value is [`Value::Uncomputed`], and may decide nothing.
    Left,
}

/// The result of `plan` on `database`.
pub(crate) fn run(plan: &Rel, database: &Database) -> Eval<Rows> {
    Program::new(plan, None)?.run(database, Budget::new(1_000_000, None)).result
}

/// A plan that is ready to run on many databases.
pub(crate) struct Program {
    root: program::Node,
    caches: usize,
    unknowns: Unknowns,
    precision: Precision,
    /// Whether it has an undeclared call, which may decide how many rows there are even if nothing
    /// reads its value.
    opaque: bool,
    /// The plan and its number of partitions, if it is to run as a physical plan.
    pub physical: Option<(Rel, usize)>,
    /// Each scan's table, and the columns that it reads.
    pub scans: Vec<(Arc<Table>, Vec<usize>)>,
}

/// The outcome of one run.
pub(crate) struct Run {
    pub result: Eval<Rows>,
    /// The work that it took.
    pub work: usize,
    /// How many of the plan's operators gave a row.
    pub reach: usize,
}

impl Program {
    pub fn new(plan: &Rel, deadline: Option<Instant>) -> Eval<Self> {
        Self::with(Unknowns::Guessed, plan, deadline)
    }

    pub fn with(unknowns: Unknowns, plan: &Rel, deadline: Option<Instant>) -> Eval<Self> {
        let mut compiler = compile::Compiler::new(unknowns, deadline);
        let root = compiler.all_columns(&plan.to_logical().with_explicit_orders(false))?;
        let is_single = compiler.has_reals || unknowns == Unknowns::Guessed;
        Ok(Self {
            root,
            physical: None,
            caches: compiler.caches,
            unknowns,
            precision: if is_single { Precision::Single } else { Precision::Double },
            opaque: plan.tree_pattern_bits().contains(pattern::UNDECLARED),
            scans: compiler.scans,
        })
    }

    /// One of the results that the plan allows.
    pub fn run(&self, database: &Database, budget: Budget) -> Run {
        match &self.physical {
            Some((plan, partitions)) => physical::run(plan, *partitions, database, budget),
            None => self.run_with(&mut None, database, budget),
        }
    }

    /// The result under each way of breaking ties. They all draw on one budget.
    pub fn outcomes(
        &self,
        database: &Database,
        budget: &mut Budget,
    ) -> impl Iterator<Item = Eval<Rows>> {
        let mut choices = Some(Choices::default());
        std::iter::from_fn(move || {
            choices.as_ref()?;
            let run = self.run_with(&mut choices, database, budget.renewed(budget.left()));
            budget.charge(run.work);
            choices.take_if(|choices| !choices.advance());
            Some(run.result)
        })
    }

    fn run_with(&self, choices: &mut Option<Choices>, database: &Database, budget: Budget) -> Run {
        let mut machine = Machine::new(self.unknowns, database, self.caches, budget);
        (machine.precision, machine.choices) = (self.precision, choices.take());
        machine.doubts.opaque = self.opaque;
        let result = machine.batch(&self.root, &Scope::ROOT).map(|batch| Rows {
            rows: batch.rows,
            ranks: batch.ranks,
            doubts: Doubts { choice: batch.arbitrary, ..machine.doubts },
        });
        // An error that follows an arbitrary choice is no more certain than rows would be.
        let result = match result {
            Err(EvalError::Failed(_)) if !machine.doubts.are_settled() => {
                Err(EvalError::Unsupported("past a tie"))
            }
            result => result,
        };
        *choices = machine.choices;
        Run { result, work: machine.budget.spent(), reach: machine.reached.len() }
    }
}
