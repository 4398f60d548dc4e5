//! The hidden `fuzz` command, which feeds the test scripts. Its output may change in any release.

use std::io::{self, BufWriter, Write};

use clap::ValueEnum;
use isoplan::fuzz;
use isoplan::sql::Dialect;

use super::Status;
use super::failure::Failure;

#[derive(Clone, Copy, ValueEnum)]
enum Subject {
    /// Optimize random queries
    Queries,
    /// Compare random pairs
    Pairs,
}

#[derive(clap::Args)]
pub(super) struct Args {
    subject: Subject,
    /// The dialect of the queries
    #[arg(long, default_value = "generic", value_parser = super::input::dialects())]
    dialect: Dialect,
    /// The first round's seed
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// How many cases to run
    #[arg(long, default_value_t = 1000)]
    count: u64,
}

pub(super) fn run(args: &Args) -> Result<Status, Failure> {
    let subject = match args.subject {
        Subject::Queries => fuzz::Subject::Queries,
        Subject::Pairs => fuzz::Subject::Pairs,
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let done = fuzz::report(subject, args.dialect, args.seed.into(), args.count, &mut out);
    done.and_then(|()| out.flush()).map(|()| Status::Done).map_err(Failure::new)
}
