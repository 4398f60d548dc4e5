//! Runs two forms of a query on one snapshot, to time them and compare their rows.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use postgres::Client;
use postgres::error::SqlState;
use postgres::fallible_iterator::FallibleIterator;
use serde_json::{Value, json};

use super::connection::{MARK, Reply, Server};
use super::explain::Raw;
use crate::cli::batch::milliseconds;

/// A form runs this often, unless it has already taken this long. The best time counts.
const RUNS: usize = 5;
const ENOUGH: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
struct Run {
    time: Duration,
    /// The number of rows and the sum of their hashes; none if the timeout cut it short.
    rows: Option<(u64, u64)>,
}

pub(in crate::cli) struct Measurement {
    before: Run,
    after: Run,
}

impl Server {
    /// None if the query needs values for parameters.
    pub fn measure(&self, before: &str, after: &str) -> Reply<Option<Measurement>> {
        self.ask(|client| {
            if !client.prepare(before)?.params().is_empty() {
                return Ok(None);
            }
            Ok(Some(Measurement { before: best(client, before)?, after: best(client, after)? }))
        })
    }
}

fn best(client: &mut Client, sql: &str) -> Result<Run, postgres::Error> {
    let (start, mut best) = (Instant::now(), run(client, sql)?);
    for _ in 1..RUNS {
        if best.rows.is_some() && start.elapsed() < ENOUGH {
            best.time = best.time.min(run(client, sql)?.time);
        }
    }
    Ok(best)
}

fn run(client: &mut Client, sql: &str) -> Result<Run, postgres::Error> {
    client.batch_execute("SAVEPOINT run")?;
    let start = Instant::now();
    let rows = match digest(client, sql) {
        Err(error) if error.code() == Some(&SqlState::QUERY_CANCELED) => None,
        rows => Some(rows?),
    };
    let time = start.elapsed();
    client.batch_execute("ROLLBACK TO run")?;
    Ok(Run { time, rows })
}

fn digest(client: &mut Client, sql: &str) -> Result<(u64, u64), postgres::Error> {
    let rows = client.query_typed_raw::<i32, _>(&format!("{MARK} {sql}"), [])?;
    rows.fold((0, 0u64), |(count, sum), row| {
        let mut hasher = DefaultHasher::new();
        for column in 0..row.len() {
            row.try_get::<_, Option<Raw>>(column)?.hash(&mut hasher);
        }
        Ok((count + 1, sum.wrapping_add(hasher.finish())))
    })
}

impl Measurement {
    /// Whether both forms gave the same bag of rows, if both came to an end.
    pub fn rows_agree(&self) -> Option<bool> {
        Some(self.before.rows? == self.after.rows?)
    }

    pub fn is_slower(&self) -> bool {
        self.before.rows.is_some() && self.after.time > self.before.time
    }

    pub fn json(&self) -> Value {
        let time = |run: Run| run.rows.map(|_| milliseconds(run.time));
        json!({
            "ms_before": time(self.before),
            "ms_after": time(self.after),
            "rows": self.before.rows.or(self.after.rows).map(|(count, _)| count),
            "rows_agree": self.rows_agree(),
        })
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let time = |run: Run| {
            let over = if run.rows.is_some() { "" } else { "over " };
            format!("{over}{:.2} ms", run.time.as_secs_f64() * 1000.0)
        };
        write!(f, "Measured: {} before, {} after. ", time(self.before), time(self.after))?;
        match self.before.rows.zip(self.after.rows) {
            Some((before, after)) if before == after => write!(f, "The rows agree ({}).", before.0),
            Some((before, after)) => write!(
                f,
                "The rows differ ({} before, {} after), as they may with ties under a LIMIT, \
                 volatile calls or sums of floats.",
                before.0, after.0
            ),
            None => write!(f, "The timeout left no rows to compare."),
        }
    }
}
