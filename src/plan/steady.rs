//! Whether a plan's result can be kept: it must change only when a table does.

use super::{AggFunc, Rel, RelKind, Rex, RexKind, Value, Volatility, WindowFunc};
use crate::tree::TreeNode;
use crate::{Error, Result};

impl Rel {
    /// An error if the plan may give other rows in the next statement, though no table was changed. The
    /// stable functions with these names count as immutable.
    pub(crate) fn require_steady(&self, settled: &[&str]) -> Result<()> {
        match self.preorder_with_subqueries().find_map(|node| Some((varies(node, settled)?, node)))
        {
            Some((why, node)) => {
                Err(Error::Unsupported(format!("the result cannot be kept: {why}"), node.origin()))
            }
            None => Ok(()),
        }
    }
}

/// PostgreSQL reads `'today'` as a date when it reads the statement, and so once for all in a view.
fn moment(rex: &Rex) -> Option<String> {
    let text = match rex.kind() {
        RexKind::Call(_, args) if args.len() == 1 => args[0].without_plain_cast(),
        _ => rex,
    };
    let Value::String(text) = text.as_literal().filter(|_| !rex.ty().is_string())? else {
        return None;
    };
    let words = text.to_ascii_lowercase();
    let mut words = words.split(|it: char| !it.is_ascii_alphabetic());
    let moves = words.any(|word| matches!(word, "now" | "today" | "tomorrow" | "yesterday"));
    moves.then(|| format!("'{text}' depends on when it is read"))
}

fn varies(node: &Rel, settled: &[&str]) -> Option<String> {
    let unsteady = |name: &str, volatility| {
        let most = if settled.contains(&name) { Volatility::Stable } else { Volatility::Immutable };
        (volatility > most).then(|| format!("`{name}` is not immutable"))
    };
    let aggregate = |func| match func {
        AggFunc::User(function) => unsteady(function.name.as_str(), function.volatility),
        _ => None,
    };
    let own = match node.kind() {
        RelKind::Scan(scan) if scan.table.source.streaming => {
            Some(format!("`{}` is a stream", scan.table.qualified_name()))
        }
        RelKind::TableFunction(call) => {
            unsteady(call.function.name.as_str(), call.function.volatility)
        }
        RelKind::Extension(it) if !it.operator.is_deterministic() => {
            Some(format!("`{}` is not deterministic", it.operator.name()))
        }
        RelKind::Aggregate(it) => it.calls.iter().find_map(|call| aggregate(call.value.func)),
        RelKind::Window(it) => it.calls.iter().find_map(|call| match call.value.func {
            WindowFunc::Aggregate(func) => aggregate(func),
            _ => None,
        }),
        _ => None,
    };
    own.or_else(|| {
        node.expressions().flat_map(Rex::preorder).find_map(|rex| match rex.kind() {
            RexKind::Param(name) => Some(format!("the parameter `{name}` has no value")),
            RexKind::Call(op, _) => unsteady(op.name(), op.volatility()).or_else(|| moment(rex)),
            _ => moment(rex),
        })
    })
}
