//! Decodes a plan without losing any of it.
//!
//! Decoders skip the fields that they do not know, and Substrait both adds and removes fields: an
//! old plan would silently lose its LIMIT or its GROUP BY. So a plan is encoded again, and refused
//! if a field of its relations is missing then.

use prost::Message;
use prost::encoding::decode_varint;
use serde::Deserialize;
use serde_json::Value as Json;
use substrait_prost::Plan;

use super::grouping;
use crate::interop::build::{invalid, unsupported};
use crate::tree::Origin;
use crate::{Error, Result};

/// The deepest nesting of messages that is read or written.
pub(super) const MAX_DEPTH: usize = 4000;

/// The numbers of `Plan.relations`, and of `Rel.aggregate` with `AggregateRel.groupings`.
const RELATIONS: u64 = 3;
const GROUPING: [u64; 2] = [4, 3];

/// The numbers of `Plan.extension_uris` and of each one's `uri`, which URNs have replaced.
const URI: [u64; 2] = [1, 2];

pub(super) fn too_large() -> Error {
    Error::Limit("the Substrait plan nests too deeply or unfolds too far".into(), Origin::UNKNOWN)
}

/// Runs `f` with enough stack for the generated code, which recurses once for each of `depth`
/// nested messages. Pages that it does not reach cost nothing.
pub(super) fn with_room<T>(depth: usize, f: impl FnOnce() -> T) -> T {
    stacker::grow((depth + 64) * 64 * 1024, f)
}

/// Calls `read` with the plan in `bytes`.
pub(super) fn with_decoded<T>(bytes: &[u8], read: impl FnOnce(&Plan) -> Result<T>) -> Result<T> {
    let is_text = bytes.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace());
    let is_json = is_text && bytes.trim_ascii_start().starts_with(b"{");
    let depth = if is_json { json_depth(bytes) } else { binary_depth(bytes) };
    if depth > MAX_DEPTH {
        return Err(too_large());
    }
    with_room(depth, || read(&if is_json { from_json(bytes)? } else { from_binary(bytes)? }))
}

fn lost(field: &str) -> Error {
    unsupported(format!("{field}, which Substrait 0.{} does not have", super::write::MINOR_VERSION))
}

/// Fails if a plan says only by a URI that a function is not the standard's.
fn require_standard(plan: &Plan, mut uris: impl Iterator<Item = impl AsRef<str>>) -> Result<()> {
    let is_standard = |uri: &str| {
        uri.contains("/substrait-io/substrait/")
            || uri.trim_start_matches('/').starts_with("functions_")
    };
    match uris.find(|uri| plan.extension_urns.is_empty() && !is_standard(uri.as_ref())) {
        Some(uri) => Err(lost(&format!("the extension URI `{}`", uri.as_ref()))),
        None => Ok(()),
    }
}

fn from_binary(bytes: &[u8]) -> Result<Plan> {
    let decode = |bytes: &[u8]| {
        Plan::decode(bytes).map_err(|error| invalid(format!("no Substrait plan: {error}")))
    };
    let plan = decode(bytes)?;
    let inner = |message, number| {
        fields(message).filter_map(move |field| field.payload.filter(|_| field.number == number))
    };
    let uris = inner(bytes, URI[0]).flat_map(|declaration| inner(declaration, URI[1]));
    require_standard(&plan, uris.map(String::from_utf8_lossy))?;
    let (kept, mut path) = (plan.encode_to_vec(), Vec::new());
    if keeps_fields(bytes, &kept, &mut path) {
        return Ok(plan);
    }
    if path[..path.len() - 1].ends_with(&GROUPING) {
        let bytes = grouping::respelled(bytes, &kept, false);
        let plan = decode(&bytes)?;
        path.clear();
        if keeps_fields(&bytes, &plan.encode_to_vec(), &mut path) {
            return Ok(plan);
        }
    }
    let tail: Vec<_> = path[path.len().saturating_sub(3)..].iter().map(u64::to_string).collect();
    Err(lost(&format!("the protobuf field at `….{}`", tail.join("."))))
}

/// Whether the message `kept` has every field of `given`. If not, `path` leads to one that it lacks.
fn keeps_fields(given: &[u8], kept: &[u8], path: &mut Vec<u64>) -> bool {
    let mut kept_fields: Vec<_> = fields(kept).map(|it| (it.number, it.payload)).collect();
    kept_fields.sort_by_key(|(number, _)| *number);
    let mut given_fields: Vec<_> = fields(given).map(|it| (it.number, it.payload)).collect();
    given_fields.sort_by_key(|(number, _)| *number);
    for repeats in given_fields.chunk_by(|a, b| a.0 == b.0) {
        let number = repeats[0].0;
        // Producers spell a grouping set in the old way too.
        let redundant = path.ends_with(&GROUPING) && !kept.is_empty() && number == 1;
        if redundant || (path.is_empty() && number != RELATIONS) {
            continue;
        }
        path.push(number);
        let start = kept_fields.partition_point(|(own, _)| *own < number);
        let mut twins =
            kept_fields[start..].iter().take_while(|(own, _)| *own == number).peekable();
        let intact = twins.peek().is_some()
            && repeats.iter().zip(twins).all(|pair| match pair {
                ((_, Some(given)), (_, Some(kept))) => {
                    given == kept || keeps_fields(given, kept, path)
                }
                _ => true,
            });
        if !intact {
            return false;
        }
        path.pop();
    }
    true
}

