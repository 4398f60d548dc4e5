//! Tests rules for soundness: fires each on its examples and on generated plans, and runs both sides
//! on databases. A test can refute a rule; it never proves one.

mod blame;
mod generate;
mod hints;
mod sample;
mod scalar;
mod trial;
mod vary;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use rayon::prelude::*;
use serde_json::json;

use self::blame::{Counterexample, Suspicion};
use self::generate::Generator;
use self::trial::{Company, Setting};
use super::report::{ChartKind, Table, row};
use super::{Lab, Report, set_of};
use crate::egraph::ir::Kind;
use crate::egraph::job::{RuleId, Step};
use crate::egraph::rules::EXAMPLE_SCHEMA;
use crate::egraph::{Rules, Search};
use crate::plan::{Func, Op, Rel};
use crate::refute::Effort;
use crate::sql::{self, Dialect, Schema};
use crate::tree::{Origin, hash_of};
use crate::{Error, Result};

/// How many plans are tried for each one that is wanted to fire.
const ATTEMPTS_PER_PLAN: usize = 40;
/// The databases that each pair of plans runs on; examples get four times as many.
const DATABASES: usize = 40;

/// The examples' schema, and a table with what it lacks: floats, nullable keys, and room for long values.
static SCHEMA: LazyLock<Arc<Schema>> = LazyLock::new(|| {
    let more =
        "CREATE TABLE w (k INTEGER UNIQUE, u_id INTEGER REFERENCES u (id), r DOUBLE PRECISION,
        g TEXT NOT NULL, h BOOLEAN NOT NULL, n DECIMAL(5, 1) NOT NULL, l BIGINT, fine DECIMAL(24, 12));";
    let schema = Schema::from_ddl(&format!("{EXAMPLE_SCHEMA}{more}"), Dialect::Generic);
    Arc::new(schema.expect("the built-in schema is valid"))
});

/// What checking found, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Soundness {
    /// The rule fired, and no database told the two sides apart.
    Passed,
    /// No plan was found on which it fires and that can be run.
    Untested,
    /// An example does not bind or fire it, a `stopped` one does, or it makes the engine panic.
    Broken,
    /// There is a counterexample.
    Unsound,
}

impl Soundness {
    fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Untested => "untested",
            Self::Broken => "broken",
            Self::Unsound => "unsound",
        }
    }
}

/// A plan, and the schema of its tables.
type Subject = (Rel, Arc<Schema>);

struct Checker<'a> {
    search: &'a Search,
    id: RuleId,
    rng: Rng,
    attempts: usize,
    /// The plans on which the rule fired and both sides ran.
    tested: Vec<Subject>,
    complaints: Vec<String>,
    panicked: bool,
    counterexample: Option<Counterexample>,
    /// A fault that is not this rule's.
    stray: Option<Suspicion>,
}

struct Checked {
    id: RuleId,
    attempts: usize,
    tested: usize,
    complaints: Vec<String>,
    counterexample: Option<Counterexample>,
    stray: Option<Suspicion>,
}

impl Checked {
    fn soundness(&self) -> Soundness {
        match self {
            Self { counterexample: Some(_), .. } => Soundness::Unsound,
            _ if !self.complaints.is_empty() => Soundness::Broken,
            Self { tested: 0, .. } => Soundness::Untested,
            _ => Soundness::Passed,
        }
    }

    /// The other rules and steps that its counterexample needs.
    fn accomplices(&self) -> impl Iterator<Item = RuleId> {
        self.counterexample
            .iter()
            .flat_map(|found| &found.needs)
            .copied()
            .filter(|id| *id != self.id)
    }
}

/// Follows up the faults that turned up in checks of other rules. Each goes to a checked rule that it
/// needs; those that need none are returned.
fn assign_strays(all: &mut [Checked]) -> Vec<Counterexample> {
    let mut unowned: Vec<Counterexample> = Vec::new();
    for mut stray in all.iter_mut().filter_map(|it| it.stray.take()).collect::<Vec<_>>() {
        for known in all.iter().filter(|it| it.counterexample.is_some()) {
            stray.setting = stray.setting.without(known.id);
        }
        let Some(found) = stray.shrink() else { continue };
        match all.iter_mut().rfind(|it| found.needs.contains(&it.id)) {
            Some(owner) => owner.counterexample = Some(found),
            None if unowned.iter().all(|known| known.needs != found.needs) => unowned.push(found),
            None => {}
        }
    }
    unowned
}

