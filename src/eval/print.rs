//! Databases as SQL that DuckDB and PostgreSQL both accept.

use super::Database;
use crate::plan::Value;

/// One INSERT per table, parents first, on a line each.
pub(crate) fn inserts(database: &Database, identifier: fn(&str) -> String) -> String {
    let mut statements = Vec::new();
    for (table, rows, _) in database.tables() {
        let name: Vec<String> = table.name.iter().map(|part| identifier(part)).collect();
        let given: Vec<usize> =
            (0..table.columns.len()).filter(|at| !table.cautions.restricted.contains(at)).collect();
        let mut target = name.join(".");
        if given.len() < table.columns.len() {
            let names: Vec<_> =
                given.iter().map(|at| identifier(&table.columns[*at].name)).collect();
            target += &format!(" ({})", names.join(", "));
        }
        target += if table.cautions.has_identity { " OVERRIDING SYSTEM VALUE" } else { "" };
        let values =
            |row: &Vec<Value>| tuple(&given.iter().map(|at| row[*at].clone()).collect::<Vec<_>>());
        // DuckDB looks for a parent only among the rows of earlier statements.
        let refers_to_itself = table.foreign_keys.iter().any(|key| key.table == table.name);
        for rows in rows.chunks(if refers_to_itself { 1 } else { usize::MAX }) {
            let rows: Vec<String> = rows.iter().map(values).collect();
            statements.push(format!("INSERT INTO {target} VALUES {};", rows.join(", ")));
        }
    }
    statements.join("\n")
}

pub(super) fn tuple(row: &[Value]) -> String {
    let literal = |value: &Value| match value {
        Value::Float(float) if float.0.is_nan() => "CAST('NaN' AS FLOAT8)".to_owned(),
        Value::Float(float) if float.0 == 0.0 && float.0.is_sign_negative() => {
            "CAST('-0' AS FLOAT8)".to_owned()
        }
        Value::Float(float) => format!("{:?}", float.0),
        other => other.to_string(),
    };
    format!("({})", row.iter().map(literal).collect::<Vec<_>>().join(", "))
}
