//! `isoplan dedup`.

use std::path::{Path, PathBuf};

use clap::ValueHint;
use indexmap::IndexMap;
use isoplan::sql;
use isoplan::tree::Origin;
use isoplan::verify::{Fingerprint, fingerprint};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::batch::{self, Jobs, Object};
use super::failure::Failure;
use super::input::{Language, Reader, Source, name_of, unreadable};
use super::{Status, output, search};

const EXAMPLES: &str = "\
Prints a line for each class: the names of its queries, with tabs between them. A query that cannot
be read is reported and left out, and the exit status is then 2.

Examples:
  isoplan dedup --schema schema.sql queries/
  isoplan dedup --schema schema.sql --json log.sql";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A file of statements, a .jsonl file of lines with a `query`, a folder of these, or -
    #[arg(value_name = "QUERIES", value_hint = ValueHint::AnyPath, required_unless_present = "texts")]
    files: Vec<PathBuf>,
    /// A query itself
    #[arg(short = 'e', value_name = "SQL", allow_hyphen_values = true)]
    texts: Vec<String>,
    /// Print each class as a JSON line, with its fingerprint
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    search: search::Options,
}

pub(super) struct Query {
    /// Its name in the output.
    pub name: String,
    pub source: Result<Source, Failure>,
    /// Where it starts, if it is one statement of a file.
    pub place: Option<Origin>,
}

pub(super) fn run(args: &Args) -> Result<Status, Failure> {
    let (schema, search) = (args.reader.given_schema()?.schema, args.search.search()?);
    let queries = gather(&args.files, &args.texts, &args.reader)?;
    let progress = output::progress(Some(queries.len()));
    let identify = |query: &Query| {
        let source = query.source.as_ref().map_err(Failure::clone)?;
        let plan = args.reader.plan(source, &schema)?;
        Ok(fingerprint(&plan, &search).ok())
    };
    let fingerprints: Vec<_> = args.jobs.pool()?.install(|| {
        let all = queries.par_iter().map(|query| batch::isolated(|| identify(query)));
        all.inspect(|_| progress.inc(1)).collect()
    });
    progress.finish_and_clear();

    let mut classes: IndexMap<_, Vec<&str>> = IndexMap::new();
    let mut unread = 0;
    for (query, fingerprint) in queries.iter().zip(fingerprints) {
        match (fingerprint, query.place) {
            // A query without a fingerprint, such as a volatile one, is a class of its own.
            (Ok(fingerprint), _) => {
                let key = fingerprint.ok_or(classes.len());
                classes.entry(key).or_default().push(&query.name);
            }
            (Err(failure), place) => {
                unread += 1;
                output::note(&failure.within(&query.name, place).to_string());
            }
        }
    }
    let line = |(key, names): (&Result<Fingerprint, usize>, &Vec<&str>)| match args.json {
        true => {
            let fingerprint = key.as_ref().ok().map(Fingerprint::to_string);
            json!({"fingerprint": fingerprint, "queries": names}).to_string() + "\n"
        }
        false => names.join("\t") + "\n",
    };
    output::print(classes.iter().map(line).collect::<String>().as_bytes())?;
    let read = queries.len() - unread;
    output::note(&format!("queries: {read}, classes: {}, unreadable: {unread}", classes.len()));
    Ok(if unread == 0 { Status::Done } else { Status::BadInput })
}

/// The queries in files and folders, then those given as text.
pub(super) fn gather<'a>(
    files: impl IntoIterator<Item = &'a PathBuf>,
    texts: &[String],
    reader: &Reader,
) -> Result<Vec<Query>, Failure> {
    let mut queries = Vec::new();
    for path in files {
        collect(path, reader, &mut queries)?;
    }
    for (text, number) in texts.iter().zip(1..) {
        let name = format!("-e #{number}");
        queries.push(Query { source: Ok(Source::inline(&name, text)), name, place: None });
    }
    Ok(queries)
}

/// Adds the queries of a file, or of a folder's files in the order of their names.
fn collect(path: &Path, reader: &Reader, queries: &mut Vec<Query>) -> Result<(), Failure> {
    let name = name_of(path);
    let is = |path: &Path, kind| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(kind));
    if path.is_dir() {
        let entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut entries = entries.map_err(|error| unreadable(&name, &error))?;
        entries.sort_by_key(std::fs::DirEntry::file_name);
        let schema = reader.schema.as_ref().and_then(|schema| schema.canonicalize().ok());
        for entry in entries {
            let path = entry.path();
            let holds_queries =
                reader.from != Language::Sql || is(&path, "sql") || is(&path, "jsonl");
            // A link to a folder is not followed, since it may lead back here.
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_folder || (holds_queries && path.is_file() && path.canonicalize().ok() != schema)
            {
                collect(&path, reader, queries)?;
            }
        }
        return Ok(());
    }
    let source = Source::read(path)?;
    if is(path, "jsonl") {
        let text = source.text()?;
        let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
        queries.extend(lines.map(|(line, number)| logged(line, format!("{name}:{number}"))));
    } else if reader.from == Language::Sql {
        let text = source.text()?;
        let statements = sql::split(&text, reader.dialect);
        let mut last_line = 0;
        for &(statement, place) in &statements {
            let own_name = match statements.len() {
                1 => name.clone(),
                _ if place.line == last_line => format!("{name}:{}:{}", place.line, place.column),
                _ => format!("{name}:{}", place.line),
            };
            last_line = place.line;
            let source = Ok(Source::inline(&name, statement));
            queries.push(Query { name: own_name, source, place: Some(place) });
        }
    } else {
        queries.push(Query { name, source: Ok(source), place: None });
    }
    Ok(())
}

/// The query on a JSON line, which goes by its `id` or else by `place`.
fn logged(line: &str, place: String) -> Query {
    let case = serde_json::from_str::<Object>(line).map_err(Failure::new);
    let name = match case.as_ref().ok().and_then(|case| case.get("id")) {
        Some(Value::String(id)) => id.clone(),
        Some(id) => id.to_string(),
        None => place,
    };
    Query { name, source: case.and_then(|case| batch::field(&case, "query")), place: None }
}
