//! The engine's own function, and a rule about it.

use isoplan::plan::{DataType, Declaration, FunctionKind, NullBehavior, Value, Volatility};

/// What the rule files of an engine would hold.
pub const RULES: &str = r#"
(format 1)

(rule fold-once
  "A folded text has no capitals left."
  (call "fold" (call "fold" ?text))
  ~> (call "fold" ?text))
"#;

/// `fold(text)` turns ASCII capitals into small letters.
pub fn declaration() -> Declaration {
    Declaration::new(FunctionKind::Scalar(DataType::TEXT), Volatility::Immutable)
        .with_parameters([DataType::TEXT])
        .with_nulls(NullBehavior::ExactlyIfAny)
        .never_failing()
        .with_evaluation(evaluate)
}

/// The optimizer and the executor share this, so they cannot disagree.
pub fn evaluate(operands: &[Value]) -> Option<Value> {
    match operands {
        [Value::String(text)] => Some(Value::String(text.to_ascii_lowercase().into())),
        [Value::Null] => Some(Value::Null),
        _ => None,
    }
}
