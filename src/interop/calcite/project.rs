//! Projections, and Calc: a projection and a filter over numbered expressions.

use super::cursor::{Cursor, SQUARE};
use super::outline::Operator;
use super::rex::Scope;
use super::{Input, Reader};
use crate::Result;
use crate::interop::build::{self, at, named};
use crate::plan::{Named, Rex};

/// The most nodes that a Calc's shared expressions may unfold to.
const MAX_UNFOLDED: usize = 1_000_000;

impl Reader<'_> {
    pub(super) fn project(&mut self, operator: &Operator, input: Input) -> Result<Input> {
        let mut scope = Scope { windows: Some(Vec::new()), ..Scope::new(&input.row) };
        let is_calc = operator.name == "Calc";
        let (mut columns, mut condition) = (Vec::new(), None);
        let mut sizes = Vec::new();
        if is_calc {
            scope.locals = input.row.columns.iter().map(Rex::column).collect();
            sizes.resize(scope.locals.len(), 1);
        }
        let leading = |range: &str| {
            let last = range.rsplit("..").next().and_then(|last| last.parse::<usize>().ok());
            let columns = last.and_then(|last| input.row.columns.get(..=last));
            let columns = columns.filter(|_| range == "0" || range.starts_with("0.."));
            let columns =
                columns.ok_or_else(|| build::invalid("no such range of input columns"))?;
            let names = columns.iter().zip(&input.row.names);
            Ok(names
                .map(|(column, name)| named(name, Rex::column(column)))
                .collect::<Vec<Named<Rex>>>())
        };
        for (key, text) in &operator.attributes {
            let value = text.rest();
            match *key {
                "variablesSet" | "hints" if value.starts_with('[') => {}
                "inputs"
                    if value.starts_with("0..")
                        || value == "0" && operator.get("exprs").is_some() =>
                {
                    columns.extend(leading(value).map_err(|error| at(error, text.origin()))?);
                }
                "exprs" if value.starts_with('[') => {
                    let values =
                        text.whole(|text| text.list(SQUARE, |text| self.rex(text, &mut scope)))?;
                    columns.extend(values.into_iter().map(|value| named("", value)));
                }
                _ if is_calc && value == "{inputs}" => {}
                _ if is_calc && value == "{exprs}" => {
                    let range = key.strip_prefix("proj#").unwrap_or(key);
                    columns.extend(leading(range).map_err(|error| at(error, text.origin()))?);
                }
                _ if is_calc && key.starts_with("expr#") => {
                    if *key != format!("expr#{}", scope.locals.len()) {
                        return Err(at(
                            build::invalid("this expression is out of order"),
                            text.origin(),
                        ));
                    }
                    sizes.push(unfolded_size(*text, &sizes)?);
                    let local = text.whole(|text| self.rex(text, &mut scope))?;
                    if local.is_volatile() {
                        let error = build::unsupported("a Calc that may share a volatile call");
                        return Err(at(error, text.origin()));
                    }
                    scope.locals.push(local);
                }
                "$condition" if is_calc => {
                    let windows = scope.windows.take();
                    condition = Some(self.condition(*text, &mut scope)?);
                    scope.windows = windows;
                }
                _ => columns.push(named(key, text.whole(|text| self.rex(text, &mut scope))?)),
            }
        }
        let windows = scope.windows.unwrap_or_default();
        let mut rel = input.rel;
        if let Some(condition) = condition {
            if !windows.is_empty() {
                return Err(build::unsupported("a Calc with both a window call and a condition"));
            }
            rel = build::filter(rel, condition);
        }
        Ok(Input::new(build::project(build::window(rel, windows), columns)))
    }
}

/// A bound on an expression's nodes once each `$tN` is replaced, which can double them every time.
fn unfolded_size(text: Cursor, sizes: &[usize]) -> Result<usize> {
    let uses = super::relation::numbers_after(text.rest(), "$t");
    let size = uses.filter_map(|local| sizes.get(local)).sum::<usize>() + 1;
    if size > MAX_UNFOLDED {
        return Err(crate::Error::Limit("this expression unfolds too far".into(), text.origin()));
    }
    Ok(size)
}
