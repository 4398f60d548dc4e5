//! What passes through as a template: expressions, calls with their own OVER, and items of FROM.

use super::Writer;
use super::fragment::{Binding, Draft, Traits};
use super::select::Select;
use super::text::INDENT;
use crate::plan::{
    AggFunc, Aggregate, Attribute, Filter, Named, Project, Rel, RelKind, Rex, Sort, SubqueryKind,
    UserFunction, WindowCall, WindowFunc,
};
use crate::tree::Origin;
use crate::{Error, Result};

/// Appends the syntax of `function` with these operands. `place` is where an error points.
pub(super) fn push_syntax(
    writer: &mut Writer,
    out: &mut Draft,
    function: UserFunction,
    args: &[Rex],
    place: Origin,
) -> Result<Binding> {
    let syntax = writer.target.function_name(function, place)?;
    if syntax.matches("{}").count() != args.len() {
        return Err(Error::Invalid(format!("`{syntax}` has the wrong number of operands"), place));
    }
    let has_scope = function.has_scope();
    for (index, text) in syntax.split("{}").enumerate() {
        out.push(text);
        let Some(arg) = args.get(index) else { break };
        let start = out.text.len();
        writer.push_foreign(out, arg, Binding::Atom)?;
        // Not every engine takes a subquery in a lambda, or a constant as a key.
        if (has_scope && arg.has_subquery())
            || (text.ends_with(" BY ") && arg.as_literal().is_some())
        {
            return Err(writer.target.unsupported("this operand", arg.origin()));
        }
        // Alone in these parentheses, a subquery would stand for its rows.
        if text.ends_with('(')
            && !text.ends_with("CAST(")
            && out.text[start..].starts_with(&["(", INDENT].concat())
        {
            out.text.insert_str(start, "COALESCE(");
            out.push(")");
        }
    }
    let is_query = syntax.starts_with(UserFunction::SUBQUERY);
    out.traits = out.traits | Traits::SUBQUERY.when(is_query);
    Ok(if is_query || syntax.starts_with("CAST(") { Binding::Atom } else { Binding::Or })
}

/// The function of a call whose syntax holds all its clauses, OVER too.
pub(super) fn with_own_window(call: &WindowCall) -> Option<UserFunction> {
    let WindowFunc::Aggregate(AggFunc::User(function)) = call.func else { return None };
    let is_bare = call.partition.is_empty() && call.order.is_empty() && call.filter.is_none();
    (is_bare && !call.distinct && function.has_window()).then_some(function)
}

/// If this aggregate only gathers its rows into an array, the query of the elements.
pub(super) fn elements(aggregate: &Aggregate) -> Option<Rel> {
    let [Named { value: call, .. }] = &aggregate.calls[..] else { return None };
    let ([value], AggFunc::User(function)) = (&call.args[..], call.func) else { return None };
    let is_whole = aggregate.keys.is_empty() && aggregate.grouping_sets.is_none() && !call.distinct;
    (is_whole && function.name.as_str() == UserFunction::ARRAY).then_some(())?;
    let mut input = aggregate.input.clone();
    if let Some(condition) = call.filter.clone() {
        input = Rel::new(RelKind::Filter(Filter { input, condition }));
    }
    if !call.order.is_empty() {
        let keys = call.order.clone();
        input = Rel::new(RelKind::Sort(Sort { input, keys, offset: None, fetch: None }));
    }
    let columns = vec![Named { attribute: Attribute::new("", value.ty()), value: value.clone() }];
    Some(Rel::new(RelKind::Project(Project { input, columns, alias: None })))
}

/// The same for a plan with one column.
pub(super) fn elements_of(mut plan: &Rel) -> Option<Rel> {
    loop {
        plan = match plan.kind() {
            RelKind::Project(Project { input, columns, .. }) => {
                let ([only], [own]) = (&columns[..], input.output()) else { return None };
                (only.value.as_column()?.id == own.id).then_some(input)?
            }
            RelKind::Aggregate(aggregate) => return elements(aggregate),
            _ => return None,
        }
    }
}

pub(super) fn push_array(writer: &mut Writer, out: &mut Draft, elements: &Rel) -> Result<Binding> {
    out.push("ARRAY");
    out.traits = out.traits | Traits::FAILS;
    writer.push_subquery(out, SubqueryKind::Scalar, &[], elements, false)
}

/// A SELECT of just the array, as this column.
pub(super) fn select_array(
    writer: &mut Writer,
    column: &Attribute,
    elements: &Rel,
) -> Result<Select> {
    let mut select = Select::default();
    let array = writer.within(&mut Default::default(), |writer| {
        writer.draft(|writer, out| push_array(writer, out, elements))
    })?;
    select.columns.insert(column.id, array);
    Ok(select)
}
