//! Relational operators: scans, constants, filters, joins, sorts and set operations.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::cursor::{CURLY, Cursor, SQUARE};
use super::outline::{MAX_DEPTH, Operator, too_deep};
use super::rex::Scope;
use super::window::sort_direction;
use super::{Input, Reader, Row, Variable, Width, unknown_width};
use crate::Result;
use crate::interop::build::{self, at, unsupported};
use crate::plan::{
    Attribute, CteId, CteRef, DataType, Join, JoinKind, Recursive, Rel, RelKind, Rex, Scan,
    SetKind, Sort, Values,
};
use crate::tree::grow;

/// The most columns that are made up for an empty `Values`.
const MAX_MADE_UP: usize = 10_000;

impl Reader<'_> {
    /// Reads an operator whose parent reads its first `needed` columns.
    pub(super) fn relation(&mut self, operator: &Operator, needed: usize) -> Result<Input> {
        if self.depth >= MAX_DEPTH {
            return Err(too_deep(operator.origin));
        }
        self.depth += 1;
        let input = grow(|| self.operator(operator, needed));
        self.depth -= 1;
        let Input { rel, row } = input.map_err(|error| at(error, operator.origin))?;
        Ok(Input { rel: rel.with_origin(operator.origin), row })
    }

    fn operator(&mut self, operator: &Operator, needed: usize) -> Result<Input> {
        let mentioned = mentioned(operator);
        match operator.name {
            "TableScan" => self.scan(operator),
            "Values" => self.values(operator, needed),
            "Filter" => self.unary(operator, needed.max(mentioned), Self::filter),
            "Sort" | "Limit" | "LimitSort" => {
                self.unary(operator, needed.max(mentioned), Self::sort)
            }
            "Project" | "Calc" => self.unary(operator, mentioned, Self::project),
            "Aggregate" => self.unary(operator, mentioned, Self::aggregate),
            "Window" => self.unary(operator, 0, |reader, operator, input| match input.row.width {
                Width::Known => reader.window(operator, input),
                _ => Err(unknown_width(operator)),
            }),
            "Join" | "HashJoin" | "MergeJoin" | "NestedLoopJoin" | "Correlate" => {
                self.join(operator, needed.max(mentioned))
            }
            "RepeatUnion" => self.recursion(operator),
            "Union" => self.set_op(operator, SetKind::Union, needed),
            "Intersect" => self.set_op(operator, SetKind::Intersect, needed),
            "Minus" => self.set_op(operator, SetKind::Except, needed),
            name => Err(unsupported(format!("the operator {name}"))),
        }
    }

    fn unary(
        &mut self,
        operator: &Operator,
        needed: usize,
        read: fn(&mut Self, &Operator, Input) -> Result<Input>,
    ) -> Result<Input> {
        let [input] = operator.exactly()?;
        let input = self.relation(input, needed)?;
        self.within(operator, &input.row.clone(), |reader| read(reader, operator, input))
    }

    /// Runs `read` with `row` as the value of the operator's correlation variables.
    fn within<T>(
        &mut self,
        operator: &Operator,
        row: &Row,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let enclosing = self.outer.len();
        let declared = operator.get("correlation").filter(|_| operator.name == "Correlate");
        let declared = declared.or(operator.list("variablesSet"));
        let declared = declared.map_or("", |text| text.rest()).split(['[', ']', ',', ' ']);
        let variables = declared.filter(|name| name.starts_with("$cor"));
        let required = operator.get("requiredColumns");
        let required = required.and_then(|text| text.rest().trim_matches(['{', '}']).parse().ok());
        let variable = |name| Variable { name, row: row.clone(), required };
        self.outer.extend(variables.map(|name| variable(Some(name.to_owned()))));
        let has_subquery = operator.attributes.iter().any(|(_, text)| text.rest().contains("{\n"));
        if self.outer.len() == enclosing && has_subquery {
            self.outer.push(variable(None));
        }
        let result = read(self);
        self.outer.truncate(enclosing);
        result
    }

    fn scan(&mut self, operator: &Operator) -> Result<Input> {
        operator.exactly::<0>()?;
        operator.only(|key| key == "table")?;
        let text = operator.require("table")?;
        let parts = text.whole(table_name)?;
        if let Some(own) = self.recursions.iter().rfind(|it| parts == [format!("${}", it.alias)]) {
            let columns = own.columns.iter().map(Attribute::new_instance).collect();
            return Ok(Input::new(Rel::new(RelKind::CteRef(CteRef { columns, ..own.clone() }))));
        }
        let table = build::table(self.catalog, &parts).map_err(|error| at(error, text.origin()))?;
        for column in &table.columns {
            if column.ty.is_opaque() && !self.types.contains(&column.ty) {
                self.types.push(column.ty);
            }
        }
        Ok(Input::new(Rel::new(RelKind::Scan(Scan::new(table, None)))))
    }

    fn values(&mut self, operator: &Operator, needed: usize) -> Result<Input> {
        operator.exactly::<0>()?;
        operator.only(|key| matches!(key, "tuples" | "type"))?;
        let nothing = Row { columns: Vec::new(), names: Vec::new(), width: Width::Known };
        let mut scope = Scope::new(&nothing);
        let rows = operator.require("tuples")?.whole(|text| {
            text.list(SQUARE, |text| text.list(CURLY, |text| self.rex(text, &mut scope)))
        })?;
        let declared = operator.get("type").map(|text| text.whole(|text| self.record_type(text)));
        let declared = declared.transpose()?;
        if declared.is_none() && rows.is_empty() {
            let columns = (0..needed.min(MAX_MADE_UP)).map(|_| Attribute::new("", DataType::Null));
            let values = Values { columns: columns.collect(), rows };
            let mut input = Input::new(Rel::new(RelKind::Values(values)));
            input.row.width = Width::UnknownAndEmpty;
            return Ok(input);
        }
        let columns = declared.unwrap_or_else(|| {
            (0..rows[0].len())
                .map(|at| Attribute::new(format!("EXPR${at}"), DataType::Null))
                .collect()
        });
        Ok(Input::new(build::values(columns, rows)?))
    }

    /// `RecordType(INTEGER A, VARCHAR(20) B)`
    fn record_type(&self, text: &mut Cursor) -> Result<Vec<Attribute>> {
        text.expect("RecordType")?;
        text.list(["(", ")"], |text| {
            let ty = self.data_type(text)?.ty;
            Ok(Attribute::new(text.take_while(|c| c != ',' && c != ')').trim(), ty))
        })
    }

    fn filter(&mut self, operator: &Operator, input: Input) -> Result<Input> {
        operator.only(|key| matches!(key, "condition" | "variablesSet"))?;
        let condition =
            self.condition(operator.require("condition")?, &mut Scope::new(&input.row))?;
        Ok(Input { rel: build::filter(input.rel, condition), row: input.row })
    }

    fn sort(&mut self, operator: &Operator, input: Input) -> Result<Input> {
        let mut scope = Scope::new(&input.row);
        let mut keys = Vec::new();
        while let Some(text) = operator.get(&format!("sort{}", keys.len())) {
            let expr = text.whole(|text| self.rex(text, &mut scope))?;
            let direction = operator.require(&format!("dir{}", keys.len()))?;
            keys.push(direction.whole(|text| sort_direction(expr, text))?);
        }
        operator.only(|key| {
            let index = key.strip_prefix("sort").or(key.strip_prefix("dir"));
            let index = index.and_then(|index| index.parse::<usize>().ok());
            matches!(key, "offset" | "fetch") || index.is_some_and(|index| index < keys.len())
        })?;
        let mut count = |key| {
            let Some(text) = operator.get(key) else { return Ok(None) };
            let count = text.whole(|text| self.rex(text, &mut scope))?;
            build::row_count(count).map_err(|error| at(error, text.origin()))
        };
        let sort =
            Sort { offset: count("offset")?, fetch: count("fetch")?, keys, input: input.rel };
        Ok(Input { rel: Rel::new(RelKind::Sort(sort)), row: input.row })
    }

    fn join(&mut self, operator: &Operator, needed: usize) -> Result<Input> {
        const KEYS: [&str; 6] = [
            "condition",
            "joinType",
            "semiJoinDone",
            "correlation",
            "requiredColumns",
            "variablesSet",
        ];
        operator.only(|key| KEYS.contains(&key))?;
        let [left, right] = operator.exactly()?;
        let kind = operator.require("joinType")?.whole(join_kind)?;
        let keeps_right = matches!(kind, JoinKind::Right | JoinKind::Full);
        let left = self.relation(left, needed)?;
        if left.row.width == Width::Unknown || (left.row.width != Width::Known && keeps_right) {
            return Err(unknown_width(operator));
        }
        let needed = needed.saturating_sub(left.row.columns.len());
        let lateral = operator.name == "Correlate" || operator.get("variablesSet").is_some();
        let right = match lateral {
            true => self.within(operator, &left.row, |reader| reader.relation(right, needed))?,
            false => self.relation(right, needed)?,
        };
        let mut row = joined(&left.row, &right.row, kind);
        let condition = match operator.get("condition") {
            None if operator.name == "Correlate" => Rex::boolean(true),
            _ => self.within(operator, &row, |reader| {
                reader.condition(operator.require("condition")?, &mut Scope::new(&row))
            })?,
        };
        let lateral = lateral && !right.rel.free_attributes().is_empty();
        if lateral && keeps_right {
            return Err(unsupported("a right or full join whose right input reads its left"));
        }
        let join = Join { left: left.rel, right: right.rel, kind, condition };
        let rel = Rel::new(if lateral { RelKind::Correlate(join) } else { RelKind::Join(join) });
        row.columns = rel.output().to_vec();
        row.names.truncate(row.columns.len());
        Ok(Input { rel, row })
    }

    /// A recursive query as isoplan prints it, with the table that its step reads.
    fn recursion(&mut self, operator: &Operator) -> Result<Input> {
        operator.only(|key| matches!(key, "all" | "table" | "type"))?;
        let [anchor, step] = operator.exactly()?;
        let name = operator.require("table")?.whole(table_name)?.concat();
        let name: Arc<str> = name.strip_prefix('$').unwrap_or(&name).into();
        let columns = operator.require("type")?.whole(|text| self.record_type(text))?;
        let (id, all) = (CteId::fresh(), is_all(operator)?);
        let anchor = self.relation(anchor, columns.len())?.rel;
        self.recursions.push(CteRef { id, alias: name.clone(), columns: columns.clone() });
        let step = self.relation(step, columns.len())?.rel;
        self.recursions.pop();
        for part in [&anchor, &step] {
            let meets = |(a, b): (&Attribute, &Attribute)| DataType::common(a.ty, b.ty).is_some();
            if part.output().len() != columns.len()
                || !part.output().iter().zip(&columns).all(meets)
            {
                return Err(build::invalid(
                    "a part of this recursive query does not have its type",
                ));
            }
        }
        let recursive = Recursive { id, name, anchor, step, all, columns };
        Ok(Input::new(Rel::new(RelKind::Recursive(recursive))))
    }

    fn set_op(&mut self, operator: &Operator, kind: SetKind, needed: usize) -> Result<Input> {
        operator.only(|key| key == "all")?;
        let all = is_all(operator)?;
        let inputs = operator.inputs.iter().map(|input| self.relation(input, needed));
        let inputs: Vec<Input> = inputs.collect::<Result<_>>()?;
        let known = inputs.iter().find(|input| input.row.width == Width::Known);
        let Some(model) = known.or(inputs.first()).map(|input| input.row.clone()) else {
            return Err(build::invalid("a set operation needs inputs"));
        };
        let rels = inputs.into_iter().map(|input| match input.row.width {
            Width::Known => Ok(input.rel),
            Width::Unknown => Err(unknown_width(operator)),
            Width::UnknownAndEmpty => build::values(
                model.columns.iter().map(Attribute::new_instance).collect(),
                Vec::new(),
            ),
        });
        let mut result = Input::new(build::set_op(kind, all, rels.collect::<Result<_>>()?)?);
        (result.row.names, result.row.width) = (model.names, model.width);
        Ok(result)
    }
}