impl Lab {
    /// Checks the rules and steps that `only` names, by their own name, their set's or the path of
    /// their file; all of them if it is empty. Returns the worst result, and the report.
    pub fn check(&self, only: &[String]) -> Result<(Soundness, Report)> {
        let rules = &self.search.rules;
        let is_named = |id: RuleId, name: &String| {
            let in_file =
                rules.rule(id).is_some_and(|rule| Path::new(&*rule.file).starts_with(name));
            rules.name(id) == name || set_of(rules, id) == name || in_file
        };
        let mut ids = self.enabled();
        if let Some(name) = only.iter().find(|name| !ids.iter().any(|id| is_named(*id, name))) {
            return Err(Error::Name(format!("`{name}` names no rule to check"), Origin::UNKNOWN));
        }
        ids.retain(|id| only.is_empty() || only.iter().any(|name| is_named(*id, name)));

        let progress = self.start(ids.len());
        let check = |id: &RuleId| Checker::run(self, &self.search, *id);
        let mut all: Vec<Checked> = ids.par_iter().map(check).inspect(|_| progress()).collect();
        // A rule that merely sets off an unsound one is checked again without that one.
        let is_step = |id: RuleId| id.0 < Step::ALL.len();
        let is_culprit = |it: &&Checked| {
            it.counterexample.is_some() && it.accomplices().all(is_step) && !is_step(it.id)
        };
        let culprits: Vec<RuleId> = all.iter().filter(is_culprit).map(|it| it.id).collect();
        let mut cleared = self.search.clone();
        culprits.iter().for_each(|id| cleared.rules.set_enabled(*id, false));
        all.par_iter_mut()
            .filter(|it| it.accomplices().any(|id| culprits.contains(&id)))
            .for_each(|it| *it = Checker::run(self, &cleared, it.id));

        let unowned = assign_strays(&mut all);
        let of_engine = (only.is_empty() && !unowned.is_empty()).then_some(Soundness::Unsound);
        let worst = all.iter().map(Checked::soundness).chain(of_engine).max();
        Ok((worst.unwrap_or(Soundness::Passed), self.check_report(&all, &unowned)))
    }

    fn check_report(&self, all: &[Checked], unowned: &[Counterexample]) -> Report {
        let rules = &self.search.rules;
        let rows = all.iter().map(|it| {
            let (result, note) = (it.soundness().word(), it.complaints.join("; "));
            row![rules.name(it.id), set_of(rules, it.id), result, it.attempts, it.tested, note]
        });
        let owned =
            all.iter().filter_map(|it| Some((rules.name(it.id), it.counterexample.as_ref()?)));
        let unowned = unowned.iter().map(|found| ("(none that was checked)", found));
        let counterexamples = owned.chain(unowned).map(|(name, found)| {
            let [query, before, after, data] = &found.texts;
            let with: Vec<_> =
                found.needs.iter().map(|id| rules.name(*id)).filter(|it| *it != name).collect();
            row![name, with, query, before, after, data]
        });
        let count = |soundness| all.iter().filter(|it| it.soundness() == soundness).count();
        let summary = json!({
            "passed": count(Soundness::Passed),
            "unsound": count(Soundness::Unsound),
            "untested": count(Soundness::Untested),
            "broken": count(Soundness::Broken),
        });
        let tables = vec![
            Table::new(
                "rules",
                &["rule", "set", "result", "plans_tried", "plans_tested", "note"],
                rows,
            )
            .chart(
                "The rules that are hardest to fire",
                ChartKind::Bars,
                &["plans_tried"],
            ),
            Table::new(
                "counterexamples",
                &["rule", "with", "query", "left", "right", "database"],
                counterexamples,
            ),
        ];
        let mut configuration = self.configuration();
        (configuration["seed"], configuration["plans"]) = (self.seed.into(), self.plans.into());
        Report::new("check", configuration, summary, tables)
    }
}

/// The schema with the functions that a program has added to the rules.
fn with_functions(schema: Arc<Schema>, rules: &Rules) -> Arc<Schema> {
    let added = rules.0.callees.iter().filter(|(_, callee)| callee.is_added);
    added
        .filter_map(|(name, callee)| Some((name.as_str(), callee.declaration.clone()?)))
        .fold(schema, |schema, (name, declared)| schema.with_function(name, declared).into())
}

fn text_of(plan: &Rel) -> String {
    sql::write(plan, Dialect::Generic).unwrap_or_else(|_| plan.to_string())
}

