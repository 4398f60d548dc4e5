//! Statements for which only their text stands.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::typer::Name;
use crate::plan::{Catalog, Rel, RelKind, TableFunction, UserFunction, Volatility};
use crate::sql::Dialect;
use crate::tree::TreeNode;

/// Starts the text of one whose columns are not known.
const OPEN: &str = "* ";

/// A statement with the columns of `plan`. It equals no other, unless that has the same tokens.
pub(super) fn statement(plan: &Rel, tokens: &str, is_volatile: bool, is_open: bool) -> Rel {
    let volatility = if is_volatile { Volatility::Volatile } else { Volatility::Stable };
    let name = [if is_open { OPEN } else { "" }, tokens].concat();
    let function = UserFunction { internal: true, ..UserFunction::new(&name, volatility) };
    let columns =
        plan.output().iter().map(|column| column.new_instance().with_nullable(true)).collect();
    let args = plan.parameters().into_values().collect();
    Rel::new(RelKind::TableFunction(TableFunction { function, args, columns }))
        .with_origin(plan.origin())
}

/// Whether the plan of a view may have other columns than the view.
pub(super) fn is_open(plan: &Rel) -> bool {
    plan.exists(|node| {
        matches!(node.kind(), RelKind::TableFunction(it)
            if it.function.internal && it.function.name.as_str().starts_with(OPEN))
    })
}

/// Whether tokens, of which some were not bound, may call a volatile or an undeclared function.
pub(super) fn may_be_volatile(
    tokens: &[TokenWithSpan],
    catalog: &dyn Catalog,
    dialect: Dialect,
) -> bool {
    tokens.windows(2).any(|pair| {
        let (Token::Word(word), Token::LParen) = (&pair[0].token, &pair[1].token) else {
            return false;
        };
        let name = word.value.to_ascii_lowercase();
        match Name::new(name.clone(), catalog.function(&[&name]), dialect).volatility() {
            Volatility::Undeclared => word.keyword == Keyword::NoKeyword,
            known => known == Volatility::Volatile,
        }
    })
}
