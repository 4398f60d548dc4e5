//! What an index holds, and in which order. This only steers costs, so an index that is not
//! understood is left out without a warning.

use std::sync::Arc;

use sqlparser::ast;
use sqlparser::tokenizer::Token;

use super::reader::Reader;
use crate::Result;
use crate::plan::{Attribute, Catalog, ExprId, Index, IndexMethod, Rex, SortKey, Table};
use crate::sql::{Dialect, bind, parse};

/// An index as written. It is bound last, since its columns may yet change their types or go.
#[derive(Debug)]
pub(super) struct Layout {
    method: IndexMethod,
    keys: Vec<Key>,
    included: Vec<Arc<str>>,
    condition: Option<ast::Expr>,
    /// See [`Index::is_unique`].
    pub(super) is_unique: bool,
    /// The names that the table's columns had at the time.
    names: Vec<(ExprId, Arc<str>)>,
}

#[derive(Debug)]
struct Key {
    expr: ast::Expr,
    descending: bool,
    nulls_first: bool,
    /// Its operator class orders strings by their bytes, for LIKE.
    is_for_patterns: bool,
}

impl Layout {
    /// Reads what follows the table's name in CREATE INDEX, and leaves the reader where it was.
    pub(super) fn peek(reader: &mut Reader, columns: &[Attribute]) -> Option<Self> {
        let start = reader.parser.index();
        let layout = Self::read(reader, columns);
        reader.rewind(start);
        layout.ok()
    }

    fn read(reader: &mut Reader, columns: &[Attribute]) -> Result<Self> {
        let mut method = if !reader.eat("USING") || reader.eat_any(&["BTREE", "ART"]) {
            IndexMethod::Ordered
        } else if reader.eat("HASH") {
            IndexMethod::Hash
        } else if reader.eat_any(&["GIN", "GIST", "SPGIST"]) {
            IndexMethod::Inverted
        } else {
            return Err(reader.expected("a known kind of index"));
        };
        let mut keys = reader.list(Key::read)?;
        // Such a key finds equal values, but serves no range and no ORDER BY.
        if let Some(first) = keys.iter().position(|key| key.is_for_patterns) {
            method = if first == 0 { IndexMethod::Hash } else { method };
            keys.truncate(first.max(1));
        }
        let included = if reader.eat("INCLUDE") { reader.list(Reader::name)? } else { Vec::new() };
        let condition = reader.skip_past("WHERE").then(|| expression(reader)).transpose()?;
        let names = columns.iter().map(|column| (column.id, column.name.clone())).collect();
        Ok(Self { method, keys, included, condition, is_unique: false, names })
    }

    pub(super) fn bind(
        &self,
        columns: &[Attribute],
        schema: &dyn Catalog,
        dialect: Dialect,
    ) -> Option<Index> {
        let as_named = |(id, name): &(ExprId, Arc<str>)| {
            let column = columns.iter().find(|column| column.id == *id)?;
            Some(Attribute { name: name.clone(), ..column.clone() })
        };
        let scope: Vec<_> = self.names.iter().filter_map(as_named).collect();
        let bind = |expr: &ast::Expr| bind::bind_indexed(expr, &scope, schema, dialect);
        let key = |&Key { ref expr, descending, nulls_first, .. }: &Key| {
            Some(SortKey { expr: bind(expr)?, descending, nulls_first })
        };
        let included = |name: &Arc<str>| {
            let id = scope.iter().find(|column| dialect.same_name(&column.name, name))?.id;
            columns.iter().position(|column| column.id == id)
        };
        let condition = match &self.condition {
            Some(condition) => Some(bind(condition)?),
            None => None,
        };
        Some(Index {
            method: self.method,
            columns: columns.to_vec(),
            keys: self
                .keys
                .iter()
                .map(key)
                .collect::<Option<_>>()
                .filter(|it: &Vec<_>| !it.is_empty())?,
            included: self.included.iter().map(included).collect::<Option<_>>()?,
            condition,
            is_unique: self.is_unique,
        })
    }
}

impl Key {
    fn read(reader: &mut Reader) -> Result<Self> {
        let is_column = matches!(reader.token(0), Token::Word(_))
            && matches!(reader.token(1), Token::Word(_) | Token::Comma | Token::RParen)
            && !reader.sees_at(1, "COLLATE");
        let expr = match is_column {
            true => parse::attempt(reader.parser, |it| it.parse_identifier())
                .map(ast::Expr::Identifier)?,
            false => expression(reader)?,
        };
        let start = reader.parser.index();
        reader.skip_item();
        let descending = reader.has_read(start, "DESC");
        let default = reader.dialect.spec().meaning.nulls_first.unwrap_or([false, true]);
        let nulls_first = reader.has_read(start, "NULLS FIRST")
            || (default[usize::from(descending)] && !reader.has_read(start, "NULLS LAST"));
        let is_for_patterns =
            reader.words_since(start).iter().any(|word| word.ends_with("_pattern_ops"));
        Ok(Self { expr, descending, nulls_first, is_for_patterns })
    }
}

fn expression(reader: &mut Reader) -> Result<ast::Expr> {
    parse::attempt(reader.parser, |parser| parser.parse_expr())
}

/// The index that enforces a key.
pub(super) fn key_index(table: &Table, key: &[usize]) -> Index {
    let columns: Vec<_> = (table.columns.iter())
        .map(|it| Attribute::new(it.name.clone(), it.ty).with_nullable(it.nullable))
        .collect();
    let ascending = |at: &usize| SortKey {
        expr: Rex::column(&columns[*at]),
        descending: false,
        nulls_first: false,
    };
    let keys = key.iter().map(ascending).collect();
    Index::new(IndexMethod::Ordered, columns, keys)
}
