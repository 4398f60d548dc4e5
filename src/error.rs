//! The one error type. Every error that stems from a user's text says where.

use crate::tree::Origin;

/// The result of any fallible isoplan call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why some input was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text does not parse.
    #[error("syntax error: {0}")]
    Syntax(String, Origin),
    /// A name is unknown or ambiguous.
    #[error("{0}")]
    Name(String, Origin),
    /// An operator does not apply to the types of its operands.
    #[error("type error: {0}")]
    Type(String, Origin),
    /// The input may be valid, but isoplan or the target format cannot express it exactly.
    #[error("unsupported: {0}")]
    Unsupported(String, Origin),
    /// The input is well formed but breaks a rule of its format.
    #[error("{0}")]
    Invalid(String, Origin),
    /// The input exceeds a stated limit on size or nesting.
    #[error("too large: {0}")]
    Limit(String, Origin),
}

impl Error {
    /// The place in the input that the error is about.
    pub fn origin(&self) -> Origin {
        match self {
            Self::Syntax(_, origin)
            | Self::Name(_, origin)
            | Self::Type(_, origin)
            | Self::Unsupported(_, origin)
            | Self::Invalid(_, origin)
            | Self::Limit(_, origin) => *origin,
        }
    }
}
