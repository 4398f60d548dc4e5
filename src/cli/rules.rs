//! `isoplan rules`: the laboratory.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Parser, Subcommand, ValueEnum, ValueHint};
use isoplan::egraph::{Rules, Search};
use isoplan::lab::{Ablation, Case, Export, Lab, Report, Soundness};
use serde_json::Value;

use super::batch::{self, Jobs, Object, Schemas};
use super::failure::Failure;
use super::input::{Loaded, Reader, Source};
use super::server;
use super::{Status, dedup, output, search};

const EXAMPLES: &str = "\
Examples:
  isoplan rules check mine.rules
  isoplan rules profile --schema schema.sql --stats stats.json queries/
  isoplan rules ablate --minimize pairs.jsonl
  isoplan rules compare builtin add-rules=mine.rules pairs.jsonl --format html > report.html";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// List the rules and the steps of canonicalization
    List {
        #[command(flatten)]
        shared: Shared,
    },
    /// Look for a database on which a rule is wrong
    #[command(
        after_help = "Exit status: 0 all passed, 1 one is unsound, 2 one is broken, 3 one is untested."
    )]
    Check {
        /// A rule file or a folder of them, or the name of a rule or set [default: all]
        #[arg(value_name = "PATH", value_hint = ValueHint::AnyPath)]
        only: Vec<String>,
        /// The seed of the generated plans and databases
        #[arg(long, default_value_t = 0)]
        seed: u64,
        /// On how many generated plans each rule should fire
        #[arg(long, value_name = "N", default_value_t = Lab::default().plans)]
        plans: usize,
        #[command(flatten)]
        shared: Shared,
    },
    /// Count the work of each rule on a workload
    Profile {
        #[command(flatten)]
        workload: Workload,
        #[command(flatten)]
        shared: Shared,
    },
    /// Leave out each rule in turn, and see what a workload loses
    Ablate {
        /// Leave out whole sets of rules
        #[arg(long)]
        sets: bool,
        /// Also find a small set of rules that keeps every proof and cost
        #[arg(long)]
        minimize: bool,
        #[command(flatten)]
        workload: Workload,
        #[command(flatten)]
        shared: Shared,
    },
    /// Run a workload under two rule sets or configurations
    Compare {
        /// `builtin`, a path of rules, or search options such as `disable=case,scheduler=simple`
        a: String,
        /// The same, for the other side
        b: String,
        #[command(flatten)]
        workload: Workload,
        #[command(flatten)]
        printing: Printing,
    },
    /// Print the e-graph of one query or pair
    Export {
        /// `json` is the format of the egraph-serialize crate
        #[arg(long, value_enum, default_value = "dot")]
        format: GraphFormat,
        #[command(flatten)]
        workload: Workload,
        #[command(flatten)]
        search: search::Options,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Json,
    /// The main table only
    Csv,
    /// One page with charts
    Html,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum GraphFormat {
    Dot,
    Json,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
struct Printing {
    /// How to print the report
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    jobs: Jobs,
}

#[derive(Debug, clap::Args)]
struct Shared {
    #[command(flatten)]
    printing: Printing,
    #[command(flatten)]
    search: search::Options,
}

#[derive(Debug, clap::Args)]
struct Workload {
    /// A file of statements, a folder of them, or a .jsonl file of queries or pairs as for --batch
    #[arg(value_name = "WORKLOAD", value_hint = ValueHint::AnyPath, required_unless_present_any = ["texts", "batch"])]
    files: Vec<PathBuf>,
    /// A query itself
    #[arg(short = 'e', value_name = "SQL", allow_hyphen_values = true)]
    texts: Vec<String>,
    /// A file of JSON lines, whatever its name, or - for standard input
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    batch: Vec<PathBuf>,
    /// Compare pairs without their final ORDER BY
    #[arg(long)]
    ignore_order: bool,
    #[command(flatten)]
    reader: Reader,
}

pub(super) fn run(args: Args) -> Result<Status, Failure> {
    let mut lab = Lab::default();
    match args.command {
        Command::List { shared } => {
            lab.search = shared.search.search()?;
            match shared.printing.format() {
                Format::Json => output::print(lab.list().to_json_rows().as_bytes()).map(drop)?,
                _ => shared.printing.print(&lab.list())?,
            }
        }
        Command::Check { only, seed, plans, shared } => {
            (lab.search, lab.seed, lab.plans) = (shared.search.search()?, seed, plans);
            add_checked_files(&mut lab.search.rules, &only)?;
            let (worst, report) = shared.printing.conduct(lab, |lab| lab.check(&only))??;
            shared.printing.print(&report)?;
            return Ok(match worst {
                Soundness::Passed => Status::Done,
                Soundness::Unsound => Status::Different,
                Soundness::Broken => Status::BadInput,
                _ => Status::Unknown,
            });
        }
        Command::Profile { workload, shared } => {
            workload.study(shared.search.search()?, &shared.printing, Lab::profile)?;
        }
        Command::Ablate { sets, minimize, workload, shared } => {
            let mut ablation = Ablation::default();
            (ablation.by_set, ablation.minimize) = (sets, minimize);
            workload.study(shared.search.search()?, &shared.printing, |lab, cases| {
                lab.ablate(cases, ablation)
            })?;
        }
        Command::Compare { a, b, workload, printing } => {
            let (first, second) = (configuration(&a)?, configuration(&b)?);
            workload.study(first, &printing, |lab, cases| {
                let mut report = lab.compare(&second, cases);
                report.record("A", &a);
                report.record("B", &b);
                report
            })?;
        }
        Command::Export { format, workload, search } => {
            (lab.search, lab.ignore_order) = (search.search()?, workload.ignore_order);
            let [case] = &workload.cases()?.0[..] else {
                return Err(Failure::new("expected one query, or one line with a pair"));
            };
            let format =
                if matches!(format, GraphFormat::Dot) { Export::Dot } else { Export::Serialized };
            output::print(lab.export(case, format)?.as_bytes())?;
        }
    }
    Ok(Status::Done)
}

/// Files are checked beside the other rules, whose functions they may use, unless they are another
/// version of those.
fn add_checked_files(rules: &mut Rules, only: &[String]) -> Result<(), Failure> {
    let is_path = |path: &PathBuf| path.exists() || path.extension().is_some();
    let paths: Vec<PathBuf> = only.iter().map(PathBuf::from).filter(is_path).collect();
    match paths.iter().try_for_each(|path| rules.add_path(path)) {
        Err(error) if error.to_string().contains("already") => *rules = Rules::load(&paths)?,
        added => added?,
    }
    Ok(())
}

/// One side of a comparison.
fn configuration(text: &str) -> Result<Search, Failure> {
    #[derive(Parser)]
    #[command(no_binary_name = true, disable_help_flag = true)]
    struct Side {
        #[command(flatten)]
        search: search::Options,
    }
    let is_options = !Path::new(text).exists() && (text.contains('=') || text.starts_with("no-"));
    let options: Vec<String> = match text {
        "builtin" => Vec::new(),
        _ if is_options => text.split(',').map(|option| format!("--{option}")).collect(),
        path => vec![format!("--rules={path}")],
    };
    let side = Side::try_parse_from(options).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.lines().next().unwrap_or_default().trim_start_matches("error: ");
        Failure::new(format_args!("in `{text}`: {cause}"))
    });
    side?.search.search()
}