pub(super) struct Field<'b> {
    pub number: u64,
    /// Its bytes, if it has a length.
    pub payload: Option<&'b [u8]>,
    /// All of it, with its key.
    pub whole: &'b [u8],
}

/// A message's fields, as far as they parse.
pub(super) fn fields(mut bytes: &[u8]) -> impl Iterator<Item = Field<'_>> {
    std::iter::from_fn(move || {
        let start = bytes;
        let key = decode_varint(&mut bytes).ok()?;
        let payload = match key & 7 {
            0 => decode_varint(&mut bytes).ok().map(|_| None)?,
            1 => bytes.split_off(..8).map(|_| None)?,
            2 => {
                let length = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
                // The decoder enters a message that claims more than its parent holds.
                bytes.split_off(..length.min(bytes.len()))
            }
            // A group has no length, so all the rest may nest in it.
            3 => Some(std::mem::take(&mut bytes)),
            4 => None,
            5 => bytes.split_off(..4).map(|_| None)?,
            _ => return None,
        };
        Some(Field { number: key >> 3, payload, whole: &start[..start.len() - bytes.len()] })
    })
}

/// A bound on how deeply messages nest: whatever could be one counts as one.
fn binary_depth(bytes: &[u8]) -> usize {
    let (mut deepest, mut pending) = (0, vec![(bytes, 1)]);
    while let Some((message, depth)) = pending.pop()
        && deepest <= MAX_DEPTH
    {
        deepest = deepest.max(depth);
        pending.extend(fields(message).filter_map(|field| Some((field.payload?, depth + 1))));
    }
    deepest
}

fn json_depth(bytes: &[u8]) -> usize {
    let (mut deepest, mut depth, mut quoted) = (0, 0usize, false);
    let mut bytes = bytes.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => quoted = !quoted,
            b'{' | b'[' if !quoted => depth += 1,
            b'}' | b']' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

fn parse_json<'de, T: Deserialize<'de>>(bytes: &'de [u8]) -> Result<T> {
    let mut parser = serde_json::Deserializer::from_slice(bytes);
    parser.disable_recursion_limit();
    T::deserialize(&mut parser).and_then(|value| parser.end().map(|()| value)).map_err(|error| {
        let place = (error.line() as u32, (error.column() as u32).max(1));
        Error::Syntax(error.to_string(), Origin::new(place, place))
    })
}

fn from_json(bytes: &[u8]) -> Result<Plan> {
    let (mut plan, mut given): (Plan, Json) = (parse_json(bytes)?, parse_json(bytes)?);
    if grouping::respell_json(&mut given) {
        plan = parse_json(given.to_string().as_bytes())?;
    }
    let uris = ["extensionUris", "extension_uris"].map(|key| given[key].as_array());
    require_standard(
        &plan,
        uris.iter().flatten().copied().flatten().filter_map(|it| it["uri"].as_str()),
    )?;
    let kept = serde_json::to_value(&plan.relations).map_err(|error| invalid(error.to_string()))?;
    match lost_key(&given["relations"], &kept) {
        Some(key) => Err(lost(&format!("the field `{key}`"))),
        None => Ok(plan),
    }
}

/// A key of `given` that says something, and that `kept` lacks.
fn lost_key<'j>(given: &'j Json, kept: &Json) -> Option<&'j str> {
    match (given, kept) {
        (Json::Array(given), Json::Array(kept)) => {
            given.iter().zip(kept).find_map(|(given, kept)| lost_key(given, kept))
        }
        (Json::Object(given), Json::Object(kept)) => given.iter().find_map(|(key, value)| {
            let plain = key.replace('_', "");
            match kept.iter().find(|(own, _)| own.eq_ignore_ascii_case(&plain)) {
                Some((_, twin)) => lost_key(value, twin),
                None if is_default(value) || kept.contains_key("expressionReferences") => None,
                None => Some(key.as_str()),
            }
        }),
        _ => None,
    }
}

fn is_default(value: &Json) -> bool {
    match value {
        Json::Null | Json::Bool(false) => true,
        Json::Number(number) => number.as_f64() == Some(0.0),
        Json::String(text) => text.is_empty() || text == "0" || text.ends_with("_UNSPECIFIED"),
        Json::Array(items) => items.is_empty(),
        Json::Bool(true) | Json::Object(_) => false,
    }
}
