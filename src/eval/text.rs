//! LIKE, the string functions that need more than a line, and values as text.

use smallvec::SmallVec;

use super::{Eval, EvalError};
use crate::plan::Value;

/// One element of a LIKE pattern.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LikePart {
    /// `%`
    Any,
    /// `_`
    One,
    /// A character that stands for itself.
    Char(char),
}

/// The elements of a LIKE pattern.
pub(crate) fn like_parts(pattern: &str, escape: &str) -> Eval<SmallVec<[LikePart; 32]>> {
    if escape.chars().count() > 1 {
        return Err(EvalError::Failed("an escape of several characters"));
    }
    let escape = escape.chars().next();
    let mut parts = SmallVec::new();
    let mut chars = pattern.chars();
    while let Some(next) = chars.next() {
        parts.push(match next {
            // PostgreSQL fails on a final escape only if matching gets that far.
            _ if Some(next) == escape => LikePart::Char(
                chars.next().ok_or(EvalError::Unsupported("a pattern that ends in its escape"))?,
            ),
            '%' => LikePart::Any,
            '_' => LikePart::One,
            _ => LikePart::Char(next),
        });
    }
    Ok(parts)
}

pub(crate) fn like(text: &str, pattern: &str, escape: &str) -> Eval<bool> {
    let parts = like_parts(pattern, escape)?;
    let (mut rest, mut at) = (text.chars(), 0);
    // Only the latest `%` ever needs to take more characters.
    let mut retry = None;
    loop {
        if parts.get(at) == Some(&LikePart::Any) {
            at += 1;
            retry = Some((rest.clone(), at));
            continue;
        }
        match (parts.get(at), rest.next()) {
            (None, None) => return Ok(true),
            (Some(LikePart::One), Some(_)) => at += 1,
            (Some(LikePart::Char(wanted)), Some(found)) if *wanted == found => at += 1,
            _ => {
                let Some((from, after)) = &mut retry else { return Ok(false) };
                if from.next().is_none() {
                    return Ok(false);
                }
                (rest, at) = (from.clone(), *after);
            }
        }
    }
}

/// The characters at positions from `start`, counted from 1, and before `start + length`.
pub(super) fn substring(text: &str, start: i64, length: Option<i64>) -> Eval<String> {
    if length.is_some_and(|length| length < 0) {
        return Err(EvalError::Failed("a negative substring length"));
    }
    let end = length.map_or(i64::MAX, |length| start.saturating_add(length));
    let wanted = text.chars().zip(1..).filter(|(_, at)| (start..end).contains(at));
    Ok(wanted.map(|(found, _)| found).collect())
}

/// The text, if case mapping treats it alike in every locale.
pub(super) fn ascii(text: &str) -> Eval<&str> {
    if text.is_ascii() {
        Ok(text)
    } else {
        Err(EvalError::Unsupported("the case of non-ASCII text"))
    }
}

/// Whether one text sorts before another, if the usual collations agree on that.
pub(super) fn precedes(a: &str, b: &str) -> Eval<bool> {
    let classes = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit];
    let of_one_class =
        classes.iter().any(|class| a.as_bytes().iter().chain(b.as_bytes()).all(class));
    if a == b || a.is_empty() || b.is_empty() || of_one_class {
        Ok(a < b)
    } else {
        Err(EvalError::Unsupported("the order of these strings under an unknown collation"))
    }
}

/// A row as SQL.
pub(crate) fn tuple(row: &[Value]) -> String {
    format!("({})", row.iter().map(literal).collect::<Vec<_>>().join(", "))
}

/// A value as SQL that DuckDB and PostgreSQL both accept.
pub(crate) fn literal(value: &Value) -> String {
    match value {
        Value::Float(float) if float.0.is_nan() => "CAST('NaN' AS FLOAT8)".to_owned(),
        Value::Float(float) if float.0 == 0.0 && float.0.is_sign_negative() => {
            "CAST('-0' AS FLOAT8)".to_owned()
        }
        Value::Float(float) => format!("{:?}", float.0),
        other => other.to_string(),
    }
}
