//! Runs many cases and writes one JSON line for each, for the scripts to repeat on real engines.
//!
//! A line with `ddl` and `inserts` gives the database of the cases after it. After pairs, a last line
//! with `slowest_ms` gives the one on which `same` took longest, and its round's seed.

use std::io::{self, Write};
use std::time::Duration;

use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use super::check::{Fault, Judge, Outcome};
use super::{Grammar, Pair, Round, rounds};
use crate::eval::{self, Database};
use crate::plan::Value;
use crate::refute;
use crate::sql::Dialect;
use crate::verify::Verdict;
use crate::verify::failures::has_fallible_condition;

/// How many databases the cases of a round choose from.
const DATABASES: usize = 4;
/// How many faults of one kind are shrunk.
const SHRUNK: usize = 12;

/// What is put to the test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// The optimizer, on random queries.
    Queries,
    /// The prover and the search for witnesses, on random pairs.
    Pairs,
    /// Reading views, on those that are derived from random pairs.
    Views,
}

/// Writes `count` cases. Each round's seed is one more than the last's.
pub fn report(
    subject: Subject,
    grammar: &Grammar,
    dialect: Dialect,
    seed: u64,
    count: u64,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut faults = FxHashMap::default();
    let mut slowest: Option<(Duration, u64, Pair)> = None;
    for (seed, size) in rounds(seed, count) {
        let mut round = Round::new(grammar, seed);
        let judge = Judge::new(&round.schema.ddl, dialect).map_err(io::Error::other)?;
        let databases: [_; DATABASES] =
            std::array::from_fn(|at| judge.database(seed << 8 | at as u64));
        let mut lines = [const { Vec::new() }; DATABASES];
        for number in 0..size {
            let choices = round.draw();
            let mut check = |pair: &Pair| {
                // The last case logged is the one that hangs or aborts.
                log::debug!("{}\n{}\n{}", round.schema.ddl, pair.left, pair.right);
                match subject {
                    Subject::Queries => query_line(&judge, &pair.right, number, &databases),
                    Subject::Views => views_line(&judge, pair, seed, number, &databases),
                    Subject::Pairs => Ok(judge.check_pair(pair)?.map(|(verdict, time)| {
                        if slowest.as_ref().is_none_or(|(most, ..)| time > *most) {
                            slowest = Some((time, seed, pair.clone()));
                        }
                        pair_line(pair, &verdict)
                    })),
                }
            };
            let mut pair = round.pair(&choices);
            let line = match check(&pair) {
                Ok(Ok(line)) => line,
                Ok(Err(reason)) => json!({"query": pair.right, "unsupported": reason}),
                Err(Fault { kind, mut detail }) => {
                    let seen: &mut usize = faults.entry(kind).or_default();
                    *seen += 1;
                    if *seen <= SHRUNK {
                        pair = round.shrink(choices, |pair| {
                            check(pair).is_err_and(|fault| fault.kind == kind)
                        });
                        detail = check(&pair).err().map_or(detail, |fault| fault.detail);
                    }
                    let left = (subject != Subject::Queries).then_some(pair.left);
                    json!({"fault": kind, "left": left, "query": pair.right, "detail": detail})
                }
            };
            lines[line["database"].as_u64().unwrap_or(0) as usize].push(line);
        }
        for (database, lines) in databases.iter().zip(lines) {
            let inserts = refute::inserts(database, str::to_owned);
            writeln!(
                out,
                "{}",
                json!({"seed": seed, "ddl": round.schema.ddl, "inserts": inserts})
            )?;
            lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        }
        out.flush()?;
    }
    if let Some((time, seed, Pair { left, right, .. })) = slowest {
        let ms = time.as_millis() as u64;
        writeln!(out, "{}", json!({"slowest_ms": ms, "seed": seed, "left": left, "right": right}))?;
    }
    Ok(())
}

fn query_line(judge: &Judge, query: &str, number: u64, databases: &[Database]) -> Outcome<Json> {
    let partitions = (number % 10 == 9).then_some(1 + number as usize / 10 % 3);
    Ok(judge.check_query(query, partitions)?.map(|plan| {
        // An empty result shows little, so most queries look for a database that gives rows.
        let first = number as usize % DATABASES;
        let gives_rows = |at: &usize| {
            eval::run(&plan, &databases[*at]).is_ok_and(|result| !result.rows.is_empty())
        };
        let mut candidates = (first..first + DATABASES).map(|at| at % DATABASES);
        let database =
            candidates.find(gives_rows).filter(|_| !number.is_multiple_of(7)).unwrap_or(first);
        let mut line = json!({"query": query, "database": database});
        match eval::run(&plan, &databases[database]) {
            Ok(result) if result.doubts.are_settled() && !result.doubts.opaque => {
                line["count"] = result.rows.len().into();
                // An engine moves conditions as it likes.
                let moved = plan.preorder_with_subqueries().any(has_fallible_condition);
                line["may_fail"] = (result.doubts.skipped_error || moved).into();
                if !result.doubts.choice {
                    line["rows"] = result
                        .rows
                        .iter()
                        .map(|row| row.iter().map(value).collect::<Json>())
                        .collect();
                    line["ranks"] = result.ranks.into();
                }
            }
            Ok(_) => line["undecided"] = "ties or rounding".into(),
            Err(error) => line["undecided"] = error.to_string().into(),
        }
        line
    }))
}

fn views_line(
    judge: &Judge,
    pair: &Pair,
    seed: u64,
    number: u64,
    databases: &[Database],
) -> Outcome<Json> {
    match judge.check_views(pair, seed << 8 | number)? {
        Ok(Some(views)) => Ok(query_line(judge, &pair.left, number, databases)?.map(|mut line| {
            line["views"] = views.into();
            line
        })),
        Ok(None) => Ok(Err("no view serves".into())),
        Err(reason) => Ok(Err(reason)),
    }
}

fn pair_line(pair: &Pair, verdict: &Verdict) -> Json {
    let (verdict, witness) = match verdict {
        Verdict::Equivalent(_) => ("equivalent", None),
        Verdict::Different { witness, .. } => ("different", witness.as_ref()),
        _ => ("unknown", None),
    };
    json!({
        "left": pair.left,
        "right": pair.right,
        "kept": pair.equivalent,
        "verdict": verdict,
        "witness": witness.map(|witness| witness.inserts()),
        "order_only": witness.is_some_and(|witness| witness.is_order_only()),
    })
}

fn value(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Boolean(truth) => (*truth).into(),
        Value::String(text) => (**text).into(),
        Value::Exact(exact) => {
            value.as_integer().map_or_else(|| json!({"exact": exact.to_string()}), Json::from)
        }
        Value::Float(float) => json!({"float": float.0.to_string()}),
        _ => json!({"time": value.to_string().split('\'').nth(1)}),
    }
}
