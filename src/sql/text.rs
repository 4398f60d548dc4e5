//! A statement's text, token by token, so that parts of it can be written back as they are.

use std::ops::Range;

use sqlparser::tokenizer::{Location, Span, TokenWithSpan};

/// Positions of tokens in a [`Text`].
pub(super) type Tokens = Range<usize>;

/// A statement from the comments before it to its last token, without the characters that only an editor adds.
#[derive(Debug, Default, Clone)]
pub(super) struct Text {
    text: String,
    bytes: Vec<Range<usize>>,
    spans: Vec<Span>,
}

/// A place in a script, which only moves on.
pub(super) struct Cursor<'s> {
    rest: &'s str,
    at: Location,
    /// Whether the script's lines end in a carriage return alone.
    has_lone_returns: bool,
}

impl<'s> Cursor<'s> {
    pub(super) fn new(script: &'s str) -> Self {
        let rest = script.strip_prefix('\u{feff}').unwrap_or(script);
        Self { rest, at: Location::new(1, 1), has_lone_returns: !rest.contains('\n') }
    }

    fn take_until(&mut self, end: Location) -> &'s str {
        let mut characters = self.rest.chars();
        while self.at < end
            && let Some(next) = characters.next()
        {
            let ends_line = next == '\n' || (next == '\r' && self.has_lone_returns);
            self.at = if ends_line {
                Location::new(self.at.line + 1, 1)
            } else {
                Location::new(self.at.line, self.at.column + 1)
            };
        }
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.len() - characters.as_str().len());
        taken
    }

    /// The text of the next statement, which has these tokens. What precedes them is kept if it `is_comment`.
    pub(super) fn statement(
        &mut self,
        tokens: &[TokenWithSpan],
        is_comment: impl Fn(&str) -> bool,
    ) -> Text {
        let mut own =
            Text { spans: tokens.iter().map(|token| token.span).collect(), ..Text::default() };
        own.bytes.reserve(tokens.len());
        for span in &own.spans {
            let gap = self.take_until(span.start);
            let is_blank = gap.contains([' ', '\n', '\r']);
            let heading = || Some(gap.trim_start()).filter(|it| !it.is_empty() && is_comment(it));
            let gap = if own.bytes.is_empty() { heading().unwrap_or("") } else { gap };
            let mut gap = gap.chars().peekable();
            while let Some(next) = gap.next() {
                own.text.push(match next {
                    '\r' if gap.peek() == Some(&'\n') => continue,
                    '\r' => '\n',
                    '\u{feff}' | '\u{200b}' | '\u{1a}' if is_blank => continue,
                    '\u{feff}' | '\u{200b}' | '\u{1a}' => ' ',
                    _ if !next.is_ascii() && next.is_whitespace() => ' ',
                    _ => next,
                });
            }
            let start = own.text.len();
            own.text.push_str(self.take_until(span.end));
            own.bytes.push(start..own.text.len());
        }
        own
    }
}

impl Text {
    pub(super) fn as_str(&self) -> &str {
        &self.text
    }

    /// The comments before the first token.
    pub(super) fn heading(&self) -> &str {
        &self.text[..self.bytes.first().map_or(0, |first| first.start)]
    }

    /// The text of one token; empty if there is none, or if it only completes the one before it.
    pub(super) fn token(&self, at: usize) -> &str {
        self.bytes.get(at).map_or("", |bytes| &self.text[bytes.clone()])
    }

    /// The number of tokens.
    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &str> {
        (0..self.bytes.len()).map(|at| self.token(at))
    }

    /// Whether a token is this word or symbol.
    pub(super) fn is(&self, at: usize, word: &str) -> bool {
        self.token(at).eq_ignore_ascii_case(word)
    }

    /// Where some tokens stand in [`as_str`](Self::as_str). There must be at least one.
    pub(super) fn bytes(&self, tokens: &Tokens) -> Range<usize> {
        self.bytes[tokens.start].start..self.bytes[tokens.end - 1].end
    }

    /// The tokens that a span of the script covers exactly.
    pub(super) fn within(&self, span: Span) -> Option<Tokens> {
        let start = self.spans.partition_point(|own| own.start < span.start);
        let length = self.spans[start..].iter().take_while(|own| own.end <= span.end).count();
        (length > 0 && self.spans[start].start == span.start).then_some(start..start + length)
    }

    /// The position after the innermost parenthesis that is open at `at`; 0 if there is none.
    pub(super) fn opening(&self, at: usize) -> usize {
        let mut closed = 0;
        let is_open = |at: &usize| {
            closed += i32::from(self.is(*at, ")")) - i32::from(self.is(*at, "("));
            closed < 0
        };
        (0..at).rfind(is_open).map_or(0, |at| at + 1)
    }

    /// The position after the parenthesis that closes those which are open at `from`, and `open` more.
    pub(super) fn close(&self, from: usize, mut open: usize) -> Option<usize> {
        let is_last = |at: &usize| {
            open = (open + usize::from(self.is(*at, "(")))
                .saturating_sub(usize::from(self.is(*at, ")")));
            open == 0
        };
        (from..self.bytes.len()).find(is_last).map(|at| at + 1)
    }
}
