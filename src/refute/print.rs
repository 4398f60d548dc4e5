//! Databases as SQL that DuckDB and PostgreSQL both accept.

use crate::eval::Database;
use crate::eval::text::literal;
use crate::plan::{DataType, Shape, Value};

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
        let values = |row: &Vec<Value>| {
            let cells = given.iter().map(|at| cell(&row[*at], table.columns[*at].ty));
            format!("({})", cells.collect::<Vec<_>>().join(", "))
        };
        // DuckDB looks for a parent only among the rows of earlier statements.
        let refers_to_itself = table.foreign_keys.iter().any(|key| key.table == table.name);
        for rows in rows.chunks(if refers_to_itself { 1 } else { usize::MAX }) {
            let rows: Vec<String> = rows.iter().map(values).collect();
            statements.push(format!("INSERT INTO {target} VALUES {};", rows.join(", ")));
        }
    }
    statements.join("\n")
}

/// Engines read no array or row from the same string. One that is made up holds nothing.
fn cell(value: &Value, ty: DataType) -> String {
    match ty.shape().filter(|_| !value.is_null()) {
        Some(Shape::Array(_)) => format!("CAST(ARRAY[] AS {ty})"),
        Some(Shape::Row(fields)) => format!("ROW({})", vec!["NULL"; fields.len()].join(", ")),
        _ => literal(value),
    }
}
