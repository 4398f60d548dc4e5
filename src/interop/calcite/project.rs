//! Projections, and Calc: a projection and a filter over numbered expressions.

use super::cursor::SQUARE;
use super::outline::Operator;
use super::rex::Scope;
use super::{Input, Reader};
use crate::Result;
use crate::interop::build::{self, at, named};
use crate::plan::{Named, Rex};

impl Reader<'_> {
    pub(super) fn project(&mut self, operator: &Operator, input: Input) -> Result<Input> {
        let mut scope = Scope { windows: Some(Vec::new()), ..Scope::new(&input.row) };
        let is_calc = operator.name == "Calc";
        let (mut columns, mut condition) = (Vec::new(), None);
        if is_calc {
            scope.locals = input.row.columns.iter().map(|it| (Rex::column(it), 0)).collect();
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
                "variablesSet" if value.starts_with('[') => {}
                "inputs" if value == "0" && operator.attributes.len() == 1 => {
                    let what = "`inputs=[0]` alone, which is the first column or a constant";
                    return Err(at(build::unsupported(what), text.origin()));
                }
                "inputs"
                    if value.starts_with("0..")
                        || value == "0" && operator.list("exprs").is_some() =>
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
                    let before = self.copied;
                    let local = text.whole(|text| self.rex(text, &mut scope))?;
                    if local.is_volatile() {
                        let error = build::unsupported("a Calc that may share a volatile call");
                        return Err(at(error, text.origin()));
                    }
                    // Its copies count where it is used.
                    let copied = std::mem::replace(&mut self.copied, before) - before;
                    scope.locals.push((local, value.len() + copied));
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
