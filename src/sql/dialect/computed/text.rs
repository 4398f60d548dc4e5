//! Functions on strings.

use std::cell::RefCell;

use regex_lite::Regex;
use rustc_hash::FxHashMap;
use sha2::Digest;

use crate::plan::Value;

/// The most compiled patterns that a thread keeps.
const MAX_PATTERNS: usize = 64;

pub(super) fn of(value: &Value) -> Option<&str> {
    if let Value::String(text) = value { Some(text) } else { None }
}

fn string(text: impl AsRef<str>) -> Option<Value> {
    Some(Value::String(text.as_ref().into()))
}

/// The text, if engines agree on its characters and blanks.
fn printable(value: &Value) -> Option<&str> {
    of(value).filter(|text| text.bytes().all(|it| (b' '..=b'~').contains(&it)))
}

pub(super) fn digest<D: Digest>(value: &Value) -> Option<Value> {
    string(String::from_iter(D::digest(of(value)?).iter().map(|byte| format!("{byte:02x}"))))
}

pub(super) fn reverse(args: &[Value]) -> Option<Value> {
    string(String::from_iter(printable(args.first()?)?.chars().rev()))
}

pub(super) fn trimmed(args: &[Value], trim: fn(&str) -> &str) -> Option<Value> {
    let [text] = args else { return None };
    string(trim(printable(text)?))
}

/// Changes the case of Latin letters that have one counterpart.
pub(super) fn mapped(args: &[Value], map: fn(char) -> Vec<char>) -> Option<Value> {
    let letter = |own: char| match map(own)[..] {
        [other] if own < '\u{180}' => Some(other),
        _ => None,
    };
    string(of(args.first()?)?.chars().map(letter).collect::<Option<String>>()?)
}

pub(super) fn holds(args: &[Value], test: fn(&str, &str) -> bool) -> Option<Value> {
    let [text, part] = args else { return None };
    Some(Value::Boolean(test(of(text)?, of(part)?)))
}

pub(super) fn pad(args: &[Value], at_start: bool) -> Option<Value> {
    let [text, length, fill] = args else { return None };
    let (text, fill) = (printable(text)?, printable(fill).filter(|it| !it.is_empty())?);
    let length = length.as_integer().filter(|it| (0..1000).contains(it))? as usize;
    let text = &text[..text.len().min(length)];
    let fill = String::from_iter(fill.chars().cycle().take(length - text.len()));
    string(if at_start { fill + text } else { text.to_owned() + &fill })
}

pub(super) fn split_part(args: &[Value]) -> Option<Value> {
    let [text, separator, number] = args else { return None };
    let at = usize::try_from(number.as_integer()?.checked_sub(1)?).ok()?;
    string(of(text)?.split(of(separator).filter(|it| !it.is_empty())?).nth(at).unwrap_or(""))
}

/// The operands that are not NULL, with the first between them.
pub(super) fn concat_with(args: &[Value]) -> Option<Value> {
    let parts = args.get(1..)?.iter().filter(|it| !it.is_null()).map(of);
    string(parts.collect::<Option<Vec<_>>>()?.join(of(&args[0])?))
}

/// It cannot fail if it has an operand for each `%s`, and no other field.
pub(super) fn formatted(args: &[Value]) -> Option<Value> {
    let mut fields = of(args.first()?)?.split('%').skip(1);
    let is_safe = fields.clone().count() < args.len() && fields.all(|it| it.starts_with('s'));
    is_safe.then_some(Value::UNCOMPUTED)
}

/// The strings that are not NULL, each after its separator, or else after the `usual` one.
pub(super) fn joined(rows: &[Vec<Value>], usual: Option<&str>) -> Option<Value> {
    let mut all: Option<String> = None;
    for row in rows.iter().filter(|row| row.first() != Some(&Value::Null)) {
        let (text, separator) = (of(row.first()?)?, row.get(1).map_or(usual, of)?);
        all = Some(all.map_or(text.to_owned(), |all| all + separator + text));
    }
    all.map_or(Some(Value::Null), string)
}

/// Whether the match of a text with a pattern, between `before` and `after`, is as `wanted`.
pub(super) fn test(args: &[Value], before: &str, after: &str, wanted: bool) -> Option<Value> {
    let [text, pattern] = args else { return None };
    let pattern = printable(pattern).filter(|it| is_shared(it))?;
    let found = matches(printable(text)?, &format!("{before}{pattern}{after}"))?;
    Some(Value::Boolean(found == wanted))
}

/// The same for an operator that matches the whole text in some versions, and a part in others.
pub(super) fn test_either(args: &[Value], wanted: bool) -> Option<Value> {
    test(args, "", "", wanted).filter(|it| test(args, "^(?:", ")$", wanted).as_ref() == Some(it))
}

/// Whether all engines read a regular expression alike.
fn is_shared(pattern: &str) -> bool {
    let is_escape = |rest: &str| rest.starts_with(|it| "dws.+*?()[]^$|-/@".contains(it));
    let is_count = |rest: &str| {
        let count = rest.split_once('}').map_or("", |(count, _)| count);
        count.starts_with(|it: char| it.is_ascii_digit())
            && count.split(',').all(|it| it.len() < 3 && it.bytes().all(|it| it.is_ascii_digit()))
    };
    let is_nested = |rest: &str| {
        !rest.contains(']') || rest.starts_with([']', ':', '=']) || rest.starts_with("^]")
    };
    let odd = [
        "(?", "&&", "--", "~~", "*+", "++", "?+", "}+", "**", "^*", "^+", "^?", "$*", "$+", "$?",
        "\\w-", "\\d-", "\\s-",
    ];
    pattern.split('\\').skip(1).all(is_escape)
        && pattern.split('{').skip(1).all(is_count)
        && !pattern.split('[').skip(1).any(is_nested)
        && !odd.iter().any(|it| pattern.contains(it))
}

fn matches(text: &str, pattern: &str) -> Option<bool> {
    thread_local! {
        static COMPILED: RefCell<FxHashMap<String, Option<Regex>>> = RefCell::default();
    }
    COMPILED.with_borrow_mut(|compiled| {
        if compiled.len() > MAX_PATTERNS {
            compiled.clear();
        }
        let regex = compiled.entry(pattern.to_owned()).or_insert_with(|| Regex::new(pattern).ok());
        Some(regex.as_ref().filter(|_| text.len() < 1000)?.is_match(text))
    })
}

/// LIKE, where neither the case of letters nor an escape character matters.
pub(super) fn like_in_any_case(operands: &[Value]) -> Option<Value> {
    let plain = |at: usize| of(&operands[at]).filter(|it| it.is_ascii() && !it.contains('\\'));
    let (text, pattern) = plain(0).zip(plain(1))?;
    let like = |text: &str, pattern: &str| crate::eval::text::like(text, pattern, "").ok();
    let matches = like(text, pattern)?;
    (like(&text.to_ascii_lowercase(), &pattern.to_ascii_lowercase())? == matches)
        .then_some(Value::Boolean(matches))
}
