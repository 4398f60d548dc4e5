//! Constraints as a statement declares them, before their table's columns are all known.

use std::sync::Arc;

use sqlparser::ast;
use sqlparser::tokenizer::Span;

use super::Path;
use super::label::{Label, Trust};
use super::layout::Layout;
use super::reader::Reader;
use crate::Result;
use crate::sql::parse;
use crate::tree::Origin;

/// A constraint as written. It may name columns that are defined after it.
pub(super) struct Declared {
    pub(super) name: Option<Arc<str>>,
    pub(super) columns: Vec<Arc<str>>,
    pub(super) kind: Kind,
    /// Ends the name that the engine would give it.
    pub(super) suffix: &'static str,
    pub(super) included: Vec<Arc<str>>,
    pub(super) is_deferrable: bool,
    pub(super) trust: Trust,
    pub(super) cascades: bool,
    /// It is a column's own primary key, with DESC.
    pub(super) descends: bool,
    /// Columns on which rows that differ are sure to satisfy it, if it is stricter than `kind` says.
    pub(super) apart: Option<Vec<Arc<str>>>,
    pub(super) layout: Option<Arc<Layout>>,
    pub(super) at: Origin,
}

pub(super) enum Kind {
    Primary,
    Unique,
    Foreign(Path, Vec<Arc<str>>),
    Check(Box<ast::Expr>),
    /// What a column is generated as.
    Formula(Box<ast::Expr>),
    NotNull,
    Unused,
    /// It cannot be read.
    Unknown,
}

impl Declared {
    pub(super) fn new(
        name: Option<Arc<str>>,
        columns: Vec<Arc<str>>,
        kind: Kind,
        at: Origin,
    ) -> Self {
        let suffix = match kind {
            Kind::Primary => "_pkey",
            Kind::Foreign(..) => "_fkey",
            Kind::Check(_) => "_check",
            _ => "_key",
        };
        Self {
            name,
            columns,
            kind,
            suffix,
            included: Vec::new(),
            is_deferrable: false,
            trust: Trust::Enforced,
            cascades: false,
            descends: false,
            apart: None,
            layout: None,
            at,
        }
    }

    pub(super) fn key(
        name: Option<Arc<str>>,
        columns: Vec<Arc<str>>,
        is_primary: bool,
        at: Origin,
    ) -> Self {
        Self::new(name, columns, if is_primary { Kind::Primary } else { Kind::Unique }, at)
    }

    /// A CHECK for what the engine asks of a column by itself. No statement can name it.
    pub(super) fn implied(condition: &str, trust: Trust, reader: &Reader) -> Result<Self> {
        let mut tokens = parse::tokenize(condition, reader.dialect)?;
        tokens.iter_mut().for_each(|token| token.span = Span::empty());
        let condition = parse::with_parser(tokens, reader.dialect, |parser| {
            parse::attempt(parser, |parser| parser.parse_expr())
        })?;
        let kind = Kind::Check(condition.into());
        Ok(Self { trust, ..Self::new(Some("".into()), Vec::new(), kind, reader.here()) })
    }

    /// The column of a primary key that has one, unless the column itself says DESC.
    pub(super) fn lone_primary_key(&self) -> Option<&Arc<str>> {
        let is_it = matches!(self.kind, Kind::Primary) && self.columns.len() == 1;
        self.columns.first().filter(|_| is_it && !self.descends)
    }

    /// An index, which may make some columns a key.
    pub(super) fn index(
        name: Option<Arc<str>>,
        key: Option<Vec<Arc<str>>>,
        included: Vec<Arc<str>>,
        at: Origin,
    ) -> Self {
        match key {
            Some(key) => {
                Self { suffix: Label::INDEX, included, ..Self::new(name, key, Kind::Unique, at) }
            }
            None => Self { suffix: Label::INDEX, ..Self::new(name, Vec::new(), Kind::Unused, at) },
        }
    }
}
