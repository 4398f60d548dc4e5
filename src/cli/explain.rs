//! `isoplan explain`.

use clap::ArgMatches;
use isoplan::sql::Dialect;

use super::Status;
use super::failure::Failure;
use super::input::{Queries, Reader, dialects};
use super::output::{Dialects, Format};

const EXAMPLES: &str = "\
Examples:
  isoplan explain --schema schema.sql query.sql
  isoplan explain --schema schema.sql --format dot query.sql | dot -Tsvg > plan.svg
  isoplan explain --schema schema.sql --format sql --dialect postgres --to-dialect spark query.sql";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    queries: Queries,
    /// How to print the plan
    #[arg(long, value_enum, default_value = "tree")]
    format: Format,
    /// The dialect of the SQL that is printed [default: that of --dialect]
    #[arg(long, value_name = "DIALECT", value_parser = dialects(), ignore_case = true)]
    to_dialect: Option<Dialect>,
    #[command(flatten)]
    reader: Reader,
}

pub(super) fn run(args: &Args, matches: &ArgMatches) -> Result<Status, Failure> {
    let [query] = args.queries.read(matches)?;
    let plan = args.reader.plan(&query, &args.reader.given_schema()?.schema)?;
    args.format.print(&plan, Dialects::new(args.reader.dialect, args.to_dialect), &query)?;
    Ok(Status::Done)
}
