//! A position in explain text. A cursor sees one span of the text, but reports places in all of it.

use crate::tree::Origin;
use crate::{Error, Result};

/// The text, and where its lines start.
pub(super) struct Source<'a> {
    text: &'a str,
    line_starts: Vec<usize>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Self {
        let breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        Self { text, line_starts: std::iter::once(0).chain(breaks).collect() }
    }

    pub fn cursor(&'a self) -> Cursor<'a> {
        Cursor { source: self, at: 0, end: self.text.len() }
    }

    fn position(&self, at: usize) -> (u32, u32) {
        let line = self.line_starts.partition_point(|start| *start <= at);
        let column = self.text[self.line_starts[line - 1]..at].chars().count() + 1;
        (line as u32, column as u32)
    }
}

/// The unread part of a span.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    source: &'a Source<'a>,
    at: usize,
    end: usize,
}

impl<'a> Cursor<'a> {
    pub fn rest(&self) -> &'a str {
        &self.source.text[self.at..self.end]
    }

    pub fn is_empty(&self) -> bool {
        self.rest().trim_start().is_empty()
    }

    /// The place of the unread text.
    pub fn origin(&self) -> Origin {
        Origin::new(self.source.position(self.at), self.source.position(self.end))
    }

    /// The span that was read between `start` and this cursor.
    pub fn since(&self, start: Self) -> Self {
        Self { end: self.at, ..start }
    }

    /// Splits off the next `length` bytes.
    pub fn take(&mut self, length: usize) -> Self {
        let start = *self;
        self.at += length;
        self.since(start)
    }

    pub fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let length = self.rest().find(|c| !keep(c)).unwrap_or(self.rest().len());
        self.take(length).rest()
    }

    pub fn skip_space(&mut self) {
        self.take_while(char::is_whitespace);
    }

    /// Reads `token` if it comes next, as a whole word if it ends in a letter.
    pub fn eat(&mut self, token: &str) -> bool {
        let mut next = *self;
        next.skip_space();
        let Some(head) = next.rest().get(..token.len()) else { return false };
        next.at += token.len();
        let splits_word = token.ends_with(is_word) && next.rest().starts_with(is_word);
        let found = head.eq_ignore_ascii_case(token) && !splits_word;
        if found {
            *self = next;
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Fails unless the whole span was read.
    pub fn finish(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err(self.expected("nothing more")) }
    }

    /// Reads the whole span with `read`.
    pub fn whole<T>(mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let value = read(&mut self)?;
        self.finish()?;
        Ok(value)
    }

    pub fn expected(&self, what: &str) -> Error {
        let mut next = *self;
        next.skip_space();
        let start = next;
        if next.take_while(is_word).is_empty() {
            next.take(next.rest().chars().next().map_or(0, char::len_utf8));
        }
        let found = next.since(start);
        let message = match found.rest() {
            "" => format!("expected {what}"),
            text => format!("expected {what}, found `{text}`"),
        };
        Error::Syntax(message, found.origin())
    }

    pub fn word(&mut self) -> &'a str {
        self.skip_space();
        self.take_while(is_word)
    }

    pub fn number(&mut self) -> Result<usize> {
        self.skip_space();
        let start = *self;
        self.take_while(|c| c.is_ascii_digit()).parse().map_err(|_| start.expected("a number"))
    }

    /// One item or more, with commas between them.
    pub fn commas<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items between two brackets.
    pub fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        if self.eat(close) {
            return Ok(Vec::new());
        }
        let items = self.commas(item)?;
        self.expect(close)?;
        Ok(items)
    }

    /// The text of a string, whose opening quote was read.
    pub fn quoted(&mut self) -> Result<String> {
        self.until_quote('\'')
    }

    /// The text up to a `quote` that is not doubled, which is read too.
    pub fn until_quote(&mut self, quote: char) -> Result<String> {
        let start = *self;
        let mut text = String::new();
        loop {
            text.push_str(self.take_while(|c| c != quote));
            if self.rest().is_empty() {
                return Err(Error::Syntax("a string is not closed".into(), start.origin()));
            }
            self.at += 1;
            if !self.rest().starts_with(quote) {
                return Ok(text);
            }
            text.push(quote);
            self.at += 1;
        }
    }

    /// The span inside a bracket that was just opened; the closing one is read too. Brackets of all
    /// kinds count alike, since a range such as `[1..2)` mixes them.
    pub fn enclosed(&mut self) -> Result<Self> {
        let start = *self;
        let mut depth = 0usize;
        loop {
            self.take_while(|c| !"'([{}])".contains(c));
            let inside = self.since(start);
            let Some(next) = self.rest().chars().next() else {
                let at = self.source.position(start.at);
                let origin = Origin::new((at.0, at.1.saturating_sub(1).max(1)), at);
                return Err(Error::Syntax("this bracket is not closed".into(), origin));
            };
            self.at += 1;
            match next {
                '\'' => drop(self.quoted()?),
                '(' | '[' | '{' => depth += 1,
                _ if depth == 0 => return Ok(inside),
                _ => depth -= 1,
            }
        }
    }
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

pub(super) const ROUND: [&str; 2] = ["(", ")"];
pub(super) const SQUARE: [&str; 2] = ["[", "]"];
pub(super) const CURLY: [&str; 2] = ["{", "}"];
