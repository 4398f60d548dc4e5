//! Tokens as each engine reads them. Spellings that `sqlparser` lacks, or would take for an alias,
//! become tokens that it knows; white space and comments are dropped.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer, Whitespace, Word};

use super::{grammar, is_word, origin};
use crate::plan::{DataType, Value};
use crate::sql::dialect::spec::Syntax;
use crate::sql::names::unsupported;
use crate::sql::{Dialect, limits};
use crate::tree::Origin;
use crate::{Error, Result};

/// The placeholder that stands for the `-` in a slice such as `[1:-:2]`.
pub(in crate::sql) const OPEN_END: &str = "-";

pub(in crate::sql) fn tokenize(text: &str, dialect: Dialect) -> Result<Vec<TokenWithSpan>> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // A tokenizer cannot be stopped, so very deep nesting is first sought in a prefix of the text.
    let mut depth = 0usize;
    let suspect = text.bytes().position(|byte| {
        depth = (depth + usize::from(byte == b'(')).saturating_sub(usize::from(byte == b')'));
        depth > limits::BRACKETS.most
    });
    if let Some(end) = suspect
        && let Err(error @ Error::Limit(..)) = read(&text[..=end], dialect)
    {
        return Err(error);
    }
    read(text, dialect)
}

fn read(text: &str, dialect: Dialect) -> Result<Vec<TokenWithSpan>> {
    // A lone carriage return ends a line, and with it a comment.
    let lines;
    let text = if text.contains('\r') && !text.contains('\n') {
        lines = text.replace('\r', "\n");
        &lines
    } else {
        text
    };
    let syntax = &dialect.spec().syntax;
    let plain = syntax.own.and_then(|own| own.without_comments(text));
    let text = plain.as_deref().unwrap_or(text);
    let escapes = syntax.backslash_escapes == Some(true);
    let mut raw = Vec::with_capacity(text.len().min(1 << 16) / 2);
    let outcome = Tokenizer::new(grammar::of(dialect, false), text)
        .with_unescape(!escapes)
        .tokenize_with_location_into_buf(&mut raw);
    if let Some(own) = syntax.own {
        own.respell(&mut raw);
        let is_run = |it: &&TokenWithSpan| match &it.token {
            Token::Whitespace(Whitespace::MultiLineComment(text)) => own.runs_comment(text),
            _ => false,
        };
        if let Some(comment) = raw.iter().find(is_run) {
            return Err(unsupported("a comment whose text the engine runs", origin(comment.span)));
        }
    }
    let mut after_select = false;
    raw.retain(|token| match &token.token {
        Token::Whitespace(Whitespace::MultiLineComment(text)) => {
            after_select && text.starts_with('+')
        }
        Token::Whitespace(_) | Token::Char('\u{feff}' | '\u{200b}' | '\u{1a}') => false,
        other => {
            after_select = keyword(other) == Keyword::SELECT;
            true
        }
    });
    // A grammar of its own has read the escapes.
    let escapes = escapes && syntax.own.is_none();
    let tokens =
        Cleaner { syntax, escapes, done: Vec::with_capacity(raw.len()), depth: 0, marks: 0 }
            .run(raw)?;
    outcome.map(|()| tokens).map_err(|error| {
        let (line, column) = (error.location.line as u32, error.location.column as u32);
        Error::Syntax(error.message, Origin::new((line, column), (line, column + 1)))
    })
}

fn keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

/// The operator that the tokenizer splits into these two.
fn joined(first: &Token, second: &Token, syntax: &Syntax) -> Option<Token> {
    match (first, second) {
        (Token::Mul, Token::Mul) if syntax.friendly_forms => Some(Token::Caret),
        (Token::DoubleTilde, Token::Tilde) if syntax.friendly_forms => {
            Some(operator(grammar::GLOB))
        }
        (
            Token::Mul,
            Token::Eq | Token::Neq | Token::Lt | Token::LtEq | Token::Gt | Token::GtEq,
        ) if syntax.user_operators => Some(operator(&format!("*{second}"))),
        // A user's operator may end in a sign if it has one of these characters, as `-|-` does.
        (_, Token::Minus | Token::Plus)
            if syntax.user_operators && !matches!(first, Token::Word(_)) =>
        {
            let text = first.to_string();
            let is_operator = text.chars().all(|c| "+-*/<>=~!@#%^&|".contains(c));
            (is_operator && text.contains(|c| "~!@#%^&|".contains(c)))
                .then(|| operator(&format!("{text}{second}")))
        }
        _ => None,
    }
}

