//! Tables that have a rowid unless they say otherwise, and whose columns take any words as a type.

use sqlparser::ast;
use sqlparser::tokenizer::Token;

use super::declared::Declared;
use super::draft::{Draft, Enforces, Needs};
use super::label::Trust;
use super::reader::Reader;
use crate::Result;
use crate::plan::{Attribute, DataType};
use crate::sql::identifier;

/// The words that end a column's type.
const AFTER_TYPE: &[&str] = &[
    "AS",
    "CHECK",
    "COLLATE",
    "CONSTRAINT",
    "DEFAULT",
    "DEFERRABLE",
    "GENERATED",
    "NOT",
    "NULL",
    "PRIMARY",
    "REFERENCES",
    "UNIQUE",
];

/// Looks past a table's columns at its options.
pub(super) fn peek_options(reader: &mut Reader, draft: &mut Draft) {
    let start = reader.parser.index();
    if *reader.token(0) == Token::LParen {
        reader.skip();
        draft.is_strict = reader.has("STRICT");
        draft.has_rowid = !reader.has("WITHOUT ROWID");
    }
    draft.enforces = Enforces::Keys;
    reader.rewind(start);
}

pub(super) fn column_type(reader: &mut Reader, draft: &Draft) -> (DataType, Needs) {
    let mut words = Vec::new();
    while !AFTER_TYPE.iter().any(|word| reader.sees(word)) {
        match reader.token(0) {
            Token::Word(word) => words.push(word.value.to_ascii_uppercase()),
            Token::SingleQuotedString(word) => words.push(word.to_ascii_uppercase()),
            // A length changes nothing, but that INTEGER(9) is no rowid.
            Token::LParen => words.push("()".into()),
            _ => break,
        }
        reader.skip();
    }
    let name = words.join(" ");
    let written = match &*name {
        "" => ast::DataType::Unspecified,
        "ANY" if draft.is_strict => ast::DataType::Unspecified,
        name => {
            let name = ast::Ident::new(name.trim_end_matches(" ()"));
            ast::DataType::Custom(vec![name].into(), Vec::new())
        }
    };
    let ty = reader.dialect.data_type(&written, true, &|_| None);
    (ty, Needs { type_name: name, ..Needs::default() })
}

/// The CHECK that holds a column to one storage class.
fn class_check(column: &str, class: &str, reader: &Reader) -> Result<Declared> {
    let column = identifier(column, reader.dialect);
    Declared::implied(&format!("typeof({column}) IN ('{class}', 'null')"), Trust::Enforced, reader)
}

/// What a column of a STRICT table is held to.
pub(super) fn strictness(
    column: &Attribute,
    needs: &Needs,
    draft: &Draft,
    reader: &Reader,
) -> Result<Option<Declared>> {
    let class = match &*needs.type_name {
        _ if !draft.is_strict => return Ok(None),
        "INT" | "INTEGER" => "integer",
        "REAL" => "real",
        "TEXT" => "text",
        "BLOB" => "blob",
        _ => return Ok(None),
    };
    class_check(&column.name, class, reader).map(Some)
}

/// Makes the rowid of a primary key on one column of the type INTEGER.
pub(super) fn find_rowid(
    draft: &mut Draft,
    declared: &mut Vec<Declared>,
    reader: &Reader,
) -> Result<()> {
    let key = declared.iter().find_map(Declared::lone_primary_key).filter(|_| draft.has_rowid);
    let Some(Ok(at)) = key.map(|name| draft.position(name, reader.dialect, reader.here())) else {
        return Ok(());
    };
    let column = &mut draft.columns[at];
    if draft.needs.get(&column.id).is_some_and(|it| it.type_name == "INTEGER") {
        column.nullable = false;
        if !draft.is_strict {
            declared.push(class_check(&column.name, "integer", reader)?);
        }
    }
    Ok(())
}
