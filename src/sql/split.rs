//! Cuts a script into statements without parsing them, so that one bad statement spoils no other.

use super::Dialect;
use crate::tree::Origin;

/// The statements of a script, each with its place and without its semicolon. Semicolons in
/// quotes and comments do not count, and a statement starts at its first word.
///
/// ```
/// use isoplan::sql::{Dialect, split};
///
/// let statements = split("SELECT ';';\n-- the second\nSELECT 2", Dialect::Generic);
/// assert_eq!(statements[0].0, "SELECT ';'");
/// assert_eq!(statements[1].1.line, 3);
/// ```
pub fn split(script: &str, dialect: Dialect) -> Vec<(&str, Origin)> {
    let mut statements = Vec::new();
    let (mut at, mut place) = (0, (1, 1));
    let mut start: Option<(usize, (u32, u32))> = None;
    loop {
        let rest = &script[at..];
        if rest.is_empty() || rest.starts_with(';') {
            let ended = start.take();
            statements
                .extend(ended.map(|(from, first)| (&script[from..at], Origin::new(first, place))));
        }
        let Some((length, is_blank)) = next_piece(rest, dialect) else { return statements };
        if !is_blank {
            start.get_or_insert((at, place));
        }
        for character in rest[..length].chars() {
            place = if character == '\n' { (place.0 + 1, 1) } else { (place.0, place.1 + 1) };
        }
        at += length;
    }
}

/// The length of the first word, quotation, comment or character, and whether it starts nothing.
pub(super) fn next_piece(text: &str, dialect: Dialect) -> Option<(usize, bool)> {
    let first = text.chars().next()?;
    let until = |from: usize, end: &str| {
        text[from..].find(end).map_or(text.len(), |at| from + at + end.len())
    };
    let word = |from: usize, also: char| {
        let end = text[from..].find(|c: char| !c.is_alphanumeric() && c != '_' && c != also);
        end.map_or(text.len(), |at| from + at)
    };
    Some(match text.as_bytes() {
        [b'-', b'-', ..] => (until(2, "\n"), true),
        [b'/', b'*', ..] => (comment_length(text.as_bytes()), true),
        [b'e' | b'E', b'\'', ..] => (1 + escaped_length(&text.as_bytes()[1..]), false),
        [b'\'' | b'"', ..] if dialect.spec().syntax.backslash_escapes == Some(true) => {
            (escaped_length(text.as_bytes()), false)
        }
        [b'\'' | b'"' | b'`', ..] => (until(1, &text[..1]), false),
        [b'$', ..] if text[word(1, '_')..].starts_with('$') => {
            let tag = &text[..=word(1, '_')];
            (until(tag.len(), tag), false)
        }
        _ if first.is_alphanumeric() => (word(0, '$'), false),
        _ => (first.len_utf8(), first == ';' || first.is_whitespace()),
    })
}

/// The length of a block comment. Such comments nest.
fn comment_length(text: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < text.len() {
        (at, depth) = match &text[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

/// The length of a quotation in which a backslash escapes.
fn escaped_length(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != text[0] {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(script: &str, dialect: Dialect) -> Vec<&str> {
        split(script, dialect).into_iter().map(|(text, _)| text).collect()
    }

    #[test]
    fn ignores_semicolons_in_quotes_and_comments() {
        let first = r#"SELECT 'a;''b', "c;", $x$;$x$, E'\';', $1 /* ; /* ; */ ; */ -- ;"#;
        let script = format!("; {first}\n;;é;\n-- the end");
        assert_eq!(texts(&script, Dialect::Postgres), [&format!("{first}\n"), "é"]);
    }

    #[test]
    fn a_backslash_escapes_only_in_spark() {
        assert_eq!(texts(r"a '\'; b '; c", Dialect::Spark), [r"a '\'; b '", "c"]);
        assert_eq!(texts(r"a '\'; b '; c", Dialect::Generic), [r"a '\'", "b '; c"]);
    }
}
