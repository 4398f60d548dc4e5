//! Looks for a database on which two plans' results meet some test, and shrinks it.
//!
//! The search is seeded and counts work, so without a deadline it always gives the same answer.

use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashSet;

use super::generate::Generator;
use super::sample;
use crate::eval::{Budget, Database, Eval, EvalError, Layout, Program, Row, Rows, Run};
use crate::plan::{Catalog, Rel, Value};

/// The work allowed for one run of one plan.
pub(super) const RUN_WORK: u64 = 100_000;
/// Databases with more rows than this are not built upon.
const MAX_POOL_ROWS: usize = 60;

/// How long to search, and from which seed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Effort {
    /// The most databases to try.
    pub databases: usize,
    /// The most work to do, in the steps of a [`Budget`]. Wide plans get an eighth more, and shrinking
    /// gets what is left or else half as much again.
    pub work: u64,
    pub seed: u64,
    /// When to stop, with whatever is found and however far it is shrunk.
    pub deadline: Option<Instant>,
}

impl Effort {
    /// So many databases, however large the plans.
    pub const fn databases(databases: usize) -> Self {
        Self { databases, work: databases as u64 * 20_000 + 1_000_000, seed: 0, deadline: None }
    }
}

/// A database and what each plan gives on it.
pub(crate) struct Finding {
    pub database: Database,
    pub results: [Eval<Rows>; 2],
}

impl Finding {
    /// Runs both programs, and counts their operators that gave rows.
    pub(super) fn of(
        programs: &[Program; 2],
        database: Database,
        budget: &mut Budget,
    ) -> (Self, usize) {
        let left = programs[0].run(&database, budget.renewed(RUN_WORK));
        let right = match left.result {
            Err(EvalError::Budget) => Run { result: Err(EvalError::Budget), work: 0, reach: 0 },
            _ => programs[1].run(&database, budget.renewed(RUN_WORK)),
        };
        let comparing = left.result.as_ref().map_or(0, |result| result.rows.len().pow(2) / 4);
        budget.charge(left.work + right.work + comparing);
        (Self { database, results: [left.result, right.result] }, left.reach + right.reach)
    }
}

/// Whether a finding is what is sought. It may do work of its own.
type Test<'t> = &'t dyn Fn(&Finding, &mut Budget) -> bool;

struct Hunt<'t> {
    programs: &'t [Program; 2],
    layout: Arc<Layout>,
    test: Test<'t>,
    budget: Budget,
}

/// The smallest database found that passes `test`. The programs are those of the plans.
pub(super) fn hunt(
    plans: [&Rel; 2],
    programs: &[Program; 2],
    catalog: &dyn Catalog,
    effort: Effort,
    test: Test,
) -> Option<Finding> {
    let budget = Budget::new(effort.work, effort.deadline);
    if budget.is_exhausted() {
        return None;
    }
    let layout = Layout::new(programs.iter().flat_map(|program| &program.scans), catalog);
    let logical = plans.map(Rel::to_logical);
    let mut hunt = Hunt { programs, layout: layout.clone(), test, budget };
    let focused = Generator::focused(layout.clone(), logical.each_ref(), effort.seed);
    let found = focused
        .and_then(|generator| hunt.search(generator, effort.databases / 8, effort.work / 8))
        .or_else(|| {
            let generator = Generator::new(layout, &logical.each_ref(), effort.seed);
            hunt.search(generator, effort.databases, effort.work)
        });
    hunt.budget = budget.renewed(hunt.budget.left().max(effort.work / 2));
    found.map(|finding| hunt.shrink(finding))
}