impl Printing {
    fn format(&self) -> Format {
        if self.json { Format::Json } else { self.format }
    }

    /// Runs an experiment on the threads asked for, under a progress bar.
    fn conduct<T: Send>(
        &self,
        mut lab: Lab,
        experiment: impl FnOnce(&Lab) -> T + Send,
    ) -> Result<T, Failure> {
        let bar = output::progress(Some(0));
        let shown = bar.clone();
        lab.progress = Arc::new(move |done, total| {
            shown.set_length(total as u64);
            shown.set_position(done as u64);
        });
        let result = self.jobs.pool()?.install(|| batch::isolated(|| Ok(experiment(&lab))));
        bar.finish_and_clear();
        result
    }

    fn print(&self, report: &Report) -> Result<(), Failure> {
        let text = match self.format() {
            Format::Table => report.to_string(),
            Format::Json => report.to_json(),
            Format::Csv => report.to_csv(),
            Format::Html => report.to_html(),
        };
        output::print(text.as_bytes()).map(drop)
    }
}

impl Workload {
    fn study(
        &self,
        search: Search,
        printing: &Printing,
        experiment: impl FnOnce(&Lab, &[Case]) -> Report + Send,
    ) -> Result<(), Failure> {
        let mut lab = Lab::default();
        (lab.search, lab.ignore_order) = (search, self.ignore_order);
        let (cases, unread) = self.cases()?;
        let mut report = printing.conduct(lab, |lab| experiment(lab, &cases))?;
        report.record("unreadable_cases", &unread.to_string());
        report.record(
            "arguments",
            &std::env::args_os()
                .skip(1)
                .map(|it| it.to_string_lossy().into_owned())
                .map(|it| if server::may_hold_password(&it) { "…".into() } else { it })
                .collect::<Vec<_>>()
                .join(" "),
        );
        printing.print(&report)
    }

