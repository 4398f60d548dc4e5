//! What must hold of a random query and of a random pair, judged by the interpreter.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::{Pair, views};
use crate::eval::{Database, EvalError};
use crate::optimize::{self, OptimizeOptions};
use crate::plan::{DataType, Float, Rel, Value};
use crate::refute::{self, Claim, Effort};
use crate::sql::{Dialect, Schema};
use crate::verify::failures::has_fallible_join_condition;
use crate::verify::{self, Assumption, SameOptions, Verdict};
use crate::{Error, sql};

/// How many databases a rewrite is tried on.
const REWRITE_DATABASES: usize = 12;
/// How many databases a proof is tried on.
const PROOF_DATABASES: usize = 60;

/// A bug in isoplan.
#[derive(Debug)]
pub(super) struct Fault {
    pub kind: &'static str,
    pub detail: String,
}

/// What became of a case that showed no bug: a result, or the reason that it is unsupported.
pub(super) type Outcome<T> = Result<Result<T, String>, Fault>;

enum Stop {
    Unsupported(String),
    Fault(Fault),
}

fn fault(kind: &'static str, detail: impl ToString) -> Stop {
    Stop::Fault(Fault { kind, detail: detail.to_string() })
}

/// Generated SQL is valid, so only "unsupported" is a fair refusal.
fn at<T>(stage: &'static str, result: crate::Result<T>) -> Result<T, Stop> {
    result.map_err(|error| match error {
        Error::Unsupported(..) => Stop::Unsupported(error.to_string()),
        _ => fault(stage, error),
    })
}

fn guarded<T>(check: impl FnOnce() -> Result<T, Stop>) -> Outcome<T> {
    match catch_unwind(AssertUnwindSafe(check)) {
        Ok(Ok(value)) => Ok(Ok(value)),
        Ok(Err(Stop::Unsupported(reason))) => Ok(Err(reason)),
        Ok(Err(Stop::Fault(fault))) => Err(fault),
        Err(panic) => {
            let message = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(Fault { kind: "panic", detail: message.unwrap_or_default().to_owned() })
        }
    }
}

/// A round's schema, as isoplan reads it.
pub(super) struct Judge {
    pub dialect: Dialect,
    pub catalog: Schema,
}

impl Judge {
    pub(super) fn new(ddl: &str, dialect: Dialect) -> crate::Result<Self> {
        Ok(Self { dialect, catalog: Schema::from_trusted_ddl(ddl, dialect)? })
    }

    /// A database with NULLs, duplicates and, at times, an empty table.
    pub(super) fn database(&self, seed: u64) -> Database {
        let mut database = refute::random_database(self.catalog.tables(), &self.catalog, 7, seed);
        // Not every engine holds NaN.
        let is_held = |value: &Value| self.dialect.inserted(value, DataType::Double).is_ok();
        for value in database.rows.iter_mut().flatten().flatten() {
            if matches!(value, Value::Float(Float(it)) if it.is_nan()) && !is_held(value) {
                *value = Value::Float(Float(1e9));
            }
        }
        database
    }

    fn bind(&self, sql: &str) -> Result<Rel, Stop> {
        at("does not bind", sql::bind(sql, &self.catalog, self.dialect))
    }

    fn agree(
        &self,
        kind: &'static str,
        plans: [&Rel; 2],
        claim: Claim,
        databases: usize,
    ) -> Result<(), Stop> {
        let written =
            || sql::write(plans[1], self.dialect).unwrap_or_else(|_| plans[1].to_string());
        match refute::disagreement(
            plans[0],
            plans[1],
            &self.catalog,
            claim,
            Effort::databases(databases),
        ) {
            Ok(Some(finding)) => Err(fault(kind, format!("{}\n{finding}", written()))),
            Err(error @ EvalError::Malformed(_)) => {
                Err(fault(kind, format!("{}\n{error}", plans[1])))
            }
            _ => Ok(()),
        }
    }

