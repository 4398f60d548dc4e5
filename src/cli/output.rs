//! Prints results: plans in each format, and progress for long jobs.

use std::io::{self, ErrorKind, Write};

use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressStyle};
use isoplan::interop;
use isoplan::plan::{self, Rel};
use isoplan::sql::{self, Dialect};

use super::failure::Failure;
use super::input::Source;

/// How a plan is printed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Sql,
    /// The change against the query's text, with the reasons (optimize)
    Diff,
    /// The same as Markdown (optimize)
    Markdown,
    /// An operator on each line, with columns by name
    Tree,
    /// Calcite's explain text, with columns by position
    Calcite,
    /// The whole plan, which `--from json` reads back
    Json,
    /// A Graphviz graph
    Dot,
    /// A binary Substrait plan
    Substrait,
    /// A Substrait plan as JSON
    SubstraitJson,
}

/// The dialect that a query was read in, and the one to write.
#[derive(Debug, Clone, Copy)]
pub(super) struct Dialects {
    pub from: Dialect,
    pub to: Dialect,
}

impl Dialects {
    pub fn new(from: Dialect, to: Option<Dialect>) -> Self {
        Self { from, to: to.unwrap_or(from) }
    }
}

impl Format {
    /// Whether it shows the plan as SQL.
    pub fn is_sql(self) -> bool {
        matches!(self, Self::Sql | Self::Diff | Self::Markdown)
    }

    /// Prints a plan that came from `query`.
    pub fn print(self, plan: &Rel, dialects: Dialects, query: &Source) -> Result<(), Failure> {
        #[cfg(feature = "substrait")]
        if self == Self::Substrait {
            let bytes = interop::substrait::to_bytes(plan).map_err(|error| query.blame(&error))?;
            return print(&bytes).map(drop);
        }
        print_line(self.text(plan, dialects, query)?).map(drop)
    }

    /// The text of a plan that came from `query`.
    pub fn text(self, plan: &Rel, dialects: Dialects, query: &Source) -> Result<String, Failure> {
        let text = match self {
            Self::Sql => sql::translate(plan, dialects.from, dialects.to),
            Self::Diff | Self::Markdown => {
                return Err(Failure::new("only `optimize` has a change to show in this format"));
            }
            Self::Tree => plan.explain(plan::Format::Tree),
            Self::Calcite => plan.explain(plan::Format::Calcite),
            Self::Dot => plan.explain(plan::Format::Dot),
            Self::Json => Ok(interop::json::to_json(plan)),
            #[cfg(feature = "substrait")]
            Self::Substrait | Self::SubstraitJson => interop::substrait::to_json(plan),
            #[cfg(not(feature = "substrait"))]
            Self::Substrait | Self::SubstraitJson => return Err(super::input::without_substrait()),
        };
        text.map_err(|error| query.blame(&error))
    }
}

/// Writes to standard output. Returns whether anyone still reads it: a closed pipe is no error.
pub(super) fn print(bytes: &[u8]) -> Result<bool, Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Failure::new(format_args!("cannot write the output: {error}"))),
    }
}

/// Like [`print()`], and ends the last line.
pub(super) fn print_line(mut text: String) -> Result<bool, Failure> {
    if !text.ends_with('\n') {
        text.push('\n');
    }
    print(text.as_bytes())
}

/// Writes a message to standard error, if anyone reads that.
pub(super) fn note(message: &str) {
    let _ = writeln!(io::stderr(), "{}", message.trim_end());
}

/// A count of finished queries, which shows only on a terminal.
pub(super) fn progress(total: Option<usize>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => {
            (ProgressBar::new(total as u64), "{wide_bar} {human_pos}/{human_len}, {eta} left")
        }
        None => (ProgressBar::no_length(), "{spinner} {human_pos} done in {elapsed}"),
    };
    match ProgressStyle::with_template(template) {
        Ok(style) => bar.with_style(style),
        Err(_) => bar,
    }
}
