//! Batches: a JSON line in, a JSON line out, in the same order whatever the number of threads.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Cursor, IsTerminal, Read};
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use clap::ValueHint;
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde_json::{Map, Value};

use super::failure::Failure;
use super::input::{Loaded, MAX_BYTES, Reader, Source, name_of, open, unreadable};
use super::{Status, output};

/// How many lines may wait behind one that is slow.
const WINDOW: usize = 1024;
/// How many schemas are kept. A batch may bring a new one on every line.
const MAX_SCHEMAS: usize = 4096;

/// A line of a batch, or the answer to one.
pub(super) type Object = Map<String, Value>;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Batches")]
#[group(id = "batches")]
pub(super) struct Options {
    /// Answer each JSON line of this file, or of standard input for -, with a JSON line
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with_all = ["files", "texts"])]
    pub batch: Option<PathBuf>,
    #[command(flatten)]
    pub jobs: Jobs,
}

#[derive(Debug, Clone, Copy, clap::Args)]
pub(super) struct Jobs {
    /// How many threads to use [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

impl Jobs {
    pub fn pool(self) -> Result<ThreadPool, Failure> {
        let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let builder =
            ThreadPoolBuilder::new().num_threads(self.jobs.map_or_else(cores, usize::from));
        // As much stack as the main thread has, so that a query fares the same in a batch.
        builder.stack_size(8 << 20).build().map_err(Failure::new)
    }
}

/// What a command does with a line.
pub(super) trait Job: Send + Sync + 'static {
    fn reader(&self) -> &Reader;

    /// The fields of the answer, apart from `id` and `ms`.
    fn answer(&self, case: &Object, loaded: &Loaded) -> Result<Object, Failure>;

    /// The fields that go with an `error`.
    fn failed(&self) -> Object {
        Object::new()
    }
}

/// The query in a field of a line.
pub(super) fn field(case: &Object, name: &str) -> Result<Source, Failure> {
    match case.get(name) {
        Some(Value::String(text)) => Ok(Source::inline(name, text)),
        Some(plan @ Value::Object(_)) => Ok(Source::inline(name, &plan.to_string())),
        Some(_) => Err(Failure::new(format_args!("`{name}` is not a string"))),
        None => Err(Failure::new(format_args!("the line has no `{name}`"))),
    }
}

/// The value of an `ms` field.
pub(super) fn milliseconds(elapsed: Duration) -> Value {
    (elapsed.as_micros() as f64 / 1000.0).into()
}

/// Runs `work`, and turns a panic into an error, so that one query cannot stop the others.
pub(super) fn isolated<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        let message = owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(Failure::new(format_args!("internal error: {message}")))
    })
}

pub(super) fn run(path: &Path, jobs: Jobs, job: impl Job) -> Result<Status, Failure> {
    let (input, name, pool) = (open_lines(path)?, name_of(path), jobs.pool()?);
    // Reading it now also refuses bad `--stats` once, rather than on every line.
    let given = job.reader().has_schema().then(|| job.reader().given_schema()).transpose()?;
    let batch = Arc::new(Batch { job, schemas: Schemas::new(path, given) });
    // Reading has its own thread, so that answers flow while a pipe has no more input yet.
    let (sender, answers) = sync_channel(WINDOW);
    let reading = std::thread::spawn(move || batch.start_all(input, &pool, &sender));

    let progress = output::progress(None);
    let shares_terminal = io::stdout().is_terminal();
    for answer in answers {
        let line = answer.recv().map_err(|_| Failure::new("internal error: a line was lost"))?;
        let print = || output::print_line(line);
        if !if shares_terminal { progress.suspend(print) } else { print() }? {
            progress.finish_and_clear();
            return Ok(Status::Done);
        }
        progress.inc(1);
    }
    progress.finish_and_clear();
    let read = reading.join().unwrap_or_else(|_| Err(io::Error::other("internal error")));
    read.map(|()| Status::Done).map_err(|error| unreadable(&name, &error))
}

/// A file's bytes as UTF-8 without a byte order mark. Only UTF-16 is read ahead.
fn open_lines(path: &Path) -> Result<Box<dyn BufRead + Send>, Failure> {
    let mut input = BufReader::new(open(path)?);
    let start = input.fill_buf().map_err(|error| unreadable(&name_of(path), &error))?;
    match start {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, _, ..] | [_, 0, ..] => {
            return Ok(Box::new(Cursor::new(Source::read_from(name_of(path), input)?.text()?)));
        }
        [0xef, 0xbb, 0xbf, ..] => input.consume(3),
        _ => {}
    }
    Ok(Box::new(input))
}