/// Whether an operand may end in this token. Most keywords may be names.
fn ends_operand(token: &Token) -> bool {
    use Keyword::*;
    match token {
        Token::Word(word) => !matches!(
            word.keyword,
            SELECT
                | DISTINCT
                | ALL
                | FROM
                | WHERE
                | HAVING
                | ON
                | BY
                | LIMIT
                | OFFSET
                | FIRST
                | NEXT
                | AND
                | OR
                | NOT
                | CASE
                | WHEN
                | THEN
                | ELSE
                | BETWEEN
                | SYMMETRIC
                | LIKE
                | ILIKE
                | TO
                | ESCAPE
                | IN
                | FOR
                | ZONE
                | ROWS
                | RANGE
                | GROUPS
                | INTERVAL
                | PLACING
                | BOTH
                | LEADING
                | TRAILING
                | VARIADIC
        ),
        Token::RParen | Token::RBracket | Token::SingleQuotedString(_) => true,
        _ => matches!(token, Token::Number(..) | Token::Placeholder(_)),
    }
}

fn starts_operand(token: &Token) -> bool {
    !matches!(token, Token::Comma | Token::DoubleColon)
        && !matches!(keyword(token), Keyword::AS | Keyword::FROM)
}

fn operator(name: &str) -> Token {
    Token::CustomBinaryOperator(name.into())
}

struct Cleaner {
    syntax: &'static Syntax,
    /// Whether a backslash in a string starts an escape.
    escapes: bool,
    done: Vec<TokenWithSpan>,
    depth: usize,
    /// How many `?` the statement has had.
    marks: usize,
}

impl Cleaner {
    fn run(mut self, raw: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
        let mut raw = raw.into_iter().peekable();
        while let Some(mut token) = raw.next() {
            // A command of `psql` ends with its line.
            let sends = |next: &TokenWithSpan| {
                ["g", "gx", "gset"].iter().any(|it| is_word(&next.token, it))
            };
            if token.token == Token::Backslash
                && (token.span.start.column == 1 || raw.peek().is_some_and(sends))
            {
                while raw.next_if(|next| next.span.start.line == token.span.start.line).is_some() {}
                token.token = Token::SemiColon;
            }
            if matches!(token.token, Token::Number(..))
                && let Some(word) = raw.next_if(|next| {
                    next.span.start == token.span.end
                        && matches!(&next.token, Token::Word(word)
                            if word.keyword == Keyword::NoKeyword && word.quote_style.is_none())
                })
            {
                // The binder knows which suffixes a number may have.
                token.token = Token::Number(format!("{}{}", token.token, word.token), false);
                token.span.end = word.span.end;
            }
            if let Some(next) = raw.peek().filter(|next| next.span.start == token.span.end)
                && let Some(whole) = joined(&token.token, &next.token, self.syntax)
            {
                (token.token, token.span.end) = (whole, next.span.end);
                raw.next();
            }
            self.push(token, raw.peek().map_or(&Token::EOF, |next| &next.token))?;
        }
        Ok(self.done)
    }