impl Checker<'_> {
    fn run(lab: &Lab, search: &Search, id: RuleId) -> Checked {
        let rng = Rng::with_seed(hash_of(&(lab.seed, search.rules.name(id))));
        let mut checker = Checker {
            search,
            id,
            rng,
            attempts: 0,
            tested: Vec::new(),
            complaints: Vec::new(),
            panicked: false,
            counterexample: None,
            stray: None,
        };
        let settings = [Company::Alone, Company::Steps, Company::Everything]
            .map(|company| Setting::all(search, id, company));
        checker.run_examples(&settings);
        checker.explore(&settings.concat(), lab.plans);
        let Checker { attempts, tested, complaints, counterexample, stray, .. } = checker;
        Checked { id, attempts, tested: tested.len(), complaints, counterexample, stray }
    }

    fn run_examples(&mut self, [alone, steps, everything]: &[Vec<Setting>; 3]) {
        let (id, rule) = (self.id, self.search.rules.rule(self.id));
        let examples = rule.map_or_else(
            || vec![Step::ALL[id.0].example().to_owned()],
            |rule| rule.examples.clone(),
        );
        let stopped = rule.map_or(&[][..], |rule| &rule.stopped);
        let schema = match rule.and_then(|rule| rule.schema.as_ref()) {
            Some(ddl) => Schema::from_ddl(ddl, Dialect::Generic).map(Arc::new),
            None => Ok(SCHEMA.clone()),
        };
        let schema = schema.map(|schema| with_functions(schema, &self.search.rules));
        // The generic dialect says where NULLs go, so only the portable one leaves that to the engine.
        let is_portable = rule
            .and_then(|it| it.scalar_head())
            .is_some_and(|head| head.0 == Kind::Call(Op::Func(Func::EngineOrder)));
        let dialect = if is_portable { Dialect::Portable } else { Dialect::Generic };
        let all = examples
            .iter()
            .map(|query| (query, true))
            .chain(stopped.iter().map(|query| (query, false)));
        for (query, should_fire) in all {
            let bound = schema
                .clone()
                .and_then(|schema| Ok((sql::bind(query, &*schema, dialect)?, schema)));
            let subject = match bound {
                Ok(subject) => subject,
                Err(error) => {
                    self.complaints.push(format!("`{query}`: {error}"));
                    continue;
                }
            };
            let mut fires = |settings: &[Setting]| {
                settings.iter().filter(|it| self.attempt(&subject, it, 4 * DATABASES)).count() > 0
            };
            let (with_steps, with_all) = (fires(steps), fires(everything));
            if should_fire && !(with_steps || with_all || fires(alone)) {
                self.complaints.push(format!("it does not fire on `{query}`"));
            } else if !should_fire && with_steps && with_all {
                self.complaints.push(format!("it fires on `{query}`"));
            }
        }
    }

    /// Tries new plans, and variations of those on which the rule fired, until it has on `wanted`.
    fn explore(&mut self, settings: &[Setting], wanted: usize) {
        let rules = &self.search.rules;
        let (mut seen, enough) = (rustc_hash::FxHashSet::default(), self.tested.len() + wanted);
        // The variations of one row expression share its operands, so some must be new.
        let is_scalar = rules.rule(self.id).is_some_and(|rule| rule.scalar_head().is_some());
        let mut new_wanted = if is_scalar { wanted / 4 } else { 0 };
        for _ in 0..wanted.saturating_mul(ATTEMPTS_PER_PLAN) {
            let has_enough = self.tested.len() >= enough;
            if (has_enough && new_wanted == 0) || self.counterexample.is_some() || self.panicked {
                break;
            }
            let old = self.rng.choice(&self.tested).filter(|_| !has_enough && self.rng.bool());
            let is_new = old.is_none();
            let mut generator =
                Generator::new(rules.rule(self.id), &rules.0, SCHEMA.tables(), self.rng.fork());
            let subject = match old {
                Some((plan, schema)) => {
                    let change =
                        |plan: Rel, _| vary::mutated(&plan, &mut generator).unwrap_or(plan);
                    Some(((0..3).fold(plan.clone(), change), schema.clone()))
                }
                None => generator.plan().filter(vary::is_valid).zip(Some(SCHEMA.clone())),
            };
            let at = self.rng.usize(..settings.len().max(1));
            if let (Some(subject), Some(setting)) = (subject, settings.get(at))
                && seen.insert((subject.0.semantic_hash(), at))
            {
                let fired = self.attempt(&subject, setting, DATABASES);
                new_wanted = new_wanted.saturating_sub(usize::from(fired && is_new));
            }
        }
    }

    /// Tests the rule on a plan, and says whether it fired.
    fn attempt(&mut self, subject: &Subject, setting: &Setting, databases: usize) -> bool {
        self.attempts += 1;
        // A right side can be ill-typed in ways that the engine takes for impossible.
        catch_unwind(AssertUnwindSafe(|| self.test(subject, setting, databases))).unwrap_or_else(
            |_| {
                self.complaints.push(format!(
                    "the engine panics on `{}`",
                    text_of(&subject.0).replace('\n', " ")
                ));
                self.panicked = true;
                true
            },
        )
    }

    fn test(&mut self, subject: &Subject, setting: &Setting, databases: usize) -> bool {
        let Some(trial) = setting.run(&subject.0, &subject.1).filter(|trial| trial.fired(self.id))
        else {
            return false;
        };
        let effort = Effort { seed: self.rng.u64(..), ..Effort::databases(databases) };
        if self.counterexample.is_some() {
            return true;
        }
        match trial.test(self.id, &*subject.1, effort) {
            Ok(None) => self.tested.push(subject.clone()),
            Ok(Some(_)) => {
                let (subject, setting) = (subject.clone(), setting.clone());
                let suspicion = Suspicion { id: self.id, subject, setting, effort };
                let own = suspicion.is_own().then(|| suspicion.shrink()).flatten();
                self.counterexample = own.filter(|found| found.needs.contains(&self.id));
                match self.counterexample {
                    Some(_) => self.tested.push(suspicion.subject),
                    None => self.stray = Some(suspicion),
                }
            }
            Err(()) => {}
        }
        true
    }
}