#[derive(PartialEq, Eq, Hash)]
enum SchemaKey {
    File(String),
    Inline(String),
}

type LoadedSchema = Result<Loaded, Failure>;

struct Batch<J> {
    job: J,
    schemas: Schemas,
}

impl<J: Job> Batch<J> {
    /// Starts each line on the pool, and sends on the channel that its answer will come through.
    fn start_all(
        self: Arc<Self>,
        mut input: impl BufRead,
        pool: &ThreadPool,
        answers: &SyncSender<Receiver<String>>,
    ) -> io::Result<()> {
        for number in 1.. {
            let mut line = Vec::new();
            match input.by_ref().take(MAX_BYTES).read_until(b'\n', &mut line)? as u64 {
                0 => break,
                MAX_BYTES => return Err(io::Error::other("a line is longer than 1 GiB")),
                _ if line.trim_ascii().is_empty() => continue,
                _ => {}
            }
            let (sender, receiver) = sync_channel(1);
            if answers.send(receiver).is_err() {
                break;
            }
            let batch = self.clone();
            pool.spawn_fifo(move || drop(sender.send(batch.answer(&line, number))));
        }
        Ok(())
    }

    fn answer(&self, line: &[u8], number: usize) -> String {
        let case = serde_json::from_slice::<Object>(line);
        let id = case.as_ref().ok().and_then(|case| case.get("id")).cloned().unwrap_or_default();
        let mut start = None;
        let outcome = isolated(|| {
            let case = case.map_err(|error| {
                let cause = error.to_string().replace("line 1 column", "column");
                Failure::new(format_args!("line {number} is not a JSON object: {cause}"))
            })?;
            let schema = self.schemas.of(&case, self.job.reader())?;
            start = Some(Instant::now());
            self.job.answer(&case, &schema)
        });
        let elapsed = start.map(|start| start.elapsed()).unwrap_or_default();
        let mut answer = Object::from_iter([("id".to_owned(), id)]);
        answer.extend(outcome.unwrap_or_else(|failure| {
            let mut fields = self.job.failed();
            fields.insert("error".into(), failure.to_string().into());
            fields
        }));
        answer.insert("ms".into(), milliseconds(elapsed));
        Value::Object(answer).to_string()
    }
}

/// The schemas that the lines of one batch name, each read once.
pub(super) struct Schemas {
    /// Where their paths start from.
    folder: PathBuf,
    /// For the lines that name no schema.
    given: Option<Loaded>,
    schemas: Mutex<HashMap<SchemaKey, Arc<OnceLock<LoadedSchema>>>>,
}

impl Schemas {
    pub fn new(batch: &Path, given: Option<Loaded>) -> Self {
        let folder = batch.parent().unwrap_or(Path::new("")).to_owned();
        Self { folder, given, schemas: Mutex::default() }
    }

    pub fn of(&self, case: &Object, reader: &Reader) -> LoadedSchema {
        let text = |name| case.get(name).and_then(Value::as_str);
        let key = match (text("ddl"), text("schema")) {
            (Some(ddl), None) => SchemaKey::Inline(ddl.into()),
            (None | Some(""), Some(path)) => SchemaKey::File(path.into()),
            (Some(_), Some(_)) => return Err(Failure::new("the line has both `schema` and `ddl`")),
            (None, None) => {
                let missing =
                    || Failure::new("the line has neither a `schema` path nor `ddl` text");
                return self.given.clone().ok_or_else(missing);
            }
        };
        let slot = {
            let mut schemas = self.schemas.lock().unwrap_or_else(PoisonError::into_inner);
            if schemas.len() >= MAX_SCHEMAS {
                schemas.retain(|key, _| matches!(key, SchemaKey::File(_)));
            }
            schemas.entry(key).or_default().clone()
        };
        let load = || {
            let ddl = match text("schema") {
                // A path that is just `-` must not read the batch's own standard input.
                Some("-") => Source::read(&self.folder.join("./-"))?,
                Some(path) => Source::read(&self.folder.join(path))?,
                None => field(case, "ddl")?,
            };
            reader.schema(&ddl)
        };
        slot.get_or_init(load).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let outcome = isolated::<()>(|| panic!("on line {}", 7));
        assert_eq!(outcome.unwrap_err().to_string(), "internal error: on line 7");
    }
}
