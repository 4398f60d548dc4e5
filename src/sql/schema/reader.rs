//! A cursor over one DDL statement. `sqlparser` reads the types, expressions and names in it; the
//! statement's own words are read here, so that the many options which change no result can be
//! passed over without knowing each.

use std::sync::Arc;

use sqlparser::ast;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::Path;
use crate::Result;
use crate::sql::Dialect;
use crate::sql::dialect::spec::Tables;
use crate::sql::parse::{self, is_word};
use crate::tree::Origin;

pub(super) struct Reader<'p> {
    pub(super) parser: &'p mut Parser<'static>,
    pub(super) dialect: Dialect,
}

impl Reader<'_> {
    pub(super) fn token(&self, ahead: usize) -> &Token {
        &self.parser.peek_nth_token_ref(ahead).token
    }

    pub(super) fn tables(&self) -> Tables {
        self.dialect.spec().ddl.tables
    }

    pub(super) fn here(&self) -> Origin {
        parse::position(self.parser)
    }

    /// Whether these words, which spaces separate, come next.
    pub(super) fn sees(&self, words: &str) -> bool {
        self.sees_at(0, words)
    }

    pub(super) fn sees_at(&self, ahead: usize, words: &str) -> bool {
        words.split(' ').zip(ahead..).all(|(word, ahead)| is_word(self.token(ahead), word))
    }

    /// Whether these words come anywhere in the rest of the statement.
    pub(super) fn has(&self, words: &str) -> bool {
        self.has_before(words, &Token::EOF)
    }

    /// Whether these words come before the next comma.
    pub(super) fn item_has(&self, words: &str) -> bool {
        self.has_before(words, &Token::Comma)
    }

    fn has_before(&self, words: &str, end: &Token) -> bool {
        let token = |at| &self.parser.token_at(at).token;
        let mut starts =
            (self.parser.index()..).take_while(|at| token(*at) != end && *token(*at) != Token::EOF);
        starts.any(|start| words.split(' ').zip(start..).all(|(word, at)| is_word(token(at), word)))
    }

    /// The words that were read since the parser stood at `start`.
    pub(super) fn words_since(&self, start: usize) -> Vec<String> {
        let word = |at| match &self.parser.token_at(at).token {
            Token::Word(word) => Some(word.value.clone()),
            _ => None,
        };
        (start..self.parser.index()).filter_map(word).collect()
    }

    /// The tokens that were read since the parser stood at `start`, as text.
    pub(super) fn text_since(&self, start: usize) -> String {
        (start..self.parser.index()).map(|at| format!("{} ", self.parser.token_at(at))).collect()
    }

    /// Goes to where the parser once stood.
    pub(super) fn rewind(&mut self, start: usize) {
        (start..self.parser.index()).for_each(|_| self.parser.prev_token());
        (self.parser.index()..start).for_each(|_| self.parser.advance_token());
    }

    /// Passes over the rest of the statement, and gives it.
    pub(super) fn rest(&mut self) -> Vec<Token> {
        std::iter::from_fn(|| (!self.at_end()).then(|| self.parser.next_token().token)).collect()
    }

    /// Whether these words are among those read since `start`, one after the other.
    pub(super) fn has_read(&self, start: usize, words: &str) -> bool {
        let wanted: Vec<&str> = words.split(' ').collect();
        let is_run =
            |run: &[String]| run.iter().zip(&wanted).all(|(a, b)| a.eq_ignore_ascii_case(b));
        self.words_since(start).windows(wanted.len()).any(is_run)
    }

    /// Whether this word, without quotes and outside parentheses, is among those read since `start`.
    pub(super) fn has_option(&self, start: usize, word: &str) -> bool {
        let mut depth = 0;
        (start..self.parser.index()).map(|at| &self.parser.token_at(at).token).any(|token| {
            depth += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
            depth == 0 && is_word(token, word)
        })
    }

    /// Passes over these words if they come next.
    pub(super) fn eat(&mut self, words: &str) -> bool {
        let found = self.sees(words);
        if found {
            words.split(' ').for_each(|_| self.parser.advance_token());
        }
        found
    }

    pub(super) fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|words| self.eat(words))
    }

    pub(super) fn eat_token(&mut self, token: &Token) -> bool {
        self.parser.consume_token(token)
    }

    pub(super) fn expect(&mut self, token: &Token) -> Result<()> {
        if self.eat_token(token) { Ok(()) } else { Err(self.expected(&token.to_string())) }
    }

    pub(super) fn expected(&self, what: &str) -> crate::Error {
        parse::expected(self.parser, what)
    }

    pub(super) fn at_end(&self) -> bool {
        *self.token(0) == Token::EOF
    }

    /// Whether the current item of a list, or the statement, is over.
    pub(super) fn at_item_end(&self) -> bool {
        matches!(self.token(0), Token::Comma | Token::RParen | Token::EOF)
    }

    /// Passes over one token, or over a whole bracketed group.
    pub(super) fn skip(&mut self) {
        let mut depth = 0usize;
        loop {
            match self.token(0) {
                Token::LParen | Token::LBracket => depth += 1,
                Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
                Token::EOF => return,
                _ => {}
            }
            self.parser.advance_token();
            if depth == 0 {
                return;
            }
        }
    }

    pub(super) fn skip_item(&mut self) {
        while !self.at_item_end() {
            self.skip();
        }
    }

    /// Passes over everything up to and including these words; false if they never come.
    pub(super) fn skip_past(&mut self, words: &str) -> bool {
        while !self.at_end() {
            if self.eat(words) {
                return true;
            }
            self.skip();
        }
        false
    }

    pub(super) fn name(&mut self) -> Result<Arc<str>> {
        let ident = parse::attempt(self.parser, Parser::parse_identifier)?;
        Ok(self.dialect.fold(&ident).into())
    }

    /// Passes over CONSTRAINT, if it comes next, and gives the name after it, if there is one.
    pub(super) fn constraint_name(&mut self) -> Result<Option<Arc<str>>> {
        let kinds = ["CHECK", "FOREIGN KEY", "PRIMARY KEY", "UNIQUE"];
        let is_named = self.eat("CONSTRAINT") && !kinds.iter().any(|words| self.sees(words));
        is_named.then(|| self.name()).transpose()
    }

    pub(super) fn path(&mut self) -> Result<Path> {
        let mut path = vec![self.name()?];
        while self.eat_token(&Token::Period) {
            path.push(self.name()?);
        }
        Ok(path)
    }

    /// Reads RENAME TO or SET SCHEMA, and gives what that makes of a name.
    pub(super) fn new_name(&mut self, old: &Path) -> Result<Path> {
        let mut new = old.clone();
        let last = new.pop();
        if self.eat("SET SCHEMA") {
            return Ok([self.name()?].into_iter().chain(last).collect());
        }
        self.eat("RENAME TO");
        new.extend(self.path()?.pop());
        Ok(new)
    }

    /// Reads the condition of a CHECK, with its parentheses, or else passes over it.
    pub(super) fn condition(&mut self) -> Result<ast::Expr> {
        let condition = |parser: &mut Parser| {
            parser.expect_token(&Token::LParen)?;
            let condition = parser.parse_expr()?;
            parser.expect_token(&Token::RParen).map(|_| condition)
        };
        parse::attempt(self.parser, |parser| parser.try_parse(condition))
            .inspect_err(|_| self.skip())
    }

    /// Reads a list in parentheses, which may be empty or end in a comma.
    pub(super) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(&Token::LParen)?;
        let mut items = Vec::new();
        while !self.eat_token(&Token::RParen) {
            items.push(item(self)?);
            if !self.eat_token(&Token::Comma) && *self.token(0) != Token::RParen {
                return Err(self.expected("a comma or )"));
            }
        }
        Ok(items)
    }

    pub(super) fn data_type(&mut self) -> Result<ast::DataType> {
        parse::attempt(self.parser, Parser::parse_data_type)
    }

    /// The rest of the statement as a query: without positions, and without the options after it.
    pub(super) fn query(&mut self) -> Vec<TokenWithSpan> {
        let endings = [
            "WITH DATA",
            "WITH NO DATA",
            "WITH CHECK OPTION",
            "WITH LOCAL CHECK OPTION",
            "WITH CASCADED CHECK OPTION",
        ];
        let mut tokens = Vec::new();
        while !self.at_end()
            && !endings.iter().any(|words| {
                self.sees(words) && *self.token(words.split(' ').count()) == Token::EOF
            })
        {
            tokens.push(TokenWithSpan::new(self.parser.next_token().token, Span::empty()));
        }
        tokens
    }
}
