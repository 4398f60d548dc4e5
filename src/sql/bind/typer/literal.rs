//! Literals and parameters.

use sqlparser::ast;

use super::{Template, Typer, digits_of_constant, null, string};
use crate::plan::{DataType, Rex, RexKind, Value};
use crate::sql::names::unsupported;
use crate::sql::types::exact_number;
use crate::{Error, Result};

impl Typer<'_> {
    pub(in crate::sql::bind) fn literal(self, value: &ast::Value) -> Result<Rex> {
        let literal = match value {
            ast::Value::Number(text, long) => return self.number(text, *long),
            ast::Value::SingleQuotedString(text) | ast::Value::DoubleQuotedString(text) => {
                if self.spec().syntax.backslash_escapes.is_none() && text.contains('\\') {
                    self.dispute("a backslash in a string");
                    self.findings.pass_whole();
                }
                self.spec().typing.into_iter().fold(string(text), |value, own| own.literal(value))
            }
            // It has the type of a padded string.
            ast::Value::NationalStringLiteral(_) => {
                Template::default().quoted(value, self.here)?.finish(self, DataType::Unknown)
            }
            ast::Value::Boolean(truth) => Rex::boolean(*truth),
            ast::Value::Null => null(),
            ast::Value::Placeholder(name)
                if name.len() > 1 && name.starts_with(['?', '$', ':']) =>
            {
                if !name[1..].chars().all(|c| c.is_alphanumeric() || c == '_') {
                    return Err(unsupported("this name of a parameter", self.here));
                }
                Rex::new(RexKind::Param(name.as_str().into()), DataType::Unknown)
            }
            ast::Value::HexStringLiteral(_) | ast::Value::SingleQuotedByteStringLiteral(_) => {
                // The syntax tree does not tell `0x1F` from `X'1F'`.
                self.findings.pass_whole();
                self.opaque("bits", Vec::new(), DataType::Unknown)
            }
            _ => return Err(unsupported("this kind of literal", self.here)),
        };
        Ok(literal.with_origin(self.here))
    }

    /// A number, which may have a sign. `long` says that the tokenizer took an `L` from its end.
    pub(in crate::sql::bind) fn number(self, written: &str, long: bool) -> Result<Rex> {
        let text = written.replace('_', "");
        let digits = text.trim_end_matches(|c: char| c.is_alphabetic());
        let typed = |ty| Value::parse(digits, ty).map(|value| (value, ty));
        let number = match (text[digits.len()..].to_ascii_uppercase().as_str(), long) {
            ("", false) => (self.spec().types.number)(digits),
            _ if !self.spec().syntax.hive_forms => None,
            ("", true) => typed(DataType::BigInt),
            ("Y", _) => typed(DataType::TinyInt),
            ("S", _) => typed(DataType::SmallInt),
            ("F", _) => typed(DataType::Real),
            ("D", _) => typed(DataType::Double),
            ("BD", _) => exact_number(digits)
                .map(|(value, ty)| (value.clone(), digits_of_constant(&Rex::literal(value, ty)))),
            _ => None,
        };
        match number {
            Some((value, ty)) => Ok(Rex::literal(value, ty).with_origin(self.here)),
            // It has more digits than isoplan computes with, or a type that is not known.
            None if digits == text && !long && digits.parse::<f64>().is_ok() => {
                self.dispute("the type of a number");
                Ok(Template::default().text(written).finish(self, DataType::Unknown))
            }
            None => Err(Error::Syntax(format!("`{written}` is not a number"), self.here)),
        }
    }
}
