//! Seeded random queries and pairs of queries, and the checks that the optimizer and the prover
//! must pass on them. The scripts run the same cases on real engines.
//!
//! Only the command's hidden `fuzz` subcommand uses this. It is no part of the stable API.

mod check;
mod choices;
mod expression;
#[cfg(test)]
mod plan_tests;
mod query;
mod report;
mod schema;
#[cfg(test)]
mod tests;

use fastrand::Rng;

pub use report::{Subject, report};

use self::choices::{Choices, Edit, Reader};
use self::query::Writer;
use self::schema::RandomSchema;
use crate::Result;
use crate::eval::{self, Database};
use crate::sql::{Dialect, Schema};

/// The most candidates that shrinking one case tries.
const SHRINK_ATTEMPTS: usize = 1500;

/// The SQL that queries are confined to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Grammar {
    /// What SQLite and the generic dialect agree on.
    Sqlite,
    Postgres,
    DuckDb,
    Spark,
}

/// A query, and the same query after some edits.
#[derive(Debug, Clone)]
struct Pair {
    left: String,
    right: String,
    /// Whether every edit is known to keep the meaning.
    equivalent: bool,
}

/// One schema, and a source of queries over it.
struct Round {
    grammar: Grammar,
    dialect: Dialect,
    schema: RandomSchema,
    catalog: Schema,
    rng: Rng,
}

impl Round {
    fn new(grammar: Grammar, dialect: Dialect, seed: u64) -> Result<Self> {
        let mut rng = Rng::with_seed(seed);
        let schema = RandomSchema::new(grammar, &mut rng);
        Ok(Self { grammar, dialect, catalog: Schema::from_ddl(&schema.ddl, dialect)?, schema, rng })
    }

    /// A database with NULLs, duplicates and, at times, an empty table.
    fn database(&mut self) -> Database {
        eval::random_database(self.catalog.tables(), &self.catalog, 7, self.rng.u64(..))
    }

    /// The choices for a new query and up to three edits.
    fn draw(&mut self) -> Choices {
        let reader = Reader::new(Choices::default(), Some(self.rng.fork()), false);
        let mut choices = self.write(reader).1.finish();
        let (keeps, risks) =
            [(1, 0), (3, 0), (0, 1), (0, 1), (0, 1), (1, 1), (2, 1), (0, 2)][self.rng.usize(..8)];
        for (edit, count) in [(Edit::Keep, keeps), (Edit::Risk, risks)] {
            for _ in 0..count {
                // Many places are in syntax that the query ends up not using.
                let before = self.right(&choices).0;
                let mut rng = self.rng.fork();
                let found = (0..8)
                    .map(|_| choices.edited(edit, &mut rng))
                    .find(|edited| self.right(edited).0 != before);
                choices = found.unwrap_or(choices);
            }
        }
        choices
    }

    fn write(&self, reader: Reader) -> (String, Reader) {
        let mut writer = Writer::new(reader, self.grammar, &self.schema);
        (writer.statement(), writer.reader)
    }

    fn right(&self, choices: &Choices) -> (String, Reader) {
        self.write(Reader::new(choices.clone(), None, true))
    }

    fn pair(&self, choices: &Choices) -> Pair {
        let (right, reader) = self.right(choices);
        let left = self.write(Reader::new(choices.clone(), None, false)).0;
        Pair { left, right, equivalent: !reader.risked }
    }

    /// The shortest pair found that still `fails`.
    fn shrink(&self, mut choices: Choices, fails: impl Fn(&Pair) -> bool) -> Pair {
        let (mut best, mut attempts) = (self.pair(&choices), 0);
        let size = |pair: &Pair| pair.left.len() + pair.right.len();
        while choices.clone().simplify(&mut |simpler| {
            let pair = self.pair(&simpler);
            let shorter = size(&pair) < size(&best) && attempts < SHRINK_ATTEMPTS;
            attempts += usize::from(shorter);
            let accepted = shorter && fails(&pair);
            if accepted {
                (best, choices) = (pair, simpler);
            }
            accepted
        }) {}
        best
    }
}
