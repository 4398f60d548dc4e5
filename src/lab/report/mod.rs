//! What an experiment found, as tables that print in any of four forms.

mod html;
mod text;

use serde_json::{Map, Value, json};

/// The version of the JSON form.
const VERSION: u32 = 1;

/// The result of an experiment, with the configuration that would repeat it.
#[derive(Debug, Clone)]
pub struct Report {
    command: &'static str,
    configuration: Facts,
    summary: Facts,
    /// The first is the main one.
    tables: Vec<Table>,
}

type Facts = Map<String, Value>;

#[derive(Debug, Clone)]
pub(super) struct Table {
    /// Its key in JSON, and with spaces for underscores its heading.
    name: &'static str,
    columns: Vec<&'static str>,
    rows: Vec<Vec<Value>>,
    charts: Vec<Chart>,
}

/// A drawing of some of a table's columns, against its first column.
#[derive(Debug, Clone)]
pub(super) struct Chart {
    pub title: &'static str,
    pub kind: ChartKind,
    pub series: &'static [&'static str],
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum ChartKind {
    /// Stacked bars for the rows with the greatest sums.
    Bars,
    /// A line through all rows.
    Lines,
}

impl Table {
    pub fn new(
        name: &'static str,
        columns: &[&'static str],
        rows: impl IntoIterator<Item = Vec<Value>>,
    ) -> Self {
        Self { name, columns: columns.into(), rows: rows.into_iter().collect(), charts: Vec::new() }
    }

    pub fn chart(mut self, title: &'static str, kind: ChartKind, series: &'static [&str]) -> Self {
        self.charts.push(Chart { title, kind, series });
        self
    }

    fn objects(&self) -> Value {
        let keys = || self.columns.iter().map(|column| (*column).to_owned());
        self.rows.iter().map(|row| keys().zip(row.iter().cloned()).collect::<Value>()).collect()
    }

    fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().all(|row| row[column].is_number() || row[column].is_null())
    }
}

/// A row of a [`Table`], from values of any types.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$(serde_json::json!($cell)),*] };
}
pub(super) use row;

/// `number` with no more digits than a measurement has.
pub(super) fn rounded(number: f64) -> f64 {
    (number * 1000.0).round() / 1000.0 + 0.0
}

fn heading(key: &str) -> String {
    key.replace('_', " ")
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// Like [`plain`], with the same number of decimals in every fraction, so that a column lines up.
fn aligned(value: &Value) -> String {
    match value.as_f64() {
        Some(number) if value.is_f64() => format!("{number:.3}"),
        _ => plain(value),
    }
}

impl Report {
    /// `configuration` and `summary` are JSON objects.
    pub(super) fn new(
        command: &'static str,
        configuration: Value,
        summary: Value,
        tables: Vec<Table>,
    ) -> Self {
        let facts = |object| if let Value::Object(facts) = object { facts } else { Facts::new() };
        Self { command, configuration: facts(configuration), summary: facts(summary), tables }
    }

    /// Records something more about how the experiment was run, such as its input files.
    pub fn record(&mut self, key: &str, value: &str) {
        self.configuration.insert(key.to_owned(), value.into());
    }

    /// One versioned JSON object, with a list of objects for each table.
    pub fn to_json(&self) -> String {
        let mut report = json!({
            "format": "isoplan-report",
            "version": VERSION,
            "command": self.command,
            "configuration": self.configuration,
            "summary": self.summary,
        });
        self.tables.iter().for_each(|table| report[table.name] = table.objects());
        format!("{report:#}\n")
    }

    /// The main table alone, as a JSON array of objects.
    pub fn to_json_rows(&self) -> String {
        format!("{:#}\n", self.tables.first().map_or(json!([]), Table::objects))
    }

    /// The main table as CSV, under a line of column names. Text that a spreadsheet would take for
    /// a formula gets a leading `'`.
    pub fn to_csv(&self) -> String {
        let field = |text: String| match text.contains([',', '"', '\n', '\r']) {
            true => format!("\"{}\"", text.replace('"', "\"\"")),
            false => text,
        };
        let inert = |value: &Value| {
            let text = plain(value);
            let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
            if is_formula && !value.is_number() { format!("'{text}") } else { text }
        };
        let Some(table) = self.tables.first() else { return String::new() };
        let line =
            |row: &Vec<Value>| row.iter().map(inert).map(field).collect::<Vec<_>>().join(",");
        let lines = std::iter::once(table.columns.join(",")).chain(table.rows.iter().map(line));
        lines.map(|line| line + "\n").collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csv_holds_no_formula() {
        let rows = [row!["=1+1", -1.5], row!["\t@a,b", ["-c", "d"]], row!["a=b", "+1"]];
        let report =
            Report::new("x", json!({}), json!({}), vec![Table::new("t", &["a", "b"], rows)]);
        assert_eq!(report.to_csv(), "a,b\n'=1+1,-1.5\n\"'\t@a,b\",\"'-c, d\"\na=b,'+1\n");
    }

    #[test]
    fn a_rules_name_stays_text_in_every_form() {
        let name = "<b>\"a\",&\u{1b}";
        let table = Table::new("rules", &["rule", "ms"], [row![name, 1.5], row!["c", 20.0]]);
        let table =
            table.chart("Time", ChartKind::Bars, &["ms"]).chart("Line", ChartKind::Lines, &["ms"]);
        let report =
            Report::new("profile", json!({"seed": name}), json!({"cases": 2}), vec![table]);

        assert_eq!(report.to_csv(), "rule,ms\n\"<b>\"\"a\"\",&\u{1b}\",1.5\nc,20.0\n");
        let parsed: Value = serde_json::from_str(&report.to_json()).unwrap();
        assert_eq!((&parsed["rules"][0]["rule"], &parsed["version"]), (&json!(name), &json!(1)));
        assert!(!report.to_html().contains("<b>") && report.to_html().contains("&lt;b&gt;&quot;a"));
        assert!(
            !report.to_string().contains('\u{1b}') && report.to_string().contains("  20.000\n")
        );
    }
}
