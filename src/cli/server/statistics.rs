//! What ANALYZE has found out about tables, in the format of `--stats`. No table is read.

use std::collections::HashMap;
use std::sync::PoisonError;

use isoplan::plan::{Rel, RelKind};
use postgres::Row;
use postgres::types::Type;
use serde_json::{Map, Value, json};

use super::connection::{MARK, Server};
use super::schema::PLAIN_SETTINGS;
use crate::cli::failure::Failure;

/// Estimates need no more of a string than its start.
const LONGEST_VALUE: usize = 100;

/// The entries of tables, by their names.
pub(in crate::cli) type Tables = Map<String, Value>;

impl Server {
    /// The tables that `name` matches: `TABLE`, `SCHEMA.TABLE`, `SCHEMA.*`, or `*` for the search path.
    pub fn statistics(&self, name: &str) -> Result<Tables, Failure> {
        let tables = self.ask(|client| {
            let find = format!("{MARK} {}", include_str!("tables.sql"));
            let found = client.query_typed(&find, &[(&name, Type::TEXT)])?;
            let ids = found.iter().map(|row| row.try_get("id")).collect::<Result<Vec<u32>, _>>()?;
            client.batch_execute(PLAIN_SETTINGS)?;
            let read = format!("{MARK} {}", include_str!("columns.sql"));
            let mut columns: HashMap<u32, Vec<Row>> = HashMap::new();
            for row in client.query_typed(&read, &[(&ids, Type::OID_ARRAY)])? {
                columns.entry(row.try_get("id")?).or_default().push(row);
            }
            let mut tables = Tables::new();
            for (table, id) in found.iter().zip(ids) {
                let mut entry = Map::new();
                if let Some(rows) = table.try_get::<_, Option<f64>>("rows")? {
                    let own = columns.get(&id).into_iter().flatten().map(|row| column(row, rows));
                    entry.insert("rows".into(), count(rows));
                    entry.insert("columns".into(), own.collect::<Result<Map<_, _>, _>>()?.into());
                }
                tables.insert(table.try_get("name")?, entry.into());
            }
            Ok(tables)
        })?;
        Ok(tables?)
    }

    /// Those of the tables that a plan reads. A database may have thousands more.
    pub fn statistics_for(&self, plan: &Rel) -> Result<Tables, Failure> {
        let mut cache = self.statistics.lock().unwrap_or_else(PoisonError::into_inner);
        let mut tables = Tables::new();
        for node in plan.preorder_with_subqueries() {
            let RelKind::Scan(scan) = node.kind() else { continue };
            let name = scan.table.name.join(".");
            if !cache.contains_key(&name) {
                cache.insert(name.clone(), self.statistics(&name)?);
            }
            tables.extend(cache[&name].clone());
        }
        Ok(tables)
    }
}

fn count(rows: f64) -> Value {
    (rows.round() as u64).into()
}

fn column(row: &Row, rows: f64) -> Result<(String, Value), postgres::Error> {
    let (kind, distinct): (&str, f64) = (row.try_get("kind")?, row.try_get("distinct")?);
    let mut entry = Map::new();
    // A negative count is a share of the rows, and zero says that it is not known.
    if distinct != 0.0 {
        let distinct = if distinct < 0.0 { -distinct * rows } else { distinct };
        entry.insert("distinct".into(), count(distinct));
    }
    entry.insert("nulls".into(), count(row.try_get::<_, f64>("nulls")? * rows));
    let list = |name| row.try_get::<_, Option<Vec<&str>>>(name).map(Option::unwrap_or_default);
    let shares = row.try_get::<_, Option<Vec<f32>>>("shares")?.unwrap_or_default();
    let common = list("common")?.into_iter().zip(shares);
    let common: Vec<(Value, Value)> = common
        .filter_map(|(text, share)| Some((value(text, kind)?, count(f64::from(share) * rows))))
        .collect();
    let mut bounds: Vec<Value> = list("bounds")?.iter().filter_map(|it| value(it, kind)).collect();
    // The server sorted strings by their collation.
    let order = |a: &Value, b: &Value| match a.as_f64().zip(b.as_f64()) {
        Some((a, b)) => a.total_cmp(&b),
        None => a.as_str().cmp(&b.as_str()),
    };
    if kind != "label" {
        bounds.sort_by(order);
        let seen = || common.iter().map(|(value, _)| value).chain(&bounds).cloned();
        entry.extend(seen().min_by(order).map(|it| ("min".into(), it)));
        entry.extend(seen().max_by(order).map(|it| ("max".into(), it)));
    }
    entry.extend((!common.is_empty()).then(|| ("most_common".into(), json!(common))));
    entry.extend((bounds.len() > 1).then(|| ("histogram".into(), bounds.into())));
    Ok((row.try_get("name")?, entry.into()))
}

/// A value, unless it is one that `--stats` does not read, such as infinity.
fn value(text: &str, kind: &str) -> Option<Value> {
    let is_plain = |it: &f64| *it == 0.0 || (1e-9..1e18).contains(&it.abs());
    match kind {
        "number" => match text.parse::<i64>() {
            Ok(whole) => Some(whole.into()),
            Err(_) => text.parse().ok().filter(is_plain).map(Value::from),
        },
        "date" => (text.find('-') == Some(4) && !text.ends_with("BC")).then(|| text.into()),
        _ => Some(text.chars().take(LONGEST_VALUE).collect::<String>().into()),
    }
}
