//! `same` on the corpus: no false proof, no false witness, and counts that may only rise.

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

/// Checks every verdict against its label, and that at least so many pairs are proved and refuted.
fn check(set: &str, least_proved: usize, least_refuted: usize) {
    let Some(corpus) = Corpus::find() else { return };
    let pairs = corpus.pairs(set);
    let verdicts: Vec<_> = pairs.par_iter().map(|pair| verdict(pair, set != "traps")).collect();
    let (mut proved, mut refuted, mut wrong, mut open) = (0, 0, Vec::new(), Vec::new());
    for (pair, verdict) in pairs.iter().zip(verdicts) {
        let errors_only =
            pair.fields["note"].as_str().is_some_and(|note| note.starts_with("errors only"));
        match (pair.fields["expect"].as_str().unwrap(), verdict) {
            ("equivalent", Some(Verdict::Equivalent(_))) => proved += 1,
            (_, Some(Verdict::Equivalent(proof)))
                if errors_only && proof.assumes.contains(&Assumption::Errors) => {}
            (_, Some(Verdict::Equivalent(_))) => wrong.push(format!("{}: a false proof", pair.id)),
            (label, Some(Verdict::Different { witness, .. }))
                if errors_only || label == "equivalent" =>
            {
                wrong.push(format!("{}: a false witness\n{}", pair.id, witness.unwrap()));
            }
            (label, Some(Verdict::Different { .. })) => {
                refuted += usize::from(label == "different")
            }
            _ => open.push(pair.id.as_str()),
        }
    }
    let summary = format!("{set}: {proved} proved, {refuted} refuted; open: {}", open.join(" "));
    println!("{summary}");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(proved >= least_proved && refuted >= least_refuted, "a count has dropped: {summary}");
}

#[test]
fn calcite() {
    check("calcite", 230, 2);
}

#[test]
fn spark() {
    check("spark", 126, 0);
}

#[test]
fn tpcc() {
    check("tpcc", 19, 0);
}

#[test]
fn tpch() {
    check("tpch", 22, 0);
}

#[test]
fn job() {
    check("job", 113, 0);
}

#[test]
fn tpcds() {
    check("tpcds", 35, 10);
}

#[test]
fn traps() {
    check("traps", 115, 112);
}

#[test]
fn mutants() {
    check("mutants", 0, 594);
}
