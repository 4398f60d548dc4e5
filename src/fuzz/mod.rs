//! Seeded random queries and pairs of queries, and the checks that the optimizer and the prover
//! must pass on them. The scripts run the same cases on real engines.
//!
//! Only the command's hidden `fuzz` subcommand uses this. It is no part of the stable API.

mod check;
mod choices;
mod expression;
mod grammar;
#[cfg(test)]
mod plan_tests;
mod query;
mod report;
mod schema;
mod template;
#[cfg(test)]
mod tests;
mod texts;
mod views;

use fastrand::Rng;

pub use grammar::Grammar;
pub use report::{Subject, report};
pub use texts::{shrink, texts};

use self::choices::{Choices, Edit, Reader};
use self::grammar::Feature;
use self::query::Writer;
use self::schema::RandomSchema;
use crate::refute::sample::Draw;

/// How many cases share a schema.
const ROUND: u64 = 100;
/// The most candidates that shrinking one case tries.
const SHRINK_ATTEMPTS: usize = 1500;

/// A query, and the same query after some edits.
#[derive(Debug, Clone)]
struct Pair {
    left: String,
    right: String,
    /// Whether every edit is known to keep the meaning.
    equivalent: bool,
    /// The value of `$1`.
    parameter: Option<serde_json::Value>,
}

/// The seed and the size of each round. A round's seed is all that it depends on.
fn rounds(seed: u64, count: u64) -> impl Iterator<Item = (u64, u64)> {
    (seed..).zip((0..count).step_by(ROUND as usize).map(move |first| ROUND.min(count - first)))
}

/// One schema, and a source of queries over it.
struct Round<'g> {
    grammar: &'g Grammar,
    schema: RandomSchema<'g>,
    rng: Rng,
}

impl<'g> Round<'g> {
    fn new(grammar: &'g Grammar, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self { grammar, schema: RandomSchema::new(grammar, &mut rng), rng }
    }

    /// The choices for a new query and up to three edits.
    fn draw(&mut self) -> Choices {
        let reader = Reader::new(Choices::default(), Some(self.rng.fork()), false);
        let mut choices = self.write(reader).1.reader.finish();
        let (keeps, risks) =
            self.rng.one_of(&[(1, 0), (3, 0), (0, 1), (0, 1), (0, 1), (1, 1), (2, 1), (0, 2)]);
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

    fn write(&self, reader: Reader) -> (String, Writer<'_>) {
        let mut writer = Writer::new(reader, self.grammar, &self.schema);
        let spellings = self.grammar.spellings.iter();
        (spellings.fold(writer.statement(), |sql, (old, new)| sql.replace(old, new)), writer)
    }

    fn right(&self, choices: &Choices) -> (String, Writer<'_>) {
        self.write(Reader::new(choices.clone(), None, true))
    }

    fn pair(&self, choices: &Choices) -> Pair {
        let (right, writer) = self.right(choices);
        let left = self.write(Reader::new(choices.clone(), None, false)).0;
        let parameter = writer.parameter.map(|(_, value)| value.clone());
        let equivalent = !writer.reader.risked && !self.grammar.has(Feature::MixedTypes);
        Pair { left, right, equivalent, parameter }
    }

    /// The shortest pair found that still `fails`.
    fn shrink(&self, mut choices: Choices, mut fails: impl FnMut(&Pair) -> bool) -> Pair {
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
