//! `isoplan stats`.

use serde_json::json;

use super::failure::Failure;
use super::input::Connection;
use super::server::Tables;
use super::{Status, output};

const EXAMPLES: &str = "\
The figures are those of the last ANALYZE; no table is read. They hold values of the columns.

Examples:
  isoplan stats --connect postgres://localhost/shop > stats.json
  isoplan stats --connect postgres://localhost/shop orders 'billing.*'";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("connect", |arg| arg.required(true)))]
pub(super) struct Args {
    /// TABLE, SCHEMA.TABLE or SCHEMA.* [default: the tables on the search path]
    #[arg(value_name = "TABLE")]
    names: Vec<String>,
    #[command(flatten)]
    connection: Connection,
}

pub(super) fn run(args: &Args) -> Result<Status, Failure> {
    let server = args.connection.server()?.ok_or(Failure::new("pass --connect"))?;
    let mut tables = if args.names.is_empty() { server.statistics("*")? } else { Tables::new() };
    for name in &args.names {
        let found = server.statistics(name)?;
        if found.is_empty() {
            return Err(Failure::new(format!("no table matches `{name}`")));
        }
        tables.extend(found);
    }
    let is_bare = |entry: &serde_json::Value| {
        entry["rows"] != 0 && entry["columns"].as_object().is_none_or(Tables::is_empty)
    };
    let bare: Vec<&String> = tables.iter().filter(|it| is_bare(it.1)).map(|it| it.0).collect();
    if let Some(first) = bare.first() {
        output::note(&format!(
            "warning: {} of the tables, such as {first:?}, were not analyzed or may not be read",
            bare.len()
        ));
    }
    output::print_line(format!("{:#}", json!({"version": 1, "tables": tables})))?;
    Ok(Status::Done)
}