    fn push(&mut self, TokenWithSpan { token, span }: TokenWithSpan, next: &Token) -> Result<()> {
        let at = origin(span);
        let (escapes, friendly) = (self.escapes, self.syntax.friendly_forms);
        let previous = self.done.last().map(|last| &last.token);
        let ends_slice =
            token == Token::Minus && *next == Token::Colon && previous == Some(&Token::Colon);
        let is_between =
            token == Token::Question && previous.is_some_and(ends_operand) && starts_operand(next);
        let token = match token {
            Token::LParen | Token::LBracket => {
                self.depth += 1;
                limits::BRACKETS.check(self.depth, at)?;
                token
            }
            Token::RParen | Token::RBracket => {
                self.depth = self.depth.saturating_sub(1);
                token
            }
            Token::SemiColon => {
                self.marks = 0;
                token
            }
            Token::Word(ref unit) if escapes && self.extend_interval(unit, span.end) => {
                return Ok(());
            }
            Token::Word(word) => match self.word(word, next) {
                Token::Word(word) if self.is_isnull(&word, next) => {
                    self.done.push(TokenWithSpan::new(Token::make_keyword("IS"), span));
                    Token::make_keyword("NULL")
                }
                token => token,
            },
            Token::SingleQuotedString(ref text) | Token::DoubleQuotedString(ref text)
                if escapes =>
            {
                let quote = if matches!(token, Token::SingleQuotedString(_)) { '\'' } else { '"' };
                let text = unescape(text, quote, at)?;
                if let Some(TokenWithSpan {
                    token: Token::SingleQuotedString(before),
                    span: whole,
                }) = self.done.last_mut()
                {
                    before.push_str(&text);
                    whole.end = span.end;
                    return Ok(());
                }
                Token::SingleQuotedString(text)
            }
            // A string goes on in one that starts a later line. A backslash there may be an escape.
            Token::SingleQuotedString(ref more) if self.syntax.user_operators => {
                match self.done.last_mut() {
                    Some(TokenWithSpan { token: Token::SingleQuotedString(text), span: whole })
                        if whole.end.line < span.start.line && !more.contains('\\') =>
                    {
                        text.push_str(more);
                        whole.end = span.end;
                        return Ok(());
                    }
                    _ => token,
                }
            }
            Token::SingleQuotedRawStringLiteral(text)
            | Token::DoubleQuotedRawStringLiteral(text)
                if escapes =>
            {
                Token::SingleQuotedString(text)
            }
            Token::EscapedStringLiteral(text) | Token::UnicodeStringLiteral(text) if !escapes => {
                Token::SingleQuotedString(text)
            }
            Token::CaretAt | Token::Overlap if friendly => operator(&token.to_string()),
            // The grammar can take over only where an operand starts; a second arrow tells it to.
            Token::Arrow if friendly => {
                self.done.push(TokenWithSpan::new(Token::Arrow, span));
                token
            }
            Token::Minus if friendly && ends_slice => Token::Placeholder(OPEN_END.into()),
            Token::DollarQuotedString(text) => Token::SingleQuotedString(text.value),
            // PostgreSQL's operator `?` tests for a key.
            Token::Question if is_between => token,
            Token::Question => self.mark(),
            Token::Placeholder(name) if name == "?" => self.mark(),
            Token::Placeholder(name) if name == "$" && *next == Token::LBrace => {
                return Err(template(at));
            }
            Token::Placeholder(name)
                if self.syntax.lenient
                    && name.starts_with('$')
                    && !name[1..].starts_with(|c: char| c.is_ascii_digit()) =>
            {
                Token::make_word(&name, None)
            }
            Token::LBrace if matches!(next, Token::LBrace | Token::Mod | Token::Sharp) => {
                return Err(template(at));
            }
            Token::Char(quote @ ('‘' | '’' | '“' | '”' | '„' | '‚')) => {
                let message = format!("{quote} is a curly quote; SQL needs a straight ' or \"");
                return Err(Error::Syntax(message, at));
            }
            Token::Char('\u{1b}') => {
                return Err(Error::Syntax(
                    "this is a terminal's colour code; save plain text".into(),
                    at,
                ));
            }
            Token::Char(dash @ ('–' | '—' | '−')) => {
                return Err(Error::Syntax(format!("{dash} is a dash; SQL needs a plain -"), at));
            }
            token => token,
        };
        // DuckDB needs no WHERE in an aggregate's FILTER.
        let lacks_where = friendly
            && token == Token::LParen
            && keyword(next) != Keyword::WHERE
            && matches!(&self.done[..], [.., call, word] if call.token == Token::RParen && keyword(&word.token) == Keyword::FILTER);
        self.done.push(TokenWithSpan::new(token, span));
        if lacks_where {
            self.done.push(TokenWithSpan::new(Token::make_keyword("WHERE"), span));
        }
        Ok(())
    }

    /// Makes one string of Spark's `INTERVAL 1 year 2 months`, if `unit` ends a further part of it.
    fn extend_interval(&mut self, unit: &Word, end: Location) -> bool {
        let recent = self.done.len().saturating_sub(4);
        let Some(start) =
            self.done[recent..].iter().rposition(|it| keyword(&it.token) == Keyword::INTERVAL)
        else {
            return false;
        };
        let parts: Vec<_> = self.done[recent + start + 1..].iter().map(|it| &it.token).collect();
        let text = match parts[..] {
            [Token::Number(a, false), Token::Word(first), Token::Number(b, false)] => {
                format!("{a} {first} {b} {unit}")
            }
            [Token::SingleQuotedString(before), Token::Number(count, false)] => {
                format!("{before} {count} {unit}")
            }
            _ => return false,
        };
        if Value::parse(&text, DataType::Interval).is_none() {
            return false;
        }
        self.done.truncate(recent + start + 2);
        self.done[recent + start + 1].token = Token::SingleQuotedString(text);
        self.done[recent + start + 1].span.end = end;
        true
    }

    fn mark(&mut self) -> Token {
        self.marks += 1;
        Token::Placeholder(format!("?{}", self.marks))
    }

    fn is_isnull(&self, word: &Word, next: &Token) -> bool {
        self.syntax.postfix_forms
            && word.quote_style.is_none()
            && word.value.eq_ignore_ascii_case("isnull")
            && *next != Token::LParen
            && self.done.last().is_some_and(|last| {
                last.token != Token::Period && keyword(&last.token) != Keyword::AS
            })
    }

