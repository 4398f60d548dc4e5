//! The [`TreePattern`]s of plans and row expressions.
//!
//! An operator's [`tree_pattern_bits`](crate::tree::TreeNode::tree_pattern_bits) cover its inputs,
//! its expressions and their subqueries.

use super::{AggFunc, JoinKind, Op, RelKind, RexKind, SubqueryKind, Value, Volatility, WindowFunc};
use crate::tree::{PatternBits, TreePattern};

macro_rules! patterns {
    ($($name:ident $doc:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Number { $($name,)* }
        $(#[doc = $doc] pub const $name: TreePattern = TreePattern::new(Number::$name as u8);)*
    };
}

patterns! {
    SCAN "A scan."
    PUSHED_SCAN "A scan with a filter, projection or limit pushed into it."
    VALUES "Constant rows."
    FILTER "A filter."
    PROJECT "A projection."
    JOIN "A join of any kind, lateral or not."
    INNER_JOIN "An inner join."
    OUTER_JOIN "A left, right or full join."
    SEMI_OR_ANTI_JOIN "A semi or anti join."
    CORRELATE "A lateral join."
    AGGREGATE "An aggregate."
    WINDOW "A window operator."
    SORT "A sort with keys."
    LIMIT "A sort with an offset or a fetch."
    SET_OP "A union, intersection or difference."
    CTE "The definition of a common table expression, recursive or not, or a reference to one."
    TABLE_FUNCTION "A table function."
    EXCHANGE "An exchange."
    PHYSICAL "An operator with an algorithm or declared traits."
    HINT "An operator with hints."
    LITERAL "A constant."
    NULL_LITERAL "The constant NULL."
    BOOLEAN_LITERAL "TRUE or FALSE."
    COLUMN "A reference to a column."
    PARAM "A query parameter."
    AND "A conjunction."
    OR "A disjunction."
    NOT "A negation."
    COMPARISON "One of the six comparisons, or IS NOT DISTINCT FROM."
    NULL_CHECK "IS NULL or IS NOT NULL."
    IN_LIST "IN with a list."
    CONDITIONAL "CASE, COALESCE or NULLIF."
    ARITHMETIC "An arithmetic operator."
    CAST "A cast."
    LIKE "LIKE."
    FUNCTION "A call of a built-in or user's function."
    SUBQUERY "A subquery of any kind."
    SCALAR_SUBQUERY "A scalar subquery."
    VOLATILE "A call of a function that is declared volatile, or an operator that is not deterministic."
    UNDECLARED "A call of a function that was not declared."
    EXTENSION "An engine's own operator."
}

fn of_volatility(volatility: Volatility) -> PatternBits {
    match volatility {
        Volatility::Volatile => VOLATILE.into(),
        Volatility::Undeclared => UNDECLARED.into(),
        Volatility::Immutable | Volatility::Stable => PatternBits::NONE,
    }
}

fn of_aggregate(func: AggFunc) -> PatternBits {
    match func {
        AggFunc::User(function) => of_volatility(function.volatility),
        _ => PatternBits::NONE,
    }
}

pub(super) fn when(holds: bool, pattern: TreePattern) -> PatternBits {
    if holds { pattern.into() } else { PatternBits::NONE }
}

pub(super) fn of_operator(kind: &RelKind) -> PatternBits {
    match kind {
        RelKind::Scan(scan) => SCAN | when(!scan.pushed.is_empty(), PUSHED_SCAN),
        RelKind::Values(_) => VALUES.into(),
        RelKind::Filter(_) => FILTER.into(),
        RelKind::Project(_) => PROJECT.into(),
        RelKind::Join(join) | RelKind::Correlate(join) => {
            let family = match join.kind {
                JoinKind::Inner => INNER_JOIN,
                JoinKind::Left | JoinKind::Right | JoinKind::Full => OUTER_JOIN,
                JoinKind::Semi | JoinKind::Anti => SEMI_OR_ANTI_JOIN,
            };
            JOIN | family | when(matches!(kind, RelKind::Correlate(_)), CORRELATE)
        }
        RelKind::Aggregate(aggregate) => {
            let calls = aggregate.calls.iter().map(|call| of_aggregate(call.value.func));
            AGGREGATE | calls.collect::<PatternBits>()
        }
        RelKind::Window(window) => {
            let calls = window.calls.iter().map(|call| match call.value.func {
                WindowFunc::Aggregate(func) => of_aggregate(func),
                _ => PatternBits::NONE,
            });
            WINDOW | calls.collect::<PatternBits>()
        }
        RelKind::Sort(sort) => {
            when(!sort.keys.is_empty(), SORT)
                | when(sort.offset.is_some() || sort.fetch.is_some(), LIMIT)
        }
        RelKind::SetOp(_) => SET_OP.into(),
        RelKind::With(_) | RelKind::CteRef(_) | RelKind::Recursive(_) => CTE.into(),
        RelKind::TableFunction(call) => TABLE_FUNCTION | of_volatility(call.function.volatility),
        RelKind::Exchange(_) => EXCHANGE.into(),
        RelKind::Extension(it) => EXTENSION | when(!it.operator.is_deterministic(), VOLATILE),
    }
}

pub(super) fn of_expression(kind: &RexKind) -> PatternBits {
    match kind {
        RexKind::Literal(Value::Null) => LITERAL | NULL_LITERAL,
        RexKind::Literal(Value::Boolean(_)) => LITERAL | BOOLEAN_LITERAL,
        RexKind::Literal(_) => LITERAL.into(),
        RexKind::Column(_) => COLUMN.into(),
        RexKind::Param(_) => PARAM.into(),
        RexKind::Subquery(kind, ..) => {
            SUBQUERY | when(*kind == SubqueryKind::Scalar, SCALAR_SUBQUERY)
        }
        RexKind::Call(op, _) => {
            let family = match op {
                Op::And => AND,
                Op::Or => OR,
                Op::Not => NOT,
                Op::IsNull | Op::IsNotNull => NULL_CHECK,
                Op::In => IN_LIST,
                Op::Case | Op::Coalesce | Op::NullIf => CONDITIONAL,
                Op::Add | Op::Subtract | Op::Multiply | Op::Negate => ARITHMETIC,
                Op::Divide | Op::IntDivide | Op::Modulo => ARITHMETIC,
                Op::Cast => CAST,
                Op::Like => LIKE,
                _ if op.is_comparison() || *op == Op::IsNotDistinctFrom => COMPARISON,
                _ => FUNCTION,
            };
            family | of_volatility(op.volatility())
        }
    }
}
