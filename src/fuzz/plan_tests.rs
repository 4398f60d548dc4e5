//! What the plan library says of random queries, checked by running them.

use super::*;
use crate::interop::{calcite, json};
use crate::plan::{Abilities, AggFunc, Builder, Format, Measure, Op, Rel, RelKind, Rex, col};
use crate::refute::{self, Claim, Effort};
use crate::sql::{self, Dialect, Schema};

/// Calls `check` on random plans, each with an edited copy and its schema.
fn for_pairs(rounds: u64, mut check: impl FnMut(&Rel, &Rel, &Schema)) {
    let grammar = tests::grammar(&["standard", "postgres"]);
    for seed in 0..rounds {
        let mut round = Round::new(&grammar, seed);
        let schema = Schema::from_ddl(&round.schema.ddl, Dialect::Generic).unwrap();
        for _ in 0..10 {
            let choices = round.draw();
            let Pair { left, right, .. } = round.pair(&choices);
            let bind = |query| sql::bind(query, &schema, Dialect::Generic);
            if let (Ok(left), Ok(right)) = (bind(&left), bind(&right)) {
                check(&left, &right, &schema);
            }
        }
    }
}

fn assert_agree(left: &Rel, right: &Rel, schema: &Schema) {
    let found = refute::disagreement(left, right, schema, Claim::default(), Effort::databases(12));
    if let Some(finding) = found.unwrap() {
        panic!("{left}\n{right}\n{finding}");
    }
}

#[test]
fn canonical_forms_keep_the_meaning_and_json_keeps_everything() {
    let mut equated = 0;
    for_pairs(12, |left, right, schema| {
        let canonical = left.canonicalized();
        assert_agree(left, canonical, schema);
        assert!(canonical.canonicalized() == canonical, "{left}");
        assert!(left.new_instance().canonicalized() == canonical, "{left}");
        assert!(json::from_json(&json::to_json(left)).unwrap().digest() == left.digest(), "{left}");
        if canonical == right.canonicalized() {
            equated += 1;
            assert_agree(left, right, schema);
        }
    });
    assert!(equated > 0);
}

#[test]
fn calcite_text_and_pushdown_keep_the_meaning() {
    let mut read_back = 0;
    for_pairs(12, |plan, _, schema| {
        if let Ok(text) = plan.explain(Format::Calcite) {
            let read = calcite::read(&text, schema).unwrap_or_else(|it| panic!("{text}{it}"));
            read_back += 1;
            assert_agree(plan, &read, schema);
        }
        let able = plan.transform_up_with_subqueries(|node| {
            let RelKind::Scan(mut scan) = node.kind().clone() else { return None };
            std::sync::Arc::make_mut(&mut scan.table).source.abilities = Abilities::ALL;
            Some(node.with_kind(RelKind::Scan(scan)))
        });
        let pushed = able.push_into_scans();
        assert_eq!(pushed.validate(), Ok(()), "{pushed}");
        assert_agree(&able, &pushed, schema);
    });
    assert!(read_back >= 60, "{read_back}");
}

#[test]
fn no_row_breaks_a_constraint_or_repeats_a_key() {
    let mut claims = 0;
    for_pairs(12, |plan, _, schema| {
        let rows = || Builder::from(plan.clone());
        let mut offenders = Vec::new();
        for constraint in plan.constraints() {
            let holds = Rex::checked_call(Op::IsTrue, vec![constraint]).unwrap();
            offenders.push(rows().filter(!crate::plan::Expr::from(holds)));
        }
        for key in plan.unique_keys() {
            let key = key.iter().map(|column| Rex::column(column).into());
            let count = Measure::new("copies of the key", AggFunc::Count, []);
            offenders.push(rows().aggregate(key, [count]).filter(col("copies of the key").gt(1)));
        }
        for found in offenders {
            claims += 1;
            let none = found.clone().filter(false.into());
            assert_agree(&found.build().unwrap(), &none.build().unwrap(), schema);
        }
    });
    assert!(claims > 20, "{claims}");
}
