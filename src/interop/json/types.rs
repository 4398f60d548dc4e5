//! Types in stored plans. One that passes through is `other:` and its name or, if more is known of
//! it, `described:` and the JSON text `[name, equality, ordered, shape, parts…]`.

use serde_json::{Value as Json, json};

use super::words::Spelled;
use crate::plan::{DataType, Description, Equality, Shape, Symbol};

pub(super) fn spell(ty: DataType) -> String {
    match nested(ty) {
        Json::String(word) => word,
        described => format!("described:{described}"),
    }
}

fn nested(ty: DataType) -> Json {
    let DataType::Other(Description { name, equality, ordered, shape }) = ty else {
        return ty.to_string().into();
    };
    if ty == DataType::named(name.as_str()) || ty == DataType::timestamp_tz() {
        return format!("other:{name}").into();
    }
    let field = |(name, ty): &(Symbol, DataType)| json!([name.as_str(), nested(*ty)]);
    let (shape, parts) = match shape {
        Shape::Unknown => ("unknown", Vec::new()),
        Shape::Scalar => ("scalar", Vec::new()),
        Shape::Uuid => ("uuid", Vec::new()),
        Shape::Address => ("address", Vec::new()),
        Shape::Instant => ("instant", Vec::new()),
        Shape::Collated => ("collated", Vec::new()),
        Shape::Padded(length) => ("padded", vec![json!(length)]),
        Shape::Caseless(length) => ("caseless", vec![json!(length)]),
        Shape::Dynamic(usual) => ("dynamic", vec![nested(*usual)]),
        Shape::Enum(labels) => ("enum", labels.iter().map(|it| it.as_str().into()).collect()),
        Shape::Array(element) => ("array", vec![nested(*element)]),
        Shape::Map(key, value) => ("map", vec![nested(*key), nested(*value)]),
        Shape::Row(fields) => ("row", fields.iter().map(field).collect()),
    };
    let own = [json!(name.as_str()), json!(equality.spell()), json!(ordered), json!(shape)];
    own.into_iter().chain(parts).collect()
}

pub(super) fn read(word: &str) -> Option<DataType> {
    match word.strip_prefix("described:") {
        Some(text) => read_nested(&serde_json::from_str(text).ok()?),
        None => read_plain(word),
    }
}

fn read_nested(json: &Json) -> Option<DataType> {
    let Some([name, equality, ordered, shape, parts @ ..]) = json.as_array().map(Vec::as_slice)
    else {
        return read_plain(json.as_str()?);
    };
    let symbol = |json: &Json| json.as_str().map(Symbol::new);
    let field = |json: &Json| symbol(&json[0]).zip(read_nested(&json[1]));
    let shape = match (shape.as_str()?, parts) {
        ("unknown", []) => Shape::Unknown,
        ("scalar", []) => Shape::Scalar,
        ("uuid", []) => Shape::Uuid,
        ("address", []) => Shape::Address,
        ("instant", []) => Shape::Instant,
        ("collated", []) => Shape::Collated,
        ("padded", [length]) => Shape::Padded(serde_json::from_value(length.clone()).ok()?),
        ("caseless", [length]) => Shape::Caseless(serde_json::from_value(length.clone()).ok()?),
        ("dynamic", [usual]) => Shape::Dynamic(read_nested(usual)?),
        ("enum", _) => Shape::Enum(parts.iter().map(symbol).collect::<Option<_>>()?),
        ("array", [element]) => Shape::Array(read_nested(element)?),
        ("map", [key, value]) => Shape::Map(read_nested(key)?, read_nested(value)?),
        ("row", _) => Shape::Row(parts.iter().map(field).collect::<Option<_>>()?),
        _ => return None,
    };
    let (equality, ordered) = (Equality::read(equality.as_str()?)?, ordered.as_bool()?);
    Some(Description { name: symbol(name)?, equality, ordered, shape }.into())
}

fn read_plain(word: &str) -> Option<DataType> {
    use DataType::*;
    if let Some(name) = word.strip_prefix("other:") {
        let zoned = DataType::timestamp_tz();
        return Some(if name == zoned.to_string() { zoned } else { DataType::named(name) });
    }
    let (word, extended) = word.strip_prefix("EXTENDED ").map_or((word, false), |it| (it, true));
    let ty = match word.strip_suffix(')').and_then(|word| word.split_once('(')) {
        Some(("VARCHAR", length)) => Varchar(Some(length.parse().ok()?)),
        Some(("DECIMAL", digits)) => {
            let (precision, scale) = digits.split_once(',')?;
            let (precision, scale) = (precision.parse().ok()?, scale.trim().parse().ok()?);
            (precision <= 38 && scale <= 38).then_some(Decimal(precision, scale))?
        }
        _ => [Null, Boolean, TinyInt, SmallInt, Integer, BigInt, HugeInt, Numeric, Real, Double]
            .into_iter()
            .chain([DataType::TEXT, DataType::VARCHAR, Date, Time, Timestamp, Interval, Unknown])
            .find(|ty| ty.to_string() == word)?,
    };
    Some(ty.extended_if(extended))
}