    fn word(&self, mut word: Word, next: &Token) -> Token {
        use Keyword::*;
        let previous = self.done.last().map_or(&Token::EOF, |last| &last.token);
        let has_operand = matches!(next, Token::LParen | Token::Number(..));
        // Words that only other systems reserve, or only in one phrase, are ordinary names.
        let is_name = match word.keyword {
            _ if *previous == Token::Period => true,
            FORMAT | SETTINGS | START | OPEN | OUTPUT | GLOBAL | SAMPLE | PREWHERE | MATCH
            | XOR => true,
            TOP => !has_operand,
            SORT | CLUSTER | DISTRIBUTE | CONNECT => keyword(next) != BY,
            OPERATOR => *next != Token::LParen,
            CURRENT_USER | SESSION_USER | CURRENT_CATALOG => *next == Token::LParen,
            USER | MINUS | SEMI | ANTI => self.syntax.plain_words.contains(&word.keyword),
            // The parser would take the fields of this type for numbers.
            ROW if self.syntax.friendly_forms
                && (keyword(previous) == AS || *previous == Token::DoubleColon)
                && *next == Token::LParen =>
            {
                return Token::make_keyword("STRUCT");
            }
            GLOB if self.syntax.friendly_forms
                && *next != Token::LParen
                && keyword(previous) != AS =>
            {
                return operator(grammar::GLOB);
            }
            DIV => {
                let follows_operand = match previous {
                    Token::Word(word) => {
                        !matches!(word.keyword, SELECT | AS | BY | WHERE | AND | OR | ON)
                    }
                    other => matches!(
                        other,
                        Token::RParen | Token::Number(..) | Token::SingleQuotedString(_)
                    ),
                };
                let precedes_operand = match next {
                    Token::Word(word) => !matches!(word.keyword, FROM | AS),
                    _ => has_operand || *next == Token::Minus,
                };
                if self.syntax.hive_forms && follows_operand && precedes_operand {
                    return Token::DuckIntDiv;
                }
                true
            }
            _ => false,
        };
        if is_name {
            word.keyword = NoKeyword;
        }
        // The parser lacks these units, and would take them for an alias.
        let follows_count =
            matches!(previous, Token::Number(..) | Token::SingleQuotedString(_) | Token::RParen);
        if follows_count && self.syntax.friendly_forms && word.quote_style.is_none() {
            let units = [
                ("quarters", "QUARTER"),
                ("decades", "DECADE"),
                ("centuries", "CENTURY"),
                ("millennia", "MILLENNIUM"),
            ];
            if let Some((_, unit)) =
                units.iter().find(|(plural, _)| word.value.eq_ignore_ascii_case(plural))
            {
                return Token::make_keyword(unit);
            }
        }
        if self.escapes && word.quote_style.is_some() {
            word.value = word.value.replace("``", "`");
        }
        Token::Word(word)
    }
}

fn template(at: Origin) -> Error {
    Error::Syntax("this is a template placeholder; pass the rendered SQL".into(), at)
}

/// The value of one of Spark's string literals.
fn unescape(text: &str, quote: char, at: Origin) -> Result<String> {
    // Spark substitutes these before it parses.
    if text.split_once("${").is_some_and(|(_, rest)| rest.contains('}')) {
        return Err(template(at));
    }
    let mut value = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(next) = chars.next() {
        let rest = chars.as_str();
        if next == quote {
            chars.next();
        }
        if next != '\\' {
            value.push(next);
            continue;
        }
        let digits = |from: usize, to: usize, radix: u32| {
            let digits =
                rest.get(from..to).filter(|text| text.chars().all(|c| c.is_digit(radix)))?;
            Some((u32::from_str_radix(digits, radix).ok()?, to))
        };
        let coded = match rest.bytes().next() {
            Some(b'u') => digits(1, 5, 16),
            Some(b'U') => digits(1, 9, 16),
            Some(b'0' | b'1') => digits(0, 3, 8),
            _ => None,
        };
        if let Some((code, length)) = coded {
            value
                .push(char::from_u32(code).ok_or_else(|| unsupported("an escaped surrogate", at))?);
            chars = rest[length..].chars();
            continue;
        }
        push_escaped(&mut value, chars.next());
    }
    Ok(value)
}

/// Adds what a character stands for after a backslash, in a string of MySQL or Spark.
pub(in crate::sql) fn push_escaped(value: &mut String, escaped: Option<char>) {
    match escaped {
        Some('0') => value.push('\0'),
        Some('b') => value.push('\u{8}'),
        Some('n') => value.push('\n'),
        Some('r') => value.push('\r'),
        Some('t') => value.push('\t'),
        Some('Z') => value.push('\u{1a}'),
        Some(wildcard @ ('%' | '_')) => value.extend(['\\', wildcard]),
        other => value.extend(other),
    }
}
