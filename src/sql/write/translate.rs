//! Writing in another dialect than the one that was read.

use super::write;
use crate::plan::{AggFunc, Op, Rel, RelKind, RexKind, UserFunction, Volatility, WindowFunc};
use crate::sql::Dialect;
use crate::tree::{Origin, TreeNode};
use crate::{Error, Result};

/// Functions outside the built-in table that all supported engines define alike.
const SHARED: &[&str] = &[
    "acos",
    "asin",
    "atan",
    "atan2",
    "cos",
    "covar_pop",
    "covar_samp",
    "degrees",
    "md5",
    "pi",
    "radians",
    "reverse",
    "sin",
    "tan",
];

/// Like [`write()`], for a plan that was read in the dialect `from`.
///
/// A plan holds an engine's less common functions by name only, and another engine may give that
/// name another meaning. Undeclared functions are the user's own, and pass through.
///
/// # Errors
///
/// [`Error::Unsupported`] if the plan calls such a function, or as [`write()`] does.
pub fn translate(plan: &Rel, from: Dialect, to: Dialect) -> Result<String> {
    let engine = |dialect| if dialect == Dialect::Generic { Dialect::Postgres } else { dialect };
    if engine(from) != engine(to) {
        for (function, origin) in plan.preorder_with_subqueries().flat_map(functions) {
            let name = function.name.as_str();
            let shared = SHARED.iter().any(|shared| shared.eq_ignore_ascii_case(name));
            if function.syntax().is_some()
                || (function.volatility != Volatility::Undeclared && !shared)
            {
                let name = name.replace("{}", "…");
                let message = format!("`{name}` of {from} has no known equivalent in {to}");
                return Err(Error::Unsupported(message, origin));
            }
        }
    }
    write(plan, to)
}

/// The functions that one operator knows only by name.
fn functions(rel: &Rel) -> Vec<(UserFunction, Origin)> {
    let user = |func| if let AggFunc::User(function) = func { Some(function) } else { None };
    let own: Vec<UserFunction> = match rel.kind() {
        RelKind::Aggregate(aggregate) => {
            aggregate.calls.iter().filter_map(|call| user(call.value.func)).collect()
        }
        RelKind::Window(window) => (window.calls.iter())
            .filter_map(|call| match call.value.func {
                WindowFunc::Aggregate(func) => user(func),
                _ => None,
            })
            .collect(),
        RelKind::TableFunction(call) => vec![call.function],
        _ => Vec::new(),
    };
    let calls = rel.expressions().flat_map(TreeNode::preorder).filter_map(|rex| match rex.kind() {
        RexKind::Call(Op::User(function), _) => Some((*function, rex.origin())),
        _ => None,
    });
    own.into_iter().map(|function| (function, rel.origin())).chain(calls).collect()
}
