//! JSON documents. Each is held as one text: without blanks, and with its keys in order.

use serde_json::Value as Json;

use crate::plan::{DataType, Shape, Value};

pub(crate) fn is_json(ty: DataType) -> bool {
    matches!(ty, DataType::Other(it) if it.shape == Shape::Scalar
        && matches!(it.name.as_str(), "JSON" | "JSONB"))
}

/// The document in a text, unless engines could keep it in different ways.
pub(crate) fn parse(text: &str) -> Option<Json> {
    fn is_plain(json: &Json) -> bool {
        match json {
            Json::Number(number) => number.is_i64(),
            Json::Array(items) => items.iter().all(is_plain),
            Json::Object(fields) => fields.values().all(is_plain),
            _ => true,
        }
    }
    let json = serde_json::from_str(text).ok().filter(is_plain)?;
    // An escape or a repeated key would be lost.
    let written = |text: &str| text.bytes().filter(|it| !it.is_ascii_whitespace()).count();
    (!text.contains('\\') && written(&json.to_string()) == written(text)).then_some(json)
}

pub(crate) fn read(text: &str) -> Option<Value> {
    parse(text).map(value)
}

pub(crate) fn value(mut json: Json) -> Value {
    json.sort_all_objects();
    Value::Json(json.to_string().into())
}
