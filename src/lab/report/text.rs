//! Reports for a terminal.

use std::fmt;

use super::{Facts, Report, Table, aligned, heading, plain};

/// The tables that have rows, then the summary and the configuration.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tables = self.tables.iter().filter(|table| !table.rows.is_empty());
        let mut text: String = tables.map(|table| table.text() + "\n").collect();
        text += &(line(&self.summary) + &line(&self.configuration));
        f.write_str(&text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}"))
    }
}

fn line(facts: &Facts) -> String {
    let given = facts.iter().map(|(key, value)| (key, plain(value))).filter(|it| !it.1.is_empty());
    let facts: Vec<_> = given.map(|(key, value)| format!("{}: {value}", heading(key))).collect();
    facts.join("; ") + "\n"
}

impl Table {
    fn text(&self) -> String {
        let headings: Vec<String> = self.columns.iter().map(|column| heading(column)).collect();
        let rows: Vec<Vec<String>> =
            self.rows.iter().map(|row| row.iter().map(aligned).collect()).collect();
        if rows.iter().flatten().any(|cell| cell.contains('\n')) {
            return rows.iter().map(|row| record(&headings, row)).collect::<Vec<_>>().join("\n");
        }
        let lines = || std::iter::once(&headings).chain(&rows);
        let layout: Vec<(usize, bool)> = (0..headings.len())
            .map(|at| {
                (lines().map(|row| row[at].chars().count()).max().unwrap_or(0), self.is_numeric(at))
            })
            .collect();
        let pad = |(cell, &(width, numeric)): (&String, &(usize, bool))| match numeric {
            true => format!("{cell:>width$}"),
            false => format!("{cell:width$}"),
        };
        let line =
            |row: &Vec<String>| row.iter().zip(&layout).map(pad).collect::<Vec<_>>().join("  ");
        lines().map(|row| line(row).trim_end().to_owned() + "\n").collect()
    }
}

/// A row whose cells are too tall for a table: one below the other.
fn record(headings: &[String], row: &[String]) -> String {
    let field = |(heading, cell): (&String, &String)| match cell.contains('\n') {
        true => format!("{heading}:\n    {}\n", cell.trim_end().replace('\n', "\n    ")),
        false => format!("{heading}: {cell}\n"),
    };
    headings.iter().zip(row).filter(|(_, cell)| !cell.is_empty()).map(field).collect()
}