    /// Optimizes a query and checks the plan, its text and, given `partitions`, its physical form.
    /// Returns the bound query.
    pub(super) fn check_query(&self, query: &str, partitions: Option<usize>) -> Outcome<Rel> {
        guarded(|| {
            let plan = self.bind(query)?;
            let options = OptimizeOptions {
                physical: partitions.is_some(),
                partitions: partitions.unwrap_or(1),
                ..OptimizeOptions::default()
            };
            let optimized = at("does not optimize", optimize::optimize(&plan, &options))?.plan;
            let heading = |plan: &Rel| {
                plan.output()
                    .iter()
                    .map(|column| (column.name.clone(), column.ty))
                    .collect::<Vec<_>>()
            };
            if heading(&plan) != heading(&optimized) {
                return Err(fault(
                    "changed columns",
                    format!("{:?} became {:?}", heading(&plan), heading(&optimized)),
                ));
            }
            let no_new_errors = !has_fallible_join_condition(&plan);
            let claim = Claim { no_new_errors, ..Claim::default() };
            self.agree("wrong plan", [&plan, &optimized], claim, REWRITE_DATABASES)?;
            if partitions.is_some() {
                let claim = Claim { partitions, ..Claim::default() };
                self.agree("wrong physical plan", [&plan, &optimized], claim, REWRITE_DATABASES)?;
            }
            let text = at("cannot be written", sql::write(&optimized, self.dialect))?;
            let reread = sql::bind(&text, &self.catalog, self.dialect);
            let reread =
                reread.map_err(|error| fault("text does not bind", format!("{text}\n{error}")))?;
            self.agree("wrong text", [&plan, &reread], Claim::default(), REWRITE_DATABASES / 2)?;
            Ok(plan)
        })
    }

    /// Optimizes the left query with views that are derived from both, and checks the plan. If it reads one,
    /// returns their queries.
    pub(super) fn check_views(&self, pair: &Pair, seed: u64) -> Outcome<Option<Vec<String>>> {
        guarded(|| {
            let (plan, other) = (self.bind(&pair.left)?, self.bind(&pair.right)?);
            let (views, definitions) =
                views::derived([&plan, &other], &mut fastrand::Rng::with_seed(seed));
            let options = OptimizeOptions { views, ..OptimizeOptions::default() };
            let optimized = at("does not optimize", optimize::optimize(&plan, &options))?;
            at("malformed plan", optimized.plan.validate())?;
            if optimized.views().first().is_none_or(|it| it.unused.is_some()) {
                return Ok(None);
            }
            let expanded = options.views.expand(&optimized.plan);
            let checked = self.agree(
                "wrong plan",
                [&plan, &expanded],
                Claim::default(),
                2 * REWRITE_DATABASES,
            );
            let texts =
                definitions.iter().map(|it| at("cannot be written", sql::write(it, self.dialect)));
            match checked {
                Err(Stop::Fault(Fault { kind, detail })) => {
                    let shown: String =
                        definitions.iter().map(|it| format!("view:\n{it}")).collect();
                    Err(fault(kind, format!("{shown}plan:\n{}{detail}", optimized.plan)))
                }
                _ => texts.collect::<Result<_, _>>().map(Some),
            }
        })
    }

    /// Compares a pair, and checks a proof on data and a witness against what is known.
    /// Returns the verdict, and the time that `same` took.
    pub(super) fn check_pair(&self, pair: &Pair) -> Outcome<(Verdict, Duration)> {
        guarded(|| {
            let (left, right) = (self.bind(&pair.left)?, self.bind(&pair.right)?);
            let options = SameOptions {
                effort: Effort::databases(PROOF_DATABASES),
                ..SameOptions::default()
            };
            let start = Instant::now();
            let verdict =
                at("does not compare", verify::same(&left, &right, &self.catalog, &options))?
                    .verdict;
            let time = start.elapsed();
            match &verdict {
                Verdict::Equivalent(proof) => {
                    let strict = !proof.assumes.contains(&Assumption::Errors);
                    let claim =
                        Claim { no_new_errors: strict, no_lost_errors: strict, ..Claim::default() };
                    self.agree("false proof", [&left, &right], claim, PROOF_DATABASES)?;
                }
                Verdict::Different { witness: Some(witness), .. } if pair.equivalent => {
                    return Err(fault("false witness", witness));
                }
                _ => {}
            }
            Ok((verdict, time))
        })
    }
}