fn table_name<'a>(text: &mut Cursor<'a>) -> Result<Vec<&'a str>> {
    text.list(SQUARE, |text| Ok(text.take_while(|c| c != ',' && c != ']').trim()))
}

fn is_all(operator: &Operator) -> Result<bool> {
    operator.require("all")?.whole(|text| match text.eat("true") {
        true => Ok(true),
        false => text.expect("false").map(|()| false),
    })
}

/// How many leading columns the operator's text may read.
fn mentioned(operator: &Operator) -> usize {
    let positions = operator.attributes.iter().flat_map(|(key, text)| {
        let marks: &[&str] = if *key == "group" { &["{", " "] } else { &["$"] };
        marks.iter().flat_map(|mark| numbers_after(text.rest(), mark))
    });
    positions.max().map_or(0, |last| last.saturating_add(1))
}

/// The numbers that directly follow `mark` in `text`.
fn numbers_after<'t>(text: &'t str, mark: &'t str) -> impl Iterator<Item = usize> {
    let digits = |rest: &'t str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    text.split(mark).skip(1).filter_map(digits)
}

fn join_kind(text: &mut Cursor) -> Result<JoinKind> {
    use JoinKind::*;
    let kinds = [
        ("inner", Inner),
        ("left", Left),
        ("right", Right),
        ("full", Full),
        ("semi", Semi),
        ("anti", Anti),
    ];
    let found = kinds.into_iter().find(|(name, _)| text.eat(name));
    found.map(|(_, kind)| kind).ok_or_else(|| text.expected("a join type"))
}

/// The row that a join's condition sees, with the width of the join's result.
fn joined(left: &Row, right: &Row, kind: JoinKind) -> Row {
    let mut taken = FxHashSet::default();
    let names = left.names.iter().chain(&right.names).map(|name| {
        let mut unique: Arc<str> = name.clone();
        let mut suffix = 0;
        while !name.is_empty() && !taken.insert(unique.to_uppercase()) {
            unique = format!("{name}{suffix}").into();
            suffix += 1;
        }
        unique
    });
    let width = match (left.width, right.width, kind) {
        (Width::Known, Width::Known, _) | (Width::Known, _, JoinKind::Semi | JoinKind::Anti) => {
            Width::Known
        }
        (Width::Known, Width::UnknownAndEmpty, JoinKind::Inner | JoinKind::Right) => {
            Width::UnknownAndEmpty
        }
        (Width::Known, ..) => Width::Unknown,
        (width, ..) => width,
    };
    Row { columns: [&left.columns[..], &right.columns].concat(), names: names.collect(), width }
}
