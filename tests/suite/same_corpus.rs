//! `same` on the corpus: no false proof, no false witness, and a snapshot of each pair's verdict.

use isoplan::sql::{self, Dialect};
use isoplan::verify::{self, Assumption, SameOptions, Verdict};
use rayon::prelude::*;

use crate::corpus::{Corpus, Pair};

fn verdict(pair: &Pair, ignore_order: bool) -> Option<Verdict> {
    let bind = |query| sql::bind(query, &*pair.schema, Dialect::Generic).ok();
    let mut options = SameOptions::default();
    options.ignore_order = ignore_order;
    Some(
        verify::same(&bind(&pair.left)?, &bind(&pair.right)?, &*pair.schema, &options)
            .ok()?
            .verdict,
    )
}

/// Checks every verdict against its label, and then against the snapshot.
fn check(set: &str) {
    let Some(corpus) = Corpus::find() else { return };
    let pairs = corpus.pairs(set);
    let verdicts: Vec<_> = pairs.par_iter().map(|pair| verdict(pair, set != "traps")).collect();
    let (mut lines, mut wrong) = (String::new(), Vec::new());
    for (pair, verdict) in pairs.iter().zip(verdicts) {
        let errors_only =
            pair.fields["note"].as_str().is_some_and(|note| note.starts_with("errors only"));
        let is_equal = pair.fields["expect"] == "equivalent";
        let word = match verdict {
            Some(Verdict::Equivalent(proof)) => {
                let is_excused = errors_only && proof.assumes.contains(&Assumption::Errors);
                wrong.extend(
                    (!is_equal && !is_excused).then(|| format!("{}: a false proof", pair.id)),
                );
                proof.assumes.iter().fold("equivalent".to_owned(), |all, it| format!("{all} {it}"))
            }
            Some(Verdict::Different { witness, .. }) => {
                wrong.extend(
                    (is_equal || errors_only)
                        .then(|| format!("{}: a false witness\n{}", pair.id, witness.unwrap())),
                );
                "different".into()
            }
            Some(Verdict::Unknown { .. }) => "unknown".into(),
            None => "error".into(),
        };
        lines += &format!("{} {word}\n", pair.id);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    insta::assert_snapshot!(set, lines);
}

#[test]
fn calcite() {
    check("calcite");
}

#[test]
fn spark() {
    check("spark");
}

#[test]
fn tpcc() {
    check("tpcc");
}

#[test]
fn tpch() {
    check("tpch");
}

#[test]
fn job() {
    check("job");
}

#[test]
fn tpcds() {
    check("tpcds");
}

#[test]
fn traps() {
    check("traps");
}

#[test]
fn mutants() {
    check("mutants");
}