impl Hunt<'_> {
    /// The first of the generator's databases that passes the test.
    fn search(&mut self, mut generator: Generator, databases: usize, work: u64) -> Option<Finding> {
        self.budget = self.budget.renewed(work);
        // The databases that made the plans behave in a new way, with how far they got: whether
        // only a tie lets the results agree, whether there are values, and how many operators gave rows.
        let mut pool: Vec<(Database, (bool, bool, usize))> = Vec::new();
        let mut seen = FxHashSet::default();
        let trials = if self.layout.tables.is_empty() { 1 } else { databases };
        for trial in 0..trials {
            let budget = &mut self.budget;
            generator.is_late = trial > trials / 2 || budget.left() < work.div_ceil(2);
            let database = match generator.rng.u8(..10) {
                _ if trial == 0 => Database::new(&self.layout, Vec::new(), budget),
                0 => generator.random(if self.layout.tables.len() > 4 { 2 } else { 4 }, budget),
                1..=4 if trial > 8 && !pool.is_empty() => {
                    let picks = [(); 3].map(|()| &pool[generator.rng.usize(..pool.len())]);
                    let best =
                        picks.into_iter().max_by_key(|(_, progress)| *progress).unwrap_or(picks[0]);
                    generator.mutated(&best.0, budget)
                }
                _ => generator.planted(budget),
            };
            let (finding, reach) = Finding::of(self.programs, database, budget);
            if (self.test)(&finding, budget) {
                return Some(finding);
            }
            if self.budget.is_exhausted() {
                break;
            }
            if let [Ok(result), Ok(other)] = &finding.results
                && (1..=MAX_POOL_ROWS).contains(&finding.database.row_count())
            {
                let values = result
                    .rows
                    .first()
                    .map_or(0, |row| row.iter().filter(|value| !value.is_null()).count());
                let ties = [result, other].map(|it| it.doubts.ties || it.doubts.choice);
                let is_near = ties[0] != ties[1] || (ties[0] && result.rows != other.rows);
                let size = if is_near { finding.database.row_count().min(12) } else { 0 };
                let entry = (finding.database, (is_near, values > 0, reach));
                if seen.insert((reach, result.rows.len().min(4), values, ties, size)) {
                    pool.push(entry);
                } else if let Some(similar) =
                    generator.rng.choice(0..pool.len()).filter(|at| pool[*at].1 == entry.1)
                {
                    pool[similar] = entry;
                }
            }
        }
        None
    }

    /// Replaces `best` by the database that `change` makes of it, if that passes the test too.
    fn attempt(&mut self, best: &mut Finding, change: impl FnOnce(&mut [Vec<Row>])) -> bool {
        if self.budget.is_exhausted() {
            return false;
        }
        let mut rows = best.database.rows.clone();
        change(&mut rows);
        self.budget.charge(best.database.cell_count() + best.database.row_count().pow(2) / 2);
        let database = Database::new(&self.layout, rows, &mut self.budget);
        let (finding, _) = Finding::of(self.programs, database, &mut self.budget);
        let passes = (self.test)(&finding, &mut self.budget);
        if passes {
            *best = finding;
        }
        passes
    }

    fn shrink(&mut self, mut best: Finding) -> Finding {
        self.drop_rows(&mut best);
        self.simplify_values(&mut best);
        self.drop_rows(&mut best);
        best
    }

    /// Drops rows, children first, until none can go. A parent takes its children along.
    fn drop_rows(&mut self, best: &mut Finding) {
        let mut before = usize::MAX;
        while best.database.row_count() < before {
            before = best.database.row_count();
            for table in (0..best.database.rows.len()).rev() {
                let mut size = best.database.rows[table].len();
                while size > 0 {
                    let mut start = 0;
                    while start + size <= best.database.rows[table].len() {
                        if !self.attempt(best, |rows| drop(rows[table].drain(start..start + size)))
                        {
                            start += size;
                        }
                    }
                    size /= 2;
                }
            }
        }
    }

    /// Makes plain every value that does not matter, so that those that do stand out.
    fn simplify_values(&mut self, best: &mut Finding) {
        let all = self.layout.clone();
        for (table, layout) in all.tables.iter().enumerate() {
            let refers = |at| layout.table.foreign_keys.iter().any(|key| key.columns.contains(&at));
            for row in 0..best.database.rows[table].len() {
                if self.budget.is_exhausted() {
                    return;
                }
                for (at, column) in
                    layout.table.columns.iter().enumerate().filter(|(at, _)| layout.read[*at])
                {
                    // A NULL reference needs no parent row.
                    let null = (column.nullable && refers(at)).then_some(Value::Null);
                    for plain in null.into_iter().chain([1, 2].map(|n| sample::plain(column.ty, n)))
                    {
                        let current = best.database.rows[table].get(row).map(|row| row[at].clone());
                        let Some(current) = current.filter(|current| *current != plain) else {
                            break;
                        };
                        // A value may matter only in that others equal it.
                        let twins = best
                            .database
                            .rows
                            .iter()
                            .flatten()
                            .flatten()
                            .filter(|it| **it == current);
                        let has_twins = !current.is_null() && !plain.is_null() && twins.count() > 1;
                        let replace_all = |rows: &mut [Vec<Row>]| {
                            for (rows, layout) in rows.iter_mut().zip(&all.tables) {
                                let cells = rows
                                    .iter_mut()
                                    .flat_map(|row| row.iter_mut().zip(&layout.table.columns));
                                cells
                                    .filter(|(value, own)| {
                                        **value == current && own.ty == column.ty
                                    })
                                    .for_each(|(value, _)| *value = plain.clone());
                            }
                        };
                        if self.attempt(best, |rows| rows[table][row][at] = plain.clone())
                            || (has_twins && self.attempt(best, replace_all))
                        {
                            break;
                        }
                    }
                }
            }
        }
    }
}
