//! The text of a view, and what its words may refer to.

use std::sync::Arc;

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::Path;
use crate::Error;
use crate::sql::parse::is_word;

#[derive(Debug, Clone, Default)]
pub(super) struct View {
    /// Its query, whose tokens have no positions: they would point into the wrong text.
    pub(super) query: Arc<[TokenWithSpan]>,
    pub(super) columns: Vec<Arc<str>>,
    /// The tables and views that the unqualified words in it mean.
    pub(super) relations: Vec<Path>,
    /// Why its query is not known. Its name stays taken, lest it come to mean something else.
    pub(super) ignored: Option<Error>,
}

impl View {
    pub(super) fn ignored(warning: Error) -> Self {
        Self { ignored: Some(warning), ..Self::default() }
    }

    /// Whether one of its strings holds this text.
    pub(super) fn has(&self, text: &str) -> bool {
        self.query
            .iter()
            .any(|it| matches!(&it.token, Token::SingleQuotedString(own) if own.contains(text)))
    }

    pub(super) fn mentions(&self, name: &str) -> bool {
        self.query.iter().any(
            |own| matches!(&own.token, Token::Word(word) if word.value.eq_ignore_ascii_case(name)),
        )
    }

    /// Whether a new column in something that it reads may change its meaning.
    pub(super) fn may_see(&self, column: &str) -> bool {
        let has_star = self
            .query
            .windows(2)
            .any(|pair| pair[1].token == Token::Mul && pair[0].token != Token::LParen);
        let count = |word| self.query.iter().filter(|own| is_word(&own.token, word)).count();
        // Each of these reads all columns, as does FROM without SELECT.
        has_star
            || ["TABLE", "NATURAL", "COLUMNS"].into_iter().any(|word| count(word) > 0)
            || self
                .query
                .windows(2)
                .any(|pair| is_word(&pair[1].token, "FROM") && starts_query(&pair[0].token))
            || self.query.first().is_some_and(|first| is_word(&first.token, "FROM"))
            || self.mentions(column)
    }
}

fn starts_query(before: &Token) -> bool {
    *before == Token::LParen
        || ["UNION", "INTERSECT", "EXCEPT", "ALL"].iter().any(|word| is_word(before, word))
}
