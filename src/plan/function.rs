//! The table of built-in scalar functions. Each has one meaning, PostgreSQL's unless it says
//! otherwise; the binder expresses a dialect's other meanings with these or with entries of their own.

use super::Symbol;

/// How a result's being NULL follows from the operands'.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum NullBehavior {
    /// NULL if and only if an operand is.
    ExactlyIfAny,
    /// NULL if an operand is, and perhaps otherwise.
    IfAny,
    /// NULL only if an operand is, but not always then.
    OnlyIfAny,
    /// Never NULL.
    Never,
    /// Nothing is known.
    Unknown,
}

/// Whether a function's result depends on its operands alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Volatility {
    /// It does.
    Immutable,
    /// It does within one statement, like `current_date`: never folded to a constant.
    Stable,
    /// The function was not declared, so it may be anything.
    Undeclared,
    /// Every call may differ, like `random()`.
    Volatile,
}

/// A function known only by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct UserFunction {
    /// Its name.
    pub name: Symbol,
    /// What its declaration says.
    pub volatility: Volatility,
}

impl UserFunction {
    /// A function with this name and volatility.
    pub fn new(name: &str, volatility: Volatility) -> Self {
        Self { name: Symbol::new(name), volatility }
    }
}

macro_rules! functions {
    ($($variant:ident $name:literal $nulls:ident $volatility:ident $fails:literal $doc:literal;)*) => {
        /// A built-in scalar function.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Func { $(#[doc = $doc] $variant,)* }

        impl Func {
            /// Every built-in function.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The function's name in rule files and plans.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// When the result is NULL.
            pub fn null_behavior(self) -> NullBehavior {
                match self { $(Self::$variant => NullBehavior::$nulls,)* }
            }

            /// Whether two calls with the same operands agree.
            pub fn volatility(self) -> Volatility {
                match self { $(Self::$variant => Volatility::$volatility,)* }
            }

            /// Whether some operands raise an error, overflow aside.
            pub fn can_fail(self) -> bool {
                match self { $(Self::$variant => $fails,)* }
            }
        }
    };
}

functions! {
    Concat "||" ExactlyIfAny Immutable false "Joins any number of strings; NULL if one is.";
    Upper "upper" ExactlyIfAny Immutable false "Upper case.";
    Lower "lower" ExactlyIfAny Immutable false "Lower case.";
    Length "length" ExactlyIfAny Immutable false "The number of characters.";
    Substring "substring" ExactlyIfAny Immutable true "Text, start from 1 and an optional length, which must not be negative.";
    Trim "trim" ExactlyIfAny Immutable false "Text, and the characters to strip from both ends.";
    LTrim "ltrim" ExactlyIfAny Immutable false "Text, and the characters to strip from its start.";
    RTrim "rtrim" ExactlyIfAny Immutable false "Text, and the characters to strip from its end.";
    Replace "replace" ExactlyIfAny Immutable false "Text, what to find and what to put in its place.";
    Position "strpos" ExactlyIfAny Immutable false "Text and what to find: its position from 1, or 0.";
    Abs "abs" ExactlyIfAny Immutable false "The absolute value.";
    Sign "sign" ExactlyIfAny Immutable false "-1, 0 or 1.";
    Floor "floor" ExactlyIfAny Immutable false "Rounds down.";
    Ceil "ceil" ExactlyIfAny Immutable false "Rounds up.";
    Round "round" ExactlyIfAny Immutable false "A number and optional digits; halves go away from zero.";
    Trunc "trunc" ExactlyIfAny Immutable false "A number and optional digits; rounds toward zero.";
    Power "power" ExactlyIfAny Immutable true "Base and exponent.";
    Sqrt "sqrt" ExactlyIfAny Immutable true "The square root.";
    Exp "exp" ExactlyIfAny Immutable false "The exponential.";
    Ln "ln" ExactlyIfAny Immutable true "The natural logarithm.";
    Greatest "greatest" OnlyIfAny Immutable false "The greatest operand that is not NULL.";
    Least "least" OnlyIfAny Immutable false "The least operand that is not NULL.";
    Extract "extract" ExactlyIfAny Immutable false "A field's lower-case name, as a literal, and a date or time.";
    DateTrunc "date_trunc" ExactlyIfAny Immutable false "A unit's lower-case name, as a literal, and a timestamp.";
    CurrentDate "current_date" Never Stable false "Today.";
    CurrentTimestamp "current_timestamp" Never Stable false "The statement's time.";
    Row "row" Unknown Immutable false "A row value.";
    Random "random" Never Volatile false "A float from 0 up to 1.";
}
