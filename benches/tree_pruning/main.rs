//! A fixpoint batch of tree rules over each workload, with and without pruning: the nodes that it
//! visits, and its time on plans that have no cached bits or marks yet.
#![allow(missing_docs)]

mod batch;
#[allow(dead_code, unused_imports)]
#[path = "../../tests/suite/corpus.rs"]
mod corpus;

use std::sync::atomic::Ordering;

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use isoplan::plan::Rel;
use isoplan::sql::{self, Dialect};

fn tree_pruning(criterion: &mut Criterion) {
    let Some(corpus) = corpus::Corpus::find() else { return };
    for workload in corpus::WORKLOADS {
        let (schema, queries) = corpus.workload(workload);
        let bind = |(_, query): &(_, String)| sql::bind(query, &schema, Dialect::Generic).unwrap();
        let plans: Vec<Rel> = queries.iter().map(bind).collect();
        let fresh = || plans.iter().map(Rel::new_instance).collect::<Vec<_>>();
        for (name, pruning) in [("unpruned", false), ("pruned", true)] {
            let (executor, visited) = batch::executor(pruning);
            let run = |plans: &mut Vec<Rel>| {
                plans.iter().map(|it| executor.execute(it)).collect::<Vec<_>>()
            };
            run(&mut fresh());
            let name = format!("tree_pruning/{workload}/{name}");
            println!("{name}: {} nodes visited", visited.load(Ordering::Relaxed));
            criterion
                .bench_function(&name, |it| it.iter_batched_ref(fresh, run, BatchSize::LargeInput));
        }
    }
}

criterion_group!(benches, tree_pruning);
criterion_main!(benches);
