//! MySQL's comments, strings and other spellings, as tokens that the parser knows.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::sql::parse::{is_word, push_escaped};

/// The text with blanks for `#` comments. A `--` starts a comment only before a blank, and otherwise adds.
pub(super) fn without_comments(text: &str) -> String {
    let (mut plain, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(first) = rest.chars().next() {
        let until =
            |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |at| from + at);
        let is_double = rest.starts_with("--");
        let length = match first {
            '\'' | '"' | '`' => quoted_length(rest, first),
            '/' if rest.starts_with("/*") => until("*/", 2),
            '#' => until("\n", 1),
            '-' if is_double && rest[2..].starts_with(|next: char| next > ' ' && next != '-') => 2,
            '-' if is_double => until("\n", 2),
            _ => first.len_utf8(),
        };
        let (part, after) = rest.split_at(length);
        match first {
            '#' => plain.extend(part.chars().map(|_| ' ')),
            '-' if part == "--" && after.starts_with(|next: char| next > ' ') => {
                plain.push_str("+ ")
            }
            _ => plain.push_str(part),
        }
        rest = after;
    }
    plain
}

fn quoted_length(text: &str, quote: char) -> usize {
    let mut chars = text.char_indices().skip(1);
    while let Some((at, next)) = chars.next() {
        if next == quote {
            return at + 1;
        }
        if next == '\\' && quote != '`' {
            chars.next();
        }
    }
    text.len()
}

pub(super) fn respell(tokens: &mut Vec<TokenWithSpan>) {
    let mut done: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    let (mut open_cases, mut is_alias) = (0usize, false);
    for TokenWithSpan { token, span } in tokens.drain(..) {
        let mut recent = done
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, it)| !matches!(it.token, Token::Whitespace(_)));
        let (at, last) = recent.next().map_or((0, &Token::EOF), |(at, it)| (at, &it.token));
        let touches = at + 1 == done.len();
        let ends_item = token == Token::Comma || is_word(&token, "from");
        if is_alias
            && ends_item
            && let Token::Word(end) = last
        {
            done[at].token = Token::make_word(&end.value, Some('`'));
            done.push(TokenWithSpan::new(token, span));
            is_alias = false;
            continue;
        }
        // There is no full join, so the word is an alias.
        if is_word(last, "full") && (is_word(&token, "join") || is_word(&token, "outer")) {
            done[at].token = Token::make_word("full", Some('`'));
            done.push(TokenWithSpan::new(token, span));
            continue;
        }
        if !matches!(token, Token::Whitespace(_)) {
            // After an operand, END closes a CASE or else is an alias.
            let closes = is_word(&token, "end") && ends_operand(last);
            is_alias = closes && open_cases == 0;
            open_cases =
                (open_cases + usize::from(is_word(&token, "case"))).saturating_sub(closes.into());
        }
        let token = match token {
            Token::StringConcat => Token::make_keyword("OR"),
            Token::Overlap => Token::make_keyword("AND"),
            _ if is_word(&token, "distinctrow") => Token::make_keyword("DISTINCT"),
            _ if is_word(&token, "int")
                && (is_word(last, "signed") || is_word(last, "unsigned")) =>
            {
                Token::make_keyword("INTEGER")
            }
            Token::SingleQuotedString(text) => Token::SingleQuotedString(unescape(&text, '\'')),
            Token::DoubleQuotedString(text) => Token::SingleQuotedString(unescape(&text, '"')),
            Token::Word(mut word) if word.quote_style.is_some() => {
                word.value = word.value.replace("``", "`");
                Token::Word(word)
            }
            token => token,
        };
        let merged = match (last, &token) {
            (Token::SingleQuotedString(first), Token::SingleQuotedString(second)) => {
                Token::SingleQuotedString(format!("{first}{second}"))
            }
            (_, Token::SingleQuotedString(_)) if is_word(last, "_utf8mb4") => token,
            // A name may start with digits.
            (Token::Number(digits, long), Token::Word(word))
                if touches && word.quote_style.is_none() && !digits.contains('.') =>
            {
                Token::make_word(
                    &format!("{digits}{}{}", if *long { "L" } else { "" }, word.value),
                    None,
                )
            }
            (Token::Word(word), _) if word.keyword == Keyword::FROM && is_word(&token, "dual") => {
                done.truncate(at);
                continue;
            }
            _ if is_word(last, "charset")
                && is_word(&token, "utf8mb4")
                && ["char", "as"]
                    .iter()
                    .all(|word| recent.next().is_some_and(|(_, it)| is_word(&it.token, word))) =>
            {
                done.truncate(at);
                continue;
            }
            _ => {
                done.push(TokenWithSpan::new(token, span));
                continue;
            }
        };
        done.truncate(at + 1);
        done[at] = TokenWithSpan::new(merged, done[at].span.union(&span));
    }
    *tokens = done;
}

fn ends_operand(token: &Token) -> bool {
    let leads = ["case", "when", "then", "else", "and", "or", "not", "between", "like"];
    match token {
        Token::Word(_) => !leads.iter().any(|word| is_word(token, word)),
        _ => matches!(
            token,
            Token::RParen
                | Token::Number(..)
                | Token::SingleQuotedString(_)
                | Token::Placeholder(_)
        ),
    }
}

fn unescape(text: &str, quote: char) -> String {
    let (mut value, mut chars) = (String::with_capacity(text.len()), text.chars());
    while let Some(next) = chars.next() {
        if next != quote && next != '\\' {
            value.push(next);
            continue;
        }
        push_escaped(&mut value, chars.next());
    }
    value
}
