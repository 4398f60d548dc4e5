//! Splits explain text into a tree of operators. Their attributes stay text until their inputs'
//! types are known.

use super::cursor::Cursor;
use crate::tree::Origin;
use crate::{Error, Result};

/// The deepest nesting of operators, and of expressions, that is read.
pub(super) const MAX_DEPTH: usize = 1000;

/// One line of the plan, with those indented below it.
pub(super) struct Operator<'a> {
    /// Its name without the calling convention: `Project` for `LogicalProject`.
    pub name: &'a str,
    pub origin: Origin,
    pub attributes: Vec<(&'a str, Cursor<'a>)>,
    pub inputs: Vec<Operator<'a>>,
}

impl<'a> Operator<'a> {
    pub fn get(&self, key: &str) -> Option<Cursor<'a>> {
        self.attributes.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    /// The attribute `key` whose value is a list, and so is no column of that name.
    pub fn list(&self, key: &str) -> Option<Cursor<'a>> {
        let is_it = |(name, value): &&(&str, Cursor)| *name == key && value.rest().starts_with('[');
        self.attributes.iter().find(is_it).map(|(_, value)| *value)
    }

    pub fn require(&self, key: &str) -> Result<Cursor<'a>> {
        let missing = || Error::Invalid(format!("{} needs `{key}`", self.name), self.origin);
        self.get(key).ok_or_else(missing)
    }

    /// Fails on an attribute that `known` rejects: to skip one could change the plan's meaning.
    pub fn only(&self, known: impl Fn(&str) -> bool) -> Result<()> {
        match self.attributes.iter().find(|(key, _)| !known(key)) {
            Some((key, value)) => Err(Error::Unsupported(
                format!("the attribute `{key}` of {}", self.name),
                value.origin(),
            )),
            None => Ok(()),
        }
    }

    pub fn exactly<const N: usize>(&self) -> Result<&[Operator<'a>; N]> {
        self.inputs.as_slice().try_into().map_err(|_| {
            let message = format!("{} takes {N} inputs, not {}", self.name, self.inputs.len());
            Error::Invalid(message, self.origin)
        })
    }
}

/// The one tree that `text` holds.
pub(super) fn parse(mut text: Cursor<'_>) -> Result<Operator<'_>> {
    // The path from the root to the last operator, each with its indentation.
    let mut path: Vec<(usize, Operator)> = Vec::new();
    while !text.is_empty() {
        // Flink draws branches where Calcite prints spaces.
        let margin = text.take_while(|c| c.is_whitespace() || ":+-|".contains(c));
        let indent = margin.rsplit('\n').next().map_or(0, str::len);
        let operator = line(&mut text)?;
        if path.first().is_some_and(|(root, _)| *root >= indent) {
            let message = "a second plan starts here; indent an operator's inputs";
            return Err(Error::Syntax(message.into(), operator.origin));
        }
        close(&mut path, indent);
        if path.len() == MAX_DEPTH {
            return Err(too_deep(operator.origin));
        }
        path.push((indent, operator));
    }
    close(&mut path, 0);
    path.pop().map(|(_, root)| root).ok_or_else(|| text.expected("an operator"))
}

pub(super) fn too_deep(origin: Origin) -> Error {
    Error::Limit(format!("the plan nests deeper than {MAX_DEPTH} levels"), origin)
}

/// Hands each operator that is indented by `indent` or more to its parent.
fn close(path: &mut Vec<(usize, Operator<'_>)>, indent: usize) {
    while path.len() > 1
        && let Some((_, done)) = path.pop_if(|(own, _)| *own >= indent)
        && let Some((_, parent)) = path.last_mut()
    {
        parent.inputs.push(done);
    }
}

fn line<'a>(text: &mut Cursor<'a>) -> Result<Operator<'a>> {
    let start = *text;
    let full_name = text.word();
    if full_name.is_empty() {
        return Err(text.expected("an operator"));
    }
    let origin = text.since(start).origin();
    let mut attributes = Vec::new();
    if text.rest().starts_with('(') {
        attributes = text.list(["(", ")"], attribute)?;
    }
    // A column may have any attribute's name, but its value is never a list.
    let is_hints = |key: &str| key == "hints" || key.ends_with("Hints");
    attributes.retain(|(key, value)| !is_hints(key) || !value.rest().starts_with('['));
    // A colon opens the costs and ids that higher levels of detail add.
    let mut trailer = text.take(text.rest().find('\n').unwrap_or(text.rest().len()));
    if !trailer.eat(":") && !trailer.eat(", id =") {
        trailer.finish()?;
    }
    let conventions = ["FlinkLogical", "Logical", "Enumerable"];
    let name = conventions.iter().find_map(|prefix| full_name.strip_prefix(prefix));
    Ok(Operator { name: name.unwrap_or(full_name), origin, attributes, inputs: Vec::new() })
}

fn attribute<'a>(text: &mut Cursor<'a>) -> Result<(&'a str, Cursor<'a>)> {
    text.skip_space();
    let length = text.rest().find("=[").filter(|length| !text.rest()[..*length].contains('\n'));
    let key = text.take(length.ok_or_else(|| text.expected("`name=[value]`"))?).rest();
    text.take("=[".len());
    Ok((key, text.enclosed()?))
}