    /// The cases, and the number of those that could not be read. Each of these gets a message.
    fn cases(&self) -> Result<(Vec<Case>, usize), Failure> {
        let given = self.reader.given_schema()?;
        let is_batch =
            |path: &&PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("jsonl"));
        let (batches, files): (Vec<_>, Vec<_>) = self.files.iter().partition(is_batch);
        let mut all = Vec::new();
        for query in dedup::gather(files, &self.texts, &self.reader)? {
            let plan = query.source.and_then(|source| self.reader.plan(&source, &given.schema));
            let plan = plan.map_err(|failure| failure.within(&query.name, query.place));
            all.push(plan.map(|plan| Case::query(query.name, plan)));
        }
        for path in batches.into_iter().chain(&self.batch) {
            all.extend(self.lines(path, self.reader.has_schema().then(|| given.clone()))?);
        }
        let total = all.len();
        let keep = |case: Result<Case, Failure>| {
            case.inspect_err(|failure| output::note(&failure.to_string())).ok()
        };
        let cases: Vec<Case> = all.into_iter().filter_map(keep).collect();
        let unread = total - cases.len();
        if cases.is_empty() {
            return Err(Failure::new("the workload has no query that could be read"));
        }
        Ok((cases, unread))
    }

    fn lines(
        &self,
        path: &Path,
        given: Option<Loaded>,
    ) -> Result<Vec<Result<Case, Failure>>, Failure> {
        let (source, schemas) = (Source::read(path)?, Schemas::new(path, given));
        let read = |(line, number): (&str, usize)| {
            let place = format!("{}:{number}", source.name);
            let fields: Object = serde_json::from_str(line)
                .map_err(|error| Failure::new(error).within(&place, None))?;
            let name = match fields.get("id") {
                Some(Value::String(id)) => id.clone(),
                id => id.map_or(place, Value::to_string),
            };
            let case = schemas.of(&fields, &self.reader).and_then(|Loaded { schema, .. }| {
                let plan = |field| self.reader.plan(&batch::field(&fields, field)?, &schema);
                match fields.contains_key("query") {
                    true => Ok(Case::query(&name, plan("query")?)),
                    false => Ok(Case::pair(&name, plan("left")?, plan("right")?)),
                }
            });
            case.map_err(|failure| failure.within(&name, None))
        };
        Ok(source
            .text()?
            .lines()
            .zip(1..)
            .filter(|(line, _)| !line.trim().is_empty())
            .map(read)
            .collect())
    }
}
