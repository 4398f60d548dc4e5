//! Errors as the exceptions of `isoplan._errors`.

use pyo3::prelude::*;

use crate::Error;

/// The exception for `error`, whose position is one in `text`.
pub(super) fn raise(py: Python, error: Error, text: Option<&str>) -> PyErr {
    let class = match error {
        Error::Syntax(..) => "ParseError",
        Error::Name(..) => "UnknownNameError",
        Error::Type(..) => "TypeMismatchError",
        Error::Unsupported(..) => "UnsupportedError",
        Error::Invalid(..) => "InvalidError",
        Error::Limit(..) => "LimitError",
    };
    let at = error.origin();
    let span = at.is_known().then_some((at.line, at.column, at.end_line, at.end_column));
    py.import("isoplan._errors")
        .and_then(|errors| errors.call_method1(class, (error.to_string(), span, text)))
        .map_or_else(|failure| failure, PyErr::from_value)
}
