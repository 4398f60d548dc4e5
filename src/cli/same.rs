//! `isoplan same`.

use clap::ArgMatches;
use isoplan::verify::{Comparison, ProofStep, SameOptions, Verdict, same};
use serde_json::{Value, json};

use super::batch::{self, Job, Object};
use super::failure::Failure;
use super::input::{Loaded, Queries, Reader, Source};
use super::{Status, output, search};

const EXAMPLES: &str = "\
Exit status: 0 equivalent, 1 different, 2 bad input, 3 unknown.

Examples:
  isoplan same --schema schema.sql before.sql after.sql
  isoplan same --schema schema.sql --explain before.sql -e 'SELECT ...'
  isoplan same --batch pairs.jsonl --ignore-order

A batch line: {\"id\": 1, \"schema\": \"schema.sql\", \"left\": \"SELECT ...\", \"right\": \"SELECT ...\"}";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    queries: Queries,
    /// Leave a final ORDER BY out of the comparison
    #[arg(long)]
    ignore_order: bool,
    /// Pair the columns by name, not by position
    #[arg(long)]
    by_name: bool,
    /// Compare the results as sets, without their duplicates
    #[arg(long)]
    sets: bool,
    /// Count other output names or types as a difference
    #[arg(long)]
    strict: bool,
    /// Take each materialized view to hold the result of its query
    #[arg(long)]
    use_views: bool,
    /// Show the steps of a proof
    #[arg(long)]
    explain: bool,
    /// Print the answer as a JSON line, as a batch does
    #[arg(long)]
    json: bool,
    /// Search only for a proof, and answer unknown without one
    #[arg(long)]
    no_counterexample: bool,
    #[command(flatten)]
    reader: Reader,
    #[command(flatten)]
    batch: batch::Options,
    #[command(flatten)]
    search: search::Options,
}

struct Comparer {
    reader: Reader,
    options: SameOptions,
}

pub(super) fn run(mut args: Args, matches: &ArgMatches) -> Result<Status, Failure> {
    let mut options = SameOptions::default();
    options.search = args.search.search()?;
    options.ignore_order = args.ignore_order;
    options.by_name = args.by_name;
    options.sets = args.sets;
    options.strict = args.strict;
    options.explain = args.explain;
    options.refute = !args.no_counterexample;
    args.reader.use_views = args.use_views;
    let comparer = Comparer { reader: args.reader, options };
    if let Some(path) = &args.batch.batch {
        return batch::run(path, args.batch.jobs, comparer);
    }
    let [left, right] = args.queries.read(matches)?;
    let schema = comparer.reader.given_schema()?;
    let start = std::time::Instant::now();
    let comparison = comparer.compare(&left, &right, &schema)?;
    output::print_line(if args.json {
        let mut answer = comparer.fields(&comparison);
        answer.insert("ms".into(), batch::milliseconds(start.elapsed()));
        Value::Object(answer).to_string()
    } else {
        text(&comparison)
    })?;
    Ok(match comparison.verdict {
        Verdict::Equivalent(_) => Status::Done,
        Verdict::Different { .. } => Status::Different,
        Verdict::Unknown { .. } => Status::Unknown,
    })
}

impl Comparer {
    fn compare(
        &self,
        left: &Source,
        right: &Source,
        Loaded { schema, views }: &Loaded,
    ) -> Result<Comparison, Failure> {
        let mut options = self.options.clone();
        options.views = views.clone();
        let (left, right) = (self.reader.plan(left, schema)?, self.reader.plan(right, schema)?);
        Ok(same(&left, &right, &**schema, &options)?)
    }

    fn fields(&self, comparison: &Comparison) -> Object {
        let mut fields = Object::new();
        let mut add = |name: &str, value: Value| fields.insert(name.into(), value);
        add("verdict", name(&comparison.verdict).into());
        match &comparison.verdict {
            Verdict::Equivalent(proof) => {
                add("assumes", proof.assumes.iter().map(ToString::to_string).collect());
                if !proof.may_fail.is_empty() {
                    add("may_fail", proof.may_fail.as_slice().into());
                }
                if self.options.explain {
                    let step = |step: &ProofStep| json!({"rule": step.rule, "side": step.side, "before": step.before, "after": step.after});
                    add("steps", proof.steps.iter().map(step).collect());
                }
            }
            Verdict::Different { witness, reason, .. } => {
                if let Some(witness) = witness {
                    add("witness", witness.inserts().into());
                    let parameters = witness.parameters_json().and_then(|it| it.parse().ok());
                    parameters.map(|values| add("parameters", values));
                    witness.now().map(|now| add("now", now.into()));
                }
                add("reason", reason.as_str().into());
            }
            Verdict::Unknown { reason, .. } => drop(add("reason", reason.as_str().into())),
        }
        if !comparison.notes.is_empty() {
            add("notes", comparison.notes.as_slice().into());
        }
        fields
    }
}

impl Job for Comparer {
    fn reader(&self) -> &Reader {
        &self.reader
    }

    fn answer(&self, case: &Object, schema: &Loaded) -> Result<Object, Failure> {
        let (left, right) = (batch::field(case, "left")?, batch::field(case, "right")?);
        Ok(self.fields(&self.compare(&left, &right, schema)?))
    }

    fn failed(&self) -> Object {
        Object::from_iter([("verdict".into(), "error".into())])
    }
}

fn name(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Equivalent(_) => "equivalent",
        Verdict::Different { .. } => "different",
        Verdict::Unknown { .. } => "unknown",
    }
}

/// The verdict alone on the first line, then what supports it.
fn text(comparison: &Comparison) -> String {
    let mut lines = vec![name(&comparison.verdict).to_owned()];
    let notes = comparison.notes.iter().map(|note| format!("note: {note}"));
    match &comparison.verdict {
        Verdict::Equivalent(proof) => {
            let assumes: Vec<String> = proof.assumes.iter().map(ToString::to_string).collect();
            lines.extend((!assumes.is_empty()).then(|| format!("assumes: {}", assumes.join(", "))));
            lines.extend(proof.may_fail.iter().map(|it| format!("may fail: {it}")));
            lines.extend(notes);
            lines.extend(
                proof.steps.iter().zip(1..).map(|(step, number)| format!("\n{number}. {step}")),
            );
        }
        Verdict::Different { witness: Some(witness), .. } => {
            lines.extend(notes);
            lines.push(format!("\n{witness}"));
        }
        Verdict::Different { reason, .. } => lines.push(reason.clone()),
        Verdict::Unknown { reason, .. } => {
            lines.push(reason.clone());
            lines.extend(notes);
        }
    }
    lines.join("\n")
}
