//! `isoplan optimize`.

use clap::ArgMatches;
use clap::builder::PossibleValuesParser;
use isoplan::cost::Engine;
use isoplan::optimize::OptimizeOptions;
use isoplan::sql::Dialect;

use super::advice::Advisor;
use super::batch::{self, Job, Object};
use super::failure::Failure;
use super::input::{Loaded, Queries, Reader, dialects};
use super::output::{self, Dialects, Format};
use super::{Status, search, top};

const EXAMPLES: &str = "\
Examples:
  isoplan optimize --schema schema.sql --stats stats.json query.sql
  isoplan optimize --schema schema.sql --dialect postgres --explain -e 'SELECT ...'
  isoplan optimize --schema schema.sql --physical --partitions 8 query.sql
  isoplan optimize --connect postgres://localhost/shop --format diff --measure query.sql
  isoplan optimize --connect postgres://localhost/shop --top 20 --format markdown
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
    /// Also run both forms on the server, compare their rows, and keep the faster
    #[arg(long, requires = "connect", conflicts_with_all = ["physical", "partitions"])]
    measure: bool,
    /// Report on the server's N dearest queries, from pg_stat_statements, as diff, markdown or json
    #[arg(long, value_name = "N", requires = "connect", value_parser = clap::value_parser!(u32).range(1..))]
    #[arg(conflicts_with_all = ["files", "texts", "batch", "from", "physical", "partitions", "explain"])]
    #[arg(conflicts_with_all = ["to_dialect", "engine", "alternatives"])]
    top: Option<u32>,
    /// Show both plans with their estimates, and the rules that led from one to the other
    #[arg(long)]
    explain: bool,
    /// Optimize through views, and write their definitions in place of their names
    #[arg(long)]
    expand_views: bool,
    /// Read the schema's materialized views where that is cheaper, though they may be stale
    #[arg(long)]
    use_views: bool,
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
    advisor: Advisor,
    format: Format,
    explain: bool,
}

pub(super) fn run(mut args: Args, matches: &ArgMatches) -> Result<Status, Failure> {
    let mut options = OptimizeOptions::default();
    options.search = args.search.search()?;
    options.physical = args.physical || args.partitions.is_some();
    options.partitions = args.partitions.map_or(1, |partitions| partitions as usize);
    let format = args.format.unwrap_or(if options.physical { Format::Tree } else { Format::Sql });
    let is_sql = format.is_sql() || args.top.is_some();
    let dialects = Dialects::new(args.reader.dialect, args.to_dialect);
    options.engine = match &args.engine {
        Some(name) => name.parse().ok(),
        None => (is_sql && !options.physical).then(|| dialects.to.engine()),
    };
    options.alternatives = args.alternatives;
    if args.measure && !(is_sql && dialects.to == Dialect::Postgres) {
        return Err(Failure::new("--measure needs the output to be PostgreSQL's SQL"));
    }
    args.reader.use_views = args.use_views;
    let advisor = Advisor {
        reader: args.reader,
        options,
        dialects,
        expand_views: args.expand_views || (!is_sql && args.batch.batch.is_none()),
        measure: args.measure,
        proves: args.top.is_some(),
    };
    if let Some(count) = args.top {
        return top::run(&advisor, count as usize, format);
    }
    if let Some(path) = &args.batch.batch {
        let optimizer = Optimizer { advisor, format, explain: args.explain };
        return batch::run(path, args.batch.jobs, optimizer);
    }
    let [query] = args.queries.read(matches)?;
    let advice = advisor.advise(&query, &advisor.reader.given_schema()?)?;
    for other in advice.optimized.alternatives.iter().take(args.alternatives) {
        let format = if is_sql { Format::Sql } else { format };
        let text = format.text(&other.plan, dialects, &query)?;
        output::note(&format!("-- cost {:.0}: {}\n{text}", other.cost, other.rules.join(", ")));
    }
    advice.warnings.iter().for_each(|warning| output::note(&format!("warning: {warning}")));
    let explained = args.explain.then(|| advice.optimized.explain(&advice.input));
    if let Some(text) = explained {
        if args.format.is_none() {
            let lines = [vec![text.trim_end().to_owned()], advice.figures()].concat();
            return output::print_line(lines.join("\n")).map(|_| Status::Done);
        }
        output::note(&text);
    }
    if matches!(format, Format::Diff | Format::Markdown) {
        output::print_line(advisor.change(&advice, &query)?.show(format))?;
    } else {
        advice.measurement.iter().for_each(|measured| output::note(&measured.to_string()));
        format.print(&advice.optimized.plan, dialects, &query)?;
    }
    Ok(Status::Done)
}

impl Job for Optimizer {
    fn reader(&self) -> &Reader {
        &self.advisor.reader
    }

    fn answer(&self, case: &Object, schema: &Loaded) -> Result<Object, Failure> {
        let query = batch::field(case, "query")?;
        let advice = self.advisor.advise(&query, schema)?;
        let optimized = &advice.optimized;
        let text = |format: Format| match format {
            Format::Diff | Format::Markdown => {
                Ok(self.advisor.change(&advice, &query)?.show(format))
            }
            _ => format.text(&optimized.plan, self.advisor.dialects, &query),
        };
        let mut answer = Object::new();
        answer.insert("sql".into(), text(Format::Sql)?.into());
        if self.format != Format::Sql {
            answer.insert("plan".into(), text(self.format)?.into());
        }
        answer.insert("cost_before".into(), optimized.cost_before.into());
        answer.insert("cost_after".into(), optimized.cost_after.into());
        answer.insert("stop".into(), optimized.stop.to_string().into());
        answer.extend(advice.fields());
        if self.advisor.reader.use_views {
            // The writer keeps a statement's text if its columns' names depend on it.
            let input = Format::Sql.text(&advice.input, self.advisor.dialects, &query);
            let is_new = !input.is_ok_and(|input| answer["sql"] == input);
            let used = optimized.views().into_iter().take_while(|it| is_new && it.unused.is_none());
            answer.insert("views".into(), used.map(|it| it.table.qualified_name()).collect());
        }
        if self.advisor.options.alternatives > 0 {
            let written = optimized.alternatives.iter().filter_map(|it| {
                let sql = Format::Sql.text(&it.plan, self.advisor.dialects, &query).ok()?;
                Some(serde_json::json!({"sql": sql, "cost": it.cost, "rules": it.rules}))
            });
            answer.insert("alternatives".into(), written.collect());
        }
        if self.explain {
            answer.insert("explain".into(), optimized.explain(&advice.input).into());
        }
        Ok(answer)
    }
}
