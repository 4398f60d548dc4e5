//! The corpus's pairs of Calcite plans. They have no labels: `scripts/check_calcite.py` has DuckDB
//! check each verdict, and this keeps their numbers from dropping.

use isoplan::interop::calcite;
use isoplan::plan::Format;
use isoplan::sql::{Dialect, Schema};
use isoplan::verify::{SameOptions, Verdict, same};
use rayon::prelude::*;

use crate::corpus::Corpus;

const READ: usize = 443;
const PROVED: usize = 385;

#[test]
fn calcite_plans_are_read_and_proved() {
    let Some(corpus) = Corpus::find() else { return };
    let mut options = SameOptions::default();
    (options.ignore_order, options.refute, options.explain) = (true, false, true);
    let is_proved = |case: &serde_json::Value| {
        let text = |field: &str| case[field].as_str().unwrap();
        let schema = Schema::from_ddl(text("ddl"), Dialect::Generic).unwrap();
        let left = calcite::read(text("left"), &schema).ok()?;
        let right = calcite::read(text("right"), &schema).ok()?;
        for plan in [&left, &right] {
            assert_eq!(plan.validate(), Ok(()), "{}", text("id"));
            let copy = calcite::read(&plan.explain(Format::Calcite).unwrap(), &schema);
            assert_eq!(copy.map(|copy| copy.output().len()), Ok(plan.output().len()));
        }
        let verdict = same(&left, &right, &schema, &options).unwrap().verdict;
        Some(matches!(verdict, Verdict::Equivalent(_)))
    };
    let read: Vec<bool> =
        corpus.lines("plans/calcite.jsonl").par_iter().filter_map(is_proved).collect();
    let proved = read.iter().filter(|proved| **proved).count();
    assert!(read.len() >= READ && proved >= PROVED, "{} are read, {proved} proved", read.len());
}
