//! How names fold and match, and what to suggest for one that matches nothing.

use std::borrow::Cow;

use sqlparser::ast::{Ident, ObjectName};

use super::Dialect;
use super::parse::origin;
use crate::tree::Origin;
use crate::{Error, Result};

impl Dialect {
    /// The name that an identifier stands for.
    pub(super) fn fold(self, ident: &Ident) -> Cow<'_, str> {
        let folds = self == Self::Postgres && ident.quote_style.is_none();
        if folds && ident.value.bytes().any(|byte| byte.is_ascii_uppercase()) {
            Cow::Owned(ident.value.to_ascii_lowercase())
        } else {
            Cow::Borrowed(&ident.value)
        }
    }

    /// Whether two folded names are the same.
    pub(super) fn same_name(self, a: &str, b: &str) -> bool {
        if self == Self::Postgres { a == b } else { a.eq_ignore_ascii_case(b) }
    }

    /// The folded parts of a qualified name, and where it stands.
    pub(super) fn fold_all(self, name: &ObjectName) -> Result<(Vec<Cow<'_, str>>, Origin)> {
        let (mut parts, mut at) = (Vec::with_capacity(name.0.len()), Origin::UNKNOWN);
        for part in &name.0 {
            let ident = part.as_ident().ok_or_else(|| unsupported("a computed name", at))?;
            at = cover(at, origin(ident.span));
            parts.push(self.fold(ident));
        }
        if parts.is_empty() { Err(unsupported("an empty name", at)) } else { Ok((parts, at)) }
    }
}

/// Whether a schema is the one in which an engine puts unqualified names.
pub(super) fn is_default_schema(name: &str) -> bool {
    ["public", "main", "default"].iter().any(|schema| schema.eq_ignore_ascii_case(name))
}

/// The error for a name that is none of `known`.
pub(super) fn unknown<'a>(
    kind: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
    at: Origin,
) -> Error {
    let hint =
        nearest(name, known).map(|known| format!("; did you mean `{known}`?")).unwrap_or_default();
    Error::Name(format!("unknown {kind} `{name}`{hint}"), at)
}

/// The known name that is most like this one, if any is close.
pub(super) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let last = |name: &str| name.rsplit('.').next().unwrap_or(name).to_lowercase();
    let wanted = last(name);
    let tolerance = (wanted.len() / 3).clamp(1, 4).min(wanted.len().saturating_sub(1));
    known
        .into_iter()
        .filter(|known| !known.is_empty() && wanted.len() <= 256)
        .map(|known| (strsim::osa_distance(&wanted, &last(known)), known))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, known)| known)
}

pub(super) fn unsupported(what: impl Into<String>, at: Origin) -> Error {
    Error::Unsupported(what.into(), at)
}

pub(super) fn invalid(message: impl Into<String>, at: Origin) -> Error {
    Error::Invalid(message.into(), at)
}

/// The least span that holds both.
pub(super) fn cover(a: Origin, b: Origin) -> Origin {
    match (a.is_known(), b.is_known()) {
        (true, true) => Origin::new(
            (a.line, a.column).min((b.line, b.column)),
            (a.end_line, a.end_column).max((b.end_line, b.end_column)),
        ),
        (true, false) => a,
        _ => b,
    }
}

/// The same kind of error, with its message and origin changed by `edit`.
pub(super) fn amend(mut error: Error, edit: impl FnOnce(&mut String, &mut Origin)) -> Error {
    let (Error::Syntax(message, at)
    | Error::Name(message, at)
    | Error::Type(message, at)
    | Error::Unsupported(message, at)
    | Error::Invalid(message, at)
    | Error::Limit(message, at)) = &mut error;
    edit(message, at);
    error
}
