//! Scalar operators, free of any dialect.
//!
//! Exact numbers of different types may meet in a comparison, in arithmetic, in CASE and in a set
//! operation without a cast, and so may strings of different lengths: the call's own type is that
//! of its result. Every other coercion is an explicit [`Op::Cast`].

use super::{Func, NullBehavior, UserFunction, Volatility};

/// What a call computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Op {
    /// Conjunction of any number of operands.
    And,
    /// Disjunction of any number of operands.
    Or,
    /// Negation.
    Not,
    /// `=`
    Eq,
    /// `<>`
    NotEq,
    /// `<`
    Lt,
    /// `<=`
    LtEq,
    /// `>`
    Gt,
    /// `>=`
    GtEq,
    /// Equality under which NULL equals NULL.
    IsNotDistinctFrom,
    /// `IS NULL`
    IsNull,
    /// `IS NOT NULL`
    IsNotNull,
    /// `IS TRUE`. The other truth tests are this with [`Op::Not`].
    IsTrue,
    /// The first operand `IN` the list of the others.
    In,
    /// Conditions and results in turn, then the ELSE result, which is always present.
    Case,
    /// The first operand that is not NULL.
    Coalesce,
    /// NULL if the two operands are equal, else the first.
    NullIf,
    /// `+`, also of dates and intervals.
    Add,
    /// `-`, also of dates and intervals.
    Subtract,
    /// `*`
    Multiply,
    /// Unary `-`.
    Negate,
    /// Division without truncation: exact on exact numbers. It fails on a zero divisor.
    Divide,
    /// Division of integers that truncates toward zero. It fails on a zero divisor.
    IntDivide,
    /// The remainder, with the dividend's sign. It fails on a zero divisor.
    Modulo,
    /// Conversion to the call's type, by PostgreSQL's rules. It fails if the value does not convert.
    Cast,
    /// Text, pattern and escape character (an empty string for none). Case matters.
    Like,
    /// A function from the built-in table.
    Func(Func),
    /// A function that isoplan knows only by name.
    User(UserFunction),
}

impl Op {
    /// The operator's name in rule files and plans.
    pub fn name(self) -> &'static str {
        match self {
            Self::And => "and",
            Self::Or => "or",
            Self::Not => "not",
            Self::Eq => "=",
            Self::NotEq => "<>",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
            Self::IsNotDistinctFrom => "<=>",
            Self::IsNull => "is-null",
            Self::IsNotNull => "is-not-null",
            Self::IsTrue => "is-true",
            Self::In => "in",
            Self::Case => "case",
            Self::Coalesce => "coalesce",
            Self::NullIf => "nullif",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Negate => "negate",
            Self::Divide => "/",
            Self::IntDivide => "div",
            Self::Modulo => "%",
            Self::Cast => "cast",
            Self::Like => "like",
            Self::Func(func) => func.name(),
            Self::User(function) => function.name.as_str(),
        }
    }

    /// The built-in operator or function with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        use Op::*;
        [
            And,
            Or,
            Not,
            Eq,
            NotEq,
            Lt,
            LtEq,
            Gt,
            GtEq,
            IsNotDistinctFrom,
            IsNull,
            IsNotNull,
            IsTrue,
            In,
            Case,
            Coalesce,
            NullIf,
            Add,
            Subtract,
            Multiply,
            Negate,
            Divide,
            IntDivide,
            Modulo,
            Cast,
            Like,
        ]
        .into_iter()
        .chain(super::Func::ALL.iter().copied().map(Func))
        .find(|op| op.name() == name)
    }

    /// Whether this is one of the six comparisons.
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::NotEq | Self::Lt | Self::LtEq | Self::Gt | Self::GtEq)
    }

    /// The comparison that is false where this one is true. Any other operator stays as it is.
    pub(crate) fn opposite(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
            other => other,
        }
    }

    /// The comparison that holds with its operands exchanged.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
            other => other,
        }
    }

    /// When the result is NULL.
    pub fn null_behavior(self) -> NullBehavior {
        match self {
            Self::IsNotDistinctFrom | Self::IsNull | Self::IsNotNull | Self::IsTrue => {
                NullBehavior::Never
            }
            Self::And | Self::Or | Self::In | Self::Case | Self::Coalesce => {
                NullBehavior::OnlyIfAny
            }
            Self::User(function) => match function.model.0.map(|model| model.nulls) {
                Some(nulls) if nulls != NullBehavior::Unknown => nulls,
                _ if function.strict => NullBehavior::IfAny,
                _ => NullBehavior::Unknown,
            },
            Self::NullIf => NullBehavior::Unknown,
            Self::Func(func) => func.null_behavior(),
            _ => NullBehavior::ExactlyIfAny,
        }
    }

    /// Whether two calls with the same operands agree.
    pub fn volatility(self) -> Volatility {
        match self {
            Self::Func(func) => func.volatility(),
            Self::User(function) => function.volatility,
            _ => Volatility::Immutable,
        }
    }
}
