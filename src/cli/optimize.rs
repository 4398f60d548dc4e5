//! `isoplan optimize`.

use clap::ArgMatches;
use clap::builder::PossibleValuesParser;
use isoplan::cost::Engine;
use isoplan::optimize::{OptimizeOptions, Optimized, optimize};
use isoplan::plan::Rel;
use isoplan::sql::{self, Dialect, Schema};

use super::batch::{self, Job, Object};
use super::failure::Failure;
use super::input::{Queries, Reader, Source, dialects};
use super::output::{self, Dialects, Format};
use super::{Status, search};

const EXAMPLES: &str = "\
Examples:
  isoplan optimize --schema schema.sql --stats stats.json query.sql
  isoplan optimize --schema schema.sql --dialect postgres --explain -e 'SELECT ...'
  isoplan optimize --schema schema.sql --physical --partitions 8 query.sql
  isoplan optimize --batch cases.jsonl --jobs 4

A batch line: {\"id\": 1, \"schema\": \"schema.sql\", \"query\": \"SELECT ...\"}";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    queries: Queries,
    /// How to print the plan [default: sql, or tree for a physical plan]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// The dialect of the SQL that is printed [default: that of --dialect]
    #[arg(long, value_name = "DIALECT", value_parser = dialects(), ignore_case = true)]
    to_dialect: Option<Dialect>,
    /// Who plans the SQL again, or `none` for the cheapest plan to run as it is [default: follows the output's dialect]
    #[arg(long, value_name = "ENGINE", value_parser = engines(), ignore_case = true)]
    engine: Option<String>,
    /// Also list up to this many good plans for the engine, on standard error
    #[arg(long, value_name = "N", default_value_t = 0)]
    alternatives: usize,
    /// Show both plans with their estimates, and the rules that led from one to the other
    #[arg(long)]
    explain: bool,
    /// Optimize through views, and write their definitions in place of their names
    #[arg(long)]
    expand_views: bool,
    /// Also choose algorithms, and where to sort
    #[arg(long)]
    physical: bool,
    /// Plan for data in this many partitions, with exchanges; implies --physical
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    partitions: Option<u32>,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    batch: batch::Options,
    #[command(flatten)]
    search: search::Options,
}

fn engines() -> PossibleValuesParser {
    PossibleValuesParser::new(Engine::ALL.iter().map(|it| it.name()).chain(["none"]))
}

struct Optimizer {
    reader: Reader,
    options: OptimizeOptions,
    format: Format,
    dialects: Dialects,
    explain: bool,
    expand_views: bool,
}

pub(super) fn run(args: Args, matches: &ArgMatches) -> Result<Status, Failure> {
    let mut options = OptimizeOptions::default();
    options.search = args.search.search()?;
    options.physical = args.physical || args.partitions.is_some();
    options.partitions = args.partitions.map_or(1, |partitions| partitions as usize);
    let format = args.format.unwrap_or(if options.physical { Format::Tree } else { Format::Sql });
    let dialects = Dialects::new(args.reader.dialect, args.to_dialect);
    options.engine = match &args.engine {
        Some(name) => name.parse().ok(),
        None => (format == Format::Sql && !options.physical).then(|| dialects.to.engine()),
    };
    options.alternatives = args.alternatives;
    let optimizer = Optimizer {
        format,
        expand_views: args.expand_views || (format != Format::Sql && args.batch.batch.is_none()),
        dialects,
        reader: args.reader,
        options,
        explain: args.explain,
    };
    if let Some(path) = &args.batch.batch {
        return batch::run(path, args.batch.jobs, optimizer);
    }
    let [query] = args.queries.read(matches)?;
    let (input, optimized) = optimizer.optimize(&query, &optimizer.reader.given_schema()?)?;
    for other in &optimized.alternatives {
        let text = format.text(&other.plan, dialects, &query)?;
        output::note(&format!("-- cost {:.0}: {}\n{text}", other.cost, other.rules.join(", ")));
    }
    if args.explain && args.format.is_none() {
        output::print_line(optimized.explain(&input))?;
    } else {
        if args.explain {
            output::note(&optimized.explain(&input));
        }
        optimizer.format.print(&optimized.plan, optimizer.dialects, &query)?;
    }
    Ok(Status::Done)
}

impl Optimizer {
    fn optimize(&self, query: &Source, schema: &Schema) -> Result<(Rel, Optimized), Failure> {
        let mut input = self.reader.plan(query, schema)?;
        if self.expand_views {
            input = sql::expand_views(&input);
        }
        let optimized = optimize(&input, &self.options).map_err(|error| query.blame(&error))?;
        Ok((input, optimized))
    }
}

impl Job for Optimizer {
    fn reader(&self) -> &Reader {
        &self.reader
    }

    fn answer(&self, case: &Object, schema: &Schema) -> Result<Object, Failure> {
        let query = batch::field(case, "query")?;
        let (input, optimized) = self.optimize(&query, schema)?;
        let text = |format: Format| format.text(&optimized.plan, self.dialects, &query);
        let mut answer = Object::new();
        answer.insert("sql".into(), text(Format::Sql)?.into());
        if self.format != Format::Sql {
            answer.insert("plan".into(), text(self.format)?.into());
        }
        answer.insert("cost_before".into(), optimized.cost_before.into());
        answer.insert("cost_after".into(), optimized.cost_after.into());
        answer.insert("stop".into(), optimized.stop.to_string().into());
        if self.explain {
            answer.insert("explain".into(), optimized.explain(&input).into());
        }
        Ok(answer)
    }
}
