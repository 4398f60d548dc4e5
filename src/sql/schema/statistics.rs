//! Reads the JSON format of statistics.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::Schema;
use crate::plan::{ColumnStatistics, DataType, Table, Value};
use crate::sql::Dialect;
use crate::sql::names::{invalid, nearest, unknown, unsupported};
use crate::tree::Origin;
use crate::{Error, Result};

const VERSION: u32 = 1;

#[derive(Deserialize)]
struct File {
    version: Option<u32>,
    tables: Map<String, Json>,
}

#[derive(Deserialize)]
struct TableEntry {
    rows: Option<f64>,
    columns: Option<Map<String, Json>>,
}

#[derive(Deserialize)]
struct ColumnEntry {
    distinct: Option<f64>,
    nulls: Option<f64>,
    #[serde(default)]
    min: Json,
    #[serde(default)]
    max: Json,
    most_common: Option<Vec<(Json, f64)>>,
    histogram: Option<Vec<Json>>,
}

pub(super) fn read(json: &str, schema: &mut Schema) -> Result<()> {
    let json = json.strip_prefix('\u{feff}').unwrap_or(json);
    let file: File = serde_json::from_str(json).map_err(|error| {
        let (line, column) = (error.line() as u32, (error.column() as u32).max(1));
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        Error::Syntax(
            format!("statistics: {cause}"),
            Origin::new((line, column), (line, column + 1)),
        )
    })?;
    if let Some(version) = file.version.filter(|version| *version != VERSION) {
        let what = format!("statistics of version {version}; this release reads version {VERSION}");
        return Err(unsupported(what, place(json, &["version"])));
    }
    for (name, entry) in &file.tables {
        let parts: Vec<_> = name.split('.').collect();
        let find = |dialect| {
            schema.positions.get(&parts, dialect).or_else(|| schema.positions.get(&[name], dialect))
        };
        let Some(&position) = find(schema.dialect).or_else(|| find(Dialect::default())) else {
            let known: Vec<_> = schema.tables.iter().map(|table| table.qualified_name()).collect();
            return Err(unknown(
                "table",
                name,
                known.iter().map(String::as_str),
                place(json, &[name]),
            ));
        };
        read_table(Arc::make_mut(&mut schema.tables[position]), entry, json, name)?;
    }
    Ok(())
}

fn read_table(table: &mut Table, entry: &Json, json: &str, name: &str) -> Result<()> {
    let fault = |path: &[&str], cause: String| {
        invalid(format!("statistics of `{}`: {cause}", path.join(".")), place(json, path))
    };
    check_spelling(entry, &["rows", "columns"]).map_err(|cause| fault(&[name], cause))?;
    let entry =
        TableEntry::deserialize(entry).map_err(|error| fault(&[name], error.to_string()))?;
    table.statistics.rows = count(entry.rows).map_err(|cause| fault(&[name], cause))?;
    table.statistics.columns = vec![ColumnStatistics::default(); table.columns.len()];
    for (column, entry) in entry.columns.iter().flatten() {
        let names = || table.columns.iter().map(|column| &*column.name);
        let position = names()
            .position(|own| own == column)
            .or_else(|| names().position(|own| own.eq_ignore_ascii_case(column)));
        let position = position.ok_or_else(|| {
            unknown("column", &format!("{name}.{column}"), names(), place(json, &[name, column]))
        })?;
        table.statistics.columns[position] = read_column(entry, table.columns[position].ty)
            .map_err(|cause| fault(&[name, column], cause))?;
    }
    Ok(())
}

fn read_column(entry: &Json, ty: DataType) -> Result<ColumnStatistics, String> {
    check_spelling(entry, &["distinct", "nulls", "min", "max", "most_common", "histogram"])?;
    let entry = ColumnEntry::deserialize(entry).map_err(|error| error.to_string())?;
    let mut column = ColumnStatistics {
        distinct: count(entry.distinct)?,
        nulls: count(entry.nulls)?,
        min: value(&entry.min, ty)?,
        max: value(&entry.max, ty)?,
        ..ColumnStatistics::default()
    };
    for (common, rows) in entry.most_common.iter().flatten() {
        column.most_common.extend(value(common, ty)?.zip(count(Some(*rows))?));
    }
    for bound in entry.histogram.iter().flatten() {
        column.histogram.extend(value(bound, ty)?);
    }
    Ok(column)
}

/// Other tools may add fields of their own, but one that is nearly ours is a slip.
fn check_spelling(entry: &Json, fields: &[&str]) -> Result<(), String> {
    let mut others = entry
        .as_object()
        .into_iter()
        .flat_map(Map::keys)
        .filter(|key| !fields.contains(&key.as_str()));
    match others.find_map(|key| Some((key, nearest(key, fields.iter().copied())?))) {
        Some((key, field)) => Err(format!("unknown field `{key}`; did you mean `{field}`?")),
        None => Ok(()),
    }
}

fn count(count: Option<f64>) -> Result<Option<f64>, String> {
    match count {
        Some(count) if count < 0.0 => Err(format!("the count {count} is negative")),
        _ => Ok(count),
    }
}

/// A value of a column; none for NULL, and for a type whose values isoplan does not know.
fn value(json: &Json, ty: DataType) -> Result<Option<Value>, String> {
    let text = match json {
        Json::String(text) if ty == DataType::timestamp_tz() => {
            return Ok(Value::about_instant(text));
        }
        _ if json.is_null() || ty.is_opaque() => return Ok(None),
        Json::String(text) => text.clone(),
        Json::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    };
    // Estimates need the value, not that it fits the declared length or digits.
    let wide = match ty {
        DataType::Varchar(_) => DataType::TEXT,
        _ if ty.is_exact() => DataType::Numeric,
        _ => ty,
    };
    Value::parse(&text, wide).map(Some).ok_or_else(|| format!("{json} is not a value of type {ty}"))
}

/// Where the last of these nested keys stands in the text.
fn place(json: &str, path: &[&str]) -> Origin {
    let found =
        path.iter().try_fold(0, |from, key| Some(from + json[from..].find(&format!("\"{key}\""))?));
    let Some((at, key)) = found.zip(path.last()) else { return Origin::UNKNOWN };
    crate::sql::decode::origin_at(json, at, key.chars().count() + 2)
}
