//! Cases as mere text, for grammars that the interpreter cannot judge. An engine judges them.

use std::io::{self, BufRead, Write};

use serde_json::{Value as Json, json};

use super::{Grammar, Pair, Round, rounds};

fn line(pair: &Pair) -> Json {
    json!({"left": pair.left, "right": pair.right, "kept": pair.equivalent, "value": pair.parameter})
}

/// Writes `count` pairs as JSON lines. A line with `ddl` gives the database of those after it.
pub fn texts(grammar: &Grammar, seed: u64, count: u64, out: &mut dyn Write) -> io::Result<()> {
    for (seed, size) in rounds(seed, count) {
        let mut round = Round::new(grammar, seed);
        let rows = round.schema.rows(grammar, &mut fastrand::Rng::with_seed(!seed));
        let ddl = &round.schema.ddl;
        writeln!(
            out,
            "{}",
            json!({"seed": seed, "ddl": ddl, "setup": grammar.setup, "rows": rows})
        )?;
        for number in 0..size {
            let choices = round.draw();
            let mut line = line(&round.pair(&choices));
            line["number"] = number.into();
            writeln!(out, "{line}")?;
        }
    }
    Ok(())
}

/// Shrinks the last of a round's first `count` pairs. Writes each candidate, and reads a line that
/// is `true` if it still fails.
pub fn shrink(
    grammar: &Grammar,
    seed: u64,
    count: u64,
    answers: &mut dyn BufRead,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (mut round, mut done) = (Round::new(grammar, seed), Ok(()));
    let choices = (0..count).map(|_| round.draw()).last().unwrap_or_default();
    round.shrink(choices, |pair| {
        let mut answer = String::new();
        let asked = writeln!(out, "{}", line(pair)).and_then(|()| out.flush());
        done = asked.and_then(|()| answers.read_line(&mut answer)).map(drop);
        answer.trim() == "true"
    });
    done
}
