//! Literals and parameters.

use sqlparser::ast;

use super::Binder;
use super::expr::{null, string};
use crate::plan::{DataType, Float, Rex, RexKind, Value};
use crate::sql::Dialect;
use crate::sql::names::unsupported;
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn literal(
        &mut self,
        ast::ValueWithSpan { value, span }: &ast::ValueWithSpan,
    ) -> Result<Rex> {
        let at = self.reach(*span);
        let literal = match value {
            ast::Value::Number(text, long) => return self.number(text, *long),
            ast::Value::SingleQuotedString(text) | ast::Value::DoubleQuotedString(text) => {
                string(text)
            }
            ast::Value::Boolean(truth) => Rex::boolean(*truth),
            ast::Value::Null => null(),
            ast::Value::Placeholder(name)
                if name.len() > 1 && name.starts_with(['?', '$', ':']) =>
            {
                if !name[1..].chars().all(|c| c.is_alphanumeric() || c == '_') {
                    return Err(unsupported("this name of a parameter", at));
                }
                Rex::new(RexKind::Param(name.as_str().into()), DataType::Unknown)
            }
            _ => return Err(unsupported("this kind of literal", at)),
        };
        Ok(literal.with_origin(at))
    }

    /// A number, which may have a sign. `long` says that the tokenizer took an `L` from its end.
    pub(super) fn number(&self, written: &str, long: bool) -> Result<Rex> {
        let plain;
        let text = if written.contains('_') {
            plain = written.replace('_', "");
            &plain
        } else {
            written
        };
        let digits = text.trim_end_matches(|c: char| c.is_alphabetic());
        let takes_suffix = matches!(self.dialect, Dialect::Generic | Dialect::Spark);
        let has_exponent = digits.contains(['e', 'E']);
        let typed = |ty| Value::parse(digits, ty).map(|value| (value, ty));
        let number = match text[digits.len()..].to_ascii_uppercase().as_str() {
            "" if long => typed(DataType::BigInt).filter(|_| takes_suffix),
            "" if has_exponent && self.dialect.is_like_postgres() => exact_with_exponent(digits),
            "" if has_exponent => typed(DataType::Double),
            "" => Value::parse_exact(digits).map(|(value, ty)| match ty {
                // DuckDB counts the zero before the point.
                DataType::Decimal(precision @ ..38, scale)
                    if self.dialect == Dialect::DuckDb
                        && precision == scale
                        && digits.contains("0.") =>
                {
                    (value, DataType::Decimal(precision + 1, scale))
                }
                _ => (value, ty),
            }),
            _ if !takes_suffix => None,
            "Y" => typed(DataType::TinyInt),
            "S" => typed(DataType::SmallInt),
            "F" => typed(DataType::Real),
            "D" => typed(DataType::Double),
            "BD" => exact_with_exponent(digits),
            _ => None,
        };
        match number {
            Some((value, ty)) => Ok(Rex::literal(value, ty).with_origin(self.here)),
            None => match digits.parse::<f64>() {
                Ok(value)
                    if digits == text
                        && has_exponent
                        && value.is_normal()
                        && self.dialect == Dialect::Generic =>
                {
                    Ok(Rex::literal(Value::Float(Float(value)), DataType::Double)
                        .with_origin(self.here))
                }
                Ok(_) if digits == text && !long => {
                    Err(unsupported("a number of more than 38 digits", self.here))
                }
                _ => Err(Error::Syntax(format!("`{written}` is not a number"), self.here)),
            },
        }
    }
}

/// A decimal number such as `1.5e3`.
fn exact_with_exponent(text: &str) -> Option<(Value, DataType)> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (sign, mantissa) = mantissa.strip_prefix('-').map_or(("", mantissa), |rest| ("-", rest));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent = isize::from(exponent.parse::<i8>().ok()?);
    let zeros = |count: isize| "0".repeat(count.max(0).unsigned_abs());
    let point = whole.len().checked_add_signed(exponent.max(0))?;
    let digits = format!(
        "{}{whole}{fraction}{}",
        zeros(-exponent),
        zeros(exponent - fraction.len() as isize)
    );
    let (whole, fraction) = digits.split_at_checked(point)?;
    Value::parse_exact(&format!("{sign}{whole}.{fraction}"))
}
