//! The hidden `fuzz` command, which feeds the test scripts. Its output may change in any release.

use std::io::{self, BufWriter, Write};

use clap::ValueEnum;
use isoplan::fuzz::{self, Grammar};
use isoplan::sql::Dialect;

use super::Status;
use super::failure::Failure;

#[derive(Clone, Copy, ValueEnum)]
enum Subject {
    /// Optimize random queries
    Queries,
    /// Compare random pairs
    Pairs,
    /// Optimize random queries with views that are derived from them
    Views,
    /// Only write random pairs
    Texts,
    /// Write ever shorter forms of the last of these texts, and read `true` for each that fails
    Shrink,
}

#[derive(clap::Args)]
pub(super) struct Args {
    subject: Subject,
    /// The dialect of the queries
    #[arg(long, value_parser = super::input::dialects())]
    dialect: Dialect,
    /// A layer of what to draw
    #[arg(long, value_name = "JSON", required = true, value_parser = str::parse::<serde_json::Value>)]
    grammar: Vec<serde_json::Value>,
    /// The first round's seed
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// How many cases to run
    #[arg(long, default_value_t = 1000)]
    count: u64,
}

pub(super) fn run(args: &Args) -> Result<Status, Failure> {
    let grammar = &Grammar::from_layers(args.grammar.clone()).map_err(Failure::new)?;
    let (seed, count) = (args.seed.into(), args.count);
    let out = &mut BufWriter::new(io::stdout().lock());
    let mut report = |subject| fuzz::report(subject, grammar, args.dialect, seed, count, out);
    let done = match args.subject {
        Subject::Queries => report(fuzz::Subject::Queries),
        Subject::Pairs => report(fuzz::Subject::Pairs),
        Subject::Views => report(fuzz::Subject::Views),
        Subject::Texts => fuzz::texts(grammar, seed, count, out),
        Subject::Shrink => fuzz::shrink(grammar, seed, count, &mut io::stdin().lock(), out),
    };
    done.and_then(|()| out.flush()).map(|()| Status::Done).map_err(Failure::new)
}
