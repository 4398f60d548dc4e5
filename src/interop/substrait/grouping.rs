//! Grouping sets in their old spelling, which DataFusion still writes for DISTINCT: each holds its
//! expressions, where today it refers to those of its aggregate.

use prost::encoding::encode_varint;
use serde_json::{Value as Json, json};

use super::encoding::fields;

/// The numbers of `Rel.aggregate`, of its `groupings` and `grouping_expressions`, and of a grouping's
/// `expression_references`.
const AGGREGATE: u64 = 4;
const GROUPINGS: u64 = 3;
const EXPRESSIONS: u64 = 5;
const REFERENCES: u64 = 2;

fn put(out: &mut Vec<u8>, number: u64, payload: &[u8]) {
    encode_varint(number << 3 | 2, out);
    encode_varint(payload.len() as u64, out);
    out.extend(payload);
}

/// The position of an expression in a list, to which it is added if it is new.
fn position<T: PartialEq>(list: &mut Vec<T>, expression: T) -> usize {
    list.iter().position(|own| *own == expression).unwrap_or_else(|| {
        list.push(expression);
        list.len() - 1
    })
}

/// The message `given` in today's spelling. `kept` is what a decoder keeps of it.
pub(super) fn respelled(given: &[u8], kept: &[u8], is_aggregate: bool) -> Vec<u8> {
    let mut twins: Vec<_> = fields(kept).collect();
    twins.reverse();
    let is_old = is_aggregate && twins.iter().all(|twin| twin.number != EXPRESSIONS);
    let (mut out, mut expressions) = (Vec::new(), Vec::new());
    for field in fields(given) {
        let twin = twins.iter().rposition(|twin| twin.number == field.number);
        match (field.payload, twin.and_then(|at| twins.remove(at).payload)) {
            (Some(set), Some([]))
                if is_old
                    && field.number == GROUPINGS
                    && fields(set).all(|it| it.number == 1 && it.payload.is_some()) =>
            {
                let (mut references, mut grouping) = (Vec::new(), Vec::new());
                for expression in fields(set).filter_map(|it| it.payload) {
                    encode_varint(position(&mut expressions, expression) as u64, &mut references);
                }
                if !references.is_empty() {
                    put(&mut grouping, REFERENCES, &references);
                }
                put(&mut out, GROUPINGS, &grouping);
            }
            (Some(given), Some(kept)) if given != kept => {
                put(&mut out, field.number, &respelled(given, kept, field.number == AGGREGATE));
            }
            _ => out.extend(field.whole),
        }
    }
    expressions.into_iter().for_each(|expression| put(&mut out, EXPRESSIONS, expression));
    out
}

/// Gives a plan in JSON today's spelling, and says whether that changed it.
pub(super) fn respell_json(node: &mut Json) -> bool {
    const OLD: [&str; 2] = ["groupingExpressions", "grouping_expressions"];
    let mut expressions = Vec::new();
    let is_old = OLD.iter().all(|key| node.get(key).is_none());
    let sets = node.get_mut("groupings").and_then(Json::as_array_mut).filter(|_| is_old);
    for set in sets.into_iter().flatten().filter_map(Json::as_object_mut) {
        let key =
            OLD.into_iter().find(|key| set.len() == 1 && set.get(*key).is_some_and(Json::is_array));
        if let Some(Json::Array(own)) = key.and_then(|key| set.remove(key)) {
            let references: Vec<_> =
                own.into_iter().map(|it| position(&mut expressions, it)).collect();
            set.insert("expressionReferences".into(), json!(references));
        }
    }
    let is_changed = !expressions.is_empty();
    if is_changed {
        node[OLD[0]] = expressions.into();
    }
    let children: Vec<&mut Json> = match node {
        Json::Array(items) => items.iter_mut().collect(),
        Json::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    children.into_iter().map(respell_json).fold(is_changed, |any, own| any | own)
}
