//! The reference interpreter: what a plan means, stated as simply as small tables allow.
//!
//! Nothing here guesses. Where engines could differ, the answer is [`EvalError::Unsupported`].

mod cast;
mod function;
mod number;
mod scalar;
mod temporal;
mod text;

pub(crate) use scalar::{apply, compare};

/// Why there is no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum EvalError {
    /// Every engine raises an error: division by zero, overflow, a failed cast.
    #[error("{0}")]
    Failed(&'static str),
    /// Engines could differ, or the value cannot be represented.
    #[error("cannot evaluate {0}")]
    Unsupported(&'static str),
}

type Eval<T> = Result<T, EvalError>;

const OVERFLOW: EvalError = EvalError::Failed("overflow");
const DIVISION_BY_ZERO: EvalError = EvalError::Failed("division by zero");
const OPERANDS: EvalError = EvalError::Unsupported("an operator on operands of these types");
