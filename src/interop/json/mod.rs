//! isoplan's own plan format: versioned JSON that holds a plan with its tables, their constraints
//! and statistics, and its hints, traits and origins. Tags are left out, and so are traits of
//! the user's own kinds. Of a function it keeps the type, the volatility and whether it is strict, so
//! one that is read may fail and is not computed.

mod read;
mod stored;
mod types;
mod words;
mod write;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::words::Spelled;
use crate::plan::{Frame, Rel, Value};
use crate::tree::Origin;
use crate::{Error, Result};

const FORMAT: &str = "isoplan-plan";
const VERSION: u64 = 1;

/// The plan as JSON, with one line for each column, table and operator.
///
/// An engine's own operator is written by its name and settings. [`from_json`] cannot make one, and
/// refuses it as unsupported.
pub fn to_json(plan: &Rel) -> String {
    fn lines<T: Serialize>(items: &[T]) -> String {
        let line = |item| serde_json::to_string(item).expect("stored types have only string keys");
        items.iter().map(|item| format!("\n    {}", line(item))).collect::<Vec<_>>().join(",")
    }
    let stored::Document { format, version, columns, tables, nodes } = write::document(plan);
    let (columns, tables, nodes) = (lines(&columns), lines(&tables), lines(&nodes));
    format!(
        "{{\n  \"format\": \"{format}\",\n  \"version\": {version},\n  \"columns\": [{columns}\n  ],\n  \
         \"tables\": [{tables}\n  ],\n  \"nodes\": [{nodes}\n  ]\n}}\n"
    )
}

/// The plan that [`to_json`] wrote, with fresh column ids. It needs no catalog.
///
/// # Errors
/// If the text is of another format or a later version, or the plan fails [`Rel::validate`].
pub fn from_json(text: &str) -> Result<Rel> {
    #[derive(Deserialize)]
    struct Header {
        format: Option<String>,
        version: Option<u64>,
    }
    // The origins in the plan are places in the text that it was made from, not in this one.
    let invalid = |problem| Error::Invalid(format!("invalid plan: {problem}"), Origin::UNKNOWN);
    match parse(text)? {
        Header { format: Some(format), version: Some(version) } if format == FORMAT => {
            if version != VERSION {
                let problem =
                    format!("plan version {version}; this release reads version {VERSION}");
                return Err(Error::Unsupported(problem, Origin::UNKNOWN));
            }
        }
        _ => return Err(invalid(format!("expected \"format\": \"{FORMAT}\" and a \"version\""))),
    }
    let document: stored::Document = parse(text)?;
    for node in &document.nodes {
        if let stored::Operator::Extension { name, .. } = &node.op {
            let problem = format!("the engine's operator `{name}` in JSON");
            return Err(Error::Unsupported(problem, Origin::UNKNOWN));
        }
    }
    let plan = read::plan(document, text.len()).map_err(invalid)?;
    plan.validate().map_err(|error| invalid(error.to_string()))?;
    Ok(plan)
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.disable_recursion_limit();
    T::deserialize(&mut parser).and_then(|value| parser.end().map(|()| value)).map_err(|error| {
        let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
        let column = line.char_indices().take_while(|(at, _)| *at < error.column()).count().max(1);
        let (line, column) = (error.line() as u32, column as u32);
        let message = error.to_string();
        let message = message.rsplit_once(" at line ").map_or(&*message, |(what, _)| what);
        Error::Syntax(message.to_owned(), Origin::new((line, column), (line, column + 1)))
    })
}

/// A value as the format spells it.
pub(crate) fn spell_value(value: &Value) -> String {
    serde_json::json!(write::value(value)).to_string()
}

/// A window's frame as the format spells it.
pub(crate) fn spell_frame(frame: &Frame) -> String {
    serde_json::json!([frame.units.spell(), write::bound(&frame.start), write::bound(&frame.end)])
        .to_string()
}
