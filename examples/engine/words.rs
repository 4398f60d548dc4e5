//! The engine's own operator.

use std::sync::Arc;

use isoplan::plan::{
    Attribute, AttributeSet, Builder, DataType, Extension, Rel, Rex, UserOperator, Value, col,
};
use isoplan::{Error, Result};

/// Repeats each row once for each word of a text, and appends that word.
#[derive(Debug)]
pub struct Words;

impl Words {
    /// The operator over one column of `input`. SQL has no syntax for it, so a builder goes on.
    pub fn of(input: Rel, column: &str) -> Result<Builder> {
        let text = Builder::from(input.clone()).resolve(col(column))?;
        Extension::checked(Arc::new(Self), vec![input], vec![text]).map(Builder::from)
    }

    /// The words of a text. NULL has none.
    pub fn split(text: &Value) -> Vec<Value> {
        let Value::String(text) = text else { return Vec::new() };
        text.split_whitespace().map(|word| Value::String(word.into())).collect()
    }
}

impl UserOperator for Words {
    fn name(&self) -> &str {
        "Words"
    }

    fn columns(&self, inputs: &[Rel], args: &[Rex]) -> Result<Vec<Attribute>> {
        match (inputs, args) {
            ([input], [text]) if text.ty() == DataType::TEXT => {
                Ok([input.output(), &[Attribute::new("word", DataType::TEXT)]].concat())
            }
            _ => Err(Error::Type("Words takes one input and one text".into(), Default::default())),
        }
    }

    // These two let a plan with the operator be compared and cached.
    fn settings(&self) -> Option<String> {
        Some(String::new())
    }

    fn is_deterministic(&self) -> bool {
        true
    }

    fn not_null(&self, node: &Extension) -> AttributeSet {
        node.own_columns()
    }

    // Each row is split by itself. A limit may not pass, though: a row can have no words.
    fn filterable(&self, node: &Extension) -> AttributeSet {
        node.passed_columns()
    }

    fn allows_pruning(&self) -> bool {
        true
    }

    fn rows(&self, _: &Extension, inputs: &[f64]) -> Option<f64> {
        Some(3.0 * inputs[0])
    }

    fn cost(&self, _: &Extension, inputs: &[f64], rows: f64) -> Option<f64> {
        Some(10.0 * inputs[0] + rows)
    }
}
